"""Records that say their own length.

    | offset bytes | length field | skip bytes | text |

As in Netty's LengthFieldBasedFrameDecoder, a frame's size is the field's value + adjust + offset + the
field's width. So `length:u16be` reads `00 02 D6 D0`, and writes `00 03 E4 B8 AD`.
"""

from typing import Literal, TypeAlias

from ..telemetry.stats import Reason
from .framer import MAX_RECORD, Framer, FramingError, Passage, Record

#: The byte order of a binary number, or None for ASCII digits that are padded with zeros.
Order: TypeAlias = Literal["big", "little"] | None


class LengthFramer(Framer):
    def __init__(self, width: int, order: Order, offset: int, skip: int, adjust: int) -> None:
        self._width = width
        self._order = order
        self._largest = (256 if order else 10) ** width - 1
        self._offset = offset
        self._adjust = adjust
        self._field_end = offset + width
        self._text_start = self._field_end + skip

    def split(self, buffer: bytearray) -> Record | Passage | None:
        field_end = self._field_end
        text_start = self._text_start
        if len(buffer) < field_end:
            return None
        size = self._read(buffer[self._offset : field_end]) + self._adjust + field_end
        is_keep_alive = size in (field_end, text_start)
        if size < text_start and not is_keep_alive:
            raise FramingError("a frame's length is too small for the frame's own header")
        if size - text_start > MAX_RECORD:
            raise FramingError("a frame's length is over the limit of 1 MiB", Reason.LIMIT)
        if len(buffer) < size:
            return None
        frame = bytes(buffer[:size])
        del buffer[:size]
        if is_keep_alive:
            return Passage(frame)
        return Record(frame[text_start:], frame[:text_start])

    def wrap(self, record: Record, text: bytes) -> bytes:
        field_end = self._field_end
        value = len(text) + self._text_start - field_end - self._adjust
        if not 0 <= value <= self._largest:
            cause = f"a record of {len(text)} bytes, once converted, no longer fits its length field"
            raise FramingError(cause, Reason.LIMIT)
        head = record.head
        return b"".join((head[: self._offset], self._write(value), head[field_end:], text))

    def _read(self, field: bytearray) -> int:
        if self._order:
            return int.from_bytes(field, self._order)
        if not field.isdigit():
            raise FramingError(f"a frame's length is not {self._width} decimal digits")
        return int(field)

    def _write(self, value: int) -> bytes:
        if self._order:
            return value.to_bytes(self._width, self._order)
        return b"%0*d" % (self._width, value)
