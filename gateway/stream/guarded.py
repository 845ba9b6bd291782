"""One direction of plain text: a `Stream` that heeds the guard, and whose records leave whole.

The scanner says how far the input is text, and only that much goes to the stage. Then one of three things
can happen:

    a sign that it is not plain text    the stage is replaced by one that stops at the first change
    the start of another protocol       the stream delivers what came before, and gives up the rest
    a label, as in an XML declaration   the stage is wrapped in one that obeys and rewrites labels
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ..charsets import UTF_8, Charset, Unicode, marked_by_bom
from ..charsets.ascii import is_valid_utf8
from ..charsets.translit import MARKUP
from ..detection.declarations import IN_PLAIN_TEXT, MAX_DECLARATION, MAY_LABEL_ITSELF, Declaration
from ..detection.prior import Label
from ..detection.records import RECORD_ENDS, last_record_start
from ..guard.scanner import Scanner
from ..guard.starts import UNSUPPORTED
from ..guard.watch import Watch
from ..guard.window import count_unchanged
from ..telemetry.stats import Stats
from .labels import Relabelling, relabelling
from .options import DecodeOptions
from .readers import to_utf8
from .stage import (
    ABORT,
    END,
    FLUSH,
    MAX_HELD,
    NO_HURRY,
    OVERDUE,
    PAUSE,
    STALE,
    Pipe,
    Stage,
    Urgency,
    drain,
)
from .stream import Stream
from .xml import Documents

if TYPE_CHECKING:
    from ..detection.history import SenderHistory

#: Output is gathered up to this size, which a record of 4 KiB does not reach however it grows.
MAX_GATHERED = 1 << 14
_ACK_AND_NAK = b"\x06\x15"
_CUT_SHORT = "\ufffd".encode()


@dataclass(slots=True, eq=False, repr=False)
class TextStream(Stream):
    """A stream that acts on what its scanner finds."""

    #: How its sender is read. It is None for text that is bound for the legacy side.
    decoding: DecodeOptions | None = None
    history: "SenderHistory | None" = None
    #: Its reader cannot be reset, so `amount=12`, cut from `amount=1200`, would look whole. A text that
    #: stops inside a record then ends in U+FFFD.
    marks_a_cut: bool = False
    #: Another protocol has begun, and all the text before that has left.
    has_given_way: bool = False
    #: Output that waits for the rest of its record. Many programs read once, and take that for a message.
    _gathered: bytes = b""
    _follows_labels: bool = False
    _is_wide: bool = False

    def end(self) -> None:
        stage = self.stage
        charset = stage.legacy_charset
        # Most streams end between records, and then there is nothing to take a step for.
        is_at_rest = self.is_idle and (self.scanner is None or self.scanner.is_calm) and not stage.pending
        self._finish(END)
        if is_at_rest and not (charset and charset.stateful):
            self.more = False

    def is_between_records(self, is_answered: bool) -> bool:
        """An ACK or a prompt has no end mark, so it is over only once it `is_answered`."""
        if not self.is_empty or self._last_byte in RECORD_ENDS:
            return self.is_empty
        # A new stream would lack the start of a frame, or a charset's mode.
        charset = self.stage.legacy_charset
        is_in_frame = self.scanner and self.scanner.may_be_inside_a_frame
        needs_its_past = is_in_frame or (charset and charset.stateful)
        return is_answered and (self._last_byte in _ACK_AND_NAK or not needs_its_past)

    @property
    def may_open_another_protocol(self) -> bool:
        """Whether it holds an opening that is, or may yet be, the start of one."""
        scanner = self.scanner
        if scanner is None or scanner.starts is None or scanner.released:
            return False
        return scanner.starts.is_sniffing or (scanner.stop is not None and scanner.stop.protocol != "")

    def start_that_has_left(self, protocol: str) -> bytes | None:
        """None if its sender did not start `protocol`. Otherwise what left of that start, during a pause."""
        scanner = self.scanner
        if scanner is None or scanner.stop is None or scanner.stop.protocol != protocol:
            return None
        return scanner.data[scanner.stop.at - scanner.start : scanner.released - scanner.start]

    def unread(self) -> bytes:
        """Give up the input that has not been converted."""
        unread = self.stage.unread() + self._input
        self._input = b""
        return unread

    def _advance(self, urgency: Urgency) -> bytes:
        scanner = self.scanner
        if scanner is None:
            return Stream._advance(self, urgency)
        watch = scanner.watch
        if watch.sign:
            return self._mark(watch, harm=None)
        if watch.handover:
            return self._give_way(urgency)
        scanner.has_paused |= urgency >= PAUSE
        self._notice_wide_charset(scanner)
        is_patient = scanner.starts is not None and scanner.starts.is_patient
        is_over = urgency >= ABORT
        needs_telling = scanner.is_waiting or is_over != scanner.is_over
        if needs_telling and urgency >= (OVERDUE if is_patient else PAUSE):
            scanner.scan(b"", at_rest=True, is_over=is_over)
        if scanner.may_label_itself and not self._is_wide:
            if not self._follow_bom(urgency):
                return b""
            self._follow_labels(scanner, IN_PLAIN_TEXT, before=b"")
        scanner.may_label_itself = False
        is_page = self.decoding is not None and self.decoding.is_labelled_page
        may_follow = not (self._follows_labels or self._is_wide or is_page)
        if scanner.before_documents is not None and may_follow and not self._opens_with_wide_bom(scanner):
            self._follow_labels(scanner, (), scanner.before_documents)
        if self.decoding is None and scanner.before_documents is not None and scanner.opens_as_xml:
            self._stats.markup = MARKUP
        if scanner.is_bid and scanner.end == 1:
            urgency = max(urgency, PAUSE)

        size = len(self._input) - (scanner.end - scanner.released)
        text = self._input[:size]
        self._input = self._input[size:]
        stop = scanner.stop
        if stop is None or stop.at > scanner.released:
            return self.stage.feed(text, urgency)
        output = self.stage.feed(text)
        if self.stage.more or scanner.explain_as_wide():
            self.stage.more = True
            return output
        if self._stats.stopped:  # A fault came first, so what follows it counts for nothing.
            return output
        if stop.protocol in UNSUPPORTED or (scanner.refuses_at_once and stop.sign and not stop.at):
            watch.sign = stop.sign or UNSUPPORTED[stop.protocol]
            watch.give_up(self._stats)
        elif stop.protocol and not watch.sign:
            watch.handover = stop.protocol
            return output + self._give_way(END)
        watch.sign = watch.sign or stop.sign
        return output + self._mark(watch, stop.harm)

    def _notice_wide_charset(self, scanner: Scanner) -> None:
        """A stage stops as soon as it finds one, so this comes before any of its text has left."""
        charset = self._stats.charset
        if charset and not charset.keeps_ascii and not self._is_wide:
            self._is_wide = True
            # Declarations can be seen only once the text is decoded.
            documents = Documents(IN_PLAIN_TEXT, before=b"")
            self.stage = Pipe(self.stage, relabelling(documents, UTF_8))
        if self._is_wide and isinstance(charset, Unicode):
            scanner.note_wide_text(charset)

    def _opens_with_wide_bom(self, scanner: Scanner) -> bool:
        """Its bytes may spell `<?xml` in the packet that has the BOM, before the stage has seen that."""
        heeds_bom = self.decoding is not None and self.decoding.fixed_charset is None
        return heeds_bom and not scanner.start and marked_by_bom(scanner.data) not in (None, UTF_8)

    def _follow_bom(self, urgency: Urgency) -> bool:
        """In a text that labels itself, a BOM outranks the named charset. Returns False to wait for more."""
        opening = self._input[:MAX_DECLARATION]
        if not (self.decoding and self.decoding.fixed_charset and UTF_8.bom.startswith(opening[:3])):
            return True
        match = MAY_LABEL_ITSELF.match(opening)
        if match and match.lastgroup:
            return urgency is not NO_HURRY or len(opening) == MAX_DECLARATION
        if match:
            self.stage = to_utf8(self.decoding, self._stats, self.history, Label(UTF_8))
        return True

    def _follow_labels(self, scanner: Scanner, declarations: Sequence[Declaration], before: bytes) -> None:
        """Those of XML, and these. `before` is the last bytes that the stage has had."""
        self._follows_labels = True
        target = reader_for = None
        if self.decoding:
            target = UTF_8
            decoding = replace(self.decoding, ascii_based=True)
            vetter = None if decoding.charset else scanner
            reader_for = partial(to_utf8, decoding, self._stats, self.history, scanner=vetter)
        documents = Documents(declarations, self.decoding is None, before)
        self.stage = Relabelling(self.stage, documents, target, reader_for, scanner.end - len(self._input))

    def _mark(self, watch: Watch, harm: int | None) -> bytes:
        """From now on no byte may change. `harm` is the offset of one that must not have."""
        assert self.scanner
        stage = self.stage
        output = self._retire_stage()
        has_left = harm is not None and harm < self.scanner.end - len(self._input)
        if has_left and (stage.has_changed or self.scanner.is_bid):
            watch.give_up(self._stats, is_harmed=True)
        self.scanner.other = None
        self.scanner = None
        self.stage = _Unchanged(stage.legacy_charset, watch, self._stats)
        self.stage.more = True
        return output

    def _give_way(self, urgency: Urgency) -> bytes:
        assert self.scanner
        has_begun_it = self.scanner.stop is not None and self.scanner.stop.protocol != ""
        output = self.stage.feed(b"", END if has_begun_it else max(urgency, STALE))
        self.has_given_way = not self.stage.more
        return output + self._retire_stage() if self.has_given_way else output

    def _retire_stage(self) -> bytes:
        """Take back what it has not converted, and return its last output.

        What follows expects the legacy side to be in its charset's first mode, so an encoder ends its text.
        """
        self._input = self.unread()
        return drain(self.stage, b"", ABORT if self.decoding else END)

    def _count_held(self) -> int:
        is_waiting = self.scanner is not None and self.scanner.is_waiting
        return 0 if self.has_given_way else max(self.stage.held + len(self._input), is_waiting)

    def _conclude(self, output: bytes, now: float) -> bytes:
        scanner = self.scanner
        output = self._gathered + Stream._conclude(self, output, now)
        if scanner and scanner.watch.sign:  # The detector has found noise.
            self.more = True
        self.is_idle &= not self.has_given_way
        size = len(output)
        if 0 < size < MAX_GATHERED and not self.has_given_way:
            if self.more and self.pending <= MAX_HELD:
                size = 0
            elif self.more or (self._hold and self._urgency < FLUSH):
                size = last_record_start(output)  # The last record's start waits with its rest.
        self._gathered = output[size:]
        output = output[:size]
        if output:
            self._last_byte = output[-1]
        is_cut = self._ending is ABORT and not self.more and self.marks_a_cut
        if is_cut and (self._last_byte not in RECORD_ENDS or self.pending):
            self.marks_a_cut = False
            output += _CUT_SHORT
        return output


class _Unchanged(Stage):
    """Passes the bytes that conversion would not change, and gives up at the first that it would."""

    def __init__(self, charset: Charset | None, watch: Watch, stats: Stats) -> None:
        super().__init__()
        self._charset = charset
        self._watch = watch
        self._stats = stats
        self._input = b""

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        data = self._input + data
        size, ends_in_half_a_character = (0, False) if self._stats.stopped else self._count_unchanged(data)
        self._input = data[size:]
        self.held = len(self._input)
        is_waiting = ends_in_half_a_character and urgency not in (OVERDUE, END)
        self.more = bool(self._input) and not is_waiting and not self._stats.stopped
        if self.more:
            self._watch.give_up(self._stats)
        return data[:size]

    @property
    def pending(self) -> int:
        return len(self._input)

    def _count_unchanged(self, data: bytes) -> tuple[int, bool]:
        """How many bytes can pass, and whether the rest is only the start of a UTF-8 character."""
        if self._watch.is_tunnel or self._charset is None:
            return len(data), False
        size = count_unchanged(data, self._charset)
        # A tunnel need not wait to see what is valid.
        may_wait = self._charset is UTF_8 and not self._watch.passes
        return size, may_wait and is_valid_utf8(data[size : size + 4], truncated=True)
