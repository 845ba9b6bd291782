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
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from ..net.listening import share_of
from ..net.upstream import Habits, pooled
from ..system import signals_named
from ..telemetry.logs import Log
from ..telemetry.metrics import DEAD_WORKERS, GAUGES, Series
from .channel import Channel, Message
from .proxy import LAST_CALL, HostAndPort, Loaded, Sockets
from .status import Json

#: How long a worker has to give its status. One that outstays a drain by so long is killed.
PATIENCE = 2.0
#: The pause before replacing a worker that died before it was ready.
RESTART_DELAY = 1.0
_GROUP_SIGNALS = signals_named("SIGINT", "SIGTERM", "SIGHUP")
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); from gateway.server.worker import main; main(int(sys.argv[2]))"
)


@dataclass
class _Worker:
    pid: int
    channel: Channel
    #: From 0 up. A worker that replaces another takes its number, and with it its UDP sockets.
    number: int
    ready: bool = False
    #: It is draining, and its last connection has ended.
    drained: bool = False
    #: Which of the routes sent so far it serves.
    generation: int = 0
    samples: dict[Series, int] = field(default_factory=dict)
    #: By route: what it has seen of the upstream, and what it was last told of that.
    habits: dict[str, Habits] = field(default_factory=dict)
    told: dict[str, Habits] = field(default_factory=dict)
    #: The requests for its status that it has yet to answer, by number. It answers the quickest first.
    questions: dict[int, asyncio.Future[list[Json]]] = field(default_factory=dict)


class Pool:
    """To the service it looks like one `Proxy`."""

    def __init__(self, log: Log, size: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._size = size
        self.finished: asyncio.Future[str | None] = self._loop.create_future()
        self._workers: dict[int, _Worker] = {}
        #: The last counts of the workers that have gone.
        self._retired: Counter[Series] = Counter()
        self._routes: tuple[Loaded, Sockets, Sequence[HostAndPort]] | None = None
        self._generation = 0
        self._question_numbers = count()
        self._on_applied: list[Callable[[], None]] = []
        self._stopping = False
        self._failure: str | None = None

    @property
    def ready(self) -> bool:
        return any(worker.ready for worker in self._workers.values())

    def apply(self, loaded: Loaded, sockets: Sockets, admin: Sequence[HostAndPort] = ()) -> None:
        self._generation += 1
        self._routes = loaded, sockets, admin
        for worker in self._workers.values():
            self._send_routes(worker)
        self._fill()

    def when_applied(self, callback: Callable[[], None]) -> None:
        self._on_applied.append(callback)
        self._call_if_applied()

    def drain(self, timeout: float, resuming: Sequence[str] = ()) -> None:
        for worker in self._workers.values():
            worker.channel.send({"drain": timeout, "resuming": resuming})
        self._stop_within(timeout + LAST_CALL + PATIENCE)

    def abort(self) -> None:
        for worker in self._workers.values():
            worker.channel.finish()
        self._stop_within(PATIENCE)

    def close(self) -> None:
        for worker in self._workers.values():
            os.kill(worker.pid, signal.SIGKILL)

    def samples(self) -> Iterator[tuple[Series, int]]:
        yield from self._retired.items()
        for worker in self._workers.values():
            yield from worker.samples.items()

    async def describe_routes(self, wanted: str) -> list[Json]:
        """Each worker's description of each route. One that is starting, or does not answer, is left out."""
        number = next(self._question_numbers)
        answers = []
        for worker in self._workers.values():
            if worker.generation:
                worker.questions[number] = self._loop.create_future()
                answers.append(worker.questions[number])
                worker.channel.send({"describe": wanted, "number": number})
        if answers:
            await asyncio.wait(answers, timeout=PATIENCE)
        return [route for answer in answers if answer.done() for route in answer.result()]

    def exited(self, pid: int, status: int) -> None:
        """Takes each child that has been reaped."""
        if (worker := self._workers.get(pid)) is None:
            return
        was_ready = worker.ready
        worker.channel.read()
        worker.channel.close()
        del self._workers[pid]
        for series, value in worker.samples.items():
            self._retired[series] += 0 if series[0] in GAUGES else value
        # One that is killed during a drain has had no chance to say what it has lost.
        if status or not self._stopping:
            self._retired[DEAD_WORKERS, "", ""] += 1
            self._log("error", "worker died", {"pid": pid, "status": os.waitstatus_to_exitcode(status)})
        if self._stopping:
            self._end_datagrams_if_drained()
            self._finish_if_empty()
        else:
            self._loop.call_later(0 if was_ready else RESTART_DELAY, self._fill)

    def _fill(self) -> None:
        while self._routes and not self._stopping and len(self._workers) < self._size:
            taken = {worker.number for worker in self._workers.values()}
            try:
                pid, sock = _spawn()
            except OSError as error:
                self._log("error", "cannot start a worker", {"error": error.strerror})
                self._loop.call_later(RESTART_DELAY, self._fill)
                return
            number = min(set(range(self._size)) - taken)
            self._workers[pid] = _Worker(pid, Channel(sock, partial(self._take_report, pid)), number)
            self._send_routes(self._workers[pid])

    def _send_routes(self, worker: _Worker) -> None:
        assert self._routes
        loaded, sockets, admin = self._routes
        addresses = [route.listen for route in loaded.settings.routes]
        groups = [share_of(address, sockets[address], worker.number, self._size) for address in addresses]
        message = {
            "sources": asdict(loaded.sources),
            "counts": [len(group) for group in groups],
            "admin": admin,
            "generation": self._generation,
        }
        worker.channel.send(message, [sock for group in groups for sock in group])

    def _take_report(self, pid: int, report: Message, _: list[socket.socket]) -> None:
        worker = self._workers[pid]
        if "routes" in report:
            return worker.questions.pop(report["number"]).set_result(report["routes"])
        worker.samples = {tuple(series): value for series, value in report["samples"]}
        worker.habits = {name: Habits(*each) for name, each in report["habits"].items()}
        self._share_habits()
        if report["ready"] and not worker.ready:
            self._log("info", "worker ready", {"pid": worker.pid})
        worker.ready = report["ready"]
        worker.generation = report["generation"]
        if report["drained"] and not worker.drained:
            worker.drained = True
            self._end_datagrams_if_drained()
        self._call_if_applied()
        if report["failure"]:
            self._failure = report["failure"]
            self.abort()

    def _share_habits(self) -> None:
        """Whether a client waits out an outage must not depend on which worker has accepted it."""
        seen: defaultdict[str, list[Habits]] = defaultdict(list)
        for worker in self._workers.values():
            for name, habits in worker.habits.items():
                seen[name].append(habits)
        shared = {name: pooled(habits) for name, habits in seen.items()}
        for worker in self._workers.values():
            if worker.generation and worker.told != shared:
                worker.told = shared
                worker.channel.send({"habits": shared})

    def _call_if_applied(self) -> None:
        if self._workers and all(each.generation == self._generation for each in self._workers.values()):
            while self._on_applied:
                self._on_applied.pop(0)()

    def _end_datagrams_if_drained(self) -> None:
        if all(worker.drained for worker in self._workers.values()):
            for worker in self._workers.values():
                worker.channel.send({"last": True})

    def _stop_within(self, seconds: float) -> None:
        self._stopping = True
        self._loop.call_later(seconds, self.close)
        self._finish_if_empty()

    def _finish_if_empty(self) -> None:
        if not self._workers and not self.finished.done():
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
