"""Drives any framer: splits a record off the input, has its text converted whole, and wraps it again.

A whole record is never held, and none of it leaves until all of it can. A bad frame stops the stream after
the records before it.
"""

from collections import deque

from ..budget import Reservation
from ..stream.stage import ABORT, END, NO_HURRY, STALE, Stage, Urgency
from ..telemetry.stats import Reason, Stats
from .converter import DEAR, OVERHEAD, PIECE, TURN, Converter, Work
from .framer import Framer, FramingError, Passage, Record

#: Output is joined up to this size, so a frame that is no larger leaves in one piece.
MAX_OUTPUT = 1 << 20


class Framed(Stage):
    def __init__(self, framer: Framer, converter: Converter, stats: Stats) -> None:
        super().__init__()
        self._framer = framer
        self._converter = converter
        #: How many it has split off.
        self.records = 0
        self._stats = stats
        self._buffer = bytearray()
        #: The size of the unfinished record that was thrown away when the input was cut short.
        self._cut_off = 0
        #: What the converter was last given text with. After any but END, it may be keeping some back.
        self._urgency = END
        self.kept_back = 0
        #: The conversion of a record that takes several steps, and the size of that record.
        self._job: Work[list[bytes]] | None = None
        self._job_size = 0
        #: The parts of a finished frame that have yet to leave, and their size.
        self._ready: deque[bytes] = deque()
        self._ready_size = 0
        self._reservation = Reservation()

    def take_charsets_of(self, other: "Framed") -> None:
        """After a reload: from the next record on, convert as `other` would. Nothing may be `kept_back`."""
        self._converter = other._converter
        self._framer.take_charsets_of(other._framer)

    def close(self) -> None:
        self._buffer.clear()
        self._reservation.resize(0)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._buffer += data
        frames: list[bytes] = []
        self.more = False
        if not self._stats.stopped:
            try:
                self.more = bool(self._ready) or self._convert_records(frames, urgency)
            except FramingError as error:
                self._stats.stop(error.reason, str(error))
        if self._ready:
            self._take_ready(frames)
            self.more = True
        self.kept_back = 0 if self._urgency is END else self._converter.pending
        self.held = len(self._buffer) + self.kept_back

        waiting = self.held + self._framer.pending + self._job_size
        made = self._converter.held + self._converter.remembered + self._ready_size
        has_room = self._reservation.resize(waiting + made, passing=self._job_size + made)
        if not has_room and not self._stats.stopped:
            self._stats.stop(Reason.LIMIT, "the process's buffers are full of unfinished messages")
        return b"".join(frames)

    @property
    def pending(self) -> int:
        unconverted = len(self._buffer) + self._framer.pending + self.kept_back
        return unconverted + self._job_size + self._ready_size + self._cut_off

    def _convert_records(self, frames: list[bytes], urgency: Urgency) -> bool:
        """Add to `frames` for one turn. Returns False if it got as far as a record that is unfinished."""
        framer = self._framer
        converter = self._converter
        stats = self._stats
        work = 0
        while work < TURN and not stats.stopped:
            if self._job:
                work += self._advance(self._job, frames)
                continue
            record = framer.split(self._buffer) if self._buffer else None
            is_whole = record is not None
            if record is None:
                record = self._split_unfinished(urgency)
                if record is None:
                    return False
            if isinstance(record, Passage):
                if record.warning:
                    stats.warn(record.warning)
                frames.append(record.data)
                work += OVERHEAD + len(record.data)
                continue

            self.records += 1
            faults = stats.invalid + stats.unencodable
            self._urgency = END if is_whole else urgency
            text = converter.convert(record, self._urgency)
            if not isinstance(text, bytes):
                self._job = self._frame_in_steps(record, text)
                self._job_size = len(record.text)
                work += OVERHEAD
                continue
            frames.append(framer.wrap_damaged(record, text) if stats.stopped else framer.wrap(record, text))
            is_cheap = stats.invalid + stats.unencodable == faults and (converter.is_cheap or text.isascii())
            work += (len(record.text) + OVERHEAD) * (1 if is_cheap else DEAR)
        return True

    def _split_unfinished(self, urgency: Urgency) -> Record | Passage | None:
        """What can be delivered of the input's end, if its sender has stopped."""
        if urgency < STALE:
            return None
        is_overdue = urgency > self._urgency and self._converter.pending
        if not (self._buffer or self._framer.pending or is_overdue):
            return None
        if record := self._framer.split_unfinished(self._buffer):
            return record
        if urgency is END:
            raise FramingError("the stream ends inside a frame, short of its length or its end mark")
        if urgency is ABORT:
            self._cut_off += len(self._buffer)
            self._buffer.clear()
        return None

    def _frame_in_steps(self, record: Record, conversion: Work[list[bytes]]) -> Work[list[bytes]]:
        pieces = yield from conversion
        if self._stats.stopped:
            return [self._framer.wrap_damaged(record, b"".join(pieces))]
        if len(record.text) <= PIECE:
            return [self._framer.wrap(record, b"".join(pieces))]
        parts = []
        for part in self._framer.wrap_in_steps(record, pieces):
            parts.append(part)
            yield len(part)
        return parts

    def _advance(self, job: Work[list[bytes]], frames: list[bytes]) -> int:
        """Take one step of the job, and return its cost."""
        try:
            cost = next(job)
            # What a fault leaves to deliver must be ready in the turn in which the stream stops.
            while self._stats.stopped:
                next(job)
        except StopIteration as finished:
            parts: list[bytes] = finished.value
        else:
            return cost
        self._job = None
        self._job_size = 0
        self._converter.held = 0
        size = sum(map(len, parts))
        if size <= MAX_OUTPUT:
            frames += parts
            return OVERHEAD
        self._ready.extend(parts)
        self._ready_size = size
        return TURN

    def _take_ready(self, frames: list[bytes]) -> None:
        goal = self._ready_size - MAX_OUTPUT
        while self._ready and self._ready_size > goal:
            frames.append(self._ready.popleft())
            self._ready_size -= len(frames[-1])
