"""One transfer, from the ACK of its ENQ to its EOT. Each of the sender's frames goes through these states:

    IDLE ──▶ CONVERTING ──▶ SENDING ──▶ WAITING ──▶ IDLE, and the sender gets its ACK
                             ▲   ▲       │   │
                             │   └───────┘   │      the next of the frames made from it, or a resend
                             └── REFUSED ◀───┘      six NAKs, until the sender tries again

The sender is acknowledged only when the receiver has acknowledged all that was made from its frame. Text
grows, so each side has frame numbers of its own.
"""

import re
from enum import Enum, auto

from ...charsets import UTF_8, Faults
from ...framing.converter import Converter, Work
from ...framing.framer import Record
from ...framing.text import RecordWriter
from ...stream.stage import END, FLUSH, PAUSE
from .frames import NUMBERS, Control, Frame, compose, cut_text

#: How often a frame is sent before its sender gives up.
MAX_TRIES = 6
_USUAL_DELIMITERS = "|\\^&"
#: A header record starts with the four delimiters, and then the first of them ends that field.
_HEADER = re.compile(
    rb"(?:\A|\r)H(?P<delimiters>(?P<field>[!-/:-@\[-`{-~])[!-/:-@\[-`{-~]{3})(?:(?P=field)|\r)"
)


class State(Enum):
    IDLE = auto()
    CONVERTING = auto()
    #: A frame for the receiver is ready, and has not left yet.
    SENDING = auto()
    WAITING = auto()
    REFUSED = auto()


class Transfer:
    """Its methods return the answer that the sender is now due, if there is one."""

    def __init__(self, converter: Converter | None, limit: int) -> None:
        """`limit` is the most text that the receiver is known to take in a frame."""
        self._converter = converter
        self._limit = limit
        self.state = State.IDLE
        #: The sender's last acknowledged frame, and the one that is being passed on.
        self._accepted: Frame | None = None
        self._current: Frame | None = None
        #: Whether any of the current frame has gone to the receiver.
        self.has_left = False
        self._job: Work[bytes] | None = None
        #: The receiver's frame, its number, and the converted text that comes after it.
        self._outgoing = b""
        self._number = 0
        self._unsent = b""
        self._tries = 0
        #: The receiver has asked the sender to stop, and the sender has not been told yet.
        self._is_interrupted = False

    @property
    def is_busy(self) -> bool:
        """Whether the sender is waiting for an answer."""
        return self.state not in (State.IDLE, State.REFUSED)

    @property
    def has_more_to_send(self) -> bool:
        return self.is_busy and (self.state is not State.WAITING or bool(self._unsent))

    @property
    def is_inside_record(self) -> bool:
        """Whether stopping now would leave the receiver with a part of what the sender has begun."""
        return self._current is not None or (self._accepted is not None and not self._accepted.is_last)

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        frames = sum(len(frame.text) for frame in (self._accepted, self._current) if frame)
        converted = self._converter.held if self._converter else 0
        return frames + converted + len(self._outgoing) + len(self._unsent)

    # The sender's side.

    def is_passing_on(self, frame: Frame) -> bool:
        return self.is_busy and frame == self._current

    def offer(self, frame: Frame) -> Control | None:
        """Take a sound frame, while not `is_busy`."""
        if frame == self._accepted:  # The sender has missed its ACK.
            return Control.ACK
        if self.state is State.REFUSED:
            if frame != self._current:
                return Control.NAK
            self._tries = 0
            self.state = State.SENDING
            return None
        if self._accepted is None:
            # It should be 1. If it is not, the receiver is the one to say so.
            self._number = frame.number
        else:
            # So is a jump in the numbers, which some analysers make and their receivers take.
            self._number = (self._number + frame.number - self._accepted.number - 1) % NUMBERS
        self._current = frame
        self.has_left = False
        self._job = self._convert(frame)
        self.state = State.CONVERTING
        return None

    def _convert(self, frame: Frame) -> Work[bytes]:
        converter = self._converter
        if converter is None:
            return frame.text
        _protect_delimiters(converter.stats, frame.text)
        if frame.is_last:
            return b"".join((yield from converter.in_steps(Record(frame.text), END)))
        # Whole records leave now. The start of the next may end inside a character, which then waits.
        records, record_end, rest = frame.text.rpartition(b"\r")
        pieces = yield from converter.in_steps(Record(records + record_end), FLUSH)
        pieces += yield from converter.in_steps(Record(rest), PAUSE)
        return b"".join(pieces)

    def convert_some(self) -> None:
        """Take one bounded step, while CONVERTING."""
        assert self._job and self._current
        try:
            next(self._job)
        except StopIteration as finished:
            self._unsent = finished.value
            self._job = None
            if self._converter:
                self._converter.held = 0
            # A frame that has not changed would have reached the receiver at this size anyway.
            is_unchanged = self._unsent == self._current.text
            self._next_frame(len(self._unsent) if is_unchanged else self._limit)

    def _next_frame(self, limit: int) -> None:
        assert self._current
        target = self._converter.target() if isinstance(self._converter, RecordWriter) else None
        size = cut_text(self._unsent, target or UTF_8, limit)
        text = self._unsent[:size]
        self._unsent = self._unsent[size:]
        self._outgoing = compose(Frame(self._number, text, self._current.is_last and not self._unsent))
        self._tries = 0
        self.state = State.SENDING

    # The receiver's side.

    def send(self) -> bytes:
        """The frame for the receiver, while SENDING."""
        self._tries += 1
        self.has_left = True
        self.state = State.WAITING
        return self._outgoing

    def answer(self, answer: Control) -> Control | None:
        """Take the receiver's ACK, NAK or EOT. EOT accepts a frame, and asks the sender to stop."""
        self._is_interrupted |= answer is Control.EOT
        if self.state is not State.WAITING:
            # It answers no frame. Passed on, it could be taken for the answer to the next.
            return None
        if answer is Control.NAK:
            if self._tries < MAX_TRIES:
                self.state = State.SENDING
                return None
            self.state = State.REFUSED
            return Control.NAK
        self._number = (self._number + 1) % NUMBERS
        if self._unsent:
            self._next_frame(self._limit)
            return None
        self._accepted = self._current
        self._current = None
        self.state = State.IDLE
        due = Control.EOT if self._is_interrupted else Control.ACK
        self._is_interrupted = False
        return due


def _protect_delimiters(faults: Faults, text: bytes) -> None:
    """Keep what stands in for a fault from breaking a record. A header's delimiters hold until the next."""
    if header := _HEADER.search(text):
        faults.delimiters = header["delimiters"].decode()
    faults.delimiters = faults.delimiters or _USUAL_DELIMITERS
    faults.backslash = "?" if "\\" in faults.delimiters else "\\"
