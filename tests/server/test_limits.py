"""The memory limit and the slots, under a crowd."""

import asyncio
import gc
from contextlib import suppress

import pytest

from gateway import budget
from gateway.budget import SMALL, Budget, Reservation
from gateway.protocols.relay import Relay
from tests.loopback import running, until

MIB = 1 << 20
REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
RESPONSE = b"HTTP/1.1 204 No Content\r\n\r\n"


class Holder:
    def __init__(self, size, **options):
        self.is_cut = False
        budget.PROCESS.current = self
        self.reservation = Reservation(**options)
        self.is_granted = self.reservation.resize(size)
        budget.PROCESS.enforce()

    def evict(self):
        self.is_cut = True
        budget.PROCESS.close_account(self)


@pytest.fixture
def four_mib(monkeypatch):
    monkeypatch.setattr(budget, "PROCESS", Budget(4 * MIB))


def test_a_buffer_like_the_largest_is_refused_and_a_much_smaller_one_is_not(four_mib):
    assert [Holder(MIB).is_granted for _ in range(4)] == [True, True, True, False]
    assert not Holder(MIB // 2, is_optional=True).is_granted
    assert Holder(MIB // 2).is_granted


def test_small_buffers_are_never_refused_and_the_largest_holder_pays(four_mib):
    large, largest = Holder(MIB), Holder(2 * MIB)
    small = [Holder(SMALL) for _ in range(17)]
    assert all(holder.is_granted and not holder.is_cut for holder in [large, *small])
    assert largest.is_cut
    largest.reservation.resize(0)
    assert budget.PROCESS.used == MIB + 17 * SMALL


@pytest.mark.parametrize(
    "message",
    [b"999999 <13>" + b"a" * 200_000, b"GET / HTTP/1.1\r\nX: " + b"a" * 60_000],
    ids=["syslog", "http head"],
)
async def test_unfinished_messages_stay_under_the_limit_and_a_small_one_passes(message):
    async with running(client_charset="gbk", memory_limit=1) as gateway:
        before = gateway.metric("buffered_bytes")
        crowd = []
        for _ in range(30):
            client, _ = await gateway.link()
            crowd.append(client)
            with suppress(ConnectionError):
                await client.send(message)
            assert gateway.metric("buffered_bytes") <= MIB
        await until(lambda: gateway.metric("errors_total", "limit"))
        assert await gateway.carry(b"<13>\xd6\xd0\n") == "<13>中\n".encode()
        gateway.proxy.abort()
        assert gateway.metric("buffered_bytes") == before


@pytest.mark.parametrize("opening", [b"999999 <13>", b"POST / HTTP/1.1\r\nX: ", b"text"])
async def test_a_connection_that_is_cut_frees_its_buffers_without_a_garbage_collection(opening):
    def relays():
        return sum(Relay in type(each).__mro__ for each in gc.get_objects())

    async with running(client_charset="gbk") as gateway:
        gc.disable()
        try:
            before = relays()
            client, _ = await gateway.link()
            await client.send(opening + b"a" * 1000)
            await until(lambda: gateway.metric("bytes_total", "client"))
            gateway.proxy.abort()
            await until(lambda: relays() <= before)
        finally:
            gc.enable()


async def test_output_that_nobody_reads_counts_and_its_holders_are_cut():
    async with running(client_charset="cp874", protocol="text", memory_limit=1) as gateway:
        for _ in range(80):
            client, _ = await gateway.link()
            with suppress(ConnectionError):
                while not gateway.metric("errors_total", "limit"):
                    taken = gateway.metric("bytes_total", "client")
                    with suppress(BlockingIOError):
                        client.sock.send(b"\xa1" * 500_000)
                    for _ in range(10):
                        await asyncio.sleep(0)
                    assert gateway.metric("buffered_bytes") <= MIB
                    if gateway.metric("bytes_total", "client") == taken:
                        break
        assert "--memory-limit" in (await gateway.logged("connection ended"))["error"]


async def test_only_as_many_idle_connections_give_way_as_new_clients_need_and_the_oldest_first():
    async def exchange():
        client = gateway.network.dial(gateway.name)
        await client.send(REQUEST)
        upstream = await gateway.network.accept()
        await upstream.receive()
        await upstream.send(RESPONSE)
        await client.receive()
        return client

    async with running(client_charset="gbk", max_connections=3) as gateway:
        oldest, *_ = [await exchange() for _ in range(4)]
        assert await oldest.rest() == (b"", "close")
        assert gateway.metric("connections_active") == 3
        assert gateway.metric("errors_total", "client_reset") == 0
