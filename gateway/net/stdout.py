"""The upstream of a route that has none: whole records on standard output."""

import os
import re
from collections.abc import Callable
from time import monotonic

from ..budget import PROCESS as BUDGET
from ..budget import Holder, Reservation
from ..detection.records import RECORD_ENDS, last_record_start
from ..protocols.relay import UPSTREAM
from ..telemetry.errors import cause_of
from .endpoint import Endpoint, Owner
from .output import Writer

#: A longer line goes out in pieces. So does a long one that the process's budget has no room for.
MAX_LINE = 1 << 20
_CUT_SHORT = "\ufffd".encode()
#: What a host's lines end in. In UTF-8 it is as long as CRLF.
_NEL = "\x85".encode()

_CONTROLS = re.compile(
    r"""
      [\x00-\x08\x0b\x0c\x0e-\x1f]      # C0 controls, but for tab and the line ends
    | [\x7f-\x9f]                       # DEL and the C1 controls
    | [\u202a-\u202e\u2066-\u2069]      # controls that change the direction of text
    | \r (?!\n)                         # a lone CR, which would overwrite its line
    """,
    re.VERBOSE,
)


def shown_safely(text: str) -> str:
    """With the characters that a terminal would obey written as escapes."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class Stdout:
    def __init__(self, on_failure: Callable[[str], None], on_written: Callable[[], None]) -> None:
        self.writer = Writer(1, self._wake)
        #: Endpoints that wait for the writer to catch up.
        self.waiting: list[StdoutEndpoint] = []
        self._on_failure = on_failure
        self._on_written = on_written
        self._terminal = os.isatty(1)
        #: Whoever wrote last, if that left a line unfinished.
        self.in_mid_line: object = None

    def write(self, author: object, data: bytes) -> None:
        if self.in_mid_line not in (None, author):
            data = b"\n" + data
        self.in_mid_line = None if data.endswith(b"\n") else author
        if self._terminal:
            # What is passed on untouched, such as a tunnel or a binary length, need not be UTF-8.
            data = shown_safely(data.decode(errors="backslashreplace")).encode()
        self.writer.write(data)

    def _wake(self) -> None:
        if self.writer.error:
            return self._on_failure(f"cannot write to stdout: {cause_of(self.writer.error)}")
        waiting, self.waiting = self.waiting, []
        for endpoint in waiting:
            endpoint.resume()
        self._on_written()


class StdoutEndpoint(Endpoint):
    """It never has a socket, so it has no input and no peer that could stall."""

    def __init__(self, owner: Owner, stdout: Stdout, holder: Holder, is_whole: Callable[[], bool]) -> None:
        """`is_whole` says whether all that it has been sent is whole records, however they end."""
        super().__init__(owner, UPSTREAM)
        self._holder = holder
        self._stdout = stdout
        self._is_whole = is_whole
        #: Part of a long record has left.
        self._is_in_record = False
        #: An unfinished line. While the writer is full, whole lines may wait before it.
        self._line = bytearray()
        #: How much of that is known to hold no line's end.
        self._searched = 0
        self._reservation = Reservation(is_optional=True)
        #: Once finished: how much the writer must have written for this connection's last line to be out.
        self._written_at: int | None = None

    def send(self, data: bytes) -> None:
        self._line += data
        if self._stdout.writer.full:
            # The bytes stay here, where they count as this connection's.
            self.blocked = True
            self._stdout.waiting.append(self)
        else:
            self._emit_whole_lines()

    def buffered(self) -> int:
        return len(self._line) - self._searched

    def in_flight(self) -> int:
        """Once finished, and at most, since the lines of others may stand before its own."""
        return max((self._written_at or 0) - self._stdout.writer.written, 0)

    def finish(self) -> None:
        """The client's connection is closed only once its lines are out, so a clean end is a receipt."""
        self._end_line()
        self._stdout.writer.write(b"")
        self._written_at = self._stdout.writer.accepted
        self._stdout.waiting.append(self)

    def reset(self) -> None:
        # A relay marks a cut itself, but it is not asked for that while the writer is full.
        self.drop(cleanly=not self.blocked or self._is_whole())

    def drop(self, cleanly: bool = False) -> None:
        self._end_line(b"" if cleanly else _CUT_SHORT)
        self.done = True
        self.blocked = True

    def resume(self) -> None:
        writer = self._stdout.writer
        if self.done:
            return
        must_wait = writer.full if self._written_at is None else writer.written < self._written_at
        if must_wait:
            self._stdout.waiting.append(self)
            return
        self.blocked = False
        if self._written_at is None:
            self._emit_whole_lines()
        else:
            self.done = True
            self.owner.ended(self.side, None)
        self.owner.active = monotonic()
        self.owner.advance(self.owner.active)

    def _emit_whole_lines(self) -> None:
        new = bytes(self._line[self._searched :])
        end = len(new) if self._is_whole() else last_record_start(new.replace(_NEL, b"\r\n"))
        if end or self._is_whole():
            self._emit(self._searched + end)
            self._is_in_record = False
        BUDGET.current = self._holder
        if len(self._line) > MAX_LINE or not self._reservation.resize(len(self._line)):
            self._emit(len(self._line))
            self._is_in_record = True
            self._reservation.resize(0)
        self._searched = len(self._line)

    def _end_line(self, mark: bytes = b"") -> None:
        in_mid_line = not self._line.endswith(b"\n") if self._line else self._stdout.in_mid_line is self
        if in_mid_line:
            is_in_record = self._line[-1] not in RECORD_ENDS if self._line else self._is_in_record
            self._line += (mark if is_in_record else b"") + b"\n"
        self._emit(len(self._line))
        self._searched = 0
        self._reservation.resize(0)

    def _emit(self, count: int) -> None:
        if count:
            self._stdout.write(self, bytes(self._line[:count]))
            del self._line[:count]
