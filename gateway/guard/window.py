"""The latest bytes of one direction, as the guard's rules see them, and the form in which they answer.

An *offset* counts from the stream's first byte, and an *index* from the window's. A *change* is a byte that
conversion could alter. Every rule depends on bytes and offsets alone, so any split finds the same places.
"""

import codecs
from dataclasses import dataclass
from typing import NamedTuple

from ..charsets import UTF_8, Charset
from ..charsets.ascii import first_high
from ..patterns import Cue
from .watch import Sign, Watch

#: The window always has this many bytes from before the latest packet.
REACH = 64
#: A change waits for at most this many bytes of proof, which is three frames of the usual largest size.
MAX_WAITING = 1 << 14
#: A rule follows a single record for at most this many bytes.
MAX_FOLLOWED = 1 << 16

#: Conversion changes these too, though they are ASCII: a switch to ISO-2022-JP, and an XML declaration.
_ASCII_CHANGES = (Cue(ord("$"), rb"\x1b\$", place=1), Cue(ord("?"), rb"<\?xml", place=1))


class Finding(NamedTuple):
    """The stream is plain text up to the offset `at`. With no sign and no protocol, more bytes will tell."""

    at: int
    #: From there on, no byte may change.
    sign: Sign | None = None
    #: The offset of an earlier change that the sign shows to be harmful.
    harm: int | None = None
    #: A protocol that starts there, and has a relay of its own.
    protocol: str = ""


@dataclass(slots=True, eq=False, repr=False)
class Window:
    """What a rule may know of the direction that it follows."""

    watch: Watch
    #: That of the direction's legacy end, or None if it is detected.
    charset: Charset | None
    is_client: bool = False
    #: Unless it is, no byte is a change, and the direction is followed only for what it says of the other.
    is_converted: bool = True
    data: bytes = b""
    #: The offsets of its first byte and of its end, and the index at which the latest packet starts.
    start: int = 0
    end: int = 0
    fresh: int = 0
    #: The bytes before this offset have been let go as text.
    released: int = 0
    #: The sender has paused or finished, so nothing is to be waited for; and it has finished.
    at_rest: bool = False
    is_over: bool = False

    @property
    def wide(self) -> bool:
        """Whether the direction is converted from or to a wide charset, so that every byte is a change."""
        return self.charset is not None and not self.charset.keeps_ascii

    def find_change(self, start: int, end: int) -> int | None:
        """The offset of the first change between two indexes."""
        piece = self.data[start:end]
        index = 0 if self.wide else len(piece) if piece.isascii() else first_high(piece)
        for cue in _ASCII_CHANGES:
            if cue.mark in piece and (match := cue.search(piece[:index])):
                index = match.end() - 1
        return self.start + start + index if index < len(piece) and self.is_converted else None

    def suspect(self, change: int | None) -> Finding | None:
        """Have a change wait for the rest of its evidence, if it still can."""
        if change is None or self.at_rest or change < self.released or self.end - change >= MAX_WAITING:
            return None
        return Finding(change)

    def prove(self, sign: Sign, change: int | None, index: int) -> Finding:
        """The evidence is complete at `index`. Its first change is stopped, if that has been waiting."""
        end = self.start + index
        if change is None or change >= end:
            return Finding(end, sign)
        if change >= self.released and end - change <= MAX_WAITING:
            return Finding(change, sign)
        return Finding(end, sign, harm=change)


def count_unchanged(data: bytes, charset: Charset) -> int:
    """How many of the first bytes are sure to leave as they came, in a conversion from or to `charset`."""
    if charset is not UTF_8:
        return first_high(data) if charset.keeps_ascii else 0
    try:
        return len(data) if data.isascii() else codecs.utf_8_decode(data, "strict", True)[1]
    except UnicodeDecodeError as error:
        return error.start
