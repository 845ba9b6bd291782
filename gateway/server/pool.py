"""The supervisor's side of `--workers`: starts workers on shared sockets, replaces them, sums their counts.

The sockets are the supervisor's, so a client in the backlog outlives any worker. A worker ends when its
channel closes, so it cannot outlive the supervisor.
"""

import asyncio
import os
import signal
import socket
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ..net.listening import share_of
from ..net.upstream import Habits, pooled
from ..system import signals_named
from ..telemetry.logs import Log
from ..telemetry.metrics import DEAD_WORKERS, GAUGES, Series
from .channel import Channel
from .proxy import LAST_CALL, HostAndPort, Loaded, Sockets
from .status import Json
from .worker import Report

#: How long a worker has to give its status. One that outstays a drain by so long is killed.
PATIENCE = 2.0
#: The pause before replacing a worker that died before it was ready.
RESTART_DELAY = 1.0
_GROUP_SIGNALS = signals_named("SIGINT", "SIGTERM", "SIGHUP")
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); from gateway.server.worker import main; main(int(sys.argv[2]))"
)


class _Worker:
    """The supervisor's end of a worker's channel."""

    def __init__(self, sock: socket.socket, number: int, on_report: Callable[[Report], None]) -> None:
        """`on_report` is given the report that a new one has replaced."""
        self.channel = Channel(sock, self, on_end=lambda: None)
        #: From 0 up. A worker that replaces another takes its number, and with it its UDP sockets.
        self.number = number
        self.report = Report()
        self._on_report = on_report
        #: The requests for its status that it has yet to answer, by number. It answers the quickest first.
        self._questions: dict[int, asyncio.Future[list[Json]]] = {}

    def ask(self, wanted: str) -> asyncio.Future[list[Json]]:
        answer = asyncio.get_running_loop().create_future()
        self._questions[id(answer)] = answer
        self.channel.call("describe", id(answer), wanted)
        return answer

    def take_answer(self, number: int, routes: list[Json]) -> None:
        self._questions.pop(number).set_result(routes)

    def take_report(self, *fields: Any) -> None:
        before, self.report = self.report, Report(*fields)
        self._on_report(before)


class Pool:
    """To the service it looks like one `Proxy`."""

    #: The arguments of the last `apply`.
    _routes: tuple[Loaded, Sockets, Sequence[HostAndPort]]

    def __init__(self, log: Log, size: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._size = size
        self.finished: asyncio.Future[str | None] = self._loop.create_future()
        self._workers: dict[int, _Worker] = {}
        #: The last counts of the workers that have gone.
        self._retired: Counter[Series] = Counter()
        self._generation = 0
        self._on_applied: list[Callable[[], None]] = []
        self._stopping = False
        self._failure: str | None = None

    @property
    def ready(self) -> bool:
        return any(worker.report.ready for worker in self._workers.values())

    def apply(self, loaded: Loaded, sockets: Sockets, admin: Sequence[HostAndPort] = ()) -> None:
        self._generation += 1
        self._routes = loaded, sockets, admin
        for worker in self._workers.values():
            self._send_routes(worker)
        self._fill()

    def when_applied(self, callback: Callable[[], None]) -> None:
        self._on_applied.append(callback)
        self._review()

    def drain(self, timeout: float, resuming: Sequence[str] = ()) -> None:
        self._tell_all("drain", timeout, resuming)
        self._stop_within(timeout + LAST_CALL)

    def abort(self) -> None:
        for worker in self._workers.values():
            worker.channel.finish()
        self._stop_within(0)

    def close(self) -> None:
        for pid in self._workers:
            os.kill(pid, signal.SIGKILL)

    def samples(self) -> Iterator[tuple[Series, int]]:
        yield from self._retired.items()
        for worker in self._workers.values():
            yield from ((tuple(series), value) for series, value in worker.report.samples)

    async def describe_routes(self, wanted: str) -> list[Json]:
        """Each worker's description of each route. One that is starting, or does not answer, is left out."""
        answers = [worker.ask(wanted) for worker in self._workers.values() if worker.report.generation]
        if answers:
            await asyncio.wait(answers, timeout=PATIENCE)
        return [route for answer in answers if answer.done() for route in answer.result()]

    def exited(self, pid: int, status: int) -> None:
        """Takes each child that has been reaped."""
        if (worker := self._workers.get(pid)) is None:
            return
        was_ready = worker.report.ready
        worker.channel.read()
        worker.channel.close()
        del self._workers[pid]
        for series, value in worker.report.samples:
            self._retired[tuple(series)] += 0 if series[0] in GAUGES else value
        # One that is killed during a drain has had no chance to say what it has lost.
        if status or not self._stopping:
            self._retired[DEAD_WORKERS, "", ""] += 1
            self._log("error", "worker died", {"pid": pid, "status": os.waitstatus_to_exitcode(status)})
        if self._stopping:
            self._review()
        else:
            self._loop.call_later(0 if was_ready else RESTART_DELAY, self._fill)

    def _fill(self) -> None:
        while not self._stopping and len(self._workers) < self._size:
            taken = {worker.number for worker in self._workers.values()}
            try:
                pid, sock = _spawn()
            except OSError as error:
                self._log("error", "cannot start a worker", {"error": error.strerror})
                self._loop.call_later(RESTART_DELAY, self._fill)
                return
            number = min(set(range(self._size)) - taken)
            self._workers[pid] = _Worker(sock, number, partial(self._on_report, pid))
            self._send_routes(self._workers[pid])

    def _send_routes(self, worker: _Worker) -> None:
        loaded, sockets, admin = self._routes
        addresses = [route.listen for route in loaded.settings.routes]
        groups = [share_of(address, sockets[address], worker.number, self._size) for address in addresses]
        worker.channel.call("take_routes", asdict(loaded.sources), groups, admin, self._generation)

    def _tell_all(self, method: str, *arguments: object) -> None:
        for worker in self._workers.values():
            worker.channel.call(method, *arguments)

    def _on_report(self, pid: int, before: Report) -> None:
        report = self._workers[pid].report
        if report.habits != before.habits:
            self._share_habits()
        if report.ready and not before.ready:
            self._log("info", "worker ready", {"pid": pid})
        self._review()
        if report.failure:
            self._failure = report.failure
            self.abort()

    def _share_habits(self) -> None:
        """Whether a client waits out an outage must not depend on which worker has accepted it."""
        seen: defaultdict[str, list[Habits]] = defaultdict(list)
        for worker in self._workers.values():
            for name, habits in worker.report.habits:
                seen[name].append(Habits(*habits))
        self._tell_all("learn", {name: pooled(habits) for name, habits in seen.items()})

    def _stop_within(self, seconds: float) -> None:
        self._stopping = True
        # In two steps, so that workers which were paused with the supervisor still have time to end.
        self._loop.call_later(seconds, self._loop.call_later, PATIENCE, self.close)
        self._review()

    def _review(self) -> None:
        """Do what has waited for all the workers."""
        reports = [worker.report for worker in self._workers.values()]
        while self._on_applied and {report.generation for report in reports} == {self._generation}:
            self._on_applied.pop(0)()
        if all(report.drained for report in reports):
            self._tell_all("stop_reading_datagrams")
        if self._stopping and not reports and not self.finished.done():
            self.finished.set_result(self._failure)


def _spawn() -> tuple[int, socket.socket]:
    """A new worker's process, and our end of its channel."""
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        root = str(Path(__file__).parents[2])
        arguments = [sys.executable, "-S", "-P", "-c", _BOOTSTRAP, root, str(theirs.fileno())]
        pid = os.posix_spawn(sys.executable, arguments, os.environ, setsigmask=_GROUP_SIGNALS)
    return pid, ours
