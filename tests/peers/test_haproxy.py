"""The PROXY header against the program that defined it."""

import socket
from contextlib import contextmanager

import pytest

from tests.loopback import Network
from tests.peers.programs import program, spawned
from tests.process import Gateway

VERSIONS = pytest.mark.parametrize("version", ["v1", "v2"])


@contextmanager
def haproxy(folder, bind_options, target, server_options):
    """It is handed a listening socket, so it can be dialled at once. Yields the port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        lines = [
            "listen relay",
            f"bind fd@{listener.fileno()} {bind_options}",
            f"server next 127.0.0.1:{target} {server_options}",
            *(f"timeout {kind} 15s" for kind in ("connect", "client", "server")),
        ]
        (folder / "haproxy.cfg").write_text("\n".join(lines) + "\n")
        with spawned(program("haproxy"), "-db", "-f", folder / "haproxy.cfg", pass_fds=[listener.fileno()]):
            yield listener.getsockname()[1]


async def carried(network, port):
    """What the upstream gets, and what it should: the client's own address, then the text."""
    client = network.dial(port)
    await client.send(b"\xd6\xd0\n")
    expected = f"PROXY TCP4 127.0.0.1 127.0.0.1 {client.sock.getsockname()[1]} {port}\r\n中\n".encode()
    return await (await network.accept()).read(len(expected)), expected


@VERSIONS
async def test_the_gateway_reads_haproxys_header(version, tmp_path):
    options = "--client-charset", "gbk", "--accept-proxy", "127.0.0.1", "--send-proxy", "v1"
    sending = {"v1": "send-proxy", "v2": "send-proxy-v2 proxy-v2-options crc32c"}[version]
    with (
        Network() as network,
        Gateway("--upstream", network.upstream, *options) as gateway,
        haproxy(tmp_path, "", gateway.port, sending) as port,
    ):
        received, expected = await carried(network, port)
    assert received == expected


@VERSIONS
async def test_haproxy_reads_the_gateways_header(version, tmp_path):
    with (
        Network() as network,
        haproxy(tmp_path, "accept-proxy", network.upstream, "send-proxy") as port,
        Gateway("--upstream", port, "--client-charset", "gbk", "--send-proxy", version) as gateway,
    ):
        received, expected = await carried(network, gateway.port)
    assert received == expected
