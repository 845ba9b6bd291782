"""A route's stream upstreams: which to dial, whether they are down, and who waits for them.

    sock, is_connected = upstream.begin()                       # On loopback this is often all.
    sock, session = await upstream.dial(sock, header, is_one_way)  # Otherwise this does the rest.

While they are down, one dial at a time tries them, and the others queue behind it. It outlasts a reload, so
those that wait follow the route to its new addresses.
"""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from math import inf
from time import monotonic

from ..config.settings import Route
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from .dial import DialError, Dialler
from .tls import Session

#: The pause between two attempts doubles from the first of these to the second.
FIRST_RETRY = 0.02
LONGEST_RETRY = 0.25
#: An upstream that has failed is passed over for so long, if another has not.
SKIP_FOR = 10.0
#: An upstream that has taken so many records without a word is not going to answer.
SILENT_RECORDS = 10


class Upstream:
    def __init__(self, counters: Counters, log: Log) -> None:
        self._counters = counters
        self._log = log
        self._route = Route()
        self._diallers: list[Dialler] = []
        self._failed_at: dict[Dialler, float] = {}
        #: Why the last dial failed on all of them, or None if it did not.
        self.failure: DialError | None = None
        #: How many dials are under way or queued.
        self.waiting = 0
        self._turn = asyncio.Lock()
        self._queued = 0
        self._records_taken = 0

    def configure(self, route: Route, context: ssl.SSLContext | None) -> None:
        if route.upstream != self._route.upstream and self.failure:
            self._note_success()
        self._route = route
        self._diallers = [
            Dialler(route, each, context if each.tls else None) for each in route.upstream or ()
        ]
        self._failed_at = {}

    # Whether it answers.

    @property
    def is_silent(self) -> bool:
        """Whether it takes text, and has never sent a byte."""
        return self._records_taken >= SILENT_RECORDS and not self._counters.received[1]

    @property
    def may_be_silent(self) -> bool:
        """Whether more records could show that."""
        return self._records_taken < SILENT_RECORDS and not self._counters.received[1]

    def note_taken(self, records: int = SILENT_RECORDS) -> None:
        """The default is for all of a connection that its client has closed."""
        self._records_taken += records

    # Dialling.

    def begin(self) -> tuple[socket.socket | None, bool]:
        """A first attempt, unless that would overtake others, and whether it is ready for use already."""
        if self.failure or self._diallers[0] in self._failed_at or self._queued:
            return None, False
        sock, is_connected = self._diallers[0].begin()
        if is_connected:
            self._counters.last_dial = monotonic()
        return sock, is_connected

    async def dial(
        self, begun: socket.socket | None, header: bytes, is_one_way: Callable[[], bool]
    ) -> tuple[socket.socket, Session | None]:
        """It gives up after the route's timeout, unless that is the default and the traffic `is_one_way`."""
        loop = asyncio.get_running_loop()
        seconds = self._route.dial_timeout

        timer: asyncio.TimerHandle

        def may_wait() -> bool:
            return self._route.connect_timeout is None and is_one_way()

        def check() -> None:
            nonlocal timer
            if may_wait():
                timer = loop.call_later(seconds, check)
            else:
                limit.reschedule(0)

        self.waiting += 1
        timer = loop.call_later(seconds, check)
        try:
            async with asyncio.timeout(None) as limit:
                return await self._connect(begun, header, may_wait)
        except TimeoutError:
            failure = self.failure or DialError(self._diallers[-1].address, "no answer")
            self._note_failure(failure)
            raise DialError(failure.address, failure.cause, waited=seconds) from None
        finally:
            self.waiting -= 1
            timer.cancel()

    async def _connect(
        self, begun: socket.socket | None, header: bytes, may_wait: Callable[[], bool]
    ) -> tuple[socket.socket, Session | None]:
        pause = FIRST_RETRY
        while True:
            if begun is None:
                async with self._in_turn():
                    while self.failure:
                        if connection := await self._try_each(None, header, may_wait):
                            return connection
                        await asyncio.sleep(pause)
                        pause = min(2 * pause, LONGEST_RETRY)
            if connection := await self._try_each(begun, header, may_wait):
                return connection
            begun = None

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        """The lock is first come, first served."""
        self._queued += 1
        try:
            async with self._turn:
                yield
        finally:
            self._queued -= 1

    async def _try_each(
        self, begun: socket.socket | None, header: bytes, may_wait: Callable[[], bool]
    ) -> tuple[socket.socket, Session | None] | None:
        """`begun` is an attempt on the first. Those that have just failed are tried last."""
        recently = monotonic() - SKIP_FOR
        in_order = self._diallers
        if begun is None:
            in_order = sorted(in_order, key=lambda each: self._failed_at.get(each, -inf) > recently)
        failures = []
        for dialler in in_order:
            try:
                connection = await dialler.dial(begun, header)
            except DialError as failure:
                self._failed_at[dialler] = monotonic()
                failures.append(failure)
                begun = None
            else:
                self._failed_at.pop(dialler, None)
                self._note_success()
                return connection
        self._note_failure(failures[-1])
        if all(failure.is_final for failure in failures) and not may_wait():
            raise failures[-1]
        return None

    def _note_failure(self, failure: DialError) -> None:
        self._counters.last_dial = -monotonic()
        # A datagram route's outlet logs its own outages, which are more than failed dials.
        if self.failure is None and not self._route.listen.udp:
            self._log("warning", "upstream is down", {"route": self._route.name, "error": str(failure)})
        self.failure = failure

    def _note_success(self) -> None:
        self._counters.last_dial = monotonic()
        if self.failure and not self._route.listen.udp:
            self._log("info", "upstream is back", {"route": self._route.name})
        self.failure = None
