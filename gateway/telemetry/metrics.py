"""Counters for each route, and their Prometheus text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum

from .logs import Log, gained_a_digit
from .stats import SENDERS, Reason


class Drop(StrEnum):
    """Why a datagram was not delivered."""

    KERNEL = "kernel"
    MEMORY = "memory"
    INVALID = "invalid"
    PROTOCOL = "protocol"  # not text, and bound for a stream
    UPSTREAM = "upstream"
    SHUTDOWN = "shutdown"
    INTERNAL = "internal"


#: A metric, a route, and the value of the metric's other label. Those that it lacks are empty.
Series = tuple[str, str, str]

ACTIVE = "connections_active"
BUFFERED = "buffered_bytes"
DROPPED = "datagrams_dropped_total"
FAILED_RELOADS = "reload_failures_total"
DEAD_WORKERS = "worker_deaths_total"
UP = "upstream_up"
GAUGES = (ACTIVE, BUFFERED, UP)
#: Each has the attribute of `Counters` that holds it, if one does, its other label, and its meaning.
_METRICS = {
    "connections_total": ("connections", "", "Connections accepted."),
    ACTIVE: ("active", "", "Connections open now."),
    "bytes_total": ("received_from", "from", "Bytes received, by the side that sent them."),
    "invalid_sequences_total": ("invalid", "", "Byte sequences that did not decode."),
    "unencodable_characters_total": ("unencodable", "", "Characters that the legacy charset lacked."),
    "detections_total": ("detections", "charset", "Verdicts of charset detection."),
    "uncertain_verdicts_total": ("uncertain", "", "Times that text left on a verdict of under 95%."),
    "repairs_total": ("repairs", "", "Lines in which an earlier wrong decoding was undone."),
    "tunnels_total": ("tunnels", "", "CONNECT tunnels of a forward proxy, in which nothing is converted."),
    "errors_total": ("errors", "reason", "Failures and faults, by cause."),
    UP: ("last_dial", "", "0 from a dial that failed on every upstream until one succeeds."),
    "undelivered_bytes_total": ("undelivered", "", "Bytes from clients that never reached the upstream."),
    "capture_dropped_bytes_total": ("uncaptured", "", "Bytes that are missing from a capture."),
    "datagrams_total": ("datagrams", "", "Datagrams received."),
    DROPPED: ("dropped", "reason", "Datagrams that were not delivered, by cause."),
    BUFFERED: ("", "", "Bytes that count towards the memory limit now."),
    FAILED_RELOADS: ("", "", "Reloads that failed, and so changed nothing."),
    DEAD_WORKERS: ("", "", "Workers that died."),
}


class Counters:
    """One route's counts in one process. They outlive a reload."""

    def __init__(self, route: str) -> None:
        self.route = route
        self.connections = 0
        self.active = 0
        self.received = [0, 0]
        self.invalid = 0
        self.unencodable = 0
        self.repairs = 0
        self.uncertain = 0
        self.tunnels = 0
        self.datagrams = 0
        self.undelivered = 0
        self.uncaptured = 0
        #: When the upstream was last tried, negated if that failed. Among workers the latest counts.
        self.last_dial = 0.0
        self.detections: Counter[str] = Counter()
        # Present from the start, so that `increase()` sees the first error.
        self.errors = dict.fromkeys(Reason, 0)
        self.dropped = dict.fromkeys(Drop, 0)

    @property
    def received_from(self) -> dict[str, int]:
        return dict(zip(SENDERS, self.received, strict=True))

    def count_drops(self, log: Log, reason: Drop, count: int) -> None:
        total = self.dropped[reason] = self.dropped[reason] + count
        # What a shutdown drops may be the process's last news, which no scrape would see.
        if gained_a_digit(total, count) or reason is Drop.SHUTDOWN:
            log("warning", "datagrams dropped", {"route": self.route, "reason": str(reason), "count": total})

    def samples(self) -> Iterator[tuple[Series, int]]:
        for metric, (attribute, label, _) in _METRICS.items():
            if attribute:
                held = getattr(self, attribute)
                for kind, value in held.items() if label else [("", held)]:
                    yield (metric, self.route, str(kind)), value


def exposition(samples: Iterable[tuple[Series, int]]) -> str:
    """Prometheus text, format 0.0.4. Samples of one series, as from several workers, are summed."""
    totals: Counter[Series] = Counter()
    for series, value in samples:
        totals[series] = max(totals[series], value, key=abs) if series[0] == UP else totals[series] + value
    lines = []
    for metric, (_, label, meaning) in _METRICS.items():
        name = f"utf8_gateway_{metric}"
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {'gauge' if metric in GAUGES else 'counter'}"]
        for series in sorted(series for series in totals if series[0] == metric):
            route = series[1].replace("\\", "\\\\").replace('"', '\\"')
            other = f',{label}="{series[2]}"' if label else ""
            labels = f'{{route="{route}"{other}}}' if route else ""
            lines.append(f"{name}{labels} {int(totals[series] >= 0) if metric == UP else totals[series]}")
    return "\n".join(lines) + "\n"
