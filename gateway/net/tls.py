"""TLS on either side, through memory buffers, which unlike asyncio's transport allow a half-close."""

import asyncio
import errno
import socket
import ssl
from contextlib import suppress

from ..protocols.relay import Side
from .endpoint import Endpoint
from .patience import patience
from .sockets import receive_exactly, until_ready

_HEADER = 5  # a record's type, version and length (RFC 8446 §5.1); the length limits the buffer to 64 KiB
#: The most plain text in a record. A memory buffer never shrinks, so none is given much more at a time.
_RECORD = 1 << 14
_MAX_EXPANSION = 2048  # RFC 5246 §6.2.3


def tls_cause(error: ssl.SSLError) -> str:
    """OpenSSL's error in plain words."""
    words = (getattr(error, "reason", None) or "protocol error").lower().replace("_", " ")
    detail = getattr(error, "verify_message", None)
    return f"{words}: {detail}" if detail else words


class TlsError(Exception):
    """A failure of TLS itself, which would happen again."""


class Session:
    def __init__(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        self.incoming = ssl.MemoryBIO()
        self.outgoing = ssl.MemoryBIO()
        self.engine = context.wrap_bio(self.incoming, self.outgoing, server_name is None, server_name)
        #: The size and the text of records that have been decrypted, though they are still in the socket.
        self.previewed = (0, b"")

    def encrypt(self, data: bytes) -> bytes:
        pieces = [self.outgoing.read()]
        for start in range(0, len(data), _RECORD):
            self.engine.write(data[start : start + _RECORD])
            pieces.append(self.outgoing.read())
        return b"".join(pieces)

    def close_notify(self) -> bytes:
        with suppress(ssl.SSLError):  # it wants the peer's close_notify too, which may come much later
            self.engine.unwrap()
        return self.outgoing.read()

    async def shake_hands(self, sock: socket.socket) -> None:
        """Reads record by record, so that whatever follows the handshake stays in the socket."""
        while True:
            try:
                self.engine.do_handshake()
                return await self._flush(sock)
            except ssl.SSLWantReadError:
                await self._flush(sock)
            except ssl.SSLError as error:
                with suppress(OSError):
                    sock.send(self.outgoing.read())  # the alert that tells the peer why
                raise TlsError(f"TLS handshake failed: {tls_cause(error)}") from None
            header = await receive_exactly(sock, _HEADER)
            if header[0] not in range(20, 24) or header[1] != 3:
                raise TlsError("TLS handshake failed: the peer does not speak TLS")
            self.incoming.write(header + await receive_exactly(sock, int.from_bytes(header[3:])))

    async def await_acceptance(self, sock: socket.socket, seconds: float) -> None:
        """In TLS 1.3 a server judges our certificate after the handshake, and may drop what it is sent.

        Its next record is the verdict: an alert, or usually a session ticket. Silence counts as consent.
        """
        with suppress(TimeoutError):
            async with patience(seconds):
                await until_ready(sock)
                data = sock.recv(_HEADER + _RECORD + _MAX_EXPANSION, socket.MSG_PEEK)
            if size := _end_of_whole_records(data):
                self.incoming.write(data[:size])
                text, _, failure = self.decrypt()
                if failure:
                    raise TlsError(f"TLS handshake failed: {failure}")
                self.previewed = (size, text)

    def decrypt(self) -> tuple[bytes, bool, str | None]:
        """The text of the `incoming` records, whether more may follow, and the cause of any failure."""
        pieces = []
        try:
            while piece := self.engine.read(_RECORD):
                pieces.append(piece)
        except ssl.SSLError as error:
            wants_more = isinstance(error, ssl.SSLWantReadError)
            is_sound = wants_more or isinstance(error, ssl.SSLZeroReturnError)
            return b"".join(pieces), wants_more, None if is_sound else tls_cause(error)
        return b"".join(pieces), False, None

    async def _flush(self, sock: socket.socket) -> None:
        """Even an empty write fails once the peer has gone, and all that it sent would then go unread."""
        if data := self.outgoing.read():
            await asyncio.get_running_loop().sock_sendall(sock, data)


class TlsEndpoint(Endpoint):
    """Input ends cleanly with close_notify, or with a FIN between records: many peers send only that."""

    __slots__ = ("_owes_only_notify", "_partial", "_session", "sent")

    def attach_session(self, sock: socket.socket, session: Session | None) -> None:
        """With no session it is a plain endpoint. Which upstream answers, and how, shows only now."""
        self._session = session
        self._owes_only_notify = False
        #: The start of a record whose end has not come.
        self._partial = b""
        if session:
            # What was sent during the dial is still plain text.
            unsent = session.encrypt(bytes(self._unsent))
            if self._finished:
                unsent += session.close_notify()
            self._unsent = unsent
        #: How many bytes it has had for the peer, once they are encrypted.
        self.sent = len(self._unsent)
        self.attach(sock, self if session else None)

    def catch_up(self) -> None:
        self.read_size = max(self.read_size, _HEADER + _RECORD + _MAX_EXPANSION)  # Less may give no text.
        super().catch_up()

    def send(self, data: bytes) -> None:
        if self._finished and not self.error:  # It fails as a write to a half-closed socket does.
            super()._write_failed(BrokenPipeError(errno.EPIPE, ""))
        if self.sock and not self.error:
            if self._session:
                data = self._session.encrypt(data)
            self.sent += len(data)
        super().send(data)

    def finish(self) -> None:
        if self.sock and self._session and not self._finished and not self.error:
            is_over = self._input_over and not self._unsent and not self.has_been_reset()
            self._owes_only_notify = is_over or not self.sent
            super().send(self._session.close_notify())
        super().finish()

    def _write_failed(self, error: OSError) -> None:
        """A peer that has closed may have gone. If it misses only close_notify, nothing is lost."""
        has_closed = self._input_over or error.errno in (errno.EPIPE, errno.ENOTCONN)
        if self._resetting or not (has_closed and self._owes_only_notify):
            super()._write_failed(error)
        elif self._input_over:
            self.drop(cleanly=True)

    def received(self, side: Side, data: bytes, now: float) -> None:
        assert self._session
        size, previewed = self._session.previewed
        self._session.previewed = (max(size - len(data), 0), b"")
        data = self._partial + data[size:]
        end = _end_of_whole_records(data)
        self._partial = data[end:]
        self._session.incoming.write(data[:end])
        text, more, failure = self._session.decrypt()
        if failure:
            self.error = f"TLS: {failure}"
            # A server that rejects our certificate this late has still read nothing.
            if "alert" in failure and ("certificate" in failure or "unknown ca" in failure):
                self._dropped += self.sent
        if text := previewed + text:
            self.owner.received(side, text, now)
        if not more and self.sock:
            self._partial = b""
            self.on_end()

    def unread(self) -> int:
        return super().unread() + (len(self._partial) if self.sock else 0)

    def on_end(self) -> None:
        if self.receiver and self._partial and not self.error:
            self.error = "TLS: the stream ends inside a record"
        super().on_end()


def _end_of_whole_records(data: bytes) -> int:
    end = 0
    while (next_end := end + _HEADER + int.from_bytes(data[end + 3 : end + _HEADER])) <= len(data):
        end = next_end
    return end
