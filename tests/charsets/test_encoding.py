import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, Faults, Policy, SingleByte, lookup
from tests.replay import packet_sizes, split
from tests.wire_bytes import OF_EACH_KIND, decode_pieces, encode_character, encode_pieces, text_in

AWKWARD = [*"あ¥‾ｱ\\ệ髙鷗가かÊe\x1b\x0e\u3099\u309a\u0304\u0323", "か\u3099", "\u1100\u1161", "\u0301" * 29]

every_charset = pytest.mark.parametrize("charset", OF_EACH_KIND, ids=str)


@every_charset
@given(st.data(), packet_sizes)
def test_encodable_text_survives_the_round_trip_at_any_split(charset, draw, sizes):
    text, faults = draw.draw(text_in(charset)), Faults()
    data = encode_pieces(charset, split(text, sizes), faults)
    assert decode_pieces(charset, split(data, sizes), faults).decode() == text
    assert faults.invalid == faults.unencodable == 0


@pytest.mark.parametrize(
    "label",
    [
        *("sjis", "euc-jp", "gbk", "big5", "big5-hkscs", "euc-kr", "cp1258", "cp500", "cp420"),
        *("iso-2022-jp", "iso-2022-jp-1", "iso-2022-kr", "cp1390"),
    ],
)
@given(
    st.lists(st.characters(codec="utf-8") | st.sampled_from(AWKWARD)).map("".join),
    packet_sizes,
    st.sampled_from(Policy),
    st.booleans(),
)
def test_any_text_encodes_the_same_at_any_split(label, text, sizes, policy, compose):
    whole, pieces = Faults(on_unencodable=policy), Faults(on_unencodable=policy)
    data = encode_pieces(lookup(label), [text], whole, compose)
    assert encode_pieces(lookup(label), split(text, sizes), pieces, compose) == data
    assert whole.unencodable == pieces.unencodable
    assert "\ufffd" not in lookup(label).decode(data)


@pytest.mark.parametrize(
    "charset", [c for c in CHARSETS if c.ascii_compatible and c.name != "cp864"], ids=str
)
def test_nothing_outside_ascii_becomes_ascii(charset):
    suspects = [*range(0x80, 0x300), *range(0x2000, 0x2300), *range(0xFF00, 0xFFF0)]
    spellings = filter(None, (encode_character(charset, chr(code)) for code in suspects))
    assert [data for data in spellings if data.isascii()] == []


@pytest.mark.parametrize(
    ("label", "text", "data"),
    [
        ("shift_jis", "髙〜～‖¢£¬−", "fbfc 8160 8160 8161 8191 8192 81ca 817c"),
        ("shift_jis", "¥‾\\~", "818f 8150 5c 7e"),
        ("euc-jp", "①〜¥", "ada1 a1c1 a1ef"),
        ("iso-2022-jp", "a日ｱ¥a\\", "61 1b2442 467c 2522 1b284a 5c 61 1b2842 5c"),
        ("iso-2022-jp", "日\x1b", "1b2442 467c 1b2842 3f"),
        ("gbk", "€😀", "80 3f"),
        ("gb18030", "€😀", "a2e3 9439fc36"),
        ("big5", "ê═十", "3f f9f9 a451"),
        ("big5-hkscs", "ê═Ê\u0304Ê", "88a7 f9f9 8862 8866"),
        ("shift_jis", "\ue000\ue757", "f040 f9fc"),
        ("euc-jp", "鷗", "8fecbf"),
        ("iso-2022-jp", "鷗", "3f"),
        ("iso-2022-jp-1", "日鷗¥|", "1b2442 467c 1b242844 6c3f 1b284a 5c 1b2842 7c"),
        ("iso-2022-kr", "A가가\n가", "1b242943 41 0e 3021 3021 0f 0a 0e 3021 0f"),
        ("cp1047", "[\n", "ad 15"),
        ("cp930", "東😀東\x0e", "0e 4557 0f 6f 0e 4557 0f 6f"),
        ("cp930", "〜～", "0e 43a1 43a1 0f"),
        ("cp1399", "か\u309aか€", "0e ecb5 4486 0f e1"),
        ("cp1252", "é" * 300 + "\x80€", "e9" * 300 + "3f 80"),
        ("cp1252", "é" * 300 + "\x80", "e9" * 300 + "3f"),
    ],
)
def test_the_way_back(label, text, data):
    assert lookup(label).encode(text) == bytes.fromhex(data)


def test_vietnamese_letters_are_spelt_with_tone_marks():
    text = "Tiếng Việt: ẶỬỡỹ"
    charset = lookup("windows-1258")
    assert unicodedata.normalize("NFC", charset.decode(charset.encode(text))) == text


@pytest.mark.parametrize(
    ("policy", "output", "count"),
    [("replace", "é??.", 2), ("escape", "é\\u4e2d\\U0001f600.", 2), ("close", "é", 1)],
)
@pytest.mark.parametrize("label", ["latin1", "cp037"])
def test_the_policies_for_unencodable_characters(label, policy, output, count):
    faults = Faults(on_unencodable=Policy(policy))
    assert lookup(label).decode(lookup(label).encoder(faults).encode("é中😀.")) == output
    assert (faults.unencodable, faults.stopped) == (count, policy == "close")


@pytest.mark.parametrize("page", [c for c in CHARSETS if isinstance(c, SingleByte)], ids=str)
def test_a_page_encodes_all_that_it_decodes_and_nothing_else(page):
    text = page.decode(bytes(range(256))).replace("\ufffd", "")
    assert page.decode(page.encode(text)) == text
    assert page.encode("\ufffd\ufffe\uffff") == page.encode("???")


@pytest.mark.parametrize(
    ("label", "text", "sent"),
    [
        ("shift_jis", "カ\u3099イト\u3099\ufa19", "ガイド\ufa19"),
        ("shift_jis", "\ufa19\u3099 ア\u3099", "\ufa19? ア?"),
        ("latin1", "e\u0301 e\u0301\u0331 q\u0301 \u2126", "é é? q? ?"),
        ("euc-kr", "\u1112\u1161\u11ab", "한"),
        ("cp1258", "e\u0301 e\u0323\u0302", "e\u0301 ê\u0323"),
        ("gb18030", "e\u0301", "e\u0301"),
        ("cp1390", "か\u3099か\u309a", "がか\u309a"),
    ],
)
def test_only_what_cannot_be_encoded_is_composed(label, text, sent):
    charset = lookup(label)
    assert charset.decode(charset.encode(text)) == sent
    assert charset.decode(encode_pieces(charset, text, compose=True)) == sent


def test_a_stream_is_not_composed_since_its_letters_leave_at_once():
    encoder = lookup("latin1").encoder(Faults())
    assert [encoder.encode("e"), encoder.encode("\u0301"), encoder.encode("e\u0301")] == [b"e", b"?", b"e?"]


@pytest.mark.parametrize("compose", [False, True])
def test_flush_gives_up_what_waits_and_keeps_the_shift(compose):
    encoder = lookup("cp1399").encoder(Faults(), compose)
    assert (encoder.encode("東か"), encoder.pending) == (bytes.fromhex("0e 4557"), "か")
    assert (encoder.flush(), encoder.pending) == (bytes.fromhex("4486"), "")
    assert encoder.encode("東", final=True) == bytes.fromhex("4557 0f")
