"""asyncio's streams, with a legacy charset on the wire and UTF-8 in the program.

    reader, writer = await gateway.open_connection("till.example", 9100, charset="shift_jis")
    writer.write("合計\\n".encode())
    line = (await reader.readline()).decode()

Conversion stands between the transport and the streams, and has no task or queue of its own. So flow
control, half-close, TLS and cancellation are asyncio's.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from .charsets import Policy
from .stream.encoding import EncodeBack
from .stream.options import DecodeOptions
from .stream.readers import prepare, to_utf8
from .stream.stage import Stage, Untouched
from .stream.stream import Stream
from .texts import Bytes, DetailedStats, Errors, Languages, decode_options, policy_for

Callback: TypeAlias = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None] | None]

#: asyncio's own default for a reader's `limit`.
_LIMIT = 1 << 16
_HOLD = DecodeOptions().hold
#: How often a hold looks whether a reader that had fallen behind has caught up, in seconds.
_RECHECK = 0.1


async def open_connection(
    host: str | None = None,
    port: int | str | None = None,
    *,
    charset: str = "auto",
    language: Languages = None,
    errors: Errors = "strict",
    hold: float = _HOLD,
    limit: int = _LIMIT,
    **keywords: Any,
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """`asyncio.open_connection`, to a peer that speaks `charset`. It takes that function's keywords too.

    The reader gives UTF-8. The writer takes UTF-8 and encodes it into a named charset, and under `auto` or
    a list sends it untouched. `hold` is the silence, in seconds, after which detection stops waiting.
    """
    protocol = _protocols(charset, language, errors, hold, limit, None)()
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_connection(lambda: protocol, host, port, **keywords)  # type: ignore[arg-type]
    return protocol.reader, _Writer(transport, protocol)


async def start_server(
    callback: Callback,
    host: str | Iterable[str] | None = None,
    port: int | str | None = None,
    *,
    charset: str = "auto",
    language: Languages = None,
    errors: Errors = "strict",
    hold: float = _HOLD,
    limit: int = _LIMIT,
    **keywords: Any,
) -> asyncio.Server:
    """`asyncio.start_server`, whose `callback` gets streams like those of `open_connection`.

    Each client's charset is detected on its own.
    """
    protocols = _protocols(charset, language, errors, hold, limit, callback)
    return await asyncio.get_running_loop().create_server(protocols, host, port, **keywords)  # type: ignore[arg-type]


def _protocols(
    charset: str, language: Languages, errors: str, hold: float, limit: int, callback: Callback | None
) -> "Callable[[], _Protocol]":
    """A mistake shows before there is a socket, and no peer waits for a table or the model to load."""
    if not 0 <= hold < float("inf"):
        raise ValueError(f"hold must be a number of seconds, not {hold!r}")
    decoding = replace(decode_options(charset, language), hold=hold)
    prepare(decoding)
    return partial(_Protocol, decoding, policy_for(errors), limit, callback)


class _Direction:
    """A `Stream` on the event loop's clock. `on_timer` is called when its hold runs out."""

    def __init__(self, stage: Stage, stats: DetailedStats, hold: float) -> None:
        self.stream = Stream(stage, stats, hold)
        self.stats = stats
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        #: The stream's time when it was last asked, and how far its clock is behind the loop's.
        self._now = 0.0
        self._lag = 0.0

    def convert(self, data: bytes, on_timer: Callable[[], None]) -> bytes:
        """All that can leave now. If that is not everything, `on_timer` is called when more can."""
        self.cancel_timer()
        self._now = self._loop.time() - self._lag
        output = self.stream.drain(data, self._now)
        if self.stream.deadline is not None:
            self._timer = self._loop.call_at(self.stream.deadline + self._lag, on_timer)
        return output

    def postpone(self, on_timer: Callable[[], None]) -> None:
        """Take back the time since the stream was last asked, and call `on_timer` again soon."""
        self._lag = self._loop.time() - self._now
        self._timer = self._loop.call_later(_RECHECK, on_timer)

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


class _Reader(asyncio.StreamReader):
    """Gives the text that came before a fault, and then raises it in place of the end of the stream.

    `set_exception` would raise it at once, so the good text that a program got would depend on packets.
    """

    _buffer: bytearray
    _fault: BaseException | None = None

    def end_with(self, fault: BaseException) -> None:
        self._fault = self._fault or fault
        self.feed_eof()

    def at_eof(self) -> bool:
        return self._fault is None and super().at_eof()

    async def read(self, n: int = -1) -> bytes:
        data = await super().read(n)
        if self._fault and (n < 0 or (n and not data)):
            raise self._fault
        return data

    async def readline(self) -> bytes:
        try:
            return await super().readline()
        except UnicodeDecodeError:
            return await self.read(sys.maxsize)

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        return await self._unless_faulty(super().readuntil(separator))

    async def readexactly(self, n: int) -> bytes:
        return await self._unless_faulty(super().readexactly(n))

    async def _unless_faulty(self, reading: Awaitable[bytes]) -> bytes:
        try:
            return await reading
        except asyncio.IncompleteReadError as error:
            if self._fault is None:
                raise
            self._buffer[:0] = error.partial  # It can still be read.
            raise self._fault from None


class _Protocol(asyncio.StreamReaderProtocol):
    """Converts what arrives, before the reader sees it."""

    def __init__(
        self, decoding: DecodeOptions, policy: Policy, limit: int, callback: Callback | None
    ) -> None:
        self.reader = _Reader(limit)
        stats = DetailedStats(policy)
        self.incoming = _Direction(to_utf8(decoding, stats), stats, decoding.hold)
        stats = DetailedStats(policy, policy)
        # Under a UTF label, the peer's BOM may pick the encoding.
        target = decoding.fixed_charset or self.incoming.stream
        stage = EncodeBack(target, stats) if decoding.charset else Untouched()
        self.outgoing = _Direction(stage, stats, decoding.hold)
        self._callback = callback
        self._wire: Any = None
        self._has_ended = False
        #: A writer closes its transport when it is collected, so a server keeps them while it is connected.
        self._writers: list[asyncio.StreamWriter] = []
        super().__init__(self.reader, self._serve if callback else None)

    def _serve(self, reader: asyncio.StreamReader, plain: asyncio.StreamWriter) -> Awaitable[None] | None:
        assert self._callback
        writer = _Writer(plain.transport, self)
        self._writers = [plain, writer]
        return self._callback(reader, writer)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = transport
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        # After a fault, input is still read and dropped, or the peer's close would never be seen.
        if self._has_ended:
            return
        self.reader.feed_data(self.incoming.convert(bytes(data), self._hold_ran_out))
        try:
            self.incoming.stats.raise_if_stopped()
        except UnicodeDecodeError as error:
            self._has_ended = True
            self.reader.end_with(error)

    def _hold_ran_out(self) -> None:
        if self._wire.is_reading():
            self.data_received(b"")
        else:  # The peer is not silent. It is kept waiting by a slow reader.
            self.incoming.postpone(self._hold_ran_out)

    def eof_received(self) -> bool | None:
        self.incoming.stream.end()
        self.data_received(b"")
        self._has_ended = True
        return super().eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self.incoming.stream.abort()
        self.data_received(b"")
        self.incoming.cancel_timer()
        if exc and not self._has_ended:
            # The held text may just have woken a read, which would not notice the error and wait on.
            self.reader.end_with(exc)
        self._has_ended = True
        super().connection_lost(exc)
        self._writers = []


class _Writer(asyncio.StreamWriter):
    """Converts what is written, before the transport sees it."""

    def __init__(self, transport: asyncio.WriteTransport, protocol: _Protocol) -> None:
        super().__init__(transport, protocol, protocol.reader, asyncio.get_running_loop())
        self._incoming = protocol.incoming
        self._outgoing = protocol.outgoing
        self._has_ended = False

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name != "charset":
            return super().get_extra_info(name, default)
        charset = self._incoming.stats.charset
        return charset.name if charset else default

    def write(self, data: Bytes) -> None:
        data = data if type(data) is bytes else bytes(memoryview(data))
        if self._has_ended:
            # The transport raises after `write_eof`. After `close` it would add the bytes to a backlog.
            super().write(b"")
            return
        self._send(data)
        self._raise_if_stopped()

    def writelines(self, data: Iterable[Bytes]) -> None:
        self.write(b"".join(data))

    async def drain(self) -> None:
        self._raise_if_stopped()
        await super().drain()

    def write_eof(self) -> None:
        self._raise_if_stopped()
        if self.can_write_eof():
            self._end()
        super().write_eof()

    def close(self) -> None:
        try:
            self._end()
        finally:
            super().close()

    def _end(self) -> None:
        """Send what the encoder has kept back, and return a charset with shifts to its first mode."""
        if self._has_ended or self._outgoing.stats.stopped:
            return
        self._has_ended = True
        self._outgoing.stream.end()
        self._send(b"")
        self._raise_if_stopped()

    def _send(self, data: bytes = b"") -> None:
        """Nothing of a write that fails is sent, since its start could pass for a whole message."""
        output = self._outgoing.convert(data, self._send)
        if output and not self._outgoing.stats.stopped:
            super().write(output)

    def _raise_if_stopped(self) -> None:
        self._outgoing.stats.raise_if_stopped(self.get_extra_info("charset"))
