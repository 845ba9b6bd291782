"""Encoders, which turn one stream of text into a charset's bytes under an error policy.

encoder = lookup("shift_jis").encoder(Faults())
encoder.encode("表😀")                # b"\\x95\\\\?"

encoder = lookup("shift_jis").encoder(Faults(), compose=True)
encoder.encode("カ\\u3099", final=True)  # the bytes of ガ
"""

import re
import unicodedata
from functools import cache

from .faults import Faults
from .search import any_of
from .spelling import Speller

#: The most marks that are composed with one character. Unicode's stream-safe format (UAX #15) has this limit.
MAX_MARKS = 30


class Encoder:
    """Encodes one stream. After `final` it is ready for another.

    With `compose`, a character is composed with its marks where only the composed form can be encoded. The
    last character then always waits for marks that may follow, so that suits text whose end is known: a
    record, a value or a file. Text that can be encoded as it stands is never normalised.
    """

    __slots__ = ("_compose", "_speller", "faults", "pending")

    def __init__(self, speller: Speller, faults: Faults, compose: bool) -> None:
        self.faults = faults
        #: Text that waits for its marks, or because it could be the start of a cluster.
        self.pending = ""
        self._speller = speller
        self._compose = compose

    def encode(self, text: str, final: bool = False) -> bytes:
        if self.pending:
            text, self.pending = self.pending + text, ""
        if self._compose:
            end = len(text) if final else start_of_last_character(text)
            self.pending = "" if self.faults.stopped else text[end:]
            text = composed(text[:end], self._speller)
        data = self._speller.in_bulk(text)
        return self._encode_in_pieces(text, more_may_follow=not final) if data is None else data

    def flush(self) -> bytes:
        """Encode what is pending as it stands. The stream goes on."""
        return Encoder.encode(self, "", final=True)  # To a subclass, `final` means more than this.

    def _encode_in_pieces(self, text: str, more_may_follow: bool) -> bytes:
        """Spell the unusual characters one by one, and the text between them in bulk."""
        speller = self._speller
        output = bytearray()
        spellings: dict[str, bytes] = {}
        at = 0
        while run := speller.unusual.search(text, at):
            output += speller.bulk(text[at : run.start()])[0]
            at, end = run.span()
            while at < end:
                unit = speller.unit_at(text, at, more_may_follow)
                if not unit:
                    self.pending = text[at:] + self.pending
                    return bytes(output)
                if unit not in spellings:
                    spellings[unit] = speller.spell(unit)
                data = spellings[unit] or self._stand_in(unit)
                if data is None:
                    self.pending = ""
                    return bytes(output)
                output += data
                at += len(unit)
        output += speller.bulk(text[at:])[0]
        return bytes(output)

    def _stand_in(self, character: str) -> bytes | None:
        """Count an unencodable character. Returns the bytes that replace it, or None if the policy stops."""
        marker = self.faults.for_unencodable(character)
        if marker is None:
            return None
        # The Arabic host page has no backslash, so even an escape may need a stand-in.
        spell = self._speller.spell
        return self._speller.in_bulk(marker) or b"".join(spell(c) or spell("?") for c in marker)


def composed(text: str, speller: Speller) -> str:
    """`text` with each character composed with its marks, where the charset then lacks less of it."""

    def count_lacking(sequence: str) -> int:
        return sum(not speller.spell(character) for character in sequence)

    def best_form(match: re.Match[str]) -> str:
        sequence = match[0]
        # NFC would also swap some characters for others, such as the kanji U+FA19 for U+795E.
        if speller.spell(sequence) or not unicodedata.is_normalized("NFC", sequence[0]):
            return sequence
        form = unicodedata.normalize("NFC", sequence)
        return form if count_lacking(form) < count_lacking(sequence) and speller.spell(form[0]) else sequence

    return text if unicodedata.is_normalized("NFC", text) else _marked_character().sub(best_form, text)


@cache
def _marked_character() -> re.Pattern[str]:
    """Matches a character and its marks. The vowels and finals of a decomposed Hangul syllable count too.

    No legacy charset has a composed form with a mark beyond the kana's, U+309A.
    """
    marks = [c for c in map(chr, range(0x300, 0x309B)) if unicodedata.category(c).startswith("M")]
    jamo = map(chr, range(0x1160, 0x1200))
    mark = any_of([*marks, *jamo]).pattern
    return re.compile(f"(?s).{mark}{{1,{MAX_MARKS}}}")


def start_of_last_character(text: str) -> int:
    """Where the last character of `text` starts, counting its marks as part of it."""
    ends_in_a_mark = _marked_character().fullmatch(text[-2:])
    matches = _marked_character().finditer(text) if ends_in_a_mark else ()
    return next((match.start() for match in matches if match.end() == len(text)), max(len(text) - 1, 0))
