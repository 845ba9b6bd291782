"""The way out to a TCP, TLS or Unix upstream: one connection, dialled again when it fails or closes.

A record stays in the outbox until the upstream's kernel has acknowledged its last byte. So one that was
written to a connection which had just died is sent again, whole, on the next.
"""

import asyncio
from bisect import bisect_right
from time import monotonic

from ...protocols.datagrams import as_frame, counted_message
from ...protocols.relay import UPSTREAM, Side
from ...telemetry.stats import Reason
from ..dial import DialError
from ..tls import TlsEndpoint
from ..upstream import Caller, Upstream
from .outbox import Outbox
from .outlets import RETRY, Outlet

#: About this many bytes go in one write.
WRITE_SIZE = 1 << 15
#: No event says that bytes have been acknowledged, so the kernel is asked this often.
POLL = 0.02
#: How long an upstream that has closed its half has to acknowledge what was on its way.
LAST_ACKNOWLEDGEMENT = 1.0
#: A balancer with no server accepts and then hangs up, and in TLS 1.3 a server rejects a client's certificate
#: only after the handshake. Both acknowledge what they are sent meanwhile, and throw it away. So the first
#: record waits as long again as the dial took, within these bounds.
SHORTEST_PAUSE = 0.1
LONGEST_PAUSE = 1.0


class StreamOutlet(Outlet):
    """It is the owner of its endpoint, as a `Connection` is of its two."""

    def __init__(self, outbox: Outbox) -> None:
        super().__init__(outbox)
        self.poller = outbox.runtime.poller
        self.active = 0.0
        self._dialling: asyncio.Task[None] | None = None
        self._next_dial = 0.0
        self._end: TlsEndpoint | None = None
        #: For each record in flight: how many bytes the endpoint had `sent` by its end.
        self._record_ends: list[int] = []
        #: When the upstream closed its half.
        self._closed_at: float | None = None

    def flush(self) -> None:
        if self._end is None and self._outbox.waiting:
            self._dialling = self._dialling or self._loop.create_task(self._dial())
        if self._end is None or self._dialling:
            return
        while self._outbox.waiting and not (self._end.blocked or self._end.error or self._closed_at):
            self._send_next_records(self._end)
        if self._record_ends:
            self._flush_later(POLL)

    def close(self) -> None:
        if self._dialling:
            self._dialling.cancel()
        self._hang_up()
        super().close()

    def _flush_now(self) -> None:
        self._ask_the_kernel()
        if self._end and self._closed_at is not None:
            is_late = monotonic() - self._closed_at > LAST_ACKNOWLEDGEMENT
            if is_late or not self._record_ends or self._end.has_been_reset():
                self._hang_up()
        super()._flush_now()

    # What the endpoint calls.

    def received(self, side: Side, data: bytes, now: float) -> None:
        """Datagrams go one way, so an answer is thrown away."""

    def note_cost(self, seconds: float) -> None:
        """That takes no time to speak of."""

    def ended(self, side: Side, error: str | None) -> None:
        if error is None:
            self._closed_at = monotonic()
        else:
            self._hang_up()
            self._note_failure(Reason.UPSTREAM_RESET, error)

    def advance(self, now: float, first: Side = UPSTREAM) -> None:
        self._flush_now()

    # Connecting and hanging up.

    async def _dial(self) -> None:
        while self._end is None:
            await asyncio.sleep(self._next_dial - monotonic())
            began = monotonic()
            self._next_dial = began + RETRY
            upstream = self._outbox.runtime.upstream
            assert isinstance(upstream, Upstream)
            try:
                sock, session = await upstream.dial(Caller())
            except DialError as error:
                self._note_failure(Reason.UPSTREAM_CONNECT, str(error))
                continue
            if self.failure:  # To be accepted does not end the outage. A record must arrive.
                self._note_down()
            end = self._end = TlsEndpoint(self, UPSTREAM)
            end.attach_session(sock, session)
            end.keep_alive()
            end.read(True)
            await asyncio.sleep(min(max(monotonic() - began, SHORTEST_PAUSE), LONGEST_PAUSE))
            if self._end is None:
                cause = end.error or "it closed the connection at once"
                self._note_failure(Reason.UPSTREAM_RESET, cause)
                upstream.note_hang_up(cause)
        self._dialling = None
        self.flush()

    def _hang_up(self) -> None:
        self._ask_the_kernel()
        end, self._end = self._end, None
        if end is None:
            return
        # Otherwise it ends in a reset, since it may end inside a record.
        is_whole = not self._record_ends
        if is_whole and self._closed_at is None:
            end.finish()  # TLS says that the stream is whole.
        end.drop(cleanly=is_whole)
        self._record_ends.clear()
        self._closed_at = None
        self._outbox.put_back()

    # Writing.

    def _send_next_records(self, end: TlsEndpoint) -> None:
        outbox = self._outbox
        route = outbox.runtime.route
        is_text = route.protocol == "text"
        frames = bytearray()
        ends = []
        while outbox.waiting and len(frames) < WRITE_SIZE:
            record = outbox.take()
            message = record if is_text else counted_message(record) or record  # One count is enough.
            frames += as_frame(message, route.upstream_framing, is_text)
            ends.append(end.sent + len(frames))
        end.send(bytes(frames))
        if end.sent != ends[-1]:  # They have been encrypted together, so none arrives before the last.
            ends = [end.sent] * len(ends)
        self._record_ends.extend(ends)

    def _ask_the_kernel(self) -> None:
        """Confirm the records whose last byte has been acknowledged."""
        if self._end and self._record_ends:
            count = bisect_right(self._record_ends, self._end.sent - self._end.in_flight())
            del self._record_ends[:count]
            self._confirm(count)
