"""Joins the two sides, so that the converter of each knows what the other has yet to answer."""

from ...framing.converter import Converter
from ...framing.framer import Framer
from ...framing.text import Plain
from ...stream.stage import NO_HURRY, Urgency
from ..framed import Followed, FramedRelay
from ..relay import OTHER, Side
from .converter import MessageConverter, encodes_replies
from .framers import BareFramer, BlockFramer
from .replies import Unanswered


class _Blocks(Followed):
    """Blocks that are not read. Each is taken for an answer if one is due, and otherwise for a message."""

    def __init__(self, sent: Unanswered, received: Unanswered) -> None:
        super().__init__((b"\x1c\r", b"\x1c\n", b"\x1c\r\n"))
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

    def is_at_rest(self) -> bool:
        awaits_answer = self.options.upstream is not None and any(each.count for each in self.unanswered)
        return self.is_between_records() and not awaits_answer

    def new_framer(self, sender: Side) -> Framer:
        return BlockFramer()

    def follower(self, sender: Side) -> Followed:
        return _Blocks(self.unanswered[sender], self.unanswered[OTHER[sender]])

    def new_converter(self, sender: Side, plain: Plain) -> Converter | None:
        if plain is None and not encodes_replies(self.options):
            return None
        return MessageConverter(self.options, self.stats[sender], sender, plain, self.unanswered)


class BareHl7Relay(Hl7Relay):
    """Messages with no MLLP around them, as they are kept in a file."""

    def new_framer(self, sender: Side) -> Framer:
        return BareFramer()
