"""Regexes for any of a set of characters.

    any_of("髙﨑").search("高崎")    # None

Such a search guards a C codec, which takes about 5 ns a character. A regex takes 4 ns more, so in a long
text its callers look for a few characters one by one, which `memchr` does.
"""

import re
from collections.abc import Iterable

LAST_OF_BMP = "\uffff"
#: Up to this length, one regex is sooner done than several calls of `memchr`.
SHORT = 256


def any_of(characters: Iterable[str]) -> re.Pattern[str]:
    """Matches each of `characters`. If one is beyond the BMP, it matches all that are.

    `re` looks up the BMP in a bitmap, but would try every range beyond it in turn.
    """
    wanted = set(characters)
    basic = {c for c in wanted if c <= LAST_OF_BMP}
    beyond = "" if basic == wanted else "\U00010000-\U0010ffff"
    return re.compile(f"[{ranges(basic)}{beyond}]" if wanted else "(?!)")


def ranges(characters: set[str]) -> str:
    """The inside of a character class. Ranges compile several times faster than a list of characters."""
    codes = set(map(ord, characters))
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    bounds = zip(firsts, lasts, strict=True)
    return "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in bounds)
