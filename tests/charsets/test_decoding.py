import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, ISO_2022_JP, ISO_2022_JP_1, Faults, MultiByte, Policy, lookup
from tests.charsets import standard
from tests.replay import packet_sizes, split
from tests.wire_bytes import OF_EACH_KIND, decode_pieces, mostly_valid

#: What stands for invalid bytes, under `replace` or `escape`.
MARKERS = re.compile(r"(?:\ufffd|\\x[0-9a-f]{2})+")
#: A packet that starts with this is long enough for the paths that only long ones take.
LONG_OPENING = "é中 " * 400


@pytest.mark.parametrize("charset", OF_EACH_KIND, ids=str)
@given(st.data(), packet_sizes, st.sampled_from(Policy))
def test_any_bytes_are_decoded_as_promised(charset, draw, sizes, policy):
    """The checks share their examples, since drawing one takes far longer than checking it."""
    data = draw.draw(mostly_valid(charset))
    check_that_any_split_gives_the_same_valid_utf8_and_faults(charset, data, sizes, policy)
    check_that_the_policies_agree_on_what_is_invalid(charset, data)
    check_that_a_whole_character_never_waits(charset, data)


def check_that_any_split_gives_the_same_valid_utf8_and_faults(charset, data, sizes, policy):
    outcomes = set()
    for pieces in ([data], split(data, [1]), split(data, sizes)):
        faults = Faults(policy)
        text = decode_pieces(charset, pieces, faults).decode()
        outcomes.add((text, faults.invalid, faults.first_invalid, faults.stopped))
    assert len(outcomes) == 1


def check_that_the_policies_agree_on_what_is_invalid(charset, data):
    replacing, escaping, closing = Faults(Policy.REPLACE), Faults(Policy.ESCAPE), Faults(Policy.CLOSE)
    replaced = decode_pieces(charset, [data], replacing).decode()
    escaped = decode_pieces(charset, [data], escaping).decode()
    closed = decode_pieces(charset, [data], closing).decode()
    assert MARKERS.split(replaced) == MARKERS.split(escaped)
    assert replacing.invalid == escaping.invalid == replaced.count("\ufffd") - escaped.count("\ufffd")
    if first := closing.first_invalid:
        assert data[first.offset :].startswith(first.data)
        assert closed == charset.decode(data[: first.offset])
    else:
        assert closed == replaced


def check_that_a_whole_character_never_waits(charset, data):
    decoder = charset.decoder(Faults())
    decoder.decode(data + charset.encode("\n"))
    assert len(decoder.pending) <= 3
    assert not (charset.ascii_compatible and decoder.pending)


@pytest.mark.parametrize("charset", [c for c in CHARSETS if isinstance(c, MultiByte)], ids=str)
@given(st.data(), st.sampled_from([1, 40]))
def test_multi_byte_errors_are_the_standards_in_a_short_packet_and_a_long_one(charset, draw, repeats):
    data = draw.draw(mostly_valid(charset)) * repeats  # many errors take another path than few
    text = standard.decode(charset, data)
    assert charset.decode(data) == text
    opening = charset.encode(LONG_OPENING)
    assert charset.decode(opening + data) == charset.decode(opening) + text


@given(mostly_valid(ISO_2022_JP))
def test_iso_2022_jp_is_the_standards(data):
    assert ISO_2022_JP.decode(data) == standard.decode_iso_2022_jp(lookup("euc-jp"), data)


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("shift_jis", "8740 fbfc 80 a0 fd", "①髙\x80\ufffd\ufffd"),
        ("shift_jis", "82 22", '\ufffd"'),
        ("euc-jp", "ada1 a4a2 8fa2b7 7e a1c1", "①あ～~～"),
        ("euc-jp", "8f 0a", "\ufffd\n"),
        ("gbk", "80 a3a0 a8bc 8135f437", "€\u3000ḿ\ue7c7"),
        ("gbk", "8130 0a", "\ufffd0\n"),
        ("gbk", "813081", "\ufffd"),
        ("big5", "a241 a1fe 8862 a3e1", "∕／Ê\u0304€"),
        ("euc-kr", "c9a1 b0a1", "\ufffd가"),
        ("koi8-u", "ae be", "ўЎ"),
        ("windows-1252", "81 80", "\x81€"),
        ("utf-8", "f09f98 41 eda080", "\ufffdA\ufffd\ufffd\ufffd"),
        ("utf-16le", "3dd8 4100 3dd8 00", "\ufffdA\ufffd"),
        ("cp037", "c885 4051", "He é"),
    ],
)
def test_where_cpython_and_the_standard_part(label, data, text):
    assert lookup(label).decode(bytes.fromhex(data)) == text


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("cp1047", "ad c1 bd 15 25", "[A]\n\x85"),
        ("cp1141", "9f 25", "€\n"),
        ("cp930", "c1 0e 4557 4040 0f 0f 0e 0f f1", "A東\u30001"),
        ("cp930", "0e 4557 0e 4557", "東東"),
        ("cp930", "0e 4557 45 0f c1", "東\ufffdA"),
        ("cp930", "0e fefe 4557 45", "\ufffd東\ufffd"),
        ("cp930", "0e 4557 25 c1", "東\ufffd\nA"),
        ("cp1399", "0e ecb5 0f e1", "か\u309a€"),
        ("iso-2022-kr", "1b242943 0e 3021 20 3021 0f 41 1b242943", "가 가A"),
        ("iso-2022-kr", "0e 3021 0a 41 1b24", "가\ufffd\nA\ufffd$"),
        ("euc-tw", "c4a1 8ea1c4a1 8ea2a1a1", "一一乂"),
        ("euc-tw", "8ea2a1 0a c4 41 8ea2", "\ufffd\n\ufffdA\ufffd"),
    ],
)
def test_charsets_beyond_the_encoding_standard(label, data, text):
    assert lookup(label).decode(bytes.fromhex(data)) == text


def test_iso_2022_jp_1_reads_jis_x_0212_and_joined_pieces():
    data = "会議の".encode("iso2022_jp") + "森鷗外".encode("iso2022_jp_1")
    assert ISO_2022_JP_1.decode(data) == "会議の森鷗外"
    assert ISO_2022_JP.decode(data).startswith("会議の\ufffd森\ufffd")


@pytest.mark.parametrize(
    ("cut", "text"), [(b"\x1b$BF|", "日\ufffd"), (b"\x1b$BF|K", "日\ufffd\ufffd"), (b"\x1b(I1", "ｱ\ufffd")]
)
def test_a_line_of_iso_2022_jp_1_that_was_cut_short_does_not_spoil_the_next(cut, text):
    assert ISO_2022_JP_1.decode(cut + b"\r\nnext\n") == f"{text}\r\nnext\n"


@pytest.mark.parametrize("label", ["cp1252", "cp937"])
@given(st.data())
def test_a_long_packet_reads_as_its_bytes_do_one_by_one(label, draw):
    charset = lookup(label)
    data = charset.encode(LONG_OPENING) + draw.draw(mostly_valid(charset))
    assert decode_pieces(charset, [data]) == decode_pieces(charset, split(data, [7]))
