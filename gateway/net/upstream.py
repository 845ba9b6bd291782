"""A route's stream upstreams: which to dial, whether they are down, and who waits for them.

    sock, is_connected = upstream.begin()                          # On loopback this is often all.
    sock, session = await upstream.dial(sock, header, is_one_way)  # Otherwise this does the rest.

Dials stand in a line, the oldest first. While the upstreams are down, only the first in line tries them. The
line outlasts a reload, so those that wait follow the route to its new addresses. When it is empty, a probe
finds out that the outage is over.
"""

import asyncio
import socket
import ssl
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from time import monotonic
from typing import NamedTuple

from ..config.settings import Route
from ..config.values import Address
from ..protocols.relay import UPSTREAM
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from . import proxy_header
from .dial import DialError, Dialler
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

Connected = tuple[socket.socket, Session | None]
#: Gives what the upstream of this route is sent first. A reload can change that while a dial waits.
Header = Callable[[Route], bytes]


class Habits(NamedTuple):
    """What an upstream has shown of whether it answers. Workers tell each other."""

    records_taken: int
    has_taken_logs: bool
    has_answered: bool


def pooled(habits: Sequence[Habits]) -> Habits:
    """Records are passed on only once there are enough, so that no worker counts another's as its own."""
    is_enough = sum(each.records_taken for each in habits) >= SILENT_RECORDS
    return Habits(
        SILENT_RECORDS if is_enough else 0,
        any(each.has_taken_logs for each in habits),
        any(each.has_answered for each in habits),
    )


class Upstream:
    def __init__(self, counters: Counters, log: Log) -> None:
        self._counters = counters
        self._log = log
        self._route = Route()
        self._diallers: list[Dialler] = []
        self._failed_at: dict[Address, float] = {}
        #: Why the last dial failed on all of them, or None if it did not.
        self.failure: DialError | None = None
        #: Each event is set once its dial may go on. Its value says whether that is for one-way traffic.
        self._line: OrderedDict[asyncio.Event, Callable[[], bool]] = OrderedDict()
        #: How many in the line are past their first attempt. Newcomers must not overtake them.
        self._queued = 0
        self._probe: asyncio.Task[None] | None = None
        self._is_retired = False
        self._records_taken = 0
        self._has_taken_logs = False
        self._has_answered_elsewhere = False

    def configure(self, route: Route, context: ssl.SSLContext | None) -> None:
        if route.upstream != self._route.upstream:
            self._failed_at = {}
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
        return Habits(self._records_taken, self._has_taken_logs, self._has_answered)

    def learn(self, habits: Habits) -> None:
        """Take what all the workers together have seen."""
        self._records_taken = max(self._records_taken, habits.records_taken)
        self._has_taken_logs |= habits.has_taken_logs
        self._has_answered_elsewhere |= habits.has_answered

    @property
    def _has_answered(self) -> bool:
        return self._counters.received[UPSTREAM] > 0 or self._has_answered_elsewhere

    @property
    def is_silent(self) -> bool:
        """Whether it takes text, and has never sent a byte."""
        return self._records_taken >= SILENT_RECORDS and not self._has_answered

    @property
    def may_be_silent(self) -> bool:
        """Whether more records could show that."""
        return self._records_taken < SILENT_RECORDS and not self._counters.received[UPSTREAM]

    @property
    def is_collector(self) -> bool:
        """Whether it has taken a protocol that is one-way by its nature, and has never sent a byte."""
        return self._has_taken_logs and not self._has_answered

    def note_taken(self, records: int, is_all: bool, is_log: bool) -> None:
        """`is_all` says that they were all of a connection which its client has closed."""
        self._records_taken += SILENT_RECORDS if is_all else records
        self._has_taken_logs |= is_log and self._records_taken > 0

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

    async def dial(
        self, begun: socket.socket | None, header: Header, is_one_way: Callable[[], bool]
    ) -> Connected:
        """It gives up after the route's timeout, unless that is the default and the traffic `is_one_way`."""
        loop = asyncio.get_running_loop()
        seconds = self._route.dial_timeout
        began = monotonic()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if self._may_wait(is_one_way):
                timer = loop.call_later(seconds, check)
            else:
                limit.reschedule(0)

        self._stop_probing()
        timer = loop.call_later(seconds, check)
        try:
            async with asyncio.timeout(None) as limit:
                return await self._connect(begun, header, is_one_way)
        except TimeoutError:
            failure = self.failure or DialError(self._diallers[-1].address, "no answer")
            if self._counters.last_dial < began:  # Otherwise another dial has got through meanwhile.
                self._note_failure(failure)
            raise DialError(failure.address, failure.cause, waited=seconds) from None
        finally:
            timer.cancel()
            if self.failure and not (self._line or self._probe or self._is_retired):
                self._probe = loop.create_task(self._probe_until_back())

    async def _probe_until_back(self) -> None:
        await asyncio.sleep(PROBE_INTERVAL)
        while self.failure:
            with suppress(DialError):
                if connected := await self._try_each(None, _header_of_a_probe, lambda: False):
                    _hang_up(*connected)
            await asyncio.sleep(PROBE_INTERVAL)
        self._probe = None

    def _stop_probing(self) -> None:
        if self._probe:
            self._probe.cancel()
            self._probe = None

    def _may_wait(self, is_one_way: Callable[[], bool]) -> bool:
        return self._route.connect_timeout is None and is_one_way()

    async def _connect(
        self, begun: socket.socket | None, header: Header, is_one_way: Callable[[], bool]
    ) -> Connected:
        while True:
            with self._place_in_line(is_one_way) as turn:
                may_go_first = begun or not (self.failure or self._queued)
                if may_go_first and (connected := await self._try_each(begun, header, is_one_way)):
                    return connected
                begun = None
                if connected := await self._try_in_turn(turn, header, is_one_way):
                    return connected
            if connected := await self._try_each(None, header, is_one_way):
                return connected

    async def _try_in_turn(
        self, turn: asyncio.Event, header: Header, is_one_way: Callable[[], bool]
    ) -> Connected | None:
        """One-way traffic that has met an outage connects singly, which keeps it in order.

        Any other dial is in a hurry. It gets None if the upstream is back, and goes on beside the next.
        """
        has_met_an_outage = self.failure is not None
        pause = FIRST_RETRY
        self._queued += 1
        try:
            await turn.wait()
            while self.failure or (has_met_an_outage and is_one_way()):
                if connected := await self._try_each(None, header, is_one_way):
                    return connected
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_RETRY)
        finally:
            self._queued -= 1
        return None

    def _hurry_the_line(self) -> None:
        """After an outage the line may move slowly. A client that wants an answer cannot wait for that."""
        if self._queued and not self.failure:
            for turn, is_one_way in self._line.items():
                if not is_one_way():
                    turn.set()
            asyncio.get_running_loop().call_later(LONGEST_RETRY, self._hurry_the_line)

    @contextmanager
    def _place_in_line(self, is_one_way: Callable[[], bool]) -> Iterator[asyncio.Event]:
        line = self._line
        turn = asyncio.Event()
        line[turn] = is_one_way
        next(iter(line)).set()
        try:
            yield turn
        finally:
            del line[turn]
            if line:
                next(iter(line)).set()

    async def _try_each(
        self, begun: socket.socket | None, header: Header, is_one_way: Callable[[], bool]
    ) -> Connected | None:
        """`begun` is an attempt on the first. Those that have just failed are tried last."""
        recently = monotonic() - SKIP_FOR
        in_order = self._diallers
        if begun is None:
            in_order = sorted(in_order, key=lambda each: self._failed_at.get(each.address, -inf) > recently)
        first_bytes = header(self._route)
        failures = []
        new_failures = []
        for dialler in in_order:
            try:
                connected = await dialler.dial(begun, first_bytes)
            except DialError as failure:
                if dialler.address not in self._failed_at:
                    new_failures.append(failure)
                self._failed_at[dialler.address] = monotonic()
                failures.append(failure)
                begun = None
            else:
                self._note_success(dialler.address, new_failures)
                return connected
        self._note_failure(failures[-1])
        if all(failure.is_final for failure in failures) and not self._may_wait(is_one_way):
            raise failures[-1]
        return None

    def _note_failure(self, failure: DialError) -> None:
        if not self._is_retired:  # Nothing would ever take it back.
            self._counters.last_dial = -monotonic()
        # A datagram route's outlet logs its own outages, which are more than failed dials.
        if self.failure is None and not self._route.listen.udp:
            self._log("warning", "upstream is down", {"route": self._route.name, "error": str(failure)})
        self.failure = failure

    def _note_success(self, address: Address, new_failures: list[DialError]) -> None:
        self._counters.last_dial = monotonic()
        fields = {"route": self._route.name, "upstream": str(address)}
        for failure in new_failures:
            self._log("warning", "failed over", fields | {"error": str(failure)})
        had_failed = self._failed_at.pop(address, None) is not None
        if (had_failed or self.failure) and not self._route.listen.udp:
            self._log("info", "upstream is back", fields)
        if self.failure:
            asyncio.get_running_loop().call_later(LONGEST_RETRY, self._hurry_the_line)
        self.failure = None


def _header_of_a_probe(route: Route) -> bytes:
    nobody = Address("")
    return proxy_header.compose(route.send_proxy, (nobody, nobody)) if route.send_proxy else b""


def _hang_up(sock: socket.socket, session: Session | None) -> None:
    if session:
        with suppress(OSError):
            sock.send(session.close_notify())
    finish_on_close(sock)
    sock.close()
