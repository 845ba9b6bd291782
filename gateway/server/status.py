"""The document behind `/status`: each route, and those of its senders that most need a look.

    {"routes": [{"name": "tills", "listen": ..., "upstream": ..., "connections_active": 2,
                 "senders": [{"address": "10.0.0.7", "charset": "Shift_JIS", "confidence": 0.99, ...}]}]}

Each process describes its own senders, and `merge` sums the descriptions. None of it is payload.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..charsets import UTF_8
from ..config.settings import Route, Settings
from ..detection.verdict import CONFIDENT
from ..net.connection import Connection
from ..net.datagrams import DatagramRoute
from ..net.runtime import RouteRuntime
from ..net.senders import Sender
from ..net.upstream import Upstream
from ..protocols.relay import CLIENT, SIDES, UPSTREAM, Side
from .suggestion import suggest

Json = dict[str, Any]

#: For each route.
MAX_SHOWN = 2000
#: This many senders or connections are looked at between two turns of the loop.
_SLICE = 500
_SUMMED = ("connections_active", "bytes", "invalid", "unencodable", "uncertain", "undelivered")


async def describe(
    runtime: RouteRuntime, connections: Sequence[Connection], datagrams: DatagramRoute | None
) -> Json:
    """One route in this process. `connections` are those of all routes."""
    route = runtime.route
    senders = runtime.senders
    live = await _Live.of(runtime, connections)
    # A sender that is connected may have been dropped from a full table, or from one before a reload.
    clients = live.clients | senders.clients
    rows = []
    for hosts in _slices(await _most_notable(clients)):
        for host in hosts:
            row = _row(route, CLIENT, host, clients[host])
            row["connections_active"] = live.connections[host]
            row["bytes"] += live.received[host]
            rows.append(row)
        await asyncio.sleep(0)
    upstream = _row(route, UPSTREAM, None, senders.upstream)
    upstream["connections_active"] = runtime.counters.active
    upstream["bytes"] += live.from_upstream
    if upstream["bytes"] or upstream["last_error"]:
        rows.append(upstream)
    dialled = runtime.upstream if isinstance(runtime.upstream, Upstream) else None
    failure = (dialled and dialled.failure) or (datagrams and datagrams.failure)
    return {
        "name": route.name,
        "listen": runtime.bound,
        "upstream": upstream_of(route),
        "observing": bool(route.observe),
        "last_dial": runtime.counters.last_dial,
        "upstream_error": str(failure) if failure else None,
        "waiting": datagrams.waiting if datagrams else dialled.waiting if dialled and failure else 0,
        "framings": sorted(runtime.findings.framings),
        "has_unframed": runtime.findings.has_unframed,
        "connections_active": runtime.counters.active,
        "datagrams_dropped": sum(runtime.counters.dropped.values()),
        "senders_omitted": max(len(clients) - MAX_SHOWN, 0),
        "senders": rows,
    }


def upstream_of(route: Route) -> str:
    if route.forward_proxy:
        return "any allowed site"
    return ",".join(map(str, route.upstream or ["stdout"]))


def merge(descriptions: Iterable[Json], settings: Settings) -> Json:
    """The whole document, from the descriptions of any routes in any processes."""
    routes: dict[str, Json] = {}
    for description in descriptions:
        route = routes.setdefault(description["name"], description)
        if route is not description:
            route["connections_active"] += description["connections_active"]
            route["datagrams_dropped"] += description["datagrams_dropped"]
            route["senders_omitted"] = max(route["senders_omitted"], description["senders_omitted"])
            for name in ("senders", "waiting", "framings", "has_unframed"):
                route[name] += description[name]
            if abs(description["last_dial"]) > abs(route["last_dial"]):
                route.update(last_dial=description["last_dial"], upstream_error=description["upstream_error"])
    for route in routes.values():
        rows = sorted(_summed(route["senders"]), key=_notability, reverse=True)
        route["senders_omitted"] += max(len(rows) - MAX_SHOWN, 0)
        route["senders"] = rows[:MAX_SHOWN]
        route["upstream_up"] = int(route.pop("last_dial") >= 0)
        if route["upstream_up"]:
            route["upstream_error"] = None
        configured = next((each for each in settings.routes if each.name == route["name"]), None)
        framings, has_unframed = set(route.pop("framings")), bool(route.pop("has_unframed"))
        route["suggestion"] = configured and suggest(configured, rows, framings, has_unframed)
        for row in rows:
            del row["usage"], row["language"]
    return {"routes": list(routes.values())}


def is_in_trouble(row: Json) -> bool:
    return bool(row["invalid"] or row["unencodable"] or row["last_error"])


def is_in_doubt(row: Json) -> bool:
    return bool(row["uncertain"]) or (row["confidence"] is not None and row["confidence"] < CONFIDENT)


class _Live:
    """What a route's open connections have not added to their senders yet."""

    def __init__(self) -> None:
        self.clients: dict[str | None, Sender] = {}
        self.connections: Counter[str | None] = Counter()
        self.received: Counter[str | None] = Counter()
        self.from_upstream = 0

    @classmethod
    async def of(cls, runtime: RouteRuntime, connections: Sequence[Connection]) -> "_Live":
        live = cls()
        for some in _slices(connections):
            for connection in some:
                if connection.is_open and connection.journal.runtime.counters is runtime.counters:
                    live._add(connection)
            await asyncio.sleep(0)
        return live

    def _add(self, connection: Connection) -> None:
        journal = connection.journal
        journal.note_activity(connection.active)
        for side in SIDES:
            journal.sender(side).note_charset(journal.stats[side])
        self.clients[journal.host] = journal.sender(CLIENT)
        self.connections[journal.host] += 1
        self.received[journal.host] += journal.stats[CLIENT].received
        self.from_upstream += journal.stats[UPSTREAM].received


async def _most_notable(clients: dict[str | None, Sender]) -> list[str | None]:
    """The order is nearly that of `_notability`, without the cost of a row for each sender."""
    hosts = list(clients)
    if len(hosts) <= MAX_SHOWN:
        return hosts
    best: list[tuple[bool, bool, float, str]] = []
    for some in _slices(hosts):
        for host in some:
            sender = clients[host]
            in_trouble = bool(sender.invalid or sender.unencodable or sender.last_error)
            best.append((in_trouble, sender.uncertain > 0, sender.last_seen, host or ""))
        if len(best) > 2 * MAX_SHOWN:
            best = sorted(best)[-MAX_SHOWN:]
        await asyncio.sleep(0)
    return [host or None for *_, host in sorted(best)[-MAX_SHOWN:]]


def _slices(items: Sequence[Any]) -> Iterable[Sequence[Any]]:
    return (items[start : start + _SLICE] for start in range(0, len(items), _SLICE))


def _row(route: Route, side: Side, host: str | None, sender: Sender) -> Json:
    percent = sender.confidence_percent
    usage = sender.usage
    seen = time.time() - (time.monotonic() - sender.last_seen)
    address = (host or str(route.listen)) if side is CLIENT else upstream_of(route)
    return {
        "address": address,
        "side": side.name.lower(),
        "charset": sender.charset.name if sender.charset else None,
        "confidence": None if percent is None else percent / 100,
        "connections_active": 0,
        "bytes": sender.received,
        "invalid": sender.invalid,
        "unencodable": sender.unencodable,
        "uncertain": sender.uncertain,
        "undelivered": sender.undelivered,
        "last_error": sender.last_error,
        "last_seen": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen)),
        "pin": _pin(route, side, host, sender),
        # These two are only for `merge`.
        "usage": usage and ("mixed" if usage.is_mixed else usage.charset.name),
        "language": usage and usage.language,
    }


def _pin(route: Route, side: Side, host: str | None, sender: Sender) -> str | None:
    """The setting that would name the sender's charset, if detection is certain of that."""
    usage = sender.usage
    if usage is None or usage.is_mixed or usage.charset is UTF_8 or usage.certainty < CONFIDENT:
        return None
    label = usage.charset.name.lower()
    if side is UPSTREAM:
        return None if route.forward_proxy else f"--upstream-charset {label}"
    return f"--senders {host}={label}" if host else f"--client-charset {label}"


def _summed(rows: list[Json]) -> Iterable[Json]:
    """One row for each sender. Its charset and its error are the latest that any process has."""
    merged: dict[tuple[str, str], Json] = {}
    for row in sorted(rows, key=lambda row: row["last_seen"], reverse=True):
        latest = merged.setdefault((row["side"], row["address"]), row)
        if latest is row:
            continue
        for name in _SUMMED:
            latest[name] += row[name]
        latest["last_error"] = latest["last_error"] or row["last_error"]
        if latest["charset"] is None:
            latest.update(charset=row["charset"], confidence=row["confidence"])
        if latest["usage"] and row["usage"] not in (None, latest["usage"]):
            latest.update(usage="mixed", pin=None)
        else:
            latest.update({name: latest[name] or row[name] for name in ("usage", "language", "pin")})
    return merged.values()


def _notability(row: Json) -> tuple[bool, bool, str]:
    return is_in_trouble(row), is_in_doubt(row), row["last_seen"]
