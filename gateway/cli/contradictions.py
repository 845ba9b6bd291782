"""Looks through a whole file for text that is clearly not in its supposed charset, before it is replaced.

Most charsets decode anything, so a wrong name or a second run would otherwise ruin a file without a fault.
`--protocol text` turns the checks off. Margins are in nats.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

from ..charsets import UTF_8, Charset, Faults, Policy, SingleByte, Unicode, marked_by_bom
from ..charsets.ascii import ASCII_BYTES, is_valid_utf8
from ..detection.declarations import IN_PLAIN_TEXT
from ..detection.doubt import find_utf8_record, looks_misread
from ..detection.labelled import TEXT_COST
from ..detection.prior import STREAM, Label
from ..detection.ranking import rank
from ..detection.sample import sample
from ..detection.utf8 import is_utf8_record, utf8_margin
from ..model import text_cost
from ..protocols.text import TextRelay
from ..stream.labels import Relabelling
from ..stream.options import DecodeOptions
from ..stream.stage import NO_HURRY, STEP, Stage, Untouched, drain
from ..stream.xml import Documents
from .conversion import AS_TEXT, Conversion, Plan, Refused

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
_IF_IN_BYTES = "if its columns still count bytes, give --charset utf-8"
_LINE = re.compile(rb"[^\0-\x08\n-\x1f]+")
_FIELDS_AS_LINES = bytes.maketrans(b",;\t", b"\n\n\n")
_C1_CONTROL = re.compile("[\x80-\x9f]")
#: In a drawing one byte repeats, and in another charset that would read as a cheap letter.
_DRAWN_LINE = re.compile(rb"([\x80-\xff])\1{2,}")


def check_named(name: str, plan: Plan) -> None:
    """Raises Refused if the file contradicts `--charset`, or is what a first run has made of its columns."""
    if plan.relay_name == "text":
        return
    named, framing = plan.options.decoding.charset, plan.options.framing
    with open(name, "rb") as file:
        if named and (found := _find_contradiction(file, named, plan.options.decoding)):
            raise Refused(f"left as it is, since it is not {named.name}: {found}; {AS_TEXT}")
        if not named and framing and framing.widths and _is_utf8(file):
            raise Refused(f"left as it is, since it is UTF-8 already; {_IF_IN_BYTES}")


def check_detected(name: str, conversion: Conversion) -> None:
    """Raises Refused if the file may well have been misread."""
    plan = conversion.plan
    if plan.relay_name == "text":
        return
    stats = conversion.passes[0].stats
    decoding = plan.options.decoding
    is_one_text = isinstance(conversion.passes[0].relay, TextRelay) and decoding.scope is STREAM
    last = next((each for each in (stats.charset, *reversed(stats.detected)) if each is not UTF_8), None)
    if last and is_one_text and not decoding.charset:
        with open(name, "rb") as file:
            if found := _find_doubt(file, last, decoding):
                raise Refused(f"left as it is, since it may not all be {last.name}: {found}; {AS_TEXT}")
    # A wide charset is chosen by the opening alone, and the host pages differ in a few signs or a script.
    is_host_page = any(not (each.keeps_ascii or isinstance(each, Unicode)) for each in stats.detected)
    comes_to_no_harm = stats.charset is UTF_8 and plan.target is UTF_8 and len(stats.detected) < 2
    if stats.charset and (is_host_page or (stats.uncertain and not comes_to_no_harm)):
        raise Refused(
            f"left as it is, since {stats.charset.name} is a guess; name the charset with --charset"
        )


def _find_contradiction(file: BinaryIO, named: Charset, decoding: DecodeOptions) -> str | None:
    """What shows that `file` is not in `named`, in words."""
    opening = file.read(_SAMPLE)
    marked = marked_by_bom(opening)
    # `utf-16` and `utf-32` stand for both byte orders.
    if marked and not named.name.startswith(marked.name.rstrip("LBE")):
        return f"it starts with the BOM of {marked.name}"
    named = marked or named
    if named is not UTF_8 and named.keeps_ascii and _is_utf8(file):
        return "it is UTF-8 already"
    if (best := _better_charset([opening], {named}, are_openings=True)) and not best.keeps_ascii:
        return f"it reads as {best.name}"
    return None if named is UTF_8 else _find_other_charset(file, named, {named}, decoding)


def _find_doubt(file: BinaryIO, detected: Charset, decoding: DecodeOptions) -> str | None:
    """What shows that `detected` may not be the charset of all of `file`, in words.

    Detection is sure of the best among bad readings too, and notices a second charset some letters late.
    A file's own label is no guess, but it says nothing of what was appended.
    """
    stated = _stated_charsets(file, decoding.label)
    if detected not in stated and detected.ascii_compatible:
        evidence = b"\n".join(next(filter(None, map(_legacy_lines, _reads(file, detected))), []))
        best = rank(evidence, decoding.candidates, opening=False, languages=decoding.languages)[0]
        if best.cost_per_byte > (TEXT_COST if best.confidence >= SURE else PROSE_COST):
            return "it does not read as text in that"
    return _find_other_charset(file, detected, stated if detected in stated else {detected}, decoding)


def _stated_charsets(file: BinaryIO, first: Label | None) -> set[Charset]:
    """Those that its labels name. Joined documents may each have their own."""
    labels = {first}

    def note(label: Label | None, offset: int) -> Stage:
        labels.add(label)
        return Untouched()

    stage = Relabelling(Untouched(), Documents(IN_PLAIN_TEXT, is_utf8=False, before=b""), UTF_8, note)
    file.seek(0)
    while first and (data := file.read(STEP)):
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
    file: BinaryIO, charset: Charset, own: set[Charset], decoding: DecodeOptions
) -> str | None:
    """`charset` is one of the file's `own`, and the others are as good."""
    seen = bytearray(ASCII_BYTES)
    for data in _reads(file, charset):
        if charset.ascii_compatible:
            lines = _legacy_lines(data)
            other = _better_charset(_samples(lines, charset, seen), own, are_openings=False)
            # Detection passes a whole line of UTF-8, but only repair mends a part of one.
            if decoding.charset or not decoding.repair:
                misread = data if decoding.charset else b"\n".join(lines)
                other = UTF_8 if _has_utf8_field(misread, charset) else other
        else:  # It has no lines to go by. What was appended shows at the end.
            ends = (data[:_SAMPLE], data[-_SAMPLE - len(data) % 4 :])
            other = _better_charset(ends, {charset}, are_openings=True)
        if other:
            return f"before offset {file.tell()}, some of it reads as {other.name}"
    # A part of ISO 8859 has these where a Windows page has its quotation marks, which cost the model little.
    used = charset.decode(bytes(seen[len(ASCII_BYTES) :])) if isinstance(charset, SingleByte) else ""
    control = _C1_CONTROL.search(used) if len(own) == 1 else None
    return f"some of it would become the control character U+{ord(control[0]):04X}" if control else None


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


def _better_charset(samples: Iterable[bytes], own: set[Charset], are_openings: bool) -> Charset | None:
    """A charset in which one of the samples reads clearly better than in any of its `own`."""
    for data in samples:
        data = data if are_openings else sample(_DRAWN_LINE.sub(b"", data)).evidence
        best = rank(data, truncated=True, opening=are_openings)[0].charset
        text, *own_texts = (each.scan(data, False, Faults(), 0)[0] for each in (best, *own))
        if text in own_texts:
            continue
        if text_cost(text) <= min(min(map(text_cost, own_texts)) - OTHER_MARGIN, PROSE_COST * len(data)):
            return best
    return None
