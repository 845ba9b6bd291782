"""A route's stream upstreams: which to dial, whether they are down, and who waits for them.

    sock, is_connected = upstream.begin()                                # On loopback this is often all.
    sock, session = await upstream.dial(Caller(path, is_one_way), sock)  # Otherwise this does the rest.

Dials stand in a line, the oldest first. While the upstreams are down, only the first in line tries them. The
line outlasts a reload, so those that wait follow the route to its new addresses. When it is empty, a probe
finds out that the outage is over.
"""

import asyncio
import socket
import ssl
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf
from time import monotonic
from typing import NamedTuple

from ..config.settings import Route
from ..config.values import Address
from ..protocols.relay import UPSTREAM
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from . import proxy_header
from .dial import Connected, DialError, Dialler
from .patience import patience
from .sockets import finish_on_close
from .tls import Session

#: The pause between two attempts doubles from the first of these to the second.
FIRST_RETRY = 0.02
LONGEST_RETRY = 0.25
#: While no client waits for an upstream that is down, it is tried this often.
PROBE_INTERVAL = 5.0
#: An upstream that has failed is passed over for so long, if another has not.
SKIP_FOR = 10.0
#: An upstream that has taken so many records without a word is not going to answer.
SILENT_RECORDS = 10
#: Senders that came one by one must not reach the collector as a crowd. By default syslog-ng takes ten
#: connections, and closes any further one unread. So after an outage, each waits so long for the one before
#: it to end. One that does not end halves this, so lasting connections cost a second in all.
FIRST_WAIT_FOR_ROOM = 0.5
POLL = 0.001


@dataclass(eq=False)
class Caller:
    """Who wants one connection. The defaults suit a probe and a datagram route, which have no client."""

    #: Gives the addresses for a PROXY header. A reload can ask for one while the dial waits.
    path: Callable[[], proxy_header.Path] = lambda: (Address(""), Address(""))
    is_one_way: Callable[[], bool] = lambda: False
    #: It is set once the dial may go on.
    turn: asyncio.Event = field(default_factory=asyncio.Event)


class Habits(NamedTuple):
    """What an upstream has shown of whether it answers. Each only ever grows. Workers tell each other."""

    records_taken: int = 0
    has_taken_logs: bool = False
    has_answered: bool = False

    @property
    def is_silent(self) -> bool:
        """Whether it takes text, and has never sent a byte."""
        return self.records_taken >= SILENT_RECORDS and not self.has_answered

    @property
    def is_collector(self) -> bool:
        """Whether it has taken a protocol that is one-way by its nature, and has never sent a byte."""
        return self.has_taken_logs and not self.has_answered


def pooled(habits: Sequence[Habits]) -> Habits:
    """Records are passed on only once there are enough, so that no worker counts another's as its own."""
    is_enough = sum(each.records_taken for each in habits) >= SILENT_RECORDS
    most = Habits._make(map(max, Habits(), *habits))
    return most._replace(records_taken=SILENT_RECORDS if is_enough else 0)


class Upstream:
    def __init__(self, counters: Counters, log: Log) -> None:
        self._counters = counters
        self._log = log
        self._route = Route()
        self._diallers: list[Dialler] = []
        self._failed_at: dict[Address, float] = {}
        #: The first failure of each of those, until the log has said which upstream took its place.
        self._new_failures: dict[Address, DialError] = {}
        self._last_reached = Address("")
        #: Why the last dial failed on all of them, or None if it did not.
        self.failure: DialError | None = None
        self._line: OrderedDict[Caller, None] = OrderedDict()
        #: Those in the line that are past their first attempt. Newcomers must not overtake them.
        self._queued: set[Caller] = set()
        #: The last connection of one-way traffic that has waited out an outage.
        self._last_let_through: socket.socket | None = None
        self._wait_for_room = FIRST_WAIT_FOR_ROOM
        #: How many more go one by one: those that met the outage, and as many that join them. Without an end
        #: to that, newcomers could keep the line from ever emptying.
        self._single_turns = 0
        self._probe: asyncio.Task[None] | None = None
        self._is_retired = False
        self._habits = Habits()

    def configure(self, route: Route, context: ssl.SSLContext | None) -> None:
        if route.upstream != self._route.upstream:
            self._failed_at = {}
            self._new_failures = {}
        self._route = route
        self._is_retired = False
        self._diallers = [
            Dialler(route, each, context if each.tls else None) for each in route.upstream or ()
        ]

    def retire(self) -> None:
        """No route leads here any more. Only the dials that are under way go on."""
        self._is_retired = True
        self.failure = None
        self._stop_probing()

    @property
    def waiting(self) -> int:
        return len(self._line)

    # Whether it answers.

    @property
    def habits(self) -> Habits:
        if self._counters.received[UPSTREAM]:
            return self._habits._replace(has_answered=True)
        return self._habits

    def learn(self, habits: Habits) -> None:
        self._habits = Habits._make(map(max, self._habits, habits))

    @property
    def may_be_silent(self) -> bool:
        """Whether more records could show that it is silent."""
        return not self._counters.received[UPSTREAM] and self._habits.records_taken < SILENT_RECORDS

    def note_taken(self, records: int, is_all: bool, is_log: bool) -> None:
        """`is_all` says that they were all of a connection which its client has closed."""
        total = self._habits.records_taken + (SILENT_RECORDS if is_all else records)
        self.learn(Habits(total, has_taken_logs=is_log and total > 0))

    # Dialling.

    def begin(self) -> tuple[socket.socket | None, bool]:
        """A first attempt, unless that would overtake others, and whether it is ready for use already."""
        first = self._diallers[0]
        if self.failure or self._queued or (self._failed_at and first.address in self._failed_at):
            return None, False
        sock, is_connected = first.begin()
        if is_connected:
            self._counters.last_dial = monotonic()
        return sock, is_connected

    async def dial(self, caller: Caller, begun: socket.socket | None = None) -> Connected:
        """It gives up after the route's timeout, unless that is the default and the traffic is one-way."""
        seconds = self._route.dial_timeout
        began = monotonic()
        self._stop_probing()
        self._line[caller] = None
        try:
            async with patience(seconds, lambda: self._may_wait(caller)):
                return await self._connect(caller, begun)
        except TimeoutError:
            failure = self.failure or DialError(self._diallers[-1].address, "no answer")
            if self._counters.last_dial < began:  # Otherwise another dial has got through meanwhile.
                self._note_failure(failure)
            raise DialError(failure.address, failure.cause, waited=seconds) from None
        finally:
            self._leave_the_line(caller)
            if self.failure and not (self._line or self._is_retired):
                self._stop_probing()
                self._probe = asyncio.create_task(self._probe_until_back())

    def _may_wait(self, caller: Caller) -> bool:
        return self._route.connect_timeout is None and caller.is_one_way()

    async def _connect(self, caller: Caller, begun: socket.socket | None) -> Connected:
        if not begun and (self.failure or self._queued):
            await self._wait_for_turn(caller, 0)
        pause = FIRST_RETRY
        while True:
            try:
                sock, session = await self._try_each(caller, begun)
            except DialError as failure:
                if failure.is_final and not self._may_wait(caller):
                    raise
            else:
                if caller in self._queued:
                    self._last_let_through = sock
                return sock, session
            await self._wait_for_turn(caller, pause)
            begun = None
            pause = min(2 * pause, LONGEST_RETRY)

    async def _wait_for_turn(self, caller: Caller, pause: float) -> None:
        """After an outage, one-way traffic keeps its place until it has connected, and so its order.

        Any other dial is in a hurry. If the upstream is back, it leaves the line and goes on beside the next.
        """
        self._line[caller] = None  # If it had left, it is now the last.
        self._queued.add(caller)
        next(iter(self._line)).turn.set()
        await asyncio.sleep(pause)
        await caller.turn.wait()
        if self.failure:
            return
        if self._single_turns and caller.is_one_way():
            self._single_turns -= 1
            await self._let_the_last_end()
        else:
            self._leave_the_line(caller)

    async def _let_the_last_end(self) -> None:
        deadline = monotonic() + self._wait_for_room
        while self._last_let_through and self._last_let_through.fileno() >= 0:
            if deadline - monotonic() < POLL:
                self._wait_for_room /= 2
                return
            await asyncio.sleep(POLL)

    def _leave_the_line(self, caller: Caller) -> None:
        self._line.pop(caller, None)
        self._queued.discard(caller)
        caller.turn.clear()
        if self._line:
            next(iter(self._line)).turn.set()

    def _hurry_the_line(self) -> None:
        """After an outage the line may move slowly. A client that wants an answer cannot wait for that."""
        if self._queued and not self.failure:
            for caller in self._line:
                if not caller.is_one_way():
                    caller.turn.set()
            asyncio.get_running_loop().call_later(LONGEST_RETRY, self._hurry_the_line)

    async def _probe_until_back(self) -> None:
        await asyncio.sleep(PROBE_INTERVAL)
        while self.failure:
            with suppress(DialError):
                return _hang_up(*await self._try_each(Caller(), None))
            await asyncio.sleep(PROBE_INTERVAL)

    def _stop_probing(self) -> None:
        if self._probe:
            self._probe.cancel()

    async def _try_each(self, caller: Caller, begun: socket.socket | None) -> Connected:
        """`begun` is an attempt on the first. Those that have just failed are tried last."""
        recently = monotonic() - SKIP_FOR
        in_order = self._diallers
        if begun is None:
            in_order = sorted(in_order, key=lambda each: self._failed_at.get(each.address, -inf) > recently)
        version = self._route.send_proxy
        header = proxy_header.compose(version, caller.path()) if version else b""
        failures = []
        for dialler in in_order:
            try:
                connected = await dialler.dial(begun, header, caller.is_one_way)
            except DialError as failure:
                self._pass_over(failure)
                failures.append(failure)
                begun = None
            else:
                self._note_success(dialler.address)
                return connected
        first, *others = failures
        causes = "; ".join([first.cause, *map(str, others)])
        of_all = DialError(first.address, causes, all(failure.is_final for failure in failures))
        self._note_failure(of_all)
        raise of_all

    def note_hang_up(self, cause: str) -> None:
        """The latest dial was accepted and then closed, as by a balancer that has no server."""
        self._pass_over(DialError(self._last_reached, cause))

    def _pass_over(self, failure: DialError) -> None:
        if failure.address not in self._failed_at:
            self._new_failures[failure.address] = failure
        self._failed_at[failure.address] = monotonic()

    def _note_failure(self, failure: DialError) -> None:
        if not self._is_retired:  # Nothing would ever take it back.
            self._counters.last_dial = -monotonic()
        # A datagram route's outlet logs its own outages, which are more than failed dials.
        if self.failure is None and not self._route.listen.udp:
            self._log("warning", "upstream is down", {"route": self._route.name, "error": str(failure)})
        self.failure = failure

    def _note_success(self, address: Address) -> None:
        self._last_reached = address
        self._counters.last_dial = monotonic()
        fields = {"route": self._route.name, "upstream": str(address)}
        for preferred in takewhile(lambda each: each != address, self._route.upstream or ()):
            if failure := self._new_failures.get(preferred):
                self._log("warning", "failed over", fields | {"error": str(failure)})
        self._new_failures = {}
        had_failed = self._failed_at.pop(address, None) is not None
        if (had_failed or self.failure) and not self._route.listen.udp:
            self._log("info", "upstream is back", fields)
        if self.failure:
            self._wait_for_room = FIRST_WAIT_FOR_ROOM
            self._single_turns = 2 * len(self._line)
            asyncio.get_running_loop().call_later(LONGEST_RETRY, self._hurry_the_line)
        self.failure = None


def _hang_up(sock: socket.socket, session: Session | None) -> None:
    if session:
        with suppress(OSError):
            sock.send(session.close_notify())
    finish_on_close(sock)
    sock.close()
