"""The driver: moves bytes between two endpoints and a relay. It serves every protocol and knows none.

A packet from the client goes this way:

    the Poller reads it, and calls         Connection.received
    which hands it to                      Relay.receive
    and gives what comes back to           Endpoint.send

If the relay has more to do, or anything else happens, `Connection.advance` takes steps from `Relay.pull`.

The driver decides nothing about the upstream. It dials, closes and hangs up when the relay says so. Captures,
reloads and drains are the business of `attendant.py`, and waiting for an upstream that of `upstream.py`.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from dataclasses import InitVar, dataclass, field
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
from ..telemetry.stats import SENDERS, Reason, Stats
from . import proxy_header
from .attendant import Attendant
from .dial import Connected, DialError, ForwardDialler
from .endpoint import WAITING_READ, Endpoint
from .holdings import UNCOUNTED, note_flow, recount, trim_heap_if_due
from .journal import Journal
from .poller import LARGE_PACKET, Poller
from .runtime import RouteRuntime
from .scheduler import CHEAP, TURN
from .sockets import address_of
from .stdout import StdoutEndpoint
from .tls import Session, TlsEndpoint
from .upstream import Caller, Upstream

#: How long a half-closed or blocked connection may make no progress.
STALL_TIMEOUT = 600.0
#: A relay that has not been asked for so long may have a hold that is about to end.
LATE = 0.05
#: By the side that failed.
_RESET_REASONS = (Reason.CLIENT_RESET, Reason.UPSTREAM_RESET)
_CLOSE: Final = Signal.CLOSE


@dataclass(slots=True, eq=False, repr=False)
class Connection:
    """One client, and whichever upstream connection its relay has at the moment."""

    _runtime: RouteRuntime
    _sock: socket.socket
    _source: Address
    #: The address that the client dialled, if a PROXY header gave it.
    _target: Address | None = None
    session: InitVar[Session | None] = None

    poller: Poller = field(init=False)
    journal: Journal = field(init=False)
    _relay: Relay = field(init=False)
    #: These two are by side. The list of ends is empty once the connection is over.
    _ends: list[Endpoint] = field(init=False)
    _stats: tuple[Stats, Stats] = field(init=False)
    #: When bytes last moved.
    active: float = 0.0
    #: What it counts towards the memory limit, besides its relay's reservations.
    _charged: int = 0
    _attendant: Attendant | None = None
    #: Its last input took long to convert, so its next waits for a turn if the scheduler is busy.
    _is_dear: bool = False
    #: While it waits for a turn: the side to pull for first.
    _next_first: Side | None = None
    served_until: float = 0.0
    #: Both sides are to be reset once the relay has nothing more for them.
    _is_cut: bool = False
    #: It rings when the relay is next to be asked without input.
    _timer: asyncio.TimerHandle | None = None
    #: From then on the relay may take its input for silent, so it is asked only after a look at the sockets.
    _look_from: float = inf
    #: How many bytes were on their way at the last check of progress.
    _undelivered: int | None = None
    #: The relay has dialled, and has not hung up since.
    _has_upstream: bool = False
    _has_connected: bool = False
    _has_client_closed: bool = False
    _dialling: asyncio.Task[None] | None = None

    def __post_init__(self, session: Session | None) -> None:
        runtime = self._runtime
        route = runtime.route
        sock = self._sock
        self.poller = runtime.poller
        self.active = monotonic()
        self.journal = Journal(runtime, self._source, self.active)
        self._stats = self.journal.stats
        if route.send_proxy:
            self._target = self._target or address_of(sock.getsockname())

        host = self.journal.host
        # A bound method takes a quarter of the memory of a closure.
        histories = self.journal.histories(self.active)
        known = Client(host, session is not None, histories, MethodType(_local_host, sock))
        self._relay = relay_class(route.relay_name)(route.options_for(host), self._stats, known)
        if route.observe:
            self._relay = Observer(self._relay, runtime.findings)
        if route.capture:
            self._attended().capture()
        client: Endpoint
        if session:
            client = TlsEndpoint(self, CLIENT)
            client.attach_session(sock, session)
        else:
            client = Endpoint(self, CLIENT)
            client.attach(sock)
        self._ends = [client]

    # What the endpoints call.

    def received(self, side: Side, data: bytes, now: float) -> None:
        size = len(data)
        stats = self._stats[side]
        stats.received += size
        self._runtime.counters.received[side] += size
        target = self._ends[OTHER[side]]
        BUDGET.current = self
        try:
            if self._attendant:
                self._relay = self._attendant.see(self._relay, side, data, now)
            may_be_dear = self._is_dear or size >= LARGE_PACKET
            if (may_be_dear and self._must_queue(target.side, size)) or target.blocked:
                self._relay.keep(side, data, now)
                self._relay.more = True
                output = b""
            elif output := self._relay.receive(side, data, now):
                target.send(output)
        except Exception as error:
            self._crash(error)
            return
        if target.error is None:  # Bytes that go nowhere are no progress.
            self.active = now
        if self._relay.more or stats.stopped or target.blocked or target.error:
            if self._relay.more:
                note_flow(self._ends[side], size, len(output))
            self.advance(now, target.side)
        elif self._attendant and self._attendant.follows_up:
            self.advance(now, target.side)
        elif stats.news:
            self.journal.post_news()

    def _must_queue(self, first: Side, size: int) -> bool:
        """Whether a packet that may take long is to wait for a turn."""
        if self._runtime.scheduler.is_busy:
            self._wait_for_turn(first, is_brief=size < LARGE_PACKET)
        self._is_dear = self._next_first is not None
        return self._is_dear

    def note_cost(self, seconds: float) -> None:
        if seconds > CHEAP and self._next_first is None:
            self._is_dear = True
            self._runtime.scheduler.note_dear_work(seconds)

    def ended(self, side: Side, error: str | None) -> None:
        self.active = monotonic()
        # A balancer's check connects and resets without a word, and that loses nothing.
        if error and (side is UPSTREAM or any(stats.received for stats in self._stats)):
            self._stats[side].fail(_RESET_REASONS[side], f"{SENDERS[side]}: {error}")
        if side is CLIENT and error is None:
            self._has_client_closed = True
        self._relay.ended(side, error, self.active)

    def advance(self, now: float, first: Side = UPSTREAM) -> None:
        """Do whatever the relay has to do now. Every event ends with a call of this."""
        ends = self._ends
        if not ends:
            return
        if now >= self._look_from or (self._is_dear and self._runtime.scheduler.is_busy):
            self._wait_for_turn(first)
        BUDGET.current = self
        try:
            if self._next_first is None:
                self._pull_steps(now, first)
            for end in ends:
                if not end.done and self._relay.wants(end.side) != end.reading:
                    end.read(not end.reading)
            if self._attendant and self._attendant.follows_up:
                self._follow_up(self._attendant, now)
        except Exception as error:
            self._crash(error)
            return
        if self._stats[CLIENT].news or self._stats[UPSTREAM].news:
            self.journal.post_news()
        client, upstream = ends
        if client.done and upstream.done:
            self._close()
        elif (
            self._charged or client.blocked or upstream.blocked or client.unused + upstream.unused > UNCOUNTED
        ):
            self._charged = recount(self, ends, self._charged)
        if BUDGET.free < 0:
            BUDGET.enforce()

    # What the scheduler and the budget call.

    def take_turn(self, now: float) -> None:
        first = self._next_first
        assert first is not None
        if now >= self._look_from:
            self._look()
        self._look_from = inf
        self._next_first = None
        self._is_dear = False
        self.advance(now, first)
        self._is_dear = monotonic() - now > CHEAP

    def evict(self) -> None:
        if not self._relay.shed():
            return self.abort(Reason.LIMIT, "it held the most when the buffers reached --memory-limit")
        BUDGET.close_account(self)
        self._charged = self._ends[CLIENT].unused = self._ends[UPSTREAM].unused = 0
        self.poller.loop.call_soon(self._advance_now)

    # What the listener calls.

    def start(self) -> None:
        dial = self._relay.start()
        # Until the relay dials, the upstream's place is held by an endpoint that is done already.
        upstream = self._dial(dial) if dial else Endpoint(self, UPSTREAM, done=True)
        self._ends = [self._ends[CLIENT], upstream]  # `append` would leave room for six more.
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
        self._attended().drain()
        self._advance_now()

    def reconfigure(self, runtime: RouteRuntime) -> None:
        """A reload has changed the route. New charset settings reach the relay when it can take them."""
        old, new = self._runtime.route, runtime.route
        self.journal.move_to(runtime, monotonic())
        before = self._relay.options
        options = before.with_charsets_of(new.options_for(self.journal.host))
        is_alike = (old.relay_name, old.framing) == (new.relay_name, new.framing)
        # It stays with its upstream, and what the route says of a new one is not true of that.
        had, has = set(old.upstream or ()), set(new.upstream or ())
        has_left_upstream = self._has_connected and not (had <= has or (has and has <= had))
        is_alike &= not (has_left_upstream and UPSTREAM in (before.legacy, options.legacy))
        may_change = is_alike and (before.is_observed or not new.observe)
        attendant = self._attended()
        attendant.offer(options if may_change else None, self.active)
        attendant.should_convert = before.is_observed and not new.observe
        attendant.capture()

    def check_progress(self, now: float) -> None:
        """Cut a connection that has been idle or stalled too long."""
        for end in self._ends:
            end.keep_alive()
        # A dial has a limit of its own, or is meant to have none. A wait for a turn is the gateway's doing.
        if self._dialling or self._next_first is not None:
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
            self._look()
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

    def _attended(self) -> Attendant:
        if self._attendant is None:
            self._attendant = Attendant(self.journal)
        return self._attendant

    def _follow_up(self, attendant: Attendant, now: float) -> None:
        if self._has_connected:
            attendant.credit_upstream(self._relay, self._has_client_closed)
        if attendant.is_draining:
            self._set_alarm(attendant.close_if_at_rest(self._relay, self._ends, now), UPSTREAM)
        elif not attendant.is_needed:
            self._attendant = None

    def _advance_now(self) -> None:
        self.advance(monotonic())

    def _look(self) -> None:
        """The poller may be behind, after a pause of the process or in a crowd. That is nobody's silence."""
        for end in self._ends:
            end.catch_up()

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
        self._look_from = min(alarm, now + LATE) if ends[CLIENT].blocked or ends[UPSTREAM].blocked else alarm
        if self._is_cut:
            for end in ends:
                end.reset()
        elif alarm != inf:
            self._set_alarm(alarm, side)

    def _wait_for_turn(self, first: Side, is_brief: bool = False) -> None:
        if self._next_first is None:
            self._next_first = first
            self._is_dear = True
            self._look_from = min(self._look_from, monotonic() + LATE)
            self._runtime.scheduler.enqueue(self, is_brief)

    def _obey(self, side: Side, step: bytes | Signal | Dial | Relay) -> None:
        end = self._ends[side]
        if isinstance(step, bytes):
            if side is UPSTREAM and not self._has_upstream:
                raise RuntimeError("the relay has bytes for an upstream that it has not dialled")
            end.send(step)
            note_flow(self._ends[OTHER[side]], 0, len(step))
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
        if when >= (self._timer.when() if self._timer else inf):
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self.poller.loop.call_at(when, self._ring, first)

    def _ring(self, first: Side) -> None:
        self._timer = None
        # A hold that expires ends in a verdict, and the holds of a crowd can expire together.
        self._wait_for_turn(first, is_brief=True)

    # Dialling.

    def _dial(self, dial: Dial) -> Endpoint:
        """An endpoint for the new upstream. It takes bytes at once, though it may still be connecting."""
        if self._has_upstream:
            raise RuntimeError("the relay has dialled without hanging up")
        self._has_upstream = True
        upstream = self._runtime.upstream
        if isinstance(upstream, Upstream):
            if upstream.may_be_silent:
                self._attended().count_for(upstream)
            sock, is_connected = upstream.begin()
            if sock and is_connected:
                plain = Endpoint(self, UPSTREAM)
                if version := self.journal.runtime.route.send_proxy:
                    plain.send(proxy_header.compose(version, self._path()))
                plain.attach(sock)
                self._note_connected()
                return plain
            if upstream.failure:
                self._ends[CLIENT].read_size = WAITING_READ
            dialling = partial(upstream.dial, Caller(self._path, partial(self._is_one_way, upstream)), sock)
        elif isinstance(upstream, ForwardDialler):
            dialling = partial(upstream.for_target(dial).dial, None, b"")
        else:
            self._note_connected()
            return StdoutEndpoint(self, upstream, self, lambda: self._relay.gives_whole_records)
        end = TlsEndpoint(self, UPSTREAM)
        self._dialling = asyncio.create_task(self._finish_dialling(dialling, end))
        return end

    async def _finish_dialling(self, dialling: Callable[[], Awaitable[Connected]], end: TlsEndpoint) -> None:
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

    def _path(self) -> proxy_header.Path:
        # A reload may have turned the header on, after the client has reset and its socket has been closed.
        if self._target is None and self._sock.fileno() < 0:
            return self._source, self.journal.runtime.route.listen
        return self._source, self._target or address_of(self._sock.getsockname())

    def _is_one_way(self, upstream: Upstream) -> bool:
        """A client that has left without a word, as a balancer's check does, has nothing to wait for."""
        has_left_nothing = self._has_client_closed and not self._stats[CLIENT].received
        return not has_left_nothing and self._relay.is_one_way(upstream.habits.is_silent)

    def _stop_dialling(self) -> None:
        if self._dialling:
            # A task that is cancelled before its first step would not close its socket, so let it start.
            self.poller.loop.call_soon(self._dialling.cancel)
            self._dialling = None

    # Reporting and ending.

    def _count_undelivered(self) -> int | None:
        """How many bytes are on their way, or None if neither side is behind or half-closed."""
        counts = [end.undelivered() for end in self._ends]
        known = [count for count in counts if count is not None]
        return sum(known) if known else None

    def _crash(self, error: Exception) -> None:
        """A fault of ours must cut this stream, visibly, and no other."""
        self.journal.note_crash(error)
        self.abort(Reason.INTERNAL, "internal error")

    def _count_lost(self) -> int:
        """Of what the client sent, how much a failure has kept from the upstream."""
        client, upstream = self._ends
        if self._runtime.route.forward_proxy:
            return 0
        taken = self._stats[CLIENT].received
        if self._has_connected:
            # What is in flight has been converted, and may have grown.
            taken = min(upstream.in_flight() + self._relay.pending(CLIENT), taken)
        return taken + client.unread()

    def _close(self) -> None:
        lost = 0
        if self._stats[CLIENT].error or self._stats[UPSTREAM].error:
            lost = self._count_lost()
            if self._attendant:
                self._attendant.note_unread(self._ends)
        self._ends = []
        self._stop_dialling()
        if self._timer:
            self._timer.cancel()
        BUDGET.close_account(self)
        self._relay.closed()
        self.journal.close(self._relay.name, lost)
        self._runtime.release(self)
        if BUDGET.abandoned:
            trim_heap_if_due()


def _local_host(sock: socket.socket) -> str | None:
    is_closed = sock.fileno() < 0
    return None if is_closed else address_of(sock.getsockname()).host
