"""Weighs UTF-16, UTF-32 and EBCDIC against the ASCII-compatible charsets, at the opening of a stream.

They share no ASCII with those, so whole texts are compared, and not only the words outside ASCII.
"""

import math
from collections.abc import Iterable

from ..charsets import UTF_8, Charset
from ..charsets.ascii import is_valid_utf8
from ..model.alphabet import UNITS
from ..model.prices import PIECE, model
from .allowances import misfit_cost, price
from .guess import Priced, Query, cost_of
from .languages import unexpected_lanes
from .pricing import decode
from .priors import AUTO, joint_lanes
from .sample import MAX_SEARCH
from .signatures import could_be_ebcdic, is_ebcdic, wide_readings

#: The bytes by which these charsets are judged.
HEAD = 128
#: What a random byte costs, in nats. Text costs less.
NOISE = math.log(256)
#: What a short text may cost beyond that, in nats, for its charset and its language.
ALLOWANCE = 20
#: With this lead, in nats, the text is surely EBCDIC, and only the page is in question.
SURELY_EBCDIC = 20
#: What it costs, in nats, that a page makes U+0085 of a text's line ends. It tells cp1047 from cp037 where
#: nothing else does, since each has its line feed where the other has that character.
NEXT_LINE = 3


def add_incompatible(compatible: list[Priced], data: bytes, query: Query) -> list[Priced]:
    """`compatible`, and those of the other charsets that fit the data, with all costs on one scale."""
    head = data[:HEAD]
    query = Query(query.candidates, query.truncated or len(data) > HEAD, query.prior, query.languages)
    rivals = _rivals(head, query)
    if not rivals:
        return compatible
    best_cost, best_charset, *_ = min(compatible, key=cost_of)
    if best_charset is UTF_8:  # a hint of the language never counts against it
        query = query._replace(languages=())
    first_reading = 1 + max(reading for _, _, reading, _, _ in compatible)
    (whole_cost, *_), *others = price_whole(head, [best_charset, *rivals], query, first_reading)
    if not query.candidates:  # junk at the start of a stream must not decide how all that follows is read
        others = [entry for entry in others if cost_of(entry) < NOISE * len(head) + ALLOWANCE]
    if others and len(data) > HEAD:
        rival_cost, rival, *_ = min(others, key=cost_of)
        if is_ebcdic(rival) and rival_cost < whole_cost - SURELY_EBCDIC:
            pages = filter(is_ebcdic, rivals)
            return price_whole(_with_rare_bytes(data), pages, query._replace(truncated=False))
    shift = whole_cost - best_cost
    return [(entry[0] + shift, *entry[1:]) for entry in compatible] + others


def _rivals(head: bytes, query: Query) -> list[Charset]:
    is_utf8 = is_valid_utf8(head, query.truncated)
    if query.candidates and not is_utf8:
        return [charset for charset in query.candidates if not charset.ascii_compatible]
    rivals = wide_readings(head, query.truncated, is_utf8)
    if query.candidates:
        return [charset for charset in rivals if charset in query.candidates]
    if not is_utf8 and could_be_ebcdic(head):
        rivals += filter(is_ebcdic, AUTO)
    return rivals


def _with_rare_bytes(data: bytes) -> bytes:
    """The head of EBCDIC text, and a place for each byte value that it lacks: the pages differ in few."""
    excerpt = data[:HEAD]
    searched = data[:MAX_SEARCH]
    while len(excerpt) < PIECE - 16:
        unseen = searched.translate(None, excerpt)
        if not unseen:
            break
        at = searched.index(unseen[0])
        excerpt += b"\x40" + searched[at - 6 : at + 7]  # 40 is the space
    return excerpt


def price_whole(
    data: bytes, charsets: Iterable[Charset], query: Query, first_reading: int = 0
) -> list[Priced]:
    """Prices all the text of at most PIECE bytes. Readings are numbered from `first_reading`."""
    priced = []
    readings: dict[str, tuple[int, int, int]] = {}
    for charset in charsets:
        text, unfinished = decode(charset, data, query.truncated)
        if text not in readings:
            readings[text] = (first_reading + len(readings), *_price_text(charset, text, data))
        reading, shared, lanes = readings[text]
        lanes += joint_lanes(charset, query.candidates is not None) + unexpected_lanes(query.languages)
        cost, language = model().in_any_language(lanes)
        priced.append((shared / UNITS + unfinished + cost, charset, reading, language, 0.0))
    return priced


def _price_text(charset: Charset, text: str, data: bytes) -> tuple[int, int]:
    extra = 0
    if "\x85" in text and is_ebcdic(charset):
        text = text.replace("\x85", "\n")
        extra = NEXT_LINE
    if charset is not UTF_8:  # Without this, UTF-16 in a script that the model lacks loses more often.
        extra += misfit_cost(text)
    shared, lanes = price(text, data)
    return shared + extra * UNITS, lanes
