"""Whom a request is for (RFC 9112 §3.2), and whether this route may answer for them.

GET /a HTTP/1.1                       the route's upstream
GET http://old.example/a HTTP/1.1     the same, if that is one of its names; any site, on a forward proxy
CONNECT old.example:443 HTTP/1.1      a tunnel, on a forward proxy
"""

import re
from ipaddress import IPv6Address
from urllib.parse import unquote_to_bytes

from ...relay import Dial
from ..allow_list import ascii_host_name
from ..link import Exchange, Link
from ..wire.heads import Fields, HttpError, RequestHead
from .fields import PSEUDONYM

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
# A URL that names a host (RFC 3986 §3.2).
_LOCATION = re.compile(rb"(?P<scheme>https?:|)//(?P<host>[^/?#]*)(?P<rest>.*)", re.IGNORECASE)


def find_destination(link: Link, exchange: Exchange) -> None:
    """Note whom the request is for, and put its target in origin form."""
    head = exchange.head
    host = exchange.host = head.fields.get(b"host")
    if host is None and head.is_http11:
        raise HttpError(400, "no Host")
    # Several Host lines are joined by ", ", and no host has a space in it.
    if host and not _HOST.fullmatch(host):
        raise HttpError(400, "a Host that is repeated or malformed")
    is_forwarded = link.options.forward_proxy and not exchange.own_answer
    if is_forwarded:
        _refuse_loop(head)
    if head.target.startswith(b"/") or (head.target == b"*" and head.method == b"OPTIONS"):
        if is_forwarded:
            raise HttpError(400, "this is a forward proxy, so the target must be a whole URL")
        return

    url = _ABSOLUTE_TARGET.fullmatch(head.target)
    if not url or not _HOST.fullmatch(url["host"]):
        raise HttpError(400, "a malformed request target")
    exchange.host = url["host"]
    is_for_the_server = not url["path"] and head.method == b"OPTIONS"
    head.target = b"*" if is_for_the_server else b"/" + url["path"].removeprefix(b"/")
    if is_forwarded:
        tls = url["scheme"].lower() == b"https"
        exchange.dial = Dial(_address_in(url["host"], 443 if tls else 80), tls)
    elif not exchange.own_answer and not _is_served(url["host"], link):
        raise HttpError(
            421,
            "the target names a site that this route does not serve; --forward-proxy serves many sites, "
            "and --upstream-host gives the name of this one",
        )


def dial_for_tunnel(link: Link, head: RequestHead) -> Dial:
    """The way to the target of a CONNECT, which must have a port (RFC 9110 §9.3.6)."""
    if link.options.forward_proxy is None:
        raise HttpError(501, "CONNECT is supported only under --forward-proxy")
    _refuse_loop(head)
    return Dial(_address_in(head.target, default_port=0), is_tunnel=True)


def redirect_to_gateway(link: Link, exchange: Exchange, fields: Fields) -> None:
    """A server redirects to the name that it was asked by, but with its own scheme or port."""
    url = _LOCATION.match(fields[b"location"])
    named = url and _HOST.fullmatch(url["host"].lower())
    own = _HOST.fullmatch(exchange.head.fields[b"host"].lower())
    if not (url and named and own) or named.group("literal", "name") != own.group("literal", "name"):
        return
    scheme = b"https:" if link.client.secure else url["scheme"].lower()
    # A server that insists on https would only redirect the gateway's plain address again.
    if scheme == b"https:" and not link.client.secure:
        return
    ports = named["port"], own["port"]
    is_same_port = ports[0] == ports[1] if all(ports) else link.options.upstream_host is not None
    port = named["port"] or (b"443" if url["scheme"].lower() == b"https:" else b"80")
    # Another port may be another server's. But none sends a client there to add a slash to a directory.
    old, new = (unquote_to_bytes(each.partition(b"?")[0]) for each in (exchange.head.target, url["rest"]))
    if is_same_port or port.decode() in link.options.upstream_ports or new == old + b"/":
        fields.put(b"Location", b"%s//%s%s" % (scheme, exchange.host, url["rest"]))


def _refuse_loop(head: RequestHead) -> None:
    """A request that has been through a gateway's forward proxy and comes back would go round for ever."""
    if any(hop.split()[1:2] == [PSEUDONYM] for hop in head.fields.tokens(b"via")):
        raise HttpError(508, "Via shows that the request has been through the gateway already")


def _is_served(authority: bytes, link: Link) -> bool:
    """Whether it names the route's own site. Ports are not compared."""
    options = link.options
    served = {options.upstream, options.listen_host, link.client.dialled_host()}
    if options.upstream_host:
        served.add(_host_in(options.upstream_host.encode()))
    if served & _LOOPBACK_NAMES:
        served |= _LOOPBACK_NAMES
    host = _host_in(authority)
    return host is not None and host.removesuffix(".") in served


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
