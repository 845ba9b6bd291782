"""Reads a request's fields into the terms of its exchange, and edits them for the upstream.

body = read_fields(link, exchange)
exchange.terms.converts    # True, unless the client has asked for no transformation
"""

from ...relay import CLIENT, UPSTREAM
from ..link import Exchange, Link, Terms
from ..wire.framing import Body, body_of
from ..wire.heads import HttpError, RequestHead
from . import browsers, tags, targets
from . import fields as rules


def read_fields(link: Link, exchange: Exchange) -> Body | None:
    """Fill in the exchange's terms, and edit its fields for the upstream. Returns its body, if any."""
    head = exchange.head
    fields = head.fields
    precedent = link.precedent
    if precedent and fields is precedent.head.fields:
        # Crawlers and API clients repeat their fields, and not reading them again halves a request's cost.
        exchange.terms = precedent.terms
        exchange.keep_client = precedent.keep_client
        return None

    # With neither of these fields a request has no body (RFC 9112 §6.3).
    is_framed = b"content-length" in fields.values or b"transfer-encoding" in fields.values
    body = body_of(fields, head.is_http11, link.inboxes[CLIENT]) if is_framed else None
    exchange.terms = terms = Terms(targets.host_of(head))
    terms.has_body = body is not None and not body.done
    # A range is dropped from the fields if the request is repeated, so such fields cannot be shared.
    is_plain = not is_framed and head.target.startswith(b"/") and b"range" not in fields.values
    if b"max-forwards" in fields.values:
        exchange.own_answer = rules.count_hop(head)
        is_plain = False
    if not is_plain or link.options.forward_proxy:
        _find_destination(link, exchange)
    _edit_for_next_hop(link, exchange)
    if link.target_for(UPSTREAM):
        _edit_for_conversion(link, head, terms)
    link.precedent = exchange if is_plain and not terms.offers_upgrade else None

    if terms.has_body:
        return body
    if is_framed:
        fields.put(b"Content-Length", b"0")
    return None


def _find_destination(link: Link, exchange: Exchange) -> None:
    """Note whom the request is for, and put its target in origin form."""
    head = exchange.head
    terms = exchange.terms
    is_forwarded = link.options.forward_proxy and not exchange.own_answer
    if is_forwarded:
        rules.refuse_loop(head.fields)
    if head.target.startswith(b"/") or (head.target == b"*" and head.method == b"OPTIONS"):
        if is_forwarded:
            raise HttpError(400, "this is a forward proxy, so the target must be a whole URL")
        return
    scheme, terms.host, head.target = targets.split_url(head)
    if is_forwarded:
        terms.dial = targets.dial_for(scheme, terms.host)
    elif not exchange.own_answer:
        targets.check_is_served(terms.host, link.options, link.client)


def _edit_for_next_hop(link: Link, exchange: Exchange) -> None:
    """Do what any proxy does to a request (RFC 9110 §7.6)."""
    head = exchange.head
    fields = head.fields
    terms = exchange.terms
    is_forward_proxy = link.options.forward_proxy is not None

    connection_options = fields.tokens(b"connection")
    exchange.keep_client = rules.is_persistent(connection_options, head.is_http11)
    if is_forward_proxy and not head.is_http11:
        exchange.keep_client = False  # RFC 9112 §9.3
    if b"upgrade" in fields.values:
        rules.drop_http2_offers(fields)
    may_upgrade = head.is_http11 and b"upgrade" in connection_options
    terms.offers_upgrade = rules.drop_hop_by_hop(fields, connection_options, may_upgrade)

    host = terms.host
    if link.options.upstream_host:
        host = link.options.upstream_host.encode()
    if host is not None and host != fields.values.get(b"host"):
        fields.put(b"Host", host)
    rules.add_via(fields, head.is_http11)
    # The sites that a crawler visits are not to learn its address.
    if link.client.host and not is_forward_proxy:
        fields.append(b"X-Forwarded-For", link.client.host.encode())
    if not head.is_http11:
        fields.drop({b"expect"})  # RFC 9110 §10.1.1


def _edit_for_conversion(link: Link, head: RequestHead, terms: Terms) -> None:
    """Ask for a response that can be converted, and speak of cached copies as the upstream knows them."""
    fields = head.fields
    if b"if-none-match" in fields.values or b"if-match" in fields.values:
        terms.asked_tags = fields.values.get(b"if-none-match", b"")
        current: tuple[bytes, ...] = (link.tag_suffix,)
        if browsers.is_from_a_browser(fields):
            current += (link.tag_suffix + tags.BROWSERS_COPY,)
        tags.strip_suffixes(fields, current)
    terms.converts = not rules.forbids_transforming(fields)
    if terms.converts:
        rules.narrow_accept_encoding(fields)
        # A request with a body cannot be repeated without its range, so the range goes now.
        if terms.has_body and head.method == b"GET" and not rules.counts_records(fields, b"range"):
            fields.drop({b"range", b"if-range"})
