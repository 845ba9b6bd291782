"""The proxy in one process: sets its routes up, watches their connections' progress, and drains.

    proxy = Proxy(log)
    proxy.apply(load(sources), sockets)    # A reload calls this again.
    proxy.drain(timeout=30)
    await proxy.finished
    proxy.close()

It knows nothing of signals or workers. A client's bytes are the business of a `Connection`, and a
datagram's of a `DatagramRoute`.
"""

import asyncio
import socket
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

from ..budget import PROCESS as BUDGET
from ..config.settings import Route, Settings
from ..config.sources import Sources, resolve
from ..config.values import Address
from ..guard.scanner import prepare_guard
from ..net.capture import Captures
from ..net.datagrams import DatagramRoute
from ..net.dial import ForwardDialler
from ..net.poller import poller_for
from ..net.runtime import RouteRuntime
from ..net.scheduler import Scheduler
from ..net.senders import Senders
from ..net.sockets import bound_address
from ..net.stdout import Stdout
from ..net.tls_contexts import Contexts, load_contexts
from ..net.upstream import Upstream
from ..protocols import RELAYS, relay_class
from ..protocols.observer import Findings
from ..stream.readers import prepare
from ..telemetry.logs import Log
from ..telemetry.metrics import BUFFERED, Counters, Series
from ..telemetry.stats import Reason
from . import status
from .listeners import Listeners

#: How often connections are checked for progress, and how often at most under a short `--idle-timeout`.
SWEEP_INTERVAL = 10.0
MIN_SWEEP_INTERVAL = 0.05
#: How long the streams that a drain cuts have to deliver what they hold.
LAST_CALL = 1.0

Sockets = dict[Address, list[socket.socket]]
HostAndPort = tuple[str, int | None]


class Loaded(NamedTuple):
    """Settings, with everything that they need from disk."""

    sources: Sources
    settings: Settings
    contexts: dict[str, Contexts]


def load(sources: Sources) -> Loaded:
    """Raises ConfigError for a wrong option or certificate."""
    settings = resolve(sources)
    files = dict(sources.files)
    contexts = {route.name: load_contexts(route, files) for route in settings.routes}
    return Loaded(replace(sources, files=files), settings, contexts)


def _prepare(route: Route) -> None:
    """No client should wait for an import or a table."""
    for name in (*RELAYS, "ftp", route.relay_name):
        relay_class(name)
    prepare_guard()
    for options in (route.options, *route.options_by_network.values()):
        prepare(options.decoding)


def _predecessors(
    routes: Sequence[Route], serving: dict[str, RouteRuntime], known: Iterable[RouteRuntime]
) -> dict[str, RouteRuntime]:
    """By name: the route that each goes on from, with its connections, its counts and its outage.

    That is one with its name or its address, or else a `known` one of its name that a reload took away.
    """
    by_name = {each.route.name: each for each in known} | serving
    by_address = {each.route.listen: each for each in serving.values()}

    def strength(claim: tuple[Route, RouteRuntime]) -> tuple[bool, ...]:
        new, old = claim[0], claim[1].route
        is_otherwise_alike = replace(old, name=new.name, listen=new.listen) == new
        return serving.get(old.name) is claim[1], is_otherwise_alike, old.listen == new.listen

    claims = [
        (new, old) for new in routes for old in (by_name.get(new.name), by_address.get(new.listen)) if old
    ]
    found: dict[str, RouteRuntime] = {}
    taken = set()
    for new, old in sorted(claims, key=strength, reverse=True):
        if new.name not in found and old.counters not in taken:
            found[new.name] = old
            taken.add(old.counters)
    return found


class Proxy:
    #: In a worker, it is the supervisor that knows when the last connection of all has ended.
    is_alone = True

    def __init__(self, log: Log) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        #: Set after a drain, or to the cause of a failure that no connection can survive.
        self.finished: asyncio.Future[str | None] = self._loop.create_future()
        self._poller = poller_for(self._loop)
        self._scheduler = Scheduler()
        #: A route is known by its counters, since a reload can change its name and its address. They and its
        #: upstream outlast even the route.
        self._upstreams: dict[Counters, Upstream] = {}
        self._latest: dict[Counters, RouteRuntime] = {}
        #: By the route's name: the routes that new clients get.
        self._runtimes: dict[str, RouteRuntime] = {}
        self._listeners = Listeners(log, self._latest, self._finish_if_drained)
        #: One that a reload has removed stays while it has records.
        self._datagram_routes: dict[Counters, DatagramRoute] = {}
        self._own_addresses: list[HostAndPort] = []
        self._stdout: Stdout | None = None
        self._captures = Captures(log)
        self._draining = False
        self._sweep_interval = SWEEP_INTERVAL
        self._sweeper = self._loop.call_soon(self._sweep)
        # Freeing one large block raises glibc's mmap threshold, so that chunks reuse the heap.
        bytes(8 << 20)

    # What the service and the workers call.

    @property
    def ready(self) -> bool:
        return bool(self._runtimes) and not self._draining

    def apply(self, loaded: Loaded, sockets: Sockets, admin: Sequence[HostAndPort] = ()) -> None:
        """Serve these routes to new clients. The sockets stay the caller's.

        `admin` is where the admin server listens, which a forward proxy must not reach.
        """
        settings = loaded.settings
        BUDGET.set_limit(settings.memory_limit << 20)
        self._own_addresses = list(admin)
        former = _predecessors(settings.routes, self._runtimes, self._latest.values())
        # Datagrams are read by the settings that they were sent to, before a socket passes to another route.
        staying = {
            former[route.name].counters: route.listen for route in settings.routes if route.name in former
        }
        for counters, datagram_route in self._datagram_routes.items():
            if staying.get(counters) != self._latest[counters].route.listen:
                # One that is removed gets as long to deliver as a drain would give it.
                datagram_route.stop_listening(settings.drain_timeout)
        runtimes = {}
        listeners: dict[socket.socket, RouteRuntime] = {}
        for route in settings.routes:
            group = sockets[route.listen]
            runtime = self._runtime(route, former.get(route.name), loaded.contexts[route.name], group)
            counters = runtime.counters
            runtimes[route.name] = self._latest[counters] = runtime
            if not route.listen.udp:
                listeners |= dict.fromkeys(group, runtime)
                self._own_addresses += [(own.host, own.port) for own in map(bound_address, group)]
            elif counters in self._datagram_routes:
                self._datagram_routes[counters].listen(runtime, group)
            else:
                self._datagram_routes[counters] = DatagramRoute(runtime, group, self._forget_datagrams)
            if route.idle_timeout:
                interval = max(route.idle_timeout / 10, MIN_SWEEP_INTERVAL)
                self._sweep_interval = min(self._sweep_interval, interval)
        folders = [route.capture for route in settings.routes if route.capture]
        self._captures.configure(folders, settings.capture_limit << 20, settings.workers)
        self._forget_outages(runtimes)
        self._runtimes = runtimes
        # This accepts the last clients of an address that is given up, so those are open connections too.
        self._listeners.listen(listeners)
        self._reach_open_connections()
        self._sweep()

    def when_applied(self, callback: Callable[[], None]) -> None:
        """In one process `apply` takes effect at once. A pool has to wait for its workers."""
        callback()

    def drain(self, timeout: float, resuming: Container[str] = ()) -> None:
        """Accept no more clients, and give those that are connected `timeout` seconds to finish.

        The next run of the gateway takes over the sockets of the routes in `resuming`.
        """
        if self._draining:
            return
        routes = (runtime.route for runtime in self._runtimes.values())
        self._listeners.wind_down({route.listen for route in routes if route.name in resuming})
        self._draining = True
        deadline = self._loop.call_later(timeout, self._cut).when() + LAST_CALL
        for datagram_route in self._datagram_routes.values():
            datagram_route.outbox.deadline = min(datagram_route.outbox.deadline, deadline)
        self._finish_if_drained()

    @property
    def is_drained(self) -> bool:
        """Of connections. Datagrams may be left."""
        return self._draining and not self._listeners.clients

    def stop_reading_datagrams(self) -> None:
        """A drain reads them for as long as it can, since no sender of one hears of a refusal."""
        for datagram_route in self._datagram_routes.values():
            datagram_route.stop_listening()

    def abort(self) -> None:
        """Reset every connection now."""
        self._draining = True
        for connection in list(self._listeners.connections):
            connection.abort(Reason.SHUTDOWN, "the gateway stopped")
        for datagram_route in list(self._datagram_routes.values()):
            datagram_route.close()
        self._finish(None)

    def close(self) -> None:
        self.abort()
        for upstream in self._upstreams.values():
            upstream.retire()
        self._captures.close()
        if self._stdout:
            self._stdout.writer.close(patience=1)
            if lost := self._stdout.writer.backlog:
                self._log("error", "stdout did not take the last lines", {"bytes_at_most": lost})

    def samples(self) -> Iterator[tuple[Series, int]]:
        for counters in self._latest:
            yield from counters.samples()
        yield (BUFFERED, "", ""), BUDGET.used

    async def describe_routes(self, wanted: str = "") -> list[status.Json]:
        connections = list(self._listeners.connections)
        routes = [(each, self._datagram_routes.get(each.counters)) for each in self._runtimes.values()]
        return [await status.describe(*route, connections, wanted) for route in routes]

    # Setting a route up.

    def _runtime(
        self, route: Route, before: RouteRuntime | None, contexts: Contexts, sockets: list[socket.socket]
    ) -> RouteRuntime:
        _prepare(route)
        counters = before.counters if before else Counters(route.name)
        counters.route = route.name
        upstream = self._upstreams.setdefault(counters, Upstream(counters, self._log))
        if before and before.route == route:
            senders, findings = before.senders, before.findings
        else:
            senders = before.senders.after_reload(before.route, route) if before else Senders(route)
            findings = Findings()
        has_port = sockets and route.listen.port is not None
        return RouteRuntime(
            route=route,
            bound=str(bound_address(sockets[0]) if has_port else route.listen),
            poller=self._poller,
            scheduler=self._scheduler,
            log=self._log,
            counters=counters,
            senders=senders,
            findings=findings,
            captures=self._captures,
            tls=contexts.listener,
            upstream=self._upstream_of(route, upstream, contexts),
            release=partial(self._listeners.release, counters),
        )

    def _reach_open_connections(self) -> None:
        """Tell those whose route has changed, or whose site's table has."""
        for connection in self._listeners.connections:
            before = connection.journal.runtime
            now = self._latest[before.counters]
            if before.route != now.route or before.route.site_charset is not now.route.site_charset:
                connection.reconfigure(now)

    def _forget_outages(self, runtimes: dict[str, RouteRuntime]) -> None:
        """Of the routes whose upstreams are gone, if no dial will ever say that the new ones are up."""
        leads_to = {each.counters: each.route.upstream for each in runtimes.values()}
        for before in self._runtimes.values():
            upstreams = leads_to.get(before.counters)
            if upstreams != before.route.upstream and (not upstreams or upstreams[0].udp):
                before.counters.last_dial = monotonic()
                self._upstreams[before.counters].retire()

    def _upstream_of(
        self, route: Route, upstream: Upstream, contexts: Contexts
    ) -> Upstream | ForwardDialler | Stdout:
        if route.forward_proxy:
            return ForwardDialler(route, contexts.upstream, lambda: self._own_addresses)
        if route.upstream:
            if not route.sends_datagrams:
                upstream.configure(route, contexts.upstream)
            return upstream
        # Routes share one writer, so that their lines never mix.
        self._stdout = self._stdout or Stdout(self._finish, self._finish_if_drained)
        return self._stdout

    def _forget_datagrams(self, counters: Counters) -> None:
        del self._datagram_routes[counters]
        self._finish_if_drained()

    # Timeouts and draining.

    def _sweep(self) -> None:
        """One timer checks all connections, which costs far less than a timer for each."""
        self._sweeper.cancel()
        self._sweeper = self._loop.call_later(self._sweep_interval, self._sweep)
        self._listeners.forget_offers()
        now = monotonic()
        for connection in list(self._listeners.connections):
            if now - connection.active >= self._sweep_interval:
                connection.check_progress(now)
            else:
                connection.journal.note_activity(connection.active)

    def _cut(self) -> None:
        self._loop.call_later(LAST_CALL, self.abort)
        self.stop_reading_datagrams()
        for connection in list(self._listeners.connections):
            connection.cut(Reason.SHUTDOWN, "still open at the end of --drain-timeout")

    def _finish_if_drained(self) -> None:
        if not self.is_drained:
            return
        if self.is_alone:
            self.stop_reading_datagrams()
        has_unwritten_lines = self._stdout is not None and self._stdout.writer.backlog > 0
        if not (self._datagram_routes or has_unwritten_lines):
            self._finish(None)

    def _finish(self, failure: str | None) -> None:
        if not self.finished.done():
            self.finished.set_result(failure)
