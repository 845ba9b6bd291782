"""Reads a route's UDP sockets, and keeps its inbox and its outlet moving. It outlasts a reload."""

import asyncio
import socket
from collections.abc import Callable
from math import inf
from time import monotonic

from ...protocols.relay import CLIENT
from ...telemetry.metrics import Counters, Drop
from ..runtime import RouteRuntime
from ..scheduler import TURN
from ..sockets import RECEIVE_BUFFER, host_of
from ..stdout import Stdout
from .inbox import Inbox
from .outbox import Outbox
from .outlets import Outlet, StdoutOutlet, UdpOutlet
from .stream_outlet import StreamOutlet

#: More than any datagram holds.
_READ_SIZE = 1 << 16
#: The most that is read before others have a turn. Each datagram counts for `_PER_DATAGRAM` bytes more.
_READ_PER_TURN = 1 << 18
_PER_DATAGRAM = 512
#: How often a route that no longer listens looks whether it has delivered everything.
_POLL = 0.01


class DatagramRoute:
    def __init__(
        self, runtime: RouteRuntime, sockets: list[socket.socket], on_close: Callable[[Counters], None]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_close = on_close
        #: A worker may listen and have none, if there is only one for all of them.
        self._sockets: list[socket.socket] = []
        self.outbox = Outbox(runtime)
        self._inbox = Inbox(self.outbox)
        self.outlet = self._new_outlet()
        self._next_turn: asyncio.Handle | None = None
        #: Once it no longer listens: its next look at whether it may close.
        self._closing: asyncio.Handle | None = None
        self._watch(sockets)

    def listen(self, runtime: RouteRuntime, sockets: list[socket.socket]) -> None:
        """After a reload. The sockets stay the caller's, and waiting records follow a new upstream."""
        before, self.outbox.runtime = self.outbox.runtime, runtime
        self.outbox.deadline = inf
        self._inbox.follow_reload(before)
        if runtime.route.upstream != before.route.upstream:
            self.outlet.close()
            self.outlet = self._new_outlet()
            self.outlet.flush()
        self._watch(sockets)

    def stop_listening(self, patience: float = inf) -> None:
        """It closes once it has delivered everything, or after so many seconds."""
        if self._closing is None:
            # What the kernel holds was sent in good faith, so it is read first.
            for sock in self._sockets:
                self._read(sock, 4 * RECEIVE_BUFFER)
            self._watch([])
            self.outbox.deadline = min(self.outbox.deadline, monotonic() + patience)
            self._closing = self._loop.call_soon(self._close_if_idle)

    def close(self) -> None:
        """Give up whatever has not been delivered."""
        self._watch([])
        self.outlet.close()
        if lost := self._inbox.discard_all() + self.outbox.discard_all():
            self.outbox.count_drops(Drop.SHUTDOWN, lost)
        self._on_close(self.outbox.runtime.counters)

    def _close_if_idle(self) -> None:
        if (self._inbox.queue or self.outbox) and monotonic() < self.outbox.deadline:
            self._closing = self._loop.call_later(_POLL, self._close_if_idle)
        else:
            self.close()

    def _new_outlet(self) -> Outlet:
        runtime = self.outbox.runtime
        if isinstance(runtime.upstream, Stdout):
            return StdoutOutlet(self.outbox, runtime.upstream)
        return UdpOutlet(self.outbox) if runtime.route.sends_datagrams else StreamOutlet(self.outbox)

    def _watch(self, sockets: list[socket.socket]) -> None:
        if self._closing:
            self._closing.cancel()
        self._closing = None
        for sock in self._sockets:
            self._loop.remove_reader(sock.fileno())
        self._sockets = sockets
        for sock in sockets:
            self._loop.add_reader(sock.fileno(), self._read, sock, _READ_PER_TURN)

    def _read(self, sock: socket.socket, allowance: int) -> None:
        counters = self.outbox.runtime.counters
        while allowance > 0:
            try:
                datagram, name = sock.recvfrom(_READ_SIZE)
            except BlockingIOError:
                break
            counters.datagrams += 1
            counters.received[CLIENT] += len(datagram)
            self._inbox.add(host_of(name), datagram)
            allowance -= len(datagram) + _PER_DATAGRAM
        if self._next_turn is None:
            self._take_turn()

    def _take_turn(self) -> None:
        """A route stands for many senders, so it has a turn in each pass of the loop, outside the queue."""
        now = monotonic()
        inbox = self._inbox
        deadline = now + TURN
        while inbox.queue and now < deadline:
            inbox.step(now)
            now = monotonic()
        self._next_turn = self._loop.call_later(0, self._take_turn) if inbox.queue else None
        self.outlet.flush()
