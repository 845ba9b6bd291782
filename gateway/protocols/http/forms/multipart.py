"""multipart/form-data (RFC 7578): its text fields and names are converted, and its files pass.

--boundary
Content-Disposition: form-data; name="城市"          The name is a value to convert,

南京                                                 and so is the content of a text field.
--boundary--
"""

import re
from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias, TypeVar

from ....charsets import Charset
from ....charsets.iso2022jp import Iso2022Jp
from ....telemetry.stats import Reason
from ..content.media import MediaType
from ..wire.heads import HttpError
from .submission import CHARSET_FIELDS, Form, Submission, check_value_size
from .values import LONGEST_LABEL, Value

MAX_PART_HEAD = 8 << 10

_Result = TypeVar("_Result")
#: Yields None to wait for input, and empty bytes to pause.
_Parser: TypeAlias = Generator[bytes | None, None, _Result]

_MAX_PADDING = 64
# What follows a boundary: "--" after the last, and otherwise padding and a line end (RFC 2046 §5.1.1).
_DELIMITER_END = re.compile(rb"--|[ \t]{0,%d}\r?\n" % _MAX_PADDING)
_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
_LINE = re.compile(
    rb"""
    [^\n]*+ \n
    (?> (?: [ \t] [^\n]*+ \n )* )       # with the lines that are folded into it
    """,
    re.VERBOSE,
)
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
        super().__init__(raw)
        self._quoted = quoted

    def _unescape(self, data: bytes) -> bytes:
        return data.replace(b"%22", b'"') if b"\x1b$" in data else data

    def speller(self, charset: Charset) -> Callable[[bytes], bytes]:
        escapes_quotes = isinstance(charset, Iso2022Jp) or b"\x1b$" in self.raw or not self._quoted

        def spell(data: bytes) -> bytes:
            if escapes_quotes:
                data = data.replace(b'"', b"%22")
            return b'"%s"' % data if data and not self._quoted else data

        return spell


class _Field(Value):
    """The content of a text field, led by the lines of its head that describe its bytes."""

    def __init__(self, media: MediaType | None, lines: dict[bytes, bytes], delimiter: bytes) -> None:
        super().__init__(bytearray(), media)
        self._lines = lines
        self._delimiter = delimiter

    def extend(self, data: bytes) -> None:
        self.raw += data
        check_value_size(len(self.raw))

    def lead(self, label: bytes | None, changed: bool) -> bytes:
        lines = dict(self._lines)
        if label:
            lines[b"content-type"] = b"Content-Type: %s\r\n" % label
        if changed:
            for name in _OF_THE_ORIGINAL_BYTES:
                lines.pop(name, None)
        return b"".join(lines.values())

    def with_content(self, new: bytes | None) -> bytes:
        """The field with this content, or, given None, as it came."""
        return self.lead(None, changed=new is not None) + (new or bytes(self.raw))

    def speller(self, charset: Charset) -> Callable[[bytes], bytes]:
        tail = b"\n"

        def checked(data: bytes) -> bytes:
            nonlocal tail
            tail = tail[-len(self._delimiter) :] + data
            if self._delimiter in tail:
                raise HttpError(400, "a form field that would hold its own boundary once converted")
            return data

        return checked


class Multipart(Form):
    """What is not well formed passes as it is, for the server to refuse."""

    def __init__(self, submission: Submission, boundary: bytes) -> None:
        if len(boundary) > 256:  # RFC 2046 §5.1.1 allows 70
            raise HttpError(400, "a multipart boundary that is too long", Reason.LIMIT)
        super().__init__(submission)
        #: Passes bytes on as they are.
        self._emit = submission.form.add_bytes
        self._delimiter = b"\n--" + boundary
        self._data = bytearray()
        self._field: _Field | None = None
        self._final = False
        self._parser = self._parse_parts()

    def parse(self, data: bytes, final: bool) -> Iterator[bytes]:
        self._data += data
        self._final = final
        while next(self._parser) is not None:
            yield b""
        yield from self._submission.flush(len(self._field.raw) if self._field else 0, final)

    def _parse_parts(self) -> _Parser[None]:
        delimiter = yield from self._content(self._emit)
        while delimiter.endswith(b"\n"):
            self._emit(delimiter)
            delimiter = yield from self._part()
            yield b""
        self._emit(delimiter)
        while True:
            self._emit(self._take(len(self._data)))
            yield None

    def _take(self, count: int) -> bytes:
        taken = bytes(self._data[:count])
        del self._data[:count]
        return taken

    def _content(self, sink: Callable[[bytes], None]) -> _Parser[bytes]:
        """Gives `sink` the bytes before the next delimiter, and returns that, if there is one."""
        data = self._data
        delimiter = self._delimiter
        longest = len(delimiter) + _MAX_PADDING + 3
        while len(data) < longest and not self._final:
            yield None
        # With no content, the line end before the delimiter may be missing.
        if data.startswith(delimiter[1:]):
            ending = _DELIMITER_END.match(data, len(delimiter) - 1)
            if ending:
                return self._take(ending.end())

        while True:
            span = self._find_delimiter()
            if span:
                start, end = span
                sink(self._take(start))
                return self._take(end - start)
            if self._final:
                sink(self._take(len(data)))
                return b""
            # The last bytes may be the start of a delimiter.
            sink(self._take(max(len(data) - longest, 0)))
            yield None

    def _find_delimiter(self) -> tuple[int, int] | None:
        """Where the next whole delimiter lies, with the line ends on both sides of it."""
        data = self._data
        start = data.find(self._delimiter)
        while start >= 0:
            ending = _DELIMITER_END.match(data, start + len(self._delimiter))
            if ending:
                if data.endswith(b"\r", 0, start):
                    start -= 1
                return start, ending.end()
            start = data.find(self._delimiter, start + 1)
        return None

    def _part_head(self) -> _Parser[list[bytes]]:
        """Returns its lines, the blank one too, or none if the form ends first."""
        blank = _BLANK_LINE.search(self._data, 0, MAX_PART_HEAD)
        while blank is None:
            if len(self._data) >= MAX_PART_HEAD:
                raise HttpError(413, f"a part's head of more than {MAX_PART_HEAD >> 10} KiB", Reason.LIMIT)
            if self._final:
                return []
            searched = max(len(self._data) - 2, 0)
            yield None
            blank = _BLANK_LINE.search(self._data, searched, MAX_PART_HEAD)
        return _LINE.findall(self._take(blank.end()))

    def _part(self) -> _Parser[bytes]:
        """Returns the delimiter after it."""
        head = yield from self._part_head()
        if not head:
            return b""
        *lines, blank_line = head
        named = [(line.partition(b":")[0].strip().lower(), line) for line in lines]
        values = {name: line.partition(b":")[2].strip() for name, line in named}
        names = {}
        for match in _NAME.finditer(b";" + values.get(b"content-disposition", b"")):
            names[match["parameter"].lower()] = match["quoted"] or match["bare"]
        is_text = _is_text_field(names, values)

        # Whether these lines stay true is known only with the content, so they go last.
        deferred = {name: line for name, line in named if is_text and name in _DESCRIBING}
        for name, line in named:
            if name == b"content-disposition":
                yield from self._disposition(line)
            elif name not in deferred:
                self._emit(line)
        if not is_text:
            self._emit(blank_line)
            return (yield from self._content(self._emit))

        media = MediaType.parse(values[b"content-type"]) if b"content-type" in values else None
        field = _Field(media, deferred | {b"": blank_line}, self._delimiter)
        return (yield from self._text_field(names.get(b"name"), field))

    def _text_field(self, name: bytes | None, field: _Field) -> _Parser[bytes]:
        """Returns the delimiter after it."""
        submission = self._submission
        self._field = field
        delimiter = yield from self._content(field.extend)
        self._field = None
        may_be_label = len(field.raw) <= LONGEST_LABEL and field.raw.isascii()
        if name and name in CHARSET_FIELDS and may_be_label:
            submission.add_charset_field(submission.form, name, bytes(field.raw), field.with_content)
        else:
            yield from submission.add_value(submission.form, field)
        return delimiter

    def _disposition(self, line: bytes) -> Iterator[bytes]:
        at = 0
        for match in _NAME.finditer(line.rstrip()):
            is_quoted = match["quoted"] is not None
            start, end = match.span("quoted" if is_quoted else "bare")
            name = line[start:end]
            # `filename*` names its own charset (RFC 8187).
            names_its_charset = match["parameter"].endswith(b"*")
            is_plain = name.isascii() and b"\x1b" not in name
            if not names_its_charset and not is_plain:
                self._emit(line[at:start])
                yield from self._submission.add_value(self._submission.form, _Name(name, is_quoted))
                at = end
        self._emit(line[at:])


def _is_text_field(names: dict[bytes, bytes], values: dict[bytes, bytes]) -> bool:
    """A part of another type is a document that describes itself, like a file."""
    if b"filename" in names or b"filename*" in names:
        return False
    if values.get(b"content-transfer-encoding", b"8bit").lower() not in _NOT_ENCODED:
        return False
    return values.get(b"content-type", b"").partition(b";")[0].strip().lower() in (b"", b"text/plain")
