"""Reads a word that mixes scripts as its reader sees it.

    unmasked("LIVЕ")    # "LIVE", with a Latin E for the Cyrillic one

People type a letter for its twin in another script, by a slip of the keyboard or to get past a filter.
The model finds such a word as unlikely as mojibake, but it is sound.
"""

import re

_CYRILLIC = dict(zip("АВСЕНІЈКМОРЅТХУасеіјорѕху", "ABCEHIJKMOPSTXYaceijopsxy", strict=True))
_GREEK = dict(zip("ΑΒΕΗΙΚΜΝΟΡΤΧΥΖαικνορυ", "ABEHIKMNOPTXYZaikvopu", strict=True))

_TO_LATIN = str.maketrans(_CYRILLIC | _GREEK)
_FROM_LATIN = [str.maketrans({latin: twin for twin, latin in twins.items()}) for twins in (_CYRILLIC, _GREEK)]
_ALL_OF_ONE_SCRIPT = [re.compile("[\u0400-\u04ff]+"), re.compile("[\u0370-\u03ff]+")]
_MIXED = re.compile("[A-Za-z][\u0370-\u04ff]|[\u0370-\u04ff][A-Za-z]")
_WORD = re.compile(r"[^\W\d_]+")
_GREEK_OR_CYRILLIC = re.compile("[\u0370-\u04ff]")


def unmasked(text: str) -> str:
    """`text`, with each word of mixed scripts written in one, as far as twins can do that."""
    if not _MIXED.search(text):
        return text
    in_latin = text.translate(_TO_LATIN)
    if not _GREEK_OR_CYRILLIC.search(in_latin):
        return in_latin
    return _WORD.sub(_in_one_script, text)


def _in_one_script(match: re.Match[str]) -> str:
    word = match[0]
    if not _MIXED.search(word):
        return word
    for from_latin, whole_word in zip(_FROM_LATIN, _ALL_OF_ONE_SCRIPT, strict=True):
        respelt = word.translate(from_latin)
        if whole_word.fullmatch(respelt):
            return respelt
    return word.translate(_TO_LATIN)
