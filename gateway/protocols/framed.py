"""The relays for protocols that are only framed records, with the same framing in both directions."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from ..charsets import Charset
from ..detection.prior import Scope
from ..framing.columns import ColumnReader, ColumnWriter
from ..framing.converter import Converter
from ..framing.framed import Framed
from ..framing.framer import Framer
from ..framing.spec import FixedSpec
from ..framing.text import RecordReader, RecordWriter
from ..stream.options import DecodeOptions
from ..stream.stage import Untouched
from ..stream.stream import Stream
from .relay import CLIENT, OTHER, SIDES, Client, Relay, RouteOptions, Side
from .streams import StreamRelay


def record_converters(
    relay: Relay, decoding: DecodeOptions, restrict: Callable[[Charset], Charset] | None = None
) -> list[RecordReader | RecordWriter | None]:
    """The converter for the records that each side sends, the client's first. None leaves them untouched.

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


class FramedRelay(StreamRelay):
    __slots__ = ()

    #: Whether the records are sure to agree with ASCII, so that none is UTF-16 or EBCDIC.
    ascii_based: ClassVar[bool] = False
    gives_whole_records = True

    @abstractmethod
    def new_framer(self, sender: Side) -> Framer:
        """A framer for what `sender` sends."""

    def open_streams(self) -> Sequence[Stream]:
        streams = []
        for side, converter in zip(SIDES, self.open_converters(), strict=True):
            stats = self.stats[side]
            stage = Framed(self.new_framer(side), converter, stats) if converter else Untouched()
            streams.append(Stream(stage, stats, self.options.decoding.hold))
        return streams

    def reconfigure(self, options: RouteOptions, client: Client, silence: float) -> bool:
        before = (self.options, self.client)
        self.options = options
        self.client = client
        pairs = list(zip(self.streams, self.open_converters(), strict=True))
        keeps_its_framers = options.legacy is before[0].legacy or not isinstance(options.framing, FixedSpec)
        if keeps_its_framers and all(isinstance(each.stage, Framed) == bool(new) for each, new in pairs):
            for stream, converter in pairs:
                if converter and isinstance(stream.stage, Framed):
                    stream.stage.converter = converter
        elif self.is_between_records():
            self.streams = self.open_streams()
        else:
            self.options, self.client = before
            return False
        return True

    def is_between_records(self) -> bool:
        return all(stream.is_empty for stream in self.streams)

    def open_converters(self) -> Sequence[Converter | None]:
        """The converter for what each side sends, the client's first. None leaves a direction untouched."""
        return record_converters(self, self.record_decoding())

    def record_decoding(self) -> DecodeOptions:
        """Each record is judged alone, unless the route says or needs that the sender has one charset."""
        options = self.options
        has_one_charset = options.detect == "stream" or (options.encode_back and options.detect is None)
        scope = Scope.STREAM if has_one_charset else Scope.MESSAGE
        return replace(options.decoding, scope=scope, ascii_based=self.ascii_based)


class FramingOptionRelay(FramedRelay):
    """Records as `--framing` describes them."""

    __slots__ = ()

    name = "framed"

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return has_silent_upstream

    def count_records(self, data: bytes) -> int:
        stage = self.streams[CLIENT].stage
        if not isinstance(stage, Framed):
            return 1
        count = stage.records
        stage.records = 0
        return count

    def new_framer(self, sender: Side) -> Framer:
        assert self.options.framing
        return self.options.framing.new_framer(self.options.decoding, self.options.legacy in (sender, None))

    def open_converters(self) -> Sequence[Converter | None]:
        framing = self.options.framing
        if not isinstance(framing, FixedSpec):
            return super().open_converters()
        legacy = self.options.legacy
        assert legacy is not None
        decoding = self.record_decoding()
        reader = ColumnReader(framing.widths, decoding, self.stats[legacy], self.client.histories[legacy])
        writer = None
        if self.options.encode_back and decoding.charset:
            writer = ColumnWriter(framing.widths, decoding.charset, self.stats[OTHER[legacy]])
        return [reader if side is legacy else writer for side in SIDES]
