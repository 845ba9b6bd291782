"""Chooses the few charsets of `auto` that are worth pricing in full.

>>> shortlist("Привет".encode("cp1251"), Query(), on_a_screen=False)[1][0]
windows-1251
"""

from ..charsets import UTF_8, Charset, MultiByte, lookup
from .guess import Query
from .languages import UNEXPECTED_LANGUAGE
from .pairs import MAX_BYTES, PairCosts, pair_table
from .priors import AUTO
from .sample import STROKE, could_be_utf8

#: How far behind the best, in nats, a charset may be and stay in: at least, and for each pair of bytes.
#: Where the first stage is in doubt, a charset from further behind wins about once in a thousand times.
BEAM = 8.0
BEAM_PER_PAIR = 0.2
#: Text with no more pairs than this is short: a name, or a word or two.
SHORT_TEXT = 14
#: Pairs say little of a foreign name or a rare ideograph. So on short text, windows-1252 and each
#: double-byte charset that decodes without a fault have this beam.
WIDE_BEAM = 14

_DOUBLE_BYTE = [charset for charset in AUTO if isinstance(charset, MultiByte)]
_WESTERN = lookup("windows-1252") or UTF_8
#: The charsets that screens are drawn in, and the one whose no-break spaces lay out pages.
_DRAWING = [*_DOUBLE_BYTE, _WESTERN, *(each for each in AUTO if each.name in ("cp437", "IBM866", "KOI8-R"))]


def shortlist(evidence: bytes, query: Query, on_a_screen: bool) -> tuple[list[Charset], list[Charset]]:
    """The charsets that must be priced, and those to price as far as time allows, the likeliest first."""
    # The prior has no say here, so that a caller can take it out of the ranking again.
    costs = pair_table().price(evidence[:MAX_BYTES], Query(languages=query.languages))
    required = list(query.prior)
    beam = BEAM + BEAM_PER_PAIR * costs.pair_count
    if could_be_utf8(evidence, query.truncated):
        required.append(UTF_8)
        if query.languages:  # UTF-8 is measured against its best rival without the hint
            beam += UNEXPECTED_LANGUAGE
    likely = _legacy_within(beam, costs)

    if on_a_screen or STROKE.search(evidence):
        required += _DRAWING  # the pairs were trained on prose
    elif costs.pair_count <= SHORT_TEXT:
        limit = costs.of(likely[0]) + WIDE_BEAM
        if costs.of(_WESTERN) < limit:
            required.append(_WESTERN)
        for charset in _DOUBLE_BYTE:
            if costs.of(charset) < limit and not charset.count_faults(evidence, query.truncated):
                required.append(charset)
    return required, likely


def _legacy_within(beam: float, costs: PairCosts) -> list[Charset]:
    """The beam starts at the best legacy charset, so that UTF-8 always has a rival."""
    close = costs.within(beam)
    if close[0] is UTF_8:
        utf8_cost, best_legacy_cost, *_ = sorted(map(costs.of, pair_table().charsets))
        close = costs.within(beam + best_legacy_cost - utf8_cost)
    return [charset for charset in close if charset is not UTF_8]
