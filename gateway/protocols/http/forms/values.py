"""The values of a target or a form, and how each is spelled where it stands.

value = Escaped(b"%D6%D0+a")
list(value.slices())                          # [b"\\xd6\\xd0 a"]
value.speller(UTF_8)("中 a".encode())         # b"%E4%B8%AD+a"
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote_from_bytes

from ....charsets import UTF_8, Charset, Faults, Policy
from ....charsets.ascii import first_high
from ....charsets.iso2022jp import Iso2022Jp
from ....detection.prior import Label
from ....guard.controls import has_binary_byte
from ..content.media import MediaType

#: Escapes are made in Python, at a few MB/s, so steps are smaller than a body's.
STEP = 8 << 10
#: A label that is longer than this names no charset.
LONGEST_LABEL = 64
#: A value is judged by this many bytes, of which a few come before its first byte outside ASCII.
_SAMPLE = 512
_LEAD_IN = 32

#: JavaScript's `escape` writes these, for units of UTF-16.
_UNICODE_ESCAPES = re.compile(rb"((?:%u[0-9A-Fa-f]{4})+)")
_BARE_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_UNFINISHED_ESCAPE = re.compile(
    rb"""
    (?: %u [Dd][89ABab][0-9A-Fa-f]{2} )?    # the first half of a surrogate pair
    (?: % [0-9A-Fa-f]? | %u [0-9A-Fa-f]{0,3} )?
    \Z
    """,
    re.VERBOSE,
)
_LONGEST_ESCAPE = len(b"%uD83D%uDE00")


def _reference(character: str) -> str:
    return f"&#{ord(character)};"


class CharacterReferences(Faults):
    """Writes `&#N;` for a character that a charset lacks, as a browser does. `stats` gets the count."""

    def __init__(self, stats: Faults | None = None, spell: Callable[[str], str] = _reference) -> None:
        """`spell` is for a format with an escape of its own."""
        super().__init__()
        self._stats = stats or Faults()
        self._spell = spell

    def for_unencodable(self, character: str) -> str | None:
        self.stopped = self._stats.for_unencodable(character) is None
        return None if self.stopped else self._spell(character)


class Value:
    """One that is not escaped. What is known of its bytes is filled in by `inspect`."""

    #: It is a segment of a path.
    in_path = False

    def __init__(self, raw: bytes | bytearray, media: MediaType | None = None) -> None:
        self.raw = raw
        #: Its own Content-Type, in a multipart form.
        self.media = media
        #: What its part, or else the request before it, says of its charset.
        self.declared: Label | None = None
        #: It is more than ASCII, if only by the escapes of ISO-2022-JP.
        self.foreign = False
        #: It has bytes that text does not have.
        self.binary = False
        self.valid_utf8 = True
        #: The part to judge it by, and whether that may end inside a character.
        self.sample = b""
        self.truncated = False

    @property
    def own_label(self) -> Label | None:
        return self.media.declared if self.media else None

    def raw_slices(self) -> Iterator[bytes]:
        for at in range(0, len(self.raw), STEP):
            yield bytes(self.raw[at : at + STEP])

    def slices(self) -> Iterator[bytes]:
        """Its bytes, with any escaping undone."""
        return self.raw_slices()

    def has_unicode_escapes(self) -> bool:
        return False

    def runs(self) -> Iterator[tuple[bytes, bool]]:
        """Its slices, each with whether it was written as `%uXXXX`. Those that were are in UTF-16BE."""
        for data in self.slices():
            yield data, False

    def speller(self, charset: Charset) -> Callable[[bytes], bytes]:
        """What writes its new bytes, which are in `charset`."""
        return bytes

    def lead(self, label: bytes | None, changed: bool) -> bytes:
        """What goes before it, and depends on its fate. `label` is its new Content-Type, if it has one."""
        return b""

    def inspect(self) -> Iterator[bytes]:
        """Yields nothing but pauses."""
        as_utf8 = UTF_8.decoder(Faults(Policy.CLOSE))
        for count, data in enumerate(self.slices()):
            if count:
                yield b""
            self.binary = self.binary or has_binary_byte(data)
            self.foreign = self.foreign or b"\x1b" in data or not data.isascii()
            self._add_to_sample(data)
            as_utf8.to_utf8(data)
        self.valid_utf8 = not (as_utf8.faults.stopped or as_utf8.pending)

    def _add_to_sample(self, data: bytes) -> None:
        # UTF-16 cannot be read from the middle, so its sample starts where it does.
        is_wide = self.own_label is not None and not self.own_label.charset.ascii_compatible
        if self.sample.isascii() and not data.isascii() and not is_wide:
            self.sample = b""
            self.truncated = False
            data = data[max(first_high(data) - _LEAD_IN, 0) :]
        room = _SAMPLE - len(self.sample)
        self.sample += data[:room]
        self.truncated |= len(data) > room


class Escaped(Value):
    """A name or a value in a query or a form."""

    #: What a server may split a value at. Each stays bare if that is the only way in which it came.
    _SEPARATORS = b"!$'()*,;:@/?"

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

    def slices(self) -> Iterator[bytes]:
        return map(self._unescape, self.raw_slices())

    def has_unicode_escapes(self) -> bool:
        return _UNICODE_ESCAPES.search(self.raw) is not None

    def runs(self) -> Iterator[tuple[bytes, bool]]:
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
        # Spelt as Python's own escapes, they are undone in C, three times as fast as by `unquote_to_bytes`.
        data = _BARE_PERCENT.sub(b"%25", data).replace(b"\\", b"%5C").replace(b"%", b"\\x")
        return data.decode("unicode_escape").encode("latin-1")

    def speller(self, charset: Charset) -> Callable[[bytes], bytes]:
        bare = self._bare_separators(charset)
        if self.in_path or b"+" not in self.raw:
            return lambda data: quote_from_bytes(data, bare).encode()
        return lambda data: quote_from_bytes(data, bare + b" ").encode().replace(b" ", b"+")

    def _bare_separators(self, charset: Charset) -> bytes:
        # In ISO-2022-JP and Johab, a separator's byte can be half a character.
        if isinstance(charset, Iso2022Jp) or charset.name == "johab":
            return b""
        opening = bytes(self.raw[:STEP]).upper()
        present = [byte for byte in self._SEPARATORS if byte in opening]
        return bytes(byte for byte in present if b"%%%02X" % byte not in opening)


class Segment(Escaped):
    in_path = True
    _SEPARATORS = b"!$'()*,;:@&=+"
