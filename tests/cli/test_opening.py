"""A pipe may pause anywhere, and no label is left false."""

import argparse
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.cli import convert
from gateway.cli.conversion import Refused
from gateway.cli.opening import FittedConversion
from gateway.cli.plans import plan_from
from tests.process import COMMAND, PATIENCE, ROOT
from tests.replay import packet_sizes, split

HL7 = "MSH|^~\\&|A||||||ADT^A01|1|P|2.5||||||{}\rPID|1||7||Jaroš\r"
#: Each file, its label in ISO-8859-2, and its label in UTF-8.
FILES = [
    (HL7, "8859/2", "UNICODE UTF-8"),
    ("\r\nFHS|^~\\&|A\r" + HL7, "8859/2", "UNICODE UTF-8"),
    (f"\x0b{HL7}\x1c\r", "8859/2", "UNICODE UTF-8"),
    ('<?xml version="1.0" encoding="{}"?><n>Jaroš</n>', "ISO-8859-2", "utf-8"),
    ("<!-- saved -->\n<html><title>š</title><meta charset={}><body>š", "iso-8859-2", "utf-8"),
    ('@charset "{}"; /* š */', "ISO-8859-2", "utf-8"),
    ("#!/bin/python\n# coding: {}\nname = 'š'\n", "ISO-8859-2", "utf-8"),
    ('msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={}\\n"\n# š\n', "ISO-8859-2", "utf-8"),
    ("BEGIN:VCARD\r\nN;CHARSET={}:š\r\nEND:VCARD\r\n", "ISO-8859-2", "UTF-8"),
    ("OFXHEADER:100\r\nENCODING:{}\r\n\r\n<OFX>š", "USASCII\r\nCHARSET:ISO-8859-2", "UTF-8\r\nCHARSET:NONE"),
]


def with_pauses(options, pieces):
    """The output after each piece and the pause that follows it, and then after the end."""
    parser = argparse.ArgumentParser()
    convert.add_arguments(parser)
    fitted = FittedConversion(plan_from(parser.parse_args(options.split())), "-")
    outputs, now = [], 0.0
    for piece in pieces:
        outputs.append(fitted.convert(piece, now, False))
        while deadline := fitted.conversion.deadline:
            now = deadline
            outputs[-1] += fitted.convert(b"", now, False)
        if fitted.conversion.stopped:
            raise Refused
    outputs.append(fitted.convert(b"", now, True))
    if fitted.conversion.stopped:
        raise Refused
    return outputs


def forms(file):
    text, legacy, modern = file
    return text.format(legacy).encode("iso8859-2"), text.format(modern).encode()


@pytest.mark.parametrize("file", FILES, ids=range(len(FILES)))
def test_one_pause_at_any_byte_changes_nothing(file):
    legacy, modern = forms(file)
    for options, data, due in (("", legacy, modern), ("--to latin2", modern, legacy)):
        for at in range(1, len(data)):
            assert b"".join(with_pauses(options, [data[:at], data[at:]])) == due, at


@given(st.sampled_from(FILES), st.sampled_from(["", "--charset cp1252", "--to latin2"]), packet_sizes)
def test_nor_do_many(file, options, sizes):
    data, due = forms(file)[:: -1 if "--to" in options else 1]
    assert b"".join(with_pauses(options, split(data, sizes))) == due


@pytest.mark.parametrize(
    "pieces",
    [
        [b"{\\r", b"tf1\\ansi caf\xe9 au lait}"],
        [b"From: a@shop.test\r\n", b"MIME-Version: 1.0\r\n\r\ncaf\xe9 au lait\r\n"],
        [b"Subject: caf\xe9 au lait\r\n", b"MIME-Version: 1.0\r\n"],
        [b"From: a@shop.test\n", b"Content-Type: text/plain; charset=latin1\n\ncaf\xe9 au lait\n"],
        [b"# caf\xe9 au lait\n", b"# coding: koi8-r\n"],
    ],
    ids=["rtf", "mail", "mail that has changed", "old mail", "a late label"],
)
def test_what_cannot_be_made_true_is_refused(pieces):
    with pytest.raises(Refused):
        with_pauses("", pieces)


def test_a_count_that_left_before_a_pause_is_never_false():
    with pytest.raises(Refused):
        with_pauses("--to gbk", [b"7", " <14>中".encode()])


@pytest.mark.parametrize(
    "line", ["Смена закрыта\n", "# Смена закрыта\n", "Level: 3\n", "<b>Смена закрыта</b>\n"]
)
def test_the_lines_of_a_log_do_not_wait(line):
    assert with_pauses("", [line.encode("cp1251")] * 3) == [line.encode()] * 3 + [b""]


def test_a_real_pipe_may_pause_inside_msh():
    legacy, modern = forms(FILES[0])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, "convert"], cwd=ROOT, **pipes) as process:
        process.stdin.write(legacy[:2])
        early = process.stdout.read(2)
        time.sleep(0.3)
        assert early + process.communicate(legacy[2:], PATIENCE)[0] == modern and process.returncode == 0


def test_a_text_that_mentions_a_segment_loads_neither_hl7_nor_the_model():
    command = [sys.executable, "-X", "importtime", "-m", "gateway", "convert", "--charset", "gbk"]
    done = subprocess.run(command, cwd=ROOT, input=b"See the FHS.\n", capture_output=True, check=True)
    assert done.stdout == b"See the FHS.\n" and b"gateway.charsets" in done.stderr
    assert b"hl7" not in done.stderr and b"gateway.model" not in done.stderr


@pytest.mark.parametrize("file", FILES[3:], ids=range(3, len(FILES)))
@given(packet_sizes)
def test_protocol_text_keeps_every_label_but_hl7s_true(file, sizes):
    legacy, modern = forms(file)
    for options, data, due in (("--charset latin2", legacy, modern), ("--to latin2", modern, legacy)):
        assert b"".join(with_pauses(f"--protocol text {options}", split(data, sizes))) == due


@pytest.mark.parametrize(
    ("charset", "text"), [("utf-8", "Gebäude Nord"), ("utf-8", "Встреча"), ("cp932", "本社の会議室です")]
)
def test_a_calendar_keeps_a_character_that_its_fold_parts(convert, charset, text):
    calendar = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nSUMMARY:%s\r\nEND:VCALENDAR\r\n"
    value = text.encode(charset)
    cut = next(at for at, byte in enumerate(value, 1) if byte > 0x7F)
    folded = calendar % (value[:cut] + b"\r\n " + value[cut:])
    assert convert("", folded) == (0, calendar % text.encode(), "")


def test_a_fault_in_a_calendar_is_placed_by_the_bytes_that_were_read(convert):
    folded = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\n" + b"SUMMARY:\x96\r\n \x7b\r\n" * 20 + b"X:\xff\xff\r\n"
    errors = convert("--charset sjis", folded).errors
    assert f"before offset {len(folded)}" in errors
