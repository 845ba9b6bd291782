"""Single sockets: their options and their addresses."""

import asyncio
import os
import socket
from contextlib import suppress
from typing import Any, cast

from ..config.values import Address
from ..system import AF_UNIX, FINISH_ON_CLOSE, KEEPALIVE, NON_BLOCKING_STREAM, RESET_ON_CLOSE, describe_error

#: What a UDP socket asks the kernel to hold for it. Linux grants `net.core.rmem_max` at most.
RECEIVE_BUFFER = 4 << 20
_TCP_OPTIONS: list[tuple[int, int, Any]] = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # Telnet's Synch is an urgent byte (RFC 854), which the kernel would otherwise take out of the stream.
    (socket.SOL_SOCKET, socket.SO_OOBINLINE, 1),
    # Only `finish_on_close` undoes this, so even the streams of a killed process do not look complete.
    (socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE),
]
_Bare = cast(type[socket.socket], socket.SocketType)


def new_socket(family: int) -> socket.socket:
    """A non-blocking stream socket, of the bare kind that `accept` describes."""
    return configured(_Bare(family, NON_BLOCKING_STREAM))


def keep_alive(sock: socket.socket) -> None:
    """Have the kernel probe a silent peer. It takes four system calls, which a short connection is spared."""
    with suppress(OSError):  # It is a Unix socket, or its peer has gone.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in KEEPALIVE:
            sock.setsockopt(socket.IPPROTO_TCP, option, value)


def accept(listener: socket.socket) -> tuple[socket.socket, Any]:
    """`listener.accept()`, giving the C type without its Python subclass, which is slow to make and close.

    Such a socket has no `accept`, `dup`, `makefile` or `with`. It inherits the listener's options.
    """
    descriptor, name = listener._accept()  # type: ignore[attr-defined]
    sock = _Bare(super(socket.socket, listener).family, socket.SOCK_STREAM, 0, descriptor)
    sock.setblocking(False)
    return sock, name


def configured(sock: socket.socket) -> socket.socket:
    """Make a stream socket non-blocking, and give it the gateway's options."""
    if sock.getblocking():
        sock.setblocking(False)
    if sock.family != AF_UNIX:
        for level, option, value in _TCP_OPTIONS:
            sock.setsockopt(level, option, value)
    return sock


def finish_on_close(sock: socket.socket) -> None:
    """Have the kernel deliver what it still holds when the socket is closed, and then a FIN."""
    try:  # noqa: SIM105 - `suppress` costs more than the call
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, FINISH_ON_CLOSE)
    except OSError:  # macOS, once the peer has gone
        pass


def check_for_error(sock: socket.socket) -> None:
    """Raise the error that a socket has met and not yet reported, such as a reset."""
    if number := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(number, describe_error(number))


async def receive_exactly(sock: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        piece = await asyncio.get_running_loop().sock_recv(sock, count - len(data))
        if not piece:
            raise ConnectionError("the peer closed the connection")
        data += piece
    return data


async def until_ready(sock: socket.socket, to_write: bool = False) -> None:
    """Wait until it can be read, or else written, and do neither."""
    loop = asyncio.get_running_loop()
    watch, unwatch = (
        (loop.add_writer, loop.remove_writer) if to_write else (loop.add_reader, loop.remove_reader)
    )
    ready = asyncio.Event()
    watch(sock.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(sock.fileno())


def address_of(name: Any) -> Address:
    """From what `accept` or `getsockname` returns."""
    if not isinstance(name, tuple):
        return Address(os.fsdecode(name))
    return Address(host_of(name), name[1])


def host_of(name: tuple[Any, ...]) -> str:
    host: str = name[0]
    # A listener on an IPv6 address sees an IPv4 client as ::ffff:192.0.2.1.
    return host.removeprefix("::ffff:") if "." in host else host


def bound_address(sock: socket.socket) -> Address:
    return address_of(sock.getsockname())._replace(udp=sock.type == socket.SOCK_DGRAM)
