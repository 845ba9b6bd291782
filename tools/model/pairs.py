"""Trains the table of byte pairs that `gateway.detection.pairs` reads.

A pair costs what it does in whichever of the charset's languages suits it best. An average over the
languages would charge a charset that has many for the choice among them at every pair, and over a long
text that would outweigh the one byte in which it differs from a sister.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from gateway.charsets import UTF_8, Charset, MultiByte, SingleByte
from gateway.detection.pairs import FOLD, SYMBOL_COUNT
from gateway.detection.priors import AUTO, own_languages
from gateway.model.alphabet import CONTROL, FAULT, MARK, OTHER_LANGUAGE, SCRIPT_OF, UNCOMMON, UNITS

from .classes import classify
from .spelling import as_sent, in_capitals

#: The most that a byte costs, in nats. One odd byte must not rule a charset out.
MAX_COST = 15
#: Costs are rounded to this many units, half a nat, at which they compress better.
STEP = 2
#: The count that each byte keeps for followers that it has not seen.
NOVELTY = 30
#: The words of each language that are made into records.
RECORD_WORDS = 60_000
#: A language that costs so much in a double-byte charset is a guest there, and pays more for each pair.
#: Otherwise GBK, with the kana of Japanese and the ideographs of Chinese, would beat EUC-JP on its own text.
#: So is the mixture of other languages, with which windows-1252 would suit any pair.
GUEST_LANGUAGE = 5
GUEST_SURCHARGE = 0.5
#: The most that a known symbol costs after ASCII, and ASCII after it. The training text is short of
#: symbols, and they turn up anywhere.
MAX_INTO_SYMBOL = 9.5
MAX_OUT_OF_SYMBOL = 5.5

_FIRST_HIGH = FOLD[0x80]
_ASCII = "ASCII "


def records(language: str, vocabulary: dict[str, float]) -> list[str]:
    """Lines of a few words each, as the fields of a record have them. They bring in the names."""
    dice = random.Random(language)
    drawn = dice.choices(list(vocabulary), list(vocabulary.values()), k=RECORD_WORDS)
    lines = []
    while len(drawn) >= 3:
        fields = [drawn.pop() for _ in range(dice.randint(1, 3))]
        line = dice.choice("     ;,^|").join(fields)
        capitals = in_capitals(language, line)
        lines.append(dice.choice([line, capitals[0] + line[1:], line.title(), line.title(), capitals]))
    return lines


def train(lines: dict[str, list[str]]) -> tuple[list[str], bytes]:
    """The names of the charsets, and their tables one after another, from lines in each language."""
    texts = {language: "\n".join(own) for language, own in lines.items()}
    charsets = [charset for charset in AUTO if charset.ascii_compatible]
    tables = []
    for charset in charsets:
        by_language = [
            _table(charset, charset.encode(text), surcharge) for text, surcharge in _samples(charset, texts)
        ]
        tables.append(bytes(map(min, zip(*by_language, strict=True))))
    return [charset.name for charset in charsets], b"".join(tables)


def _samples(charset: Charset, texts: dict[str, str]) -> Iterator[tuple[str, float]]:
    """The text of each of the charset's languages, and the language's surcharge."""
    if charset is UTF_8:
        yield "\n".join(texts.values()), 0.0
    for language, cost in own_languages(charset).items():
        is_guest = language == OTHER_LANGUAGE or (isinstance(charset, MultiByte) and cost >= GUEST_LANGUAGE)
        yield as_sent(texts[language], charset), GUEST_SURCHARGE if is_guest else 0.0


def _is_symbol(kind: str) -> bool:
    return len(kind) == 1 and kind not in SCRIPT_OF and kind not in UNCOMMON + MARK


@cache
def _ceiling(first_kind: str, second_kind: str) -> float:
    if first_kind.startswith(_ASCII) and _is_symbol(second_kind):
        return MAX_INTO_SYMBOL
    if _is_symbol(first_kind) and second_kind.startswith(_ASCII):
        return MAX_OUT_OF_SYMBOL
    return MAX_COST


def _kinds(charset: Charset) -> list[str]:
    """For each symbol, a name that it shares with those that stand in the same places."""
    kinds = []
    for symbol in range(SYMBOL_COUNT):
        byte = FOLD.rindex(symbol)
        if byte < 0x80:
            kinds.append(_ASCII + classify(chr(byte)))
        elif isinstance(charset, SingleByte):
            kinds.append(classify(charset.table[byte]))
        else:
            kinds.append(f"row {byte >> 4}")
    return kinds


def _table(charset: Charset, data: bytes, surcharge: float) -> bytes:
    """The costs in one language. A rare pair has the chance of its two kinds, and of its byte in its kind."""
    kinds = _kinds(charset)
    counts = Counter(pairwise(data.translate(FOLD)))
    occurrences = [0.1] * SYMBOL_COUNT
    kind_pairs = Counter()
    for (first, second), count in counts.items():
        occurrences[second] += count
        kind_pairs[kinds[first], kinds[second]] += count
    kind_totals = Counter()
    for kind, count in zip(kinds, occurrences, strict=True):
        kind_totals[kind] += count

    def chances_by_kind(first_kind: str) -> list[float]:
        chances = []
        for kind, count in zip(kinds, occurrences, strict=True):
            unseen = NOVELTY * kind_totals[kind] / len(data)
            of_kind = (kind_pairs[first_kind, kind] + unseen) / (kind_totals[first_kind] + NOVELTY)
            chances.append(0.0 if kind in (FAULT, CONTROL) else of_kind * count / kind_totals[kind])
        return chances

    by_kind = {kind: chances_by_kind(kind) for kind in kind_totals}
    table = bytearray(SYMBOL_COUNT**2)
    for first, first_kind in enumerate(kinds):
        # Pairs of ASCII bytes are left at nothing.
        for second in range(_FIRST_HIGH if first < _FIRST_HIGH else 0, SYMBOL_COUNT):
            count = counts.get((first, second), 0) + NOVELTY * by_kind[first_kind][second]
            chance = max(count / (occurrences[first] + NOVELTY), math.exp(-MAX_COST))
            nats = min(surcharge - math.log(chance), _ceiling(first_kind, kinds[second]))
            table[first * SYMBOL_COUNT + second] = STEP * round(nats * UNITS / STEP)
    return bytes(table)
