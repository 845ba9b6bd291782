"""Watches the connections' sockets with an epoll set of their own, which the event loop watches in turn.

asyncio makes a handle for each watch and runs each event through a queue and a context. Calling back
straight from epoll takes 15% off a small packet's CPU time, and a fifth off an idle connection's memory.

The events of one poll are a *batch*. Its reads come first, and its small writes and closes last, which takes
another quarter off: the interpreter stays in the processor's caches, and a peer finds several packets.
"""

import asyncio
import select
import socket
from time import monotonic
from typing import Any, Protocol

from ..protocols.relay import Side
from ..telemetry.errors import cause_of
from .scheduler import CHEAP

#: A packet of this size may be part of a flood.
LARGE_PACKET = 2 << 10
#: Events handled before the loop's timers, signals and listeners have a turn.
BATCH = 256
#: Sockets that are read before any of their input is handled.
READS_IN_A_ROW = 16


class Receiver(Protocol):
    def received(self, side: Side, data: bytes, now: float) -> None: ...


class Watched(Protocol):
    """Its methods may run when its socket is not ready."""

    #: It is not None while it is watched.
    sock: Any
    side: Side
    read_size: int
    #: What takes its input. While there is none, its input is only counted as `discarded`.
    receiver: Receiver | None
    discarded: int
    error: str | None

    def note_cost(self, size: int, seconds: float) -> None:
        """A packet was large, or took long to handle."""

    def on_end(self) -> None:
        """Its peer has closed, or else a read has met its `error`."""

    def on_writable(self) -> None: ...


class Poller:
    """Where there is no epoll, the loop itself serves, and there are no batches."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        #: During a batch: those whose `on_writable` is to be called at its end.
        self.due: list[Watched] | None = None

    def add_reader(self, fd: int, watched: Watched) -> None:
        self._loop.add_reader(fd, _read, [watched])

    def add_writer(self, fd: int, watched: Watched) -> None:
        self._loop.add_writer(fd, watched.on_writable)

    def remove_reader(self, fd: int) -> None:
        self._loop.remove_reader(fd)

    def remove_writer(self, fd: int) -> None:
        self._loop.remove_writer(fd)

    def close(self, sock: socket.socket) -> None:
        """Stop watching a socket, and close it."""
        self.remove_reader(sock.fileno())
        self.remove_writer(sock.fileno())
        sock.close()


def _read(readable: list[Watched]) -> None:
    inputs = []
    for watched in readable:
        try:
            inputs.append((watched, watched.sock.recv(watched.read_size)))
        except BlockingIOError:
            pass
        except OSError as error:
            watched.error = cause_of(error)
            inputs.append((watched, b""))
    now = monotonic()
    for watched, data in inputs:
        if not data:
            watched.on_end()
            now = monotonic()
        elif watched.receiver is None:
            watched.discarded += len(data)
        else:
            began = now
            watched.receiver.received(watched.side, data, now)
            now = monotonic()
            if now - began > CHEAP or len(data) >= LARGE_PACKET:
                watched.note_cost(len(data), now - began)


def poller_for(loop: asyncio.AbstractEventLoop) -> Poller:
    return _Epoll(loop) if hasattr(select, "epoll") else Poller(loop)


class _Epoll(Poller):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._epoll = select.epoll()
        self._readers: dict[int, Watched] = {}
        self._writers: dict[int, Watched] = {}
        self._closing: list[socket.socket] = []
        loop.add_reader(self._epoll.fileno(), self._dispatch)

    def add_reader(self, fd: int, watched: Watched) -> None:
        if fd in self._writers:
            self._epoll.modify(fd, select.EPOLLIN | select.EPOLLOUT)
        elif fd not in self._readers:
            self._epoll.register(fd, select.EPOLLIN)
        self._readers[fd] = watched

    def add_writer(self, fd: int, watched: Watched) -> None:
        if fd in self._readers:
            self._epoll.modify(fd, select.EPOLLIN | select.EPOLLOUT)
        elif fd not in self._writers:
            self._epoll.register(fd, select.EPOLLOUT)
        self._writers[fd] = watched

    def remove_reader(self, fd: int) -> None:
        if self._readers.pop(fd, None) is None:
            return
        if fd in self._writers:
            self._epoll.modify(fd, select.EPOLLOUT)
        else:
            self._epoll.unregister(fd)

    def remove_writer(self, fd: int) -> None:
        if self._writers.pop(fd, None) is None:
            return
        if fd in self._readers:
            self._epoll.modify(fd, select.EPOLLIN)
        else:
            self._epoll.unregister(fd)

    def close(self, sock: socket.socket) -> None:
        """No other descriptor shares the socket, so closing it takes it out of the set."""
        fd = sock.fileno()
        self._readers.pop(fd, None)
        self._writers.pop(fd, None)
        if self.due is None:
            sock.close()
        else:
            self._closing.append(sock)

    def _dispatch(self) -> None:
        readers = self._readers
        writers = self._writers
        only_readable = select.EPOLLIN
        only_writable = select.EPOLLOUT
        due = self.due = []
        try:
            ready = self._epoll.poll(0, BATCH)
            # An error or a hang-up goes to both.
            if writers:
                due += [writers[fd] for fd, events in ready if events != only_readable and fd in writers]
            for start in range(0, len(ready), READS_IN_A_ROW):
                group = ready[start : start + READS_IN_A_ROW]
                _read([readers[fd] for fd, events in group if events != only_writable and fd in readers])
        finally:
            self.due = None
            for sock in self._closing:
                sock.close()
            self._closing.clear()
            for watched in due:
                watched.on_writable()
