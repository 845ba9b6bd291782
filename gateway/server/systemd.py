"""What systemd hands to a service, and what it wants to hear back: sd_listen_fds(3) and sd_notify(3).

It keeps the listening sockets open between two runs, so clients wait in the backlog and none is refused.
"""

import os
import socket
from contextlib import suppress

from ..config.values import Address
from ..net.listening import adopted
from ..net.sockets import bound_address

_FIRST_DESCRIPTOR = 3
_WILDCARDS = {"0.0.0.0", "::"}


def inherited_sockets() -> list[socket.socket]:
    count = os.environ.pop("LISTEN_FDS", "")
    if os.environ.pop("LISTEN_PID", "") != str(os.getpid()) or not count.isdigit():
        return []
    sockets = []
    for descriptor in range(_FIRST_DESCRIPTOR, _FIRST_DESCRIPTOR + int(count)):
        with suppress(OSError):  # A unit can pass other things than sockets.
            os.set_inheritable(descriptor, False)
            sockets.append(adopted(socket.socket(fileno=descriptor)))
    return sockets


def bound_to(address: Address, sockets: list[socket.socket]) -> list[socket.socket]:
    """Those that listen on `address`."""
    hosts = {address.host if address.port is not None else os.path.abspath(address.host)}
    if sockets and address.port is not None:
        with suppress(OSError):
            hosts |= {str(found[-1][0]) for found in socket.getaddrinfo(address.host, address.port)}
    if hosts & _WILDCARDS:  # `ListenStream=514` gives one socket for IPv4 and IPv6.
        hosts |= _WILDCARDS
    addresses = {address._replace(host=host) for host in hosts}
    return [sock for sock in sockets if bound_address(sock) in addresses]


def notify(state: str) -> None:
    name = os.environ.get("NOTIFY_SOCKET", "")
    if name.startswith(("/", "@")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            sock.sendto(state.encode(), "\0" + name[1:] if name.startswith("@") else name)
