"""What only some connections need around their packets, so that the others pay for none of it.

    a capture    is given each packet
    a reload     is offered to the relay before each packet, until it is taken
    an upstream  that has never spoken is told how many records it has taken
    a drain      closes the connection as soon as nothing is under way

A connection has an attendant only while one of these applies.
"""

from collections.abc import Sequence
from math import inf

from ..charsets import Charset
from ..protocols.observer import Observer
from ..protocols.relay import CLIENT, Relay, RouteOptions, Side
from ..telemetry.stats import SENDERS
from .capture import Recording, stem_for
from .endpoint import Endpoint
from .journal import Journal
from .upstream import Upstream

#: How long a drain waits for records that a one-way sender wrote before it heard of the close.
LAST_RECORDS = 0.5
#: No event says that the upstream has acknowledged the last bytes, so a drain asks this often.
POLL = 0.02
_STILL_OBSERVED = "its route now converts, but this connection has not switched, and still passes untouched"


class Attendant:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: By side.
        self._recordings: Sequence[Recording] = ()
        #: What a reload has made of the relay's options, and when the last packet before they apply came.
        self._options: RouteOptions | None = None
        self._heard = 0.0
        #: It is still observed, though its route no longer is, and the log has not said so yet.
        self.should_convert = False
        #: An upstream that may be silent, and the records that it has not been credited with yet.
        self._silent: Upstream | None = None
        self._records = 0
        self._has_client_closed = False
        self.is_draining = False
        self._closes_at: float | None = None
        #: It has to see the outcome of each packet too.
        self.follows_up = False

    @property
    def is_needed(self) -> bool:
        return bool(self._recordings or self._options or self.should_convert or self.follows_up)

    def capture(self) -> None:
        """Start, stop or move the capture, as the route now says."""
        runtime = self._journal.runtime
        folder = runtime.route.capture
        if not folder:
            self._recordings = ()
        elif not self._recordings or self._recordings[CLIENT].folder != folder:
            stem = stem_for(runtime.route.name, self._journal.peer)
            self._recordings = [Recording(folder, stem, side, runtime.counters) for side in SENDERS]

    def note_unread(self, ends: Sequence[Endpoint]) -> None:
        """The connection has failed, and what had not been read by then is in no capture."""
        for recording, end in zip(self._recordings, ends, strict=False):
            if size := end.unread():
                self._journal.runtime.captures.count_loss(recording, size, "its connection was cut")

    def offer(self, options: RouteOptions | None, heard: float) -> None:
        self._options = options
        self._heard = heard

    def count_for(self, upstream: Upstream) -> None:
        self._silent = upstream
        self.follows_up = True

    def drain(self) -> None:
        self.is_draining = self.follows_up = True

    def see(self, relay: Relay, side: Side, data: bytes, now: float) -> Relay:
        """A packet has come. Returns the relay that is to have it."""
        if self._recordings:
            self._journal.runtime.captures.add(self._recordings[side], data)
        if self._options:
            relay = self._reconfigure(relay, self._options, side, now)
        self.should_convert &= isinstance(relay, Observer)
        if self.should_convert and _may_need_converting(data, relay.stats[side].charset):
            self.should_convert = False
            relay.stats[side].warn(_STILL_OBSERVED)
        if self._silent and side is CLIENT:
            self._records += relay.count_records(data)
        return relay

    def _reconfigure(self, relay: Relay, options: RouteOptions, side: Side, now: float) -> Relay:
        client = relay.client._replace(histories=self._journal.histories(now))
        is_settled = relay.reconfigure(options, client, now - self._heard, side)
        self.offer(None if is_settled else options, now)
        return relay.successor() if isinstance(relay, Observer) else relay

    def credit_upstream(self, relay: Relay, has_client_closed: bool) -> None:
        """The upstream is connected, and the relay has had all input so far."""
        self._has_client_closed = has_client_closed
        upstream = self._silent
        if upstream is None:
            return
        if relay.is_one_way(has_silent_upstream=True):
            is_all = has_client_closed and self._journal.stats[CLIENT].received > 0
            records = self._records + relay.count_records(b"")
            upstream.note_taken(records, is_all, is_log=relay.is_one_way(has_silent_upstream=False))
            self._records = 0
        if not upstream.may_be_silent:
            self._silent = None
            self.follows_up = self.is_draining

    def close_if_at_rest(self, relay: Relay, ends: Sequence[Endpoint], now: float) -> float:
        """During a drain. Returns when to ask again, if no event comes first."""
        relay.wind_down()  # It may have taken over since the drain began.
        client, upstream = ends
        is_log = self._has_yet_to_log() or relay.is_one_way(has_silent_upstream=False)
        is_at_rest = self._has_yet_to_log() or relay.is_at_rest()
        has_failed = any(stats.error or stats.stopped for stats in self._journal.stats)
        if not is_at_rest or has_failed or client.blocked or upstream.blocked:
            return inf
        sender = ends[relay.log_sender]
        # A sender that has closed has nothing to be told, and would take our close for a receipt.
        if self._closes_at is None and is_log and not (sender is client and self._has_client_closed):
            # Its sender cannot tell what was lost. So it is told first, and what crosses that is still taken.
            self._closes_at = now + LAST_RECORDS
            if sender.unread():
                # Without close_notify, at which a sender that has closed drops what its kernel still holds.
                Endpoint.finish(sender)
            else:
                sender.finish()
        if self._closes_at is not None and now < self._closes_at:
            return self._closes_at
        # During the poller's batch, a packet may have been read that its endpoint has not been given yet.
        if self._journal.runtime.poller.due is not None:
            return now
        if client.unread() or upstream.unread() or upstream.in_flight():
            return now + POLL
        for end in ends:
            if not end.done:
                end.finish()  # TLS says that the stream is whole.
                end.drop(cleanly=True)
        return inf

    def _has_yet_to_log(self) -> bool:
        """Whether nobody has spoken, on a route to a collector of logs."""
        upstream = self._journal.runtime.upstream
        is_to_a_collector = isinstance(upstream, Upstream) and upstream.habits.is_collector
        return is_to_a_collector and not any(stats.received for stats in self._journal.stats)


def _may_need_converting(data: bytes, charset: Charset | None) -> bool:
    """ISO-2022-JP has only the bytes of ASCII, and so has English in UTF-16."""
    return not data.isascii() or (charset is not None and (charset.stateful or not charset.keeps_ascii))
