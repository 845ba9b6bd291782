"""Records that say their own length.

    | offset bytes | length field | skip bytes | text |

As in Netty's LengthFieldBasedFrameDecoder, a frame's size is the field's value + adjust + offset + the
field's width. So `length:u16be` reads `00 02 D6 D0`, and writes `00 03 E4 B8 AD`.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..telemetry.stats import Reason
from .framer import MAX_RECORD, Framer, FramingError, Passage, Record, take

#: The byte order of a binary number, or None for ASCII digits that are padded with zeros.
Order: TypeAlias = Literal["big", "little"] | None


@dataclass(frozen=True)
class LengthFramer(Framer):
    width: int
    order: Order
    offset: int = 0
    skip: int = 0
    adjust: int = 0

    def split(self, buffer: bytearray) -> Record | Passage | None:
        field_end = self.offset + self.width
        text_start = field_end + self.skip
        if len(buffer) < field_end:
            return None
        field = buffer[self.offset : field_end]
        if not (self.order or field.isdigit()):
            raise FramingError(f"a frame's length is not {self.width} decimal digits")
        size = (int.from_bytes(field, self.order) if self.order else int(field)) + self.adjust + field_end
        if size < text_start and size != field_end:
            raise FramingError("a frame's length is too small for the frame's own header")
        if size - text_start > MAX_RECORD:
            raise FramingError("a frame's length is over the limit of 1 MiB", Reason.LIMIT)
        if len(buffer) < size:
            return None
        frame = take(buffer, size)
        # A frame with no text is a keep-alive, which may lack the skipped bytes too.
        return Record(frame[text_start:], frame[:text_start]) if size > text_start else Passage(frame)

    def wrap(self, record: Record, text: bytes) -> bytes:
        width = self.width
        value = len(text) + self.skip - self.adjust
        if not 0 <= value < (1 << 8 * width if self.order else 10**width):
            cause = f"a record of {len(text)} bytes, once converted, no longer fits its length field"
            raise FramingError(cause, Reason.LIMIT)
        field = value.to_bytes(width, self.order) if self.order else b"%0*d" % (width, value)
        return b"".join((record.head[: self.offset], field, record.head[self.offset + width :], text))
