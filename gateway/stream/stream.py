"""One direction of a connection, a body or a file: its buffer, its hold, and the stage that converts it.

    send(stream.receive(data, now))     # For the usual packet this is all.
    while stream.more:
        send(stream.step(now))
    # If `stream.deadline` is a time, call `step` again then.

It has no I/O, and callers say what time it is. After a fault that stops the stream, such as an invalid byte
under `--on-invalid close`, it gives out what came before the fault, and its stats say why it is done.
"""

from dataclasses import dataclass
from math import inf

from ..charsets import Charset
from ..guard.scanner import Scanner
from ..telemetry.stats import Stats
from .hold import Hold
from .stage import ABORT, END, NO_HURRY, STEP, Stage, Urgency


@dataclass(slots=True, eq=False, repr=False)
class Stream:
    """A stage, with the clock that says how urgent its held bytes are."""

    stage: Stage
    _stats: Stats
    #: The value of `--hold`.
    _silence: float
    #: The guard, which is shown each byte first. Only a `TextStream` has one.
    scanner: Scanner | None = None
    #: It holds nothing, and has nothing to do.
    is_idle: bool = True
    #: It has work left that needs no more input.
    more: bool = False
    #: When what it holds will stop waiting for more.
    deadline: float | None = None
    #: What the stage has not been given yet.
    _input: bytes = b""
    _hold: Hold | None = None
    _urgency: Urgency = NO_HURRY
    #: END or ABORT, once the input is over.
    _ending: Urgency = NO_HURRY
    #: How much has come after that.
    ignored: int = 0
    #: The hold's count of the input, when the latest of that came, and the latest byte of output.
    _received: int = 0
    _heard: float = 0.0
    _last_byte: int = 0

    def receive(self, data: bytes, now: float) -> bytes:
        """Take input, and return what one bounded step makes of it."""
        if now - self._heard > self._silence:
            self.stage.note_pause()
        self._heard = now
        if not self.is_idle:
            self.keep(data)
        elif self.scanner is None or self.scanner.scan(data):
            stage = self.stage
            output = stage.feed(data)
            if stage.more or stage.held:
                self._received += len(data)
                return self._conclude(output, now)
            if output:
                self._last_byte = output[-1]
            return output
        else:
            self._add(data)
        return self.step(now)

    def note_arrival(self, now: float) -> None:
        """For input that comes from its sender to `keep`. `receive` does the same without a call."""
        if now - self._heard > self._silence:
            self.stage.note_pause()
        self._heard = now

    def keep(self, data: bytes) -> None:
        """Take input, and leave the work to `step`."""
        if self._ending:
            self.ignored += len(data)
            return
        if self.scanner:
            self.scanner.scan(data)
        self._add(data)

    def end(self) -> None:
        """The input is complete. Half a character at its end is a fault."""
        self._finish(END)

    def abort(self) -> None:
        """The input was cut short. What has arrived is still given out, less half a character."""
        self._finish(ABORT)

    @property
    def is_done(self) -> bool:
        """Whether all that came before `end`, `abort` or a fault has been given out."""
        return bool(self._ending) and not self.more

    @property
    def reply_charset(self) -> Charset | None:
        return self.stage.reply_charset

    @property
    def pending(self) -> int:
        """How many bytes of input it has given nothing for yet."""
        return len(self._input) + self.stage.pending

    @property
    def is_empty(self) -> bool:
        """Whether all that it has taken has left, and its input is not over."""
        return self.is_idle and not self.pending

    def note_waited(self, since: float) -> None:
        """What has been received so far had already waited elsewhere, and that counts towards its limits."""
        if self._received:
            self._hold = Hold(self._silence)
            self._hold.update(self._received, self._received, since)
            self.more = True

    def is_due(self, now: float) -> bool:
        """Whether a step has something to do."""
        return self.more or now >= (self.deadline or inf)

    def step(self, now: float) -> bytes:
        """Work for a few milliseconds at most, and return what is ready."""
        if self._stats.stopped:
            self._ending = ABORT
        if self._ending:
            self._urgency = self._ending
        elif self._hold and not self.more:
            self._urgency, _ = self._hold.due(now)
        return self._conclude(self._advance(self._urgency), now)

    def drain(self, data: bytes, now: float) -> bytes:
        """All that can leave by `now`, for a caller that has no neighbours to take turns with."""
        pieces = []
        for start in range(0, len(data) or 1, STEP):
            if data:
                pieces.append(self.receive(data[start : start + STEP], now))
            while self.is_due(now):
                pieces.append(self.step(now))
        return b"".join(pieces)

    def _add(self, data: bytes) -> None:
        self._input += data
        self._received += len(data)
        self._urgency = NO_HURRY
        self.is_idle = False
        self.more = True

    def _finish(self, ending: Urgency) -> None:
        if not self._ending:
            self._ending = ending
            self.is_idle = False
            self.more = True

    def _advance(self, urgency: Urgency) -> bytes:
        data = self._input
        self._input = b""
        return self.stage.feed(data, urgency)

    def _count_held(self) -> int:
        return self.stage.held

    def _conclude(self, output: bytes, now: float) -> bytes:
        """Work out what is left after a step, and how long it may wait."""
        self.more = self.stage.more or (self._stats.stopped and self._urgency is not ABORT)
        self.deadline = None
        held = 0 if self.more or self._ending else self._count_held()
        if held:
            hold = self._hold = self._hold or Hold(self._silence)
            hold.update(self._received, held, now)
            urgency, self.deadline = hold.due(now)
            self.more = urgency > self._urgency
            self._urgency = urgency
        elif not self.more:
            self._hold = None
            self._urgency = self._ending
        self.is_idle = not (self.more or held or self._ending)
        return output
