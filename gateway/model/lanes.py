"""Arithmetic on many costs at once, packed into one integer with 16 bits, a lane, for each.

One addition of two such integers adds every lane, which is far quicker in Python than a loop.

>>> lanes = Lanes(3)
>>> lanes.unpack(lanes.pack([1, 2, 3]) + lanes.pack([10, 20, 30]))
(11, 22, 33)
"""

import struct
from collections.abc import Iterable

LANE_BITS = 16


class Lanes:
    """`count` lanes. Each must end up within 15 bits, since comparisons borrow from the sixteenth."""

    def __init__(self, count: int) -> None:
        self._layout = struct.Struct(f"<{count}H")
        self._size = self._layout.size
        #: Every lane is 1 here, so `cost * ones` has `cost` in every lane.
        self.ones = self.pack([1] * count)
        self._top_bits = self.ones << (LANE_BITS - 1)

    def pack(self, costs: Iterable[int]) -> int:
        return int.from_bytes(self._layout.pack(*costs), "little")

    def unpack(self, packed: int) -> tuple[int, ...]:
        return self._layout.unpack(packed.to_bytes(self._size, "little"))

    def get(self, packed: int, lane: int) -> int:
        return (packed >> (lane * LANE_BITS)) & 0xFFFF

    def minimum(self, first: int, second: int) -> int:
        """The lesser of the two costs in each lane."""
        difference = (first | self._top_bits) - second
        first_is_larger = difference & self._top_bits
        # This turns each top bit that is left into a mask of the 15 bits below it.
        mask = first_is_larger - (first_is_larger >> (LANE_BITS - 1))
        return first - (difference & mask)
