"""`--capture`: the bytes that each side sent, in plain files that a thread writes.

    tills_20270105T093012.418207Z_10.0.0.7-50412_0001.client

A `Recording` is one side of one connection, or one sender's datagrams. It is cut into numbered parts, so that
the oldest can be deleted. A part has no gap in it. The loop only ever appends to a list, so no disk can stall
it.
"""

import asyncio
import os
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..budget import PROCESS as BUDGET
from ..budget import Reservation
from ..telemetry.errors import cause_of
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from ..telemetry.reporter import gained_a_digit

#: Bytes go to the disk after this many seconds, or once there are so many of them.
DELAY = 0.25
BATCH = 1 << 20
#: The most that waits for the disk.
MAX_WAITING = 32 << 20
MAX_PART = 16 << 20
#: A file takes this much of a disk, however little it holds.
BLOCK = 4096

_PART = re.compile(r"[\w.-]*_[0-9]{8}T[0-9]{6}\.[0-9]{6}Z_[\w.-]*_[0-9]{4,}\.(?:client|upstream)", re.ASCII)
_UNSAFE = re.compile(r"[^A-Za-z0-9.]+")
_FLAGS = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)


def stem_for(folder: str, route: str, peer: str) -> str:
    """The path of a new recording, less its part's number and its side."""
    second, micro = divmod(time.time_ns() // 1000, 1_000_000)
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(second))
    route, peer = (_UNSAFE.sub("-", text).strip("-.")[:64] for text in (route, peer))
    return os.path.join(folder, f"{route}_{stamp}.{micro:06}Z_{peer}")


class Recording:
    __slots__ = ("_part", "_side", "_size", "_stem", "counters")

    def __init__(self, stem: str, side: str, counters: Counters) -> None:
        self._stem = stem
        self._side = side
        self.counters = counters
        #: Only the thread uses these: the number of the open part, and its size, or None if none is open.
        self._part = 0
        self._size: int | None = None

    def write(self, data: bytes, part_size: int) -> tuple[int, str]:
        """Returns how many bytes are lost, and why."""
        written = 0
        try:
            descriptor = self._open(part_size)
            try:
                while written < len(data):
                    written += os.write(descriptor, memoryview(data)[written:])
            finally:
                os.close(descriptor)
        except OSError as error:
            self.end_part()
            return len(data) - written, cause_of(error)
        self._size = (self._size or 0) + written
        return 0, ""

    def end_part(self) -> None:
        self._size = None

    def _open(self, part_size: int) -> int:
        if self._size is not None and self._size < part_size:
            with suppress(FileNotFoundError):  # It has been deleted as the oldest.
                return os.open(self._path(), _FLAGS)
        self._part += 1
        self._size = 0
        return os.open(self._path(), _FLAGS | os.O_CREAT | os.O_EXCL, 0o600)

    def _path(self) -> str:
        return f"{self._stem}_{self._part:04}.{self._side}"


#: For each recording, its next packets. None at all stand for a gap.
Batch = dict[Recording, list[bytes]]


class Captures:
    """All that one process captures."""

    def __init__(self, log: Log) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        self._thread = ThreadPoolExecutor(1)
        self._folders: set[str] = set()
        self._limit = 0
        self._batch: Batch = {}
        self._batch_size = 0
        self._timer: asyncio.TimerHandle | None = None
        #: The bytes that are not on the disk yet.
        self._waiting = 0
        self._reservation = Reservation(is_optional=True)
        self._failures = 0
        #: Only the thread uses this: what it has written since it last looked for parts to delete.
        self._unswept = 0

    def configure(self, folders: Iterable[str], limit: int) -> None:
        self._folders = set(folders)
        self._limit = limit
        if self._folders:
            self._thread.submit(self._delete_oldest)

    def add(self, recording: Recording, data: bytes) -> None:
        packets = self._batch.setdefault(recording, [])
        if self._timer is None:
            self._timer = self._loop.call_later(DELAY, self._flush)
        packets.append(data)
        self._batch_size += len(data)
        if self._batch_size >= BATCH:
            self._flush()

    def close(self) -> None:
        self._flush()
        with suppress(TimeoutError):
            self._thread.submit(int).result(timeout=2)
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        batch, size = self._batch, self._batch_size
        self._batch, self._batch_size, self._timer = {}, 0, None
        BUDGET.current = None
        if self._waiting + size > MAX_WAITING or not self._reservation.resize(self._waiting + size):
            for recording, packets in batch.items():
                self._count_loss(recording, sum(map(len, packets)), "the disk is too slow")
            batch, size = {recording: [] for recording in batch}, 0
        self._waiting += size
        if batch:
            self._thread.submit(self._write, batch, size)

    def _count_loss(self, recording: Recording, size: int, cause: str) -> None:
        recording.counters.uncaptured += size
        self._failures += 1
        if gained_a_digit(self._failures - 1, self._failures):
            fields = {"route": recording.counters.route, "count": self._failures, "error": cause}
            self._log("warning", "a capture has a gap", fields)

    def _note_written(self, size: int, losses: list[tuple[Recording, int, str]]) -> None:
        self._waiting -= size
        self._reservation.resize(self._waiting)
        for loss in losses:
            self._count_loss(*loss)

    # In the thread.

    def _write(self, batch: Batch, size: int) -> None:
        part_size = min(self._limit // 8, MAX_PART)
        losses = []
        for recording, packets in batch.items():
            if not packets:
                recording.end_part()
            for data in _joined(packets, part_size):
                lost, cause = recording.write(data, part_size)
                if lost:
                    losses.append((recording, lost, cause))
                self._unswept += len(data) + BLOCK
                if self._unswept > self._limit // 16:
                    self._delete_oldest()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._note_written, size, losses)

    def _delete_oldest(self) -> None:
        """It goes by what is in the folders, since other workers and earlier runs have written there too."""
        self._unswept = 0
        parts = []
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        if _PART.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                            status = entry.stat()
                            parts.append((status.st_mtime_ns, entry.path, max(status.st_size, BLOCK)))
        surplus = sum(size for *_, size in parts) - self._limit * 15 // 16
        for _, path, size in sorted(parts):
            if surplus <= 0:
                break
            surplus -= size
            with suppress(OSError):
                os.unlink(path)


def _joined(packets: list[bytes], size: int) -> Iterator[bytes]:
    """The packets, joined into runs of about `size` bytes."""
    start = total = 0
    for end, packet in enumerate(packets, 1):
        total += len(packet)
        if total >= size or end == len(packets):
            yield b"".join(packets[start:end])
            start, total = end, 0
