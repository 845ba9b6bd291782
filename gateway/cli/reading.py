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


def open_input(name: str) -> BinaryIO:
    """`-` is standard input."""
    return open(0 if name == "-" else name, "rb", buffering=0, closefd=name != "-")


def shown_name(name: str) -> str:
    return "stdin" if name == "-" else printable(name)


class Source:
    """Its clock runs only while the input is silent, so a file converts the same on any machine."""

    def __init__(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        #: The size of a regular file. A pipe has none.
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self._file = _selectable(file) if self.size is None else file
        self.offset = 0
        self.now = 0.0
        self.has_ended = False

    def read(self, deadline: float | None, size: int = STEP) -> bytes:
        """The next bytes. There are none at the end, or if `deadline` comes first."""
        if self.size is None and not self._wait(deadline):
            return b""
        data = self._file.read(size)
        self.offset += len(data)
        self.has_ended = not data
        return data

    def read_opening(self, patience: float) -> bytes:
        """As much as one read can hold, or what a pipe gives within `patience` of its first bytes."""
        opening = self.read(None)
        deadline = self.now + patience
        while len(opening) < STEP and not self.has_ended:
            data = self.read(deadline, STEP - len(opening))
            if not data:
                break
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


def _selectable(pipe: BinaryIO) -> BinaryIO:
    try:
        select.select([pipe], [], [], 0)
    except OSError:
        from ..system import through_a_socket

        return through_a_socket(pipe)
    return pipe


class Progress:
    """One line on standard error, which is erased when the work is done."""

    def __init__(self, name: str, source: Source, is_wanted: bool) -> None:
        self._name = name
        self._source = source
        self._is_wanted = is_wanted
        self._due = monotonic() + _LONG_WORK
        self._is_shown = False

    def update(self) -> None:
        if not self._is_wanted or monotonic() < self._due:
            return
        source = self._source
        done = f"{source.offset / 1e6:,.0f} MB"
        if source.size:
            done += f" of {source.size / 1e6:,.0f} ({source.offset / source.size:.0%})"
        # A line that wrapped could not be erased.
        print(f"{_ERASE_LINE}{self._name[-24:]}: {done}", end="", file=sys.stderr, flush=True)
        self._is_shown = True
        self._due = monotonic() + _REDRAW

    def erase(self) -> None:
        if self._is_shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
