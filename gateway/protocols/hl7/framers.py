"""The two ways in which HL7 messages are parted from each other.

0B MSH|... CR PID|... CR 1C 0D          on a connection, MLLP wraps them in blocks
MSH|... CR PID|... CR MSH|...           in a file, each ends where the next begins
"""

from ...framing.converter import PIECE
from ...framing.delimited import DelimitedFramer
from ...framing.framer import Framer, FramingError, Record
from ...telemetry.stats import Reason
from .message import MESSAGE_START, START_SIZE

#: Messages carry whole reports and images, in Base64.
MAX_BLOCK = 16 << 20


class BlockFramer(DelimitedFramer):
    noun = "MLLP block"

    def __init__(self) -> None:
        super().__init__(b"\x0b", b"\x1c\r", limit=MAX_BLOCK)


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
        gathered = self._gathered
        while buffer:
            # The start of a message may lie across two reads, and has a line end or a BOM before it.
            recent = gathered[-2 * START_SIZE :]
            window = recent + buffer[:PIECE]
            start = MESSAGE_START.search(window, max(len(recent) - START_SIZE + 1, 0))
            size = (start.end() if start else len(window)) - len(recent)
            gathered += buffer[:size]
            del buffer[:size]
            if len(gathered) > MAX_BLOCK + START_SIZE:
                raise FramingError(f"an HL7 message is over the limit of {MAX_BLOCK >> 20} MiB", Reason.LIMIT)
            if start and self._has_header:
                self._gathered = gathered[-START_SIZE:]
                return Record(bytes(gathered[:-START_SIZE]))
            self._has_header |= start is not None
        return None

    def split_unfinished(self, buffer: bytearray) -> Record | None:
        """The last message ends with the file."""
        message = bytes(self._gathered)
        self._gathered.clear()
        return Record(message)
