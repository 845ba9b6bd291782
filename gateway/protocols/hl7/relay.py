"""Joins the two sides, so that the converter of each knows what the other has yet to answer."""

from collections.abc import Sequence

from ...charsets import UTF_8
from ...framing.converter import Converter
from ...framing.framer import Framer
from ...framing.text import RecordReader
from ...stream.options import DecodeOptions
from ...stream.stage import NO_HURRY, Urgency
from ...telemetry.stats import Stats
from ..framed import Followed, FramedRelay, record_converters
from ..relay import OTHER, SIDES, Client, RouteOptions, Side
from .converter import MessageConverter
from .framers import BareFramer, BlockFramer
from .replies import Unanswered


class _Blocks(Followed):
    """Blocks that are not read. Each is taken for an answer if one is due, and otherwise for a message."""

    def __init__(self, sent: Unanswered, received: Unanswered) -> None:
        super().__init__((b"\x1c\r", b"\x1c\r\n"))
        self._sent = sent
        self._received = received

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        blocks = data.count(b"\x1c")
        answers = min(blocks, self._received.count)
        self._received.count -= answers
        self._sent.count += blocks - answers
        return super().feed(data)


class Hl7Relay(FramedRelay):
    name = "hl7"

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        #: By the side that sent them.
        self._unanswered = (Unanswered(), Unanswered())
        super().__init__(options, stats, client)

    def is_at_rest(self) -> bool:
        awaits_answer = self.options.upstream is not None and any(each.count for each in self._unanswered)
        return self.is_between_records() and not awaits_answer

    def new_framer(self, sender: Side) -> Framer:
        return BlockFramer()

    def follower(self, sender: Side) -> Followed:
        return _Blocks(self._unanswered[sender], self._unanswered[OTHER[sender]])

    def open_converters(self) -> Sequence[Converter | None]:
        # A declared charset is no guess, so replies go back in it unless the route has said otherwise.
        encodes_replies = self.options.reverse != "pass" and self.options.upstream is not None
        converters: list[Converter | None] = []
        for side, plain in zip(SIDES, record_converters(self, self.record_decoding()), strict=True):
            if plain is None and not encodes_replies:
                converters.append(None)
                continue
            if isinstance(plain, RecordReader):
                reader = plain
            else:
                reader = RecordReader(DecodeOptions(UTF_8), self.stats[side])
            unanswered = (self._unanswered[side], self._unanswered[OTHER[side]])
            converters.append(
                MessageConverter(reader, plain, *unanswered, encodes_replies, self.options.encode_back)
            )
        return converters


class BareHl7Relay(Hl7Relay):
    """Messages with no MLLP around them, as they are kept in a file."""

    def new_framer(self, sender: Side) -> Framer:
        return BareFramer()
