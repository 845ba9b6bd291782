"""Repair as a stage after decoding: which text is held, and where a long record is cut.

No repair changes the ASCII that begins a record, so that leaves at once, and only its last few characters
are kept as evidence. From the first other character, text is held until the record ends.
"""

from ..charsets import SingleByte
from ..charsets.ascii import ASCII_BYTES, first_high
from ..detection.records import ENDS_AS_LINE_FEEDS, RECORD_END, RECORD_ENDS, last_record_start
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
        output = self._take_ascii() + self._take_whole_records()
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

    def _take_ascii(self) -> bytes:
        size = len(self._text) if self._text.isascii() else first_high(self._text[:STEP])
        plain = self._text[:size]
        self._text = self._text[size:]
        return self._note_passed(plain)

    def _take_whole_records(self) -> bytes:
        """Deliver whole records, or a piece of one that is over the limit."""
        window = self._text[:MAX_HELD]
        if window[:1].isascii():
            return b""
        if size := self._as_lines(window).rfind(b"\n") + 1:
            return self._repair_records(window[:size])
        if len(window) == MAX_HELD:
            whole_characters = len(window.decode(errors="ignore").encode())
            return self._repair_piece(whole_characters, truncated=True)
        return b""

    def _take_unfinished_record(self, urgency: Urgency) -> bytes:
        if urgency is PAUSE and self._may_end_inside_character():
            return b""
        text = self._repair_piece(len(self._text), truncated=urgency is not END or self._stats.stopped)
        if urgency >= STALE:
            text += self._note_passed(self._text)
            self._text = b""
        return text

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

    def _repair_records(self, records: bytes) -> bytes:
        """Deliver `records`, which come next, or as many of them as one step can judge."""
        source = self._lead + records
        lines = self._as_lines(source).decode()
        pieces = []
        copied = len(self._lead)
        line_start = end_offset = judged = 0
        stop = len(source)
        for start, end in self._repairer.suspects(lines):
            line = lines[start:end]
            start_offset = end_offset + len(lines[line_start:start].encode())
            end_offset = start_offset + len(line.encode())
            line_start = end
            if repair := self._repairer.repair(line):
                self._counted = self._counted and start == 0
                self._count()
                pieces.append(source[copied:start_offset])
                pieces.append(repair.text.encode()[max(copied - start_offset, 0) :])
                copied = end_offset
            judged += len(line) + 16
            if judged >= JUDGED_IN_A_STEP and source[end_offset] in RECORD_ENDS:
                stop = end_offset + 1
                break
        pieces.append(source[copied:stop])
        self._text = self._text[stop - len(self._lead) :]
        self._lead = b""
        self._counted = False
        return b"".join(pieces)

    def _repair_piece(self, size: int, truncated: bool) -> bytes:
        """Deliver the next `size` bytes, which end no record, less the start of a misread character."""
        piece = self._text[:size]
        unfinished = b""
        line = (self._lead + piece).decode()
        if any(self._repairer.suspects(line)) and (repair := self._repairer.repair(line, truncated)):
            self._count()
            piece = repair.text[len(self._lead) :].encode()
            unfinished = repair.unfinished.encode()
        self._text = unfinished + self._text[size:]
        return self._note_passed(piece)

    def _count(self) -> None:
        if not self._counted:
            self._stats.note_repair()
        self._counted = True

    def _note_passed(self, text: bytes) -> bytes:
        """Note that `text` leaves, and return it."""
        lead = (self._lead + text[-LEAD:])[-LEAD:]
        if not lead.isascii():
            lead = lead[len(lead.rstrip(ASCII_BYTES)) :]
        self._lead = lead[last_record_start(lead) :]
        if self._counted and RECORD_END.search(text):
            self._counted = False
        return text
