"""The files in config/ and docker/ load, agree with each other, and do what their comments say.

The manual's links lead somewhere.
"""

import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from gateway import __version__
from gateway.server.proxy import LAST_CALL
from tests.certificates import Authority
from tests.peers.programs import program
from tests.process import NAMED, PATIENCE, ROOT, Gateway, port_of, run_here
from tests.server.test_service import get

CONFIG, DOCKER = ROOT / "config", ROOT / "docker"
EXAMPLES = sorted(path.name for path in CONFIG.glob("*.toml"))


def documents(name):
    yaml = pytest.importorskip("yaml", reason="PyYAML is not installed")
    return list(yaml.safe_load_all((DOCKER / name).read_text("utf-8")))


def effective(*arguments, env=None):
    done = run_here("check", *arguments, env=env)
    assert done.returncode == 0, done.stderr
    return tomllib.loads(done.stdout.decode())


def public_ports(settings):
    """The ports that can be reached from outside a container, which must be all of them."""
    addresses = [settings["admin"], *(route["listen"] for route in settings["route"])]
    return {int(address.removeprefix("udp://").removeprefix("0.0.0.0:")) for address in addresses}


@pytest.fixture
def example(tmp_path):
    """Copies an example, and makes the certificates that it names. One pair plays every part."""

    def copy(name):
        text = (CONFIG / name).read_text("utf-8")
        if files := re.findall(r'"(certs/.+)"', text):
            (tmp_path / "certs").mkdir()
            authority = Authority(tmp_path)
            pem, key = authority.issue("any", "DNS:service.example")
            for file in files:
                source = key if file.endswith(".key") else authority.certificate if "-ca." in file else pem
                shutil.copy(source, tmp_path / file)
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return copy


@contextmanager
def serving(path):
    """Serves the file with only its addresses changed. Yields a way to connect, and the upstream's socket."""
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(PATIENCE)
        port, hosts = upstream.getsockname()[1], iter(range(1, 99))
        text = path.read_text("utf-8")
        # Routes may not share an address, even one with port 0.
        text = re.sub(r'(?m)^(listen|admin) = ".*?"', lambda m: f'{m[1]} = "127.0.0.{next(hosts)}:0"', text)
        text = re.sub(r'(?m)^(upstream = "(?:tls://)?).*?"', rf'\g<1>127.0.0.1:{port}"', text)
        path.write_text(text, "utf-8")
        with Gateway("--config", path) as gateway:

            def connect(route):
                record = gateway.logged("listening", route=route)
                return socket.create_connection((record["listen"].split(":")[0], port_of(record)), PATIENCE)

            yield connect, upstream


def accept(upstream):
    sock, _ = upstream.accept()
    sock.settimeout(PATIENCE)
    return sock


def receive(sock, ending):
    data = b""
    while not data.endswith(ending):
        piece = sock.recv(4096)
        assert piece, data
        data += piece
    return data


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has all of 127.0.0.0/8 on loopback")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_loads_with_the_command_that_it_shows(name, example):
    path = example(name)
    text = path.read_text("utf-8")
    assert f"utf8-gateway serve --config config/{name}\n" in text
    routes = effective("--config", path)["route"]
    assert [route["name"] for route in routes] == [route["name"] for route in tomllib.loads(text)["route"]]


def counted(message):
    return b"%d %s" % (len(message), message)


RUSSIAN, CHINESE, SYSLOG = (
    "Склад отправил все заказы\n",
    "上海仓库今天的货物已经发出\n",
    "<13>диск почти заполнен",
)
ADMISSION = "\vMSH|^~\\&|||||||ADT^A01|1|P|2.5{}\rPID|1||7||Žukauskienė\r\x1c\r"
#: For each file and route: what a client sends, and what the upstream must get.
DIALOGUES = {
    "tills.toml": {"tills": ("お茶".encode("shift_jis") + b"\xff\n", "お茶\\xff\n".encode())},
    "sidecar.toml": {"any": (RUSSIAN.encode("koi8-r"), RUSSIAN.encode())},
    "telnet-board.toml": {"board": ("看板".encode() + b"\xff\xf1", "看板".encode("big5") + b"\xff\xf1")},
    "syslog-relay.toml": {"syslog": (counted(SYSLOG.encode("cp1251")), counted(SYSLOG.encode()))},
    "repair.toml": {
        "unknown-mistake": ("cafÃ©\n".encode(), "café\n".encode()),
        "known-mistake": (RUSSIAN.encode("cp1251").decode("cp1252").encode(), RUSSIAN.encode()),
    },
    "framed-records.toml": {
        "terminals": (b"\0\4" + "成功".encode("gbk"), b"\0\6" + "成功".encode()),
        "scales": ("\x02вес\x03".encode("cp1251") + b"\xf5", "\x02вес\x03".encode() + b"\x54"),
        "transfers": ("0001山田      \r\n".encode("cp932"), "0001山田        \r\n".encode()),
    },
    "hl7.toml": {
        "admissions": (
            ADMISSION.format("").encode("cp1257"),
            ADMISSION.format("||||||UNICODE UTF-8").encode(),
        )
    },
    "astm.toml": {"analyser": ("\x021P|ｶ\r\x03C3\r\n".encode("cp932"), "\x021P|ｶ\r\x036F\r\n".encode())},
    "many-routes.toml": {
        "mainframe": ("Größe 42".encode("cp037"), "Größe 42".encode()),
        "payments": ("Łódź\n".encode("cp1250"), "Łódź\n".encode()),
        "scanners": (CHINESE.encode("gbk"), CHINESE.encode()),
        "labels": ("Größe 42\n".encode(), "Größe 42\n".encode("cp850")),
    },
}


@on_linux
@pytest.mark.parametrize("name", DIALOGUES)
def test_an_example_converts(name, example):
    with serving(example(name)) as (connect, upstream):
        for route, (sent, expected) in DIALOGUES[name].items():
            with connect(route) as client:
                client.sendall(sent)
                client.shutdown(socket.SHUT_WR)
                with accept(upstream) as service, service.makefile("rb") as stream:
                    assert stream.read() == expected, route


@on_linux
def test_the_old_site_gets_gbk_and_the_browser_utf8(example):
    with serving(example("old-site.toml")) as (connect, upstream), connect("site") as browser:
        browser.sendall(f"GET /?q={quote('你好')} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        with accept(upstream) as site:
            request = receive(site, b"\r\n\r\n")
            site.sendall(
                b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + f"{CHINESE}</p>".encode("gbk")
            )
        assert request.startswith(b"GET /?q=%C4%E3%BA%C3 ")
        assert b"\r\nhost: www.example.com\r\n" in request.lower()
        with http.client.HTTPResponse(browser) as response:
            response.begin()
            assert response.headers.get_content_charset() == "utf-8"
            assert response.read().decode() == f"{CHINESE}</p>"


@on_linux
def test_the_tls_example_carries_text_and_the_clients_address(example, tmp_path):
    path = example("tls.toml")
    as_client, as_service = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    as_client.load_verify_locations(tmp_path / "ca.pem")
    for context in (as_client, as_service):
        context.load_cert_chain(tmp_path / "any.pem", tmp_path / "any.key")
    with serving(path) as (connect, upstream), connect("branches") as balancer:
        balancer.sendall(b"PROXY TCP4 192.0.2.7 192.0.2.1 5000 9443\r\n")
        with as_client.wrap_socket(balancer, server_hostname="service.example") as client:
            client.sendall("서울\n".encode("euc-kr"))
            with accept(upstream) as plain:
                header = b"".join(plain.recv(1) for _ in range(28))  # version 2, for IPv4
                assert socket.inet_ntoa(header[16:20]) == "192.0.2.7"
                with as_service.wrap_socket(plain, server_side=True) as service:
                    assert receive(service, b"\n") == "서울\n".encode()


def test_the_images_command_opens_its_exposed_ports_and_takes_options_from_the_environment():
    dockerfile = (DOCKER / "Dockerfile").read_text()
    _, *flags = json.loads(re.search(r"(?m)^CMD (.*)", dockerfile)[1])
    settings = effective(*flags, env={"UTF8_GATEWAY_UPSTREAM": "8080"})
    assert settings["route"][0]["upstream"] == "127.0.0.1:8080"
    assert public_ports(settings) == set(map(int, re.search(r"(?m)^EXPOSE (.*)", dockerfile)[1].split()))


def test_the_health_check_fails_while_the_gateway_drains_and_after_it():
    def check_health():
        return subprocess.run(
            [sys.executable, "-IS", DOCKER / "healthcheck.py", str(admin)], capture_output=True
        )

    with socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(PATIENCE)
        flags = ("--listen", "localhost:0", "--admin", 0, "--upstream", upstream.getsockname()[1])
        with Gateway(*flags, *NAMED) as gateway:
            admin = port_of(gateway.logged("admin listening"))
            address = (gateway.logged("listening")["listen"].rpartition(":")[0].strip("[]"), gateway.port)
            assert check_health().returncode == 0
            with socket.create_connection(address), accept(upstream):
                gateway.process.terminate()
                gateway.logged("draining")
                draining = check_health()
                assert (draining.returncode, draining.stdout.split()[1]) == (1, b"503")
    gone = check_health()
    assert gone.returncode == 1 and b"needs --admin" in gone.stderr


def test_compose_publishes_the_gateways_ports_on_loopback_and_outwaits_its_drain():
    services = documents("compose.yaml")[0]["services"]
    gateway = services["gateway"]
    source, target, _ = gateway["volumes"][0].split(":")
    assert gateway["command"] == ["serve", "--config", f"{target}/gateway.toml"]
    settings = effective("--config", DOCKER / source / "gateway.toml")
    owner = services[gateway["network_mode"].removeprefix("service:")]
    assert {int(port.split(":")[2].removesuffix("/udp")) for port in owner["ports"]} == public_ports(settings)
    assert all(port.startswith("127.0.0.1:") for each in services.values() for port in each.get("ports", []))
    assert int(gateway["stop_grace_period"].removesuffix("s")) > settings["drain-timeout"] + LAST_CALL
    assert gateway["mem_limit"] == f"{2 * settings['memory-limit']}m"


def test_the_kubernetes_objects_agree_with_the_config_map(tmp_path):
    config_map, deployment, service = documents("kubernetes.yaml")
    pod = deployment["spec"]["template"]["spec"]
    [gateway] = pod["initContainers"]
    [(name, text)] = config_map["data"].items()
    assert gateway["args"] == ["serve", "--config", f"{gateway['volumeMounts'][0]['mountPath']}/{name}"]
    assert gateway["image"] == f"utf8-gateway:{__version__}"
    (tmp_path / name).write_text(text)
    settings = effective("--config", tmp_path / name)
    ports, admin = public_ports(settings), int(settings["admin"].split(":")[1])
    assert {port["containerPort"] for port in gateway["ports"]} == ports
    assert {port["targetPort"] for port in service["spec"]["ports"]} == ports - {admin}
    assert {gateway[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "readiness", "liveness")} == {
        admin
    }
    assert gateway["resources"]["limits"]["memory"] == f"{2 * settings['memory-limit']}Mi"
    assert pod["terminationGracePeriodSeconds"] > settings["drain-timeout"] + LAST_CALL


def test_the_alerts_fire_as_their_unit_test_says():
    command = [program("promtool"), "test", "rules", DOCKER / "alerts_test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alerts_name_only_series_that_exist_before_the_first_fault():
    rules = (DOCKER / "alerts.yml").read_text()
    with Gateway("--admin", 0, *NAMED) as gateway:
        metrics = get(gateway, "/metrics")[1]
    names = re.findall(r"utf8_gateway_\w+", rules)
    reasons = re.search(r'reason=~"(.*?)"', rules)[1].split("|")
    assert names and all(re.search(rf"\n{name}[{{ ]", metrics) for name in names)
    assert all(f'reason="{reason}"' in metrics for reason in reasons)


def test_the_manuals_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
