"""What differs between Linux, macOS and Windows.

Where it can, it asks whether Python has a name, and not which platform this is. Elsewhere only two things
are not portable: epoll in `net/poller.py`, which has a fallback, and workers, which Windows is refused.
"""

import errno
import os
import select
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO, cast

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

IS_WINDOWS = sys.platform == "win32"
HAS_UNIX_SOCKETS = hasattr(socket, "AF_UNIX")
HAS_WORKERS = hasattr(os, "posix_spawn")
AF_UNIX = int(getattr(socket, "AF_UNIX", -1))


@cache
def _module(name: str) -> Any:
    """One that only Unix has, or None."""
    try:
        return import_module(name)
    except ImportError:
        return None


# Sockets.

#: Values of SO_LINGER, whose two fields are shorts on Windows.
RESET_ON_CLOSE, FINISH_ON_CLOSE = (struct.pack("HH" if IS_WINDOWS else "ii", is_on, 0) for is_on in (1, 0))
#: On Windows, SO_REUSEADDR would let any other process take the port.
KEEP_THE_PORT = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
#: Where the system has this flag, it saves a system call for each dial.
NON_BLOCKING_STREAM = int(socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0))
#: What a connect that has only begun returns.
CONNECTING = getattr(errno, "WSAEWOULDBLOCK", errno.EINPROGRESS)
#: How a UDP socket hears that its peer's port is closed.
PORT_CLOSED = (ConnectionRefusedError, ConnectionResetError)
#: A peer that has vanished is noticed after two minutes. macOS has the second name for the first.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
KEEPALIVE = [(getattr(socket, name), value) for name, value in _KEEPALIVE.items() if hasattr(socket, name)]
# Python names neither of these options. Linux's gives nine numbers, of which the last counts the drops.
_SO_NWRITE = 0x1024
_SO_MEMINFO = 55
_MEMINFO = struct.Struct("9I")


def is_connected(sock: socket.socket) -> bool:
    """It clears no error. Dialling a free local port can connect a socket to itself."""
    try:
        # Windows names the peer of a socket that is still connecting.
        return (not IS_WINDOWS or _is_writable(sock)) and bool(sock.getpeername() != sock.getsockname())
    except OSError:
        return False


def peek_or_raise(sock: socket.socket) -> None:
    """Raise what has gone wrong with a connect, unless the peer's bytes are there to be read."""
    if IS_WINDOWS and (number := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
        raise OSError(number, describe_error(number))
    sock.recv(1, socket.MSG_PEEK)


def unacknowledged(sock: socket.socket) -> int | None:
    """How many sent bytes the kernel still holds, or None if it does not say."""
    if sys.platform == "darwin":
        with suppress(OSError):
            return sock.getsockopt(socket.SOL_SOCKET, _SO_NWRITE)
    return _ask_size(sock, "TIOCOUTQ")


def has_sent_nearly_all(sock: socket.socket) -> bool:
    """For a kernel that does not say: with the smallest send buffer, a socket is writable only then."""
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    return _is_writable(sock)


def unread(sock: socket.socket) -> int:
    """How many received bytes the kernel holds."""
    size = _ask_size(sock, "FIONREAD")
    with suppress(OSError):
        return len(sock.recv(1 << 20, socket.MSG_PEEK)) if size is None else size
    return 0


def dropped_by_kernel(sock: socket.socket) -> int:
    """How many datagrams have found the socket's buffer full. Only Linux says."""
    if sys.platform == "linux":
        with suppress(OSError, struct.error):
            return int(_MEMINFO.unpack(sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size))[-1])
    return 0


def _ask_size(sock: socket.socket, request: str) -> int | None:
    fcntl, termios = _module("fcntl"), _module("termios")
    if fcntl is None or termios is None:
        return None
    try:
        return int(struct.unpack("i", fcntl.ioctl(sock, getattr(termios, request), bytes(4)))[0])
    except OSError:
        return 0


def _is_writable(sock: socket.socket) -> bool:
    return bool(select.select([], [sock], [], 0)[1])


def describe_error(number: int) -> str:
    """The C library does not know Winsock's numbers."""
    if sys.platform == "win32" and number >= errno.WSABASEERR:
        text = str(_module("ctypes").FormatError(number)).rstrip(". \r\n")
        return errno.errorcode.get(number, text) if text.startswith("<") else text  # "<no description>"
    return os.strerror(number)


# Files.


def through_a_socket(pipe: BinaryIO) -> BinaryIO:
    """The same bytes, from something that Windows' `select` can wait for. A failed read becomes a reset."""
    reader, writer = socket.socketpair()
    writer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)

    def copy() -> None:
        with writer, suppress(OSError):
            while data := pipe.read(1 << 16):
                writer.sendall(data)
            writer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, FINISH_ON_CLOSE)

    threading.Thread(target=copy, daemon=True).start()
    with reader:  # The file keeps it open.
        return cast(BinaryIO, reader.makefile("rb", buffering=0))


def files_matching(pattern: str) -> list[str]:
    """Windows' shells leave wildcards to the program. A bracket is no wildcard there."""
    return (IS_WINDOWS and sorted(_module("glob").glob(pattern.replace("[", "[[]")))) or [pattern]


def copy_owner(status: os.stat_result, path: str) -> None:
    """Only root may give a file away, but its owner may choose among their own groups."""
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):
            os.chown(path, owner, group)


# The process.

#: The limit on open files is raised no further than this.
MAX_DESCRIPTORS = 1 << 20
#: Windows' `select` takes 512 sockets.
MAX_SELECTED = 500


def raise_descriptor_limit() -> int:
    """Returns how many descriptors the process can use afterwards."""
    resource = _module("resource")
    if resource is None:
        return MAX_SELECTED
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, MAX_DESCRIPTORS)
    # macOS has no hard limit, and still refuses more than 10,240.
    for limit in (wanted, max(min(wanted, 10_240), soft)):
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return int(limit)
    return int(soft)


def signals_named(*names: str) -> list[signal.Signals]:
    """Those that the platform has."""
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def defer_signal(name: str) -> None:
    """Keep it pending until `on_signals` gives it a handler."""
    for number in signals_named(name):
        signal.pthread_sigmask(signal.SIG_BLOCK, {number})


def on_signals(loop: "AbstractEventLoop", callback: Callable[[], None], *names: str) -> None:
    for number in signals_named(*names):
        try:
            loop.add_signal_handler(number, callback)
        except NotImplementedError:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))
            _wake_on_signals(loop)
        else:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})


@cache
def _wake_on_signals(loop: "AbstractEventLoop") -> tuple[socket.socket, socket.socket]:
    """On Windows no signal interrupts `select`. The cache keeps the sockets open."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    loop.add_reader(reader, reader.recv, 64)
    return reader, writer


@contextmanager
def locked(descriptor: int) -> Iterator[None]:
    """Keep the other workers from writing. Not every file can be locked, and Windows has no workers."""
    fcntl = _module("fcntl")
    with suppress(OSError, AttributeError):
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        with suppress(OSError, AttributeError):
            fcntl.lockf(descriptor, fcntl.LOCK_UN)


def trim_heap() -> None:
    """The GNU C library keeps freed blocks that lie below one that is still in use, unless it is told."""
    ctypes = _module("ctypes")  # Python can be built without it.
    if sys.platform == "linux" and ctypes and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def is_dual_stack() -> bool:
    """Whether a socket that listens on `::` has that port for IPv4 too."""
    with suppress(OSError), socket.socket(socket.AF_INET6) as sock:
        return not sock.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
    return False
