"""Every option, declared once. The flags, variables, file keys, help and `check` all derive from this."""

import ipaddress
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from ..charsets import Charset, Policy
from ..detection.languages import parse_languages
from ..detection.prior import Scope
from ..protocols import RELAYS
from ..protocols.relay import CLIENT, SIDES, UPSTREAM, RouteOptions, Side
from ..stream.options import DecodeOptions
from ..telemetry.logs import FORMATS, LEVELS
from . import values
from .values import Address, Network, SenderRule

if TYPE_CHECKING:
    from ..framing.spec import FramingSpec
    from ..protocols.http.allow_list import AllowList

DIAL_TIMEOUT = 5.0
#: The `off` of an option that cannot be switched off.
NEVER = object()


@dataclass(frozen=True)
class Option:
    """How one setting is parsed and described."""

    name: str
    default: Any
    parse: Callable[[str], Any]
    metavar: str
    help: str
    #: Its value when it is switched off.
    off: Any = NEVER

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def variable(self) -> str:
        return f"UTF8_GATEWAY_{self.attribute.upper()}"


def _option(default: Any, parse: Callable[[str], Any], metavar: str, help: str, off: Any = NEVER) -> Any:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help, "off": off})


def _choice(default: str | None, help: str, words: Iterable[str], off: Any = NEVER) -> Any:
    return _option(default, values.one_of(*words), "|".join(words), help, off)


def _optional(parse: Callable[[str], Any], metavar: str, help: str, off: Any = NEVER) -> Any:
    return _option(None, parse, metavar, help, off)


def _seconds(default: float | None, parse: Callable[[str], Any], help: str, off: Any = NEVER) -> Any:
    return _option(default, parse, "SECONDS", help, off)


def _count(default: int | None, metavar: str, help: str) -> Any:
    return _option(default, values.count, metavar, help)


def _text(metavar: str, help: str) -> Any:
    return _optional(values.one_line, metavar, help)


# These two import their modules when they are used, since that is a tenth of a command's start-up.


def _framing(text: str) -> "FramingSpec":
    from ..framing.spec import parse_framing

    return parse_framing(text)


def _allow_list(text: str) -> "AllowList":
    from ..protocols.http.allow_list import parse_allow_list

    return parse_allow_list(text)


@dataclass(frozen=True)
class Route:
    """The settings of one listener and its upstream, in the order of `--help`."""

    name: str = _option(
        "", values.one_line, "NAME", "the route's name in logs and metrics (default: its address)"
    )
    listen: Address = _option(
        Address("127.0.0.1", 9000),
        values.listen_address,
        "ADDR",
        "where clients connect: PORT, HOST:PORT, [V6]:PORT, unix:PATH or udp://[HOST:]PORT",
    )
    upstream: tuple[Address, ...] | None = _optional(
        values.upstream_addresses,
        "ADDR[,ADDR]",
        "your service, as for --listen or as tls://HOST:PORT; several fail over in order (default: stdout)",
    )

    observe: bool | None = _optional(
        values.switch, "on|off", "change no bytes, and report what conversion would find", off=None
    )
    capture: str | None = _optional(values.folder, "DIR", "save the original bytes in this folder", off=None)

    client_charset: tuple[Charset, ...] | None = _optional(
        values.charsets, "CHARSET", "the clients' charset: a name, auto, or a comma list to detect among"
    )
    upstream_charset: tuple[Charset, ...] | None = _optional(
        values.charsets, "CHARSET", "the upstream's charset; with neither option, both sides are detected"
    )
    senders: tuple[SenderRule, ...] | None = _optional(
        values.senders, "CIDR=CHARSET[,...]", "the charset of each network of clients"
    )
    reverse: Literal["encode", "pass"] | None = _choice(
        None,
        "encode text for the legacy side, or leave it (default: encode if the charset is named)",
        ("encode", "pass"),
    )
    on_invalid: Policy = _choice(
        Policy.REPLACE, "what to do with invalid bytes", (Policy.REPLACE, Policy.ESCAPE, Policy.CLOSE)
    )
    on_unencodable: Policy = _choice(
        Policy.REPLACE, "what to do with characters that the legacy charset lacks", Policy
    )
    table: str | None = _text("FILE", "a mapping file that adds your own characters to the named charset")
    repair: tuple[Charset, Charset] | Literal["auto"] | None = _optional(
        values.repair, "auto|ACTUAL:MISREAD", "undo an earlier wrong decoding (mojibake)", off=None
    )

    language: tuple[str, ...] | None = _optional(
        parse_languages, "TAG[,TAG]", "the languages to expect, such as pl or zh-Hans"
    )
    detect: Literal["stream", "line"] | None = _choice(
        None, "detect for each stream or each line (default: stream; line for syslog)", ("stream", "line")
    )
    hold: float = _seconds(0.25, values.seconds, "the silence after which detection stops waiting")
    sender_memory: float = _seconds(3600, values.seconds, "how long a sender's charset is remembered", off=0)

    protocol: str = _choice("auto", "the protocol of the connections", RELAYS)
    framing: "FramingSpec | None" = _optional(
        _framing, "SPEC", "the records' layout, such as length:u16be, delimited:02..03 or fixed:4,10,2"
    )
    on_unsupported: Literal["refuse", "pass"] = _choice(
        "refuse", "what to do with a stream that is not text", ("refuse", "pass")
    )
    upstream_framing: Literal["count", "line"] | None = _choice(
        None,
        "how datagrams are framed on a stream (default: octet counts for syslog, lines for the rest)",
        ("count", "line"),
    )
    upstream_host: str | None = _optional(
        values.host_header, "NAME", "the Host for an HTTP upstream, and the name that TLS verifies"
    )
    text_types: tuple[str, ...] | None = _optional(
        values.media_types, "TYPE[,TYPE]", "further HTTP media types to convert as text"
    )
    forward_proxy: "AllowList | None" = _optional(
        _allow_list, "ALLOW[,ALLOW]", "act as an HTTP proxy for these sites: public, host names or networks"
    )

    max_connections: int | None = _count(
        None, "N", "the most connections in each worker (default: what the limit on open files allows)"
    )
    connect_timeout: float | None = _seconds(
        None,
        values.positive_seconds,
        "how long any client waits for the upstream (default: 5, and no limit for one-way traffic)",
    )
    idle_timeout: float | None = _seconds(
        None, values.time_limit, "reset a connection that is silent for this long", off=None
    )

    tls_cert: str | None = _text("FILE", "serve TLS with this PEM certificate chain")
    tls_key: str | None = _text("FILE", "the private key, if --tls-cert does not include it")
    tls_client_ca: str | None = _text("FILE", "require client certificates from this CA")
    upstream_ca: str | None = _text("FILE", "the CA that verifies a tls:// upstream (default: the system's)")
    upstream_cert: str | None = _text("FILE", "present this PEM certificate chain to a tls:// upstream")
    upstream_key: str | None = _text("FILE", "the private key, if --upstream-cert does not include it")
    upstream_tls_min: str | None = _choice(
        None, "the oldest TLS version that an upstream may use (default: 1.2)", ("1.0", "1.1", "1.2", "1.3")
    )
    accept_proxy: tuple[Network, ...] | None = _optional(
        values.networks, "CIDR[,CIDR]", "require a PROXY header, and accept only these peers", off=None
    )
    send_proxy: Literal["v1", "v2"] | None = _choice(
        None, "send a PROXY header to the upstream", ("v1", "v2"), off=None
    )

    #: The named charset with `table` laid over it, once that file has been read. It is no option, so
    #: routes that differ only in it are equal.
    site_charset: Charset | None = field(default=None, compare=False)

    @property
    def legacy_side(self) -> Side | None:
        """The side that is not UTF-8, or None if both sides are detected."""
        if self.upstream_charset is not None:
            return UPSTREAM
        if self.client_charset is not None or self.senders or self.reverse:
            return CLIENT
        return None

    @property
    def has_client_addresses(self) -> bool:
        """The clients of a Unix socket have none, unless a PROXY header gives them."""
        return self.listen.port is not None or bool(self.accept_proxy)

    @property
    def sends_datagrams(self) -> bool:
        return any(address.udp for address in self.upstream or ())

    @property
    def dial_timeout(self) -> float:
        return self.connect_timeout or DIAL_TIMEOUT

    @property
    def dials_tls(self) -> bool:
        """Whether it may speak TLS to an upstream. A forward proxy does to an https site."""
        return bool(self.forward_proxy or any(address.tls for address in self.upstream or ()))

    @property
    def charsets(self) -> tuple[Charset, ...]:
        """One charset to name it, several to detect among, or none for `auto`."""
        return self.upstream_charset or self.client_charset or ()

    @cached_property
    def options(self) -> RouteOptions:
        """What the route does to the bytes of a client that `senders` does not list."""
        return self._options_with(self.charsets)

    def options_for(self, host: str | None) -> RouteOptions:
        """The same for the client at this IP address."""
        if self.senders and host:
            address = ipaddress.ip_address(host)
            for network, options in self.options_by_network.items():
                if address in network:
                    return options
        return self.options

    @cached_property
    def options_by_network(self) -> dict[Network, RouteOptions]:
        return {rule.network: self._options_with(rule.charsets) for rule in self.senders or ()}

    def _options_with(self, charsets: tuple[Charset, ...]) -> RouteOptions:
        named = charsets[0].as_named(self.site_charset) if len(charsets) == 1 else None
        decoding = DecodeOptions(
            charset=named,
            candidates=charsets if len(charsets) > 1 else None,
            scope=Scope.LINE if self.detect == "line" else Scope.STREAM,
            hold=self.hold,
            repair=self.repair,
            languages=self.language or (),
        )
        ends = ([self.listen], self.upstream or [None])
        return RouteOptions(
            legacy=self.legacy_side,
            decoding=decoding,
            encode_back=self.reverse == "encode" if self.reverse else named is not None,
            detect=self.detect,
            reverse=self.reverse,
            on_invalid=self.on_invalid,
            on_unencodable=self.on_unencodable,
            on_unsupported=self.on_unsupported,
            framing=self.framing,
            upstream=self.upstream[0].host if self.upstream else None,
            without_reset=tuple(side for side in SIDES if not all(map(_has_reset, ends[side]))),
            upstream_host=self.upstream_host,
            upstream_ports=tuple(str(address.port) for address in self.upstream or ()),
            forward_proxy=self.forward_proxy,
            text_types=self.text_types or (),
            listen_host=self.listen.host,
            sender_memory=self.sender_memory,
            is_observed=bool(self.observe),
        )

    @cached_property
    def relay_name(self) -> str:
        """The key in `RELAYS` of the relay that a connection starts with."""
        if self.framing:
            return "framed"
        return "http" if self.forward_proxy else self.protocol


def _has_reset(address: Address | None) -> bool:
    """Standard output and Unix sockets have none."""
    return address is not None and address.port is not None


@dataclass(frozen=True)
class Settings:
    """The settings of the process, with its routes."""

    routes: tuple[Route, ...]
    config: str | None = _text("FILE", "read the options and routes from this TOML file")
    admin: Address | None = _optional(
        values.address, "ADDR", "serve the status page, /healthz, /readyz and /metrics", off=None
    )
    admin_allow: tuple[Network, ...] | None = _optional(
        values.networks, "CIDR[,CIDR]", "who may see the status page (default: loopback)"
    )
    memory_limit: int = _count(256, "MIB", "the most that each worker buffers")
    capture_limit: int = _count(1024, "MIB", "the most that --capture keeps; old files go first")
    workers: int = _count(1, "N", "the number of worker processes")
    drain_timeout: float = _seconds(25, values.seconds, "how long open connections may go on after SIGTERM")
    log_format: str = _choice("text", "the format of the log on stderr", FORMATS)
    log_level: str = _choice("info", "the lowest level that is logged", LEVELS)


def _declared(kind: type) -> dict[str, Option]:
    options = (Option(f.name.replace("_", "-"), f.default, **f.metadata) for f in fields(kind) if f.metadata)
    return {option.name: option for option in options}


ROUTE_OPTIONS = _declared(Route)
PROCESS_OPTIONS = _declared(Settings)
OPTIONS = ROUTE_OPTIONS | PROCESS_OPTIONS
