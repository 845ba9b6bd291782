"""util-linux's logger and rsyslog, through the gateway, into rsyslog and syslog-ng."""

import asyncio
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.peers.programs import free_port, program, spawned
from tests.process import PATIENCE, Gateway
from tests.server.test_service import eventually

MESSAGES = {
    "gbk": "三号收银机的打印机缺纸，请尽快更换",
    "cp1251": "Касса 3: закончилась бумага, замените рулон",
    "utf-8": "Kasse 3: Papierrolle prüfen",
}
CONFIG = """
module(load="imtcp")
input(type="imtcp" address="127.0.0.1" port="{port}")
template(name="text" type="string" string="%app-name%:%msg:R,ERE,1:^ ?(.*)--end%\\n")
action(type="omfile" file="/dev/stdout" template="text")
"""


@pytest.mark.parametrize("options", [[], ["--client-charset", "gbk"]], ids=["detected", "named"])
@pytest.mark.parametrize("framing", [[], ["--octet-count"]], ids=["lines", "counted"])
def test_messages_arrive_whole_and_in_utf8(framing, options, tmp_path):
    port, messages = free_port(), {"gbk": MESSAGES["gbk"]} if options else MESSAGES
    (tmp_path / "rsyslog.conf").write_text(CONFIG.format(port=port))
    collector = [program("rsyslogd"), "-n", "-iNONE", "-f", tmp_path / "rsyslog.conf"]
    sender = [program("logger"), "--tcp", "--server", "127.0.0.1", "--tag", "till", *framing]
    # The gateway retries the collector until that listens.
    with (
        spawned(*collector, stdout=subprocess.PIPE) as rsyslog,
        Gateway("--upstream", port, *options) as gateway,
    ):
        lines = b"".join(f"{text}\n".encode(codec) for codec, text in messages.items()) * 2
        subprocess.run([*sender, "--port", str(gateway.port)], input=lines, check=True, timeout=PATIENCE)
        summary = gateway.logged("connection ended")
        assert (summary["protocol"], summary["level"]) == ("syslog", "info")
        received = [rsyslog.stdout.readline().decode() for _ in range(2 * len(messages))]
    assert received == [f"till:{text}\n" for text in messages.values()] * 2


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_datagrams_arrive_whole_and_in_utf8(transport, tmp_path):
    port = free_port()
    (tmp_path / "rsyslog.conf").write_text(CONFIG.format(port=port).replace("imtcp", f"im{transport}"))
    collector = [program("rsyslogd"), "-n", "-iNONE", "-f", tmp_path / "rsyslog.conf"]
    sender = [program("logger"), "--udp", "--server", "127.0.0.1", "--tag", "till"]
    upstream = f"udp://{port}" if transport == "udp" else port
    # Records wait until the collector listens.
    with (
        spawned(*collector, stdout=subprocess.PIPE) as rsyslog,
        Gateway("--listen", "udp://0", "--upstream", upstream) as gateway,
    ):
        lines = b"".join(f"{text}\n".encode(codec) for codec, text in MESSAGES.items())
        subprocess.run([*sender, "--port", str(gateway.port)], input=lines, check=True, timeout=PATIENCE)
        received = [rsyslog.stdout.readline().decode() for _ in MESSAGES]
    assert received == [f"till:{text}\n" for text in MESSAGES.values()]


FORWARDER = """
module(load="imuxsock" SysSock.Use="off")
input(type="imuxsock" Socket="{socket}")
if $programname == "till" then
    action(type="omfwd" protocol="tcp" target="127.0.0.1" port="{port}"
        queue.type="LinkedList" action.resumeRetryCount="-1" action.resumeInterval="1")
"""


def rsyslogd(config, path, **options):
    path.write_text(config)
    return spawned(program("rsyslogd"), "-n", "-iNONE", "-f", path, **options)


def test_rsyslog_with_a_queue_loses_nothing_while_its_collector_is_stopped(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("log"), free_port()
    collector = (CONFIG.format(port=port), folder / "collector.conf")
    texts = [f"{MESSAGES['gbk']} {number}" for number in range(60)]

    def log(texts):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            for text in texts:
                sock.sendto(f"<14>till: {text}".encode("gbk"), str(folder / "in"))

    def collected(process, count):
        return [process.stdout.readline().decode().removeprefix("till:").strip() for _ in range(count)]

    with (
        Gateway("--upstream", port, "--client-charset", "gbk", "--protocol", "syslog") as gateway,
        rsyslogd(FORWARDER.format(socket=folder / "in", port=gateway.port), folder / "forwarder.conf"),
    ):
        asyncio.run(eventually((folder / "in").exists))
        with rsyslogd(*collector, stdout=subprocess.PIPE) as first:
            log(texts[:20])
            received = collected(first, 20)
            outages = sum(record["message"] == "upstream is down" for record in gateway.records)
            first.terminate()
            first.wait(PATIENCE)
        # What a sender writes before it hears of the close is lost without a gateway too.
        heard_of_it = f":{gateway.port:04X} 08 "
        asyncio.run(eventually(lambda: heard_of_it in Path("/proc/net/tcp").read_text()))
        log(texts[20:40])
        gateway.logged("upstream is down", outages + 1)
        # A client that expects an answer comes later, so its reset shows that the five seconds are over.
        with (
            Gateway("--upstream", port) as other,
            socket.create_connection(("127.0.0.1", other.port), PATIENCE) as client,
            pytest.raises(ConnectionResetError),
        ):
            client.recv(1)
        log(texts[40:])
        with rsyslogd(*collector, stdout=subprocess.PIPE) as second:
            received += collected(second, 40)
        assert not [record for record in gateway.records if "undelivered_bytes" in record]
    assert sorted(received) == sorted(texts)


#: Each could shift the framing of those after it.
AWKWARD = [
    "<14>till: Kasse prüfen",
    "2026 Inventur",
    "",
    "<14>till: eins\nzwei",
    "12 Äpfel",
    "<14>till: Ende",
]


def post_awkward(gateway):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        for text in AWKWARD:
            sock.sendto(text.encode("cp1252"), ("127.0.0.1", gateway.port))


def records_until_the_last(process):
    lines = []
    while not lines or "Ende" not in lines[-1]:
        lines.append(process.stdout.readline().decode())
        assert lines[-1], lines
    return [line.strip() for line in lines if line.strip()]


def test_rsyslog_takes_each_awkward_datagram_as_one_record(tmp_path):
    port = free_port()
    config = re.sub('string=".*"', r'string="%rawmsg%\\n"', CONFIG.format(port=port))
    with (
        rsyslogd(config, tmp_path / "rsyslog.conf", stdout=subprocess.PIPE) as rsyslog,
        Gateway("--listen", "udp://0", "--upstream", port, "--client-charset", "cp1252") as gateway,
    ):
        post_awkward(gateway)
        assert records_until_the_last(rsyslog) == [text.replace("\n", "#012") for text in AWKWARD if text]


SYSLOG_NG = """@version: 3.38
log {{
    source {{ {source}(ip("127.0.0.1") port({port}) transport("tcp") flags(no-parse)); }};
    destination {{ pipe("/dev/stdout" template("$(replace-delimiter '\n' '|' $MSG)\\n")); }};
}};
"""


def syslog_ng():
    """The command and its environment. SYSLOG_NG_ROOT names a folder in which its package is unpacked."""
    if "SYSLOG_NG_ROOT" not in os.environ:
        return [program("syslog-ng")], None
    root = Path(os.environ["SYSLOG_NG_ROOT"])
    libraries = root / "usr/lib/syslog-ng"
    [modules] = libraries.glob("[0-9]*")
    path = os.pathsep.join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
    return [root / "usr/sbin/syslog-ng", "--module-path", modules], os.environ | {"LD_LIBRARY_PATH": path}


@pytest.mark.parametrize(
    ("source", "framing", "line_feed"), [("syslog", "count", "|"), ("network", "line", "#012")]
)
def test_syslog_ng_takes_each_awkward_datagram_as_one_record(source, framing, line_feed, tmp_path):
    port = free_port()
    command, environment = syslog_ng()
    (tmp_path / "conf").write_text(SYSLOG_NG.format(source=source, port=port))
    command += ["--foreground", "--no-caps", "--cfgfile", tmp_path / "conf"]
    for option in ("persist-file", "pidfile", "control"):
        command += [f"--{option}", option]
    options = ["--upstream", port, "--upstream-framing", framing, "--client-charset", "cp1252"]
    with (
        spawned(*command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as collector,
        Gateway("--listen", "udp://0", *options) as gateway,
    ):
        post_awkward(gateway)
        assert records_until_the_last(collector) == [
            text.replace("\n", line_feed) for text in AWKWARD if text
        ]
