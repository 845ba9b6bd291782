"""Text that states its own charset, on a stream. It is read by its label, and then states the new charset.

    N;CHARSET=KOI8-R: E4 C1    ->    N;CHARSET=UTF-8:Да

Only the label changes, so all that comes before it leaves at once. A label waits for its end as half a
character does, however long that takes. On the way back, the text under a label stays in the charset that the
label was made to name, even if the legacy side's charset is learnt meanwhile.
"""

from collections.abc import Callable
from typing import TypeAlias

from ..charsets import Charset
from ..detection.prior import Label
from ..detection.relabeller import Relabeller
from .encoding import EncodeBack
from .stage import ABORT, END, NO_HURRY, Stage, Untouched, Urgency, Wrapper

#: Gives the stage for the text under a label, which starts at some offset of the stream.
ReaderFor: TypeAlias = Callable[[Label | None, int], Stage]


class Relabelling(Wrapper):
    """Edits labels before `inner` sees them, and replaces `inner` where the label changes."""

    def __init__(
        self,
        inner: Stage,
        relabeller: Relabeller,
        target: Charset | None,
        reader_for: ReaderFor | None = None,
        offset: int = 0,
    ) -> None:
        """Labels will name `target`, or else the charset that `inner` encodes into.

        `offset` is how much of the stream `inner` has had.
        """
        super().__init__(inner)
        self._relabeller = relabeller
        self._target = target
        self._reader_for = reader_for
        self._offset = offset
        #: The reader that is to take over.
        self._next_reader: Stage | None = None
        self._has_relabelled = False
        #: The stage that knows the target, if none is given.
        self._encoder = inner
        if isinstance(inner, EncodeBack) and inner.reader:
            self._reader_for = lambda label, offset: inner.fixed(offset)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        is_behind = self.inner.more and bool(self._input)
        text = b"" if self.inner.more else self._take_text(is_over=urgency >= ABORT)
        if self._next_reader:
            urgency = END  # The text under the last label is over.
        elif is_behind:
            urgency = NO_HURRY
        output = self.inner.feed(text, urgency)
        self.more = self.inner.more or is_behind or self._next_reader is not None
        self.held = self.inner.held
        return output

    def _take_text(self, is_over: bool) -> bytes:
        """The input, relabelled, as far as a label that is unfinished or that needs another reader."""
        self.inner = self._next_reader or self.inner
        self._next_reader = None
        relabeller = self._relabeller
        was_under = relabeller.under
        data, self._input = self._input, b""
        self._offset += len(data)
        if relabeller.skip(data):
            return data
        target = self._target or self._encoder.legacy_charset
        text, self._input = relabeller.take(data, is_over, target, stops=self._reader_for is not None)
        self._has_relabelled |= not data.startswith(text)
        self._offset -= len(self._input)
        if self._reader_for and relabeller.under != was_under:
            self._next_reader = self._reader_for(relabeller.under[0], self._offset)
        return text

    @property
    def expects_labels(self) -> bool:
        return self._relabeller.expects_labels

    @property
    def has_changed(self) -> bool:
        return self._has_relabelled or self.inner.has_changed


def relabelling(relabeller: Relabeller, target: Charset) -> Stage:
    """A stage that changes nothing but the labels, for a text that another stage converts."""
    return Relabelling(Untouched(), relabeller, target)
