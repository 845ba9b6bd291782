"""A capture of datagrams, in which each has its length and a space before it.

    2 D6 D0 6 <14> D6 D0    ->    3 中7 <14>中

Syslog over TCP has the same form, but its relay takes a count only before a priority.
"""

import re
from dataclasses import dataclass

from ..charsets import UTF_8, Charset
from ..framing.framer import MAX_RECORD, Framer, FramingError, Passage, Record
from ..framing.spec import FramingSpec
from ..framing.syslog import SyslogFramer, message_record
from ..guard.scanner import Scanner
from ..guard.starts import PRIORITY
from ..guard.watch import Watch
from ..guard.window import count_unchanged
from ..stream.options import DecodeOptions

#: A count, or the start of one at the end of the bytes.
_COUNT = re.compile(rb"([1-9][0-9]{0,6})(?: |\Z)")
_SYSLOG = re.compile(PRIORITY, re.VERBOSE)
#: A line can start with its own length by chance, and so can each row of a table whose rows are alike.
_TELLING_COUNTS = 3
#: The `tail` of a record that is a datagram.
_DATAGRAM = b"datagram"


def is_capture(name: str, opening: bytes) -> bool:
    """Whether all the counts in `opening` are true, and are more than chance."""
    counts = []
    at = 0
    while count := _COUNT.match(opening, at):
        at = count.end() + int(count[1])
        if at > len(opening):
            break
        counts.append(count[1])
    if at < len(opening) or not counts:
        return False
    starts_as_syslog = _SYSLOG.match(opening, len(counts[0]) + 1) is not None
    return (
        starts_as_syslog
        or name.endswith(".client")
        or (len(counts) >= _TELLING_COUNTS and len(set(counts)) > 1)
    )


@dataclass(frozen=True)
class CaptureSpec(FramingSpec):
    def new_framer(self, decoding: DecodeOptions, from_legacy_side: bool) -> Framer:
        return _CaptureFramer(decoding.charset if from_legacy_side else UTF_8)


class _CaptureFramer(Framer):
    """What opens as a capture of syslog may turn out to be syslog over TCP, by a message with no count."""

    def __init__(self, charset: Charset | None) -> None:
        self._charset = charset
        self._follows_syslog = False
        self._is_tcp = False
        self._syslog = SyslogFramer()

    def split(self, buffer: bytearray) -> Record | Passage | None:
        count = _COUNT.match(buffer)
        self._is_tcp |= count is None and self._follows_syslog
        if self._is_tcp:
            return self._syslog.split(buffer)
        if count is None or int(count[1]) > MAX_RECORD:
            raise FramingError("a datagram of the capture does not start with its length")
        start = count.end()
        end = start + int(count[1])
        if end > len(buffer):
            return None
        frame = bytes(buffer[:end])
        del buffer[:end]
        datagram = frame[start:]
        self._follows_syslog = _SYSLOG.match(datagram) is not None
        if self._follows_syslog:
            return message_record(datagram, _DATAGRAM)
        if sign := Scanner(Watch(), self._charset).judge_whole(datagram):
            is_unchanged = count_unchanged(datagram, self._charset or UTF_8) == len(datagram)
            return Passage(
                frame, "" if is_unchanged else f"a datagram is left as it is, since it is {sign.seen}"
            )
        return Record(datagram, tail=_DATAGRAM)

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        return self._is_tcp

    def split_unfinished(self, buffer: bytearray, is_over: bool) -> Record | None:
        return self._syslog.split_unfinished(buffer, is_over) if self._is_tcp else None

    def wrap(self, record: Record, text: bytes) -> bytes:
        if record.tail is not _DATAGRAM:
            return self._syslog.wrap(record, text)
        size = len(record.head) + len(text)
        return b"%d %s%s" % (size, record.head, text) if size else b""
