"""Mixes a language's sentences, word lists and names into the weighted words that its model learns from."""

import random
import re
import unicodedata
from collections import Counter
from pathlib import Path

from gateway.model.alphabet import LATIN, MARK, OTHER_LANGUAGE, words

from . import lexicon
from .classes import classify
from .sources import LANGUAGES_OF_SCRIPT, OTHERS, UNSPACED, sentences
from .spelling import spellings
from .wordlists import FIRST_SYLLABLE, Weights, common_words, frequent_words, names

#: The shares of a language's words that come from each kind of source.
RUNNING_TEXT = 0.25
FREQUENT_WORDS = 0.38
COMMON_WORDS = 0.16
NAMES = 0.21
WIRE_WORDS = 0.02
#: And in scripts without spaces, from words run together and from pieces of sentences.
PHRASES = 0.25
CUTTINGS = 0.2
#: Counts are flattened by this power: wire messages have more names and fewer particles than prose.
FLATTENING = 0.8
#: The count that a language's words share, which sets how far smoothing trusts them.
MASS = 500_000
#: The most entries that are used of any one source.
LONGEST_LIST = 150_000

#: How often running text must have a word of one letter, or of two, for its frequency to be believed.
_SIGHTINGS = {1: 25, 2: 1}
_VIETNAMESE_SYLLABLE = re.compile(
    r"""
    (?: ngh? | ch | gh | gi | kh | nh | ph | qu | th | tr | [bcdđghklmnprstvx] )?
    [aeiouy]{1,3}
    (?: ng | nh | ch | [cmnpt] )?
    | đ | vnđ   # the currency
    """,
    re.VERBOSE,
)


def vocabulary(language: str, cache: Path) -> Weights:
    if language == OTHER_LANGUAGE:
        mixture = sum((Counter(vocabulary(each, cache)) for each in OTHERS), Counter())
        return {word: weight / len(OTHERS) for word, weight in mixture.items()}
    common = common_words(language, cache)
    proper = names(language, cache)
    running = Counter(word for sentence in sentences(language, cache) for word in words(sentence))
    sources = [
        ({word: count**FLATTENING for word, count in running.items()}, RUNNING_TEXT),
        (_everyday_words(frequent_words(language, cache), _own_words(language, running)), FREQUENT_WORDS),
    ]
    sources += [(listed, COMMON_WORDS / len(common)) for listed in common]
    sources += [(listed, NAMES / len(proper)) for listed in proper]
    sources.append((Counter(lexicon.WORDS.get(language, "").split()), WIRE_WORDS))
    if language in UNSPACED or language in ("ko", "ja-kana"):
        sources.append((_phrases(language, [*common, *proper]), PHRASES))
    if language in UNSPACED:
        sources.append((_cuttings(language, running), CUTTINGS))

    merged = Counter()
    for source, share in sources:
        own = _own_words(language, _thinned(source))
        total = own.total()
        for word, weight in own.items():
            merged[word] += weight * share / total
    scale = MASS / merged.total()
    return {word: weight * scale for word, weight in merged.items()}


def _everyday_words(frequent: Weights, running: Counter[str]) -> Weights:
    """`frequent`, with the ASCII words that it lacks in the proportion that running text has them."""
    # A frequent piece of a letter or two may only be the start of longer words. Running text tells.
    weights = {
        word: chance**0.85 * (running[word] + 1) ** 0.15
        for word, chance in frequent.items()
        if running[word] >= _SIGHTINGS.get(len(word), 0) or word >= FIRST_SYLLABLE
    }
    in_ascii = {word: count for word, count in running.items() if word.isascii()}
    scale = (running.total() - sum(in_ascii.values())) / (sum(weights.values()) or 1)
    return in_ascii | {word: weight * scale for word, weight in weights.items()}


def _thinned(source: Weights) -> Weights:
    """Lets a few light entries, drawn by lot, stand for all. That makes training several times as quick."""
    dice = random.Random(0)
    light = sum(source.values()) / LONGEST_LIST
    return {entry: max(weight, light) for entry, weight in source.items() if weight > dice.random() * light}


def _own_words(language: str, source: Weights) -> Counter[str]:
    """The words of a source, in each of their spellings, less those of other scripts."""
    scripts = {script for script, languages in LANGUAGES_OF_SCRIPT.items() if language in languages}
    scripts = scripts or {LATIN}  # It is one of the OTHERS.
    own = Counter()
    for entry, weight in source.items():
        for spelling, share in spellings(language, entry):
            for word in words(spelling):
                script = classify(word[0]).replace(MARK, LATIN)
                if script in scripts and (language != "vi" or _is_vietnamese(word)):
                    own[word] += weight * share
    return own


def _is_vietnamese(word: str) -> bool:
    """Foreign words would teach that a tone mark may follow any letters, as in Niccoḷ for Niccolò."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    return _VIETNAMESE_SYLLABLE.fullmatch(bare) is not None


def _phrases(language: str, lists: list[Weights]) -> Counter[str]:
    """Listed words run together at random, since the lists split what these scripts write as one."""
    dice = random.Random(language)
    drawn = []
    for listed in lists:
        entries = [word for word in listed if not word.isascii()]
        drawn += dice.choices(entries, [listed[word] for word in entries], k=300_000 // len(lists))
    longest = 4 if language in UNSPACED else 2
    return Counter("".join(dice.choices(drawn, k=dice.randint(2, longest))) for _ in range(80_000))


def _cuttings(language: str, running: Counter[str]) -> Counter[str]:
    """Pieces of runs, since a field of fixed width cuts text without spaces anywhere."""
    dice = random.Random(language)
    pieces = Counter()
    for run in dice.choices(sorted(run for run in running if len(run) > 3), k=80_000):
        start = dice.randrange(len(run) - 1)
        pieces[run[start : start + dice.randint(2, 6)]] += 1
    return pieces
