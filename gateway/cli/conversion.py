"""The conversion of one file: into UTF-8 as a route reads it, and for `--to` back as a route writes it.

    file ─▶ the relay, from the legacy side ─▶ [the editor] ─▶ [the relay, to the legacy side] ─▶ output

Each relay is driven by a `_Pass`. It has no I/O, and callers say what time it is.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..charsets import UTF_8, UTF_16BE, UTF_16LE, Charset, Faults, InvalidSequence, Policy
from ..detection.declarations import IN_PLAIN_TEXT
from ..detection.relabeller import Relabeller
from ..guard.watch import Sign
from ..patterns import Cue
from ..protocols import relay_class
from ..protocols.relay import CLIENT, UPSTREAM, Client, Relay, RouteOptions, Signal
from ..protocols.streams import StreamRelay
from ..protocols.text import TextRelay
from ..stream.folds import Unfolding
from ..stream.labels import relabelling
from ..stream.options import DecodeOptions
from ..stream.stage import ABORT, END, NO_HURRY, STEP, Stage, Urgency, drain
from ..telemetry.stats import Advice, Stats
from ..texts import DetailedStats

if TYPE_CHECKING:
    from ..protocols.http.content.media import Kind

AS_TEXT = "--protocol text converts it all the same"
_OUTCOMES = {Policy.REPLACE: "replaced", Policy.ESCAPE: "escaped", Policy.TRANSLIT: "respelled or replaced"}
_UTF_16 = Cue(
    0,
    rb"""
    \0 (?: (?<=\r\0) \n\0 | \r\0\n      # a line end of Windows, in either byte order,
         | (?<=[\0\3-\6][^\0][\0\3-\6]\n\0)    # or of Unix, after an alphabet from Latin to Arabic,
         | (?<=\n\xff\xfe.\0)           # or a BOM that starts a line,
         | (?: [ -~]\0 ){7} (?<=[ A-Za-z]\0[a-z]\0) )    # or a word or two, which a table of flags is not
    """,
    re.VERBOSE | re.DOTALL,
)
_LONGEST_SIGN = 16
#: The least chance of a reading that the user is told of.
_WORTH_NAMING = 0.05
#: What UTF-16 makes of a CR LF in single bytes, as UTF-8: a code that Unicode has not assigned, or in the
#: other byte order a Malayalam letter, which counts only after the Chinese that ASCII is read as.
_NARROW_LINE_ENDS: dict[Charset | None, Cue] = {
    UTF_16LE: Cue(0xE0, "\u0a0d".encode()),
    UTF_16BE: Cue(0xE0, "\u0d0a".encode() + rb"(?<=[\xe3-\xe7].{5})"),
}


class Refused(Exception):
    """A file is not converted. The message, if there is one, is for the user."""


class Plan(NamedTuple):
    """What is to be done to each file."""

    #: The key in `RELAYS` of the relay that a file starts with.
    relay_name: str
    #: Those of a route whose client is the file.
    options: RouteOptions
    target: Charset = UTF_8
    #: What the output starts with.
    bom: bytes = b""
    #: XML that has no declaration is given one.
    adds_declaration: bool = False
    #: The options are those of a route that receives datagrams.
    is_of_datagrams: bool = False

    # The rest is learnt from a file's name and its opening.

    #: What the file is, if it is HTML or XML.
    document: "Kind | None" = None
    #: The relay was chosen by what the file holds, and not by an option.
    is_sniffed: bool = False
    #: What has shown already that none of its bytes may change.
    sign: Sign | None = None
    #: It opens as text that is not UTF-16, so any of that in it would be misread.
    refuses_utf_16: bool = False
    #: It is a calendar or a vCard, whose lines may be folded inside a character.
    unfolds: bool = False
    #: What a near spelling must not have in it.
    delimiters: str = ""


class _Pass:
    """Plays text to a relay as its client, where the proxy would have `net/connection.py`."""

    def __init__(self, plan: Plan, options: RouteOptions) -> None:
        # A file that is cut short has an exit code to say so, and needs no mark in its text.
        options = replace(options, upstream=None, without_reset=(), is_file=True)
        self.stats = DetailedStats(options.on_invalid, options.on_unencodable)
        self.stats.delimiters = plan.delimiters
        self.relay = relay_class(plan.relay_name)(options, (self.stats, Stats()), Client())
        if isinstance(self.relay, TextRelay):
            self.relay.watch.sign = plan.sign
        #: How far into the input it has come.
        self.offset = 0
        #: When held bytes will stop waiting for more, if any are held.
        self.deadline: float | None = None

    @property
    def sign(self) -> Sign | None:
        """What has shown that the input is not plain text, if anything has."""
        return self.relay.watch.sign if isinstance(self.relay, TextRelay) else None

    def convert(self, data: bytes, now: float, ending: Urgency) -> bytes:
        """All that can leave by `now`. `ending` is END or ABORT if no more input will come."""
        self.stats.received += len(data)
        pieces = []
        for start in range(0, len(data), STEP):
            pieces += [self.relay.receive(CLIENT, data[start : start + STEP], now), *self._pull(now)]
        if ending:
            self.relay.ended(CLIENT, None if ending is END else "cut short", now)
        pieces += self._pull(now)
        if isinstance(self.relay, StreamRelay):
            self.offset = self.stats.received - self.relay.streams[CLIENT].pending
        if ending:
            self.relay.closed()
        return b"".join(pieces)

    def _pull(self, now: float) -> Iterator[bytes]:
        while True:
            while isinstance(step := self.relay.pull(UPSTREAM, now), bytes):
                yield step
            self.deadline = step if isinstance(step, float) else None
            if not isinstance(step, Relay | Signal):
                # Nothing is sent back, but a relay gives way to another only once both sides were asked.
                step = self.relay.pull(CLIENT, now)
            if not isinstance(step, Relay):
                return
            self.relay = step


class Conversion:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        options = plan.options
        is_encoded = plan.target is not UTF_8
        self._reader = self._writer = None
        # Where UTF-8 is framed otherwise, as columns are counted in characters, the writer reads it itself.
        is_framed_apart = options.framing and options.framing.needs_legacy_side
        if not (is_encoded and is_framed_apart and options.decoding.charset is UTF_8):
            # Nothing comes back, and a named charset's encoder takes milliseconds to build.
            encode_back = options.encode_back and not options.decoding.charset
            self._reader = _Pass(plan, replace(options, encode_back=encode_back))
        if is_encoded:  # The file is the client again, so the legacy side is then the upstream.
            decoding = DecodeOptions(plan.target, hold=options.decoding.hold)
            back = replace(options, legacy=UPSTREAM, decoding=decoding, encode_back=True, reverse="encode")
            self._writer = _Pass(plan, back)
        self.passes = [each for each in (self._reader, self._writer) if each]
        self._unfolding = Unfolding() if plan.unfolds else None
        self._editor: Stage | None = None
        #: The editor is given this first, and makes it name the charset.
        self._declaration = b'<?xml version="1.0"?>' if plan.document and plan.adds_declaration else b""
        if plan.document:
            from .documents import editor_of

            self._editor = editor_of(plan.document, plan.target, self.passes[-1].stats)
        elif plan.relay_name == "text":  # Under `auto` the relay does this, once its guard has seen a label.
            self._editor = relabelling(Relabeller(IN_PLAIN_TEXT), plan.target)
        #: The last two reads, in which a fault is looked for once it is known, and the offset after them.
        self._recent = (b"", b"")
        self.received = 0
        #: Where the first fault of each kind is, in words.
        self._invalid_place = self._unencodable_place = ""
        #: The first charset that was a guess, and what else its text may be, in words.
        self._doubt = ""
        #: Where the text turns into UTF-16 or out of it, and what would help, in words.
        self._turn = ""

    @property
    def deadline(self) -> float | None:
        """When to call `convert` again, even if no more input has come."""
        return min((each.deadline for each in self.passes if each.deadline is not None), default=None)

    @property
    def stopped(self) -> bool:
        """Whether a fault has ended the output early."""
        return bool(self._turn) or any(each.stats.stopped for each in self.passes)

    def convert(self, data: bytes, now: float, final: bool = False) -> bytes:
        """All that can leave by `now`. It is over after `final`, or once it has `stopped`."""
        if self.plan.refuses_utf_16:
            data = self._up_to_utf_16(data)
        if data:
            self.received += len(data)
            self._recent = (self._recent[1], data)
        output = self._through_relays(data, now, NO_HURRY)
        if final or self.stopped:
            output += self._through_relays(b"", now, ABORT if self.stopped else END)
        return output

    def _through_relays(self, data: bytes, now: float, ending: Urgency) -> bytes:
        if self._unfolding:
            data = self._unfolding.feed(data, ending)
        if self._reader:
            data = self._reader.convert(data, now, ending)
            data = self._up_to_narrow_line(data)
        if self._editor:
            data = drain(self._editor, self._declaration + data, END if ending else NO_HURRY)
            self._declaration = b""
        if self._writer:
            data = self._writer.convert(data, now, ABORT if ending and self.stopped else ending)
        if invalid := self.passes[0].stats.first_invalid:
            self._invalid_place = self._invalid_place or self._place_invalid(invalid)
        if character := self.passes[-1].stats.first_unencodable:
            self._unencodable_place = self._unencodable_place or self._place_character(character)
        if self.passes[0].stats.uncertain:
            self._doubt = self._doubt or self._describe_guess()
        return data

    def _up_to_utf_16(self, data: bytes) -> bytes:
        """PowerShell's `>>` appends UTF-16 to any file. In its ASCII, the guard would see only padding."""
        before = b"".join(read[-_LONGEST_SIGN:] for read in self._recent)
        found = _UTF_16.search(before + data) if 0 in data or 0 in before else None
        if found is None:
            return data
        size = data.rfind(b"\n", 0, max(found.start() - len(before), 0)) + 1
        advice = "convert that part on its own, with --charset utf-16"
        self._turn = f"near offset {self.received + size}, where the text turns into UTF-16; {advice}"
        return data[:size]

    def _up_to_narrow_line(self, text: bytes) -> bytes:
        """The opposite: what `cmd.exe` appends to UTF-16 would be read as Chinese, with no fault."""
        cue = _NARROW_LINE_ENDS.get(self.passes[0].stats.charset)
        # A search would add half to the time of Indic text, so the first bytes of Chinese are sought first.
        may_have_one = cue and cue.mark in text and any(lead in text for lead in range(0xE3, 0xE8))
        if cue and may_have_one and self.plan.relay_name == "auto" and (found := cue.search(text)):
            self._turn = f"before offset {self.received}, where UTF-16 turns into one byte for each character"
            return text[: text.rfind(b"\n", 0, found.start()) + 1]
        return text

    # Telling the user what went wrong, and where.

    def _place_invalid(self, invalid: InvalidSequence) -> str:
        if isinstance(self.passes[0].relay, TextRelay) and not self._unfolding:
            return f"at offset {invalid.offset}"
        # Among records or folds, a decoder sees only the text, so its own offset is not the file's.
        recent = b"".join(self._recent)
        if recent.count(invalid.data) == 1:
            return f"at offset {self.received - len(recent) + recent.index(invalid.data)}"
        return f"before offset {self.received if self._unfolding else self.passes[0].offset}"

    def _place_character(self, character: str) -> str:
        """An encoder sees only text, so the character is found by decoding ever more of the last reads."""
        charset = self.passes[0].stats.charset or UTF_8
        recent = b"".join(self._recent)

        def scan(size: int) -> tuple[str, int]:
            return charset.scan(recent[:size], False, Faults(), 0)

        end = bisect_left(range(len(recent) + 1), True, key=lambda size: character in scan(size)[0])
        # In a document, an earlier one may have become a reference.
        if end > len(recent) or (self.plan.document and scan(len(recent))[0].count(character) > 1):
            return f"before offset {self.received}"
        return f"at offset {self.received - len(recent) + scan(end - 1)[1]}"

    def _describe_guess(self) -> str:
        """It names the likeliest other reading of the last reads. No language counts against UTF-8."""
        from ..detection.ranking import rank

        recent = b"".join(self._recent)
        decoding = self.plan.options.decoding
        charset = self.passes[0].stats.charset or UTF_8
        text = charset.decode(recent)
        advice = "--charset helps" if charset is UTF_8 else "--charset or --language helps"
        read_as = f"read as {charset.name}, which is a guess"
        for guess in rank(recent, decoding.candidates, languages=decoding.languages):
            if guess.confidence >= _WORTH_NAMING and guess.charset.decode(recent) != text:
                return f"{read_as}; it may be {guess.charset.name}; {advice}"
        return f"{read_as}; {advice}"

    def problems(self) -> list[str]:
        """One line for each thing that the user should know. If it has `stopped`, one of them says why."""
        lines = []
        for each in self.passes:
            stats = each.stats
            if invalid := stats.first_invalid:
                fault = f"invalid {invalid.charset} {self._invalid_place} (bytes {invalid.data.hex(' ')})"
                lines.append(f"{fault}; {_outcome(stats.on_invalid, stats.invalid)}")
                if self._writer and self.plan.options.decoding.charset is UTF_8:
                    lines[-1] += "; --to reads UTF-8, unless --charset names another or is auto"
            if character := stats.first_unencodable:
                fault = f"{self.plan.target.name} lacks U+{ord(character):04X} {character}"
                outcome = _outcome(stats.on_unencodable, stats.unencodable)
                lines.append(f"{fault} {self._unencodable_place}; {outcome}")
            if stats.uncertain and stats.charset and Advice.CHANGE not in (stats.advice or ()):
                lines.append(self._doubt)
            if stats.warnings:
                lines.append(f"{stats.last_warning}; {stats.warnings} in all")
            lines += [*(stats.advice or {}).values(), *stats.notices]
            if stats.error and each.sign:
                lines.append(refusal(each.sign, each.offset))
            elif stats.error:
                is_sniffed = self.plan.relay_name == "auto" or self.plan.is_sniffed
                advice = f"; it was read as {each.relay.name}, and {AS_TEXT}" if is_sniffed else ""
                lines.append(f"stopped near offset {each.offset}: {stats.error[1]}{advice}")
        return [*lines, f"stopped {self._turn}"] if self._turn else lines


def _outcome(policy: Policy, count: int) -> str:
    return "stopped there" if policy is Policy.CLOSE else f"{count} {_OUTCOMES[policy]} in all"


def refusal(sign: Sign, offset: int) -> str:
    return f"not plain text at offset {offset}: {sign.seen}; {advice_for(sign)}"


def advice_for(sign: Sign) -> str:
    """The guard's other remedies are options of `serve`, which would not help with a file."""
    return f"{sign.remedy}, or {AS_TEXT}" if sign.framing else AS_TEXT
