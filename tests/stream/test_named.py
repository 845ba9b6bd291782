import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import UTF_8, lookup
from gateway.stream.encoding import EncodeBack
from gateway.stream.named import Named
from gateway.stream.stage import NO_HURRY, Untouched, drain
from gateway.telemetry.stats import Stats
from tests.replay import packet_sizes, split

UTFS = ["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"]


def fed(stage, data):
    return drain(stage, data, NO_HURRY)


def through(stage, pieces):
    return b"".join(fed(stage, piece) for piece in pieces) + drain(stage, b"")


class Legacy(Untouched):
    """Stands for the stage of the other direction, whose charset a test can set."""

    charset = None


@given(st.sampled_from(UTFS), st.sampled_from(UTFS), st.text(st.characters(codec="utf-8")), packet_sizes)
def test_under_a_utf_label_a_bom_picks_the_encoding_and_is_dropped(label, actual, text, sizes):
    stage = Named(lookup(label), Stats())
    assert through(stage, split(f"\ufeff.{text}".encode(actual), sizes)).decode() == f".{text}"
    assert stage.charset is lookup(actual)


def test_a_legacy_label_means_exactly_that_charset():
    assert through(Named(lookup("latin1"), Stats()), [UTF_8.bom]).decode() == "ï»¿"


def test_the_offset_of_a_fault_counts_the_bom():
    stats = Stats()
    through(Named(UTF_8, stats), [UTF_8.bom + b"a\xff"])
    assert stats.first_invalid == ("UTF-8", 4, b"\xff")


@given(packet_sizes)
def test_the_way_back_drops_a_leading_bom_only(sizes):
    back = EncodeBack(Named(lookup("gbk"), Stats()), Stats())
    assert through(back, split("\ufeff中\ufeff".encode(), sizes)) == b"\xd6\xd0?"


def test_the_way_back_starts_to_encode_between_characters():
    legacy, stats, data = Legacy(), Stats(), "中文".encode()
    back = EncodeBack(legacy, stats)
    passed = fed(back, data[:1])
    legacy.charset = lookup("gbk")
    assert passed + through(back, split(data[1:], [1])) == "中".encode() + "文".encode("gbk")
    assert stats.invalid == 0


@pytest.mark.parametrize(("second", "expected"), [("utf-8", "\x1b(B本".encode()), (None, b"K\\\x1b(B")])
def test_the_way_back_follows_a_change_of_charset(second, expected):
    legacy = Legacy()
    legacy.charset = lookup("iso-2022-jp")
    back = EncodeBack(legacy, Stats())
    assert fed(back, "日".encode()) == b"\x1b$BF|"
    legacy.charset = second and lookup(second)
    assert through(back, ["本".encode()]) == expected
