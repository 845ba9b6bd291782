"""Plays a file to a relay as if one side had sent it, and collects what the other side would get.

    replay = Replay(route.options, CLIENT, relay_class(route.relay_name))
    replay.convert(b"0002\\xd6\\xd0", now) + replay.end(now)    # "0003中".encode()

It stands where `net/connection.py` stands in the proxy. It has no I/O, and callers say what time it is.
"""

from dataclasses import replace

from ..guard.watch import Sign
from ..protocols.relay import CLIENT, OTHER, Client, Relay, RouteOptions, Side, Signal
from ..protocols.streams import StreamRelay
from ..protocols.text import TextRelay
from ..telemetry.stats import Stats
from ..texts import DetailedStats


class Replay:
    def __init__(
        self, options: RouteOptions, sender: Side, kind: type[Relay], sign: Sign | None = None
    ) -> None:
        # A file that is cut short has an exit code to say so, and needs no mark in its text.
        options = replace(options, upstream=None, without_reset=(), is_file=True)
        self.stats = DetailedStats(options.on_invalid, options.on_unencodable)
        silent = Stats()
        self.relay = kind(
            options, (self.stats, silent) if sender is CLIENT else (silent, self.stats), Client()
        )
        if isinstance(self.relay, TextRelay):
            self.relay.watch.sign = sign
        self._sender = sender
        self._received = 0
        #: When held bytes will stop waiting for more, if any are held.
        self.deadline: float | None = None

    @property
    def sign(self) -> Sign | None:
        """What has shown that the input is not plain text, if anything has."""
        return self.relay.watch.sign if isinstance(self.relay, TextRelay) else None

    @property
    def is_plain(self) -> bool:
        """Whether the input is being read as plain text, and not as framed records."""
        return isinstance(self.relay, TextRelay)

    @property
    def offset(self) -> int:
        """How far into the input the conversion has come."""
        if isinstance(self.relay, StreamRelay):
            return self._received - self.relay.streams[self._sender].pending
        return 0

    def convert(self, data: bytes, now: float) -> bytes:
        """Take up to 64 KiB. With no bytes, it gives out what has waited long enough by `now`."""
        self._received += len(data)
        output = self.relay.receive(self._sender, data, now) if data else b""
        return output + self._pull(now)

    def end(self, now: float, is_complete: bool = True) -> bytes:
        self.relay.ended(self._sender, None if is_complete else "cut short", now)
        return self._pull(now)

    def _pull(self, now: float) -> bytes:
        pieces = []
        while True:
            step = self.relay.pull(OTHER[self._sender], now)
            if isinstance(step, bytes):
                pieces.append(step)
                continue
            self.deadline = step if isinstance(step, float) else None
            if not isinstance(step, Relay | Signal):
                # Nothing is sent back, but a relay gives way to another only once both sides were asked.
                step = self.relay.pull(self._sender, now)
            if not isinstance(step, Relay):
                return b"".join(pieces)
            self.relay = step
