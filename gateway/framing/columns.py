"""The converters for fixed-width records, which keep each column at its offset.

Each column is converted alone. A sender that cuts a name to fit may cut a character in half, and that
must not swallow the first byte of the next column.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from ..charsets import UTF_8, Charset, SingleByte
from ..charsets.ascii import is_valid_utf8
from ..stream.encoding import EncodeBack
from ..stream.readers import to_utf8
from ..stream.stage import END, Urgency, steps
from ..telemetry.stats import Reason, Stats
from .converter import PIECE, Converter, Work, is_quick
from .framer import FramingError, Record, cut
from .text import RecordReader, RecordWriter

_PADDING = re.compile(rb"  +")


class ColumnReader(Converter):
    """From columns of so many bytes to columns of as many characters."""

    def __init__(self, widths: tuple[int, ...], reader: RecordReader) -> None:
        super().__init__(reader.stats)
        self._bounds = list(pairwise(accumulate(widths, initial=0)))
        self._reader = reader
        self._stage = reader.route
        self.is_cheap = reader.is_cheap
        #: One column is too little evidence, so the whole record is first read for its verdict alone.
        #: That reading has stats of its own, or each fault would count twice.
        self._judged = Stats()
        self._judge = to_utf8(replace(reader.decoding, repair=None), self._judged, reader.history)
        reader.route = self._judge  # Replies follow its verdicts.

    def convert(self, record: Record, urgency: Urgency) -> Iterator[bytes]:
        sources = [record.text[start:end] for start, end in self._bounds]
        charset = self._reader.decoding.charset or (yield from self._detect(sources))
        if charset is not self._stage.charset:
            self._stage = self._reader.named(charset)
        for number, source in enumerate(sources, 1):
            width = len(source)
            column = b"".join((yield from self.gather(steps(self._stage, source, END, PIECE))))
            if self.stats.stopped:
                return
            # Text can have more characters than bytes, under `--table` or `--on-invalid escape`.
            value, padding = _unpadded(column.decode())
            if len(value) > width:
                raise _overflow(number, f"{width} characters")
            yield value.ljust(width, padding).encode()

    def _detect(self, columns: list[bytes]) -> Work[Charset]:
        text = _evidence(columns, self.stats.charset or self._judge.reply_charset)
        judged = self._judged
        judged.charset = None
        uncertain = judged.uncertain
        yield from self.gather(steps(self._judge, _PADDING.sub(b" ", text), END, PIECE))
        if judged.uncertain > uncertain:
            self.stats.note_uncertain()
        if judged.charset and judged.charset is not self.stats.charset:
            self.stats.note_verdict(judged.charset, judged.confidence or 1.0)
        return judged.charset or self._judge.charset or UTF_8


class ColumnWriter(Converter):
    """From columns of so many characters to columns of as many bytes."""

    def __init__(self, widths: tuple[int, ...], plain: RecordWriter) -> None:
        super().__init__(plain.stats)
        self._widths = widths
        self._target = plain.target
        self._stage: EncodeBack | None = None

    def convert(self, record: Record, urgency: Urgency) -> Iterator[bytes]:
        charset = self._target()
        if charset is None:  # The legacy side has yet to show its charset.
            yield record.text
            return
        if self._stage is None or self._stage.legacy_charset is not charset:
            self._stage = EncodeBack(charset, self.stats, compose=True)
            self._paddings = {each: charset.encode(each) for each in " \0"}
            self.is_cheap = is_quick(charset)
            self.stats.charset = UTF_8
        characters = record.text.decode(errors="surrogateescape")
        start = 0
        for number, width in enumerate(self._widths, 1):
            value, padding = _unpadded(characters[start : start + width])
            source = value.encode(errors="surrogateescape")
            start += width
            column = b"".join((yield from self.gather(steps(self._stage, source, END, PIECE))))
            if self.stats.stopped:
                return
            count, odd_bytes = divmod(width - len(column), len(self._paddings[padding]))
            if count < 0 or odd_bytes:
                raise _overflow(number, f"{width} bytes")
            yield column + self._paddings[padding] * count


def _unpadded(column: str) -> tuple[str, str]:
    """Its value, and the character that it is padded with."""
    padding = "\0" if column.endswith("\0") else " "
    return column.rstrip(padding), padding


def _evidence(columns: list[bytes], usual: Charset | None) -> bytes:
    """A name that was cut to fit must not count against the `usual` charset, if the rest bears that out."""
    text = b"".join(columns)
    if usual is None or isinstance(usual, SingleByte) or is_valid_utf8(text):
        return text
    trimmed = b"".join(
        each if each[-1:].isascii() else cut(each + b" ", usual, len(each)) for each in columns
    )
    return text if trimmed.isascii() or usual.count_faults(trimmed, truncated=False) else trimmed


def _overflow(number: int, room: str) -> FramingError:
    return FramingError(f"the text of column {number}, once converted, does not fit its {room}", Reason.LIMIT)
