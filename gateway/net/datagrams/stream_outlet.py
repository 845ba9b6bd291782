"""The way out to a TCP, TLS or Unix upstream: one connection, dialled again when it fails or closes.

A record stays in the outbox until the upstream's kernel has acknowledged its last byte. So one that was
written to a connection which had just died is sent again, whole, on the next.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from ...protocols.datagrams import as_frame
from ...telemetry.errors import cause_of
from ...telemetry.stats import Reason
from ..dial import DialError, Dialler
from ..sockets import finish_on_close, keep_alive, unacknowledged
from ..tls import Session, TlsError
from .outbox import Outbox
from .outlets import RETRY, Outlet

#: About this many bytes go in one write.
WRITE_SIZE = 1 << 15
#: No event says that bytes have been acknowledged, so the kernel is asked this often.
POLL = 0.02
#: How long an upstream that has closed its half has to acknowledge what was on its way.
LAST_ACKNOWLEDGEMENT = 1.0
#: In TLS 1.3 a server rejects a client's certificate only after the handshake, and throws away what
#: follows it. So the first record waits as long again as the dial took, within these bounds.
SHORTEST_TLS_PAUSE = 0.1
LONGEST_TLS_PAUSE = 1.0


class StreamOutlet(Outlet):
    def __init__(self, outbox: Outbox, on_progress: Callable[[], None]) -> None:
        super().__init__(outbox, on_progress)
        self._dialling: asyncio.Task[None] | None = None
        self._next_dial = 0.0
        self._sock: socket.socket | None = None
        self._session: Session | None = None
        self._unsent: bytes | memoryview = b""
        #: How many bytes the kernel has taken, and how many it will have at the end of each record in flight.
        self._written = 0
        self._record_ends: deque[int] = deque()
        #: When the upstream closed its half.
        self._closed_at: float | None = None

    def flush(self) -> None:
        if self._dialling:
            return
        if self._sock is None:
            if self._outbox.waiting:
                self._dialling = self._loop.create_task(self._dial())
            return
        if self._outbox.waiting and not self._unsent and self._closed_at is None:
            self._frame_next_records()
            self._write()
        if self._record_ends:
            self._flush_later(POLL)

    def close(self) -> None:
        if self._dialling:
            self._dialling.cancel()
        self._hang_up()
        super().close()

    def _flush_now(self) -> None:
        self._confirm()
        if self._closed_at is not None:
            self._hang_up_if_settled(self._closed_at)
        super()._flush_now()

    # Connecting and hanging up.

    async def _dial(self) -> None:
        while self._sock is None:
            await asyncio.sleep(self._next_dial - monotonic())
            began = monotonic()
            self._next_dial = began + RETRY
            dialler = self._outbox.runtime.upstream
            assert isinstance(dialler, Dialler)
            try:
                self._sock, self._session = await dialler.dial(None, b"")
            except DialError as error:
                self._note_failure(Reason.UPSTREAM_CONNECT, str(error))
                continue
            keep_alive(self._sock)
            self._loop.add_reader(self._sock.fileno(), self._on_readable)
            if self._session:
                await asyncio.sleep(min(max(monotonic() - began, SHORTEST_TLS_PAUSE), LONGEST_TLS_PAUSE))
        self._dialling = None
        self.flush()

    def _hang_up(self) -> None:
        sock = self._sock
        if sock is None:
            return
        self._confirm()
        self._loop.remove_reader(sock.fileno())
        self._loop.remove_writer(sock.fileno())
        # Otherwise it ends in a reset, since it may end inside a record.
        if not self._record_ends:
            if self._session:
                with suppress(OSError):
                    sock.send(self._session.close_notify())
            finish_on_close(sock)
        sock.close()
        self._sock = None
        self._unsent = b""
        self._written = 0
        self._record_ends.clear()
        self._closed_at = None
        self._outbox.put_back()

    def _hang_up_if_settled(self, closed_at: float) -> None:
        assert self._sock
        has_reset = self._sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0
        if has_reset or not self._record_ends or monotonic() - closed_at > LAST_ACKNOWLEDGEMENT:
            self._hang_up()

    def _fail(self, cause: str) -> None:
        self._hang_up()
        self._note_failure(Reason.UPSTREAM_RESET, cause)
        self.flush()

    # Reading and writing.

    def _on_readable(self) -> None:
        assert self._sock
        try:
            data = self._sock.recv(1 << 16)  # Datagrams go one way, so an answer is thrown away.
            if self._session:
                self._session.discard(data)
        except BlockingIOError:
            return
        except OSError as error:
            self._fail(cause_of(error))
            return
        except TlsError as error:
            self._fail(str(error))
            return
        if not data:
            self._loop.remove_reader(self._sock.fileno())
            self._closed_at = monotonic()
            self._confirm()
            self._hang_up_if_settled(self._closed_at)
            self.flush()

    def _frame_next_records(self) -> None:
        outbox = self._outbox
        may_be_syslog = outbox.runtime.route.protocol != "text"
        data = bytearray()
        ends = []
        while outbox.waiting and len(data) < WRITE_SIZE:
            data += as_frame(outbox.take(), may_be_syslog)
            ends.append(self._written + len(data))
        self._unsent = bytes(data)
        if self._session:
            self._unsent = self._session.encrypt(self._unsent)
            ends = [self._written + len(self._unsent)] * len(ends)
        self._record_ends.extend(ends)

    def _write(self) -> None:
        sock = self._sock
        assert sock
        try:
            sent = sock.send(self._unsent)
        except BlockingIOError:
            sent = 0
        except OSError as error:
            self._fail(cause_of(error))
            return
        self._written += sent
        self._unsent = memoryview(self._unsent)[sent:]
        if self._unsent or self._outbox.waiting:
            self._loop.add_writer(sock.fileno(), self._on_writable)

    def _on_writable(self) -> None:
        assert self._sock
        self._loop.remove_writer(self._sock.fileno())
        self._confirm()
        if self._unsent:
            self._write()
        else:
            self.flush()

    def _confirm(self) -> None:
        ends = self._record_ends
        if self._sock is None or not ends:
            return
        acknowledged = self._written - unacknowledged(self._sock)
        count = 0
        while ends and ends[0] <= acknowledged:
            ends.popleft()
            count += 1
        if count:
            self._outbox.confirm(count)
            self._note_delivery()
