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
    """Encodes one stream. After `final` it is ready for another."""

    __slots__ = ("_speller", "faults", "pending")

    def __init__(self, speller: Speller, faults: Faults) -> None:
        self.faults = faults
        #: Text that waits because it could be the start of a cluster. Most charsets have no clusters.
        self.pending = ""
        self._speller = speller

    def encode(self, text: str, final: bool = False) -> bytes:
        if not self.pending:
            data = self._speller.in_bulk(text)
            if data is not None:
                return data
        return self._encode_in_pieces(self.pending + text, more_may_follow=not final)

    def flush(self) -> bytes:
        """Encode what is pending as it stands. The stream goes on."""
        if not self.pending:  # This spares building the speller's regex.
            return b""
        return self._encode_in_pieces(self.pending, more_may_follow=False)

    def _encode_in_pieces(self, text: str, more_may_follow: bool) -> bytes:
        """Spell the unusual characters one by one, and the text between them in bulk."""
        speller = self._speller
        self.pending = ""
        output = bytearray()
        spellings: dict[str, bytes] = {}
        at = 0
        while run := speller.unusual.search(text, at):
            output += speller.bulk(text[at : run.start()])[0]
            at, end = run.span()
            while at < end:
                unit = speller.unit_at(text, at, more_may_follow)
                if not unit:
                    self.pending = text[at:]
                    return bytes(output)
                if unit not in spellings:
                    spellings[unit] = speller.spell(unit)
                data = spellings[unit] or self._stand_in(unit)
                if data is None:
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


class ShiftingEncoder(Encoder):
    """For a charset with modes. Its speller writes a form with no state, and `shift` adds the state."""

    def encode(self, text: str, final: bool = False) -> bytes:
        return self.shift(super().encode(text, final), final)

    def flush(self) -> bytes:
        return self.shift(super().flush(), final=False)

    def shift(self, spelt: bytes, final: bool) -> bytes:
        """The bytes to send for `spelt`. If `final`, they end in the charset's first mode."""
        raise NotImplementedError


class ComposingEncoder(Encoder):
    """Composes a character with its marks where only the composed form can be encoded.

    The last character always waits for marks that may follow, so this suits text whose end is known: a
    record, a value or a file. Text that can be encoded as it stands is never normalised.
    """

    def __init__(self, inner: Encoder) -> None:
        super().__init__(inner._speller, inner.faults)
        self._inner = inner
        self._unfinished = ""

    def encode(self, text: str, final: bool = False) -> bytes:
        text = self._unfinished + text
        end = len(text) if final else start_of_last_character(text)
        self._unfinished = text[end:]
        data = self._inner.encode(composed(text[:end], self._speller), final)
        if self.faults.stopped:
            self._unfinished = ""
        self.pending = self._inner.pending + self._unfinished
        return data

    def flush(self) -> bytes:
        data = self._inner.encode(composed(self._unfinished, self._speller))
        self._unfinished = ""
        self.pending = ""
        return data + self._inner.flush()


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
    start = max(len(text) - 1, 0)
    ends_in_a_mark = _marked_character().fullmatch(text[-2:])
    if ends_in_a_mark:
        for match in _marked_character().finditer(text):
            if match.end() == len(text):
                start = match.start()
    return start
