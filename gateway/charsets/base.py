"""What every charset offers: an incremental decoder and an encoder.

    decoder = lookup("shift_jis").decoder(Faults())
    decoder.decode(b"\\x95")    # "", and the byte is pending
    decoder.decode(b"\\x5c")    # "表"

A `Charset` is shared and keeps no stream's state. A family supplies `scan` and a `speller`. The carry
between packets and the error policies are layered above them.
"""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Self

from .encoder import ComposingEncoder, Encoder
from .faults import Faults
from .spelling import Speller


class Charset:
    #: Bytes below 0x80 mean ASCII wherever no character is pending.
    ascii_compatible = True
    #: What a byte means depends on shifts or escapes that came before it, so a stream needs one `Decoder`.
    stateful = False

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
        """Ask for `compose` where the text's end is known, as `ComposingEncoder` explains."""
        encoder = self._new_encoder(faults)
        return ComposingEncoder(encoder) if compose else encoder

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

    @cached_property
    def speller(self) -> Speller:
        return self._new_speller()

    @abstractmethod
    def _new_speller(self) -> Speller: ...

    def _new_encoder(self, faults: Faults) -> Encoder:
        return Encoder(self.speller, faults)

    # A site's own table is laid over a charset by the methods below.

    def as_named(self, named: "Charset | None") -> "Charset":
        """If the route's `named` charset is this one under a site's table, a label means that too."""
        return named if named and named.name == self.name else self

    def meaning(self, code: bytes) -> str | None:
        """The text of one character's bytes: empty if unassigned, and None if they are not one character."""
        return None

    def spelling(self, code: bytes) -> bytes:
        """One character's bytes, in the form that the speller gives."""
        return code

    def count_faults(self, data: bytes, truncated: bool) -> int:
        """The invalid sequences in `data`. If it is `truncated`, half a character at its end is not one."""
        faults = Faults()
        self.scan(data, not truncated, faults, 0)
        return faults.invalid

    def with_meanings(self, meanings: Mapping[bytes, str]) -> Self:
        """A copy that decodes these codes differently."""
        raise NotImplementedError


class Stateful(Charset):
    """A charset whose modes its decoder keeps. `scan` starts in the first mode."""

    ascii_compatible = False
    stateful = True

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        decoder = self.decoder(faults)
        decoder.position = position
        text = decoder.decode(data, final)
        return text, decoder.position - position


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
