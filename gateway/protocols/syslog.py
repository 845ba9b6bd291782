"""Syslog over TCP: framed records, each of which may come from another sender."""

from ..framing.framer import Framer
from ..framing.syslog import SyslogFramer
from .framed import FramedRelay
from .relay import Side


class SyslogRelay(FramedRelay):
    __slots__ = ()

    name = "syslog"
    ascii_based = True

    def new_framer(self, sender: Side) -> Framer:
        return SyslogFramer()
