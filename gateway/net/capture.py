"""`--capture`: the bytes that each side sent, in plain files that a thread writes.

    tills_20270105T093012.418207Z_10.0.0.7-50412_0001.client

A `Recording` is one side of one connection, or one sender's datagrams. It is cut into numbered parts, so that
the oldest can be deleted. A part has no gap in it. The loop only ever appends to a buffer, so no disk can
stall it.

The largest cost of capturing a short connection is its two files: an open, a write and a close take 11 to
17 µs on ext4, with or without `dir_fd`. So writing a part makes no other system call.
"""

import asyncio
import os
import re
import sys
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial

from ..budget import PROCESS as BUDGET
from ..telemetry.errors import cause_of
from ..telemetry.logs import Log, gained_a_digit
from ..telemetry.metrics import Counters
from .background import Background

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

#: What a recording is named after: its route, the microsecond of its start, and its peer.
Stem = tuple[str, int, str]
#: A recording, how many of its bytes are lost, and why.
Loss = tuple["Recording", int, str]


def stem_for(route: str, peer: str) -> Stem:
    """No two have the same time. It is left to the thread to spell them out."""
    global _last_microsecond
    _last_microsecond = max(time.time_ns() // 1000, _last_microsecond + 1)
    return route, _last_microsecond, peer


@lru_cache(maxsize=256)
def spelt(stem: Stem) -> str:
    """A part's name, less its number and its side."""
    route, microseconds, peer = stem
    second, micro = divmod(microseconds, 1_000_000)
    return f"{_route_and_time(route, second)}.{micro:06}Z_{_UNSAFE.sub('-', peer).strip('-.')[:64]}"


@lru_cache(maxsize=64)
def _route_and_time(route: str, second: int) -> str:
    """The route keeps its letters, in any script. It has no dot, since Windows takes `con.x` for a device."""
    codec = sys.getfilesystemencoding()
    name = "-".join(re.findall(r"[^\W_]+", route)).encode(codec, "ignore")[:64].decode(codec, "ignore")
    return f"{name}_{time.strftime('%Y%m%dT%H%M%S', time.gmtime(second))}"


@dataclass(eq=False, slots=True)
class Recording:
    folder: str
    stem: Stem
    side: str
    counters: Counters
    #: Only the loop uses this: the latest bytes were dropped.
    has_gap: bool = False
    #: Only the thread uses these: the number and the path of the latest part, and its size if it may grow.
    part: int = 0
    path: str = ""
    size: int = 0

    def begin_part(self) -> None:
        self.part += 1
        self.path = f"{self.folder}{os.sep}{spelt(self.stem)}_{self.part:04}.{self.side}"
        self.size = 0

    def write(self, data: bytes) -> Loss | None:
        written = 0
        try:
            descriptor = os.open(self.path, _APPEND if self.size else _CREATE, 0o600)
            try:
                while written < len(data):
                    written += os.write(descriptor, data[written:] if written else data)
            finally:
                os.close(descriptor)
        except OSError as error:
            was_begun = self.size > 0
            self.size = 0
            if was_begun and isinstance(error, FileNotFoundError):  # It has been deleted as the oldest.
                self.begin_part()
                return self.write(data[written:])
            if not (was_begun or written or isinstance(error, FileExistsError)):
                with suppress(OSError):  # A full disk still takes empty files.
                    os.unlink(self.path)
            return self, len(data) - written, cause_of(error)
        self.size += written
        return None


@dataclass
class _Batch:
    pieces: dict[Recording, bytes]
    size: int
    #: What the thread could not write, once it has tried all.
    losses: list[Loss] | None = None


class Captures:
    """All that one process captures."""

    def __init__(self, log: Log) -> None:
        self._loop = asyncio.get_running_loop()
        self._log = log
        #: What has come since the last batch, and its size.
        self._packets: defaultdict[Recording, list[bytes]] = defaultdict(list)
        self._size = 0
        self._batch_size = BATCH
        self._timer: asyncio.TimerHandle | None = None
        #: The batches that the thread has been given, the oldest first, and the memory that they take.
        self._waiting: deque[_Batch] = deque()
        self._memory = 0
        self._failures = 0
        #: Only the thread uses it.
        self._folders = _Folders()
        self._thread = Background(self._collect)

    def configure(self, folders: Sequence[str], limit: int, workers: int = 1) -> None:
        if folders:
            self._batch_size = min(BATCH, limit // 16, BUDGET.limit // 32)
            self._thread.jobs.put(partial(self._folders.configure, folders, limit, workers))
            if not self._thread.ident:
                self._thread.start()

    def add(self, recording: Recording, data: bytes) -> None:
        self._packets[recording].append(data)
        self._size += len(data)
        if self._size >= self._batch_size:
            self._flush()
        elif self._timer is None:
            self._timer = self._loop.call_later(DELAY, self._flush)

    def count_loss(self, recording: Recording, size: int, cause: str) -> None:
        recording.counters.uncaptured += size
        self._failures += 1
        if gained_a_digit(self._failures):
            fields = {"route": recording.counters.route, "count": self._failures, "error": cause}
            self._log("warning", "a capture has a gap", fields)

    def close(self) -> None:
        """What the disk has not taken by now is counted, and the process does not wait for it."""
        if not self._thread.ident:
            return
        self._flush()
        self._thread.finish(LAST_WRITES)
        self._collect()
        while self._waiting:
            self._drop(self._waiting.popleft(), _TOO_SLOW)
        self._charge(-self._memory)
        if self._failures:  # No scrape will see the last count.
            self._log("warning", "captures are incomplete", {"gaps": self._failures})

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        pieces = {recording: b"".join(packets) for recording, packets in self._packets.items()}
        batch = _Batch(pieces, self._size + OVERHEAD * len(pieces))
        self._packets.clear()
        self._size = 0
        if self._waiting and self._memory + batch.size > min(MAX_WAITING, BUDGET.limit // 8):
            self._drop(batch, _TOO_SLOW)
        elif not BUDGET.grants(batch.size, self._memory + batch.size, is_optional=True):
            self._drop(batch, "memory is short")
        else:
            self._charge(batch.size)
            after_gaps = {recording for recording in batch.pieces if recording.has_gap}
            for recording in after_gaps:
                recording.has_gap = False
            self._waiting.append(batch)
            self._thread.jobs.put(partial(self._write, batch, after_gaps))

    def _drop(self, batch: _Batch, cause: str) -> None:
        for recording, data in batch.pieces.items():
            recording.has_gap = True
            self.count_loss(recording, len(data), cause)

    def _charge(self, more: int) -> None:
        """To no connection, so none is cut for it."""
        self._memory += more
        BUDGET.charge(None, more)

    def _collect(self) -> None:
        while self._waiting and (losses := self._waiting[0].losses) is not None:
            self._charge(-self._waiting.popleft().size)
            for loss in losses:
                self.count_loss(*loss)

    # The thread.

    def _write(self, batch: _Batch, after_gaps: set[Recording]) -> None:
        # The names come first, since code that runs between system calls finds the processor's caches cold.
        for recording in batch.pieces:
            if not 0 < recording.size < self._folders.part_size or recording in after_gaps:
                recording.begin_part()
        losses = (self._folders.write(recording, data) for recording, data in batch.pieces.items())
        batch.losses = list(filter(None, losses))


class _Folders:
    """Keeps the parts in them within `--capture-limit`."""

    def configure(self, folders: Sequence[str], limit: int, workers: int) -> None:
        self._folders = set(folders)
        self._limit = limit
        self.part_size = min(limit // 8, MAX_PART)
        #: How much it may write between two looks for parts to delete.
        self._allowance = limit // 16 // workers
        self._is_alone = workers == 1
        self._sweep()

    def write(self, recording: Recording, data: bytes) -> Loss | None:
        self._unswept += len(data) if recording.size else max(len(data), BLOCK)
        loss = recording.write(data)
        self._folders.add(recording.folder)  # A connection can outlast its route.
        if self._unswept > self._allowance and not self._delete_oldest(self._unswept):
            self._sweep()
        return loss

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
        #: Once the folders are full: the next parts to delete, the oldest last, each with its time and size.
        self._oldest = sorted(parts, reverse=True) if surplus > 0 else []
        self._delete_oldest(surplus)
        # Looking at every file is dear. So room that no other worker can take is used up before the next
        # look, and the oldest quarter is remembered.
        self._unswept: int = min(surplus, 0) if self._is_alone else 0
        del self._oldest[: len(self._oldest) * 3 // 4]

    def _delete_oldest(self, amount: int) -> bool:
        """Returns whether it knew of enough. It passes over a part that has grown or gone since the sweep."""
        self._unswept = 0
        while amount > 0 and self._oldest:
            modified, path, size = self._oldest.pop()
            with suppress(OSError):
                if os.stat(path).st_mtime_ns == modified:
                    os.unlink(path)
                    amount -= size
        return amount <= 0
