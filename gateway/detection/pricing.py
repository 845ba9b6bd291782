"""Prices the text that each of some charsets makes of the same bytes, with the whole model.

Between ASCII-compatible charsets only the words with bytes outside ASCII differ, so only those are priced.
Some of the other words hint at the language. Under `auto`, pairs of bytes first make a shortlist.
"""

import codecs
import math
import re
from collections.abc import Sequence

from ..charsets import UTF_8, Charset, Faults, MultiByte, SingleByte
from ..model.alphabet import GAP, OTHER_LANGUAGE, UNITS
from ..model.prices import model
from . import jumbles
from .allowances import may_be_table, misfit_cost, price
from .guess import Guess, Query, cost_of
from .letters import count_foreign
from .pairs import MAX_BYTES, PairCosts
from .priors import AUTO, BY_NAME, UNEXPECTED_LANGUAGE, joint_lanes, unexpected_lanes
from .sample import STROKE, Sample, could_be_utf8, sample
from .verdict import margin_of

#: How far behind the best, in nats, a charset may be and stay in: at least, and for each pair of bytes.
#: At 8 and 0.2, tables of names lose cp860, cp1125 and windows-1257 to sisters that the model likes less.
BEAM = 9.0
BEAM_PER_PAIR = 0.4
#: Text with no more pairs than this is short: a name, or a word or two.
SHORT_TEXT = 14
#: Pairs say little of a foreign name or a rare ideograph. So on short text, windows-1252 and each
#: double-byte charset have this beam, if they decode it without a fault.
WIDE_BEAM = 14
#: Under `auto`, how many readings of the shortlist's likely charsets are priced, and about how many
#: characters in all. The shortlist is surer of a long text, and only garbage leaves it with many charsets.
MIN_READINGS = 3
MAX_READINGS = 10
MAX_PRICED = 800
#: A charset that nobody asked for is left out if it is this many nats behind before its language is
#: priced. That changes no verdict on the corpora, and saves a twentieth of the time on short records.
FAR_BEHIND = 16
#: The most, in nats, that ASCII words can count against a language.
MAX_HINT = 10
#: The same for English words, since logs and field names are English in any country. Against MAX_HINT, this
#: halves the mistakes on a name in such a line. At 2, English text loses its own symbols to other charsets.
MAX_ENGLISH_HINT = 4
#: The cost, in nats, of each byte of a last character that is cut short.
UNFINISHED_BYTE = 5.0
#: Against UTF-8 in which every character outside ASCII is damaged, unless a prior names it alone.
UNLIKELY_DAMAGE = 20.0
#: A run of FF is padding or erased memory, however well яяяя reads. Each such byte adds this many nats to
#: `cost_per_byte` in every charset, and so leaves the order as it is.
FILLER_BYTE = 4
#: What it costs, in nats, that gb18030 reads four bytes as one character which no text has. The model
#: charges for one character, some 20 nats less than for the four of a size such as Ø8×4 or М8х4.
FOUR_BYTES_LOST = 30
#: What it costs, in nats, that an EBCDIC page makes U+0085 of a text's line ends. It tells cp1047 from cp037
#: where nothing else does, since each has its line feed where the other has that character.
NEXT_LINE = 3
#: A reading is poor if it costs more than this for each byte, and this allowance besides. Tables of lone
#: letters cost 5 to 7, and are more often misread than not. Rare East Asian names cost up to 6.
POOR_COST, POOR_MULTI_BYTE_COST = 4.5, 6.0
POOR_ALLOWANCE = 20
#: It is poor too if it leads by less than this, in nats, for each of several letters that its language lacks.
FOREIGN_LEAD = 4

_WESTERN = BY_NAME["windows-1252"]
_EAST_ASIAN = [charset for charset in AUTO if isinstance(charset, MultiByte)]
_FOR_NAMES = [_WESTERN, *_EAST_ASIAN]
#: The charsets that screens are drawn in, and the one whose no-break spaces lay out pages.
_FOR_DRAWINGS = [*_FOR_NAMES, BY_NAME["KOI8-R"], BY_NAME["IBM866"], BY_NAME["cp437"]]
_OTHER_LATIN = [BY_NAME[f"windows-{page}"] for page in (1250, 1254, 1257)]
#: Its other first bytes give the BMP, emoji and rare hanzi.
_UNUSED_IN_GB18030 = re.compile(rb"[\x85-\x93\x9b-\xfe][0-9][\x81-\xfe][0-9]")
_FILLER = b"\xff" * 4


def price_compatible(data: bytes, query: Query) -> list[Guess]:
    """`data` has a byte outside ASCII. The list is empty if no candidate is ASCII-compatible."""
    words = sample(data)
    required, likely = _shortlist(words.evidence, data, query)
    guesses = price_in(required, words, data, query, likely)
    if not query.candidates:
        if min(guesses, key=cost_of).language == OTHER_LANGUAGE:  # A true language may have been left out.
            guesses = price_in(required + _OTHER_LATIN, words, data, query, likely)
        _mark_if_poor(guesses, words.evidence, query)
    return guesses


def _mark_if_poor(guesses: list[Guess], evidence: bytes, query: Query) -> None:
    """A lead means little where even the best reading is no text, or has many foreign letters."""
    best = min(guesses, key=cost_of)
    if best.charset is UTF_8:
        return
    limit = POOR_COST if isinstance(best.charset, SingleByte) else POOR_MULTI_BYTE_COST
    excess = (best.cost_per_byte - limit) * len(evidence) + query.prior.get(best.charset, 0.0)
    foreign = count_foreign(best.charset, best.language, evidence)
    if excess > POOR_ALLOWANCE or (foreign > 1 and margin_of([best, *guesses]) < FOREIGN_LEAD * foreign):
        for guess in guesses:
            guess.is_poor = guess.reading == best.reading


def _shortlist(evidence: bytes, data: bytes, query: Query) -> tuple[list[Charset], list[Charset]]:
    """The charsets that must be priced, and those to price as far as time allows, the likeliest first."""
    if query.candidates:
        return [charset for charset in query.candidates if charset.ascii_compatible], []
    # The prior has no say here, so that a caller can take it out of the ranking again.
    costs = PairCosts(evidence[:MAX_BYTES], query.languages)
    required = list(query.prior)
    beam = BEAM + BEAM_PER_PAIR * costs.pair_count
    if could_be_utf8(evidence, query.truncated):
        required.append(UTF_8)
        if query.languages:  # UTF-8 is measured against its best rival without the hint
            beam += UNEXPECTED_LANGUAGE
    close = costs.legacy_within(beam)

    if b"\x1b[" in data or STROKE.search(evidence):
        required += _FOR_DRAWINGS  # the pairs were trained on prose
    elif costs.pair_count <= SHORT_TEXT:
        limit = min(close.values()) + WIDE_BEAM
        for charset in _FOR_NAMES:
            if costs.of(charset) < limit and not charset.count_faults(evidence, query.truncated):
                required.append(charset)
    elif costs.may_mistake(min(close, key=close.__getitem__)):
        required += (each for each in _EAST_ASIAN if "\ufffd" not in _read(each, evidence, query)[0])
    if may_be_table(data):
        required.append(_WESTERN)
    return required, sorted(close, key=close.__getitem__)


def price_in(
    required: list[Charset], words: Sample, data: bytes, query: Query, likely: Sequence[Charset] = ()
) -> list[Guess]:
    """Price a sample of `data`, each distinct text once. `likely` charsets are priced as time allows."""
    evidence = words.evidence
    hint = _hint(words.hints) if words.hints else 0
    size = len(evidence) or 1
    filler = FILLER_BYTE * len(_FILLER) * evidence.count(_FILLER)
    most_readings = max(MIN_READINGS, min(MAX_READINGS, MAX_PRICED // size))
    readings: dict[str, tuple[int, int, int]] = {}
    guesses: dict[Charset, Guess] = {}
    least = least_if_none_expected = math.inf
    for charset in dict.fromkeys([*likely, *required]):
        text, extra = _read(charset, evidence, query)
        if text not in readings:
            if len(readings) >= most_readings and charset not in required:
                continue
            readings[text] = (misfit_cost(text), *price(text, data, isinstance(charset, MultiByte)))
        misfit, shared, lanes = readings[text]
        extra += shared / UNITS
        if charset is not UTF_8:
            extra += misfit
            if extra > least + FAR_BEHIND and charset not in (query.candidates or query.prior):
                continue
        lanes += hint + joint_lanes(charset, query.candidates is not None)
        cost, language = model().in_any_language(lanes)
        if extra + cost < least and charset is not UTF_8:
            least = extra + cost
        cost_per_byte = (extra + cost + filler) / size if charset.ascii_compatible else 0.0
        extra += query.prior.get(charset, 0.0)
        if query.languages and charset is not UTF_8:
            least_if_none_expected = min(least_if_none_expected, extra + cost)
            cost, language = model().in_any_language(lanes + unexpected_lanes(query.languages))
        guesses[charset] = Guess(charset, extra + cost, text, language, cost_per_byte)

    if UTF_8 in guesses and least_if_none_expected < math.inf:
        # UTF-8 carries any language. So it pays for an unexpected one what its best rival pays.
        least = min(guess.cost for guess in guesses.values() if guess.charset is not UTF_8)
        guesses[UTF_8].cost += least - least_if_none_expected
    return list(guesses.values())


def _read(charset: Charset, data: bytes, query: Query) -> tuple[str, float]:
    """The text, and the cost of what the model cannot see in it."""
    if isinstance(charset, SingleByte):
        text = codecs.charmap_decode(data, "strict", charset.table)[0]
        if not charset.ascii_compatible and "\x85" in text:
            # To the model CR ends a line as LF does, and the reading stays apart from one that has LF.
            return text.replace("\x85", "\r"), NEXT_LINE
        return text, 0.0
    text, used = charset.scan(data, not query.truncated, Faults(), 0)
    text = text.replace("\ufffd" + GAP, GAP)  # A gap may cut a character short.
    cost = (len(data) - used) * UNFINISHED_BYTE
    if isinstance(charset, MultiByte) and charset.codec == "gb18030":
        cost += FOUR_BYTES_LOST * len(_UNUSED_IN_GB18030.findall(data))
    if charset is UTF_8 and jumbles.find(data):
        cost += jumbles.COST
    is_all_damage = charset is UTF_8 and "\ufffd" in text and text.replace("\ufffd", "").isascii()
    if is_all_damage and (query.candidates or query.prior.keys() != {UTF_8}):
        cost += UNLIKELY_DAMAGE
    return text, cost


def _hint(words: list[str]) -> int:
    """What the ASCII words say against each language, in lanes."""
    lanes = model().lanes
    _, packed = model().words.total(words)
    costs = lanes.unpack(packed)
    least = min(costs)
    most = min(costs[model().languages.index("en")] - least + MAX_ENGLISH_HINT * UNITS, MAX_HINT * UNITS)
    return lanes.minimum(packed - least * lanes.ones, most * lanes.ones)
