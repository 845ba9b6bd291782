"""The lengths in a capture of datagrams stay true, whatever the datagrams are."""

from pathlib import Path

import pytest

TEXTS = ["<14>Смена открыта", "Смена закрыта\n", "17 чеков", "<14>Касса выключена"]
GZIP = b"\x1f\x8b\x08\0\xff\n\0"


def capture(texts, codec):
    datagrams = [text if isinstance(text, bytes) else text.encode(codec) for text in texts]
    return b"".join(b"%d %s" % (len(each), each) for each in datagrams)


@pytest.mark.parametrize(
    "texts", [TEXTS[:2], TEXTS[1:], TEXTS[:1] * 4000 + TEXTS], ids=["after syslog", "three", "late"]
)
def test_each_length_is_made_anew(convert, texts):
    legacy, modern = capture(texts, "cp1251"), capture(texts, "utf-8")
    assert convert("", legacy) == convert("--charset cp1251", legacy) == (0, modern, "")
    assert convert("--to cp1251", modern) == (0, legacy, "")


def test_one_datagram_is_known_by_the_name_of_its_file(convert):
    data = "6 чеков\n".encode("cp1251")
    Path("till.client").write_bytes(data)
    assert convert("--charset cp1251 till.client").output.decode() == "11 чеков\n"
    assert convert("--charset cp1251", data * 9).output.decode() == "6 чеков\n" * 9


@pytest.mark.parametrize("protocol", ["auto", "text", "syslog"])
@pytest.mark.parametrize("texts", [TEXTS, TEXTS[1:2]], ids=["several", "one"])
def test_a_route_that_receives_datagrams_says_that_they_are(convert, protocol, texts):
    Path("g.toml").write_text(f'[[route]]\nlisten = "udp://9000"\nprotocol = "{protocol}"\n')
    assert convert("--config g.toml", capture(texts, "cp1251")) == (0, capture(texts, "utf-8"), "")


def test_a_datagram_that_is_not_text_stays(convert):
    done = convert("--charset cp1251", capture([*TEXTS, GZIP, *TEXTS], "cp1251"))
    assert done[:2] == (0, capture([*TEXTS, GZIP, *TEXTS], "utf-8")) and "gzip" in done.errors


def test_a_capture_that_is_cut_short_stops_before_its_last_datagram(convert):
    assert convert("--charset cp1251", capture(TEXTS, "cp1251")[:-1])[:2] == (1, capture(TEXTS[:-1], "utf-8"))


@pytest.mark.parametrize("rest", ["<14>Касса\n17 чеков\n", "<14>Касса"])
def test_counted_syslog_may_go_on_with_no_counts(convert, rest):
    legacy, modern = (capture(TEXTS[:1] * 4000, codec) + rest.encode(codec) for codec in ("cp1251", "utf-8"))
    assert convert("--charset cp1251", legacy) == (0, modern, "")
    assert convert("--to cp1251", modern) == (0, legacy, "")


def test_other_datagrams_may_not(convert):
    done = convert("--charset cp1251", capture(TEXTS[:3] * 2000, "cp1251") + b"more\n")
    assert done.status == 1 and "does not start with its length" in done.errors


@pytest.mark.parametrize(
    ("peer", "due"),
    [("10.0.0.7", "11"), ("2001-db8-7", "11"), ("10.0.0.7-5041", "6"), ("2001-db8-7-50412", "6")],
)
def test_a_connections_line_may_start_with_its_own_length(convert, peer, due):
    name = f"tills_20270105T093012.418207Z_{peer}_0001.client"
    Path(name).write_bytes("6 чеков\n".encode("cp1251"))
    assert convert(f"--charset cp1251 {name}").output.decode() == f"{due} чеков\n"


def test_a_datagram_with_a_count_of_its_own_keeps_both_true(convert):
    legacy, modern = (capture([capture(TEXTS[:1], codec), *TEXTS], codec) for codec in ("cp1251", "utf-8"))
    assert convert("--charset cp1251", legacy) == (0, modern, "")
