"""Files that state their own charset: HTML's meta tag, the XML declaration and CSS's @charset.

    <meta charset=koi8-r><title> E4 C1    ->    <meta charset=utf-8><title>Да

The statement is believed as it is in HTTP, and is rewritten to stay true. A file has no Content-Type, so its
name and its first tag say what it is. Text that only quotes such a tag is left alone.
"""

import re

from ..charsets import UTF_8, Charset, Faults, Unicode
from ..detection.declarations import MAX_DECLARATION, Relabeller
from ..protocols.http.content.declarations import declarations_of
from ..protocols.http.content.markup import Page
from ..protocols.http.content.media import PAGES, Kind
from ..protocols.http.content.sniffing import sniffed_type
from ..stream.references import References
from ..stream.stage import END, NO_HURRY, Untouched

_PAGE_SUFFIXES = (".htm", ".html", ".shtml", ".xhtml")
_BEFORE_THE_FIRST_TAG = re.compile(
    rb"""
    (?> (?: \s++
          | <\? .*? \?>     # an XML declaration, or PHP
          | <!-- .*? -->    # a comment
    )* )
    """,
    re.VERBOSE | re.DOTALL,
)
#: The standard's table for sniffing lacks these, with which many a small page starts.
_OTHER_FIRST_TAGS = re.compile(rb"<(?:meta|link|base|frameset|center|form|span|img|h[2-6r]|ul|pre)[ >]")
_WITHOUT_ENCODING = re.compile(
    rb"""
    \s*+ <\?xml \s++ version \s*+ = \s*+ ["'] [^"'>]*+ ["']    # In XML 1.0, `encoding` must come next.
    (?! [^>]*? encoding )
    """,
    re.VERBOSE,
)


def kind_of(name: str, text: bytes) -> Kind | None:
    """What kind of document starts with this UTF-8, if it is one that can state its charset."""
    is_xml = text.lstrip().startswith(b"<?xml")
    first_tag = b" ".join(_BEFORE_THE_FIRST_TAG.sub(b"", text, count=1).lower().split())
    starts_as_a_page = sniffed_type(first_tag).kind is Kind.HTML or bool(_OTHER_FIRST_TAGS.match(first_tag))
    is_named_xml = name.lower().endswith((".xml", ".svg"))
    if (is_xml or is_named_xml) and not first_tag.startswith((b"<html", b"<!doctype html")):
        starts_as_a_page = False  # Any vocabulary may have a `table` or a `title`.
    if starts_as_a_page or name.lower().endswith(_PAGE_SUFFIXES):
        return Kind.XHTML if is_xml else Kind.HTML
    if is_xml or is_named_xml:
        return Kind.XML
    return Kind.CSS if text.startswith(b"@charset") else None


class Declarations:
    """Makes a document, once it is UTF-8, state the charset that it will leave in.

    What that charset lacks becomes a reference, where it can.
    """

    def __init__(self, kind: Kind, charset: Charset, faults: Faults) -> None:
        self._charset = charset
        self._relabeller = Relabeller(declarations_of(kind, b""))
        #: The start of the text, which waits until its XML declaration is whole. Then it is None.
        self._opening: bytes | None = b"" if kind in (Kind.XML, Kind.XHTML) and charset is not UTF_8 else None
        self._page = Page(kind is Kind.XHTML, charset) if kind in PAGES else None
        lacks_some = kind is not Kind.CSS and not isinstance(charset, Unicode)
        self._references = References(charset, kind in PAGES, faults) if lacks_some else Untouched()

    def rewrite(self, text: bytes, final: bool) -> bytes:
        if self._opening is not None:
            self._opening += text
            if not (final or b">" in self._opening or len(self._opening) > MAX_DECLARATION):
                return b""
            text = self._with_encoding(self._opening)
            self._opening = None
        if self._relabeller.declarations:
            text = self._relabeller.rewrite(text, final, self._charset)
        text = self._references.feed(text, END if final else NO_HURRY)
        if self._page is None:
            return text
        pieces = [self._page.rewrite(text, final, pin=None, may_pin=False)]
        while self._page.unread:
            pieces.append(self._page.rewrite(self._page.unread, final, pin=None, may_pin=False))
        return b"".join(pieces)

    def _with_encoding(self, opening: bytes) -> bytes:
        """An XML declaration that names no charset means UTF-8."""
        version = _WITHOUT_ENCODING.match(opening)
        if version is None:
            return opening
        return b'%s encoding="%s"%s' % (version[0], self._charset.name.encode(), opening[version.end() :])
