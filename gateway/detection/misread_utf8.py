"""Finds UTF-8 sequences in text that was decoded with a single-byte code page.

UTF-8 marks where each character starts, so these can be found in any part of a line, and in spite of
the damage that often follows a misreading: a byte lost, or A0 (the no-break space) made a plain space.
"""

import re
from functools import cache
from typing import NamedTuple

from ..charsets import SingleByte
from .misreading import CONTROLS, LOST, high_bytes, one_of


class Run(NamedTuple):
    """Adjacent sequences, at `start:end` of a line."""

    start: int
    end: int
    text: str
    #: The sequences that are whole, and those that need a space or a `?` to be a byte.
    whole: int
    doubtful: int
    #: It ends in a space that was A0, and may have swallowed a true space that followed.
    spaced: bool


class Sequences:
    def __init__(self, page: SingleByte) -> None:
        self._bytes = high_bytes(page) | ({" ": 0xA0} if page.table[0xA0] == "\xa0" else {})
        holes = [byte for byte, character in enumerate(page.table) if character in CONTROLS + LOST]

        def among(first: int, last: int, extra: str = "") -> str:
            return one_of([*extra, *(c for c, byte in self._bytes.items() if first <= byte <= last)])

        tail = among(0x80, 0xBF, LOST + "?" * bool(holes))
        lost_lead = LOST * any(0xC2 <= byte <= 0xDF for byte in holes)
        surrogate = among(0xED, 0xED) if 0xED not in holes else "(?!)"
        # The leading class lets the regex skip at full speed what cannot start a sequence.
        self._sequence = re.compile(
            f"{among(0xC2, 0xF3, lost_lead)}{tail}(?:"
            f"(?<={among(0xC2, 0xDF)}.)"
            f"|(?<={LOST}[^ ?{LOST}])"
            f"|(?<={surrogate}{among(0xA0, 0xAF)}){tail}{surrogate}{tail}{tail}"  # CESU-8
            f"|(?<={among(0xE0, 0xEF)}.){tail}"
            f"|(?<={among(0xF0, 0xF3)}.){tail}{tail})"
        )
        self._unfinished = re.compile(
            f"(?:(?:{surrogate}{among(0xA0, 0xAF)}{tail})?{among(0xC2, 0xF3)}{tail}{{0,2}})\\Z"
        )

    def runs(self, line: str) -> list[Run]:
        found: list[Run] = []
        for match in self._sequence.finditer(line):
            sequence = match[0]
            if not (character := self._decode(sequence)):
                continue
            doubtful = " " in sequence or "?" in sequence
            whole = not doubtful and LOST not in sequence
            start, end = match.span()
            spaced = sequence[-1] == " " and character != "\xa0" and line[end : end + 1] != " "
            if found and (last := found[-1]).end == start and not last.spaced:
                found[-1] = Run(
                    last.start,
                    end,
                    last.text + character,
                    last.whole + whole,
                    last.doubtful + doubtful,
                    spaced,
                )
            else:
                found.append(Run(start, end, character, whole, doubtful, spaced))
        return found

    def unfinished(self, line: str) -> int:
        """How many characters at the end of `line` could be the start of a sequence."""
        tail = self._unfinished.search(line, max(len(line) - 6, 0))
        if not tail or (self._sequence.fullmatch(tail[0]) and self._decode(tail[0])):
            return 0
        return len(tail[0])

    def _decode(self, sequence: str) -> str:
        """The character, or "" if the sequence is none that text would hold."""
        if LOST in sequence or "?" in sequence:
            return LOST if " " not in sequence else ""
        data = bytes(map(self._bytes.__getitem__, sequence))
        try:
            halves = data.decode("utf-8", "surrogatepass")
            character = halves.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            return ""
        # Planes 4 to 13 are empty, and 15 is for private use.
        return character if ord(character) >> 16 in (0, 1, 2, 3, 14) else ""


@cache
def sequences(page: SingleByte) -> Sequences:
    return Sequences(page)
