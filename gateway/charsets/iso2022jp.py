"""ISO-2022-JP (Encoding Standard §12.2) and ISO-2022-JP-1 (RFC 2237), where escapes switch the mode.

    ISO_2022_JP.decode(b"\\x1b$BF|\\x1b(B!")    # "日!"

CPython's codecs for them raise on some splits, so the escapes are scanned here. A run of double-byte
characters is EUC-JP without the high bits.
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import cache, cached_property
from typing import Self

from ..patterns import lazy
from .ascii import ESCAPE
from .base import Scanned, Stateful
from .faults import Faults
from .multi_byte import EUC_JP
from .spelling import Speller
from .stored import HOLE, load_table


class Mode(bytes, Enum):
    """Each with the escape that is written for it."""

    ASCII = b"\x1b(B"
    ROMAN = b"\x1b(J"
    KATAKANA = b"\x1b(I"
    JIS_X_0208 = b"\x1b$B"
    JIS_X_0212 = b"\x1b$(D"
    #: A terminal then draws lines with ASCII's letters, so it has to be sent this escape and its end.
    LINES = b"\x1b(0"


#: A decoder's mode, whether the last thing that it read was an escape, and whether a terminal's SO has set
#: that mode aside until SI. An encoder's state is its mode.
_State = tuple[Mode, bool, bool] | None

_MODE_AFTER = {mode.value: mode for mode in Mode} | {b"\x1b$@": Mode.JIS_X_0208}
_SO, _SI = b"\x0e", b"\x0f"
#: Only a terminal may be sent these.
_RESERVED = "\x0e\x0f\x1b"
_FIRST_HALF_WIDTH_KANA = 0xFF61
#: For `str.translate`: where the other modes of single bytes differ from ASCII.
_LETTERS = {
    Mode.ROMAN: str.maketrans("\\~", "¥‾"),
    Mode.KATAKANA: {byte: _FIRST_HALF_WIDTH_KANA + byte - 0x21 for byte in range(0x21, 0x60)},
}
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
    if mode in (Mode.ASCII, Mode.ROMAN, Mode.LINES):
        valid = rb"[^\x0e\x0f\x1b\x80-\xff]+"
    elif mode is Mode.KATAKANA:
        valid = rb"[\x21-\x5f]+"
    else:
        valid = rb"(?>(?:[!-~][!-~])+)"
        unfinished += rb" | [!-~]"
        rest = rb"[!-~] [^\x1b\r\n] | ." if extended else rb"[!-~] [^\x1b] | ."
    if has_controls:  # ECMA-48 §5.3 and §5.4
        escape += rb" | \x1b \( 0"
        unfinished += rb" | \x1b (?: \[ [\x20-?]{0,64} | \) )"
        sequence = rb"\x1b (?![$(]) (?: \[ [\x20-?]{0,64} [@-~] | \)? [0-~] )?"
        rest = rb"(?P<control> %s | [^\r\n\x1b!-~\x80-\xff] ) | %s" % (sequence, rest)
    template = rb"(?sx) (?P<valid>%s) | (?P<escape>%s) | (?P<unfinished>%s)\Z | %s"
    return re.compile(template % (valid, escape, unfinished, rest))


class Iso2022Jp(Stateful):
    """If `extended`, it has JIS X 0212, and is not bound by the Encoding Standard's errors.

    One escape may then come straight after another, and a line that was cut short does not spoil the next.
    """

    keeps_ascii = True
    #: A terminal's controls and escape sequences, such as colours and arrow keys, are text in any mode.
    has_controls = False
    euc = EUC_JP

    def __init__(self, name: str, extended: bool) -> None:
        super().__init__(name)
        self.extended = extended

    @cached_property
    def on_a_terminal(self) -> Self:
        charset = self.variant({}, {control: control.encode() for control in _RESERVED})
        charset.has_controls = True
        return charset

    def scan_from(self, state: _State, data: bytes, final: bool, faults: Faults, position: int) -> Scanned:
        mode, just_switched, is_shifted = state or (Mode.ASCII, False, False)
        pieces = []
        at = 0
        while not faults.stopped:
            active = Mode.ASCII if is_shifted else mode
            match = _grammar(active, self.extended, self.has_controls).match(data, at)
            if match is None or (match.lastgroup == "unfinished" and not final):
                break
            kind, sequence = match.lastgroup, match[0]
            if kind == "valid":
                pieces.append(self._text(active, sequence, faults, position + at))
            elif kind == "escape":
                # The Encoding Standard forbids an empty run, which could hide text from a filter.
                if just_switched and not (self.extended or self.has_controls):
                    pieces.append(faults.for_invalid(self.name, position + at, sequence))
                was, mode, is_shifted = mode, _MODE_AFTER[sequence], False
                if Mode.LINES in (was, mode):
                    pieces.append((mode if mode is Mode.LINES else Mode.ASCII).decode())
            elif kind == "control" or (kind and self.has_controls and sequence[0] == ESCAPE):  # whole or cut
                pieces.append(sequence.decode())
                is_shifted = sequence == _SO or (is_shifted and sequence != _SI)
            else:
                sequence = sequence[:1] if kind == "unfinished" else sequence
                pieces.append(faults.for_invalid(self.name, position + at, sequence))
                if self.extended and sequence in (b"\r", b"\n") and not faults.stopped:
                    mode = Mode.ASCII
                    pieces.append(sequence.decode())
            just_switched = kind == "escape"
            at += len(sequence)
        return "".join(pieces), at, (mode, just_switched, is_shifted)

    def _text(self, mode: Mode, run: bytes, faults: Faults, position: int) -> str:
        if mode is Mode.ASCII or mode is Mode.LINES:
            return run.decode()
        if mode in _LETTERS:
            return run.decode().translate(_LETTERS[mode])

        in_euc = run.translate(_FLIP_HIGH_BIT)
        if mode is Mode.JIS_X_0208 and HOLE not in (text := self.euc.scan(in_euc, True, Faults(), 0)[0]):
            return text
        prefix = _SUPPLEMENT if mode is Mode.JIS_X_0212 else b""
        pieces = []
        for at in range(0, len(run), 2):
            if faults.stopped:
                break
            meaning = self.euc.meaning(prefix + in_euc[at : at + 2])
            pieces.append(meaning or faults.for_invalid(self.name, position + at, run[at : at + 2]))
        return "".join(pieces)

    def _new_speller(self) -> Speller:
        euc = EUC_JP.speller
        exceptions = dict.fromkeys(_RESERVED, b"") | _ROMAN_SPELLINGS
        # As the Encoding Standard says, half-width kana are written as full-width ones.
        for code, kana in enumerate(load_table("ISO-2022-JP")["katakana"], _FIRST_HALF_WIDTH_KANA):
            exceptions[chr(code)] = euc.spell(kana)
        if not self.extended:
            for character in {*euc.repertoire(), *euc.exceptions}:
                if euc.spell(character).startswith(_SUPPLEMENT):
                    exceptions[character] = b""
        return euc.with_exceptions(exceptions)

    def shift(self, state: Mode | None, spelt: bytes, final: bool) -> tuple[bytes, Mode]:
        current = state or Mode.ASCII
        output = bytearray()
        for match in _SPELT_RUNS.finditer(spelt):
            run = match[0]
            mode = Mode[str(match.lastgroup)]
            if mode is Mode.ROMAN:
                run = run.translate(_FROM_ROMAN_SPELLINGS)
            elif mode is not Mode.ASCII:
                run = run.translate(_FLIP_HIGH_BIT, delete=_SUPPLEMENT)
            elif current is Mode.ROMAN and not self.extended:
                # The Encoding Standard stays in the Roman mode for as long as that agrees with ASCII.
                shared = re.split(rb"[\\~]", run, maxsplit=1)[0]
                output += shared
                run = run.removeprefix(shared)
            if run:
                output += run if mode is current else mode + run
                current = mode
        if final and current is not Mode.ASCII:
            return bytes(output + Mode.ASCII), Mode.ASCII
        return bytes(output), current

    def meaning(self, code: bytes) -> str | None:
        """A site's table gives a character of JIS X 0208 as its two bytes, with no escape."""
        if len(code) == 2 and all(0x21 <= byte <= 0x7E for byte in code):
            return self.euc.meaning(self.spelling(code))
        return code.decode() if len(code) == 1 and code.isascii() else None

    def spelling(self, code: bytes) -> bytes:
        return code.translate(_FLIP_HIGH_BIT) if len(code) == 2 else code

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        self.euc = self.euc.variant({self.spelling(code): text for code, text in meanings.items()}, {})


ISO_2022_JP = Iso2022Jp("ISO-2022-JP", extended=False)
ISO_2022_JP_1 = Iso2022Jp("ISO-2022-JP-1", extended=True)
JIS = (ISO_2022_JP, ISO_2022_JP_1)
