"""The two ways in which HL7 messages are parted from each other.

0B MSH|... CR PID|... CR 1C 0D          on a connection, MLLP wraps them in blocks
MSH|... CR PID|... CR MSH|...           in a file, each ends where the next begins
"""

import re
from collections.abc import Iterator

from ...framing.converter import PIECE
from ...framing.delimited import HOLDS_ITS_END, DelimitedFramer
from ...framing.framer import Framer, FramingError, Passage, Record
from ...telemetry.stats import Reason
from .message import ESCAPE

START_BLOCK = b"\x0b"
END_BLOCK = b"\x1c\r"
#: Messages carry whole reports and images, in Base64.
MAX_BLOCK = 16 << 20

_OUTSIDE_A_BLOCK = (
    "text outside any MLLP block passes unconverted; each HL7 message needs 0B before it and 1C 0D after"
)
_MESSAGE_START = re.compile(
    rb"""
    MSH (?: (?<![^\r\n]MSH) | (?<=\A\xef\xbb\xbfMSH) )    # It starts a line, or follows the file's BOM.
    [!-/:-@\[-`{-~]
    """,
    re.VERBOSE,
)
_START_SIZE = len(b"MSH|")


class BlockFramer(DelimitedFramer):
    """Bytes between blocks pass untouched. If they look like text, a sender has left out the wrapper."""

    def __init__(self) -> None:
        super().__init__(START_BLOCK, END_BLOCK, limit=MAX_BLOCK)

    def split(self, buffer: bytearray) -> Record | Passage | None:
        frame = super().split(buffer)
        if isinstance(frame, Passage) and (ESCAPE in frame.data or not frame.data.isascii()):
            return Passage(frame.data, _OUTSIDE_A_BLOCK)
        return frame

    def wrap_in_steps(self, record: Record, pieces: list[bytes]) -> Iterator[bytes]:
        """A block can be too large to join and search in one step."""
        yield record.head
        recent = b""
        for piece in pieces:
            recent = recent[-1:] + piece  # The end mark could lie across two pieces.
            if END_BLOCK in recent:
                raise FramingError(HOLDS_ITS_END)
            yield piece
        yield END_BLOCK


class BareFramer(Framer):
    """A record is one message. What precedes the first, such as FHS and BHS, goes with it."""

    def __init__(self) -> None:
        # The unfinished message is kept out of the buffer, so that a pause does not seem to end it.
        self._gathered = bytearray()
        self._has_header = False

    @property
    def pending(self) -> int:
        return len(self._gathered)

    def split(self, buffer: bytearray) -> Record | None:
        while buffer:
            if record := self._gather(buffer):
                return record
        return None

    def _gather(self, buffer: bytearray) -> Record | None:
        """Take a piece, or less if a message starts in it. Returns the message which that ends."""
        # The start of a message may lie across two reads, and has a line end or a BOM before it.
        recent = self._gathered[-2 * _START_SIZE :]
        window = recent + buffer[:PIECE]
        starts = _MESSAGE_START.finditer(window)
        start = next((start for start in starts if start.end() > len(recent)), None)
        size = (start.end() if start else len(window)) - len(recent)
        self._gathered += buffer[:size]
        del buffer[:size]
        if len(self._gathered) > MAX_BLOCK + _START_SIZE:
            raise FramingError(f"an HL7 message is over the limit of {MAX_BLOCK >> 20} MiB", Reason.LIMIT)
        if start and self._has_header:
            message = bytes(self._gathered[:-_START_SIZE])
            del self._gathered[:-_START_SIZE]
            return Record(message)
        self._has_header = self._has_header or start is not None
        return None

    def split_unfinished(self, buffer: bytearray) -> Record | None:
        """The last message ends with the file."""
        message = bytes(self._gathered)
        self._gathered.clear()
        return Record(message)
