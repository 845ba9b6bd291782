"""Turns what a connection's tallies say into metrics and log lines, as it happens and at the end."""

from .charsets import Charset, Policy
from .logs import Log
from .metrics import Counters
from .protocols import SIDES, Side
from .tally import Reason, Tally

_SENDERS = ("client", "upstream")
# So that no stream floods the log: a fault is logged at the 1st, 10th, 100th..., and so many charsets.
MAX_LOGGED_VERDICTS = 3


class Ledger:
    """What has been reported of one side's tally so far."""

    __slots__ = ("_failed", "_invalid", "_repairs", "_unencodable", "_verdicts")

    def __init__(self) -> None:
        self._invalid = self._unencodable = self._repairs = 0
        self._verdicts: dict[Charset, int] = {}
        self._failed = False

    def post(self, tally: Tally, side: Side, counters: Counters, log: Log, peer: str) -> None:
        tally.news = False
        who = {"route": counters.route, "peer": peer, "from": _SENDERS[side]}
        for charset, count in (tally.verdicts or {}).items():
            if charset not in self._verdicts and len(self._verdicts) < MAX_LOGGED_VERDICTS:
                log("info", "charset detected", who | {"charset": charset.name})
            counters.detections[charset.name] += count - self._verdicts.get(charset, 0)
            self._verdicts[charset] = count
        if _gained_a_digit(self._invalid, tally.invalid) and (first := tally.first_invalid):
            where = {"charset": first.charset, "first_offset": first.offset, "first_bytes": first.data.hex()}
            log("warning", "invalid bytes", who | {"count": tally.invalid} | where)
        if _gained_a_digit(self._unencodable, tally.unencodable):
            log("warning", "unencodable characters", who | {"count": tally.unencodable})
        if tally.invalid and tally.on_invalid is Policy.CLOSE:
            tally.fail(Reason.INVALID, "invalid bytes, under --on-invalid close")
        if tally.unencodable and tally.on_unencodable is Policy.CLOSE:
            tally.fail(Reason.UNENCODABLE, "an unencodable character, under --on-unencodable close")
        if tally.error and not self._failed:
            counters.errors[tally.error[0]] += 1
        counters.invalid += tally.invalid - self._invalid
        counters.unencodable += tally.unencodable - self._unencodable
        counters.repairs += tally.repairs - self._repairs
        self._invalid, self._unencodable, self._repairs = tally.invalid, tally.unencodable, tally.repairs
        self._failed = tally.error is not None


def _gained_a_digit(before: int, after: int) -> bool:
    return after > before and (before == 0 or len(str(after)) > len(str(before)))


def log_summary(log: Log, fields: dict[str, object], tallies: tuple[Tally, Tally]) -> None:
    """A connection's last line. It is a warning if anything was replaced or cut short."""
    level = "info"
    for side in SIDES:
        tally, sender = tallies[side], _SENDERS[side]
        fields[f"{sender}_bytes"] = tally.received
        if tally.charset:
            fields[f"{sender}_charset"] = tally.charset.name
        if first := tally.first_invalid:
            fields[f"{sender}_first_invalid"] = f"{first.data.hex()}@{first.offset}"
    client, upstream = tallies
    fields["invalid"] = client.invalid + upstream.invalid
    fields["unencodable"] = client.unencodable + upstream.unencodable
    if client.repairs or upstream.repairs:
        fields["repairs"] = client.repairs + upstream.repairs
    if client.error or upstream.error:
        fields["error"] = "; ".join(dict.fromkeys(tally.error[1] for tally in tallies if tally.error))
    if fields["invalid"] or fields["unencodable"] or "error" in fields:
        level = "warning"
    log(level, "connection ended", fields)
