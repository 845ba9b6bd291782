"""What a client sends before its stream: a PROXY header, then a TLS handshake."""

import socket
from functools import partial
from ipaddress import ip_address

from ..config.values import Address
from ..telemetry.errors import cause_of
from ..telemetry.stats import Reason
from . import proxy_header
from .patience import patience
from .proxy_header import ProxyHeaderError
from .runtime import RouteRuntime
from .sockets import receive_exactly
from .tls import Session, TlsError

HEADER_TIMEOUT = 5
HANDSHAKE_TIMEOUT = 10


async def shake_hands(
    runtime: RouteRuntime, sock: socket.socket, peer: Address
) -> tuple[Address, Address | None, Session | None] | None:
    """The client's own address, the one that it dialled if a PROXY header gives that, and its TLS session.

    A client that is refused, or has left, is logged and gives None.
    """
    who = {"route": runtime.route.name, "peer": str(peer)}
    path = session = None
    try:
        if networks := runtime.route.accept_proxy:
            reason, awaited = Reason.PROXY_HEADER, f"PROXY header within {HEADER_TIMEOUT} s"
            # On a Unix socket, the file's permissions say who is trusted.
            if peer.port is not None and not any(ip_address(peer.host) in each for each in networks):
                raise ProxyHeaderError("the peer is not one that --accept-proxy trusts")
            async with patience(HEADER_TIMEOUT):
                path = await proxy_header.read(partial(receive_exactly, sock))
        if runtime.tls:
            reason, awaited = Reason.TLS, f"TLS handshake within {HANDSHAKE_TIMEOUT} s"
            session = Session(runtime.tls)
            async with patience(HANDSHAKE_TIMEOUT):
                await session.shake_hands(sock)
        source, target = path or (peer, None)
        return source, target, session
    except (TimeoutError, ProxyHeaderError, TlsError) as error:
        cause = f"no {awaited}" if isinstance(error, TimeoutError) else str(error)
        runtime.counters.errors[reason] += 1
        runtime.log("warning", "connection refused", who | {"error": cause})
    except OSError as error:
        runtime.log("info", "connection ended before its stream began", who | {"cause": cause_of(error)})
    return None
