"""A text body: decoded in the right charset, and then made to say what it is in now.

    document = Document(MediaType.parse(b"text/html; charset=gbk"), link, UPSTREAM, site, UTF_8)
    drain(document, b"<form>\\xd6\\xd0")    # '<form accept-charset="GBK">中'.encode()

The text is decoded (decoding.py), and then goes through a `Relabeller` and, if it is a page, the editor of
tags (markup.py). Under `--reverse encode` it is then encoded for the legacy side.
"""

import json

from ....charsets import UTF_8, Charset
from ....detection.declarations import IN_PLAIN_TEXT
from ....detection.prior import Trust
from ....detection.relabeller import Relabeller
from ....stream.encoding import EncodeBack
from ....stream.folds import Unfolding, may_fold_characters
from ....stream.labels import relabelling
from ....stream.references import References
from ....stream.stage import ABORT, END, NO_HURRY, Pipe, Stage, Urgency
from ....stream.xml import Documents
from .body import Content
from .declarations import declarations_of, own_label
from .decoding import BodyDecoder
from .escapes import CharacterReferences
from .hebrew import HEBREW_CHARSETS, KEEP_THE_ORDER, VISUAL_CHARSET, visual_lead
from .markup import Page
from .media import PAGES, Kind
from .pins import can_pin
from .sniffing import Nature, is_surely_text
from .watching import UnlessBinary


def _for_script(character: str) -> str:
    return json.dumps(character).strip('"')


def _for_style(character: str) -> str:
    return f"\\{ord(character):x} "


#: Where the format has an escape for a character that the legacy charset lacks, nothing is lost.
_ESCAPES = {Kind.JSON: _for_script, Kind.SCRIPT: _for_script, Kind.CSS: _for_style}


class Document(BodyDecoder):
    # The caller may change these two before the first step.
    #: What goes before the text.
    bom = b""
    #: Whether the site's scripts are to be expected in this page's charset.
    speaks_for_site = False

    #: Its first bytes are to decide which editors it needs.
    _needs_editors = True
    _relabeller: Stage | None = None
    _page: Page | None = None
    #: Of a page in Hebrew: its `visual_lead`, and its last two characters, since a word may be split.
    _visual_lead = 0
    _hebrew_tail = " "
    #: The last of the text has gone to the editors.
    _is_over = False

    def keep_if_utf8(self, opening: bytes, charset: Charset | None) -> bool:
        """Leave a body that is UTF-8 already as it is, BOM and all. Returns whether it is."""
        if opening.startswith(UTF_8.bom):
            self.bom = UTF_8.bom
        elif charset is not UTF_8:
            return False
        self._needs_editors = False
        return True

    def converter(self, content: Content, nature: Nature) -> Stage:
        """All that `content` has to go through. `nature` is what its opening has shown."""
        media = self._media
        stage = self if self._target is UTF_8 else self._encoded(media.kind)
        if may_fold_characters(content.opening):
            stage = Pipe(Unfolding(), stage)
        if content.is_whole or is_surely_text(content.opening, media, content.is_download):
            return stage
        return UnlessBinary(stage, media, self._target, nature, self._stats)

    def _encoded(self, kind: Kind) -> Stage:
        stats = self._stats
        has_references = kind in PAGES or kind is Kind.XML
        text = Pipe(self, References(self._target, kind in PAGES, stats)) if has_references else self
        faults = CharacterReferences(stats, _ESCAPES[kind]) if kind in _ESCAPES else stats
        return Pipe(text, EncodeBack(self._target, stats, compose=True, faults=faults))

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        # A page that is dense with edits takes several steps over one text, and the decoder waits for it.
        if self._is_over or (self._page and self._page.unread and not data):
            text = b""
            self.more = not self._is_over
        else:
            text = super().feed(data, urgency)
            self._is_over = urgency >= ABORT and not self.more
        if self._needs_editors and data:
            self._open_editors()
        if self._relabeller:
            text = self._relabeller.feed(text, END if self._is_over else NO_HURRY)
        if self._page and (text or self._page.unread or self._is_over):
            text = self._edit_page(self._page, text)
        text = self.bom + text
        self.bom = b""
        return text

    def _open_editors(self) -> None:
        self._needs_editors = False
        kind = self._media.kind
        declarations = declarations_of(kind, self._opening)
        if self._reader is None:  # The whole opening is known, and few bodies can have a declaration.
            declarations = [each for each in declarations if each.opening.match(self._opening)]
        if kind is Kind.XML and self._target is not UTF_8:
            # A parser is seldom told the Content-Type, and takes a declaration with no `encoding` for UTF-8.
            self._relabeller = relabelling(Documents(IN_PLAIN_TEXT), self._target)
        elif declarations:
            self._relabeller = relabelling(Relabeller(declarations), self._target)
        if kind in PAGES:
            self._page = Page(kind is Kind.XHTML, self._target)

    def _edit_page(self, page: Page, text: bytes) -> bytes:
        charset = self._charset_after_waiting(page) if self._has_met_cue else self._charset
        pin = charset if self._is_pinned and charset and can_pin(charset) else None
        is_settled = self._reader is None or self._reader.charset is not None
        may_pin = pin is not None or (self._is_pinned and not is_settled)
        text = page.unread + text
        if self.speaks_for_site and self._site and self._charset:
            self._site.note_page(self._charset, text)
        text = page.rewrite(text, self._is_over, pin, may_pin)
        self.more |= bool(page.unread)
        if pin and pin.name in HEBREW_CHARSETS:
            return self._keep_hebrew_order(page, text)
        return text

    def _charset_after_waiting(self, page: Page) -> Charset | None:
        """A browser heeds a late meta tag, and answers a frame or a fragment as the page around it."""
        detector = self._detecting.detector
        if page.declared and not (detector.prior.label or detector.is_beyond_doubt):
            return page.declared.charset
        label = self._site.expected_label() if self._site and not self._charset else None
        return label.charset if label else self._charset

    def _keep_hebrew_order(self, page: Page, text: bytes) -> bytes:
        """The style goes last, where the charset is sure to be known. XML allows nothing there."""
        hebrew = self._hebrew_tail + text.decode(errors="ignore")
        self._visual_lead += visual_lead(hebrew)
        self._hebrew_tail = hebrew[-2:]
        if not self._is_over or page.unread or not page.is_markup or self._media.kind is Kind.XHTML:
            return text
        label = self._media.declared or own_label(self._media.kind, self._opening)
        if label and label.trust is Trust.DECLARED:
            is_visual = label.charset.name == VISUAL_CHARSET
        else:
            is_visual = self._visual_lead > 0
        return text + KEEP_THE_ORDER if is_visual else text
