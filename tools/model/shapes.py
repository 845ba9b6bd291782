"""Trains the model of shapes, which all languages share, and the cost of each symbol within its class."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from gateway.model.alphabet import (
    CONTROL,
    FAULT,
    MARK,
    OTHER_LETTER,
    PICTURE,
    RARE,
    SCRIPT_OF,
    SHAPE_ORDER,
    UNITS,
    shape_context,
    shorter_context,
)

from .classes import classify
from .wire import RARER, Writer

#: Lines for each language. A script with few languages gets more, so that it is no surprise in itself.
LINES = {
    **{"zh-Hans": 14000, "zh-Hant": 14000, "ja": 18000, "ja-kana": 6000, "ko": 16000, "th": 10000},
    **{"ar": 12000, "el": 12000, "he": 8000, "en": 12000, "ru": 12000},
}
DEFAULT_LINES = 3000
#: The shares of lines that are wire messages, fragments of sentences, and in capitals.
WIRE = 0.35
FRAGMENTS = 0.25
CAPITALS = 0.1
#: Each language adds so many lines with the rarer habits.
RARER_LINES = 80
#: What it costs, in nats, to tell one character from the others in a class too large to count.
FLAT = {OTHER_LETTER: 4.5, PICTURE: 5, FAULT: 4, CONTROL: 3.5}
#: The most that it costs in another class, and among the rare symbols.
MAX_IDENTITY = 5
MAX_RARE_IDENTITY = 8


def lines(language: str, sentences: list[str], english: list[str]) -> Iterator[str]:
    """Lines as a device might send them: sentences, pieces of them, and wire messages."""
    dice = random.Random(language)
    # In another script, a sentence in ASCII is one that was left untranslated.
    if sum(map(str.isascii, sentences)) < len(sentences) / 5:
        sentences = [sentence for sentence in sentences if not sentence.isascii()]
    writer = Writer(dice, sentences, english, language in ("zh-Hans", "zh-Hant", "ja", "ko"))
    for _ in range(LINES.get(language, DEFAULT_LINES)):
        kind = dice.random()
        line = dice.choice(sentences)[:120]
        if kind < WIRE:
            line = writer.line()
        elif kind < WIRE + FRAGMENTS:
            parts = line.split(" ")
            start = dice.randrange(len(parts))
            line = " ".join(parts[start : start + dice.randint(1, 6)])
        # The capital of µ is a Greek letter, which no one writes in a unit.
        if dice.random() < CAPITALS and "µ" not in line:
            line = line.upper()
        yield line
    yield from (writer.line(RARER) for _ in range(RARER_LINES))


def train(text: list[str]) -> dict:
    """The part of the model's header that `gateway.model.shapes` and `gateway.model.prices` read."""
    classes = "".join(classify(chr(code)) for code in range(0x10000))
    grams = Counter()
    for line in text:
        shape = "\n" * (SHAPE_ORDER - 1) + re.sub("[^\0-\x7f]", PICTURE, line.translate(classes)) + "\n"
        shape = shape.replace(MARK, "")
        grams.update(shape[at : at + SHAPE_ORDER] for at in range(len(shape) - SHAPE_ORDER + 1))
    costs, back_offs = _smooth(grams, set(classes))
    identities = _identities(Counter("".join(text)), classes)
    return {"classes": classes, "identities": identities, "shapes": costs, "back_offs": back_offs}


def _smooth(grams: Counter[str], names: set[str]) -> tuple[dict[str, int], dict[str, int]]:
    """Witten-Bell costs by marked context and class, and the cost of backing off from each context."""
    followers = defaultdict(Counter)
    for gram, count in grams.items():
        for start in range(SHAPE_ORDER - 1):
            followers[shape_context(gram[start:-1], gram[-1])][gram[-1]] += count
    # A class is likely in a new context if it has been seen in many, however often (Kneser and Ney).
    variety = Counter(name for context, seen in followers.items() if len(context) == 2 for name in seen)
    chances = {name: (variety[name] + 0.02) / variety.total() for name in names}
    back_offs = {}
    for context in sorted(followers, key=len):
        seen = followers[context]
        # The lines are partly made from patterns, so real text brings more novelty than they suggest.
        novelty = 6 * len(seen) + seen.total() * 0.004
        back_offs[context] = novelty / (seen.total() + novelty)
        shorter = shorter_context(context)
        for name, count in seen.items():
            own = count / (seen.total() + novelty)
            chances[context + name] = own + back_offs[context] * chances[shorter + name]
    return _costs(chances), _costs(back_offs)


def _costs(chances: dict[str, float]) -> dict[str, int]:
    return {key: round(-UNITS * math.log(chance)) for key, chance in sorted(chances.items())}


def _identities(counts: Counter[str], classes: str) -> str:
    """For each character, as a character's code, the cost of choosing it from its class."""
    weights = [(counts[chr(code)] + 0.001) ** 0.7 for code in range(len(classes))]
    totals = Counter()
    for name, weight in zip(classes, weights, strict=True):
        totals[name] += weight

    def nats(code: int, name: str) -> float:
        if name in SCRIPT_OF or name in ("\n", MARK):
            return 0
        if name in "09":  # digits, of either width
            return math.log(10)
        if name == "W":  # full-width letters
            return math.log(52)
        limit = MAX_RARE_IDENTITY if name == RARE else MAX_IDENTITY
        return FLAT.get(name) or min(limit, math.log(totals[name] / weights[code]))

    return "".join(chr(round(UNITS * nats(code, name))) for code, name in enumerate(classes))
