"""Which charsets `auto` considers, and how likely each is before any byte is seen.

These figures are judgements, in nats: each 0.7 halves a chance. They decide only where a few bytes
read equally well in two charsets.

>>> own_languages(lookup("koi8-r"))
{'ru': 1.2, 'bg': 3}
"""

from collections.abc import Mapping
from functools import cache, lru_cache

from ..charsets import UTF_8, Charset, lookup
from ..model.alphabet import OTHER_LANGUAGE, UNITS
from ..model.prices import model
from .languages import with_other_spellings

#: Languages not listed cost MINOR_LANGUAGE. The shape model has a cost for each script, so a language
#: with a script of its own costs little here.
LANGUAGES = {
    **dict.fromkeys(["en", "ru", "ar", "he", "th", "el"], 0.0),
    **dict.fromkeys(["de", "fr", "es", "pt", "ja", "ko"], 0.4),
    **dict.fromkeys(["it", "pl", "tr", "cs", "nl", "uk", "zh-Hans", "zh-Hant", "ja-kana"], 0.9),
    **dict.fromkeys(["ca", "is", "be", "mk", "fa"], 2.0),
    OTHER_LANGUAGE: 2.5,
    "ur": 3.5,
    "sq": 4.5,  # At 2, Lithuanian names such as Dovilė are read as Albanian.
}
MINOR_LANGUAGE = 1.4
#: A charset that carries a language for which it was not made.
STRAY_LANGUAGE = 12.0
#: A language that `--language` does not name. Twice as much mends few more verdicts when the hint is right,
#: and doubles the mistakes when it is wrong.
UNEXPECTED_LANGUAGE = 5.0

_WESTERN = "en de fr es pt it nl ca da no sv fi is sq"
_CENTRAL = "pl cs sk hu sl hr ro"
_BALTIC = "et lv lt"
_CYRILLIC = "ru uk be bg mk sr"
_HEBREW = "he he-visual"

#: After a change to the ASCII-compatible charsets here, rebuild the model for its table of byte pairs.
#: Each charset's cost given one of its languages. Of two that read the bytes alike, the cheaper is named.
_LEGACY: dict[str, dict[str, float]] = {
    "windows-1252": {_WESTERN: 0, "et": 1.5, OTHER_LANGUAGE: 0},
    "ISO-8859-15": {_WESTERN: 2, "et fi": 1.2, OTHER_LANGUAGE: 2},
    "windows-1250": {_CENTRAL: 0.3, "de": 3.5},
    "ISO-8859-2": {_CENTRAL: 0.9, "de": 4},
    "windows-1257": {_BALTIC: 0.3},
    "ISO-8859-13": {_BALTIC: 1.2, "pl": 4.5},
    "windows-1254": {"tr": 0, OTHER_LANGUAGE: 3},
    "windows-1258": {"vi": 0},
    "windows-1251": {_CYRILLIC: 0},
    "KOI8-R": {"ru": 1.2, "bg": 3},
    "KOI8-U": {"uk": 1.2, "be": 3.5, "ru": 4.3},
    "IBM866": {"ru": 1.2, "uk be bg": 2.5},
    "ISO-8859-5": {_CYRILLIC: 1.7},
    "windows-1253": {"el": 0.3},
    "ISO-8859-7": {"el": 0.7},
    "windows-1255": {"he": 0, "he-visual": 1.5},
    "ISO-8859-8": {"he": 1.5, "he-visual": 0.5},
    "windows-1256": {"ar fa ur": 0, "fr": 5},
    "ISO-8859-6": {"ar": 1.1},
    "windows-874": {"th": 0},
    "Shift_JIS": {"ja ja-kana": 0},
    "EUC-JP": {"ja": 1, "ja-kana": 2.5},
    "GBK": {"zh-Hans": 0, "zh-Hant": 3.5, "ja": 7},
    "Big5": {"zh-Hant": 0},
    "EUC-KR": {"ko": 0, "ja": 7},
    "ISO-8859-4": {_BALTIC: 3},
    "ISO-8859-10": {"is lv lt": 5.5},
    "ISO-8859-16": {"ro": 3, "pl hu sl hr": 5.5},
    "johab": {"ko": 4},
    # DOS
    "cp437": {"en": 2, "de fr es it nl sv fi": 3.2},
    "cp850": {_WESTERN: 3.3},
    "cp858": {_WESTERN: 4.5},
    "cp852": {_CENTRAL: 3},
    "cp775": {"lt lv": 3.5, "et": 4.5},
    "cp857": {"tr": 3},
    "cp860": {"pt": 5},
    "cp861": {"is": 4.5},
    "cp863": {"fr": 6},
    "cp865": {"da no": 4.5},
    "cp855": {_CYRILLIC: 4.5},
    "cp1125": {"uk": 4.5},
    "cp737": {"el": 3},
    "cp869": {"el": 5},
    "cp862": {_HEBREW: 3},
    "cp856": {_HEBREW: 6},
    "cp720": {"ar": 3.5},
    # Mac
    "macintosh": {_WESTERN: 4},
    "x-mac-cyrillic": {_CYRILLIC: 4},
    "mac-latin2": {"pl cs sk hu sl " + _BALTIC: 4.5},
    "mac-greek": {"el": 5},
    "mac-iceland": {"is": 5},
    "mac-turkish": {"tr": 5.5},
    "mac-croatian": {"hr sl": 6},
    "mac-romanian": {"ro": 6},
    # EBCDIC
    "cp037": {_WESTERN: 5},
    "cp500": {_WESTERN: 5.2},
    "cp1047": {_WESTERN: 5.4},
    "cp1140": {_WESTERN: 6.5},
    "cp273": {"de": 6},
    "cp1026": {"tr": 6},
    "cp875": {"el": 6},
    "cp424": {_HEBREW: 6},
    "ISO-2022-JP": {"ja": 2},
}
#: These carry any language.
_UNICODE = {"UTF-8": 0, "UTF-16LE": 6, "UTF-16BE": 6.5, "UTF-32LE": 7, "UTF-32BE": 7}
#: Charsets outside `auto` that decode as one inside it does.
_TWINS = {"gb18030": "GBK", "ISO-8859-8-I": "windows-1255"}

BY_NAME = {name: lookup(name) or UTF_8 for name in (*_UNICODE, *_LEGACY)}
AUTO = tuple(BY_NAME.values())


@cache
def own_languages(charset: Charset) -> Mapping[str, float]:
    """The cost of the charset given each language that it is known for: none, if it suits any."""
    groups = _LEGACY.get(_TWINS.get(charset.name, charset.name), {})
    return {language: cost for group, cost in groups.items() for language in group.split()}


@cache
def joint_costs(charset: Charset, listed: bool) -> Mapping[str, int]:
    """The cost of the charset together with each language, in UNITS. `listed` charsets start level."""
    own = own_languages(charset)
    stray = min(own.values()) + STRAY_LANGUAGE if own else _UNICODE.get(charset.name, 0)
    joint = {each: own.get(each, stray) + LANGUAGES.get(each, MINOR_LANGUAGE) for each in model().languages}
    level = min(joint.values()) if listed else 0
    return {language: round((cost - level) * UNITS) for language, cost in joint.items()}


@cache
def joint_lanes(charset: Charset, listed: bool) -> int:
    return model().lanes.pack(joint_costs(charset, listed).values())


@lru_cache(maxsize=256)
def unexpected_lanes(languages: tuple[str, ...]) -> int:
    """What a hint of `languages` adds to the cost of each of the model's languages, in lanes."""
    expected = with_other_spellings(languages or model().languages)
    cost = round(UNEXPECTED_LANGUAGE * UNITS)
    return model().lanes.pack(0 if language in expected else cost for language in model().languages)
