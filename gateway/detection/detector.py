"""The one place where a charset is chosen, for plain streams, framed records, HTTP bodies and forms.

The detector has no clock, and holds no text back. Its caller shows it some records, may wait for more if the
verdict is not clear, and then tells it that they have left:

    detector = Detector(Prior(), Scope.STREAM)
    verdict = detector.judge(records)
    for own_verdict, run in detector.accept(verdict, records):
        send(own_verdict.charset.decode(run))
    detector.screen        # converts what follows, up to the next byte that needs a verdict

Each record is either UTF-8 or in the sender's legacy charset. The records that cannot be UTF-8 decide
that charset together. Each of the others is then weighed alone, as UTF-8 and in that charset.
"""

from dataclasses import dataclass, field

from ..charsets import ISO_2022_JP, JIS_X_0201, UTF_8, Charset, Faults, MultiByte, SingleByte, bom_unfinished
from ..charsets.ascii import ASCII_BYTES, is_valid_utf8
from ..charsets.iso2022jp import Iso2022Jp
from . import first_stage, labelled, utf8
from .audits import PAUSE_SIZE
from .doubt import is_latin
from .guess import Guess, Query, ranked, reweigh
from .history import SENDER_WEIGHT, STREAM_WEIGHT, RecentCharsets, Weights, carry_forward, with_sisters
from .jumbles import MOST_CONFIDENCE
from .legacy import LegacyCharset
from .prior import LINE, MESSAGE, STREAM, Label, Prior, Scope, Trust
from .ranking import rank
from .records import RECORD_ENDS, Lead, is_one_record, split_records
from .screens import ASCII_ONLY, NO_ALPHABET_KNOWN, LegacyScreen, Screen, Utf8Screen
from .survey import TELLING_COST, survey
from .usage import Usage, commonest, with_text, with_utf8
from .verdict import CLEAR_MARGIN, CONFIDENT, Verdict, margin_of, plausible_rivals
from .wide import CONTROL, OPENING, add_wide, suits_wide, unlike_ascii, with_other_pages

#: A stream that has shown two charsets is judged record by record, until this many records agree.
AGREEMENTS_TO_SETTLE = 32
#: A UTF-8 record is forgotten once this many bytes of legacy text have followed it.
UTF8_FADES_AFTER = 256
#: Of the valid UTF-8 records under one verdict, only this many different ones are weighed alone.
MAX_WEIGHED_ALONE = 16
#: With this many bytes outside ASCII, a ranking is nearly always clear.
ENOUGH_TO_CONFIRM = 16


@dataclass(slots=True)
class Detector:
    prior: Prior
    scope: Scope
    #: The bytes that have just left. Its caller keeps this up to date.
    lead: Lead = field(default_factory=Lead)
    #: The label, until it is overruled, and the same unless it is only a server's default.
    _label: Label | None = None
    believed_label: Label | None = None
    #: The legacy charset of the last verdict that chose one, and the evidence for it.
    _legacy: LegacyCharset | None = None
    #: What the past of this text adds to the next ranking.
    _weights: Weights | None = None
    #: The same, while any record may have another sender.
    _recent: RecentCharsets | None = None
    #: What a survey of the text ahead adds, for the charsets that no verdict has ruled out since.
    _surveyed: Weights | None = None
    #: A record is judged alone, because the next may be in another charset.
    judges_each_record: bool = False
    #: The charset that has just been given up, if text left in it unjudged. That may be garbled,
    #: since a change is seen some letters late. Its caller reports this, and clears it.
    abandoned: Charset | None = None
    #: After a change of charset, the records that must agree before the stream may settle again.
    _agreements_due: int = 0
    #: The bytes of legacy text since the last clear UTF-8 record, or None if there has been none.
    _legacy_since_utf8: int | None = None
    #: The clear UTF-8 verdicts since the last legacy text.
    _utf8_streak: int = 0
    #: A character which has shown that a long record under a label is not UTF-8. The lead soon loses it.
    _proof: bytes = b""
    #: What its legacy text has shown of its charset.
    _usage: Usage | None = None
    _utf8_screen: Utf8Screen = NO_ALPHABET_KNOWN
    _screen: Screen | None = None

    def __post_init__(self) -> None:
        self.judges_each_record = self.scope is LINE
        if self.prior.label:
            self._set_label(self.prior.label)

    def set_prior(self, prior: Prior) -> None:
        """Take a label that was found after the text had begun."""
        if prior != self.prior:
            self.prior = prior
            self._set_label(prior.label)

    def _set_label(self, label: Label | None) -> None:
        self._label = label
        self.believed_label = label if label and label.trust is not Trust.DEFAULT else None
        self._screen = None
        self._proof = b""

    # What is known so far.

    @property
    def settled(self) -> Charset | None:
        """The charset of the stream, once there is enough evidence for one."""
        if self._is_utf8_stream():
            return UTF_8
        if self._legacy and self._legacy.is_settled and not self.judges_each_record:
            return self._legacy.charset
        return None

    @property
    def usual_legacy(self) -> Charset | None:
        """The legacy charset of its sender's earlier texts, if they agree on one."""
        return self.prior.history.usual_legacy if self.prior.history else None

    @property
    def reply_charset(self) -> Charset | None:
        """What the sender is likeliest to read, on all that it has sent. None if nothing says."""
        since_utf8 = self._legacy_since_utf8
        if since_utf8 == 0 or (since_utf8 is not None and not (self._legacy or self._usage)):
            return UTF_8
        usage = self._remembered_usage() or self._usage
        return self._commonest(usage) if usage else None

    def _commonest(self, usage: Usage) -> Charset:
        return commonest(usage, self.prior.candidates, self.prior.languages)

    @property
    def best_guess(self) -> Charset | None:
        """The charset of the stream as far as anything says, settled or not."""
        if self._legacy and not self._is_utf8_stream():
            return self._legacy.charset
        if self._legacy_since_utf8 is not None:
            return UTF_8
        if self._label and self._label.trust is Trust.DEFAULT and self.prior.fallbacks:
            return self.prior.fallbacks[0]
        return self._label.charset if self._label else None

    @property
    def is_beyond_doubt(self) -> bool:
        """Whether the evidence is varied enough to tell the charset from its sisters too."""
        if self._legacy is None or self._is_utf8_stream():
            return self._is_utf8_stream()
        return self._legacy.is_ample if self.believed_label else self._legacy.is_varied

    @property
    def expects_wide(self) -> bool:
        """Whether the label is of UTF-16, UTF-32 or EBCDIC, in which not even ASCII reads as itself."""
        return self._label is not None and not self._label.charset.keeps_ascii

    @property
    def expects_jis(self) -> bool:
        """Whether the label is of a charset that has ISO-2022-JP's escape sequences."""
        label = self.believed_label
        return label is not None and (isinstance(label.charset, Iso2022Jp) or label.charset is JIS_X_0201)

    @property
    def has_verdict(self) -> bool:
        return self._legacy is not None or self._legacy_since_utf8 is not None

    @property
    def has_unproven_label(self) -> bool:
        """Whether only the text's own word vouches for the charset that it is believed to be in."""
        label = self.believed_label
        return label is not None and label.charset is not self.prior.named and label.charset.ascii_compatible

    @property
    def screen(self) -> Screen:
        """What can pass without a verdict."""
        if self._screen is None:
            self._screen = self._choose_screen()
        return self._screen

    def _remembered_usage(self) -> Usage | None:
        usage = self.prior.history and self.prior.history.usage
        return usage if usage and usage.speaks_for_ascii else None

    def _is_utf8_stream(self) -> bool:
        return self._utf8_streak >= (AGREEMENTS_TO_SETTLE if self._legacy else 1)

    def _choose_screen(self) -> Screen:
        label = self.believed_label
        if self._is_utf8_stream() and not self.judges_each_record:
            return self._utf8_screen
        if self._legacy is None or self.judges_each_record:
            return ASCII_ONLY
        if label is None:
            return self._legacy.screen()
        if label.charset is self._legacy.charset and self._legacy.is_ample:
            return LegacyScreen(label.charset)
        return ASCII_ONLY

    # Judging. None of this changes the detector.

    def may_open_wide(self, opening: bytes, ascii_based: bool) -> bool | None:
        """Whether a text with no BOM needs a verdict on its opening. None means that more bytes will tell."""
        if len(opening) < OPENING and bom_unfinished(opening):
            return None
        if self.believed_label:
            return self.expects_wide
        if self.prior.candidates:
            listed = {each.ascii_compatible for each in self.prior.candidates if each is not ISO_2022_JP}
            if len(listed) == 1:
                return False in listed
        return False if ascii_based else unlike_ascii(opening)

    def evidence_before(self, held: bytes) -> bytes:
        """The start of the first held record, which has left. Earlier ASCII hints at the language too."""
        before = self.lead.tail
        if self.judges_each_record or not before.isascii():
            before = self.lead.of_record(self.best_guess)
        if self.lead.could_be_utf8:
            # Legacy text may follow UTF-8 with no record end between them.
            return b"" if not before.isascii() and utf8.is_far_from_utf8(held) else before
        if self._proof and (label := self.believed_label) and is_valid_utf8(before):
            proven = self._proof + before
            if labelled.passes_unquestioned(self.prior, label, proven + held, truncated=True):
                return proven
        return before

    def judge(self, records: bytes, *, truncated: bool = False, opening: bool = False) -> Verdict:
        """The verdict on some records. `truncated` says that the last may end inside a character.

        Only the `opening` of a text can be found to be UTF-16, UTF-32 or EBCDIC.
        """
        if opening and self._label and self.expects_wide:
            charset = labelled.check_wide_label(self._label.charset, records, truncated)
            return Verdict(charset, clear=len(records) >= labelled.AMPLE)

        rest = utf8.without_utf8_records(records, truncated)
        if not truncated and self._is_cut_utf8(records, rest):
            return Verdict(UTF_8, clear=True)
        is_all_legacy = len(rest) == len(records) and not rest.isascii()
        lists_utf8 = UTF_8 in (self.prior.candidates or (UTF_8,))
        if is_all_legacy or (opening and (rest or CONTROL.search(records) or not lists_utf8)):
            verdict = self._judge_legacy(records, truncated, opening)
            if is_all_legacy or not verdict.charset.ascii_compatible:
                return verdict
        if not rest.isascii():
            return self._judge_legacy(rest, truncated and records.endswith(rest[-4:]), opening=False)
        if records.isascii():
            return Verdict(UTF_8, clear=True)
        return self._judge_valid_utf8(records, truncated)

    def _is_cut_utf8(self, records: bytes, rest: bytes) -> bool:
        """Whether a sender of nothing but UTF-8 has cut a character, at a word's end or at its own."""
        if self.scope is not STREAM or self._legacy or self._label:
            return False
        if not self.prior.candidates and (leads := utf8.cut_letters(rest)):
            if self._utf8_screen.knows(leads):
                return True
            # A legacy word may have one pair of letters that is valid by chance.
            sound = records.decode(errors="ignore").encode()
            is_known_now = self._utf8_screen.knowing(sound).knows(leads)
            return is_known_now and self._judge_valid_utf8(sound, truncated=False).clear
        if not utf8.is_lone_lead(rest):
            return False
        if len(rest) == len(records):
            return self._legacy_since_utf8 is not None
        return not CONTROL.search(records) and self._judge_valid_utf8(records, True).charset is UTF_8

    def _judge_legacy(self, records: bytes, truncated: bool, opening: bool) -> Verdict:
        """The verdict on records that are not valid UTF-8."""
        if self._label and self._label.charset.ascii_compatible:
            verdict = self._judge_under_label(self._label, records, truncated, opening)
        else:
            verdict = self._confirm(records, truncated) or self._judge_unlabelled(records, truncated, opening)
        # A byte that could start a UTF-8 character says nothing until the next one comes.
        if truncated and verdict.charset.ascii_compatible and utf8.is_lone_lead(records):
            verdict.clear = False
        return verdict

    def _judge_under_label(self, label: Label, records: bytes, truncated: bool, opening: bool) -> Verdict:
        if labelled.passes_unquestioned(self.prior, label, records, truncated):
            return Verdict(label.charset, clear=True)
        if not records.isascii() and utf8.is_damaged_utf8(records):
            return Verdict(UTF_8, clear=True)
        if label.trust is Trust.NAMED:
            return Verdict(label.charset, clear=True)
        weights = labelled.weights_of(self.prior, label, self._stream_weights())
        guesses = self._rank(records, weights, truncated, opening)
        return labelled.weigh_label(self.prior, label, records, truncated, guesses)

    def _judge_unlabelled(self, records: bytes, truncated: bool, opening: bool) -> Verdict:
        history = self.prior.history
        weights = self._stream_weights()
        if history and not self.prior.candidates and (favourite := history.favourite):
            weights = weights | {favourite: weights.get(favourite, 0.0)}  # so that it is priced
        usage = history.usage if history else self._usage
        if opening and usage and not self.prior.candidates and suits_wide(usage.charset, records, truncated):
            compatible = self._rank(records, weights, truncated, opening=False)
            query = Query(truncated=truncated, languages=self.prior.languages)
            guesses = ranked(add_wide(compatible, records, query, with_other_pages(usage.charset)))
            if verdict := _by_wide_memory(guesses, usage):
                return verdict
        else:
            guesses = self._rank(records, weights, truncated, opening)
        best = guesses[0]
        if not best.charset.ascii_compatible:
            # The EBCDIC pages differ in a few symbols, and the first one chosen stays. So even a
            # sister that gives the same text is a reason to wait.
            return Verdict(best.charset, not plausible_rivals(guesses), best.confidence)

        if doubt := self._doubt_among_symbols(guesses):
            return doubt

        # Only the records themselves can make a verdict clear, so that memory never settles a stream.
        clear = margin_of(guesses) >= CLEAR_MARGIN
        advised = history.advise(guesses) if history and not clear and best.charset is not UTF_8 else guesses
        return Verdict(advised[0].charset, clear, advised[0].confidence, advised, guesses)

    def _doubt_among_symbols(self, guesses: list[Guess]) -> Verdict | None:
        """Only prose turns a settled Latin stream to another single-byte charset, and no list of symbols."""
        best, settled = guesses[0], self.settled
        if not (settled and is_latin(settled) and isinstance(best.charset, SingleByte)):
            return None
        own = next((guess for guess in guesses if guess.charset is settled), best)
        is_symbols = own.reading != best.reading and best.cost_per_byte > labelled.PROSE_COST
        return Verdict(settled, False, own.confidence) if is_symbols else None

    def _confirm(self, records: bytes, truncated: bool) -> Verdict | None:
        """A known sender's records are ranked only if they do not suit its known charset."""
        history = self.prior.history
        if not history or self.prior.candidates or 0 in records[:-1]:
            return None
        high_bytes = records.translate(None, ASCII_BYTES)
        # Memory never settles a stream, so there the records must have enough to say themselves.
        if len(high_bytes) < (ENOUGH_TO_CONFIRM if self.scope is STREAM else 1):
            return None
        known = history.known_for(high_bytes)
        guess = first_stage.confirm(records, known, truncated) if known else None
        return Verdict(guess.charset, True, guess.confidence, (guess,)) if guess else None

    def _judge_valid_utf8(self, records: bytes, truncated: bool) -> Verdict:
        rivals = self._rivals_of_utf8()
        label = self.believed_label
        if label and rivals == (label.charset,) and isinstance(label.charset, MultiByte):
            margin = utf8.best_word_margin(records, label.charset, truncated)
            if margin >= utf8.LABEL_HABIT * self._fading():
                return Verdict(UTF_8, clear=margin >= utf8.LABEL_HABIT)
            return Verdict(label.charset, clear=-margin >= utf8.UTF8_MARGIN)
        if label and label.is_stated and rivals == (UTF_8,) and not self.has_verdict:
            better = labelled.rival_of_utf8(records, self.prior.fallbacks, truncated)
            return Verdict(better, False, MOST_CONFIDENCE) if better else Verdict(UTF_8, clear=True)
        if rivals:
            margin, rival = utf8.utf8_margin(records, rivals, truncated)
            # The habit counts for much in a stream of legacy text, and for nothing just after some UTF-8.
            share = self._recent.share_of(rival) if self._recent else 1.0
            return utf8.verdict_by_margin(margin - utf8.habit_of(rival) * share * self._fading(), rival)
        if self._legacy_since_utf8 == 0 or utf8.is_surely_utf8(records):
            return Verdict(UTF_8, clear=True)
        verdict = utf8.judge_from_stranger(records, self.prior.candidates, truncated)
        if verdict.charset is UTF_8 and (usual := self.usual_legacy):
            verdict = utf8.doubt_by_memory(verdict, records, usual, truncated)
        if self._legacy_since_utf8 is None:
            return verdict
        # An unsure record has left as UTF-8 already. This one follows it at once, with its own doubt.
        confidence = verdict.confidence if verdict.charset is UTF_8 else 1 - verdict.confidence
        return Verdict(UTF_8, True, confidence)

    def _rivals_of_utf8(self) -> tuple[Charset, ...]:
        """The legacy charsets that this sender is known to use. Its history does not count here."""
        if self._recent:
            return tuple(self._recent.weights)
        if self._legacy:
            return (self._legacy.charset,)
        if label := self.believed_label:
            return (label.charset,)
        listed = self.prior.candidates
        return listed if listed and UTF_8 not in listed else ()

    def _fading(self) -> float:
        """How far the last clear UTF-8 record is forgotten, from 0 to 1."""
        return 1.0 if self._legacy_since_utf8 is None else self._legacy_since_utf8 / UTF8_FADES_AFTER

    def _stream_weights(self) -> Weights:
        weights = self._weights or {}
        if self._recent and (self.judges_each_record or not weights):
            weights = self._recent.weights
        if self._surveyed:
            weights = weights | self._surveyed
        if self.scope is STREAM and self._fading() < 1:
            # Bytes that are invalid in a UTF-8 stream may be mere damage.
            return weights | {UTF_8: min(weights.values(), default=-utf8.SINGLE_BYTE_HABIT)}
        return weights

    def _rank(self, records: bytes, weights: Weights, truncated: bool, opening: bool) -> list[Guess]:
        """The label's charset is considered even if a list lacks it, and so is any that has a weight."""
        others = (self._label.charset, *self.prior.fallbacks, *weights) if self._label else weights
        listed = self.prior.candidates and tuple(dict.fromkeys((*self.prior.candidates, *others)))
        languages = self.prior.languages
        return rank(records, listed, truncated=truncated, opening=opening, prior=weights, languages=languages)

    def needs_survey(self, verdict: Verdict) -> bool:
        """Whether `verdict` rests on so little that the text ahead should have a say."""
        if self.scope is not STREAM or self._label or not verdict.guesses or verdict.charset is UTF_8:
            return False
        legacy = self._legacy
        follows_words = legacy is not None and legacy.has_letters and legacy.charset in verdict.same_text()
        return not follows_words and (not verdict.clear or verdict.guesses[0].cost_per_byte > TELLING_COST)

    def may_end_inside_character(self, verdict: Verdict, held: bytes) -> bool:
        """Whether `held` stops in the middle of a character of a charset that is still plausible."""
        charsets = {verdict.charset, *plausible_rivals(verdict.guesses)}
        expects_utf8 = self._legacy_since_utf8 is not None or self.settled is None
        if expects_utf8 and utf8.is_lone_lead(held):
            return True
        if not expects_utf8 and verdict.charset is not UTF_8:
            charsets.discard(UTF_8)
        return any(charset.scan(held, False, Faults(), 0)[1] < len(held) for charset in charsets)

    def expects_rest_of_utf8(self, held: bytes) -> bool:
        """Whether `held` may well be UTF-8 that stops inside a character. `Jos√` may; `café` may not."""
        history = self.prior.history
        label = self.believed_label
        if self._legacy or (history and history.favourite) or (label and label.charset is not UTF_8):
            return False  # Its sender is known to be legacy.
        record = self.evidence_before(held) + held
        is_cut = is_valid_utf8(record, truncated=True) and not is_valid_utf8(record)
        return is_cut and not utf8.reads_as_whole_text(record, self.prior.candidates)

    def allows_jis(self) -> bool:
        """Whether an escape sequence may switch the text to ISO-2022-JP."""
        if label := self.believed_label:
            # An old Japanese site has pages in all three of its charsets, and a route can name only one.
            is_japanese_route = label.trust is Trust.NAMED and label.charset.name in ("Shift_JIS", "EUC-JP")
            return self.expects_jis or is_japanese_route
        return ISO_2022_JP in (self.prior.candidates or (ISO_2022_JP,))

    # Learning.

    def accept(
        self, verdict: Verdict, records: bytes, truncated: bool = False, is_last: bool = False
    ) -> list[tuple[Verdict, bytes]]:
        """Learn from a verdict under which `records` now leave. Returns them in runs, each with its verdict.

        `is_last` says that the text ends with them.
        """
        if verdict.charset is UTF_8:
            self._learn_utf8(verdict, records)
            return [(verdict, records)]
        rest = records if is_one_record(records) else utf8.without_utf8_records(records, truncated)
        if len(rest) < len(records) and not rest.isascii():
            self._learn_legacy(verdict, rest, truncated)
            return self._assign(split_records(records), verdict, truncated)
        if is_last and self.scope is MESSAGE:  # What the message says of its own rest is of no use.
            self._remember(verdict, records, truncated)
        else:
            self._learn_legacy(verdict, records, truncated)
        return [(verdict, records)]

    def _assign(self, records: list[bytes], legacy: Verdict, truncated: bool) -> list[tuple[Verdict, bytes]]:
        """Give each record that is valid UTF-8 its own verdict, and the others the `legacy` one."""
        valid = list(dict.fromkeys(record for record in records if utf8.is_utf8_record(record, truncated)))
        groups = [*([record] for record in valid[:MAX_WEIGHED_ALONE]), valid[MAX_WEIGHED_ALONE:]]
        verdicts: dict[bytes, Verdict] = {}
        for group in filter(None, groups):
            verdict = self._judge_valid_utf8(b"".join(group), truncated)
            verdicts |= dict.fromkeys(group, verdict)
            if verdict.charset is UTF_8:
                self._learn_utf8(verdict, b"".join(group))
        return [(verdicts.get(record, legacy), record) for record in records]

    def _learn_utf8(self, verdict: Verdict, records: bytes) -> None:
        self._screen = None
        if self._label and self.expects_wide:
            self._set_label(Label(UTF_8))
        if records.isascii() or (not verdict.clear and utf8.is_lone_lead(records)):
            return
        self._utf8_screen = self._utf8_screen.knowing(records)
        if verdict.confidence >= CONFIDENT and (history := self.prior.history):
            history.usage = with_utf8(history.usage)
        if verdict.clear and verdict.confidence >= CONFIDENT:
            self._utf8_streak += 1
            self._legacy_since_utf8 = 0
        elif self._legacy is None and self._legacy_since_utf8 is None:
            self._legacy_since_utf8 = UTF8_FADES_AFTER // 2
        if records[-1] not in RECORD_ENDS and not self._is_utf8_stream():
            # The rest of this record is UTF-8 too, but if it is damaged, a legacy screen would take it.
            self._screen = ASCII_ONLY

    def _learn_legacy(self, verdict: Verdict, records: bytes, truncated: bool) -> None:
        if self._label and verdict.charset is not self._label.charset and verdict.clear:
            self._set_label(None)
        legacy = self._legacy = self._legacy_after(verdict)
        self._remember(verdict, records, truncated)
        if self.scope is not LINE:
            # A record that is only begun is judged again with its rest, and must not count twice.
            if verdict.guesses and (verdict.clear or not (truncated and is_one_record(records))):
                guesses = with_sisters(verdict.guesses, records)
                keeps_lead = self.settled is not None
                self._weights = carry_forward(self._stream_weights(), guesses, STREAM_WEIGHT, keeps_lead)
            weights = self._weights or {}
            legacy.learn(verdict, records, self._screen, weights)
            if surveyed := self._surveyed:
                still_open = {each: surveyed[each] for each in surveyed if each in weights}
                self._surveyed = still_open if verdict.charset in surveyed else None
        if truncated and self.believed_label and not (self._proof or legacy.is_ample):
            self._proof = utf8.disproof(records, verdict.charset)
        self._screen = None

    def _legacy_after(self, verdict: Verdict) -> LegacyCharset:
        legacy = self._legacy
        if legacy is None:
            return LegacyCharset(verdict.charset)
        if legacy.charset is verdict.charset:
            if self._agreements_due:
                self._agreements_due -= 1
                self.judges_each_record = self._agreements_due > 0
        elif legacy.charset in verdict.same_text() or legacy.agrees_with(verdict.charset):
            # This is no second charset. French in ISO-8859-15 passes for windows-1252 up to its first €.
            legacy.refine(verdict.charset)
        else:
            if legacy.audits:
                self.abandoned = legacy.charset
            if self.scope is STREAM and (legacy.is_settled or self._agreements_due):
                self._agreements_due = AGREEMENTS_TO_SETTLE
                self.judges_each_record = True
                self._recent = self._recent or RecentCharsets({legacy.charset: 1.0})
            return LegacyCharset(verdict.charset)
        return legacy

    def _remember(self, verdict: Verdict, records: bytes, truncated: bool) -> None:
        """Keep what a verdict on legacy text says of the sender's other texts."""
        self._fade_utf8(records)
        if verdict.confidence >= CONFIDENT and (verdict.guesses or not self.prior.named):
            self.note_usage(verdict.charset, verdict.guesses[0].language if verdict.guesses else "", records)
        if verdict.unaided and self.prior.history and (verdict.clear or not truncated):
            self.prior.history.learn(verdict.unaided)
        if self.scope is STREAM and not self._agreements_due:
            self._recent = None
        else:
            self._recent = self._recent or RecentCharsets({})
            self._recent.add(verdict.same_text(), verdict.confidence)

    def note_usage(self, charset: Charset, language: str = "", records: bytes = b"") -> None:
        """The sender has shown this charset: in a confident verdict, a BOM or an escape sequence."""
        history = self.prior.history
        if history:
            history.usage = usage = with_text(history.usage, charset, language, records)
            if not usage.is_mixed:
                self._usage = usage  # Another device at its address may yet make that one mixed.
                return
        self._usage = with_text(self._usage, charset, language, records)

    def note_screened(self, data: bytes, charset: Charset) -> None:
        """Legacy text has left through the screen, with no verdict."""
        self._fade_utf8(data)
        # It may have the first letter that tells its charset from a commoner sister, as ő does for Hungarian.
        if self._usage and self._commonest(self._usage) is not charset and not data.isascii():
            self.note_usage(charset, "", data)

    def _fade_utf8(self, data: bytes) -> None:
        """`data` has left as legacy text."""
        if self._legacy_since_utf8 is None or self._legacy_since_utf8 == UTF8_FADES_AFTER or data.isascii():
            return
        self._utf8_streak = 0
        count = len(data.translate(None, ASCII_BYTES))
        self._legacy_since_utf8 = min(self._legacy_since_utf8 + count, UTF8_FADES_AFTER)

    def look_ahead(self, text: bytes) -> None:
        """Let a survey of `text`, which has not left yet, count in the verdicts that follow."""
        self._surveyed = survey(text, self.prior)

    def note_pause(self) -> None:
        if self._legacy and self._legacy.audits:
            self._legacy.audits.due_in -= PAUSE_SIZE

    def audit(self) -> bool:
        """Check the record that the screen has just passed. Returns whether its charset still fits."""
        assert self._legacy
        charset = self._legacy.charset
        record = self.lead.of_record(charset, has_ended=True)
        if record.isascii():
            return True
        if first_stage.confirm(record, (charset,), truncated=False):
            # The last verdict may have been on kana, which left GBK level with EUC-JP.
            if len(weights := self._weights or {}) > 1:
                text = charset.decode(record)
                self._weights = {each: weights[each] for each in weights if each.decode(record) == text}
            return True
        verdict = self._judge_unlabelled(record, truncated=False, opening=False)
        if verdict.charset is UTF_8 or charset in verdict.same_text():
            return True
        if verdict.guesses[0].cost_per_byte > labelled.PROSE_COST:
            return True  # Some other charset always makes more of a row of ornaments.
        self._learn_legacy(verdict, record, truncated=False)
        return False

    def end_text(self) -> None:
        """A message has ended. Unless the stream has one sender, the next starts afresh."""
        self.lead = Lead()
        if self.scope is MESSAGE:
            self._set_label(self.prior.label)
            self._legacy = self._weights = None
            self._utf8_streak = 0


def _by_wide_memory(guesses: list[Guess], usage: Usage) -> Verdict | None:
    """The verdict on an unclear opening, if the wide charset of its sender's last text decides it."""
    pages = with_other_pages(usage.charset)
    aided = reweigh(guesses, dict.fromkeys(pages, -SENDER_WEIGHT))[0]
    if aided.charset not in pages or not plausible_rivals(guesses):
        return None
    # Where devices share an address, memory chooses but adds no confidence.
    unaided = next(guess for guess in guesses if guess.charset is aided.charset)
    return Verdict(aided.charset, False, (unaided if usage.is_mixed else aided).confidence)
