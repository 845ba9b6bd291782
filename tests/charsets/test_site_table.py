import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import Faults, Policy, lookup, with_table
from tests.replay import packet_sizes, split
from tests.wire_bytes import decode_pieces, encode_pieces, mostly_valid

VARIANT = "葛\U000e0100"

# For each kind of charset: two codes, and how a text of those two is sent.
CODES = {
    "shift_jis": ("F040", "F041", "f040 f041"),
    "euc-jp": ("F5A1", "8FF5A1", "f5a1 8ff5a1"),
    "gbk": ("AAA1", "81308130", "aaa1 81308130"),
    "big5": ("8140", "FA40", "8140 fa40"),
    "euc-tw": ("FEFE", "8EA2A1A1", "fefe 8ea2a1a1"),
    "cp939": ("6941", "6942", "0e 6941 6942 0f"),
    "iso-2022-jp": ("7521", "7522", "1b2442 7521 7522 1b2842"),
    "iso-2022-kr": ("4921", "4922", "1b242943 0e 4921 4922 0f"),
    "cp1252": ("A4", "81", "a4 81"),
    "cp290": ("57", "41", "57 41"),
}
TABLED = {
    label: with_table(lookup(label), f"0x{first} 0x20BB7\n0x{second} 0x845B+0xE0100\n")
    for label, (first, second, _) in CODES.items()
}


@pytest.mark.parametrize("label", CODES)
@pytest.mark.parametrize("padding", [0, 300])
def test_entries_apply_in_both_directions(label, padding):
    text = "𠮷" + VARIANT + " " * padding
    data = bytes.fromhex(CODES[label][2]) + lookup(label).encode(" ")[-1:] * padding
    assert TABLED[label].decode(data) == text
    assert TABLED[label].encode(text) == data
    assert lookup(label).decode(data) != text


@pytest.mark.parametrize("label", CODES)
@given(st.data(), packet_sizes)
def test_any_split_gives_the_same(label, draw, sizes):
    charset = TABLED[label]
    text = "".join(draw.draw(st.lists(st.sampled_from(["𠮷", VARIANT, "葛", "\U000e0100", "A", "\n"]))))
    data = encode_pieces(charset, split(text, sizes))
    assert data == encode_pieces(charset, [text])
    data += draw.draw(mostly_valid(lookup(label)))
    assert decode_pieces(charset, split(data, sizes)).decode() == charset.decode(data)


def test_an_entry_is_matched_only_where_a_character_starts():
    assert TABLED["shift_jis"].decode(b"\x88\xf0\x40") == "芋@"


def test_a_large_table_is_found_in_a_long_text():
    lines = [f"0xF1{trail:X} 0x{0x20000 + trail:X}" for trail in range(0x80, 0xFD)]
    charset = with_table(lookup("shift_jis"), "\n".join(lines))
    assert charset.decode(b"\x93\x63" * 300 + b"\xf1\x80") == "田" * 300 + "\U00020080"


def test_of_two_codes_for_one_character_only_the_listed_one_changes():
    charset = with_table(lookup("shift_jis"), "0xEEE0 0x20BB7")
    assert charset.decode(b"\xee\xe0\xfb\xfc") == "𠮷髙"
    assert charset.encode("𠮷髙") == b"\xee\xe0\xfb\xfc"


def test_a_character_that_lost_its_code_is_unencodable():
    assert TABLED["shift_jis"].encode("\ue000\ue002") == b"?\xf0\x42"
    assert TABLED["cp1252"].encode("¤") == b"?"
    assert with_table(lookup("shift_jis"), "0x8160 0x301C").encode("〜～") == b"\x81\x60?"


def test_the_start_of_an_entry_waits_until_it_is_settled_or_flushed():
    encoder = TABLED["shift_jis"].encoder(Faults())
    assert (encoder.encode("A葛"), encoder.pending) == (b"A", "葛")
    assert (encoder.encode("\U000e0100葛"), encoder.pending) == (b"\xf0\x41", "葛")
    assert (encoder.flush(), encoder.pending) == ("葛".encode("cp932"), "")


def test_the_longest_entry_wins():
    charset = with_table(lookup("shift_jis"), "0xF040 0x28+0x682A\n0xF041 0x28+0x682A+0x5F0F+0x29")
    assert charset.encode("(株式)(株式(") == b"\xf0\x41\xf0\x40" + "式(".encode("cp932")


def test_a_file_as_unicode_publishes_it():
    text = "# Name: ours\r\n\r\n0x41\t0x0041\t#A\r\n0x81\t\t#DBCS LEAD BYTE\r\n"
    text += " 0Xf040  0x20bb7\r\n0xF040 0x20BB7\r\n\x1a"
    assert with_table(lookup("shift_jis"), text).decode(b"A\xf0\x40") == "A𠮷"


@pytest.mark.parametrize(
    ("label", "line", "cause"),
    [
        ("shift_jis", "F040 20BB7", "expected bytes and code points"),
        ("shift_jis", "0xF041", "expected bytes and code points"),
        ("shift_jis", "0xF04 0x4E00", "whole bytes"),
        ("shift_jis", "0xF0 0x4E00", "not one whole character"),
        ("shift_jis", "0xF00A 0x4E00", "not one whole character"),
        ("shift_jis", "0xB1B2 0x4E00", "not one whole character"),
        ("shift_jis", "0x5C 0xA5", "ASCII"),
        ("shift_jis", "0xF041 0x22", "ASCII"),
        ("shift_jis", "0xF041 0xD842+0xDFB7", "surrogate"),
        ("shift_jis", "0xF041 0x110000", "not a character"),
        ("shift_jis", "0xF041 0x4E00+0x0A", "control"),
        ("shift_jis", "0xF041 " + "+".join(["0x4E00"] * 17), "at most"),
        ("cp1252", "0xF041 0x4E00", "not one whole character"),
        ("cp930", "0x0E 0x4E00", "not one whole character"),
        ("cp930", "0xC1 0x4E00", "ASCII"),
    ],
)
def test_a_line_that_cannot_be_right_is_refused_with_its_number(label, line, cause):
    with pytest.raises(ValueError, match=f"^line 3: .*{cause}"):
        with_table(lookup(label), f"# names\n\n{line}\n")


def test_two_meanings_for_one_code_are_refused():
    with pytest.raises(ValueError, match=r"line 2: 0xF040 has another meaning on line 1"):
        with_table(lookup("shift_jis"), "0xF040 0x4E00\n0xF040 0x4E01")


def test_unicode_takes_no_table():
    with pytest.raises(ValueError, match="UTF-8"):
        with_table(lookup("utf-8"), "")


def test_a_cluster_that_lost_its_code_is_written_a_character_at_a_time():
    charset = with_table(lookup("big5-hkscs"), "0x8862 0x20BB7")
    encoder = charset.encoder(Faults(on_unencodable=Policy.ESCAPE))
    assert encoder.encode("Ê\u0304", final=True) == b"\x88\x66\\u0304"
