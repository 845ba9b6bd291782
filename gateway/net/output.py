"""Writes to stdout and stderr from a thread, so that a blocked pipe never stops the event loop."""

import asyncio
import os
import select
import threading
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from ..system import locked
from ..telemetry.errors import origin_of
from ..telemetry.logs import FORMATS, LEVELS, Fields
from .background import Background

MAX_BACKLOG = 4 << 20
#: How long a log line waits for others, in seconds.
LOG_DELAY = 0.05
#: The pause before a patient writer tries a failed write again.
RETRY = 0.25
#: By file, since stdout and stderr may be one.
_LOCKS: dict[tuple[int, int], threading.Lock] = {}


class Writer:
    """Gathers what is written in one pass of the loop, then hands it to the thread in one piece."""

    def __init__(self, fd: int, on_written: Callable[[], None], is_patient: bool = False) -> None:
        """One that `is_patient` takes a file that fails, as on a full disk, for one that is blocked."""
        self._is_patient = is_patient
        #: Bytes accepted and bytes written, in all.
        self.accepted = 0
        self.written = 0
        self.error: OSError | None = None
        #: Unlike `os.write`, this shows UTF-8 rightly on a Windows console.
        self._file = open(fd, "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._loop = asyncio.get_running_loop()
        self._lock = _LOCKS.setdefault((os.fstat(fd).st_dev, os.fstat(fd).st_ino), threading.Lock())
        self._batch: list[bytes] = []
        self._thread = Background(on_written)
        self._thread.start()

    @property
    def backlog(self) -> int:
        return self.accepted - self.written

    @property
    def full(self) -> bool:
        return self.backlog > MAX_BACKLOG

    def write(self, data: bytes) -> None:
        if not self._batch:
            self._loop.call_later(0, self._flush)
        self._batch.append(data)
        self.accepted += len(data)

    def close(self, patience: float) -> None:
        self._flush()
        self._thread.finish(patience)

    def _flush(self) -> None:
        self._thread.jobs.put(partial(self._write_batch, b"".join(self._batch)))
        self._batch.clear()

    def _write_batch(self, batch: bytes) -> None:
        end = self.written + len(batch)
        while self.written < end and not self.error:
            try:
                self._write_whole(memoryview(batch)[self.written - end :])
            except OSError as error:
                if self._is_patient:
                    time.sleep(RETRY)
                else:
                    self.error = error

    def _write_whole(self, rest: memoryview) -> None:
        # Workers share the descriptor, and a pipe keeps only 4 KiB together.
        with self._lock, locked(self._file.fileno()):
            while rest:
                written = self._file.write(rest)
                if written is None:  # Someone has made the pipe non-blocking.
                    select.select([], [self._file], [])
                self.written += written or 0
                rest = rest[written:]


class Logger:
    """The log on stderr. While its reader is behind by `MAX_BACKLOG`, lines are dropped and counted."""

    def __init__(self, format: str, level: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._writer = Writer(2, self._report_dropped, is_patient=True)
        self._records: list[tuple[int, str, str, Fields]] = []
        self._dropped = 0
        self.configure(format, level)
        self._loop.set_exception_handler(self._log_exception)

    def configure(self, format: str, level: str) -> None:
        self._line = FORMATS[format]
        self._threshold = LEVELS[level]

    def log(self, level: str, message: str, fields: Fields) -> None:
        """Lines are made together a moment later, which takes half the time of making each in its place."""
        if LEVELS[level] >= self._threshold:
            if not self._records:
                self._loop.call_later(LOG_DELAY, self._write_lines)
            self._records.append((time.time_ns(), level, message, fields))

    def _write_lines(self) -> None:
        records = self._records
        self._records = []
        if self._writer.full:
            self._dropped += len(records)
            return
        lines = []
        for nanoseconds, level, message, fields in records:
            second, millisecond = divmod(nanoseconds // 1_000_000, 1000)
            lines.append(self._line(f"{_stamp(second)}.{millisecond:03}Z", level, message, fields))
        self._writer.write("".join(lines).encode())

    def close(self) -> None:
        self._write_lines()
        self._writer.close(patience=1)

    def _log_exception(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        self.log("error", "internal error", {"at": origin_of(error) if error else context["message"]})

    def _report_dropped(self) -> None:
        if self._dropped and not self._writer.full:
            dropped = self._dropped
            self._dropped = 0
            self.log("error", "log lines dropped while stderr was blocked", {"count": dropped})


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))
