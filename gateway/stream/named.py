"""From a named charset to UTF-8."""

from ..charsets import Charset, Unicode, bom_unfinished, marked_by_bom
from ..telemetry.stats import Stats
from .stage import END, NO_HURRY, STEP, Stage, Urgency

#: Garbage decodes a hundred times slower than text. After this many faults, steps are short.
MANY_FAULTS = 64
SHORT_STEP = 1 << 11


class Named(Stage):
    """Each whole character goes at once, and half of one waits for ever."""

    __slots__ = ("_decoder", "_expects_bom", "_input", "_stats")

    def __init__(self, charset: Charset, stats: Stats, bom: bool = True, offset: int = 0) -> None:
        """Under a UTF label, a leading `bom` picks the encoding and is dropped.

        Faults are reported from `offset`.
        """
        self.more = False
        self.held = 0
        self._stats = stats
        #: What the decoder has not been given yet.
        self._input = b""
        self._decoder = charset.decoder(stats)
        self._decoder.position = offset
        self._expects_bom = bom and isinstance(charset, Unicode)
        stats.charset = charset

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        if self._expects_bom:
            return self._read_bom(data, urgency)
        if self.more or len(data) > SHORT_STEP:
            data = self._next_slice(data)
        return self._decoder.to_utf8(data, urgency is END and not self.more)

    def _next_slice(self, data: bytes) -> bytes:
        """One step's worth of the input."""
        stats = self._stats
        size = SHORT_STEP if stats.invalid + stats.unencodable > MANY_FAULTS else STEP
        data = b"" if stats.stopped else self._input + data
        self._input = data[size:]
        self.more = len(data) > size
        return data[:size]

    def _read_bom(self, data: bytes, urgency: Urgency) -> bytes:
        self._input += data
        if not self._input or (bom_unfinished(self._input) and urgency is not END):
            return b""
        self._expects_bom = False
        self.more = True
        if marked := marked_by_bom(self._input):
            offset = self._decoder.position + len(marked.bom)
            self._decoder = marked.decoder(self._stats)
            self._decoder.position = offset
            self._stats.charset = marked
            self._input = self._input.removeprefix(marked.bom)
        return b""

    @property
    def charset(self) -> Charset:
        return self._decoder.charset

    @property
    def legacy_charset(self) -> Charset | None:
        return self._decoder.charset

    @property
    def has_changed(self) -> bool:
        return super().has_changed or self._stats.invalid > 0

    @property
    def pending(self) -> int:
        return len(self._decoder.pending) + len(self._input)

    def unread(self) -> bytes:
        unread = self._decoder.pending + self._input
        self._decoder.pending = self._input = b""
        return unread
