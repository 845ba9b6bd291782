"""Pins: edits that make a converted page ask for its old charset.

A browser answers a page in the page's charset, which is now UTF-8. So the old charset is written into
each tag that depends on it, and the old server gets what it always got:

    <form>                            ->    <form accept-charset="GBK">
    <a href="/s?q=中文">              ->    <a href="/s?q=%D6%D0%CE%C4">
    <script src="a.js">               ->    <script charset="GBK" src="a.js">

Only a URL's query is in the page's charset. Its path and its fragment are UTF-8 in any page.
"""

import re
from functools import lru_cache
from html import unescape

from ....charsets import Charset, Unicode, is_web_label
from .attributes import Attributes, Span, splice
from .escapes import CharacterReferences, escaper

#: The elements that may have a pin.
PINNED_ELEMENTS = frozenset(
    b"a area base link form button input img image script frame iframe embed object source track audio video "
    b"meta body table thead tbody tfoot tr td th".split()
)
_URL_ATTRIBUTES = frozenset(b"href xlink:href src action formaction data background poster".split())
_SRCSET_ATTRIBUTES = frozenset((b"srcset", b"imagesrcset"))

_QUERY = re.compile(
    rb"""
    \s*+
    (?: https?: | (?! [a-z][a-z0-9+.-]*: ) )    # The URL is relative or http(s). Others are always UTF-8.
    (?> (?: &\#[0-9x] | [^?\#] )* )             # Its path, in which "&#2" starts a reference, not a fragment.
    \? (?P<query> (?> (?: &\#[0-9x] | [^\#] )* ) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The HTML standard's "parse a srcset attribute".
# A URL that ends in a comma has no descriptors after it.
_IMAGE_CANDIDATE = re.compile(rb"[\s,]*+(?P<url>\S++)(?:(?<=,)|[^,]*+)")
# Its "shared declarative refresh steps".
_REFRESH = re.compile(
    rb"""
    \s*+ [0-9.]++ \s*+ [;,]? \s*+
    (?: url \s*+ = \s*+ )?
    (?: ' ([^']*+) | " ([^"]*+) | (.*) )
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_OUTSIDE_ASCII = re.compile(r"[^\x00-\x7f]+")
# A number needs no semicolon. A name that lacks one is left, since "&reg_no=1" is meant as a parameter.
_REFERENCE = re.compile(r"&#[0-9]{1,31};?|&#[Xx][0-9A-Fa-f]{1,31};?|&[0-9A-Za-z]{2,31};")


@lru_cache(maxsize=64)
def can_pin(charset: Charset) -> bool:
    """A browser answers a page in UTF-16 in UTF-8, and escapes are ASCII even to an EBCDIC server."""
    return not isinstance(charset, Unicode) and charset.keeps_ascii


@lru_cache(maxsize=64)
def browsers_know(charset: Charset) -> bool:
    return is_web_label(charset.name)


def pinned(text: bytes, element: bytes, charset: Charset, may_quote: bool) -> bytes:
    """The `text` of a tag's attributes, with its pins. Unless it `may_quote`, it adds no quotation mark."""
    if b"?" in text and (b"&" in text or not text.isascii()):
        # The last goes first, so that an edit moves none of those that are still to come.
        for span in reversed(_find_urls(element, Attributes(text))):
            text = _with_query_escaped(text, span, charset)
    if not browsers_know(charset):
        return text
    if element == b"form":
        return _with_accept_charset(text, charset, may_quote)
    if element in (b"script", b"link") and _inherits_charset(Attributes(text)):
        return _prepended(b"charset", charset, text, may_quote)
    return text


def pinned_style_url(text: bytes, charset: Charset) -> bytes:
    """The same for the `text` between "url(" and ")" in a style element. One in an attribute is UTF-8."""
    bare = text.strip(b"\t\n\f\r \"'")
    start = text.find(bare)
    return text if bare.isascii() else _with_query_escaped(text, (start, start + len(bare)), charset)


def _with_accept_charset(text: bytes, charset: Charset, may_quote: bool) -> bytes:
    if b"accept-charset" in text.lower():
        attributes = Attributes(text)
        labels = attributes.get(b"accept-charset").decode("latin-1").replace(",", " ").split()
        if any(map(is_web_label, labels)):
            return text
        # With no charset that it knows there, a browser falls back on the page's.
        if labels:
            return splice(text, attributes.spans[b"accept-charset"], charset.name.encode())
    # An empty one is left where it is, since the first of two attributes counts.
    return _prepended(b"accept-charset", charset, text, may_quote)


def _inherits_charset(attributes: Attributes) -> bool:
    """Whether it loads code, which has no label if it comes from another host or is not typed as text."""
    is_code = b"src" in attributes.spans or b"stylesheet" in attributes.get(b"rel").lower()
    return is_code and b"charset" not in attributes.spans


def _prepended(name: bytes, charset: Charset, text: bytes, may_quote: bool) -> bytes:
    if may_quote:
        return b' %s="%s"%s' % (name, charset.name.encode(), text)
    return b" %s=%s %s" % (name, charset.name.encode(), text)


def _find_urls(element: bytes, attributes: Attributes) -> list[Span]:
    """Where the URLs that a browser resolves lie, in their order."""
    text = attributes.text
    is_refresh = element == b"meta" and attributes.get(b"http-equiv").lower() == b"refresh"
    urls = []
    for name, (start, end) in attributes.spans.items():
        if name in _URL_ATTRIBUTES:
            urls.append((start, end))
        elif name in _SRCSET_ATTRIBUTES:
            urls += [candidate.span("url") for candidate in _IMAGE_CANDIDATE.finditer(text, start, end)]
        elif name == b"content" and is_refresh and (refresh := _REFRESH.match(text, start, end)):
            urls.append(refresh.span(refresh.lastindex or 0))
    return urls


def _with_query_escaped(text: bytes, url: Span, charset: Charset) -> bytes:
    def escape(run: re.Match[str]) -> str:
        encoded = charset.encoder(CharacterReferences()).encode(run[0], final=True)
        return escaper(b"")(encoded).decode()

    found = _QUERY.match(text, *url)
    if found is None:
        return text
    query = _REFERENCE.sub(_resolve_unless_ascii, found["query"].decode())
    return splice(text, found.span("query"), _OUTSIDE_ASCII.sub(escape, query).encode())


def _resolve_unless_ascii(reference: re.Match[str]) -> str:
    text = unescape(reference[0])
    return text if _OUTSIDE_ASCII.fullmatch(text) else reference[0]
