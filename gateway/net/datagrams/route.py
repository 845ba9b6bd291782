"""Reads a route's UDP sockets, and keeps its inbox and its outlet moving. It outlasts a reload."""

import asyncio
import socket
from collections.abc import Callable
from time import monotonic

from ...protocols.relay import CLIENT
from ...telemetry.metrics import Drop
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


class DatagramRoute:
    def __init__(self, runtime: RouteRuntime, on_idle: Callable[[], None]) -> None:
        """`on_idle` is called when the route no longer listens and has delivered everything."""
        self._loop = asyncio.get_running_loop()
        self.runtime = runtime
        self._on_idle = on_idle
        #: A worker may listen and have none, if there is only one for all of them.
        self._sockets: list[socket.socket] = []
        self.is_listening = False
        self._outbox = Outbox(runtime, self._note_progress)
        self._inbox = Inbox(runtime, self._outbox)
        self._outlet = self._new_outlet()
        self._waits_for_turn = False

    @property
    def is_idle(self) -> bool:
        return not (self.is_listening or self._inbox.queue or self._outbox)

    @property
    def waiting(self) -> int:
        """How many records have yet to reach the upstream."""
        return len(self._outbox)

    @property
    def failure(self) -> str | None:
        return self._outlet.failure

    def listen(self, runtime: RouteRuntime, sockets: list[socket.socket]) -> None:
        """Read these sockets, which stay the caller's. Waiting records follow a new upstream."""
        before = self.runtime.route
        self.runtime = runtime
        self._outbox.runtime = runtime
        self._inbox.configure(runtime)
        if runtime.route.upstream != before.upstream:
            self._outlet.close()
            self._outlet = self._new_outlet()
            self._outlet.flush()
        self.is_listening = True
        self._watch(sockets)

    def stop_listening(self) -> None:
        """What the kernel holds was sent in good faith, so it is read first."""
        for sock in self._sockets:
            self._read(sock, 4 * RECEIVE_BUFFER)
        self.is_listening = False
        self._watch([])
        if not self._waits_for_turn:
            self._take_turn()

    def close(self) -> None:
        """Give up whatever has not been delivered."""
        self._watch([])
        self._outlet.close()
        lost = self._inbox.discard_all() + self._outbox.discard_all()
        if lost:
            self._outbox.count_drops(Drop.SHUTDOWN, lost)

    def _take_turn(self) -> None:
        """A route stands for many senders, so it has a turn in each pass of the loop, outside the queue."""
        self._waits_for_turn = False
        now = monotonic()
        inbox = self._inbox
        deadline = now + TURN
        while inbox.queue and now < deadline:
            inbox.step(now)
            now = monotonic()
        self._outlet.flush()
        if inbox.queue:
            self._waits_for_turn = True
            self._loop.call_later(0, self._take_turn)
        self._note_progress()

    def _new_outlet(self) -> Outlet:
        address = self.runtime.route.first_upstream
        if isinstance(self.runtime.upstream, Stdout):
            return StdoutOutlet(self._outbox, self.runtime.upstream)
        if address and address.udp:
            return UdpOutlet(self._outbox, address)
        return StreamOutlet(self._outbox)

    def _watch(self, sockets: list[socket.socket]) -> None:
        for sock in self._sockets:
            self._loop.remove_reader(sock.fileno())
        self._sockets = sockets
        for sock in sockets:
            self._loop.add_reader(sock.fileno(), self._on_readable, sock)

    def _on_readable(self, sock: socket.socket) -> None:
        self._read(sock, _READ_PER_TURN)
        if not self._waits_for_turn:
            self._take_turn()

    def _read(self, sock: socket.socket, allowance: int) -> None:
        counters = self.runtime.counters
        while allowance > 0:
            try:
                datagram, name = sock.recvfrom(_READ_SIZE)
            except BlockingIOError:
                return
            counters.datagrams += 1
            counters.received[CLIENT] += len(datagram)
            self._inbox.add(host_of(name), datagram)
            allowance -= len(datagram) + _PER_DATAGRAM

    def _note_progress(self) -> None:
        # Later, because the outlet that is at work may be closed as a result.
        if self.is_idle:
            self._loop.call_soon(self._on_idle)
