"""An upstream that is down: who waits, in what order they go, failover, and the count of what is lost."""

import asyncio
import os
import signal
import socket
import ssl

import pytest

from gateway.budget import PROCESS as BUDGET
from gateway.config import settings
from gateway.net import upstream as dialling
from gateway.net.datagrams.outbox import QueueMemory
from gateway.server import proxy
from gateway.telemetry.metrics import Counters, exposition
from tests.certificates import Authority
from tests.loopback import Network, running, until
from tests.net.test_datagram_routes import address_of, next_datagram, post
from tests.net.test_tls import Secured
from tests.process import Gateway
from tests.server.test_service import get

TIMEOUT = 0.25
LOG = b"<13>Mar  4 05:06:07 till pos: "
ADMISSION = b"\x0bMSH|^~\\&|||||||ADT^A01|1|P|2.5\rPID|1\r\x1c\r"


@pytest.fixture(autouse=True)
def _short_timeouts(monkeypatch):
    monkeypatch.setattr(settings, "DIAL_TIMEOUT", TIMEOUT)
    monkeypatch.setattr(dialling, "LONGEST_RETRY", 0.02)
    monkeypatch.setattr(proxy, "LAST_CALL", 0.01)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


def down(**options):
    return running(Network(listening=False), **options)


async def say(gateway, data, close=True):
    client = gateway.network.dial(gateway.name)
    await client.send(data)
    if close:
        client.half_close()
    return client


async def outlast_the_timeout(gateway):
    """A client that expects an answer comes last, so when it is reset, the others have been asked too."""
    assert await (await say(gateway, ADMISSION, close=False)).rest() == (b"", "reset")


async def next_stream(network):
    upstream = await network.accept()
    stream = await upstream.rest()
    upstream.sock.close()
    return stream


async def test_syslog_waits_and_then_goes_in_order_with_two_lines_in_the_log():
    texts = [LOG + f"第{number}条\n".encode() for number in range(40)]
    async with down(client_charset="gbk") as gateway:
        for text in texts[:30]:
            await say(gateway, text.decode().encode("gbk"))
        await outlast_the_timeout(gateway)
        route = await gateway.status()
        assert (route["upstream_up"], route["waiting"]) == (0, 30)
        gateway.network.origin.listen(64)
        await gateway.logged("upstream is back")
        for text in texts[30:]:
            await say(gateway, text.decode().encode("gbk"))
        assert [await next_stream(gateway.network) for _ in texts] == [(text, "close") for text in texts]
        assert (await gateway.status())["upstream_up"] == 1
        outage = [record["message"] for record in gateway.records if "upstream is" in record["message"]]
        assert outage == ["upstream is down", "upstream is back"]


async def test_senders_that_came_one_by_one_do_not_reach_the_collector_as_a_crowd(monkeypatch):
    monkeypatch.setattr(dialling, "FIRST_WAIT_FOR_ROOM", 60)
    async with down(name="logs") as gateway:
        for _ in range(2):
            await say(gateway, LOG + b"up\n")
        await outlast_the_timeout(gateway)
        gateway.network.origin.listen(64)
        for _ in range(2):
            upstream = await gateway.network.accept()
            assert await upstream.rest() == (LOG + b"up\n", "close")
            await say(gateway, LOG + b"up\n")
            await asyncio.sleep(20 * dialling.POLL)  # Nothing is to happen, so there is no event to wait for.
            assert gateway.proxy._runtimes["logs"].upstream.waiting == 2
            upstream.sock.close()


async def test_the_oldest_goes_first_though_its_first_attempt_fails_last(monkeypatch):
    real_dial = dialling.Dialler.dial
    second_is_waiting = asyncio.Event()
    attempts = []

    async def dial(dialler, begun, *rest):
        attempts.append(begun)
        if len(attempts) == 1:
            await second_is_waiting.wait()
        return await real_dial(dialler, begun, *rest)

    monkeypatch.setattr(dialling.Dialler, "dial", dial)
    async with down() as gateway:
        await say(gateway, LOG + b"first\n")
        await until(lambda: attempts)
        await say(gateway, LOG + b"second\n")
        await outlast_the_timeout(gateway)
        gateway.network.origin.listen()
        second_is_waiting.set()
        streams = [(await next_stream(gateway.network))[0] for _ in range(2)]
        assert streams == [LOG + b"first\n", LOG + b"second\n"]


async def test_a_client_that_wants_an_answer_overtakes_a_line_that_moves_slowly(monkeypatch):
    real_dial = dialling.Dialler.dial
    is_far = []

    async def dial(dialler, begun, *rest):
        if is_far and not gateway.proxy._runtimes["logs"].upstream.failure:
            await is_far.pop().wait()
        return await real_dial(dialler, begun, *rest)

    monkeypatch.setattr(dialling.Dialler, "dial", dial)
    monkeypatch.setattr(settings, "DIAL_TIMEOUT", 10)
    async with down(name="logs") as gateway:
        await say(gateway, LOG + b"first\n")
        await say(gateway, LOG + b"second\n")
        await gateway.logged("upstream is down")
        is_far.append(has_arrived := asyncio.Event())
        gateway.network.origin.listen()
        assert await next_stream(gateway.network) == (LOG + b"first\n", "close")
        await say(gateway, ADMISSION)
        assert await next_stream(gateway.network) == (ADMISSION, "close")
        has_arrived.set()
        assert await next_stream(gateway.network) == (LOG + b"second\n", "close")


async def test_what_a_client_sent_before_it_reset_still_arrives_and_does_not_look_whole():
    async with down() as gateway:
        client = await say(gateway, LOG + b"whole\n" + LOG + b"hal", close=False)
        await gateway.has_read(1)
        client.reset()
        await outlast_the_timeout(gateway)
        gateway.network.origin.listen()
        data, ending = await next_stream(gateway.network)
        assert data.startswith(LOG + b"whole\n") and ending == "reset"


async def test_busy_senders_wait_in_the_kernel_and_do_not_fill_the_memory():
    sent = (LOG + b"x" * 69 + b"\n") * 500
    async with down(memory_limit=1) as gateway:
        await outlast_the_timeout(gateway)
        for _ in range(40):
            await say(gateway, sent)
        await outlast_the_timeout(gateway)
        gateway.network.origin.listen(64)
        assert gateway.metric("errors_total", "limit") == 0
        assert [await next_stream(gateway.network) for _ in range(40)] == [(sent, "close")] * 40


async def test_a_client_that_leaves_without_a_word_keeps_no_slot():
    async with down(protocol="syslog") as gateway:
        await say(gateway, b"")
        assert "undelivered_bytes" not in await gateway.logged("connection ended")


@pytest.mark.parametrize(
    ("options", "packets", "waits"),
    [
        ({}, [b"sale\n" * 10], True),
        ({}, [b"sale\r", b"\n"] * 9, False),
        ({}, [(LOG + b"up\n") * 10], True),
        ({"framing": "length:u16be"}, [b"\0\2ok" * 10], True),
        ({"framing": "length:u16be"}, [b"\0\2ok"] * 9, False),
    ],
    ids=["ten lines", "nine split lines", "syslog", "ten frames", "nine frames"],
)
async def test_ten_records_without_an_answer_make_a_route_one_way(options, packets, waits):
    async with running(**options) as gateway:
        client, upstream = await gateway.link()
        for packet in packets:
            await client.send(packet)
            assert await upstream.read(len(packet)) == packet
        assert gateway.proxy._upstreams.popitem()[1].habits.is_silent is waits


async def test_text_waits_once_a_whole_connection_was_taken_even_one_that_closed_before_the_dial():
    async with down() as gateway:
        await say(gateway, b"sale 1\n")
        await gateway.logged("upstream is down")
        gateway.network.origin.listen()
        assert await next_stream(gateway.network) == (b"sale 1\n", "close")
        with Network(listening=False) as second:
            gateway.reload(upstream=second.upstream)
            await say(gateway, b"sale 2\n")
            await outlast_the_timeout(gateway)
            second.origin.listen()
            assert await next_stream(second) == (b"sale 2\n", "close")


async def test_text_does_not_wait_for_an_upstream_that_has_ever_answered():
    async with running() as gateway:
        await gateway.carry(b"sale 1\n")
        client, upstream = await gateway.link()
        await upstream.send(b"ok\n")
        assert await client.read(3) == b"ok\n"
        gateway.network.origin.close()
        assert await (await say(gateway, b"sale 2\n")).rest() == (b"", "reset")
        assert gateway.metric("undelivered_bytes_total") == 7


@pytest.mark.parametrize(
    ("theirs", "waits"),
    [((4, False, False), True), ((3, False, False), False), ((10, False, True), False)],
    ids=["ten records in all", "nine", "an answer"],
)
def test_what_other_workers_have_seen_counts_once(theirs, waits):
    upstream = dialling.Upstream(Counters("tills"), lambda *_: None)
    upstream.note_taken(6, is_all=False, is_log=False)
    for _ in range(3):
        upstream.learn(dialling.pooled([upstream.habits, dialling.Habits(*theirs)]))
    assert upstream.habits.is_silent is waits


async def test_a_worker_that_has_carried_nothing_knows_that_the_upstream_is_a_collector():
    with (
        Network() as network,
        Gateway("--upstream", network.upstream, "--workers", 2, "--admin", 0) as gateway,
    ):
        first, second = (gateway.logged("worker ready", count)["pid"] for count in (1, 2))
        os.kill(second, signal.SIGSTOP)
        await network.carry(gateway.port, LOG + b"up\n")
        os.kill(second, signal.SIGCONT)
        gateway.process.send_signal(signal.SIGHUP)
        gateway.logged("reloaded")  # Each worker has reported by now.
        get(gateway, "/status")  # And each has been told.
        os.kill(first, signal.SIGSTOP)
        client, _ = await network.link(gateway.port)
        gateway.process.terminate()
        assert await client.rest() == (b"", "close")


async def test_a_given_timeout_ends_the_wait_and_the_loss_is_counted_as_sent():
    sent = (LOG + "中文\n".encode("gbk")) * 1500
    async with down(client_charset="gbk", connect_timeout=TIMEOUT) as gateway:
        await say(gateway, sent)
        summary = await gateway.logged("connection ended")
        assert (summary["level"], summary["undelivered_bytes"]) == ("warning", len(sent))
        assert (await gateway.senders())["127.0.0.1"]["undelivered"] == len(sent)


async def test_the_first_message_to_a_collector_that_has_gone_resets_its_sender():
    async with running() as gateway:
        client, upstream = await gateway.link()
        await client.send(LOG + b"up\n")
        await upstream.read(len(LOG + b"up\n"))
        upstream.sock.close()
        assert await client.rest() == (b"", "close")
        await client.send(LOG + b"lost\n")
        assert (await gateway.logged("connection ended"))["undelivered_bytes"] == len(LOG + b"lost\n")


async def test_a_drain_counts_the_clients_that_were_still_in_the_backlog():
    async with down(max_connections=2) as gateway:
        for _ in range(6):
            await say(gateway, LOG + b"up\n")
        await gateway.logged("at the connection limit; further clients wait")
        gateway.proxy.drain(0.01)
        await gateway.proxy.finished
        assert gateway.metric("undelivered_bytes_total") == 6 * len(LOG + b"up\n")


async def test_workers_that_are_stopped_at_once_still_log_what_is_lost():
    with (
        Network(listening=False) as network,
        Gateway("--upstream", network.upstream, "--workers", 2, "--max-connections", 1) as gateway,
    ):
        for _ in range(2):
            await network.dial(gateway.port).send(LOG + b"up\n")
        gateway.logged("upstream is down", 2)
        gateway.process.terminate()
        gateway.logged("draining")
        gateway.process.terminate()
        assert gateway.logged("connection ended", 2)["undelivered_bytes"] > 0


async def test_a_drain_counts_what_the_kernel_holds_for_a_collector_that_has_stopped_reading():
    sent = (LOG + b"x" * 99 + b"\n") * 100
    network = Network(listening=False)
    network.origin.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    network.origin.listen()
    async with running(network) as gateway:
        await say(gateway, sent)
        upstream = await network.accept()
        await gateway.has_read(len(sent))
        gateway.proxy.drain(0.25)
        await gateway.proxy.finished
        received, ending = await upstream.rest()
        assert (len(received) + gateway.metric("undelivered_bytes_total"), ending) == (len(sent), "reset")


@pytest.mark.parametrize(
    ("protocol", "half"), [("syslog", b"99 <13>hal"), ("hl7", ADMISSION[:20]), ("astm", b"\x021H|")]
)
async def test_half_a_message_that_is_never_delivered_is_counted(protocol, half):
    async with running(protocol=protocol) as gateway:
        client, upstream = await gateway.link()
        await client.send(half)
        await gateway.has_read(len(half))
        client.reset()
        assert await upstream.rest() == (b"", "reset")
        assert (await gateway.logged("connection ended"))["undelivered_bytes"] == len(half)


async def test_waiting_traffic_follows_a_reload_to_an_upstream_that_wants_a_proxy_header():
    async with down() as gateway:
        client = await say(gateway, LOG + b"up\n")
        await gateway.logged("upstream is down")
        with Network(listening=False) as second:
            gateway.reload(upstream=second.upstream, send_proxy="v1")
            assert (await gateway.status())["upstream_up"] == 0
            second.origin.listen()
            ports = (client.sock.getsockname()[1], gateway.name[1])
            header = b"PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\r\n" % ports
            assert await next_stream(second) == (header + LOG + b"up\n", "close")


async def test_a_renamed_route_keeps_its_outage_and_its_connections():
    async with down(client_charset="cp1251") as gateway:
        client = await say(gateway, LOG + b"up\n", close=False)
        await gateway.logged("upstream is down")
        with Network(listening=False) as second:
            gateway.reload(name="logs", upstream=second.upstream, client_charset="gbk")
            route = await gateway.status()
            assert (route["name"], route["upstream_up"], route["waiting"]) == ("logs", 0, 1)
            await client.send(LOG + b"\xd6\xd0\n")
            client.half_close()
            second.origin.listen()
            assert await next_stream(second) == (LOG + b"up\n" + LOG + "中\n".encode(), "close")


@pytest.mark.parametrize("send_proxy", [False, True], ids=["bare", "proxy header"])
@pytest.mark.parametrize("schemes", [("", "tls://"), ("tls://", ""), ("tls://", "tls://"), ("", "")])
async def test_failover_speaks_to_each_upstream_in_its_own_way(authority, schemes, send_proxy, monkeypatch):
    monkeypatch.setattr(settings, "DIAL_TIMEOUT", 10)
    options = {"send_proxy": "v2"} if send_proxy else {}
    options |= {"upstream_ca": authority.certificate} if any(schemes) else {}
    with Network(listening=False) as first:
        upstreams = f"{schemes[0]}127.0.0.1:{first.upstream},{schemes[1]}127.0.0.1:{{upstream}}"
        async with running(upstream=upstreams, client_charset="gbk", **options) as gateway:
            await say(gateway, b"\xd6\xd0\n")
            upstream = await gateway.network.accept()
            if send_proxy:
                assert (await upstream.read(28)).startswith(b"\r\n\r\n\0\r\nQUIT\n")
            if schemes[1]:
                secured = Secured(upstream, authority, server=True, identity=authority.issue("collector"))
                assert await secured.rest() == "中\n".encode()
            else:
                assert await upstream.rest() == ("中\n".encode(), "close")
            assert (await gateway.status())["upstream_up"] == 1


async def test_an_upstream_that_failed_is_skipped_for_a_while_and_a_reload_does_not_forget(monkeypatch):
    with Network(listening=False) as first:
        async with running(upstream=f"{first.upstream},{{upstream}}") as gateway:
            assert await gateway.carry(b"one\n") == b"one\n"
            first.origin.listen()
            gateway.reload()
            assert await gateway.carry(b"two\n") == b"two\n"
            monkeypatch.setattr(dialling, "SKIP_FOR", 0)
            assert await first.carry(gateway.name, b"three\n") == b"three\n"
            [warning] = [record for record in gateway.records if record["level"] == "warning"]
            assert warning["message"] == "failed over" and first.upstream in warning["error"]
            assert (await gateway.logged("upstream is back"))["upstream"] == f"127.0.0.1:{first.upstream}"


async def test_what_an_upstream_threw_away_with_our_certificate_is_counted(authority, monkeypatch):
    monkeypatch.setattr(settings, "DIAL_TIMEOUT", 10)
    async with running(upstream="tls://127.0.0.1:{upstream}", upstream_ca=authority.certificate) as gateway:
        await say(gateway, b"PAY 100\n")
        identity = authority.issue("strict")
        upstream = Secured(
            await gateway.network.accept(), authority, True, identity, verify=ssl.CERT_REQUIRED
        )
        with pytest.raises(ssl.SSLError):
            await upstream.rest()
        await upstream.flush()
        assert (await gateway.logged("connection ended"))["undelivered_bytes"] == len(b"PAY 100\n")


async def test_logs_fail_over_from_an_upstream_that_misses_a_certificate(authority, monkeypatch):
    monkeypatch.setattr(settings, "DIAL_TIMEOUT", 10)
    monkeypatch.setattr("gateway.net.dial.TIME_TO_VERIFY", 2)
    with Network() as backup:
        upstreams = f"tls://127.0.0.1:{{upstream}},{backup.upstream}"
        async with running(
            upstream=upstreams, upstream_ca=authority.certificate, protocol="syslog"
        ) as gateway:
            await say(gateway, LOG + b"up\n")
            plain = await gateway.network.accept()
            strict = Secured(plain, authority, True, authority.issue("strict"), verify=ssl.CERT_REQUIRED)
            with pytest.raises(ssl.SSLError):
                await strict.rest()
            await strict.flush()
            assert await (await backup.accept()).rest() == (LOG + b"up\n", "close")


async def test_the_log_has_the_error_of_each_upstream_and_then_names_the_backup():
    with Network(listening=False) as first:
        async with down(upstream=f"{first.upstream},{{upstream}}") as gateway:
            await say(gateway, LOG + b"up\n")
            error = (await gateway.logged("upstream is down"))["error"]
            assert first.upstream in error and gateway.network.upstream in error
            gateway.network.origin.listen()
            assert first.upstream in (await gateway.logged("failed over"))["error"]


async def test_a_datagram_route_fails_over_from_a_balancer_that_hangs_up(monkeypatch):
    monkeypatch.setattr("gateway.net.datagrams.stream_outlet.SHORTEST_PAUSE", 0.5)
    with Network() as balancer:
        async with running(listen="udp://0", upstream=f"{balancer.upstream},{{upstream}}") as gateway:
            post(gateway.name, b"one")
            (await balancer.accept()).half_close()
            collector = await gateway.network.accept()
            assert "closed the connection" in (await gateway.logged("failed over"))["error"]
            assert (await gateway.status())["upstream_up"] == 0
            assert await collector.read(4) == b"one\n"
            await gateway.logged("upstream is back")
            assert (await gateway.status())["upstream_up"] == 1


async def test_a_datagram_route_shows_its_outage_and_fails_over():
    with Network(listening=False) as first:
        async with down(listen="udp://0", upstream=f"{first.upstream},{{upstream}}") as gateway:
            post(gateway.name, b"one", b"two")
            await until(lambda: gateway.metric("upstream_up") < 0)
            route = await gateway.status()
            assert (route["upstream_up"], route["waiting"]) == (0, 2)
            gateway.network.origin.listen()
            assert await (await gateway.network.accept()).read(8) == b"one\ntwo\n"
            assert (await gateway.status())["upstream_up"] == 1


@pytest.mark.parametrize(("options", "sent"), [({}, b""), ({"send_proxy": "v1"}, b"PROXY UNKNOWN\r\n")])
async def test_an_outage_ends_on_a_route_without_traffic(options, sent, monkeypatch):
    monkeypatch.setattr(dialling, "PROBE_INTERVAL", 0.01)
    async with down(**options) as gateway:
        await outlast_the_timeout(gateway)
        assert (await gateway.status())["upstream_up"] == 0
        gateway.network.origin.listen()
        assert await next_stream(gateway.network) == (sent, "close")
        assert (await gateway.status())["upstream_up"] == 1


async def test_an_outage_is_forgotten_if_nothing_will_dial_again():
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        async with down(listen="udp://0") as gateway:
            post(gateway.name, b"one")
            await until(lambda: gateway.metric("upstream_up") < 0)
            gateway.reload(upstream=address_of(collector))
            assert await next_datagram(collector) == b"one"
            assert (await gateway.status())["upstream_up"] == 1


async def test_a_dial_that_outlives_its_upstream_leaves_no_outage_behind():
    async with down() as gateway:
        client = await say(gateway, ADMISSION)
        await gateway.logged("upstream is down")
        gateway.reload(upstream=None)
        assert await client.rest() == (b"", "reset")
        assert (await gateway.status())["upstream_up"] == 1


@pytest.mark.parametrize(("dials", "up"), [((0, 0), 1), ((-5, 0), 0), ((-5, 7), 1), ((-9, 7), 0)])
def test_among_workers_the_latest_dial_says_whether_the_upstream_is_up(dials, up):
    workers = [Counters("logs") for _ in dials]
    for counters, last_dial in zip(workers, dials, strict=True):
        counters.last_dial = last_dial
    text = exposition(sample for counters in workers for sample in counters.samples())
    assert f'utf8_gateway_upstream_up{{route="logs"}} {up}\n' in text


def test_a_queue_that_had_nothing_to_give_up_is_counted_again_when_it_grows():
    queue = QueueMemory()
    assert queue.take(1000)
    queue.evict()
    assert queue.take(500) and BUDGET.used == 1500
    queue.give_back(1500)
    assert BUDGET.used == 0
