"""Passes over lines that are plainly sound, at the speed of one regex.

The model takes microseconds a character, and repair has some 40 ns a byte. So it is shown only lines
that break a habit which nearly all sound text keeps. Breaking one changes nothing by itself: this is
no verdict, and a mistake here costs either time or a missed repair.

A plain line takes its letters from the alphabet of one language, and has capitals, symbols and a few
special letters only where they belong.
"""

import re
from collections.abc import Iterable

from ..charsets import SingleByte
from .alphabet import SCRIPT_OF, UNITS
from .misreading import CONTROLS, LOST, high_bytes, one_of
from .model import model

#: A letter is of a language's alphabet if it costs less than this there, in nats.
ALPHABET_LIMIT = 10.5

_ASCII = "".join(map(chr, range(128))).replace("\n", "")
# Marks that may touch a word: at its start, at its end, or on both sides.
_OPENING, _CLOSING, _JOINING = "«»„“‘¿¡£€§", "«»“”‘…®™°²³ºª€،؛؟", "’–—\xa0·´\xad\u200c\u200e\u200f"
# Letters that mojibake of their own script is full of, each with the only places where it is usual.
_PLACES = {
    "йЙ": "(?<![бвгджзклмнпрстфхцчшщБВГДЖЗКЛМНПРСТФХЦЧШЩ].)",
    "ъЪ": r"(?=\w)",
    "þ": r"(?<![^\W\d].)",
    "ςךםןףץة": r"(?![^\W\d])",
    "ัิีึืุู็": "(?<=[ก-ฮ].)",
    "่้๊๋์": "(?<=[ก-ฮัิีึืุู].)",
    "เแโใไ": "(?=[ก-ฮ])",
}


def plain_line(pages: Iterable[SingleByte]) -> str:
    """A regex for a plain line and its line feed, where misreadings as `pages` are looked for."""
    suspect = {character for page in pages for character in high_bytes(page)}
    letters = {character for character in suspect if model().class_of(character) in SCRIPT_OF}
    return f"(?={_one_alphabet(letters)}){_usual_places(suspect, letters)}(?:\\n|\\Z)"


def _one_alphabet(letters: set[str]) -> str:
    alphabets = []
    for own, costs in model().letters:
        usual = {
            letter for letter, cost in zip(own, costs, strict=True) if ord(cost) < ALPHABET_LIMIT * UNITS
        }
        alphabets.append(frozenset(letter for letter in letters if letter.lower()[0] in usual))
    widest = [a for a in dict.fromkeys(alphabets) if not any(a < other for other in alphabets)]
    end = "(?![^\\n])"
    choices = (f"{one_of(a)}{one_of([*letters - a, chr(10)], negated=True)}*+{end}" for a in widest)
    return f"{one_of([*letters, chr(10)], negated=True)}*+(?:{end}|{'|'.join(choices)})"


def _usual_places(suspect: set[str], letters: set[str]) -> str:
    latin = {letter for letter in letters if SCRIPT_OF[model().class_of(letter)] == "a"}
    small = {letter for letter in letters if not letter.isupper()}
    special = set("".join(_PLACES))
    symbols = suspect - letters - set(CONTROLS)
    marks = set(_OPENING + _CLOSING + _JOINING)
    other = letters - latin

    any_letter = one_of(letters)[:-1] + "A-Za-z]"
    small_letter = one_of(small)[:-1] + "a-z]"
    capitals = one_of(letters - small)
    free = one_of([*suspect, LOST, "\n"], negated=True)
    # After a letter of another script: more of it, with what lies between its words, and no ASCII letter.
    between = [c for c in _ASCII if not c.isalpha()]
    other_run = f"{one_of([*(other & small) - special, *between])}*+(?!(?<={one_of(other)})[A-Za-z])"
    # A capital starts a word or follows a capital, and a symbol after it is how misread UTF-8 looks.
    capital = f"(?<!{small_letter}.)(?!{one_of(symbols)})"
    tokens = [
        f"{one_of((latin & small) - special)}{{1,3}}+(?!{one_of(latin)})",
        f"{one_of((other & small) - special)}(?<![A-Za-z].){other_run}",
        f"{one_of(latin - small)}{capital}(?!{one_of(latin)}{{3}})(?<![ÂÃ](?=[ ?]))",
        f"{one_of(other - small - special)}(?<![A-Za-z].){capital}{other_run}",
        *(
            f"{one_of(group)}{place}(?<!{small_letter}{capitals})"
            + (other_run if set(group) <= other else "")
            for group, place in _PLACES.items()
        ),
        f"{one_of(_JOINING)}(?!{one_of(symbols - marks)})",
        f"{one_of(_OPENING)}(?<!{any_letter}.)(?!{one_of(symbols - marks)})",
        f"{one_of(_CLOSING)}(?!{any_letter}|{one_of(symbols - marks)})",
        f"°(?<!{any_letter}.)(?=[CFС])",
        f"{one_of(symbols)}(?<!{any_letter}.)(?!{any_letter}|{one_of(suspect)})",
    ]
    return f"{free}*+(?:(?:{'|'.join(tokens)}){free}*+)*+"


def run_of(line: str) -> re.Pattern[str]:
    """Matches as many whole lines as fit the regex `line`."""
    return re.compile(f"(?:(?!\\Z){line})*+")
