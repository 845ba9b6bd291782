"""Plain text. Under `--protocol text` everything is converted.

Under `auto` the guard is shown each byte first. It refuses what is not plain text, and finds where another
protocol starts, whose relay then takes over. So every connection under `auto` begins here.
"""

from collections.abc import Sequence
from typing import ClassVar

from ..charsets import UTF_8, Unicode
from ..detection.records import RECORD_ENDS, RUN_OF_ENDS
from ..guard.scanner import Scanner
from ..guard.watch import Watch
from ..stream.guarded import TextStream
from ..stream.labels import Relabelling
from ..stream.readers import to_utf8
from ..telemetry.stats import Reason, Stats
from . import relay_class
from .relay import CLIENT, NO_OUTPUT, OTHER, SIDES, UPSTREAM, Client, Relay, RouteOptions, Side, Signal, Step
from .streams import StreamRelay, way_back

#: The protocols that can take over: always, and with an upstream that answers.
_ONE_WAY = ("hl7", "syslog")
_DIALOGUES = (*_ONE_WAY, "http", "telnet", "astm", "ftp")
_TOO_LATE = "a message's sender paused inside its start, which had left by the time that it had to change"


class TextRelay(StreamRelay):
    __slots__ = ("_is_in_record", "watch")

    name = "text"
    is_guarded: ClassVar[bool] = False
    streams: Sequence[TextStream]

    def open_streams(self) -> Sequence[TextStream]:
        options = self.options
        legacy = options.legacy
        self.watch = Watch(options.on_unsupported == "pass", _DIALOGUES if options.upstream else _ONE_WAY)
        self._is_in_record = False
        if legacy is None:
            streams = (self._inward(CLIENT), self._inward(UPSTREAM))
        else:
            inward = self._inward(legacy)
            back = self._way_back(OTHER[legacy], inward)
            streams = (inward, back) if legacy is CLIENT else (back, inward)
        of_client, of_upstream = streams[CLIENT].scanner, streams[UPSTREAM].scanner
        if of_client and of_upstream:
            of_client.other = of_upstream
            of_upstream.other = of_client
        return streams

    @property
    def may_be_framed(self) -> bool:
        """Whether what the client has sent fits some length or check, though nothing has proved that."""
        scanner = self.streams[CLIENT].scanner
        return scanner is not None and scanner.may_be_framed

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        scanner = self.streams[CLIENT].scanner
        # Another protocol's relay takes over only when there is an upstream.
        if scanner and scanner.stop and scanner.stop.protocol:
            return scanner.stop.protocol == "syslog"
        return has_silent_upstream and not (scanner and scanner.is_bid)

    def count_records(self, data: bytes) -> int:
        if not data:
            return 0
        ends = RUN_OF_ENDS.findall(data if self._is_in_record else data.lstrip(RECORD_ENDS))
        self._is_in_record = data[-1] not in RECORD_ENDS
        return len(ends)

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        # Under a sign no byte of this connection may change.
        if self.watch.sign:
            return True
        if any(map(_describes_itself, self.streams)):
            return False  # That may pass: a prompt such as `# ` looks like the comment before a label.
        converts_alike = options.converts_like(self.options)
        is_between_records = all(self.streams[side].is_between_records(side is not speaker) for side in SIDES)
        is_pause = is_between_records and silence >= self.options.decoding.hold
        if not is_pause and not (converts_alike and options.is_observed == self.options.is_observed):
            return False
        self.adopt(options, client)
        self.watch.passes = options.on_unsupported == "pass"
        if not converts_alike:
            self.closed()
            self.streams = self.open_streams()
        return True

    def _inward(self, side: Side) -> TextStream:
        decoding = self.options.decoding
        stats = self.stats[side]
        history = self.client.histories[side]
        scanner = Scanner(self.watch, decoding.charset, side is CLIENT) if self.is_guarded else None
        stream = TextStream(to_utf8(decoding, stats, history, scanner=scanner), stats, decoding.hold, scanner)
        if scanner:
            scanner.stats = stats
        if scanner and scanner.wide:
            scanner.reads_wide = isinstance(decoding.charset, Unicode)
            # A wide charset is noticed in a step, which the first packet must not skip.
            stream.is_idle = False
        stream.decoding = decoding
        stream.history = history
        stream.marks_a_cut = OTHER[side] in self.options.without_reset
        return stream

    def _way_back(self, side: Side, inward: TextStream) -> TextStream:
        options = self.options
        stats = self.stats[side]
        stage = way_back(options, inward, stats)
        scanner = None
        if self.is_guarded:
            scanner = Scanner(self.watch, stage.legacy_charset or UTF_8, side is CLIENT)
            scanner.is_converted = options.encode_back
        return TextStream(stage, stats, options.decoding.hold, scanner)


def _describes_itself(stream: TextStream) -> bool:
    """Whether it is read by a label, a BOM or an escape sequence that a new reader would never see."""
    read = stream.stage.charset
    if isinstance(stream.stage, Relabelling) and stream.stage.expects_labels:
        return True
    if read is None or stream.decoding is None:
        return False
    if named := stream.decoding.charset:
        return read is not named
    return read.stateful or not read.keeps_ascii


class AutoRelay(TextRelay):
    __slots__ = ("_ends", "_has_withheld_an_end")

    is_guarded = True

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        StreamRelay.__init__(self, options, stats, client)
        #: What another relay would need to be told.
        self._ends: tuple[tuple[Side, str | None], ...] = ()
        self._has_withheld_an_end = False

    def ended(self, side: Side, error: str | None, now: float) -> None:
        self._ends += ((side, error),)
        # An HTTP client gets a 502 for an upstream that has gone, so its opening has to be waited for.
        if side is UPSTREAM and self.streams[CLIENT].may_open_another_protocol:
            self._has_withheld_an_end = True
        else:
            StreamRelay.ended(self, side, error, now)

    def pull(self, side: Side, now: float) -> Step:
        watch = self.watch
        # What came before another protocol's start can still turn out not to be text.
        if watch.handover and not watch.sign:
            # No answer could reach the client, which may well send its request again.
            if watch.handover == "http" and CLIENT in self._closed:
                self.stats[UPSTREAM].fail(Reason.UPSTREAM_RESET, "upstream: it closed before the request")
                return Signal.RESET
            stream = self.streams[OTHER[side]]
            if not stream.has_given_way:
                return stream.step(now)
            # A side that has been reset is asked for no more steps, so its stream would never give way.
            other = self.streams[side]
            return self._hand_over(watch.handover, now) if other.has_given_way or other.is_done else None
        if self._has_withheld_an_end and not self.streams[CLIENT].may_open_another_protocol:
            self._has_withheld_an_end = False
            for ended_side, error in self._ends:
                StreamRelay.ended(self, ended_side, error, now)
            return NO_OUTPUT
        return StreamRelay.pull(self, side, now)

    def closed(self) -> None:
        """Break the cycle of references, so that memory is freed without waiting for the collector."""
        if scanner := self.streams[CLIENT].scanner:
            scanner.other = None

    def _hand_over(self, protocol: str, now: float) -> Relay:
        relay = relay_class(protocol)(self.options, self.stats, self.client)
        if isinstance(relay, StreamRelay):
            relay._closed = self._closed
        for side, stream in zip(SIDES, self.streams, strict=True):
            gone = stream.start_that_has_left(protocol)
            if gone is not None:
                relay.take_over(side)
            if gone:
                # An HTTP relay drops the blank lines before a request.
                relay = _Resumed(relay, side, gone.lstrip(b"\r\n"))
            if unread := (gone or b"") + stream.unread():
                relay.keep(side, unread, now)
        for side, error in self._ends:
            relay.ended(side, error, now)
        self.closed()
        return relay


class _Resumed(Relay):
    """Stands before a relay whose first bytes left as text, while their sender paused.

    The relay is given those bytes too. If its output begins with them, the rest of that output follows, and
    all is as if the sender had not paused. If not, what has left is false, and both sides are reset.
    """

    name = "text"

    def __init__(self, relay: Relay, sender: Side, gone: bytes) -> None:
        super().__init__(relay.options, relay.stats, relay.client)
        self._relay = relay
        self._sender = sender
        #: What the relay has yet to repeat, or None if it has given something else.
        self._gone: bytes | None = gone

    def connected(self, now: float) -> None:
        self._relay.connected(now)

    def keep(self, side: Side, data: bytes, now: float) -> None:
        self._relay.keep(side, data, now)

    def ended(self, side: Side, error: str | None, now: float) -> None:
        self._relay.ended(side, error, now)

    def wants(self, side: Side) -> bool:
        return self._relay.wants(side)

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return self._relay.is_one_way(has_silent_upstream)

    def pending(self, side: Side) -> int:
        return self._relay.pending(side)

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        return False

    def closed(self) -> None:
        self._relay.closed()

    def pull(self, side: Side, now: float) -> Step:
        gone = self._gone
        if gone is None:
            return Signal.RESET
        if not gone:
            return self._relay
        step = self._relay.pull(side, now)
        if step is Signal.HANG_UP:  # Those bytes went with that connection.
            self._gone = b""
        if side is self._sender or not isinstance(step, bytes):
            return step
        if step[: len(gone)] != gone[: len(step)]:
            self.stats[self._sender].stop(Reason.PROTOCOL, _TOO_LATE)
            self._gone = None
            return Signal.RESET
        self._gone = gone[len(step) :]
        return step[len(gone) :]
