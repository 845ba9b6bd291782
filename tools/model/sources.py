"""The training text: which packages it comes from, and how it is taken out of them."""

import gettext
import gzip
import html
import io
import re
import subprocess
import unicodedata
import zipfile
from collections import Counter, defaultdict
from importlib import metadata
from pathlib import Path

import msgpack
import wordfreq

from .letters import half_width

LANGUAGES = (  # noqa: SIM905
    # Few n-grams are shared across scripts. Putting the large alphabets first keeps their integers short.
    "zh-Hans zh-Hant ja ja-kana ko th he he-visual ar el ru uk be bg mk sr "
    "en de fr es pt it nl ca da no sv fi is et lv lt pl cs sk hu sl hr ro tr vi"
).split()

# Each source's name for a language, where it is not ours. None means that the source lacks it.
FIREFOX = {
    **{"zh-Hans": "zh-cn", "zh-Hant": "zh-tw", "en": "en-gb", "es": "es-es"},
    **{"pt": "pt-br", "no": "nb-no", "sv": "sv-se"},
}
LIBREOFFICE = {"zh-Hans": "zh-cn", "zh-Hant": "zh-tw", "en": "en-gb", "no": "nb"}
CLDR = {"zh-Hans": "zh", "zh-Hant": "zh_Hant"}
WORDFREQ = {"zh-Hans": "zh", "zh-Hant": "zh", "no": "nb", "hr": "sh", "sr": "sh"}
WORDFREQ |= dict.fromkeys(["be", "et"])

_MARKUP = re.compile(r"\{[^{}]*\}|<[^<>]*>|%(?:\d\$)?\w+%?|\$\(\w+\)|\$\w+\$?|&\w+;|https?://\S+")
_ACCELERATOR = re.compile(r"\([~_&]\w\)|[~_&](?=\w)")
_KANA = re.compile("[ぁ-ゖァ-ヺー]{2,}")
_SHARP_S = re.compile("(ei|ie|äu|au(?=sse[rn])|gr[oöuü]|stra|spa|f[uü]|sü|st[oö]|blo|mä|ma(?=ss(?:n|st)))ss")
_SERBIAN = dict(zip("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш", strict=True))


def unpacked(package: str, cache: Path) -> Path:
    """The files of a Debian package, which is fetched unless `cache` has it."""
    folder = cache / package
    if not folder.exists():
        if not any(cache.glob(f"{package}_*.deb")):
            subprocess.run(["apt-get", "download", package], cwd=cache, check=True)
        subprocess.run(["dpkg-deb", "-x", max(cache.glob(f"{package}_*.deb")), folder], check=True)
    return folder


def sentences(language: str, cache: Path) -> list[str]:
    """Running text, without markup or repeats: user interfaces, and the names of places and things."""
    if language == "he-visual":
        return [sentence[::-1] for sentence in sentences("he", cache)]
    if language == "ja-kana":
        return [
            " ".join(map(half_width, found)) for found in map(_KANA.findall, sentences("ja", cache)) if found
        ]
    raw = [*_firefox(language, cache), *_libreoffice(language, cache), *_cldr(language, cache)]
    lines = (line for text in raw for line in _ACCELERATOR.sub("", _MARKUP.sub("", text)).splitlines())
    clean = {unicodedata.normalize("NFC", re.sub(" +", " ", line.strip())) for line in lines}
    return sorted(line for line in clean if len(line) > 1 and not re.search(r"[{}\\]", line))


def _firefox(language, cache):
    folder = unpacked(f"firefox-esr-l10n-{FIREFOX.get(language, language)}", cache)
    with zipfile.ZipFile(next(folder.rglob("*.xpi"))) as archive:
        for name in archive.namelist():
            if name.endswith((".ftl", ".properties")):
                text = archive.read(name).decode()
                yield from re.findall(r"(?m)^ *(?:[\w.-]+ *=|\*?\[\w+\]) *(.+)", text)


def _libreoffice(language, cache):
    folder = unpacked(f"libreoffice-l10n-{LIBREOFFICE.get(language, language)}", cache)
    for path in folder.rglob("*.mo"):
        if "@" not in path.parent.parent.name:  # Serbian comes in Latin letters too
            catalogue = gettext.GNUTranslations(io.BytesIO(path.read_bytes()))._catalog
            yield from (text for key, text in catalogue.items() if key)


def _cldr(language, cache):
    common = unpacked("unicode-cldr-core", cache) / "usr/share/unicode/cldr/common"
    for part in ("annotations", "subdivisions", "main"):
        path = common / part / f"{CLDR.get(language, language)}.xml"
        if path.exists():
            elements = "annotation|subdivision|territory|language|month|day|exemplarCity|displayName"
            for text in re.findall(rf"<(?:{elements})\b[^<>]*>([^<>]+)<", path.read_text()):
                yield from html.unescape(text).split(" | ")


def frequencies(language: str, seen: Counter[str], cache: Path) -> dict[str, float]:
    """How often everyday text uses each word. `seen` counts the letters of the language's sentences."""
    if language == "he-visual":
        return {word[::-1]: share for word, share in frequencies("he", seen, cache).items()}
    if language == "ja-kana":
        return _readings(frequencies("ja", seen, cache), cache)
    if language == "th":
        listing = metadata.distribution("pythainlp").locate_file("pythainlp/corpus/tnc_freq.txt").read_text()
        return {
            word: int(count) for word, count in re.findall(r"(?m)^(\S+)\t(\d+)$", listing) if int(count) > 4
        }
    if (code := WORDFREQ.get(language, language)) is None:
        return {}
    # Rare characters matter in Chinese and Japanese, as rare words do not elsewhere.
    shares = wordfreq.get_frequency_dict(code, "large" if code in ("ja", "zh") else "small")
    if language == "sr":
        return {_serbian_cyrillic(word): share for word, share in shares.items()}
    if language == "de":  # the lists are case-folded, which spells ß as ss
        return {_SHARP_S.sub(r"\1ß", word): share for word, share in shares.items()}
    if language == "el":  # and loses the final sigma
        return {re.sub("σ$", "ς", word): share for word, share in shares.items()}
    if language == "zh-Hant":
        return _traditional(shares, seen)
    return shares


def _readings(shares, cache):
    """Japanese as tills and banks spell it out: the readings of nouns and names, and words in kana."""
    dictionary = next(unpacked("mecab-naist-jdic-eucjp", cache).rglob("*.csv"))
    readings = defaultdict(set)
    for line in dictionary.read_text("euc_jp", "replace").splitlines():
        word, _, _, _, part, *_ = fields = line.split(",")
        if part == "名詞" and word in shares and len(word) > 1:
            readings[word].add(fields[11])
    spelt = Counter()
    for word, share in shares.items():
        for reading in (choices := [word] if _KANA.fullmatch(word) else sorted(readings[word])):
            # Particles and endings, which fill prose, are left out of such messages.
            spelt[half_width(reading)] += min(share, 2e-4) / len(choices)
    return spelt


def _serbian_cyrillic(word):
    word = word.replace("lj", "љ").replace("nj", "њ").replace("dž", "џ")
    return "".join(_SERBIAN.get(letter, letter) for letter in word)


def _traditional(shares, seen):
    """The lists fold Chinese to simplified characters. This takes each back to its usual Big5 form."""
    packed = (Path(wordfreq.__file__).parent / "data/_chinese_mapping.msgpack.gz").read_bytes()
    forms = defaultdict(list)
    for code, simplified in msgpack.unpackb(gzip.decompress(packed), strict_map_key=False).items():
        forms[simplified].append(chr(code))

    def usual(simplified):
        spellings = {form: form.encode("cp950", "ignore") for form in [*forms[simplified], simplified]}
        # Big5 has its frequent characters below C6A1.
        return max(spellings, key=lambda form: (seen[form], b"" < spellings[form] < b"\xc6\xa1"))

    table = {ord(simplified): usual(simplified) for simplified in list(forms)}
    return {word.translate(table): share for word, share in shares.items()}
