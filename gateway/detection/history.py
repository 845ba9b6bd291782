"""What earlier records say about the next one: on this stream, and on the sender's earlier streams.

Each class here keeps a weight for some charsets, which goes to `rank` as part of its prior. Weights are
costs in nats, so a charset that is expected has a negative one. None of them holds any payload.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from ..charsets import UTF_8, Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES
from ..charsets.single_byte import WINDOWS_1252
from ..telemetry.stats import Advice
from .guess import Guess, reweigh
from .priors import AUTO, own_languages
from .usage import Usage, are_alike, sisters
from .verdict import CONFIDENT

#: The most that a stream's own past counts for: enough to be clear, and less than one line can say.
STREAM_WEIGHT = 16.0
#: The most that a sender's earlier streams count for. It is less, since devices can share an address.
SENDER_WEIGHT = 8.0
#: After a contrary verdict, a sender's history is silent until this many verdicts have agreed.
AGREEMENTS_TO_SPEAK = 8
#: A sender is known to use a charset that has had this many of its last confident verdicts, out of so many.
VERDICTS_TO_KNOW = 8
REMEMBERED_VERDICTS = 32

Weights = dict[Charset, float]

_STEPS_PER_NAT = 16
_PLACES = {charset: place for place, charset in enumerate(AUTO) if charset is not UTF_8}


def carry_forward(
    weights: Mapping[Charset, float], guesses: Sequence[Guess], limit: float, keeps_lead: bool = False
) -> Weights:
    """The weights for the next record, from a ranking that had `weights` in its prior.

    The winner gets `-limit`, and each other charset as much less as it is behind. So evidence adds up
    from record to record, but never to more than one clear record can overturn. With `keeps_lead`, a
    charset that loses gains no ground. A stray name or symbol in each of many rows is no change of charset.
    """
    best = guesses[0]
    carried = {}
    for guess in guesses:
        behind = weights.get(guess.charset, 0.0) - weights.get(best.charset, 0.0)
        # A record that gives the same text in both says nothing new about which it is.
        if guess.reading != best.reading:
            gap = guess.cost - best.cost
            behind = max(gap, behind) if keeps_lead else gap
        is_legacy = guess.charset is not UTF_8 and guess.charset.ascii_compatible
        if is_legacy and behind < limit:
            carried[guess.charset] = max(behind, 0.0) - limit
    return _shared(*carried.items()) if len(carried) < 2 else carried


def with_sisters(guesses: Sequence[Guess], records: bytes) -> list[Guess]:
    """A ranking leaves out a charset that is not made for the text's language, though it gives the same text.

    A name or two say little of a language. So only a byte that it reads otherwise may rule such a one out.
    """
    best = guesses[0]
    alike = sisters(best.charset, records.translate(None, ASCII_BYTES))
    if best.charset is WINDOWS_1252:
        # It is so common that rare sisters would win more Western names, such as Maitê, than they are due.
        alike = [each for each in alike if best.language in own_languages(each)]
    return [*guesses, *(Guess(each, best.cost, best.reading) for each in alike)]


@lru_cache(maxsize=256)
def _shared(*weights: tuple[Charset, float]) -> Weights:
    """Nobody changes weights, and most streams that are well known have the same."""
    return dict(weights)


class RecentCharsets:
    """The charsets of a stream's last few records, where any record may come from another sender.

    Each record's say fades with those that follow, and all together count for 7.6 nats at most.
    """

    _FADING = 0.9
    _LEAST = 0.1
    #: Of the charsets that give a record's text, only this many are remembered.
    _ALIKE = 3

    def __init__(self, shares: dict[Charset, float]) -> None:
        self._shares = shares

    @property
    def weights(self) -> Weights:
        return {charset: -2.5 * math.log1p(2 * share) for charset, share in self._shares.items()}

    def share_of(self, charset: Charset) -> float:
        """How much of the recent past is in `charset`, from 0 to 1."""
        return self._shares.get(charset, 0.0) / sum(self._shares.values())

    def add(self, charsets: Sequence[Charset], confidence: float) -> None:
        """Note one record, which any of `charsets` explains."""
        self._shares = {each: old * self._FADING for each, old in self._shares.items() if old > self._LEAST}
        for charset in charsets[: self._ALIKE]:
            self._shares[charset] = self._shares.get(charset, 0.0) + confidence


@dataclass(slots=True, eq=False, repr=False)
class SenderHistory:
    """What has been learnt of one sender. It outlives the sender's connections.

    A server keeps tens of thousands of these, so the weights are packed into two bytes for each charset:
    how far it is behind the favourite, and its place in `AUTO`. The favourite comes first.
    """

    _packed: bytes = b""
    _silent_for: int = 0
    #: The charsets of its last confident verdicts, as their places in `AUTO`.
    _verdicts: bytes = b""
    usage: Usage | None = None
    #: What the log has said of it already.
    advised: tuple[Advice, ...] = ()

    def known_for(self, high_bytes: bytes) -> tuple[Charset, ...]:
        """The charsets that it is known to use. A relay for several devices may have up to four.

        A single one is known only for the bytes that it has been seen to fit. Czech in ISO-8859-2 passes
        for windows-1250 up to its first š or ž, and `protoľe` would pass for Slovak. Nor is a sender
        of cp1125 a relay because its rows without і have had verdicts for IBM866.
        """
        known, usage = _known(self._verdicts), self.usage
        if usage is None or (usage.is_mixed and len(known) > 1):
            return known
        if isinstance(usage.charset, SingleByte) and high_bytes.translate(None, usage.high_bytes):
            return ()
        for charset in known:
            if charset is usage.charset or are_alike(charset, usage.charset, high_bytes):
                return (charset,)
        return ()

    @property
    def usual_legacy(self) -> Charset | None:
        """The legacy charset of its texts, if they agree on one."""
        usage = self.usage
        return usage.charset if usage and usage.speaks_for_ascii and usage.charset is not UTF_8 else None

    @property
    def favourite(self) -> Charset | None:
        return AUTO[self._packed[1]] if self._packed else None

    def advise(self, guesses: list[Guess]) -> list[Guess]:
        """An unclear ranking, with the sender's history added to it."""
        if self._silent_for or not self._packed:
            return guesses
        return reweigh(guesses, self._weights())

    def learn(self, unaided: Sequence[Guess]) -> None:
        """Take in a ranking that the history had no part in, so that a mistake cannot confirm itself."""
        best = unaided[0]
        if best.confidence >= CONFIDENT and best.charset in _PLACES:
            self._verdicts = (self._verdicts + bytes([_PLACES[best.charset]]))[-REMEMBERED_VERDICTS:]
        favourite = self.favourite
        alike = [guess.charset for guess in unaided if guess.reading == best.reading]
        if favourite in alike:
            self._silent_for = max(self._silent_for - 1, 0)
            if len(unaided) == 1 and len(self._packed) == 2:
                return  # A clear record from a well-known sender changes nothing.
        elif favourite and best.confidence >= CONFIDENT:
            self._silent_for = AGREEMENTS_TO_SPEAK
            self._packed = b""
        weights = self._weights()
        weights = carry_forward(weights, reweigh(unaided, weights), SENDER_WEIGHT)
        behind = {_PLACES[each]: SENDER_WEIGHT + weights[each] for each in weights if each in _PLACES}
        pairs = sorted((round(nats * _STEPS_PER_NAT), place) for place, nats in behind.items())
        self._packed = bytes(chain(*pairs))

    def _weights(self) -> Weights:
        pairs = zip(self._packed[::2], self._packed[1::2], strict=True)
        return {AUTO[place]: steps / _STEPS_PER_NAT - SENDER_WEIGHT for steps, place in pairs}


@lru_cache(maxsize=256)
def _known(verdicts: bytes) -> tuple[Charset, ...]:
    return tuple(AUTO[index] for index in sorted(set(verdicts)) if verdicts.count(index) >= VERDICTS_TO_KNOW)
