"""The interface of what converts the text of a whole record. It knows nothing of framing.

A short record is converted in one call. But a record may have megabytes, and other connections must not
wait for it. So a long conversion is a generator, which yields the cost of each small step and returns its
result:

    def convert(self, record, urgency):
        pieces = yield from self.transcode(pieces_of(record.text), stage, urgency)
        return pieces
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import TypeAlias, TypeVar

from ..charsets import Charset, MultiByte, SingleByte, Unicode
from ..stream.named import Named
from ..stream.stage import END, NO_HURRY, Stage, Urgency, steps
from ..telemetry.stats import Stats
from .framer import Record

#: Costs are in bytes of sound text in a named charset. This much work takes a few milliseconds at most.
TURN = 1 << 16
#: How many times dearer a byte is when it needs a verdict, is damaged, or is decoded in Python.
DEAR = 32
#: What it costs to handle a record or a column, whatever its size.
OVERHEAD = 128
#: A text of up to this size is converted in one call.
SHORT_TEXT = 1 << 10
#: A longer one is converted in pieces of this size.
PIECE = 1 << 12

_Result = TypeVar("_Result")
Work: TypeAlias = Generator[int, None, _Result]


def is_quick(charset: Charset | None) -> bool:
    """Whether sound text in it is converted by a codec written in C."""
    return isinstance(charset, (SingleByte, MultiByte, Unicode))


class Converter(ABC):
    """Serves one direction of one connection. Once its stats are `stopped`, its result is incomplete."""

    def __init__(self, stats: Stats) -> None:
        self.stats = stats
        #: The bytes that it has made for the current record. The driver reserves them, and clears this.
        self.held = 0
        #: Whether a short record is converted at the speed of a codec.
        self.is_cheap = False

    @property
    def remembered(self) -> int:
        """The bytes that it keeps from one record to the next."""
        return 0

    @property
    def pending(self) -> int:
        """The bytes of an unfinished record that it has given nothing for, such as half a character."""
        return 0

    @abstractmethod
    def convert(self, record: Record, urgency: Urgency) -> bytes | Work[list[bytes]]:
        """The new text, or the work that gives it in pieces. `urgency` is END for a whole record."""

    def in_steps(self, record: Record, urgency: Urgency) -> Work[list[bytes]]:
        """`convert`, for a caller that is itself a generator."""
        text = self.convert(record, urgency)
        if not isinstance(text, bytes):
            return (yield from text)
        yield OVERHEAD + len(text)
        return [text]

    def transcode(self, source: Iterable[bytes], stage: Stage, urgency: Urgency = END) -> Work[list[bytes]]:
        """All that `stage` makes of a text that is given in pieces."""
        is_cheap = isinstance(stage, Named) and is_quick(stage.charset)
        pieces = []
        faults = self.stats.invalid
        for piece in chain(source, [None]):
            for output in steps(stage, piece or b"", urgency if piece is None else NO_HURRY):
                pieces.append(output)
                self.held += len(output)
                if is_cheap and self.stats.invalid == faults:
                    yield OVERHEAD + len(output)
                else:
                    yield TURN // 4 + len(output) * DEAR // 4
            if self.stats.stopped:
                break
        return pieces

    def encode(self, pieces: list[bytes], charset: Charset) -> Work[list[bytes]]:
        """A whole text in `charset`. Each piece is valid UTF-8, and is let go once it is encoded."""
        encoder = charset.encoder(self.stats, compose=True)
        unencodable = self.stats.unencodable
        last = len(pieces) - 1
        for index, piece in enumerate(pieces):
            pieces[index] = encoder.encode(piece.decode(), final=index == last)
            if self.stats.stopped:
                return pieces[: index + 1]
            is_cheap = is_quick(charset) and self.stats.unencodable == unencodable
            yield OVERHEAD + len(piece) * (2 if is_cheap else DEAR)
        return pieces


def pieces_of(text: bytes | bytearray, start: int = 0) -> Iterator[bytes]:
    for at in range(start, len(text), PIECE):
        yield bytes(text[at : at + PIECE])


def take_opening(pieces: list[bytes], size: int) -> bytes:
    """Remove and join the first pieces, as many as make up `size` bytes."""
    opening = b""
    while pieces and len(opening) < size:
        opening += pieces.pop(0)
    return opening
