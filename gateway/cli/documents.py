"""Files that state their own charset: HTML's meta tag and the XML declaration.

    <meta charset=koi8-r><title> E4 C1    ->    <meta charset=utf-8><title>Да

The statement is believed as it is in HTTP, and is rewritten to stay true. A file has no Content-Type, so its
name and its first tag say what it is. Text that only quotes such a tag is left alone.
"""

import re

from ..charsets import Charset, Faults, Unicode
from ..protocols.http.content.markup import Page
from ..protocols.http.content.media import PAGES, Kind
from ..protocols.http.content.sniffing import sniffed_type
from ..stream.labels import relabelling
from ..stream.references import References
from ..stream.stage import NO_HURRY, Pipe, Stage, Urgency
from ..stream.xml import Documents

_PAGE_SUFFIXES = (".htm", ".html", ".shtml", ".xhtml")
_XML_SUFFIXES = (".xml", ".xhtml", ".svg", ".xsd", ".xsl", ".xslt", ".wsdl", ".rss", ".atom", ".kml", ".gpx")
_BEFORE_THE_FIRST_TAG = re.compile(
    rb"""
    (?> (?: \s++
          | <\? .*? \?>     # an XML declaration, or PHP
          | <% .*? %>       # ASP or JSP
          | <!-- .*? -->    # a comment
    )* )
    """,
    re.VERBOSE | re.DOTALL,
)
#: The standard's table for sniffing lacks these, with which many a small page starts.
_OTHER_FIRST_TAGS = re.compile(rb"<(?:meta|link|base|frameset|center|form|span|img|h[2-6r]|ul|pre)[ >]")
_UNDECLARED = re.compile(rb"\s*<(?:[^?]|\?(?!xml\s).{4})", re.DOTALL)


def kind_of(name: str, text: bytes) -> Kind | None:
    """What kind of document starts with this UTF-8, if it is one that can state its charset."""
    is_xml = text.lstrip().startswith(b"<?xml") or name.lower().endswith(_XML_SUFFIXES)
    first_tag = b" ".join(_BEFORE_THE_FIRST_TAG.sub(b"", text, count=1).lower().split())
    starts_as_a_page = sniffed_type(first_tag).kind is Kind.HTML or bool(_OTHER_FIRST_TAGS.match(first_tag))
    if is_xml and not first_tag.startswith((b"<html", b"<!doctype html")):
        starts_as_a_page = False  # Any vocabulary may have a `table` or a `title`.
    if starts_as_a_page or name.lower().endswith(_PAGE_SUFFIXES):
        return Kind.XHTML if is_xml else Kind.HTML
    return Kind.XML if is_xml else None


def lacks_declaration(kind: Kind | None, text: bytes) -> bool:
    """Whether this UTF-8 starts XML that does not say what it is in. A parser takes that for UTF-8."""
    return kind in (Kind.XML, Kind.XHTML) and bool(_UNDECLARED.match(text))


def editor_of(kind: Kind, charset: Charset, faults: Faults) -> Stage:
    """Makes a document, once it is UTF-8, state the charset that it will leave in.

    What that charset lacks becomes a reference, where it can.
    """
    editor = relabelling(Documents(), charset)
    if not isinstance(charset, Unicode):
        editor = Pipe(editor, References(charset, kind in PAGES, faults))
    return Pipe(editor, _MetaTags(Page(kind is Kind.XHTML, charset))) if kind in PAGES else editor


class _MetaTags(Stage):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        output = self._page.rewrite(self._page.unread + data, bool(urgency), pin=None, may_pin=False)
        self.more = bool(self._page.unread)
        return output
