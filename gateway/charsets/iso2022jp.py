"""ISO-2022-JP (Encoding Standard §12.2), in which escape sequences switch the meaning of the bytes.

CPython's codecs for it raise on some splits, so the escapes are scanned here. A run of double-byte
characters is EUC-JP without the high bits.
"""

import re
from functools import cached_property

from .base import Charset, Decoder, Encoder, load_table
from .faults import Faults, Policy
from .multi_byte import EUC_JP

ASCII, ROMAN, KATAKANA, JIS0208 = b"\x1b(B", b"\x1b(J", b"\x1b(I", b"\x1b$B"
_MODES = {ASCII: ASCII, ROMAN: ROMAN, KATAKANA: KATAKANA, JIS0208: JIS0208, b"\x1b$@": JIS0208}


def _grammar(valid: bytes, unfinished: bytes = b"", invalid: bytes = b"") -> re.Pattern[bytes]:
    escape = rb"\x1b(?:\([BJI]|\$[@B])"
    return re.compile(rb"(?s)(%s)|(%s)|(\x1b[$(]?%s)\Z|%s." % (valid, escape, unfinished, invalid))


_VALID, _ESCAPE, _UNFINISHED = 1, 2, 3  # the grammars' groups
_GRAMMARS = {
    ASCII: _grammar(rb"[^\x0e\x0f\x1b\x80-\xff]+"),
    ROMAN: _grammar(rb"[^\x0e\x0f\x1b\x80-\xff]+"),
    KATAKANA: _grammar(rb"[\x21-\x5f]+"),
    JIS0208: _grammar(rb"(?>(?:[!-~][!-~])+)", rb"|[!-~]", rb"[!-~][^\x1b]|"),
}
_LETTERS = {
    ROMAN: {0x5C: 0xA5, 0x7E: 0x203E},
    KATAKANA: {byte: 0xFF61 - 0x21 + byte for byte in range(0x21, 0x60)},
}
_FLIP_HIGH_BIT = bytes(byte ^ 0x80 for byte in range(256))


class Iso2022Jp(Charset):
    ascii_compatible = False

    def decoder(self, faults: Faults) -> Decoder:
        return _Decoder(self, faults)

    def encoder(self, faults: Faults) -> Encoder:
        return _Encoder(self, faults)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        decoder = self.decoder(faults)
        decoder.position = position
        return decoder.decode(data, final), decoder.position - position

    def encode_strictly(self, text: str) -> bytes:
        faults = Faults(on_unencodable=Policy.CLOSE)
        data = self.encoder(faults).encode(text, final=True)
        if faults.stopped:
            raise UnicodeEncodeError(self.name, text, 0, len(text), "not in the charset")
        return data

    @cached_property
    def full_width_kana(self) -> dict[int, str]:
        return dict(enumerate(load_table("ISO-2022-JP")["katakana"], 0xFF61))


class _Decoder(Decoder):
    __slots__ = ("_just_switched", "_mode")

    def __init__(self, charset: Charset, faults: Faults) -> None:
        super().__init__(charset, faults)
        self._mode = ASCII
        self._just_switched = False

    def decode(self, data: bytes, final: bool = False) -> str:
        data, at, pieces = self.pending + data, 0, []
        while not self.faults.stopped and (match := _GRAMMARS[self._mode].match(data, at)):
            sequence, kind = match[0], match.lastindex
            if kind == _UNFINISHED:
                if not final:
                    break
                sequence = sequence[:1]
            if kind == _VALID:
                pieces.append(self._text(sequence, at))
            elif kind != _ESCAPE or self._just_switched:  # an empty run could hide text from a filter
                pieces.append(self._invalid(sequence, at))
            if kind == _ESCAPE:
                self._mode = _MODES[sequence]
            self._just_switched = kind == _ESCAPE
            at += len(sequence)
        self.pending = b"" if self.faults.stopped else data[at:]
        self.position += at
        if final:
            self._mode, self._just_switched = ASCII, False
        return "".join(pieces)

    def _text(self, run: bytes, at: int) -> str:
        if self._mode != JIS0208:
            return run.decode() if self._mode == ASCII else run.decode().translate(_LETTERS[self._mode])
        text = EUC_JP.decode(run.translate(_FLIP_HIGH_BIT))  # one character for each pair
        if "\ufffd" not in text:
            return text
        pieces = []
        for index, character in enumerate(text):
            if self.faults.stopped:
                break
            pair = run[2 * index : 2 * index + 2]
            pieces.append(self._invalid(pair, at + 2 * index) if character == "\ufffd" else character)
        return "".join(pieces)

    def _invalid(self, sequence: bytes, at: int) -> str:
        return self.faults.for_invalid(self.charset.name, self.position + at, sequence)


class _Encoder(Encoder):
    __slots__ = ("_mode",)

    def __init__(self, charset: Charset, faults: Faults) -> None:
        super().__init__(charset, faults)
        self._mode = ASCII

    def encode(self, text: str, final: bool = False) -> bytes:
        output = bytearray()
        for character in text.translate(ISO_2022_JP.full_width_kana):
            if spelling := self._spell(character):
                output += self._switch(spelling[0]) + spelling[1]
            elif (marker := self.faults.for_unencodable(character)) is None:
                break
            else:
                output += self.encode(marker)
        if final:
            output += self._switch(ASCII)
        return bytes(output)

    def _spell(self, character: str) -> tuple[bytes, bytes] | None:
        """The mode that `character` needs, and its bytes in that mode."""
        if character in "\x0e\x0f\x1b":
            return None
        if character < "\x80":
            return ROMAN if self._mode == ROMAN and character not in "\\~" else ASCII, character.encode()
        if character in "¥‾":
            return ROMAN, b"\\" if character == "¥" else b"~"
        pair = EUC_JP.encode_character(character)
        return (JIS0208, pair.translate(_FLIP_HIGH_BIT)) if pair else None

    def _switch(self, mode: bytes) -> bytes:
        previous, self._mode = self._mode, mode
        return b"" if mode == previous else mode


ISO_2022_JP = Iso2022Jp("ISO-2022-JP")
