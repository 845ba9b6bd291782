"""The trained model, which prices any text in each of its languages at once.

A text costs its shape, plus the choice of each symbol within its class, plus its words. Only the words
depend on the language. Costs are negative log probabilities, so likelier text costs less.

>>> text_cost("21°C") < text_cost("21ºC")
True
"""

import math
import re
from functools import cache
from pathlib import Path

from .alphabet import MARK, UNIT, UNIT_COST, UNITS, word_pattern, words
from .lanes import Lanes
from .shapes import ShapePrices
from .storage import MODEL_FILE, read_model
from .words import WordPrices

#: Text is priced in pieces of this many characters, whose costs cannot overflow a lane.
PIECE = 768

# A language that is 8 nats behind the best adds next to nothing to the sum of their chances.
_CHANCES = [math.exp(-cost / UNITS) for cost in range(8 * UNITS)]
# The tables end at U+FFFF. Beyond it most text is emoji, for which one below it stands in.
_BEYOND_TABLES = re.compile("[^\x00-\uffff]")
_SOME_EMOJI = "\u263a"


class Model:
    def __init__(self, path: Path) -> None:
        header, sections = read_model(path)
        self.languages: tuple[str, ...] = tuple(header["languages"])
        #: A lane for each language.
        self.lanes = Lanes(len(self.languages))
        #: The class of each character up to U+FFFF, as a table for `str.translate`.
        self.classes: str = header["classes"]
        #: For each language, its letters, and as characters their costs.
        self._letters: list[list[str]] = header["letters"]
        self.words = WordPrices(header, sections)
        self._shapes = ShapePrices(header)
        #: For each character, as a character, the cost of choosing it from its class.
        self._identities: str = header["identities"]
        #: The costs of pairs of bytes, which `detection.pairs` reads.
        self.pair_costs = sections["pairs"]

    def price(self, text: str) -> tuple[int, int]:
        """The cost that all languages share, and their further costs in lanes. At most PIECE characters."""
        shape = text.translate(self.classes)
        if not shape.isascii():
            text = _BEYOND_TABLES.sub(_SOME_EMOJI, text)
            shape = text.translate(self.classes)
        shared = self._shapes.total(shape.replace(MARK, ""))
        shared += sum(text.translate(self._identities).encode())

        if "µ" in text or "°" in text or "Ø" in text or "ø" in text:
            text, unit_count = UNIT.subn(" ", text)
            shared += unit_count * UNIT_COST
        least, by_language = self.words.total(words(text))
        return shared + least, by_language

    def in_any_language(self, by_language: int) -> tuple[float, str]:
        """From costs in lanes: the cost in nats if any of the languages will do, and the likeliest one."""
        costs = self.lanes.unpack(by_language)
        least = min(costs)
        limit = least + len(_CHANCES)
        chance = 0.0
        for cost in costs:
            if cost < limit:
                chance += _CHANCES[cost - least]
        return least / UNITS - math.log(chance), self.languages[costs.index(least)]

    def letter_costs(self, language: str) -> dict[str, int]:
        """What each small letter of a language costs out of context, in UNITS."""
        letters, costs = self._letters[self.languages.index(language)]
        return dict(zip(letters, map(ord, costs), strict=True))

    def alphabet(self, lane: int, limit: float) -> set[str]:
        """The small letters that cost less than `limit` nats in a language."""
        costs = self.letter_costs(self.languages[lane])
        return {letter for letter, cost in costs.items() if cost < limit * UNITS}

    def class_of(self, character: str) -> str:
        return self.classes[ord(character)]


@cache
def model() -> Model:
    word_pattern()
    return Model(MODEL_FILE)


def text_cost(text: str) -> float:
    """The negative log probability of any text, in nats, as the start of a line in any language.

    Only differences mean much. Time is linear, at about a microsecond a character.
    """
    trained = model()
    choice_of_language = math.log(len(trained.languages))
    total = 0.0
    for start in range(0, len(text), PIECE):
        shared, by_language = trained.price(text[start : start + PIECE])
        own, _ = trained.in_any_language(by_language)
        total += shared / UNITS + own + choice_of_language
    return total
