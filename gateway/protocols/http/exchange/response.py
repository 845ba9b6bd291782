"""Forwards one response to the client, with its body converted if it is text.

    Content-Type: text/plain; charset=gbk          Content-Type: text/plain; charset=utf-8
    Content-Length: 2                        ->    Content-Length: 3
    ETag: "7"                                      ETag: "7-utf8gw-5e0c91ab"

The length of a converted body is known only at its end. So if all of the body has been read ahead, the head
waits for its conversion and states its length. Otherwise the body goes in chunks.
"""

from ....charsets import UTF_8
from ....stream.stage import END, Stage, steps
from ...relay import CLIENT, NO_OUTPUT, UPSTREAM
from ..link import Exchange, Link, Steps
from ..state import (
    FULLY_SENT,
    REQUEST_SENDING_LATE,
    REQUEST_SENT,
    RESPONSE_AWAITED,
    RESPONSE_SENDING,
    RESPONSE_SWITCHED,
)
from ..wire.framing import at_hand, chunk, in_chunks, last_chunk
from ..wire.heads import Answer, HttpError, ResponseHead
from . import fields as rules
from . import names, tags
from .origin import Response, read_final_head
from .ranges import whole_if_text
from .treatment import choose_converter, note_variants


def forward_response(link: Link, exchange: Exchange) -> Steps[bytes]:
    """The steps for the client, from the wait for the upstream's head on. The last bytes are returned."""
    head = yield from read_final_head(link, exchange)
    response = Response(link, exchange, head)
    if head.status in (206, 416) and not link.options.is_observed:
        response = yield from whole_if_text(link, exchange, response)
        head = response.head

    _edit_fields(link, exchange, response)
    if head.status == 101:
        link.state.move_response(RESPONSE_SWITCHED)
        return bytes(head)
    if not response.has_body:
        _describe_absent_body(link, exchange, response)
        return _begin_answer(link, exchange, head)

    content = response.content
    converter = None
    if response.converts and not response.is_part and response.may_be_text():
        converter = yield from choose_converter(link, exchange, response)
    first = b""
    if converter and content.is_whole:
        first = yield from _convert_whole(link, exchange, response, converter)
        if response.length is not None:
            return _begin_body(link, exchange, response, first)
    # A stream that was cut short arrives as far as it got. Any other fault that is known by now gets a 502.
    is_cut_stream = content.body.length is None and content.body.inbox.ended and content.opening
    if converter and content.fault and not is_cut_stream:
        raise content.fault

    pieces = content.converted(converter, link) if converter else content.as_it_came()
    yield _begin_body(link, exchange, response, first or at_hand(pieces))
    if b"transfer-encoding" not in head.fields.values:
        yield from pieces
        return b""
    yield from in_chunks(pieces)
    return last_chunk(rules.clean_trailers(content.body.trailers, link.tag_suffix if converter else None))


def _convert_whole(link: Link, exchange: Exchange, response: Response, converter: Stage) -> Steps[bytes]:
    """Returns the text of a body that has all been read ahead, and notes its length if that can be stated."""
    content = response.content
    pieces = []
    for piece in steps(converter, content.opening, END):
        pieces.append(piece)
        if converter.more:
            yield NO_OUTPUT
    content.opening = b""
    text = b"".join(pieces)
    # Only chunks can carry trailers, or show that a policy of `close` has stopped the text.
    trailers = content.body.trailers
    keeps_trailers = trailers and exchange.head.is_http11 and rules.has_trailers_once_converted(trailers)
    if not keeps_trailers and not link.stats[UPSTREAM].stopped:
        response.length = len(text)
    return text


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
    if status == 304 and exchange.terms.converts:
        _describe_cached_copy(link, exchange, response)
    elif response.converts and response.media.is_text and not response.is_part:
        tags.add_suffix(fields, link.tag_suffix)
        rules.relabel(fields, response.media.naming(link.target_for(UPSTREAM) or UTF_8))
        note_variants(fields, response.media)
    elif response.converts and response.may_be_text() and status == 200:
        pass  # Only the body could show whether it is text, and so whether this is its length.
    elif response.length is not None and status != 204:
        fields.put(b"Content-Length", b"%d" % response.length)


def _describe_cached_copy(link: Link, exchange: Exchange, response: Response) -> None:
    """A cache merges a 304's fields into its copy (RFC 9111 §3.2).

    Only that copy's bytes showed what became of it. So the fields that describe it are left as it has them.
    """
    fields = response.head.fields
    current = (link.tag_suffix, link.tag_suffix + tags.BROWSERS_COPY)
    if suffix := tags.validated_suffix(fields, exchange.terms.asked_tags, current):
        tags.add_suffix(fields, suffix)
    if response.may_be_text():
        rules.relabel(fields, None)
        fields.drop({b"content-type", b"vary"})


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
