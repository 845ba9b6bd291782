"""From a detected charset to UTF-8: when bytes pass, when they are held, and when a verdict falls.

    OPENING ──▶ PASSING ◀──▶ HOLDING
       │           ▲ │          │
       │           │ ▼          │
       └──────▶ DELEGATING ◀────┘

OPENING     The first four bytes say whether there is a BOM, or a chance of UTF-16, UTF-32 or EBCDIC.
PASSING     The detector's screen converts at full speed, up to the first byte in doubt.
HOLDING     From that byte on, input waits. The detector judges it at each checkpoint, until its verdict is
            clear or the hold reaches a limit. Then the held bytes leave, and there is a new screen.
            In a document, a thin verdict first waits for a survey of the text ahead.
DELEGATING  Another stage reads what needs no more verdicts: a wide charset, or ISO-2022-JP.

Held bytes stay at the front of the input, so there is one buffer.
"""

from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING

from ..charsets import ISO_2022_JP, UTF_8, Charset, Faults, marked_by_bom
from ..charsets.ascii import ESCAPE, LOWEST_TRAIL
from ..charsets.iso2022jp import Iso2022Jp
from ..detection.detector import Detector
from ..detection.prior import LINE, MESSAGE, STREAM, Label, Prior, Trust
from ..detection.records import RECORD_ENDS, Lead
from ..detection.screens import DOUBT, UNSURE, LegacyScreen
from ..detection.survey import survey_extent
from ..detection.verdict import CONFIDENT, Verdict
from ..detection.wide import is_true_record_end
from ..telemetry.stats import Advice, Stats
from .checkpoints import Checkpoints
from .jis import JisRun, find_switch
from .named import Named
from .options import DecodeOptions
from .stage import ABORT, END, MAX_HELD, NO_HURRY, OVERDUE, PAUSE, STALE, Stage, Urgency

if TYPE_CHECKING:
    from ..guard.scanner import Scanner

#: The screen takes the input in strides. They start small after a stop, so that many stops cost linear time.
FIRST_STRIDE = 1 << 11
MAX_STRIDE = 1 << 17
#: A framed record may be too short to show a wide charset, so each that starts before this may show one too.
REOPENS_BEFORE = 64
#: To overturn the records before it, one needs this many bytes, less padding. `9` and NULs is not UTF-32.
ENOUGH_TO_REOPEN = 7


@dataclass(slots=True, eq=False)
class Detecting(Stage):
    decoding: DecodeOptions
    stats: Stats
    prior: InitVar[Prior]
    #: Where `_input` starts in the stream, by which faults are reported.
    offset: int = 0
    #: The guard, which may keep held bytes from leaving if they are noise.
    scanner: "Scanner | None" = None
    #: A label is yet to be checked against more than a line. A page's title may be valid in the wrong
    #: charset, and what has left under the label cannot be called back.
    doubts_label: bool = False

    more: bool = False
    held: int = 0
    detector: Detector = field(init=False)
    #: What has not left yet.
    _input: bytes = b""
    #: It is past OPENING. It is then HOLDING if it has checkpoints, and DELEGATING if it has a delegate.
    _is_open: bool = False
    _checkpoints: Checkpoints | None = None
    _delegate: Stage | None = None
    _stride: int = FIRST_STRIDE
    #: The input is only half a character, which no urgency brings out.
    _waits_for_character: bool = False
    #: A hold has ended without the charset that was required, so no other will wait for it.
    _has_given_up: bool = False
    #: The offset from which the text may be surveyed again. No byte is surveyed twice.
    _next_survey: int = 0

    def __post_init__(self, prior: Prior) -> None:
        self.detector = Detector(prior, self.decoding.scope)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        """One step reaches one verdict at most, and passes what it can before and after that."""
        self._input += data
        self.more = self._waits_for_character = False
        if self.stats.stopped:
            return b""
        output = b""
        if not self._is_open and self._input:
            self._open(urgency)
        if self._input and self._is_open and not (self._checkpoints or self._delegate):
            output = self._pass(urgency)
        if self._checkpoints and self._input and not self.more:
            output += self._hold(self._checkpoints, urgency)
            if self._input and not (self._checkpoints or self._delegate or self.stats.stopped):
                self.more = False
                output += self._pass(urgency)
                self.more |= self._checkpoints is not None
        elif self._delegate and not self.more:
            output = self._feed_delegate(self._delegate, urgency)
        self.held = 0 if self._waits_for_character else len(self._input)
        if urgency is END and not self.more:
            self.detector.end_text()
            if self.decoding.scope is MESSAGE:
                self._delegate = None
                self._is_open = False
            elif self.offset < REOPENS_BEFORE and not (self._delegate or self.decoding.ascii_based):
                self._is_open = False
        return output

    @property
    def charset(self) -> Charset | None:
        if self._delegate and self.decoding.scope is STREAM:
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
        charsets = self.stats.detected or [self.stats.charset or UTF_8]
        return self.stats.invalid > 0 or any(each is not UTF_8 for each in charsets)

    @property
    def pending(self) -> int:
        return len(self._input) + (self._delegate.pending if self._delegate else 0)

    def unread(self) -> bytes:
        unread = (self._delegate.unread() if self._delegate else b"") + self._input
        self._input = b""
        return unread

    def note_pause(self) -> None:
        self.detector.note_pause()

    @property
    def can_wait_for_charset(self) -> bool:
        """Whether `require_charset` could gain anything."""
        return not (self._delegate or self._has_given_up or self.detector.is_beyond_doubt)

    @property
    def has_charset_in_sight(self) -> bool:
        """Whether a verdict has given a charset to go on with, or a hold is waiting for one already."""
        return self.detector.has_verdict or bool(self._checkpoints and self._checkpoints.needs_variety)

    def require_charset(self, is_patient: bool) -> None:
        """Hold what follows, ASCII or not, until the evidence has shown the charset or the hold ends.

        With `is_patient` a pause does not end that hold, unless a label gives a charset to go on with.
        """
        checkpoints = self._checkpoints or self._start_holding()
        checkpoints.needs_variety = True
        checkpoints.is_patient |= is_patient and self.detector.believed_label is None
        self._is_open = True

    # OPENING

    def _open(self, urgency: Urgency) -> None:
        is_wide = self.detector.may_open_wide(self._input, self.decoding.ascii_based)
        if is_wide and self.offset and self.decoding.scope is not MESSAGE and urgency is END:
            is_wide = len(self._input.rstrip(b"\0")) >= ENOUGH_TO_REOPEN
        if is_wide is None:
            # Only the start of a BOM is outside ASCII here, and that is like half a character.
            patience = OVERDUE if self._input[0] == UTF_8.bom[0] else STALE
            must_decide = urgency >= patience or (urgency and self._input.isascii())
            if not must_decide:
                return
            is_wide = not self.decoding.ascii_based and (b"\0" in self._input or not self._input.isascii())
        self._is_open = True
        if marked := marked_by_bom(self._input):
            self._input = self._input[len(marked.bom) :]
            self.offset += len(marked.bom)
            # Under `--detect line`, the BOM of UTF-8 speaks for the first sender alone.
            if marked is not UTF_8 or self.decoding.scope is not LINE:
                self._delegate_to(marked)
        elif is_wide:
            self._start_holding(is_opening=True)

    # PASSING

    def _pass(self, urgency: Urgency) -> bytes:
        data, final, switches = self._readable(self._stride, urgency)
        detector = self.detector
        screen = detector.screen
        audits = screen.audits
        audit_end = audits.find_end(data, detector.lead) if audits and len(data) > audits.due_in else None
        if audit_end:
            data = data[:audit_end]

        text, used, stop = screen.convert(data, detector.lead, final)
        passed = data[:used]
        if isinstance(screen, LegacyScreen):
            detector.note_screened(passed, screen.charset)
        if audits:
            audits.due_in -= used
        self._consume(passed, screen.charset, detector.lead)

        if stop is DOUBT:
            self._start_holding().needs_variety = self.doubts_label and detector.has_unproven_label
        elif audits and used == audit_end:
            agrees = detector.audit()
            audits.note_audit(agrees)
            if not agrees:
                self._note_uncertain()
            self.more = bool(self._input)
        elif not self._input:
            pass
        elif switches and used == len(data):
            self._delegate_to(ISO_2022_JP, stage=JisRun(self.stats, self.offset))
        elif used and len(data) == self._stride:
            self._stride = min(4 * self._stride, MAX_STRIDE)
            self.more = True
        elif stop is not UNSURE and used < len(data):
            self._waits_for_character = True
        elif urgency:  # The input is too short to show what it starts.
            self._start_holding()
        return text

    def _readable(self, most: int, urgency: Urgency) -> tuple[bytes, bool, bool]:
        """What can be read now of the next `most` bytes, whether a text ends there, and whether JIS follows.

        That stops before a switch to ISO-2022-JP, and before an unfinished escape sequence that can wait.
        """
        data = self._input[:most]
        if ESCAPE in data and self.detector.allows_jis():
            is_labelled = self.detector.expects_jis
            switch = find_switch(self._input, len(data), is_labelled, at_rest=urgency is not NO_HURRY)
            if switch and not (self._checkpoints and self._checkpoints.is_opening):
                start, is_whole = switch
                # Under a label an unfinished escape is like half a character, which `JisRun` waits for.
                is_whole |= is_labelled and NO_HURRY < urgency < ABORT
                if is_whole or urgency is NO_HURRY:
                    return data[:start], is_whole, is_whole
        return data, urgency is END and len(data) == len(self._input), False

    def _consume(self, data: bytes, charset: Charset | None, lead: Lead, confidence: float = 1.0) -> None:
        """The start of the input has left, read in `charset`."""
        if charset is not self.stats.charset and charset and not data.isascii():
            self._note_charset(charset, confidence)
        lead.extend(data, charset)
        self.offset += len(data)
        self._input = self._input[len(data) :]

    # HOLDING

    def _start_holding(self, is_opening: bool = False) -> Checkpoints:
        self._checkpoints = Checkpoints(is_opening)
        self._stride = FIRST_STRIDE
        return self._checkpoints

    def _hold(self, checkpoints: Checkpoints, urgency: Urgency) -> bytes:
        window = self.decoding.window
        if checkpoints.awaits_survey:
            size = survey_extent(self._input, window)
            if size is None and urgency is NO_HURRY:
                return b""
            self.detector.look_ahead(self._input[checkpoints.reached : size])
            self._next_survey = self.offset + (size or window)
            checkpoints.rewind()
        held, final, _ = self._readable(window, urgency)
        judges_each_record = self.detector.judges_each_record
        whole_records = (judges_each_record or self.decoding.scope is MESSAGE) and not checkpoints.is_opening
        while checkpoints.advance(held, window, whole_records):
            size = checkpoints.reached
            is_end = final and size == len(held)
            if is_end and whole_records:
                break
            forced = size == window or (judges_each_record and checkpoints.at_record_end)
            if checkpoints.has_new_evidence() or forced:
                return self._judge_checkpoint(checkpoints, held[:size], forced, is_end)

        if final:
            verdict = checkpoints.verdict if checkpoints.reached == len(held) else None
            return self._deliver(verdict or self._judge(held, truncated=False), held, final=True)
        if urgency is NO_HURRY or (urgency is PAUSE and checkpoints.is_patient):
            return b""
        return self._decide_early(held, urgency)

    def _judge_checkpoint(self, checkpoints: Checkpoints, held: bytes, forced: bool, is_end: bool) -> bytes:
        ends_record = checkpoints.at_record_end
        verdict = self._judge(held, truncated=not ends_record or checkpoints.is_opening)
        is_enough = forced or verdict.clear
        if is_enough and checkpoints.needs_variety and not forced:
            is_enough = checkpoints.has_variety(held, verdict, self.detector.believed_label is not None)
        if is_enough and checkpoints.is_opening and ends_record and len(held) < self.decoding.window:
            is_enough = is_true_record_end(held, verdict.charset)
        may_survey = self.decoding.window > MAX_HELD and self.offset >= self._next_survey
        if is_enough and may_survey and self.detector.needs_survey(verdict):
            checkpoints.awaits_survey = self.more = True
            return b""
        if ends_record and verdict.charset.ascii_compatible:
            checkpoints.verdict = verdict
        self.more = not (is_enough and forced)
        return self._deliver(verdict, held, is_end and ends_record, not forced) if is_enough else b""

    def _decide_early(self, held: bytes, urgency: Urgency) -> bytes:
        """The hold has run out of time, with no clear verdict at any checkpoint."""
        label = self.detector.believed_label
        # A label of UTF-8 is often false, so there a lone byte waits only as long as anywhere else.
        expected = self.detector.settled or (label.charset if label and label.charset is not UTF_8 else None)
        if expected and _is_half_a_character(held, expected):
            self._waits_for_character = True
            return b""
        # Another device may have the sender's address now, so memory makes no wait endless.
        usual = self.detector.usual_legacy
        if usual and urgency < OVERDUE and _is_half_a_character(held, usual):
            return b""
        verdict = self._judge(held, truncated=True)
        if not verdict.clear and self.detector.may_end_inside_character(verdict, held):
            if urgency is PAUSE:
                return b""
            if urgency < OVERDUE and self.detector.expects_rest_of_utf8(held):
                verdict = Verdict(UTF_8, clear=False)
            elif urgency is OVERDUE or (urgency is STALE and usual not in verdict.same_text()):
                verdict = self._judge(held, truncated=False)
        if _is_half_a_character(held, verdict.charset) and verdict.charset.ascii_compatible:
            # Once waiting has done all it can, its age must not hurry the bytes that complete it.
            self._waits_for_character = urgency >= (OVERDUE if verdict.charset is UTF_8 else STALE)
            return b""
        return self._deliver(verdict, held)

    def _judge(self, held: bytes, truncated: bool) -> Verdict:
        assert self._checkpoints
        detector = self.detector
        evidence = detector.evidence_before(held) + held
        return detector.judge(evidence, truncated=truncated, opening=self._checkpoints.is_opening)

    def _deliver(self, verdict: Verdict, held: bytes, final: bool = False, can_wait: bool = False) -> bytes:
        """Convert `held`, less half a character at its end, and go back to passing.

        The detector has a best guess even for noise, so the guard is asked first. If that is not sure, a
        hold that `can_wait` goes on.
        """
        assert self._checkpoints
        if self.scanner:
            cost_per_byte = verdict.guesses[0].cost_per_byte if verdict.guesses else 0.0
            is_text = self.scanner.vet(held, self.offset, verdict.charset, cost_per_byte)
            if is_text is False or (is_text is None and can_wait and len(held) < MAX_HELD):
                return b""
        self._has_given_up |= self._checkpoints.is_patient
        self.doubts_label = self.doubts_label and held.isascii() and not self._has_given_up
        self._checkpoints = None
        self.more = True
        if ESCAPE in held and isinstance(verdict.charset, Iso2022Jp) and held.isascii():
            return b""  # Passing finds the switch, if it is one.
        output = b""
        confidence = verdict.confidence
        detector = self.detector
        if verdict.charset.keeps_ascii:
            before = detector.evidence_before(held)
            truncated = not final and held[-1] not in RECORD_ENDS
            is_last = final and len(held) == len(self._input)
            for own_verdict, run in detector.accept(verdict, before + held, truncated, is_last):
                output += self._decode_run(own_verdict, run, len(before), final)
                before = before[len(run) :]
                confidence = min(confidence, own_verdict.confidence)
            if label := detector.prior.label:
                self._advise_if_overruled(label, verdict.charset)
            self.more = bool(self._input)
        else:
            if self.decoding.scope is not MESSAGE and detector.has_verdict:
                detector.abandoned = detector.best_guess
            self._delegate_to(verdict.charset, confidence)
        if confidence < CONFIDENT or detector.abandoned:
            self._note_uncertain()
        return output

    def _decode_run(self, verdict: Verdict, run: bytes, gone: int, final: bool) -> bytes:
        """Decode a run of records in one charset, less the first `gone` bytes, which have already left."""
        if self.stats.stopped or gone >= len(run):
            return b""
        charset = verdict.charset
        start = gone
        if not run[:gone].isascii():
            start = _end_of_character(run, gone, charset)
            if self.detector.lead.could_be_utf8 and charset is not UTF_8:
                self.detector.abandoned = UTF_8
        text = self.stats.for_invalid(charset.name, self.offset, run[gone:start]) if start > gone else ""
        rest, used = charset.scan(run[start:], final, self.stats, self.offset + start - gone)
        self._consume(run[gone : start + used], charset, self.detector.lead, verdict.confidence)
        return (text + rest).encode()

    def _note_charset(self, charset: Charset, confidence: float = 1.0) -> None:
        """Only the gateway's own choice counts as a detection. A label that is believed does not."""
        label = self.detector.prior.label
        if label and label.charset is charset:
            self.stats.charset = charset
        else:
            self.stats.note_verdict(charset, confidence)

    def _note_uncertain(self) -> None:
        self.stats.note_uncertain()
        if abandoned := self.detector.abandoned:
            self.detector.abandoned = None
            read = f"read as {abandoned}, then {self.best_guess}"
            self.stats.advise(
                Advice.CHANGE, f"{read}; text at the change may be garbled, and --detect line helps"
            )

    def _advise_if_overruled(self, label: Label, charset: Charset) -> None:
        if label.is_stated and label.trust is not Trust.NAMED and charset not in (label.charset, UTF_8):
            stated = "ISO-8859-1 or ASCII" if label.trust is Trust.DEFAULT else label.charset.name
            hint = f"text that is labelled {stated} reads clearly better as {charset.name}, and is read so"
            self.stats.advise(Advice.LABEL, hint)

    # DELEGATING

    def _delegate_to(self, charset: Charset, confidence: float = 1.0, stage: Stage | None = None) -> None:
        """The step ends here, so that a caller learns of a wide charset before any of its text."""
        self._delegate = stage or Named(charset, self.stats, bom=False, offset=self.offset)
        self._note_charset(charset, confidence)
        if confidence >= CONFIDENT:
            self.detector.note_usage(charset)
        self.more = True

    def _feed_delegate(self, delegate: Stage, urgency: Urgency) -> bytes:
        self.offset += len(self._input)
        output = delegate.feed(self._input, urgency)
        self._input = b""
        self.more = delegate.more
        if isinstance(delegate, JisRun) and delegate.over:
            self._input = delegate.unread()
            self.offset -= len(self._input)
            self._delegate = None
            self.detector.lead = Lead()
            self.more = bool(self._input)
        return output


def _is_half_a_character(data: bytes, charset: Charset) -> bool:
    return charset.scan(data, False, Faults(), 0)[1] == 0


def _end_of_character(run: bytes, gone: int, charset: Charset) -> int:
    """Where the last character that began in `run[:gone]` ends.

    That is after `gone` if the charset has changed inside one, whose first byte has left as something else.
    It must not be read twice, so the rest is a fault, and the record goes on in step after it. A space or a
    line end is never that rest.
    """
    start = charset.scan(run[:gone], False, Faults(), 0)[1]
    end = gone
    while (
        start < end < len(run) and run[end] >= LOWEST_TRAIL and _is_half_a_character(run[start:end], charset)
    ):
        end += 1
    return end
