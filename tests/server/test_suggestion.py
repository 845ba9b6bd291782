"""The `[[route]]` that the status document suggests, from what an observed route has carried."""

import tomllib

import pytest

from gateway.config.describe import as_table
from gateway.config.settings import Route
from gateway.config.sources import Sources, resolve
from gateway.server.suggestion import suggest
from tests.loopback import running
from tests.net.test_attendant import passes
from tests.process import run_here
from tests.protocols.http.messages import request, response

RUSSIAN = "Склад отправил все заказы, и касса закрыта до завтрашнего утра\n"
JAPANESE = "明日の朝まで倉庫は閉まっています。注文はすべて発送しました\n"
FRAMES = b"".join(len(text).to_bytes(2) + text for text in [RUSSIAN.encode("cp1251")] * 3)


async def suggested(gateway):
    [table] = tomllib.loads((await gateway.status())["suggestion"])["route"]
    return {name: value for name, value in table.items() if name not in ("name", "listen", "upstream")}


async def test_it_pins_each_legacy_sender_keeps_other_options_and_is_accepted(tmp_path):
    async with running(observe="on", on_invalid="escape", capture=tmp_path) as gateway:
        await gateway.carry(RUSSIAN.encode("cp1251"), "127.0.0.2")
        await gateway.carry(JAPANESE.encode("cp932"), "127.0.0.3")
        await gateway.carry(RUSSIAN.encode(), "127.0.0.4")
        assert await suggested(gateway) == {
            "capture": str(tmp_path),
            "on-invalid": "escape",
            "senders": {"127.0.0.2": "windows-1251", "127.0.0.3": "Shift_JIS"},
        }
        (tmp_path / "live.toml").write_text((await gateway.status())["suggestion"])
    assert run_here("check", "--config", tmp_path / "live.toml").returncode == 0


@pytest.mark.parametrize("memory", [3600, 1e-6], ids=["remembered", "forgotten by detection"])
async def test_an_address_is_pinned_until_it_has_shown_two_charsets(memory):
    async with running(observe="on", sender_memory=memory) as gateway:
        await gateway.carry(RUSSIAN.encode("cp1251"))
        await gateway.carry(b"ping\n")
        assert (await suggested(gateway))["senders"] == {"127.0.0.1": "windows-1251"}
        await gateway.carry(JAPANESE.encode("cp932"))
        assert "senders" not in await suggested(gateway)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le"])
async def test_a_charset_that_shows_in_the_opening_counts_as_a_second_one(codec):
    async with running(observe="on") as gateway:
        await gateway.carry(RUSSIAN.encode(codec))
        assert "senders" not in await suggested(gateway)
        await gateway.carry(RUSSIAN.encode("cp1251"))
        assert "senders" not in await suggested(gateway)


@pytest.mark.parametrize(
    ("request_codec", "due"), [("utf-8", {"upstream-charset": "Shift_JIS"}), ("cp1251", {})]
)
async def test_the_upstream_is_named_unless_both_sides_sent_legacy_text(request_codec, due):
    async with running(observe="on") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, RUSSIAN.encode(request_codec))
        await passes(upstream, client, JAPANESE.encode("cp932"))
        assert await suggested(gateway) == due


async def test_a_framing_is_given_until_a_connection_contradicts_it_even_an_open_one():
    async with running(observe="on") as gateway:
        await gateway.carry(FRAMES)
        assert (await suggested(gateway))["framing"] == "length:u16be"
        await passes(*await gateway.link(), b"plain text\n")
        assert await suggested(gateway) == {"on-unsupported": "pass"}


def counted(text, width=4, order="big", extra=0):
    return (len(text) + extra).to_bytes(width, order) + text


@pytest.mark.parametrize(
    ("data", "due"),
    [
        (counted(b"\0\x81" + RUSSIAN.encode("cp1251"), 2) * 3, None),
        (counted(b"\x08\x96\x01\x12\x04caf\xe9") * 3, None),
        (counted("режисер фільму".encode("cp1251"), 2, "little") * 3, "length:u16le"),
        (counted("погода".encode("cp1251") * 3, extra=4) * 3, "length:u32be,adjust=-4"),
        (counted(JAPANESE.encode("utf-16-le"), order="little") * 3, "length:u32le"),
        (counted(RUSSIAN.encode("cp1251") * 50) * 3, "length:u32be"),
        (counted(f"a=1\x01b={RUSSIAN}".encode("cp1251")) * 3, "length:u32be"),
        (counted(b"") * 600 + counted(RUSSIAN.encode("cp1251")) * 3, "length:u32be"),
    ],
    ids=["type after the length", "protobuf", "byte order", "counts itself", "UTF-16", "long", "SOH", "idle"],
)
async def test_a_framing_is_given_only_if_it_splits_the_traffic_into_text(data, due):
    async with running(observe="on") as gateway:
        await gateway.carry(data)
        route = await suggested(gateway)
        assert (route.get("framing"), route.get("on-unsupported")) == (due, None if due else "pass")


async def test_text_in_the_answers_does_not_vouch_for_records_that_are_not_all_text():
    async with running(observe="on") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, counted(b"AB\0\0" + RUSSIAN.encode("cp1251")) * 3)
        await passes(upstream, client, counted(b"OK"))
        await gateway.logged("protocol fault")
        assert await suggested(gateway) == {"on-unsupported": "pass"}


@pytest.mark.parametrize("is_client_bare", [False, True])
async def test_the_first_route_with_a_framing_lets_a_bare_side_pass(is_client_bare):
    async with running(observe="on") as gateway:
        order = -1 if is_client_bare else 1
        framed, bare = (await gateway.link())[::order]
        await passes(framed, bare, FRAMES)
        await passes(bare, framed, b"OK\n")
        framed.half_close()
        await gateway.logged("protocol fault")
        route = await suggested(gateway)
        assert route.pop("upstream-charset", None) == ("auto" if is_client_bare else None)
        assert route == {"framing": "length:u16be", "reverse": "pass"}


def test_paths_stay_relative_to_the_config_file():
    text = (
        '[[route]]\nname = "a"\nlisten = "127.0.0.1:9000"\nupstream = "unix:app.sock"\ncapture = "captures"\n'
    )
    [route] = resolve(Sources({"config": "etc/gateway.toml"}, {}, text)).routes
    assert route.capture == "etc/captures"
    assert tomllib.loads(as_table(route, "etc/gateway.toml")) == tomllib.loads(text)


@pytest.mark.parametrize(("other", "due"), [("windows-1250", ("cs",)), ("Shift_JIS", None)])
def test_a_language_is_given_only_if_it_fits_every_legacy_sender(other, due):
    row = {"side": "client", "charset": None, "pin": None, "uncertain": 1}
    senders = [row | {"usage": "windows-1250", "language": "cs"}, row | {"usage": other, "language": ""}]
    assert suggest(Route(), senders, set()).language == due


async def test_russian_in_koi8_r_is_pinned():
    async with running(observe="on") as gateway:
        await gateway.carry(RUSSIAN.encode("koi8-r"))
        assert await suggested(gateway) == {"senders": {"127.0.0.1": "KOI8-R"}}


async def test_senders_behind_a_balancer_on_a_unix_socket_are_pinned_one_by_one(tmp_path):
    async with running(listen=f"unix:{tmp_path}/s", accept_proxy="127.0.0.1", observe="on") as gateway:
        for path, text in (
            (b"TCP4 10.0.0.1 10.0.0.9 1 2", RUSSIAN.encode("cp1251")),
            (b"TCP4 10.0.0.2 10.0.0.9 1 2", JAPANESE.encode("cp932")),
            (b"UNKNOWN", RUSSIAN.encode("koi8-r")),
        ):
            client = gateway.network.dial(gateway.name)
            await client.send(b"PROXY %s\r\n%s" % (path, text))
            assert await (await gateway.network.accept()).read(len(text)) == text
        assert await suggested(gateway) == {
            "accept-proxy": "127.0.0.1/32",
            "senders": {"10.0.0.1": "windows-1251", "10.0.0.2": "Shift_JIS"},
        }


@pytest.mark.parametrize(
    ("answer", "due"), [(b"\0\2OK", None), (b"OK\n", "pass"), (b"\6", "pass")], ids=["framed", "line", "ACK"]
)
async def test_answers_that_lack_the_framing_are_to_pass(answer, due):
    async with running(observe="on", framing="length:u16be") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, FRAMES)
        await passes(upstream, client, answer)
        assert (await suggested(gateway)).get("reverse") == due
        gateway.reload(observe=None, senders="127.0.0.1=cp1251", reverse=due)
        client, upstream = await gateway.link()
        await passes(upstream, client, answer)


async def test_so_are_the_requests_to_an_upstream_whose_answers_have_it():
    async with running(observe="on", framing="length:u16be") as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"LIST\n")
        await passes(upstream, client, FRAMES)
        client.half_close()
        await gateway.logged("protocol fault")
        due = {"framing": "length:u16be", "upstream-charset": "windows-1251", "reverse": "pass"}
        assert await suggested(gateway) == due


async def test_no_sender_is_named_if_the_upstream_has_sent_text_in_doubt():
    async with running(observe="on") as gateway:
        for answer in (b"\xe9\n", RUSSIAN.encode()):
            client, upstream = await gateway.link()
            await passes(client, upstream, RUSSIAN.encode("cp1251"))
            await passes(upstream, client, answer)
            upstream.half_close()
            await gateway.logged("uncertain verdict")
        assert "senders" not in await suggested(gateway)


async def test_what_an_open_connection_has_shown_still_counts_after_a_reload():
    async with running(observe="on") as gateway:
        await passes(*await gateway.link(), RUSSIAN.encode("cp1251"))
        gateway.reload(hold=0.5)
        assert await suggested(gateway) == {"hold": 0.5, "senders": {"127.0.0.1": "windows-1251"}}
        await gateway.carry(JAPANESE.encode("cp932"))
        assert await suggested(gateway) == {"hold": 0.5}


@pytest.mark.parametrize(
    ("labelled", "due"), [("utf-8", {}), ("shift_jis", {"upstream-charset": "Shift_JIS"})]
)
async def test_a_page_that_is_read_by_its_label_counts_towards_a_pin(labelled, due):
    page = response(b"text/html; charset=" + labelled.encode(), JAPANESE.encode(labelled))
    async with running(observe="on") as gateway:
        client, upstream = await gateway.link()
        for answer in (page, response(b"text/csv", JAPANESE.encode("cp932"))):
            await passes(client, upstream, request())
            await passes(upstream, client, answer)
        assert await suggested(gateway) == due


@pytest.mark.parametrize(
    ("codec", "plain", "rare", "due"),
    [
        ("big5hkscs", "客戶的地址是香港九龍，今天的銷售已經結束", "深水埗區石硤尾邨", "Big5-HKSCS"),
        ("gb18030", "今天的销售已经结束，客户的名字是", "王𬀩", "gb18030"),
        ("gbk", "今天的销售已经结束，客户的名字是", "王喆", "GBK"),
        ("gb18030", "今天的销售已经结束，客户的名字是", "王\ue000", "GBK"),
    ],
)
async def test_the_pin_can_write_all_that_its_sender_has_sent(codec, plain, rare, due):
    async with running(observe="on") as gateway:
        for text in (plain, plain + rare, plain):
            await gateway.carry(f"{text}\n".encode(codec))
        assert await suggested(gateway) == {"senders": {"127.0.0.1": due}}


async def test_a_message_that_is_read_by_its_label_counts_as_a_second_charset():
    message = "\x0bMSH|^~\\&|LAB||||||ADT^A01|1|P|2.5||||||%s\rNTE|1||" + RUSSIAN.strip() + "\r\x1c\r"
    async with running(observe="on") as gateway:
        await gateway.carry((message % "").encode("cp1251"))
        assert "senders" in await suggested(gateway)
        await gateway.carry((message % "UNICODE UTF-8").encode())
        assert "senders" not in await suggested(gateway)


async def test_counted_syslog_from_the_server_gets_its_protocol():
    async with running(observe="on") as gateway:
        client, upstream = await gateway.link()
        message = f"<13>1 - h a - - - {RUSSIAN}".encode("cp1251")
        await passes(upstream, client, b"%d %s" % (len(message), message))
        assert await suggested(gateway) == {"protocol": "syslog"}
