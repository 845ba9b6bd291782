"""Repair as a stage after decoding: which text is held, and where a long record is cut.

No repair changes the ASCII that begins a record, so that leaves at once, and only its last few characters
are kept as evidence. From the first other character, text is held until the record ends.
"""

from ..charsets import SingleByte
from ..charsets.ascii import ASCII_BYTES, first_high
from ..detection.records import ENDS_AS_LINE_FEEDS, RECORD_ENDS, last_record_start
from ..repair.repairer import LEAD, Repairer
from ..telemetry.stats import Stats
from .stage import END, MAX_HELD, NO_HURRY, PAUSE, STALE, STEP, Stage, Urgency, Wrapper

#: One step asks the model about this many characters at most, or about one record.
JUDGED_IN_A_STEP = 512

#: NEL ends a line in EBCDIC, and is a misread ellipsis anywhere else.
_NEXT_LINE = "\x85"
_LONGEST_CHARACTER = 4


class Repairing(Wrapper):
    def __init__(self, inner: Stage, repairer: Repairer, stats: Stats) -> None:
        super().__init__(inner)
        self._repairer = repairer
        self._stats = stats
        #: The UTF-8 that has not left yet, and the input that it stands for.
        self._text = b""
        self._source_size = 0
        #: The ASCII that left just before it, in the same record.
        self._lead = b""
        #: An earlier piece of this record was repaired, and that has been counted.
        self._counted = False

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        inner = self.inner
        is_behind = not data and self._has_whole_records()
        if not is_behind:
            unconverted = inner.pending + len(data)
            self._text += inner.feed(data, urgency)
            self._source_size += unconverted - inner.pending
        ascii_size = len(self._text) if self._text.isascii() else first_high(self._text[:STEP])
        output = self._take(ascii_size) + self._take_whole_records()
        self.more = is_behind or inner.more or self._has_whole_records() or bool(output and self._text)
        if urgency and self._text and not self.more:
            output += self._take_unfinished_record(urgency)
        if not self._text:
            # Repair leaves no exact places in a text, so its input is pending until all of it has left.
            self._source_size = 0
            if urgency is END and not self.more:
                self._lead = b""
                self._counted = False
        self.held = inner.held + (
            min(self._source_size, _LONGEST_CHARACTER * len(self._text)) or len(self._text)
        )
        return output

    @property
    def pending(self) -> int:
        return self.inner.pending + self._source_size

    @property
    def has_changed(self) -> bool:
        return self._stats.repairs > 0 or self.inner.has_changed

    def _has_whole_records(self) -> bool:
        return len(self._text) >= MAX_HELD or b"\n" in self._as_lines(self._text)

    def _take_whole_records(self) -> bytes:
        """Deliver whole records, or a piece of one that is over the limit."""
        window = self._text[:MAX_HELD]
        if window[:1].isascii():
            return b""
        if size := self._as_lines(window).rfind(b"\n") + 1:
            return self._repair_records(size)
        if len(window) == MAX_HELD:
            whole_characters = len(window.decode(errors="ignore").encode())
            return self._repair_piece(whole_characters, truncated=True)
        return b""

    def _take_unfinished_record(self, urgency: Urgency) -> bytes:
        if urgency is PAUSE and self._may_end_inside_character():
            return b""
        text = self._repair_piece(len(self._text), truncated=urgency is not END or self._stats.stopped)
        return text + self._take(len(self._text)) if urgency >= STALE else text

    def _may_end_inside_character(self) -> bool:
        """In the charset that the text arrives in, or in the one that it was in before it was misread."""
        record = (self._lead + self._text).decode()
        return bool(self.inner.held) or (not record[-1].isascii() and any(self._repairer.suspects(record)))

    def _as_lines(self, text: bytes) -> bytes:
        """The repairer works on lines. This has a line feed for each record end, and keeps the offsets."""
        charset = self._stats.charset
        if isinstance(charset, SingleByte) and not charset.ascii_compatible:
            text = text.replace(_NEXT_LINE.encode(), b"\n\n")
        return text.translate(ENDS_AS_LINE_FEEDS)

    def _repair_records(self, size: int) -> bytes:
        """Deliver the next `size` bytes, which are whole records, or as many as one step can judge."""
        lines = self._as_lines(self._lead + self._text[:size]).decode()
        beyond = len(self._text) - size
        output = b""
        at = len(self._lead)
        judged = 0
        for start, end in self._repairer.suspects(lines):
            output += self._take(len(lines[at:start].encode()))
            output += self._repair_piece(len(lines[max(at, start) : end].encode()), truncated=False)
            at = end
            judged += end - start + 16
            if judged >= JUDGED_IN_A_STEP and self._text[0] in RECORD_ENDS:
                return output + self._take(1)
        return output + self._take(len(self._text) - beyond)

    def _repair_piece(self, size: int, truncated: bool) -> bytes:
        """Deliver the next `size` bytes, which end no record, less the start of a misread character."""
        repair = self._repairer.repair((self._lead + self._text[:size]).decode(), truncated)
        if repair is None:
            return self._take(size)
        if not self._counted:
            self._stats.note_repair()
        self._counted = True
        output = self._take(size, repair.text[len(self._lead) :].encode())
        self._text = repair.unfinished.encode() + self._text
        return output

    def _take(self, size: int, repaired: bytes | None = None) -> bytes:
        """Deliver the next `size` bytes as they are, or as they have been `repaired`."""
        if not size:
            return b""
        text = self._text[:size] if repaired is None else repaired
        self._text = self._text[size:]
        lead = (self._lead + text[-LEAD:])[-LEAD:]
        if not lead.isascii():
            lead = lead[len(lead.rstrip(ASCII_BYTES)) :]
        self._lead = lead[last_record_start(lead) :]
        if self._counted and b"\n" in self._as_lines(text):
            self._counted = False
        return text
