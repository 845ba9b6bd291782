"""Drains and reloads, as an open connection meets them."""

import asyncio

import pytest

from gateway.net import attendant, output
from tests.certificates import Authority
from tests.loopback import running, until
from tests.net.test_outages import ADMISSION, LOG
from tests.net.test_tls import listener, secure_client
from tests.protocols.test_astm import frame

ANSWER = b"\x0bMSH|^~\\&|||||||ACK|2|P|2.5\rMSA|AA|1\r\x1c\r"
HOLD = 0.01
#: For each protocol: turns that leave something under way after each but the last. The client's are even.
DIALOGUES = {
    "syslog": [LOG + b"one\n" + LOG, b"", b"two\n"],
    "hl7": [ADMISSION[:9], b"", ADMISSION[9:], ANSWER[:-3], b"", ANSWER[-3:]],
    "astm": [b"\x05", b"\x06", frame(1, b"H|\\^&\r"), b"\x06", b"\x04"],
}


@pytest.fixture(autouse=True)
def _short_last_records(monkeypatch):
    monkeypatch.setattr(attendant, "LAST_RECORDS", 0.01)


async def pause():
    """Here the silence itself is the input."""
    await asyncio.sleep(3 * HOLD)


async def passes(sender, receiver, sent, due=None):
    due = sent if due is None else due
    await sender.send(sent)
    assert await receiver.read(len(due)) == due


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observe": "on"},
        {"client_charset": "gbk", "reverse": "pass"},
        {"upstream_charset": "gbk", "reverse": "pass"},
    ],
    ids=["detected", "observed", "replies pass", "requests pass"],
)
@pytest.mark.parametrize("protocol", DIALOGUES)
async def test_a_drain_closes_a_connection_when_nothing_is_under_way_and_not_before(protocol, options):
    turns = DIALOGUES[protocol]
    async with running(protocol=protocol, **options) as gateway:
        ends = await gateway.link()
        for number, data in enumerate(turns):
            await ends[number % 2].send(data)
            sent = sum(map(len, turns[: number + 1]))
            await until(lambda: sum(gateway.metric("bytes_total", s) for s in ("client", "upstream")) == sent)  # noqa: B023
            gateway.proxy.drain(60)
            await asyncio.sleep(2 * attendant.LAST_RECORDS)
        assert await ends[1].rest() == (b"".join(turns[::2]), "close")
        assert await ends[0].rest() == (b"".join(turns[1::2]), "close")
        await gateway.proxy.finished
        assert (await gateway.logged("connection ended"))["level"] == "info"


@pytest.mark.parametrize("protocol", ["syslog", "auto"])
async def test_a_syslog_client_that_has_not_spoken_holds_up_no_drain(protocol):
    async with running(protocol=protocol) as gateway:
        await gateway.carry(LOG + b"an earlier client\n")
        client, upstream = await gateway.link()
        gateway.proxy.drain(60)
        assert await client.rest() == await upstream.rest() == (b"", "close")


async def test_a_record_that_crosses_the_close_is_still_delivered(monkeypatch):
    monkeypatch.setattr(attendant, "LAST_RECORDS", 60)
    async with running(protocol="syslog") as gateway:
        client, upstream = await gateway.link()
        gateway.proxy.drain(60)
        assert await client.rest() == (b"", "close")
        await passes(client, upstream, LOG + b"late\n")


@pytest.mark.parametrize("early", [LOG + b"early\n", b"link up\n" * 100])
async def test_so_is_one_from_a_server_that_is_the_sender(monkeypatch, early):
    monkeypatch.setattr(attendant, "LAST_RECORDS", 60)
    async with running(protocol="syslog") as gateway:
        client, upstream = await gateway.link()
        await passes(upstream, client, early)
        gateway.proxy.drain(60)
        assert await upstream.rest() == (b"", "close")
        await passes(upstream, client, LOG + b"late\n")


@pytest.mark.parametrize("early", [b"", LOG + b"early\n"])
async def test_a_talkative_collector_is_not_taken_for_the_sender(monkeypatch, early):
    monkeypatch.setattr(attendant, "LAST_RECORDS", 60)
    async with running(protocol="syslog") as gateway:
        client, upstream = await gateway.link()
        await passes(upstream, client, b"220 the collector is ready" + b"." * 80 + b"\n")
        await passes(client, upstream, early)
        for _ in range(120 if early else 1):
            await passes(upstream, client, b"ok\n")
        gateway.proxy.drain(60)
        assert await client.rest() == (b"", "close")
        await passes(client, upstream, LOG + b"late\n")


async def test_a_collector_that_never_closes_holds_up_no_drain():
    async with running() as gateway:
        client, upstream = await gateway.link()
        await client.send(LOG + b"one\n")
        client.half_close()
        assert await upstream.rest() == (LOG + b"one\n", "close")
        gateway.proxy.drain(60)
        assert (await gateway.logged("connection ended"))["level"] == "info"


async def test_a_drain_gives_no_receipt_for_lines_that_stdout_has_not_taken(monkeypatch):
    monkeypatch.setattr(output.Writer, "_write_batch", lambda *_: None)
    async with running(client_charset="gbk") as gateway:
        gateway.reload(upstream=None)
        client = gateway.network.dial(gateway.name)
        await client.send(LOG + b"one\n")
        client.half_close()
        await gateway.has_read(1)
        await pause()
        gateway.proxy.drain(0.05)
        assert await client.rest() == (b"", "reset")
        assert gateway.metric("undelivered_bytes_total") == len(LOG + b"one\n")


async def test_a_drain_ends_tls_with_close_notify(tmp_path):
    authority = Authority(tmp_path)
    async with listener(authority, protocol="hl7") as gateway:
        client = await secure_client(gateway, authority)
        await gateway.network.accept()
        gateway.proxy.drain(60)
        assert await client.rest() == b""


async def test_a_drain_closes_an_observed_http_connection_between_requests():
    async with running(observe="on") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        gateway.proxy.drain(60)
        await passes(upstream, client, b"HTTP/1.1 204 No Content\r\n\r\n")
        assert await client.rest() == (b"", "close")


async def test_a_reload_reaches_syslog_at_once_and_the_status_page_agrees():
    text = LOG + "Łódź\n".encode()
    async with running(client_charset="cp1251") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, LOG + b"\xe4\xe0\n", LOG + "да\n".encode())
        gateway.reload(client_charset="cp1250")
        await passes(client, upstream, text.decode().encode("cp1250"), text)
        row = (await gateway.senders())["127.0.0.1"]
        assert (row["charset"], row["connections_active"]) == ("windows-1250", 1)
        assert row["bytes"] == gateway.metric("bytes_total", "client")


async def test_text_takes_a_new_charset_only_after_a_silence_between_records():
    async with running(client_charset="cp1251", hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"a \xe4", "a д".encode())
        gateway.reload(client_charset="cp1250")
        await pause()
        await passes(client, upstream, b"\xe0\n", "а\n".encode())
        await pause()
        await passes(client, upstream, b"\xb3\n", "ł\n".encode())


@pytest.mark.parametrize("prefix", [b"", LOG], ids=["text", "syslog"])
async def test_a_reload_brings_new_policies(prefix):
    async with running(client_charset="shift_jis") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, prefix + b"a\xfd\n", prefix + "a\ufffd\n".encode())
        gateway.reload(on_invalid="escape")
        await passes(client, upstream, prefix + b"b\xfd\n", prefix + b"b\\xfd\n")
        gateway.reload(on_invalid="close")
        await client.send(prefix + b"c\xfdd\n")
        assert (await upstream.rest())[1] == "reset"


async def test_a_reload_brings_a_changed_site_table(tmp_path):
    table = tmp_path / "site.txt"
    table.write_text("0xF040 0x9AD9\n")
    async with running(client_charset="shift_jis", table=table) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, LOG + b"\xf0\x40\n", LOG + "\u9ad9\n".encode())
        table.write_text("0xF040 0xFA11\n")
        gateway.reload()
        await passes(client, upstream, LOG + b"\xf0\x40\n", LOG + "\ufa11\n".encode())


@pytest.mark.parametrize(
    ("opening", "codec"),
    [("\ufeffone\n", "utf-16-le"), ('<?xml version="1.0" encoding="koi8-r"?>\n<a>да\n', "koi8-r")],
    ids=["BOM", "XML"],
)
async def test_a_stream_that_said_its_own_charset_keeps_it(opening, codec):
    async with running(hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await client.send(opening.encode(codec))
        received = b""
        while not received.endswith(opening[-3:].encode()):
            received += await upstream.receive()
        gateway.reload(client_charset="cp1250")
        await pause()
        await passes(client, upstream, "нет\n".encode(codec), "нет\n".encode())


@pytest.mark.parametrize("prefix", [b"", LOG], ids=["text", "syslog"])
async def test_an_observed_connection_goes_live_with_its_route(prefix):
    async with running(observe="on", hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, prefix + "Касса закрыта, выручка передана в банк\n".encode("cp1251"))
        await gateway.logged("charset detected")
        gateway.reload(observe=None, senders="127.0.0.1=cp1251")
        await pause()
        await passes(client, upstream, prefix + b"\xe4\xe0\n", prefix + "да\n".encode())


@pytest.mark.parametrize(("before", "after"), [("on", None), ("off", "on")])
async def test_a_datagram_that_waits_leaves_once_when_observing_starts_or_stops(before, after):
    async with running(listen="udp://0", observe=before) as gateway:
        [route] = gateway.proxy._datagram_routes.values()
        route._inbox.add("127.0.0.1", b"one")
        gateway.reload(observe=after)
        route._inbox.add("127.0.0.1", b"two")
        route.stop_listening()
        assert await (await gateway.network.accept()).rest() == (b"one\ntwo\n", "close")
