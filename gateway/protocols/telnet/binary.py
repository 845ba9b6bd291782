"""Finds the spans of a connection that pass untouched: ZMODEM file transfers, and a block terminal's screens.

A hex header is `*`, CAN, `B`, fourteen hex digits and a line end. It is all that a receiver sends, and a
sender starts and finishes with one. Only its line end is not ASCII, so text goes on after that, and an offer
that nobody answers leaves nothing behind. A binary header, or a hex one that data follows, starts a span.
That lasts until its side's next hex header, or until either side cancels with five CANs in a row.

A file cannot imitate those ends. Its CANs are always escaped, and a sender that escapes STX as CAN `B`, as
`sz -e` does, escapes CR too.
"""

import re
from enum import Enum, auto

from ..relay import Side

CAN = 0x18

_MARK = re.compile(
    rb"""
      \*\x18 (?: (?P<data> [ACD][\x00-\x18] | [a-d]\x04     # A binary header, or one with a stated size,
                         | B (?: 0[24a] | 12 ) )            # or ZSINIT, ZFILE, ZDATA or ZCOMMAND in hex.
               | (?P<alone> B [0-9a-f]{14} (?=[\r\x8d]) ) )
    | \x18{5}
    """,
    re.VERBOSE,
)
_LONGEST_MARK = 17
#: Either byte of a line end may have its high bit set, and telnet may pad CR with NUL.
_RETURNS, _LINE_FEEDS = b"\r\x8d\0", b"\n\x8a"


class Phase(Enum):
    TEXT = auto()
    TRANSFER = auto()
    #: That of a hex header.
    LINE_END = auto()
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

    def follow(self, side: Side, data: bytes) -> int:
        """How much of `data` belongs to the text, or to the span, that is under way."""
        phase = self._phases[side]
        if phase is Phase.LINE_END:
            if data[0] not in _RETURNS:
                self._phases[side] = Phase.TEXT
            return int(data[0] in _RETURNS + _LINE_FEEDS)
        recent = self._recent[side]
        window = recent + data
        mark = _MARK.search(window) if CAN in window and phase is not Phase.SCREENS else None
        if mark is None:
            self._recent[side] = window[-_LONGEST_MARK:]
            return len(data)
        self._recent[side] = b""
        if mark.lastgroup:
            self._phases[side] = Phase.TRANSFER if mark["data"] else Phase.LINE_END
        else:
            self._phases = [Phase.TEXT, Phase.TEXT]
        return mark.end() - len(recent)
