"""Requests for a part of a text.

Offsets into the original mean nothing in the converted text. A server may ignore a range (RFC 9110
§14.2), so the gateway asks again without it, and the client gets a 200 with the whole text:

    GET /a.txt, Range: bytes=100-    ->    206, text/plain     which is thrown away
    GET /a.txt                       ->    200, text/plain     which is converted

A part of anything else, such as a video, passes as it is. So does a range in another unit than bytes.
"""

import re

from ..content.media import Kind, MediaType
from ..content.sniffing import HEADER_SIZE, TEXT, nature_of
from ..link import Exchange, Link, Steps
from ..state import REQUEST_TO_REPEAT
from ..wire.framing import as_it_is
from ..wire.heads import MAX_HEAD
from . import fields as rules
from .origin import Response, read_final_head

#: An unwanted body up to this size is read to its end, which is cheaper than a new connection.
MAX_SKIPPED = MAX_HEAD
_MAX_PART_HEAD = 1024

_FIRST_PART_HEAD = re.compile(
    rb"""
    -- .*?      # the boundary, and the part's fields (RFC 9110 section 14.6)
    \n \r? \n   # the blank line after them
    """,
    re.VERBOSE | re.DOTALL,
)
_PART_TYPE = re.compile(rb"^content-type:[ \t]*(.*)", re.IGNORECASE | re.MULTILINE)


def whole_if_text(link: Link, exchange: Exchange, response: Response) -> Steps[Response]:
    """Given a 206 or a 416, returns the response that the client is to get."""
    fields = exchange.head.fields
    asked_for_bytes = b"range" in fields.values and not rules.counts_records(fields, b"range")
    if not (asked_for_bytes and response.converts and exchange.is_repeatable()):
        return response
    if response.head.status == 416:
        return (yield from _check_unsatisfiable(link, exchange, response))
    if response.media.kind is Kind.BYTE_RANGES:
        response.media = _type_of_parts((yield from _opening_of(response)), link)
    if not response.may_be_text():
        return response

    starts_the_file = response.head.fields.values.get(b"content-range", b"").startswith(b"bytes 0-")
    shows_the_start = starts_the_file and len((yield from _opening_of(response))) >= HEADER_SIZE
    if shows_the_start and not (yield from _is_text(response)):
        return response
    # Only its start shows what a file is: the middle of UTF-16 looks binary, and that of a tar like text.
    asked = {name: fields.values.get(name.lower()) for name in (b"Range", b"If-Range")}
    whole = yield from _ask_for_whole(link, exchange, response)
    if whole.head.status != 200 or (yield from _is_text(whole)):
        return whole
    # A film that is labelled as text must still be able to seek.
    for name, value in asked.items():
        if value:
            fields.put(name, value)
    return (yield from _ask_again(link, exchange, whole))


def _opening_of(response: Response) -> Steps[bytes]:
    while not (yield from response.content.read_ahead(HEADER_SIZE)):
        yield None
    return response.content.opening


def _is_text(response: Response) -> Steps[bool]:
    if not response.may_be_text():
        return False
    opening = yield from _opening_of(response)
    return nature_of(opening, response.media, True, response.is_download) is TEXT


def _check_unsatisfiable(link: Link, exchange: Exchange, refusal: Response) -> Steps[Response]:
    """A converted text may be longer than the original, and a 416 tells a resuming client that it is done."""
    whole = yield from _ask_for_whole(link, exchange, refusal)
    if whole.head.status == 200 and whole.converts and (yield from _is_text(whole)):
        return whole
    # The 416 was right. Its own body is gone by now, and the body of `whole` is left unread.
    exchange.keep_upstream = False
    refusal.head.fields.drop({b"content-type", b"content-encoding"})
    refusal.has_body = False
    refusal.converts = False
    refusal.length = 0
    return refusal


def _type_of_parts(opening: bytes, link: Link) -> MediaType:
    """Several ranges come as a multipart body, whose parts state the type."""
    part_head = _FIRST_PART_HEAD.search(opening, 0, _MAX_PART_HEAD)
    stated = part_head and _PART_TYPE.search(part_head[0])
    return MediaType.parse(stated[1] if stated else b"", link.options.text_types)


def _ask_for_whole(link: Link, exchange: Exchange, unwanted: Response) -> Steps[Response]:
    exchange.head.fields.drop({b"range", b"if-range"})
    return (yield from _ask_again(link, exchange, unwanted))


def _ask_again(link: Link, exchange: Exchange, unwanted: Response) -> Steps[Response]:
    body = unwanted.content.body
    is_short = body.length is not None and body.length <= MAX_SKIPPED
    if exchange.keep_upstream and is_short:
        for piece in as_it_is(body):
            if piece is None:
                yield None
    else:
        exchange.keep_upstream = False
    link.state.move_request(REQUEST_TO_REPEAT)
    head = yield from read_final_head(link, exchange)
    return Response(link, exchange, head)
