import zlib

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gateway.charsets import UTF_8, lookup
from gateway.config.settings import Route
from gateway.detection.history import VERDICTS_TO_KNOW, SenderHistory
from gateway.framing.syslog import SyslogFramer
from gateway.guard.datagrams import NotText
from gateway.protocols.datagrams import MAX_DATAGRAM, DatagramReader, as_datagram, as_frame, as_line
from gateway.telemetry.stats import Stats

GBK = lookup("gbk")


def converted(datagram, **options):
    reader = DatagramReader(Route(**options).options, is_guarded=True)
    return b"".join(reader.steps(datagram, Stats(), None))


@given(st.text("a<13> 中文\n"), st.integers(1, 900))
def test_a_datagram_of_any_size_gives_the_right_text(text, repeats):
    text = text.lstrip("13 ")  # A number at the start might be a true length.
    assume("\n" not in text[:2])  # So might LF and its neighbour, in every frame of a text that repeats.
    datagram = (text * repeats).encode("gbk")
    assert converted(datagram, client_charset=(GBK,)) == (text * repeats).encode()


@pytest.mark.parametrize(
    ("datagram", "text"), [(b"\x02PING\x03", "\x02PING\x03"), ("PING\n".encode("utf-16-be"), "PING\n")]
)
def test_a_known_legacy_sender_may_send_ascii_that_needs_a_verdict(datagram, text):
    reader, history = DatagramReader(Route().options, is_guarded=True), SenderHistory()
    for _ in range(VERDICTS_TO_KNOW):
        list(reader.steps("Склад отправил все заказы".encode("cp1251"), Stats(), history))
    assert history.known_for("заказ".encode("cp1251"))
    assert b"".join(reader.steps(datagram, Stats(), history)).decode() == text


def test_what_rfc_5424_says_is_utf8_stays():
    head = '<14>1 - box app - - [x@1 who="Zoë"]'.encode()
    assert converted(head + b" \xd6\xd0", client_charset=(GBK,)) == head + " 中".encode()
    marked = "<14>1 - box app - - - \ufeff中".encode()
    assert converted(marked, client_charset=(GBK,)) == marked


@pytest.mark.parametrize("options", [{}, {"client_charset": (GBK,)}])
def test_structured_data_that_is_utf8_by_chance_is_converted(options):
    message = '<14>1 - box app - - [x@1 who="涂萍"] 打印机缺纸，请添加纸张'
    assert converted(message.encode("gbk"), **options) == message.encode()


def test_a_counted_syslog_message_is_counted_again():
    assert converted(b"6 <14>\xd6\xd0", client_charset=(GBK,)) == "7 <14>中".encode()


def test_a_number_is_a_length_only_if_its_senders_usually_are():
    def convert(text):
        return b"".join(reader.steps(text.encode("gbk"), Stats(), None)).decode()

    reader = DatagramReader(Route(client_charset=(GBK,)).options, is_guarded=True)
    # From 000600 to 000699, the first four digits count the rest.
    rows = [f"{number:06}张三" for number in range(590, 700)]
    assert list(map(convert, rows)) == rows
    with pytest.raises(NotText, match="length"):
        for size in range(1, 6):
            convert(f"{2 * size:04}" + "中" * size)


def test_a_compressed_syslog_message_is_not_text():
    with pytest.raises(NotText):
        converted(b"z" + zlib.compress(b"<14>paper out", 9), client_charset=(GBK,))


@pytest.mark.parametrize("message", ["<14>中", "<14>7 号 打印机 缺纸 在 二楼 [A4]"])
def test_a_legacy_upstream_gets_its_charset(message):
    assert converted(message.encode(), upstream_charset=(GBK,)) == message.encode("gbk")


@pytest.mark.parametrize(
    ("record", "frame"),
    [
        (b"<14>one\ntwo", b"11 <14>one\ntwo"),
        (b"<192>no priority", b"<192>no priority\n"),
        (b"one\ntwo\n", b"one#012two\n"),
        (b"one\0two\n\0", b"one#000two\n"),
        (b"12 monkeys", b" 12 monkeys\n"),
        (b"2027-01-05 open", b" 2027-01-05 open\n"),
        (b"", b"\n"),
    ],
)
def test_how_a_record_leaves_for_a_stream(record, frame):
    assert as_frame(record) == frame


@given(st.lists(st.lists(st.sampled_from([b"<14>", b"9", b" ", b"\n", b"\0", b"a"])).map(b"".join)))
def test_no_record_shifts_the_framing_of_another(records):
    stream = bytearray(b"".join(as_frame(record) for record in records))
    framer = SyslogFramer()
    assert all(framer.split(stream) for _ in records)
    assert not stream
    assert b"".join(map(as_line, records)).count(b"\n") == len(records)


@pytest.mark.parametrize("lead", ["", "a", "ab"])
def test_a_record_that_has_outgrown_a_datagram_is_cut_between_characters(lead):
    cut = as_datagram((lead + "中" * 30_000).encode(), UTF_8)
    assert cut.decode() == lead + "中" * ((MAX_DATAGRAM - len(lead)) // 3)


def document(label, text):
    return f'<?xml version="1.0" encoding="{label}"?><a>{text}</a>'.encode(label)


@pytest.mark.parametrize("text", ["中文测试", "中文测试" * 2000], ids=["short", "long"])
@pytest.mark.parametrize(
    ("options", "sent", "arrived"),
    [
        ({}, "GBK", "utf-8"),
        ({}, "utf-16", "utf-8"),
        ({"client_charset": (GBK,)}, "GBK", "utf-8"),
        ({"upstream_charset": (GBK,)}, "utf-8", "GBK"),
    ],
)
def test_an_xml_declaration_is_obeyed_and_rewritten(options, sent, arrived, text):
    assert converted(document(sent, text), **options) == document(arrived, text)


@pytest.mark.parametrize(
    "shape", [b"%s", b"\x0b%s\x1c\r", b"\x02%s\x03", b"BHS|^~\\&|A\r%s"], ids=["bare", "MLLP", "STX", "batch"]
)
def test_hl7_is_read_by_its_label_and_relabelled(shape):
    message = "MSH|^~\\&|A|B|C|D|2026||ADT^A01|1|P|2.5||||||%s\rPID|1||7||Jaroš\r"
    legacy = shape % (message % "8859/2").encode("iso8859-2")
    utf8 = shape % (message % "UNICODE UTF-8").encode()
    assert converted(legacy) == utf8
    assert converted(utf8, upstream_charset=(lookup("iso-8859-2"),)) == legacy


SHORT_BINARY = {
    "NTP": b"\x23" + bytes(39) + bytes.fromhex("ec9a41f3b7d2c58e"),
    "RTP": bytes.fromhex("80086fb1000006b83796cb71 9297e8e997eae5fa4e6772535a60"),
    "version 1 of a layout": bytes.fromhex("01 6ba2d790 94e7 416e8bd0"),
    "Protocol Buffers": bytes.fromhex("08b213 15e6bdbb41"),
    "encrypted": bytes.fromhex("40b4a4f95542dd391958ae295ecb4ec09a38c4726f8d4994"),
}


@pytest.mark.parametrize("named", [None, (lookup("cp1251"),)])
@pytest.mark.parametrize("kind", SHORT_BINARY)
def test_a_binary_datagram_with_few_controls_is_not_text(kind, named):
    with pytest.raises(NotText):
        converted(SHORT_BINARY[kind], client_charset=named)


@pytest.mark.parametrize("named", [None, (GBK,)])
@pytest.mark.parametrize("separator", "\0\x01\x1c\x1f")
def test_fields_between_controls_are_text(separator, named):
    text = separator.join(["tsEwo9++G7Kw", "覃静宜", "北京市朝阳区"])
    assert converted(text.encode("gbk"), client_charset=named).decode() == text


@pytest.mark.parametrize(
    ("word", "label"), [("螺蛳粉", "gbk"), ("құқықтары", "ptcp154"), ("㈱髙﨑", "cp932")]
)
def test_a_word_that_the_model_finds_strange_is_text(word, label):
    text = f"17\x1f{word}\x1f1"
    assert converted(text.encode(label), client_charset=(lookup(label),)).decode() == text


@pytest.mark.parametrize(("name", "label"), [("ｽｽﾞｷ", "cp932"), ("ｻﾄｳ", "cp932"), ("Ким", "cp1251")])
@pytest.mark.parametrize("card", ["F66AF3F6", "7F822A9E", "0C4D91BB"])
def test_a_short_name_beside_a_cards_number_is_text(card, name, label):
    text = f"{card}\0{name}\0OK\0"
    assert converted(text.encode(label), client_charset=(lookup(label),)).decode().startswith(text[:-1])
