"""Settings in words, for `check` and for the log at start."""

import json
from collections.abc import Iterator
from typing import Any

from ..protocols.relay import SIDES, RouteOptions, Side
from ..telemetry.stats import SENDERS
from .settings import PROCESS_OPTIONS, ROUTE_OPTIONS, Option, Route, Settings
from .sources import folder_of
from .values import Address


def direction(route: Route, sender: Side) -> str:
    """What happens to the text that `sender` sends."""
    if route.observe:
        return "untouched, and observed"
    usual = _treatment(route.options, sender)
    listed = {_treatment(options, sender) for options in route.options_by_network.values()} - {usual}
    return f"{usual}; for listed senders, {' or '.join(sorted(listed))}" if listed else usual


def _treatment(options: RouteOptions, sender: Side) -> str:
    decoding = options.decoding
    if decoding.charset:
        legacy = decoding.charset.name
    elif decoding.candidates:
        legacy = f"detected among {', '.join(map(str, decoding.candidates))}"
    else:
        legacy = "detected"
    if options.legacy in (None, sender):
        return f"{legacy} to UTF-8, repaired" if decoding.repair else f"{legacy} to UTF-8"
    return f"UTF-8 to {legacy}" if options.encode_back else "untouched"


def directions(route: Route) -> dict[str, str]:
    has_way_back = (route.upstream or route.forward_proxy) and not route.listen.udp
    senders = SIDES if has_way_back else SIDES[:1]
    return {f"from_{SENDERS[sender]}": direction(route, sender) for sender in senders}


def as_toml(settings: Settings) -> str:
    """The effective settings, as a file that gives the same ones."""
    lines = [*_assignments(settings, PROCESS_OPTIONS)]
    for route in settings.routes:
        comments = (f"# {name.replace('_', ' ')}: {text}" for name, text in directions(route).items())
        lines += ["", "[[route]]", *comments, *_assignments(route, ROUTE_OPTIONS)]
    return "\n".join(lines)


def as_table(route: Route, config: str | None) -> str:
    """A `[[route]]` for the file `config`, with its address and the options that are not at their
    defaults."""
    given = {
        name: option
        for name, option in ROUTE_OPTIONS.items()
        if name == "listen" or getattr(route, option.attribute) != option.default
    }
    return "\n".join(["[[route]]", *_assignments(route, given, folder_of(config or "")), ""])


def _assignments(source: Route | Settings, options: dict[str, Option], folder: str = "") -> Iterator[str]:
    """Paths are written as a file in `folder` would have them."""
    for name, option in options.items():
        value = getattr(source, option.attribute)
        if name == "senders" and value:
            # A line for each, since TOML lets nothing be added to an inline table, and a pin must fit in.
            for rule in value:
                yield f"{name}.{json.dumps(rule.where)} = {json.dumps(_plain(name, rule.charsets))}"
        elif name != "config" and value is not None:
            value = _plain(name, value)
            if option.metavar in ("FILE", "DIR"):
                value = value.removeprefix(folder)
            elif option.metavar.startswith("ADDR"):
                value = value.replace(f"unix:{folder}", "unix:")
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}"


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, tuple) and not isinstance(value, Address):
        separator = ":" if name == "repair" else ","
        return separator.join(map(str, value)) or "auto"
    return value if isinstance(value, int | float) else str(value)
