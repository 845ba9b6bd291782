"""The main jobs, without the modules and names that only Unix has."""

import json
import signal
import socket
import subprocess
import urllib.request

import pytest

from tests import process
from tests.loopback import Network
from tests.process import PATIENCE, Gateway, port_of, run

TEXT = "Смена закрыта, выручка передана в кассу\r\n"
LEGACY = TEXT.encode("cp1251")
UTF8 = TEXT.encode()


@pytest.fixture(autouse=True)
def _like_windows(monkeypatch):
    monkeypatch.setattr(process, "COMMAND", [*process.COMMAND[:2], "tests/like_windows.py"])


@pytest.fixture
def network():
    with Network() as network:
        yield network


def test_files_and_pipes_are_converted(tmp_path):
    path = tmp_path / "shift.txt"
    path.write_bytes(LEGACY)
    assert run("convert", "--charset", "cp1251", stdin=LEGACY * 9000).stdout == UTF8 * 9000
    assert run("convert", "--charset", "cp1251", path, "-o", tmp_path / "copy.txt").returncode == 0
    assert run("convert", "--in-place", path).returncode == 0
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [UTF8, UTF8]


def test_a_line_leaves_a_pipe_that_stays_open():
    command = [*process.COMMAND, "convert"]
    with subprocess.Popen(command, cwd=process.ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(LEGACY)
        child.stdin.flush()
        assert child.stdout.readline() == UTF8
    assert child.returncode == 0


def test_reports_are_utf8_whatever_the_locale(tmp_path):
    (path := tmp_path / "shift.txt").write_bytes(LEGACY)
    report = run("detect", path, env={"PYTHONIOENCODING": "cp1252"}).stdout.decode()
    assert "windows-1251" in report and "Смена закрыта" in report


async def test_text_and_pages_are_converted_until_ctrl_c(network):
    with Gateway("--upstream", network.upstream, "--admin", 0) as gateway:
        assert await network.carry(gateway.port, LEGACY) == UTF8
        client, upstream = await network.link(gateway.port)
        await client.send(b"GET / HTTP/1.0\r\n\r\n")
        await upstream.receive()
        await upstream.send(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n" + LEGACY)
        upstream.sock.close()
        assert (await client.rest())[0].endswith(b"\r\n\r\n" + UTF8)
        client.sock.close()
        admin = port_of(gateway.logged("admin listening"))
        with urllib.request.urlopen(f"http://127.0.0.1:{admin}/status") as answer:  # noqa: ASYNC210
            assert json.load(answer)["routes"][0]["senders"]
        gateway.process.send_signal(signal.SIGINT)
        assert gateway.process.wait(PATIENCE) == 0


def test_a_datagram_is_printed():
    flags = ("--listen", "udp://0", "--client-charset", "cp1251")
    with Gateway(*flags, stdout=subprocess.PIPE) as gateway, gateway.process.stdout as output:
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.sendto(LEGACY, ("127.0.0.1", gateway.port))
        assert output.readline() == UTF8


async def test_a_reset_waits_for_a_slow_reader_though_the_kernel_does_not_say_what_has_arrived(network):
    network.origin.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    flags = ("--upstream", network.upstream, "--client-charset", "utf-8", "--on-invalid", "close")
    with Gateway(*flags, "--log-level", "debug") as gateway:
        client, upstream = await network.link(gateway.port)
        await client.send(UTF8 * 800 + b"\xff\n")
        assert await client.rest() == (b"", "reset")
        assert await upstream.rest() == (UTF8 * 800, "reset")


async def test_clients_past_the_limit_on_sockets_wait_their_turn(network):
    with Gateway("--upstream", network.upstream, "--client-charset", "windows-1251") as gateway:
        clients = [network.dial(gateway.port) for _ in range(400)]
        gateway.logged("at the connection limit; further clients wait")
        for client in clients:
            await client.send(LEGACY)
            client.half_close()
        for _ in clients:
            upstream = await network.accept()
            assert await upstream.rest() == (UTF8, "close")
            upstream.sock.close()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--workers", 2), b"--workers above 1 needs"), (("--upstream", "unix:app.sock"), b"no Unix sockets")],
)
def test_an_option_that_the_platform_lacks_is_a_clear_error(flags, cause):
    done = run("serve", *flags)
    assert done.returncode == 2
    assert cause in done.stderr
