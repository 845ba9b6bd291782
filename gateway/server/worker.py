"""A worker process: a proxy that takes its routes from the supervisor, and reports its counters to it."""

import asyncio
import socket

from ..config.sources import Sources
from ..net.output import Logger
from ..net.upstream import Habits
from .channel import Channel, Message
from .proxy import Proxy, load

REPORT_INTERVAL = 0.1


class Worker:
    def __init__(self, supervisor: socket.socket) -> None:
        self._logger = Logger("text", "info")
        self._proxy = Proxy(self._logger.log)
        self._proxy.is_alone = False
        # The channel ends when the supervisor is gone, or wants an end now.
        self._supervisor = Channel(supervisor, self._obey, on_end=self._proxy.abort)
        self._sockets: list[socket.socket] = []
        self._generation = 0
        self._reported: object = None
        self._describing: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        while not self._proxy.finished.done():
            await asyncio.wait([self._proxy.finished], timeout=REPORT_INTERVAL)
            if not self._supervisor.unsent:
                self._report()
        self._proxy.close()
        self._report()
        self._logger.close()
        self._supervisor.close()

    def _obey(self, message: Message, sockets: list[socket.socket]) -> None:
        if "describe" in message:
            task = asyncio.create_task(self._describe_routes(message["describe"], message["number"]))
            self._describing.add(task)
            task.add_done_callback(self._describing.discard)
        elif "habits" in message:
            self._proxy.learn({name: Habits(*each) for name, each in message["habits"].items()})
        elif "last" in message:
            self._proxy.stop_reading_datagrams()
        elif "drain" in message:
            self._proxy.drain(message["drain"], message["resuming"])
            self._keep_only([sock for sock in self._sockets if sock.type == socket.SOCK_DGRAM])
        else:
            try:
                self._apply(message, sockets)
            except Exception:  # it is logged, and the supervisor starts another worker
                self._proxy.abort()
                raise
            self._keep_only(sockets)

    def _apply(self, message: Message, sockets: list[socket.socket]) -> None:
        loaded = load(Sources(**message["sources"]))
        self._logger.configure(loaded.settings.log_format, loaded.settings.log_level)
        rest = iter(sockets)
        routes = zip(loaded.settings.routes, message["counts"], strict=True)
        groups = {route.listen: [next(rest) for _ in range(count)] for route, count in routes}
        self._proxy.apply(loaded, groups, message["admin"])
        self._generation = message["generation"]

    def _keep_only(self, sockets: list[socket.socket]) -> None:
        """Close the other listeners, and only then let the supervisor know of the change."""
        for sock in set(self._sockets) - set(sockets):
            sock.close()
        self._sockets = sockets
        self._report()

    async def _describe_routes(self, wanted: str, number: int) -> None:
        self._supervisor.send({"routes": await self._proxy.describe_routes(wanted), "number": number})

    def _report(self) -> None:
        failure = self._proxy.finished.result() if self._proxy.finished.done() else None
        report = {
            "samples": list(self._proxy.samples()),
            "habits": self._proxy.habits(),
            "ready": self._proxy.ready,
            "drained": self._proxy.has_only_datagrams_left,
            "failure": failure,
            "generation": self._generation,
        }
        if report != self._reported:
            self._reported = report
            self._supervisor.send(report)


def main(descriptor: int) -> None:
    """The supervisor has blocked the signals that a terminal or an init system sends to the whole group."""

    async def work() -> None:
        await Worker(socket.socket(fileno=descriptor)).run()

    asyncio.run(work())
