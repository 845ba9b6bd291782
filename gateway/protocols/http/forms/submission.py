"""The values of one request, on their way from its parsers to the upstream. `directions.py` converts them.

A parser (urls.py, multipart.py) puts values, and the bytes between them, into a queue. They wait there
until there is enough evidence of their charset, and then leave in order:

    submission.form.add_bytes(b"name=")
    yield from submission.add_value(submission.form, Escaped(b"%D6%D0"))
    b"".join(submission.drain(submission.form))    # b"name=%E4%B8%AD"
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....charsets import Charset
from ....detection.prior import Label
from ....telemetry.stats import Reason
from ...relay import CLIENT
from ..content.media import MediaType
from ..link import Link
from ..wire.heads import HttpError
from .values import STEP, Value

MAX_VALUE = 16 << 20
#: How much of a form may wait for evidence. A queued value costs `_OVERHEAD` beyond its bytes.
MAX_WAITING = 16 << 20
_OVERHEAD = 256
_OUTPUT_IN_A_STEP = 1 << 10
#: A browser fills in the first of these fields with the form's charset. Sites add the others themselves.
BROWSERS_CHARSET_FIELD = b"_charset_"
CHARSET_FIELDS = (BROWSERS_CHARSET_FIELD, b"charset", b"_input_charset")


class CharsetField(NamedTuple):
    """A site's own field, which may name the form's charset or mean something else. The values will tell."""

    label: Label
    #: Writes the field with this new value, or, given None, as it came.
    write: Callable[[bytes | None], bytes]


class Queue(deque[bytes | Value | CharsetField]):
    """Values, and the bytes between them, in their order."""

    size = 0

    def add_bytes(self, data: bytes) -> None:
        if data:
            self.append(data)
            self.size += len(data)


class Submission(ABC):
    """The parsers put a target and a form into the queues, and `drain` gives them back converted."""

    #: The charset that values leave in.
    _charset: Charset

    def __init__(self, link: Link) -> None:
        self._link = link
        self._stats = link.stats[CLIENT]
        self.target = Queue()
        self.form = Queue()
        #: From the form's Content-Type, or from a `_charset_` field.
        self.declared: Label | None = None
        #: From a site's own field.
        self._hint: Label | None = None

    def add_value(self, queue: Queue, value: Value) -> Iterator[bytes]:
        """Yields nothing but pauses."""
        value.declared = value.own_label or self.declared
        yield from value.inspect()
        queue.append(value)
        queue.size += len(value.raw) + _OVERHEAD
        self._learn(value)

    def add_charset_field(
        self, queue: Queue, name: bytes, value: bytes, write: Callable[[bytes | None], bytes]
    ) -> None:
        """Add one of the `CHARSET_FIELDS`. If it names the old charset, it follows the conversion."""
        label = Label.parse(value)
        if name == BROWSERS_CHARSET_FIELD:
            self.declared = self.declared or label
        if label is None or not self._replaces(label.charset):
            queue.add_bytes(write(None))
        elif name == BROWSERS_CHARSET_FIELD:
            queue.add_bytes(write(self._charset.name.encode()))
        else:
            self._hint = self._hint or label
            queue.append(CharsetField(label, write))
            queue.size += _OVERHEAD

    def relabelled(self, media: MediaType) -> bytes | None:
        """The new Content-Type of a form or of a field, if the old one names a charset that is gone."""
        if media.declared and self._replaces(media.declared.charset):
            return media.naming(self._charset)
        return None

    def flush(self, unfinished: int, final: bool) -> Iterator[bytes]:
        """What is ready of the form, while its parser holds an `unfinished` value of so many bytes."""
        form = self.form
        reservation = self._link.form_reservation
        check_value_size(unfinished)
        # What comes before the first value has nothing to wait for.
        while form and isinstance(form[0], bytes):
            yield from self._take_first(form)
        must_go = final or self._is_ready() or form.size > MAX_WAITING
        if must_go or not reservation.resize(form.size + unfinished):
            yield from self.drain(form)
        if not reservation.resize(form.size + unfinished):
            raise HttpError(503, "no memory is left for so large a form value", Reason.LIMIT)
        yield b""

    def drain(self, queue: Queue) -> Iterator[bytes]:
        if queue:
            self._decide()
        while queue and not self._stats.stopped:
            yield from self._take_first(queue)

    def _take_first(self, queue: Queue) -> Iterator[bytes]:
        item = queue.popleft()
        if isinstance(item, bytes):
            queue.size -= len(item)
            yield item
        elif isinstance(item, CharsetField):
            queue.size -= _OVERHEAD
            follows = self._is_old_charset(item.label.charset)
            yield item.write(self._charset.name.encode() if follows else None)
        else:
            yield from self._written(item)
            queue.size -= len(item.raw) + _OVERHEAD

    def _written(self, value: Value) -> Iterator[bytes]:
        pieces = self._converted(value)
        label = None
        if value.media and (pieces or not value.foreign):
            label = self.relabelled(value.media)
        if pieces and len(value.raw) <= STEP:
            # A short value that comes out the same keeps its spelling too.
            whole = b"".join(pieces)
            is_unchanged = whole == b"".join(value.slices())
            pieces = None if is_unchanged else iter((whole,))

        lead = value.lead(label, changed=pieces is not None)
        spelled = map(value.speller(self._charset), pieces) if pieces else value.raw_slices()
        for piece in spelled:
            yield lead + piece
            lead = b""
        if lead:
            yield lead

    def _is_old_charset(self, charset: Charset) -> bool:
        """Whether the values came in `charset`, which is one that `_replaces`."""
        return True

    def _learn(self, value: Value) -> None:  # noqa: B027 - only detection needs evidence
        pass

    def _decide(self) -> None:  # noqa: B027
        pass

    def _is_ready(self) -> bool:
        return True

    @abstractmethod
    def _replaces(self, charset: Charset) -> bool:
        """Whether text that was in `charset` leaves in another."""

    @abstractmethod
    def _converted(self, value: Value) -> Iterator[bytes] | None:
        """The value's new bytes, or None if it needs no change."""


class Form(ABC):
    """A form body. Its parser is a generator, which yields an empty piece where others may have a turn."""

    def __init__(self, submission: Submission) -> None:
        self._submission = submission

    @abstractmethod
    def parse(self, data: bytes, final: bool) -> Iterator[bytes]:
        """Take a slice of the form, and yield what is ready of it."""

    def converted(self, slices: Iterator[bytes | None], link: Link) -> Iterator[bytes | None]:
        """The steps that give the new form. Both they and `slices` have None for a wait."""
        for data in slices:
            if data is None:
                yield None
            else:
                yield from _joined(self.parse(data, final=False))
                link.check_policies(CLIENT)
        yield from _joined(self.parse(b"", final=True))
        link.check_policies(CLIENT)


def _joined(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A step for each name and each value would cost more than their conversion."""
    output = b""
    for piece in pieces:
        output += piece
        if not piece or len(output) >= _OUTPUT_IN_A_STEP:
            yield output
            output = b""
    if output:
        yield output


def check_value_size(size: int) -> None:
    if size > MAX_VALUE:
        raise HttpError(413, f"a form value of more than {MAX_VALUE >> 20} MiB", Reason.LIMIT)
