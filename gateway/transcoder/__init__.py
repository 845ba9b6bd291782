"""One direction of text, in a named or a detected charset."""

from ..tally import Tally
from .base import Reading, Transcoder
from .named import EncodeBack, Named, Untouched

__all__ = ["EncodeBack", "Named", "Reading", "Transcoder", "Untouched", "to_utf8"]


def to_utf8(reading: Reading, tally: Tally) -> Transcoder:
    assert reading.charset is not None
    return Named(reading.charset, tally)
