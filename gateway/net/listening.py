"""Opens and closes the sockets on which the gateway listens: TCP, UDP and Unix.

    sockets = listen(Address("localhost", 9000))    # one for 127.0.0.1, and one for ::1
    stop_listening(Address("localhost", 9000), sockets)

Accepting their clients is the business of `server/listeners.py`.
"""

import errno
import os
import socket
import stat
from contextlib import ExitStack, closing, suppress

from ..config.values import Address
from ..system import AF_UNIX, KEEP_THE_PORT
from ..telemetry.errors import ServiceError, cause_of
from .sockets import RECEIVE_BUFFER, configured, new_socket

#: The kernel lowers this to its own limit.
BACKLOG = 65535


def listen(address: Address, workers: int = 1) -> list[socket.socket]:
    """A listening socket for each address that the host has. `share_of` says which a worker gets."""
    try:
        with ExitStack() as undo:
            sockets = _bind_path(address.host, undo) if address.port is None else _bind_port(address, undo)
            if not address.udp:
                for sock in sockets:
                    sock.listen(BACKLOG)
            elif workers > 1:
                sockets = [sock for first in sockets for sock in _one_for_each(first, workers, undo)]
            undo.pop_all()
        return sockets
    except OSError as error:
        raise ServiceError(f"cannot listen on {address}: {cause_of(error)}") from None


def share_of(
    address: Address, sockets: list[socket.socket], worker: int, workers: int
) -> list[socket.socket]:
    """Workers share a stream's listeners. Each UDP socket has one reader, which keeps datagrams in order."""
    return sockets[worker::workers] if address.udp else sockets


def adopted(sock: socket.socket) -> socket.socket:
    """A listening socket, which may have been opened elsewhere, with the gateway's options."""
    if sock.type != socket.SOCK_DGRAM:
        return configured(sock)
    sock.setblocking(False)
    with suppress(OSError):  # Some systems refuse a size past their limit.
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) < RECEIVE_BUFFER:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
    return sock


def stop_listening(address: Address, sockets: list[socket.socket]) -> None:
    for sock in sockets:
        sock.close()
    if address.port is None:
        with suppress(OSError):
            os.unlink(address.host)


def _bind_port(address: Address, undo: ExitStack) -> list[socket.socket]:
    kind = socket.SOCK_DGRAM if address.udp else socket.SOCK_STREAM
    found = socket.getaddrinfo(address.host, address.port, type=kind)
    sockets = []
    missing = OSError()
    for family, name in dict.fromkeys((family, name) for family, *_, name in found):
        try:
            sock = adopted(undo.enter_context(socket.socket(family, kind)))
            if not address.udp:
                sock.setsockopt(socket.SOL_SOCKET, KEEP_THE_PORT, 1)
            sock.bind(name)
            sockets.append(sock)
        except OSError as error:
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                raise
            missing = error  # `localhost` names ::1 even where there is no IPv6
    if not sockets:
        raise missing
    return sockets


def _one_for_each(first: socket.socket, workers: int, undo: ExitStack) -> list[socket.socket]:
    """The kernel gives a sender's datagrams to one socket of such a group, which keeps them in order.

    The first was bound without SO_REUSEPORT, so it has shown that nobody else has the port. Opening the port
    to the group, rather than closing and binding it anew, loses no datagram.
    """
    first.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    others = [undo.enter_context(socket.socket(first.family, first.type)) for _ in range(workers - 1)]
    for sock in others:
        adopted(sock).setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        sock.bind(first.getsockname())
    return [first, *others]


def _bind_path(path: str, undo: ExitStack) -> list[socket.socket]:
    with suppress(FileNotFoundError):
        if stat.S_ISSOCK(os.stat(path).st_mode) and not _is_served(path):
            os.unlink(path)  # left by a process that was killed
    sock = adopted(undo.enter_context(socket.socket(AF_UNIX)))
    sock.bind(path)
    return [sock]


def _is_served(path: str) -> bool:
    with closing(new_socket(AF_UNIX)) as probe:
        return probe.connect_ex(path) != errno.ECONNREFUSED
