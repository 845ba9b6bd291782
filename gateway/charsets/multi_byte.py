"""Shift_JIS, EUC-JP, GBK, gb18030, Big5, EUC-KR and Johab.

CPython's C codecs are fast, but they differ from the Encoding Standard in some mappings and lose
alignment after an error. So the C codec decodes up to the first sequence that it rejects, the
standard's grammar takes that one sequence, and the C codec resumes. The mappings that differ are in
a generated table.
"""

import codecs
import re
from functools import cached_property

from .base import Charset, load_table
from .faults import Faults

# Each resumption copies the rest of the chunk into an exception. Past this many, the grammar is cheaper.
MAX_RESUMPTIONS = 24


class MultiByte(Charset):
    """`sequence` matches the bytes that the standard's decoder takes together, valid or not, and
    `unfinished` matches a start that needs more bytes."""

    def __init__(
        self, name: str, codec: str, sequence: bytes, unfinished: bytes, encode_codec: str = ""
    ) -> None:
        super().__init__(name)
        self.codec = codec
        self.encode_codec = encode_codec or codec
        self._grammar = rb"(?s)([\x00-\x7f]+)|(%s)\Z|%s|." % (unfinished, sequence)

    @cached_property
    def _decoding(self) -> "_Decoding":
        return _Decoding(self.name, self.codec, self._grammar)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        text, at = self._decoding.run(data)
        if at == len(data):
            return text, at
        pieces = [text]
        for _ in range(MAX_RESUMPTIONS):
            text, end = self._scan_exactly(data, at, at + 1, final, faults, position)
            pieces.append(text)
            if end in (at, len(data)) or faults.stopped:
                return "".join(pieces), end
            text, used = self._decoding.run(data[end:])
            pieces.append(text)
            at = end + used
        text, at = self._scan_exactly(data, at, len(data), final, faults, position)
        return "".join(pieces) + text, at

    def _scan_exactly(
        self, data: bytes, start: int, stop: int, final: bool, faults: Faults, position: int
    ) -> tuple[str, int]:
        """Decode, by the grammar alone, the sequences that begin in `data[start:stop]`."""
        decoding, pieces, end = self._decoding, [], start
        for match in decoding.grammar.finditer(data, start):
            sequence, kind = match[0], match.lastindex
            if end >= stop or faults.stopped or (kind == _UNFINISHED and not final):
                break
            text = sequence.decode() if kind == _ASCII else decoding[sequence]
            if not text:
                # An ASCII byte that ends a bad pair is not part of the error.
                kept = kind != _UNFINISHED and sequence[-1] < 0x80 and len(sequence) < 4
                text = faults.for_invalid(self.name, position + end, sequence[:-1] if kept else sequence)
                if kept and not faults.stopped:
                    text += chr(sequence[-1])
            pieces.append(text)
            end += len(sequence)
        return "".join(pieces), end

    @cached_property
    def _encodes_otherwise(self) -> dict[str, bytes]:
        """Where the standard's encoder and the C codec disagree. Empty bytes mean unencodable."""
        return {character: bytes.fromhex(data) for character, data in load_table(self.name)["encode"].items()}

    @cached_property
    def _misencoded(self) -> re.Pattern[str]:
        wrong = "".join(c for c in self._encodes_otherwise if c.encode(self.encode_codec, "ignore"))
        return re.compile(f"[{wrong}]" if wrong else r"\A(?!)")

    def encode_strictly(self, text: str) -> bytes:
        if match := self._misencoded.search(text):
            raise UnicodeEncodeError(self.name, text, *match.span(), "the C codec differs here")
        return text.encode(self.encode_codec)

    def encode_character(self, character: str) -> bytes | None:
        if character in self._encodes_otherwise:
            return self._encodes_otherwise[character] or None
        return super().encode_character(character)


_ASCII, _UNFINISHED = 1, 2  # the grammar's groups


class _Decoding(dict[bytes, str]):
    """The standard's text for each sequence ("" if it is invalid), filled in as sequences are met."""

    def __init__(self, name: str, codec: str, grammar: bytes) -> None:
        table = load_table(name)
        super().__init__({bytes.fromhex(sequence): text for sequence, text in table["decode"].items()})
        self.grammar = re.compile(grammar)
        self._codec = codec
        self._decoder = codecs.getincrementaldecoder(codec)()
        #: Characters that only one sequence yields in the C codec, and what the standard has there.
        self._corrections: dict[str, str] = table["corrections"]
        self._miscoded = re.compile(f"[{''.join(self._corrections)}]" if self._corrections else r"\A(?!)")
        #: Sequences that the C codec gets wrong, and the legitimate character that it gives for each.
        self._collisions = [(bytes.fromhex(sequence), text) for sequence, text in table["collisions"].items()]

    def __missing__(self, sequence: bytes) -> str:
        try:
            text = sequence.decode(self._codec)
        except UnicodeDecodeError:
            text = ""
        if len(sequence) <= 2:  # which limits the table to 33,000 entries
            self[sequence] = text
        return text

    def run(self, data: bytes) -> tuple[str, int]:
        """Decode with the C codec as far as it can be trusted. Returns the text and the bytes used."""
        try:
            text = self._decoder.decode(data)
            used = len(data) - len(self._decoder.getstate()[0])
        except UnicodeDecodeError as error:
            text, used = data[: error.start].decode(self._codec), error.start
        self._decoder.reset()
        for sequence, character in self._collisions:
            if character in text and (at := data.find(sequence, 0, used)) >= 0:
                return self.run(data[:at])
        # A search for one character runs on memchr, so on a long text twenty of them beat one regex.
        if len(text) > 256 or self._miscoded.search(text):
            found = {wrong: right for wrong, right in self._corrections.items() if wrong in text}
            for wrong, right in found.items():
                if not right or right in found:  # an invalid byte was accepted, or two are to swap
                    return "", 0
                text = text.replace(wrong, right)
        return text, used


def _pairs(name: str, codec: str, leads: bytes, encode_codec: str = "") -> MultiByte:
    return MultiByte(name, codec, b"[%s]." % leads, b"[%s]" % leads, encode_codec)


def _gb(name: str, encode_codec: str) -> MultiByte:
    sequence = rb"[\x81-\xfe](?:[0-9][\x81-\xfe][0-9]|[^0-9])"
    return MultiByte(name, "gb18030", sequence, rb"[\x81-\xfe](?:[0-9][\x81-\xfe]?)?", encode_codec)


SHIFT_JIS = _pairs("Shift_JIS", "cp932", rb"\x81-\x9f\xe0-\xfc")
EUC_JP = MultiByte(
    "EUC-JP", "euc_jp", rb"\x8f[\xa1-\xfe].|[\x8e\x8f\xa1-\xfe].", rb"\x8f[\xa1-\xfe]|[\x8e\x8f\xa1-\xfe]"
)
MULTI_BYTE = (
    SHIFT_JIS,
    EUC_JP,
    _gb("GBK", "gbk"),
    _gb("gb18030", "gb18030"),
    _pairs("Big5", "big5hkscs", rb"\x81-\xfe", "cp950"),
    _pairs("EUC-KR", "cp949", rb"\x81-\xfe"),
    _pairs("johab", "johab", rb"\x84-\xd3\xd8-\xde\xe0-\xf9"),
)
