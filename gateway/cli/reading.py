"""Reads a file or a pipe for `convert`, keeps its clock, and shows its progress."""

import os
import select
import stat
import sys
from time import monotonic
from typing import BinaryIO

from ..stream.stage import STEP
from ..telemetry.logs import printable

#: Progress shows once a file has taken this long, in seconds, and is then redrawn this often.
_LONG_WORK = 1.0
_REDRAW = 0.25
_ERASE_LINE = "\r\x1b[K"


def input_names(given: list[str]) -> list[str]:
    """No name means standard input."""
    if not any("*" in name or "?" in name for name in given):
        return given or ["-"]
    from ..system import files_matching

    return [match for name in given for match in files_matching(name)]


def open_input(name: str, buffering: int = -1) -> BinaryIO:
    """`-` is standard input."""
    return open(0 if name == "-" else name, "rb", buffering, closefd=name != "-")


def shown_name(name: str) -> str:
    return "stdin" if name == "-" else printable(name)


def tell(name: str | None, *messages: str) -> None:
    """Each is a line on standard error, about the file `name` if there is one."""
    about = f"{shown_name(name)}: " if name else ""
    for message in messages:
        print(f"utf8-gateway: {about}{printable(message)}", file=sys.stderr)


class Source:
    """Its clock runs only while the input is silent, so a file converts the same on any machine."""

    def __init__(self, file: BinaryIO, title: str) -> None:
        """With a `title`, long work shows its progress in one line on standard error, until `close`."""
        status = os.fstat(file.fileno())
        #: The size of a regular file. A pipe has none.
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self._file = _selectable(file) if self.size is None else file
        self._offset = 0
        self.now = 0.0
        self.has_ended = False
        self._title = title
        self._progress_due = monotonic() + _LONG_WORK
        self._shows_progress = False

    def read(self, deadline: float | None, size: int = STEP) -> bytes:
        """The next bytes. There are none at the end, or if `deadline` comes first."""
        if self._title and monotonic() >= self._progress_due:
            self._show_progress()
        if self.size is None and not self._wait(deadline):
            return b""
        data = self._file.read(size)
        self._offset += len(data)
        self.has_ended = not data
        return data

    def read_opening(self, patience: float) -> bytes:
        """As much as one read can hold, or what a pipe gives within `patience` of its first bytes."""
        opening = self.read(None)
        deadline = self.now + patience
        while opening and len(opening) < STEP and (data := self.read(deadline, STEP - len(opening))):
            opening += data
        return opening

    def _wait(self, deadline: float | None) -> bool:
        if select.select([self._file], [], [], 0)[0]:
            return True
        started = monotonic()
        patience = None if deadline is None else max(deadline - self.now, 0)
        is_ready = bool(select.select([self._file], [], [], patience)[0])
        self.now += monotonic() - started
        return is_ready

    def _show_progress(self) -> None:
        done = f"{self._offset / 1e6:,.0f} MB"
        if self.size:
            done += f" of {self.size / 1e6:,.0f} ({self._offset / self.size:.0%})"
        # A line that wrapped could not be erased.
        print(f"{_ERASE_LINE}{self._title[-24:]}: {done}", end="", file=sys.stderr, flush=True)
        self._shows_progress = True
        self._progress_due = monotonic() + _REDRAW

    def close(self) -> None:
        if self._shows_progress:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def _selectable(pipe: BinaryIO) -> BinaryIO:
    try:
        select.select([pipe], [], [], 0)
    except OSError:
        from ..system import through_a_socket

        return through_a_socket(pipe)
    return pipe
