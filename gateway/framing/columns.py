"""The converters for fixed-width records, which keep each column at its offset.

Each column is converted alone. A sender that cuts a name to fit may cut a character in half, and that
must not swallow the first byte of the next column.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from ..charsets import UTF_8, Charset
from ..detection.history import SenderHistory
from ..stream.options import DecodeOptions
from ..stream.readers import to_utf8
from ..stream.stage import Stage, Urgency, drain
from ..telemetry.stats import Reason, Stats
from .converter import DEAR, OVERHEAD, SHORT_TEXT, Converter, Work, pieces_of
from .framer import FramingError, Record
from .text import RecordReader

_PADDING = re.compile(rb"  +")


class ColumnReader(RecordReader):
    """From columns of so many bytes to columns of as many characters."""

    def __init__(
        self, widths: tuple[int, ...], decoding: DecodeOptions, stats: Stats, history: SenderHistory | None
    ) -> None:
        super().__init__(decoding, stats)
        self._widths = widths
        #: One column is too little evidence, so the whole record is first read for its verdict alone.
        #: That reading has stats of its own, or each fault would count twice.
        self._judged = Stats()
        self._judge = to_utf8(replace(decoding, repair=None), self._judged, history)
        self._decoder: Stage = self.route
        self._decoder_charset = decoding.charset

    def convert(self, record: Record, urgency: Urgency) -> Work[list[bytes]]:
        text = bytes(record.text)
        charset = self.decoding.charset or (yield from self._detect(text))
        if charset is not self._decoder_charset:
            self._decoder = self.named(charset)
            self._decoder_charset = charset
        columns = []
        start = 0
        for number, width in enumerate(self._widths, 1):
            column = text[start : start + width]
            start += width
            if width <= SHORT_TEXT:
                faults = self.stats.invalid
                column = drain(self._decoder, column)
                is_cheap = self.is_cheap and self.stats.invalid == faults
                yield OVERHEAD + width * (1 if is_cheap else DEAR)
            else:
                column = b"".join((yield from self.transcode(pieces_of(column), self._decoder)))
            if self.stats.stopped:
                break
            columns.append(_padded(column.decode(), number, width).encode())
        return columns

    def _detect(self, text: bytes) -> Work[Charset]:
        judged = self._judged
        judged.charset = None
        uncertain = judged.uncertain
        yield from self.transcode((_PADDING.sub(b" ", piece) for piece in pieces_of(text)), self._judge)
        if judged.uncertain > uncertain:
            self.stats.note_uncertain()
        if judged.charset and judged.charset is not self.stats.charset:
            self.stats.note_verdict(judged.charset, judged.confidence or 1.0)
        return judged.charset or self._judge.charset or UTF_8


class ColumnWriter(Converter):
    """From columns of so many characters to columns of as many bytes."""

    def __init__(self, widths: tuple[int, ...], charset: Charset, stats: Stats) -> None:
        super().__init__(stats)
        self._widths = widths
        self._charset = charset
        self._encode: Callable[[str, bool], bytes] = charset.encoder(stats, compose=True).encode
        self._space = charset.encode(" ")
        stats.charset = UTF_8

    def convert(self, record: Record, urgency: Urgency) -> Work[list[bytes]]:
        characters = record.text.decode(errors="surrogateescape")
        decoder = UTF_8.decoder(self.stats)
        columns = []
        start = 0
        for number, width in enumerate(self._widths, 1):
            source = characters[start : start + width].rstrip(" ").encode(errors="surrogateescape")
            start += width
            value = decoder.decode(source, final=True)
            if width <= SHORT_TEXT:
                column = self._encode(value, True)
                yield OVERHEAD + width * DEAR // 4
            else:
                pieces = [value[at : at + SHORT_TEXT].encode() for at in range(0, len(value), SHORT_TEXT)]
                column = b"".join((yield from self.encode(pieces, self._charset)))
            if self.stats.stopped:
                break
            spaces, odd_bytes = divmod(width - len(column), len(self._space))
            if spaces < 0 or odd_bytes:
                raise _overflow(number, f"{width} bytes")
            columns.append(column + self._space * spaces)
        return columns


def _padded(value: str, number: int, width: int) -> str:
    """Text can have more characters than bytes, under `--table` or `--on-invalid escape`."""
    if len(value) > width:
        value = value.rstrip(" ")
        if len(value) > width:
            raise _overflow(number, f"{width} characters")
    return value.ljust(width)


def _overflow(number: int, room: str) -> FramingError:
    return FramingError(f"the text of column {number}, once converted, does not fit its {room}", Reason.LIMIT)
