"""Charsets that shift out to double-byte characters with byte 0E, and back in with 0F.

These are IBM's host pages for Japanese, Korean and Chinese, and ISO-2022-KR (RFC 1557).

    lookup("cp930").decode(bytes.fromhex("c1 0e 4557 0f f1"))    # "A東1"

A packet with no fault is decoded in a fixed number of passes, however often it shifts. Any other is
walked through, one character at a time.
"""

import codecs
import re
import sys
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Self

from ..patterns import lazy
from .base import Scanned, Stateful
from .faults import Faults
from .multi_byte import EUC_KR
from .single_byte import strict_table
from .spelling import ASCII, Speller, table_speller
from .stored import HOLE, load_rows, load_table

SHIFT_OUT = b"\x0e"
SHIFT_IN = b"\x0f"
_ALL_BUT_SHIFTS = bytes(byte for byte in range(256) if byte not in SHIFT_OUT + SHIFT_IN)
#: Stands between runs while they are decoded together. No run can hold it, since its byte is a shift.
_SEPARATOR = SHIFT_OUT.decode()
#: These host pages differ from another only in their single bytes.
_SAME_PAIRS = {"cp939": "cp930", "cp1399": "cp1390"}


class Tables:
    def __init__(self, meanings: dict[bytes, str]) -> None:
        #: The text of each code of one or two bytes.
        self.meanings = meanings
        with_separators = meanings | {SHIFT_OUT: _SEPARATOR, SHIFT_OUT * 2: _SEPARATOR}
        #: The single bytes again, for `codecs.charmap_decode`.
        self.singles = strict_table([with_separators.get(bytes([byte]), HOLE) for byte in range(256)])
        #: The pairs again, by their value as a 16-bit number of this machine.
        self.pairs = [HOLE] * 0x10000
        for code, text in with_separators.items():
            if len(code) == 2:
                self.pairs[int.from_bytes(code, sys.byteorder)] = text


class Shifted(Stateful):
    """A stream's state is the shift that is in force."""

    #: The values that either byte of a pair may have.
    pair_bytes: range
    #: A line that ends while shifted out has lost its shift in. The next line starts afresh.
    line_ends: bytes
    #: An escape that opens the text and means nothing more.
    designation = b""
    #: These match the next code, while shifted in and while shifted out. One in a group may be unfinished.
    next_single: re.Pattern[bytes]
    next_pair: re.Pattern[bytes]

    @abstractmethod
    def _load(self) -> tuple[dict[bytes, str], dict[str, bytes]]:
        """The text of each code, and the code for each text."""

    @cached_property
    def tables(self) -> Tables:
        return Tables(self._load()[0])

    def scan_from(self, state: bytes, data: bytes, final: bool, faults: Faults, position: int) -> Scanned:
        if scanned := self._scan_sound(state, data, final):
            return scanned
        pieces = []
        at = 0
        while not faults.stopped:
            match = (self.next_pair if state == SHIFT_OUT else self.next_single).match(data, at)
            if match is None or (match.lastindex and not final):
                break
            code = match[0]
            text = self.tables.meanings.get(code, "")
            # In ISO 2022 a shift leaves the space alone. On a host, the space's byte starts a pair.
            is_expected = len(code) == 2 or state != SHIFT_OUT or (code == b" " and self.designation)
            if code in (SHIFT_OUT, SHIFT_IN):
                state = code
            elif text and is_expected:
                pieces.append(text)
            elif code != self.designation:
                pieces.append(faults.for_invalid(self.name, position + at, code))
                if code in self.line_ends and not faults.stopped:
                    state = SHIFT_IN
                    pieces.append(text)
            at += len(code)
        return "".join(pieces), at, state

    def _scan_sound(self, state: bytes, data: bytes, final: bool) -> Scanned | None:
        """Decode bytes whose shifts alternate and whose characters are all valid, or else return None."""
        used = len(data)
        data = SHIFT_OUT + data if state == SHIFT_OUT else data.removeprefix(self.designation)
        if self.designation and self.designation[0] in data:  # It may start another, or be a terminal's.
            return None
        shifts = data.translate(None, _ALL_BUT_SHIFTS)
        if not ((SHIFT_OUT + SHIFT_IN) * len(shifts)).startswith(shifts):
            return None

        # Runs of single bytes and runs of pairs now take turns.
        runs = data.replace(SHIFT_IN, SHIFT_OUT).split(SHIFT_OUT)
        if shifts.endswith(SHIFT_OUT) and len(runs[-1]) % 2 and data[-1] in self.pair_bytes and not final:
            runs[-1] = runs[-1][:-1]
            used -= 1

        # A run of odd length puts a byte of the separator into a pair, which is then a hole.
        paired = (SHIFT_OUT * 2).join(runs[1::2])
        try:
            singles = codecs.charmap_decode(SHIFT_OUT.join(runs[0::2]), "strict", self.tables.singles)[0]
        except UnicodeDecodeError:
            return None
        if not shifts:
            return singles, used, SHIFT_IN
        if len(paired) % 2:
            return None
        doubles = "".join(map(self.tables.pairs.__getitem__, memoryview(paired).cast("H")))
        if HOLE in doubles:
            return None
        texts = [""] * len(runs)
        texts[0::2] = singles.split(_SEPARATOR)
        texts[1::2] = doubles.split(_SEPARATOR)
        return "".join(texts), used, shifts[-1:]

    def _new_speller(self) -> Speller:
        return table_speller({text: self.spelling(code) for text, code in self._load()[1].items()})

    def spelling(self, code: bytes) -> bytes:
        """Each pair gets shifts of its own. `shift` takes out those that cancel."""
        return SHIFT_OUT + code + SHIFT_IN if len(code) == 2 else code

    def shift(self, state: bytes | None, spelt: bytes, final: bool) -> tuple[bytes, bytes | None]:
        if not (spelt or final):
            return b"", state
        if state == SHIFT_OUT:
            spelt = SHIFT_IN + spelt
        elif state is None and spelt:
            spelt = self.designation + spelt
        data = spelt.replace(SHIFT_IN + SHIFT_OUT, b"")
        if data.endswith(SHIFT_IN) and not final:  # That is kept back, since more pairs may follow.
            return data[:-1], SHIFT_OUT
        return data, None if final else SHIFT_IN

    def meaning(self, code: bytes) -> str | None:
        is_single = len(code) == 1 and code not in SHIFT_OUT + SHIFT_IN
        is_pair = len(code) == 2 and all(byte in self.pair_bytes for byte in code)
        return self.tables.meanings.get(code, "") if is_single or is_pair else None

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        self.tables = Tables({**self.tables.meanings, **meanings})


class ShiftedHostPage(Shifted):
    pair_bytes = range(0x40, 0xFF)
    line_ends = b"\x0d\x15\x25"
    next_single = lazy(rb"(?s).")
    next_pair = lazy(rb"(?sx) [\x40-\xfe]{2} | ([\x40-\xfe])\Z | .")

    def _load(self) -> tuple[dict[bytes, str], dict[str, bytes]]:
        meanings, spellings = load_rows(_SAME_PAIRS.get(self.name, self.name), self.pair_bytes.start)
        for byte, character in enumerate(load_table("host")[self.name]):
            if character != HOLE:
                meanings[bytes([byte])] = character
                spellings[character] = bytes([byte])
        return meanings, spellings


class Iso2022Kr(Shifted):
    """Its pairs are those of KS X 1001, which is EUC-KR without the high bits."""

    pair_bytes = range(0x21, 0x7F)
    line_ends = b"\r\n"
    designation = b"\x1b$)C"
    next_single = lazy(rb"\x1b \$ \) C | (\x1b) (?= (?: \$ \)? )? \Z ) | (?s:.)", re.VERBOSE)
    next_pair = lazy(rb"[!-~]{2} | ([!-~])\Z | " + next_single.pattern, re.VERBOSE)

    @cached_property
    def on_a_terminal(self) -> Self:
        return self.variant({b"\x1b": "\x1b"}, {"\x1b": b"\x1b"})

    def _load(self) -> tuple[dict[bytes, str], dict[str, bytes]]:
        meanings = {character.encode(): character for character in ASCII if character not in "\x0e\x0f\x1b"}
        for lead in self.pair_bytes:
            for trail in self.pair_bytes:
                text = EUC_KR.meaning(bytes([lead | 0x80, trail | 0x80]))
                if text:
                    meanings[bytes([lead, trail])] = text
        spellings = {text: code for code, text in meanings.items()}
        for character, code in EUC_KR.speller.exceptions.items():
            spellings[character] = bytes(byte & 0x7F for byte in code)
        return meanings, spellings


SHIFTED = (
    *map(ShiftedHostPage, ["cp930", "cp933", "cp935", "cp937", "cp939", "cp1390", "cp1399"]),
    Iso2022Kr("ISO-2022-KR"),
)
