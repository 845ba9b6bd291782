"""Where the records of plain text end, and what a stream remembers of the record that it is in.

A record is the unit of a verdict: a line, a message or a command. Senders end theirs in many ways.

    >>> split_records(b"one\\r\\ntwo\\x03three")
    [b'one\\r\\n', b'two\\x03', b'three']

No charset that agrees with ASCII uses one of these bytes inside a character, so records can be found
before the charset is known.
"""

from ..charsets import CONTINUATIONS, UTF_8, Charset, MultiByte
from ..patterns import lazy

#: LF, CR, NUL, ETX, EOT and FS.
RECORD_ENDS = b"\n\r\x00\x03\x04\x1c"
RECORD_END = lazy(b"[%s]" % RECORD_ENDS)
RUN_OF_ENDS = lazy(b"[%s]+" % RECORD_ENDS)
#: A table for `bytes.translate`. A search for one byte is several times quicker than `RECORD_END`.
ENDS_AS_LINE_FEEDS = bytes.maketrans(RECORD_ENDS, b"\n" * len(RECORD_ENDS))
#: How many of the bytes that have left are kept as evidence.
LEAD_SIZE = 96

_RECORD = lazy(b"[^%s]+[%s]*|[%s]+" % (RECORD_ENDS, RECORD_ENDS, RECORD_ENDS))
_LONGEST_CHARACTER = 4
_USUAL_RECORD = 512


def split_records(data: bytes) -> list[bytes]:
    """The records of `data`, each with the bytes that end it. The last may have none."""
    return _RECORD.findall(data)


def is_one_record(data: bytes) -> bool:
    return 0x0A not in data[:-1].translate(ENDS_AS_LINE_FEEDS)


def last_record_start(data: bytes) -> int:
    """The offset after the last record end, or 0 if there is none."""
    # The last record is usually short, so the rest need not be looked at.
    tail = max(len(data) - _USUAL_RECORD, 0)
    start = data[tail:].translate(ENDS_AS_LINE_FEEDS).rfind(b"\n") + 1
    return tail + start if start else data[:tail].translate(ENDS_AS_LINE_FEEDS).rfind(b"\n") + 1


class Lead:
    """The input that has just left. If a doubt arises inside a record, its start is evidence too."""

    __slots__ = ("could_be_utf8", "tail")

    def __init__(self) -> None:
        #: The last bytes, whichever records they belong to.
        self.tail = b""
        #: Nothing of the current record has been read as legacy text.
        self.could_be_utf8 = True

    def extend(self, data: bytes, charset: Charset | None) -> None:
        """Note that `data` has left, read in `charset`."""
        self.tail = (self.tail + data[-LEAD_SIZE:])[-LEAD_SIZE:]
        if data and data[-1] in RECORD_ENDS:
            self.could_be_utf8 = True
        elif not (self.could_be_utf8 and (charset is UTF_8 or data.isascii())):
            start = last_record_start(data)
            self.could_be_utf8 = start > 0 if data[start:].isascii() else charset is UTF_8

    def of_record(self, charset: Charset | None, has_ended: bool = False) -> bytes:
        """What the tail has of the current record, or of the one that `has_ended` with it.

        The tail may start inside a character of `charset`, and such a start is left out.
        """
        start = last_record_start(self.tail[:-1] if has_ended else self.tail)
        if start or len(self.tail) < LEAD_SIZE:
            return self.tail[start:]
        if self.could_be_utf8 and not has_ended:
            return self.tail.lstrip(CONTINUATIONS)
        if not isinstance(charset, MultiByte):
            return self.tail
        tails = (self.tail[start:] for start in range(_LONGEST_CHARACTER))
        return next((tail for tail in tails if not charset.count_faults(tail, truncated=False)), self.tail)
