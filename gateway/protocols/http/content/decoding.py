"""Decodes a text body. It is a stream of records like any other, under a label.

The detector makes every choice. This stage only tells it three things that are particular to HTTP:

- What the document says of its own charset. That may come after the first byte outside ASCII, as when a
  title precedes the meta tag. So such a byte waits until the first 1,024 bytes have been searched.
- That a label is to be checked against more than a line. A title may be valid in the wrong charset, and
  what has left under the label cannot be called back.
- That a page has a form. A browser answers a form in the page's charset, so the page cannot go on until
  that is known, even though the form itself is ASCII.
"""

import re
from collections.abc import Callable
from itertools import islice

from ....charsets import bom_unfinished, marked_by_bom
from ....charsets.ascii import first_high
from ....detection.prior import Prior
from ....stream.detecting import Detecting
from ....stream.stage import ABORT, NO_HURRY, Urgency, Wrapper
from .declarations import PRESCAN

#: The most of a body that is held for want of evidence.
WINDOW = 256 << 10

_NEEDS_A_LABEL = re.compile(rb"[\x1b\x80-\xff]")
_FORM = re.compile(rb"<[Ff][Oo][Rr][Mm]")
#: A character reference may stand in a link's query, which a browser also sends in the page's charset.
_REFERENCE = re.compile(rb"&(?!(?:amp|lt|gt|quot);)#?[0-9A-Za-z]{2,31};")
_LONGEST_CUE = 34
#: Cues matter only until the charset is known, which is mostly soon. So a step searches only this far.
_STRIDE = 8 << 10


class BodyDecoder(Wrapper):
    inner: Detecting

    def __init__(
        self, inner: Detecting, prior_with: Callable[[bytes], Prior] | None, is_pinned: bool
    ) -> None:
        """`prior_with` gives the prior from the document's opening, for a type that can declare a charset.

        A page `is_pinned` if its forms and links are to be made to ask for its old charset.
        """
        super().__init__(inner)
        self._prior_with = prior_with
        self._is_pinned = is_pinned
        self._label_is_checked = False
        #: The detector is holding the text since a cue, so that another reference would ask for nothing new.
        self._is_waiting = False
        #: The start of the body, until it has been searched for a declaration.
        self._opening = b""
        #: The last bytes that the detector was given, since a cue may be split between packets.
        self._recent = b""

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        if self._prior_with:
            self._opening += data[: PRESCAN - len(self._opening)]
        size = 0 if self.inner.more else self._count_ready(urgency)
        text = self._input[: size or 0]
        self._input = self._input[len(text) :]
        self._recent = (self._recent + text[-_LONGEST_CUE:])[-_LONGEST_CUE:]
        output = self.inner.feed(text, NO_HURRY if self._input else urgency)
        self.more = self.inner.more or (bool(self._input) and size is not None)
        self.held = self.inner.held + len(self._input)
        self._is_waiting &= self.inner.held > 0
        return output

    def _count_ready(self, urgency: Urgency) -> int | None:
        """How much of the input the detector may have next, or None if that has to wait for more."""
        if self._prior_with and (len(self._opening) == PRESCAN or urgency >= ABORT):
            self.inner.set_prior(self._prior_with(self._opening))
            self._prior_with = None
        if not self._input:
            return 0
        size = len(self._input)
        cue = None
        if self._is_pinned and self.inner.can_wait_for_charset:
            cue = self._find_cue()
            # All but the last byte of a cue may go on.
            size = cue.end() - len(self._recent) - 1 if cue else min(size, _STRIDE)
        if self._prior_with:
            unlabelled = _NEEDS_A_LABEL.search(self._input, 0, size)
            plain = unlabelled.start() if unlabelled else size
            if plain:
                return plain
            if urgency is NO_HURRY:
                return None
            self.inner.set_prior(self._prior_with(self._opening))  # A declaration may still come.
        if not size:  # The last byte of a cue is next.
            assert cue
            self.inner.require_charset(is_patient=cue.re is _FORM)
            self._is_waiting = True
            return 1
        if not self._label_is_checked:
            size = first_high(self._input[:size])
            if not size:
                return self._check_label(urgency)
        return size

    def _check_label(self, urgency: Urgency) -> int | None:
        """The input starts with the body's first byte outside ASCII. Have it wait for ample evidence."""
        if not self._recent and bom_unfinished(self._input) and urgency is NO_HURRY:
            return None
        self._label_is_checked = True
        detector = self.inner.detector
        label = detector.believed_label
        is_vouched_for = label is not None and label.charset is detector.prior.named
        if label and not is_vouched_for and label.charset.ascii_compatible and self._may_hold():
            self.inner.require_charset(is_patient=False)
        return 0

    def _may_hold(self) -> bool:
        """The detector has to see the first bytes for itself, since they may be a BOM."""
        is_at_start = not self._recent
        return self.inner.can_wait_for_charset and not (is_at_start and marked_by_bom(self._input))

    def _find_cue(self) -> re.Match[bytes] | None:
        """The next place, in `_recent` and `_input` together, where a page needs its charset to be known."""
        window = self._recent + self._input[:_STRIDE]
        patterns = [_FORM] if self.inner.detector.has_verdict or self._is_waiting else [_FORM, _REFERENCE]
        cues: list[re.Match[bytes]] = []
        for pattern in patterns:
            matches = (match for match in pattern.finditer(window) if match.end() > len(self._recent))
            cues += islice(matches, 1)
        return min(cues, key=re.Match.end, default=None)
