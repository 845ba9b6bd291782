"""Where a body ends (RFC 9112 §6 and §7). Framing is read here and always written anew.

body = body_of(head.fields, head.is_http11, inbox)
while not body.done:
    data = body.read()    # This is None if more input is needed.
"""

import re
from collections.abc import Generator, Iterator
from typing import TypeAlias

from ...relay import CLIENT, UPSTREAM, Side
from .heads import Fields, HttpError, Inbox, parse_fields

#: A body as a relay's steps: bytes, and between them waits for input. A wait is a deadline, or None.
Pieces: TypeAlias = Iterator[bytes | float | None]

#: The most that one step takes of a body, so that even garbage converts in a few milliseconds.
SLICE = 32 << 10
MAX_CHUNK_LINE = 4 << 10
_CHUNKS_IN_A_STEP = 512

# Content-Length = 1*DIGIT. Eighteen digits always fit in the 64 bits of whoever reads it next.
_LENGTH = re.compile(rb"0*([0-9]{1,18})")
# chunk = chunk-size [ chunk-ext ] CRLF chunk-data CRLF
_CLIENT_SIZE_LINE = re.compile(
    rb"""
    0* ([0-9A-Fa-f]{1,16})          # chunk-size
    (?: [ \t]* ; [^\0\r\n]* )?      # chunk-ext, which is dropped
    \r\n
    """,
    re.VERBOSE,
)
_SERVER_SIZE_LINE = re.compile(
    rb"""
    [ \t]* 0* ([0-9A-Fa-f]{1,16}) [ \t]*    # chunk-size, which old servers pad
    (?: ; [^\n]* )?                         # chunk-ext
    \r? \n                                  # a lone LF passes too
    """,
    re.VERBOSE,
)
#: By the side that sent the line.
_SIZE_LINES = (_CLIENT_SIZE_LINE, _SERVER_SIZE_LINE)


class Body:
    """A body of a known length, or, given none, one that ends when its sender closes."""

    def __init__(self, inbox: Inbox, length: int | None) -> None:
        self.inbox = inbox
        self.length = length
        self._left = length
        self.done = length == 0
        self.trailers: Fields | None = None

    def read(self) -> bytes | None:
        """The next slice, which may be empty, or None to wait for input. Not once it is `done`."""
        inbox = self.inbox
        if self._left is None:
            data = inbox.take(SLICE)
            self.done = inbox.ended and not inbox.data and inbox.error is None
        else:
            data = inbox.take(min(self._left, SLICE))
            self._left -= len(data)
            self.done = not self._left
        if data or self.done:
            return data
        self._expect_more()
        return None

    def _expect_more(self) -> None:
        if self.inbox.ended:
            raise HttpError.of(self.inbox.side, f"a body was cut short: {self.inbox.error or 'closed'}")


class Chunked(Body):
    """chunked-body = *chunk last-chunk trailer-section CRLF (§7.1)"""

    def __init__(self, inbox: Inbox) -> None:
        super().__init__(inbox, None)
        self._pieces = self._parse()
        self._fault: HttpError | None = None

    def read(self) -> bytes | None:
        if self._fault:
            raise self._fault
        pieces: list[bytes] = []
        size = 0
        try:
            for piece in self._pieces:
                if piece is None:
                    self._expect_more()
                    return b"".join(pieces) or None
                pieces.append(piece)
                size += len(piece)
                if size >= SLICE or len(pieces) == _CHUNKS_IN_A_STEP:
                    break
        except HttpError as fault:
            # What came before the fault goes first, and the next read raises it.
            self._fault = fault
        return b"".join(pieces)

    def _parse(self) -> Iterator[bytes | None]:
        """Yields the data of the chunks, and None whenever it needs more input."""
        inbox = self.inbox
        while True:
            left = yield from self._read_size()
            if left == 0:
                break
            while left:
                piece = inbox.take(min(left, SLICE))
                left -= len(piece)
                yield piece or None
            while self._line_is_unfinished():
                yield None
            if not self._take_line_end(lone_lf=inbox.side is UPSTREAM):
                raise HttpError.of(inbox.side, "a chunk that is longer than its size")
        yield from self._read_trailers()
        self.done = True

    def _read_size(self) -> Generator[None, None, int]:
        inbox = self.inbox
        end = inbox.data.find(b"\n", 0, MAX_CHUNK_LINE)
        while end < 0:
            searched = len(inbox.data)
            if searched >= MAX_CHUNK_LINE:
                raise HttpError.of(inbox.side, f"a chunk size line of more than {MAX_CHUNK_LINE} bytes")
            yield None
            end = inbox.data.find(b"\n", searched, MAX_CHUNK_LINE)
        match = _SIZE_LINES[inbox.side].fullmatch(inbox.take(end + 1))
        if not match:
            raise HttpError.of(inbox.side, "a malformed chunk size")
        return int(match[1], 16)

    def _read_trailers(self) -> Iterator[None]:
        inbox = self.inbox
        while self._line_is_unfinished():
            # The last chunk makes a response complete (§8), even if the server closes without a blank line.
            if inbox.side is UPSTREAM and inbox.ended:
                return
            yield None
        if self._take_line_end(lone_lf=True):
            return
        lines = inbox.take_lines()
        while lines is None:
            yield None
            lines = inbox.take_lines()
        self.trailers = parse_fields(lines, inbox.side)

    def _line_is_unfinished(self) -> bool:
        """Whether too little has come to tell if a line end is next."""
        return b"\r".startswith(self.inbox.data[:2])

    def _take_line_end(self, lone_lf: bool) -> bool:
        """Returns whether one was next."""
        data = self.inbox.data
        if data.startswith(b"\r\n"):
            del data[:2]
            return True
        if lone_lf and data.startswith(b"\n"):
            del data[:1]
            return True
        return False


def body_of(fields: Fields, is_http11: bool, inbox: Inbox) -> Body:
    """The body of a response that may have one, or of a request that states its framing (§6.3)."""
    sender = inbox.side
    if b"transfer-encoding" in fields.values:
        codings = fields.tokens(b"transfer-encoding")
        # Some old servers send the field to say that there is no coding.
        means_nothing = sender is UPSTREAM and codings in ([], [b"identity"])
        if not means_nothing:
            _check_codings(codings, fields, is_http11, sender)
            return Chunked(inbox)
    if b"content-length" not in fields.values:
        return Body(inbox, None)  # Such a response runs until the server closes.
    length = stated_length(fields)
    if length is None:
        raise HttpError.of(sender, "a Content-Length that is malformed or conflicts with another")
    return Body(inbox, length)


def _check_codings(codings: list[bytes], fields: Fields, is_http11: bool, sender: Side) -> None:
    if b"content-length" in fields.values:
        raise HttpError.of(sender, "both Content-Length and Transfer-Encoding")
    if not is_http11:
        raise HttpError.of(sender, "Transfer-Encoding in HTTP/1.0")
    if codings[-1:] != [b"chunked"] or codings.count(b"chunked") > 1:
        raise HttpError.of(sender, "a Transfer-Encoding that does not end in one chunked")
    if len(codings) > 1:
        raise HttpError(501 if sender is CLIENT else 502, "a transfer coding other than chunked")


def stated_length(fields: Fields) -> int | None:
    """Content-Length, if it is there and is valid. It may be repeated, with the same value."""
    value = fields.values.get(b"content-length", b"")
    if value.isdigit() and len(value) <= 18:
        return int(value)
    lengths = set()
    for member in set(value.split(b",")):
        match = _LENGTH.fullmatch(member.strip())
        if not match:
            return None
        lengths.add(int(match[1]))
    return lengths.pop() if len(lengths) == 1 else None


def as_it_is(body: Body) -> Iterator[bytes | None]:
    """Slices of the body, and None whenever it has to wait for input."""
    while not body.done:
        yield body.read()


def at_hand(pieces: Pieces) -> bytes:
    """The first piece of a body, if it has come, so that it can share a packet with the head."""
    piece = next(pieces, None)
    return piece if isinstance(piece, bytes) else b""


def in_chunks(pieces: Pieces) -> Pieces:
    for piece in pieces:
        yield chunk(piece) if isinstance(piece, bytes) else piece


def chunk(data: bytes) -> bytes:
    """No data makes no chunk, since an empty one would end the body."""
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""


def last_chunk(trailers: Fields | None) -> bytes:
    return b"0\r\n%s" % (trailers or Fields())
