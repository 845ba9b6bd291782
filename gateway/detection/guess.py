"""What a ranking is asked, what it answers, and how costs become confidences.

guesses = rank(b"\\xe8\\n")
reweigh(guesses, {lookup("windows-1250"): -8.0})[0].charset    # windows-1250
"""

import math
from collections.abc import Iterable, Mapping
from operator import attrgetter, itemgetter
from types import MappingProxyType
from typing import NamedTuple

from ..charsets import Charset

#: The model is too sure of itself by this factor, as `tools/evaluate.py` measures on short records.
TEMPERATURE = 1.3


class Guess(NamedTuple):
    charset: Charset
    #: The chance that this charset gives the right text. Charsets that give the same text share it.
    confidence: float
    #: The negative log probability, in nats, of the charset and the bytes. Only differences within one
    #: ranking mean anything: each 2.3 is a factor of ten.
    cost: float
    #: The language in which the text costs least. Short text says little of it.
    language: str = "en"
    #: Guesses of one ranking have the same number here if their charsets give the same text.
    reading: int = 0
    #: The cost of each byte of the evidence, in nats. Prose costs 1 to 5, rare names 7, noise 9 or more.
    cost_per_byte: float = 0.0


class Query(NamedTuple):
    """The arguments of `rank` that its stages share."""

    candidates: tuple[Charset, ...] | None = None
    truncated: bool = False
    prior: Mapping[Charset, float] = MappingProxyType({})
    languages: tuple[str, ...] = ()


#: A guess that does not know its rivals yet: its cost, charset, reading, language and cost per byte. It is
#: a plain tuple because a named one takes ten times as long to make, and a ranking makes a dozen.
Priced = tuple[float, Charset, int, str, float]
cost_of = itemgetter(0)
_confidence_of = attrgetter("confidence")


def to_guesses(priced: Iterable[Priced]) -> list[Guess]:
    """The ranking: the likeliest reading first, and of the charsets that give one reading the cheapest.

    So it is not in order of cost. Several charsets that agree can outweigh one that is cheaper than each.
    """
    ranked = sorted(priced, key=cost_of)
    least = cost_of(ranked[0])
    chances: dict[int, float] = {}
    for cost, _, reading, _, _ in ranked:
        chances[reading] = chances.get(reading, 0.0) + math.exp((least - cost) / TEMPERATURE)
    total = sum(chances.values())
    guesses = [
        Guess(charset, chances[reading] / total, cost, language, reading, cost_per_byte)
        for cost, charset, reading, language, cost_per_byte in ranked
    ]
    guesses.sort(key=_confidence_of, reverse=True)
    return guesses


def reweigh(guesses: list[Guess], prior: Mapping[Charset, float]) -> list[Guess]:
    """A ranking with `prior` added to its costs, sorted again and with its confidences made anew."""
    return to_guesses(
        (cost + prior.get(charset, 0.0), charset, reading, language, cost_per_byte)
        for charset, _, cost, language, reading, cost_per_byte in guesses
    )
