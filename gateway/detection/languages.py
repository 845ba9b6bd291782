"""The languages that a user can tell the gateway to expect, and how they are written.

>>> parse_languages("pl-PL, zh_TW")
('pl', 'zh-Hant')

Parsing does not load the model, so options can be checked at no cost.
"""

import re
from functools import lru_cache

KNOWN_LANGUAGES = (
    *("ar", "be", "bg", "ca", "cs", "da", "de", "el", "en", "es", "et", "fa", "fi", "fr", "he", "hr", "hu"),
    *("is", "it", "ja", "ko", "lt", "lv", "mk", "nl", "no", "pl", "pt", "ro", "ru", "sk", "sl", "sq", "sr"),
    *("sv", "th", "tr", "uk", "ur", "vi", "zh-Hans", "zh-Hant"),
)

# Codes for which the model has another name. Bosnian is spelt with the letters of Croatian.
_ALIASES = {"nb": "no", "nn": "no", "iw": "he", "bs": "hr"}
# The model treats a second way of writing a language as a language of its own.
_OTHER_SPELLING = {"ja": "ja-kana", "he": "he-visual"}
# The subtags that name a Chinese script, in order of rank. A script outranks a region, as in zh-Hans-HK.
_CHINESE_SCRIPTS = (
    ({"hans"}, "zh-Hans"),
    ({"hant", "tw", "hk", "mo"}, "zh-Hant"),
    ({"cn", "sg", "my"}, "zh-Hans"),
)

# A language and its subtags (RFC 5646 §2.1). A POSIX locale may add a charset and a modifier, as in
# sr_RS.UTF-8@latin.
_TAG = re.compile(r"[a-z]{2,3}(?:[-_][a-z0-9]{2,8})*(?:\.[\w-]+)?(?:@\w+)?")


def parse_languages(text: str) -> tuple[str, ...]:
    """The members of KNOWN_LANGUAGES that a list of tags, with commas between, stands for."""
    return tuple(dict.fromkeys(language for tag in text.split(",") for language in _parse_tag(tag.strip())))


def _parse_tag(tag: str) -> list[str]:
    code, *subtags = re.split("[-_.@]", tag.lower())
    language = _ALIASES.get(code, code)
    if not _TAG.fullmatch(tag.lower()) or language not in (*KNOWN_LANGUAGES, "zh"):
        raise ValueError(f"unknown language {tag!r}; the known ones are {', '.join(KNOWN_LANGUAGES)}")
    if language == "zh":
        scripts = [script for names, script in _CHINESE_SCRIPTS if names.intersection(subtags)]
        return scripts[:1] or ["zh-Hans", "zh-Hant"]
    is_latin_serbian = language == "sr" and {"latn", "latin"}.intersection(subtags)
    return ["hr" if is_latin_serbian else language]


@lru_cache(maxsize=256)  # so that streams in the same languages share one set
def with_other_spellings(languages: tuple[str, ...]) -> frozenset[str]:
    """The model's names for every way in which `languages` are written."""
    return frozenset([*languages, *(_OTHER_SPELLING.get(language, language) for language in languages)])
