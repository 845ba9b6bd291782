"""Records that end at a mark, and may start at one and have a check byte.

    text END
    START text END [check]          02 D6 D0 03 05   becomes   02 E4 B8 AD 03 F2

The check covers what follows START, up to and including END. With a START, the bytes between records
(ACK, NAK, ENQ) are no text, and pass at once. HL7's MLLP is this framing, with the marks 0B and 1C 0D.

The byte of a mark such as `|` can also be half a character, as in Shift_JIS's ポ, 83 7C. There it is text.
"""

import copy
import re
from collections.abc import Callable
from typing import TypeAlias

from ..charsets import (
    ISO_2022_JP,
    ISO_2022_JP_1,
    UTF_8,
    Charset,
    Decoder,
    Faults,
    MultiByte,
    SingleByte,
    Unicode,
)
from ..charsets.ascii import ESCAPE, is_valid_utf8
from ..guard.checksums import sum_check, xor_check
from ..stream.jis import find_switch
from ..telemetry.stats import Reason
from .framer import MAX_RECORD, Framer, FramingError, Passage, Record, take
from .text import Plain, RecordReader

#: Gives the check byte for the bytes that it covers.
Check: TypeAlias = Callable[[bytes | bytearray], int]
CHECKS: dict[str, Check] = {"xor": xor_check, "sum": sum_check}

#: What it counts for a charset, in nats, that the sender has used it so far. In 4,000 streams of real
#: words, 50 had a mark misjudged with no such weight, 8 at 9 nats, and 3 at 15, each in its first record.
_HABIT = 15.0
_WRONG_CHECK = "a record's check byte is wrong, so the record passes unconverted"
_UNNAMED_CHECK = "records have a check byte, which stays as it was; add check=xor or check=sum to --framing"
_OUTSIDE_A_RECORD = "text outside any {} passes unconverted; each needs {} before it and {} after"
#: A byte outside ASCII, or what may be ISO-2022-JP's switch to kanji.
_LEGACY_TEXT = re.compile(rb"[\x80-\xff]|\x1b(?:\$|\Z)")


class DelimitedFramer(Framer):
    #: What the log calls one of its records.
    noun = "record"

    def __init__(self, start: bytes, end: bytes, check: Check | None = None, limit: int = MAX_RECORD) -> None:
        self._start = start
        self._end = end
        self._check = check
        self._limit = limit
        self._tail_size = len(end) + (1 if check else 0)
        #: The start mark, less any beginning of it that has been passed on because nothing followed.
        self._due = start
        #: How much of the current record's text is known to hold no end mark.
        self._searched = 0
        #: The true checks of the latest records, where none was named. A single one may be an ACK.
        self._unnamed_checks: frozenset[int] = frozenset()

    def split(self, buffer: bytearray) -> Record | Passage | None:
        head = self._due
        if not buffer.startswith(head):
            return self._split_between_records(buffer)
        end = self._find_end(buffer, len(head) + self._searched)
        if end < 0:
            end = len(buffer) - len(self._end) + 1
        if end - len(head) > self._limit:
            raise FramingError(f"a record is over the limit of {self._limit >> 20} MiB", Reason.LIMIT)
        size = end + self._tail_size
        if size > len(buffer):
            self._searched = max(end - len(head), self._searched)
            return None

        self._due = self._start
        self._searched = 0
        text = memoryview(buffer)[len(head) : end].tobytes()  # A slice would be one more copy of megabytes.
        if self._check and self._check(text + self._end) != buffer[size - 1]:
            # A sender that gives a record up starts again, and its receiver reads on from the last start.
            restart = buffer.rfind(self._start, len(head), end)
            return Passage(take(buffer, size if restart < 0 else restart), _WRONG_CHECK)
        mark = self._end_mark(buffer, end)
        del buffer[: end + len(mark) + bool(self._check)]
        if self._start and not self._check and buffer and buffer[0] not in self._start + b"\r\n":
            is_checked = any(check(text + mark) == buffer[0] for check in CHECKS.values())
            self._unnamed_checks = self._unnamed_checks | {buffer[0]} if is_checked else frozenset()
        return Record(text, head, mark)

    def _find_end(self, buffer: bytearray, start: int) -> int:
        return buffer.find(self._end, start)

    def _end_mark(self, buffer: bytearray, end: int) -> bytes:
        return self._end

    def _split_between_records(self, buffer: bytearray) -> Record | Passage | None:
        if self._due.startswith(buffer):
            return None
        if self._due != self._start:
            self._due = self._start
            return self.split(buffer)
        size = buffer.find(self._start)
        if size < 0:
            size = len(buffer) - _begun_at_end(buffer, self._start)
        between = take(buffer, size)
        if len(self._unnamed_checks) > 1:
            return Passage(between, _UNNAMED_CHECK)
        if _LEGACY_TEXT.search(between):
            marks = (mark.hex(" ").upper() for mark in (self._start, self._end))
            return Passage(between, _OUTSIDE_A_RECORD.format(self.noun, *marks))
        return Passage(between)

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        return not buffer.startswith(self._due)

    def split_unfinished(self, buffer: bytearray) -> Record | Passage | None:
        """What looked like the beginning of a start mark may be an answer of its own, such as DLE."""
        self._due = self._due.removeprefix(buffer)
        return Passage(take(buffer, len(buffer)))

    def wrap(self, record: Record, text: bytes) -> bytes:
        if self._holds_its_end(text):
            raise FramingError("a record would contain its own end mark once converted")
        checked = text + record.tail
        if self._check:
            checked += bytes([self._check(checked)])
        return record.head + checked

    def wrap_pieces(self, record: Record, pieces: list[bytes]) -> list[bytes]:
        if self._check or any(self._end[0] in piece for piece in pieces):
            return super().wrap_pieces(record, pieces)
        return [record.head, *pieces, record.tail]

    def _holds_its_end(self, text: bytes) -> bool:
        return self._end in text + self._end[:-1]


class PrintableEndFramer(DelimitedFramer):
    """For an end mark whose first byte can be part of a character, which no control or space can."""

    _plain: Plain = None
    #: It follows the text of the current record, once the charset of that is known.
    _decoder: Decoder | None = None

    def serve(self, plain: Plain) -> None:
        self._plain = plain
        self._decoder = None

    def _find_end(self, buffer: bytearray, start: int) -> int:
        reader = self._plain
        if not isinstance(reader, RecordReader):  # In UTF-8, no character has a byte of ASCII.
            return buffer.find(self._end, start)
        text_start = len(self._due)
        while (end := buffer.find(self._end, start)) >= 0:
            if self._decoder is None and (
                charset := reader.decoding.charset or self._guess(bytes(buffer[text_start:end]), reader)
            ):
                self._decoder = charset.decoder(Faults())
                self._decoder.position = text_start
            if not (self._decoder and _is_inside_a_character(self._decoder, buffer, end)):
                self._decoder = None
                break
            start = end + 1
            self._searched = start - text_start
        return end

    def _guess(self, text: bytes, reader: RecordReader) -> Charset | None:
        from ..detection.ranking import rank  # A route with a named charset never loads the model.

        candidates = reader.decoding.candidates
        switch = ESCAPE in text and find_switch(text, len(text), labelled=False)
        if switch and switch[1] and ISO_2022_JP in (candidates or [ISO_2022_JP]):
            return ISO_2022_JP_1
        if text[-1:].isascii() or is_valid_utf8(text):
            return None
        usual = reader.reply_charset
        if isinstance(usual, MultiByte) and not usual.count_faults(text, truncated=True):
            return usual
        prior = {usual: -_HABIT} if usual and usual is not UTF_8 else None
        languages = reader.decoding.languages
        best = rank(text + self._end[:1], candidates, opening=False, prior=prior, languages=languages)[0]
        return best.charset if best.confidence > 0.5 else None

    def _holds_its_end(self, text: bytes) -> bool:
        marked = text + self._end
        at = marked.find(self._end)
        target = self._plain.target() if self._plain and at < len(text) else None
        decoder = target and target.decoder(Faults())
        while decoder and at < len(text) and _is_inside_a_character(decoder, text, at):
            at = marked.find(self._end, at + 1)
        return at < len(text)


def _is_inside_a_character(decoder: Decoder, data: bytes | bytearray, at: int) -> bool:
    """Whether the byte `at` is part of a longer character. `decoder` may have had some of `data`."""
    if isinstance(decoder.charset, SingleByte | Unicode):
        return False
    decoder.decode(bytes(data[decoder.position + len(decoder.pending) : at]))
    trial = copy.copy(decoder)
    trial.faults = Faults()
    trial.decode(bytes(data[at : at + 1]))
    return not trial.faults.invalid and bool(decoder.pending or (trial.pending and trial.charset.stateful))


def _begun_at_end(buffer: bytearray, mark: bytes) -> int:
    """How many of the last bytes could be the beginning of `mark`."""
    for size in range(len(mark) - 1, 0, -1):
        if buffer.endswith(mark[:size]):
            return size
    return 0
