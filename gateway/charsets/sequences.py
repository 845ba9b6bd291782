"""Charsets in which ASCII is itself, and other characters are sequences that a grammar marks off.

The decoder here cuts the bytes into sequences with a regex, and looks each one up. It is exact, errors
included, and it needs no codec. EUC-TW has nothing else. `multi_byte` puts CPython's codecs in front.

    EUC_TW.decode(b"\\xea\\xd7\\xc5\\xb7 \\xc4")    # two characters, a space and U+FFFD
"""

import copy
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Self

from ..patterns import lazy
from .base import Charset
from .faults import Faults
from .spelling import ASCII, Speller, table_speller
from .stored import load_rows


class Meanings(dict[bytes, str]):
    """The text of each sequence, or "" if it is invalid. What it does not list, it asks of `fallback`."""

    def __init__(self, listed: Mapping[bytes, str], fallback: Callable[[bytes], str]) -> None:
        super().__init__(listed)
        self.fallback = fallback

    def __missing__(self, sequence: bytes) -> str:
        if sequence.isascii():
            return sequence.decode()
        text = self.fallback(sequence)
        if len(sequence) <= 2:  # which limits what is kept to 33,000 entries
            self[sequence] = text
        return text


class Sequenced(Charset):
    """`sequence` is a verbose regex for the bytes that are taken together, valid or not.

    `unfinished` is one for a start that needs more bytes.
    """

    def __init__(self, name: str, sequence: bytes, unfinished: bytes) -> None:
        super().__init__(name)
        self._grammar = lazy(rb"(?sx) [\x00-\x7f]+ | (?:%s)\Z | %s | ." % (unfinished, sequence))
        self._unfinished = lazy(unfinished, re.VERBOSE)

    @cached_property
    def _meanings(self) -> Meanings:
        raise NotImplementedError

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        sequences = self._grammar.findall(data)
        return self._decode_sequences(sequences, True, final, faults, position)

    def _decode_sequences(
        self, sequences: list[bytes], reach_the_end: bool, final: bool, faults: Faults, position: int
    ) -> tuple[str, int]:
        """Decode consecutive sequences, of which the first is at stream offset `position`."""
        unfinished = b""
        if reach_the_end and sequences and self._unfinished.fullmatch(sequences[-1]):
            unfinished = sequences.pop()

        texts = list(map(self._meanings.__getitem__, sequences))
        if all(texts):
            used = sum(map(len, sequences))
        else:
            used = 0
            for index, sequence in enumerate(sequences):
                texts[index] = texts[index] or self._invalid(sequence, faults, position + used)
                used += len(sequence)
                if faults.stopped:
                    return "".join(texts[:index]), used

        if unfinished and final:
            texts.append(faults.for_invalid(self.name, position + used, unfinished))
            used += len(unfinished)
        return "".join(texts), used

    def _invalid(self, sequence: bytes, faults: Faults, offset: int) -> str:
        # An ASCII byte that cuts a sequence short is not part of the error. The digit that ends one of
        # gb18030's four-byte sequences is.
        has_four_bytes = len(sequence) == 4 and sequence[1:2].isdigit()
        if sequence[-1] < 0x80 and not has_four_bytes:
            return faults.for_invalid(self.name, offset, sequence[:-1]) + chr(sequence[-1])
        return faults.for_invalid(self.name, offset, sequence)

    def meaning(self, code: bytes) -> str | None:
        if code.isascii():
            return code.decode() if len(code) == 1 else None
        if self._grammar.findall(code) != [code] or self._unfinished.fullmatch(code):
            return None
        # No charset has a control, a space or ASCII's commonest punctuation as part of a character.
        return self._meanings[code] if min(code) >= 0x30 else None

    def with_meanings(self, meanings: Mapping[bytes, str]) -> Self:
        charset = copy.copy(self)
        charset._meanings = Meanings({**self._meanings, **meanings}, self._meanings.fallback)
        return charset


class EucTw(Sequenced):
    """CNS 11643 in EUC. Plane 1 takes two bytes, and any plane takes four: 8E, the plane, and those two."""

    _PLANE_1 = b"\x8e\xa1"

    def __init__(self) -> None:
        sequence = rb"\x8e [\xa1-\xb0] [\xa1-\xfe] . | \x8e [\xa1-\xb0] . | [\x8e\xa1-\xfe] ."
        unfinished = rb"\x8e [\xa1-\xb0] [\xa1-\xfe]? | [\x8e\xa1-\xfe]"
        super().__init__("EUC-TW", sequence, unfinished)

    @cached_property
    def _meanings(self) -> Meanings:
        listed = load_rows(self.name, 0xA1)[0]
        long_forms = {self._PLANE_1 + pair: text for pair, text in listed.items() if len(pair) == 2}
        return Meanings(listed | long_forms, lambda sequence: "")

    def _new_speller(self) -> Speller:
        ascii_spellings = {character: character.encode() for character in ASCII}
        return table_speller(load_rows(self.name, 0xA1)[1] | ascii_spellings)


EUC_TW = EucTw()
