"""One direction of text, in a named or a detected charset."""

from .. import detection
from ..detection.mojibake import repairer
from ..tally import Tally
from .base import Reading, Transcoder
from .detecting import Detecting
from .named import EncodeBack, Named, Untouched
from .repairing import Repairing

__all__ = [
    "Detecting",
    "EncodeBack",
    "Named",
    "Reading",
    "Repairing",
    "Transcoder",
    "Untouched",
    "prepare",
    "to_utf8",
]


def prepare(reading: Reading) -> None:
    """Load what `reading` needs, so that no client waits for it."""
    if reading.charset:
        reading.charset.decode(reading.charset.encode("é"))
    else:
        detection.load()
    if reading.repair:
        repairer(reading.repair)


def to_utf8(reading: Reading, tally: Tally) -> Transcoder:
    inner = Named(reading.charset, tally) if reading.charset else Detecting(reading, tally)
    return Repairing(inner, repairer(reading.repair), reading.hold, tally) if reading.repair else inner
