"""The cheap first stage of a ranking, which answers from pairs of bytes alone when they leave no doubt.

    decide("Ваш заказ отправлен".encode("cp1251"), query)    # windows-1251, and what `query` names
    decide(b"\\xe8\\n", query)                                  # None: the model must be asked

It answers only if every charset that gives another text is far behind, the best one reads as text in one
language and has no fault, and that one is no surprise to a caller who expects certain charsets.
"""

import codecs
import math

from ..charsets import UTF_8, Charset, SingleByte
from ..charsets.ascii import ASCII_BYTES
from ..model.alphabet import UNITS
from .guess import Guess, Query
from .letters import expected_bytes, fitting_language, usual_language
from .pairs import MAX_BYTES, PairCosts
from .priors import BY_NAME, joint_costs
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

#: Of a sender's known charsets, the best must be this far ahead of the others, in nats.
KNOWN_MARGIN = 8.0
#: How often a confirmed charset was right for the first message after its sender had changed to another.
CONFIRMED = 0.997


def decide(data: bytes, query: Query) -> list[Guess] | None:
    """The charsets that give the best text, and those that `query` names. None means that there is doubt.

    `data` has a byte outside ASCII.
    """
    if len(data) > MAX_DATA:
        return None
    high_bytes = data.translate(None, ASCII_BYTES)
    is_dense = len(high_bytes) > 2 * FIRST_WINDOW
    for size in (FIRST_WINDOW, MAX_BYTES) if is_dense else (MAX_BYTES,):
        window = _window(data, high_bytes, size)
        if could_be_utf8(window, query.truncated):
            return None  # UTF-8 carries languages that the pairs know nothing of
        costs = PairCosts(window, query.languages, query.candidates is not None)
        if len(query.prior) != 1 and costs.pair_count <= FEW_PAIRS and STROKE.search(window):
            return None  # nor do they know drawings, so there they can only agree with one expected charset
        weighed = {} if query.candidates else costs.legacy_within(WIDE_MARGIN)
        for each in query.candidates or (UTF_8, *query.prior):
            weighed[each] = costs.of(each) + query.prior.get(each, 0.0)
        if math.inf in weighed.values():
            return None
        limit = min(weighed.values()) + WIDE_MARGIN
        leaders = [each for each in sorted(weighed, key=weighed.__getitem__) if weighed[each] < limit]
        # A window's costs may not show where sisters differ, so their texts are compared in full.
        if not _agree(leaders, high_bytes):
            continue
        # Nor may the prior rule out a sister before the bytes that would show it have been priced.
        unpriced = high_bytes.translate(None, window) if query.prior else b""
        limit = costs.of(leaders[0]) + WIDE_MARGIN
        if not unpriced or _agree([each for each in weighed if costs.of(each) < limit], unpriced):
            return _answer(leaders, costs, data, high_bytes, query)
    return None


def _agree(charsets: list[Charset], high_bytes: bytes) -> bool:
    reading = _reading(charsets[0], high_bytes)
    return all(_reading(each, high_bytes) == reading for each in charsets[1:])


def _answer(
    leaders: list[Charset], costs: PairCosts, data: bytes, high_bytes: bytes, query: Query
) -> list[Guess] | None:
    """`leaders` all give the same text, and no other text is near."""
    best = leaders[0]
    # A text that KOI8-R reads alike has no letter that only Ukrainian has, and Ukrainian is full of them.
    if best.name == "KOI8-U" and BY_NAME["KOI8-R"] in leaders and not query.languages:
        best = BY_NAME["KOI8-R"]
    if costs.of(best) > TEXT_COST * costs.pair_count or best.count_faults(data, query.truncated):
        return None
    if costs.may_mistake(best):
        return None
    if query.prior and not query.candidates and query.prior.keys().isdisjoint(leaders):
        return None  # to go against all that is known of a sender takes the whole model
    # Each pair is priced in the language that suits it, so pairs do not notice a Czech ř amid Hungarian,
    # where a sister charset has ű. The letters do.
    language = fitting_language(best, high_bytes)
    if not language:
        return None

    # The leaders differ only in how usual they are for that language, and in `prior`. Their pairs would
    # favour the one with the most languages, and name KOI8-U for Russian.
    listed = query.candidates is not None
    prior = query.prior
    usual = {each: joint_costs(each, listed)[language] / UNITS + prior.get(each, 0.0) for each in leaders}
    shift = costs.of(best) + prior.get(best, 0.0) - min(usual.values())
    guesses = []
    for each in dict.fromkeys([*leaders, *(query.candidates or prior)]):
        cost = usual[each] + shift if each in usual else costs.of(each) + prior.get(each, 0.0)
        cost_per_byte = BYTE_PER_PAIR * costs.of(best if each in usual else each) / costs.pair_count
        guesses.append(Guess(each, cost, _reading(each, high_bytes), language, cost_per_byte))
    return guesses


def confirm(data: bytes, known: tuple[Charset, ...], truncated: bool) -> Guess | None:
    """The one of a sender's `known` charsets that `data` is in, or None if that takes a ranking.

    Validity alone would not do, since nearly all Hebrew is valid windows-1251.
    """
    high_bytes = data.translate(None, ASCII_BYTES)
    window = _window(data, high_bytes, FIRST_WINDOW)
    if 2 * len(window.translate(None, ASCII_BYTES)) < min(len(high_bytes), FIRST_WINDOW // 2):
        window = _window(data, high_bytes, MAX_BYTES)
    costs = PairCosts(window)
    charset, *others = sorted(known, key=costs.of) if len(known) > 1 else known
    cost = costs.of(charset)
    if cost > TEXT_COST * costs.pair_count or costs.has_any_up_to(cost - NARROW_MARGIN):
        return None
    if could_be_utf8(window, True) or (others and costs.of(others[0]) < cost + KNOWN_MARGIN):
        return None
    language = usual_language(charset, high_bytes) if isinstance(charset, SingleByte) else None
    if language is None and not charset.count_faults(data, truncated):
        language = fitting_language(charset, high_bytes)
        # Behind a relay, an unusual byte beyond the window may be all that shows another device's charset.
        if others and language and isinstance(charset, SingleByte):
            unpriced = high_bytes.translate(None, window + expected_bytes(charset, language))
            language = None if unpriced else language
    cost_per_byte = BYTE_PER_PAIR * cost / costs.pair_count
    return Guess(charset, 0.0, "", language, cost_per_byte, CONFIRMED) if language else None


def _window(data: bytes, high_bytes: bytes, size: int) -> bytes:
    """The byte before the first high one belongs to the first pair."""
    start = max(data.index(high_bytes[0]) - 1, 0)
    return data[start : start + size]


def _reading(charset: Charset, high_bytes: bytes) -> str:
    """Something that is equal for two charsets if they give the same text."""
    if isinstance(charset, SingleByte):
        return codecs.charmap_decode(high_bytes, "strict", charset.table)[0]
    return charset.name  # two multi-byte charsets that agree are too rare to be worth decoding for
