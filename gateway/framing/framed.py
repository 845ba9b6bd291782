"""Drives any framer: splits a record off the input, has its text converted whole, and wraps it again.

A whole record is never held, and none of it leaves until all of it can. A bad frame stops the stream after
the records before it.
"""

from collections import deque

from ..budget import Reservation
from ..stream.stage import END, NO_HURRY, STALE, Stage, Urgency
from ..telemetry.stats import Reason, Stats
from .converter import DEAR, OVERHEAD, TURN, Converter, Work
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
        #: What the converter was last given text with. After any but END, it may be keeping some back.
        self._urgency = END
        self.kept_back = 0
        #: A record whose conversion takes several steps, and that conversion.
        self._job: tuple[Record, Work[list[bytes]]] | None = None
        #: The parts of its finished frame that have yet to leave.
        self._ready: deque[bytes] = deque()
        #: The size of the record that has been split off and has not left, or of those parts.
        self._under_way = 0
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
        if self._ready:
            self._take_ready(frames)
            self.more = True
        elif not self._stats.stopped:
            try:
                self.more = self._convert_records(frames, urgency)
            except FramingError as error:
                self._stats.stop(error.reason, str(error))
        self.kept_back = 0 if self._urgency is END else self._converter.pending
        self.held = len(self._buffer) + self.kept_back

        passing = self._under_way + self._converter.held + self._converter.remembered
        has_room = self._reservation.resize(self.held + self._framer.pending + passing, passing)
        if not has_room and not self._stats.stopped:
            self._stats.stop(Reason.LIMIT, "the process's buffers are full of unfinished messages")
        return b"".join(frames)

    @property
    def pending(self) -> int:
        return len(self._buffer) + self._framer.pending + self.kept_back + self._under_way

    def _convert_records(self, frames: list[bytes], urgency: Urgency) -> bool:
        """Add to `frames` for one turn. Returns False if it got as far as a record that is unfinished."""
        framer = self._framer
        converter = self._converter
        stats = self._stats
        work = 0
        while work < TURN and not stats.stopped:
            if self._job:
                work += self._advance(*self._job, frames)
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
            self._under_way = len(record.text)
            text = converter.convert(record, self._urgency)
            if not isinstance(text, bytes):
                self._job = (record, text)
                work += OVERHEAD
                continue
            if stats.stopped:
                frames.append(self._wrap_damaged(record, text))
                break
            frames.append(framer.wrap(record, text))
            self._under_way = 0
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
        record = self._framer.split_unfinished(self._buffer)
        if record is None and urgency is END:
            raise FramingError("the stream ends inside a frame, short of its length or its end mark")
        return record

    def _advance(self, record: Record, conversion: Work[list[bytes]], frames: list[bytes]) -> int:
        """Take one step of the job, and return its cost."""
        try:
            cost = next(conversion)
            # What a fault leaves to deliver must be ready in the turn in which the stream stops.
            while self._stats.stopped:
                next(conversion)
            return cost
        except StopIteration as finished:
            pieces: list[bytes] = finished.value
        self._job = None
        self._converter.held = 0
        if self._stats.stopped:
            frames.append(self._wrap_damaged(record, b"".join(pieces)))
            return TURN
        self._ready.extend(self._framer.wrap_pieces(record, pieces))
        self._under_way = sum(map(len, self._ready))
        self._take_ready(frames)
        return TURN if self._ready else OVERHEAD

    def _wrap_damaged(self, record: Record, text: bytes) -> bytes:
        """What does not leave of it stays `pending`, and so counts as undelivered."""
        frame = self._framer.wrap_damaged(record, text)
        self._under_way = max(self._under_way - len(frame), 0)
        return frame

    def _take_ready(self, frames: list[bytes]) -> None:
        goal = self._under_way - MAX_OUTPUT
        while self._ready and self._under_way > goal:
            frames.append(self._ready.popleft())
            self._under_way -= len(frames[-1])
