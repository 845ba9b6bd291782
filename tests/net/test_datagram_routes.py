import asyncio
import random
import signal
import socket
import ssl
import zlib
from contextlib import suppress

import pytest

from gateway.net.datagrams import outlets, stream_outlet
from tests.certificates import Authority
from tests.loopback import Network, Peer, running, until
from tests.process import PATIENCE, Gateway
from tests.server.test_service import eventually, metric

UDP = {"listen": "udp://0", "client_charset": "gbk"}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    for module in (outlets, stream_outlet):
        monkeypatch.setattr(module, "RETRY", 0.01)


@pytest.fixture
def collector():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock


def address_of(collector):
    return f"udp://{collector.getsockname()[1]}"


def post(name, *datagrams, source="127.0.0.1"):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind((source, 0))
        for datagram in datagrams:
            sock.sendto(datagram, name)


async def next_datagram(collector):
    collector.setblocking(False)
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(collector, 1 << 16), PATIENCE)


def read_all(collector, datagrams):
    collector.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            datagrams.append(collector.recv(1 << 16))


async def test_each_datagram_is_judged_alone(collector):
    texts = {"gbk": "<14>用户登录失败，请检查密码", "cp1251": "<14>Недостаточно места\nна диске"}
    async with running(listen="udp://0", upstream=address_of(collector)) as gateway:
        post(gateway.name, *(text.encode(charset) for charset, text in texts.items()))
        assert [(await next_datagram(collector)).decode() for _ in texts] == [*texts.values()]
        assert (await gateway.senders())["127.0.0.1"]["charset"] == "windows-1251"


async def test_a_cut_and_a_refusal_are_counted_and_the_next_datagram_passes(collector):
    async with running(**UDP, upstream=address_of(collector), on_invalid="close") as gateway:
        post(gateway.name, b"\xd6\xd0" * 30_000, b"a\xff", b"b\xff", b"\xd6\xd0")
        assert [(await next_datagram(collector)).decode() for _ in range(2)] == ["中" * 21835, "中"]
        assert gateway.metric("errors_total", "limit") == 1
        assert gateway.metric("datagrams_dropped_total", "invalid") == 2


async def test_a_sender_of_noise_does_not_hold_up_another(collector):
    async with running(listen="udp://0", upstream=address_of(collector), protocol="text") as gateway:
        post(gateway.name, b"x" + random.Random(1).randbytes(60_000), source="127.2.0.1")
        post(gateway.name, b"quiet")
        assert await next_datagram(collector) == b"quiet"


async def test_records_wait_for_a_local_udp_collector_that_starts_late(collector):
    name = collector.getsockname()
    async with running(**UDP, upstream=address_of(collector)) as gateway:
        collector.close()
        post(gateway.name, b"1", b"2", b"3")
        await gateway.logged("upstream failed; records wait")
        with socket.socket(type=socket.SOCK_DGRAM) as late:
            late.bind(name)
            assert [await next_datagram(late) for _ in range(3)] == [b"1", b"2", b"3"]


@pytest.mark.parametrize("is_another", [False, True], ids=["the same collector", "another, after a reload"])
async def test_a_backlog_leaves_at_a_pace_that_a_udp_collector_can_read(collector, is_another):
    name = ("127.0.0.1", 0) if is_another else collector.getsockname()
    records = [b"%d" % number for number in range(1000)]
    async with running(**UDP, upstream=address_of(collector)) as gateway:
        collector.close()
        [route] = gateway.proxy._datagram_routes.values()
        for count in range(100, len(records) + 1, 100):
            post(gateway.name, *records[count - 100 : count])
            await until(lambda count=count: len(route.outbox) == count)
        with socket.socket(type=socket.SOCK_DGRAM) as late:
            late.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 15)
            late.bind(name)
            gateway.reload(upstream=address_of(late))
            received = []
            loop = asyncio.get_running_loop()
            loop.add_reader(late, read_all, late, received)
            await until(lambda: len(received) == len(records))
            loop.remove_reader(late)
            assert received == records


async def test_a_drain_hurries_a_backlog_that_would_outlast_it(collector, monkeypatch):
    monkeypatch.setattr(outlets, "BACKLOG_PART", 0)
    async with running(Network(listening=False), **UDP, connect_timeout=0.01) as gateway:
        post(gateway.name, b"one", b"two")
        await until(lambda: gateway.metric("datagrams_total") == 2)
        gateway.reload(upstream=address_of(collector))
        gateway.proxy.drain(0.5)
        assert [await next_datagram(collector) for _ in range(2)] == [b"one", b"two"]


@pytest.mark.parametrize("framing", [{}, {"upstream_framing": "count"}])
async def test_a_counted_datagram_has_one_count_on_a_stream(framing):
    async with running(**UDP, **framing) as gateway:
        post(gateway.name, b"6 <14>\xd6\xd0")
        assert await (await gateway.network.accept()).read(9) == "7 <14>中".encode()


async def test_a_udp_collector_whose_refusals_come_late_has_one_outage_that_costs_one_record(
    collector, monkeypatch
):
    sends = []
    send_batch = outlets.UdpOutlet._send_batch

    def send_as_to_another_host(outlet, *arguments):
        outlet._is_local = False
        sends.append(send_batch(outlet, *arguments))
        return sends[-1]

    monkeypatch.setattr(outlets.UdpOutlet, "_send_batch", send_as_to_another_host)
    monkeypatch.setattr(outlets, "REFUSAL_WAIT", 0.01)
    name = collector.getsockname()
    async with running(**UDP, upstream=address_of(collector)) as gateway:
        collector.close()
        post(gateway.name, b"lost")
        await gateway.logged("upstream failed; records wait")
        post(gateway.name, b"1", b"2", b"3")
        await until(lambda: len(sends) > 4)
        with socket.socket(type=socket.SOCK_DGRAM) as late:
            late.bind(name)
            assert [await next_datagram(late) for _ in range(3)] == [b"1", b"2", b"3"]
        outage = [record["message"] for record in gateway.records if "upstream" in record["message"]]
        assert outage == ["upstream failed; records wait", "upstream is back"]
        assert gateway.metric("datagrams_dropped_total", "upstream") == 1


@pytest.mark.parametrize("how", ["close", "reset"])
async def test_a_record_that_meets_a_dead_connection_is_sent_on_the_next_and_only_that_one(how):
    async with running(**UDP) as gateway:
        post(gateway.name, b"one")
        upstream = await gateway.network.accept()
        assert await upstream.read(4) == b"one\n"
        post(gateway.name, b"<14>\xd6\xd0")
        if how == "close":
            upstream.sock.close()
        else:
            upstream.reset()
        assert await (await gateway.network.accept()).read(9) == "7 <14>中".encode()


async def test_a_balancer_that_accepts_and_hangs_up_gets_no_record(monkeypatch):
    monkeypatch.setattr(stream_outlet, "SHORTEST_PAUSE", 0.5)
    async with running(**UDP) as gateway:
        post(gateway.name, b"one")
        for _ in range(2):
            balancer = await gateway.network.accept()
            await asyncio.sleep(0.01)  # It finds that it has no server.
            balancer.half_close()
            assert await balancer.rest() == (b"", "close")
        monkeypatch.setattr(stream_outlet, "SHORTEST_PAUSE", 0.01)  # The next connection stays open.
        await gateway.logged("upstream failed; records wait")
        assert await (await gateway.network.accept()).read(4) == b"one\n"


async def test_past_the_memory_limit_the_newest_are_dropped_and_a_drain_delivers_the_rest():
    async with running(Network(listening=False), **UDP, memory_limit=1) as gateway:
        for number in range(40):
            post(gateway.name, b"n%02d" % number + b"x" * 49_996)
            await until(lambda number=number: gateway.metric("datagrams_total") > number)
        gateway.proxy.drain(PATIENCE)
        gateway.network.origin.listen()
        data, ending = await (await gateway.network.accept()).rest()
        numbers = [int(line[1:3]) for line in data.splitlines()]
        assert (numbers[:10], numbers, ending) == (list(range(10)), sorted(numbers), "close")
        assert 0 < gateway.metric("datagrams_dropped_total", "memory") == 40 - len(numbers)
        assert await gateway.proxy.finished is None


async def test_the_last_datagrams_of_a_drain_are_delivered_after_its_timeout():
    async with running(**UDP) as gateway:
        post(gateway.name, b"one", b"two")
        gateway.proxy.drain(0)
        assert await (await gateway.network.accept()).rest() == (b"one\ntwo\n", "close")


async def test_what_a_stop_cannot_deliver_is_counted_and_logged():
    async with running(Network(listening=False), **UDP) as gateway:
        post(gateway.name, b"one", b"two")
        gateway.proxy.drain(PATIENCE)
        gateway.proxy.abort()
        dropped = await gateway.logged("datagrams dropped")
        assert (dropped["reason"], dropped["count"]) == ("shutdown", 2)


async def test_waiting_records_follow_a_reload_to_another_upstream(collector):
    async with running(Network(listening=False), **UDP, connect_timeout=0.01) as gateway:
        post(gateway.name, b"\xd6\xd0")
        await gateway.logged("upstream failed; records wait")
        gateway.reload(upstream=address_of(collector))
        assert await next_datagram(collector) == "中".encode()


async def test_a_tls_upstream(tmp_path):
    authority = Authority(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("collector"))

    def read_all(peer: Peer):
        peer.sock.settimeout(PATIENCE)
        with context.wrap_socket(peer.sock, server_side=True, suppress_ragged_eofs=False) as sock:
            return b"".join(iter(sock.recv, b""))

    async with running(**UDP, upstream="tls://{upstream}", upstream_ca=authority.certificate) as gateway:
        post(gateway.name, b"\xd6\xd0", b"two")
        gateway.proxy.drain(PATIENCE)
        assert await asyncio.to_thread(read_all, await gateway.network.accept()) == "中\ntwo\n".encode()


@pytest.mark.parametrize("workers", [1, 2])
async def test_a_senders_order_holds_through_a_reload_and_a_drain(workers, tmp_path):
    arguments = ["--listen", "udp://0", "--client-charset", "gbk", "--workers", workers]
    with (
        (tmp_path / "out").open("wb") as out,
        Gateway(*arguments, stdout=out) as gateway,
        socket.socket(type=socket.SOCK_DGRAM) as sock,
    ):
        for number in range(100):
            sock.sendto(b"\xd6\xd0%d" % number, ("127.0.0.1", gateway.port))
            if number == 50:
                gateway.process.send_signal(signal.SIGHUP)
                gateway.logged("reloaded")
        gateway.process.terminate()
        assert gateway.process.wait(PATIENCE) == 0
    assert (tmp_path / "out").read_text("utf-8").split() == [f"中{number}" for number in range(100)]


@pytest.mark.parametrize("workers", [1, 2])
async def test_datagrams_that_come_after_a_drain_has_stopped_reading_are_counted(workers):
    with (
        Network(listening=False) as network,
        Gateway("--listen", "udp://0", "--upstream", network.upstream, "--workers", workers) as gateway,
        socket.socket(type=socket.SOCK_DGRAM) as sock,
    ):
        sock.sendto(b"early", ("127.0.0.1", gateway.port))
        gateway.process.terminate()
        gateway.logged("draining")
        for _ in range(3):
            sock.sendto(b"late", ("127.0.0.1", gateway.port))
        network.origin.listen()
        delivered, _ = await (await network.accept()).rest()
        gateway.logged("stopped")
        assert gateway.log_has_ended()
        dropped = sum(record["count"] for record in gateway.records if record.get("reason") == "shutdown")
        assert len(delivered.splitlines()) + dropped == 4


async def test_every_datagram_is_received_or_counted_as_the_kernels_drop():
    with Gateway("--listen", "udp://0", "--client-charset", "gbk", "--admin", 0) as gateway:
        gateway.process.send_signal(signal.SIGSTOP)
        post(("127.0.0.1", gateway.port), *[b"x" * 60_000] * 300)
        gateway.process.send_signal(signal.SIGCONT)
        await eventually(
            lambda: metric(gateway, "datagrams_total") + metric(gateway, "datagrams_dropped_total") == 300
        )
        assert gateway.logged("datagrams dropped")["reason"] == "kernel"


NOT_TEXT = zlib.compress("打印机缺纸，请添加纸张。".encode("gbk"))


async def test_a_datagram_that_is_not_text_passes_untouched_to_udp(collector):
    async with running(**UDP, upstream=address_of(collector)) as gateway:
        post(gateway.name, NOT_TEXT, b"\xd6\xd0")
        assert [await next_datagram(collector) for _ in range(2)] == [NOT_TEXT, "中".encode()]
        assert gateway.metric("errors_total", "protocol") == 1


async def test_a_datagram_that_is_not_text_is_dropped_on_its_way_to_a_stream():
    async with running(**UDP) as gateway:
        post(gateway.name, NOT_TEXT, b"\xd6\xd0")
        assert await (await gateway.network.accept()).read(4) == "中\n".encode()
        assert gateway.metric("datagrams_dropped_total", "protocol") == 1
