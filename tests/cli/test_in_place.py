"""`--in-place` replaces a file only with what is sure to be its text."""

import os
from pathlib import Path

import pytest

FILLER = "17,bolt,M8,zinc\r\n" * 8000
GERMAN = "18,Schraubenzieher für Möbel,groß\r\n"
RUSSIAN = "19,Отвёртка для мебели,большая\r\n"


@pytest.mark.parametrize(
    ("text", "source", "target"),
    [
        (FILLER + GERMAN, "cp1252", "utf-8"),
        (FILLER + "£", "cp1252", "utf-8"),
        (FILLER + "20,目录\r\n21,螺丝刀，大号\r\n", "gbk", "utf-8"),
        ("20,ドライバー\r\n", "iso-2022-jp", "utf-8"),
        (FILLER, "utf-16be", "utf-8"),
        (FILLER, "cp500", "utf-8"),
        (RUSSIAN, "utf-16le", "cp1251"),
        (RUSSIAN, "cp866", "koi8-r"),
        (GERMAN, "utf-8", "utf-16be"),
        (FILLER, "utf-8", "cp037"),
    ],
    ids=range(10),
)
def test_a_second_run_changes_nothing(convert, text, source, target):
    command = f"--in-place --charset {source} --to {target}"
    assert convert(command, text.encode(source)) == (0, b"", "")
    assert Path("in").read_bytes() == text.encode(target)
    assert convert(f"{command} in").status == 1
    assert Path("in").read_bytes() == text.encode(target) and os.listdir() == ["in"]


def test_a_second_run_leaves_columns_alone(convert):
    rows = "".join(f"{number:04}Müller, Köln    \r\n" for number in range(22))
    assert convert("--in-place --framing fixed:22 --language de", rows.encode("cp1252")).status == 0
    assert "UTF-8 already" in convert("--in-place --framing fixed:22 in").errors
    assert Path("in").read_bytes() == rows.encode()


def test_utf8_that_is_only_a_guess_is_no_failure(convert):
    assert convert("--in-place", "үй\n".encode()).status == 0
    assert Path("in").read_bytes() == "үй\n".encode()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ((GERMAN + FILLER).encode("cp1252") + GERMAN.encode() + FILLER.encode(), "cp1252", "reads as UTF-8"),
        ((GERMAN * 9000).encode("cp1252") + RUSSIAN.encode("cp1251"), "cp1252", "reads as windows-1251"),
        (RUSSIAN.encode("koi8-r"), "cp437", "reads as KOI8"),
        (FILLER.encode("utf-16le") + b"17,bolt,M8,zinc\n" * 60, "utf-16le", "reads as UTF-8"),
        (GERMAN.encode("utf-16le"), "cp1252", "reads as UTF-16LE"),
        (GERMAN.encode("utf-32"), "utf-16", "BOM of UTF-32"),
        (FILLER.encode() + b"20,\xe8\r\n", "auto", "is a guess"),
        (FILLER.encode("cp500"), "auto", "is a guess"),
        (b"18,Sch\xe4fer," + "Düsseldorf\r\n".encode(), "cp1252", "reads as UTF-8"),
        (RUSSIAN.encode("cp1251") * 9 + RUSSIAN.encode("cp866"), "cp1251", "reads as IBM866"),
        (RUSSIAN.encode("cp1251") * 9 + RUSSIAN.encode("koi8-r"), "auto", "reads as windows-1251"),
        ((GERMAN * 9).encode("utf-16") + b"copied\r\n", "auto", "one byte for each character"),
    ],
    ids=range(12),
)
def test_a_doubt_anywhere_leaves_the_file_unless_it_is_overruled(convert, data, options, words):
    done = convert(f"--in-place --charset {options}", data)
    assert (done.status, Path("in").read_bytes()) == (1, data) and words in done.errors
    assert convert(f"--in-place --charset {options} --protocol text in").status == 0
    assert Path("in").read_bytes() != data


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ((GERMAN * 9 + "19,Möbel für 5 € in Köln\r\n").encode("cp1252"), "--charset iso-8859-15", "U+0080"),
        (GERMAN.encode("cp1252") * 9 + "Müller,".encode() + GERMAN.encode("cp1252"), "", "reads as UTF-8"),
    ],
    ids=["a Windows sign under ISO 8859", "a field of UTF-8 in a detected line"],
)
def test_so_does_a_small_part_that_would_be_garbled(convert, data, options, words):
    done = convert(f"--in-place {options}", data)
    assert done.status == 1 and words in done.errors and Path("in").read_bytes() == data


def test_the_best_of_bad_readings_is_a_guess(convert):
    data = "주문하신 상품이 어제 발송되었습니다\n".encode("cp949")
    done = convert("--in-place --charset cp1252,cp1250", data)
    assert (done.status, Path("in").read_bytes()) == (1, data) and "does not read as text" in done.errors


def test_lines_of_utf8_among_detected_ones_are_no_doubt(convert):
    assert convert("--in-place", RUSSIAN.encode("koi8-r") + GERMAN.encode()) == (0, b"", "")
    assert Path("in").read_bytes() == (RUSSIAN + GERMAN).encode()


@pytest.mark.parametrize(
    ("text", "codec"),
    [("\x1b[1m " + "▄" * 70 + "\r\n╔══╗ ░▒▓█\r\n", "cp437"), ("\ufeff" + RUSSIAN, "utf-16be")],
    ids=["a drawing", "the other byte order"],
)
def test_what_only_looks_like_a_contradiction_is_converted(convert, text, codec):
    assert convert(f"--in-place --charset {codec.removesuffix('be')}", text.encode(codec)) == (0, b"", "")
    assert Path("in").read_bytes() == text.removeprefix("\ufeff").encode()


@pytest.mark.parametrize(
    ("text", "options"),
    [(FILLER, "--charset gbk"), (RUSSIAN, ""), ("\ufeffa", "--to utf-8-sig")],
    ids=range(3),
)
def test_a_file_that_would_not_change_stays_the_same_file(convert, text, options):
    Path("in").write_bytes(text.encode())
    os.link("in", "link")
    assert convert(f"--in-place {options} in") == (0, b"", "")
    assert os.path.samefile("in", "link") and sorted(os.listdir()) == ["in", "link"]


@pytest.mark.parametrize("head", ['<?xml version="1.0" encoding="{}"?>', "# coding: {}", "<meta charset={}>"])
def test_a_label_does_not_vouch_for_what_was_appended(convert, head):
    text = f"{head}\r\n{GERMAN * 90}"
    data = text.format("cp1252").encode("cp1252")
    done = convert("--in-place", data + RUSSIAN.encode("cp1251"))
    assert (done.status, Path("in").read_bytes()) == (1, data + RUSSIAN.encode("cp1251"))
    assert "reads as windows-1251" in done.errors
    assert (
        convert("--in-place", data) == (0, b"", "")
        and Path("in").read_bytes() == text.format("utf-8").encode()
    )


def test_joined_documents_may_each_have_their_own_charset(convert):
    document = '<?xml version="1.0" encoding="{}"?><a>{}</a>\n'
    parts = [("cp1252", GERMAN), ("koi8-r", RUSSIAN), ("cp1251", RUSSIAN)] * 3
    assert (
        convert("--in-place", b"".join(document.format(*part).encode(part[0]) for part in parts)).status == 0
    )
    assert Path("in").read_bytes().decode() == "".join(document.format("utf-8", text) for _, text in parts)


def test_a_default_label_that_stands_for_want_of_a_better_reading_is_a_guess(convert):
    data = "# coding: latin-1\nну\n".encode("koi8-r")
    done = convert("--in-place", data)
    assert (done.status, Path("in").read_bytes()) == (1, data) and "is a guess" in done.errors


@pytest.mark.parametrize(("options", "charset"), [("", "utf-8"), ("--charset auto --to utf-16", "utf-16le")])
def test_a_file_that_stays_in_its_charset_keeps_its_bom(convert, options, charset):
    data = f"\ufeff{GERMAN}".encode(charset)
    assert convert(f"--in-place {options}", data).status == 0
    assert Path("in").read_bytes() == data
