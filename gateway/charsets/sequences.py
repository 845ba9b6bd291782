"""Charsets in which ASCII is itself, and other characters are sequences that a grammar marks off.

The decoder here cuts the bytes into sequences with a regex, and looks each one up. It is exact, errors
included, and it needs no codec. EUC-TW has nothing else. `multi_byte` puts CPython's codecs in front.

    EUC_TW.decode(b"\\xea\\xd7\\xc5\\xb7 \\xc4")    # two characters, a space and U+FFFD
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property

from ..patterns import lazy
from .base import Charset
from .faults import Faults
from .spelling import ASCII, Speller, table_speller
from .stored import load_rows

#: Two verbose regexes: for the bytes that are taken together, valid or not, and for a start that needs more.
Grammar = tuple[bytes, bytes]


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
    def __init__(self, name: str, grammar: Grammar) -> None:
        super().__init__(name)
        sequence, unfinished = grammar
        self._grammar = lazy(rb"(?sx) [\x00-\x7f]+ | (?:%s)\Z | %s | ." % (unfinished, sequence))
        self._unfinished = lazy(unfinished, re.VERBOSE)

    @cached_property
    def _meanings(self) -> Meanings:
        raise NotImplementedError

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        sequences = self._grammar.findall(data)
        unfinished = sequences.pop() if sequences and self._unfinished.fullmatch(sequences[-1]) else b""
        texts = list(map(self._meanings.__getitem__, sequences))
        if not all(texts):
            used = 0
            for index, sequence in enumerate(sequences):
                texts[index] = texts[index] or self._invalid(sequence, faults, position + used)
                used += len(sequence)
                if faults.stopped:
                    return "".join(texts[:index]), used

        used = len(data) - len(unfinished)
        if unfinished and final:
            return "".join(texts) + faults.for_invalid(self.name, position + used, unfinished), len(data)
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

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        self._meanings = Meanings({**self._meanings, **meanings}, self._meanings.fallback)


class EucTw(Sequenced):
    """CNS 11643 in EUC. Plane 1 takes two bytes, and any plane takes four: 8E, the plane, and those two."""

    @cached_property
    def _meanings(self) -> Meanings:
        listed = load_rows(self.name, 0xA1)[0]
        plane_1_in_full = {b"\x8e\xa1" + pair: text for pair, text in listed.items() if len(pair) == 2}
        return Meanings(listed | plane_1_in_full, lambda sequence: "")

    def _new_speller(self) -> Speller:
        ascii_spellings = {character: character.encode() for character in ASCII}
        return table_speller(load_rows(self.name, 0xA1)[1] | ascii_spellings)


_SEQUENCE = rb"\x8e [\xa1-\xb0] [\xa1-\xfe] . | \x8e [\xa1-\xb0] . | [\x8e\xa1-\xfe] ."
_UNFINISHED = rb"\x8e [\xa1-\xb0] [\xa1-\xfe]? | [\x8e\xa1-\xfe]"
EUC_TW = EucTw("EUC-TW", (_SEQUENCE, _UNFINISHED))
