"""Reads a request's fields into its exchange, and edits them for the upstream.

read_fields(link, exchange)
exchange.target    # UTF-8, unless the client has asked for no transformation
"""

from ...relay import CLIENT, UPSTREAM
from ..link import Exchange, Link
from ..wire.framing import body_of
from . import browsers, tags, targets
from . import fields as rules


def read_fields(link: Link, exchange: Exchange) -> None:
    """Fill in the exchange, and edit its fields for the upstream."""
    head = exchange.head
    fields = head.fields
    options = link.options
    body = None
    # With neither of these fields a request has no body (RFC 9112 §6.3).
    if b"content-length" in fields or b"transfer-encoding" in fields:
        body = body_of(head, link.inboxes[CLIENT])
        exchange.body = None if body.length == 0 else body
    if b"max-forwards" in fields and not options.is_observed:
        exchange.own_answer = rules.count_hop(head)
    targets.find_destination(link, exchange)

    if b"upgrade" in fields and not options.is_observed:
        rules.drop_http2_offers(fields)
    exchange.keep_client = rules.pass_on(head, may_upgrade=head.is_http11)
    if not head.is_http11:
        fields.drop({b"expect"})  # RFC 9110 §10.1.1
        exchange.keep_client &= options.forward_proxy is None  # RFC 9112 §9.3
    host = options.upstream_host.encode() if options.upstream_host else exchange.host
    if host is not None and host != fields.get(b"host"):
        fields.put(b"Host", host)
    # The sites that a crawler visits are not to learn its address.
    if link.client.host and not options.forward_proxy:
        fields.append(b"X-Forwarded-For", link.client.host.encode())
    _edit_for_conversion(link, exchange)
    if body and body.length == 0:
        fields.put(b"Content-Length", b"0")


def _edit_for_conversion(link: Link, exchange: Exchange) -> None:
    """Ask for a response that can be converted, and speak of cached copies as the upstream knows them."""
    fields = exchange.head.fields
    target = link.target_for(UPSTREAM)
    if target and (b"if-none-match" in fields or b"if-match" in fields):
        exchange.asked_tags = fields.get(b"if-none-match", b"")
        tags.strip_suffixes(fields, link.tag_suffix, browsers.is_from_a_browser(fields))
    if target is None or b"no-transform" in fields.tokens(b"cache-control"):
        return
    exchange.target = target
    if b"accept-encoding" in fields:
        rules.narrow_accept_encoding(fields)
    # A request with a body cannot be repeated without its range, so the range goes now.
    if exchange.body and exchange.head.method == b"GET" and not rules.counts_records(fields, b"range"):
        fields.drop({b"range", b"if-range"})
