"""Looks for any of a set of characters in a text, by whichever way costs least.

    finder("髙﨑")("高崎")    # false

Such a search guards a C codec, which takes about 5 ns a character. A regex takes 4 ns more, so long
texts get `memchr` where that can do the job.
"""

import re
from collections.abc import Callable, Iterable

LAST_OF_BMP = "\uffff"
#: Up to this length, one regex is sooner done than several calls of `memchr`.
SHORT = 256
#: The most calls of `memchr` that are cheaper than a regex on a long text.
_FEW = 12

#: Its result is true if the text may hold one of the characters.
Finder = Callable[[str], object]


def finder(characters: Iterable[str]) -> Finder | None:
    """A finder, or None if there is nothing to find."""
    wanted = set(characters)
    if not wanted:
        return None
    search = any_of(wanted).search

    def find_each(text: str) -> object:
        if len(text) <= SHORT:
            return search(text)
        return any(character in text for character in wanted)

    return find_each if len(wanted) <= _FEW else search


def any_of(characters: Iterable[str]) -> re.Pattern[str]:
    """Matches each of `characters`. If one is beyond the BMP, it matches all that are.

    `re` looks up the BMP in a bitmap, but would try every range beyond it in turn.
    """
    wanted = set(characters)
    basic = {c for c in wanted if c <= LAST_OF_BMP}
    beyond = "" if basic == wanted else "\U00010000-\U0010ffff"
    return re.compile(f"[{ranges(basic)}{beyond}]")


def ranges(characters: set[str]) -> str:
    """The inside of a character class. Ranges compile several times faster than a list of characters."""
    codes = set(map(ord, characters))
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    bounds = zip(firsts, lasts, strict=True)
    return "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in bounds)
