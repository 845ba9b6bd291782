"""A rough price of bytes in every ASCII-compatible charset of `auto` at once, from pairs of neighbours.

>>> pair_table().price("Привет".encode("cp1251"), Query()).within(5)
[windows-1251]

It needs no decoding, and is some twenty times as quick as pricing each charset's text in full.
"""

import re
import sys
from functools import cache, lru_cache
from itertools import compress
from math import inf

from ..charsets import Charset
from ..model.alphabet import UNITS
from ..model.lanes import LANE_BITS, Lanes
from ..model.prices import model
from .guess import Query
from .languages import unexpected_lanes
from .priors import AUTO, joint_lanes

#: The most bytes that can be priced at once. At 15 nats each, they leave room in a lane for what follows.
MAX_BYTES = 384
#: The most, in nats, that a prior can add or take. Each lane starts this high, so that none goes negative.
MAX_WEIGHT = 100
#: A digit costs at most this many nats more than a space in its place, since fixed-width records glue
#: words to numbers. At 0, random bytes pass for a known sender's text half as often again.
GLUED_DIGIT = 2

# Below 0x40 no byte is a letter or ends a double-byte character, so those that stand in the same places
# can count as one symbol. The controls that are not listed here are symbol 0.
_ALIKE = (b"\t\n\r\x00\x02\x03\x1f", b" ", b"0123456789", b".,;:!?", b"-/=+*", b"\"'", b"(<", b")>", b"#$%&")

# Only the first and last byte of a stretch of ASCII are in a pair that costs anything. Leaving out the rest
# halves the time for a long line in a Latin script.
_INNER_ASCII = re.compile(rb"[\x00-\x7f](?<=[\x00-\x7f]{2})[\x00-\x7f]*(?=[\x00-\x7f])")
_WORTH_SHORTENING = 48


def _fold() -> bytes:
    symbols = bytearray(0x40)
    for symbol, members in enumerate(_ALIKE, start=1):
        for byte in members:
            symbols[byte] = symbol
    first_single = len(_ALIKE) + 1
    return bytes(symbols) + bytes(range(first_single, first_single + 0xC0))


#: A table for `bytes.translate`, from each byte to its symbol.
FOLD = _fold()
SYMBOL_COUNT = FOLD[-1] + 1
_DIGIT_AS_SPACE = bytes.maketrans(b"0".translate(FOLD), b" ".translate(FOLD))


class _Pairs(dict[int, int]):
    """A memo of the pairs met, each read as a 16-bit number. It can hold at most SYMBOL_COUNT² of them.

    `tables` has, for one charset after another, a byte for each pair: the cost of its second symbol after
    its first. A pair of ASCII bytes tells no charsets apart, and costs nothing.
    """

    def __init__(self, tables: bytes, lanes: Lanes) -> None:
        self._tables = tables
        self._lanes = lanes

    def __missing__(self, pair: int) -> int:
        symbols = pair.to_bytes(2, sys.byteorder)
        costs = self._stored(symbols)
        if (apart := symbols.translate(_DIGIT_AS_SPACE)) != symbols:
            costs = self._lanes.minimum(costs, self._stored(apart) + GLUED_DIGIT * UNITS * self._lanes.ones)
        self[pair] = costs
        return costs

    def _stored(self, symbols: bytes) -> int:
        return self._lanes.pack(self._tables[symbols[0] * SYMBOL_COUNT + symbols[1] :: SYMBOL_COUNT**2])


class PairTable:
    def __init__(self) -> None:
        by_name = {charset.name: charset for charset in AUTO}
        self.charsets: list[Charset] = [by_name[name] for name in model().pair_charsets]
        self.lane_of = {charset: lane for lane, charset in enumerate(self.charsets)}
        self.lanes = Lanes(len(self.charsets))
        self._pairs = _Pairs(model().pair_costs, self.lanes)

    def can_weigh(self, query: Query) -> bool:
        """Whether the table has all the charsets that `query` names, and room for their weights."""
        for charset in query.candidates or query.prior:
            if charset not in self.lane_of or abs(query.prior.get(charset, 0.0)) > MAX_WEIGHT:
                return False
        return True

    def price(self, data: bytes, query: Query) -> "PairCosts":
        """Prices at most MAX_BYTES, for a query that the table `can_weigh`.

        A pair counts once however often it occurs: a table that repeats a symbol or a name in each row
        is one piece of evidence, not a hundred.
        """
        if len(data) > _WORTH_SHORTENING:
            data = _INNER_ASCII.sub(b"", data)
        symbols = (b"\n" + data).translate(FOLD)
        # Read two at a time, the symbols give the pairs at even offsets. One symbol later they give those
        # at odd offsets.
        at_even_offsets = symbols[: len(symbols) // 2 * 2]
        at_odd_offsets = symbols[1 : len(data) // 2 * 2 + 1]
        pairs = set(memoryview(at_even_offsets + at_odd_offsets).cast("H"))
        pair_costs = list(filter(None, map(self._pairs.__getitem__, pairs)))

        packed = sum(pair_costs, charset_costs(query.candidates is not None, query.languages))
        for charset in query.candidates or query.prior:
            packed += round(query.prior.get(charset, 0.0) * UNITS) << (self.lane_of[charset] * LANE_BITS)
        return PairCosts(self, packed, len(pair_costs), query)


class PairCosts:
    """What some bytes cost in each charset of the table, together with the charset and its prior."""

    def __init__(self, table: PairTable, packed: int, pair_count: int, query: Query) -> None:
        self._table = table
        self._packed = packed
        self._costs = table.lanes.unpack(packed)
        self._least = min(self._costs)
        self._query = query
        self.pair_count = pair_count

    def of(self, charset: Charset) -> float:
        """The charset's cost, in nats."""
        return self._costs[self._table.lane_of[charset]] / UNITS - MAX_WEIGHT

    def behind(self, charset: Charset) -> float:
        """How much more it costs than the best of all, in nats. One that the table lacks is far behind."""
        lane = self._table.lane_of.get(charset)
        return inf if lane is None else (self._costs[lane] - self._least) / UNITS

    def for_each_pair(self, charset: Charset) -> float:
        """The charset's cost without its prior, in nats for each pair."""
        return (self.of(charset) - self._query.prior.get(charset, 0.0)) / max(1, self.pair_count)

    def within(self, margin: float) -> list[Charset]:
        """The candidates that are less than `margin` nats behind the best of them, the best first."""
        if self._query.candidates:
            limit = min(map(self.of, self._query.candidates)) + margin
            close = [charset for charset in self._query.candidates if self.of(charset) < limit]
        else:
            is_close = self._table.lanes.below(self._packed, self._least + round(margin * UNITS))
            close = list(compress(self._table.charsets, is_close))
        if len(close) > 1:
            close.sort(key=self.of)
        return close


@cache
def pair_table() -> PairTable:
    return PairTable()


@lru_cache(maxsize=256)
def charset_costs(listed: bool, languages: tuple[str, ...]) -> int:
    """What each charset of the table costs before any byte is seen, in lanes."""
    table = pair_table()
    costs = []
    for charset in table.charsets:
        cost, _ = model().in_any_language(joint_lanes(charset, listed) + unexpected_lanes(languages))
        costs.append(cost)
    least = min(costs)
    return table.lanes.pack(round((MAX_WEIGHT + cost - least) * UNITS) for cost in costs)
