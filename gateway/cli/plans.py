"""The options of `convert`, and the `Plan` that they give. Most are a route's, and mean the same."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..charsets import UTF_8, Charset, Policy, Unicode
from ..config import values
from ..config.conflicts import FRAMING_OR_PROTOCOL
from ..config.settings import ROUTE_OPTIONS, Option, Route
from ..config.sources import ConfigError, Sources, parse_value, read_text, resolve, with_site_table
from ..texts import target_of
from .conversion import Plan

#: The others are dialogues, which need both ends.
_PROTOCOLS = ("auto", "text", "syslog", "hl7")
_POLICY = "(default: replace; with --in-place, close)"


def _like(route_option: str, **changes: Any) -> Option:
    return replace(ROUTE_OPTIONS[route_option], **changes)


def _new(name: str, metavar: str, help: str, parse: Callable[[str], Any] = values.one_line) -> Option:
    return Option(name, None, parse, metavar, help)


OPTIONS = [
    _like("client-charset", name="charset", help="the input's charset: a name, auto (the default) or a list"),
    _new("to", "CHARSET", "write this charset, from UTF-8 unless --charset is given", values.charset),
    _like("language"),
    _like("table"),
    _like(
        "protocol",
        parse=values.one_of(*_PROTOCOLS),
        metavar="|".join(_PROTOCOLS),
        help="what the input holds; text turns off the checks for other content",
    ),
    _like("framing"),
    _like("detect"),
    _like("on-invalid", default=None, help=f"what to do with invalid bytes {_POLICY}"),
    _like("on-unencodable", default=None, help=f"what to do with characters that --to lacks {_POLICY}"),
    _like("repair"),
    _new("config", "FILE", "take these options from a route in this file; flags override it"),
    _new("route", "NAME", "the route to use, if the file has several"),
]


def plan_from(arguments: argparse.Namespace) -> Plan:
    given: dict[str, Any] = {}
    for option in OPTIONS:
        if (text := getattr(arguments, option.attribute)) is not None:
            given[option.attribute] = parse_value(option, f"--{option.name}", text)
    route = _route_in_file(given.pop("config", None), given.pop("route", None))
    target, bom = target_of(arguments.to.strip()) if given.pop("to", None) else (UTF_8, b"")
    source: tuple[Charset, ...] = given.pop("charset", route.charsets if target is UTF_8 else (UTF_8,))
    for policy in ("on_invalid", "on_unencodable"):
        # In place, what is replaced is gone for good. So only a flag can allow that.
        if arguments.in_place and getattr(route, policy) is Policy.REPLACE:
            given.setdefault(policy, Policy.CLOSE)
    route = _with_flags(route, given)
    if "table" in given:
        route = with_site_table(_reading(route, (_under_table(source, target),)), {})

    if arguments.bom:
        if not isinstance(target, Unicode):
            raise ConfigError(f"--bom is for UTF-8, UTF-16 and UTF-32, and {target.name} has none")
        bom = target.bom
    if bom and route.framing and route.framing.length:
        raise ConfigError("a BOM would be read as the first length, so it cannot go with this --framing")
    target = target.as_named(route.site_charset)
    is_read_unaided = bool(bom) or target.name in ("UTF-8", "US-ASCII")
    options = _reading(route, source).options
    options = replace(options, decoding=options.decoding.for_document())
    is_of_datagrams = route.listen.udp and not route.framing
    return Plan(route.relay_name, options, target, bom, not is_read_unaided, is_of_datagrams)


def _reading(route: Route, charsets: tuple[Charset, ...]) -> Route:
    """The route with the file as its client, whichever side the file was captured from."""
    return replace(route, client_charset=charsets, upstream_charset=None, senders=None)


def _route_in_file(path: str | None, name: str | None) -> Route:
    if path is None:
        if name is not None:
            raise ConfigError("--route needs --config")
        return Route()
    routes = {route.name: route for route in resolve(Sources({"config": path}, {}, read_text(path))).routes}
    if name is None and len(routes) == 1:
        [name] = routes
    if name not in routes:
        problem = "several routes" if name is None else f"no route {name!r}"
        raise ConfigError(f"{path} has {problem}; choose among {', '.join(routes)} with --route")
    return routes[name]


def _with_flags(route: Route, given: dict[str, Any]) -> Route:
    if "protocol" in given:
        route = replace(route, framing=None, forward_proxy=None)
    elif "framing" in given:
        route = replace(route, protocol="auto")
    route = replace(route, **given)
    if route.framing and route.protocol != "auto":
        raise ConfigError(FRAMING_OR_PROTOCOL)
    if route.relay_name not in (*_PROTOCOLS, "framed"):
        raise ConfigError(
            f"route {route.name!r} carries {route.relay_name}, which needs both ends of a connection; "
            "--protocol text converts the file as plain text"
        )
    return route


def _under_table(source: tuple[Charset, ...], target: Charset) -> Charset:
    """The charset that `--table` lies over: the input's if that is a legacy one, and else the output's."""
    if len(source) == 1 and not isinstance(source[0], Unicode):
        return source[0]
    if target is UTF_8:
        raise ConfigError("--table needs one legacy charset; name it with --charset or --to")
    return target
