"""Whole mappings, against digests of the standard's indexes and against glibc's iconv."""

import hashlib
import json
import platform
import shutil
import subprocess
from functools import cache
from itertools import product
from pathlib import Path

import pytest

from gateway.charsets import lookup
from tests.charsets.standard import LEADS, meaning
from tests.wire_bytes import encode_character

needs_glibc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not shutil.which("iconv"), reason="glibc's iconv is not installed"
)
DIGESTS = json.loads(Path(__file__).with_name("digests.json").read_text())


def digest(pairs):
    listing = b"".join(sequence + text.encode() for sequence, text in sorted(pairs))
    return hashlib.sha256(listing).hexdigest()[:16]


@cache
def mapping(charset):
    """The text of every valid sequence."""
    leads, digits = LEADS[charset.name], range(0x30, 0x3A)
    sequences = [*product(set(range(0x80, 0x100)) - leads), *product(leads, range(0x30, 0x100))]
    if charset.name == "EUC-JP":
        sequences += product([0x8F], range(0xA1, 0xFF), range(0xA1, 0xFF))
    if charset.name in ("GBK", "gb18030"):
        sequences += product(range(0x81, 0x85), digits, leads, digits)
    return {bytes(sequence): text for sequence in sequences if (text := meaning(charset, sequence))}


@pytest.mark.parametrize("name", DIGESTS)
def test_every_sequence_decodes_as_the_index_says(name):
    assert digest(mapping(lookup(name)).items()) == DIGESTS[name]["decode"]


@pytest.mark.parametrize("name", DIGESTS)
def test_every_character_encodes_as_the_index_says(name):
    charset = lookup(name)
    characters = map(chr, [*range(0x80, 0xD800), *range(0xE000, 0x10000), *range(0x20000, 0x30000)])
    pairs = [(encode_character(charset, c), c) for c in characters]
    # The indexes leave out the four-byte sequences beyond the BMP, which are a formula.
    indexed = [(data, c) for data, c in pairs if data and (len(data) < 4 or c <= "\uffff")]
    assert digest(indexed) == DIGESTS[name]["encode"]


def iconv(data, source, target):
    """What glibc lacks is left out."""
    return subprocess.run(["iconv", "-c", "-f", source, "-t", target], input=data, capture_output=True).stdout


# For each charset: glibc's name, and how many sequences both know but the two standards map differently.
GLIBC = {
    "Shift_JIS": ("CP932", 0),
    "EUC-JP": ("EUC-JP-MS", 1),
    "GBK": ("GBK", 0),
    "Big5": ("BIG5-HKSCS", 11),
    "EUC-KR": ("CP949", 0),
    "KOI8-R": ("KOI8-R", 0),
    "IBM866": ("IBM866", 0),
    "cp437": ("IBM437", 0),
    **{f"windows-{n}": (f"CP{n}", 0) for n in (874, 1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257)},
    **{f"ISO-8859-{n}": (f"ISO-8859-{n}", 0) for n in (2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16)},
}


@needs_glibc
@pytest.mark.parametrize("name", GLIBC)
def test_glibc_agrees(name):
    charset, (theirs, known_differences) = lookup(name), GLIBC[name]
    ours = mapping(charset) if name in LEADS else {bytes([b]): charset.table[b] for b in range(0x80, 0x100)}
    ours = {sequence: text for sequence, text in ours.items() if len(sequence) < 4 and text != "\ufffd"}
    lines = b"".join(sequence + b"  \n" for sequence in ours)
    output = iconv(lines, theirs, "UTF-8")
    answers = zip(ours.values(), (line.rstrip(" ") for line in output.decode().split("\n")[:-1]), strict=True)
    # What glibc lacks it drops, or maps to a private-use character.
    shared = [
        (mine, answer) for mine, answer in answers if not (answer.isascii() or "\ue000" <= answer < "\uf900")
    ]
    assert len(shared) > 0.55 * len(ours)
    assert len([pair for pair in shared if pair[0] != pair[1]]) <= known_differences


# The bytes that glibc maps otherwise than IBM's tables in ICU do. It reads 290's kana as full-width ones,
# so that page is compared with the single bytes of its 930. It has 838 only with the euro, as 1160.
HOST_PAGES = {
    **dict.fromkeys([277, 280, 284, 297, 420, 1025, *range(1141, 1150)], b""),
    278: b"\x71\xe0",
    285: b"\xa1",
    290: b"\x0e\x0f",
    838: b"\xfe",
    870: b"\xb0",
    871: b"\x4a\xc0",
    1047: b"\x15\x25",
}


@needs_glibc
@pytest.mark.parametrize("number", HOST_PAGES)
def test_glibc_agrees_on_a_host_page(number):
    page = lookup(f"cp{number}")
    left_out = HOST_PAGES[number] + (b"\x45" if number == 420 else b"")  # glibc lacks this one
    data = bytes(byte for byte in range(256) if page.table[byte] != "\ufffd" and byte not in left_out)
    theirs = {290: "IBM930", 838: "IBM1160"}.get(number, f"IBM{number}")
    assert len(data) > 220
    assert page.decode(data) == iconv(data, theirs, "UTF-8").decode()


@needs_glibc
@pytest.mark.parametrize(
    ("label", "count"),
    [
        ("IBM930", 11635),
        ("IBM933", 10757),
        ("IBM935", 9356),
        ("IBM937", 20264),
        ("IBM939", 11635),
        ("IBM1390", 22102),
        ("IBM1399", 22102),
        ("ISO-2022-KR", 8226),
    ],
)
def test_glibc_agrees_on_a_shifted_charset_in_both_directions(label, count):
    charset = lookup(label)
    pairs = [bytes(pair) for pair in product(range(0x21, 0xFF), repeat=2) if charset.meaning(bytes(pair))]
    singles = bytes(byte for byte in range(256) if charset.meaning(bytes([byte])))
    data = charset.encode(" ") + singles + b"\x0e" + b"".join(pairs) + b"\x0f"
    text = charset.decode(data)
    assert len(pairs) == count
    assert text == iconv(data, label, "UTF-8").decode()
    # In 930 and 939, glibc writes these two with the bytes that it reads as ‾ and ¥.
    text = text.replace("~", "").replace("\\", "")
    assert charset.encode(text) == iconv(text.encode(), "UTF-8", label)


@needs_glibc
def test_glibc_agrees_on_euc_tw():
    charset = lookup("euc-tw")
    # Plane 1 has its hanzi from row C4, and the two differ over some signs before that.
    starts = [bytes([lead]) for lead in range(0xC4, 0xFF)]
    starts += [bytes([0x8E, plane, lead]) for plane in (0xA2, 0xA6) for lead in range(0xA1, 0xFF)]
    codes = [start + bytes([trail]) for start in starts for trail in range(0xA1, 0xFF)]
    data = b"".join(filter(charset.meaning, codes))
    text = charset.decode(data)
    assert len(text) == 5401 + 7650 + 6386
    assert text == iconv(data, "EUC-TW", "UTF-8").decode()
    assert charset.encode(text) == data


@pytest.mark.parametrize("name", ["Shift_JIS", "EUC-JP", "Big5-HKSCS", "EUC-KR"])
def test_what_decodes_encodes_back(name):
    charset = lookup(name)
    text = "".join(mapping(charset).values())
    assert charset.decode(charset.encode(text)) == text


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("cp273", b"\xbc", "¯"),
        ("cp424", b"\xb3\xbc", "•‾"),
        ("cp1026", b"\x9a", "₺"),
        ("cp875", b"\x3f\xdc\xe1\xec\xed\xfc\xfd", "\x1a" + "\ufffd" * 6),
    ],
)
def test_a_host_page_follows_icu_where_cpython_does_not(label, data, text):
    assert lookup(label).decode(data) == text
    assert lookup(label).count_faults(data, truncated=False) == text.count("\ufffd")
