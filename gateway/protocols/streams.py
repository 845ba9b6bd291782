"""The base of every relay whose two directions are each one `Stream`: plain text, framed records, telnet.

It passes each direction's end on as it came. A half-close stays a half-close. After a reset or a fault
that stops a stream, what has arrived is delivered, and then both sides are reset.
"""

from abc import abstractmethod
from collections.abc import Sequence

from ..stream.encoding import EncodeBack, Reader
from ..stream.stage import Stage, Untouched
from ..stream.stream import Stream
from ..telemetry.stats import Stats
from .relay import CLIENT, OTHER, UPSTREAM, Client, Relay, RouteOptions, Side, Signal, Step


def way_back(options: RouteOptions, inward: Reader, stats: Stats) -> Stage:
    """The stage for text that is bound for the legacy side, which `inward` reads."""
    if not options.encode_back:
        return Untouched()
    return EncodeBack(options.decoding.fixed_charset or inward, stats, options.is_file)


class StreamRelay(Relay):
    __slots__ = ("_aborted", "_closed", "streams")

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        Relay.__init__(self, options, stats, client)
        #: By the side that sends.
        self.streams = self.open_streams()
        #: The sides that have been told of the other's close.
        self._closed: tuple[Side, ...] = ()
        self._aborted = False
        self.more = False

    @abstractmethod
    def open_streams(self) -> Sequence[Stream]:
        """The stream for what each side sends, the client's first."""

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        stream = self.streams[side]
        output = stream.receive(data, now)
        self.more = not stream.is_idle
        if self.watches_replies:
            self.note_output(OTHER[side], output)
        return output

    def keep(self, side: Side, data: bytes, now: float) -> None:
        self.streams[side].note_arrival(now)
        self.streams[side].keep(data)

    def ended(self, side: Side, error: str | None, now: float) -> None:
        if error is None:
            self.streams[side].end()
        else:
            self._abort()

    def wants(self, side: Side) -> bool:
        # Input that will be thrown away is still read, or its sender might never come to read its own.
        return self._aborted or not self.streams[side].more

    def pull(self, side: Side, now: float) -> Step:
        if self.stats[CLIENT].stopped or self.stats[UPSTREAM].stopped:
            self._abort()
        stream = self.streams[OTHER[side]]
        if stream.is_idle:
            return None
        if stream.is_due(now):
            output = stream.step(now)
            if self.watches_replies:
                self.note_output(side, output)
            return output  # Even the last step may find another protocol, so no end goes with it.
        if not stream.is_done:
            return stream.deadline
        if self._aborted:
            return Signal.RESET
        if side in self._closed:
            return None
        self._closed += (side,)
        self.more = not (self.streams[side].is_idle or OTHER[side] in self._closed)
        return Signal.CLOSE

    def pending(self, side: Side) -> int:
        return self.streams[side].pending + self.streams[side].ignored

    def closed(self) -> None:
        for stream in self.streams:
            stream.stage.close()

    def _abort(self) -> None:
        self._aborted = True
        for stream in self.streams:
            stream.abort()
