"""The base of the relays whose protocols are only records, with the same framing in both directions."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from ..charsets import Charset
from ..detection.prior import Scope
from ..framing.converter import Converter
from ..framing.framed import Framed
from ..framing.framer import Framer
from ..framing.text import Plain, RecordReader, RecordWriter
from ..stream.options import DecodeOptions
from ..stream.stage import NO_HURRY, Stage, Urgency
from ..stream.stream import Stream
from .hl7.replies import Unanswered
from .relay import CLIENT, OTHER, SIDES, Client, Relay, RouteOptions, Side
from .streams import StreamRelay

_STAYS_UNTOUCHED = "a reload cannot tell where its records end, so they stay unconverted until it reconnects"


def record_converters(
    relay: Relay, decoding: DecodeOptions, restrict: Callable[[Charset], Charset] | None = None
) -> list[Plain]:
    """The converter for the records that each side sends, the client's first.

    `restrict` gives the part of the legacy side's charset that the protocol lets the gateway write.
    """
    legacy = relay.options.legacy
    histories = relay.client.histories
    if legacy is None:
        return [RecordReader(decoding, relay.stats[side], histories[side]) for side in SIDES]
    reader = RecordReader(decoding, relay.stats[legacy], histories[legacy])

    def target() -> Charset | None:
        charset = reader.reply_charset
        return restrict(charset) if restrict and charset else charset

    writer = RecordWriter(target, relay.stats[OTHER[legacy]]) if relay.options.encode_back else None
    return [reader if side is legacy else writer for side in SIDES]


class Followed(Stage):
    """A direction that passes untouched and at once. It only notes whether it has stopped between records."""

    def __init__(self, ends: tuple[bytes, ...]) -> None:
        """A record is over after any of the `ends`. With none, that cannot be told."""
        super().__init__()
        self.ends = ends
        self._tail = b""

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._tail = (self._tail + data[-4:])[-4:]
        return data

    @property
    def is_in_record(self) -> bool:
        return bool(self._tail) and not self._tail.endswith(self.ends)


def _is_between_records(stream: Stream) -> bool:
    return stream.is_empty and not (isinstance(stream.stage, Followed | Framed) and stream.stage.is_in_record)


class FramedRelay(StreamRelay):
    #: Whether the records are sure to agree with ASCII, so that none is UTF-16 or EBCDIC.
    ascii_based: ClassVar[bool] = False
    gives_whole_records = True

    @abstractmethod
    def new_framer(self, sender: Side) -> Framer:
        """A framer for what `sender` sends."""

    def new_converter(self, sender: Side, plain: Plain) -> Converter | None:
        """A converter for what `sender` sends, or None to leave that untouched."""
        return plain

    def follower(self, sender: Side) -> Followed:
        """The stage for what `sender` sends, if that has no converter."""
        return Followed(())

    @cached_property
    def unanswered(self) -> tuple[Unanswered, Unanswered]:
        """The HL7 messages among each side's records. They outlast a reload."""
        return Unanswered(), Unanswered()

    def open_streams(self) -> Sequence[Stream]:
        options = self.options
        # Each record is judged alone, unless the route says or needs that the sender has one charset.
        has_one_charset = options.detect == "stream" or (options.encode_back and options.detect is None)
        scope = Scope.STREAM if has_one_charset else Scope.MESSAGE
        decoding = replace(options.decoding, scope=scope, ascii_based=self.ascii_based)
        streams = []
        for side, plain in zip(SIDES, record_converters(self, decoding), strict=True):
            converter = self.new_converter(side, plain)
            stage = Framed(self.new_framer(side), converter, plain) if converter else self.follower(side)
            streams.append(Stream(stage, self.stats[side], decoding.hold))
        return streams

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        if is_taken := options.converts_like(self.options) or self._change_charsets(options, client):
            self.adopt(options, client)
        return is_taken

    def _change_charsets(self, options: RouteOptions, client: Client) -> bool:
        """A converter can be replaced whenever it is empty, and a whole stream only between records."""
        if any(isinstance(each.stage, Framed) and each.stage.is_converting for each in self.streams):
            return False
        before = self.options
        self.options, self.client = options, client
        fresh = self.open_streams()
        self.options = before
        changes_framers = options.legacy is not before.legacy and options.framing and options.framing.widths
        streams = []
        for old, new in zip(self.streams, fresh, strict=True):
            # It will never be known to be between records, so it is no use waiting for that.
            is_lost = isinstance(old.stage, Followed) and old.stage.is_in_record and not old.stage.ends
            stays = is_lost or (type(old.stage) is type(new.stage) and not changes_framers)
            if not (stays or _is_between_records(old)):
                return False
            streams.append(old if stays else new)
        for stats, stream, new in zip(self.stats, streams, fresh, strict=True):
            if isinstance(stream.stage, Framed) and isinstance(new.stage, Framed):
                stream.stage.take_charsets_of(new.stage)
            elif isinstance(new.stage, Framed):
                stats.warn(_STAYS_UNTOUCHED)
        self.streams = streams
        return True

    def is_between_records(self) -> bool:
        """A side that has closed has no record under way either."""
        return not self._aborted and all(each.is_done or _is_between_records(each) for each in self.streams)

    def count_records(self, data: bytes) -> int:
        stage = self.streams[CLIENT].stage
        if not isinstance(stage, Framed):
            return 1 if data else 0
        count = stage.records
        stage.records = 0
        return count
