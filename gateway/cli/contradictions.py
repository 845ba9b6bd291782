"""Looks through a whole file for text that is clearly not in its supposed charset, before it is replaced.

    find_contradiction(BytesIO("Müller".encode()), lookup("cp1252"))    # "it is UTF-8 already"

Most charsets decode anything, so a wrong name or a second run would otherwise ruin a file without a fault.
Margins are in nats.
"""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import BinaryIO

from ..charsets import UTF_8, Charset, Faults, Policy, SingleByte, Unicode, marked_by_bom
from ..charsets.ascii import ASCII_BYTES, is_valid_utf8
from ..detection.doubt import find_utf8_record, looks_misread
from ..detection.labelled import TEXT_COST
from ..detection.prior import Label
from ..detection.ranking import rank
from ..detection.sample import sample
from ..detection.utf8 import is_utf8_record, utf8_margin
from ..model import text_cost
from ..stream.labels import SelfLabelled
from ..stream.options import DecodeOptions
from ..stream.stage import NO_HURRY, STEP, Stage, Untouched, drain
from ..stream.xml import Documents

#: A line of legacy text can be valid UTF-8 by chance. No two-character name in GBK gains this much by that.
UTF8_MARGIN = 5.0
#: Another charset must read this much better, and as prose: at no more than this cost for each byte.
OTHER_MARGIN = 20.0
PROSE_COST = 5.0
#: A detected charset whose reading is dearer than prose needs this confidence.
SURE = 0.99
#: How much is priced at once, and how many odd lines of each read are.
_SAMPLE = 256
_ODD_LINES = 8
_LINE = re.compile(rb"[^\0-\x08\n-\x1f]+")
#: As `cmd.exe` appends one to PowerShell's UTF-16.
_NARROW_LINE = re.compile(rb"\r\n(?<=[ -~]{2}..)", re.DOTALL)
_FIELDS_AS_LINES = bytes.maketrans(b",;\t", b"\n\n\n")
#: In a drawing one byte repeats, and in another charset that would read as a cheap letter.
_DRAWN_LINE = re.compile(rb"([\x80-\xff])\1{2,}")


def find_contradiction(file: BinaryIO, named: Charset) -> str | None:
    """What shows that `file` is not in `named`, in words."""
    opening = file.read(_SAMPLE)
    marked = marked_by_bom(opening)
    # `utf-16` and `utf-32` stand for both byte orders.
    if marked and not named.name.startswith(marked.name.rstrip("LBE")):
        return f"it starts with the BOM of {marked.name}"
    named = marked or named
    if named is not UTF_8 and named.keeps_ascii and _is_utf8(file):
        return "it is UTF-8 already"
    if (best := _better_charset(opening, named, is_opening=True)) and not best.keeps_ascii:
        return f"it reads as {best.name}"
    return None if named is UTF_8 else _find_other_charset(file, named, allows_utf8=False)


def find_doubt(file: BinaryIO, detected: Charset, decoding: DecodeOptions) -> str | None:
    """What shows that `detected` may not be the charset of all of `file`, in words.

    Detection is sure of the best among bad readings too, and notices a second charset some letters late.
    A file's own label is no guess, but it says nothing of what was appended.
    """
    stated = _stated_charsets(file, decoding.label)
    if detected in stated:
        return _find_other_charset(file, detected, allows_utf8=True, stated=stated)
    if detected.ascii_compatible:
        evidence = b"\n".join(next(filter(None, map(_legacy_lines, _reads(file, detected))), []))
        best = rank(evidence, decoding.candidates, opening=False, languages=decoding.languages)[0]
        if best.cost_per_byte > (TEXT_COST if best.confidence >= SURE else PROSE_COST):
            return "it does not read as text in that"
    return _find_other_charset(file, detected, allows_utf8=True)


def _stated_charsets(file: BinaryIO, first: Label | None) -> set[Charset]:
    """Those that its labels name. Joined documents may each have their own."""
    labels = {first}

    def note(label: Label | None, offset: int) -> Stage:
        labels.add(label)
        return Untouched()

    stages = (Documents(Untouched(), b"", UTF_8, note), SelfLabelled(Untouched(), UTF_8, note))
    file.seek(0)
    while first and (data := file.read(STEP)):
        for stage in stages:
            drain(stage, data, NO_HURRY)
    return {label.charset for label in labels if label}


def _reads(file: BinaryIO, charset: Charset) -> Iterator[bytes]:
    """Those that may say something of the charset, in whole lines where it has ASCII's."""
    file.seek(0)
    while data := file.read(STEP):
        if charset.ascii_compatible:
            data += file.readline(STEP)
        if not (charset.ascii_compatible and data.isascii()):
            yield data


def _find_other_charset(
    file: BinaryIO, charset: Charset, allows_utf8: bool, stated: Collection[Charset] = ()
) -> str | None:
    """The `stated` charsets are as good as `charset`."""
    seen = bytearray(ASCII_BYTES)
    for data in _reads(file, charset):
        if isinstance(charset, Unicode) and _NARROW_LINE.search(data):
            return f"before offset {file.tell()}, a line has one byte for each character"
        if not charset.ascii_compatible:  # It has no lines to go by. What was appended shows at the end.
            end = data[-_SAMPLE - len(data) % 4 :]
            other = _better_charset(data[:_SAMPLE], charset, True) or _better_charset(end, charset, True)
        elif not allows_utf8 and _has_utf8_field(data, charset):
            other = UTF_8
        else:
            samples = _samples(_legacy_lines(data), charset, seen)
            other = next(
                filter(None, (_better_than_all(each, stated or [charset]) for each in samples)), None
            )
        if other:
            return f"before offset {file.tell()}, some of it reads as {other.name}"
    return None


def _is_utf8(file: BinaryIO) -> bool:
    """Whether all of it is valid, and more than ASCII. So is every file that a first run has changed."""
    file.seek(0)
    decoder = UTF_8.decoder(Faults(Policy.CLOSE))
    is_ascii = True
    while not decoder.faults.stopped and (data := file.read(STEP)):
        is_ascii &= decoder.to_utf8(data).isascii()
    return not (is_ascii or decoder.faults.stopped or decoder.pending)


def _has_utf8_field(data: bytes, named: Charset) -> bool:
    if isinstance(named, SingleByte):  # In any other, too many short fields are valid by chance.
        data = data.translate(_FIELDS_AS_LINES)
    return find_utf8_record(data, at_record_start=True)[0] < len(data) and any(
        is_utf8_record(field, truncated=False) and utf8_margin(field, (named,), False)[0] >= UTF8_MARGIN
        for field in set(_LINE.findall(data))
    )


def _legacy_lines(data: bytes) -> list[bytes]:
    return [line for line in dict.fromkeys(_LINE.findall(data)) if not is_valid_utf8(line)]


def _samples(lines: list[bytes], charset: Charset, seen: bytearray) -> Iterator[bytes]:
    """All the lines, some that look odd, and each that has a byte which was not yet `seen`."""
    together = b"\n".join(lines)
    yield together
    if looks_misread(together, charset):
        yield from islice((line for line in lines if looks_misread(line, charset)), _ODD_LINES)
    for line in lines if together.translate(None, seen) else ():
        if new := line.translate(None, seen):
            seen.extend(set(new))
            yield line


def _better_than_all(data: bytes, charsets: Collection[Charset]) -> Charset | None:
    better = [_better_charset(data, charset, is_opening=False) for charset in charsets]
    return better[0] if all(better) else None


def _better_charset(data: bytes, named: Charset, is_opening: bool) -> Charset | None:
    """The charset in which a sample of `data` reads clearly better than in `named`, if there is one."""
    if not is_opening:
        data = sample(_DRAWN_LINE.sub(b"", data)).evidence
    best = rank(data, truncated=True, opening=is_opening)[0].charset
    own_text, other_text = (each.scan(data, False, Faults(), 0)[0] for each in (named, best))
    if own_text == other_text:
        return None
    cost = text_cost(other_text)
    return best if cost <= min(text_cost(own_text) - OTHER_MARGIN, PROSE_COST * len(data)) else None
