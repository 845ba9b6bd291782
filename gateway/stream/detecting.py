"""From a detected charset to UTF-8: when bytes pass, when they are held, and when a verdict falls.

    OPENING ──▶ PASSING ◀──▶ HOLDING
       │           ▲ │          │
       │           │ ▼          │
       └──────▶ DELEGATING ◀────┘

OPENING     The first four bytes say whether there is a BOM, or a chance of UTF-16, UTF-32 or EBCDIC.
PASSING     The detector's screen converts at full speed, up to the first byte in doubt.
HOLDING     From that byte on, input waits. The detector judges it at each checkpoint, until its verdict is
            clear or the hold reaches a limit. Then the held bytes leave, and there is a new screen.
DELEGATING  Another stage reads what needs no more verdicts: a wide charset, or ISO-2022-JP.

Held bytes stay at the front of the input, so there is one buffer.
"""

from enum import Enum, auto
from typing import TYPE_CHECKING

from ..charsets import ISO_2022_JP, UTF_8, Charset, Faults, marked_by_bom
from ..charsets.ascii import ESCAPE
from ..detection.detector import Detector
from ..detection.labelled import is_jis
from ..detection.prior import LINE, MESSAGE, STREAM, Prior, Trust
from ..detection.records import RECORD_ENDS, Lead
from ..detection.screens import DOUBT, UNSURE
from ..detection.utf8 import is_far_from_utf8
from ..detection.verdict import CONFIDENT, Verdict
from ..telemetry.stats import Advice, Stats
from .audits import AuditSchedule
from .checkpoints import Checkpoints
from .jis import Extent, JisRun, extent_before_switch
from .named import Named
from .opening import is_true_record_end, looks_wide
from .options import DecodeOptions
from .stage import END, MAX_HELD, NO_HURRY, OVERDUE, PAUSE, STALE, Stage, Urgency

if TYPE_CHECKING:
    from ..guard.scanner import Scanner

#: The screen takes the input in strides. They start small after a stop, so that many stops cost linear time.
FIRST_STRIDE = 1 << 11
MAX_STRIDE = 1 << 17


class State(Enum):
    OPENING = auto()
    PASSING = auto()
    HOLDING = auto()
    DELEGATING = auto()


OPENING, PASSING, HOLDING, DELEGATING = State


class Detecting(Stage):
    __slots__ = (
        "_ascii_based",
        "_audits",
        "_checkpoints",
        "_delegate",
        "_has_given_up",
        "_input",
        "_lead",
        "_offset",
        "_scanner",
        "_state",
        "_stats",
        "_stride",
        "_waits_for_character",
        "_window",
        "detector",
    )

    def __init__(
        self,
        decoding: DecodeOptions,
        stats: Stats,
        prior: Prior,
        window: int = MAX_HELD,
        offset: int = 0,
        scanner: "Scanner | None" = None,
    ) -> None:
        """`window` is the most that it holds for want of evidence. Faults are reported from `offset`.

        The guard's `scanner` may keep held bytes from leaving, if they are noise.
        """
        self.more = False
        self.held = 0
        self.detector = Detector(prior, decoding.scope)
        self._scanner = scanner
        self._stats = stats
        self._ascii_based = decoding.ascii_based
        self._window = window
        self._state = OPENING
        #: What has not left yet, and the stream offset at which it starts.
        self._input = b""
        self._offset = offset
        self._lead = Lead()
        self._stride = FIRST_STRIDE
        #: The input is only half a character, which no urgency brings out.
        self._waits_for_character = False
        #: A hold has ended without the charset that was required, so no other will wait for it.
        self._has_given_up = False
        self._checkpoints: Checkpoints | None = None
        self._audits: AuditSchedule | None = None
        self._delegate: Stage | None = None

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        """One step reaches one verdict at most, and passes what it can before and after that."""
        self._input += data
        self.more = self._waits_for_character = False
        if self._stats.stopped:
            return b""
        output = b""
        if self._state is OPENING and self._input:
            self._open(urgency)
        if self._state is PASSING and self._input:
            output = self._pass(urgency)
        if self._checkpoints and self._input and not self.more:
            output += self._hold(self._checkpoints, urgency)
            if self._state is PASSING and self._input:
                self.more = False
                output += self._pass(urgency)
                self.more |= self._checkpoints is not None
        elif self._delegate and not self.more:
            output = self._feed_delegate(self._delegate, urgency)
        self.held = 0 if self._waits_for_character else len(self._input)
        if urgency is END and not self.more:
            self._end_text()
        return output

    @property
    def charset(self) -> Charset | None:
        if self._delegate and self.detector.scope is STREAM:
            return self._delegate.charset
        return self.detector.settled

    @property
    def reply_charset(self) -> Charset | None:
        return (self._delegate and self.charset) or self.detector.reply_charset

    @property
    def best_guess(self) -> Charset | None:
        """The charset of the text as far as anything says, settled or not."""
        return self._delegate.charset if self._delegate else self.detector.best_guess

    @property
    def legacy_charset(self) -> Charset:
        return UTF_8  # Valid UTF-8 is all that is sure to leave as it came.

    @property
    def has_changed(self) -> bool:
        stats = self._stats
        return stats.invalid > 0 or any(
            each is not UTF_8 for each in stats.detected or [stats.charset or UTF_8]
        )

    @property
    def pending(self) -> int:
        return len(self._input) + (self._delegate.pending if self._delegate else 0)

    def unread(self) -> bytes:
        unread = (self._delegate.unread() if self._delegate else b"") + self._input
        self._input = b""
        return unread

    def note_pause(self) -> None:
        if self._audits:
            self._audits.note_pause()

    def set_prior(self, prior: Prior) -> None:
        self.detector.set_prior(prior)

    @property
    def can_wait_for_charset(self) -> bool:
        """Whether `require_charset` could gain anything."""
        return not (self._delegate or self._has_given_up or self.detector.is_beyond_doubt)

    def require_charset(self, is_patient: bool) -> None:
        """Hold what follows, ASCII or not, until the evidence has shown the charset or the hold ends.

        With `is_patient` a pause does not end that hold, unless a label gives a charset to go on with.
        """
        if self._checkpoints is None:
            self._start_holding()
        assert self._checkpoints
        self._checkpoints.needs_variety = True
        self._checkpoints.is_patient |= is_patient and self.detector.believed_label is None

    def _end_text(self) -> None:
        self.detector.end_text()
        self._lead = Lead()
        if self.detector.scope is MESSAGE:
            self._delegate = None
            self._state = OPENING

    # OPENING

    def _open(self, urgency: Urgency) -> None:
        is_wide = looks_wide(self._input, self.detector, self._ascii_based)
        if is_wide is None:
            # Only the start of a BOM is outside ASCII here, and that is like half a character.
            patience = OVERDUE if self._input[0] == UTF_8.bom[0] else STALE
            must_decide = urgency >= patience or (urgency and self._input.isascii())
            if not must_decide:
                return
            is_wide = not self._ascii_based and (b"\0" in self._input or not self._input.isascii())
        if marked := marked_by_bom(self._input):
            self._follow_bom(marked, len(marked.bom))
        elif is_wide:
            self._start_holding(is_opening=True)
        else:
            self._state = PASSING

    def _follow_bom(self, marked: Charset, size: int) -> None:
        self._input = self._input[size:]
        self._offset += size
        if marked is UTF_8 and self.detector.scope is LINE:  # It speaks for the first sender alone.
            self._state = PASSING
        else:
            self._delegate_to(Named(marked, self._stats, bom=False, offset=self._offset), marked)

    # PASSING

    def _pass(self, urgency: Urgency) -> bytes:
        if self._stats.stopped:
            return b""
        data = self._input[: self._stride]
        is_all = len(data) == len(self._input)
        final = urgency is END and is_all
        switches = False
        if ESCAPE in data:
            size, final, switches = self._extent(self._stride, urgency)
            is_all = is_all or size < len(data)
            data = data[:size]
        audits = self._audits if self._audits and self._offset + len(data) > self._audits.due else None
        audit_end = audits.find_end(data, self._offset) if audits else None
        if audit_end:
            data = data[:audit_end]

        screen = self.detector.screen
        text, used, stop = screen.convert(data, self._lead, final)
        passed = data[:used]
        if audits:
            audits.note_passed(passed, self._offset)
        if screen.charset is not None and not passed.isascii():
            if screen.charset is not UTF_8:
                self.detector.note_legacy_text(passed)
            if screen.charset is not self._stats.charset:
                self._note_charset(screen.charset)
        self._lead.extend(passed, screen.charset)
        self._offset += used
        self._input = self._input[used:]

        if stop is DOUBT:
            self._start_holding()
        elif audits and used == audit_end:
            self._audit(audits)
            self.more = bool(self._input)
        elif not self._input:
            pass
        elif switches and used == len(data):
            self._delegate_to(JisRun(self._stats, self._offset), ISO_2022_JP)
        elif not is_all and used:
            self._stride = min(4 * self._stride, MAX_STRIDE)
            self.more = True
        elif stop is not UNSURE and used < len(data):
            self._waits_for_character = True
        elif urgency:  # The input is too short to show what it starts.
            self._start_holding()
        return text

    def _extent(self, most: int, urgency: Urgency) -> Extent:
        """What can be read now of the next `most` bytes."""
        data = self._input
        size = len(data) if len(data) < most else most
        if ESCAPE in data[:size] and self.detector.allows_jis():
            is_opening = self._checkpoints is not None and self._checkpoints.is_opening
            is_labelled = self.detector.believed_label is not None
            if not is_opening and (extent := extent_before_switch(data, size, is_labelled, urgency)):
                return extent
        return size, urgency is END and size == len(data), False

    def _schedule_audits(self) -> None:
        """After a verdict, which stands in for any audit that was under way."""
        if not self.detector.needs_audits:
            self._audits = None
        elif self._audits:
            self._audits.in_record = False
        else:
            self._audits = AuditSchedule(self._offset)

    def _audit(self, audits: AuditSchedule) -> None:
        agrees = self.detector.audit(self._lead.last_record(self.detector.screen.charset))
        audits.note_audit(self._offset, agrees)
        if not agrees:
            self._stats.note_uncertain()
            self._schedule_audits()

    # HOLDING

    def _start_holding(self, is_opening: bool = False) -> None:
        self._state = HOLDING
        self._checkpoints = Checkpoints(is_opening)
        self._stride = FIRST_STRIDE

    def _hold(self, checkpoints: Checkpoints, urgency: Urgency) -> bytes:
        end, final, _ = self._extent(self._window, urgency)
        judges_each_record = self.detector.judges_each_record
        is_message = self.detector.scope is MESSAGE
        whole_records = (judges_each_record or is_message) and not checkpoints.is_opening
        while checkpoints.advance(self._input, end, self._window, whole_records):
            size = checkpoints.reached
            if final and size == end and whole_records:
                break
            forced = size == self._window or (judges_each_record and checkpoints.at_record_end)
            # An opening in UTF-16 may have no byte outside ASCII to count as evidence.
            if checkpoints.has_new_evidence() or forced or checkpoints.is_opening:
                return self._judge_checkpoint(checkpoints, forced)

        held = self._input[:end]
        if final:
            verdict = checkpoints.verdict if checkpoints.reached == end else None
            return self._deliver(verdict or self._judge(held, truncated=False), held, final=True)
        if urgency is NO_HURRY or (urgency is PAUSE and checkpoints.is_patient):
            return b""
        return self._decide_early(held, urgency)

    def _judge_checkpoint(self, checkpoints: Checkpoints, forced: bool) -> bytes:
        ends_record = checkpoints.at_record_end
        held = self._input[: checkpoints.reached]
        verdict = self._judge(held, truncated=not ends_record or checkpoints.is_opening)
        is_labelled = self.detector.believed_label is not None
        is_enough = forced or (verdict.clear and checkpoints.has_variety(held, verdict, is_labelled))
        if checkpoints.is_opening and ends_record and len(held) < self._window:
            is_enough = is_enough and is_true_record_end(held, verdict.charset)
        if is_enough and (forced or self._is_text(held, verdict)):
            return self._deliver(verdict, held, final=False)
        if ends_record and verdict.charset.ascii_compatible:
            checkpoints.verdict = verdict
        self.more = True
        return b""

    def _is_text(self, held: bytes, verdict: Verdict) -> bool | None:
        """The detector has a best guess even for noise. The guard may keep it from acting on one."""
        if self._scanner is None:
            return True
        cost_per_byte = verdict.guesses[0].cost_per_byte if verdict.guesses else 0.0
        return self._scanner.vet(held, verdict.charset, cost_per_byte)

    def _decide_early(self, held: bytes, urgency: Urgency) -> bytes:
        """The hold has run out of time, with no clear verdict at any checkpoint."""
        if self._is_half_a_character(held):
            self._waits_for_character = True
            return b""
        verdict = self._judge(held, truncated=True)
        if not verdict.clear and self.detector.may_end_inside_character(verdict, held):
            if urgency is PAUSE:
                return b""
            if urgency < OVERDUE and self.detector.expects_rest_of_utf8(self._evidence_before(held) + held):
                verdict = Verdict(UTF_8, clear=False)
            elif urgency in (STALE, OVERDUE):
                verdict = self._judge(held, truncated=False)
        if verdict.charset.scan(held, False, Faults(), 0)[1] == 0 and verdict.charset.ascii_compatible:
            # Once waiting has done all it can, its age must not hurry the bytes that complete it.
            self._waits_for_character = urgency >= (OVERDUE if verdict.charset is UTF_8 else STALE)
            return b""
        return self._deliver(verdict, held, final=False)

    def _is_half_a_character(self, held: bytes) -> bool:
        settled = self.detector.settled
        return settled is not None and settled.scan(held, False, Faults(), 0)[1] == 0

    def _judge(self, held: bytes, truncated: bool) -> Verdict:
        assert self._checkpoints
        evidence = self._evidence_before(held) + held
        return self.detector.judge(evidence, truncated=truncated, opening=self._checkpoints.is_opening)

    def _evidence_before(self, held: bytes) -> bytes:
        """The start of the first held record, which has left. Earlier ASCII hints at the language too."""
        if self._lead.tail.isascii() and not self.detector.judges_each_record:
            return self._lead.tail
        before = self._lead.of_record(self.detector.best_guess)
        if self._lead.could_be_utf8 and not before.isascii() and is_far_from_utf8(held):
            return b""  # Legacy text follows UTF-8 with no record end between them.
        return before

    def _deliver(self, verdict: Verdict, held: bytes, final: bool) -> bytes:
        """Convert `held`, less half a character at its end, and go back to passing."""
        assert self._checkpoints
        if self._is_text(held, verdict) is False:
            return b""  # The guard is about to take these bytes back.
        before = self._evidence_before(held)
        self._has_given_up |= self._checkpoints.is_patient
        self._checkpoints = None
        self._state = PASSING
        self.more = True
        if is_jis(verdict.charset) and held.isascii() and ESCAPE in held:
            return b""  # Passing finds the switch, if it is one.
        if verdict.confidence < CONFIDENT:
            self._stats.note_uncertain()
        if not verdict.charset.keeps_ascii:
            wide = Named(verdict.charset, self._stats, bom=False, offset=self._offset)
            self._delegate_to(wide, verdict.charset, verdict.confidence)
            return b""

        truncated = not final and held[-1] not in RECORD_ENDS
        is_last = final and len(held) == len(self._input)
        output = b""
        for charset, run in self.detector.accept(verdict, before + held, truncated, is_last):
            output += self._decode_run(charset, run, len(before), final, verdict.confidence)
            before = before[len(run) :]
        self._advise_if_overruled(verdict.charset)
        self._schedule_audits()
        self.more = bool(self._input)
        return output

    def _decode_run(self, charset: Charset, run: bytes, gone: int, final: bool, confidence: float) -> bytes:
        """Decode a run of records in one charset, less the first `gone` bytes, which have already left."""
        if self._stats.stopped or gone >= len(run):
            return b""
        data = run[gone:]
        orphans = 0 if run[:gone].isascii() else _rest_of_character(run, gone, charset)
        text = self._stats.for_invalid(charset.name, self._offset, data[:orphans]) if orphans else ""
        rest, used = charset.scan(data[orphans:], final, self._stats, self._offset + orphans)
        data = data[: orphans + used]
        if charset is not self._stats.charset and not data.isascii():
            self._note_charset(charset, confidence)
        self._input = self._input[len(data) :]
        self._lead.extend(data, charset)
        self._offset += len(data)
        return (text + rest).encode()

    def _note_charset(self, charset: Charset, confidence: float = 1.0) -> None:
        """Only the gateway's own choice counts as a detection. A label that is believed does not."""
        label = self.detector.prior.label
        if label and label.charset is charset:
            self._stats.charset = charset
        else:
            self._stats.note_verdict(charset, confidence)

    def _advise_if_overruled(self, charset: Charset) -> None:
        label = self.detector.prior.label
        if (
            label
            and label.is_stated
            and label.trust is not Trust.NAMED
            and charset not in (label.charset, UTF_8)
        ):
            stated = "ISO-8859-1 or ASCII" if label.trust is Trust.DEFAULT else label.charset.name
            hint = f"text that is labelled {stated} reads clearly better as {charset.name}, and is read so"
            self._stats.advise(Advice.LABEL, hint)

    # DELEGATING

    def _delegate_to(self, delegate: Stage, charset: Charset, confidence: float = 1.0) -> None:
        """The step ends here, so that a caller learns of a wide charset before any of its text."""
        self._note_charset(charset, confidence)
        self.detector.note_shown(charset)
        self._delegate = delegate
        self._state = DELEGATING
        self.more = True

    def _feed_delegate(self, delegate: Stage, urgency: Urgency) -> bytes:
        self._offset += len(self._input)
        output = delegate.feed(self._input, urgency)
        self._input = b""
        self.more = delegate.more
        if isinstance(delegate, JisRun) and delegate.over:
            self._input = delegate.unread()
            self._offset -= len(self._input)
            self._delegate = None
            self._lead = Lead()
            self._state = PASSING
            self.more = bool(self._input)
        return output


def _rest_of_character(run: bytes, gone: int, charset: Charset) -> int:
    """How many bytes after `run[:gone]` end a character that began there.

    That happens if the charset has changed inside one, whose first byte has left as something else. It must
    not be read twice, so the rest is a fault, and the record goes on in step after it.
    """
    start = charset.scan(run[:gone], False, Faults(), 0)[1]
    if start == gone:
        return 0
    ends = (end for end in range(gone + 1, len(run)) if charset.scan(run[start:end], False, Faults(), 0)[1])
    return next(ends, len(run)) - gone
