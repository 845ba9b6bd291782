"""ISO-2022-JP (Encoding Standard §12.2) and ISO-2022-JP-1 (RFC 2237), where escapes switch the mode.

    ISO_2022_JP.decode(b"\\x1b$BF|\\x1b(B!")    # "日!"

CPython's codecs for them raise on some splits, so the escapes are scanned here. A run of double-byte
characters is EUC-JP without the high bits.
"""

import copy
import re
from collections.abc import Mapping
from enum import Enum
from functools import cache, cached_property
from typing import Self

from ..patterns import lazy
from .ascii import ESCAPE
from .base import Decoder, Stateful
from .encoder import Encoder, ShiftingEncoder
from .faults import Faults
from .multi_byte import EUC_JP, MultiByte
from .spelling import Speller
from .stored import HOLE, load_table


class Mode(bytes, Enum):
    """Each with the escape that is written for it."""

    ASCII = b"\x1b(B"
    ROMAN = b"\x1b(J"
    KATAKANA = b"\x1b(I"
    JIS_X_0208 = b"\x1b$B"
    JIS_X_0212 = b"\x1b$(D"


_MODE_AFTER = {mode.value: mode for mode in Mode} | {b"\x1b$@": Mode.JIS_X_0208}
_ROMAN_LETTERS = {0x5C: "¥", 0x7E: "‾"}
_FIRST_HALF_WIDTH_KANA = 0xFF61
_KATAKANA_LETTERS = {byte: _FIRST_HALF_WIDTH_KANA + byte - 0x21 for byte in range(0x21, 0x60)}
_FLIP_HIGH_BIT = bytes(byte ^ 0x80 for byte in range(256))

# The speller writes EUC-JP, where this byte precedes each pair of JIS X 0212. It adds two bytes of its
# own for the letters that only the Roman mode has.
_SUPPLEMENT = b"\x8f"
_ROMAN_SPELLINGS = {"¥": b"\x81", "‾": b"\x82"}
_FROM_ROMAN_SPELLINGS = bytes.maketrans(b"\x81\x82", b"\\~")


#: Cuts what the speller wrote into runs. Each group is named for the mode that it needs.
_SPELT_RUNS = lazy(
    rb"""(?sx)
        (?P<ASCII>      [\x00-\x7f]+ )
      | (?P<ROMAN>      [\x81\x82]+ )
      | (?P<JIS_X_0212> (?>(?:\x8f..)+) )
      | (?P<JIS_X_0208> [\xa1-\xfe]+ )
    """
)


@cache
def _grammar(mode: Mode, extended: bool, has_controls: bool) -> re.Pattern[bytes]:
    """Matches the next thing in the bytes. What is in no group is invalid."""
    escape = rb"\x1b \( [BJI] | \x1b \$ [@B]"
    unfinished = rb"\x1b [$(]?"
    rest = rb"."
    if extended:
        escape += rb" | \x1b \$ \( D"
        unfinished += rb" | \x1b \$ \("
    if mode in (Mode.ASCII, Mode.ROMAN):
        valid = rb"[^\x0e\x0f\x1b\x80-\xff]+"
    elif mode is Mode.KATAKANA:
        valid = rb"[\x21-\x5f]+"
    else:
        valid = rb"(?>(?:[!-~][!-~])+)"
        unfinished += rb" | [!-~]"
        rest = rb"[!-~] [^\x1b] | ."
    if has_controls:  # ECMA-48 §5.3 and §5.4
        unfinished += rb" | \x1b \[ [\x20-?]{0,64}"
        rest = rb"(?P<control> \x1b (?![$(]) (?: \[ [\x20-?]{0,64} [@-~] | [0-~] )? ) | " + rest
    template = rb"(?sx) (?P<valid>%s) | (?P<escape>%s) | (?P<unfinished>%s)\Z | %s"
    return re.compile(template % (valid, escape, unfinished, rest))


class Iso2022Jp(Stateful):
    """If `extended`, it has JIS X 0212, and one escape may come straight after another."""

    keeps_ascii = True
    #: Escape sequences that designate no character set, such as colours and arrow keys, are text.
    has_controls = False

    def __init__(self, name: str, extended: bool, euc: MultiByte = EUC_JP) -> None:
        super().__init__(name)
        self.extended = extended
        self.euc = euc

    @cached_property
    def on_a_terminal(self) -> Self:
        charset = copy.copy(self)
        charset.has_controls = True
        charset.speller = self.speller.with_exceptions({"\x1b": b"\x1b"})
        return charset

    def decoder(self, faults: Faults) -> Decoder:
        return _Decoder(self, faults)

    def _new_encoder(self, faults: Faults) -> Encoder:
        return _Encoder(self, faults)

    def _new_speller(self) -> Speller:
        euc = EUC_JP.speller
        exceptions = dict.fromkeys("\x0e\x0f\x1b", b"") | _ROMAN_SPELLINGS
        # As the Encoding Standard says, half-width kana are written as full-width ones.
        for code, kana in enumerate(load_table("ISO-2022-JP")["katakana"], _FIRST_HALF_WIDTH_KANA):
            exceptions[chr(code)] = euc.spell(kana)
        if not self.extended:
            for character in {*euc.repertoire(), *euc.exceptions}:
                if euc.spell(character).startswith(_SUPPLEMENT):
                    exceptions[character] = b""
        return euc.with_exceptions(exceptions)

    def meaning(self, code: bytes) -> str | None:
        """A site's table gives a character of JIS X 0208 as its two bytes, with no escape."""
        if len(code) == 2 and all(0x21 <= byte <= 0x7E for byte in code):
            return self.euc.meaning(self.spelling(code))
        return code.decode() if len(code) == 1 and code.isascii() else None

    def spelling(self, code: bytes) -> bytes:
        return code.translate(_FLIP_HIGH_BIT) if len(code) == 2 else code

    def with_meanings(self, meanings: Mapping[bytes, str]) -> Self:
        in_euc = {self.spelling(code): text for code, text in meanings.items()}
        return type(self)(self.name, self.extended, self.euc.with_meanings(in_euc))


class _Decoder(Decoder):
    charset: Iso2022Jp
    _mode = Mode.ASCII
    _just_switched = False

    def decode(self, data: bytes, final: bool = False) -> str:
        charset = self.charset
        data = self.pending + data
        pieces = []
        at = 0
        while not self.faults.stopped:
            match = _grammar(self._mode, charset.extended, charset.has_controls).match(data, at)
            if match is None or (match.lastgroup == "unfinished" and not final):
                break
            sequence = match[0]
            if match.lastgroup == "valid":
                pieces.append(self._text(sequence, at))
            elif match.lastgroup == "escape":
                # The Encoding Standard forbids an empty run, which could hide text from a filter.
                if self._just_switched and not (charset.extended or charset.has_controls):
                    pieces.append(self._invalid(sequence, at))
                self._mode = _MODE_AFTER[sequence]
            elif (
                match.lastgroup and charset.has_controls and sequence[0] == ESCAPE
            ):  # a control, whole or cut
                pieces.append(sequence.decode())
            else:
                if match.lastgroup == "unfinished":
                    sequence = sequence[:1]
                pieces.append(self._invalid(sequence, at))
            self._just_switched = match.lastgroup == "escape"
            at += len(sequence)

        self.pending = b"" if self.faults.stopped else data[at:]
        self.position += at
        if final:
            self._mode = Mode.ASCII
            self._just_switched = False
        return "".join(pieces)

    def _text(self, run: bytes, at: int) -> str:
        if self._mode is Mode.ASCII:
            return run.decode()
        if self._mode is Mode.ROMAN:
            return run.decode().translate(_ROMAN_LETTERS)
        if self._mode is Mode.KATAKANA:
            return run.decode().translate(_KATAKANA_LETTERS)

        in_euc = run.translate(_FLIP_HIGH_BIT)
        if self._mode is Mode.JIS_X_0208:
            text = self.charset.euc.scan(in_euc, True, Faults(), 0)[0]
            if HOLE not in text:
                return text
        prefix = _SUPPLEMENT if self._mode is Mode.JIS_X_0212 else b""
        pieces = []
        for start in range(0, len(run), 2):
            if self.faults.stopped:
                break
            meaning = self.charset.euc.meaning(prefix + in_euc[start : start + 2])
            pieces.append(meaning or self._invalid(run[start : start + 2], at + start))
        return "".join(pieces)

    def _invalid(self, sequence: bytes, at: int) -> str:
        return self.faults.for_invalid(self.charset.name, self.position + at, sequence)


class _Encoder(ShiftingEncoder):
    def __init__(self, charset: Iso2022Jp, faults: Faults) -> None:
        super().__init__(charset.speller, faults)
        self.charset = charset
        self._mode = Mode.ASCII

    def shift(self, spelt: bytes, final: bool) -> bytes:
        output = bytearray()
        for match in _SPELT_RUNS.finditer(spelt):
            run = match[0]
            mode = Mode[str(match.lastgroup)]
            if mode is Mode.ROMAN:
                run = run.translate(_FROM_ROMAN_SPELLINGS)
            elif mode is not Mode.ASCII:
                run = run.translate(_FLIP_HIGH_BIT, delete=_SUPPLEMENT)
            elif self._mode is Mode.ROMAN and not self.charset.extended:
                # The Encoding Standard stays in the Roman mode for as long as that agrees with ASCII.
                shared = re.split(rb"[\\~]", run, maxsplit=1)[0]
                output += shared
                run = run.removeprefix(shared)
            if run:
                output += self._switch(mode) + run
        if final:
            output += self._switch(Mode.ASCII)
        return bytes(output)

    def _switch(self, mode: Mode) -> bytes:
        if mode is self._mode:
            return b""
        self._mode = mode
        return mode.value


ISO_2022_JP = Iso2022Jp("ISO-2022-JP", extended=False)
ISO_2022_JP_1 = Iso2022Jp("ISO-2022-JP-1", extended=True)
