"""The interface of what converts the text of a whole record. It knows nothing of framing.

A record may have megabytes, and other connections must not wait for it. So a converter gives its text in
pieces, each after a bounded step of work. A step that has nothing to give yet gives an empty piece. Such
conversions are chained, and nothing happens until the last is asked for a piece:

    encoded(transcoded(pieces, stage), encoder)
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from typing import TypeAlias, TypeVar

from ..charsets import Charset, Encoder, MultiByte, SingleByte, Unicode
from ..stream.stage import Urgency
from ..telemetry.stats import Stats
from .framer import Record

#: Whatever it holds, this much text takes a few milliseconds at most. A stage's own step of noise takes 40.
PIECE = 1 << 12

_Result = TypeVar("_Result")
#: Steps that give only empty pieces, and then return a result to the conversion that they are part of.
Work: TypeAlias = Generator[bytes, None, _Result]


def is_quick(charset: Charset | None) -> bool:
    """Whether sound text in it is converted by a codec written in C."""
    return isinstance(charset, (SingleByte, MultiByte, Unicode))


class Converter(ABC):
    """Serves one direction of one connection. Once its stats are `stopped`, its result is incomplete."""

    def __init__(self, stats: Stats) -> None:
        self.stats = stats
        #: The bytes that it has gathered for the current record. The driver reserves them, and clears this.
        self.gathered = 0
        #: The bytes that it keeps from one record to the next.
        self.remembered = 0
        #: Whether its pieces come at the speed of a codec.
        self.is_cheap = False

    @property
    def pending(self) -> int:
        """The bytes of an unfinished record that it has given nothing for, such as half a character."""
        return 0

    @abstractmethod
    def convert(self, record: Record, urgency: Urgency) -> Iterable[bytes]:
        """The new text. `urgency` is END for a whole record."""

    def gather(self, conversion: Iterable[bytes]) -> Work[list[bytes]]:
        """All the pieces of a text, none of which can be given until the last is known."""
        pieces: list[bytes] = []
        for piece in conversion:
            if pieces:
                yield b""
            pieces.append(piece)
            self.gathered += len(piece)
        return pieces


def encoded(pieces: Iterable[bytes], encoder: Encoder) -> Iterator[bytes]:
    """Each piece is valid UTF-8."""
    for piece in pieces:
        yield encoder.encode(piece.decode())
        if encoder.faults.stopped:
            return
    if rest := encoder.encode("", final=True):
        yield rest


def take_opening(pieces: Iterator[bytes], size: int) -> Work[bytes]:
    """Join the first pieces, as many as make up `size` bytes."""
    opening = next(pieces, b"")
    while len(opening) < size and (piece := next(pieces, None)) is not None:
        opening += piece
        yield b""
    return opening
