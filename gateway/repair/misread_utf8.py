"""Finds UTF-8 sequences in text that was decoded with a single-byte code page.

    sequences(WESTERN).runs("cafÃ©")    # [Run(start=3, end=5, text="é", spaced=False)]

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
    #: It ends in a letter whose A0 became a space, which may have swallowed a true space after it.
    spaced: bool


#: The longest start of a sequence: all but the last byte of two surrogates.
_MAX_UNFINISHED = 5


class Sequences:
    """The grammar of UTF-8 (RFC 3629 §4), written in the characters that `page` has for its bytes."""

    def __init__(self, page: SingleByte) -> None:
        self._bytes = dict(high_bytes(page))
        if page.table[0xA0] == "\xa0":
            self._bytes[" "] = 0xA0
        self._holes = [byte for byte, character in enumerate(page.table) if character in CONTROLS + LOST]

        lead = self._among(0xC2, 0xF3, if_lost=LOST)
        tail = self._among(0x80, 0xBF, if_lost=LOST + "?")
        lead_of_two = self._among(0xC2, 0xDF)
        lead_of_three = self._among(0xE0, 0xEF)
        lead_of_four = self._among(0xF0, 0xF3)
        surrogate = self._among(0xED, 0xED)
        high_half = self._among(0xA0, 0xAF)

        #: Matches a sequence. Its leading class lets a search skip at full speed what cannot start one,
        #: so each choice looks back at the first two characters to see how many more it needs.
        self.pattern = (
            f"{lead}{tail}(?:"
            f"(?<={lead_of_two}.)"  # two bytes
            f"|(?<={LOST}[^ ?{LOST}])"  # two, of which the first was lost
            f"|(?<={surrogate}{high_half}){tail}{surrogate}{tail}{tail}"  # two surrogates (CESU-8)
            f"|(?<={lead_of_three}.){tail}"  # three bytes
            f"|(?<={lead_of_four}.){tail}{tail})"  # four bytes
        )
        self._sequence = re.compile(self.pattern)
        starts = [
            f"{surrogate}{high_half}{tail}(?:{surrogate}{tail}?)?",
            lead_of_two,
            f"{lead_of_three}{tail}?",
            f"{lead_of_four}{tail}{{0,2}}",
        ]
        self._unfinished = re.compile(f"(?:{'|'.join(starts)})\\Z")

    def _among(self, first: int, last: int, if_lost: str = "") -> str:
        """A class for these bytes. It includes `if_lost` if the page has no character for one of them."""
        characters = [character for character, byte in self._bytes.items() if first <= byte <= last]
        if any(first <= byte <= last for byte in self._holes):
            characters.extend(if_lost)
        return one_of(characters)

    def runs(self, line: str) -> list[Run]:
        found: list[Run] = []
        for match in self._sequence.finditer(line):
            sequence = match[0]
            start, end = match.span()
            is_lost = LOST in sequence or "?" in sequence
            character = LOST if is_lost else self._decode(sequence)
            if not character:
                continue
            spaced = sequence[-1] == " " and character.isalpha() and line[end : end + 1] != " "
            if found and found[-1].end == start and not found[-1].spaced:
                last = found.pop()
                found.append(Run(last.start, end, last.text + character, spaced))
            else:
                found.append(Run(start, end, character, spaced))
        return found

    def split_unfinished(self, line: str) -> tuple[str, str]:
        """`line`, and apart from it the characters at its end that could be the start of a sequence."""
        unfinished = self._unfinished.search(line, max(len(line) - _MAX_UNFINISHED, 0))
        start = unfinished.start() if unfinished else len(line)
        return line[:start], line[start:]

    def _decode(self, sequence: str) -> str:
        """The character, or "" if the sequence is none that text would hold."""
        data = bytes(map(self._bytes.__getitem__, sequence))
        try:
            halves = data.decode("utf-8", "surrogatepass")
            character = halves.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            return ""
        # Planes 4 to 13 are empty, and 15 is for private use.
        return character if ord(character) >> 16 in (0, 1, 2, 3, 14) else ""


#: Each page's grammar is compiled once.
sequences = cache(Sequences)
