"""Tests for a repair that rests on very little: one character, or one small face.

    belongs("café", 3)    # True
    belongs("(ܧ)", 1)     # False

Any two or three odd characters cost more than one, so the model favours almost any repair of a single
spot. But chance gives a letter with no word, or a symbol that nobody uses, and real damage seldom does.
"""

import re

from ..model.alphabet import LATIN, SCRIPT_OF
from ..model.prices import model
from .plausibility import is_strange

_GREEK = "g"

#: The signs of Latin-1 that text has singly.
_EVERYDAY_SIGNS = "\xa0¡¢£¥§©«®°±²³´µ·º»¼½¾¿×÷\xad"
#: Signs that take three or four bytes. Chance seldom lines up so many and then lands on one of these.
_LONGER_SIGN = re.compile(
    r"""
      [\u2000-\u303f]          # punctuation, arrows, mathematics and dingbats
    | [\uf020-\uf0ff\uf8ff]    # the bullets of Word's symbol fonts, and Apple's logo
    | [\ufb00-\ufb06]          # ligatures
    | [\ufe0f\ufeff\ufffd]     # the emoji selector, the BOM, and a lost character
    | [\uff01-\uff5e]          # full-width forms
    | [\U0001d400-\U0001faff]  # mathematical letters and emoji
    """,
    re.VERBOSE,
)
_ASCII_LETTER = re.compile("[A-Za-z]")
_ASCII_WORD = re.compile("[A-Za-z]{2}")
_ASCII_LETTER_OR_DIGIT = re.compile("[A-Za-z0-9]")
_STRETCH_OUTSIDE_ASCII = re.compile(r"[^\x00-\x7f]{3,}")
#: windows-1251 shows the UTF-8 of ± in the same way, so a repair would delete the unit.
_VOLTS_WITH_A_TOLERANCE = re.compile("[0-9] ?(?P<unit>В)±")


def belongs(text: str, place: int) -> bool:
    """Whether the character at `place` is of a kind that stands in such a place."""
    character = text[place]
    neighbours = text[place - 1 : place] + text[place + 1 : place + 2]
    latin_neighbours = len(_ASCII_LETTER.findall(neighbours))
    surroundings = text[max(place - 4, 0) : place + 5]

    if _LONGER_SIGN.match(character):
        return True
    if character in _EVERYDAY_SIGNS:
        return bool(_ASCII_LETTER_OR_DIGIT.search(surroundings))
    if not character.isalpha() or character > "\uffff" or is_strange(character):
        return False

    script = SCRIPT_OF.get(model().class_of(character))
    if script == LATIN:
        # It is part of a word, or a word among others, as à and è are.
        return latin_neighbours == 2 or bool(_ASCII_WORD.search(surroundings))
    if script == _GREEK:
        # It is a symbol in a name or a formula.
        return len(_ASCII_LETTER_OR_DIGIT.findall(surroundings)) > 1
    return latin_neighbours == 0


def all_look_meant(line: str, places: list[int]) -> bool:
    """Whether each place is in a figure that people write: a face such as `«°Õ¯Õ°»`, or `220В±10%`."""
    meant = {match.start("unit") for match in _VOLTS_WITH_A_TOLERANCE.finditer(line)}
    for match in _STRETCH_OUTSIDE_ASCII.finditer(line):
        face = match[0]
        if len(face) >= 5:
            face = face[1:-1]  # which may be its frame
        if len(face) % 2 and face == face[::-1]:
            meant.update(range(*match.span()))
    return meant.issuperset(places)
