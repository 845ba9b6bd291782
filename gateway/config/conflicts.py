"""Options that contradict each other. Each check yields a message for every conflict that it finds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import permutations

from .settings import ROUTE_OPTIONS, Route, Settings
from .values import Address

FRAMING_OR_PROTOCOL = "give either --framing or --protocol: with --framing, no protocol is looked for"

#: Protocols in which the two ends must answer each other.
_DIALOGUES = ("http", "telnet", "astm")
#: The addresses of loopback that these hosts stand for too.
_LOOPBACK = {"localhost": ("127.0.0.1", "::1"), "::": ("127.0.0.1", "::1"), "0.0.0.0": ("127.0.0.1",)}


def first_conflict(route: Route) -> str | None:
    checks = (_of_charsets, _of_protocols, _of_the_upstream, _of_datagrams, _of_tls)
    return next((message for check in checks for message in check(route)), None)


def first_clash(settings: Settings) -> str | None:
    """Of two listeners that cannot both be bound, or two routes of one name."""
    owners = [(route.listen, f"route {route.name!r}") for route in settings.routes]
    # Port 0 asks for any free one, so it clashes with no route's.
    if settings.admin and settings.admin.port != 0:
        owners.append((settings.admin, "the admin server"))
    by_port = defaultdict(list)
    for address, owner in owners:
        by_port[address.port or address, address.udp].append((address, owner))
    for on_one_port in by_port.values():
        for (wide, first), (narrow, second) in permutations(on_one_port, 2):
            if wide == narrow:
                return f"{first} and {second} both listen on {wide}"
            if _takes_in(wide.host, narrow.host):
                return f"{first} listens on {wide}, so {second} cannot listen on {narrow}"
    [(name, count)] = Counter(route.name for route in settings.routes).most_common(1)
    return f"two routes are named {name!r}" if count > 1 else None


def cautions(settings: Settings) -> Iterator[tuple[str, str]]:
    """The routes that are valid but dangerous, each with the reason."""
    for route in settings.routes:
        if route.forward_proxy and not _is_local(route.listen):
            yield route.name, "this forward proxy listens beyond loopback, and has no authentication"


def _is_local(address: Address) -> bool:
    with suppress(ValueError):
        return address.port is None or ip_address(address.host).is_loopback
    return address.host == "localhost"


def _takes_in(wide: str, narrow: str) -> bool:
    """What a name other than `localhost` stands for is known only when it is bound."""
    is_ipv4 = narrow.replace(".", "").isdigit()
    if wide == "::":
        from ..system import is_dual_stack  # Sockets are slow to import, and `convert` needs none.

        return is_dual_stack() if is_ipv4 else ":" in narrow or narrow == "localhost"
    if wide == "0.0.0.0":
        return is_ipv4 or narrow == "localhost"
    return narrow in _LOOPBACK.get(wide, ())


def _given(route: Route, *names: str) -> list[str]:
    """Those of the options that are set."""
    return [name for name in names if getattr(route, ROUTE_OPTIONS[name].attribute) is not None]


def _of_charsets(route: Route) -> Iterator[str]:
    if route.upstream_charset is not None:
        for name in _given(route, "client-charset", "senders"):
            yield f"give either --{name} or --upstream-charset: only one side is the legacy side"
    if route.senders and not route.has_client_addresses:
        yield "--senders needs --accept-proxy on a unix: --listen, whose clients have no address"
    if route.table and len(route.charsets) != 1:
        yield "--table needs one named charset; give --client-charset or --upstream-charset"


def _of_protocols(route: Route) -> Iterator[str]:
    if route.framing and route.protocol != "auto":
        yield FRAMING_OR_PROTOCOL
    if route.framing and route.framing.needs_legacy_side and route.legacy_side is None:
        yield "--framing fixed needs --client-charset or --upstream-charset, to say whose widths are in bytes"
    if route.forward_proxy:
        for name in _given(route, "upstream", "upstream-host", "framing", "send-proxy", "observe"):
            yield f"--forward-proxy cannot be used with --{name}"
        if route.protocol not in ("auto", "http"):
            yield f"--forward-proxy cannot be used with --protocol {route.protocol}"


def _of_the_upstream(route: Route) -> Iterator[str]:
    if route.upstream is None and not route.forward_proxy:
        for name in _given(route, "upstream-charset", "upstream-host", "send-proxy"):
            yield f"--{name} needs --upstream"
        if route.protocol in _DIALOGUES:
            yield f"--protocol {route.protocol} needs --upstream"
    if any(_is_own_address(route.listen, upstream) for upstream in route.upstream or ()):
        yield "--upstream is the address of --listen, so connections would loop"


def _of_datagrams(route: Route) -> Iterator[str]:
    is_to_a_stream = route.upstream is not None and not route.sends_datagrams
    if route.upstream_framing and not (route.listen.udp and is_to_a_stream):
        yield "--upstream-framing needs a udp:// --listen, and an --upstream that is a stream"
    is_wide = any(not charset.keeps_ascii for charset in route.upstream_charset or ())
    if route.listen.udp and is_to_a_stream and is_wide:
        yield "datagrams are framed in ASCII on a stream, so --upstream-charset cannot be UTF-16 or EBCDIC"
    if not route.listen.udp:
        if route.sends_datagrams:
            yield "a udp:// --upstream needs a udp:// --listen, since a stream has no datagrams"
        return
    for name in _given(route, "tls-cert", "accept-proxy", "send-proxy", "framing", "forward-proxy"):
        yield f"--{name} cannot be used with a udp:// --listen"
    if route.protocol not in ("auto", "text", "syslog"):
        yield f"--protocol {route.protocol} cannot be used with a udp:// --listen"


def _of_tls(route: Route) -> Iterator[str]:
    if not route.dials_tls:
        for name in _given(route, "upstream-ca", "upstream-cert", "upstream-tls-min"):
            yield f"--{name} needs a tls:// upstream"
    if route.upstream_key and not route.upstream_cert:
        yield "--upstream-key needs --upstream-cert"
    if not route.tls_cert:
        for name in _given(route, "tls-key", "tls-client-ca"):
            yield f"--{name} needs --tls-cert"


def _is_own_address(listen: Address, upstream: Address) -> bool:
    ours, theirs = ({each.host, *_LOOPBACK.get(each.host, ())} for each in (listen, upstream))
    return (upstream.port, upstream.udp) == (listen.port, listen.udp) and not ours.isdisjoint(theirs)
