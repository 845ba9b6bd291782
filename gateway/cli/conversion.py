"""The conversion of one file: into UTF-8 as a route reads it, and for `--to` back as a route writes it.

    file ─▶ the relay, from the legacy side ─▶ [the editor] ─▶ [the relay, to the legacy side] ─▶ output

It has no I/O, and callers say what time it is.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..charsets import UTF_8, Charset, Faults, InvalidSequence, Policy, Unicode
from ..detection.prior import STREAM
from ..guard.watch import Sign
from ..patterns import Cue
from ..protocols.relay import RouteOptions
from ..protocols.text import TextRelay
from ..stream.labels import SelfLabelled
from ..stream.stage import ABORT, END, NO_HURRY, Stage, Untouched, Urgency, drain
from .replay import Replay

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


@dataclass(frozen=True)
class Plan:
    """What is to be done to each file."""

    #: The key in `RELAYS` of the relay that a file starts with.
    relay_name: str
    reading: RouteOptions
    #: None if UTF-8 is wanted.
    writing: RouteOptions | None = None
    #: What the output starts with.
    bom: bytes = b""

    # The rest is learnt from a file's name and its opening.

    #: What the file is, if it is HTML or XML.
    document: "Kind | None" = None
    #: The relay was chosen by what the file holds, and not by an option.
    is_sniffed: bool = False
    #: What has shown already that none of its bytes may change.
    sign: Sign | None = None
    #: It opens as text that is not UTF-16, so any of that in it would be misread.
    refuses_utf_16: bool = False
    #: What a near spelling must not have in it.
    delimiters: str = ""

    @property
    def target(self) -> Charset:
        return (self.writing and self.writing.decoding.charset) or UTF_8


class Conversion:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._replays = []
        self._reader = self._writer = None
        has_columns = str(plan.reading.framing).startswith("fixed:")
        # Columns of UTF-8 are counted in characters, as on a route's UTF-8 side, so the writer reads those.
        if not (has_columns and plan.writing and plan.reading.decoding.charset is UTF_8):
            self._reader = Replay(plan.reading, plan.relay_name, plan.sign)
            self._replays.append(self._reader)
        if plan.writing:
            self._writer = Replay(plan.writing, plan.relay_name, plan.sign)
            self._writer.stats.delimiters = plan.delimiters
            self._replays.append(self._writer)
        self._editor: Stage | None = None
        if plan.document:
            from .documents import editor_of

            self._editor = editor_of(plan.document, plan.target, self._replays[-1].stats)
        elif plan.relay_name == "text":  # Under `auto` the relay does this, once its guard has seen a label.
            self._editor = SelfLabelled(Untouched(), plan.target, None)
        #: The last two reads, in which a fault is looked for once it is known, and the offset after them.
        self._recent = (b"", b"")
        self._received = 0
        #: Where the first fault of each kind is, in words.
        self._invalid_place = self._unencodable_place = self._utf_16_place = ""

    @property
    def deadline(self) -> float | None:
        """When to call `convert` again, even if no more input has come."""
        return min((replay.deadline for replay in self._replays if replay.deadline is not None), default=None)

    @property
    def stopped(self) -> bool:
        """Whether a fault has ended the output early."""
        return bool(self._utf_16_place) or any(replay.stats.stopped for replay in self._replays)

    @property
    def guess(self) -> Charset | None:
        """The charset that it has read, if that may well be wrong. UTF-8 that stays so comes to no harm."""
        stats = self._replays[0].stats
        # A wide charset is chosen by the opening alone, and the host pages differ in a few signs or a script.
        is_host_page = any(not (each.keeps_ascii or isinstance(each, Unicode)) for each in stats.detected)
        is_kept = stats.charset is UTF_8 and self._writer is None and len(stats.detected) < 2
        return stats.charset if (stats.uncertain and not is_kept) or is_host_page else None

    @property
    def detected(self) -> Charset | None:
        """The last charset other than UTF-8 that it found, if the file is plain text and none was named."""
        first = self._replays[0]
        decoding = self.plan.reading.decoding
        is_one_text = isinstance(first.relay, TextRelay) and decoding.scope is STREAM
        if decoding.charset or not is_one_text:
            return None
        found = (first.stats.charset, *reversed(first.stats.detected))
        return next((each for each in found if each is not UTF_8), None)

    @property
    def marked(self) -> Replay | None:
        """The replay whose `sign` shows that the file is not plain text, if there is one."""
        return next((replay for replay in self._replays if replay.sign), None)

    def convert(self, data: bytes, now: float, final: bool = False) -> bytes:
        """All that can leave by `now`. It is over after `final`, or once it has `stopped`."""
        if self.plan.refuses_utf_16:
            data = self._up_to_utf_16(data)
        if data:
            self._received += len(data)
            self._recent = (self._recent[1], data)
        output = self._through_relays(data, now, NO_HURRY)
        if final or self.stopped:
            output += self._through_relays(b"", now, ABORT if self.stopped else END)
        return output

    def _through_relays(self, data: bytes, now: float, ending: Urgency) -> bytes:
        if self._reader:
            data = self._reader.convert(data, now, ending)
        if self._editor:
            data = drain(self._editor, data, END if ending else NO_HURRY)
        if self._writer:
            data = self._writer.convert(data, now, ABORT if ending and self.stopped else ending)
        first = self._replays[0]
        if first.stats.first_invalid and not self._invalid_place:
            self._invalid_place = self._place_invalid(first, first.stats.first_invalid)
        if self._writer and self._writer.stats.first_unencodable and not self._unencodable_place:
            self._unencodable_place = self._place_character(self._writer.stats.first_unencodable)
        return data

    def _up_to_utf_16(self, data: bytes) -> bytes:
        """PowerShell's `>>` appends UTF-16 to any file. In its ASCII, the guard would see only padding."""
        before = b"".join(read[-_LONGEST_SIGN:] for read in self._recent)
        found = _UTF_16.search(before + data) if 0 in data or 0 in before else None
        if found is None:
            return data
        size = data.rfind(b"\n", 0, max(found.start() - len(before), 0)) + 1
        self._utf_16_place = f"near offset {self._received + size}"
        return data[:size]

    # Telling the user what went wrong, and where.

    def _place_invalid(self, replay: Replay, invalid: InvalidSequence) -> str:
        if isinstance(replay.relay, TextRelay):
            return f"at offset {invalid.offset}"
        # Among records, a decoder sees only their text, so its own offset is not the file's.
        recent = b"".join(self._recent)
        if recent.count(invalid.data) == 1:
            return f"at offset {self._received - len(recent) + recent.index(invalid.data)}"
        return f"before offset {replay.offset}"

    def _place_character(self, character: str) -> str:
        """An encoder sees only text, so the character is found by decoding ever more of the last reads."""
        charset = self._replays[0].stats.charset or UTF_8
        recent = b"".join(self._recent)

        def scan(size: int) -> tuple[str, int]:
            return charset.scan(recent[:size], False, Faults(), 0)

        end = bisect_left(range(len(recent) + 1), True, key=lambda size: character in scan(size)[0])
        # In a document, an earlier one may have become a reference.
        if end > len(recent) or (self.plan.document and scan(len(recent))[0].count(character) > 1):
            return f"before offset {self._received}"
        return f"at offset {self._received - len(recent) + scan(end - 1)[1]}"

    def problems(self) -> list[str]:
        """One line for each thing that the user should know. If it has `stopped`, one of them says why."""
        lines = []
        for replay in self._replays:
            stats = replay.stats
            if invalid := stats.first_invalid:
                fault = f"invalid {invalid.charset} {self._invalid_place} (bytes {invalid.data.hex(' ')})"
                lines.append(f"{fault}; {_outcome(stats.on_invalid, stats.invalid)}")
            if character := stats.first_unencodable:
                fault = f"{self.plan.target.name} lacks U+{ord(character):04X} {character}"
                outcome = _outcome(stats.on_unencodable, stats.unencodable)
                lines.append(f"{fault} {self._unencodable_place}; {outcome}")
            if stats.uncertain and stats.charset:
                lines.append(f"read as {stats.charset.name}, which is a guess; --charset or --language helps")
            if stats.warnings:
                lines.append(f"{stats.last_warning}; {stats.warnings} in all")
            lines += [*(stats.advice or {}).values(), *stats.notices]
            if stats.error and replay.sign:
                lines.append(refusal(replay.sign, replay.offset))
            elif stats.error:
                is_sniffed = self.plan.relay_name == "auto" or self.plan.is_sniffed
                advice = f"; it was read as {replay.relay.name}, and {AS_TEXT}" if is_sniffed else ""
                lines.append(f"stopped near offset {replay.offset}: {stats.error[1]}{advice}")
        if self._utf_16_place:
            advice = "convert that part on its own, with --charset utf-16"
            lines.append(f"stopped {self._utf_16_place}, where the text turns into UTF-16; {advice}")
        return lines


def _outcome(policy: Policy, count: int) -> str:
    return "stopped there" if policy is Policy.CLOSE else f"{count} {_OUTCOMES[policy]} in all"


def refusal(sign: Sign, offset: int) -> str:
    return f"not plain text at offset {offset}: {sign.seen}; {advice_for(sign)}"


def advice_for(sign: Sign) -> str:
    """The guard's other remedies are options of `serve`, which would not help with a file."""
    return f"{sign.remedy}, or {AS_TEXT}" if sign.framing else AS_TEXT
