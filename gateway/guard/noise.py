"""Bytes that no charset can make text of.

The detector has a best guess even for random bytes. What gives them away is how badly that guess reads:
prose costs 1 to 4 nats for each byte, and noise 7 or more. A list of rare names can cost as much, so the
cost alone is never enough. There must also be a great variety of bytes, or controls that text seldom has.
"""

from math import log

from ..charsets import Charset
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in, is_valid_utf8
from ..patterns import lazy
from .controls import CONTROLS, PROOF, RARE, points_of
from .watch import Sign

NOISE = Sign("binary data, which reads as noise in every charset", is_binary=True)

#: A short text also pays this much, once, for the choice of its language.
FIRST_LETTER_COST = 16.0
#: Up to this cost for each byte, it is text. Unusual controls lower the bar.
TEXT_COST = 5.0
TEXT_COST_AMONG_CONTROLS = 3.5
#: From this cost on it is noise, given so many different bytes outside ASCII.
NOISE_COST, NOISE_VARIETY = 8.0, 48
NOISE_COST_AMONG_CONTROLS, NOISE_VARIETY_AMONG_CONTROLS = 7.0, 20

#: Those of raw keys and hashes. One in six of the shortest has no control byte to give it away.
KEY_SIZES = (16, 20, 24, 32)
#: Random data reads so much worse, in nats, than bytes that are known to be random. Only the first few bytes
#: outside ASCII add to that, or a long list of rare names would reach it.
_RANDOM_BYTE = log(256)
_EXCESS, _COUNTED_BYTES = 8.0, 5
#: What stands between controls. Among numbers, hardly one of these in five is a word outside ASCII.
_FIELD = lazy(b"[^%s]+" % CONTROLS)
_LETTERS_OF_A_WORD, _FIELDS_FOR_A_WORD = 4, 5
#: A field of so many ASCII letters and digits, such as a card's number, counts as a word there.
_SIZE_OF_A_TOKEN = 6
#: Without their NULs, numbers cost more than this for each byte. Rare names cost 7.
_NUMBERS_COST = 7.5
#: A place inside a word where ASCII meets another byte. Quotes and commas are ordinary there.
_SEAM = lazy(rb"[!#-+\--~](?=[\x80-\xff])|[\x80-\xff](?=[!#-+\--~])")
_SEAMS_OF_TEXT = 1


def is_noise(held: bytes, cost_per_byte: float) -> bool | None:
    """`cost_per_byte` is that of the best reading. None means that more bytes would tell."""
    if cost_per_byte <= TEXT_COST_AMONG_CONTROLS:
        return False
    cost = cost_per_byte - FIRST_LETTER_COST / len(held)
    variety = len(found_in(held, HIGH_BYTES))
    if found_in(held, RARE):
        has_many_controls = points_of(found_in(held, CONTROLS)) > PROOF / 2
        if cost <= TEXT_COST_AMONG_CONTROLS and not has_many_controls:
            return False
        is_ample = variety >= NOISE_VARIETY_AMONG_CONTROLS or has_many_controls
        return (cost > NOISE_COST_AMONG_CONTROLS and is_ample) or None
    if cost <= TEXT_COST:
        return False
    return (cost > NOISE_COST and variety >= NOISE_VARIETY) or None


def is_random(data: bytes, named: Charset | None = None) -> bool:
    """For a body, a form's value or a datagram that is suspect already, as for a control byte inside it.

    It asks the model, and so is slow.
    """
    if is_valid_utf8(data, truncated=True):
        return False
    fields = _FIELD.findall(data)
    words = sum(len(set(field)) >= _LETTERS_OF_A_WORD and min(field) >= 0x80 for field in fields)
    tokens = sum(len(field) >= _SIZE_OF_A_TOKEN and field.isalnum() for field in fields)
    may_be_numbers = 0 in data and len(fields) > max(2, _FIELDS_FOR_A_WORD * (words + tokens))
    if may_be_numbers and _cost_per_byte(data.replace(b"\0", b""), named) > _NUMBERS_COST:
        return True
    # A rare name, or a word of a language that the model lacks, reads as badly. But it is all of one piece.
    if words and len(_SEAM.findall(data)) <= _SEAMS_OF_TEXT:
        return False
    counted = min(len(data.translate(None, ASCII_BYTES)), _COUNTED_BYTES)
    return (_cost_per_byte(b" ".join(fields), named) - _RANDOM_BYTE) * counted > _EXCESS


def _cost_per_byte(text: bytes, named: Charset | None) -> float:
    from ..detection.ranking import rank  # Most routes with a named charset never load the model.

    return rank(text, truncated=True, opening=False, prior={named: 0.0} if named else None)[0].cost_per_byte
