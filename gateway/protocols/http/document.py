"""A text body: decoded in the right charset, and then made to say that it is UTF-8."""

from collections.abc import Iterator

from ...tally import Tally
from ..relay import Plan
from .body import Converter
from .choice import Choice
from .declarations import in_css, in_html, in_xhtml, in_xml
from .markup import Page, Prologue, can_pin
from .media import Kind, MediaType

_FINDERS = {Kind.HTML: in_html, Kind.XHTML: in_xhtml, Kind.XML: in_xml, Kind.CSS: in_css}


class Document(Converter):
    __slots__ = ("_choice", "_page", "_pinning", "_prologue")

    def __init__(self, media: MediaType, plan: Plan, tally: Tally, is_response: bool) -> None:
        kind = media.kind
        find = _FINDERS.get(kind)
        self._prologue = Prologue(css=kind is Kind.CSS) if find else None
        self._page = Page(xml=kind is Kind.XHTML) if find is in_html or find is in_xhtml else None
        encodes_back = plan.encode_back and plan.reading.charset is not None
        self._pinning = is_response and self._page is not None and not encodes_back
        self._choice = Choice(
            media.declared, find, plan.reading, tally, pinning=self._pinning, by_line=kind is Kind.EVENTS
        )

    def convert(self, data: bytes, now: float, final: bool) -> Iterator[bytes]:
        pieces = self._choice.convert(data, now, final)
        return self._rewritten(pieces, final) if self._prologue else pieces

    def deadline(self) -> float:
        return self._choice.deadline()

    def release(self, now: float) -> Iterator[bytes]:
        yield from self._rewritten(self._choice.release(now), False)
        yield from self._rewrite(b"", True)

    def _rewritten(self, pieces: Iterator[bytes], final: bool) -> Iterator[bytes]:
        for piece in pieces:
            yield from self._rewrite(piece, final and self._choice.finished)

    def _rewrite(self, text: bytes, last: bool) -> Iterator[bytes]:
        if self._prologue and not self._prologue.done:
            text = self._prologue.rewrite(text, last)
        if (page := self._page) is None:
            yield text
            return
        charset = self._choice.charset
        pin = charset if self._pinning and charset and can_pin(charset) else None
        may_pin = pin is not None or (self._pinning and not self._choice.settled)
        yield page.rewrite(text, last, pin, may_pin)
        while page.unread:
            yield page.rewrite(page.unread, last, pin, may_pin)
