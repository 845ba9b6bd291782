"""Syslog senders that never hear back, while their two collectors stop and start.

Each record must arrive right and once. The bytes of those that do not must be in `undelivered_bytes_total`,
unless a worker was killed while it may have held them. One route gives up after a second, so that it has
losses to count. The other has the default, and may lose nothing.
"""

import asyncio
import re
import socket
import time
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from pathlib import Path

from ..benchmark.proxies import HOST, free_port, gateway, started
from ..benchmark.tables import whole
from .soak import PATIENCE, Options, Soak
from .streams import SENTENCES

#: Longer than the five seconds that a client which expects an answer is given.
_OUTAGE = 7.0
_PAUSE = 0.05
_RECORDS_IN_A_CONNECTION = 5
#: The seconds for which the last records are awaited, after the latest one has arrived.
_QUIET = 5
CROWD = 1000
_CROWD_SECONDS = 20


def _record(number: int) -> str:
    sentences = SENTENCES["gbk"]
    return f"<14>1 - till pos - - - {sentences[number % len(sentences)]} #{number}\n"


class Outages:
    def __init__(self) -> None:
        self._ports = [free_port(), free_port()]
        self._listeners: dict[int, socket.socket] = {}
        self._readers: set[asyncio.Task[None]] = set()
        #: By its number: the route of each record that has not arrived, and when it was sent.
        self._under_way: dict[int, tuple[str, float]] = {}
        #: The seconds that the slowest record took to arrive.
        self.longest_wait = 0.0

    @property
    def routes(self) -> dict[str, Options]:
        options: Options = {"upstream": [str(port) for port in self._ports], "client-charset": "gbk"}
        return {"patient": options, "impatient": options | {"connect-timeout": 1}}

    async def run(self, soak: Soak) -> None:
        self._soak = soak
        self._listen_on(self._ports)
        await asyncio.gather(self._send(), self._stop_and_start())
        missing = 0
        while len(self._under_way) != missing:
            missing = len(self._under_way)
            await asyncio.sleep(_QUIET)
        self._listen_on([])
        for route in self.routes:
            await self._account_for_the_missing(route)

    async def _send(self) -> None:
        soak = self._soak
        for route in cycle(self.routes):
            if not soak.time_left:
                return
            numbers = range(soak.counts["records"], soak.counts["records"] + _RECORDS_IN_A_CONNECTION)
            soak.counts["records"] += len(numbers)
            self._under_way |= dict.fromkeys(numbers, (route, time.monotonic()))
            with (
                socket.create_connection((HOST, soak.ports[route]), PATIENCE) as sock,
                suppress(ConnectionError),
            ):
                sock.sendall("".join(map(_record, numbers)).encode("gbk"))
            await asyncio.sleep(_PAUSE)

    async def _stop_and_start(self) -> None:
        phases = [("", self._ports), ("failovers", self._ports[1:]), ("outages", [])]
        for name, ports in cycle(phases):
            if not self._soak.time_left:
                break
            self._soak.counts[name] += 1
            self._listen_on(ports)
            await asyncio.sleep(min(_OUTAGE, self._soak.time_left))
        self._listen_on(self._ports)

    def _listen_on(self, ports: list[int]) -> None:
        """A collector that stops still reads what it has taken, since no sender could know if it did not."""
        loop = asyncio.get_running_loop()
        for port in self._ports:
            if port in ports and port not in self._listeners:
                listener = self._listeners[port] = socket.create_server((HOST, port), backlog=4096)
                listener.setblocking(False)
                loop.add_reader(listener, self._accept, listener)
            elif port not in ports and port in self._listeners:
                with self._listeners.pop(port) as listener:
                    loop.remove_reader(listener)
                    self._accept(listener)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(BlockingIOError):
            while True:
                task = asyncio.create_task(self._collect(listener.accept()[0]))
                self._readers.add(task)
                task.add_done_callback(self._readers.discard)

    async def _collect(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        received = b""
        with closing(sock), suppress(ConnectionError):
            while data := await asyncio.get_running_loop().sock_recv(sock, 1 << 16):
                received += data
        for line in received.splitlines(keepends=True):
            match = re.search(rb"#([0-9]+)$", line)
            if not match or line != _record(int(match[1])).encode():
                self._soak.problems.append("a one-way record arrived wrong")
            elif departure := self._under_way.pop(int(match[1]), None):
                self.longest_wait = max(self.longest_wait, time.monotonic() - departure[1])
            else:
                self._soak.problems.append("a one-way record arrived twice")

    async def _account_for_the_missing(self, route: str) -> None:
        soak = self._soak
        # A record waits out an outage and then waits for its turn, which can take longer still under load.
        # Those that arrived show how long a worker may have held the others.
        longest_wait = 1.25 * self.longest_wait if route == "patient" else 2
        sizes: dict[bool, list[int]] = {True: [], False: []}
        for number, (its_route, sent) in self._under_way.items():
            if its_route == route:
                may_be_killed = any(0 <= kill - sent <= longest_wait for kill in soak.kills)
                sizes[may_be_killed].append(len(_record(number).encode("gbk")))
        soak.counts["counted records"] += len(sizes[False])
        soak.counts["killed records"] += len(sizes[True])
        counted = await soak.metric("undelivered_bytes_total", f'route="{route}"')
        if not sum(sizes[False]) <= counted <= sum(sizes[False] + sizes[True]):
            soak.problems.append(f"{route} lost {sum(sizes[False])} bytes, and counted {counted}")
        if route == "patient" and sizes[False]:
            soak.problems.append("one-way records did not wait for their collector")


async def waiting_crowd() -> tuple[list[list[str]], list[str]]:
    """What connections cost while they wait, in a gateway of their own. Returns rows and problems."""
    port = free_port()

    def launcher(listen: int, _: int, folder: Path) -> list[str]:
        return gateway("--client-charset", "gbk")(listen, port, folder)

    with started(launcher) as proxy, ExitStack() as stack:
        for number in range(CROWD):
            with socket.create_connection((HOST, proxy.port), PATIENCE) as sock:
                sock.sendall(_record(number).encode("gbk"))
        await asyncio.sleep(1)
        before = proxy.cpu()
        await asyncio.sleep(_CROWD_SECONDS)
        share = (proxy.cpu() - before) / _CROWD_SECONDS
        lines = [line for line in proxy.log.read_text().splitlines() if "listening" not in line]
        collector = stack.enter_context(socket.create_server((HOST, port)))
        collector.settimeout(PATIENCE)
        received = []
        for _ in range(CROWD):
            with collector.accept()[0] as sock, sock.makefile("rb") as stream:
                received.append(stream.read().decode())
    problems = {
        "waiting connections are not idle": share > 0.02,
        "waiting connections flood the log": len(lines) > 5,
        "waiting connections did not arrive whole and in order": received != [*map(_record, range(CROWD))],
    }
    title = f"Percent of a core, and log lines, while {whole(CROWD)} connections wait for {_CROWD_SECONDS} s"
    return [[title, f"{100 * share:.1f}, {len(lines)}"]], [name for name, is_so in problems.items() if is_so]
