"""One direction of text, in a named or a detected charset."""

from .. import detection
from ..tally import Tally
from .base import Reading, Transcoder
from .detecting import Detecting
from .named import EncodeBack, Named, Untouched

__all__ = ["Detecting", "EncodeBack", "Named", "Reading", "Transcoder", "Untouched", "prepare", "to_utf8"]


def prepare(reading: Reading) -> None:
    """Load what `reading` needs, so that no client waits for it."""
    if reading.charset:
        reading.charset.decode(reading.charset.encode("é"))
    else:
        detection.load()


def to_utf8(reading: Reading, tally: Tally) -> Transcoder:
    return Named(reading.charset, tally) if reading.charset else Detecting(reading, tally)
