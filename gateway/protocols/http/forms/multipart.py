"""multipart/form-data (RFC 7578): its text fields and names are converted, and its files pass.

--boundary
Content-Disposition: form-data; name="城市"          The name is a value to convert,

南京                                                 and so is the content of a text field.
--boundary--
"""

import re
from collections.abc import Generator, Iterable, Iterator

from ....charsets import Charset
from ....charsets.iso2022jp import Iso2022Jp
from ....telemetry.stats import Reason
from ...relay import CLIENT
from ..content.media import MediaType
from ..wire.heads import HttpError, Inbox
from .values import Part, Value

MAX_PART_HEAD = 8 << 10

_MAX_PADDING = 64
# What follows a boundary: "--" after the last, and otherwise padding and a line end (RFC 2046 §5.1.1).
_DELIMITER_END = re.compile(rb"--|[ \t]{0,%d}\r?\n" % _MAX_PADDING)
_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
# A line, with those that are folded into it.
_LINE = re.compile(rb"[^\n]*+\n(?>(?:[ \t][^\n]*+\n)*)")
# Browsers escape nothing with a backslash, and Shift_JIS has that byte inside characters. So a quoted
# name runs to the quote that ends the parameter.
_NAME = re.compile(
    rb"""
    ; \s*+ (?P<parameter> name | filename \*? ) \s*+ = \s*+
    (?: " (?P<quoted> .*? ) (?: " (?= \s*+ (?: ; | \Z ) ) | \Z )
      | (?P<bare> [^;\s]*+ )
    )
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NOT_ENCODED = (b"7bit", b"8bit", b"binary")
_OF_THE_ORIGINAL_BYTES = (b"content-length", b"content-md5", b"content-digest")
_DESCRIBING = (b"content-type", *_OF_THE_ORIGINAL_BYTES)


class _Name(Value):
    """A field's or a file's. In ISO-2022-JP a quote may be half a character, and is escaped."""

    def __init__(self, raw: bytes, quoted: bool) -> None:
        self._quoted = quoted
        #: Old curl doubles each backslash, and so the second byte of 表 in Shift_JIS.
        self._is_doubled = b"\\" in raw and b"\\" not in raw.replace(b"\\\\", b"")
        super().__init__(raw)

    def _unescape(self, data: bytes) -> bytes:
        if self._is_doubled:
            data = data.replace(b"\\\\", b"\\")
        return data.replace(b"%22", b'"') if b"\x1b$" in data else data

    def spelled(self, pieces: Iterable[bytes], charset: Charset) -> Iterator[bytes]:
        name = b"".join(pieces)
        if self._is_doubled:
            name = name.replace(b"\\", b"\\\\")
        if isinstance(charset, Iso2022Jp) or b"\x1b$" in self.raw or not self._quoted:
            name = name.replace(b'"', b"%22")
        yield b'"%s"' % name if name and not self._quoted else name


class _Field(Value):
    """The content of a text field, led by the lines of its head that describe its bytes."""

    def __init__(self, raw: bytearray, name: bytes, lines: dict[bytes, bytes], delimiter: bytes) -> None:
        """`lines` has those by their names, and the blank one."""
        _, is_typed, media = lines.get(b"content-type", b"").partition(b":")
        super().__init__(raw, name)
        if is_typed:
            self.media = MediaType.parse(media.strip())
            self.own_label = self.media.declared
        self._lines = lines
        self._delimiter = delimiter

    def lead(self, label: bytes | None, changed: bool) -> bytes:
        stale = _OF_THE_ORIGINAL_BYTES if changed else ()
        if label:
            self._lines[b"content-type"] = b"Content-Type: %s\r\n" % label
        return b"".join(line for name, line in self._lines.items() if name not in stale)

    def spelled(self, pieces: Iterable[bytes], charset: Charset) -> Iterator[bytes]:
        tail = b"\n"
        for data in pieces:
            tail = tail[-len(self._delimiter) :] + data
            if self._delimiter in tail:
                raise HttpError(400, "a form field that would hold its own boundary once converted")
            yield data


class Multipart:
    """What is not well formed passes as it is, for the server to refuse.

    The parse is a generator, which yields None to wait for input.
    """

    def __init__(self, boundary: bytes) -> None:
        if len(boundary) > 256:  # RFC 2046 §5.1.1 allows 70
            raise HttpError(400, "a multipart boundary that is too long", Reason.LIMIT)
        self._delimiter = b"\n--" + boundary
        #: The content so far of a text field.
        self.unfinished = bytearray()
        self._inbox = Inbox(CLIENT)
        self._parser = self._parse_parts()

    def parse(self, data: bytes, final: bool) -> Iterator[Part]:
        """The parts that `data` finishes."""
        self._inbox.data += data
        self._inbox.ended = final
        while (part := next(self._parser)) is not None:
            yield part

    def close(self) -> None:
        """The parse refers to this object, so the buffers would wait for a garbage collection."""
        self._parser.close()

    def _parse_parts(self) -> Generator[Part | None, None, None]:
        yield from self._content()
        while self._inbox.data:  # Unless the form has ended, a delimiter is next.
            delimiter = self._inbox.take(self._end_of_delimiter(self._inbox.data.index(b"--")))
            yield delimiter
            if not delimiter.endswith(b"\n"):  # It is the last.
                break
            yield from self._part()
        while True:
            yield self._inbox.take(len(self._inbox.data))
            yield None

    def _content(self) -> Iterator[bytes | None]:
        """The bytes before the next delimiter, or before the end."""
        longest = len(self._delimiter) + _MAX_PADDING + 3
        while len(self._inbox.data) < longest and not self._inbox.ended:
            yield None
        # With no content, the line end before the delimiter may be missing.
        if self._end_of_delimiter():
            return
        while (start := self._find_delimiter()) is None:
            # The last bytes may be the start of a delimiter.
            yield self._inbox.take(max(len(self._inbox.data) - longest, 0))
            yield None
        yield self._inbox.take(start)

    def _end_of_delimiter(self, start: int = 0) -> int:
        """Where the delimiter whose dashes are at `start` ends, or 0 if no whole one is there."""
        dashed = self._delimiter[1:]
        ending = _DELIMITER_END.match(self._inbox.data, start + len(dashed))
        return ending.end() if ending and self._inbox.data.startswith(dashed, start) else 0

    def _find_delimiter(self) -> int | None:
        """Where the line end before the next whole delimiter starts. None is for a wait."""
        data = self._inbox.data
        start = data.find(self._delimiter)
        while start >= 0:
            if self._end_of_delimiter(start + 1):
                return start - 1 if data.endswith(b"\r", 0, start) else start
            start = data.find(self._delimiter, start + 1)
        return len(data) if self._inbox.ended else None

    def _part(self) -> Iterator[Part | None]:
        searched = 0
        while (blank := _BLANK_LINE.search(self._inbox.data, searched, MAX_PART_HEAD)) is None:
            if len(self._inbox.data) >= MAX_PART_HEAD:
                raise HttpError(413, f"a part's head of more than {MAX_PART_HEAD >> 10} KiB", Reason.LIMIT)
            if self._inbox.ended:
                yield self._inbox.take(len(self._inbox.data))
                return
            searched = max(len(self._inbox.data) - 2, 0)
            yield None
        *lines, blank_line = _LINE.findall(self._inbox.take(blank.end()))
        named = [(line.partition(b":")[0].strip().lower(), line) for line in lines]
        values = {name: line.partition(b":")[2].strip() for name, line in named}
        parameters = _NAME.finditer(b";" + values.get(b"content-disposition", b""))
        names = {match["parameter"].lower(): match["quoted"] or match["bare"] for match in parameters}
        is_text = _is_text_field(names, values)

        # Whether these lines stay true is known only with the content, so they go last.
        deferred = {name: line for name, line in named if is_text and name in _DESCRIBING}
        for name, line in named:
            if name == b"content-disposition":
                yield from _parts_of_disposition(line)
            elif name not in deferred:
                yield line
        if not is_text:
            yield blank_line
            yield from self._content()
            return
        for piece in self._content():
            if piece is None:
                yield None
            else:
                self.unfinished += piece
        content, self.unfinished = self.unfinished, bytearray()
        yield _Field(content, names.get(b"name", b""), deferred | {b"": blank_line}, self._delimiter)


def _parts_of_disposition(line: bytes) -> Iterator[Part]:
    at = 0
    for match in _NAME.finditer(line.rstrip()):
        is_quoted = match["quoted"] is not None
        start, end = match.span("quoted" if is_quoted else "bare")
        name = line[start:end]
        # `filename*` names its own charset (RFC 8187).
        if not match["parameter"].endswith(b"*") and (not name.isascii() or b"\x1b" in name):
            yield line[at:start]
            yield _Name(name, is_quoted)
            at = end
    yield line[at:]


def _is_text_field(names: dict[bytes, bytes], values: dict[bytes, bytes]) -> bool:
    """A part of another type is a document that describes itself, like a file."""
    if b"filename" in names or b"filename*" in names:
        return False
    if values.get(b"content-transfer-encoding", b"8bit").lower() not in _NOT_ENCODED:
        return False
    return values.get(b"content-type", b"").partition(b";")[0].strip().lower() in (b"", b"text/plain")
