"""Runs the command line, on Unix, with only as much of the standard library as Windows has.

python3 tests/like_windows.py serve --listen 9000
"""

import asyncio
import errno
import os
import select
import selectors
import signal
import socket
import stat
import sys
from pathlib import Path

#: All the signals that Windows has.
SIGNALS = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM"}
UNIX_MODULES = ("fcntl", "grp", "pwd", "resource", "termios")
UNIX_NAMES = (
    (os, ("chown", "fchmod", "fork", "getuid", "memfd_create", "posix_spawn", "set_blocking", "WNOHANG")),
    (select, ("epoll", "poll")),
    (socket, ("AF_UNIX", "MSG_DONTWAIT", "SO_REUSEPORT", "SOCK_NONBLOCK")),
    (signal, [each.name for each in signal.Signals if each.name not in SIGNALS] + ["pthread_sigmask"]),
)
MOST_SELECTED = 512
unix_select = select.select
unix_socketpair = socket.socketpair
UNIX_FAMILY = socket.AF_UNIX


def winsock_select(*arguments):
    for watched in arguments[:3]:
        if len(watched) > MOST_SELECTED:
            raise ValueError("too many file descriptors in select()")
        for each in watched:
            if not stat.S_ISSOCK(os.stat(each.fileno() if hasattr(each, "fileno") else each).st_mode):
                raise OSError(errno.ENOTSOCK, os.strerror(errno.ENOTSOCK))
    return unix_select(*arguments)


class SelectorLoop(asyncio.selector_events.BaseSelectorEventLoop):
    """It cannot handle signals."""

    def __init__(self):
        selector = selectors.SelectSelector()
        selector._select = winsock_select
        super().__init__(selector)


if __name__ == "__main__":
    for module in UNIX_MODULES:
        sys.modules[module] = None
    for module, names in UNIX_NAMES:
        for name in names:
            vars(module).pop(name, None)
    select.select = winsock_select
    socket.socketpair = lambda: unix_socketpair(UNIX_FAMILY)
    asyncio.SelectorEventLoop = SelectorLoop
    asyncio.events.new_event_loop = None  # The default loop there cannot watch a socket.

    sys.path[0] = str(Path(__file__).parent.parent)
    from gateway.cli.main import main

    sys.exit(main())
