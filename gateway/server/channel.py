"""Calls between the supervisor and a worker: lines of JSON with sockets attached, on a Unix socket pair.

    channel.call("drain", 25.0)    # The other end runs `receiver.drain(25.0)`, and no result comes back.

Neither end waits for the other, since both may at once send a message that is larger than the pair's buffer.
"""

import asyncio
import json
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_READ_SIZE = 1 << 18
#: It stands in the JSON for the next of the sockets, which travel ahead of their line.
_SOCKET = {"socket": None}


class Channel:
    def __init__(self, sock: socket.socket, receiver: object, on_end: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._sock = sock
        self._receiver = receiver
        self._on_end = on_end
        self.unsent: deque[bytes | socket.socket] = deque()
        #: What has come of the next message.
        self._line = b""
        self._sockets: deque[socket.socket] = deque()
        sock.setblocking(False)
        self._loop.add_reader(sock.fileno(), self.read)

    def call(self, method: str, *arguments: object) -> None:
        """The arguments may hold sockets, which the caller may close at once."""
        self.unsent.append(json.dumps([method, arguments], default=self._attach).encode() + b"\n")
        self._write()

    def read(self) -> None:
        """Run each call that has arrived."""
        with suppress(BlockingIOError):
            while data := self._receive():
                *lines, self._line = (self._line + data).split(b"\n")
                for line in lines:
                    method, arguments = json.loads(line, object_hook=self._detach)
                    getattr(self._receiver, method)(*arguments)
            self._loop.remove_reader(self._sock.fileno())
            self._on_end()

    def finish(self) -> None:
        """Send no more. The other end sees the end, and can still answer."""
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Waits until what is unsent has left, or the other end has gone."""
        self._sock.setblocking(True)
        self._write()
        self._loop.remove_reader(self._sock.fileno())
        self._sock.close()

    def _attach(self, sock: socket.socket) -> object:
        self.unsent.append(sock.dup())
        return _SOCKET

    def _detach(self, table: object) -> object:
        return self._sockets.popleft() if table == _SOCKET else table

    def _receive(self) -> bytes:
        """Nothing, at the end. A socket that was lost on the way is the end too."""
        try:
            data, descriptors, flags, _ = socket.recv_fds(self._sock, _READ_SIZE, 1)
        except ConnectionError:
            return b""
        for descriptor in descriptors:
            self._sockets.append(socket.socket(fileno=descriptor))
            self._sockets[-1].setblocking(False)
        return b"" if flags & socket.MSG_CTRUNC else data

    def _write(self) -> None:
        while self.unsent:
            piece = self.unsent[0]
            try:
                if isinstance(piece, socket.socket):
                    socket.send_fds(self._sock, [b" "], [piece.fileno()])  # JSON ignores the space.
                elif rest := piece[self._sock.send(piece) :]:
                    self.unsent[0] = rest
                    continue
            except BlockingIOError:
                return self._loop.add_writer(self._sock.fileno(), self._write)
            except OSError:  # One end has stopped, or must, since it would miss this piece.
                self.finish()
            self.unsent.popleft()
            if isinstance(piece, socket.socket):
                piece.close()
        self._loop.remove_writer(self._sock.fileno())
