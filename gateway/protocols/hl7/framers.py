"""The two ways in which HL7 messages are parted from each other.

0B MSH|... CR PID|... CR 1C 0D          on a connection, MLLP wraps them in blocks
MSH|... CR PID|... CR MSH|...           in a file, each ends where the next begins
"""

import re

from ...framing.delimited import DelimitedFramer
from ...framing.framer import Framer, FramingError, Passage, Record, take
from ...stream.stage import ABORT
from ...telemetry.stats import Reason
from .message import MESSAGE_START, START_SIZE, end_of_message

#: Messages carry whole reports and images, in Base64.
MAX_BLOCK = 16 << 20
#: The standard has CR after 1C. Some senders write LF, or go straight on to the next block.
_END = re.compile(rb"\x1c[\r\n\x0b]")
#: In UTF-16 those others are letters of Punjabi and Odia, so they count only after a segment.
_END_OF_WIDE = re.compile(rb"\x1c(?:\r|(?<=\r\0\x1c|\0\r\x1c)[\n\x0b])")


def _end_of(block: bytes | bytearray) -> re.Pattern[bytes]:
    return _END_OF_WIDE if 0 in block[:8] else _END


class BlockFramer(DelimitedFramer):
    """A block leaves with the end that it came with."""

    noun = "MLLP block"

    def __init__(self) -> None:
        super().__init__(b"\x0b", b"\x1c\r", limit=MAX_BLOCK)

    def _find_end(self, buffer: bytearray, start: int) -> int:
        end = _end_of(buffer).search(buffer, start)
        return end.start() if end else -1

    def _end_mark(self, buffer: bytearray, end: int) -> bytes:
        return bytes(buffer[end : end + 2]).removesuffix(b"\x0b")

    def _holds_its_end(self, text: bytes) -> bool:
        return 0x1C in text and _end_of(text).search(text) is not None

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        """Anywhere but after a segment, 1C may be half a character of UTF-16."""
        return buffer.endswith((b"\r\x1c", b"\n\x1c"))

    def split_unfinished(self, buffer: bytearray) -> Record | Passage | None:
        """Some senders leave out the last CR, and then wait or close. The block leaves without it too."""
        buffer += b"\r"
        block = self.split(buffer)
        assert isinstance(block, Record)
        block.tail = b"\x1c"
        return block


class BareFramer(Framer):
    """A record is one message. What precedes the first, such as FHS and BHS, goes with it."""

    patience = ABORT

    def __init__(self) -> None:
        #: How much of the buffer is known to hold no start of another message.
        self._searched = 0
        self._has_header = False

    def split(self, buffer: bytearray) -> Record | None:
        start = MESSAGE_START.search(buffer, self._searched)
        if start and not self._has_header:
            self._has_header = True
            self._searched = start.end()
            return self.split(buffer)
        size = start.start() if start else len(buffer) - START_SIZE + 1
        if size > MAX_BLOCK:
            raise FramingError(f"an HL7 message is over the limit of {MAX_BLOCK >> 20} MiB", Reason.LIMIT)
        if start is None:
            self._searched = max(size, self._searched)
            return None
        end = end_of_message(buffer, 0, size)
        self._searched = size - end + START_SIZE
        return Record(take(buffer, end))

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        return True

    def split_unfinished(self, buffer: bytearray) -> Record | None:
        """The last message ends with the file."""
        return Record(take(buffer, len(buffer)))
