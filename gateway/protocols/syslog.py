"""Syslog over TCP: framed records, each of which may come from another sender."""

from ..framing.framer import Framer
from ..framing.syslog import SyslogFramer
from .framed import Followed, FramedRelay
from .relay import Side


class SyslogRelay(FramedRelay):
    name = "syslog"
    ascii_based = True

    def new_framer(self, sender: Side) -> Framer:
        return SyslogFramer()

    def follower(self, sender: Side) -> Followed:
        return Followed((b"\n", b"\0"))

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return True

    def is_at_rest(self) -> bool:
        return self.is_between_records()
