"""A text body: decoded in the right charset, and then made to say what it is in now.

    document = Document(MediaType.parse(b"text/html; charset=gbk"), link, UPSTREAM, site)
    drain(document, b"<form>\\xd6\\xd0")    # '<form accept-charset="GBK">中'.encode()

The text goes through a decoder (decoding.py), then a `Relabeller`, and, if it is a page, the editor of tags
(markup.py).
"""

from collections.abc import Generator
from functools import lru_cache

from ....charsets import UTF_8, Charset
from ....charsets.ascii import first_high, is_valid_utf8
from ....detection.declarations import Relabeller
from ....detection.labelled import decode_if_plain
from ....detection.prior import Label, Prior, Trust
from ....stream.detecting import Detecting
from ....stream.options import DecodeOptions
from ....stream.readers import with_repair
from ....stream.stage import ABORT, END, NO_HURRY, Stage, Urgency, steps
from ....telemetry.stats import Stats
from ...relay import NO_OUTPUT, UPSTREAM, Side
from ...sites import Site
from ..link import Link
from .body import Content
from .declarations import PRESCAN, declarations_of, own_label
from .decoding import WINDOW, BodyDecoder
from .encoding import encoded
from .hebrew import HEBREW_CHARSETS, KEEP_THE_ORDER, VISUAL_CHARSET, HebrewOrder
from .markup import Page
from .media import CODE, PAGES, Kind, MediaType
from .pins import can_pin
from .sniffing import Nature, is_shown_as_a_page
from .watching import UnlessBinary

_XHTML = Kind.XHTML
#: Text in a detected charset stops for an audit every few lines. A step that gives so many bytes was one of
#: those, and several are taken together, since editing each alone would cost as much as decoding it.
#: No step of a repair is light.
_LIGHT_STEP = range(128, 8 << 10)
_STEPS_IN_ONE = 8
#: So many bytes of legacy text are seldom valid as UTF-8.
_WORD = 16


@lru_cache(maxsize=64)
def _prior_under(decoding: DecodeOptions, declared: Label) -> Prior:
    """It is the same for every page of a site."""
    return decoding.prior(None, declared)


class Document(Stage):
    def __init__(
        self, media: MediaType, link: Link, sender: Side, site: Site | None = None, target: Charset = UTF_8
    ) -> None:
        """`target` is the charset that its declarations are to name. Its output is UTF-8 in any case."""
        self.more = False
        self.held = 0
        self._media = media
        self._site = site
        self._target = target
        self._decoding = link.options.decoding
        self._stats = link.stats[sender]
        self._history = link.history_of(sender, site)
        self._is_pinned = sender is UPSTREAM and target is UTF_8 and media.kind in PAGES

        # The caller may change these three before the first step.
        #: What goes before the text.
        self.bom = b""
        #: Whether its declarations and its tags may be edited.
        self.is_edited = True
        #: Whether the site's scripts are to be expected in this page's charset.
        self.speaks_for_site = False

        #: The start of the input, where a declaration may be.
        self._opening = b""
        #: The input from its first byte outside ASCII, as far as `_WORD`.
        self._first_word = b""
        #: A body that arrives whole seldom needs a decoder. This is the stage in it that knows the charset.
        self._decoder: Stage | None = None
        self._detecting: Detecting | None = None
        #: The charset of the latest text.
        self._charset: Charset | None = None
        self._relabeller: Relabeller | None = None
        self._page: Page | None = None
        self._hebrew: HebrewOrder | None = None
        #: The last of the text has gone to the editors.
        self._is_over = False

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        if len(self._opening) < PRESCAN:
            self._opening += data[: PRESCAN - len(self._opening)]
        # A page that is dense with edits takes several steps over one text, and the decoder waits for it.
        was_behind = bool(self._page and self._page.unread)
        text = b""
        if not self._is_over and (data or not was_behind):
            text = self._decode(data, urgency)
        output = self._edit(text)

        if self._page and self._page.unread:
            self.more = True
        elif was_behind and not self._is_over:
            self.more = True  # The decoder has missed its step.
        else:
            self.more = self._decoder is not None and self._decoder.more
        return output

    def converter(self, content: Content, nature: Nature, is_download: bool = False) -> Stage:
        """All that `content` has to go through. `nature` is what its opening has shown."""
        media = self._media
        stage: Stage = self
        if self._target is not UTF_8:
            stage = encoded(stage, media.kind, self._target, self._stats)
        is_surely_text = content.is_whole or media.kind is Kind.EVENTS
        if is_surely_text or is_shown_as_a_page(content.opening, media, is_download):
            return stage
        return UnlessBinary(stage, media, self._target, nature, self._stats)

    def find_charset(self, opening: bytes, is_whole: bool) -> Generator[bytes, None, Charset | None]:
        """The charset in which it would read `opening`, or None if that is plain ASCII. It yields pauses."""
        if opening.isascii() and b"\x1b" not in opening and b"\0" not in opening:
            return None
        # This is only a rehearsal, so nothing is counted and the sender's history learns nothing.
        prior = self._prior_with(opening)._replace(history=None)
        stats = Stats()
        decoder = Detecting(self._decoding, stats, prior, WINDOW)
        found = None
        for text in steps(decoder, opening, END if is_whole else ABORT):
            if found in (None, UTF_8) and not text.isascii():
                found = stats.charset
            yield NO_OUTPUT
        return found

    def expected_charset(self, opening: bytes) -> Charset | None:
        """The charset that labels and the site lead one to expect, if they say anything."""
        label = self._prior_with(opening).label
        return label.charset if label else None

    def _prior_with(self, opening: bytes) -> Prior:
        kind = self._media.kind
        declared = own_label(kind, opening[:PRESCAN])
        presumed = None
        if self._target is not UTF_8:
            # The route's charset is that of the other side.
            presumed = Label(UTF_8, is_stated=False)
        elif kind in CODE and self._site and self._decoding.charset is None:
            presumed = self._site.expected_label()
        return self._decoding.prior(self._history, self._media.declared, declared, presumed)

    def _decode(self, data: bytes, urgency: Urgency) -> bytes:
        if self._decoder is None:
            if not data and urgency < ABORT:
                return b""
            if urgency is END:
                text = self._decode_whole(data)
                if text is not None:
                    return text
            self._decoder = self._open_decoder()
        assert self._detecting
        detector = self._detecting.detector
        text = last = self._decoder.feed(data, urgency)
        for _ in range(0 if self._decoding.repair else _STEPS_IN_ONE):
            if not (self._decoder.more and detector.needs_audits and len(last) in _LIGHT_STEP):
                break
            last = self._decoder.feed(b"", urgency)
            text += last
        self._charset = self._detecting.best_guess or self._charset
        # A page that says UTF-8 and starts in it is answered in it, whatever legacy text is pasted in later.
        if self._starts_in_utf8(data) and detector.prior.label and detector.prior.label.charset is UTF_8:
            self._charset = UTF_8
        self._is_over = (urgency >= ABORT or self._stats.stopped) and not self._decoder.more
        self.held = self._decoder.held
        return text

    def _starts_in_utf8(self, data: bytes) -> bool:
        """Whether its first word outside ASCII is valid so far. `data` is the latest input."""
        if len(self._first_word) < _WORD:
            start = 0 if self._first_word else first_high(data)
            self._first_word += data[start : start + _WORD - len(self._first_word)]
        return bool(self._first_word) and is_valid_utf8(self._first_word, truncated=True)

    def _decode_whole(self, body: bytes) -> bytes | None:
        """The common case, of a whole body that is plainly in the charset that it says.

        It takes half the time.
        """
        if self._decoding.repair:
            return None
        declared = self._media.declared
        # The document's own label can challenge only a default, so it is seldom worth looking for.
        is_declared = declared is not None and declared.trust is Trust.DECLARED
        prior = _prior_under(self._decoding, declared) if is_declared else self._prior_with(body)
        label = prior.label
        # Only the detector can say which counts, of a default and a second word on the charset.
        if label is None or (label.trust is Trust.DEFAULT and prior.fallbacks):
            return None
        text = decode_if_plain(prior, body)
        if text is None:
            return None
        self._is_over = True
        self._charset = label.charset
        self._stats.charset = self._charset
        self._start_editing()
        return text

    def _open_decoder(self) -> Stage:
        self._start_editing()
        detecting = Detecting(self._decoding, self._stats, self._prior_with(b""), WINDOW)
        self._detecting = detecting
        decoder: Stage = detecting
        if declarations_of(self._media.kind, self._opening):
            decoder = BodyDecoder(detecting, self._prior_with, self._is_pinned)
        elif self._media.declared and self._media.kind is not Kind.EVENTS:
            decoder = BodyDecoder(detecting, None, is_pinned=False)
        if self._target is not UTF_8:
            return decoder
        return with_repair(decoder, self._decoding, self._stats)

    def _start_editing(self) -> None:
        kind = self._media.kind
        declarations = declarations_of(kind, self._opening)
        if self._is_over:  # The whole opening is known, and few bodies can have a declaration.
            declarations = [each for each in declarations if each.opening.match(self._opening)]
        if self.is_edited and declarations:
            self._relabeller = Relabeller(declarations)
        if self.is_edited and kind in PAGES:
            self._page = Page(kind is _XHTML, self._target)

    def _edit(self, text: bytes) -> bytes:
        if self._relabeller and self._relabeller.declarations:
            text = self._relabeller.rewrite(text, self._is_over, self._target)
        if self._page:
            # What the page left unread has been through the relabeller, and comes before all that it holds.
            text = self._page.unread + text
            if text or self._is_over:
                text = self._edit_page(self._page, text)
        if self.bom:
            text = self.bom + text
            self.bom = b""
        return text

    def _edit_page(self, page: Page, text: bytes) -> bytes:
        charset = self._charset
        pin = None
        if self._is_pinned and charset and can_pin(charset):
            pin = charset
        is_settled = self._decoder is None or self._decoder.charset is not None
        may_pin = pin is not None or (self._is_pinned and not is_settled)
        if self.speaks_for_site and self._site and charset:
            self._site.note_page(charset, text)

        text = page.rewrite(text, self._is_over, pin, may_pin)
        if pin and pin.name in HEBREW_CHARSETS:
            return self._keep_hebrew_order(page, text)
        return text

    def _keep_hebrew_order(self, page: Page, text: bytes) -> bytes:
        """The style goes last, where the charset is sure to be known. XML allows nothing there."""
        self._hebrew = self._hebrew or HebrewOrder()
        self._hebrew.read(text)
        if not self._is_over or page.unread or not page.is_markup or self._media.kind is _XHTML:
            return text
        label = self._media.declared or own_label(self._media.kind, self._opening)
        if label and label.trust is Trust.DECLARED:
            is_visual = label.charset.name == VISUAL_CHARSET
        else:
            is_visual = self._hebrew.looks_visual
        return text + KEEP_THE_ORDER if is_visual else text
