import asyncio
import os
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, Unicode
from gateway.net import connection, dial, endpoint, output, poller
from gateway.server import proxy
from gateway.stream.named import Named
from tests.loopback import Network, Peer, running, until
from tests.replay import packet_sizes, split
from tests.wire_bytes import mostly_valid

ZHONG = "中".encode()


def open_sockets():
    links = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
    return {link for link in links if "socket:" in link}


async def fill(peer, gateway, side):
    """Send until the proxy stops reading, and return how much it took."""
    while True:
        before = gateway.metric("bytes_total", side)
        try:
            while True:
                peer.sock.send(b"x" * 65536)
        except BlockingIOError:
            for _ in range(50):
                await asyncio.sleep(0)
        if gateway.metric("bytes_total", side) == before:
            return before


@given(st.sampled_from(CHARSETS), st.data(), packet_sizes)
async def test_any_packets_in_any_charset_arrive_as_the_whole_would(charset, draw, sizes):
    data = (charset.encode(".") if isinstance(charset, Unicode) else b"") + draw.draw(mostly_valid(charset))
    async with running(client_charset=charset.name, protocol="text") as gateway:
        client, upstream = await gateway.link()
        sent = 0
        for packet in split(data, sizes):
            await client.send(packet)
            sent += len(packet)
            await until(lambda sent=sent: gateway.metric("bytes_total", "client") == sent)
        client.half_close()
        assert await upstream.rest() == (charset.decode(data).encode(), "close")


@pytest.mark.parametrize("asker", [0, 1])
async def test_a_reply_after_a_half_close_arrives(asker):
    async with running(client_charset="gbk") as gateway:
        peers = await gateway.link()
        await peers[asker].send(b"ask")
        peers[asker].half_close()
        assert await peers[1 - asker].rest() == (b"ask", "close")
        reading = asyncio.create_task(peers[asker].rest())
        await peers[1 - asker].send(b"x" * 9_000_000)
        peers[1 - asker].sock.close()
        assert await reading == (b"x" * 9_000_000, "close")
        assert (await gateway.logged("connection ended"))["level"] == "info"


async def test_a_reset_comes_after_everything_that_was_received():
    async with running(client_charset="gbk") as gateway:
        client, upstream = await gateway.link()
        taken = await fill(client, gateway, "client")
        client.reset()
        data, ending = await upstream.rest()
        assert (len(data), ending) == (gateway.metric("bytes_total", "client"), "reset")
        assert len(data) >= taken
        assert "reset" in (await gateway.logged("connection ended"))["error"]
        assert gateway.metric("errors_total", "client_reset") == 1


async def test_a_check_that_connects_and_resets_is_no_error():
    async with running(client_charset="gbk") as gateway:
        client, _ = await gateway.link()
        client.reset()
        assert (await gateway.logged("connection ended"))["level"] == "info"
        assert gateway.metric("errors_total", "client_reset") == 0


async def test_a_sender_learns_that_its_bytes_were_lost():
    async with running(client_charset="gbk", protocol="text") as gateway:
        client, upstream = await gateway.link()
        await fill(client, gateway, "client")
        await upstream.send(b"busy")
        await until(lambda: gateway.metric("bytes_total", "upstream"))
        upstream.sock.close()  # with unread input
        assert await client.rest() == (b"busy", "reset")


async def test_a_reset_does_not_wait_for_ever_for_a_peer_that_reads_nothing(monkeypatch):
    monkeypatch.setattr(endpoint, "RESET_PATIENCE", 0.05)
    async with running(client_charset="gbk", idle_timeout=0.1) as gateway:
        client, _ = await gateway.link()
        await fill(client, gateway, "client")
        assert "no progress" in (await gateway.logged("connection ended"))["error"]


async def test_an_upstream_that_starts_late_loses_nothing():
    async with running(Network(listening=False), client_charset="gbk") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(b"\xd6\xd0")
        client.half_close()
        await until(lambda: gateway.metric("bytes_total", "client"))
        gateway.network.origin.listen()
        assert await (await gateway.network.accept()).rest() == (ZHONG, "close")


async def test_an_upstream_that_stays_down_resets_the_client():
    async with running(Network(listening=False), client_charset="gbk", connect_timeout=0.1) as gateway:
        assert await gateway.network.dial(gateway.name).rest() == (b"", "reset")
        assert "connection refused" in (await gateway.logged("connection ended"))["error"]
        assert gateway.metric("errors_total", "upstream_connect") == 1


@pytest.mark.parametrize("farewell", [b"", b"busy"])
async def test_an_upstream_that_resets_before_the_dial_is_seen_to_end_is_not_dialled_again(
    farewell, monkeypatch
):
    def start_and_be_reset(target):
        sock = start(target)
        upstream = Peer(gateway.network.origin.accept()[0])
        upstream.sock.send(farewell)
        upstream.reset()
        dials.append(target)
        return sock

    start, dials = dial._start, []
    monkeypatch.setattr(dial, "_start", start_and_be_reset)
    async with running(client_charset="gbk") as gateway:
        assert await gateway.network.dial(gateway.name).rest() == (farewell, "reset")
    assert len(dials) == 1


async def test_a_name_is_resolved_for_each_connection_and_each_address_is_tried(monkeypatch):
    with Network(listening=False) as dead, Network() as live:
        answers = [[dead, live], [live]]

        def look_up(address, flags=0):
            if flags:
                raise socket.gaierror
            return [(socket.AF_INET, network.origin.getsockname()) for network in answers.pop(0)]

        monkeypatch.setattr(dial, "_targets", look_up)
        async with running(live, upstream="service.test:1", client_charset="gbk") as gateway:
            assert [await gateway.carry(b"\xd6\xd0") for _ in range(2)] == [ZHONG, ZHONG]
    assert answers == []


async def test_ipv6():
    try:
        network = Network(socket.AF_INET6, ("::1", 0))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    async with running(
        network, listen="[::1]:0", upstream=f"[::1]:{network.upstream}", client_charset="gbk"
    ) as gateway:
        assert await gateway.carry(b"\xd6\xd0") == ZHONG
        assert (await gateway.logged("connection ended"))["peer"].startswith("[::1]:")


async def test_unix_sockets_on_both_sides_and_a_stale_socket_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("in")
    async with running(Network(socket.AF_UNIX, "out"), listen="unix:in", client_charset="gbk") as gateway:
        assert await gateway.carry(b"\xd6\xd0") == ZHONG


async def test_clients_past_the_limit_wait_their_turn():
    async with running(client_charset="gbk", max_connections=1) as gateway:
        first, first_upstream = await gateway.link()
        second = gateway.network.dial(gateway.name)
        await second.send(b"second")
        await first.send(b"first")
        assert await first_upstream.read(5) == b"first"
        assert gateway.metric("connections_total") == 1
        assert "limit" in gateway.records[0]["message"]
        first.reset()
        assert await (await gateway.network.accept()).read(6) == b"second"


async def test_an_idle_connection_is_reset_after_what_was_held():
    async with running(hold=1.9, idle_timeout=0.1) as gateway:
        client, upstream = await gateway.link()
        await client.send("20°C".encode("cp1252"))
        assert await upstream.rest() == ("20°C".encode(), "reset")
        assert await client.rest() == (b"", "reset")
        assert gateway.metric("errors_total", "timeout") == 1


@pytest.mark.parametrize("limit", [{"hold": 0.01}, {"hold": 2, "idle_timeout": 0.2}], ids=["hold", "idle"])
async def test_bytes_that_the_poller_is_late_for_are_no_silence(monkeypatch, limit):
    text = "Журнал закрыт, выручка передана в банк\n"
    read_from = poller.read_from

    def read_once(readable):
        monkeypatch.setattr(poller, "read_from", lambda _: None)
        read_from(readable)
        client.sock.send(text[1:].encode("koi8-r"))

    monkeypatch.setattr(poller, "read_from", read_once)
    async with running(**limit) as gateway:
        client, upstream = await gateway.link()
        await client.send(text[0].encode("koi8-r"))
        assert await upstream.receive() == text.encode()


async def test_a_line_that_is_cut_while_stdout_is_full_does_not_look_whole(monkeypatch, capfd):
    monkeypatch.setattr(output, "MAX_BACKLOG", -1)
    async with running(client_charset="gbk") as gateway:
        gateway.reload(upstream=None)
        await gateway.network.dial(gateway.name).send(b"amount=12")
        await gateway.has_read(9)
        gateway.proxy.drain(0)
        await gateway.logged("connection ended")
    assert capfd.readouterr().out == "amount=12\ufffd\n"


async def test_only_a_half_closed_connection_stalls(monkeypatch):
    monkeypatch.setattr(connection, "STALL_TIMEOUT", 0.1)
    monkeypatch.setattr(proxy, "SWEEP_INTERVAL", 0.02)
    async with running(client_charset="gbk", idle_timeout=0) as gateway:
        (quiet, quiet_upstream), (closer, _) = await gateway.link(), await gateway.link()
        closer.half_close()
        assert await closer.rest() == (b"", "reset")
        await quiet.send(b"still here")
        assert await quiet_upstream.read(10) == b"still here"


async def test_faults_are_logged_and_counted_while_the_connection_lives_without_flooding_the_log():
    async with running(client_charset="sjis", name="tills") as gateway:
        client, upstream = await gateway.link()
        for _ in range(120):
            await client.send(b"secret\xfd")
            await upstream.read(9)
        assert gateway.metric("invalid_sequences_total") == 120
        assert [record["count"] for record in gateway.records] == [1, 10, 100]
        peer = "{}:{}".format(*client.sock.getsockname())
        expected = {
            "route": "tills",
            "peer": peer,
            "charset": "Shift_JIS",
            "first_offset": 6,
            "first_bytes": "fd",
        }
        assert expected.items() <= gateway.records[0].items()
        assert "secret" not in str(gateway.records)


async def test_a_drain_serves_the_backlog_and_resets_what_outstays_it():
    async with running(client_charset="gbk") as gateway:
        client = gateway.network.dial(gateway.name)
        gateway.proxy.drain(0.2)
        await client.send(b"\xd6\xd0")
        assert await (await gateway.network.accept()).rest() == (ZHONG, "reset")
        assert await gateway.proxy.finished is None


async def test_a_bug_in_a_relay_resets_its_connection_and_logs_no_payload(monkeypatch):
    async with running(client_charset="gbk", protocol="text") as gateway:
        client, upstream = await gateway.link()
        monkeypatch.setattr(Named, "feed", lambda *_: int("secret"))
        await client.send(b"x")
        assert await upstream.rest() == (b"", "reset")
        assert "ValueError" in (await gateway.logged("internal error"))["at"]
        assert "secret" not in str(gateway.records)
        gateway.records.clear()


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="descriptors are counted in /proc")
@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(["send", "half_close", "reset", "turn"])), max_size=8
    )
)
async def test_no_order_of_events_leaves_a_descriptor_behind(events):
    async with running() as gateway:
        before = open_sockets()
        peers = await gateway.link()
        for side, event in events:
            try:
                if event == "send":
                    await peers[side].send(b"caf\xe9 ")
                elif event == "turn":
                    await asyncio.sleep(0)
                else:
                    getattr(peers[side], event)()
            except (OSError, ValueError):
                pass  # that end has gone already
        for peer in peers:
            peer.sock.close()
        await gateway.logged("connection ended")
        assert open_sockets() <= before
        assert gateway.metric("connections_active") == 0


@pytest.mark.parametrize("sender", [0, 1])
async def test_an_urgent_byte_stays_in_line(sender):
    async with running(client_charset="gbk", protocol="text") as gateway:
        peers = await gateway.link()
        peers[sender].sock.send(b"one!", socket.MSG_OOB)
        await peers[sender].send(b"two")
        assert await peers[1 - sender].read(7) == b"one!two"
