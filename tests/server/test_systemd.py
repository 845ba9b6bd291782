"""Socket activation and readiness, with systemd's own launcher, and the units in config/."""

import re
import signal
import socket
import subprocess
import sys
import tomllib

import pytest

from gateway.config.settings import Settings
from gateway.config.values import Address
from gateway.server.proxy import LAST_CALL
from gateway.server.systemd import bound_to
from tests.loopback import Network
from tests.peers.programs import free_port, program, spawned
from tests.process import COMMAND, NAMED, PATIENCE, ROOT, Gateway

SERVICE, SOCKET = ROOT / "config/utf8-gateway.service", ROOT / "config/utf8-gateway.socket"
#: What systemd does between fork and exec, for one socket that stays with the test.
LAUNCHER = """import os, sys
os.dup2(int(sys.argv[1]), 3)
os.environ.update(LISTEN_FDS="1", LISTEN_PID=str(os.getpid()))
os.execv(sys.argv[2], sys.argv[2:])"""


@pytest.fixture
def notices(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
        sock.bind(str(tmp_path_factory.mktemp("run") / "notify"))
        sock.settimeout(PATIENCE)
        yield sock


@pytest.mark.parametrize("workers", [1, 2])
async def test_systemds_launcher_starts_it_for_the_first_client_and_hears_that_it_is_ready(notices, workers):
    port = free_port()
    with Network() as network:
        launcher = [program("systemd-socket-activate"), "--listen", f"127.0.0.1:{port}"]
        launcher += ["--setenv", f"NOTIFY_SOCKET={notices.getsockname()}"]
        options = ["--listen", port, "--upstream", network.upstream, *NAMED, "--workers", workers]
        with spawned(*launcher, *COMMAND, "serve", *options, cwd=ROOT, stderr=subprocess.PIPE) as process:
            assert b"Listening on" in process.stderr.readline()
            client = network.dial(port)
            assert notices.recv(99) == b"READY=1"
            upstream = await network.accept()
            # This client came before the gateway could set its options, and must get a reset all the same.
            upstream.reset()
            assert await client.rest() == (b"", "reset")
            process.send_signal(signal.SIGTERM)
            assert (notices.recv(99), process.wait(PATIENCE)) == (b"STOPPING=1", 0)


async def test_a_client_that_comes_between_two_runs_is_served_by_the_second(notices, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("run") / "in")
    with Network() as network, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        command = [sys.executable, "-c", LAUNCHER, listener.fileno(), *COMMAND, "serve"]
        command += ["--listen", f"unix:{path}", "--upstream", network.upstream, *NAMED]
        options = {
            "cwd": ROOT,
            "env": {"NOTIFY_SOCKET": notices.getsockname()},
            "pass_fds": [listener.fileno()],
        }
        for line in (b"<13>first\n", b"<13>second\n"):
            await network.dial(path).send(line)
            with spawned(*command, **options) as process:
                assert notices.recv(99) == b"READY=1"
                assert await (await network.accept()).read(len(line)) == line
                process.send_signal(signal.SIGTERM)
                assert (notices.recv(99), process.wait(PATIENCE)) == (b"STOPPING=1", 0)


def test_a_reload_that_leaves_an_inherited_socket_unserved_warns(tmp_path, monkeypatch):
    config = tmp_path / "gateway.toml"
    route = '[[route]]\nlisten = {}\nclient-charset = "gbk"'
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        config.write_text(route.format(port))
        launcher = [sys.executable, "-c", LAUNCHER, str(listener.fileno())]
        monkeypatch.setattr("tests.process.COMMAND", [*launcher, *COMMAND])
        with Gateway("--config", config, pass_fds=[listener.fileno()]) as gateway:
            config.write_text(route.format(0))
            gateway.process.send_signal(signal.SIGHUP)
            gateway.logged("no route listens on this inherited socket", listen=f"127.0.0.1:{port}")


def test_sockets_are_matched_by_host_port_and_kind():
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(stream.getsockname())
        port, both = stream.getsockname()[1], [datagrams, stream]
        assert bound_to(Address("localhost", port), both) == [stream]
        assert bound_to(Address("127.0.0.1", port, udp=True), both) == [datagrams]
        assert bound_to(Address("0.0.0.0", port), both) == bound_to(Address("127.0.0.1", 1), both) == []


def test_systemd_accepts_the_units_and_finds_the_service_hardened(tmp_path):
    # It insists that the program exists.
    service = tmp_path / SERVICE.name
    service.write_text(re.sub(r"=/\S*/utf8-gateway ", f"={sys.executable} ", SERVICE.read_text()))
    (tmp_path / SOCKET.name).write_text(SOCKET.read_text())
    analyze = program("systemd-analyze")
    done = subprocess.run(
        [analyze, "verify", service, tmp_path / SOCKET.name], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    security = [analyze, "security", "--offline=true", "--threshold=20", service]
    assert subprocess.run(security, capture_output=True).returncode == 0


def test_the_units_agree_with_the_example_and_outwait_a_drain():
    [route] = tomllib.loads((ROOT / "config/syslog-relay.toml").read_text())["route"]
    assert re.findall(r"(?m)^ListenStream=(.*)", SOCKET.read_text()) == [route["listen"]]
    stop_timeout = int(re.search(r"(?m)^TimeoutStopSec=(\d+)", SERVICE.read_text())[1])
    assert stop_timeout > Settings.drain_timeout + LAST_CALL
