"""Lines of a calendar or a vCard that are folded inside a character."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.stream.folds import Unfolding, may_fold_characters
from gateway.stream.stage import END, FLUSH, NO_HURRY, drain
from tests.replay import split

FOLDS = st.sampled_from([b"", b"\r\n ", b"\n\t"])
SIZES = st.lists(st.integers(1, 9), min_size=1)
URGENCIES = st.sampled_from([NO_HURRY, FLUSH])


def unfolded(data, sizes, urgency):
    stage = Unfolding()
    return b"".join(stage.feed(piece, urgency) for piece in split(data, sizes)) + stage.feed(b"", END)


@given(st.lists(st.binary(max_size=3) | FOLDS | st.just("中".encode())), SIZES, URGENCIES)
def test_any_split_or_pause_gives_the_same_bytes(parts, sizes, urgency):
    data = b"".join(parts)
    assert unfolded(data, sizes, urgency) == drain(Unfolding(), data)


@pytest.mark.parametrize("codec", ["utf-8", "gb18030"])
@given(st.text("a1 打印机€ß😀"), st.integers(4, 9), FOLDS, SIZES, URGENCIES)
def test_no_character_is_left_in_two_lines(codec, text, width, fold, sizes, urgency):
    text = "纸" + text
    folded = fold.join(split(text.encode(codec), [width]))
    lines = unfolded(folded, sizes, urgency).decode(codec)
    assert lines.replace(fold.decode(), "") == text


def test_a_card_of_the_old_version_keeps_its_spaces_beside_a_new_one():
    old = "BEGIN:VCARD\r\nVERSION:2.1\r\nNOTE:до\r\n обеда\r\nEND:VCARD\r\n".encode("cp1251")
    new = old.replace(b"2.1", b"3.0")
    assert may_fold_characters(new)
    assert not any(map(may_fold_characters, [old, old + new, new + old]))
