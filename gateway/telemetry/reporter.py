"""Turns what a connection's `Stats` say into metrics and log lines, as it happens and at the end."""

from dataclasses import dataclass
from typing import Protocol

from .logs import Log, printable
from .metrics import Counters, Drop
from .stats import Advice, Reason, Stats

#: How the log names each side, in the order of a connection's pair of `Stats`.
SENDERS = ("client", "upstream")
#: So that no stream floods the log, only this many of its charsets are logged.
MAX_LOGGED_VERDICTS = 3
_CLIENT_KEYS = ("client_bytes", "client_charset", "client_first_invalid")
_UPSTREAM_KEYS = ("upstream_bytes", "upstream_charset", "upstream_first_invalid")
_ADVICE = (
    "name the charset with --senders, or give a hint with --language",
    "name the charset with --upstream-charset, or give a hint with --language",
)


class SenderStatus(Protocol):
    """What is kept of a sender over all its connections."""

    invalid: int
    unencodable: int
    uncertain: int
    advised: tuple[Advice, ...]

    def note_charset(self, stats: Stats) -> None: ...
    def note_error(self, cause: str, is_reset: bool = False) -> None: ...


@dataclass(slots=True)
class Reporter:
    """Reports one side's `Stats`, and remembers how much of them it has reported."""

    _invalid: int = 0
    _unencodable: int = 0
    _repairs: int = 0
    _uncertain: int = 0
    _warnings: int = 0
    _notices: int = 0
    #: How many of the charsets in `Stats.detected`.
    _logged: int = 0
    _failed: bool = False

    def post(
        self, stats: Stats, side: int, sender: SenderStatus, counters: Counters, log: Log, peer: str
    ) -> None:
        """Report whatever has happened since the last call."""
        stats.news = False
        who = {"route": counters.route, "peer": peer, "from": SENDERS[side]}
        sender.note_charset(stats)
        if stats.verdicts:
            self._post_verdicts(stats, counters, log, who)
        if stats.uncertain > self._uncertain:
            if not sender.uncertain:
                log("warning", "uncertain verdict", who | _verdict_of(stats) | {"hint": _ADVICE[side]})
            sender.uncertain += stats.uncertain - self._uncertain
            counters.uncertain += stats.uncertain - self._uncertain
            self._uncertain = stats.uncertain
        for advice, hint in (stats.advice or {}).items():
            if advice not in sender.advised:
                sender.advised += (advice,)
                log("warning", advice.value, who | {"hint": hint})
        stats.advice = None
        if stats.invalid or stats.unencodable:
            self._post_faults(stats, sender, counters, log, who)
        if stats.notices or stats.warnings or stats.tunnels or stats.repairs:
            self._post_remarks(stats, sender, counters, log, who)
        if stats.error and not self._failed:
            self._failed = True
            reason, cause = stats.error
            counters.errors[reason] += 1
            # An outage is the route's, and ends. A sender's error stays.
            if reason is not Reason.UPSTREAM_CONNECT:
                sender.note_error(cause, is_reset=reason in (Reason.CLIENT_RESET, Reason.UPSTREAM_RESET))

    def _post_verdicts(self, stats: Stats, counters: Counters, log: Log, who: dict[str, str]) -> None:
        unlogged = stats.detected[self._logged : MAX_LOGGED_VERDICTS]
        for charset, (count, confidence) in (stats.verdicts or {}).items():
            if charset in unlogged:
                verdict = {"charset": charset.name, "confidence": _rounded(confidence)}
                log("info", "charset detected", who | verdict)
            counters.detections[charset.name] += count
        self._logged = len(stats.detected)
        stats.verdicts = None

    def _post_faults(
        self, stats: Stats, sender: SenderStatus, counters: Counters, log: Log, who: dict[str, str]
    ) -> None:
        first = stats.first_invalid
        if first and gained_a_digit(self._invalid, stats.invalid):
            where = {"charset": first.charset, "first_offset": first.offset, "first_bytes": first.data.hex()}
            log("warning", "invalid bytes", who | {"count": stats.invalid} | where)
        if gained_a_digit(self._unencodable, stats.unencodable):
            log("warning", "unencodable characters", who | {"count": stats.unencodable})
        if stats.stopped:
            stats.fail(*stats.stop_cause())
        sender.invalid += stats.invalid - self._invalid
        sender.unencodable += stats.unencodable - self._unencodable
        counters.invalid += stats.invalid - self._invalid
        counters.unencodable += stats.unencodable - self._unencodable
        self._invalid = stats.invalid
        self._unencodable = stats.unencodable

    def _post_remarks(
        self, stats: Stats, sender: SenderStatus, counters: Counters, log: Log, who: dict[str, str]
    ) -> None:
        for notice in stats.notices[self._notices :]:
            log("info", printable(notice), who)
        self._notices = len(stats.notices)
        if gained_a_digit(self._warnings, stats.warnings):
            log("warning", "protocol fault", who | {"count": stats.warnings, "cause": stats.last_warning})
        counters.errors[Reason.PROTOCOL] += stats.warnings - self._warnings
        if stats.warnings > self._warnings:
            sender.note_error(stats.last_warning)
        self._warnings = stats.warnings
        counters.tunnels += stats.tunnels
        stats.tunnels = 0
        counters.repairs += stats.repairs - self._repairs
        self._repairs = stats.repairs


def _verdict_of(stats: Stats) -> dict[str, object]:
    if stats.charset is None or stats.confidence is None:
        return {}
    return {"charset": stats.charset.name, "confidence": _rounded(stats.confidence)}


def _rounded(confidence: float) -> float:
    """Downwards, so that an uncertain verdict never shows as 0.95."""
    return int(1000 * confidence) / 1000


def gained_a_digit(before: int, after: int) -> bool:
    """Faults are logged at the 1st, the 10th, the 100th and so on, so that no stream floods the log."""
    return after > before and (before == 0 or len(str(after)) > len(str(before)))


def log_summary(log: Log, fields: dict[str, object], both_sides: tuple[Stats, Stats]) -> None:
    """A connection's last line. It is a warning if anything was replaced or cut short."""
    client, upstream = both_sides
    for stats, (size, charset, first_invalid) in ((client, _CLIENT_KEYS), (upstream, _UPSTREAM_KEYS)):
        fields[size] = stats.received
        if stats.charset:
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
        fields["error"] = "; ".join(dict.fromkeys(stats.error[1] for stats in both_sides if stats.error))
    had_trouble = fields["invalid"] or fields["unencodable"] or "faults" in fields or "error" in fields
    log("warning" if had_trouble else "info", "connection ended", fields)


def count_drops(counters: Counters, log: Log, reason: Drop, count: int) -> None:
    before = counters.dropped[reason]
    counters.dropped[reason] += count
    # What a shutdown drops may be the process's last news, which no scrape would see.
    if gained_a_digit(before, before + count) or reason is Drop.SHUTDOWN:
        fields = {"route": counters.route, "reason": str(reason), "count": before + count}
        log("warning", "datagrams dropped", fields)
