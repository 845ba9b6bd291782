"""Request targets and URL-encoded forms.

They are split first and converted part by part, since a converted byte may look like any delimiter:

    /a/%D6%D0?q=%CE%C4&n=1    ->    "/a/", Segment(%D6%D0), "?q=", Escaped(%CE%C4), "&n=1"
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from ....charsets.ascii import ASCII_BYTES
from .submission import CHARSET_FIELDS, Form, Submission, check_value_size
from .values import LONGEST_LABEL, STEP, Escaped, Segment, escaper

# What a part that may need converting has in it.
_CONCERN = re.compile(
    rb"""
    [\x1b\x80-\xff]                             # a byte outside ASCII, or the escape of ISO-2022-JP
    | % (?: [89A-Fa-f][0-9A-Fa-f] | 1[Bb] )     # the same, escaped
    | %u [0-9A-Fa-f]{4}                         # a unit of UTF-16
    | charset                                   # perhaps the name of a field that states the charset
    """,
    re.VERBOSE,
)
_DELIMITER = re.compile(rb"([&=])")
#: Other connections may have a turn after this many parts.
_PARTS_IN_A_STEP = 64


def needs_converting(data: bytes) -> bool:
    return _CONCERN.search(data) is not None


def escape_raw_bytes(target: bytes) -> bytes:
    return target if target.isascii() else escaper(ASCII_BYTES)(target)


def submit_target(target: bytes, submission: Submission) -> Iterator[bytes]:
    """Yields nothing but pauses."""
    queue = submission.target
    path, mark, query = target.partition(b"?")
    for count, segment in enumerate(path.split(b"/")):
        queue.add_bytes(b"/" if count else b"")
        if needs_converting(segment):
            yield from submission.add_value(queue, Segment(segment))
        else:
            queue.add_bytes(segment)
        if (count + 1) % _PARTS_IN_A_STEP == 0:
            yield b""
    queue.add_bytes(mark)
    yield from UrlEncoded(submission, is_query=True).add(query, final=True)


class UrlEncoded(Form):
    """Splits `name=value&name=value`, in a query or a body."""

    def __init__(self, submission: Submission, is_query: bool = False) -> None:
        super().__init__(submission)
        self._queue = submission.target if is_query else submission.form
        #: The start of a part whose delimiter has not come.
        self._unfinished = bytearray()
        #: The next part is a name.
        self._starts_pair = True
        #: The next part is the value of the charset field with this name.
        self._charset_field: bytes | None = None

    def parse(self, data: bytes, final: bool) -> Iterator[bytes]:
        yield from self.add(data, final)
        yield from self._submission.flush(len(self._unfinished), final)

    def add(self, data: bytes, final: bool) -> Iterator[bytes]:
        """Put the parts that `data` finishes into the queue. Yields nothing but pauses."""
        for at in range(0, len(data), STEP):
            piece = data[at : at + STEP]
            first = _DELIMITER.search(piece)
            if first is None:
                self._unfinished += piece
                continue
            self._unfinished += piece[: first.start()]
            yield from self._add_part(self._unfinished, first[0])
            end = max(piece.rfind(b"&"), piece.rfind(b"=")) + 1
            self._unfinished = bytearray(piece[end:])
            yield from self._add_whole_parts(piece[first.end() : end])
        if final:
            yield from self._add_part(self._unfinished, b"")
            self._unfinished = bytearray()

    def _add_whole_parts(self, data: bytes) -> Iterator[bytes]:
        """`data` is empty, or ends in a delimiter."""
        if self._charset_field or needs_converting(data):
            pieces = _DELIMITER.split(data)
            parts = pieces[0:-1:2]
            delimiters = pieces[1::2]
            for count, (part, delimiter) in enumerate(zip(parts, delimiters, strict=True), 1):
                yield from self._add_part(part, delimiter)
                if count % _PARTS_IN_A_STEP == 0:
                    yield b""
        elif data:
            self._queue.add_bytes(data)
            self._starts_pair = data.endswith(b"&")

    def _add_part(self, part: bytes | bytearray, delimiter: bytes) -> Iterator[bytes]:
        submission = self._submission
        queue = self._queue
        check_value_size(len(part))
        charset_field = self._charset_field
        is_name = self._starts_pair and delimiter == b"="
        self._charset_field = bytes(part) if is_name and part in CHARSET_FIELDS else None
        self._starts_pair = delimiter == b"&"

        if len(part) > STEP or (not self._charset_field and needs_converting(bytes(part))):
            yield from submission.add_value(queue, Escaped(part))
            queue.add_bytes(delimiter)
        elif charset_field and len(part) <= LONGEST_LABEL:
            old = bytes(part)
            label = unquote_to_bytes(old)
            submission.add_charset_field(queue, charset_field, label, lambda new: (new or old) + delimiter)
        else:
            queue.add_bytes(bytes(part) + delimiter)
