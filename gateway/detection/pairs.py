"""A rough price of bytes in every ASCII-compatible charset of `auto` at once, from pairs of neighbours.

>>> list(PairCosts("Привет".encode("cp1251")).legacy_within(5))
[windows-1251]

It needs no decoding, and is some twenty times as quick as pricing each charset's text in full.
"""

import math
import re
import sys
from functools import lru_cache

from ..charsets import Charset, MultiByte
from ..model.alphabet import UNITS
from ..model.lanes import Lanes
from ..model.prices import model
from .priors import AUTO, joint_lanes, unexpected_lanes

#: The charsets of the model's table, in its order. UTF-8 is the first.
CHARSETS = [charset for charset in AUTO if charset.ascii_compatible]
#: The most bytes that can be priced at once. At 15 nats each, they fit in a lane.
MAX_BYTES = 384
#: A digit costs at most this many nats more than a space in its place, since fixed-width records glue
#: words to numbers. At 0, random bytes pass for a known sender's text half as often again.
GLUED_DIGIT = 2
#: Everyday Chinese, Japanese and Korean cost less than this for each pair.
EVERYDAY_IDEOGRAPHS = 4.5

_LANES = Lanes(len(CHARSETS))
_LANE_OF = {charset: lane for lane, charset in enumerate(CHARSETS)}

# Below 0x40 no byte is a letter or ends a double-byte character, so those that stand in the same places
# can count as one symbol. The controls that are not listed here are symbol 0.
_ALIKE = (b"\t\n\r\x00\x02\x03\x1f", b" ", b"0123456789", b".,;:!?", b"-/=+*", b"\"'", b"(<", b")>", b"#$%&")

# Only the first and last byte of a stretch of ASCII are in a pair that costs anything. Leaving out the rest
# halves the time for a long line in a Latin script.
_INNER_ASCII = re.compile(rb"[\x00-\x7f](?<=[\x00-\x7f]{2})[\x00-\x7f]*(?=[\x00-\x7f])")
_WORTH_SHORTENING = 48
_KANA = re.compile("[ぁ-ヶ]")


_SYMBOL_OF = {byte: symbol for symbol, members in enumerate(_ALIKE, start=1) for byte in members}
_SYMBOL_OF |= {byte: symbol for symbol, byte in enumerate(range(0x40, 0x100), start=len(_ALIKE) + 1)}
#: A table for `bytes.translate`, from each byte to its symbol.
FOLD = bytes(_SYMBOL_OF.get(byte, 0) for byte in range(0x100))
SYMBOL_COUNT = FOLD[-1] + 1
_DIGIT_AS_SPACE = bytes.maketrans(b"0".translate(FOLD), b" ".translate(FOLD))


class _Pairs(dict[int, int]):
    """A memo of the pairs met, each read as a 16-bit number. It can hold at most SYMBOL_COUNT² of them."""

    def __missing__(self, pair: int) -> int:
        symbols = pair.to_bytes(2, sys.byteorder)
        apart = _stored(symbols.translate(_DIGIT_AS_SPACE)) + GLUED_DIGIT * UNITS * _LANES.ones
        self[pair] = _LANES.minimum(_stored(symbols), apart)
        return self[pair]


def _stored(symbols: bytes) -> int:
    """The cost of a pair's second symbol after its first, in lanes.

    The table has a byte for each pair, for one charset after another. A pair of ASCII bytes tells no
    charsets apart, and costs nothing.
    """
    return _LANES.pack(model().pair_costs[symbols[0] * SYMBOL_COUNT + symbols[1] :: SYMBOL_COUNT**2])


_price_of_pair = _Pairs().__getitem__


class PairCosts:
    """What at most MAX_BYTES cost in each of CHARSETS, together with the choice of that charset.

    A pair counts once however often it occurs: a table that repeats a symbol or a name in each row
    is one piece of evidence, not a hundred.
    """

    def __init__(self, data: bytes, languages: tuple[str, ...] = (), listed: bool = False) -> None:
        if len(data) > _WORTH_SHORTENING:
            data = _INNER_ASCII.sub(b"", data)
        self._data = data
        symbols = (b"\n" + data).translate(FOLD)
        # Read two at a time, the symbols give the pairs at even offsets. One symbol later they give those
        # at odd offsets.
        at_even_offsets = symbols[: len(symbols) // 2 * 2]
        at_odd_offsets = symbols[1 : len(data) // 2 * 2 + 1]
        pairs = set(memoryview(at_even_offsets + at_odd_offsets).cast("H"))
        pair_costs = list(filter(None, map(_price_of_pair, pairs)))
        self.pair_count = len(pair_costs) or 1
        self._packed = sum(pair_costs, charset_costs(languages, listed))

    def of(self, charset: Charset) -> float:
        """The charset's cost, in nats. It is infinite for one that the table lacks."""
        return _LANES.get(self._packed, _LANE_OF[charset]) / UNITS if charset in _LANE_OF else math.inf

    def may_mistake(self, best: Charset) -> bool:
        """Whether `best` may lead only because pairs of bytes know no words.

        Japanese in EUC-JP may cost them less as GBK, if it has rare kanji, or kana, which the two share.
        """
        if not isinstance(best, MultiByte):
            return False
        is_rare = self.of(best) > EVERYDAY_IDEOGRAPHS * self.pair_count
        return is_rare or (best.name == "GBK" and _KANA.search(best.decode(self._data)) is not None)

    def has_any_up_to(self, cost: float) -> bool:
        """Whether some charset costs no more than `cost` nats."""
        dearer = max(round(cost * UNITS) + 1, 0) * _LANES.ones
        return _LANES.minimum(self._packed, dearer) != dearer

    def legacy_within(self, margin: float) -> dict[Charset, float]:
        """The cost of each charset but UTF-8 that is less than `margin` nats behind the best of those."""
        costs = _LANES.unpack(self._packed)[1:]
        limit = min(costs) + round(margin * UNITS)
        return {each: cost / UNITS for each, cost in zip(CHARSETS[1:], costs, strict=True) if cost < limit}


@lru_cache(maxsize=256)
def charset_costs(languages: tuple[str, ...], listed: bool) -> int:
    """What each of CHARSETS costs before any byte is seen, in lanes."""
    unexpected = unexpected_lanes(languages)
    costs = [model().in_any_language(joint_lanes(charset, listed) + unexpected)[0] for charset in CHARSETS]
    return _LANES.pack(round((cost - min(costs)) * UNITS) for cost in costs)
