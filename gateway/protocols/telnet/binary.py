"""Finds the spans of a connection that pass untouched: ZMODEM file transfers, and a block terminal's screens.

Both ends of a transfer start with a hex header, which is `**`, CAN, `B`, fourteen hex digits and a line end.
Each ends with the hex header ZFIN, and either can cancel with five CANs in a row. A file cannot imitate
either mark. Its CANs are always escaped, and a sender that escapes STX as CAN `B`, as `sz -e` does, escapes
CR too.
"""

import re
from enum import Enum, auto

from ..relay import SIDES, Side

CAN = 0x18

_START = re.compile(rb"\*\*\x18B0([0189])")  # ZRQINIT, ZRINIT, or a ZFIN or ZRPOS that is sent again
_END = re.compile(rb"(?P<finish>\x18B08[0-9a-f]{12}[\r\x8d])|\x18{5}")
_LONGEST_MARK = 17
#: Telnet may pad the CR of a hex header with NUL. The LF after that may have its high bit set.
_REST_OF_LINE_END = b"\0\n\x8a"


class Phase(Enum):
    TEXT = auto()
    TRANSFER = auto()
    #: The side has sent its ZFIN, all but the line feed.
    LAST_LINE_END = auto()
    #: These last as long as the connection.
    SCREENS = auto()


class BinarySpans:
    """The two directions of a connection share it."""

    def __init__(self) -> None:
        self._phases = [Phase.TEXT, Phase.TEXT]
        #: Each side's last bytes, since a mark may be split between packets.
        self._recent = [b"", b""]

    def is_under_way(self, side: Side) -> bool:
        return self._phases[side] is not Phase.TEXT

    def begin_screens(self) -> None:
        self._phases = [Phase.SCREENS, Phase.SCREENS]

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

    def watch_span(self, side: Side, data: bytes) -> int:
        """How much of `data` belongs to the span that is under way."""
        if self._phases[side] is Phase.LAST_LINE_END:
            if data[0] != 0:
                self._phases[side] = Phase.TEXT
            return 1 if data[0] in _REST_OF_LINE_END else 0
        recent = self._recent[side]
        window = recent + data
        end = _END.search(window) if self._phases[side] is Phase.TRANSFER else None
        if end is None:
            self._recent[side] = window[-_LONGEST_MARK:]
            return len(data)
        self._recent[side] = b""
        if end["finish"]:
            self._phases[side] = Phase.LAST_LINE_END
        else:
            self._phases = [Phase.TEXT, Phase.TEXT]
        return max(end.end() - len(recent), 0)
