"""The content codings that can be undone: gzip and deflate (RFC 9110 §8.4.1)."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from ...relay import Side
from .framing import SLICE
from .heads import Fields, HttpError

INFLATABLE = frozenset((b"gzip", b"x-gzip", b"deflate", b"identity"))
_GZIP_MAGIC = b"\x1f\x8b"


def codings_of(fields: Fields) -> list[bytes]:
    if b"content-encoding" not in fields.values:
        return []
    return [coding for coding in fields.tokens(b"content-encoding") if coding != b"identity"]


def can_inflate(codings: list[bytes]) -> bool:
    return not codings or (len(codings) == 1 and codings[0] in INFLATABLE)


class Inflater:
    """The first two bytes tell the format, since servers send gzip, zlib and raw deflate as `deflate`."""

    def __init__(self, sender: Side) -> None:
        self._sender = sender
        #: The first byte of a stream, while the second has yet to come.
        self._opening = b""
        self._stream: zlib._Decompress | None = None
        #: How many streams have begun.
        self._streams = 0

    def inflate(self, data: bytes) -> Iterator[bytes]:
        """Slices of what `data` holds. A bomb is only a long sequence of them."""
        while True:
            if self._stream is None:
                data = self._opening + data
                self._opening = b""
                if self._streams:
                    # gzip(1) and browsers ignore padding after a stream.
                    data = data.lstrip(b"\0\r\n")
                if len(data) < 2:
                    self._opening = data
                    return
                self._stream = self._open(data)
            before = self._stream.copy()
            try:
                piece = self._stream.decompress(data, SLICE)
            except zlib.error:
                yield _up_to_the_fault(before, data)
                raise HttpError.of(self._sender, "a compressed body is corrupt") from None
            if self._stream.eof:
                data = self._stream.unused_data
                self._stream = None
            else:
                data = self._stream.unconsumed_tail
            yield piece
            if not data and len(piece) < SLICE:
                return

    def _open(self, data: bytes) -> "zlib._Decompress":
        self._streams += 1
        if data.startswith(_GZIP_MAGIC):  # a gzip file may have several members (RFC 1952 §2.2)
            return zlib.decompressobj(16 + zlib.MAX_WBITS)
        if self._streams > 1:
            raise HttpError.of(self._sender, "stray bytes follow a compressed body")
        # Its method is 8, and its first two bytes are a multiple of 31 (RFC 1950 §2.2).
        has_zlib_header = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
        return zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS)

    def finish(self) -> None:
        if self._stream or self._opening:
            raise HttpError.of(self._sender, "a compressed body was cut short")


def _up_to_the_fault(stream: "zlib._Decompress", data: bytes) -> bytes:
    """A call that fails gives nothing. But what a body is taken for must not depend on where packets end."""
    pieces = []
    with suppress(zlib.error):
        for at in range(len(data)):
            pieces.append(stream.decompress(data[at : at + 1]))
    return b"".join(pieces)
