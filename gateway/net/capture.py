"""`--capture`: the bytes that each side sent, in plain files that a thread writes.

    tills_20270105T093012.418207Z_10.0.0.7-50412_0001.client

A `Recording` is one side of one connection, or one sender's datagrams. It is cut into numbered parts, so that
the oldest can be deleted. A part has no gap in it. The loop only ever appends to a list, so no disk can stall
it.

The largest cost of capturing a short connection is its two files: an open, a write and a close take 13 to
20 µs on ext4, with or without `dir_fd`. So writing a part makes no other system call.
"""

import asyncio
import os
import re
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue

from ..budget import PROCESS as BUDGET
from ..budget import Reservation
from ..telemetry.errors import cause_of
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from ..telemetry.reporter import gained_a_digit

#: Bytes go to the disk after this many seconds, or once there are so many of them.
DELAY = 0.25
BATCH = 1 << 20
#: The most that waits for the disk, if that is no more than an eighth of `--memory-limit`.
MAX_WAITING = 32 << 20
#: What Python spends on a write that waits, besides its bytes.
OVERHEAD = 512
MAX_PART = 16 << 20
#: A file takes this much of a disk, however little it holds.
BLOCK = 4096
#: How long the end of the process waits for the disk.
LAST_WRITES = 2.0

_PART = re.compile(r"[^.]*_[0-9]{8}T[0-9]{6}\.[0-9]{6}Z_[\w.-]*_[0-9]{4,}\.(?:client|upstream)", re.ASCII)
_UNSAFE = re.compile(r"[^A-Za-z0-9.]+")
_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_CREATE = _APPEND | os.O_CREAT | os.O_EXCL
_TOO_SLOW = "the disk is too slow"
_last_microsecond = 0


def stem_for(route: str, peer: str) -> str:
    """The name of a new recording, less its part's number and its side. No two have the same time."""
    global _last_microsecond
    _last_microsecond = max(time.time_ns() // 1000, _last_microsecond + 1)
    second, micro = divmod(_last_microsecond, 1_000_000)
    return f"{_route_and_time(route, second)}.{micro:06}Z_{_UNSAFE.sub('-', peer).strip('-.')[:64]}"


@lru_cache(maxsize=64)
def _route_and_time(route: str, second: int) -> str:
    """The route keeps its letters, in any script. It has no dot, since Windows takes `con.x` for a device."""
    codec = sys.getfilesystemencoding()
    name = "-".join(re.findall(r"[^\W_]+", route)).encode(codec, "ignore")[:64].decode(codec, "ignore")
    return f"{name}_{time.strftime('%Y%m%dT%H%M%S', time.gmtime(second))}"


class Recording:
    def __init__(self, folder: str, stem: str, side: str, counters: Counters) -> None:
        self.folder = folder
        self._stem = stem
        self._side = side
        self.counters = counters
        #: Only the loop uses this: the latest bytes were dropped.
        self.has_gap = False
        #: Only the thread uses these: the number of the latest part, and its size if it may grow, or else 0.
        self._part = 0
        self.size = 0

    def write(self, data: bytes) -> "Loss | None":
        if not self.size:
            self._part += 1
        path = f"{self.folder}{os.sep}{self._stem}_{self._part:04}.{self._side}"
        written = 0
        try:
            descriptor = os.open(path, _APPEND if self.size else _CREATE, 0o600)
            try:
                while written < len(data):
                    written += os.write(descriptor, data[written:])
            finally:
                os.close(descriptor)
        except OSError as error:
            was_begun = self.size > 0
            self.size = 0
            if was_begun and isinstance(error, FileNotFoundError):  # It has been deleted as the oldest.
                return self.write(data[written:])
            if not (was_begun or written or isinstance(error, FileExistsError)):
                with suppress(OSError):  # A full disk still takes empty files.
                    os.unlink(path)
            return self, len(data) - written, cause_of(error)
        self.size += written
        return None


#: A recording, its next bytes, and whether a gap comes before them.
Write = tuple[Recording, bytes, bool]
#: A recording, how many of its bytes are lost, and why.
Loss = tuple[Recording, int, str]


class Captures:
    """All that one process captures."""

    def __init__(self, log: Log) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._packets: defaultdict[Recording, list[bytes]] = defaultdict(list)
        #: How many more bytes may join them before they are due, and how many that is at first.
        self._room = self._batch_size = BATCH
        self._timer: asyncio.TimerHandle | None = None
        #: The batches that the thread has not answered for, the oldest first, and the memory that they take.
        self._batches: deque[tuple[list[Write], int]] = deque()
        self._waiting = 0
        self._reservation = Reservation(is_optional=True)
        self._failures = 0
        self._disk: _Disk | None = None

    def configure(self, folders: Iterable[str], limit: int, workers: int = 1) -> None:
        if folders := set(folders):
            self._disk = self._disk or _Disk(self._loop, self._collect)
            self._disk.configure(folders, limit, workers)
            self._room = self._batch_size = min(BATCH, limit // 16, BUDGET.limit // 32)

    def add(self, recording: Recording, data: bytes) -> None:
        self._packets[recording].append(data)
        self._room -= len(data)
        if self._room <= 0:
            self._flush()
        elif self._timer is None:
            self._timer = self._loop.call_later(DELAY, self._flush)

    def close(self) -> None:
        """What the disk has not taken by now is counted, and the process does not wait for it."""
        if self._disk is None:
            return
        self._flush()
        self._disk.close()
        self._collect()
        while self._batches:
            self._drop(self._batches.popleft()[0], _TOO_SLOW)
        self._reservation.resize(0)
        if self._failures:  # No scrape will see the last count.
            self._log("warning", "captures are incomplete", {"gaps": self._failures})
        self._disk = None

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        batch = [(each, b"".join(packets), each.has_gap) for each, packets in self._packets.items()]
        size = sum(len(data) + OVERHEAD for _, data, _ in batch)
        self._packets.clear()
        self._room = self._batch_size
        self._timer = None
        if self._waiting and self._waiting + size > min(MAX_WAITING, BUDGET.limit // 8):
            self._drop(batch, _TOO_SLOW)
        elif not self._reserve(self._waiting + size):
            self._drop(batch, "memory is short")
        elif self._disk:
            for recording, _, _ in batch:
                recording.has_gap = False
            self._waiting += size
            self._batches.append((batch, size))
            self._disk.batches.put(batch)

    def _drop(self, batch: list[Write], cause: str) -> None:
        for recording, data, _ in batch:
            recording.has_gap = True
            self.count_loss(recording, len(data), cause)

    def _reserve(self, size: int) -> bool:
        """For no connection, though one may be in the middle of its turn."""
        holder, BUDGET.current = BUDGET.current, None
        is_granted = self._reservation.resize(size)
        BUDGET.current = holder
        return is_granted

    def _collect(self) -> None:
        while self._disk and self._disk.answers:
            self._waiting -= self._batches.popleft()[1]
            self._reserve(self._waiting)
            for loss in self._disk.answers.popleft():
                self.count_loss(*loss)

    def count_loss(self, recording: Recording, size: int, cause: str) -> None:
        recording.counters.uncaptured += size
        self._failures += 1
        if gained_a_digit(self._failures - 1, self._failures):
            fields = {"route": recording.counters.route, "count": self._failures, "error": cause}
            self._log("warning", "a capture has a gap", fields)


class _Disk:
    """The thread. It is a daemon, so that a disk which hangs cannot keep the process from ending."""

    def __init__(self, loop: asyncio.AbstractEventLoop, on_answer: Callable[[], None]) -> None:
        self._loop = loop
        self._on_answer = on_answer
        #: A set of folders is to be swept from now on, and None is the end.
        self.batches: SimpleQueue[list[Write] | set[str] | None] = SimpleQueue()
        #: For each batch that it has written, what it could not.
        self.answers: deque[list[Loss]] = deque()
        self._folders: set[str] = set()
        self._limit = 0
        #: How much it may write between two looks for parts to delete, and how much it has.
        self._allowance = 0
        self._unswept = 0
        self._is_alone = True
        #: Once the folders are full: the next parts to delete, the oldest last, each with its time and size.
        self._oldest: list[tuple[int, str, int]] = []
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def configure(self, folders: set[str], limit: int, workers: int) -> None:
        self._limit = limit
        self._allowance = limit // 16 // workers
        self._is_alone = workers == 1
        self.batches.put(folders)

    def close(self) -> None:
        self.batches.put(None)
        self._thread.join(LAST_WRITES)

    def _run(self) -> None:
        while (batch := self.batches.get()) is not None:
            if isinstance(batch, set):
                self._folders = batch
                self._sweep()
                continue
            self.answers.append(self._write(batch))
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._on_answer)

    def _write(self, batch: list[Write]) -> list[Loss]:
        part_size = min(self._limit // 8, MAX_PART)
        losses = []
        for recording, data, follows_a_gap in batch:
            if follows_a_gap or recording.size >= part_size:
                recording.size = 0
            self._unswept += len(data) if recording.size else max(len(data), BLOCK)
            if loss := recording.write(data):
                losses.append(loss)
            self._folders.add(recording.folder)  # A connection can outlast its route.
            if self._unswept > self._allowance:
                if self._delete_oldest(self._unswept):
                    self._unswept = 0
                else:
                    self._sweep()
        return losses

    def _sweep(self) -> None:
        """It goes by what is in the folders, since other workers and earlier runs have written there too."""
        parts = []
        for folder in {os.path.realpath(folder) for folder in self._folders}:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        if _PART.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                            status = entry.stat()
                            parts.append((status.st_mtime_ns, entry.path, max(status.st_size, BLOCK)))
        surplus = sum(size for *_, size in parts) - self._limit * 15 // 16
        self._oldest = sorted(parts, reverse=True) if surplus > 0 else []
        self._delete_oldest(surplus)
        # Looking at every file is dear. So room that no other worker can take is used up before the next
        # look, and the oldest quarter is remembered.
        self._unswept = min(surplus, 0) if self._is_alone else 0
        del self._oldest[: len(self._oldest) * 3 // 4]

    def _delete_oldest(self, amount: int) -> bool:
        """Returns whether it knew of enough. It passes over a part that has grown or gone since the sweep."""
        while amount > 0 and self._oldest:
            modified, path, size = self._oldest.pop()
            with suppress(OSError):
                if os.stat(path).st_mtime_ns == modified:
                    os.unlink(path)
                    amount -= size
        return amount <= 0
