"""Accepts the clients of stream routes, up to the limits, and makes room for new ones where it can.

A client past a limit waits in its listener's backlog. While one waits, a connection that has offered
its slot, such as an HTTP connection between requests, is closed for it.
"""

import asyncio
import errno
import socket
from collections.abc import Callable, Container, Mapping
from time import monotonic

from ..config.values import Address
from ..net.connection import Connection
from ..net.handshake import shake_hands
from ..net.listening import BACKLOG
from ..net.runtime import RouteRuntime
from ..net.sockets import accept, address_of, configured
from ..system import raise_descriptor_limit
from ..telemetry.errors import cause_of
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters

#: Descriptors kept for the loop, the admin server, name lookups and files.
RESERVED_DESCRIPTORS = 32
ACCEPTS_PER_TURN = 16
#: How often the log may say that clients are waiting for room.
LIMIT_WARNING_INTERVAL = 60.0
#: While a client waits, how often a slot is looked for. No event says that a connection has offered one.
SEARCH_INTERVAL = 0.1
#: The pause when the system has run out of something. No event will say when it has more.
BACK_OFF = 1.0
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Listeners:
    def __init__(
        self, log: Log, latest: Mapping[Counters, RouteRuntime], on_release: Callable[[], None]
    ) -> None:
        """`latest` has each route's last runtime. `on_release` is called whenever a client has gone."""
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._latest = latest
        self._on_release = on_release
        self._runtimes: dict[socket.socket, RouteRuntime] = {}
        #: Listeners that are not watched for now, and the timer that ends each pause at the latest.
        self._paused: dict[socket.socket, asyncio.TimerHandle] = {}
        self.connections: set[Connection] = set()
        #: Clients that are accepted, but have yet to finish a PROXY header or a TLS handshake.
        self._handshakes: set[asyncio.Task[None]] = set()
        #: By listener: what the last search found, with the connection to close first at the end.
        self._offers: dict[socket.socket, list[Connection]] = {}
        #: Listeners that may have clients which came before the gateway's options were set, and so lack them.
        self._has_old_backlog: set[socket.socket] = set()
        self._is_winding_down = False
        self._next_limit_warning = 0.0
        self._descriptors = raise_descriptor_limit()

    @property
    def clients(self) -> int:
        return len(self.connections) + len(self._handshakes)

    def listen(self, runtimes: dict[socket.socket, RouteRuntime]) -> None:
        """Serve these listeners in place of the former ones."""
        self._stop_accepting(resuming={runtime.route.listen for runtime in runtimes.values()})
        self._has_old_backlog = set(runtimes)
        self._runtimes = runtimes
        for listener in runtimes:
            self._watch(listener)

    def wind_down(self, resuming: Container[Address]) -> None:
        """Accept no more clients, and let those that are connected end where nothing would be cut.

        The next run of the gateway takes over the sockets of the addresses in `resuming`.
        """
        self._stop_accepting(resuming)
        self._is_winding_down = True
        for connection in list(self.connections):
            connection.wind_down()

    def release(self, counters: Counters, connection: Connection | None) -> None:
        """Free a client's place. `connection` is None if the client never finished its handshake."""
        counters.active -= 1
        self.connections.discard(connection)
        for listener in list(self._paused):
            if self._room_for(self._runtimes[listener]) > 0:
                self._watch(listener)
        self._on_release()

    # Accepting clients.

    def _on_client(self, listener: socket.socket) -> None:
        runtime = self._runtimes[listener]
        if self._room_for(runtime) > 0 or self._make_room(listener):
            self._accept(listener, min(ACCEPTS_PER_TURN, self._room_for(runtime)))
            return
        if monotonic() >= self._next_limit_warning:
            self._next_limit_warning = monotonic() + LIMIT_WARNING_INTERVAL
            fields = {"route": runtime.route.name, "connections": runtime.counters.active}
            self._log("warning", "at the connection limit; further clients wait", fields)
        self._pause(listener, SEARCH_INTERVAL)

    def _accept(self, listener: socket.socket, most: int) -> None:
        """Each kind of work is done for all the clients in turn, which suits the processor's caches."""
        runtime = self._runtimes[listener]
        route = runtime.route
        clients = []
        for _ in range(most):
            try:
                clients.append(accept(listener))
                if listener in self._has_old_backlog:
                    configured(clients[-1][0])
            except BlockingIOError:
                self._has_old_backlog.discard(listener)
                break
            except OSError as error:
                # Any other error means that this client has left already.
                if error.errno in _OUT_OF_RESOURCES:
                    self._log("error", "cannot accept", {"route": route.name, "error": cause_of(error)})
                    self._pause(listener, BACK_OFF)
                    break
        runtime.counters.connections += len(clients)
        runtime.counters.active += len(clients)
        connections = []
        for sock, name in clients:
            # The client of a Unix socket has no name, so it goes by the listener's.
            peer = route.listen if route.listen.port is None else address_of(name)
            if runtime.tls or route.accept_proxy:
                self._handshakes.add(self._loop.create_task(self._shake_hands(runtime, sock, peer)))
            else:
                connections.append(Connection(runtime, sock, peer))
        for connection in connections:
            self._start(connection)

    async def _shake_hands(self, runtime: RouteRuntime, sock: socket.socket, peer: Address) -> None:
        try:
            if client := await shake_hands(runtime, sock, peer):
                # A reload may have come meanwhile.
                return self._start(Connection(self._latest[runtime.counters], sock, *client))
        finally:
            self._handshakes.discard(asyncio.current_task())
        sock.close()
        runtime.release(None)

    def _start(self, connection: Connection) -> None:
        self.connections.add(connection)
        connection.start()
        # A handshake can finish after the drain has begun.
        if self._is_winding_down:
            connection.wind_down()

    def _stop_accepting(self, resuming: Container[Address]) -> None:
        for listener, runtime in self._runtimes.items():
            # Clients in the backlog believe that they are connected, so serve them if nobody else will.
            if runtime.route.listen not in resuming:
                # Past --max-connections too, or what they have sent would be lost without being counted.
                self._accept(listener, min(BACKLOG, self._room_in_process()))
            self._unwatch(listener)
        self._runtimes = {}
        self._offers = {}

    # Limits.

    def _room_in_process(self) -> int:
        """Each client needs a second descriptor for its upstream, and would be dropped without one."""
        spare_descriptors = self._descriptors - RESERVED_DESCRIPTORS - len(self._runtimes)
        return max(spare_descriptors // 2, 1) - self.clients

    def _room_for(self, runtime: RouteRuntime) -> int:
        """How many more clients the route may have."""
        room = self._room_in_process()
        limit = runtime.route.max_connections
        return room if limit is None else min(room, limit - runtime.counters.active)

    def _make_room(self, listener: socket.socket) -> bool:
        """Close the connection that has offered its slot for longest. Returns whether there is room now."""
        runtime = self._runtimes[listener]
        now = monotonic()
        offers = self._offers.setdefault(listener, [])
        # One search serves many clients, so that a crowd at the limit does not cost quadratic time.
        if not offers:
            offers += [each for each in self.connections if _would_help(each, runtime, now)]
            offers.sort(key=Connection.gives_way_at, reverse=True)
        while offers:
            connection = offers.pop()
            if _would_help(connection, runtime, now):
                connection.give_way(now)
                break
        return self._room_for(runtime) > 0

    def forget_offers(self) -> None:
        """They would keep connections that are over in memory."""
        self._offers = {}

    def _pause(self, listener: socket.socket, seconds: float) -> None:
        self._unwatch(listener)
        self._paused[listener] = self._loop.call_later(seconds, self._watch, listener)

    def _watch(self, listener: socket.socket) -> None:
        self._unwatch(listener)
        self._loop.add_reader(listener.fileno(), self._on_client, listener)

    def _unwatch(self, listener: socket.socket) -> None:
        self._loop.remove_reader(listener.fileno())
        if timer := self._paused.pop(listener, None):
            timer.cancel()


def _would_help(connection: Connection, runtime: RouteRuntime, now: float) -> bool:
    """Any route's connection frees descriptors, but only the route's own frees a place under its limit."""
    limit = runtime.route.max_connections
    is_under_its_limit = limit is None or runtime.counters.active < limit
    is_its_own = connection.journal.runtime.counters is runtime.counters
    return (is_under_its_limit or is_its_own) and connection.gives_way_at() <= now
