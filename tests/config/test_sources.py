from pathlib import Path

import pytest

from gateway.charsets import lookup
from gateway.config.describe import as_toml, directions
from gateway.config.settings import PROCESS_OPTIONS, ROUTE_OPTIONS
from gateway.config.sources import ConfigError, Sources, resolve
from gateway.config.values import Address
from gateway.protocols.relay import CLIENT, UPSTREAM

ROUTE = '[[route]]\nname = "tills"\n'


def settings(flags="", environment=None, file=None):
    words = flags.split()
    given = {name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2], strict=True)}
    if file is not None:
        given["config"] = "etc/g.toml"
    gathered = Sources.gather(given, environment or {})
    return resolve(Sources(gathered.flags, gathered.environment, file or ""))


def test_a_flag_beats_the_environment_which_beats_the_file():
    environment = {"UTF8_GATEWAY_WORKERS": "2", "UTF8_GATEWAY_LOG_LEVEL": "Error", "UTF8_GATEWAY_ADMIN": ""}
    found = settings("--workers 3", environment, 'workers = 1\nlog-level = "debug"\nadmin = 9901\n' + ROUTE)
    assert (found.workers, found.log_level, found.admin) == (3, "error", Address("127.0.0.1", 9901))


def test_a_capture_that_is_switched_off_names_no_folder():
    assert settings(environment={"UTF8_GATEWAY_CAPTURE": "false"}).routes[0].capture is None
    for value in ('"off"', "false"):
        assert settings(file=f"{ROUTE}capture = {value}").routes[0].capture is None


def test_the_line_end_of_an_env_file_is_no_part_of_a_path():
    assert Sources.gather({}, {"UTF8_GATEWAY_CONFIG": "g.toml\r"}).path == "g.toml"


def test_variables_that_kubernetes_adds_are_ignored():
    assert (
        settings(environment={"UTF8_GATEWAY_PORT": "tcp://x:1", "UTF8_GATEWAY_SERVICE_HOST": "x"})
        == settings()
    )


@pytest.mark.parametrize(
    ("flags", "legacy", "encode_back"),
    [
        ("", None, False),
        ("--client-charset GBK", CLIENT, True),
        ("--client-charset gbk --reverse pass", CLIENT, False),
        ("--client-charset gbk,big5", CLIENT, False),
        ("--reverse encode", CLIENT, True),
        ("--upstream 1 --upstream-charset Auto", UPSTREAM, False),
    ],
)
def test_which_side_is_legacy_and_whether_it_is_encoded_for(flags, legacy, encode_back):
    plan = settings(flags).routes[0].options
    assert (plan.legacy, plan.encode_back) == (legacy, encode_back)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("8080", Address("127.0.0.1", 8080)),
        ("Old.Example:23", Address("old.example", 23)),
        ("[0:0::1]:80", Address("::1", 80)),
        ("unix:/run/a:1", Address("/run/a:1")),
        ("TLS://пример.test:443", Address("xn--e1afmkfd.test", 443, tls=True)),
    ],
)
def test_addresses(text, address):
    assert settings(f"--upstream {text}").routes[0].upstream == (address,)


def test_the_file_takes_lists_and_booleans_and_paths_beside_itself():
    route = settings(
        file=ROUTE + 'client-charset = ["gbk", "big5"]\nrepair = true\ntls-cert = "c.pem"\nlisten = "unix:s"'
    ).routes[0]
    assert route.options.decoding.candidates == (lookup("gbk"), lookup("big5"))
    assert (route.repair, route.tls_cert, route.listen) == ("auto", "etc/c.pem", Address("etc/s"))


@pytest.mark.parametrize(
    ("flags", "file", "message"),
    [
        (
            "--client-charset shift-jiz",
            None,
            "--client-charset: unknown charset 'shift-jiz'; did you mean shift_jis?",
        ),
        ("--client-charset gbk,auto", None, "auto is not allowed here"),
        ("--on-invalid escpae", None, "did you mean escape?"),
        ("--hold nan", None, "--hold: 'nan' is not a number of seconds"),
        ("--workers 0", None, "above 0"),
        ("--listen ::1:80", None, "[V6]:PORT"),
        ("--upstream http://a:80", None, "tls://HOST:PORT, udp://HOST:PORT or unix:PATH"),
        ("--upstream 192.168.1.010:80", None, "leading zeros"),
        ("", ROUTE + 'upstream = "${HOST}:80"', "is not PORT"),
        ("", ROUTE + 'name = "again"', "line 3"),
        ("--capture true", None, "is not a folder"),
        ("", ROUTE + "capture = true", "is not a folder"),
        ("", ROUTE + "listen = 127.0.0.1:9000", 'text goes in "plain quotes"'),
        ("--upstream 9000", None, "would loop"),
        ("--listen 0.0.0.0:80 --upstream localhost:80", None, "would loop"),
        ("--listen 80 --upstream 0.0.0.0:80", None, "would loop"),
        ("--listen unix:s --senders 10.0.0.1=gbk", None, "--senders needs --accept-proxy"),
        ("--protocol telnet", None, "--protocol telnet needs --upstream"),
        ("--repair gbk", None, "ACTUAL:MISREAD"),
        ("--accept-proxy 10.0.0.0/33", None, "--accept-proxy: '10.0.0.0/33'"),
        ("--admin 9000", None, "both listen on 127.0.0.1:9000"),
        ("--hold 1", ROUTE, "--hold cannot be mixed with the routes in etc/g.toml"),
        (
            "",
            ROUTE + "client_charset = 'gbk'",
            "etc/g.toml: route 'tills': unknown key 'client_charset'; did you mean client-charset?",
        ),
        ("", ROUTE + "hold = true", "route 'tills': hold takes SECONDS, not true"),
        ("", ROUTE + "forward-proxy = true", "forward-proxy takes ALLOW[,ALLOW], not true"),
        ("", ROUTE + "capture = 0", "capture takes DIR, not 0"),
        ("", ROUTE + "client-charset = gbk", 'client-charset = gbk; text goes in "plain quotes"'),
        ("", ROUTE + 'table = "C:\\Users"', "'single ones' if it has a backslash"),
        (
            "",
            ROUTE + "[[route]]\nlisten = 1\ndetect = 'lines'",
            "route 2: detect: 'lines' is not one of stream, line",
        ),
        ("", ROUTE + "tls-key = 'k'", "route 'tills': tls-key needs tls-cert"),
        ("", ROUTE + "workers = 2", "workers belongs at the top"),
        ("", "listen = 1", "listen belongs in a [[route]]"),
        ("", "[route]", "double brackets"),
        ("", "[[routes]]", "did you mean route?"),
        ("", ROUTE + ROUTE + "listen = 1", "two routes are named 'tills'"),
        ("", ROUTE + "hold = ", "etc/g.toml: Invalid value"),
    ],
)
def test_what_is_wrong_is_named(flags, file, message):
    with pytest.raises(ConfigError) as error:
        settings(flags, file=file)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("client-charset = 1251", "--client-charset cp1251"),
        (
            "senders = {10.0.0.1 = 'gbk', 10.0.0.2 = ['gbk', 'big5']}",
            "--senders 10.0.0.1=gbk,10.0.0.2=gbk,big5",
        ),
        ("senders = ['10.0.0.1=gbk']", "--senders 10.0.0.1=gbk"),
        ("observe = true", "--observe yes"),
        ("sender-memory = false", "--sender-memory 0"),
        ("send-proxy = false\naccept-proxy = 'off'\nrepair = 0\nidle-timeout = 0", ""),
    ],
)
def test_a_value_in_the_file_means_what_it_does_as_a_flag(line, flags):
    assert settings(file=ROUTE + line).routes == settings(f"--name tills {flags}").routes


def test_a_variable_can_switch_off_what_the_file_has_on():
    assert settings("", {"UTF8_GATEWAY_ADMIN": "off"}, "admin = 9901\n" + ROUTE).admin is None
    assert settings("--admin 0").admin == Address("127.0.0.1", 0)


def test_what_check_prints_is_a_file_with_the_same_meaning():
    flags = "--upstream tls://[::1]:1 --upstream-charset gbk,big5 --repair gbk:latin1"
    first = settings(
        f"{flags} --accept-proxy ::1,10.0.0.0/8 --admin unix:/a --name ё👨\u200d🔧 --idle-timeout 0.5"
    )
    again = settings(file=as_toml(first))
    assert (again.routes, again.admin) == (first.routes, first.admin)


def test_the_manual_has_every_option_once():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text("utf-8")
    assert [name for name in ROUTE_OPTIONS | PROCESS_OPTIONS if manual.count(f"\n| `{name}` |") != 1] == []


def test_the_account_of_each_direction_covers_the_listed_senders():
    [route] = settings("--upstream 8080 --senders 10.0.0.1=gbk,10.0.0.2=big5,10.0.0.3=gbk").routes
    assert directions(route) == {
        "from_client": "detected to UTF-8; for listed senders, Big5 to UTF-8 or GBK to UTF-8",
        "from_upstream": "untouched; for listed senders, UTF-8 to Big5 or UTF-8 to GBK",
    }
    [route] = settings("--upstream 8080 --senders 10.0.0.1=gbk --reverse pass").routes
    assert directions(route)["from_upstream"] == "untouched"


def test_wide_text_cannot_be_framed_as_datagrams_on_a_stream():
    flags = "--listen udp://5514 --upstream-charset utf-16le --upstream "
    assert settings(flags + "udp://10514").routes
    with pytest.raises(ConfigError, match="framed in ASCII"):
        settings(flags + "10514")


def test_an_ipv4_client_may_be_written_as_an_ipv6_listener_logs_it():
    [route] = settings("--senders ::ffff:10.0.0.1=gbk,::ffff:10.1.0.0/112=big5").routes
    named = [route.options_for(host).decoding.charset for host in ("10.0.0.1", "10.1.2.3", "10.2.0.1")]
    assert named == [lookup("gbk"), lookup("big5"), None]


def test_a_path_in_the_file_may_start_at_home():
    assert Path(settings(file=ROUTE + 'capture = "~/kept"').routes[0].capture) == Path.home() / "kept"


@pytest.mark.parametrize("host", ["192.168.001.005", "127.1", "10.0.0.100"])
def test_an_address_that_the_resolver_reads_as_it_is_meant_is_taken(host):
    [route] = resolve(Sources({"upstream": f"{host}:80"}, {})).routes
    assert route.upstream[0].host == host
