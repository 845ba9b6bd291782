import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gateway
from gateway.charsets import Faults, Policy, lookup
from gateway.charsets.translit import near_spelling
from gateway.protocols import relay_class
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.protocols.test_astm import Link, frame
from tests.replay import packet_sizes, plan, replay, split
from tests.wire_bytes import encode_pieces

NEAR = {
    "Đặng Søren Straße": "Dang Soren Strasse",
    "„Ærø“ — l’aﬄux…": '"AEro" - l\'afflux...',
    "Ａ１\u2009kg\xad": "A1 kg",
    "x² ¾ ① H₂O": "x? ? ? H?O",
    "a≠b a≮b": "a!=b a?b",
    "й中，｜": "????",
}


@pytest.mark.parametrize("text", NEAR)
def test_near_spellings_keep_the_meaning(text):
    assert gateway.encode(text, "ascii", errors="translit").decode() == NEAR[text]


def test_a_stroke_is_no_accent():
    assert gateway.encode(unicodedata.normalize("NFD", "é≠"), "ascii", errors="translit") == b"e=?"


def test_no_spelling_has_a_usual_delimiter_or_a_control():
    written = set("".join(near_spelling(chr(code)) for code in range(0x80, sys.maxunicode // 8)))
    assert all(" " <= each <= "}" for each in written) and written.isdisjoint("|^~\\&,;")


@given(st.lists(st.sampled_from(["ж", "é", "e\u0301", "œ", "中"])), packet_sizes)
def test_any_split_gives_the_same_bytes_and_count(letters, sizes):
    faults, text = Faults(on_unencodable=Policy.TRANSLIT), "".join(letters)
    near = "".join({"ж": "ж", "œ": "oe", "中": "?"}.get(letter, "e") for letter in letters)
    assert encode_pieces(lookup("koi8-r"), split(text, sizes), faults) == near.encode("koi8-r")
    assert faults.unencodable == len(letters) - letters.count("ж")


@pytest.mark.parametrize(
    ("policy", "delimiters", "written"),
    [
        (Policy.TRANSLIT, "^~\\&", "-'"),
        (Policy.TRANSLIT, "-~\\&", "?'"),
        (Policy.ESCAPE, "^~\\&", r"\E\u2013\E\u2019"),
        (Policy.ESCAPE, "^\\!&", "?u2013?u2019"),
        (Policy.ESCAPE, "^~!&", r"\u2013\u2019"),
    ],
)
def test_no_stand_in_is_a_delimiter_of_its_hl7_message(policy, delimiters, written):
    block = f"\x0bMSH|{delimiters}|A\rNTE|1||–’\r\x1c\r".encode()
    dialogue = replay(relay_class("hl7"), plan(upstream="latin2", on_unencodable=policy), [(CLIENT, block)])
    assert re.search(b"NTE.1..(.*?)\r", dialogue.got(UPSTREAM))[1].decode() == written


@pytest.mark.parametrize(
    ("route", "header", "sent", "written"),
    [
        (plan(upstream="latin2", on_unencodable=Policy.TRANSLIT), b"H|\\^&\r", "≠–".encode(), b"!=-"),
        (plan(upstream="latin2", on_unencodable=Policy.TRANSLIT), b"H|\\!&|\r", "≠–".encode(), b"?-"),
        (plan(upstream="latin2", on_unencodable=Policy.ESCAPE), b"H|\\^&|\r", "–".encode(), b"?u2013"),
        (plan(upstream="latin2", on_unencodable=Policy.ESCAPE), b"H|@^&|\r", "–".encode(), b"\\u2013"),
        *(
            (plan(label, on_invalid=Policy.ESCAPE), b"H|\\^&|\r", b"a\\xab\xff", b"a\\xab?xff")
            for label in ("sjis", "utf-8", "cp1253")
        ),
    ],
    ids=range(7),
)
def test_nor_of_its_astm_transfer(route, header, sent, written):
    link = Link(route)
    link.deliver(frame(1, header))
    assert link.deliver(frame(2, b"C|1|%s\r" % sent))[0][1] == b"C|1|%s\r" % written
