"""The conversion of one file: into UTF-8 as a route reads it, and for `--to` back as a route writes it.

    file ─▶ the relay, from the legacy side ─▶ [Declarations] ─▶ [the relay, to the legacy side] ─▶ output

It has no I/O, and callers say what time it is.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..charsets import UTF_8, Charset, Faults, InvalidSequence, Policy
from ..guard.watch import Sign
from ..protocols import relay_class
from ..protocols.relay import CLIENT, UPSTREAM, Relay, RouteOptions
from .replay import Replay

if TYPE_CHECKING:
    from ..protocols.http.content.media import Kind

#: The most that a relay takes at once.
READ_SIZE = 1 << 16
_AS_TEXT = "--protocol text converts it all the same"


@dataclass(frozen=True)
class Plan:
    """What is to be done to each file."""

    #: The key in `RELAYS` of the relay that a file starts with.
    relay_name: str
    #: None if the file is in the form that `writing` takes already.
    reading: RouteOptions | None
    #: None if UTF-8 is wanted.
    writing: RouteOptions | None = None
    #: What the file is, if it is of a kind that states its charset.
    document: "Kind | None" = None
    #: The relay was chosen by what the file holds, and not by an option.
    is_sniffed: bool = False
    #: What the file's opening has shown already: that none of its bytes may change.
    sign: Sign | None = None

    @property
    def relay(self) -> type[Relay]:
        return relay_class(self.relay_name)

    @property
    def options(self) -> RouteOptions:
        """Those of the first relay that a file goes through."""
        first = self.reading or self.writing
        assert first
        return first

    @property
    def target(self) -> Charset:
        return (self.writing and self.writing.decoding.charset) or UTF_8


class Conversion:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._reader = Replay(plan.reading, CLIENT, plan.relay, plan.sign) if plan.reading else None
        self._declarations = None
        if plan.document:
            from .documents import Declarations

            self._declarations = Declarations(plan.document, plan.target)
        #: It is opened at the first text, since the reader has chosen the protocol by then.
        self._writer: Replay | None = None
        self._received = 0
        #: The last two reads, in which a fault is looked for once it is known.
        self._recent = (b"", b"")
        #: Where the first fault of each kind is, in words.
        self._invalid_place = ""
        self._unencodable_place = ""

    @property
    def _replays(self) -> list[Replay]:
        return [replay for replay in (self._reader, self._writer) if replay]

    @property
    def deadline(self) -> float | None:
        """When to call `convert` again, even if no more input has come."""
        return min((replay.deadline for replay in self._replays if replay.deadline is not None), default=None)

    @property
    def stopped(self) -> bool:
        """Whether a fault has ended the output early."""
        return any(replay.stats.stopped for replay in self._replays)

    @property
    def sign(self) -> Sign | None:
        """What has shown that the file is not plain text, if anything has."""
        return next((replay.sign for replay in self._replays if replay.sign), None)

    @property
    def refused_at(self) -> int | None:
        """The offset of the byte that `sign` has kept from being changed, if there has been one."""
        return next((replay.offset for replay in self._replays if replay.sign and replay.stats.error), None)

    def convert(self, data: bytes, now: float) -> bytes:
        """Take up to READ_SIZE bytes. With none, it gives out what has waited long enough by `now`."""
        if data:
            self._received += len(data)
            self._recent = (self._recent[1], data)
        text = self._reader.convert(data, now) if self._reader else data
        return self._write(text, now, final=False)

    def end(self, now: float) -> bytes:
        """The rest of the output, once the input is over or the conversion has `stopped`."""
        is_complete = not self.stopped
        output = self._write(self._reader.end(now, is_complete) if self._reader else b"", now, final=True)
        if self._writer:
            output += self._writer.end(now, not self.stopped)
            self._place_faults()
        return output

    def close(self) -> None:
        for replay in self._replays:
            replay.relay.closed()

    def _write(self, text: bytes, now: float, final: bool) -> bytes:
        if self._declarations:
            text = self._declarations.rewrite(text, final)
        if text and self._plan.writing and self._writer is None:
            kind = type(self._reader.relay) if self._reader else self._plan.relay
            self._writer = Replay(self._plan.writing, UPSTREAM, kind, self._plan.sign)
        if self._writer:
            starts = range(0, max(len(text), 1), READ_SIZE)
            text = b"".join([self._writer.convert(text[at : at + READ_SIZE], now) for at in starts])
        self._place_faults()
        return text

    # Telling the user what went wrong, and where.

    def _place_faults(self) -> None:
        first = self._reader or self._writer
        if first and first.stats.first_invalid and not self._invalid_place:
            self._invalid_place = self._place_invalid(first, first.stats.first_invalid)
        if self._writer and self._writer.stats.first_unencodable and not self._unencodable_place:
            self._unencodable_place = self._place_character(self._writer.stats.first_unencodable)

    def _place_invalid(self, replay: Replay, invalid: InvalidSequence) -> str:
        if replay.is_plain:
            return f"at offset {invalid.offset}"
        # Among records, a decoder sees only their text, so its own offset is not the file's.
        recent = b"".join(self._recent)
        start = self._received - len(recent)
        if recent.count(invalid.data) == 1:
            return f"at offset {start + recent.index(invalid.data)}"
        return f"before offset {replay.offset}"

    def _place_character(self, character: str) -> str:
        """An encoder sees only text, so the character is found by decoding ever more of the last reads."""
        charset = (self._reader and self._reader.stats.charset) or UTF_8
        recent = b"".join(self._recent)

        def scan(size: int) -> tuple[str, int]:
            return charset.scan(recent[:size], False, Faults(), 0)

        end = bisect_left(range(len(recent) + 1), True, key=lambda size: character in scan(size)[0])
        if end > len(recent):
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
                fault = f"{self._plan.target.name} lacks U+{ord(character):04X} {character}"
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
                is_sniffed = self._plan.relay_name == "auto" or self._plan.is_sniffed
                advice = f"; it was read as {replay.relay.name}, and {_AS_TEXT}" if is_sniffed else ""
                lines.append(f"stopped near offset {replay.offset}: {stats.error[1]}{advice}")
        return lines


def _outcome(policy: Policy, count: int) -> str:
    return "stopped there" if policy is Policy.CLOSE else f"{count} {policy}d in all"


def refusal(sign: Sign, offset: int) -> str:
    return f"not plain text at offset {offset}: {sign.seen}; {advice_for(sign)}"


def advice_for(sign: Sign) -> str:
    """The guard's other remedies are options of `serve`, which would not help with a file."""
    return f"{sign.remedy}, or {_AS_TEXT}" if sign.framing else _AS_TEXT
