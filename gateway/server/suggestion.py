"""The route that would carry what has been seen, for the operator to copy into the config file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..charsets import lookup
from ..config import values
from ..config.conflicts import first_conflict
from ..config.settings import Route
from ..detection.languages import parse_languages
from ..detection.priors import own_languages
from ..framing.spec import parse_framing
from ..guard.watch import SYSLOG
from ..protocols.observer import BARE, UNFRAMED
from ..protocols.relay import CLIENT, SIDES
from ..telemetry.stats import SENDERS

Row = dict[str, Any]


def suggest(route: Route, senders: Sequence[Row], framings: set[str]) -> Route:
    """`senders` are the rows of the status document, and `framings` are those of `Findings`."""
    route = replace(route, observe=None)
    # Text in doubt may have been legacy too, whatever has followed it.
    legacy = [row for row in senders if row["uncertain"] or {row["charset"], row["usage"]} - {None, "UTF-8"}]
    for change in (_of_charsets(route, legacy), _of_language(route, senders)):
        route = _changed(route, change)
    return _changed(route, _of_framing(route, framings, legacy))


def _changed(route: Route, change: dict[str, Any]) -> Route:
    changed = replace(route, **change)
    return route if first_conflict(changed) else changed


def _of_framing(route: Route, framings: set[str], legacy: Sequence[Row]) -> dict[str, Any]:
    """A framing would refuse every connection that lacks it, and hold back what a bare side sends.

    So that side must be one that can be left unconverted.
    """
    found = framings - {*BARE}
    if found == {SYSLOG}:
        return {"protocol": "syslog"}
    bare = {side for side in SIDES if BARE[side] in framings}
    converted = {route.legacy_side, *(SENDERS.index(row["side"]) for row in legacy)}
    is_carried = len(bare) < len(SIDES) and bare.isdisjoint(converted)
    change: dict[str, Any] = {}
    if found - {UNFRAMED}:
        if len(found) > 1 or "" in found or not is_carried:
            return {"on_unsupported": "pass"}
        change["framing"] = parse_framing(*found)
    if bare and is_carried:
        change["reverse"] = "pass"
        if CLIENT in bare:
            change["upstream_charset"] = route.upstream_charset or ()
    return change


def _of_charsets(route: Route, legacy: Sequence[Row]) -> dict[str, Any]:
    """To name one side's charset makes the other the UTF-8 side, so that must have shown nothing else."""
    pinned = [row for row in legacy if row["pin"]]
    if not pinned or len({row["side"] for row in legacy}) > 1:
        return {}
    if pinned[0]["side"] == "upstream":
        return {"upstream_charset": values.charsets(pinned[0]["usage"])}
    if not route.has_client_addresses:
        return {"client_charset": values.charsets(pinned[0]["usage"])}
    rules = {rule.where: rule for rule in route.senders or ()}
    for row in sorted(pinned, key=lambda row: row["address"]):
        [rules[row["address"]]] = values.senders(f"{row['address']}={row['usage']}")
    return {"senders": tuple(rules.values())}


def _of_language(route: Route, senders: Sequence[Row]) -> dict[str, Any]:
    """If the senders that have shown a language agree, that helps those that are in doubt."""
    legacy = [row for row in senders if row["usage"] not in (None, "UTF-8")]
    languages = {row["language"] for row in legacy if row["language"]}
    # A sender of Chinese or Japanese records no language, but its charset rules the others out.
    charsets = [lookup(row["usage"]) for row in legacy]  # A sender of several has None.
    is_shared = all(charset and languages <= own_languages(charset).keys() for charset in charsets)
    is_needed = route.language is None and any(row["uncertain"] for row in senders)
    if is_needed and len(languages) == 1 and is_shared:
        with suppress(ValueError):
            return {"language": parse_languages(*languages)}
    return {}
