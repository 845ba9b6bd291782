"""Syslog over TCP: framed records, each of which may come from another sender."""

import re

from ..framing.framer import Framer
from ..framing.syslog import SyslogFramer
from ..guard.starts import PRIORITY
from .framed import Followed, FramedRelay
from .relay import CLIENT, UPSTREAM, Side

_MESSAGE = re.compile(rb"\s* (?:[0-9]+\x20)?" + PRIORITY, re.VERBOSE)
_MESSAGE_WEIGHT = 100


class SyslogRelay(FramedRelay):
    name = "syslog"
    ascii_based = True
    #: How far the upstream leads in packets, of which a message with a priority counts for many.
    _upstream_lead = 0

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        self._note_sender(side, data)
        return super().receive(side, data, now)

    def keep(self, side: Side, data: bytes, now: float) -> None:
        self._note_sender(side, data)
        super().keep(side, data, now)

    def _note_sender(self, side: Side, data: bytes) -> None:
        weight = _MESSAGE_WEIGHT if _MESSAGE.match(data) else 1
        self._upstream_lead += -weight if side is CLIENT else weight

    @property
    def log_sender(self) -> Side:
        """A collector may be the one that connects. Or it may greet, and acknowledge each message."""
        return UPSTREAM if self._upstream_lead > 1 else CLIENT

    def new_framer(self, sender: Side) -> Framer:
        return SyslogFramer()

    def follower(self, sender: Side) -> Followed:
        return Followed((b"\n", b"\0"))

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return True

    def is_at_rest(self) -> bool:
        return self.is_between_records()
