import asyncio
import ssl
from contextlib import suppress

import pytest

from gateway.config.sources import ConfigError, Sources
from gateway.net import attendant, dial
from gateway.server.proxy import load
from gateway.telemetry.stats import Reason
from tests.certificates import Authority
from tests.loopback import Network, running, until
from tests.net.test_connection import fill
from tests.net.test_datagram_routes import post

ZHONG = "中".encode()
VERSIONS = pytest.mark.parametrize(
    "version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"]
)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


class Secured:
    """TLS over a peer, with every step in the test's hands."""

    tickets = 2

    def __init__(self, peer, authority, server, identity=None, version=ssl.TLSVersion.TLSv1_3, verify=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(authority.certificate)
        context.maximum_version = version
        if version < ssl.TLSVersion.TLSv1_2:
            context.minimum_version = version
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
        if server:
            context.num_tickets = self.tickets
        if verify:
            context.verify_mode = verify
        if identity:
            context.load_cert_chain(*identity)
        self.peer, self.incoming, self.outgoing = peer, ssl.MemoryBIO(), ssl.MemoryBIO()
        self.engine = context.wrap_bio(self.incoming, self.outgoing, server, None if server else "127.0.0.1")

    async def do(self, action, *arguments):
        while True:
            try:
                result = action(*arguments)
            except ssl.SSLWantReadError:
                await self.flush()
                data = await self.peer.receive()
                self.incoming.write(data) if data else self.incoming.write_eof()
            else:
                await self.flush()
                return result

    async def flush(self):
        if data := self.outgoing.read():
            await self.peer.send(data)

    async def send(self, data):
        await self.do(self.engine.write, data)

    async def half_close(self):
        with suppress(ssl.SSLWantReadError):
            self.engine.unwrap()
        await self.flush()

    async def rest(self):
        """The rest of the stream. It raises unless that ends with close_notify."""
        data = bytearray()
        with suppress(ssl.SSLZeroReturnError):
            while piece := await self.do(self.engine.read, 1 << 14):
                data += piece
        return bytes(data)


def listener(authority, **options):
    certificate, key = authority.issue("gateway")
    return running(tls_cert=certificate, tls_key=key, client_charset="gbk", **options)


async def secure_client(gateway, authority, **options):
    client = Secured(gateway.network.dial(gateway.name), authority, server=False, **options)
    await client.do(client.engine.do_handshake)
    return client


@VERSIONS
@pytest.mark.parametrize("notify", [True, False], ids=["close_notify", "fin"])
async def test_a_client_half_closes_and_a_large_reply_still_arrives(authority, version, notify):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority, version=version)
        await client.send(b"\xd6\xd0" * 50_000)
        await client.half_close() if notify else client.peer.half_close()
        upstream = await gateway.network.accept()
        assert await upstream.rest() == (ZHONG * 50_000, "close")
        reading = asyncio.create_task(client.rest())
        await upstream.send(ZHONG * 3_000_000)
        upstream.half_close()
        assert await reading == b"\xd6\xd0" * 3_000_000


@VERSIONS
async def test_a_client_that_writes_and_leaves_is_no_error(authority, version):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority, version=version)
        await client.send(b"\xd6\xd0")
        await client.half_close()
        client.peer.sock.close()
        upstream = await gateway.network.accept()
        assert await upstream.rest() == (ZHONG, "close")
        upstream.half_close()
        assert (await gateway.logged("connection ended"))["level"] == "info"


@VERSIONS
async def test_the_gateway_half_closes_an_upstream_and_its_reply_still_arrives(authority, version):
    async with running(
        upstream="tls://{upstream}", upstream_ca=authority.certificate, upstream_charset="gbk"
    ) as gateway:
        client, plain = await gateway.link()
        await client.send(ZHONG)
        client.half_close()
        upstream = Secured(plain, authority, True, authority.issue("origin"), version)
        assert await upstream.rest() == b"\xd6\xd0"
        await upstream.send(b"\xd6\xd0")
        await upstream.half_close()
        assert await client.rest() == (ZHONG, "close")


@pytest.mark.parametrize(
    "damage",
    [lambda record: record[:-1], lambda record: record[:-1] + bytes([record[-1] ^ 1])],
    ids=["cut", "altered"],
)
async def test_a_damaged_record_ends_in_a_reset(authority, damage):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        await client.send(b"good")
        client.engine.write(b"bad")
        await client.peer.send(damage(client.outgoing.read()))
        client.peer.half_close()
        assert await (await gateway.network.accept()).rest() == (b"good", "reset")


async def test_a_client_that_writes_and_closes_without_reading_loses_nothing(authority):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        await client.send(b"first")
        upstream = await gateway.network.accept()
        assert await upstream.read(5) == b"first"
        await client.send(b"last")
        client.peer.sock.close()
        assert await upstream.rest() == (b"last", "close")


async def test_mutual_tls_admits_only_a_client_with_a_certificate(authority):
    async with listener(authority, tls_client_ca=authority.certificate) as gateway:
        await secure_client(gateway, authority)
        assert "certificate" in (await gateway.logged("connection refused"))["error"]
        known = await secure_client(gateway, authority, identity=authority.issue("till"))
        await known.send(b"\xd6\xd0")
        assert await (await gateway.network.accept()).read(3) == ZHONG
        assert gateway.metric("errors_total", "tls") == 1


async def test_a_plain_client_on_a_tls_listener_is_named(authority):
    async with listener(authority) as gateway:
        await gateway.network.dial(gateway.name).send(b"hello\n")
        assert "does not speak TLS" in (await gateway.logged("connection refused"))["error"]


@pytest.mark.parametrize(
    ("issued", "options", "cause"),
    [
        ({"valid_for": "DNS:other.test"}, {}, "mismatch"),
        ({}, {"upstream_host": "other.test"}, "mismatch"),
        ({"expired": True}, {}, "expired"),
        ({}, {"upstream_ca": None}, "verify failed"),
    ],
    ids=["wrong name", "wrong host option", "expired", "unknown issuer"],
)
async def test_an_upstream_that_does_not_verify_gets_nothing(authority, issued, options, cause):
    options = {
        name: value for name, value in ({"upstream_ca": authority.certificate} | options).items() if value
    }
    async with running(upstream="tls://{upstream}", client_charset="gbk", **options) as gateway:
        client, plain = await gateway.link()
        await client.send(b"secret")
        with pytest.raises((ssl.SSLError, ConnectionError)):
            await Secured(plain, authority, True, authority.issue("origin", **issued)).rest()
        assert await client.rest() == (b"", "reset")
        assert cause in (await gateway.logged("connection ended"))["error"]


@pytest.mark.parametrize("host", ["old.test:8443", "old.test."])
async def test_upstream_host_is_the_name_that_is_verified(authority, host):
    options = {
        "upstream_ca": authority.certificate,
        "upstream_host": host,
        "client_charset": "gbk",
    }
    async with running(upstream="tls://{upstream}", **options) as gateway:
        client, plain = await gateway.link()
        await client.send(b"\xd6\xd0")
        client.half_close()
        assert (
            await Secured(plain, authority, True, authority.issue("origin", "DNS:old.test")).rest() == ZHONG
        )


def test_a_wrong_file_is_named_with_its_option(authority):
    (certificate, _), (_, other_key) = authority.issue("one"), authority.issue("two")
    for flags, words in [
        ({"tls-cert": certificate, "tls-key": "gone.key"}, "tls-key gone.key: no such file"),
        ({"tls-cert": certificate, "tls-key": other_key}, "key values mismatch"),
        ({"tls-cert": certificate}, "tls-key unset"),
    ]:
        with pytest.raises(ConfigError, match=words):
            load(Sources({name: str(value) for name, value in flags.items()}, {}))


async def test_the_upstream_is_shown_a_client_certificate(authority):
    async with showing(authority, authority, upstream="tls://{upstream}", client_charset="gbk") as gateway:
        client, plain = await gateway.link()
        await client.send(b"\xd6\xd0")
        client.half_close()
        upstream = Secured(plain, authority, True, authority.issue("origin"), verify=ssl.CERT_REQUIRED)
        assert await upstream.rest() == ZHONG
        assert upstream.engine.getpeercert()["subject"] == ((("commonName", "gateway"),),)


def showing(authority, issuer, **options):
    certificate, key = issuer.issue("gateway")
    return running(upstream_ca=authority.certificate, upstream_cert=certificate, upstream_key=key, **options)


@VERSIONS
async def test_an_upstream_that_rejects_the_certificate_is_failed_over(
    authority, tmp_path, version, monkeypatch
):
    monkeypatch.setattr(dial, "TIME_TO_VERIFY", 2)
    with Network() as backup:
        upstreams = f"tls://{{upstream}},{backup.upstream}"
        async with showing(
            authority, Authority(tmp_path), upstream=upstreams, client_charset="gbk"
        ) as gateway:
            client, plain = await gateway.link()
            await client.send(b"\xd6\xd0")
            client.half_close()
            upstream = Secured(plain, authority, True, authority.issue("origin"), version, ssl.CERT_REQUIRED)
            with pytest.raises(ssl.SSLError):
                await upstream.rest()
            await upstream.flush()
            assert await (await backup.accept()).rest() == (ZHONG, "close")
            assert "unknown ca" in (await gateway.logged("failed over"))["error"]


async def test_the_wait_for_a_verdict_on_the_certificate_ends_within_the_timeout(authority, monkeypatch):
    monkeypatch.setattr(dial, "TIME_TO_VERIFY", 60)
    async with showing(authority, authority, upstream="tls://{upstream}", connect_timeout=1) as gateway:
        client, plain = await gateway.link()
        await client.send(b"hello\n")
        client.half_close()
        monkeypatch.setattr(Secured, "tickets", 0)
        upstream = Secured(plain, authority, True, authority.issue("origin"), verify=ssl.CERT_REQUIRED)
        assert await upstream.rest() == b"hello\n"


@pytest.mark.parametrize("size", [1, 5_000, 40_000])
async def test_a_greeting_that_comes_with_the_verdict_on_the_certificate_arrives_once(authority, size):
    async with showing(authority, authority, upstream="tls://{upstream}") as gateway:
        client, plain = await gateway.link()
        upstream = Secured(plain, authority, True, authority.issue("origin"), verify=ssl.CERT_REQUIRED)
        await upstream.send(b"x" * size)
        assert await client.read(size) == b"x" * size
        await upstream.send(b"more\n")
        await upstream.half_close()
        assert await client.rest() == (b"more\n", "close")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("allowed", [True, False])
async def test_tls_1_0_is_spoken_only_when_asked_for(authority, allowed):
    options = {"upstream_ca": authority.certificate, "upstream_tls_min": "1.0" if allowed else "1.2"}
    async with running(upstream="tls://{upstream}", client_charset="gbk", **options) as gateway:
        client, plain = await gateway.link()
        await client.send(b"\xd6\xd0")
        client.half_close()
        upstream = Secured(plain, authority, True, authority.issue("origin"), ssl.TLSVersion.TLSv1)
        if allowed:
            assert (await upstream.rest(), upstream.engine.version()) == (ZHONG, "TLSv1")
        else:
            with pytest.raises(ssl.SSLError):
                await upstream.rest()


async def test_a_plain_private_ca_is_trusted_under_the_defaults_of_python_3_13(tmp_path, monkeypatch):
    def strict_context(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    authority = Authority(tmp_path, states_key_usage=False)
    options = {"upstream_ca": authority.certificate, "client_charset": "gbk"}
    async with running(upstream="tls://{upstream}", **options) as gateway:
        client, plain = await gateway.link()
        await client.send(b"\xd6\xd0")
        client.half_close()
        assert await Secured(plain, authority, True, authority.issue("origin")).rest() == ZHONG


@VERSIONS
async def test_datagrams_leave_a_collector_that_has_ended_tls_but_not_yet_tcp(authority, version):
    identity = authority.issue("collector")
    options = {"listen": "udp://0", "upstream": "tls://{upstream}", "upstream_ca": authority.certificate}
    async with running(**options) as gateway:
        for record in (b"one", b"two"):
            post(gateway.name, record)
            collector = Secured(await gateway.network.accept(), authority, True, identity, version)
            assert await collector.do(collector.engine.read, 100) == record + b"\n"
            await collector.half_close()
            assert await collector.peer.rest() == (b"", "close")


async def test_half_a_record_counts_as_undelivered_when_the_upstream_fails(authority):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        upstream = await gateway.network.accept()
        client.engine.write(b"first\n")
        client.engine.write(b"a" * 2000)
        await client.peer.send(client.outgoing.read()[:-1000])
        assert await upstream.receive() == b"first\n"
        upstream.reset()
        await until(lambda: not gateway.metric("connections_active"))
        assert gateway.metric("undelivered_bytes_total") > 1000


async def test_an_answer_for_a_client_that_has_had_its_close_is_a_failed_write(authority, monkeypatch):
    monkeypatch.setattr(attendant, "LAST_RECORDS", 10)
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        upstream = await gateway.network.accept()
        await client.send(b"<14>up\n")
        await upstream.read(7)
        gateway.proxy.drain(10)
        assert await client.rest() == b""
        await upstream.send(b"ok\n")
        await until(lambda: gateway.metric("bytes_total", "upstream"))
        client.peer.half_close()
        assert "reset" in (await gateway.logged("connection ended"))["error"]


async def test_a_reset_follows_the_last_byte_though_the_client_closes_after_half_a_record(authority):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        upstream = await gateway.network.accept()
        client.engine.write(b"first")
        client.engine.write(b"second")
        records = client.outgoing.read()
        await client.peer.send(records[:-1])
        assert await upstream.read(5) == b"first"
        [connection] = gateway.proxy._listeners.connections
        await fill(upstream, gateway, "upstream")
        connection.cut(Reason.SHUTDOWN, "test")
        sent = connection._ends[0].sent
        await client.peer.send(records[-1:])
        client.peer.half_close()
        assert len((await client.peer.rest())[0]) >= sent


async def test_a_client_of_a_unix_socket_may_leave_before_its_handshake_has_been_read(authority, tmp_path):
    async with listener(authority, listen=f"unix:{tmp_path}/s") as gateway:
        client = await secure_client(gateway, authority)
        await client.send(b"\xd6\xd0")
        client.peer.sock.close()
        assert await (await gateway.network.accept()).rest() == (ZHONG, "close")


@pytest.mark.parametrize("count", [2, 3000], ids=["all read", "some still with the sender"])
async def test_a_drain_delivers_all_of_a_sender_that_closed_during_an_outage(authority, count):
    message = b"<14>1 - - - - - - " + 100 * b"a" + b"\n"
    async with listener(authority, network=Network(listening=False)) as gateway:
        client = await secure_client(gateway, authority)
        for sent in (1, 2):
            await client.send(message)
            await gateway.has_read(sent * len(message))
        for _ in range(count - 2):
            await client.send(message)
        client.peer.sock.close()
        gateway.proxy.drain(60)
        gateway.network.origin.listen()
        assert await (await gateway.network.accept()).rest() == (count * message, "close")


@pytest.mark.parametrize("has_read", [True, False], ids=["after its answer", "before its answer"])
async def test_a_client_that_leaves_is_an_error_only_if_it_misses_text(authority, has_read):
    async with listener(authority) as gateway:
        client = await secure_client(gateway, authority)
        upstream = await gateway.network.accept()
        if has_read:
            await upstream.send(b"answer")
            assert await client.do(client.engine.read, 100) == b"answer"
        client.peer.sock.close()
        assert await upstream.rest() == (b"", "close")
        if not has_read:
            await upstream.send(b"answer")
            await until(lambda: gateway.metric("bytes_total", "upstream"))
        upstream.sock.close()
        assert (await gateway.logged("connection ended"))["level"] == ("info" if has_read else "warning")
