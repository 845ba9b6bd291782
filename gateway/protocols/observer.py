"""`--observe`: a tunnel, which shows a copy of the traffic to the route's own relay.

That relay finds charsets and faults as it always does, and what it gives out is thrown away. Where it would
refuse the connection or runs out of room, only the copy is given up.
"""

from collections.abc import Sequence
from math import inf

from ..stream.stage import Untouched
from ..stream.stream import Stream
from ..telemetry.stats import Stats
from .relay import CLIENT, NO_OUTPUT, OTHER, SIDES, Dial, Relay, Side, Signal, Step
from .streams import StreamRelay
from .text import TextRelay

#: The most that a copy is given of a side whose input it does not want, as when it waits for the other side.
MAX_UNWANTED = 1 << 20


class Findings:
    """What a route's observed connections have shown of their framing."""

    def __init__(self) -> None:
        #: The values of `--framing` that would have helped, with "" for data that no value describes.
        self.framings: set[str] = set()
        #: Some connection has shown that it has no such framing.
        self.has_unframed = False


class Observer(StreamRelay):
    __slots__ = ("_alarm", "_copy", "_findings", "_has_refused", "_is_behind", "_unwanted", "name")

    def __init__(self, copy: Relay, findings: Findings) -> None:
        # The tunnel has stats of its own, so that nothing which stops the copy stops it.
        super().__init__(copy.options, (Stats(), Stats()), copy.client)
        self.watches_replies = False
        self.name = copy.name
        self._copy: Relay | None = copy
        self._findings = findings
        #: The copy has work to do, and the time at which it next will without input.
        self._is_behind = True
        self._alarm: float | None = None
        self._unwanted = 0
        self._has_refused = False

    def open_streams(self) -> Sequence[Stream]:
        return [Stream(Untouched(), stats, 0.0) for stats in self.stats]

    def connected(self, now: float) -> None:
        if self._copy:
            self._copy.connected(now)

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        output = super().receive(side, data, now)
        copy = self._copy
        if copy and self._is_behind:
            self._show(copy, side, data, now)
        elif copy:
            copy.receive(side, data, now)
            self._is_behind = copy.more or copy.stats[side].stopped
        self.more |= self._is_behind
        return output

    def keep(self, side: Side, data: bytes, now: float) -> None:
        super().keep(side, data, now)
        if self._copy:
            self._show(self._copy, side, data, now)

    def ended(self, side: Side, error: str | None, now: float) -> None:
        super().ended(side, error, now)
        if self._copy and error:
            self.closed()
        elif self._copy:
            self._copy.ended(side, error, now)
            self._is_behind = True

    def wants(self, side: Side) -> bool:
        """It waits while the copy works, but never for what the copy is waiting for."""
        return super().wants(side) and not self._is_behind

    def pull(self, side: Side, now: float) -> Step:
        if (
            self._copy
            and not self.streams[OTHER[side]].unconverted
            and (self._is_behind or now >= (self._alarm or inf))
        ):
            self._step(self._copy, now)
            return NO_OUTPUT
        step = super().pull(side, now)
        return self._alarm if step is None else step

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return self._copy.is_one_way(has_silent_upstream) if self._copy else False

    def count_records(self, data: bytes) -> int:
        return self._copy.count_records(data) if self._copy else 0

    def is_at_rest(self) -> bool:
        return self._copy is not None and not self._is_behind and self._copy.is_at_rest()

    def shed(self) -> bool:
        if self._copy is None:
            return False
        self._give_up(self._copy.stats[CLIENT], "it held the most when the buffers reached --memory-limit")
        return True

    def closed(self) -> None:
        """Note what the copy has shown of the route's framing, and let it go."""
        copy = self._copy
        if copy is None:
            return
        sign = copy.watch.sign if isinstance(copy, TextRelay) else None
        if sign and (sign.framing or self._has_refused):
            self._findings.framings.add(sign.framing)
        is_heard = any(stats.received for stats in copy.stats)
        if (
            is_heard
            and not (sign and sign.framing)
            and not (isinstance(copy, TextRelay) and copy.may_be_framed)
        ):
            self._findings.has_unframed = True
        copy.closed()
        self._copy = self._alarm = None
        self._is_behind = False

    def _show(self, copy: Relay, side: Side, data: bytes, now: float) -> None:
        self._unwanted = 0 if copy.wants(side) else self._unwanted + len(data)
        copy.keep(side, data, now)
        self._is_behind = True
        if self._unwanted > MAX_UNWANTED:
            self._give_up(copy.stats[side], "its sender does not wait for answers as its protocol says")

    def _step(self, copy: Relay, now: float) -> None:
        """Take one step of the copy for each side."""
        self._is_behind = False
        self._alarm = None
        for side in SIDES:
            step = copy.pull(side, now)
            if isinstance(step, float):
                self._alarm = min(step, self._alarm or step)
            self._is_behind |= step is not None and not isinstance(step, float)
            if isinstance(step, Relay):
                self._copy = copy = step
                self.name = step.name
            elif isinstance(step, Dial):
                copy.connected(now)
            for stats in copy.stats:
                if stats.stopped or stats.error:
                    return self._give_up(stats, stats.stop_cause()[1])
            if step is Signal.RESET:
                return self.closed()

    def _give_up(self, stats: Stats, cause: str) -> None:
        self._has_refused = True
        stats.error = None
        stats.stopped = False
        stats.warn(f"observing stops for this connection, which a converting route would end: {cause}")
        self.closed()
