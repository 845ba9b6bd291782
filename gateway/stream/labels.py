"""Text that states its own charset, on a stream. It is read by its label, and then states the new charset.

    N;CHARSET=KOI8-R: E4 C1    ->    N;CHARSET=UTF-8:Да

Only the label changes, so all that comes before it leaves at once. A label waits for its end as half a
character does, however long that takes. On the way back, the text under a label stays in the charset that the
label was made to name, even if the legacy side's charset is learnt meanwhile.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from ..charsets import Charset
from ..detection.declarations import IN_PLAIN_TEXT, Relabeller
from ..detection.prior import Label
from .encoding import EncodeBack
from .stage import ABORT, END, NO_HURRY, Stage, Urgency, Wrapper

#: Gives the stage for the text under a label, which starts at some offset of the stream.
ReaderFor: TypeAlias = Callable[[Label | None, int], Stage]


class Relabelling(Wrapper):
    """Edits labels before `inner` sees them, and replaces `inner` where the label changes."""

    def __init__(
        self,
        inner: Stage,
        target: Charset | None = None,
        reader_for: ReaderFor | None = None,
        offset: int = 0,
    ) -> None:
        """Labels will name `target`, or else the charset that `inner` encodes into.

        `offset` is how much of the stream `inner` has had.
        """
        super().__init__(inner)
        self._target = target
        self._reader_for = reader_for
        self._offset = offset
        #: The reader that is to take over.
        self._next_reader: Stage | None = None
        self._has_relabelled = False
        while isinstance(inner, Relabelling):
            inner = inner._follower or inner.inner
        #: The encoder, if its charset is still being learnt.
        self._follower: EncodeBack | None = None
        if isinstance(inner, EncodeBack) and inner.follows_a_reader:
            self._follower = inner

    @abstractmethod
    def _take_text(self, target: Charset | None, is_over: bool) -> bytes:
        """The input, relabelled, up to a label that is unfinished or that needs another reader."""

    def _change_reader(self, label: Label | None, offset: int) -> None:
        """The text from `offset` on is under another label."""
        if self._reader_for:
            self._next_reader = self._reader_for(label, offset)
        elif self._follower:
            self._next_reader = self._follower.fixed(offset)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        text = b""
        is_behind = self.inner.more and bool(self._input)
        if not self.inner.more:
            if self._next_reader:
                self.inner = self._next_reader
                self._next_reader = None
            target = self._target or (self._follower or self.inner).legacy_charset
            text = self._take_text(target, is_over=urgency >= ABORT)
        if self._next_reader:
            urgency = END  # The text under the last label is over.
        elif is_behind:
            urgency = NO_HURRY
        output = self.inner.feed(text, urgency)
        self.more = self.inner.more or is_behind or self._next_reader is not None
        self.held = self.inner.held
        return output

    @property
    def has_changed(self) -> bool:
        return self._has_relabelled or self.inner.has_changed


class SelfLabelled(Relabelling):
    """A stream that may have opened as one of the texts `IN_PLAIN_TEXT`, such as a vCard."""

    def __init__(self, inner: Stage, target: Charset | None, reader_for: ReaderFor | None) -> None:
        super().__init__(inner, target, reader_for)
        self._relabeller = Relabeller(IN_PLAIN_TEXT, is_utf8=reader_for is None)

    def _take_text(self, target: Charset | None, is_over: bool) -> bytes:
        relabeller = self._relabeller
        data = self._input
        if not relabeller.declarations:  # Most texts that open with a comment turn out to have no label.
            self._input = b""
            return data
        text = relabeller.rewrite_to_next_label(data, is_over, target)
        while relabeller.more and not (self._reader_for or self._follower):
            text += relabeller.rewrite_to_next_label(b"", is_over, target)
        self._input = relabeller.waiting
        relabeller.waiting = b""
        self._has_relabelled |= not data.startswith(text)
        self._offset += len(data) - len(self._input)
        if relabeller.more:
            self._change_reader(relabeller.label, self._offset)
        return text
