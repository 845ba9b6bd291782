"""What the letters of a single-byte charset, each taken alone, have to do with a language.

>>> fitting_language(lookup("windows-1250"), "zażółć".encode("cp1250"))
'pl'
"""

from functools import cache

from ..charsets import Charset, SingleByte
from ..model.alphabet import MARK, SCRIPT_OF, UNITS, UNKNOWN_LETTER
from ..model.lanes import Lanes
from ..model.prices import model
from .priors import joint_lanes, own_languages

#: A letter that costs less than this in a language is an everyday one there: one in 8,000 letters.
_EVERYDAY_LETTER = 9 * UNITS
#: A letter that costs this much is foreign to the language: one in 60,000 letters.
_FOREIGN_LETTER = 11 * UNITS
#: The classes of quotes, dashes, the ellipsis and the no-break space.
_PUNCTUATION = "[q]'~:_"


@cache
def expected_bytes(charset: SingleByte, language: str) -> bytes:
    """The high bytes that are everyday letters of the language, or everyday punctuation."""
    lane = model().languages.index(language)
    expected = bytearray()
    for byte, character in enumerate(charset.table[128:], start=128):
        is_everyday_letter = character.isalpha() and _letter_cost(character, lane) < _EVERYDAY_LETTER
        if is_everyday_letter or model().class_of(character) in _PUNCTUATION:
            expected.append(byte)
    return bytes(expected)


def usual_language(charset: SingleByte, high_bytes: bytes) -> str | None:
    """The first of the charset's languages in which all of these bytes are everyday ones."""
    for language in own_languages(charset):
        if not high_bytes.translate(None, expected_bytes(charset, language)):
            return language
    return None


def _letter_cost(character: str, lane: int) -> int:
    letters, costs = model().letters[lane]
    # The lower case of İ is i and a combining dot.
    at = letters.find(character.lower()[0])
    return ord(costs[at]) if at >= 0 else UNKNOWN_LETTER


class _LanguageCosts:
    """The cost of a charset, and of each of its bytes, in a lane for each of its own languages."""

    def __init__(self, charset: SingleByte) -> None:
        trained = model()
        self.languages = list(own_languages(charset))
        self.lanes = Lanes(len(self.languages))
        own_lanes = [trained.languages.index(language) for language in self.languages]
        joint = trained.lanes.unpack(joint_lanes(charset, False))
        self.of_charset = self.lanes.pack(joint[lane] for lane in own_lanes)
        letters = {
            byte: [_letter_cost(character, lane) for lane in own_lanes]
            for byte, character in enumerate(charset.table[128:], start=128)
            if trained.class_of(character) in (*SCRIPT_OF, MARK)
        }
        self.of_byte = [self.lanes.pack(letters[byte]) if byte in letters else 0 for byte in range(256)]
        #: For each language, the bytes of the letters that it does not use.
        self.foreign = [
            {byte for byte, costs in letters.items() if costs[index] >= _FOREIGN_LETTER}
            for index in range(len(own_lanes))
        ]


_language_costs = cache(_LanguageCosts)


def fitting_language(charset: Charset, high_bytes: bytes) -> str | None:
    """Of the charset's languages, the one that these bytes outside ASCII suit best.

    None means that even that language does not use all of the letters.
    """
    if not isinstance(charset, SingleByte):
        return main_language(charset)
    table = _language_costs(charset)
    distinct = set(high_bytes)
    costs = table.lanes.unpack(sum(map(table.of_byte.__getitem__, distinct), table.of_charset))
    best = costs.index(min(costs))
    return table.languages[best] if distinct.isdisjoint(table.foreign[best]) else None


def main_language(charset: Charset) -> str:
    return next(iter(own_languages(charset)), "en")


@cache
def cost_with_language(charset: Charset, language: str, listed: bool) -> float:
    """The cost, in nats, of the charset and the language together."""
    return model().lanes.unpack(joint_lanes(charset, listed))[model().languages.index(language)] / UNITS
