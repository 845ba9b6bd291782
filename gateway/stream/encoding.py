"""The way back: from UTF-8 into the charset of the legacy side."""

from typing import Protocol

from ..charsets import CONTINUATIONS, UTF_8, Charset, Faults
from ..telemetry.stats import Stats
from .named import SHORT_STEP, Named
from .stage import END, NO_HURRY, Stage, Untouched, Urgency


class Reader(Protocol):
    """What reads the legacy side."""

    @property
    def reply_charset(self) -> Charset | None: ...


class EncodeBack(Named):
    """Reads UTF-8, and encodes it into `target`: a charset, or the one a reader finds its sender to use.

    While that reader has too little to go by, bytes pass untouched.
    """

    __slots__ = ("_charset", "_compose", "_encoder", "_faults", "reader")

    def __init__(
        self, target: Charset | Reader, stats: Stats, compose: bool = False, faults: Faults | None = None
    ) -> None:
        """`compose` is for whole texts: a decomposed sequence that cannot be encoded is composed first.

        `faults` spells the characters that the charset lacks, if the policy in `stats` is not to.
        """
        read_before = stats.charset
        Named.__init__(self, UTF_8, stats, False)
        self._compose = compose
        self._faults = faults or stats
        self.reader = None if isinstance(target, Charset) else target
        self._charset = target if isinstance(target, Charset) else None
        self._encoder = self._charset.encoder(self._faults, compose) if self._charset else None
        stats.charset = read_before or UTF_8

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        if self.more or len(data) > SHORT_STEP:
            data = self._next_slice(data)
        output = b""
        if self.reader and data and (charset := self.reader.reply_charset) and charset is not self._charset:
            output, data = self._change_to(charset, data)
        decoder = self._decoder
        encoder = self._encoder
        if encoder is None:
            decoder.position += len(data)
            return data
        final = urgency is END and not self.more
        at_start = not decoder.position
        text = decoder.decode(data, final)
        if at_start:  # A BOM means nothing in a legacy charset.
            text = text.removeprefix("\ufeff")
        output += encoder.encode(text, final)
        if encoder.pending or self.held:
            if urgency and not self.more:
                output += encoder.flush()
            self.held = len(encoder.pending.encode())
        return output

    def fixed(self, offset: int) -> Stage:
        """A stage for the text from `offset` on, which keeps to this charset whatever the reader learns."""
        charset = self.legacy_charset
        if charset is None:
            return Untouched()
        stage = EncodeBack(charset, self._stats, self._compose, self._faults)
        stage._decoder.position = offset
        return stage

    def _change_to(self, charset: Charset, data: bytes) -> tuple[bytes, bytes]:
        """Returns what leaves before the change, and the rest of `data`."""
        before = b""
        if self._encoder:
            before = self._encoder.encode("", final=True)
        elif self._decoder.position:
            # The start of a character may have passed as UTF-8, and then so must its end.
            rest = data.lstrip(CONTINUATIONS)
            if not rest:
                return b"", data
            before, data = data.removesuffix(rest), rest
            self._decoder.position += len(before)
        self._charset = charset
        self._encoder = charset.encoder(self._faults, self._compose)
        return before, data

    @property
    def legacy_charset(self) -> Charset | None:
        return (self.reader and self.reader.reply_charset) or self._charset

    def unread(self) -> bytes:
        unread = super().unread()
        if self._encoder:
            unread = self._encoder.pending.encode() + unread
            self._encoder.pending = ""
        self.held = 0
        return unread
