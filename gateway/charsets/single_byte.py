"""Charsets of one byte a character: the Windows, ISO 8859, KOI8, DOS, Mac and EBCDIC pages.

lookup("koi8-r").table[0xC1]    # "а"
"""

import codecs
import importlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .base import Charset
from .faults import Faults, Policy
from .spelling import ASCII, Speller
from .stored import HOLE, load_table

_UNDEFINED = "\ufffe"  # how CPython's tables mark a hole


class SingleByte(Charset):
    """A page of the Encoding Standard, a host page from ICU or, given `codec`, one that CPython defines."""

    def __init__(
        self, name: str, codec: str | None = None, ascii_compatible: bool = True, table: str = ""
    ) -> None:
        super().__init__(name)
        self._codec = codec
        self.ascii_compatible = ascii_compatible
        if table:
            self.table = table

    @cached_property
    def table(self) -> str:
        """The character for each byte, and U+FFFD for a byte that has none."""
        if self._codec is not None:
            table: str = importlib.import_module(f"encodings.{self._codec}").decoding_table
            return table.replace(_UNDEFINED, HOLE)
        if self.ascii_compatible:
            return ASCII + str(load_table("single-byte")[self.name])
        return str(load_table("host")[self.name])

    @cached_property
    def _meanings(self) -> Sequence[str]:
        """The same, but that a site's table may give a byte several characters."""
        return self.table

    @cached_property
    def _strict_table(self) -> str:
        return strict_table(self._meanings)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        try:
            return codecs.charmap_decode(data, "strict", self._strict_table)
        except UnicodeDecodeError:
            return self._decode_with_holes(data, faults, position), len(data)

    def _decode_with_holes(self, data: bytes, faults: Faults, position: int) -> str:
        meanings: Any = self._meanings
        characters = codecs.charmap_decode(data, "strict", self.table)[0]
        first = characters.find(HOLE)
        if first >= 0:
            count = 1 if faults.on_invalid is Policy.CLOSE else characters.count(HOLE)
            faults.note_invalid(self.name, position + first, data[first : first + 1], count)
            if faults.on_invalid is Policy.CLOSE:
                data = data[:first]
            elif faults.on_invalid is Policy.ESCAPE:
                meanings = [text.replace(HOLE, faults.escaped(byte)) for byte, text in enumerate(meanings)]
        if meanings is self.table:
            return characters[: len(data)]
        return codecs.charmap_decode(data, "strict", meanings)[0]

    def _new_speller(self) -> Speller:
        # Of two bytes for one character the first is used, so that ASCII stays ASCII. Thai's page 838
        # is the exception: IBM writes the later of its two bytes for each tone mark.
        find = self.table.rindex if self.name == "cp838" else self.table.index
        written = [c if c != HOLE and find(c) == byte else _UNDEFINED for byte, c in enumerate(self.table)]
        encoding_map = codecs.charmap_build("".join(written))

        def bulk(text: str) -> tuple[bytes, int]:
            return codecs.charmap_encode(text, "strict", encoding_map)

        # If a page is too scattered for a compact map, CPython takes its mark of a hole for a character.
        exceptions = {_UNDEFINED: b""} if isinstance(encoding_map, dict) else {}
        return Speller(bulk, lambda: set(self.table) - {HOLE}, exceptions)

    def meaning(self, code: bytes) -> str | None:
        return self._meanings[code[0]].replace(HOLE, "") if len(code) == 1 else None

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        self._meanings = [meanings.get(bytes([byte]), text) for byte, text in enumerate(self._meanings)]
        self._strict_table = strict_table(self._meanings)
        self.table = "".join(text[0] for text in self._meanings)


def strict_table(meanings: Sequence[str]) -> str:
    """A table for `codecs.charmap_decode` that rejects all but single characters of the BMP.

    Anything more would take the decoder off its fast path, for all text.
    """
    return "".join(text if len(text) == 1 and text < HOLE else _UNDEFINED for text in meanings)


class Western(SingleByte):
    """windows-1252 is Latin-1 but for bytes 80 to 9F, and CPython converts Latin-1 by copying it."""

    #: On fewer bytes than this, looking for 80 to 9F costs more than it saves.
    _WORTH_LOOKING = 256
    _NOT_LATIN_1 = bytes(0x80 <= byte <= 0x9F for byte in range(256))

    def _is_latin_1(self, data: bytes) -> bool:
        # Text that has curly quotes mostly shows one early, which spares looking at the rest.
        opening = data[: self._WORTH_LOOKING * 4]
        return 1 not in opening.translate(self._NOT_LATIN_1) and 1 not in data.translate(self._NOT_LATIN_1)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        if len(data) >= self._WORTH_LOOKING and self._meanings is self.table and self._is_latin_1(data):
            return data.decode("latin-1"), len(data)
        return SingleByte.scan(self, data, final, faults, position)

    def _new_speller(self) -> Speller:
        by_table = super()._new_speller()

        def bulk(text: str) -> tuple[bytes, int]:
            if len(text) >= self._WORTH_LOOKING:
                data = text.encode("latin-1", "ignore")
                if len(data) == len(text) and self._is_latin_1(data):
                    return data, len(text)
            return by_table.bulk(text)

        return Speller(bulk, by_table.repertoire, by_table.exceptions)


class Vietnamese(SingleByte):
    """windows-1258 spells most toned vowels as a vowel and a combining tone mark."""

    def _new_speller(self) -> Speller:
        plain = super()._new_speller()
        toned_vowels = {}
        for vowel in "aăâeêioôơuưyAĂÂEÊIOÔƠUƯY":
            for tone in "\u0300\u0301\u0303\u0309\u0323":
                letter = unicodedata.normalize("NFC", vowel + tone)
                if letter not in self.table:
                    toned_vowels[letter] = plain.spell(vowel) + plain.spell(tone)
        return plain.with_exceptions(toned_vowels)


WINDOWS_1252 = Western("windows-1252")
WINDOWS_1258 = Vietnamese("windows-1258")
_HALF_WIDTH_KANA = "".join(map(chr, range(0xFF61, 0xFFA0)))
#: ASCII, and half-width kana. Only HL7 asks for it, so it has no label.
JIS_X_0201 = SingleByte("JIS_X0201", table=ASCII + HOLE * 0x21 + _HALF_WIDTH_KANA + HOLE * 0x20)
