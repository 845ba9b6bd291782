"""Reads the upstream's answer as far as its body, and works out what that body is.

head = yield from read_final_head(link, exchange)    # Interim responses go to the client meanwhile.
response = Response(link, exchange, head)
"""

import re

from ...relay import UPSTREAM
from ..allow_list import REFUSAL
from ..content.body import Content
from ..content.media import Kind
from ..link import Exchange, Link, Steps
from ..state import ASKED, REQUEST_TO_REPEAT, RESPONSE_AWAITED, RESPONSE_OWES_CONTINUE
from ..wire.codings import can_inflate, codings_of
from ..wire.framing import Body, body_of, stated_length
from ..wire.heads import HttpError, Inbox, ResponseHead
from . import fields as rules
from . import names

# Old CGI programs close after a Location, with no blank line. Any other such head may have been cut short.
_UNENDED_REDIRECT = re.compile(
    rb"""
    HTTP/1\.[01] [ ] 30[1-8] [^\n]*+ \n     # the status line of a redirect
    (?: [^\r\n] [^\n]*+ \n )+               # whole field lines, and no blank one
    """,
    re.VERBOSE,
)


class Response:
    """A final response whose head has come. Making one notes what it says of the upstream's connection."""

    def __init__(self, link: Link, exchange: Exchange, head: ResponseHead) -> None:
        fields = head.fields
        inbox = link.inboxes[UPSTREAM]
        self.head = head
        #: Some responses have no body, whatever their fields say (RFC 9112 §6.3).
        self.has_body = head.status not in (101, 204, 304) and exchange.head.method != b"HEAD"
        body = body_of(fields, head.is_http11, inbox) if self.has_body else Body(inbox, 0)
        #: The length that the upstream stated, if that is still true of what the client gets.
        self.length = body.length if self.has_body else stated_length(fields)

        connection_options = fields.tokens(b"connection")
        exchange.keep_upstream = rules.is_persistent(connection_options, head.is_http11)
        link.reused = True
        link.old_upstream = not head.is_http11
        advertises_upgrade = b"upgrade" in connection_options and exchange.head.is_http11
        rules.drop_hop_by_hop(fields, connection_options, head.status == 101 or advertises_upgrade)

        codings = codings_of(fields)
        self.media = rules.media_type(fields, link.options.text_types)
        self.content = Content(body, bool(codings))
        self.is_download = b"content-disposition" in fields.values and names.is_attachment(fields)
        #: It is some of a body's bytes. A range of records, such as `items 0-24/80`, is a whole text.
        self.is_part = head.status == 206
        if self.is_part and rules.counts_records(exchange.head.fields, b"range"):
            self.is_part = not rules.counts_records(fields, b"content-range")
        #: Whether the body is to be converted, provided that it is text.
        self.converts = (
            exchange.terms.converts and can_inflate(codings) and not rules.forbids_transforming(fields)
        )

    def may_be_text(self) -> bool:
        """Whether its type says so, or it has none and may be sniffed."""
        if self.media.is_text:
            return True
        return self.media.kind is Kind.UNKNOWN and not rules.forbids_sniffing(self.head.fields)


def read_final_head(link: Link, exchange: Exchange) -> Steps[ResponseHead]:
    """Wait for the head of the final response. The steps are the interim responses for the client."""
    state = link.state
    inbox = link.inboxes[UPSTREAM]
    heard_anything = False
    while True:
        if state.request not in ASKED:
            if state.response is RESPONSE_OWES_CONTINUE:
                state.move_response(RESPONSE_AWAITED)
                yield b"HTTP/1.1 100 Continue\r\n\r\n"
            else:
                yield None
            continue
        if not inbox.data and not inbox.ended:
            yield None
            continue

        head = _take_head(inbox)
        if head is not None or inbox.data:
            heard_anything = True
        if head is None:
            if inbox.ended:
                _repeat_or_give_up(link, exchange, heard_anything)
            else:
                yield None
        elif _is_final(head, exchange):
            return head
        else:
            yield _interim(head, exchange)


def _take_head(inbox: Inbox) -> ResponseHead | None:
    """The next head, or None if it has not all come."""
    if not inbox.data.startswith(b"HTTP/"):
        inbox.skip_blank_lines()
        could_be_http = b"HTTP/".startswith(inbox.data[:5].upper())
        if not could_be_http:
            raise HttpError(502, "the upstream does not speak HTTP/1")
    closed_cleanly = inbox.ended and not inbox.error
    if closed_cleanly and _UNENDED_REDIRECT.fullmatch(inbox.data):
        inbox.data += b"\n"
    lines = inbox.take_lines()
    if not lines:
        return None
    return ResponseHead(lines)


def _is_final(head: ResponseHead, exchange: Exchange) -> bool:
    if head.status != 101:
        return head.status >= 200
    if not exchange.terms.offers_upgrade or b"upgrade" not in head.fields.values:
        raise HttpError(502, "a switch of protocols that was not asked for, or names none")
    return True


def _interim(head: ResponseHead, exchange: Exchange) -> bytes:
    """What the client gets of a 1xx response. HTTP/1.0 has none (RFC 9110 §15.2)."""
    if not exchange.head.is_http11:
        return b""
    rules.drop_hop_by_hop(head.fields, head.fields.tokens(b"connection"), may_upgrade=False)
    return bytes(head)


def _repeat_or_give_up(link: Link, exchange: Exchange, heard_anything: bool) -> None:
    """The upstream ended unheard. Its idle timeout may have crossed the request (RFC 9112 §9.3.1)."""
    may_have_crossed = link.reused and not heard_anything
    if not (may_have_crossed and exchange.is_repeatable()):
        raise upstream_failure(link.inboxes[UPSTREAM].error)
    exchange.keep_upstream = False
    link.state.move_request(REQUEST_TO_REPEAT)


def upstream_failure(cause: str | None) -> HttpError:
    """The error for an upstream that has ended with no response, or was never reached."""
    if cause and cause.startswith(REFUSAL):
        return HttpError(403, cause)
    return HttpError(502, f"no response from the upstream: {cause or 'it closed the connection'}")
