"""Chooses the few charsets of `auto` that are worth pricing in full.

>>> shortlist("Привет".encode("cp1251"), Query(), on_a_screen=False)[1][0]
windows-1251
"""

from ..charsets import UTF_8, Charset, MultiByte
from .guess import Query
from .pairs import MAX_BYTES, PairCosts
from .priors import AUTO, BY_NAME, UNEXPECTED_LANGUAGE
from .sample import STROKE, could_be_utf8

#: How far behind the best, in nats, a charset may be and stay in: at least, and for each pair of bytes.
#: Where the first stage is in doubt, a charset from further behind wins about once in a thousand times.
BEAM = 8.0
BEAM_PER_PAIR = 0.2
#: Text with no more pairs than this is short: a name, or a word or two.
SHORT_TEXT = 14
#: Pairs say little of a foreign name or a rare ideograph. So on short text, windows-1252 and each
#: double-byte charset have this beam, if they decode it without a fault.
WIDE_BEAM = 14

_FOR_NAMES = [BY_NAME["windows-1252"], *(charset for charset in AUTO if isinstance(charset, MultiByte))]
#: The charsets that screens are drawn in, and the one whose no-break spaces lay out pages.
_FOR_DRAWINGS = [*_FOR_NAMES, BY_NAME["KOI8-R"], BY_NAME["IBM866"], BY_NAME["cp437"]]


def shortlist(evidence: bytes, query: Query, on_a_screen: bool) -> tuple[list[Charset], list[Charset]]:
    """The charsets that must be priced, and those to price as far as time allows, the likeliest first."""
    # The prior has no say here, so that a caller can take it out of the ranking again.
    costs = PairCosts(evidence[:MAX_BYTES], query.languages)
    required = list(query.prior)
    beam = BEAM + BEAM_PER_PAIR * costs.pair_count
    if could_be_utf8(evidence, query.truncated):
        required.append(UTF_8)
        if query.languages:  # UTF-8 is measured against its best rival without the hint
            beam += UNEXPECTED_LANGUAGE
    likely = costs.legacy_within(beam)

    if on_a_screen or STROKE.search(evidence):
        required += _FOR_DRAWINGS  # the pairs were trained on prose
    elif costs.pair_count <= SHORT_TEXT:
        limit = costs.of(likely[0]) + WIDE_BEAM
        for charset in _FOR_NAMES:
            if costs.of(charset) < limit and not charset.count_faults(evidence, query.truncated):
                required.append(charset)
    return required, likely
