"""The languages that a user can tell the gateway to expect, and how they are written.

>>> parse_languages("pl-PL, zh_TW")
('pl', 'zh-Hant')

Parsing does not load the model, so options can be checked at no cost.
"""

import re
from functools import lru_cache

#: What a language that was not named costs, in nats. Twice as much mends few more verdicts when the hint
#: is right, and doubles the mistakes when it is wrong.
UNEXPECTED_LANGUAGE = 5.0

KNOWN_LANGUAGES = (
    *("ar", "be", "bg", "ca", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "he", "hr", "hu", "is"),
    *("it", "ja", "ko", "lt", "lv", "mk", "nl", "no", "pl", "pt", "ro", "ru", "sk", "sl", "sr", "sv", "th"),
    *("tr", "uk", "vi", "zh-Hans", "zh-Hant"),
)

# Codes for which the model has another name. Bosnian is spelt with the letters of Croatian.
_ALIASES = {"nb": "no", "nn": "no", "iw": "he", "bs": "hr"}
# The model treats a second way of writing a language as a language of its own.
_OTHER_SPELLING = {"ja": "ja-kana", "he": "he-visual"}
_TRADITIONAL_REGIONS = {"tw", "hk", "mo"}
_SIMPLIFIED_REGIONS = {"cn", "sg", "my"}

_TAG = re.compile(
    r"""
    (?P<language> [a-z]{2,3} )
    (?P<subtags> (?: [-_] [a-z0-9]{2,8} )* )   # a script, a region or a variant (RFC 5646 §2.1)
    (?: \. [\w-]+ )?                           # the charset in a POSIX locale's name, as in pl_PL.UTF-8
    (?: @ (?P<modifier> \w+ ) )?               # and its modifier, as in sr_RS@latin
    """,
    re.VERBOSE,
)


def parse_languages(text: str) -> tuple[str, ...]:
    """The members of KNOWN_LANGUAGES that a list of tags, with commas between, stands for."""
    languages: list[str] = []
    for tag in text.split(","):
        languages += _parse_tag(tag.strip())
    return tuple(dict.fromkeys(languages))


def _parse_tag(tag: str) -> list[str]:
    match = _TAG.fullmatch(tag.lower())
    if match:
        language = _ALIASES.get(match["language"], match["language"])
        subtags = {*re.split("[-_]", match["subtags"]), match["modifier"]}
        if language == "zh":
            return _chinese_scripts(subtags)
        if language == "sr" and subtags & {"latn", "latin"}:
            return ["hr"]
        if language in KNOWN_LANGUAGES:
            return [language]
    raise ValueError(f"unknown language {tag!r}; the known ones are {', '.join(KNOWN_LANGUAGES)}")


def _chinese_scripts(subtags: set[str]) -> list[str]:
    """A script outranks a region: zh-Hans-HK is simplified."""
    if "hans" in subtags:
        return ["zh-Hans"]
    if "hant" in subtags or subtags & _TRADITIONAL_REGIONS:
        return ["zh-Hant"]
    if subtags & _SIMPLIFIED_REGIONS:
        return ["zh-Hans"]
    return ["zh-Hans", "zh-Hant"]


def with_other_spellings(languages: tuple[str, ...]) -> set[str]:
    """The model's names for every way in which `languages` are written."""
    return {*languages, *(_OTHER_SPELLING.get(language, language) for language in languages)}


@lru_cache(maxsize=256)
def unexpected_lanes(languages: tuple[str, ...]) -> int:
    """What a hint of `languages` adds to the cost of each of the model's languages, in lanes."""
    if not languages:
        return 0
    expected = with_other_spellings(languages)
    from ..model.alphabet import UNITS  # Options are parsed without the model.
    from ..model.prices import model

    cost = round(UNEXPECTED_LANGUAGE * UNITS)
    return model().lanes.pack(0 if language in expected else cost for language in model().languages)
