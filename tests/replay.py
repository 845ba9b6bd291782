"""Plays a dialogue to a relay as the socket layer would, under a fake clock and at any splits.

A script is a list of `(side, event)`, where an event is bytes, `CLOSE` or `RESET`, and of numbers,
which are seconds of silence.
"""

from dataclasses import replace

from hypothesis import strategies as st

from gateway.charsets import lookup
from gateway.detection.prior import Scope
from gateway.protocols.relay import CLIENT, SIDES, UPSTREAM, Client, Dial, Relay, RouteOptions, Signal
from gateway.protocols.sites import Sites
from gateway.stream.options import DecodeOptions
from gateway.telemetry.stats import Stats

CLOSE, RESET, HANG_UP = Signal.CLOSE, Signal.RESET, Signal.HANG_UP
MAX_READ = 1 << 16

#: Packet sizes, used in a cycle.
packet_sizes = st.lists(st.integers(1, 9) | st.integers(1, 400), min_size=1, max_size=8)


def split(data, sizes):
    pieces, at = [], 0
    while at < len(data):
        size = sizes[len(pieces) % len(sizes)]
        pieces.append(data[at : at + size])
        at += size
    return pieces


def plan(client=None, upstream=None, *, encode_back=None, hold=0.25, repair=None, **options):
    """The plan for a label, "auto" or a comma list on one side, with the command line's defaults."""
    label = client or upstream or "auto"
    charset = lookup(label)
    candidates = tuple(map(lookup, label.split(","))) if "," in label else None
    return RouteOptions(
        legacy=CLIENT if client else UPSTREAM if upstream else None,
        decoding=DecodeOptions(
            charset, candidates, Scope.LINE if options.get("detect") == "line" else Scope.STREAM, hold, repair
        ),
        encode_back=charset is not None if encode_back is None else encode_back,
        **options,
    )


class Dialogue:
    """`events[side]` is what that side got: bytes (joined where they adjoin) and signals, in order."""

    def __init__(self, kind, plan, client=None):
        self.stats = tuple(Stats(plan.on_invalid, plan.on_unencodable) for _ in SIDES)
        self.relay = kind(plan, self.stats, client or Client("127.0.0.1"))
        self.now = 1000.0
        self.events = ([], [])
        #: Sides that read nothing for now, and so are not pulled for.
        self.blocked = set()
        self._queued = ([], [])
        self._alarms = [None, None]
        self._pushes = 0
        #: How many steps have been taken, and after which of them the connection has to wait for a turn.
        self.steps = 0
        self._last_step = None
        #: Each dial that the relay has asked for. It succeeds at once.
        self.dials = []
        self._has_upstream = False
        if dial := self.relay.start():
            self._dial(dial)
        self.settle()

    def got(self, side):
        return b"".join(event for event in self.events[side] if not isinstance(event, Signal))

    def ending(self, side):
        """The last thing that happened to `side`, if that is a signal."""
        last = self.events[side][-1] if self.events[side] else None
        return last if isinstance(last, Signal) else None

    def unread(self, side):
        """How many bytes from `side` the relay has not wanted yet."""
        return sum(len(event) for event in self._queued[side] if isinstance(event, bytes))

    def send(self, side, event, sizes=(MAX_READ,)):
        self._queued[side].extend([event] if isinstance(event, Signal) else split(event, sizes))
        self.settle()

    def wait(self, seconds):
        end = self.now + seconds
        while (alarm := min((a for a in self._alarms if a is not None), default=end + 1)) <= end:
            self.now = alarm
            self.settle()
        self.now = end

    def play(self, script, sizes=(MAX_READ,)):
        for line in script:
            if isinstance(line, tuple):
                self.send(*line, sizes)
            else:
                self.wait(line)
        return self

    def play_behind_a_crowd(self, script, steps):
        """After so many more steps the connection gets no turn, until all of the script has arrived."""
        self._last_step = self.steps + steps
        self.play(script)
        self._last_step = None
        self.settle()
        return self

    def settle(self):
        self._may_pull = True
        while True:
            while self._may_pull and self._pull(UPSTREAM) | self._pull(CLIENT):
                pass
            if self._may_pull:
                assert not self._pull(UPSTREAM) | self._pull(CLIENT), "it waits, though it has work to do"
            if not (self._push(CLIENT) or self._push(UPSTREAM)):
                return

    def _push(self, side):
        if not self._queued[side] or self.ending(side) in (RESET, HANG_UP) or not self.relay.wants(side):
            return False
        event = self._queued[side].pop(0)
        self._pushes += 1
        self._may_pull = True
        if isinstance(event, bytes):
            target = 1 - side
            # The driver keeps a packet for later if its target is blocked, or if it is not its turn.
            if self._pushes % 3 and self._may_take(target):
                self._deliver(target, self.relay.receive(side, event, self.now))
                self._may_pull = self.relay.more or self.stats[side].stopped
            else:
                self.relay.keep(side, event, self.now)
        else:
            self.relay.ended(side, None if event is CLOSE else "connection reset", self.now)
        return True

    def _pull(self, side):
        events, self._alarms[side] = self.events[side], None
        if not self._may_take(side):
            return False
        step = self.relay.pull(side, self.now)
        if step is None or isinstance(step, float):
            assert step is None or step > self.now, "a time that has passed would spin the loop"
            self._alarms[side] = step
            return False
        self.steps += 1
        if isinstance(step, Relay):
            self.relay = step
        elif isinstance(step, Dial):
            assert side is UPSTREAM
            self._dial(step)
        elif isinstance(step, Signal):
            if step is not self.ending(side):
                events.append(step)
            if step is HANG_UP:
                self._has_upstream = False
                self._queued[side].clear()
        else:
            self._deliver(side, step)
        return True

    def _may_take(self, side):
        return not (side in self.blocked or self.ending(side) is RESET or self.steps == self._last_step)

    def _dial(self, dial):
        assert not self._has_upstream, "a dial while there is an upstream"
        self._has_upstream = True
        self.dials.append(dial)
        self.relay.connected(self.now)

    def _deliver(self, side, data):
        if data:
            assert side == CLIENT or self._has_upstream, "bytes for an upstream that was not dialled"
            assert self.ending(side) is not CLOSE, "bytes after the half-close"
            if self.ending(side) is HANG_UP:
                self._queued[side].clear()
            if not self.events[side] or self.ending(side):
                self.events[side].append(bytearray())
            self.events[side][-1] += data


def replay(kind, plan, script, sizes=(3, 1, 7), view=lambda dialogue: dialogue.events):
    """Play `script` at several splits, and with its close on the heels of its last packet.

    `view` of each must be the same. None knows what another has learnt of a site.
    """

    def fresh():
        return Dialogue(kind, replace(plan, sites=Sites()))

    whole = fresh().play(script)
    # A small packet before a large one meets rules that neither kind meets alone.
    for packets in ((1,), sizes, (sizes[0], MAX_READ)):
        assert view(fresh().play(script, packets)) == view(whole)
    match script:
        case [*earlier, (sender, bytes()) as packet, (closer, Signal.CLOSE) as close] if closer == sender:
            at_once = fresh().play(earlier).play_behind_a_crowd([packet, close], 0)
            assert view(at_once) == view(whole)
    # A hold that ends late may change the output, so this one is only checked for a wait that would hang.
    fresh().play_behind_a_crowd(script, sum(sizes) % (whole.steps + 1))
    return whole
