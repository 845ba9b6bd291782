"""The evidence that a stream has given for its legacy charset, and what may pass on the strength of it.

A charset is *provisional* at first. It is *settled* once clear verdicts have covered ten bytes of
letters, so that no number of `21°C` lines settles one.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from ..charsets import Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from .audits import AuditSchedule
from .doubt import is_latin, rare_pattern, unjudged_pattern
from .history import STREAM_WEIGHT, Weights
from .labelled import AMPLE
from .languages import with_other_spellings
from .letters import expected_bytes
from .screens import ASCII_ONLY, MultiByteScreen, Screen, SingleByteScreen
from .usage import are_alike
from .verdict import CLEAR_MARGIN, Verdict

#: The bytes of letters outside ASCII that settle a charset.
SETTLING_EVIDENCE = 10
#: This many different bytes outside ASCII tell a charset from its sisters. A column of » does not.
VARIED = 16
#: The oddities that are remembered as false alarms. When there are more, the list starts again.
MAX_CLEARED = 512
#: The letters that settle a multi-byte charset. Full-width ASCII is the same in GBK, EUC-JP and EUC-KR.
_OWN_LETTERS = re.compile(r"[^\W\d\0-\x7fＡ-ｚ]+")


@dataclass(slots=True)
class LegacyCharset:
    charset: Charset
    #: What clear verdicts have covered: the bytes outside ASCII, the letters among them, and their values.
    _high_bytes: int = 0
    _letters: int = 0
    _seen: bytes = b""
    _languages: frozenset[str] = frozenset()
    #: The symbols of a multi-byte charset that have been judged, such as ℃. They pass before it is settled.
    _symbols: frozenset[str] = frozenset()
    #: The charsets that the stream so far leaves plausible, or None if its last verdict was not clear.
    _rivals: tuple[Charset, ...] | None = None
    #: The oddities that have turned out to be false alarms.
    _cleared: frozenset[bytes | str] = frozenset()
    audits: AuditSchedule | None = None

    @property
    def has_letters(self) -> bool:
        return self._letters > 0

    @property
    def is_settled(self) -> bool:
        return self._letters >= SETTLING_EVIDENCE

    @property
    def is_ample(self) -> bool:
        return self._high_bytes >= AMPLE

    @property
    def is_varied(self) -> bool:
        return len(self._seen) >= VARIED

    def learn(self, verdict: Verdict, records: bytes, screen: Screen | None, weights: Weights) -> None:
        """`screen` has stopped at `records`, or has passed them. `weights` are the stream's, after them."""
        if self.audits:
            self.audits.due_in -= len(records)
        if not verdict.clear:
            # A settled stream keeps its screen through a record that is valid UTF-8 too.
            if verdict.guesses or not self.is_settled:
                self._rivals = None
            return
        high = records.translate(None, ASCII_BYTES)
        self._high_bytes += len(high)
        if not self.is_settled:
            self._count_letters(records, high)
        self._seen = found_in(self._seen + high, HIGH_BYTES)
        if not verdict.guesses:
            return
        self._rivals = tuple([each for each in weights if STREAM_WEIGHT + weights[each] < CLEAR_MARGIN])
        # Tills mix half-width kana with kanji, and the model has them as a language of their own.
        self._languages = with_other_spellings((*self._languages, verdict.guesses[0].language))
        if isinstance(screen, (SingleByteScreen, MultiByteScreen)) and screen.charset is self.charset:
            self._cleared |= {key for _, key in screen.oddities_in(records)}
            if len(self._cleared) > MAX_CLEARED:
                self._cleared = frozenset()

    def _count_letters(self, records: bytes, high: bytes) -> None:
        """`high` is their bytes outside ASCII. Multi-byte records with no letter add to the symbols."""
        if isinstance(self.charset, SingleByte):
            self._letters += sum(map(_is_letter, self.charset.decode(high[:AMPLE])))
            return
        text = self.charset.decode(records)
        letters = sum(map(len, _OWN_LETTERS.findall(text)))
        self._letters += min(len(high), 2 * letters)
        if not letters and len(self._symbols) < MAX_CLEARED:
            self._symbols |= {each for each in set(text) if "\x7f" < each < "\ufffd"}

    def agrees_with(self, other: Charset) -> bool:
        """Whether all that clear verdicts have covered would have read the same in `other`."""
        return bool(self._seen) and are_alike(self.charset, other, self._seen)

    def refine(self, sister: Charset) -> None:
        """Go on in a charset that reads the evidence so far in the same way."""
        if not self.agrees_with(sister):
            self._seen = b""
            self._symbols = frozenset()
        self.charset = sister

    def screen(self) -> Screen:
        if self._rivals is None:
            return ASCII_ONLY
        self.audits = audits = self.audits or AuditSchedule()
        if isinstance(self.charset, SingleByte):
            return SingleByteScreen(self.charset, self._cleared, audits, self._trusted_bytes(self.charset))
        if self.is_settled:
            return MultiByteScreen(
                self.charset, self._cleared, audits, rare_pattern(self.charset, self._languages)
            )
        if self._symbols:
            return MultiByteScreen(self.charset, (), audits, unjudged_pattern(self._symbols))
        return ASCII_ONLY

    def _trusted_bytes(self, charset: SingleByte) -> bytes:
        """The bytes that need no verdict.

        Before the charset is settled they are the symbols that have been judged, such as °. After that
        they are all that have been judged, and the language's everyday letters wherever every plausible
        charset agrees on them. So the choice between sister charsets is left until a byte tells them apart.

        Punctuation and Latin capitals wait to be judged, since other Latin charsets have small letters
        there: `för` in DOS is `f”r` in windows-1252, and `référence` in that is `rÚfÚrence` in DOS.
        """
        if not self.is_settled:
            return bytes(byte for byte in self._seen if not _is_letter(charset.table[byte]))
        return found_in(_agreed_letters(charset, self._languages, self._rivals) + self._seen, HIGH_BYTES)


@lru_cache(maxsize=256)
def _agreed_letters(charset: SingleByte, languages: frozenset[str], rivals: tuple[Charset, ...]) -> bytes:
    """The everyday letters of `languages` that each of the single-byte `rivals` reads as `charset` does."""
    table = charset.table
    tables = [rival.table for rival in rivals if isinstance(rival, SingleByte)]
    is_expected = str.islower if is_latin(charset) else str.isalpha
    expected = b"".join(expected_bytes(charset, language) for language in languages)
    return bytes(
        byte
        for byte in expected
        if is_expected(table[byte]) and all(each[byte] == table[byte] for each in tables)
    )


def _is_letter(character: str) -> bool:
    """µ is a symbol of units, in any language."""
    return character.isalpha() and character != "µ"
