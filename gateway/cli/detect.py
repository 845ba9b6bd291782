"""Show the likeliest charsets of files, or of standard input.

It reads the first MiB of each file. Each line shows a charset, the chance that it gives the right text,
and a preview. It also points out binary files, and mojibake that `convert --repair` can fix.

examples:
  utf8-gateway detect capture.bin
  utf8-gateway detect --language pl names.csv
  utf8-gateway detect --json logs/*.txt
"""

import argparse
import json
from typing import BinaryIO, TypedDict

from ..charsets import UTF_8, lookup
from ..charsets.ascii import ESCAPE, is_valid_utf8
from ..config.settings import ROUTE_OPTIONS, Route
from ..config.sources import parse_value
from ..detection.guess import Guess
from ..detection.mixed import larger_part
from ..detection.ranking import rank
from ..guard.watch import Sign
from ..repair.repairer import Diagnosis, diagnose
from ..telemetry.errors import cause_of
from ..telemetry.logs import printable
from .conversion import Plan, advice_for
from .opening import OPENING, FittedConversion, NotText
from .options import add_flags
from .reading import input_names, open_input, shown_name, tell

_LANGUAGE = ROUTE_OPTIONS["language"]

MAX_READ = 1 << 20
#: A first telling byte that is this near the end of a read is judged with the next read.
LOOKAHEAD = 4 << 10
#: An endless pipe gets its answer after so much plain ASCII.
MAX_SKIPPED = 1 << 30
#: Readings in a report.
MAX_SHOWN = 5
#: The characters in a preview, and how many of them may come before the place of interest.
PREVIEW = 48
BEFORE_DIFFERENCE = 16


class Candidate(TypedDict):
    charset: str
    confidence: float
    preview: str
    #: Other charsets that give the same text.
    same_text: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the input (default: standard input)")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each file")
    add_flags(parser, {"language": "detection"}, [_LANGUAGE])


def run(arguments: argparse.Namespace) -> int:
    languages = () if arguments.language is None else parse_value(_LANGUAGE, "--language", arguments.language)
    status = 0
    for name in input_names(arguments.files):
        try:
            with open_input(name) as file:
                opening = file.read(MAX_READ)
                data, truncated = _find_evidence(opening, file)
        except OSError as error:  # A wildcard matches folders too.
            tell(name, cause_of(error))
            status = 1
            continue
        sign = _find_sign(name, opening, languages)
        is_binary = sign is not None and sign.is_binary
        part = None if is_binary else larger_part(data, truncated)
        data = part or data
        found = [] if is_binary else candidates(data, truncated, languages)
        damage = diagnose((lookup(found[0]["charset"]) or UTF_8).decode(data)) if found else None
        if arguments.json:
            best = {key: found[0].get(key) if found else None for key in ("charset", "confidence")}
            rest = {"repair": damage and damage._asdict(), "binary": is_binary, "seen": sign and sign.seen}
            print(json.dumps({"file": name, **best, "candidates": found, "mixed": bool(part), **rest}))
        elif sign and is_binary:
            print(f"{shown_name(name)}: binary")
            print(f"  It is not text but {sign.seen.removesuffix(', which is binary')}.")
        else:
            print(f"{shown_name(name)}: {found[0]['charset']}")
            _print_readings(data, found, damage, sign)
            if part:
                print("  It has both UTF-8 and legacy lines. With no --charset, convert reads each as it is.")
    return status


def _find_evidence(data: bytes, file: BinaryIO) -> tuple[bytes, bool]:
    """Read on past plain ASCII, which shows nothing. Returns what to judge, and whether more may follow."""
    truncated = len(data) == MAX_READ
    for _ in range(MAX_SKIPPED // MAX_READ):
        start = data[:-LOOKAHEAD]
        if not (truncated and start.isascii()) or 0 in start or (ESCAPE in start and b"\x1b$" in start):
            break
        more = file.read(MAX_READ)
        truncated = len(more) == MAX_READ
        data = data[-2 * LOOKAHEAD :] + more
    return data, truncated


def _find_sign(name: str, data: bytes, languages: tuple[str, ...]) -> Sign | None:
    """What `convert` would refuse the file for."""
    plan = Plan("auto", Route(client_charset=(), language=languages).options)
    try:
        FittedConversion(plan, name).convert(data[:OPENING], 0.0, len(data) <= OPENING)
    except NotText as refused:
        return refused.sign
    return None


def _print_readings(data: bytes, found: list[Candidate], damage: Diagnosis | None, sign: Sign | None) -> None:
    for entry in found:
        also = f"  (also {', '.join(entry['same_text'][:3])})" if entry["same_text"] else ""
        print(f"  {entry['confidence']:6.1%}  {entry['charset']:14}  {printable(entry['preview'])}{also}")
    if found[0]["charset"] != UTF_8.name and not data.isascii() and is_valid_utf8(data):
        print("  These bytes are valid UTF-8 too, so name the charset to be sure that they are converted.")
    if damage:
        print(f"  It was decoded wrongly before. --repair {damage.pair} gives: {printable(damage.preview)}")
    if sign:
        print(f"  It is not plain text: {sign.seen}; {advice_for(sign)}.")


def candidates(data: bytes, truncated: bool, languages: tuple[str, ...] = ()) -> list[Candidate]:
    """One entry for each distinct text, the likeliest first."""
    readings: dict[str, list[Guess]] = {}
    for guess in rank(data, truncated=truncated, languages=languages):
        text = guess.charset.decode(data).removeprefix("\ufeff")
        if text in readings or len(readings) < MAX_SHOWN:
            readings.setdefault(text, []).append(guess)
    start = _start_of_preview(list(readings))
    return [
        Candidate(
            charset=best.charset.name,
            confidence=round(best.confidence, 4),
            preview=text[start : start + PREVIEW].partition("\n")[0].rstrip("\r"),
            same_text=[guess.charset.name for guess in others],
        )
        for text, (best, *others) in readings.items()
    ]


def _start_of_preview(texts: list[str]) -> int:
    """Shortly before the two best texts first differ, or before the only one leaves ASCII."""
    best = texts[0]
    if len(texts) > 1:
        pairs = zip(best, texts[1], strict=False)
        places = (at for at, (own, rival) in enumerate(pairs) if own != rival)
    else:
        places = (at for at, character in enumerate(best) if not character.isascii())
    place = next(places, 0)
    line_start = best.rfind("\n", 0, place) + 1
    return max(place - BEFORE_DIFFERENCE, line_start)
