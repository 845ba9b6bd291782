"""The languages of the model, and running text in each: user interfaces, and names of places and things."""

import gettext
import html
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path

from gateway.model.alphabet import OTHER_LANGUAGE

from .packages import debian_files
from .spelling import KANA_WORD, half_width

#: The languages that use each script of `gateway.model.alphabet`. Those of a script must be neighbours
#: in LANGUAGES, because their costs share one run of lanes.
LANGUAGES_OF_SCRIPT = {
    "z": ["zh-Hans", "zh-Hant", "ja"],
    "j": ["ja", "ja-kana"],
    "k": ["ko"],
    "t": ["th"],
    "h": ["he", "he-visual"],
    "r": ["ar", "fa", "ur"],
    "g": ["el"],
    "b": ["ru", "uk", "be", "bg", "mk", "sr"],
    "a": [
        *("en", "de", "fr", "es", "pt", "it", "nl", "ca", "da", "no", "sv", "fi", "is", "et", "lv", "lt"),
        *("pl", "cs", "sk", "hu", "sl", "hr", "ro", "tr", "vi", "sq", OTHER_LANGUAGE),
    ],
}
LANGUAGES = list(dict.fromkeys(language for group in LANGUAGES_OF_SCRIPT.values() for language in group))
#: The languages that OTHER_LANGUAGE is a mixture of. The last few make it less European.
OTHERS = (
    *("af", "br", "co", "cy", "eu", "fo", "fur", "fy", "ga", "gd", "ht", "ku", "lb", "lij", "oc", "rm", "sc"),
    *("id", "qu", "sw"),
)
#: The languages that put no spaces between words.
UNSPACED = {"zh-Hans", "zh-Hant", "ja", "th"}

# Each source's name for a language, where it is not ours. It is empty if the source lacks the language.
_FIREFOX = {"zh-Hans": "zh-cn", "zh-Hant": "zh-tw", "en": "en-gb", "es": "es-es"}
_FIREFOX |= {"pt": "pt-br", "no": "nb-no", "sv": "sv-se", "fy": "fy-nl", "ga": "ga-ie"}
_FIREFOX |= dict.fromkeys(["co", "fo", "ht", "ku", "lb", "qu", "sw"], "")
_LIBREOFFICE = {"zh-Hans": "zh-cn", "zh-Hant": "zh-tw", "en": "en-gb", "no": "nb", "ku": "kmr"}
_LIBREOFFICE |= dict.fromkeys(["co", "fo", "fur", "fy", "ht", "lb", "lij", "qu", "rm", "sc", "sq", "sw"], "")
_LIBREOFFICE["ur"] = ""
_CLDR = {"zh-Hans": "zh", "zh-Hant": "zh_Hant"}

_MARKUP = re.compile(
    r"""
    \{ [^{}]* \} | < [^<>]* > | & \w+ ; | https?:// \S+   # a Fluent placeable, a tag, an entity, a URL
    | % (?: \d \$ )? \w+ %? | \$ \( \w+ \) | \$ \w+ \$?   # the ways of writing a parameter
    """,
    re.VERBOSE,
)
# The mark of a menu's key: `~File`, or `(~F)` in scripts that have no such letter.
_ACCELERATOR = re.compile(r"\([~_&]\w\)|[~_&](?=\w)")
_FIREFOX_MESSAGE = re.compile(r"(?m)^ *(?:[\w.-]+ *=|\*?\[\w+\]) *(.+)")
_CLDR_ELEMENTS = "annotation|subdivision|territory|language|month|day|exemplarCity|displayName"


def sentences(language: str, cache: Path) -> list[str]:
    """Running text, without markup or repeats."""
    if language == OTHER_LANGUAGE:
        return [sentence for each in OTHERS for sentence in sentences(each, cache)]
    if language == "he-visual":
        return [sentence[::-1] for sentence in sentences("he", cache)]
    if language == "ja-kana":
        kana_words = filter(None, map(KANA_WORD.findall, sentences("ja", cache)))
        return [" ".join(map(half_width, found)) for found in kana_words]
    lines = set()
    for text in [*_firefox(language, cache), *_libreoffice(language, cache), *cldr_names(language, cache)]:
        for line in _ACCELERATOR.sub("", _MARKUP.sub("", text)).splitlines():
            lines.add(unicodedata.normalize("NFC", re.sub(" +", " ", line.strip())))
    return sorted(line for line in lines if len(line) > 1 and not re.search(r"[{}\\]", line))


def _firefox(language: str, cache: Path) -> Iterator[str]:
    if not (code := _FIREFOX.get(language, language)):
        return
    folder = debian_files(f"firefox-esr-l10n-{code}", cache)
    with zipfile.ZipFile(next(folder.rglob("*.xpi"))) as archive:
        for name in archive.namelist():
            if name.endswith((".ftl", ".properties")):
                yield from _FIREFOX_MESSAGE.findall(archive.read(name).decode())


def _libreoffice(language: str, cache: Path) -> Iterator[str]:
    if not (code := _LIBREOFFICE.get(language, language)):
        return
    folder = debian_files(f"libreoffice-l10n-{code}", cache)
    for path in folder.rglob("*.mo"):
        if "@" not in path.parent.parent.name:  # Serbian comes in Latin letters too
            catalogue = gettext.GNUTranslations(io.BytesIO(path.read_bytes()))._catalog
            yield from (text for key, text in catalogue.items() if key)


def cldr_names(language: str, cache: Path) -> Iterator[str]:
    """The names of everyday things (those that have an emoji), of places, of months and of units."""
    common = debian_files("unicode-cldr-core", cache) / "usr/share/unicode/cldr/common"
    for part in ("annotations", "subdivisions", "main"):
        path = common / part / f"{_CLDR.get(language, language)}.xml"
        if path.exists():
            for text in re.findall(rf"<(?:{_CLDR_ELEMENTS})\b[^<>]*>([^<>]+)<", path.read_text()):
                yield from html.unescape(text).split(" | ")
