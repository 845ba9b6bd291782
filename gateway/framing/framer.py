"""The interface of a framer. It only splits and wraps, and converts nothing.

buffer = bytearray(b"6 <14>\\xd6\\xd0")
record = framer.split(buffer)                     # Record(text=b"<14>\\xd6\\xd0", ...)
framer.wrap(record, "<14>中".encode())            # b"7 <14>\\xe4\\xb8\\xad"
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..charsets import Charset, Faults
from ..stream.stage import STALE
from ..telemetry.stats import Reason

if TYPE_CHECKING:
    from .text import Plain

#: The largest record, unless a protocol has a limit of its own.
MAX_RECORD = 1 << 20


@dataclass(slots=True)  # A named tuple takes twice as long to make.
class Record:
    #: The bytes to convert.
    text: bytes
    #: Bytes before and after the text, for `wrap` to use.
    head: bytes = b""
    tail: bytes = b""
    #: The charset that the record itself says it is in. Otherwise the route's applies.
    charset: Charset | None = None


class Passage(NamedTuple):
    """Bytes that leave as they came: an ACK between records, a keep-alive, a frame with a wrong check."""

    data: bytes
    #: What to log about them, if they are a sign of trouble. It quotes no payload.
    warning: str = ""


class FramingError(Exception):
    """The stream cannot be split or wrapped any further. The message is logged, so it quotes no payload."""

    def __init__(self, cause: str, reason: Reason = Reason.PROTOCOL) -> None:
        super().__init__(cause)
        self.reason = reason


class Framer(ABC):
    """Serves one direction of one connection."""

    #: From this urgency on, it is asked to `split_unfinished`.
    patience = STALE
    #: The start of the current record has been delivered.
    is_in_record = False

    @abstractmethod
    def split(self, buffer: bytearray) -> Record | Passage | None:
        """Take the next whole record off the front of `buffer`, or return None to wait for more."""

    def wrap(self, record: Record, text: bytes) -> bytes:
        """The frame for `record`, now that its text has become `text`."""
        return record.head + text + record.tail

    def wrap_pieces(self, record: Record, pieces: list[bytes]) -> list[bytes]:
        """`wrap` for a text that is in pieces, which a framer of very long records may avoid joining."""
        return [self.wrap(record, b"".join(pieces))]

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        """Whether it may `split_unfinished` this buffer, so that it is worth timing the sender's silence.

        Usually no part can be delivered, since a new length or checksum would make it look whole.
        """
        return False

    def split_unfinished(self, buffer: bytearray) -> Record | Passage | None:
        """Take what has come of a record whose sender has paused, or whose stream is over."""
        return None

    def wrap_damaged(self, record: Record, text: bytes) -> bytes:
        """What to deliver of a record whose conversion stopped at a fault, after `text`."""
        return b""

    def serve(self, plain: "Plain") -> None:  # noqa: B027 - most framers need no charset
        """`plain` converts its records, and knows their charsets. A reload brings another."""


def cut(text: bytes, charset: Charset, limit: int) -> bytes:
    """As much of `text` as fits into `limit` bytes, and ends between characters."""
    if len(text) <= limit:
        return text
    return text[: charset.scan(text[:limit], False, Faults(), 0)[1] or limit]


def take(buffer: bytearray, size: int) -> bytes:
    taken = bytes(buffer[:size])
    del buffer[:size]
    return taken
