"""Requests for a part of a text.

Offsets into the original mean nothing in the converted text. A server may ignore a range (RFC 9110
§14.2), so the gateway asks again without it, and the client gets a 200 with the whole text:

    GET /a.txt, Range: bytes=100-    ->    206, text/plain     which is thrown away
    GET /a.txt                       ->    200, text/plain     which is converted

A part of anything else, such as a video, passes as it is. So does a range in another unit than bytes.
"""

import re

from ..content.media import Kind, MediaType
from ..content.sniffing import HEADER_SIZE, TEXT
from ..link import Steps
from ..state import TO_REPEAT
from ..wire.heads import MAX_HEAD
from . import fields as rules
from .origin import Response, read_response

#: An unwanted body up to this size is read to its end, which is cheaper than a new connection.
MAX_SKIPPED = MAX_HEAD
_MAX_PART_HEAD = 1024

# The boundary, and the part's fields as far as the blank line after them (RFC 9110 §14.6).
_FIRST_PART_HEAD = re.compile(rb"--.*?\n\r?\n", re.DOTALL)
_PART_TYPE = re.compile(rb"^content-type:[ \t]*(.*)", re.IGNORECASE | re.MULTILINE)


def whole_if_text(response: Response) -> Steps[Response]:
    """Given a 206 or a 416, returns the response that the client is to get."""
    fields = response.exchange.head.fields
    asked_for_bytes = b"range" in fields and not rules.counts_records(fields, b"range")
    if not (asked_for_bytes and response.target and response.exchange.is_repeatable()):
        return response
    if response.head.status == 416:
        return (yield from _check_unsatisfiable(response))
    if response.media.kind is Kind.BYTE_RANGES:
        # Several ranges come as a multipart body, whose parts state the type.
        yield from response.read_ahead(HEADER_SIZE)
        part_head = _FIRST_PART_HEAD.search(response.opening, 0, _MAX_PART_HEAD)
        stated = part_head and _PART_TYPE.search(part_head[0])
        response.media = MediaType.parse(stated[1] if stated else b"", response.link.options.text_types)
    if not response.may_be_text():
        return response

    if response.fields.get(b"content-range", b"").startswith(b"bytes 0-"):
        is_text = yield from _is_text(response)
        if not is_text and len(response.opening) >= HEADER_SIZE:
            return response
    # Only its start shows what a file is: the middle of UTF-16 looks binary, and that of a tar like text.
    asked = {name: fields[name.lower()] for name in (b"Range", b"If-Range") if fields.get(name.lower())}
    whole = yield from _ask_again(response, {})
    if whole.head.status != 200 or (yield from _is_text(whole)):
        return whole
    # A film that is labelled as text must still be able to seek.
    return (yield from _ask_again(whole, asked))


def _is_text(response: Response) -> Steps[bool]:
    if not response.may_be_text():
        return False
    yield from response.read_ahead(HEADER_SIZE)
    return response.nature(is_final=True) is TEXT


def _check_unsatisfiable(refusal: Response) -> Steps[Response]:
    """A converted text may be longer than the original, and a 416 tells a resuming client that it is done."""
    whole = yield from _ask_again(refusal, {})
    if whole.head.status == 200 and whole.target and (yield from _is_text(whole)):
        return whole
    # The 416 was right. Its own body is gone by now, and the body of `whole` is left unread.
    refusal.exchange.keep_upstream = False
    refusal.fields.drop({b"content-type", b"content-encoding"})
    refusal.has_body = False
    refusal.target = None
    refusal.length = 0
    return refusal


def _ask_again(unwanted: Response, range_fields: dict[bytes, bytes]) -> Steps[Response]:
    exchange = unwanted.exchange
    exchange.head.fields.drop({b"range", b"if-range"})
    for name, value in range_fields.items():
        exchange.head.fields.put(name, value)
    exchange.keep_upstream &= unwanted.body.length is not None and unwanted.body.length <= MAX_SKIPPED
    if exchange.keep_upstream:
        yield from (None for piece in unwanted.body if piece is None)
    unwanted.link.state.move_request(TO_REPEAT)
    return (yield from read_response(unwanted.link, exchange))
