"""What every charset offers: an incremental decoder and an encoder.

    decoder = lookup("shift_jis").decoder(Faults())
    decoder.decode(b"\\x95")    # "", and the byte is pending
    decoder.decode(b"\\x5c")    # "表"

A `Charset` is shared and keeps no stream's state. A family supplies `scan` and a `speller`, or if it
has modes, `scan_from` and `shift` in place of `scan`. The carry between packets and the error policies are
layered above them.
"""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from .encoder import Encoder
from .faults import Faults
from .spelling import Speller

#: The text, the number of bytes used, and the state after them.
Scanned = tuple[str, int, Any]
#: Each pair reads alike, but only the second can write all that it reads.
SUPERSETS = {"GBK": "gb18030", "Big5": "Big5-HKSCS"}


class Charset:
    #: Bytes below 0x80 mean ASCII wherever no character is pending.
    ascii_compatible = True
    #: What a byte means depends on shifts or escapes that came before it, so a stream needs one `Decoder`.
    stateful = False
    #: A site's own table has been laid over it.
    has_table = False

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def keeps_ascii(self) -> bool:
        """Whether a text of printable ASCII means the same in it. In a *wide* charset it does not."""
        return self.ascii_compatible

    @property
    def on_a_terminal(self) -> "Charset":
        """The same charset, as a terminal speaks it. That differs only where ESC is the charset's own."""
        return self

    def decoder(self, faults: Faults) -> "Decoder":
        return Decoder(self, faults)

    def encoder(self, faults: Faults, compose: bool = False) -> Encoder:
        """Ask for `compose` where the text's end is known, as `Encoder` explains."""
        return Encoder(self.speller, faults, compose)

    def decode(self, data: bytes) -> str:
        """A whole text, with U+FFFD for each invalid sequence."""
        return self.decoder(Faults()).decode(data, final=True)

    def encode(self, text: str) -> bytes:
        """A whole text, composed where it must be, with `?` for each character that the charset lacks."""
        return self.encoder(Faults(), compose=True).encode(text, final=True)

    @abstractmethod
    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        """Decode `data`, which starts on a character at stream offset `position`.

        Returns the text and the number of bytes used: all but an unfinished last character.
        """

    def count_faults(self, data: bytes, truncated: bool) -> int:
        """The invalid sequences in `data`. If it is `truncated`, half a character at its end is not one."""
        faults = Faults()
        self.scan(data, not truncated, faults, 0)
        return faults.invalid

    @cached_property
    def speller(self) -> Speller:
        return self._new_speller()

    @abstractmethod
    def _new_speller(self) -> Speller: ...

    # A site's own table is laid over a charset by the methods below.

    def as_named(self, named: "Charset | None") -> "Charset":
        """If the route's `named` charset is this one under a site's table, its name means that too."""
        return named if named and named.name == self.name else self

    def as_labelled(self, named: "Charset | None") -> "Charset":
        """So does the label of a charset that reads alike. HL7 has no label for GBK but `GB 18030`."""
        if named and named.has_table and {self.name, named.name} in map(set, SUPERSETS.items()):
            return named
        return self.as_named(named)

    def meaning(self, code: bytes) -> str | None:
        """The text of one character's bytes: empty if unassigned, and None if they are not one character."""
        return None

    def spelling(self, code: bytes) -> bytes:
        """One character's bytes, in the form that the speller gives."""
        return code

    def variant(self, meanings: Mapping[bytes, str], spellings: Mapping[str, bytes]) -> Self:
        """A copy that decodes these codes differently, and encodes these texts differently."""
        charset = copy.copy(self)
        vars(charset).pop("on_a_terminal", None)  # That is a variant of the original.
        charset.speller = self.speller.with_exceptions(spellings)
        if meanings:
            charset._overlay(meanings)
        return charset

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        """Give this copy new tables for decoding. Its old ones are still the original's."""
        raise NotImplementedError


class Decoder:
    """Decodes one stream. After `final` it is ready for another, and `position` runs on."""

    __slots__ = ("charset", "faults", "pending", "position")

    def __init__(self, charset: Charset, faults: Faults) -> None:
        self.charset = charset
        self.faults = faults
        #: The start of a character whose end has yet to arrive, or of an escape sequence.
        self.pending = b""
        #: The stream offset of the first byte that is not yet decoded.
        self.position = 0

    def decode(self, data: bytes, final: bool = False) -> str:
        if self.faults.stopped:
            return ""
        data = self.pending + data
        text, used = self.charset.scan(data, final, self.faults, self.position)
        self.pending = data[used:]
        self.position += used
        return text

    def to_utf8(self, data: bytes, final: bool = False) -> bytes:
        """`decode`, as UTF-8. ASCII is handed on as it is, which is several times faster."""
        if self.pending or self.faults.stopped or not self.charset.ascii_compatible:
            return self.decode(data, final).encode()
        if data.isascii():
            self.position += len(data)
            return data
        # This repeats `decode` to save a call, which is a tenth of a short packet's time.
        text, used = self.charset.scan(data, final, self.faults, self.position)
        self.pending = data[used:]
        self.position += used
        return text.encode()


class Stateful(Charset):
    """A charset with modes. Its methods take a stream's state, and return what that has become.

    Only the family knows what a state is. At the start of a text it is None.
    """

    ascii_compatible = False
    stateful = True

    def decoder(self, faults: Faults) -> Decoder:
        return _StatefulDecoder(self, faults)

    def encoder(self, faults: Faults, compose: bool = False) -> Encoder:
        return _StatefulEncoder(self, faults, compose)

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        return self.scan_from(None, data, final, faults, position)[:2]

    @abstractmethod
    def scan_from(self, state: Any, data: bytes, final: bool, faults: Faults, position: int) -> Scanned: ...

    @abstractmethod
    def shift(self, state: Any, spelt: bytes, final: bool) -> tuple[bytes, Any]:
        """The bytes to send for `spelt`, which the speller writes in a form that has no modes.

        If `final`, they end in the first mode.
        """


class _StatefulDecoder(Decoder):
    charset: Stateful
    _state: Any = None

    def decode(self, data: bytes, final: bool = False) -> str:
        if self.faults.stopped:
            return ""
        data = self.pending + data
        text, used, state = self.charset.scan_from(self._state, data, final, self.faults, self.position)
        self._state = None if final else state
        self.pending = b"" if self.faults.stopped else data[used:]
        self.position += used
        return text


class _StatefulEncoder(Encoder):
    def __init__(self, charset: Stateful, faults: Faults, compose: bool) -> None:
        super().__init__(charset.speller, faults, compose)
        self._shift = charset.shift
        self._state = None

    def encode(self, text: str, final: bool = False) -> bytes:
        data, self._state = self._shift(self._state, super().encode(text, final), final)
        return data

    def flush(self) -> bytes:
        data, self._state = self._shift(self._state, super().flush(), False)
        return data
