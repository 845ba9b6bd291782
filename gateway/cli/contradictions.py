"""Looks through a whole file for text that is clearly not in the named charset, before it is replaced.

    find_contradiction(BytesIO("Müller".encode()), lookup("cp1252"))    # "it is UTF-8 already"

Most charsets decode anything, so a wrong name or a second run would otherwise ruin a file without a fault.
Margins are in nats.
"""

import re
from itertools import islice
from typing import BinaryIO

from ..charsets import UTF_8, Charset, Faults, Policy, marked_by_bom
from ..detection.doubt import find_utf8_record, looks_misread
from ..detection.ranking import rank
from ..detection.sample import sample
from ..detection.utf8 import is_utf8_record, utf8_margin
from ..model import text_cost
from ..stream.stage import STEP

#: A line of legacy text can be valid UTF-8 by chance. No two-character name in GBK gains this much by that.
UTF8_MARGIN = 5.0
#: Another charset must read this much better, and as prose: at no more than this cost for each byte.
OTHER_MARGIN = 20.0
PROSE_COST = 5.0
#: How much is priced at once, and how many odd lines of each read are.
_SAMPLE = 256
_ODD_LINES = 8
_LINE = re.compile(rb"[^\0-\x08\n-\x1f]+")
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

    file.seek(0)
    while named is not UTF_8 and (data := file.read(STEP)):
        if named.ascii_compatible:
            other = _other_in_lines(data + file.readline(STEP), named)
        else:  # It has no lines to go by until it is decoded. What was appended shows at the end.
            end = data[-_SAMPLE - len(data) % 4 :]
            other = _better_charset(data[:_SAMPLE], named, True) or _better_charset(end, named, True)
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


def _other_in_lines(data: bytes, named: Charset) -> Charset | None:
    if data.isascii():
        return None
    lines = [line for line in dict.fromkeys(_LINE.findall(data)) if not line.isascii()]
    if find_utf8_record(data, at_record_start=True)[0] < len(data):
        for line in lines:
            if is_utf8_record(line, truncated=False) and utf8_margin(line, (named,), False)[0] >= UTF8_MARGIN:
                return UTF_8
    samples = [b"\n".join(lines)]
    if looks_misread(samples[0], named):
        samples += islice((line for line in lines if looks_misread(line, named)), _ODD_LINES)
    return next(filter(None, (_better_charset(each, named, False) for each in samples)), None)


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
