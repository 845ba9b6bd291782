"""A reload reaches every client of its route, however far that client has come."""

import socket

import pytest

from gateway.config.settings import Settings
from gateway.config.sources import Sources
from gateway.config.values import Address
from gateway.net.listening import listen
from gateway.server.proxy import Loaded, load
from tests.loopback import Network, running, until
from tests.net.test_attendant import HOLD, passes, pause
from tests.net.test_datagram_routes import post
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


def reload_with(gateway, *routes):
    """Each route is its name, its `listen`, its upstream and its charset."""
    table = '[[route]]\nname = "{}"\nlisten = "{}"\nupstream = "{}"\nclient-charset = "{}"\n'
    loaded = load(Sources({}, {}, "".join(table.format(*route) for route in routes)))
    for address in {route.listen for route in loaded.settings.routes} - gateway.sockets.keys():
        gateway.sockets[address] = [gateway.network.enter_context(sock) for sock in listen(address)]
    gateway.proxy.apply(loaded, gateway.sockets)


@pytest.mark.parametrize(
    ("ours", "theirs", "charset", "text"),
    [
        (("old", "0"), ("logs", "localhost:0"), "cp1251", "і"),
        (("old", "0"), ("logs", "localhost:0"), "cp1252", "³"),
        (("logs", "localhost:0"), ("new", "0"), "cp1251", "і"),
    ],
    ids=["renamed", "renamed and changed", "moved"],
)
async def test_a_new_route_with_a_used_name_or_address_takes_no_connections(ours, theirs, charset, text):
    async with running(Network(listening=False), name="logs", client_charset="cp1251") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(LOG + b"up\n")
        await gateway.logged("upstream is down")
        with Network() as other:
            reload_with(
                gateway, (*theirs, other.upstream, "cp1250"), (*ours, gateway.network.upstream, charset)
            )
            gateway.network.origin.listen()
            upstream = await gateway.network.accept()
        assert await upstream.read(len(LOG) + 3) == LOG + b"up\n"
        await passes(client, upstream, LOG + b"\xb3\n", LOG + f"{text}\n".encode())


async def test_a_route_may_be_renamed_after_one_that_was_taken_away():
    async with running(name="old", client_charset="cp1251") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, LOG + b"up\n")
        port = gateway.network.upstream
        reload_with(gateway, ("old", "0", port, "cp1251"), ("logs", "localhost:0", port, "cp1250"))
        reload_with(gateway, ("old", "0", port, "cp1251"))
        reload_with(gateway, ("logs", "0", port, "cp1252"))
        await passes(client, upstream, LOG + b"\xb3\n", LOG + "³\n".encode())


async def test_waiting_datagrams_stay_with_a_route_that_moves():
    async with running(Network(listening=False), name="logs", listen="udp://0") as gateway:
        post(gateway.name, b"<13>up")
        reload_with(gateway, ("logs", "udp://localhost:0", gateway.network.upstream, "cp1251"))
        assert (await gateway.status())["waiting"] == 1
        gateway.network.origin.listen()
        assert await (await gateway.network.accept()).read(8) == b"6 <13>up"


@pytest.mark.parametrize("change", [{"language": "ja"}, {"client_charset": "sjis,gbk"}, {"idle_timeout": 99}])
async def test_a_device_that_only_polls_after_a_reload_is_still_answered_in_its_charset(change):
    text = "本日の売上です。よろしくお願いします。\n"
    async with running(client_charset="auto", reverse="encode", hold=HOLD) as gateway:
        lasting = await gateway.link()
        await passes(*lasting, text.encode("sjis"), text.encode())
        gateway.reload(**change)
        await pause()
        for client, upstream in (lasting, await gateway.link()):
            await passes(client, upstream, b"POLL\n")
            await passes(upstream, client, text.encode(), text.encode("sjis"))


@pytest.mark.parametrize(("language", "codec"), [("de", "cp1252"), ("ru", "utf-8")])
async def test_a_sender_of_short_texts_is_remembered_under_a_language_that_suits_its_charset(language, codec):
    async with running(client_charset="auto", reverse="encode", hold=HOLD) as gateway:
        await passes(*await gateway.link(), "Herr Müller\n".encode("cp1252"), "Herr Müller\n".encode())
        gateway.reload(language=language)
        client, upstream = await gateway.link()
        await passes(client, upstream, b"POLL\n")
        await passes(upstream, client, "Grüße\n".encode(), "Grüße\n".encode(codec))


async def test_a_reload_that_gives_a_language_mends_a_misreading_at_once():
    name = "森\n".encode("euc-jp")
    async with running(client_charset="auto", hold=HOLD) as gateway:
        for _ in range(10):
            await passes(*await gateway.link(), name, "예\n".encode())
        gateway.reload(language="ja")
        await passes(*await gateway.link(), name, "森\n".encode())


@pytest.mark.parametrize(("hosts", "codec"), [("{new}", "cp1251"), ("{old},{new}", "koi8-r")])
async def test_a_connection_to_a_replaced_upstream_keeps_the_charset_of_that(hosts, codec):
    async with running(upstream_charset="cp1251", hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"hello\n")
        with Network() as other:
            hosts = hosts.format(old=gateway.network.upstream, new=other.upstream)
            gateway.reload(upstream=hosts, upstream_charset="koi8-r")
            await pause()
            await passes(client, upstream, "Смена\n".encode(), "Смена\n".encode(codec))


@pytest.mark.parametrize(
    ("start", "change"),
    [('<?xml version="1.0" encoding="koi8-r"?>', {}), ("", {"protocol": "text"}), ("\xff\xfb\x01", {})],
    ids=["a label", "another protocol", "telnet"],
)
async def test_a_connection_that_cannot_go_live_is_reported(start, change):
    document = start.encode("latin-1") + "<a>Смена открыта</a>\n".encode("koi8-r")
    async with running(observe="on", hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, document)
        gateway.reload(observe="off", **change)
        await pause()
        await passes(client, upstream, document)
        assert "has not switched" in str(await gateway.logged("protocol fault"))


async def test_a_connection_keeps_its_charset_when_its_upstream_is_replaced_and_the_backup_stays():
    async with running(upstream_charset="cp1251", hold=HOLD) as gateway:
        with Network() as backup, Network() as other:
            gateway.reload(upstream=f"{gateway.network.upstream},{backup.upstream}")
            client, upstream = await gateway.link()
            await passes(client, upstream, b"hello\n")
            gateway.reload(upstream=f"{other.upstream},{backup.upstream}", upstream_charset="koi8-r")
            await pause()
            await passes(client, upstream, "Смена\n".encode(), "Смена\n".encode("cp1251"))


@pytest.mark.parametrize("codec", ["iso2022_jp", "utf-16"])
async def test_so_is_one_whose_legacy_text_has_only_bytes_of_ascii(codec):
    line = "The till is open 7時\n" if codec == "iso2022_jp" else "The till is open\n"
    async with running(observe="on", hold=HOLD) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, line.encode(codec))
        gateway.reload(observe="off")
        await pause()
        await passes(client, upstream, line.encode(codec).removeprefix(b"\xff\xfe"))
        assert "has not switched" in str(await gateway.logged("protocol fault"))
