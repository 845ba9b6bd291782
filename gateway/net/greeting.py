"""What a client sends before its stream: a PROXY header, then a TLS handshake."""

import asyncio
import ipaddress
import socket
from typing import NamedTuple

from ..config import Address
from ..tally import Reason
from . import proxy_header
from .site import Site
from .sockets import receive_exactly
from .tls import Session, TlsError

HEADER_TIMEOUT, HANDSHAKE_TIMEOUT = 5, 10


class Greeting(NamedTuple):
    source: Address
    #: The address that the client dialled, if a PROXY header gave it.
    target: Address | None = None
    session: Session | None = None


class GreetingError(Exception):
    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


async def greet(site: Site, sock: socket.socket, peer: Address) -> Greeting:
    """Raises GreetingError for a client that is refused, and OSError for one that left."""
    path = session = None
    if trusted := site.route.accept_proxy:
        # On a Unix socket, the file's permissions say who is trusted.
        if peer.port is not None and not any(
            ipaddress.ip_address(peer.host) in network for network in trusted
        ):
            raise GreetingError(Reason.PROXY_HEADER, "the peer is not one that --accept-proxy trusts")
        try:
            path = await asyncio.wait_for(_read_header(sock), HEADER_TIMEOUT)
        except TimeoutError:
            raise GreetingError(Reason.PROXY_HEADER, f"no PROXY header within {HEADER_TIMEOUT} s") from None
        except proxy_header.ProxyHeaderError as error:
            raise GreetingError(Reason.PROXY_HEADER, str(error)) from None
    if site.tls:
        session = Session(site.tls)
        try:
            await asyncio.wait_for(session.shake_hands(sock), HANDSHAKE_TIMEOUT)
        except TimeoutError:
            raise GreetingError(Reason.TLS, f"no TLS handshake within {HANDSHAKE_TIMEOUT} s") from None
        except TlsError as error:
            raise GreetingError(Reason.TLS, str(error)) from None
    source, target = path or (peer, None)
    return Greeting(source, target, session)


async def _read_header(sock: socket.socket) -> proxy_header.Path | None:
    parser = proxy_header.parse()
    try:
        count = next(parser)
        while True:
            count = parser.send(await receive_exactly(sock, count))
    except StopIteration as stop:
        path: proxy_header.Path | None = stop.value
        return path
