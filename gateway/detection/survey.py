"""Finds the legacy charset of a stretch of a document, from samples that are spread over all of it.

A line may be clear and yet misleading: a lone `“` in windows-1252 reads better in IBM866, as `У`. A live
stream has to go on with that. A file or an HTTP body has more lines at hand, nearly always in one charset.
"""

import re
from collections import Counter
from itertools import pairwise

from ..charsets import Charset
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from .history import Weights, carry_forward
from .labelled import PROSE_COST
from .prior import Prior
from .ranking import rank
from .records import last_record_start
from .utf8 import without_utf8_records

#: A clear verdict on text that costs no more than this for each byte needs no survey. Its words are evidence
#: enough, and the lines that follow may be in another language.
TELLING_COST = 4.0
#: The most that a survey counts for, in nats, and that any one sample counts for in it. At 16, a few lines
#: of lone symbols still outweigh it. At 32, more lines are misread in files that do mix charsets.
SURVEY_WEIGHT = 24.0
#: A sample takes so many bytes outside ASCII, with so many values. A symbol in every row is no more evidence.
_BYTES_FOR_A_SAMPLE = 16
_VALUES_FOR_A_SAMPLE = 3
_MOST_SAMPLES = 8
#: A survey waits for no more than so many bytes outside ASCII, so that a page that trickles soon goes on.
_AMPLE = re.compile(rb"(?:[\x00-\x7f]*+[\x80-\xff]){2048}")


def survey_extent(text: bytes, window: int) -> int | None:
    """How much of `text` a survey covers, or None if that has not all arrived."""
    if ample := _AMPLE.match(text, 0, window):
        return ample.end()
    return window if len(text) >= window else None


def survey(text: bytes, prior: Prior) -> Weights:
    """The weights that `text` gives to charsets. It gives none if no one charset suits all of it."""
    legacy = without_utf8_records(text, truncated=True)
    of_prose: list[Weights] = []
    of_others: list[Weights] = []
    for part in _parts(legacy):
        guesses = rank(part, prior.candidates, truncated=True, opening=False, languages=prior.languages)
        is_prose = guesses[0].cost_per_byte <= PROSE_COST
        weights = carry_forward({}, guesses, SURVEY_WEIGHT)
        (of_prose if is_prose else of_others).append(weights)
    totals: Counter[Charset] = Counter()
    for weights in of_prose or of_others:  # Symbols and tables mislead, so they count only for want of prose.
        totals.update(weights)
    best = min(totals, key=totals.__getitem__, default=None)
    if best is None or any(best not in each for each in of_prose) or best.count_faults(legacy, True):
        return {}
    behind = {charset: total - totals[best] for charset, total in totals.items()}
    return {charset: nats - SURVEY_WEIGHT for charset, nats in behind.items() if nats < SURVEY_WEIGHT}


def _parts(text: bytes) -> list[bytes]:
    """Runs of records, of about the same size. A ranking samples the start of each."""
    high = text.translate(None, ASCII_BYTES)
    count = min(
        len(high) // _BYTES_FOR_A_SAMPLE,
        len(found_in(high, HIGH_BYTES)) // _VALUES_FOR_A_SAMPLE,
        _MOST_SAMPLES,
    )
    starts = [last_record_start(text[: len(text) * each // count]) for each in range(count)]
    parts = (text[start:end] for start, end in pairwise([*starts, len(text)]))
    return [part for part in parts if not part.isascii()]
