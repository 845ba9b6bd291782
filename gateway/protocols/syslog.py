"""Syslog over TCP: framed records, each of which may come from another sender."""

import re

from ..framing.framer import Framer
from ..framing.syslog import SyslogFramer
from ..guard.starts import PRIORITY
from .framed import Followed, FramedRelay
from .relay import CLIENT, Side

_MESSAGE = re.compile(rb"\s* (?:[0-9]+\x20)?" + PRIORITY, re.VERBOSE)


class SyslogRelay(FramedRelay):
    name = "syslog"
    ascii_based = True
    #: The first side to have sent a message. A collector may greet, or be the one that connects.
    _sender: Side | None = None

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        self._note_sender(side, data)
        return super().receive(side, data, now)

    def keep(self, side: Side, data: bytes, now: float) -> None:
        self._note_sender(side, data)
        super().keep(side, data, now)

    def _note_sender(self, side: Side, data: bytes) -> None:
        if self._sender is None and _MESSAGE.match(data):
            self._sender = side

    @property
    def log_sender(self) -> Side:
        return CLIENT if self._sender is None else self._sender

    def new_framer(self, sender: Side) -> Framer:
        return SyslogFramer()

    def follower(self, sender: Side) -> Followed:
        return Followed((b"\n", b"\0"))

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return True

    def is_at_rest(self) -> bool:
        return self.is_between_records()
