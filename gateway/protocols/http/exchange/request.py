"""Forwards one request to the upstream: its fields, its target, and its body.

A request takes one of three ways:

    no body                  The head goes at once, with its target converted.
    a body left untouched    The head goes at once, and the body streams after it.
    a body to convert        The body is buffered first, so that the head can state its new length.

Old servers reject chunks, which is why a converted body is buffered. Only one that outgrows the buffer
goes in chunks after all.
"""

import re
from collections import deque
from math import inf

from ....charsets import Charset
from ....telemetry.stats import Reason
from ...relay import CLIENT, NO_OUTPUT
from ..content.body import Content
from ..content.document import Document
from ..content.media import Kind, MediaType
from ..content.sniffing import TEXT, nature_of
from ..forms.directions import submission_for
from ..forms.multipart import Multipart
from ..forms.submission import Submission
from ..forms.urls import UrlEncoded, escape_raw_bytes, needs_converting, submit_target
from ..link import Exchange, Link, Steps
from ..state import REQUEST_SENDING, REQUEST_SENT, RESPONSE_OWES_CONTINUE, RequestState
from ..wire.codings import can_inflate, codings_of
from ..wire.framing import SLICE, Body, Pieces, at_hand, chunk, in_chunks, last_chunk
from ..wire.heads import MAX_HEAD, Fields, HttpError, RequestHead
from . import browsers
from . import fields as rules
from .origin import upstream_failure
from .terms import read_fields
from .tunnels import open_tunnel

MAX_BUFFERED = 16 << 20
BODY_TIMEOUT = 60.0

#: How JSON or XML starts, and no form does. That shows within so many bytes.
_DOCUMENT = re.compile(rb"""\s*+ (?: (?P<xml> < ) | \{ | \[ \s*+ ["{\[] )""", re.VERBOSE)
_FIRST_BYTES = 32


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
        yield from _forward_with_body(link, exchange, body, submission)
        return
    if submission:
        yield from _convert_target(link, head, submission)
    yield from _send_head(link, exchange, REQUEST_SENT)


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


def _forward_with_body(
    link: Link, exchange: Exchange, body: Body, submission: Submission | None
) -> Steps[None]:
    """The target goes into its new charset last, since a form's values are evidence for it."""
    fields = exchange.head.fields
    media = rules.media_type(fields, link.options.text_types)
    content = Content(body, bool(codings_of(fields)))
    may_convert = _may_convert(fields)
    if may_convert and _is_form(media):
        submission = submission or submission_for(link, fields)
    if may_convert and submission and media.kind is Kind.FORM:
        yield from _read_ahead(link, fields, content, _FIRST_BYTES)
        media = _as_it_starts(media, content.opening)

    converted: Pieces | None = None
    if may_convert and media.is_text and (target := _target_of_text(link, fields)):
        yield from _read_ahead(link, fields, content, MAX_HEAD)
        if nature_of(content.opening, media, is_final=True) is TEXT:
            document = Document(media, link, CLIENT, target=target)
            converted = content.converted(document.converter(content, TEXT), link)
            rules.relabel(fields, media.naming(target))
    elif may_convert and submission and _is_form(media):
        submission.declared = media.declared or submission.declared
        parser = UrlEncoded(submission) if media.kind is Kind.FORM else Multipart(submission, media.boundary)
        converted = parser.converted(content.slices(), link)
        rules.relabel(fields, submission.relabelled(media))

    pieces = converted or content.as_it_came()
    length = body.length
    # A body with no length is buffered even if it is untouched, for an upstream that may not know chunks.
    if converted or (length is None and link.old_upstream):
        yield from _ask_for_body(link, fields)
        buffer: deque[bytearray] = deque()
        length = yield from _fill(buffer, pieces, link)
        pieces = _buffer_then_rest(buffer, pieces, link)
        if length is not None:
            fields.drop({b"trailer"})

    if submission:
        yield from _convert_target(link, exchange.head, submission)
    if length is None:
        yield from _send_in_chunks(link, exchange, body, pieces, is_converted=converted is not None)
    else:
        yield from _send_with_length(link, exchange, length, pieces)


# Choosing a body's converter.


def _may_convert(fields: Fields) -> bool:
    # The offsets of a part of an upload must stay true.
    is_part = b"content-range" in fields.values
    return not is_part and not rules.forbids_transforming(fields) and can_inflate(codings_of(fields))


def _is_form(media: MediaType) -> bool:
    return media.kind is Kind.FORM or (media.kind is Kind.MULTIPART_FORM and bool(media.boundary))


def _as_it_starts(media: MediaType, opening: bytes) -> MediaType:
    """Unless it is told a type, curl calls JSON and XML a form. Escapes would ruin them."""
    document = _DOCUMENT.match(opening, 0, _FIRST_BYTES)
    if document is None:
        return media
    return media._replace(kind=Kind.XML if document["xml"] else Kind.JSON, is_text=True)


def _target_of_text(link: Link, fields: Fields) -> Charset | None:
    # A pinned form may be sent as plain text, and then it is in the charset that the server expects.
    if link.options.legacy is None and browsers.is_from_a_page(fields):
        return None
    return link.target_for(CLIENT)


# Buffering a body.


def _ask_for_body(link: Link, fields: Fields) -> Steps[None]:
    """The upstream hears nothing until the body has come, so it cannot be the one to ask for it."""
    if fields.tokens(b"expect") == [b"100-continue"]:
        fields.drop({b"expect"})
        link.state.move_response(RESPONSE_OWES_CONTINUE)
        while link.state.response is RESPONSE_OWES_CONTINUE:
            yield None


def _read_ahead(link: Link, fields: Fields, content: Content, size: int) -> Steps[None]:
    yield from _ask_for_body(link, fields)
    started = link.now
    while not (yield from content.read_ahead(size)):
        yield _silence_deadline(link, started)


def _silence_deadline(link: Link, started: float) -> float:
    """While the gateway alone holds the request, no server's timeout can end a silent one."""
    deadline = max(started, link.inboxes[CLIENT].heard) + BODY_TIMEOUT
    if link.now >= deadline:
        raise HttpError(408, f"a body was silent for {BODY_TIMEOUT:g} s", Reason.TIMEOUT)
    return deadline


def _fill(buffer: deque[bytearray], pieces: Pieces, link: Link) -> Steps[int | None]:
    """Read the body into `buffer`, in slices. Returns its length, or None if there is no room for it all."""
    started = link.now
    size = 0
    for piece in pieces:
        if not isinstance(piece, bytes):
            yield min(piece or inf, _silence_deadline(link, started))
            continue
        if not buffer or len(buffer[-1]) >= SLICE:
            buffer.append(bytearray())
        buffer[-1] += piece
        size += len(piece)
        if size > MAX_BUFFERED or not link.body_reservation.resize(size):
            return None
        yield NO_OUTPUT
    return size


def _buffer_then_rest(buffer: deque[bytearray], rest: Pieces, link: Link) -> Pieces:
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


def _send_with_length(link: Link, exchange: Exchange, length: int, pieces: Pieces) -> Steps[None]:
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
        yield piece


def _send_in_chunks(
    link: Link, exchange: Exchange, body: Body, pieces: Pieces, is_converted: bool
) -> Steps[None]:
    if b"host" not in exchange.head.fields.values:
        raise HttpError(413, "a body too large to buffer, in HTTP/1.0 with no Host", Reason.LIMIT)
    exchange.head.fields.put(b"Transfer-Encoding", b"chunked")
    yield from _send_head(link, exchange, REQUEST_SENDING, chunk(at_hand(pieces)))
    yield from in_chunks(pieces)
    link.state.finish_request_body()
    yield last_chunk(rules.clean_trailers(body.trailers, link.tag_suffix if is_converted else None))
