"""What every charset offers: an incremental decoder and an encoder.

A `Charset` is shared and keeps no stream's state. A family supplies `scan` and `encode_strictly`;
the carry between packets and the error policies are layered above them here.
"""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .faults import Faults


def load_table(name: str) -> Any:
    """One of the files that `tools/build_tables.py` writes."""
    return json.loads(Path(__file__).with_name("tables").joinpath(f"{name}.json").read_bytes())


class Charset(ABC):
    #: Bytes below 0x80 mean ASCII wherever no character is pending.
    ascii_compatible = True

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def decoder(self, faults: Faults) -> "Decoder":
        return Decoder(self, faults)

    def encoder(self, faults: Faults) -> "Encoder":
        return Encoder(self, faults)

    def decode(self, data: bytes) -> str:
        """A whole text, with U+FFFD for each invalid sequence."""
        return self.decoder(Faults()).decode(data, final=True)

    def encode(self, text: str) -> bytes:
        """A whole text, with `?` for each character that the charset lacks."""
        return self.encoder(Faults()).encode(text, final=True)

    @abstractmethod
    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        """Decode `data`, which starts on a character at stream offset `position`.

        Returns the text and the number of bytes used: all but an unfinished last character.
        """

    @abstractmethod
    def encode_strictly(self, text: str) -> bytes:
        """Encode at C speed, or raise UnicodeEncodeError if a character needs `encode_character`."""

    def encode_character(self, character: str) -> bytes | None:
        """The bytes for one character, or None if the charset lacks it."""
        try:
            return self.encode_strictly(character)
        except UnicodeEncodeError:
            return None


class Decoder:
    """Decodes one stream. After `final` it is ready for another, and `position` runs on."""

    __slots__ = ("charset", "faults", "pending", "position")

    def __init__(self, charset: Charset, faults: Faults) -> None:
        self.charset = charset
        self.faults = faults
        #: The start of a character whose end has yet to arrive: three bytes at most.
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
        if data.isascii() and self.charset.ascii_compatible and not (self.pending or self.faults.stopped):
            self.position += len(data)
            return data
        return self.decode(data, final).encode()


class Encoder:
    """Encodes one stream. After `final` it is ready for another."""

    __slots__ = ("charset", "faults")

    def __init__(self, charset: Charset, faults: Faults) -> None:
        self.charset = charset
        self.faults = faults

    def encode(self, text: str, final: bool = False) -> bytes:
        try:
            return self.charset.encode_strictly(text)
        except UnicodeEncodeError:
            return self._encode_each(text)

    def _encode_each(self, text: str) -> bytes:
        known = {character: self.charset.encode_character(character) for character in set(text)}
        output = bytearray()
        for character in text:
            if (data := known[character]) is None:
                if (marker := self.faults.for_unencodable(character)) is None:
                    break
                data = self.charset.encode(marker)
            output += data
        return bytes(output)
