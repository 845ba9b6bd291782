"""What a client sends before its stream: a PROXY header, then a TLS handshake."""

import asyncio
import ipaddress
import socket

from ..config.values import Address
from ..telemetry.stats import Reason
from . import proxy_header
from .runtime import RouteRuntime
from .sockets import receive_exactly
from .tls import Session, TlsError

HEADER_TIMEOUT = 5
HANDSHAKE_TIMEOUT = 10


class HandshakeError(Exception):
    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


async def shake_hands(
    runtime: RouteRuntime, sock: socket.socket, peer: Address
) -> tuple[Address, Address | None, Session | None]:
    """The client's own address, the one that it dialled if a PROXY header gives that, and its TLS session.

    Raises HandshakeError for a client that is refused, and OSError for one that left.
    """
    source, target = peer, None
    if runtime.route.accept_proxy and (path := await _accept_proxy_header(runtime, sock, peer)):
        source, target = path
    session = None
    if runtime.tls:
        session = Session(runtime.tls)
        await _accept_tls(session, sock)
    return source, target, session


async def _accept_proxy_header(
    runtime: RouteRuntime, sock: socket.socket, peer: Address
) -> proxy_header.Path | None:
    # On a Unix socket, the file's permissions say who is trusted.
    if peer.port is not None:
        address = ipaddress.ip_address(peer.host)
        if not any(address in network for network in runtime.route.accept_proxy or ()):
            raise HandshakeError(Reason.PROXY_HEADER, "the peer is not one that --accept-proxy trusts")
    parser = proxy_header.parse()
    try:
        async with asyncio.timeout(HEADER_TIMEOUT):
            count = next(parser)
            while True:
                count = parser.send(await receive_exactly(sock, count))
    except StopIteration as stop:
        path: proxy_header.Path | None = stop.value
        return path
    except TimeoutError:
        raise HandshakeError(Reason.PROXY_HEADER, f"no PROXY header within {HEADER_TIMEOUT} s") from None
    except proxy_header.ProxyHeaderError as error:
        raise HandshakeError(Reason.PROXY_HEADER, str(error)) from None


async def _accept_tls(session: Session, sock: socket.socket) -> None:
    try:
        await asyncio.wait_for(session.shake_hands(sock), HANDSHAKE_TIMEOUT)
    except TimeoutError:
        raise HandshakeError(Reason.TLS, f"no TLS handshake within {HANDSHAKE_TIMEOUT} s") from None
    except TlsError as error:
        raise HandshakeError(Reason.TLS, str(error)) from None
