import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, ISO_2022_JP, Faults, MultiByte, Policy, lookup
from tests.charsets import standard
from tests.replay import packet_sizes, split
from tests.wire_bytes import decode_pieces, mostly_valid

every_charset = pytest.mark.parametrize("charset", CHARSETS, ids=str)


@every_charset
@given(st.data(), packet_sizes, st.sampled_from(Policy))
def test_any_split_gives_the_same_valid_utf8_and_the_same_faults(charset, draw, sizes, policy):
    data = draw.draw(mostly_valid(charset))
    outcomes = set()
    for pieces in ([data], split(data, [1]), split(data, sizes)):
        faults = Faults(policy)
        text = decode_pieces(charset, pieces, faults).decode()
        outcomes.add((text, faults.invalid, faults.first_invalid, faults.stopped))
    assert len(outcomes) == 1


@pytest.mark.parametrize("charset", [c for c in CHARSETS if isinstance(c, MultiByte)], ids=str)
@given(st.data(), st.sampled_from([1, 40]))
def test_multi_byte_errors_are_the_standards(charset, draw, repeats):
    data = draw.draw(mostly_valid(charset)) * repeats  # many errors take another path than few
    assert charset.decode(data) == standard.decode(charset, data)


@given(mostly_valid(ISO_2022_JP))
def test_iso_2022_jp_is_the_standards(data):
    assert ISO_2022_JP.decode(data) == standard.decode_iso_2022_jp(lookup("euc-jp"), data)


@pytest.mark.parametrize(
    "label", ["utf-8", "utf-16le", "utf-32be", "sjis", "euc-jp", "gbk", "big5", "cp1253", "iso-2022-jp"]
)
@given(st.data())
def test_the_policies_agree_on_what_is_invalid(label, draw):
    charset = lookup(label)
    data = draw.draw(mostly_valid(charset))
    faults = {policy: Faults(policy) for policy in Policy}
    replaced, escaped, closed = (decode_pieces(charset, [data], faults[p]).decode() for p in Policy)
    marker = "(?:\ufffd|" + r"(?:\\x[0-9a-f]{2}){1,4})"
    assert re.fullmatch(marker.join(map(re.escape, replaced.split("\ufffd"))), escaped)
    assert (
        faults[Policy.REPLACE].invalid
        == faults[Policy.ESCAPE].invalid
        == replaced.count("\ufffd") - escaped.count("\ufffd")
    )
    if first := faults[Policy.CLOSE].first_invalid:
        assert data[first.offset :].startswith(first.data)
        assert closed == charset.decode(data[: first.offset])
    else:
        assert closed == replaced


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


@every_charset
@given(st.data())
def test_a_whole_character_never_waits(charset, draw):
    data = draw.draw(mostly_valid(charset)) + charset.encode("\n")
    decoder = charset.decoder(Faults())
    decoder.decode(data)
    assert len(decoder.pending) <= 3
    assert not (charset.ascii_compatible and decoder.pending)
