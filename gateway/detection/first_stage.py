"""The cheap first stage of a ranking, which answers from pairs of bytes alone when they leave no doubt.

    decide("Ваш заказ отправлен".encode("cp1251"), query)    # windows-1251, and what `query` names
    decide(b"\\xe8\\n", query)                                  # None: the model must be asked

It answers only if every charset that gives another text is far behind, the best one reads as text in one
language and has no fault, and that one is no surprise to a caller who expects certain charsets.
"""

import codecs

from ..charsets import Charset, SingleByte, lookup
from ..charsets.ascii import ASCII_BYTES, first_high
from .guess import Guess, Priced, Query
from .letters import cost_with_language, fitting_language, main_language, usual_language
from .pairs import MAX_BYTES, PairCosts, pair_table
from .sample import STROKE, could_be_utf8

#: Every charset that gives another text must be this far behind, in nats.
WIDE_MARGIN = 12
#: A charset that is less than this far behind is as good as the best.
NARROW_MARGIN = 2.5
#: Text costs less than this for each pair, in nats. A random byte costs 5.5. Without this limit, random
#: bytes are confirmed as a known sender's text some thirty times as often.
TEXT_COST = 5.2
#: The whole model prices a byte of prose at about this share of what a pair costs.
BYTE_PER_PAIR = 0.75
#: Where most bytes are outside ASCII, this many nearly always decide.
FIRST_WINDOW = 32
#: A window with more different pairs than this is not searched for a drawing. Prose has about 30.
FEW_PAIRS = 16
#: Longer data is left to the model, which looks for its evidence all through it.
MAX_DATA = 4096

#: Of a sender's known charsets, only one may be less than this far behind the best, in nats.
KNOWN_MARGIN = 8.0
#: How often a confirmed charset was right for the first message after its sender had changed to another.
CONFIRMED = 0.997

_PLAIN_QUERY = Query()
_KOI8_R, _KOI8_U = lookup("koi8-r"), lookup("koi8-u")


def decide(data: bytes, query: Query) -> list[Priced] | None:
    """The charsets that give the best text, and those that `query` names. None means that there is doubt.

    `data` has a byte outside ASCII.
    """
    if len(data) > MAX_DATA or not pair_table().can_weigh(query):
        return None
    high_bytes = data.translate(None, ASCII_BYTES)
    # The byte before the first high one belongs to the first pair.
    start = max(0, data.index(high_bytes[0]) - 1)
    is_dense = len(high_bytes) > 2 * FIRST_WINDOW
    for size in (FIRST_WINDOW, MAX_BYTES) if is_dense else (MAX_BYTES,):
        window = data[start : start + size]
        if could_be_utf8(window, query.truncated):
            return None  # UTF-8 carries languages that the pairs know nothing of
        costs = pair_table().price(window, query)
        if len(query.prior) != 1 and costs.pair_count <= FEW_PAIRS and STROKE.search(window):
            return None  # nor do they know drawings, so there they can only agree with one expected charset
        leaders = costs.within(WIDE_MARGIN)
        if _agree(leaders, high_bytes):
            return _answer(leaders, costs, data, high_bytes, query)
    return None


def is_likeliest(charset: Charset, data: bytes) -> bool:
    """Whether no charset suits the pairs at the start of the text in `data` noticeably better."""
    start = max(0, first_high(data) - 1)
    costs = pair_table().price(data[start : start + FIRST_WINDOW], _PLAIN_QUERY)
    return costs.behind(charset) < NARROW_MARGIN


def confirm(data: bytes, known: tuple[Charset, ...], truncated: bool) -> Guess | None:
    """The one of a sender's `known` charsets that `data` is in, or None if that takes a ranking.

    Validity alone would not do, since nearly all Hebrew is valid windows-1251.
    """
    high_bytes = data.translate(None, ASCII_BYTES)
    start = max(0, data.index(high_bytes[0]) - 1)
    window = data[start : start + FIRST_WINDOW]
    if 2 * len(window.translate(None, ASCII_BYTES)) < min(len(high_bytes), FIRST_WINDOW // 2):
        window = data[start : start + MAX_BYTES]
    costs = pair_table().price(window, _PLAIN_QUERY)
    charset = min(known, key=costs.behind) if len(known) > 1 else known[0]
    if costs.behind(charset) >= NARROW_MARGIN:
        return None
    if len(known) > 1 and sum(costs.behind(each) < KNOWN_MARGIN for each in known) > 1:
        return None
    for_each_pair = costs.for_each_pair(charset)
    if for_each_pair > TEXT_COST or could_be_utf8(window, True):
        return None
    language = usual_language(charset, high_bytes) if isinstance(charset, SingleByte) else None
    if language is None and not charset.count_faults(data, truncated):
        language = fitting_language(charset, high_bytes)
    return Guess(charset, CONFIRMED, 0.0, language, 0, BYTE_PER_PAIR * for_each_pair) if language else None


def _agree(charsets: list[Charset], high_bytes: bytes) -> bool:
    """Whether they all give the same text. A window's costs may not show where sisters differ."""
    return len(charsets) == 1 or len({_text_outside_ascii(each, high_bytes) for each in charsets}) == 1


def _text_outside_ascii(charset: Charset, high_bytes: bytes) -> str:
    """Something that is equal for two charsets if they give the same text."""
    if isinstance(charset, SingleByte):
        return codecs.charmap_decode(high_bytes, "strict", charset.table)[0]
    return charset.name  # two multi-byte charsets that agree are too rare to be worth decoding for


def _answer(
    leaders: list[Charset], costs: PairCosts, data: bytes, high_bytes: bytes, query: Query
) -> list[Priced] | None:
    best = leaders[0]
    if best is _KOI8_U and _KOI8_R and _KOI8_R in leaders and not query.languages:
        best = _KOI8_R  # The text has no letter that only Ukrainian has, and Ukrainian is full of them.
    for_each_pair = costs.for_each_pair(best)
    if for_each_pair > TEXT_COST:
        return None
    if query.prior and not query.candidates and query.prior.keys().isdisjoint(leaders):
        return None  # to go against all that is known of a sender takes the whole model
    if best.count_faults(data, query.truncated):
        return None

    language = fitting_language(best, high_bytes)
    if language is None:
        # Each pair is priced in the language that suits it, so pairs do not notice a Czech ř amid
        # Hungarian, where a sister charset has ű.
        return None

    least = costs.of(best)
    priced = [
        (least + handicap, charset, 0, language, BYTE_PER_PAIR * for_each_pair)
        for charset, handicap in zip(leaders, _handicaps(leaders, language, query), strict=True)
    ]
    others = [charset for charset in query.candidates or query.prior if charset not in leaders]
    if others:
        readings = {_text_outside_ascii(best, high_bytes): 0}
        for charset in others:
            reading = readings.setdefault(_text_outside_ascii(charset, high_bytes), len(readings))
            cost_per_byte = BYTE_PER_PAIR * costs.for_each_pair(charset)
            priced.append((costs.of(charset), charset, reading, main_language(charset), cost_per_byte))
    return priced


def _handicaps(leaders: list[Charset], language: str, query: Query) -> list[float]:
    """Charsets that give the same text differ only in how usual they are for its language, and in `prior`.

    Their pairs would favour the one with the most languages, and name KOI8-U for Russian.
    """
    if len(leaders) == 1:
        return [0.0]
    listed = query.candidates is not None
    weighed = [cost_with_language(each, language, listed) + query.prior.get(each, 0.0) for each in leaders]
    least = min(weighed)
    return [cost - least for cost in weighed]
