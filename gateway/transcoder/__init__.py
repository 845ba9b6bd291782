"""One direction of text, in a named or a detected charset."""

from ..tally import Tally
from .base import Reading, Transcoder
from .named import EncodeBack, Named, Untouched

__all__ = ["EncodeBack", "Named", "Reading", "Transcoder", "Untouched", "prepare", "to_utf8"]


def prepare(reading: Reading) -> None:
    """Load what `reading` needs, so that no client waits for it."""
    if reading.charset:
        reading.charset.decode(reading.charset.encode("é"))


def to_utf8(reading: Reading, tally: Tally) -> Transcoder:
    assert reading.charset is not None
    return Named(reading.charset, tally)
