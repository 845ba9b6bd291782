"""Counts the datagrams that the kernel dropped because a socket's buffer was full, or drops at the end.

The kernel keeps one count for each socket, and the sockets outlive any worker. So the process that owns
them does the counting.
"""

import asyncio
import socket
from collections.abc import Container
from contextlib import suppress

from ..system import dropped_by_kernel
from ..telemetry.logs import Log
from ..telemetry.metrics import DROPPED, Counters, Drop, Series

INTERVAL = 1.0
#: More datagrams than a buffer holds. It keeps a flood from holding up the end.
MAX_UNREAD = 1 << 16


class KernelDrops:
    def __init__(self, log: Log) -> None:
        self._log = log
        #: By the route's name. They outlast the route.
        self._counters: dict[str, Counters] = {}
        self._routes: dict[socket.socket, str] = {}
        self._counted: dict[socket.socket, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, routes: dict[socket.socket, str]) -> None:
        """Watch these UDP sockets in place of the former ones, which must still be open."""
        self._poll()
        renamed = {self._routes[sock]: route for sock, route in routes.items() if sock in self._routes}
        former, self._counters = self._counters, {}
        for route, counters in former.items():
            self._counters_of(renamed.get(route, route)).dropped[Drop.KERNEL] += counters.dropped[Drop.KERNEL]
        self._routes = routes
        self._counted = {sock: self._counted.get(sock, 0) for sock in routes}
        self._poll()

    def close(self, resuming: Container[socket.socket]) -> None:
        """Count what nobody has read, unless the next run of the gateway takes the socket over."""
        for sock, route in self._routes.items():
            unread = 0
            with suppress(OSError):
                while sock not in resuming and unread < MAX_UNREAD:
                    sock.recv(1 << 16)
                    unread += 1
            if unread:
                Counters(route).count_drops(self._log, Drop.SHUTDOWN, unread)
        self.watch({})

    def samples(self) -> dict[Series, int]:
        self._poll()
        return {
            (DROPPED, name, Drop.KERNEL): each.dropped[Drop.KERNEL] for name, each in self._counters.items()
        }

    def _counters_of(self, route: str) -> Counters:
        return self._counters.setdefault(route, Counters(route))

    def _poll(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._routes:
            self._timer = asyncio.get_running_loop().call_later(INTERVAL, self._poll)
        for sock, route in self._routes.items():
            total = dropped_by_kernel(sock)
            # The kernel's count has 32 bits, and wraps around.
            if count := (total - self._counted[sock]) % (1 << 32):
                self._counted[sock] = total
                self._counters_of(route).count_drops(self._log, Drop.KERNEL, count)
