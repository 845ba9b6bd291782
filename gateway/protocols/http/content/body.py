"""The path of one body: out of its framing, inflated, and through a `Stream`, in bounded steps.

for piece in converted(body, document, compressed=False, link=link):
    ...    # Each is a step for the other side: some bytes, or a wait for input.
"""

from collections.abc import Iterator
from math import inf

from ....stream.stage import Stage
from ....stream.stream import Stream
from ..link import Link
from ..wire.codings import Inflater
from ..wire.framing import SLICE, Body, Pieces
from ..wire.heads import HttpError


class Opening:
    """The start of a body, inflated if need be. After `put_back` the body can be read from its start."""

    def __init__(self, body: Body, compressed: bool) -> None:
        self._body = body
        self._inflater = Inflater(body.inbox.side) if compressed else None
        #: The rest of what the last slice inflates to.
        self._inflated: Iterator[bytes] | None = None
        #: The slices that have been read, as they came.
        self._raw: list[bytes] = []
        self._raw_size = 0
        self.data = b""
        #: No more will be added, and the reason is that `data` is the whole body.
        self.is_final = body.done
        self.is_whole = body.done
        self.is_broken = False

    def extend(self, size: int) -> bool:
        """Read what is at hand, until `data` has `size` bytes or more. Returns False if it has to wait."""
        try:
            while len(self.data) < size and not self.is_final:
                piece = self._next_piece()
                if piece is None:
                    return False
                self.data += piece
                self.is_whole = self._body.done and self._inflated is None
                # Compressed data can go on for ever and inflate to nothing.
                is_barren = self._raw_size > 2 * (size + SLICE)
                self.is_final = self.is_whole or is_barren
        except HttpError:
            # Whoever reads the body next meets the same fault, after the bytes before it.
            self.is_final = self.is_broken = True
        return True

    def _next_piece(self) -> bytes | None:
        if self._inflated is None:
            raw = self._body.read()
            if raw is None:
                return None
            self._raw.append(raw)
            self._raw_size += len(raw)
            if self._inflater is None:
                return raw
            self._inflated = self._inflater.inflate(raw)
        piece = next(self._inflated, None)
        if piece is None:
            self._inflated = None
        return piece or b""

    def put_back(self) -> None:
        self._body.put_back(b"".join(self._raw))


def as_it_is(body: Body) -> Iterator[bytes | None]:
    """Slices of the body, and None whenever it has to wait for input."""
    while not body.done:
        yield body.read()


def converted(body: Body, stage: Stage, compressed: bool, link: Link) -> Pieces:
    """The same, through `stage`. What came before a fault is given before the fault is raised."""
    sender = body.inbox.side
    stream = Stream(stage, link.stats[sender], link.options.decoding.hold)
    slices = _inflated(body) if compressed else as_it_is(body)
    # The first bytes may have waited already, while the body's opening was looked at.
    waiting_since = body.silent_since
    fault = None
    while not stream.is_done:
        data = None
        try:
            data = next(slices)
        except StopIteration:
            stream.end()
        except HttpError as error:
            fault = error
            stream.abort()
        if data is not None:
            stream.keep(data)
            if body.done and not compressed:
                stream.end()
        elif waiting_since is not None:
            stream.note_waited(waiting_since)
            waiting_since = None

        while stream.more or link.now >= (stream.deadline or inf):
            yield stream.step(link.now)
        if data is None and not stream.is_done:
            yield stream.deadline
    link.check_policies(sender)
    if fault:
        raise fault


def _inflated(body: Body) -> Iterator[bytes | None]:
    inflater = Inflater(body.inbox.side)
    for data in as_it_is(body):
        if data is None:
            yield None
        else:
            yield from inflater.inflate(data)
    inflater.finish()
