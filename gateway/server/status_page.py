"""The page at `/`: the status document as HTML, which needs nothing from outside.

It is rendered and filtered here, so it can be read without scripts. `status_page.js` fetches it anew and
changes only what differs, matching elements by their `id`. All markup comes from `_tag`, which escapes
whatever it did not make itself.
"""

import base64
import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from urllib.parse import quote, urlencode

from ..config.settings import Route, Settings
from ..telemetry.logs import printable
from .status import FAULTS, Json

#: So that no route pushes the next out of sight, it shows only so many senders until it is chosen.
FIRST_ROWS = 20

_STYLE = Path(__file__).with_suffix(".css").read_text("utf-8")
_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
_HEADINGS = ("Sender", "Charset", "Open", "Received", "Last seen", "Faults", "To pin it")
_CURES = {
    "undelivered": "Lost bytes never reached the upstream. Have them sent again. A capture may lack them.",
    "invalid": "Invalid bytes did not decode. Check that the sender's charset is the one shown.",
    "unencodable": "The legacy charset lacked some characters. Try --on-unencodable translit.",
    "uncertain": "Uncertain text may be misread. Name its charset with --senders, or give --language.",
}


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


#: Even if a name did become markup, a browser would run and load nothing for it.
SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class _Html(str):
    """Text that is markup already."""


def _tag(name: str, *children: str, **attributes: str) -> _Html:
    """`name` may have a class, as in `span.faint`."""
    name, _, kind = name.partition(".")
    attributes |= {"class": kind} if kind else {}
    opening = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    content = "".join(each if isinstance(each, _Html) else escape(each, quote=False) for each in children)
    return _Html(f"<{name}{opening}>{content}</{name}>")


def render(status: Json, settings: Settings, wanted: str = "", chosen: str | None = None) -> str:
    """`wanted` is the filter that `status` was made with, and `chosen` a route to show alone."""
    configured = {route.name: route for route in settings.routes}
    routes = [route for route in status["routes"] if route["name"] in configured]
    alone = [route for route in routes if route["name"] == chosen]
    parts = []
    if alone:
        parts.append(_tag("nav", _tag("a", "← All routes", href="?" + urlencode({"filter": wanted}))))
    elif len(routes) > 1:
        links = (_tag("a", _tag("b", each["name"]), _totals(each), href=f"#{_id(each)}") for each in routes)
        parts.append(_tag("nav.overview", *links, aria_label="Routes"))
    for route in alone or routes:
        content = _section(route, configured[route["name"]], bool(settings.config), wanted, bool(alone))
        parts.append(_tag("section", *content, id=_id(route)))
    notices = _tag("div", *(_tag("p", text) for text in _notices(status)), id="notices", role="status")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>utf8-gateway</title><link rel="icon" href="data:,">
<noscript><meta http-equiv="refresh" content="10"></noscript>
<style>{_STYLE}</style></head>
<body><header><h1>utf8-gateway</h1>
<form role="search"><input id="filter" name="filter" type="search" value="{escape(wanted)}" autocomplete="off"
placeholder="Address, charset, trouble…" aria-label="Filter senders"></form>{notices}</header>
{_tag("main", *parts)}
<script>{_SCRIPT}</script></body></html>
"""


def _notices(status: Json) -> Iterator[str]:
    if status["draining"]:
        yield "The gateway is draining. It takes no new connections, and will stop."
    if status["workers_answering"] < status["workers"]:
        yield f"{status['workers_answering']} of {status['workers']} workers answered. Figures are too low."
    if status["worker_deaths"]:
        yield f"{_count(status['worker_deaths'], 'worker')} died. Part of the counts from before is lost."


def _section(route: Json, options: Route, is_file: bool, wanted: str, is_alone: bool) -> Iterator[_Html]:
    path = _tag("span.faint", f"{route['listen']} → {route['upstream']}")
    yield _tag("div.route", _tag("h2", route["name"]), path, _totals(route))
    if not route["upstream_up"]:
        yield _outage(route, options)
    if route["observing"]:
        yield _tag(
            "p.observing", "Every byte passes untouched. The faults are those that converting would meet."
        )
    clients = [row for row in route["senders"] if row["side"] == "client"]
    shown = clients if is_alone else clients[:FIRST_ROWS]
    if rows := shown + route["senders"][len(clients) :]:
        head = _tag("thead", _tag("tr", *(_tag("th", heading) for heading in _HEADINGS)))
        yield _tag("table", head, _tag("tbody", *(_row(row, _id(route), is_file) for row in rows)))
    elif route["senders_known"]:
        yield _tag("p.empty", f"No match for “{wanted}”.")
    else:
        yield _invitation(route, options)
    if len(shown) < len(clients):
        link = "?" + urlencode({"route": route["name"], "filter": wanted})
        yield _tag("p.more", _tag("a", f"Show {len(clients) - len(shown):,} more", href=link))
    elif route["senders_omitted"] and not wanted:
        yield _tag("p.more", f"The filter finds the other {_count(route['senders_omitted'], 'sender')}.")
    cures = [cure for fault, cure in _CURES.items() if any(row[fault] for row in rows)]
    if len({row["side"] for row in rows if row["pin"]}) > 1:
        cures.append("Pin the senders or the upstream, not both: only one side can be named.")
    if cures:
        yield _tag("ul", *(_tag("li", cure) for cure in cures))
    summary = _tag("summary", "Suggested route, for the --config file")
    is_open = {"open": ""} if route["observing"] else {}
    yield _tag("details", summary, _to_copy("pre", route["suggestion"] or "", "the route"), **is_open)


def _id(route: Json) -> str:
    return "route-" + quote(route["name"], safe="", errors="replace")


def _totals(route: Json) -> _Html:
    states = route["states"]
    upstream = route["upstream_state"]
    totals = (
        (route["observing"], "observing", "observing"),
        (not route["upstream_up"], "trouble", "upstream down"),
        (upstream != "fine", upstream, f"upstream in {upstream}"),
        (route["waiting"], "doubt", f"{route['waiting']:,} waiting"),
        (route["datagrams_dropped"], "trouble", f"{_count(route['datagrams_dropped'], 'datagram')} dropped"),
        (states["trouble"], "trouble", f"{states['trouble']:,} in trouble"),
        (states["doubt"], "doubt", f"{states['doubt']:,} in doubt"),
        (True, "plain", _count(route["senders_known"], "sender")),
        (route["connections_active"], "plain", f"{route['connections_active']:,} open"),
    )
    return _tag("span.totals", *(_tag(f"span.{kind}", text) for is_shown, kind, text in totals if is_shown))


def _outage(route: Json, options: Route) -> _Html:
    if options.listen.udp:
        unit, fate = "record", "Near --memory-limit, the newest are dropped."
    else:
        who = "Clients are" if options.connect_timeout else "One-way traffic waits, and other clients are"
        unit, fate = "connection", f"{who} turned away after {options.dial_timeout:g} s."
    return _tag(
        "p.outage",
        _tag("b", f"The upstream is down: {printable(route['upstream_error'] or 'no answer')}"),
        f"Waiting: {_count(route['waiting'], unit)}. {fate} Start the upstream, or name another and reload.",
    )


def _invitation(route: Json, options: Route) -> _Html:
    """What an empty route shows: a command to try, unless its clients need more than a plain socket."""
    needs = (options.framing, options.accept_proxy, options.tls_cert, options.forward_proxy)
    if any(needs) or options.listen.port is None or options.protocol in ("hl7", "astm"):
        return _tag("p.empty", f"Nobody has sent anything yet. Point a sender at {route['listen']}.")
    where = route["listen"].removeprefix("udp://")
    host, _, port = where.rpartition(":")
    host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    text = "echo 'Добрый день, заказ отправлен' | iconv -f utf-8 -t cp1251"
    if options.charsets or options.upstream_charset is not None:
        text = "echo hello"
    command = f"{text} > /dev/{'udp' if options.listen.udp else 'tcp'}/{host.strip('[]')}/{port}"
    if options.protocol == "http":
        command = f"curl http://{host}:{port}/"
    words = f"Nobody has sent anything yet. Try this in bash. It will reach {route['upstream']}."
    return _tag("div.empty", words, _to_copy("pre", command, "the command"))


def _row(row: Json, route_id: str, is_file: bool) -> _Html:
    role = _tag("span.faint", " upstream") if row["side"] == "upstream" else ""
    how = "named" if row["charset"] else "none seen"
    if row["confidence"] is not None:
        how = f"{row['confidence']:.0%}"
    pin = _as_toml(row["pin"]) if row["pin"] and is_file else row["pin"]
    return _tag(
        f"tr.{row['state']}",
        _tag("th", printable(row["address"]), role, scope="row"),
        _tag("td", row["charset"] or "", _tag("span.faint", f" {how}")),
        _tag("td", f"{row['connections_active']:,}"),
        _tag("td", _size(row["bytes"])),
        _tag("td", _tag("time", _age(row["last_seen"]), datetime=row["last_seen"])),
        _tag("td", *_faults(row), colspan="1" if pin else "2"),
        _tag("td", _to_copy("code", pin, f"the pin of {row['address']}")) if pin else "",
        id=f"{route_id}/{row['side']}/{row['address']}",
    )


def _as_toml(pin: str) -> str:
    """Dotted keys may stand one under another, as inline tables may not."""
    option, value = pin.removeprefix("--").split()
    host, _, label = value.rpartition("=")
    return f'{option}."{host}" = "{label}"' if host else f'{option} = "{label}"'


def _faults(row: Json) -> Iterator[_Html]:
    counts = [f"lost {_size(row['undelivered'])}"] if row["undelivered"] else []
    counts += [f"{row[fault]:,} {fault}" for fault in FAULTS if row[fault] and fault != "undelivered"]
    if counts:
        yield _tag("b", ", ".join(counts))
    if row["last_error"]:
        yield _tag("div", printable(row["last_error"]))


def _to_copy(name: str, text: str, what: str) -> _Html:
    return _tag("div.copy", _tag(name, text), _tag("button", "Copy", aria_label=f"Copy {what}"))


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _size(count: int) -> str:
    for unit, size in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def _age(last_seen: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(last_seen)).total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago" if seconds >= 3 else "now"
