"""Trains one language's model of words: pruned letter n-grams with Witten-Bell smoothing."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

from gateway.model.alphabet import LETTER_ORDER, OTHER_LANGUAGE, UNITS, UNKNOWN_LETTER

#: The n-grams of two letters or more that a language keeps. Outside the Latin alphabet a short word is
#: all the evidence there is, so those languages keep more. Half as many make a quarter more mistakes on
#: short records, and save a third of the time and memory of loading.
BUDGET = {
    **dict.fromkeys(["zh-Hans", "zh-Hant", "ja"], 80_000),
    **dict.fromkeys(["ar", "ru", "ko"], 52_000),
    **dict.fromkeys(["he", "el", "th"], 38_000),
    **dict.fromkeys(["he-visual", "ja-kana", "uk", "bg", "sr", "mk", "be"], 21_000),
    **dict.fromkeys(["fa", "ur", "sq"], 11_000),
    OTHER_LANGUAGE: 30_000,
}
DEFAULT_BUDGET = 16_000
#: The longest n-grams, where a letter is a syllable or more. Longer ones would be too rare to keep.
ORDER = {"zh-Hans": 3, "zh-Hant": 3, "ko": 3, "ja": 4}
#: ASCII n-grams only tell the language. The others tell the charset, so they are kept more readily.
ASCII_WORTH = 0.12
#: Mistakes are made on short words, so each edge of a word multiplies the worth of an n-gram.
EDGE_WORTH = 2.5
#: The count that a context keeps for letters that it has not seen, for each letter that it has.
NOVELTY = 3
#: What each word costs more in the mixture of other languages, in nats. Without it, names and codes suit that
#: better than any language, and Czech names are read as Western ones.
MIXTURE_SURCHARGE = 1.5

_UNKNOWN_LETTER_NATS = UNKNOWN_LETTER / UNITS


class LetterModel(NamedTuple):
    #: A letter costs UNKNOWN_LETTER plus the weights, in nats, of the n-grams that end on it. A space
    #: stands for either edge of a word, and the one at its end is priced as a letter is.
    weights: dict[str, float]
    #: The cost of each letter out of context, in the model's units.
    alone: dict[str, int]


def train(language: str, vocabulary: dict[str, float]) -> LetterModel:
    counts = _count(vocabulary, ORDER.get(language, LETTER_ORDER))
    chances = _smooth(counts)
    kept = _prune(counts, chances, BUDGET.get(language, DEFAULT_BUDGET))
    back_offs = _back_offs(kept, chances)
    weights = {}
    for ngram in kept:
        if len(ngram) > 1:
            otherwise = back_offs[ngram[:-1]] - math.log(chances[ngram[1:]])
        else:
            otherwise = _UNKNOWN_LETTER_NATS
        # An n-gram pays in advance for backing off from it. If the next letter is listed after it, the
        # weight of that longer n-gram gives the payment back.
        weights[ngram] = -math.log(chances[ngram]) - otherwise + back_offs.get(ngram, 0)
    if language == OTHER_LANGUAGE:  # A mixture has nearly every letter, and so no alphabet to go by.
        weights[" "] += MIXTURE_SURCHARGE
        return LetterModel(weights, {})
    letters = [ngram for ngram in kept if len(ngram) == 1 and ngram != " "]
    return LetterModel(weights, {letter: round(-UNITS * math.log(chances[letter])) for letter in letters})


def _count(vocabulary: dict[str, float], order: int) -> dict[str, float]:
    """Counts the longest n-gram that ends on each letter, and hands the counts down to the shorter ones."""
    by_length = [defaultdict(float) for _ in range(order + 1)]
    for word, weight in vocabulary.items():
        padded = f" {word} "
        for end in range(2, len(padded) + 1):
            ngram = padded[max(0, end - order) : end]
            by_length[len(ngram)][ngram] += weight
    for length in range(order, 1, -1):
        for ngram, count in by_length[length].items():
            by_length[length - 1][ngram[1:]] += count
    return {ngram: count for counts in by_length for ngram, count in counts.items()}


def _smooth(counts: dict[str, float]) -> dict[str, float]:
    """The chance of each n-gram's last letter after the others. `counts` has the shorter ones first."""
    totals = defaultdict(float)
    kinds = defaultdict(float)
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
        kinds[ngram[:-1]] += min(count, 1.5)
    chances = {}
    for ngram, count in counts.items():
        context = ngram[:-1]
        if context:
            novelty = NOVELTY * kinds[context]
            chances[ngram] = (count + novelty * chances[ngram[1:]]) / (totals[context] + novelty)
        else:
            chances[ngram] = count / totals[""] + math.exp(-_UNKNOWN_LETTER_NATS)
    return chances


def _prune(counts: dict[str, float], chances: dict[str, float], budget: int) -> list[str]:
    """The n-grams that say most beyond their shorter forms, with every part of each."""

    def worth(ngram: str) -> float:
        ratio = chances[ngram] / chances[ngram[1:]]
        divergence = counts[ngram] * (math.log(ratio) - 1 + 1 / ratio)
        if ngram.isascii():
            return divergence * ASCII_WORTH
        edges = ngram.startswith(" ") + ngram.endswith(" ")
        return divergence * EDGE_WORTH**edges

    kept = {ngram for ngram in counts if len(ngram) == 1}
    limit = len(kept) + budget
    for ngram in heapq.nlargest(budget, (ngram for ngram in counts if len(ngram) > 1), key=worth):
        if len(kept) >= limit:
            break
        kept.update(ngram[start:end] for end in range(len(ngram) + 1) for start in range(end))
    return sorted(kept)


def _back_offs(kept: list[str], chances: dict[str, float]) -> dict[str, float]:
    """For each context, the cost of what it leaves to the letters that it does not list."""
    taken = defaultdict(float)
    taken_below = defaultdict(float)
    for ngram in kept:
        if len(ngram) > 1:
            taken[ngram[:-1]] += chances[ngram]
            taken_below[ngram[:-1]] += chances[ngram[1:]]
    return {
        context: -math.log(max(1 - taken[context], 1e-5) / max(1 - taken_below[context], 1e-5))
        for context in taken
    }
