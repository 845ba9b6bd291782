"""East Asian names that are valid UTF-8 by chance, as one Chinese name of two characters in sixteen is.

A name is too rare a word to outweigh UTF-8. But its UTF-8 reading is mostly a *jumble*, which is a word in no
one alphabet:

>>> [word.decode() for word in find("user=魏权".encode("gbk"))]
['κȨ']

Central European capitals make jumbles too: SPÓŁKA in windows-1250 is `SPӣKA` in UTF-8.
"""

import re
import unicodedata
from bisect import bisect

from ..charsets import Charset, MultiByte
from ..charsets.ascii import ASCII_BYTES
from ..model import text_cost

#: What a jumble costs, in nats. The model prices the letters of alphabets that it lacks one by one.
COST = 12.0
#: The most that a name may cost for each byte. Nineteen in twenty such Chinese names cost less.
NAME_COST = 6.75
#: Phonetic spelling has jumbles too, so a verdict that rests on one is always reported as uncertain.
MOST_CONFIDENCE = 0.9

#: Two to four common ideographs, Hangul syllables or pairs of half-width kana, which no letter touches.
_LIKE_A_NAME = re.compile(rb"(?<![A-Za-z\x80-\xff])(?:[\xc2-\xdf][\xa1-\xbf]){2,4}(?![A-Za-z\x80-\xff])")
#: A phonetic letter or one of another alphabet, which touches a capital of ASCII. CC starts the accents.
_INTRUDER = re.compile(rb"[\xc9-\xcb\xcd-\xdf][\x80-\xbf](?:(?<=[A-Z]..)|(?=[A-Z]))")
_CENTRAL_EUROPEAN = ("windows-1250", "ISO-8859-2")
#: The first code points of Latin, its rare letters, phonetic letters, modifiers and marks, and then of Greek,
#: Cyrillic, Armenian, Hebrew, Arabic, Syriac, Thaana and N'Ko. Before them all are symbols.
_ALPHABETS = "\u00c0\u0180\u0250\u02b0\u0300\u0370\u0400\u0530\u0590\u0600\u0700\u0780\u07c0"
#: The symbols that a word of any alphabet may touch, as in °С, м² and кΩ. The last two are Greek letters.
_BESIDE_WORDS = "«»¿¡°ºµ·±®²³μΩ"


def find(data: bytes) -> list[bytes]:
    """The words that are jumbles in UTF-8, and that could be names in another charset."""
    return [word for word in _LIKE_A_NAME.findall(data) if _is_jumble(word.decode())]


def _is_jumble(word: str) -> bool:
    alphabets = {bisect(_ALPHABETS, character) for character in word.strip(_BESIDE_WORDS)}
    categories = list(map(unicodedata.category, word))
    starts_with_a_mark = categories[0] == "Mn"
    is_unassigned = "Cn" in categories
    return len(alphabets) > 1 or starts_with_a_mark or is_unassigned


def are_names(valid: bytes, charset: Charset) -> bool:
    """Whether it has jumbles, and they read as names in `charset`."""
    if charset.name in _CENTRAL_EUROPEAN:
        intruders = b"".join(_INTRUDER.findall(valid))
        are_capitals = all(map(str.isupper, charset.decode(intruders)))
        return bool(intruders) and are_capitals and intruders == valid.translate(None, ASCII_BYTES)
    words = find(valid)
    if not (words and isinstance(charset, MultiByte)):
        return False
    return text_cost(charset.decode(b"\n".join(words))) <= NAME_COST * sum(map(len, words))
