"""Decodes a text body. It is a stream of records like any other, under a label.

Unless the body is whole, and plainly in the charset that it says, the detector makes every choice. This stage
only tells it three things that are particular to HTTP:

- What the document says of its own charset. That may come after the first byte outside ASCII, as when a
  title precedes the meta tag. So such a byte waits until the first 1,024 bytes have been searched.
- That a label is to be checked against more than a line, unless the body is a stream of events.
- That a page has a form. A browser answers a form in the page's charset, so the page cannot go on until
  that is known, even though the form itself is ASCII.
"""

import re
from collections.abc import Generator
from functools import lru_cache
from itertools import islice

from ....charsets import ISO_2022_JP, UTF_8, Charset
from ....charsets.ascii import first_high, is_valid_utf8
from ....detection.declarations import VCARD
from ....detection.labelled import decode_if_plain
from ....detection.prior import Label, Prior, Trust
from ....detection.relabeller import Relabeller
from ....stream.detecting import Detecting
from ....stream.labels import Relabelling
from ....stream.options import DecodeOptions
from ....stream.readers import with_repair
from ....stream.stage import ABORT, END, NO_HURRY, Stage, Urgency, steps
from ....telemetry.stats import Stats
from ...relay import NO_OUTPUT, UPSTREAM, Side
from ...sites import Site
from ..link import Link
from .declarations import PRESCAN, declarations_of, own_label
from .media import CODE, PAGES, Kind, MediaType

_NEEDS_A_LABEL = re.compile(rb"[\x1b\x80-\xff]")
_FORM = re.compile(rb"<[Ff][Oo][Rr][Mm]")
#: A character reference may stand in a link's query, which a browser also sends in the page's charset.
_REFERENCE = re.compile(rb"&(?!(?:amp|lt|gt|quot);)#?[0-9A-Za-z]{2,31};")
_LONGEST_CUE = 34
#: Cues matter only until the charset is known, which is mostly soon. So a step searches only this far.
_STRIDE = 8 << 10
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


class BodyDecoder(Stage):
    def __init__(
        self, media: MediaType, link: Link, sender: Side, site: Site | None, target: Charset
    ) -> None:
        """`target` is the charset that the body is to leave the gateway in. This stage gives UTF-8."""
        self.more = False
        self.held = 0
        self._media = media
        self._site = site
        #: What the site's earlier pages lead it to expect. This page's own first guess must not change that.
        self._expected = site.expected_label() if site else None
        self._target = target
        self._decoding = link.options.decoding
        self._stats = link.stats[sender]
        self._history = link.history_of(sender, site)
        #: Its forms and links are to be made to ask for its old charset.
        self._is_pinned = sender is UPSTREAM and target is UTF_8 and media.kind in PAGES
        #: The start of the input, where a declaration may be.
        self._opening = b""
        #: The input from its first byte outside ASCII, as far as `_WORD`.
        self._first_word = b""
        #: The charset of the latest text.
        self._charset: Charset | None = None
        #: A page has come to a place that needs its charset, and has waited for it.
        self._has_met_cue = False
        #: The stage that reads the body, unless that came whole and needed none.
        self._reader: Stage | None = None
        #: What it has not been given yet, and the last bytes that it has, since a cue may be split.
        self._input = b""
        self._recent = b""

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._opening += data[: PRESCAN - len(self._opening)]
        if self._reader is None:
            if not data and urgency < ABORT:
                return b""
            if urgency is END and (text := self._decode_whole(data)) is not None:
                return text
        reader = self._reader or self._open_reader()
        detector = self._detecting.detector

        self._input += data
        size = 0 if reader.more else self._count_ready(urgency)
        ready = self._input[: size or 0]
        self._input = self._input[len(ready) :]
        self._recent = (self._recent + ready[-_LONGEST_CUE:])[-_LONGEST_CUE:]
        hurry = NO_HURRY if self._input else urgency
        text = last = reader.feed(ready, hurry)
        for _ in range(0 if self._decoding.repair else _STEPS_IN_ONE):
            if not (reader.more and detector.screen.audits and len(last) in _LIGHT_STEP):
                break
            last = reader.feed(b"", hurry)
            text += last
        self.more = reader.more or (bool(self._input) and size is not None)
        self.held = reader.held + len(self._input)

        # Once a run of ISO-2022-JP has ended, a best guess that has no verdict behind it is only the label.
        if self._charset is not ISO_2022_JP or detector.has_verdict:
            self._charset = self._detecting.best_guess or self._charset
        # A page that says UTF-8 and starts in it is answered in it, whatever legacy text is pasted in later.
        if self._starts_in_utf8(data) and detector.prior.label and detector.prior.label.charset is UTF_8:
            self._charset = UTF_8
        return text

    def foresee(self, opening: bytes, is_whole: bool) -> Generator[bytes, None, Charset | None]:
        """The charset in which it would read a body that starts so, if any shows. It yields pauses."""
        # This is only a rehearsal, so nothing is counted and the sender's history learns nothing.
        prior = self._prior_with(opening)._replace(history=None)
        stats = Stats()
        found = None
        if not opening.isascii() or b"\x1b" in opening or b"\0" in opening:
            decoder = Detecting(self._decoding.for_document(), stats, prior)
            for text in steps(decoder, opening, END if is_whole else ABORT):
                if found in (None, UTF_8) and not text.isascii():
                    found = stats.charset
                yield NO_OUTPUT
        if found is UTF_8 and stats.uncertain and self._media.kind in CODE and not self._media.declared:
            return None  # 元 in GBK is valid UTF-8 too. The tag that loads the code knows better.
        if found is None and prior.label and not is_whole:
            return prior.label.charset
        return found

    def _prior_with(self, opening: bytes) -> Prior:
        kind = self._media.kind
        stated = self._media.declared
        own = own_label(kind, opening[:PRESCAN])
        # A server gives its default to every body, and a fragment has no meta tag to put that right.
        has_only_a_default = stated and not own and (stated.trust is Trust.DEFAULT or stated.charset is UTF_8)
        # A browser answers a page of plain ASCII by its label, whatever the site's other pages are in.
        follows_site = kind in CODE or (has_only_a_default and not (kind in PAGES and opening.isascii()))
        presumed = None
        if self._target is not UTF_8:
            # The route's charset is that of the other side.
            presumed = Label(UTF_8, is_stated=False)
        elif follows_site and self._decoding.charset is None:
            presumed = self._expected
        return self._decoding.prior(self._history, stated, own, presumed)

    def _decode_whole(self, body: bytes) -> bytes | None:
        """The common case, of a whole body that is plainly in the charset that it says.

        It takes half the time.
        """
        declared = self._media.declared
        if declared is None and VCARD.opening.match(body):  # Its labels may differ.
            return None
        # The document's own label can challenge only a default, so it is seldom worth looking for.
        is_declared = declared is not None and declared.trust is Trust.DECLARED
        prior = _prior_under(self._decoding, declared) if is_declared else self._prior_with(body)
        label = prior.label
        if self._decoding.repair or label is None:
            return None
        # Only the detector can say which to pin, of a default and a second word on the charset.
        if self._is_pinned and prior.fallbacks and label.trust is Trust.DEFAULT:
            return None
        text = decode_if_plain(prior, body, self._history)
        if text is not None:
            self._charset = self._stats.charset = label.charset
        return text

    def _open_reader(self) -> Stage:
        media = self._media
        declarations = declarations_of(media.kind, self._opening)
        self._awaits_declaration = bool(declarations)
        self._reader = self._read_with(self._prior_with(b""))
        may_have_label = self._awaits_declaration or media.declared is not None
        self._detecting.doubts_label = may_have_label and media.kind is not Kind.EVENTS
        if media.declared is None and VCARD in declarations:
            self._reader = Relabelling(
                self._reader, Relabeller([VCARD], is_utf8=False), UTF_8, self._read_under
            )
        return self._reader

    def _read_under(self, label: Label | None, offset: int) -> Stage:
        """Each property of a vCard may have another charset."""
        self._awaits_declaration = False
        return self._read_with(self._decoding.prior(self._history, label))

    def _read_with(self, prior: Prior) -> Stage:
        decoding = self._decoding if self._media.kind is Kind.EVENTS else self._decoding.for_document()
        stage = self._detecting = Detecting(decoding, self._stats, prior)
        return with_repair(stage, self._decoding, self._stats) if self._target is UTF_8 else stage

    def _starts_in_utf8(self, data: bytes) -> bool:
        """Whether its first word outside ASCII is valid so far. `data` is the latest input."""
        if len(self._first_word) < _WORD:
            start = 0 if self._first_word else first_high(data)
            self._first_word += data[start : start + _WORD - len(self._first_word)]
        return bool(self._first_word) and is_valid_utf8(self._first_word, truncated=True)

    def _count_ready(self, urgency: Urgency) -> int | None:
        """How much of the input the detector may have next, or None if that has to wait for more."""
        detecting = self._detecting
        if self._awaits_declaration and (len(self._opening) == PRESCAN or urgency >= ABORT):
            detecting.detector.set_prior(self._prior_with(self._opening))
            self._awaits_declaration = False
        if not self._input:
            return 0
        size = len(self._input)
        cue = None
        if self._is_pinned and detecting.can_wait_for_charset:
            cue = self._find_cue()
            # All but the last byte of a cue may go on.
            size = cue.end() - len(self._recent) - 1 if cue else min(size, _STRIDE)
        if self._awaits_declaration:
            unlabelled = _NEEDS_A_LABEL.search(self._input, 0, size)
            if plain := unlabelled.start() if unlabelled else size:
                return plain
            if urgency is NO_HURRY:
                return None
            detecting.detector.set_prior(self._prior_with(self._opening))  # A declaration may still come.
        if cue and not size:  # Its last byte is next.
            detecting.require_charset(is_patient=cue.re is _FORM)
            self._has_met_cue = True
            return 1
        return size

    def _find_cue(self) -> re.Match[bytes] | None:
        """The next place, in `_recent` and `_input` together, where a page needs its charset to be known."""
        window = self._recent + self._input[:_STRIDE]
        cues: list[re.Match[bytes]] = []
        for pattern in [_FORM] if self._detecting.has_charset_in_sight else [_FORM, _REFERENCE]:
            matches = (match for match in pattern.finditer(window) if match.end() > len(self._recent))
            cues += islice(matches, 1)
        return min(cues, key=re.Match.end, default=None)
