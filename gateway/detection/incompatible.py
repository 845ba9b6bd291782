"""Weighs UTF-16, UTF-32 and EBCDIC against the ASCII-compatible charsets, at the opening of a stream.

They share no ASCII with those, so whole texts are compared, and not only the words outside ASCII.
"""

import math

from ..charsets import Charset
from ..charsets.ascii import is_valid_utf8
from ..model.prices import PIECE
from .guess import Guess, Query, cost_of
from .pricing import price_in
from .priors import AUTO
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


def add_incompatible(compatible: list[Guess], data: bytes, query: Query) -> list[Guess]:
    """`compatible`, and those of the other charsets that fit the data, with all costs on one scale."""
    head = data[:HEAD]
    query = Query(query.candidates, query.truncated or len(data) > HEAD, {}, query.languages)
    rivals = _rivals(head, query)
    if not rivals:
        return compatible
    best = min(compatible, key=cost_of)
    whole, *others = price_in([best.charset, *rivals], head, head, query)
    if not query.candidates:  # junk at the start of a stream must not decide how all that follows is read
        others = [guess for guess in others if guess.cost < NOISE * len(head) + ALLOWANCE]
    if others and len(data) > HEAD:
        rival = min(others, key=cost_of)
        if is_ebcdic(rival.charset) and rival.cost < whole.cost - SURELY_EBCDIC:
            return price_in(list(filter(is_ebcdic, rivals)), _with_rare_bytes(data), head, query)
    shift = whole.cost - best.cost
    for guess in compatible:
        guess.cost += shift
    return compatible + others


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
