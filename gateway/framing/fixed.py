"""Records of fixed width: so many bytes on the legacy side, and as many characters on the UTF-8 side.

Under `fixed:4,6`, the ten bytes of `0001山田␣␣` in Shift_JIS are the ten characters `0001山田␣␣␣␣` in
UTF-8. The framers here only count. The columns are the business of columns.py.
"""

import codecs

from ..charsets import UTF_8
from .framer import Framer, Record, take

_LONGEST_CHARACTER = 4


class FixedBytesFramer(Framer):
    def __init__(self, size: int) -> None:
        self._size = size

    def split(self, buffer: bytearray) -> Record | None:
        return Record(take(buffer, self._size)) if len(buffer) >= self._size else None


class FixedCharactersFramer(Framer):
    """Counts the characters of UTF-8. Each invalid byte counts as one."""

    def __init__(self, size: int) -> None:
        self._size = size
        #: How many bytes of the buffer have been counted, and how many characters the record still lacks.
        self._counted = 0
        self._missing = size
        self._at_start = True

    def split(self, buffer: bytearray) -> Record | None:
        if self._at_start and buffer.startswith(UTF_8.bom):
            # A file's BOM belongs to no column, and would push each of them along by one.
            self._at_start = False
            del buffer[: len(UTF_8.bom)]
        window = buffer[self._counted : self._counted + self._missing * _LONGEST_CHARACTER]
        characters = codecs.utf_8_decode(window, "surrogateescape", False)[0][: self._missing]
        self._counted += len(characters.encode(errors="surrogateescape"))
        self._missing -= len(characters)
        if self._missing:
            return None
        record = Record(take(buffer, self._counted))
        self._counted = 0
        self._missing = self._size
        self._at_start = False
        return record
