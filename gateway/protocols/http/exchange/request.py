"""Forwards one request to the upstream: its fields, its target, and its body.

A request takes one of three ways:

    no body                  The head goes at once, with its target converted.
    a body left untouched    The head goes at once, and the body streams after it.
    a body to convert        The body is buffered first, so that the head can state its new length.

Old servers reject chunks, which is why a converted body is buffered. Only one that outgrows the buffer
goes in chunks after all.
"""

from collections import deque
from collections.abc import Iterator

from ....charsets import UTF_8
from ....stream.stage import Stage
from ....telemetry.stats import Reason
from ...relay import CLIENT, NO_OUTPUT
from ..content.body import Opening, as_it_is, converted
from ..content.document import Document
from ..content.encoding import encoded
from ..content.media import Kind, MediaType, label_of
from ..content.sniffing import BINARY, HEADER_SIZE, TEXT, UNSURE, is_markup, nature_of
from ..content.watching import UnlessBinary
from ..forms.directions import submission_for
from ..forms.multipart import Multipart
from ..forms.submission import Submission
from ..forms.urls import UrlEncoded, escape_raw_bytes, needs_converting, submit_target
from ..link import Exchange, Link, Steps
from ..state import ASKED, REQUEST_SENDING, REQUEST_SENT, RESPONSE_OWES_CONTINUE, RequestState
from ..wire.codings import can_inflate, codings_of
from ..wire.framing import SLICE, Body, as_step, at_hand, chunk, last_chunk
from ..wire.heads import Fields, HttpError, RequestHead
from . import browsers
from . import fields as rules
from .origin import upstream_failure
from .terms import read_fields
from .tunnels import open_tunnel

MAX_BUFFERED = 16 << 20
BODY_TIMEOUT = 60.0


def forward_request(link: Link, exchange: Exchange) -> Steps[None]:
    """The steps for the upstream, from the dial, if one is needed, to the end of the body."""
    head = exchange.head
    if head.method == b"CONNECT":
        yield from open_tunnel(link, exchange)
        return
    body = read_fields(link, exchange)
    if exchange.own_answer:
        exchange.keep_client = exchange.keep_client and body is None
        exchange.keep_upstream = True
        link.state.move_request(REQUEST_SENT)
        return

    # The values in the target and those in a form are one submission, and are judged together.
    submission = None
    if needs_converting(head.target):
        submission = submission_for(link, head.fields)
    if submission:
        yield from submit_target(head.target, submission)

    if body is not None:
        converter, submission = _converter_for(link, head.fields, submission)
        if converter or _chunks_may_fail(link, body):
            yield from _send_buffered(link, exchange, body, converter, submission)
            return
    yield from _send_streaming(link, exchange, body, submission)


def repeat_request(link: Link, exchange: Exchange) -> Steps[None]:
    """Send once more a request that has no body."""
    if not exchange.keep_upstream:
        yield link.hang_up()
    yield from _send_head(link, exchange, REQUEST_SENT)


def _convert_target(link: Link, head: RequestHead, submission: Submission) -> Steps[None]:
    pieces = []
    for piece in submission.drain(submission.target):
        pieces.append(piece)
        yield NO_OUTPUT
    link.check_policies(CLIENT)
    head.target = b"".join(pieces) or head.target


def _send_streaming(
    link: Link, exchange: Exchange, body: Body | None, submission: Submission | None
) -> Steps[None]:
    """Send a request whose body, if it has one, is left untouched."""
    if submission:
        yield from _convert_target(link, exchange.head, submission)
    if body is None:
        yield from _send_head(link, exchange, REQUEST_SENT)
    elif body.length is None:
        yield from _send_in_chunks(link, exchange, body, as_it_is(body), is_converted=False)
    else:
        yield from _send_with_length(link, exchange, body.length, as_it_is(body))


# A body that is buffered.


def _chunks_may_fail(link: Link, body: Body) -> bool:
    """Whether the body has no length, and is bound for an upstream that may not know chunks."""
    return body.length is None and link.old_upstream


def _converter_for(
    link: Link, fields: Fields, submission: Submission | None
) -> tuple[Stage | None, Submission | None]:
    """The body's converter, if it needs one, and the submission, which a form joins or begins."""
    # The offsets of a part of an upload must stay true.
    is_part = b"content-range" in fields.values
    if is_part or rules.forbids_transforming(fields) or not can_inflate(codings_of(fields)):
        return None, submission
    media = rules.media_type(fields, link.options.text_types)
    if media.is_text:
        return _text_converter(link, fields, media), submission

    is_multipart = media.kind is Kind.MULTIPART_FORM and bool(media.boundary)
    if media.kind is not Kind.FORM and not is_multipart:
        return None, submission
    submission = submission or submission_for(link, fields)
    if submission is None:
        return None, None
    submission.declared = media.declared or submission.declared
    if is_multipart:
        return Multipart(submission, media.boundary), submission
    return UrlEncoded(submission), submission


def _text_converter(link: Link, fields: Fields, media: MediaType) -> Stage | None:
    target = link.target_for(CLIENT)
    if target is None:
        return None
    # A pinned form may be sent as plain text, and then it is in the charset that the server expects.
    if link.options.legacy is None and browsers.is_from_a_page(fields):
        return None
    document = Document(media, link, CLIENT, target=target)
    if target is UTF_8:
        return document
    return encoded(document, media.kind, target, link.stats[CLIENT])


def _send_buffered(
    link: Link, exchange: Exchange, body: Body, converter: Stage | None, submission: Submission | None
) -> Steps[None]:
    head = exchange.head
    fields = head.fields
    if fields.tokens(b"expect") == [b"100-continue"]:
        # The upstream hears nothing until the body has come, so it cannot be the one to ask for it.
        fields.drop(rules.EXPECT)
        link.state.move_response(RESPONSE_OWES_CONTINUE)
        while link.state.response is RESPONSE_OWES_CONTINUE:
            yield None

    media = rules.media_type(fields, link.options.text_types)
    compressed = bool(codings_of(fields))
    if converter and media.is_text:
        opening = Opening(body, compressed)
        is_binary = yield from _is_binary(link, opening, media)
        if is_binary:
            converter = None
        elif not is_markup(opening.data):
            converter = UnlessBinary(converter, media, TEXT, link.stats[CLIENT])
    if converter is None and not _chunks_may_fail(link, body):
        yield from _send_streaming(link, exchange, body, submission)
        return

    if converter:
        pieces = converted(body, converter, compressed, link)
        _relabel(link, fields, media, submission)
    else:
        pieces = as_it_is(body)
    pieces = _with_timeout(pieces, link)
    buffer: deque[bytearray] = deque()
    length = yield from _fill(buffer, pieces, link)
    if submission:
        yield from _convert_target(link, head, submission)

    pieces = _buffer_then_rest(buffer, pieces, link)
    if length is not None:
        fields.drop(rules.TRAILER)
        yield from _send_with_length(link, exchange, length, pieces)
    elif b"host" in fields.values:
        yield from _send_in_chunks(link, exchange, body, pieces, is_converted=converter is not None)
    else:
        raise HttpError(413, "a body too large to buffer, in HTTP/1.0 with no Host", Reason.LIMIT)


def _is_binary(link: Link, opening: Opening, media: MediaType) -> Steps[bool]:
    """Wait until the opening of a body that is labelled as text shows whether it is."""
    started = link.now
    while True:
        opening.extend(HEADER_SIZE)
        nature = nature_of(opening.data, media, opening.is_final)
        if nature is not UNSURE:
            opening.put_back()
            return nature is BINARY
        yield _silence_deadline(link, started)


def _relabel(link: Link, fields: Fields, media: MediaType, submission: Submission | None) -> None:
    label = None
    if media.is_text:
        label = media.naming(label_of(link.target_for(CLIENT) or UTF_8))
    elif submission:
        label = submission.relabelled(media)
    rules.relabel(fields, label)


def _with_timeout(pieces: Iterator[bytes | float], link: Link) -> Iterator[bytes | float]:
    started = link.now
    for piece in pieces:
        if isinstance(piece, bytes) or link.state.request in ASKED:
            yield piece
        else:
            yield min(piece, _silence_deadline(link, started))


def _silence_deadline(link: Link, started: float) -> float:
    """While the gateway alone holds the request, no server's timeout can end a silent one."""
    deadline = max(started, link.inboxes[CLIENT].heard) + BODY_TIMEOUT
    if link.now >= deadline:
        raise HttpError(408, f"a body was silent for {BODY_TIMEOUT:g} s", Reason.TIMEOUT)
    return deadline


def _fill(buffer: deque[bytearray], pieces: Iterator[bytes | float], link: Link) -> Steps[int | None]:
    """Read the body into `buffer`, in slices. Returns its length, or None if there is no room for it all."""
    size = 0
    for piece in pieces:
        if not isinstance(piece, bytes):
            yield piece
            continue
        if not buffer or len(buffer[-1]) >= SLICE:
            buffer.append(bytearray())
        buffer[-1] += piece
        size += len(piece)
        if size > MAX_BUFFERED or not link.body_reservation.resize(size):
            return None
        yield NO_OUTPUT
    return size


def _buffer_then_rest(
    buffer: deque[bytearray], rest: Iterator[bytes | float], link: Link
) -> Iterator[bytes | float]:
    while buffer:
        yield bytes(buffer.popleft())
    link.body_reservation.resize(0)
    yield from rest


# Sending. A move is made just before the bytes that bring it about are yielded, because the response
# may be pulled before this generator runs again.


def _send_head(link: Link, exchange: Exchange, reached: RequestState, first: bytes = b"") -> Steps[None]:
    """Send the head and the `first` bytes of the body, on a new connection if the old one is no good."""
    head = exchange.head
    dial = exchange.terms.dial
    if link.unreachable:
        raise upstream_failure(link.unreachable)
    leads_elsewhere = link.has_upstream and dial is not link.dialled and dial != link.dialled
    if leads_elsewhere or link.upstream_is_stale():
        yield link.hang_up()
    if not link.has_upstream:
        yield link.dial(dial)
    # HTTP/1.1 needs a Host, and there is none to give for an old client that sent none.
    version = b"1.1" if b"host" in head.fields.values else b"1.0"
    link.state.move_request(reached)
    yield b"%s %s HTTP/%s\r\n%s%s" % (head.method, escape_raw_bytes(head.target), version, head.fields, first)


def _send_with_length(
    link: Link, exchange: Exchange, length: int, pieces: Iterator[bytes | float]
) -> Steps[None]:
    exchange.head.fields.put(b"Content-Length", b"%d" % length)
    first = at_hand(pieces)
    left = length - len(first)
    reached = REQUEST_SENDING if left else REQUEST_SENT
    yield from _send_head(link, exchange, reached, first)
    for piece in pieces:
        if piece and isinstance(piece, bytes):
            left -= len(piece)
            if not left:
                link.state.finish_request_body()
        yield as_step(piece, chunked=False)


def _send_in_chunks(
    link: Link, exchange: Exchange, body: Body, pieces: Iterator[bytes | float], is_converted: bool
) -> Steps[None]:
    exchange.head.fields.put(b"Transfer-Encoding", b"chunked")
    yield from _send_head(link, exchange, REQUEST_SENDING, chunk(at_hand(pieces)))
    for piece in pieces:
        yield as_step(piece, chunked=True)
    link.state.finish_request_body()
    yield last_chunk(rules.clean_trailers(body.trailers, link.tag_suffix if is_converted else None))
