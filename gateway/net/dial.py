"""One attempt to connect to one address: resolves its name anew, connects, and shakes hands.

    sock, is_connected = dialler.begin()                    # On loopback this is often all.
    sock, session = await dialler.dial(sock, proxy_header)  # Otherwise this does the rest.

`upstream.py` chooses among a route's diallers, and tries again. A forward proxy has no upstream of its own.
Its `ForwardDialler` makes a dialler for each site that a client names, which dials only what the route's list
allows.

Every socket is opened by `_start`, to an address that `_targets` has resolved.
"""

import asyncio
import errno
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from ..config.settings import Route
from ..config.values import Address
from ..protocols.http.allow_list import REFUSAL, AllowList, IPAddress, unwrapped
from ..protocols.relay import Dial
from ..system import AF_UNIX, CONNECTING, describe_error, is_connected, peek_or_raise
from ..telemetry.errors import cause_of
from .patience import patience
from .sockets import new_socket, until_ready
from .tls import Session, TlsError

Target = tuple[int, Any]  # a family and an address in it
Lookup = asyncio.Future[list[Target] | OSError]
Connected = tuple[socket.socket, Session | None]
#: Gives the targets of an address that may be dialled.
Resolver = Callable[[Address], Awaitable[list[Target]]]

#: A forward proxy looks up this many names at once, each in a thread. Others wait for their turn.
MAX_LOOKUPS = 256
#: A server's verdict on our certificate is awaited for as long as the handshake took, and this much more.
TIME_TO_VERIFY = 0.05


class DialError(Exception):
    """The message names the address and the cause."""

    def __init__(self, address: Address, cause: str, is_final: bool = True, waited: float = 0.0) -> None:
        """Unless it `is_final`, the upstream is down, and may soon be back."""
        where = f"{address} in {waited:g} s" if waited else address
        super().__init__(cause if cause.startswith(REFUSAL) else f"cannot connect to {where}: {cause}")
        self.address = address
        self.cause = cause
        self.is_final = is_final


class Dialler:
    def __init__(
        self, route: Route, address: Address, context: ssl.SSLContext | None, resolve: Resolver | None = None
    ) -> None:
        """With `resolve`, nothing is dialled before that has been asked."""
        if route.forward_proxy and resolve is None:
            raise RuntimeError("a forward proxy may dial only through its list")
        self.address = address
        self._context = context
        self._has_certificate = route.upstream_cert is not None
        self._timeout = route.dial_timeout / len(route.upstream or [address])
        host = urlsplit(f"//{route.upstream_host or ''}").hostname or address.host
        self._server_name = host.removesuffix(".")  # RFC 6066 §3
        self._resolve = resolve or self._resolve_any
        self._lookup: Lookup | None = None
        self._literal = None if resolve else _literal(address)

    def begin(self) -> tuple[socket.socket | None, bool]:
        """A first attempt, if the address allows one now, and whether it is ready for use already.

        On loopback, where a sidecar's upstream is, it has; that saves a task and a turn of the loop.
        """
        if self._literal is None:
            return None, False
        try:
            sock = _start(self._literal)
        except OSError:
            return None, False
        return sock, self._context is None and is_connected(sock)

    async def dial(
        self, begun: socket.socket | None, header: bytes, is_one_way: Callable[[], bool] = lambda: False
    ) -> Connected:
        """Carries on from `begin`, and sends `header` ahead of any handshake. Raises DialError."""
        deadline = monotonic() + self._timeout
        try:
            async with patience(self._timeout):
                sock = await (_connected(begun) if begun else self._connect_to_any())
                return await self._shake_hands(sock, header, deadline, is_one_way)
        except TlsError as error:
            raise DialError(self.address, str(error)) from None
        except ConnectionResetError as error:  # It took the connection, so it is not down.
            raise DialError(self.address, cause_of(error)) from None
        except OSError as error:
            raise DialError(self.address, cause_of(error) or "no answer", is_final=False) from None

    async def _connect_to_any(self) -> socket.socket:
        targets = [self._literal] if self._literal else await self._resolve(self.address)
        *others, last = targets
        for target in others:
            with suppress(OSError):  # each address has its share of the time, so a silent one hides no other
                async with patience(self._timeout / len(targets)):
                    return await _connected(_start(target))
        return await _connected(_start(last))

    async def _shake_hands(
        self, sock: socket.socket, header: bytes, deadline: float, is_one_way: Callable[[], bool]
    ) -> Connected:
        try:
            if header:
                await asyncio.get_running_loop().sock_sendall(sock, header)
            if self._context is None:
                return sock, None
            session = Session(self._context, self._server_name)
            began = monotonic()
            await session.shake_hands(sock)
            # The lack of a certificate can be rejected too, and a one-way sender would never hear of that.
            if session.engine.version() == "TLSv1.3" and (self._has_certificate or is_one_way()):
                now = monotonic()
                await session.await_acceptance(sock, min(now - began + TIME_TO_VERIFY, (deadline - now) / 2))
            return sock, session
        except BaseException:
            sock.close()
            raise

    async def _resolve_any(self, address: Address) -> list[Target]:
        """Connections share a lookup that is under way."""
        if self._lookup is None or self._lookup.done():
            self._lookup = _look_up(address)
        return await _outcome(self._lookup)


class ForwardDialler:
    """The way to every site of a forward proxy."""

    def __init__(
        self,
        route: Route,
        context: ssl.SSLContext | None,
        own_addresses: Callable[[], Iterable[tuple[str, int | None]]],
    ) -> None:
        """`own_addresses` gives the host and the port of each of the gateway's listeners."""
        self._route = route
        self._context = context
        self._own_addresses = own_addresses
        self._allowed = route.forward_proxy or AllowList()
        self._lookups = asyncio.Semaphore(MAX_LOOKUPS)

    def for_target(self, dial: Dial) -> Dialler:
        """Its dial is not retried, since a crawler would rather hear that a site is down."""
        assert dial.address, "a forward proxy has no upstream of its own"
        assert self._context or not dial.tls
        context = self._context if dial.tls else None
        return Dialler(self._route, Address(*dial.address), context, partial(self._resolve, dial.is_tunnel))

    async def _resolve(self, is_tunnel: bool, address: Address) -> list[Target]:
        if literal := _literal(address):
            return self.permitted(address, [literal], is_tunnel)
        if not self._allowed.may_allow(address.host):
            raise DialError(address, f"{REFUSAL} {address}")
        await self._lookups.acquire()
        lookup = _look_up(address)
        lookup.add_done_callback(lambda _: self._lookups.release())
        return self.permitted(address, await _outcome(lookup), is_tunnel)

    def permitted(self, address: Address, targets: list[Target], is_tunnel: bool) -> list[Target]:
        """Those of the `targets` of `address` that may be dialled. Raises DialError if there are none."""
        tunnel_port = address.port if is_tunnel else None
        cause = f"{REFUSAL} a tunnel to {address}" if is_tunnel else f"{REFUSAL} {address}"
        permitted = []
        for family, name in targets:
            found = ip_address(name[0])
            if not self._allowed.allows(address.host, found, tunnel_port):
                continue
            if self._is_own(unwrapped(found), address.port):
                cause = f"{REFUSAL} {address}, where the gateway itself listens"
                continue
            permitted.append((family, name))
        if not permitted:
            raise DialError(address, cause)
        return permitted

    def _is_own(self, found: IPAddress, port: int | None) -> bool:
        hosts = [host for host, own_port in self._own_addresses() if own_port == port]
        return any(_reaches(found, host) for host in hosts)


def _reaches(found: IPAddress, listener: str) -> bool:
    """Whether a connection to `found` would arrive at a socket that listens on that host."""
    with suppress(ValueError):
        bound = unwrapped(ip_address(listener))
        if not bound.is_unspecified:
            return found == bound
    # A wildcard or a name may stand for any of this machine's addresses, and only those can be bound.
    family = socket.AF_INET if found.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((str(found), 0))
    except OSError as error:
        return error.errno != errno.EADDRNOTAVAIL
    return True


def _look_up(address: Address) -> Lookup:
    """Start to resolve a name. The thread holds up no other route, and no exit."""
    lookup: Lookup = asyncio.get_running_loop().create_future()

    def work() -> None:
        found: list[Target] | OSError
        try:
            found = _targets(address)
        except OSError as error:
            found = error
        with suppress(RuntimeError):  # the loop has closed
            lookup.get_loop().call_soon_threadsafe(lookup.set_result, found)

    threading.Thread(target=work, daemon=True).start()
    return lookup


async def _outcome(lookup: Lookup) -> list[Target]:
    found = await asyncio.shield(lookup)
    if isinstance(found, OSError):
        raise OSError(cause_of(found))
    return found


def _literal(address: Address) -> Target | None:
    """The one target of an address that needs no lookup."""
    if address.port is None:
        return AF_UNIX, address.host
    with suppress(OSError):
        return _targets(address, socket.AI_NUMERICHOST)[0]
    return None


def _targets(address: Address, flags: int = 0) -> list[Target]:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM, flags=flags)
    return [(family, name) for family, *_, name in found]


def _start(target: Target) -> socket.socket:
    family, name = target
    sock = new_socket(family)
    try:
        state = sock.connect_ex(name)
        if state not in (0, CONNECTING):
            raise OSError(state, describe_error(state))
    except OSError:
        sock.close()
        raise
    return sock


async def _connected(sock: socket.socket) -> socket.socket:
    """Wait for a connect that is under way. The socket is closed if it fails."""
    if is_connected(sock):  # A time limit could end during a needless wait, and reset a good connection.
        return sock
    try:
        await until_ready(sock, to_write=True)
        if not is_connected(sock):
            # It may have connected, spoken and reset already. Peeking leaves both for the endpoint to read.
            peek_or_raise(sock)
        return sock
    except BaseException:
        sock.close()
        raise
