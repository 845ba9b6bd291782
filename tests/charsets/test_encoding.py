import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, Faults, Policy, lookup
from tests.replay import packet_sizes, split
from tests.wire_bytes import decode_pieces, text_in

every_charset = pytest.mark.parametrize("charset", CHARSETS, ids=str)


def encode_pieces(charset, pieces, faults):
    encoder, output = charset.encoder(faults), b""
    for piece in pieces:
        output += b"" if faults.stopped else encoder.encode(piece)
    return output + encoder.encode("", final=True)


@every_charset
@given(st.data(), packet_sizes)
def test_encodable_text_survives_the_round_trip_at_any_split(charset, draw, sizes):
    text, faults = draw.draw(text_in(charset)), Faults()
    data = encode_pieces(charset, split(text, sizes), faults)
    assert decode_pieces(charset, split(data, sizes), faults).decode() == text
    assert faults.invalid == faults.unencodable == 0


@pytest.mark.parametrize(
    "label", ["sjis", "euc-jp", "iso-2022-jp", "gbk", "big5", "euc-kr", "cp1258", "cp500"]
)
@given(
    st.text(st.characters(codec="utf-8") | st.sampled_from("あ¥‾ｱ\\ệ髙\x1b")),
    packet_sizes,
    st.sampled_from(Policy),
)
def test_any_text_encodes_the_same_at_any_split(label, text, sizes, policy):
    whole, pieces = Faults(on_unencodable=policy), Faults(on_unencodable=policy)
    data = encode_pieces(lookup(label), [text], whole)
    assert encode_pieces(lookup(label), split(text, sizes), pieces) == data
    assert whole.unencodable == pieces.unencodable
    assert "\ufffd" not in lookup(label).decode(data)


@pytest.mark.parametrize(
    "charset", [c for c in CHARSETS if c.ascii_compatible and c.name != "cp864"], ids=str
)
def test_nothing_outside_ascii_becomes_ascii(charset):
    suspects = [*range(0x80, 0x300), *range(0x2000, 0x2300), *range(0xFF00, 0xFFF0)]
    spellings = filter(None, (charset.encode_character(chr(code)) for code in suspects))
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
