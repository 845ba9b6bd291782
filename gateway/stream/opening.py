"""The first bytes of a detected text, which alone can show UTF-16, UTF-32 or EBCDIC.

Those charsets are called *wide* here. They do not agree with ASCII, so not even ASCII may pass until they
are ruled out.
"""

from ..charsets import ISO_2022_JP, Charset, bom_unfinished
from ..detection.detector import Detector
from ..detection.signatures import OPENING, may_turn_out_wide, unlike_ascii, wide_readings

#: From this size on, a clear verdict on bytes outside ASCII has had enough to weigh the wide charsets too.
_LONG_ENOUGH = 16
#: A clear verdict for a wide charset needs a whole line, or this many bytes.
_LONG_ENOUGH_IF_WIDE = 64


def looks_wide(opening: bytes, detector: Detector, ascii_based: bool) -> bool | None:
    """Whether a text that has no BOM needs a verdict on its opening. None means that more bytes will tell."""
    opening = opening[:OPENING]
    if len(opening) < OPENING and bom_unfinished(opening):
        return None
    if detector.believed_label:
        return detector.expects_wide
    if detector.prior.candidates:
        listed = {each.ascii_compatible for each in detector.prior.candidates if each is not ISO_2022_JP}
        if len(listed) == 1:
            return False in listed
    if ascii_based:
        return False
    return unlike_ascii(opening)


def is_true_record_end(held: bytes, charset: Charset) -> bool:
    """Whether `held`, judged to be in `charset`, can be taken to end in a record end.

    In a wide charset, such a byte is more often half a character.
    """
    if not charset.ascii_compatible:
        return held.endswith(b"\n") or len(held) >= _LONG_ENOUGH_IF_WIDE
    if len(held) >= _LONG_ENOUGH and not held.isascii():
        return True
    if may_turn_out_wide(held):
        return False
    if held.endswith(b"\n"):
        return True
    whole_units = held[: len(held) // OPENING * OPENING]
    return not wide_readings(whole_units, True, is_utf8=held.isascii())
