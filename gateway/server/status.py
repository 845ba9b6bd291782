"""The document behind `/status`: each route, and those of its senders that most need a look.

    {"routes": [{"name": "tills", "listen": ..., "upstream": ..., "connections_active": 2,
                 "senders": [{"address": "10.0.0.7", "charset": "Shift_JIS", "confidence": 0.99, ...}]}]}

Each process describes its own senders, and `merge` sums the descriptions. None of it is payload.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, TypeVar

from ..charsets import UTF_8
from ..charsets.base import SUPERSETS
from ..config.describe import as_table
from ..config.settings import Route, Settings
from ..detection.verdict import CONFIDENT
from ..net.connection import Connection
from ..net.datagrams import DatagramRoute
from ..net.runtime import RouteRuntime
from ..net.senders import FINE, STATES, Sender
from ..net.upstream import Upstream
from ..protocols.relay import CLIENT, SIDES, UPSTREAM, Side
from ..telemetry.stats import SENDERS
from .suggestion import suggest

Json = dict[str, Any]
Item = TypeVar("Item")

#: For each route.
MAX_SHOWN = 2000
#: This many senders or connections are looked at between two turns of the loop.
_SLICE = 500
FAULTS = ("undelivered", "invalid", "unencodable", "uncertain")
_SUMMED = ("connections_active", "bytes", *FAULTS)
_SUMMED_OF_ROUTES = ("connections_active", "datagrams_dropped", "senders", "waiting", "framings")


async def describe(
    runtime: RouteRuntime, datagrams: DatagramRoute | None, connections: Sequence[Connection], wanted: str
) -> Json:
    """One route in this process. `connections` are those of all routes, and `wanted` is a filter."""
    route = runtime.route
    senders = runtime.senders
    live = []
    async for connection in _in_turns(connections):
        journal = connection.journal
        if connection.is_open and journal.runtime.counters is runtime.counters:
            journal.note_activity(connection.active)
            for side in SIDES:
                journal.sender(side).note_charset(journal.stats[side])
            live.append(connection)
    # A sender that is connected may have been dropped from a full table, or from one before a reload.
    clients = {each.journal.host: each.journal.sender(CLIENT) for each in live} | senders.clients
    # The filter only adds senders here. `merge` applies it, once it has summed each over the processes.
    shown = await _most_notable(route, clients, "")
    if wanted and len(clients) > MAX_SHOWN:
        shown |= await _most_notable(route, clients, wanted)
    rows = {host: _row(route, CLIENT, host, clients[host]) async for host in _in_turns(shown)}
    upstream = _row(route, UPSTREAM, None, senders.upstream) | {"connections_active": runtime.counters.active}
    # A connection adds its bytes to its senders only when it ends.
    async for connection in _in_turns(live):
        journal = connection.journal
        if connection.is_open:
            upstream["bytes"] += journal.stats[UPSTREAM].received
            if row := rows.get(journal.host):
                row["connections_active"] += 1
                row["bytes"] += journal.stats[CLIENT].received
    failure, waiting = None, 0
    if isinstance(runtime.upstream, Upstream) and runtime.upstream.failure:
        failure, waiting = runtime.upstream.failure, runtime.upstream.waiting
    return {
        "name": route.name,
        "listen": runtime.bound,
        "upstream": upstream_of(route),
        "observing": bool(route.observe),
        "last_dial": runtime.counters.last_dial,
        "upstream_error": str(failure) if failure else datagrams and datagrams.outlet.failure,
        "waiting": len(datagrams.outbox) if datagrams else waiting,
        "framings": sorted(runtime.findings.framings),
        "connections_active": runtime.counters.active,
        "datagrams_dropped": sum(runtime.counters.dropped.values()),
        "senders_known": len(clients),
        "senders": [*rows.values(), upstream] if upstream["bytes"] else [*rows.values()],
    }


def upstream_of(route: Route) -> str:
    if route.forward_proxy:
        return "any allowed site"
    return ",".join(map(str, route.upstream or ["stdout"]))


def merge(descriptions: Sequence[Json], settings: Settings, wanted: str = "") -> Json:
    """The whole document, from the descriptions of any routes in any processes."""
    routes: dict[str, Json] = {}
    for description in descriptions:
        route = routes.setdefault(description["name"], description)
        if route is not description:
            route["senders_known"] = max(route["senders_known"], description["senders_known"])
            for name in _SUMMED_OF_ROUTES:
                route[name] += description[name]
            if abs(description["last_dial"]) > abs(route["last_dial"]):
                route.update(last_dial=description["last_dial"], upstream_error=description["upstream_error"])
    for route in routes.values():
        rows = sorted(_summed(route["senders"]), key=lambda row: _rank(row["state"], row["address"]))
        states = Counter(row["state"] for row in rows if row["side"] == "client")
        route["senders_known"] = max(route["senders_known"], states.total())
        route["states"] = {state: states[state] for state in STATES}
        route["upstream_state"] = next((row["state"] for row in rows if row["side"] == "upstream"), FINE)
        found = [row for row in rows if _matches(wanted, route["name"], row)]
        clients = [row for row in found if row["side"] == "client"][:MAX_SHOWN]
        route["senders"] = clients + [row for row in found if row["side"] == "upstream"]
        route["senders_omitted"] = route["senders_known"] - len(clients)
        route["upstream_up"] = int(route.pop("last_dial") >= 0)
        if route["upstream_up"]:
            route["upstream_error"] = None
        configured = next((each for each in settings.routes if each.name == route["name"]), None)
        framings = set(route.pop("framings"))
        route["suggestion"] = configured and as_table(suggest(configured, rows, framings), settings.config)
        for row in rows:
            del row["usage"], row["language"]
    answers = Counter(description["name"] for description in descriptions)
    return {"routes": list(routes.values()), "workers_answering": max(answers.values(), default=0)}


async def _most_notable(route: Route, clients: dict[str | None, Sender], wanted: str) -> set[str | None]:
    """The first of those that match, in the order of `_rank`, without the cost of a row for each."""
    best: list[tuple[tuple[int, str], str | None]] = []
    async for host in _in_turns(clients):
        sender = clients[host]
        if not wanted or _matches(wanted, route.name, _facts(route, CLIENT, host, sender)):
            best.append((_rank(sender.state, host or ""), host))
        if len(best) > 2 * MAX_SHOWN:
            best = sorted(best)[:MAX_SHOWN]
    return {host for _, host in sorted(best)[:MAX_SHOWN]}


def _rank(state: str, address: str) -> tuple[int, str]:
    """The worst first, and then by address. So traffic moves no row, and workers list the same senders."""
    return STATES.index(state), ".".join([part.zfill(3) for part in address.split(".")])


def _matches(wanted: str, route: str, row: Json) -> bool:
    """Whether each word of the filter is somewhere in what the page says of the sender."""
    faults = [name for name in FAULTS if row[name]] + ["lost" if row["undelivered"] else ""]
    said = [route, *(row[name] for name in ("address", "side", "charset", "last_error")), "in", row["state"]]
    text = " ".join(filter(None, said + faults)).lower()
    return all(word in text for word in wanted.lower().split())


async def _in_turns(items: Iterable[Item]) -> AsyncIterator[Item]:
    """The loop has turns meanwhile, so nothing else may change `items`."""
    for count, item in enumerate(items):
        if count % _SLICE == 0:
            await asyncio.sleep(0)
        yield item


def _facts(route: Route, side: Side, host: str | None, sender: Sender) -> Json:
    """The part of a row that a filter looks at."""
    return {
        "address": (host or str(route.listen)) if side is CLIENT else upstream_of(route),
        "side": SENDERS[side],
        "state": sender.state,
        "charset": sender.charset.name if sender.charset else None,
        "last_error": sender.last_error,
        **{name: getattr(sender, name) for name in FAULTS},
    }


def _row(route: Route, side: Side, host: str | None, sender: Sender) -> Json:
    percent = sender.confidence_percent
    usage = sender.whole_usage
    seen = time.time() - (time.monotonic() - sender.last_seen)
    return _facts(route, side, host, sender) | {
        "confidence": None if percent is None else percent / 100,
        "connections_active": 0,
        "bytes": sender.received,
        "last_seen": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen)),
        "pin": _pin(route, side, host, sender),
        # These two are only for `merge`.
        "usage": usage and ("mixed" if usage.is_mixed else usage.charset.name),
        "language": usage and usage.language,
    }


def _pin(route: Route, side: Side, host: str | None, sender: Sender) -> str | None:
    """The setting that would name the sender's charset, if detection is certain of that."""
    usage = sender.whole_usage
    if usage is None or not usage.speaks_for_ascii or usage.charset is UTF_8 or usage.certainty < CONFIDENT:
        return None
    label = usage.charset.name.lower()
    if side is UPSTREAM:
        return None if route.forward_proxy else f"--upstream-charset {label}"
    if route.has_client_addresses:  # To name the charset of one that has none would name the others' too.
        return host and f"--senders {host}={label}"
    return f"--client-charset {label}"


def _summed(rows: list[Json]) -> Iterable[Json]:
    """One row for each sender. Its charset and its error are the latest that any process has."""
    merged: dict[tuple[str, str], Json] = {}
    for row in sorted(rows, key=lambda row: row["last_seen"], reverse=True):
        latest = merged.setdefault((row["side"], row["address"]), row)
        if latest is row:
            continue
        for name in _SUMMED:
            latest[name] += row[name]
        if STATES.index(row["state"]) < STATES.index(latest["state"]):
            latest.update(state=row["state"], last_error=row["last_error"] or latest["last_error"])
        latest["last_error"] = latest["last_error"] or row["last_error"]
        if latest["charset"] is None:
            latest.update(charset=row["charset"], confidence=row["confidence"])
        if row["usage"] and row["usage"] == SUPERSETS.get(latest["usage"]):
            latest.update(usage=row["usage"], pin=row["pin"])
        elif row["usage"] and latest["usage"] not in (None, row["usage"], SUPERSETS.get(row["usage"])):
            latest.update(usage="mixed", pin=None)
        else:
            latest.update({name: latest[name] or row[name] for name in ("usage", "language", "pin")})
    return merged.values()
