"""Prices the text that each ASCII-compatible charset makes of some bytes, with the whole model.

Only the words with bytes outside ASCII differ between these charsets, so only those are priced. Some of
the other words hint at the language.
"""

import codecs
import math
import re

from ..charsets import UTF_8, Charset, Faults, MultiByte, SingleByte
from ..model.alphabet import GAP, UNITS
from ..model.prices import model
from .allowances import misfit_cost, price
from .guess import Priced, Query
from .languages import unexpected_lanes
from .priors import joint_lanes
from .sample import sample
from .shortlist import shortlist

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

#: Its other first bytes give the BMP, emoji and rare hanzi.
_UNUSED_IN_GB18030 = re.compile(rb"[\x85-\x93\x9b-\xfe][0-9][\x81-\xfe][0-9]")
_FILLER = b"\xff" * 4


def price_compatible(data: bytes, query: Query) -> list[Priced]:
    """`data` has a byte outside ASCII. The list is empty if no candidate is ASCII-compatible."""
    evidence, hint_words = sample(data)
    pricer = _Pricer(data, evidence, _hint(hint_words), query)
    if query.candidates:
        for charset in query.candidates:
            if charset.ascii_compatible:
                pricer.add(charset)
    else:
        required, likely = shortlist(evidence, query, on_a_screen=b"\x1b[" in data)
        most_readings = max(MIN_READINGS, min(MAX_READINGS, MAX_PRICED // len(evidence)))
        for charset in likely:
            pricer.add(charset, most_readings)
        for charset in required:
            pricer.add(charset)
    return pricer.finish()


class _Pricer:
    """Prices one piece of evidence in one charset after another, and each distinct text only once."""

    def __init__(self, data: bytes, evidence: bytes, hint: int, query: Query) -> None:
        self._model = model()
        self._data = data
        self._evidence = evidence
        self._filler_cost = FILLER_BYTE * len(_FILLER) * evidence.count(_FILLER)
        self._hint = hint
        self._query = query
        self._unexpected = unexpected_lanes(query.languages)
        #: For each text: its number, its misfit, the cost that all languages share, and theirs in lanes.
        self._readings: dict[str, tuple[int, int, int, int]] = {}
        self._priced: dict[Charset, Priced] = {}
        #: The least cost of a legacy charset so far, without `prior` and `languages`.
        self._least = math.inf
        #: What each charset but UTF-8 would cost if no language were expected.
        self._without_languages: list[float] = []

    def add(self, charset: Charset, most_readings: int | None = None) -> None:
        """Price a charset, unless it gives a new text and there are `most_readings` already."""
        if charset in self._priced:
            return
        text, extra = decode(charset, self._evidence, self._query.truncated)
        text = text.replace("\ufffd" + GAP, GAP)  # a gap may cut a character short
        if text not in self._readings:
            if most_readings is not None and len(self._readings) >= most_readings:
                return
            self._readings[text] = (len(self._readings), misfit_cost(text), *price(text, self._data))
        reading, misfit, shared, lanes = self._readings[text]
        extra += shared / UNITS
        if charset is not UTF_8:
            extra += misfit
            if extra > self._least + FAR_BEHIND and charset not in (
                self._query.candidates or self._query.prior
            ):
                return
        elif self._is_unlikely_damage(text):
            extra += UNLIKELY_DAMAGE

        lanes += self._hint + joint_lanes(charset, self._query.candidates is not None)
        cost, language = self._model.in_any_language(lanes)
        if charset is not UTF_8 and extra + cost < self._least:
            self._least = extra + cost
        cost_per_byte = (extra + cost + self._filler_cost) / len(self._evidence)
        extra += self._query.prior.get(charset, 0.0)
        if self._unexpected and charset is not UTF_8:
            self._without_languages.append(extra + cost)
            cost, language = self._model.in_any_language(lanes + self._unexpected)
        self._priced[charset] = (extra + cost, charset, reading, language, cost_per_byte)

    def _is_unlikely_damage(self, text: str) -> bool:
        known_as_utf8 = self._query.candidates is None and self._query.prior.keys() == {UTF_8}
        return "\ufffd" in text and text.replace("\ufffd", "").isascii() and not known_as_utf8

    def finish(self) -> list[Priced]:
        """UTF-8 carries any language. So it pays for a hint what its best rival pays, and no more or less."""
        if UTF_8 not in self._priced or not self._without_languages:
            return list(self._priced.values())
        cost, _, reading, language, cost_per_byte = self._priced.pop(UTF_8)
        rivals = list(self._priced.values())
        rise = min(rival[0] for rival in rivals) - min(self._without_languages)
        return [(cost + rise, UTF_8, reading, language, cost_per_byte), *rivals]


def decode(charset: Charset, data: bytes, truncated: bool) -> tuple[str, float]:
    """The text, and the cost of the bytes that it does not account for."""
    if isinstance(charset, SingleByte):
        return codecs.charmap_decode(data, "strict", charset.table)[0], 0.0
    text, used = charset.scan(data, not truncated, Faults(), 0)
    cost = (len(data) - used) * UNFINISHED_BYTE
    if isinstance(charset, MultiByte) and charset.codec == "gb18030":
        cost += FOUR_BYTES_LOST * len(_UNUSED_IN_GB18030.findall(data))
    return text, cost


def _hint(words: list[str]) -> int:
    """What the ASCII words say against each language, in lanes."""
    if not words:
        return 0
    lanes = model().lanes
    _, packed = model().words.total(words)
    return lanes.minimum(packed - min(lanes.unpack(packed)) * lanes.ones, MAX_HINT * UNITS * lanes.ones)
