"""`--observe`: a tunnel, which shows a copy of the traffic to the route's own relay.

That relay finds charsets and faults as it always does, and what it gives out is thrown away. Where it would
refuse the connection, runs out of room or crashes, only the copy is given up.
"""

from collections.abc import Iterable
from math import inf

from ..budget import Reservation
from ..framing.fitting import OPENING, find_framing
from ..guard.watch import SYSLOG
from ..telemetry.errors import origin_of
from ..telemetry.stats import Stats
from .relay import CLIENT, NO_OUTPUT, OTHER, SIDES, Client, Dial, Relay, RouteOptions, Side, Signal, Step
from .text import TextRelay

#: The most that a copy is given of a side whose input it does not want, as when it waits for the other side.
MAX_UNWANTED = 1 << 20
#: For standard output, the copy takes up to this many steps at once, to learn whether a record has ended.
STEPS_FOR_STDOUT = 8
#: Stands beside the values of `--framing`, for a connection that has shown that it has none.
UNFRAMED = "none"
#: By side: it has answered the other's records with bytes that are none, such as an ACK.
BARE = ("bare client", "bare upstream")


class Findings:
    """What a route's observed connections have shown of their framing, the open ones too."""

    def __init__(self) -> None:
        self.observers: set[Observer] = set()
        #: What the others said at their ends.
        self._past: set[str] = set()

    def note_end(self, observer: "Observer") -> None:
        self.observers.discard(observer)
        self._past = _with_framings(self._past, [observer])

    @property
    def framings(self) -> set[str]:
        """Each thing that `Observer.framings` has said."""
        return _with_framings(self._past, self.observers)


def _with_framings(said: set[str], observers: "Iterable[Observer]") -> set[str]:
    """Once no value would do, no other connection is worth the work of trying one."""
    for observer in observers:
        if "" not in said:
            said = said | observer.framings()
    return said


class Observer(Relay):
    def __init__(self, copy: Relay, findings: Findings) -> None:
        Relay.__init__(self, copy.options, copy.stats, copy.client)
        self.name = copy.name
        self._copy: Relay | None = copy
        self._findings = findings
        findings.observers.add(self)
        #: What each side has sent while the other could not take it.
        self._kept = [b"", b""]
        #: The sides that have closed, and those that have been told of the other's close.
        self._ended: tuple[Side, ...] = ()
        self._closed: tuple[Side, ...] = ()
        self._is_cut = False
        #: How much each side has sent after that.
        self._ignored = [0, 0]
        #: The copy has work to do, and the time at which it next will without input.
        self.more = self._is_behind = copy.more
        self._alarm: float | None = None
        self._unwanted = 0
        #: The copy's last answers to `is_one_way`, once it is gone.
        self._was_one_way = (False, False)
        #: What the copy last said of the framing.
        self._hint: str | None = None
        #: Each side's first bytes, on which that is tried. Only plain text can turn out to be framed.
        self._openings = [b"", b""] if isinstance(copy, TextRelay) else []
        self._reservation = Reservation()

    # The tunnel.

    def connected(self, now: float) -> None:
        if self._copy:
            self._copy.connected(now)

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        copy = self._copy
        if self._is_behind or self._is_cut or self._kept[side]:
            self.keep(side, data, now)
            self.more = True
            return b""
        self._add_to_opening(side, data)
        if copy:
            try:
                copy.receive(side, data, now)
            except Exception as error:
                self._crash(error)
            else:
                if copy.more or self.stats[side].stopped:
                    self._fall_behind(now)
        self.more = self._is_behind or self._alarm is not None
        return data

    def keep(self, side: Side, data: bytes, now: float) -> None:
        if self._is_cut:
            self._ignored[side] += len(data)
            return
        self._kept[side] += data
        self._add_to_opening(side, data)
        if copy := self._copy:
            try:
                self._unwanted = 0 if copy.wants(side) else self._unwanted + len(data)
                copy.keep(side, data, now)
            except Exception as error:
                return self._crash(error)
            self._is_behind = True
            if self._unwanted > MAX_UNWANTED:
                self._give_up(self.stats[side], "its sender does not wait for answers as its protocol says")

    def ended(self, side: Side, error: str | None, now: float) -> None:
        self._ended += (side,)
        self._is_cut |= error is not None
        if self._copy:
            self._copy.ended(side, error, now)
            self._is_behind = True

    def wants(self, side: Side) -> bool:
        """It waits while the copy works, but never for what the copy is waiting for."""
        return self._is_cut or not (self._kept[side] or self._is_behind)

    def pull(self, side: Side, now: float) -> Step:
        sender = OTHER[side]
        if data := self._kept[sender]:
            self._kept[sender] = b""
            return data
        if self._is_behind or now >= (self._alarm or inf):
            self._step(now)
            if self._is_behind:
                return NO_OUTPUT
        if self._is_cut:
            return Signal.RESET
        if sender in self._ended and side not in self._closed:
            self._closed += (side,)
            self.more = bool(self._alarm or self._kept[side]) or len(self._ended) > len(self._closed)
            return Signal.CLOSE
        return self._alarm

    def pending(self, side: Side) -> int:
        return len(self._kept[side]) + self._ignored[side]

    # What only the copy can know.

    @property
    def gives_whole_records(self) -> bool:  # type: ignore[override]
        copy = self._copy
        if copy is None or self._is_behind or copy.pending(CLIENT):
            return False
        return copy.gives_whole_records

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        copy = self._copy
        return copy.is_one_way(has_silent_upstream) if copy else self._was_one_way[has_silent_upstream]

    @property
    def log_sender(self) -> Side:
        return self._copy.log_sender if self._copy else CLIENT

    def count_records(self, data: bytes) -> int:
        return self._copy.count_records(data) if self._copy else 0

    def is_at_rest(self) -> bool:
        copy = self._copy
        if copy is None or self._is_behind or self._is_cut or any(self._kept):
            return False
        return copy.is_at_rest() or (copy.gives_way_at() is not None and not self._ended)

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        """If the route is no longer observed, the copy takes over where it holds nothing back."""
        copy = self._copy
        if copy is None or self._ended:
            return True
        if not options.is_observed:
            is_busy = self._is_behind or any(self._kept) or any(map(copy.pending, SIDES))
            if is_busy or not (copy.is_at_rest() or copy.is_one_way(has_silent_upstream=True)):
                return False
        return copy.reconfigure(options, client, silence, speaker)

    def successor(self) -> Relay:
        """The relay that is to have the next packet."""
        copy = self._copy
        if copy is None or copy.options.is_observed:
            return self
        self._findings.observers.discard(self)
        self._drop_openings()
        return copy

    def framings(self) -> set[str]:
        """What the connection says of `--framing`, which is "" if no value would do, and of bare sides."""
        hint = self._ask_framing(self._copy) if self._copy else self._hint
        if hint is None or hint in ("", UNFRAMED, SYSLOG, *BARE):
            return set() if hint is None else {hint}
        if not self._openings:  # They were dropped, so the hint cannot be tried.
            return set()
        framing, fits = find_framing(hint, self._openings, self._is_cut)
        return {framing, *(BARE[side] for side, does in enumerate(fits) if not does)}

    def _add_to_opening(self, side: Side, data: bytes) -> None:
        if self._openings and (room := OPENING - len(self._openings[side])):
            self._openings[side] += data[:room]
            self._reservation.resize(sum(map(len, self._openings)))  # So little is never refused.

    def _drop_openings(self) -> None:
        self._openings = []
        self._reservation.resize(0)

    def _ask_framing(self, copy: Relay, is_refused: bool = False) -> str | None:
        if self.options.framing:
            has_record = [self.stats[side].received > copy.pending(side) for side in SIDES]
            bare = [side for side in SIDES if copy.pending(side) and not has_record[side]]
            return BARE[bare[0]] if bare and any(has_record) else None
        if isinstance(copy, TextRelay):
            if (sign := copy.watch.sign) and (sign.framing or is_refused):
                return sign.framing
            if copy.may_be_framed:
                return None
        return UNFRAMED if self.stats[0].received or self.stats[1].received else None

    # Driving the copy, and letting it go.

    def shed(self) -> bool:
        holds_any = self._copy is not None or any(self._openings)
        self._drop_openings()
        if self._copy:
            self._give_up(self.stats[CLIENT], "it held the most when the buffers reached --memory-limit")
        return holds_any

    def closed(self) -> None:
        self._let_go()
        self._findings.note_end(self)
        self._drop_openings()

    def _let_go(self, is_refused: bool = False) -> None:
        copy = self._copy
        if copy is None:
            return
        self._was_one_way = (copy.is_one_way(False), copy.is_one_way(True))
        self._hint = self._ask_framing(copy, is_refused)
        copy.closed()
        self._copy = self._alarm = None
        self._is_behind = False

    def _fall_behind(self, now: float) -> None:
        self._is_behind = True
        # A copy that has stopped is let go before its fault can pass for the connection's.
        steps = 1 if self.stats[0].stopped or self.stats[1].stopped else 0
        if self.options.upstream is None:
            steps = STEPS_FOR_STDOUT
        for _ in range(steps):
            if self._is_behind:
                self._step(now)

    def _step(self, now: float) -> None:
        """Take one step of the copy for each side."""
        copy = self._copy
        assert copy
        self._is_behind = False
        self._alarm = None
        for side in SIDES:
            try:
                step = copy.pull(side, now)
            except Exception as error:
                return self._crash(error)
            if isinstance(step, float):
                self._alarm = min(step, self._alarm or step)
            elif step is Signal.CLOSE:
                self._is_behind |= copy.more
            elif step is not None and step is not Signal.RESET:
                self._is_behind = True
                if isinstance(step, Dial):
                    copy.connected(now)
                elif not isinstance(step, (bytes, Signal)):
                    self._copy = copy = step
                    self.name = step.name
                    self._drop_openings()
            if self._is_cut:  # The failure is the connection's own, and the copy only finishes what it holds.
                continue
            for stats in self.stats:
                if stats.stopped or stats.error:
                    # Unlike HTTP's relay, a tunnel passes a close on. What the other side then cuts short,
                    # such as the answer to a cancelled request, is no fault that converting would meet.
                    is_real = stats.stopped or self.name != "http" or len(self._ended) < len(SIDES)
                    return self._give_up(stats, stats.stop_cause()[1] if is_real else None)
            if step is Signal.RESET:
                self.stats[CLIENT].inform("observing stops here, where a converting route would close")
                return self._let_go()

    def _crash(self, error: Exception) -> None:
        self._give_up(self.stats[CLIENT], f"an internal error at {origin_of(error)}")

    def _give_up(self, stats: Stats, cause: str | None) -> None:
        if not self._is_cut:
            for each in self.stats:
                each.error = None
                each.stopped = False
        if cause:
            stats.warn(f"observing stops for this connection, which a converting route would end: {cause}")
        self._let_go(is_refused=True)
