"""A reload reaches every client of its route, however far that client has come."""

import socket

import pytest

from gateway.config.settings import Settings
from gateway.config.sources import Sources
from gateway.config.values import Address
from gateway.server.proxy import Loaded
from tests.loopback import running, until
from tests.net.test_attendant import passes
from tests.net.test_outages import LOG


@pytest.mark.parametrize("is_drained", [False, True])
async def test_a_reload_reaches_a_client_that_is_still_shaking_hands(is_drained):
    async with running(client_charset="cp1251", accept_proxy="127.0.0.1") as gateway:
        client = gateway.network.dial(gateway.name)
        await until(lambda: gateway.metric("connections_total"))
        gateway.reload(client_charset="cp1250")
        if is_drained:
            gateway.proxy.drain(60)
        await client.send(b"PROXY UNKNOWN\r\n\xb3\n")
        assert await (await gateway.network.accept()).read(3) == "ł\n".encode()


async def test_a_reload_that_moves_a_route_reaches_the_clients_in_its_old_backlog():
    async with running(name="tills", client_charset="cp1251", protocol="syslog") as gateway:
        client = gateway.network.dial(gateway.name)
        address = Address("localhost", 0)
        gateway.sockets = {address: [gateway.network.enter_context(socket.create_server(("127.0.0.1", 0)))]}
        gateway.sockets[address][0].setblocking(False)
        gateway.reload(listen=address, client_charset="cp1250")
        await passes(client, await gateway.network.accept(), LOG + b"\xb3\n", LOG + "ł\n".encode())


async def test_a_route_that_is_taken_away_and_brought_back_reaches_its_old_connections():
    async with running(name="tills", client_charset="cp1251", protocol="syslog") as gateway:
        client, upstream = await gateway.link()
        gateway.proxy.apply(Loaded(Sources({}, {}), Settings(routes=()), {}), {})
        gateway.reload(client_charset="cp1250")
        await passes(client, upstream, LOG + b"\xb3\n", LOG + "ł\n".encode())
