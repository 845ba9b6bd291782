"""Charsets of one byte a character: the Windows, ISO 8859, KOI8, DOS, Mac and EBCDIC pages."""

import codecs
import importlib
import unicodedata
from functools import cached_property
from typing import Any

from .base import Charset, load_table
from .faults import Faults, Policy

ASCII = bytes(range(128)).decode()
HOLE = "\ufffd"
_UNDEFINED = "\ufffe"  # how CPython's tables mark a hole


class SingleByte(Charset):
    """A page of the Encoding Standard, or, given `codec`, one that CPython defines."""

    def __init__(self, name: str, codec: str | None = None, ascii_compatible: bool = True) -> None:
        super().__init__(name)
        self._codec = codec
        self.ascii_compatible = ascii_compatible

    @cached_property
    def table(self) -> str:
        """The character for each byte, and U+FFFD for a byte that has none."""
        if self._codec is None:
            return ASCII + str(load_table("single-byte")[self.name])
        table: str = importlib.import_module(f"encodings.{self._codec}").decoding_table
        return table.replace(_UNDEFINED, HOLE)

    @cached_property
    def _holes(self) -> bytes:
        return bytes(byte for byte, character in enumerate(self.table) if character == HOLE)

    @cached_property
    def _encoding_map(self) -> Any:
        if len(set(self.table) - {HOLE}) + len(self._holes) == 256:
            return codecs.charmap_build(self.table.replace(HOLE, _UNDEFINED))
        # Of two bytes for one character the first is used, so that ASCII stays ASCII.
        return {ord(character): self.table.index(character) for character in set(self.table) - {HOLE}}

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        text = _decode(data, self.table)
        if self._holes and (first := text.find(HOLE)) >= 0:
            count = 1 if faults.on_invalid is Policy.CLOSE else text.count(HOLE)
            faults.note_invalid(self.name, position + first, data[first : first + 1], count)
            if faults.on_invalid is Policy.CLOSE:
                text = text[:first]
            elif faults.on_invalid is Policy.ESCAPE:
                escapes = {byte: f"\\x{byte:02x}" for byte in self._holes}
                text = _decode(data, dict(enumerate(self.table)) | escapes)
        return text, len(data)

    def encode_strictly(self, text: str) -> bytes:
        return codecs.charmap_encode(text, "strict", self._encoding_map)[0]


def _decode(data: bytes, table: Any) -> str:
    return codecs.charmap_decode(data, "strict", table)[0]


class Vietnamese(SingleByte):
    """windows-1258 spells most toned vowels as a vowel and a combining tone mark."""

    def encode_character(self, character: str) -> bytes | None:
        return super().encode_character(character) or self._toned_vowels.get(character)

    @cached_property
    def _toned_vowels(self) -> dict[str, bytes]:
        vowels, tones = "aăâeêioôơuưyAĂÂEÊIOÔƠUƯY", "\u0300\u0301\u0303\u0309\u0323"
        spellings = (vowel + tone for vowel in vowels for tone in tones)
        return {unicodedata.normalize("NFC", pair): self.encode_strictly(pair) for pair in spellings}
