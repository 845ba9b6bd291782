"""Requests for a part of a text.

Offsets into the original mean nothing in the converted text. A server may ignore a range (RFC 9110
§14.2), so the gateway asks again without it, and the client gets a 200 with the whole text:

    GET /a.txt, Range: bytes=100-    ->    206, text/plain     which is thrown away
    GET /a.txt                       ->    200, text/plain     which is converted

A part of anything else, such as a video, passes as it is.
"""

import re

from ..content.body import Opening, as_it_is
from ..content.media import Kind, MediaType
from ..content.sniffing import HEADER_SIZE, TEXT, nature_of
from ..link import Exchange, Link, Steps
from ..state import REQUEST_TO_REPEAT
from ..wire.heads import MAX_HEAD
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
    asked_for_range = b"range" in exchange.head.fields.values
    if not (asked_for_range and response.converts and exchange.is_repeatable()):
        return response
    if response.head.status == 416:
        return (yield from _check_unsatisfiable(link, exchange, response))
    if response.media.kind is Kind.BYTE_RANGES:
        opening = yield from _opening_of(response)
        if _type_of_parts(opening, link).is_text:
            return (yield from _ask_for_whole(link, exchange, response))
    elif response.may_be_text():
        return (yield from _check_part(link, exchange, response))
    return response


def _check_part(link: Link, exchange: Exchange, part: Response) -> Steps[Response]:
    """Given one part of what may be text, returns the whole if it is, and otherwise a part."""
    opening = yield from _opening_of(part)
    is_text = nature_of(opening, part.media, is_final=True) is TEXT
    starts_the_file = part.head.fields.values.get(b"content-range", b"").startswith(b"bytes 0-")
    if starts_the_file and not is_text and len(opening) >= HEADER_SIZE:
        return part
    # The middle of a text does not look like one if it is in UTF-16, or compressed.
    fields = exchange.head.fields
    asked = {name: fields.values.get(name.lower()) for name in (b"Range", b"If-Range")}
    whole = yield from _ask_for_whole(link, exchange, part)
    if is_text or whole.head.status != 200:
        return whole
    opening = yield from _opening_of(whole)
    if nature_of(opening, whole.media, is_final=True) is TEXT:
        return whole
    # A film that is labelled as text must still be able to seek.
    for name, value in asked.items():
        if value:
            fields.put(name, value)
    return (yield from _ask_again(link, exchange, whole))


def _opening_of(response: Response) -> Steps[bytes]:
    opening = Opening(response.body, response.compressed)
    while not opening.extend(HEADER_SIZE):
        yield None
    opening.put_back()
    return opening.data


def _check_unsatisfiable(link: Link, exchange: Exchange, refusal: Response) -> Steps[Response]:
    """A converted text may be longer than the original, and a 416 tells a resuming client that it is done."""
    whole = yield from _ask_for_whole(link, exchange, refusal)
    if whole.head.status == 200 and whole.converts and whole.may_be_text():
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
    length = unwanted.body.length
    is_short = length is not None and length <= MAX_SKIPPED
    if exchange.keep_upstream and is_short:
        for piece in as_it_is(unwanted.body):
            if piece is None:
                yield None
    else:
        exchange.keep_upstream = False
    link.state.move_request(REQUEST_TO_REPEAT)
    head = yield from read_final_head(link, exchange)
    return Response(link, exchange, head)
