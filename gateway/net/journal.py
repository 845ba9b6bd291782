"""What one connection, or one sender of datagrams, tells the log, the metrics and the table of senders."""

from operator import sub
from time import monotonic

from ..charsets import Charset
from ..config.values import Address
from ..protocols.relay import CLIENT, SIDES, UPSTREAM, Side
from ..telemetry.errors import origin_of
from ..telemetry.logs import gained_a_digit, printable
from ..telemetry.stats import SENDERS, Reason, Stats
from .runtime import RouteRuntime
from .senders import Sender

#: So that no stream floods the log, only this many of its charsets are logged.
MAX_LOGGED_VERDICTS = 3
_CLIENT_KEYS = ("client_bytes", "client_charset", "client_first_invalid")
_UPSTREAM_KEYS = ("upstream_bytes", "upstream_charset", "upstream_first_invalid")
#: By side.
_HINTS = (
    "name the charset with --senders, or give a hint with --language",
    "name the charset with --upstream-charset, or give a hint with --language",
)


class Journal:
    __slots__ = ("_client", "_source", "_started", "host", "runtime", "stats")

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
        self._source = source
        self._started = now
        self._client = runtime.senders.client(self.host, now)

    @property
    def peer(self) -> str:
        return str(self._source)

    def sender(self, side: Side) -> Sender:
        return self._client if side is CLIENT else self.runtime.senders.upstream

    def histories(self, now: float) -> tuple[Sender | None, Sender | None]:
        return self.runtime.senders.histories(self.host, self._client, now)

    def move_to(self, runtime: RouteRuntime, now: float) -> None:
        """The connection follows a reloaded route from now on."""
        former = self._client, self.runtime.senders.upstream
        self.runtime = runtime
        self._client = runtime.senders.client(self.host, now)
        for side in SIDES:
            self.sender(side).inherit(former[side])

    def post_news(self) -> None:
        for side in SIDES:
            if self.stats[side].news:
                report(self.stats[side], side, self.sender(side), self.runtime, self._source)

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
        """The last line. `lost` is how much of what the client sent has not reached the upstream."""
        now = monotonic()
        self.note_activity(now)
        runtime = self.runtime
        client, upstream = self.stats
        fields: dict[str, object] = {
            "route": runtime.route.name,
            "peer": self.peer,
            "protocol": protocol,
            "seconds": int(1000 * (now - self._started) + 0.5) / 1000,
        }
        if lost:
            fields["undelivered_bytes"] = lost
            runtime.counters.undelivered += lost
            self._client.undelivered += lost
            cause = upstream.error or client.error
            self._client.note_error(cause[1] if cause else "")
        sides = (client, self._client, _CLIENT_KEYS), (upstream, runtime.senders.upstream, _UPSTREAM_KEYS)
        for stats, sender, (size, charset, first_invalid) in sides:
            sender.received += stats.received
            fields[size] = stats.received
            if stats.charset:
                sender.note_charset(stats)
                fields[charset] = stats.charset.name
            if first := stats.first_invalid:
                fields[first_invalid] = f"{first.data.hex()}@{first.offset}"
        fields["invalid"] = client.invalid + upstream.invalid
        fields["unencodable"] = client.unencodable + upstream.unencodable
        if client.repairs or upstream.repairs:
            fields["repairs"] = client.repairs + upstream.repairs
        if client.warnings or upstream.warnings:
            fields["faults"] = client.warnings + upstream.warnings
        if client.error or upstream.error:
            fields["error"] = "; ".join(dict.fromkeys(stats.error[1] for stats in self.stats if stats.error))
        had_trouble = fields["invalid"] or fields["unencodable"] or "faults" in fields or "error" in fields
        runtime.log("warning" if had_trouble else "info", "connection ended", fields)


def report(stats: Stats, side: Side, sender: Sender, runtime: RouteRuntime, peer: Address | str) -> None:
    """Turn whatever has happened to one side since the last call into metrics and log lines."""
    counters = runtime.counters

    def log(level: str, message: str, **fields: object) -> None:
        runtime.log(
            level, message, {"route": counters.route, "peer": str(peer), "from": SENDERS[side], **fields}
        )

    for charset, (count, confidence) in (stats.verdicts or {}).items():
        counters.detections[charset.name] += count
        # A device that connects for each record would otherwise have its charset logged for each.
        is_news = confidence is not None and charset is not sender.charset
        if is_news and charset in stats.detected[:MAX_LOGGED_VERDICTS]:
            log("info", "charset detected", **_verdict(charset, confidence))
    sender.note_charset(stats)
    for advice, hint in (stats.advice or {}).items():
        if advice not in sender.advised:
            sender.advised += (advice,)
            log("warning", advice.value, hint=hint)
    if stats.stopped and (stats.invalid or stats.unencodable):
        stats.fail(*stats.stop_cause())
    stats.verdicts = stats.advice = None
    stats.news = False

    faults = stats.invalid, stats.unencodable, stats.uncertain, stats.warnings, bool(stats.error)
    counts = (*faults, stats.repairs, stats.tunnels, len(stats.notices))
    if counts == stats.reported or not any(counts):
        return
    # From here on, each name is what its count has gained.
    gains = map(sub, counts, stats.reported) if stats.reported else counts
    invalid, unencodable, uncertain, warnings, has_just_failed, repairs, tunnels, notices = gains
    stats.reported = counts
    if uncertain and not sender.uncertain:
        log("warning", "uncertain verdict", **_verdict(stats.charset, stats.confidence), hint=_HINTS[side])
    if (first := stats.first_invalid) and gained_a_digit(stats.invalid, invalid):
        where = {"charset": first.charset, "first_offset": first.offset, "first_bytes": first.data.hex()}
        log("warning", "invalid bytes", count=stats.invalid, **where)
    if gained_a_digit(stats.unencodable, unencodable):
        log("warning", "unencodable characters", count=stats.unencodable)
    for notice in stats.notices[len(stats.notices) - notices :]:
        log("info", printable(notice))
    if gained_a_digit(stats.warnings, warnings):
        log("warning", "protocol fault", count=stats.warnings, cause=stats.last_warning)

    for totals in (sender, counters):
        totals.invalid += invalid
        totals.unencodable += unencodable
        totals.uncertain += uncertain
    counters.repairs += repairs
    counters.tunnels += tunnels
    if warnings:
        counters.errors[Reason.PROTOCOL] += warnings
        sender.note_error(stats.last_warning)
    if stats.error and has_just_failed:
        reason, cause = stats.error
        counters.errors[reason] += 1
        # An outage is the route's, and ends. A sender's error stays.
        if reason is not Reason.UPSTREAM_CONNECT:
            sender.note_error(cause, is_reset=reason in (Reason.CLIENT_RESET, Reason.UPSTREAM_RESET))


def _verdict(charset: Charset | None, confidence: float | None) -> dict[str, object]:
    """It rounds downwards, so that an uncertain verdict never shows as 0.95."""
    if charset is None or confidence is None:
        return {}
    return {"charset": charset.name, "confidence": int(1000 * confidence) / 1000}
