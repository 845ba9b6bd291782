"""The evidence that a stream has given for its legacy charset, and what may pass on the strength of it.

A charset is *provisional* at first. It is *settled* once clear verdicts have covered ten bytes of
letters, so that no number of `21°C` lines settles one.
"""

import re

from ..charsets import Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from ..model import text_cost
from .doubt import CAPITALS_IN_A_ROW
from .first_stage import is_likeliest
from .labelled import AMPLE
from .letters import expected_bytes
from .screens import ASCII_ONLY, MultiByteScreen, Screen, SingleByteScreen
from .usage import are_alike
from .verdict import Verdict, plausible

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


class LegacyCharset:
    __slots__ = (
        "_cleared",
        "_high_bytes",
        "_languages",
        "_letters",
        "_rivals",
        "_seen",
        "_unlearnt",
        "charset",
    )

    def __init__(self, charset: Charset) -> None:
        self.charset = charset
        #: What clear verdicts have covered: the bytes outside ASCII, the letters among them, and
        #: their values.
        self._high_bytes = 0
        self._letters = 0
        self._seen = b""
        self._languages: tuple[str, ...] = ()  # A set would take 200 bytes more of an idle connection.
        #: The other charsets that the last verdict left plausible, or None if it was not clear.
        self._rivals: tuple[Charset, ...] | None = None
        self._cleared: set[bytes | str] | None = None
        #: The records of the last clear verdict, until a screen has cleared the oddities in them.
        self._unlearnt = b""

    @property
    def is_settled(self) -> bool:
        return self._letters >= SETTLING_EVIDENCE

    @property
    def is_ample(self) -> bool:
        return self._high_bytes >= AMPLE

    @property
    def is_varied(self) -> bool:
        return len(self._seen) >= VARIED

    def learn(self, verdict: Verdict, records: bytes) -> None:
        if not verdict.clear:
            # A settled stream keeps its screen through a record that is valid UTF-8 too.
            if verdict.guesses or not self.is_settled:
                self._rivals = None
            return
        high = records.translate(None, ASCII_BYTES)
        self._high_bytes += len(high)
        self._seen = found_in(self._seen + high, HIGH_BYTES)
        if not self.is_settled:
            self._letters += self._count_letters(high)
        if verdict.guesses:
            self._rivals = plausible(verdict.guesses)
            self._add_language(verdict.guesses[0].language)
            self._unlearnt = records

    def _add_language(self, language: str) -> None:
        if language not in self._languages:
            self._languages += (language,)

    def _count_letters(self, high: bytes) -> int:
        if isinstance(self.charset, SingleByte):
            return sum(map(_is_letter, self.charset.decode(high[:AMPLE])))
        return len(high)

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
        words = [word for word in record.split() if not word.isascii()]
        evidence = b" ".join(words)
        return text_cost(self.charset.decode(evidence)) <= FITTING_COST * (len(evidence) + 2)

    def screen(self) -> Screen:
        if self._rivals is None:
            return ASCII_ONLY
        if self._cleared is None or len(self._cleared) > MAX_CLEARED:
            self._cleared = set()
        screen: SingleByteScreen | MultiByteScreen
        if isinstance(self.charset, SingleByte):
            capitals = sum(len(key) == CAPITALS_IN_A_ROW for key in self._cleared)
            trusted = self._trusted_bytes(self.charset, self._rivals)
            screen = SingleByteScreen(self.charset, self._cleared, trusted, capitals >= USUAL_CAPITALS)
        elif self.is_settled:
            # Tills mix half-width kana with kanji, and the model has them as a language of their own.
            if _HALF_WIDTH_KANA.search(self.charset.decode(self._unlearnt)):
                self._add_language("ja-kana")
            screen = MultiByteScreen(self.charset, self._cleared, frozenset(self._languages))
        else:
            return ASCII_ONLY
        self._cleared.update([oddity.key for oddity in screen.oddities_in(self._unlearnt)])
        self._unlearnt = b""
        return screen

    def _trusted_bytes(self, charset: SingleByte, rivals: tuple[Charset, ...]) -> bytes:
        """The bytes that need no verdict.

        Before the charset is settled they are the symbols that have been judged, such as °. After that
        they are all that have been judged, and the language's everyday letters wherever every plausible
        charset agrees on them. So the choice between sister charsets is left until a byte tells them apart.
        """
        table = charset.table
        if not self.is_settled:
            return bytes(sorted(byte for byte in self._seen if not _is_letter(table[byte])))
        expected = set().union(*(expected_bytes(charset, language) for language in self._languages))
        for rival in rivals:
            if isinstance(rival, SingleByte) and rival is not charset:
                expected = {byte for byte in expected if rival.table[byte] == table[byte]}
        return bytes(sorted(expected.union(self._seen)))


def _is_letter(character: str) -> bool:
    """µ is a symbol of units, in any language."""
    return character.isalpha() and character != "µ"
