"""What a body or a file says of its own charset. HTML's meta tag is found here, and `markup.py` rewrites it.

    own_label(Kind.HTML, b"<title>...</title><meta charset=gb2312>")    # Label(GBK)

The other kinds of declaration are in `detection/declarations.py`.
"""

import re
from collections.abc import Sequence

from ....charsets import Charset, is_web_label
from ....detection.declarations import (
    CSS,
    IN_PLAIN_TEXT,
    MAY_LABEL_ITSELF,
    MSH_18,
    PLACEHOLDER,
    XML,
    Declaration,
)
from ....detection.prior import Label
from ....detection.relabeller import declared_label
from .attributes import ALL_ATTRIBUTES, SPACE, Attributes, Span, splice
from .media import Kind, label_of

#: How far into a document a declaration is looked for.
PRESCAN = 1024

# The HTML standard's "prescan a byte stream to determine its encoding".
_NEXT_META = re.compile(
    rb"""
    (?> (?: [^<]++                                      # Skip text,
          | <! (?=--) .*? -->                           # a comment,
          | < (?! meta[%(space)s/] ) /? [a-z] [^%(space)s>]*+
            %(attributes)s >                            # any other tag,
          | < (?: !(?!--) | /(?![a-z]) | \? ) [^>]*+ >  # a doctype or the like,
          | < (?! [a-z!/?] )                            # or a "<" that starts nothing.
    )* )
    <meta (?P<attributes> %(attributes)s ) >
    """
    % {b"space": SPACE, b"attributes": ALL_ATTRIBUTES},
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Its "algorithm for extracting a character encoding from a meta element".
_LABEL_IN_CONTENT = re.compile(
    rb"""
    charset \s*+ = \s*+
    (?: " ([^"]*+) "
      | ' ([^']*+) '
      | (?!["']) ([^\s;]*+)
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def in_html(opening: bytes) -> Label | None:
    """A label that no browser knows, such as cp850, counts only if no other is found."""
    unknown_on_the_web = None
    at = 0
    may_have_one = b"charset" in opening[:PRESCAN].lower()
    while may_have_one and (meta := _NEXT_META.match(opening, at, PRESCAN)):
        at = meta.end()
        start, end = _label_span(meta["attributes"]) or (0, 0)
        name = meta["attributes"][start:end]
        label = Label.found_in_ascii(name) if name else None
        if label and label.charset.name == "x-user-defined":
            return Label.parse(b"windows-1252")
        if label and is_web_label(name.decode("latin-1")):
            return label
        unknown_on_the_web = unknown_on_the_web or label
    return unknown_on_the_web or declared_label(opening, declarations_of(Kind.HTML, opening))


#: The declarations that each kind of text can have besides a meta tag.
_OF_XML = (XML, MSH_18)
_DECLARATIONS = {Kind.HTML: (XML,), Kind.XHTML: (XML,), Kind.XML: _OF_XML, Kind.CSS: (CSS,), Kind.EVENTS: ()}
#: A text's first word lies within so many bytes. UTF-16 and UTF-32 add these bytes to its ASCII.
_FIRST_WORD = 64
_WIDE_BYTES = b"\x00\xfe\xff"
_PADDING = b" \t\r\n\xef\xbb\xbf"


def declarations_of(kind: Kind, opening: bytes) -> Sequence[Declaration]:
    """The ways in which a text that starts so may state its charset."""
    start = opening[:_FIRST_WORD].translate(None, _WIDE_BYTES)
    # A script that writes XML, a vCard or an OFX file often leaves the type at `text/html` or `text/plain`.
    own = _DECLARATIONS.get(kind, _OF_XML if b"<?xml".startswith(start.lstrip(_PADDING)[:5]) else ())
    may_be_plain = MAY_LABEL_ITSELF.match(start) and kind not in (Kind.EVENTS, Kind.CSS)
    return (*own, *IN_PLAIN_TEXT) if may_be_plain else own


def own_label(kind: Kind, opening: bytes) -> Label | None:
    if kind is Kind.HTML:
        return in_html(opening)
    label = declared_label(opening, declarations_of(kind, opening))
    return label or (in_html(opening) if kind is Kind.XHTML else None)


def _label_span(text: bytes) -> Span | None:
    """Where the label lies among a meta tag's attributes, if they declare a charset."""
    if b"charset" not in text.lower():
        return None
    attributes = Attributes(text)
    if b"charset" in attributes.spans:
        return attributes.spans[b"charset"] if attributes.get(b"charset") else None
    if attributes.get(b"http-equiv").lower() != b"content-type":
        return None
    start, end = attributes.spans.get(b"content", (0, 0))
    label = _LABEL_IN_CONTENT.search(text, start, end)
    return label.span(label.lastindex or 0) if label else None


def relabelled_meta(attributes: bytes, charset: Charset) -> tuple[bytes, Label | None]:
    """A meta tag's attributes with any declaration naming `charset`, and the label that it had, if known."""
    span = _label_span(attributes)
    if span is None:
        return attributes, None
    start, end = span
    old, new = attributes[start:end], label_of(charset)
    label = in_html(b"<meta%s>" % attributes) if Label.parse(old) else None
    # A label that names the charset already keeps its spelling.
    return splice(attributes, span, old if old.lower() == new or PLACEHOLDER.search(old) else new), label
