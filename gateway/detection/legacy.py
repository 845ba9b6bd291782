"""The evidence that a stream has given for its legacy charset, and what may pass on the strength of it.

A charset is *provisional* at first. It is *settled* once clear verdicts have covered ten bytes of
letters, so that no number of `21°C` lines settles one.
"""

import re
from dataclasses import dataclass

from ..charsets import Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from ..model import text_cost
from .doubt import CAPITALS_IN_A_ROW
from .first_stage import is_likeliest
from .labelled import AMPLE
from .letters import expected_bytes
from .screens import ASCII_ONLY, MultiByteScreen, Screen, SingleByteScreen
from .usage import are_alike
from .verdict import Verdict, plausible_rivals

#: The bytes of letters outside ASCII that settle a charset.
SETTLING_EVIDENCE = 10
#: This many different bytes outside ASCII tell a charset from its sisters. A column of » does not.
VARIED = 16
#: The oddities that are remembered as false alarms. When there are more, the list starts again.
MAX_CLEARED = 512
#: After this many false alarms, words in capitals are taken to be the sender's habit.
USUAL_CAPITALS = 24
#: Sound text seldom costs more nats than this for each byte.
FITTING_COST = 3.8

_HALF_WIDTH_KANA = re.compile("[\uff66-\uff9f]")


@dataclass(slots=True)
class LegacyCharset:
    charset: Charset
    #: What clear verdicts have covered: the bytes outside ASCII, the letters among them, and their values.
    _high_bytes: int = 0
    _letters: int = 0
    _seen: bytes = b""
    _languages: tuple[str, ...] = ()  # A set would take 200 bytes more of an idle connection.
    #: The other charsets that the last verdict left plausible, or None if it was not clear.
    _rivals: tuple[Charset, ...] | None = None
    #: The oddities that have turned out to be false alarms.
    _cleared: frozenset[bytes | str] = frozenset()

    @property
    def is_settled(self) -> bool:
        return self._letters >= SETTLING_EVIDENCE

    @property
    def is_ample(self) -> bool:
        return self._high_bytes >= AMPLE

    @property
    def is_varied(self) -> bool:
        return len(self._seen) >= VARIED

    def learn(self, verdict: Verdict, records: bytes, screen: Screen | None) -> None:
        """`screen` is the one that has stopped at `records`, or has passed them."""
        if not verdict.clear:
            # A settled stream keeps its screen through a record that is valid UTF-8 too.
            if verdict.guesses or not self.is_settled:
                self._rivals = None
            return
        high = records.translate(None, ASCII_BYTES)
        self._high_bytes += len(high)
        if isinstance(self.charset, SingleByte) and not self.is_settled:
            self._letters += sum(map(_is_letter, self.charset.decode(high[:AMPLE])))
        else:
            self._letters += len(high)
        self._seen = found_in(self._seen + high, HIGH_BYTES)
        if not verdict.guesses:
            return
        self._rivals = plausible_rivals(verdict.guesses)
        self._add_language(verdict.guesses[0].language)
        if isinstance(screen, (SingleByteScreen, MultiByteScreen)) and screen.charset is self.charset:
            self._cleared |= {key for _, key in screen.oddities_in(records)}
            if len(self._cleared) > MAX_CLEARED:
                self._cleared = frozenset()
            # Tills mix half-width kana with kanji, and the model has them as a language of their own.
            if _HALF_WIDTH_KANA.search(self.charset.decode(records)):
                self._add_language("ja-kana")

    def _add_language(self, language: str) -> None:
        if language not in self._languages:
            self._languages += (language,)

    def agrees_with(self, other: Charset) -> bool:
        """Whether all that clear verdicts have covered would have read the same in `other`."""
        return bool(self._seen) and are_alike(self.charset, other, self._seen)

    def refine(self, sister: Charset) -> None:
        """Go on in a charset that reads the evidence so far in the same way."""
        if not self.agrees_with(sister):
            self._seen = b""
        self.charset = sister

    def reads_well(self, record: bytes) -> bool:
        """Two checks that are cheaper than a ranking, the cheaper first."""
        if is_likeliest(self.charset, record):
            return True
        evidence = b" ".join(word for word in record.split() if not word.isascii())
        return text_cost(self.charset.decode(evidence)) <= FITTING_COST * (len(evidence) + 2)

    def screen(self) -> Screen:
        if self._rivals is None:
            return ASCII_ONLY
        if isinstance(self.charset, SingleByte):
            capitals = sum(len(key) == CAPITALS_IN_A_ROW for key in self._cleared)
            trusted = self._trusted_bytes(self.charset, self._rivals)
            return SingleByteScreen(self.charset, self._cleared, trusted, capitals >= USUAL_CAPITALS)
        if self.is_settled:
            return MultiByteScreen(self.charset, self._cleared, frozenset(self._languages))
        return ASCII_ONLY

    def _trusted_bytes(self, charset: SingleByte, rivals: tuple[Charset, ...]) -> bytes:
        """The bytes that need no verdict.

        Before the charset is settled they are the symbols that have been judged, such as °. After that
        they are all that have been judged, and the language's everyday letters wherever every plausible
        charset agrees on them. So the choice between sister charsets is left until a byte tells them apart.
        """
        table = charset.table
        if not self.is_settled:
            return bytes(byte for byte in self._seen if not _is_letter(table[byte]))
        expected = b"".join(expected_bytes(charset, language) for language in self._languages)
        for rival in rivals:
            if isinstance(rival, SingleByte):
                expected = bytes(byte for byte in expected if rival.table[byte] == table[byte])
        return found_in(expected + self._seen, HIGH_BYTES)


def _is_letter(character: str) -> bool:
    """µ is a symbol of units, in any language."""
    return character.isalpha() and character != "µ"
