"""UTF-8, UTF-16 and UTF-32, for which CPython's codecs are exact, errors included."""

import codecs
from collections.abc import Callable

from .base import Charset, Decoder
from .faults import Faults, Policy
from .spelling import Speller, codec_speller

#: The bytes that follow the first of a UTF-8 character.
CONTINUATIONS = bytes(range(0x80, 0xC0))


class Unicode(Charset):
    ascii_compatible = False

    def __init__(self, name: str, decode: Callable[[bytes, str, bool], tuple[str, int]]) -> None:
        super().__init__(name)
        self._decode = decode
        self.bom = "\ufeff".encode(name)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        try:
            return self._decode(data, "strict", final)
        except UnicodeDecodeError as error:
            start = error.start
            end = error.end
        if faults.on_invalid is Policy.CLOSE:
            faults.note_invalid(self.name, position + start, data[start:end])
            text, _ = self._decode(data[:start], "strict", True)
            return text, len(data)
        text, used = self._decode(data, "replace", final)
        # The input may have U+FFFD of its own, so the faults are counted by what ignoring them leaves out.
        count = len(text) - len(self._decode(data, "ignore", final)[0])
        faults.note_invalid(self.name, position + start, data[start:end], count)
        if faults.on_invalid is not Policy.ESCAPE:
            return text, used
        if not self.ascii_compatible:
            return self._decode(data, "backslashreplace", final)
        escapes = {0xDC00 + byte: faults.escaped(byte) for byte in range(0x80, 0x100)}
        return self._decode(data, "surrogateescape", final)[0].translate(escapes), used

    def _new_speller(self) -> Speller:
        return codec_speller(self.name, {})


class Utf8(Unicode):
    ascii_compatible = True

    def decoder(self, faults: Faults) -> Decoder:
        return Utf8Decoder(self, faults)


class Utf8Decoder(Decoder):
    __slots__ = ()

    def to_utf8(self, data: bytes, final: bool = False) -> bytes:
        """Valid input is checked and handed on, which saves encoding it again."""
        if self.faults.stopped:
            return b""
        whole = self.pending + data
        try:
            used = len(whole) if whole.isascii() else codecs.utf_8_decode(whole, "strict", final)[1]
        except UnicodeDecodeError:
            return self.decode(data, final).encode()
        self.pending = whole[used:]
        self.position += used
        return whole[:used]


UTF_8 = Utf8("UTF-8", codecs.utf_8_decode)
UTF_16LE = Unicode("UTF-16LE", codecs.utf_16_le_decode)
UTF_16BE = Unicode("UTF-16BE", codecs.utf_16_be_decode)
UTF_32LE = Unicode("UTF-32LE", codecs.utf_32_le_decode)
UTF_32BE = Unicode("UTF-32BE", codecs.utf_32_be_decode)

# UTF-32LE comes before UTF-16LE, whose mark is the start of its own.
UNICODE = (UTF_8, UTF_32LE, UTF_32BE, UTF_16LE, UTF_16BE)
BOMS = tuple(charset.bom for charset in UNICODE)
_BOM_STARTS = frozenset(bom[:size] for bom in BOMS for size in range(len(bom)))


def marked_by_bom(opening: bytes) -> Unicode | None:
    """The encoding whose byte order mark begins `opening`."""
    if not opening.startswith(BOMS):
        return None
    return next(charset for charset in UNICODE if opening.startswith(charset.bom))


def bom_unfinished(opening: bytes) -> bool:
    """Whether more bytes could change what `marked_by_bom` says."""
    return len(opening) < len(UTF_32LE.bom) and bytes(opening) in _BOM_STARTS
