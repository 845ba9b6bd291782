"""Syslog over TCP: framed records, each of which may come from another sender."""

import re

from ..framing.framer import Framer
from ..framing.syslog import SyslogFramer
from ..guard.starts import PRIORITY
from .framed import Followed, FramedRelay
from .relay import CLIENT, UPSTREAM, Side

_MESSAGE = re.compile(rb"\s* (?:[0-9]+\x20)?" + PRIORITY, re.VERBOSE)
_LONGEST_GREETING = 512


class SyslogRelay(FramedRelay):
    name = "syslog"
    ascii_based = True
    #: How far the upstream leads in packets that open with a message.
    _upstream_lead = 0

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        self._note_sender(side, data)
        return super().receive(side, data, now)

    def keep(self, side: Side, data: bytes, now: float) -> None:
        self._note_sender(side, data)
        super().keep(side, data, now)

    def _note_sender(self, side: Side, data: bytes) -> None:
        if _MESSAGE.match(data):
            self._upstream_lead += -1 if side is CLIENT else 1

    @property
    def log_sender(self) -> Side:
        """A collector may be the one that connects. Or it may greet, and acknowledge each message."""
        talks_alone = not self.stats[CLIENT].received and self.stats[UPSTREAM].received > _LONGEST_GREETING
        return UPSTREAM if self._upstream_lead > 0 or talks_alone else CLIENT

    def new_framer(self, sender: Side) -> Framer:
        return SyslogFramer()

    def follower(self, sender: Side) -> Followed:
        return Followed((b"\n", b"\0"))

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return True

    def is_at_rest(self) -> bool:
        return self.is_between_records()
