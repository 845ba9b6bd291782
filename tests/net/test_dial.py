"""The driver dials when and where its relay says, and at no other time."""

import pytest

from gateway.protocols.relay import CLIENT, UPSTREAM, Dial, Relay, Signal
from tests.loopback import Network, running, until


def follow(monkeypatch, *steps):
    """Make `--protocol text` a relay that dials nothing at first, and takes a step for each client byte.

    The steps are for the upstream. The client is told how each dial went.
    """

    class Scripted(Relay):
        name = "scripted"

        def start(self):
            self.script = list(steps)
            self.due = ([], [])

        def connected(self, now):
            self.due[CLIENT].append(b"+")

        def keep(self, side, data, now):
            self.due[UPSTREAM].extend(self.script.pop(0) for _ in data)

        def ended(self, side, error, now):
            self.due[CLIENT].extend([b"-", Signal.CLOSE] if side is UPSTREAM else [Signal.CLOSE])

        def pull(self, side, now):
            return self.due[side].pop(0) if self.due[side] else None

        def wants(self, side):
            return True

    monkeypatch.setattr("gateway.net.connection.relay_class", lambda name: Scripted)


def was_dialled(network):
    try:
        network.origin.accept()[0].close()
    except BlockingIOError:
        return False
    return True


async def test_a_relay_that_asks_for_no_dial_gets_none(monkeypatch):
    follow(monkeypatch)
    async with running(protocol="text") as gateway:
        client = gateway.network.dial(gateway.name)
        client.half_close()
        assert await client.rest() == (b"", "close")
        assert (await gateway.logged("connection ended"))["level"] == "info"
        assert not was_dialled(gateway.network)


async def test_a_relay_dials_one_upstream_after_another_and_hears_of_each(monkeypatch):
    follow(monkeypatch, Dial(), b"one", Signal.HANG_UP, Dial(), b"two")
    async with running(protocol="text") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(b".")
        assert await client.read(1) == b"+"
        await client.send(b"....")
        assert await (await gateway.network.accept()).rest() == (b"one", "close")
        assert await (await gateway.network.accept()).read(3) == b"two"
        assert await client.read(1) == b"+"


async def test_a_relay_hears_of_a_dial_that_succeeds_late(monkeypatch):
    follow(monkeypatch, Dial())
    async with running(Network(listening=False), protocol="text") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(b".")
        await until(lambda: gateway.metric("bytes_total", "client"))
        gateway.network.origin.listen()
        assert await client.read(1) == b"+"


async def test_a_relay_hears_of_a_dial_that_fails(monkeypatch):
    follow(monkeypatch, Dial())
    async with running(Network(listening=False), protocol="text", connect_timeout=0.05) as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(b".")
        assert await client.rest() == (b"-", "close")


@pytest.mark.parametrize("steps", [[b"lost"], [Dial(), Signal.HANG_UP, b"lost"], [Dial(), Dial()]])
async def test_bytes_with_no_dial_and_a_dial_too_many_are_bugs_that_show(steps, monkeypatch):
    follow(monkeypatch, *steps)
    async with running(protocol="text") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(b"." * len(steps))
        assert (await client.rest())[1] == "reset"
        assert "RuntimeError" in (await gateway.logged("internal error"))["at"]
        gateway.records.clear()
