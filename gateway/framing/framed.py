"""Drives any framer: splits a record off the input, has its text converted whole, and wraps it again.

A whole record is never held, and none of it leaves until all of it can. A bad frame stops the stream after
the records before it.
"""

from collections import deque
from collections.abc import Iterator

from ..budget import Reservation
from ..stream.stage import END, NO_HURRY, OVERDUE, STALE, Stage, Urgency
from ..telemetry.stats import Reason
from .converter import Converter
from .framer import Framer, FramingError, Passage, Record
from .text import Plain

#: Output is joined up to this size, so a frame that is no larger leaves in one piece.
MAX_OUTPUT = 1 << 20
#: Costs are in bytes of sound text in a named charset. This much work takes a few milliseconds at most.
TURN = 1 << 16
#: How many times dearer a step is when it needs a verdict, meets damage, or is decoded in Python.
DEAR = 32
#: What a step costs, whatever its size.
OVERHEAD = 128
#: So few bytes may be no start of a record at all, but an ACK or an `OK` whose sender now waits in turn.
MAX_ANSWER = 64
_STALLED = "a few bytes wait for the rest of their record; an answer that lacks the framing never gets it"


class Framed(Stage):
    def __init__(self, framer: Framer, converter: Converter, plain: Plain) -> None:
        """`plain` is `converter`, or what that leaves plain text to."""
        super().__init__()
        framer.serve(plain)
        self._framer = framer
        self._converter = converter
        self._plain = plain
        #: How many it has split off.
        self.records = 0
        self._stats = converter.stats
        self._buffer = bytearray()
        #: What the converter was last given text with. After any but END, it may be keeping some back.
        self._urgency = END
        self._kept_back = 0
        #: The record that is being converted, that conversion, and the pieces that it has given.
        self._job: tuple[Record, Iterator[bytes], list[bytes]] | None = None
        self._converted = 0
        #: The parts of a very long frame that have yet to leave.
        self._ready: deque[bytes] = deque()
        #: The size of the record that has been split off and has not left, or of those parts.
        self._under_way = 0
        self._reservation = Reservation()

    @property
    def is_converting(self) -> bool:
        """Whether its converter is in the middle of a record."""
        return bool(self._job or self._kept_back)

    @property
    def is_in_record(self) -> bool:
        return self._framer.is_in_record

    def take_charsets_of(self, other: "Framed") -> None:
        """After a reload, unless it `is_converting`: from the next record on, convert as `other` would."""
        self._converter = other._converter
        self._framer.serve(other._plain)

    def close(self) -> None:
        self._buffer.clear()
        self._reservation.resize(0)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        buffer = self._buffer
        converter = self._converter
        buffer += data
        frames: list[bytes] = []
        try:
            self.more = self._take_ready(frames) if self._ready else self._convert_records(frames, urgency)
        except FramingError as error:
            self._stats.stop(error.reason, str(error))
            self.more = False
        self.held = self._kept_back = 0 if self._urgency is END else converter.pending
        if buffer and (len(buffer) <= MAX_ANSWER or self._framer.heeds_a_pause(buffer)):
            self.held += len(buffer)

        passing = self._under_way + converter.remembered
        if self._job:  # What a converter gathers is mostly what it then gives.
            passing += max(self._converted, converter.gathered)
        has_room = self._reservation.resize(len(buffer) + self._kept_back + passing, passing)
        if not has_room and not self._stats.stopped:
            self._stats.stop(Reason.LIMIT, "the process's buffers are full of unfinished messages")
        return b"".join(frames)

    @property
    def pending(self) -> int:
        return len(self._buffer) + self._kept_back + self._under_way

    def _convert_records(self, frames: list[bytes], urgency: Urgency) -> bool:
        """Add to `frames` for one turn. Returns whether there is more to do."""
        framer = self._framer
        converter = self._converter
        stats = self._stats
        faults = stats.invalid + stats.unencodable
        work = 0
        while work < TURN and not stats.stopped:
            if self._job:
                record, conversion, pieces = self._job
            else:
                whole = framer.split(self._buffer) if self._buffer else None
                found = whole or (self._split_unfinished(urgency) if urgency >= framer.patience else None)
                if found is None:
                    return False
                if isinstance(found, Passage):
                    if found.warning:
                        stats.warn(found.warning)
                    frames.append(found.data)
                    work += OVERHEAD + len(found.data)
                    continue
                record = found
                self.records += 1
                self._urgency = END if whole else urgency
                self._under_way = len(record.text)
                self._converted = converter.gathered = 0
                conversion = iter(converter.convert(record, self._urgency))
                pieces = []

            for piece in conversion:
                pieces.append(piece)
                size = len(piece)
                self._converted += size
                is_sound = stats.invalid + stats.unencodable == faults
                is_cheap = is_sound and (converter.is_cheap or piece.isascii())
                work += (OVERHEAD + size) * (1 if is_cheap else DEAR)
                if record.text and not piece:  # It was spent on a verdict or a search.
                    work += TURN // 4
                # What a fault leaves to deliver must be ready in the turn in which the stream stops.
                if work >= TURN and not stats.stopped:
                    self._job = (record, conversion, pieces)
                    return True
            self._job = None

            if stats.stopped:  # What does not leave stays `pending`, and so counts as undelivered.
                frames.append(framer.wrap_damaged(record, b"".join(pieces)))
                self._under_way = max(self._under_way - len(frames[-1]), 0)
            elif self._converted > MAX_OUTPUT:
                self._ready.extend(framer.wrap_pieces(record, pieces))
                self._under_way = sum(map(len, self._ready))
                return self._take_ready(frames)
            else:
                frames.append(framer.wrap(record, b"".join(pieces)))
                self._under_way = 0
        return not stats.stopped

    def _split_unfinished(self, urgency: Urgency) -> Record | Passage | None:
        """What can be delivered of the input's end, now that its sender has stopped."""
        is_overdue = urgency > self._urgency and self._converter.pending
        if not (self._buffer or is_overdue):
            return None
        framer = self._framer
        record = framer.split_unfinished(self._buffer) if framer.heeds_a_pause(self._buffer) else None
        if record is None and urgency is END:
            raise FramingError("the stream ends inside a frame, short of its length or its end mark")
        if record is None and urgency in (STALE, OVERDUE) and len(self._buffer) <= MAX_ANSWER:
            self._stats.inform(_STALLED)
        return record

    def _take_ready(self, frames: list[bytes]) -> bool:
        goal = self._under_way - MAX_OUTPUT
        while self._ready and self._under_way > goal:
            frames.append(self._ready.popleft())
            self._under_way -= len(frames[-1])
        return True
