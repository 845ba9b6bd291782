"""How legacy charsets and capital letters spell words, where today's text spells them otherwise.

>>> half_width("ぎんこう")
'ｷﾞﾝｺｳ'
"""

import re
import unicodedata
from functools import cache

from gateway.charsets import Charset, lookup

KANA_WORD = re.compile("[ぁ-ゖァ-ヺー]{2,}")

_HALF_WIDTH = {ord(unicodedata.normalize("NFKD", chr(code))): chr(code) for code in range(0xFF66, 0xFFA0)}
_HALF_WIDTH |= str.maketrans("ヮヵヶ", "ﾜｶｹ")
_KATAKANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
_LARGE_KANA = str.maketrans("ｧｨｩｪｫｬｭｮｯ", "ｱｲｳｴｵﾔﾕﾖﾂ")
_CEDILLAS = str.maketrans("șțȘȚ", "şţŞŢ")
_COMMAS = str.maketrans("şţŞŢ", "șțȘȚ")


def half_width(word: str) -> str:
    return unicodedata.normalize("NFD", word.translate(_KATAKANA)).translate(_HALF_WIDTH)


@cache
def _with_tone_marks(word: str) -> str:
    """Vietnamese as windows-1258 spells it, with most tones as combining marks."""
    page = lookup("windows-1258")
    return page.decode(page.encode(word))


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).replace("\u0301", ""))


def spellings(language: str, word: str) -> list[tuple[str, float]]:
    """The ways in which a word is spelt, each with its share."""
    match language:
        case "vi":
            return [(word, 0.4), (_with_tone_marks(word), 0.6)]
        case "ro":  # most pages have only the letters with a cedilla
            return [(word.translate(_CEDILLAS), 0.7), (word.translate(_COMMAS), 0.3)]
        case "fa" | "ur":  # windows-1256 has only the Arabic yeh, and old keyboards had only the Arabic kaf
            legacy = word.replace("ی", "ي")
            return [(word, 0.25), (legacy, 0.5), (legacy.replace("ک", "ك"), 0.25)]
        case "el":  # capitals have no accents
            return [(word, 0.8), (_without_accents(word), 0.2)]
        case "tr":  # the lower case of I is taken to be i
            return [(word, 0.9), (word.replace("ı", "i"), 0.1)]
        case "be" | "uk":  # IBM866 has no і
            return [(word, 0.97), (word.replace("і", "i"), 0.03)]
        case "ja" if all("ぁ" <= letter <= "ー" for letter in word):
            return [(word, 1), (half_width(word), 0.1)]
        case "ja-kana":  # banks write no small kana
            return [(word, 0.75), (word.translate(_LARGE_KANA), 0.25)]
        case "de" if "ss" in word:  # the spelling before 1996
            return [(word, 0.8), (re.sub("ss(?=t|$)", "ß", word), 0.2)]
    return [(word, 1)]


def in_capitals(language: str, text: str) -> str:
    if language == "tr":
        return text.replace("i", "İ").upper()
    if language == "el":
        return _without_accents(text).upper()
    return text.upper()


def as_sent(text: str, charset: Charset) -> str:
    """Romanian has two spellings, and each charset has the letters of only one. None has Persian's yeh."""
    has_commas = charset.encode("ș") != b"?"
    return text.translate(_COMMAS if has_commas else _CEDILLAS).replace("ی", "ي")
