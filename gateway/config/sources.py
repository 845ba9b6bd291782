"""Merges flags, the environment and the file into settings, and names whatever is wrong with them."""

import os.path
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ..charsets import with_table
from ..telemetry.errors import cause_of
from .conflicts import first_clash, first_conflict
from .settings import NEVER, OPTIONS, PROCESS_OPTIONS, ROUTE_OPTIONS, Option, Route, Settings
from .values import OFF, ON, suggestion

_RELATIVE_SOCKET = re.compile(r"(?i)(?:^|,)\s*unix:(?=[^/])")
#: A table that has not changed gives the same charset after a reload.
_with_table = lru_cache(maxsize=256)(with_table)


class ConfigError(Exception):
    """A wrong option or file. The message is one line."""


@dataclass(frozen=True)
class Sources:
    """Options as they were given. All are text, so the supervisor can send them to its workers."""

    flags: dict[str, str]
    environment: dict[str, str]
    file_text: str = ""
    #: Certificates and tables by path, once read. A worker that starts later must not meet a file that
    #: has since been spoilt.
    files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def gather(cls, flags: dict[str, str], environment: Mapping[str, str]) -> "Sources":
        """An empty variable counts as unset, as `NAME=${NAME}` in a Compose file means it to."""
        variables = (option.variable for option in OPTIONS.values())
        given = {name: text for name in variables if (text := environment.get(name, "").strip())}
        return cls(flags, given)

    @property
    def path(self) -> str | None:
        return self.flags.get("config", self.environment.get(PROCESS_OPTIONS["config"].variable))

    def given(self, options: dict[str, Option]) -> dict[str, tuple[str, str]]:
        """For each of `options` that a flag or a variable sets: which one does, and to what."""
        variables = {o.name: o.variable for o in options.values() if o.variable in self.environment}
        given = {name: (variable, self.environment[variable]) for name, variable in variables.items()}
        return given | {name: (f"--{name}", text) for name, text in self.flags.items() if name in options}


def resolve(sources: Sources) -> Settings:
    import tomllib  # Most commands have no file.

    path = sources.path or ""
    try:
        # Without a line end, an error on the last line would not be given its number.
        document = tomllib.loads(sources.file_text.removesuffix("\n") + "\n")
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}{_advice_on_syntax(error, sources.file_text)}") from None
    tables = document.pop("route", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ConfigError(f"{path}: each route must begin with [[route]], in double brackets")
    process = _from_table(document, PROCESS_OPTIONS, path, path)
    process |= _parse(sources.given(PROCESS_OPTIONS), PROCESS_OPTIONS)

    given = sources.given(ROUTE_OPTIONS)
    if tables and given:
        source = next(iter(given.values()))[0]
        raise ConfigError(f"{source} cannot be mixed with the routes in {path}; set it in a [[route]]")
    if sources.path is not None and not tables and not given:
        raise ConfigError(f"{path} has no [[route]]")
    routes = [_route_in_file(table, number, path) for number, table in enumerate(tables, 1)]
    routes = routes or [_checked(Route(**_parse(given, ROUTE_OPTIONS)), "", "--")]
    settings = Settings(tuple(with_site_table(route, sources.files) for route in routes), **process)
    if clash := first_clash(settings):
        raise ConfigError(f"{settings.config}: {clash}" if settings.config else clash)
    return settings


def _advice_on_syntax(error: Exception, text: str) -> str:
    """`tomllib` shows no line, and does not say what makes a value invalid."""
    place = re.search(r"at line (\d+)", str(error))
    line = ": " + text.split("\n")[int(place[1]) - 1].strip() if place else ""
    if re.match("Invalid (hex )?value|Unescaped|Expected newline", str(error)):
        return f"""{line}; text goes in "plain quotes", or in 'single ones' if it has a backslash"""
    return line


def with_site_table(route: Route, files: dict[str, str]) -> Route:
    """The route with its `table` laid over its charset. The file is read unless `files` has it."""
    if route.table is None:
        return route
    if route.table not in files:
        files[route.table] = read_text(route.table)
    try:
        return replace(route, site_charset=_with_table(route.charsets[0], files[route.table]))
    except ValueError as error:
        raise ConfigError(f"{route.table}: {error}") from None


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise ConfigError(f"{path}: {cause_of(error)}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None


def parse_value(option: Option, source: str, text: str) -> Any:
    try:
        return option.parse(text.strip())
    except ValueError as error:
        if option.off is not NEVER and text.strip().lower() in OFF:
            return option.off
        raise ConfigError(f"{source}: {error}") from None


def _parse(given: dict[str, tuple[str, str]], options: dict[str, Option]) -> dict[str, Any]:
    return {options[name].attribute: parse_value(options[name], *given[name]) for name in given}


def _route_in_file(table: dict[str, Any], number: int, path: str) -> Route:
    name = table.get("name")
    where = f"{path}: route {repr(name) if isinstance(name, str) else number}"
    return _checked(Route(**_from_table(table, ROUTE_OPTIONS, where, path)), f"{where}: ", "")


def _from_table(table: dict[str, Any], options: dict[str, Option], where: str, path: str) -> dict[str, Any]:
    given = {}
    folder = folder_of(path)
    for key, value in table.items():
        if key not in options or key == "config":
            raise ConfigError(f"{where}: {_misplaced(key)}")
        option = options[key]
        is_path = option.metavar in ("FILE", "DIR")
        # Where any text would do, `false` must not become the name of a file or a host.
        is_odd_path = is_path and not isinstance(value, str | bool)
        if is_odd_path or (isinstance(value, bool) and option.off is NEVER):
            raise ConfigError(f"{where}: {key} takes {option.metavar}, not {str(value).lower()}")
        text = _as_flag(value)
        is_on_or_off = option.off is not NEVER and text.lower() in (*ON, *OFF)
        if is_path and text and not is_on_or_off:
            text = os.path.join(folder, os.path.expanduser(text))
        elif option.metavar.startswith("ADDR"):
            text = _RELATIVE_SOCKET.sub(r"\g<0>" + folder.replace("\\", "\\\\"), text)
        given[key] = f"{where}: {key}", text
    return _parse(given, options)


def folder_of(path: str) -> str:
    """What goes before the relative paths in a config file."""
    return os.path.join(os.path.dirname(path), "")


def _as_flag(value: object, *keys: str) -> str:
    """A value from the file, as a flag would spell it. To TOML, a bare 10.0.0.1 is four nested `keys`."""
    if isinstance(value, dict):
        return ",".join(_as_flag(item, *keys, key) for key, item in value.items())
    if keys:
        return f"{'.'.join(keys)}={_as_flag(value)}"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value)


def _misplaced(key: str) -> str:
    if key in ROUTE_OPTIONS:
        return f"{key} belongs in a [[route]]"
    if key in PROCESS_OPTIONS and key != "config":
        return f"{key} belongs at the top of the file, before the first [[route]]"
    return f"unknown key {key!r}{suggestion(key, ['route', *OPTIONS])}"


def _checked(route: Route, where: str, dashes: str) -> Route:
    """The route with its defaults filled in, unless its options contradict each other."""
    if conflict := first_conflict(route):
        raise ConfigError(where + conflict.replace("--", dashes))
    return replace(route, name=route.name or str(route.listen))
