"""What the detector says of some records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..charsets import Charset
from .guess import Guess

#: A reading that is this many nats behind the best is no longer plausible. It is 22,000 times less likely.
CLEAR_MARGIN = 10.0
#: Text that leaves on a verdict with less confidence than this is reported as uncertain.
CONFIDENT = 0.95


@dataclass(slots=True)
class Verdict:
    #: A legacy charset here is for the records that need one. Others among them may still be UTF-8.
    charset: Charset
    #: More evidence is not worth waiting for.
    clear: bool
    #: The chance that the text is right.
    confidence: float = 1.0
    #: The ranking behind a legacy verdict, the likeliest reading first, if the model was asked.
    guesses: Sequence[Guess] = ()
    #: The same ranking, before the sender's history was added to it.
    unaided: Sequence[Guess] = ()

    def same_text(self) -> list[Charset]:
        """The charsets in which the records read as they do under this verdict."""
        if len(self.guesses) < 2:
            return [self.charset]
        return [guess.charset for guess in self.guesses if guess.reading == self.guesses[0].reading]


def margin_of(guesses: Sequence[Guess]) -> float:
    """How far the first guess is ahead of the cheapest with another text. It may be a little behind."""
    best = guesses[0]
    rivals = [guess.cost for guess in guesses if guess.reading != best.reading]
    return min(rivals, default=math.inf) - best.cost


def plausible_rivals(guesses: Sequence[Guess]) -> tuple[Charset, ...]:
    """The charsets after the first that are not clearly behind it."""
    return tuple([guess.charset for guess in guesses[1:] if guess.cost - guesses[0].cost < CLEAR_MARGIN])
