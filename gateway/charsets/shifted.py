"""Charsets that shift out to double-byte characters with byte 0E, and back in with 0F.

These are IBM's host pages for Japanese, Korean and Chinese, and ISO-2022-KR (RFC 1557).

    lookup("cp930").decode(bytes.fromhex("c1 0e 4557 0f f1"))    # "A東1"

A packet with no fault is decoded in a fixed number of passes, however often it shifts. Any other is
walked through, one character at a time.
"""

import codecs
import copy
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, Self

from .base import Decoder, Stateful
from .encoder import Encoder, ShiftingEncoder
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


class Tables(NamedTuple):
    #: The text of each code of one or two bytes.
    meanings: dict[bytes, str]
    #: The single bytes again, for `codecs.charmap_decode`.
    singles: str
    #: The pairs again, by their value as a 16-bit number of this machine.
    pairs: list[str]

    @classmethod
    def of(cls, meanings: dict[bytes, str]) -> "Tables":
        with_separators = meanings | {SHIFT_OUT: _SEPARATOR, SHIFT_OUT * 2: _SEPARATOR}
        singles = strict_table([with_separators.get(bytes([byte]), HOLE) for byte in range(256)])
        pairs = [HOLE] * 0x10000
        for code, text in with_separators.items():
            if len(code) == 2:
                pairs[int.from_bytes(code, sys.byteorder)] = text
        return cls(meanings, singles, pairs)


class Shifted(Stateful):
    #: The values that either byte of a pair may have.
    pair_bytes: range
    #: A line that ends while shifted out has lost its shift in. The next line starts afresh.
    line_ends: bytes
    #: An escape that opens the text and means nothing more.
    designation = b""

    def decoder(self, faults: Faults) -> Decoder:
        return _Decoder(self, faults)

    def _new_encoder(self, faults: Faults) -> Encoder:
        return _Encoder(self, faults)

    def _load(self) -> tuple[dict[bytes, str], dict[str, bytes]]:
        """The text of each code, and the code for each text."""
        raise NotImplementedError

    @cached_property
    def tables(self) -> Tables:
        return Tables.of(self._load()[0])

    def _new_speller(self) -> Speller:
        return table_speller({text: self.spelling(code) for text, code in self._load()[1].items()})

    def meaning(self, code: bytes) -> str | None:
        is_single = len(code) == 1 and code not in SHIFT_OUT + SHIFT_IN
        is_pair = len(code) == 2 and all(byte in self.pair_bytes for byte in code)
        return self.tables.meanings.get(code, "") if is_single or is_pair else None

    def spelling(self, code: bytes) -> bytes:
        """Each pair gets shifts of its own. The encoder takes out those that cancel."""
        return SHIFT_OUT + code + SHIFT_IN if len(code) == 2 else code

    def with_meanings(self, meanings: Mapping[bytes, str]) -> Self:
        charset = copy.copy(self)
        vars(charset).pop("on_a_terminal", None)  # It was made from the tables that are replaced here.
        charset.tables = Tables.of({**self.tables.meanings, **meanings})
        return charset


class ShiftedHostPage(Shifted):
    """`pairs_of` names the page whose table holds the double-byte characters."""

    pair_bytes = range(0x40, 0xFF)
    line_ends = b"\x0d\x15\x25"

    def __init__(self, name: str, pairs_of: str = "") -> None:
        super().__init__(name)
        self._pairs_of = pairs_of or name

    def _load(self) -> tuple[dict[bytes, str], dict[str, bytes]]:
        meanings, spellings = load_rows(self._pairs_of, self.pair_bytes.start)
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

    @cached_property
    def on_a_terminal(self) -> Self:
        charset = self.with_meanings({b"\x1b": "\x1b"})
        charset.speller = self.speller.with_exceptions({"\x1b": b"\x1b"})
        return charset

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


class _Decoder(Decoder):
    charset: Shifted
    _shifted_out = False

    def decode(self, data: bytes, final: bool = False) -> str:
        if self.faults.stopped:
            return ""
        data = self.pending + data
        text, used = self._decode_sound(data, final) or self._walk(data, final)
        self.pending = b"" if self.faults.stopped else data[used:]
        self.position += used
        if final:
            self._shifted_out = False
        return text

    def _decode_sound(self, data: bytes, final: bool) -> tuple[str, int] | None:
        """Decode bytes whose shifts alternate and whose characters are all valid, or else return None."""
        used = len(data)
        if self._shifted_out:
            data = SHIFT_OUT + data
        designation = self.charset.designation
        data = data.removeprefix(designation)
        if designation and designation[0] in data:  # It may start another, or be a terminal's.
            return None
        shifts = data.translate(None, _ALL_BUT_SHIFTS)
        if not ((SHIFT_OUT + SHIFT_IN) * len(shifts)).startswith(shifts):
            return None

        # Runs of single bytes and runs of pairs now take turns.
        runs = data.replace(SHIFT_IN, SHIFT_OUT).split(SHIFT_OUT)
        ends_shifted_out = shifts.endswith(SHIFT_OUT)
        if ends_shifted_out and len(runs[-1]) % 2:
            if final or data[-1] not in self.charset.pair_bytes:
                return None
            runs[-1] = runs[-1][:-1]
            used -= 1

        texts = self._decode_runs(runs)
        if texts is None:
            return None
        self._shifted_out = ends_shifted_out
        return "".join(texts), used

    def _decode_runs(self, runs: list[bytes]) -> list[str] | None:
        tables = self.charset.tables
        try:
            singles = codecs.charmap_decode(SHIFT_OUT.join(runs[0::2]), "strict", tables.singles)[0]
        except UnicodeDecodeError:
            return None
        if len(runs) == 1:
            return [singles]

        # A run of odd length puts a byte of the separator into a pair, which is then a hole.
        paired = (SHIFT_OUT * 2).join(runs[1::2])
        if len(paired) % 2:
            return None
        doubles = "".join(map(tables.pairs.__getitem__, memoryview(paired).cast("H")))
        if HOLE in doubles:
            return None

        texts = [""] * len(runs)
        texts[0::2] = singles.split(_SEPARATOR)
        texts[1::2] = doubles.split(_SEPARATOR)
        return texts

    def _walk(self, data: bytes, final: bool) -> tuple[str, int]:
        pieces = []
        at = 0
        while at < len(data) and not self.faults.stopped:
            code = self._code_at(data, at, final)
            if not code:
                break
            pieces.append(self._step(code, self.position + at))
            at += len(code)
        return "".join(pieces), at

    def _code_at(self, data: bytes, at: int, final: bool) -> bytes:
        """The bytes that belong together at `at`. They are empty if that depends on bytes yet to come."""
        pair_bytes = self.charset.pair_bytes
        designation = self.charset.designation
        if self._shifted_out and data[at] in pair_bytes:
            if at + 1 == len(data):
                return data[at:] if final else b""
            if data[at + 1] in pair_bytes:
                return data[at : at + 2]
        elif designation and data[at] == designation[0]:
            ahead = data[at : at + len(designation)]
            if ahead == designation:
                return designation
            if designation.startswith(ahead) and not final:
                return b""
        return data[at : at + 1]

    def _step(self, code: bytes, offset: int) -> str:
        """Act on one code, and return its text."""
        charset = self.charset
        if code in (SHIFT_OUT, SHIFT_IN):
            self._shifted_out = code == SHIFT_OUT
            return ""
        if code == charset.designation:
            return ""
        text = charset.tables.meanings.get(code, "")
        is_expected = len(code) == 2 or not self._shifted_out
        # In ISO 2022 a shift leaves the space alone. On a host, the space's byte starts a pair.
        if text and (is_expected or (code == b" " and charset.designation)):
            return text
        marker = self.faults.for_invalid(charset.name, offset, code)
        if len(code) == 1 and code in charset.line_ends and not self.faults.stopped:
            self._shifted_out = False
            return marker + text
        return marker


class _Encoder(ShiftingEncoder):
    def __init__(self, charset: Shifted, faults: Faults) -> None:
        super().__init__(charset.speller, faults)
        self.charset = charset
        self._shifted_out = False
        self._started = False

    def shift(self, spelt: bytes, final: bool) -> bytes:
        if self._shifted_out:
            spelt = SHIFT_IN + spelt
        data = spelt.replace(SHIFT_IN + SHIFT_OUT, b"")
        # The last shift in is kept back, since more pairs may follow.
        self._shifted_out = data.endswith(SHIFT_IN) and not final
        if self._shifted_out:
            data = data[:-1]

        if data and not self._started:
            data = self.charset.designation + data
            self._started = True
        if final:
            self._started = False
        return data


SHIFTED = (
    ShiftedHostPage("cp930"),
    ShiftedHostPage("cp933"),
    ShiftedHostPage("cp935"),
    ShiftedHostPage("cp937"),
    ShiftedHostPage("cp939", pairs_of="cp930"),
    ShiftedHostPage("cp1390"),
    ShiftedHostPage("cp1399", pairs_of="cp1390"),
    Iso2022Kr("ISO-2022-KR"),
)
