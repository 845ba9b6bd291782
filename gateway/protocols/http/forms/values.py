"""The values of a target or a form, and how each is spelled where it stands.

value = Escaped(b"%D6%D0+a")
list(value.slices())                             # [b"\\xd6\\xd0 a"]
list(value.spelled(["中 a".encode()], UTF_8))    # [b"%E4%B8%AD+a"]
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_to_bytes

from ....charsets import Charset
from ....charsets.ascii import ESCAPE, first_high, found_in
from ....charsets.iso2022jp import Iso2022Jp
from ....detection.prior import Label
from ....guard.controls import has_binary_byte
from ..content.escapes import escaper
from ..content.media import MediaType

#: Garbage converts at a few MB/s, and then a step is to take no more than milliseconds.
STEP = 8 << 10
#: A label that is longer than this names no charset.
_LONGEST_LABEL = 64
#: A browser fills in the first of these fields with the form's charset. Sites add the others themselves.
BROWSERS_CHARSET_FIELD = b"_charset_"
CHARSET_FIELDS = (BROWSERS_CHARSET_FIELD, b"charset", b"_input_charset")
#: A value is judged by this many bytes, of which a few come before its first byte outside ASCII.
_SAMPLE = 4 << 10
_LEAD_IN = 32
#: Valid UTF-8 has no sister charset, which a late letter could point to.
_SAMPLE_OF_UTF8 = 512
#: The start and the middle of a long run of plain ASCII. To make room in a sample, only its two ends stay.
_LONG_RUN = re.compile(rb"(?<!%s)(%s{16})%s+(?=%s{16})" % ((rb"[\x00-\x1a\x1c-\x7f]",) * 4))

#: JavaScript's `escape` writes these, for units of UTF-16.
_UNICODE_ESCAPES = re.compile(rb"((?:%u[0-9A-Fa-f]{4})+)")
# The first half of a surrogate pair, or the start of an escape, or both.
_UNFINISHED_ESCAPE = re.compile(rb"(?:%u[Dd][89ABab][0-9A-Fa-f]{2})?(?:%[0-9A-Fa-f]?|%u[0-9A-Fa-f]{0,3})?\Z")
_LONGEST_ESCAPE = len(b"%uD83D%uDE00")


class Value:
    """One that is not escaped. What is known of its bytes is filled in by `inspect`."""

    #: It is a segment of a path.
    in_path = False
    #: Its own Content-Type, in a multipart form, and the charset that is named there.
    media: MediaType | None = None
    own_label: Label | None = None
    #: What its part, or else the request before it, says of its charset.
    declared: Label | None = None
    #: It is more than ASCII, if only by the escapes of ISO-2022-JP.
    foreign = False
    #: It has bytes that text does not have. The submission may then find otherwise, either way.
    binary = False
    valid_utf8 = True
    #: The start of a UTF-8 character at its end so far, or None once it has had a byte that is not UTF-8.
    _unfinished: bytes | None = b""
    #: The part to judge it by, and whether that may end inside a character.
    sample = b""
    truncated = False

    def __init__(self, raw: bytes | bytearray, name: bytes = b"") -> None:
        self.raw = raw
        #: The name of its field, where that may be one of `CHARSET_FIELDS`.
        self.name = name
        #: Its bytes with any escaping undone, unless they are too many for one step.
        self.whole = self._unescape(bytes(raw)) if len(raw) <= STEP else None

    def raw_slices(self) -> Iterator[bytes]:
        """None ends inside an escape."""
        raw = self.raw
        at = 0
        while at < len(raw):
            end = at + STEP
            if end < len(raw):
                unfinished = _UNFINISHED_ESCAPE.search(raw, end - _LONGEST_ESCAPE, end)
                end = unfinished.start() if unfinished else end
            yield bytes(raw[at:end])
            at = end

    def slices(self) -> Iterable[bytes]:
        """Its bytes, with any escaping undone."""
        return map(self._unescape, self.raw_slices()) if self.whole is None else (self.whole,)

    def _unescape(self, data: bytes) -> bytes:
        return data

    def spelled(self, pieces: Iterable[bytes], charset: Charset) -> Iterator[bytes]:
        """Its new bytes, which are in `charset`, as they are to be written."""
        return iter(pieces)

    def lead(self, label: bytes | None, changed: bool) -> bytes:
        """What goes before it, and depends on its fate. `label` is its new Content-Type, if it has one."""
        return b""

    def inspect(self, data: bytes) -> None:
        """Take the next of its `slices`."""
        self.binary = self.binary or has_binary_byte(data)
        is_plain = data.isascii() and ESCAPE not in data
        self.foreign |= not is_plain
        if self._unfinished is not None:
            joined = self._unfinished + data
            text, used = codecs.utf_8_decode(joined, "ignore")
            self._unfinished = joined[used:] if len(text.encode()) == used else None
        self.valid_utf8 = self._unfinished == b""
        self._add_to_sample(data, is_plain)

    def opening(self) -> bytes:
        return (self.whole or self._unescape(bytes(self.raw[:STEP]))).lstrip()

    def as_label(self) -> Label | None:
        """The charset that it names, if its field is one for that."""
        is_label = self.name in CHARSET_FIELDS and len(self.raw) <= _LONGEST_LABEL and not self.foreign
        return Label.parse(self.sample) if is_label else None

    def _add_to_sample(self, data: bytes, is_plain: bool) -> None:
        # UTF-16 cannot be read from the middle, so its sample starts where it does.
        is_wide = self.own_label is not None and not self.own_label.charset.keeps_ascii
        if self.sample.isascii() and not data.isascii() and not is_wide:
            self.sample = b""
            self.truncated = False
            data = data[max(first_high(data) - _LEAD_IN, 0) :]
        if not self.truncated:
            size = _SAMPLE if self._unfinished is None else _SAMPLE_OF_UTF8
            sample = self.sample + data
            if len(sample) > size and not is_wide and _LONG_RUN.search(sample, 0, size):
                sample = _LONG_RUN.sub(rb"\1", self.sample + data[:_LEAD_IN] if is_plain else sample)
            self.sample, self.truncated = sample[:size], len(sample) > size


#: What a parser splits a URL or a form into: values, and the bytes between them.
Part = bytes | Value


class Bare(Value):
    """One with no escapes, in a body. `curl -d` sends any text so, and the server may read it as it is."""

    def spelled(self, pieces: Iterable[bytes], charset: Charset) -> Iterator[bytes]:
        return (piece.replace(b"&", b"%26") for piece in pieces)  # Only `&#N;` can bring one.


class Escaped(Value):
    """A name or a value in a query or a form."""

    #: What a server may split or end a value at. Each stays bare if that is the only way in which it came.
    _SEPARATORS = b"!$'()*,;:@/?#\r\n"

    def has_units(self) -> bool:
        return b"u" in self.raw and _UNICODE_ESCAPES.search(self.raw) is not None

    def runs(self) -> Iterator[tuple[bytes, bool]]:
        """Its slices, each with whether it was written as `%uXXXX`. Those are in UTF-16BE."""
        for data in self.raw_slices():
            # The pattern has one group, so every second part is a run of its escapes.
            for index, part in enumerate(_UNICODE_ESCAPES.split(data)):
                if index % 2:
                    yield bytes.fromhex(part.replace(b"%u", b"").decode()), True
                elif part:
                    yield self._unescape(part), False

    def _unescape(self, data: bytes) -> bytes:
        if not self.in_path:
            data = data.replace(b"+", b" ")
        # Spelt as Python's own escapes, they are undone in C, many times as fast as by `unquote_to_bytes`.
        spelt = data.replace(b"\\", b"%5C").replace(b"%", b"\\x")
        try:
            return spelt.decode("unicode_escape").encode("latin-1")
        except UnicodeDecodeError:  # Some `%` starts no escape.
            return unquote_to_bytes(data)

    def spelled(self, pieces: Iterable[bytes], charset: Charset) -> Iterator[bytes]:
        space = b"+" if b"+" in self.raw and not self.in_path else b"%20"
        opening = b"" if has_separators_as_halves(charset) else bytes(self.raw[:STEP])
        if bare := found_in(opening, self._SEPARATORS):
            opening = opening.upper()
            bare = bytes([byte for byte in bare if b"%%%02X" % byte not in opening])
        return map(escaper(bare, space), pieces)


class Segment(Escaped):
    in_path = True
    _SEPARATORS = b"!$'()*,;:@&=+#"


def has_separators_as_halves(charset: Charset) -> bool:
    """Whether the byte of a separator can be half a character."""
    return isinstance(charset, Iso2022Jp) or charset.name == "johab"
