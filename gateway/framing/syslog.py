"""Syslog over TCP (RFC 6587). A message has an octet count before it, or ends at LF or NUL.

    52 <14>1 2026-03-04T05:06:07Z till7 pos - - - paper out
    <14>Mar  4 05:06:07 till7 pos: paper out LF

The kind of framing may change from one message to the next. Counts are made anew.
"""

import codecs
import re

from ..charsets import UTF_8
from ..charsets.ascii import is_valid_utf8
from ..guard.starts import PRIORITY
from ..stream.stage import FLUSH
from ..telemetry.stats import Reason
from .framer import MAX_RECORD, Framer, FramingError, Passage, Record, take

match_priority = re.compile(PRIORITY, re.VERBOSE).match
#: rsyslog's `ziplevel` sends `z` and zlib data in place of each message that this makes shorter.
COMPRESSED = rb"zx[\x01\x5e\x9c\xda]"
_match_compressed = re.compile(COMPRESSED).match
_Z = ord("z")
_COMPRESSED_STREAM = (b"x\x01", b"x\x9c", b"x\xda")
_COUNT = re.compile(rb"([0-9]{1,100}) ")  # §3.4.1: MSG-LEN SP SYSLOG-MSG
#: A first count that stands before anything else has to prove true.
_FIRST_COUNT = re.compile(_COUNT.pattern + rb"(?=<|%s)" % COMPRESSED)
#: A date never does, since it leads on to other numbers: `7 Jan 2027 12:36:47 ` would be three counts.
_BARE_COUNT = re.compile(rb"(?!(?:[12]?[0-9]|3[01]) [A-Za-z]{3,9} [0-9]{4})([1-9][0-9]{0,6}) ")
#: The next line of a traceback may well be `404 <html>` or `3 <= 2`.
_COUNT_AFTER_A_LINE = re.compile(_COUNT.pattern + rb"(?=<[0-9]{1,3}>|%s)" % COMPRESSED)
_COUNT_BEGUN = re.compile(rb"[0-9]{1,100}(?: | <[0-9]{0,3}| zx?)?")
_TRAILER = re.compile(rb"[\n\0]")  # §3.4.2
_HEADER_AND_STRUCTURED_DATA = rb"""
    <[0-9]+> [0-9] (?=\x20[-0-9])                       # RFC 5424, section 6: a version before a time,
    (?:\x20[^\x20]+){5} \x20                            # and the rest of HEADER SP.
    (?: -                                               # STRUCTURED-DATA is NILVALUE,
      | (?>(?: \[                                       # or elements in brackets,
            (?>(?: [^]"]++                              # whose quoted values may hold any byte.
                 | " (?>(?:[^"\\]++|\\.?)*) (?:"|\Z) )*)
        (?:\]|\Z) )+) )                                 # A pause may leave the last one open.
"""
_STRUCTURED = re.compile(_HEADER_AND_STRUCTURED_DATA, re.VERBOSE | re.DOTALL)
_MARKED_AS_UTF8 = re.compile(
    rb"""
    (?: %s \x20                         # The BOM starts RFC 5424's MSG.
      | <[0-9]+> (?:[\x20-~]*[:\x20])?  # A relay leaves it after an RFC 3164 tag, which may lack a colon.
    ) \xef\xbb\xbf
    """
    % _HEADER_AND_STRUCTURED_DATA,
    re.VERBOSE | re.DOTALL,
)
#: The `tail` of a message that has an octet count. Any other has its trailer there, if it has one.
COUNTED = b"counted"
#: So much of a message's start is kept over a pause, to tell which of its rest is UTF-8.
_MAX_BEGUN = 1 << 12
_TOO_LONG = "a syslog message, or its octet count, is over the limit of 1 MiB"
_LEFT_COMPRESSED = "a syslog message is compressed, so it passes untouched; turn off the sender's compression"
_ALL_COMPRESSED = "not syslog but zlib data; turn off the sender's compression"


def message_record(message: bytes, tail: bytes = b"") -> Record:
    """A syslog message as a record. The parts that RFC 5424 says are UTF-8 are kept as they are."""
    if message.isascii():
        return Record(message, b"", tail)
    if UTF_8.bom in message and _MARKED_AS_UTF8.match(message):
        return Record(message, b"", tail, UTF_8)
    if b"[" in message and (start := _STRUCTURED.match(message)):
        head = start[0]
        if not head.isascii() and is_valid_utf8(head) and not _is_utf8_by_chance(head):
            return Record(message[len(head) :], head, tail)
    return Record(message, b"", tail)


def _is_utf8_by_chance(head: bytes) -> bool:
    """Many senders put their own charset into structured data too, and 涂萍 in GBK is valid UTF-8: ͿƼ."""
    from ..detection import jumbles  # Few messages get this far.

    return bool(jumbles.find(head))


class SyslogFramer(Framer):
    #: A sender that ends none of its messages may never be silent for long.
    patience = FLUSH

    def __init__(self) -> None:
        #: How much of the buffer is known to hold no trailer.
        self._searched = 0
        #: What has been delivered of the current message, unless some has been read in the route's charset.
        self._begun = b""
        self._count = _FIRST_COUNT
        #: The last line was marked as UTF-8, and its message may go on: one that ends at NUL can have many.
        self._follows_utf8 = False

    def split(self, buffer: bytearray) -> Record | Passage | None:
        count = None if self.is_in_record else self._count.match(buffer)
        if count:
            return self._split_counted(buffer, count.end(), int(count[1]))
        trailer = _TRAILER.search(buffer, self._searched)
        length = trailer.start() if trailer else len(buffer)
        if self._count is _FIRST_COUNT and self._proves_counts(buffer, length + bool(trailer), bool(trailer)):
            return self.split(buffer)
        if length > MAX_RECORD:
            raise FramingError(_TOO_LONG, Reason.LIMIT)
        if trailer is None:
            self._searched = length
            return None
        record = message_record(bytes(buffer[:length]), bytes(trailer[0]))
        if self.is_in_record:
            record = self._as_rest(record)
            self._begun = b""
            self.is_in_record = False
        elif self._follows_utf8 and not match_priority(buffer) and is_valid_utf8(record.text):
            record.charset = UTF_8
        self._follows_utf8 = record.charset is UTF_8 and record.tail == b"\n"
        if length > 1:  # Some senders add a line end to each counted frame.
            self._count = _COUNT_AFTER_A_LINE
        del buffer[: length + 1]
        self._searched = 0
        return record

    def _proves_counts(self, buffer: bytearray, size: int, is_whole: bool) -> bool:
        """Whether the first line, of `size` so far, is frames.

        It is if a third count follows two, if they fill it, or if one is a JSON object. Later lines prove
        nothing, since a number may start each of them.
        """
        if self.is_in_record:
            return False
        if buffer.startswith(_COMPRESSED_STREAM):
            raise FramingError(_ALL_COMPRESSED)
        end = 0
        for frames in range(3):
            count = _BARE_COUNT.match(buffer, min(end, size), size)
            if count is None:
                break
            start, end = count.end(), count.end() + int(count[1])
            is_object = end <= size and (buffer[start], buffer[end - 1]) == tuple(b"{}")
            if frames == 2 or is_object or (is_whole and end == size):
                self._count = _COUNT
        return self._count is _COUNT

    def _split_counted(self, buffer: bytearray, start: int, length: int) -> Record | Passage | None:
        self._searched = 0
        if length > MAX_RECORD:
            raise FramingError(_TOO_LONG, Reason.LIMIT)
        if length == 0:
            raise FramingError("a syslog frame does not have the length that its count says")
        end = start + length
        if end > len(buffer):
            return None
        message = bytes(buffer[start:end])
        del buffer[:end]
        self._count = _COUNT
        self._follows_utf8 = False
        if message[0] == _Z and _match_compressed(message):
            return Passage(b"%d %s" % (length, message), _LEFT_COMPRESSED)
        return message_record(message, COUNTED)

    def heeds_a_pause(self, buffer: bytearray) -> bool:
        return self.is_in_record or not (self._count.match(buffer) or _COUNT_BEGUN.fullmatch(buffer))

    def split_unfinished(self, buffer: bytearray) -> Record | Passage | None:
        """A message with no count can go as far as it has come, since nothing says how long it is."""
        if self._count is _FIRST_COUNT and self._proves_counts(buffer, len(buffer), is_whole=True):
            return Passage(b"")
        part = take(buffer, self._count_decided(bytes(buffer)))
        if buffer and not part:
            return None
        record = self._as_rest(message_record(part))
        is_followed = record.charset or record.text.isascii()
        self._begun = (self._begun + part)[:_MAX_BEGUN] if is_followed else b""
        self._searched = 0
        self.is_in_record = True
        return record

    def _count_decided(self, part: bytes) -> int:
        """All of `part`, less the start of a character whose rest would show that it is UTF-8."""
        size = codecs.utf_8_decode(part, "ignore", False)[1]
        before = self._begun + part[:size]
        completed = message_record(before + UTF_8.bom)
        is_in_structured_data = not completed.text
        may_be_bom = UTF_8.bom.startswith(part[size:]) and completed.charset and UTF_8.bom not in before
        return size if is_in_structured_data or may_be_bom else len(part)

    def _as_rest(self, record: Record) -> Record:
        """What follows a pause is UTF-8 where the start of its message says so."""
        if record.charset or record.head:
            return record
        whole = message_record(self._begun + record.text)
        head = whole.head[len(self._begun) :]
        return Record(record.text[len(head) :], head, record.tail, whole.charset)

    def wrap(self, record: Record, text: bytes) -> bytes:
        if record.tail is COUNTED:
            return b"%d %s%s" % (len(record.head) + len(text), record.head, text)
        return record.head + text + record.tail

    def wrap_damaged(self, record: Record, text: bytes) -> bytes:
        return b"" if record.tail is COUNTED else record.head + text
