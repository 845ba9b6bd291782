"""The path of one body: out of its framing, inflated, and through a `Stream`, in bounded steps.

content = Content(link, body, head.fields)
yield from content.read_ahead(1024)    # `content.opening` now shows what the body is.
for piece in content.converted(document):
    ...    # Each is a step for the other side: some bytes, or a wait for input.
"""

from collections.abc import Iterator

from ....stream.stage import DOCUMENT_WINDOW, END, Stage, steps
from ....stream.stream import Stream
from ...relay import NO_OUTPUT
from ..link import Link, Steps
from ..wire.codings import INFLATABLE, inflated
from ..wire.framing import SLICE, Body, Pieces
from ..wire.heads import Fields, HttpError
from .media import MediaType
from .sniffing import Nature, nature_of, shows_binary


class Content:
    """A body whose opening can be looked at, before it leaves either `as_it_came` or `converted`."""

    #: What ended the reading ahead. The bytes before it leave first. A traceback would make it a cycle.
    fault: HttpError | None = None
    #: When the last of the opening came, if it has waited for more. That counts until more comes.
    silent_since: float | None = None
    is_download = False

    def __init__(self, link: Link, body: Body, fields: Fields) -> None:
        self.link = link
        self.body = body
        self.media = MediaType.parse(fields.get(b"content-type", b""), link.options.text_types)
        coding = b""
        if b"content-encoding" in fields:
            coding = b",".join(each for each in fields.tokens(b"content-encoding") if each != b"identity")
        #: Whether its fields let it be converted.
        self.may_change = not coding or coding in INFLATABLE
        self.may_change &= b"no-transform" not in fields.tokens(b"cache-control")
        #: What has been read of a compressed body, as it came.
        self._packed = bytearray() if coding else None
        if self._packed is None:
            self._slices = iter(body)
        else:
            self._slices = inflated(body, self._packed, link.stats[body.inbox.side])
        whole = None if coding else body.take_if_whole()
        #: What has been read ahead, inflated if need be.
        self.opening = whole or b""
        #: No more will be read ahead, and the reason is that `opening` is the whole body.
        self.is_final = self.is_whole = whole is not None

    @property
    def is_compressed(self) -> bool:
        return self._packed is not None

    def read_ahead(self, size: int, until: float | None = None) -> Pieces:
        """Add to the opening until it `has_read` enough, but wait for input `until` that time at most.

        The steps are waits and pauses.
        """
        if self.has_read(size):
            return
        try:
            for count, piece in enumerate(self._slices):
                self.opening += piece or b""
                if self.has_read(size) or (piece is None and until is not None and self.link.now >= until):
                    return
                # Compressed data can go on for ever and inflate to nothing.
                if self._packed and len(self._packed) > 2 * (max(size, len(self.opening)) + SLICE):
                    break
                if piece is None:
                    yield until
                elif count:
                    yield NO_OUTPUT
            else:
                self.is_whole = True
        except HttpError as fault:
            self.fault = fault.with_traceback(None)
        self.is_final = True

    def has_read(self, size: int) -> bool:
        """Whether the opening has over `size` bytes, or all that it will ever have."""
        # An installer is a script, with a licence and then an archive after it.
        return self.is_final or len(self.opening) > (
            DOCUMENT_WINDOW if self.opening.startswith(b"#!") else size
        )

    def nature(self, is_final: bool) -> Nature:
        return nature_of(self.opening, self.media, is_final, self.is_download)

    def nature_for_the_head(self) -> Nature:
        """When that can wait no longer. It is UNSURE only of what is called text, and may yet be so."""
        return self.nature(self.is_final or not self.media.is_text or shows_binary(self.opening))

    def as_it_came(self) -> Iterator[bytes | None]:
        """The same as `slices`, but a compressed body is not inflated, so only its framing can fail."""
        if self._packed is not None:
            self.opening = bytes(self._packed)
            self._slices = iter(self.body)
            self.fault = None
        return self.slices()

    def slices(self) -> Iterator[bytes | None]:
        """The body, and None whenever it has to wait for input. What came before a fault is given first."""
        while self.opening:
            first, self.opening = self.opening[:SLICE], self.opening[SLICE:]
            yield first
        if self.fault:
            raise self.fault
        for data in self._slices:
            if self._packed:
                self._packed.clear()
            yield data

    def converted_whole(self, stage: Stage) -> Steps[bytes]:
        """Returns the text of a body that `is_whole`. The steps are pauses."""
        texts = []
        for text in steps(stage, self.opening, END):
            texts.append(text)
            if stage.more:
                yield NO_OUTPUT
        return b"".join(texts)

    def converted(self, stage: Stage) -> Pieces:
        """Its `slices`, through `stage`."""
        link = self.link
        sender = self.body.inbox.side
        stream = Stream(stage, link.stats[sender], link.options.decoding.hold)
        slices = self.slices()
        while not stream.is_done:
            # Input may come during any step. So a wait, or the end of a hold, follows straight on a look.
            if not stream.more:
                self._supply(stream, slices)
            yield stream.step(link.now) if stream.is_due(link.now) else stream.deadline
        link.check_policies(sender)
        if self.fault:
            raise self.fault

    def _supply(self, stream: Stream, slices: Iterator[bytes | None]) -> None:
        """Give the stream the next slice or the end, if either has come."""
        try:
            data = next(slices)
        except StopIteration:
            return stream.end()
        except HttpError as fault:
            self.fault = fault.with_traceback(None)
            return stream.abort()
        if data is not None:
            stream.keep(data)
            if self.is_whole and not self.opening:
                stream.end()
        elif self.silent_since == self.body.inbox.heard:
            stream.note_waited(self.silent_since)
            self.silent_since = None
