"""What one connection tells the log, the metrics and its route's table of senders."""

from time import monotonic

from ..config.values import Address
from ..protocols.relay import CLIENT, SIDES, UPSTREAM, Side
from ..telemetry.errors import origin_of
from ..telemetry.reporter import Reporter, log_summary
from ..telemetry.stats import Stats
from .runtime import RouteRuntime
from .senders import Sender


class Journal:
    __slots__ = ("_client", "_reporters", "_started", "host", "peer", "runtime", "stats")

    def __init__(self, runtime: RouteRuntime, source: Address, now: float) -> None:
        route = runtime.route
        self.runtime = runtime
        #: The client's IP address, or None on a Unix socket.
        self.host = None if source.port is None else source.host
        #: By the side that sent the bytes.
        self.stats = (
            Stats(route.on_invalid, route.on_unencodable),
            Stats(route.on_invalid, route.on_unencodable),
        )
        self.peer = str(source)
        self._started = now
        self._client = runtime.senders.client(self.host, now)
        #: Each is made at its side's first news, since most connections never have any.
        self._reporters: tuple[Reporter | None, Reporter | None] = (None, None)

    def sender(self, side: Side) -> Sender:
        return self._client if side is CLIENT else self.runtime.senders.upstream

    def histories(self, now: float) -> tuple[Sender | None, Sender | None]:
        return self.runtime.senders.histories(self.host, self._client, now)

    def move_to(self, runtime: RouteRuntime, now: float) -> None:
        """The connection follows a reloaded route from now on."""
        self.runtime = runtime
        self._client = runtime.senders.client(self.host, now)

    def post_news(self) -> None:
        """Turn the news in each side's stats into metrics and log lines."""
        runtime = self.runtime
        for side in SIDES:
            stats = self.stats[side]
            if stats.news:
                of_client, of_upstream = self._reporters
                reporter = self._reporters[side] or Reporter()
                self._reporters = (reporter, of_upstream) if side is CLIENT else (of_client, reporter)
                reporter.post(stats, side, self.sender(side), runtime.counters, runtime.log, self.peer)

    def note_activity(self, when: float) -> None:
        """Keep the senders of a long connection from being forgotten."""
        upstream = self.runtime.senders.upstream
        if when > self._client.last_seen:
            self._client.last_seen = when
        if when > upstream.last_seen and self.stats[UPSTREAM].received:
            upstream.last_seen = when

    def note_crash(self, error: Exception) -> None:
        self.runtime.log("error", "internal error", {"peer": self.peer, "at": origin_of(error)})

    def close(self, protocol: str, lost: int) -> None:
        """`lost` is how much of what the client sent has not reached the upstream."""
        now = monotonic()
        self.note_activity(now)
        of_client, of_upstream = self.stats
        for stats, sender in ((of_client, self._client), (of_upstream, self.runtime.senders.upstream)):
            sender.received += stats.received
            sender.note_charset(stats)
        fields: dict[str, object] = {
            "route": self.runtime.route.name,
            "peer": self.peer,
            "protocol": protocol,
            "seconds": int(1000 * (now - self._started) + 0.5) / 1000,
        }
        if lost:
            fields["undelivered_bytes"] = lost
            self.runtime.counters.undelivered += lost
            self._client.undelivered += lost
            cause = of_upstream.error or of_client.error
            self._client.note_error(cause[1] if cause else "")
        log_summary(self.runtime.log, fields, self.stats)
