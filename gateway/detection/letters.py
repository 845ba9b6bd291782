"""What the letters of a single-byte charset, each taken alone, have to do with a language.

>>> fitting_language(lookup("windows-1250"), "zażółć".encode("cp1250"))
'pl'
"""

from functools import cache

from ..charsets import Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from ..model.alphabet import MARK, SCRIPT_OF, UNITS, UNKNOWN_LETTER
from ..model.prices import model
from .priors import joint_costs, own_languages

#: A letter that costs less than this in a language is an everyday one there: one in 8,000 letters.
_EVERYDAY_LETTER = 9 * UNITS
#: A letter that costs this much is foreign to the language: one in 60,000 letters.
_FOREIGN_LETTER = 11 * UNITS
_NATIVE_COSTS = bytes(range(_FOREIGN_LETTER))
#: The classes of quotes, dashes, the ellipsis and the no-break space.
_PUNCTUATION = "[q]'~:_"


@cache
def _letter_costs(charset: SingleByte, language: str) -> bytes:
    """A table for `bytes.translate` of what each letter costs in the language. Other bytes cost nothing."""
    costs = model().letter_costs(language)
    table = bytearray(256)
    for byte, character in enumerate(charset.table):
        if model().class_of(character) in (*SCRIPT_OF, MARK):
            # The lower case of İ is i and a combining dot.
            table[byte] = costs.get(character.lower()[0], UNKNOWN_LETTER)
    return bytes(table)


@cache
def expected_bytes(charset: SingleByte, language: str) -> bytes:
    """The high bytes that are everyday letters of the language, or everyday punctuation."""
    costs = _letter_costs(charset, language)
    return bytes(
        byte
        for byte, character in enumerate(charset.table[128:], start=128)
        if (character.isalpha() and 0 < costs[byte] < _EVERYDAY_LETTER)
        or model().class_of(character) in _PUNCTUATION
    )


def count_foreign(charset: Charset, language: str, data: bytes) -> int:
    """How many letters outside ASCII the language does not use."""
    if not isinstance(charset, SingleByte):
        return 0
    return len(data.translate(_letter_costs(charset, language), ASCII_BYTES).translate(None, _NATIVE_COSTS))


def usual_language(charset: SingleByte, high_bytes: bytes) -> str | None:
    """The first of the charset's languages in which all of these bytes are everyday ones."""
    for language in own_languages(charset):
        if not high_bytes.translate(None, expected_bytes(charset, language)):
            return language
    return None


def fitting_language(charset: Charset, high_bytes: bytes) -> str | None:
    """Of the charset's languages, the one that these bytes outside ASCII suit best.

    None means that even that language does not use all of the letters.
    """
    if not isinstance(charset, SingleByte):
        return next(iter(own_languages(charset)), None)
    distinct = found_in(high_bytes, HIGH_BYTES)
    joint = joint_costs(charset, False)
    costs = {each: distinct.translate(_letter_costs(charset, each)) for each in own_languages(charset)}
    language = min(costs, key=lambda each: joint[each] + sum(costs[each]))
    return language if max(costs[language]) < _FOREIGN_LETTER else None
