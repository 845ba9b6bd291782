"""Plays a file to a relay as if a client had sent it, and collects what the upstream would get.

    replay = Replay(route.options, route.relay_name)
    replay.convert(b"0002\\xd6\\xd0", now, END)    # "0003中".encode()

It stands where `net/connection.py` stands in the proxy. It has no I/O, and callers say what time it is.
"""

from dataclasses import replace

from ..guard.watch import Sign
from ..protocols import relay_class
from ..protocols.relay import CLIENT, UPSTREAM, Client, Relay, RouteOptions, Signal
from ..protocols.streams import StreamRelay
from ..protocols.text import TextRelay
from ..stream.stage import END, NO_HURRY, STEP, Urgency
from ..telemetry.stats import Stats
from ..texts import DetailedStats


class Replay:
    def __init__(self, options: RouteOptions, relay_name: str, sign: Sign | None = None) -> None:
        # A file that is cut short has an exit code to say so, and needs no mark in its text.
        options = replace(options, upstream=None, without_reset=(), is_file=True)
        if options.legacy is CLIENT and options.decoding.charset:
            # Nothing comes back, and an encoder takes milliseconds to build.
            options = replace(options, encode_back=False)
        self.stats = DetailedStats(options.on_invalid, options.on_unencodable)
        self.relay = relay_class(relay_name)(options, (self.stats, Stats()), Client())
        if isinstance(self.relay, TextRelay):
            self.relay.watch.sign = sign
        #: How far into the input the conversion has come.
        self.offset = 0
        #: When held bytes will stop waiting for more, if any are held.
        self.deadline: float | None = None

    @property
    def sign(self) -> Sign | None:
        """What has shown that the input is not plain text, if anything has."""
        return self.relay.watch.sign if isinstance(self.relay, TextRelay) else None

    def convert(self, data: bytes, now: float, ending: Urgency = NO_HURRY) -> bytes:
        """All that can leave by `now`. `ending` is END or ABORT if no more input will come."""
        pieces = []
        for start in range(0, len(data), STEP):
            piece = data[start : start + STEP]
            self.stats.received += len(piece)
            pieces += [self.relay.receive(CLIENT, piece, now), *self._pull(now)]
        if ending:
            self.relay.ended(CLIENT, None if ending is END else "cut short", now)
        pieces += self._pull(now)
        if isinstance(self.relay, StreamRelay):
            self.offset = self.stats.received - self.relay.streams[CLIENT].pending
        if ending:
            self.relay.closed()
        return b"".join(pieces)

    def _pull(self, now: float) -> list[bytes]:
        pieces = []
        while True:
            step = self.relay.pull(UPSTREAM, now)
            if isinstance(step, bytes):
                pieces.append(step)
                continue
            self.deadline = step if isinstance(step, float) else None
            if not isinstance(step, Relay | Signal):
                # Nothing is sent back, but a relay gives way to another only once both sides were asked.
                step = self.relay.pull(CLIENT, now)
            if not isinstance(step, Relay):
                return pieces
            self.relay = step
