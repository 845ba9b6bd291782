"""Finds where a ZMODEM file transfer starts and ends, so that it can pass through telnet untouched.

Both ends start with a hex header, which is `**`, CAN, `B` and fourteen hex digits. Each ends with the hex
header ZFIN, and either can cancel with five CANs in a row. Inside a transfer every CAN of the file is
escaped, so neither mark can be part of it.
"""

import re
from enum import Enum, auto

from ..relay import SIDES, Side

CAN = 0x18

_START = re.compile(rb"\*\*\x18B0([0189])")  # ZRQINIT, ZRINIT, or a ZFIN or ZRPOS that is sent again
_END = re.compile(rb"(?P<finish>\x18B08[0-9a-f]{12})|\x18{5}")
_LONGEST_MARK = 16
#: A hex header is followed by CR, which telnet may pad with NUL, and by LF. Either may have its high bit set.
_CARRIAGE_RETURN = b"\r\x8d\0"
_LINE_FEED = b"\n\x8a"


class Phase(Enum):
    TEXT = auto()
    TRANSFER = auto()
    #: The side has sent its ZFIN, all but the line end.
    LAST_LINE_END = auto()
    #: The connection carries no text from here on.
    ENDLESS = auto()


class Transfer:
    """What the two directions of a connection know of a transfer."""

    def __init__(self) -> None:
        self._phases = [Phase.TEXT, Phase.TEXT]
        #: Each side's last bytes, since a mark may be split between packets.
        self._recent = [b"", b""]

    def is_under_way(self, side: Side) -> bool:
        return self._phases[side] is not Phase.TEXT

    def go_on_for_good(self) -> None:
        self._phases = [Phase.ENDLESS, Phase.ENDLESS]

    def watch_text(self, side: Side, data: bytes) -> int:
        """How much of `data` is text. If a transfer starts, that is up to the middle of its first header."""
        recent = self._recent[side]
        window = recent + data
        start = _START.search(window, max(len(recent) - 5, 0)) if CAN in window else None
        if start is None:
            self._recent[side] = window[-_LONGEST_MARK:]
            return len(data)
        for each in SIDES if start[1] in b"01" else [side]:
            self._phases[each] = Phase.TRANSFER
        self._recent[side] = start[0]
        return start.end() - len(recent)

    def watch_transfer(self, side: Side, data: bytes) -> int:
        """How much of `data` belongs to the transfer."""
        if self._phases[side] is Phase.ENDLESS:
            return len(data)
        if self._phases[side] is Phase.LAST_LINE_END:
            return self._watch_line_end(side, data[0])
        recent = self._recent[side]
        window = recent + data
        end = _END.search(window)
        if end is None:
            self._recent[side] = window[-_LONGEST_MARK:]
            return len(data)
        self._recent[side] = b""
        if end["finish"]:
            self._phases[side] = Phase.LAST_LINE_END
        else:
            self._phases = [Phase.TEXT, Phase.TEXT]
        return max(end.end() - len(recent), 0)

    def _watch_line_end(self, side: Side, byte: int) -> int:
        if byte in _CARRIAGE_RETURN:
            return 1
        self._phases[side] = Phase.TEXT
        return 1 if byte in _LINE_FEED else 0
