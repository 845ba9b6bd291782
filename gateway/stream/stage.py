"""The interface of one stage of conversion, and the one loop that drains a stage.

A stage has no clock. When it keeps bytes back for want of evidence it says so in `held`. The `Stream` above
it times that wait, and feeds it again with a rising `Urgency`. So however many stages hold bytes, there is
one timer.

    stage.feed(b"caf\\xe9")     # b"caf", and `held` is 1, since é needs more evidence
    stage.feed(b"", END)       # "é".encode()
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from enum import IntEnum

from ..charsets import UTF_8, Charset

#: The most input that a stage keeps back for want of evidence, unless it is given a larger window.
MAX_HELD = 4096
#: The window for a file or an HTTP body.
DOCUMENT_WINDOW = 256 << 10
#: The most input for one step.
STEP = 1 << 16


class Urgency(IntEnum):
    """What a stage is to do if it has bytes that it would rather keep until more arrive."""

    #: Keep them.
    NO_HURRY = 0
    #: The sender has paused. Decide about them, unless they may end inside a character.
    PAUSE = 1
    #: They have waited long enough. Decide about them, but let half a character wait on.
    FLUSH = 2
    #: Even the last of them has waited long enough, so it is probably not half a character.
    STALE = 3
    #: The sender has been silent for so long that not even the start of a UTF-8 character is waited for.
    OVERDUE = 4
    #: The text was cut short. Decide about them. Half a character is never delivered.
    ABORT = 5
    #: The text is complete, so half a character is a fault. Another text may follow.
    END = 6


# Globals are quicker to reach than the members of an enum, and these are on the path of every packet.
NO_HURRY, PAUSE, FLUSH, STALE, OVERDUE, ABORT, END = Urgency


class Stage:  # It is not an ABC, since that would make `isinstance` five times slower.
    """Turns one sender's bytes into the bytes for its peer.

    Faults go to the `Stats` that it was made with. Once those are `stopped`, it converts nothing more.
    """

    __slots__ = ("held", "more")

    def __init__(self) -> None:
        #: It has work left that needs no more input, so it should be fed again, with the same urgency.
        self.more = False
        #: Once it has no more: the bytes of input that more urgency would bring out.
        self.held = 0

    @abstractmethod
    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        """Take all of `data`, work for a few milliseconds at most, and return what is ready."""

    @property
    def charset(self) -> Charset | None:
        """The sender's charset, once that is named or settled. It is never a provisional guess."""
        return None

    @property
    def reply_charset(self) -> Charset | None:
        """The charset to answer the sender in, if there is enough to go by."""
        return self.charset

    @property
    def pending(self) -> int:
        """How many bytes of input it has given nothing for yet, half a character included."""
        return self.held

    def unread(self) -> bytes:
        """Give up the input that has not been converted, so that something else can read it."""
        return b""

    @property
    def legacy_charset(self) -> Charset | None:
        """The charset that it is sure to convert from or to, or None if it changes nothing."""
        return None

    @property
    def has_changed(self) -> bool:
        """Whether bytes outside ASCII may have left it as other bytes."""
        return self.legacy_charset not in (None, UTF_8)

    def note_pause(self) -> None:
        """The sender has been silent for a while, and is about to be heard again."""

    def close(self) -> None:
        """The stream is over, however it ended: give back what was reserved from the process's budget."""


def steps(stage: Stage, data: bytes, urgency: Urgency, size: int = STEP) -> Iterator[bytes]:
    """All that `stage` makes of `data`, a bounded step at a time, none of more than `size` bytes."""
    # A stage copies what it has yet to convert, so a long text is given to it in pieces.
    for start in range(0, len(data) or 1, size):
        hurry = urgency if start + size >= len(data) else NO_HURRY
        yield stage.feed(data[start : start + size], hurry)
        while stage.more:
            yield stage.feed(b"", hurry)


def transcoded(pieces: Iterable[bytes], stage: Stage) -> Iterator[bytes]:
    """All that `stage` makes of a whole text that is in pieces."""
    rest = iter(pieces)
    piece = next(rest, b"")
    for following in rest:
        yield from steps(stage, piece, NO_HURRY)
        piece = following
    yield from steps(stage, piece, END)


def drain(stage: Stage, data: bytes, urgency: Urgency = END) -> bytes:
    """All the `steps` in one call."""
    if len(data) > STEP:
        return b"".join(steps(stage, data, urgency))
    output = stage.feed(data, urgency)
    return output + b"".join(steps(stage, b"", urgency)) if stage.more else output


class Untouched(Stage):
    __slots__ = ()

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        return data


class Wrapper(Stage):
    """A stage that adds something to another, and by default leaves everything to it."""

    def __init__(self, inner: Stage) -> None:
        super().__init__()
        self.inner = inner
        #: What `inner` has not been given yet.
        self._input = b""

    @property
    def charset(self) -> Charset | None:
        return self.inner.charset

    @property
    def reply_charset(self) -> Charset | None:
        return self.inner.reply_charset

    @property
    def pending(self) -> int:
        return self.inner.pending + len(self._input)

    def unread(self) -> bytes:
        unread = self.inner.unread() + self._input
        self._input = b""
        return unread

    @property
    def legacy_charset(self) -> Charset | None:
        return self.inner.legacy_charset

    @property
    def has_changed(self) -> bool:
        return self.inner.has_changed

    def note_pause(self) -> None:
        self.inner.note_pause()

    def close(self) -> None:
        self.inner.close()


class Pipe(Wrapper):
    """Feeds what one stage gives to a second."""

    def __init__(self, first: Stage, second: Stage) -> None:
        super().__init__(first)
        self._second = second

    @property
    def pending(self) -> int:
        return self.inner.pending + self._second.pending

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        first = self.inner
        second = self._second
        is_behind = second.more and not data
        text = b"" if is_behind else first.feed(data, urgency)
        is_behind |= first.more
        output = second.feed(text, NO_HURRY if is_behind else urgency)
        self.more = is_behind or second.more
        self.held = first.held + second.held
        return output
