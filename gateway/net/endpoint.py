"""One side of a connection: a socket, read and written straight from the event loop.

asyncio's transports are not used. They cannot pass on a reset after the bytes before it, cannot
half-close TLS, and cost twice the CPU and three times the memory for each connection.
"""

import asyncio
import errno
import socket
from abc import ABC, abstractmethod
from time import monotonic
from typing import Protocol

from ..protocols import Side
from .poller import Poller
from .sockets import cause_of, finish_on_close, unacknowledged

# Reads shrink while their bytes are slow to convert, as garbage is, so that neighbours wait little.
MIN_READ, FIRST_READ, MAX_READ = 1 << 11, 1 << 14, 1 << 16
SLOW_READ = 0.002
#: How long a reset waits for a peer that takes none of the bytes before it.
RESET_PATIENCE = 10.0
_AFTER_A_RESET = (errno.EPIPE, errno.ENOTCONN)


class Owner(Protocol):
    poller: Poller
    #: When bytes last moved.
    active: float

    def received(self, side: Side, data: bytes, now: float) -> None: ...
    def ended(self, side: Side, error: str | None) -> None: ...
    def advance(self, now: float) -> None: ...


class Endpoint(ABC):
    """It calls `Owner.advance` after each event of its own, and never from within the owner's calls."""

    __slots__ = ("blocked", "done", "error", "owner", "reading", "side")

    def __init__(self, owner: Owner, side: Side) -> None:
        self.owner = owner
        self.side = side
        #: It takes no more for now, or, after a reset, for good.
        self.blocked = False
        self.reading = False
        #: It holds no socket and has nothing to deliver.
        self.done = False
        self.error: str | None = None

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Half-close."""

    @abstractmethod
    def reset(self) -> None:
        """Deliver what was sent, then end in a way that does not look complete."""

    @abstractmethod
    def drop(self, cleanly: bool = False) -> None:
        """End now."""

    def read(self, wanted: bool) -> None:
        self.reading = wanted

    def undelivered(self) -> int | None:
        """How many bytes are on their way, if the peer is behind or has a half-closed connection."""
        return None


class SocketEndpoint(Endpoint):
    """Until it is given a socket, it keeps one step of output."""

    __slots__ = ("_ended", "_finished", "_read_size", "_resetting", "_sock", "_unsent")

    def __init__(self, owner: Owner, side: Side) -> None:
        super().__init__(owner, side)
        self._sock: socket.socket | None = None
        self._unsent: bytes | memoryview = b""
        self._read_size = FIRST_READ
        self._ended = self._finished = self._resetting = False

    def attach(self, sock: socket.socket) -> None:
        self._sock = sock
        if self.reading or self._resetting:
            self._watch(sock, True)
        if self._unsent:
            self.owner.poller.add_writer(sock.fileno(), self._on_writable)
        elif self._finished:
            self._shut_down(sock)

    def fail(self, error: str) -> None:
        self.error = error
        self.drop()
        if not self._resetting:
            self.owner.ended(self.side, error)

    def read(self, wanted: bool) -> None:
        self.reading = wanted
        if self._sock and not self._ended and not self._resetting:
            self._watch(self._sock, wanted)

    def send(self, data: bytes) -> None:
        if self.error or self.done:
            return
        if self._unsent:  # a PROXY header that waits for the dial
            self._unsent = bytes(self._unsent) + data
            return
        sent = 0
        if self._sock:
            try:
                sent = self._sock.send(data)
            except BlockingIOError:
                pass
            except OSError as error:
                return self._write_failed(error)
            if sent == len(data):
                return
            self.owner.poller.add_writer(self._sock.fileno(), self._on_writable)
        self._unsent = memoryview(data)[sent:]
        self.blocked = True

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            if self._sock and not self._unsent and not self.error:
                self._shut_down(self._sock)

    def reset(self) -> None:
        if not self._resetting:
            self._resetting = self.blocked = True
            if self._sock and not self._ended:
                self._watch(self._sock, True)  # a peer that is stuck writing might never read
            self._reset_once_delivered(None, 0.0, 0.001)

    def drop(self, cleanly: bool = False) -> None:
        if self._sock:
            if (self.reading or self._resetting) and not self._ended:
                self._watch(self._sock, False)
            if self._unsent:
                self.owner.poller.remove_writer(self._sock.fileno())
            if cleanly and not self._unsent:
                finish_on_close(self._sock)
            self._sock.close()
        self._sock, self._unsent = None, b""
        self.done, self.blocked = True, self._resetting

    def undelivered(self) -> int | None:
        if not (self._unsent or self._ended or self._finished or self.error):
            return None
        return len(self._unsent) + (unacknowledged(self._sock) if self._sock else 0)

    def _watch(self, sock: socket.socket, wanted: bool) -> None:
        if wanted:
            self.owner.poller.add_reader(sock.fileno(), self._on_readable)
        else:
            self.owner.poller.remove_reader(sock.fileno())

    def _on_readable(self) -> None:
        assert self._sock
        try:
            data = self._sock.recv(self._read_size)
        except BlockingIOError:
            return
        except OSError as error:
            return self._input_ended(cause_of(error))
        if not data:
            return self._input_ended(self.error)
        if self._resetting:
            return
        now = monotonic()
        self._received(data, now)
        if len(data) >= MIN_READ:
            slow = monotonic() - now > SLOW_READ
            self._read_size = max(len(data) // 2, MIN_READ) if slow else min(2 * self._read_size, MAX_READ)

    def _received(self, data: bytes, now: float) -> None:
        self.owner.received(self.side, data, now)

    def _input_ended(self, error: str | None) -> None:
        assert self._sock
        self._watch(self._sock, False)
        self._ended, self.error = True, error
        if error or (self._finished and not self._unsent and not self._resetting):
            self.drop(cleanly=not error)
        if not self._resetting:
            self.owner.ended(self.side, error)
        self.owner.advance(monotonic())

    def _on_writable(self) -> None:
        assert self._sock
        sock, now = self._sock, monotonic()
        try:
            self._unsent = self._unsent[sock.send(self._unsent) :]
            self.owner.active = now
        except BlockingIOError:
            return
        except OSError as error:
            self._write_failed(error)
        if not self._unsent:
            if self._sock:
                self.owner.poller.remove_writer(sock.fileno())
            self._unsent, self.blocked = b"", self._resetting
            if self._finished and not self.error:
                self._shut_down(sock)
            self.owner.advance(now)

    def _shut_down(self, sock: socket.socket) -> None:
        try:
            sock.shutdown(socket.SHUT_WR)
        except OSError as error:
            return self._write_failed(error)
        if self._ended and not self._resetting:
            self.drop(cleanly=True)

    def _write_failed(self, error: OSError) -> None:
        """What the peer sent before it failed is still read, and only then is the failure reported."""
        self.error = "connection reset by peer" if error.errno in _AFTER_A_RESET else cause_of(error)
        if self._ended or self._resetting:
            self.fail(self.error)
        self._unsent = b""

    def _reset_once_delivered(self, before: int | None, since: float, interval: float) -> None:
        """A reset discards what the kernel holds, and no event says when it holds nothing. So poll."""
        now, left = monotonic(), len(self._unsent)
        if self._sock and self._sock.family != socket.AF_UNIX:
            failed = self.error or self._sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            left = 0 if failed else left + unacknowledged(self._sock)
        if left != before:
            since = now
        if left and now - since < RESET_PATIENCE:
            asyncio.get_running_loop().call_later(
                interval, self._reset_once_delivered, left, since, min(2 * interval, 0.1)
            )
            return
        self.drop()
        if before is not None:
            self.owner.advance(now)
