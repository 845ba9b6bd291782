"""What a client sends before its stream: a PROXY header, then a TLS handshake."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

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
    path = session = None
    if networks := runtime.route.accept_proxy:
        # On a Unix socket, the file's permissions say who is trusted.
        if peer.port is not None and not any(ipaddress.ip_address(peer.host) in each for each in networks):
            raise HandshakeError(Reason.PROXY_HEADER, "the peer is not one that --accept-proxy trusts")
        async with _awaiting("PROXY header", HEADER_TIMEOUT, Reason.PROXY_HEADER):
            path = await proxy_header.read(partial(receive_exactly, sock))
    if runtime.tls:
        session = Session(runtime.tls)
        async with _awaiting("TLS handshake", HANDSHAKE_TIMEOUT, Reason.TLS):
            await session.shake_hands(sock)
    source, target = path or (peer, None)
    return source, target, session


@asynccontextmanager
async def _awaiting(what: str, seconds: float, reason: Reason) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise HandshakeError(reason, f"no {what} within {seconds} s") from None
    except (proxy_header.ProxyHeaderError, TlsError) as error:
        raise HandshakeError(reason, str(error)) from None
