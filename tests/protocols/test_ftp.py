import unicodedata

import pytest
from hypothesis import given

from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from tests.replay import RESET, packet_sizes, plan, replay

LOGIN = [(UPSTREAM, b"220 ready\r\n"), (CLIENT, b"USER ftp\r\n"), (UPSTREAM, b"230 welcome\r\n")]
COMMAND = "RETR 年度总结.doc\r\n"
REPLY = "550 找不到 年度总结.doc\r\n"


def session(*lines, sizes=(3, 1, 7)):
    """What the server and the client get after the login."""
    dialogue = replay(AutoRelay, plan(upstream="gbk"), [*LOGIN, *lines], sizes)
    assert dialogue.relay.name == "ftp"
    return dialogue.got(UPSTREAM).partition(b"ftp\r\n")[2], dialogue.got(CLIENT).partition(b"welcome\r\n")[2]


@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
@given(packet_sizes)
def test_a_name_reaches_the_server_in_its_charset_whether_it_was_typed_or_listed(codec, sizes):
    got = session((CLIENT, COMMAND.encode(codec)), (UPSTREAM, REPLY.encode("gbk")), sizes=sizes)
    assert got == (COMMAND.encode("gbk"), REPLY.encode())


@pytest.mark.parametrize("name", ["目录", "陆", "café", "报表"])
@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
def test_a_short_name_is_found_though_it_may_be_valid_in_both_charsets(name, codec):
    command = f"SIZE {name}\r\n"
    assert session((CLIENT, command.encode(codec)))[0] == command.encode("gbk")


@pytest.mark.parametrize(
    ("name", "codec"), [("GONÇALVES", "cp1252"), ("ガイド", "cp932"), ("보고서", "cp949")]
)
def test_a_name_from_macos_is_composed(name, codec):
    command = f"STOR {name}\r\n"
    script = [*LOGIN, (CLIENT, unicodedata.normalize("NFD", command).encode())]
    assert replay(AutoRelay, plan(upstream=codec), script).got(UPSTREAM).endswith(command.encode(codec))


@pytest.mark.parametrize("codec", ["utf-8", "iso2022_jp"])
def test_a_listed_name_may_have_seven_bits(codec):
    dialogue = replay(
        AutoRelay, plan(upstream="iso-2022-jp"), [*LOGIN, (CLIENT, "CWD 日本\r\n".encode(codec))]
    )
    assert dialogue.got(UPSTREAM).endswith("CWD 日本\r\n".encode("iso2022_jp"))


@pytest.mark.parametrize(
    ("answer", "codec"),
    [
        (b"200 on\r\n", "utf-8"),
        (b"202-always\r\n200 not the end\r\n202 on\r\n", "utf-8"),
        (b"500 no\r\n", "gbk"),
    ],
)
@given(packet_sizes)
def test_nothing_is_converted_once_the_server_has_accepted_utf8(answer, codec, sizes):
    request = b"opts utf8 on\r\n"
    lines = [
        (CLIENT, request),
        (UPSTREAM, answer),
        (CLIENT, COMMAND.encode()),
        (UPSTREAM, REPLY.encode(codec)),
    ]
    assert session(*lines, sizes=sizes) == (request + COMMAND.encode(codec), answer + REPLY.encode())


def test_the_log_says_when_conversion_ends():
    script = [*LOGIN, (CLIENT, b"OPTS UTF8 ON\r\n"), (UPSTREAM, b"200 Always in UTF8 mode.\r\n")]
    [notice] = replay(AutoRelay, plan(upstream="gbk"), script).stats[UPSTREAM].notices
    assert "no longer converted" in notice


def test_the_answer_to_an_earlier_command_accepts_nothing():
    commands = b"NOOP\r\nOPTS UTF8 ON\r\n"
    lines = [(CLIENT, commands), (UPSTREAM, b"200 ok\r\n501 no\r\n"), (CLIENT, COMMAND.encode())]
    assert session(*lines)[0] == commands + COMMAND.encode("gbk")


def test_a_pause_inside_a_command_does_not_change_how_it_is_read():
    command = COMMAND.encode()
    assert session((CLIENT, command[:9]), 12, (CLIENT, command[9:]))[0] == COMMAND.encode("gbk")


def test_the_end_of_a_greeting_accepts_nothing():
    script = [(UPSTREAM, b"220-hello\r\n"), (CLIENT, b"OPTS UTF8 ON\r\n")]
    script.append((UPSTREAM, b"220 ready\r\n500 no\r\n" + REPLY.encode("gbk")))
    assert replay(AutoRelay, plan(upstream="gbk"), script).got(CLIENT).endswith(REPLY.encode())


@pytest.mark.parametrize("command", [b"HOST files.example\r\n", b"REIN\r\n"])
@pytest.mark.parametrize(("answer", "codec"), [(b"200 on\r\n", "utf-8"), (b"500 no\r\n", "gbk")])
def test_a_greeting_that_was_asked_for_is_an_answer(command, answer, codec):
    lines = [
        (CLIENT, command),
        (UPSTREAM, b"220 ready\r\n"),
        (CLIENT, b"OPTS UTF8 ON\r\n"),
        (UPSTREAM, answer),
    ]
    lines += [(CLIENT, COMMAND.encode()), (UPSTREAM, b"226 done\r\n")] * 2
    assert session(*lines)[0].endswith(COMMAND.encode(codec) * 2)


def test_a_server_may_say_that_it_is_not_ready_yet():
    script = [(UPSTREAM, b"120 in a minute\r\n"), 60, *LOGIN, (CLIENT, COMMAND.encode("gbk"))]
    assert replay(AutoRelay, plan(upstream="gbk"), script).got(UPSTREAM).endswith(COMMAND.encode("gbk"))


@pytest.mark.parametrize("route", [plan(), plan(client="gbk")])
@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
def test_a_utf8_server_gets_utf8_whether_a_name_was_typed_or_listed(route, codec):
    script = [*LOGIN, (CLIENT, COMMAND.encode(codec))]
    assert replay(AutoRelay, route, script).got(UPSTREAM).endswith(COMMAND.encode())


@pytest.mark.parametrize("name", ["目录", "报表", "café"])
@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
def test_a_legacy_client_may_ask_for_utf8_whether_or_not_it_then_sends_that(name, codec):
    command = f"CWD {name}\r\n"
    script = [
        *LOGIN,
        (CLIENT, b"OPTS UTF8 ON\r\n"),
        (UPSTREAM, b"200 on\r\n"),
        (CLIENT, command.encode(codec)),
    ]
    dialogue = replay(AutoRelay, plan(client="gbk"), [*script, (UPSTREAM, REPLY.encode())])
    assert dialogue.got(UPSTREAM).endswith(command.encode())
    assert dialogue.got(CLIENT).endswith(REPLY.encode())


@pytest.mark.parametrize("route", [plan(), plan(client="cp1251"), plan(upstream="cp1251")])
def test_the_interrupt_before_abor_is_not_text(route):
    abort = b"\xff\xf4\xff\xf2ABOR\r\n"
    assert replay(AutoRelay, route, [*LOGIN, (CLIENT, abort)]).got(UPSTREAM).endswith(abort)


def test_noise_in_a_command_is_refused():
    noise = bytes(byte * 73 % 128 + 128 for byte in range(128))
    assert replay(AutoRelay, plan(), [*LOGIN, (CLIENT, b"RETR %s\r\n" % noise)]).ending(UPSTREAM) is RESET
