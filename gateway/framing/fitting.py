"""Tries framings on the opening of a connection, before one is suggested.

The guard names a framing as soon as it must refuse, which may be inside the first record. And it does not
look into records, though a framed route would convert all that is in them:

    0E 00 and 14 bytes of text      is little-endian, which shows only after the text
    00 10 00 81 and 14 more         has a message's type after its length, which is no text
"""

from collections.abc import Sequence
from itertools import compress

from ..guard.length_formats import NO_LENGTH
from ..guard.lengths import lengths_for
from ..guard.noise import TEXT_COST
from ..patterns import lazy
from .framer import FramingError, Record
from .spec import parse_framing

#: The size of an opening.
OPENING = 1 << 11
#: So much of a record says which charset it is in. Ranking all of 2 KiB of noise takes 15 ms.
_PRICED = 64
#: Controls that are small numbers, and that do not mark, separate or lay out text.
_NUMBER = lazy(rb"[\x00\x04-\x08\x0e-\x14\x16-\x19]")


def find_framing(hint: str, openings: Sequence[bytes], is_cut: bool) -> tuple[str, list[bool]]:
    """The value of `--framing` that carries some side's text, or "", and whether it fits each side."""
    lengths = [lengths_for(opening, only_long=False) for opening in openings if opening]
    others = (chain.format.sign.framing for each in lengths if each for chain in each.chains)
    for framing in filter(None, dict.fromkeys([hint, *others])):
        sides = [_split(framing, each, is_cut or len(each) == OPENING) for each in openings]
        fits = [texts is not None and _are_text(texts) for texts in sides]
        # A side that does not fit goes unconverted, which will not do if its records are more than ASCII.
        left = b"".join(
            b"".join(texts) for texts, does in zip(sides, fits, strict=True) if texts and not does
        )
        if all(fits) or (any(compress(sides, fits)) and left.isascii()):
            return framing, fits
    return "", []


def _split(framing: str, opening: bytes, is_partial: bool) -> list[bytes] | None:
    """The texts of its records, or None if it is not such records."""
    spec = parse_framing(framing)
    framer = spec.new_framer(from_legacy_side=True)
    buffer = bytearray(opening)
    texts = []
    try:
        while buffer and (piece := framer.split(buffer)):
            if isinstance(piece, Record):
                texts.append(piece.text)
            elif piece.warning:
                return None
    except FramingError:
        return None
    # Any two letters are a length too.
    if (buffer and not is_partial) or (spec.length and NO_LENGTH.match(opening)):
        return None
    rest = buffer[spec.length.offset + spec.length.width :] if spec.length else buffer
    return [*texts, bytes(rest)] if rest else texts


def _are_text(records: list[bytes]) -> bool:
    """In UTF-16 or EBCDIC, a control's byte may be something else."""
    odd = [record for record in records if _NUMBER.search(record.rstrip(b"\0"))]
    if not odd:
        return True
    from ..detection.ranking import rank  # A route with a named charset seldom needs the model.

    best = rank(max(odd, key=len)[:_PRICED], truncated=True)[0]
    if best.cost_per_byte > TEXT_COST:
        return False
    return not any(_NUMBER.search(best.charset.decode(record).rstrip("\0").encode()) for record in odd)
