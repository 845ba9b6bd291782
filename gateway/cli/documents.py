"""Files that state their own charset: HTML's meta tag, the XML declaration and CSS's @charset.

    <meta charset=koi8-r><title> E4 C1    ->    <meta charset=utf-8><title>Да

The statement is believed as it is in HTTP, and is rewritten to stay true. A file has no Content-Type, so its
name and its first tag say what it is. Text that only quotes such a tag is left alone.
"""

import re
from dataclasses import dataclass, fields

from ..charsets import UTF_8, Charset
from ..detection.history import SenderHistory
from ..detection.prior import Label, Prior
from ..protocols.http.content.declarations import FINDERS, Prologue
from ..protocols.http.content.markup import Page
from ..protocols.http.content.media import PAGES, Kind
from ..protocols.http.content.sniffing import sniffed_type
from ..stream.options import DecodeOptions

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
    # The standard's table for sniffing lacks `meta`, with which many a small page starts.
    starts_as_a_page = sniffed_type(first_tag).kind is Kind.HTML or first_tag.startswith(b"<meta ")
    if starts_as_a_page or name.lower().endswith(_PAGE_SUFFIXES):
        return Kind.XHTML if is_xml else Kind.HTML
    if is_xml:
        return Kind.XML
    return Kind.CSS if text.startswith(b"@charset") else None


@dataclass(frozen=True, slots=True)
class _Labelled(DecodeOptions):
    """The options of a relay that is to know a label which it would not find for itself."""

    label: Label | None = None

    def prior(self, history: SenderHistory | None = None, *own_labels: Label | None) -> Prior:
        return DecodeOptions.prior(self, history, *own_labels, self.label)


def believing(decoding: DecodeOptions, kind: Kind, opening: bytes) -> DecodeOptions:
    """`decoding`, with the label in a document's opening as evidence for detection."""
    settings = {field.name: getattr(decoding, field.name) for field in fields(DecodeOptions)}
    return _Labelled(**settings, label=FINDERS[kind](opening))


class Declarations:
    """Makes a document, once it is UTF-8, state the charset that it will leave in."""

    def __init__(self, kind: Kind, charset: Charset) -> None:
        self._charset = charset
        self._prologue = Prologue(kind is Kind.CSS, charset)
        self._page = Page(kind is Kind.XHTML, charset) if kind in PAGES else None

    def rewrite(self, text: bytes, final: bool) -> bytes:
        if not self._prologue.done:
            text = self._with_encoding(self._prologue.rewrite(text, final))
        if self._page is None:
            return text
        pieces = [self._page.rewrite(text, final, pin=None, may_pin=False)]
        while self._page.unread:
            pieces.append(self._page.rewrite(self._page.unread, final, pin=None, may_pin=False))
        return b"".join(pieces)

    def _with_encoding(self, opening: bytes) -> bytes:
        """An XML declaration that names no charset means UTF-8. `Prologue` gives one out in one piece."""
        version = _WITHOUT_ENCODING.match(opening)
        if version is None or self._charset is UTF_8:
            return opening
        return b'%s encoding="%s"%s' % (version[0], self._charset.name.encode(), opening[version.end() :])
