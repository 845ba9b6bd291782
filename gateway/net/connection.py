"""The driver: moves bytes between two endpoints and a relay. It serves every protocol and knows none.

A packet from the client goes this way:

    SocketEndpoint reads it, and calls     Connection.received
    which hands it to                      Relay.receive
    and gives what comes back to           Endpoint.send

If the relay has more to do, or anything else happens, `Connection.advance` takes steps from `Relay.pull`.

The driver decides nothing about the upstream. It dials, closes and hangs up when the relay says so.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from time import monotonic
from types import MethodType
from typing import Final

from ..budget import PROCESS as BUDGET
from ..config.values import Address
from ..protocols import relay_class
from ..protocols.observer import Observer
from ..protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM, Client, Dial, Relay, Side, Signal
from ..telemetry.reporter import SENDERS
from ..telemetry.stats import Reason
from . import heap, proxy_header
from .capture import Recording, stem_for
from .dial import DialError, ForwardDialler
from .endpoint import MIN_READ, Endpoint, SocketEndpoint
from .holdings import UNCOUNTED, Holdings
from .journal import Journal
from .runtime import RouteRuntime
from .scheduler import CHEAP, TURN
from .sockets import address_of
from .stdout import Stdout, StdoutEndpoint
from .tls import Session, TlsEndpoint
from .upstream import Upstream

#: How long a half-closed or blocked connection may make no progress.
STALL_TIMEOUT = 600.0
#: By the side that failed.
_RESET_REASONS = (Reason.CLIENT_RESET, Reason.UPSTREAM_RESET)
_CLOSE: Final = Signal.CLOSE
#: How long a drain waits for records that a one-way sender wrote before it heard of the close.
LAST_RECORDS = 0.5


class _Watch:
    """What a connection has only if it is captured, reloaded or drained."""

    __slots__ = ("closes_at", "is_draining", "recordings", "runtime")

    def __init__(self) -> None:
        #: By side.
        self.recordings: list[Recording] = []
        #: The route as a reload has left it, until the relay has taken its charsets.
        self.runtime: RouteRuntime | None = None
        self.is_draining = False
        self.closes_at: float | None = None


class Connection:
    """One client, and whichever upstream connection its relay has at the moment."""

    __slots__ = (
        "_alarm",
        "_dialling",
        "_ends",
        "_has_connected",
        "_has_upstream",
        "_holdings",
        "_is_cut",
        "_is_dear",
        "_is_watched",
        "_next_first",
        "_proxy_header",
        "_received",
        "_relay",
        "_runtime",
        "_stats",
        "_timer",
        "_undelivered",
        "_watch",
        "active",
        "journal",
        "poller",
        "served_until",
    )

    def __init__(
        self,
        runtime: RouteRuntime,
        sock: socket.socket,
        source: Address,
        target: Address | None = None,
        session: Session | None = None,
    ) -> None:
        """`target` is the address that the client dialled, if a PROXY header gave it."""
        route = runtime.route
        self.poller = runtime.poller
        self._runtime = runtime
        #: When bytes last moved.
        self.active = monotonic()
        self.journal = Journal(runtime, source, self.active)
        self._stats = self.journal.stats
        self._received = runtime.counters.received
        #: Made once there is more to count than any connection may have.
        self._holdings: Holdings | None = None
        #: Its last input took long to convert, so its next waits for a turn if the scheduler is busy.
        self._is_dear = False
        #: While it waits for a turn: the side to pull for first.
        self._next_first: Side | None = None
        self.served_until = 0.0
        #: Both sides are to be reset once the relay has nothing more for them.
        self._is_cut = False
        #: When the relay is next asked without input, and the timer that sees to it.
        self._alarm = inf
        self._timer: asyncio.TimerHandle | None = None
        #: How many bytes were on their way at the last check of progress.
        self._undelivered: int | None = None
        #: The relay has dialled, and has not hung up since.
        self._has_upstream = False
        self._has_connected = False
        self._dialling: asyncio.Task[None] | None = None
        #: Something has to see each packet before the relay does. Made when that is first so.
        self._is_watched = False
        self._watch: _Watch | None = None
        #: What each upstream connection is sent first.
        self._proxy_header = b""
        if route.send_proxy:
            target = target or address_of(sock.getsockname())
            self._proxy_header = proxy_header.compose(route.send_proxy, (source, target))

        host = self.journal.host
        # A bound method takes a quarter of the memory of a closure.
        known = Client(host, session is not None, self.journal.histories(), MethodType(_local_host, sock))
        self._relay = relay_class(route.relay_name)(route.options_for(host), self._stats, known)
        if route.observe:
            self._relay = Observer(self._relay, runtime.findings)
        if route.capture:
            stem = stem_for(route.capture, route.name, str(source))
            self._watched().recordings = [Recording(stem, side, runtime.counters) for side in SENDERS]
        client = TlsEndpoint(self, CLIENT) if session else SocketEndpoint(self, CLIENT)
        _attach(client, sock, session)
        #: By side. The list is empty once the connection is over.
        self._ends: list[Endpoint] = [client]

    # What the endpoints call.

    def received(self, side: Side, data: bytes, now: float) -> None:
        size = len(data)
        stats = self._stats[side]
        stats.received += size
        self._received[side] += size
        target = self._ends[OTHER[side]]
        relay = self._relay
        BUDGET.current = self
        # A packet that fills a read may be part of a flood.
        if (self._is_dear or size >= MIN_READ) and self._runtime.scheduler.is_busy:
            self._wait_for_turn(target.side, is_brief=size < MIN_READ)
        output = b""
        try:
            if self._is_watched:
                self._see_packet(side, data, now)
            if target.blocked or self._next_first is not None:
                relay.keep(side, data, now)
                relay.more = True
            elif output := relay.receive(side, data, now):
                target.send(output)
        except Exception as error:
            self._crash(error)
            return
        if target.error is None:  # Bytes that go nowhere are no progress.
            self.active = now
        if relay.more or stats.stopped or target.blocked or target.error is not None:
            if relay.more and stats.received > UNCOUNTED:
                self._counted().note_input(side, size, len(output))
            self.advance(now, target.side)
        elif stats.news:
            self.journal.post_news()
        cost = monotonic() - now
        if cost > CHEAP or self._is_dear:
            self._note_cost(cost)

    def _note_cost(self, cost: float) -> None:
        if self._next_first is None:
            self._is_dear = cost > CHEAP
            if self._is_dear:
                self._runtime.scheduler.note_dear_work(cost)

    def ended(self, side: Side, error: str | None) -> None:
        self.active = monotonic()
        if error and not self._is_health_check(side):
            self._stats[side].fail(_RESET_REASONS[side], f"{side.name.lower()}: {error}")
        if side is CLIENT and error is None and self._has_connected:
            self._note_all_taken()
        self._relay.ended(side, error, self.active)

    def advance(self, now: float, first: Side = UPSTREAM) -> None:
        """Do whatever the relay has to do now. Every event ends with a call of this."""
        ends = self._ends
        if not ends:
            return
        if self._is_dear and self._runtime.scheduler.is_busy:
            self._wait_for_turn(first)
        BUDGET.current = self
        try:
            if self._next_first is None:
                self._pull_steps(now, first)
            for end in ends:
                wanted = self._relay.wants(end.side)
                if wanted != end.reading:
                    end.read(wanted)
        except Exception as error:
            self._crash(error)
            return
        if self._stats[CLIENT].news or self._stats[UPSTREAM].news:
            self.journal.post_news()
        if self._watch and self._watch.is_draining:
            self._close_if_at_rest(self._watch, now)
        if ends[CLIENT].done and ends[UPSTREAM].done:
            self._close()
        elif self._holdings or ends[CLIENT].blocked or ends[UPSTREAM].blocked:
            self._counted().update(self, ends)
        if BUDGET.free < 0:
            BUDGET.enforce()

    # What the scheduler and the budget call.

    def take_turn(self, now: float) -> None:
        first = self._next_first
        if first is None:
            return
        self._next_first = None
        self._is_dear = False
        self.advance(now, first)
        self._is_dear = monotonic() - now > CHEAP

    def evict(self) -> None:
        if not self._relay.shed():
            return self.abort(Reason.LIMIT, "it held the most when the buffers reached --memory-limit")
        BUDGET.close_account(self)
        self._holdings = None
        asyncio.get_running_loop().call_soon(self._advance_now)

    # What the listener calls.

    def start(self) -> None:
        if dial := self._relay.start():
            upstream = self._dial(dial)
        else:
            # Until the relay dials, the upstream's place is held by an endpoint that is done already.
            upstream = SocketEndpoint(self, UPSTREAM)
            upstream.drop()
        self._ends.append(upstream)
        if self._relay.more:
            self.advance(self.active)
        else:
            for end in self._ends:
                end.read(True)

    @property
    def is_open(self) -> bool:
        return bool(self._ends)

    def gives_way_at(self) -> float:
        """From when on it may be closed to free its slot for a new client. That may be never."""
        if not self._ends or self._next_first is not None or self._ends[CLIENT].buffered():
            return inf
        time = self._relay.gives_way_at()
        return inf if time is None else time

    def give_way(self, now: float) -> None:
        self._relay.give_way(now)
        self._is_dear = False
        self.advance(now)

    def wind_down(self) -> None:
        """The process is draining: let the relay end the connection where nothing would be cut."""
        self._relay.wind_down()
        self._watched().is_draining = True
        self._advance_now()

    def reconfigure(self, runtime: RouteRuntime) -> None:
        """A reload has changed the route. New charset settings reach the relay when it can take them."""
        old, new = self._runtime.route, runtime.route
        if (old.relay_name, old.framing, old.observe) == (new.relay_name, new.framing, new.observe):
            self._watched().runtime = runtime

    def check_progress(self, now: float) -> None:
        """Cut a connection that has been idle or stalled too long."""
        for end in self._ends:
            end.keep_alive()
        if self._dialling:  # The dial has a limit of its own, or is meant to have none.
            self.active = now
        before = self._undelivered
        self._undelivered = self._count_undelivered()
        # A slow reader is making progress, even if no event has said so.
        if before and before != self._undelivered:
            self.active = now

        limit = self._runtime.route.idle_timeout or inf
        complaint = "idle"
        if self._undelivered is not None:
            limit = min(limit, STALL_TIMEOUT)
            complaint = "no progress"
        if now - self.active >= limit:
            self.cut(Reason.TIMEOUT, f"{complaint} for {limit:g} s")

    def cut(self, reason: Reason, cause: str) -> None:
        """Deliver what the relay holds, then reset both sides."""
        now = monotonic()
        self._stats[CLIENT].fail(reason, cause)
        for side in SIDES:
            self._relay.ended(side, cause, now)
        self._is_cut = True
        self.advance(now)

    def abort(self, reason: Reason, cause: str) -> None:
        """Reset both sides now."""
        if not self._ends:
            return
        self._stats[CLIENT].fail(reason, cause)
        self.journal.post_news()
        for end in self._ends:
            end.drop()
        self._close()

    # What only some connections need.

    def _watched(self) -> "_Watch":
        self._is_watched = True
        self._watch = self._watch or _Watch()
        return self._watch

    def _see_packet(self, side: Side, data: bytes, now: float) -> None:
        watch = self._watched()
        if watch.recordings:
            self._runtime.captures.add(watch.recordings[side], data)
        if watch.runtime and self._take_charsets(watch.runtime, now):
            watch.runtime = None
        upstream = self._runtime.upstream
        is_counting = isinstance(upstream, Upstream) and upstream.may_be_silent
        if isinstance(upstream, Upstream) and is_counting and side is CLIENT and self._has_connected:
            upstream.note_taken(self._relay.count_records(data))
        if watch.is_draining:
            asyncio.get_running_loop().call_soon(self._advance_now)
        self._is_watched = bool(watch.recordings or watch.runtime or is_counting or watch.is_draining)

    def _take_charsets(self, runtime: RouteRuntime, now: float) -> bool:
        relay = self._relay
        options = relay.options.with_charsets_of(runtime.route.options_for(self.journal.host))
        if options != relay.options:
            client = relay.client._replace(histories=self.journal.histories_in(runtime, now))
            if not relay.reconfigure(options, client, now - self.active):
                return False
        if relay.options == options:
            self.journal.move_to(runtime, now)
        return True

    def _close_if_at_rest(self, watch: "_Watch", now: float) -> None:
        client, upstream = self._ends
        if (
            not self._relay.is_at_rest()
            or self._dialling
            or upstream.blocked
            or client.blocked
            or client.unread()
        ):
            return
        if watch.closes_at is None and self._relay.is_one_way(False):
            # Its sender cannot tell what was lost. So it is told first, and what crosses that is still taken.
            watch.closes_at = now + LAST_RECORDS
            client.finish()
        if watch.closes_at is not None and now < watch.closes_at:
            self._set_alarm(watch.closes_at, UPSTREAM)
            return
        for end in self._ends:
            end.drop(cleanly=True)

    def _advance_now(self) -> None:
        self.advance(monotonic())

    # Taking the relay's steps.

    def _pull_steps(self, now: float, side: Side) -> None:
        """Pull for the two sides alternately, until both wait or the connection has had its turn."""
        ends = self._ends
        sides_waiting = 0
        alarm = inf
        while sides_waiting < 2:
            step = None
            if not ends[side].blocked:
                step = self._relay.pull(side, now)

            if step is None:
                sides_waiting += 1
            elif isinstance(step, float):
                sides_waiting += 1
                alarm = min(alarm, step)
            else:
                if step:
                    self._obey(side, step)
                if step is _CLOSE and not (self._relay.more or ends[side].error):
                    break
                if monotonic() - now > TURN:
                    self._wait_for_turn(OTHER[side])
                    return
                # Any step may have given the other side something to do, so its last answer is void.
                sides_waiting = 0
                alarm = inf
            side = OTHER[side]
        if self._is_cut:
            for end in ends:
                end.reset()
        elif alarm != inf:
            self._set_alarm(alarm, side)

    def _wait_for_turn(self, first: Side, is_brief: bool = False) -> None:
        if self._next_first is None:
            self._next_first = first
            self._is_dear = True
            self._runtime.scheduler.enqueue(self, is_brief)

    def _obey(self, side: Side, step: bytes | Signal | Dial | Relay) -> None:
        end = self._ends[side]
        if isinstance(step, bytes):
            if side is UPSTREAM and not self._has_upstream:
                raise RuntimeError("the relay has bytes for an upstream that it has not dialled")
            end.send(step)
            if self._holdings:
                self._holdings.note_output(OTHER[side], len(step))
        elif step is _CLOSE:
            end.finish()
        elif step is Signal.RESET:
            end.reset()
        elif step is Signal.HANG_UP:
            self._stop_dialling()
            end.drop(cleanly=True)
            self._has_upstream = False
        elif isinstance(step, Dial):
            self._ends[UPSTREAM] = self._dial(step)
        else:
            self._relay = step

    def _set_alarm(self, when: float, first: Side) -> None:
        # An earlier alarm stays. When it rings, the relay names the later time again.
        if when >= self._alarm:
            return
        if self._timer:
            self._timer.cancel()
        self._alarm = when
        self._timer = asyncio.get_running_loop().call_at(when, self._ring, first)

    def _ring(self, first: Side) -> None:
        self._alarm = inf
        self._timer = None
        # A hold that expires ends in a verdict, and the holds of a crowd can expire together.
        if self._runtime.scheduler.is_busy:
            self._wait_for_turn(first, is_brief=True)
            return
        now = monotonic()
        self.advance(now, first)
        self._runtime.scheduler.note_dear_work(monotonic() - now)

    # Dialling.

    def _dial(self, dial: Dial) -> Endpoint:
        """An endpoint for the new upstream. It takes bytes at once, though it may still be connecting."""
        if self._has_upstream:
            raise RuntimeError("the relay has dialled without hanging up")
        self._has_upstream = True
        upstream = self._runtime.upstream
        if isinstance(upstream, Stdout):
            self._note_connected()
            return StdoutEndpoint(self, upstream, self, lambda: self._relay.gives_whole_records)

        if isinstance(upstream, ForwardDialler):
            dialling = partial(upstream.for_target(dial).dial, None, self._proxy_header)
        else:
            self._is_watched |= upstream.may_be_silent
            sock, is_connected = upstream.begin()
            if sock and is_connected:
                plain = SocketEndpoint(self, UPSTREAM)
                if self._proxy_header:
                    plain.send(self._proxy_header)
                plain.attach(sock)
                self._note_connected()
                return plain
            dialling = partial(upstream.dial, sock, self._proxy_header, self._is_one_way)
        end = TlsEndpoint(self, UPSTREAM)
        self._dialling = asyncio.create_task(self._finish_dialling(dialling, end))
        return end

    async def _finish_dialling(
        self, dialling: Callable[[], Awaitable[tuple[socket.socket, Session | None]]], end: TlsEndpoint
    ) -> None:
        # `end` is done if the relay has given up on this dial in the meantime.
        try:
            sock, session = await dialling()
        except DialError as error:
            if end.done:
                return
            self._stats[UPSTREAM].fail(Reason.UPSTREAM_CONNECT, str(error))
            end.fail(str(error))
        else:
            if end.done:
                sock.close()
                return
            self._note_connected()
            end.attach_session(sock, session)
        self._dialling = None
        self._advance_now()

    def _note_connected(self) -> None:
        self._has_connected = True
        self.active = monotonic()
        self._relay.connected(self.active)

    def _is_one_way(self) -> bool:
        upstream = self._runtime.upstream
        return self._relay.is_one_way(isinstance(upstream, Upstream) and upstream.is_silent)

    def _note_all_taken(self) -> None:
        """The client has closed, and an upstream has had its text."""
        upstream = self._runtime.upstream
        is_news = isinstance(upstream, Upstream) and upstream.may_be_silent and self._stats[CLIENT].received
        if isinstance(upstream, Upstream) and is_news and self._relay.is_one_way(True):
            upstream.note_taken()

    def _stop_dialling(self) -> None:
        if self._dialling:
            # A task that is cancelled before its first step would not close its socket, so let it start.
            asyncio.get_running_loop().call_soon(self._dialling.cancel)
            self._dialling = None

    # Reporting and ending.

    def _is_health_check(self, failed: Side) -> bool:
        """A balancer's check connects and resets without a word, and that loses nothing."""
        return failed is CLIENT and not self._stats[CLIENT].received and not self._stats[UPSTREAM].received

    def _count_undelivered(self) -> int | None:
        """How many bytes are on their way, or None if neither side is behind or half-closed."""
        counts = [end.undelivered() for end in self._ends]
        known = [count for count in counts if count is not None]
        return sum(known) if known else None

    def _crash(self, error: Exception) -> None:
        """A fault of ours must cut this stream, visibly, and no other."""
        self.journal.note_crash(error)
        self.abort(Reason.INTERNAL, "internal error")

    def _counted(self) -> Holdings:
        if self._holdings is None:
            self._holdings = Holdings()
        return self._holdings

    def _count_lost(self) -> int:
        """Of what the client sent, how much a failure has kept from the upstream."""
        client, upstream = self._ends
        if isinstance(self._runtime.upstream, ForwardDialler):
            return 0
        if not self._has_connected:
            return self._stats[CLIENT].received + client.unread()
        return upstream.in_flight() + self._relay.pending(CLIENT) + client.unread()

    def _close(self) -> None:
        lost = self._count_lost() if self._stats[CLIENT].error or self._stats[UPSTREAM].error else 0
        self._ends = []
        self._stop_dialling()
        if self._timer:
            self._timer.cancel()
        BUDGET.close_account(self)
        self._relay.closed()
        self.journal.close(self._relay.name, lost)
        self._runtime.release(self)
        if self._holdings:
            heap.trim_if_due()


def _local_host(sock: socket.socket) -> str | None:
    is_closed = sock.fileno() < 0
    return None if is_closed else address_of(sock.getsockname()).host


def _attach(end: SocketEndpoint, sock: socket.socket, session: Session | None) -> None:
    if isinstance(end, TlsEndpoint) and session:
        end.attach_session(sock, session)
    else:
        end.attach(sock)
