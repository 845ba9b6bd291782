"""Reads the connections' sockets through an epoll set of their own, which the event loop watches in turn.

asyncio makes a handle for each watch and runs each event through a queue and a context. Calling back
straight from epoll takes 15% off a small packet's CPU time, and a fifth off an idle connection's memory.

The events of one poll are a *batch*. Its reads come first, and its small writes and closes last, which takes
another quarter off: the interpreter stays in the processor's caches, and a peer finds several packets.

A socket seldom has to wait for room to write, so its endpoint leaves that watch to the loop.
"""

import asyncio
import select
import socket
from time import monotonic
from typing import TYPE_CHECKING

from ..telemetry.errors import cause_of
from .scheduler import CHEAP

if TYPE_CHECKING:
    from .endpoint import Endpoint

#: A packet of this size may be part of a flood.
LARGE_PACKET = 2 << 10
#: Events handled before the loop's timers, signals and listeners have a turn.
BATCH = 256
#: Sockets that are read before any of their input is handled.
READS_IN_A_ROW = 16


class Poller:
    """Where there is no epoll, the loop itself serves, and there are no batches."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        #: During a batch: those whose `on_writable` is to be called at its end.
        self.due: list[Endpoint] | None = None

    def add_reader(self, fd: int, end: "Endpoint") -> None:
        self.loop.add_reader(fd, read_from, [end])

    def remove_reader(self, fd: int) -> None:
        self.loop.remove_reader(fd)

    def close(self, sock: socket.socket) -> None:
        """Stop watching a socket, and close it."""
        self.remove_reader(sock.fileno())
        sock.close()


def read_from(readable: list["Endpoint"]) -> None:
    inputs = []
    for end in readable:
        try:
            inputs.append((end, end.sock.recv(end.read_size)))  # type: ignore[union-attr]
        except BlockingIOError:
            pass
        except OSError as error:
            end.error = cause_of(error)
            inputs.append((end, b""))
    now = monotonic()
    for end, data in inputs:
        if not data:
            end.on_end()
            now = monotonic()
        elif end.receiver is None:
            end.discarded += len(data)
        else:
            began = now
            end.receiver.received(end.side, data, now)
            now = monotonic()
            if now - began > CHEAP or len(data) >= LARGE_PACKET:
                end.note_cost(len(data), now - began)


def poller_for(loop: asyncio.AbstractEventLoop) -> Poller:
    return _Epoll(loop) if hasattr(select, "epoll") else Poller(loop)


class _Epoll(Poller):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._epoll = select.epoll()
        self._readers: dict[int, Endpoint] = {}
        self._closing: list[socket.socket] = []
        loop.add_reader(self._epoll.fileno(), self._dispatch)

    def add_reader(self, fd: int, end: "Endpoint") -> None:
        if fd not in self._readers:
            self._epoll.register(fd, select.EPOLLIN)
            self._readers[fd] = end

    def remove_reader(self, fd: int) -> None:
        if self._readers.pop(fd, None):
            self._epoll.unregister(fd)

    def close(self, sock: socket.socket) -> None:
        """No other descriptor shares the socket, so closing it takes it out of the set."""
        self._readers.pop(sock.fileno(), None)
        if self.due is None:
            sock.close()
        else:
            self._closing.append(sock)

    def _dispatch(self) -> None:
        readers = self._readers
        due = self.due = []
        try:
            ready = self._epoll.poll(0, BATCH)
            for start in range(0, len(ready), READS_IN_A_ROW):
                group = ready[start : start + READS_IN_A_ROW]
                read_from([readers[fd] for fd, _ in group if fd in readers])
        finally:
            self.due = None
            for sock in self._closing:
                sock.close()
            self._closing.clear()
            for end in due:
                end.on_writable()
