"""Whom a request is for (RFC 9112 §3.2), and whether this route may answer for them.

GET /a HTTP/1.1                       the route's upstream
GET http://old.example/a HTTP/1.1     the same, if that is one of its names; any site, on a forward proxy
CONNECT old.example:443 HTTP/1.1      a tunnel, on a forward proxy
"""

import re
from ipaddress import IPv6Address

from ...relay import Client, Dial, RouteOptions
from ..allow_list import ascii_host_name
from ..wire.heads import HttpError, RequestHead

_DEFAULT_PORTS = {b"http": 80, b"https": 443}
_LOOPBACK_NAMES = frozenset(("localhost", "127.0.0.1", "::1"))

# Host = uri-host [ ":" port ]
_HOST = re.compile(
    rb"""
    (?: \[ (?P<literal> [\w:.%~-]+ ) \]                 # IP-literal
      | (?P<name> [\w.~%!$&'()*+,;=\x80-\xff-]* )       # reg-name, in which old clients leave non-ASCII raw
    )
    (?: : (?P<port> [0-9]* ) )?
    """,
    re.VERBOSE,
)
# absolute-form = absolute-URI (§3.2.2)
_ABSOLUTE_TARGET = re.compile(
    rb"""
    (?P<scheme> https? ) ://
    (?: [^/?#]* @ )?                # userinfo, which is dropped
    (?P<host> [^/?#@]+ )            # with its port
    (?P<path> (?: [/?] .* )? )      # with its query
    """,
    re.VERBOSE | re.IGNORECASE,
)


def host_of(head: RequestHead) -> bytes | None:
    """The Host field, with any port."""
    host = head.fields.values.get(b"host")
    if host is None and head.is_http11:
        raise HttpError(400, "no Host")
    # Several Host lines are joined by ", ", and no host has a space in it.
    if host and not _HOST.fullmatch(host):
        raise HttpError(400, "a Host that is repeated or malformed")
    return host


def split_url(head: RequestHead) -> tuple[bytes, bytes, bytes]:
    """Of a target in absolute form: its scheme in lower case, its host, and the target in origin form."""
    match = _ABSOLUTE_TARGET.fullmatch(head.target)
    if not match or not _HOST.fullmatch(match["host"]):
        raise HttpError(400, "a malformed request target")
    path = b"/" + match["path"].removeprefix(b"/")
    if not match["path"] and head.method == b"OPTIONS":
        path = b"*"
    return match["scheme"].lower(), match["host"], path


def check_is_served(authority: bytes, options: RouteOptions, client: Client) -> None:
    """Refuse an absolute target that names another site than the route's. Ports are not compared."""
    served = {options.upstream, options.listen_host, client.dialled_host()}
    if options.upstream_host:
        served.add(_host_in(options.upstream_host.encode()))
    if served & _LOOPBACK_NAMES:
        served |= _LOOPBACK_NAMES
    host = _host_in(authority)
    if host is None or host.removesuffix(".") not in served:
        raise HttpError(
            421,
            "the target names a site that this route does not serve; --forward-proxy serves many sites, "
            "and --upstream-host gives the name of this one",
        )


def dial_for(scheme: bytes, authority: bytes) -> Dial:
    """The way to the site that a forward proxy is asked for."""
    return Dial(_address_in(authority, _DEFAULT_PORTS[scheme]), tls=scheme == b"https")


def dial_for_tunnel(authority: bytes) -> Dial:
    """The same for the target of a CONNECT, which must have a port (RFC 9110 §9.3.6)."""
    return Dial(_address_in(authority, default_port=0), is_tunnel=True)


def _address_in(authority: bytes, default_port: int) -> tuple[str, int]:
    match = _HOST.fullmatch(authority)
    host = _host_in(authority)
    if match is None or host is None:
        raise HttpError(400, "the target's host is neither a name nor an address")
    digits = match["port"] or b"%d" % default_port
    if len(digits) > 5 or not 0 < int(digits) <= 65535:
        raise HttpError(400, "the target needs a port from 1 to 65535")
    return host, int(digits)


def _host_in(authority: bytes) -> str | None:
    """The name or the address in its usual spelling, which is safe to log, or None if it is neither."""
    match = _HOST.fullmatch(authority)
    if match is None:
        return None
    if match["literal"] is None:
        return ascii_host_name(match["name"].decode(errors="replace"))
    try:
        address = IPv6Address(match["literal"].decode())
    except ValueError:
        return None
    # A zone means something only on the machine that wrote it (RFC 6874 §4).
    return None if address.scope_id else str(address)
