"""A worker process: a proxy that takes its routes from the supervisor, and reports its counters to it."""

import asyncio
import socket
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from ..config.sources import Sources
from ..net.output import Logger
from ..net.upstream import Habits
from .channel import Channel
from .proxy import HostAndPort, Proxy, load

REPORT_INTERVAL = 0.1


class Report(NamedTuple):
    """What a worker says of itself, whenever that changes."""

    #: Each is a series and its value.
    samples: Sequence[tuple[Any, int]] = ()
    #: Each is a route's name and the `Habits` of its upstream.
    habits: Sequence[tuple[str, Any]] = ()
    #: Which of the routes sent so far it serves.
    generation: int = 0
    ready: bool = False
    #: It is draining, and its last connection has ended.
    drained: bool = False
    failure: str | None = None


class Worker(Proxy):
    is_alone = False

    def __init__(self, supervisor: socket.socket) -> None:
        self._logger = Logger("text", "info")
        super().__init__(self._logger.log)
        # The channel ends when the supervisor is gone, or wants an end now.
        self._supervisor = Channel(supervisor, self, on_end=self.abort)
        self._sockets: list[socket.socket] = []
        self._generation = 0
        self._reported = Report()

    async def run(self) -> None:
        while not self.finished.done():
            await asyncio.wait([self.finished], timeout=REPORT_INTERVAL)
            if not self._supervisor.unsent:
                self._report()
        self.close()
        self._report()
        self._logger.close()
        self._supervisor.close()

    # What the supervisor calls, besides `stop_reading_datagrams`.

    def take_routes(
        self, sources: dict[str, Any], groups: list[list[socket.socket]], admin: list[HostAndPort], count: int
    ) -> None:
        """`groups` has each route's sockets, and `count` says which generation of routes these are."""
        try:
            loaded = load(Sources(**sources))
            self._logger.configure(loaded.settings.log_format, loaded.settings.log_level)
            addresses = [route.listen for route in loaded.settings.routes]
            self.apply(loaded, dict(zip(addresses, groups, strict=True)), admin)
        except Exception:  # It is logged, and the supervisor starts another worker.
            self.abort()
            raise
        self._generation = count
        self._keep_only([sock for group in groups for sock in group])

    def drain(self, timeout: float, resuming: Container[str] = ()) -> None:
        super().drain(timeout, resuming)
        self._keep_only([sock for sock in self._sockets if sock.type == socket.SOCK_DGRAM])

    def learn(self, habits: dict[str, list[Any]]) -> None:
        for name in habits.keys() & self._runtimes.keys():
            self._upstreams[self._runtimes[name].counters].learn(Habits(*habits[name]))

    def describe(self, number: int, wanted: str) -> None:
        async def answer() -> None:
            self._supervisor.call("take_answer", number, await self.describe_routes(wanted))

        self._loop.create_task(answer())  # It only ever yields its turn, so the loop keeps it.

    def _keep_only(self, sockets: list[socket.socket]) -> None:
        """Close the other listeners, and only then let the supervisor know of the change."""
        for sock in set(self._sockets) - set(sockets):
            sock.close()
        self._sockets = sockets
        self._report()

    def _report(self) -> None:
        habits = [(name, self._upstreams[each.counters].habits) for name, each in self._runtimes.items()]
        failure = self.finished.result() if self.finished.done() else None
        report = Report(list(self.samples()), habits, self._generation, self.ready, self.is_drained, failure)
        if report != self._reported:
            self._reported = report
            self._supervisor.call("take_report", *report)


def main(descriptor: int) -> None:
    """The supervisor has blocked the signals that a terminal or an init system sends to the whole group."""

    async def work() -> None:
        await Worker(socket.socket(fileno=descriptor)).run()

    asyncio.run(work())
