"""Messages between the supervisor and a worker: lines of JSON with sockets attached, on a Unix socket pair.

Neither end waits for the other, since both may at once send a message that is larger than the pair's buffer.
"""

import asyncio
import json
import socket
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

Message = dict[str, Any]
_READ_SIZE = 1 << 18


class Channel:
    def __init__(
        self,
        sock: socket.socket,
        on_message: Callable[[Message, list[socket.socket]], None],
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._sock = sock
        self._on_message = on_message
        self._on_end = on_end
        self.unsent: deque[bytes | socket.socket] = deque()
        #: What has come of the next message.
        self._line = b""
        self._sockets: list[socket.socket] = []
        sock.setblocking(False)
        self._loop.add_reader(sock.fileno(), self.read)

    def send(self, message: Message, sockets: Sequence[socket.socket] = ()) -> None:
        """The caller may close its sockets at once."""
        self.unsent.extend(sock.dup() for sock in sockets)
        self.unsent.append(json.dumps([message, len(sockets)]).encode() + b"\n")
        self._write()

    def read(self) -> None:
        """Pass on each message that has arrived."""
        with suppress(BlockingIOError):
            while data := self._receive():
                *lines, self._line = (self._line + data).split(b"\n")
                for message, count in map(json.loads, lines):
                    sockets, self._sockets = self._sockets[:count], self._sockets[count:]
                    self._on_message(message, sockets)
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
