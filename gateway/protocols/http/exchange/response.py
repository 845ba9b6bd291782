"""Forwards one response to the client, with its body converted if it is text.

    Content-Type: text/plain; charset=gbk          Content-Type: text/plain; charset=utf-8
    Content-Length: 2                        ->    Content-Length: 3
    ETag: "7"                                      ETag: "7-utf8gw-5e0c91ab"

The length of a converted body is known only at its end. So the head waits for as much of the body as
is at hand. If that is all of it, the head states its length, and otherwise the body goes in chunks.
"""

from ....charsets import UTF_8
from ....stream.stage import END, Stage
from ....telemetry.stats import Reason
from ...relay import CLIENT, NO_OUTPUT, UPSTREAM
from ..content.body import as_it_is, converted
from ..link import Exchange, Link, Steps
from ..state import (
    FULLY_SENT,
    REQUEST_SENDING_LATE,
    REQUEST_SENT,
    RESPONSE_AWAITED,
    RESPONSE_SENDING,
    RESPONSE_SWITCHED,
)
from ..wire.framing import Body, Pieces, at_hand, chunk, in_chunks, last_chunk
from ..wire.heads import Answer, HttpError, ResponseHead
from . import browsers, names, tags
from . import fields as rules
from .origin import Response, read_final_head
from .ranges import whole_if_text
from .treatment import choose_converter, note_variants

#: How much converted text is gathered, while more is at hand, before it is left to stream.
MAX_GATHERED = 256 << 10


def forward_response(link: Link, exchange: Exchange) -> Steps[None]:
    """The steps for the client, from the wait for the upstream's head to the end of the body."""
    head = yield from read_final_head(link, exchange)
    response = Response(link, exchange, head)
    if head.status in (206, 416) and not link.options.is_observed:
        response = yield from whole_if_text(link, exchange, response)
        head = response.head

    _edit_fields(link, exchange, response)
    if head.status == 101:
        link.state.move_response(RESPONSE_SWITCHED)
        yield bytes(head)
        return
    if not response.has_body:
        _describe_absent_body(link, exchange, response)
        yield _begin_answer(link, exchange, head)
        return

    converter = None
    # A part of a text cannot be converted.
    if response.converts and head.status != 206 and response.may_be_text():
        converter = yield from choose_converter(link, exchange, response)
    if converter is None:
        pieces = as_it_is(response.body)
        yield _begin_body(link, exchange, response, at_hand(pieces))
        yield from _rest_of_body(response, pieces, tag_suffix=None)
        return
    # Most bodies have arrived whole, and are converted in the first step.
    whole = None if response.compressed else response.body.take_whole()
    text = b"" if whole is None else converter.feed(whole, END)
    if whole is None or converter.more or link.stats[UPSTREAM].stopped:
        yield from _send_converted(link, exchange, response, converter, text)
    else:
        response.length = len(text)
        yield _begin_body(link, exchange, response, text)


def own_response(link: Link, exchange: Exchange, answer: Answer) -> bytes:
    """The whole of a response that the gateway makes itself. The caller must yield it."""
    head = _begin_answer(link, exchange, answer.head())
    return head if exchange.head.method == b"HEAD" else head + answer.body


def answer_for_failed_site(link: Link, exchange: Exchange, error: HttpError) -> bytes:
    """The client of a forward proxy keeps its connection, since its next request may be for another site.

    Raises `error` again if the connection cannot go on.
    """
    stats = link.stats[UPSTREAM]
    is_between_messages = link.state.request is REQUEST_SENT and link.state.response is RESPONSE_AWAITED
    if not link.options.forward_proxy or not is_between_messages or stats.stopped:
        raise error
    # Only a connection's first failure is logged as that, and the driver has noted a failed dial.
    if stats.error is None:
        stats.fail(error.reason, error.cause)
    elif stats.error[1] is not link.inboxes[UPSTREAM].error:
        stats.warn(error.cause)
    exchange.keep_upstream = False
    return own_response(link, exchange, error.answer())


def _edit_fields(link: Link, exchange: Exchange, response: Response) -> None:
    """The edits that do not depend on what becomes of the body."""
    fields = response.head.fields
    rules.add_via(fields, response.head.is_http11)
    upstream_host = link.options.upstream_host
    if upstream_host and exchange.terms.host:
        rules.redirect_to_gateway(fields, upstream_host.encode(), exchange.terms.host, link.client)
    names.escape_urls(fields)
    if b"content-disposition" in fields.values and link.options.legacy is not CLIENT:
        names.add_utf8_file_name(fields, link, exchange, response.media.declared)


def _describe_absent_body(link: Link, exchange: Exchange, response: Response) -> None:
    """The fields of a 304, or of an answer to HEAD, must be true of what a GET would give."""
    status = response.head.status
    fields = response.head.fields
    is_converted = response.converts and response.media.is_text and status != 206
    if status == 304 and exchange.terms.converts:
        is_converted = _describe_cached_copy(link, exchange, response) and is_converted
    elif is_converted:
        tags.add_suffix(fields, link.tag_suffix)
    elif response.converts and response.may_be_text() and status == 200:
        # Only the body could show whether it is text, and so whether this is its length.
        response.length = None

    if is_converted:
        rules.relabel(fields, response.media.naming(link.target_for(UPSTREAM) or UTF_8))
        note_variants(fields, response.media)
    elif response.length is not None and status != 204:
        fields.put(b"Content-Length", b"%d" % response.length)


def _describe_cached_copy(link: Link, exchange: Exchange, response: Response) -> bool:
    """A cache merges a 304's fields into its copy (RFC 9111 §3.2). Returns whether that may be converted."""
    fields = response.head.fields
    asked_tags = exchange.terms.asked_tags
    # A 304 need not state the type, and without the type nothing says whether the length is right.
    response.length = None
    browsers_suffix = link.tag_suffix + tags.BROWSERS_COPY
    suffix = tags.validated_suffix(fields, asked_tags, (link.tag_suffix, browsers_suffix))
    if suffix:
        tags.add_suffix(fields, suffix)
        rules.relabel(fields, None)
    if suffix == browsers_suffix or browsers.code_asked_for(exchange.head, response.media):
        # The copy is labelled with the charset that its bytes showed, which is not known here.
        fields.drop({b"content-type"})
        note_variants(fields, response.media)
        return False
    return suffix is not None or not asked_tags


def _send_converted(
    link: Link, exchange: Exchange, response: Response, converter: Stage, text: bytes
) -> Steps[None]:
    """`text` is what `converter` has given already."""
    body = response.body
    pieces = converted(body, converter, response.compressed, link)

    gathered = [text] if text else []
    fault = None
    try:
        is_whole = yield from _gather(pieces, body, gathered)
    except HttpError as error:
        # A policy of `close` delivers what came before the fault, and so does a stream that is cut short.
        # Any other fault gets a 502.
        is_cut_stream = body.length is None and body.inbox.ended and bool(gathered)
        if error.reason not in (Reason.INVALID, Reason.UNENCODABLE) and not is_cut_stream:
            raise
        is_whole = False
        fault = error
    text = b"".join(gathered)
    gathered.clear()

    # Only chunks can carry trailers, so a whole body that has some is not given a length.
    keeps_trailers = exchange.head.is_http11 and rules.has_trailers_once_converted(body.trailers)
    if is_whole and not keeps_trailers:
        response.length = len(text)
    yield _begin_body(link, exchange, response, text)
    del text  # The rest may stream for hours, and should not hold this memory.
    if fault:
        raise fault
    yield from _rest_of_body(response, pieces, link.tag_suffix)


def _gather(pieces: Pieces, body: Body, gathered: list[bytes]) -> Steps[bool]:
    """Add to `gathered` the text that needs no more input. Returns whether that was the whole body."""
    size = 0
    for count, piece in enumerate(pieces):
        if not isinstance(piece, bytes):
            return False
        if piece:
            gathered.append(piece)
            size += len(piece)
        if size > MAX_GATHERED:
            return False
        # Other connections may have a turn between pieces, but most bodies are one piece and need none.
        if count > 0 or not body.done:
            yield NO_OUTPUT
    return True


def _begin_body(link: Link, exchange: Exchange, response: Response, first: bytes) -> bytes:
    """The head, once it says where the body ends (RFC 9112 §6.3), and the `first` bytes of that body."""
    head = response.head
    if response.length is None and exchange.head.is_http11:
        head.fields.put(b"Transfer-Encoding", b"chunked")
        return _begin_answer(link, exchange, head) + chunk(first)
    head.fields.drop({b"trailer"})
    if response.length is None:
        # An HTTP/1.0 client knows no chunks, so only a close can end the body.
        exchange.keep_client = False
    else:
        head.fields.put(b"Content-Length", b"%d" % response.length)
    return _begin_answer(link, exchange, head) + first


def _rest_of_body(response: Response, pieces: Pieces, tag_suffix: bytes | None) -> Pieces:
    """The steps after `_begin_body`. A body that is converted has a `tag_suffix`."""
    if b"transfer-encoding" in response.head.fields.values:
        yield from in_chunks(pieces)
        yield last_chunk(rules.clean_trailers(response.body.trailers, tag_suffix))
    else:
        yield from pieces


def _begin_answer(link: Link, exchange: Exchange, head: ResponseHead) -> bytes:
    """The head for the client, once it says what becomes of the connection. The caller must yield it."""
    state = link.state
    state.move_response(RESPONSE_SENDING)
    if state.request not in FULLY_SENT:
        # The client may now stop its upload, and then nothing would say where its next request starts.
        state.move_request(REQUEST_SENDING_LATE)
        exchange.keep_client = False
    if link.winding_down:
        exchange.keep_client = False

    if not exchange.keep_client:
        head.fields.append(b"Connection", b"close")
    elif not exchange.head.is_http11:
        head.fields.append(b"Connection", b"keep-alive")
    return bytes(head)
