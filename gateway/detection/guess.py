"""What a ranking is asked, what it answers, and how costs become confidences.

guesses = rank(b"\\xe8\\n")
reweigh(guesses, {lookup("windows-1250"): -8.0})[0].charset    # windows-1250
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from ..charsets import Charset

#: The model is too sure of itself by this factor, as `tools/evaluate.py` measures on short records.
TEMPERATURE = 1.3
#: The most confidence that a poor reading has, however much worse the others are. It stays the likeliest.
POOR_CONFIDENCE = 0.6

cost_of = attrgetter("cost")


@dataclass(slots=True)
class Guess:
    charset: Charset
    #: The negative log probability, in nats, of the charset and the bytes. Only differences within one
    #: ranking mean anything: each 2.3 is a factor of ten.
    cost: float = 0.0
    #: Guesses of one ranking have the same here if their charsets give the same text.
    reading: str = ""
    #: The language in which the text costs least. Short text says little of it.
    language: str = "en"
    #: The cost of each byte of the evidence, in nats. Prose costs 1 to 5, rare names 7, noise 9 or more.
    #: It is 0 for a wide charset.
    cost_per_byte: float = 0.0
    #: The chance that this charset gives the right text. Charsets that give the same text share it.
    confidence: float = 1.0
    #: It is only the best of bad readings, so its charset or language may be one that the model lacks.
    is_poor: bool = False

    def dearer_by(self, extra: float) -> "Guess":
        cost = self.cost + extra
        return Guess(self.charset, cost, self.reading, self.language, self.cost_per_byte, 1.0, self.is_poor)


@dataclass(slots=True)
class Query:
    """The arguments of `rank` that its stages share."""

    candidates: tuple[Charset, ...] | None = None
    truncated: bool = False
    prior: Mapping[Charset, float] = field(default_factory=dict)
    languages: tuple[str, ...] = ()


def ranked(guesses: Iterable[Guess]) -> list[Guess]:
    """Give each its confidence. The likeliest reading comes first, under the cheapest of its charsets.

    So it is not in order of cost. Several charsets that agree can outweigh one that is cheaper than each.
    """
    by_cost = sorted(guesses, key=cost_of)
    chances: dict[str, float] = {}
    for guess in by_cost:
        chance = math.exp((by_cost[0].cost - guess.cost) / TEMPERATURE)
        chances[guess.reading] = chances.get(guess.reading, 0.0) + chance
    total = sum(chances.values())
    for guess in by_cost:
        guess.confidence = chances[guess.reading] / total
        if guess.is_poor:
            guess.confidence = min(guess.confidence, POOR_CONFIDENCE)
    return sorted(by_cost, key=attrgetter("confidence"), reverse=True)


def reweigh(guesses: Iterable[Guess], prior: Mapping[Charset, float]) -> list[Guess]:
    """A new ranking, with `prior` added to the costs."""
    return ranked(guess.dearer_by(prior.get(guess.charset, 0.0)) for guess in guesses)
