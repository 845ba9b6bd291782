"""What a document says of its own charset: HTML's meta tag, the XML declaration and CSS's @charset.

in_html(b"<title>...</title><meta charset=gb2312>")    # Label(GBK)

Once the document is in another charset, its declaration must say so. `Prologue` sees to that for XML and
CSS, and `markup.py` for HTML.
"""

import re
from collections.abc import Callable, Iterator

from ....charsets import Charset, is_web_label
from ....detection import xml
from ....detection.prior import Label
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
_CHARSET_RULE = re.compile(rb"""@charset ["'](?P<label>[^"';]*+)["'];""")


def in_html(opening: bytes) -> Label | None:
    """A label that no browser knows, such as cp850, counts only if no other is found."""
    unknown_on_the_web = None
    for name in _meta_labels(opening[:PRESCAN]):
        label = _read_as_ascii(name)
        if label and is_web_label(name.decode("latin-1")):
            return label
        unknown_on_the_web = unknown_on_the_web or label
    return unknown_on_the_web or xml.declared_label(opening)


def in_xhtml(opening: bytes) -> Label | None:
    return xml.declared_label(opening) or in_html(opening)


def in_css(opening: bytes) -> Label | None:
    rule = _CHARSET_RULE.match(opening, 0, PRESCAN)
    return _read_as_ascii(rule["label"]) if rule else None


#: For each kind of document that can declare its own charset, what finds the declaration.
FINDERS: dict[Kind, Callable[[bytes], Label | None]] = {
    Kind.HTML: in_html,
    Kind.XHTML: in_xhtml,
    Kind.XML: xml.declared_label,
    Kind.CSS: in_css,
}


def _read_as_ascii(name: bytes) -> Label | None:
    label = Label.found_in_ascii(name)
    if label and label.charset.name == "x-user-defined":
        return Label.parse(b"windows-1252")
    return label


def _meta_labels(opening: bytes) -> Iterator[bytes]:
    meta = _NEXT_META.match(opening)
    while meta:
        span = label_span(meta["attributes"])
        if span:
            start, end = span
            yield meta["attributes"][start:end]
        meta = _NEXT_META.match(opening, meta.end())


def label_span(text: bytes) -> Span | None:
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


def with_label(text: bytes, span: Span, charset: Charset) -> bytes:
    """`text` with the label at `span` naming `charset`. One that does so already keeps its spelling."""
    start, end = span
    label = label_of(charset)
    if text[start:end].lower() == label:
        return text
    return splice(text, span, label)


class Prologue:
    """Rewrites the XML declaration or the @charset rule with which a document may start."""

    __slots__ = ("_charset", "_held", "_is_css", "_room", "done")

    def __init__(self, is_css: bool, charset: Charset) -> None:
        """`charset` is the one that the document leaves in."""
        self._is_css = is_css
        self._charset = charset
        #: What may be the start of a declaration, and how many bytes the whole of it may take.
        self._held = b""
        self._room = PRESCAN
        self.done = False

    def rewrite(self, data: bytes, final: bool) -> bytes:
        opener, closer = (b"@charset", b";") if self._is_css else (b"<?xml", b">")
        text = self._held + data
        opening = text[: self._room].lstrip()
        if opener.startswith(opening[: len(opener)]):
            # White space before a declaration need not wait with it.
            indent = min(len(text), self._room) - len(opening)
            is_unfinished = closer not in opening and len(text) < self._room
            if is_unfinished and not final:
                self._held = opening
                self._room -= indent
                return text[:indent]
            text = text[:indent] + self._relabelled(opening) + text[self._room :]
        self._held = b""
        self.done = True
        return text

    def _relabelled(self, opening: bytes) -> bytes:
        if not self._is_css:
            return xml.relabel(opening, self._charset)
        rule = _CHARSET_RULE.match(opening)
        return with_label(opening, rule.span("label"), self._charset) if rule else opening
