"""A telnet connection: a `Direction` for each side, and the answers that the gateway gives itself."""

from collections.abc import Sequence

from ...framing.framer import take
from ...stream.encoding import EncodeBack
from ...stream.stream import Stream
from ..relay import OTHER, SIDES, Side, Step
from ..streams import StreamRelay
from .binary import BinarySpans
from .direction import Direction

#: A peer that asks questions and reads no answers is not read past this backlog.
MAX_ANSWERS = 1 << 12


class TelnetRelay(StreamRelay):
    name = "telnet"

    def open_streams(self) -> Sequence[Stream]:
        options = self.options
        stats = self.stats
        binary = BinarySpans()
        self._directions = [Direction(stats[side], options, side, binary) for side in SIDES]
        for side, direction in zip(SIDES, self._directions, strict=True):
            if options.legacy in (None, side):
                direction.read_as(options.decoding.charset, self.client.histories[side])
            elif options.reverse != "pass":
                # The legacy side may yet agree on a charset, and then the way back follows that.
                direction.text = EncodeBack(self._directions[OTHER[side]], stats[side])
        return [Stream(self._directions[side], stats[side], options.decoding.hold) for side in SIDES]

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        output = super().receive(side, data, now)
        self.more |= bool(self._directions[side].negotiation.answers)
        return output

    def wants(self, side: Side) -> bool:
        return super().wants(side) and len(self._directions[side].negotiation.answers) < MAX_ANSWERS

    def pull(self, side: Side, now: float) -> Step:
        if waiting := self._directions[side].negotiation.answers:
            answers = take(waiting, len(waiting))
            return b"" if side in self._closed else answers
        return super().pull(side, now)
