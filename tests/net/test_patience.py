import asyncio
import time

from gateway.net import handshake
from tests.loopback import running, until


async def test_a_header_that_came_during_a_pause_of_the_process_is_not_late(monkeypatch):
    monkeypatch.setattr(handshake, "HEADER_TIMEOUT", 0.1)
    async with running(accept_proxy="127.0.0.1", client_charset="gbk") as gateway:
        client = gateway.network.dial(gateway.name)
        await until(lambda: gateway.metric("connections_active"))
        await asyncio.sleep(0)
        client.sock.send(b"PROXY UNKNOWN\r\nhello")
        time.sleep(0.11)  # noqa: ASYNC251
        assert await (await gateway.network.accept()).read(5) == b"hello"
