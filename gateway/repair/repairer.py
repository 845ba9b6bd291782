"""A line in, its repair out: finds the misreadings, if any, whose undoing the model finds far likelier.

    repairer("auto").repair("cafÃ©").text    # "café"
    repairer("auto").repair("café")          # None

Costs and margins are in nats. `docs/repair-internals.md` says on what text they were set.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from ..charsets import UTF_8, Charset, SingleByte
from ..detection.ranking import load
from .legacy import undo_legacy, undo_named_legacy
from .misread_utf8 import sequences
from .misreading import CONTROLS, CONTROLS_AS_WESTERN, WESTERN, Pair, Repair, foreign_to
from .pages import LEGACY_PAGES, PAGES, Priors, pages_for
from .plain import line_beyond, plain_line
from .plausibility import NOT_ASCII, cost, reads_as_text
from .utf8 import undo_named_utf8, undo_utf8

#: How much likelier a repair of misread UTF-8 must be than its input.
UTF8_MARGIN = 11.5
#: The same for misread legacy text, which any bytes can pass for.
LEGACY_MARGIN = 16.0
#: The margin for C1 controls, which sound text has no use for.
CONTROLS_MARGIN = 3.0
#: The margin for a named pair. With none, 1 sound line in 3,600 changed. This halves that.
NAMED_MARGIN = 4.0
#: In a line that has shown one misreading, this is taken off the margin for UTF-8 read as windows-1252.
AGAIN = 4.0
#: Misreadings on top of one another. A line that seems to have more is left alone.
MAX_LAYERS = 8
#: The characters before the first that is not ASCII which count as evidence.
LEAD = 32

_PAGES_AGAIN = {**PAGES, WESTERN: -AGAIN}
_CONTROL = re.compile(f"[{CONTROLS}]")
_CONTROL_BY_A_LETTER = re.compile(rf"[^\x00-\xbf][{CONTROLS}]|[{CONTROLS}][^\x00-\xbf]")
# `diagnose` reads this many lines, each this far, and shows this much of one.
_MAX_LINES = 200
_MAX_LINE = 1024
_PREVIEW = 48


class Repairer:
    """Undoes `pair`, or with None whatever misreading it finds. It keeps no state between lines."""

    def __init__(self, pair: Pair | None) -> None:
        self._pair = pair
        # What takes long to load is loaded now, so that no connection waits for it.
        if pair is None:
            load()
            for page in pages_for("", PAGES, UTF_8):
                sequences(page)
                foreign_to(page)
            sound_line = plain_line(PAGES)
        else:
            cost(pair.actual.decode(pair.misread.encode("é")))
            sound_line = line_beyond(pair)
        self._sound_lines = re.compile(rf"(?>(?:(?!\Z)(?:{sound_line}))*)")

    def suspects(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each line that `repair` might change, without its line feed."""
        end = -1
        while (sound := self._sound_lines.match(text, end + 1)) and sound.end() < len(text):
            end = text.find("\n", sound.end())
            end = len(text) if end < 0 else end
            yield sound.end(), end

    def repair(self, line: str, truncated: bool = False) -> Repair | None:
        """The repair of one line, which needs no further repair. `truncated` says that the line may go on."""
        start = _start_of_evidence(line)
        text = line[start:]
        steps: list[Repair] = []
        while any(self.suspects(text)):
            step = self._undo_one(text, truncated, damaged=bool(steps))
            if step is None:
                break
            if len(steps) == MAX_LAYERS:
                return None
            steps.append(step)
            text = step.text
        if not steps:
            return None
        unfinished = "".join(step.unfinished for step in reversed(steps))
        return Repair(line[:start] + text, steps[0].pair, unfinished)

    def _undo_one(self, line: str, truncated: bool, damaged: bool) -> Repair | None:
        if self._pair is None:
            contenders = _undo_any(line, truncated, _PAGES_AGAIN if damaged else PAGES)
            return contenders[0] if len(contenders) == 1 else None
        if self._pair.actual is UTF_8 and isinstance(self._pair.misread, SingleByte):
            return undo_named_utf8(line, self._pair.misread, NAMED_MARGIN, truncated)
        return undo_named_legacy(line, self._pair, NAMED_MARGIN, truncated)


@cache
def repairer(option: tuple[Charset, Charset] | Literal["auto"]) -> Repairer:
    """The one that all connections with this `--repair` share."""
    return Repairer(None if option == "auto" else Pair(*option))


def _start_of_evidence(line: str) -> int:
    first = NOT_ASCII.search(line)
    return max(first.start() - LEAD, 0) if first else 0


def _undo_any(line: str, truncated: bool, pages: Priors) -> list[Repair]:
    """The likeliest repair of one misreading, with any rivals that are too close to call."""
    as_utf8 = undo_utf8(line, pages_for(line, pages, UTF_8), UTF8_MARGIN, truncated)
    as_legacy = undo_legacy(line, LEGACY_PAGES, LEGACY_MARGIN, truncated)
    if not (as_utf8 and as_legacy):
        return as_utf8 or as_legacy or _undo_controls(line)
    utf8_is_likelier = cost(as_utf8[0].text) + UTF8_MARGIN < cost(as_legacy[0].text) + LEGACY_MARGIN
    return as_utf8 if utf8_is_likelier else as_legacy


def _undo_controls(line: str) -> list[Repair]:
    """Windows punctuation that was read as ISO 8859-1, in a line that may hold sound text of any script.

    Other misreadings leave controls too. Mending only those would destroy the bytes that a named pair needs.
    """
    if not _CONTROL.search(line):
        return []
    text = line.translate(CONTROLS_AS_WESTERN)
    is_another_misreading = _CONTROL_BY_A_LETTER.search(line) and not reads_as_text(text)
    if is_another_misreading or cost(line) - cost(text) <= CONTROLS_MARGIN:
        return []
    return [Repair(text, Pair(WESTERN, WESTERN))]


class Diagnosis(NamedTuple):
    #: The value for `--repair`. It is `auto` if naming the pair would mend less.
    pair: str
    #: Some of a line that it mends, mended.
    preview: str


def diagnose(text: str) -> Diagnosis | None:
    """The misreading that most of the damaged lines near the start of decoded `text` show, if any does."""
    auto = repairer("auto")
    repairs = []
    for start, end in islice(auto.suspects(text), _MAX_LINES):
        start += _start_of_evidence(text[start:end])
        line, truncated = text[start:end][:_MAX_LINE], end - start > _MAX_LINE
        if repair := auto.repair(line, truncated):
            repairs.append((line, truncated, repair))
    if not repairs:
        return None
    pair = Counter(repair.pair for *_, repair in repairs).most_common(1)[0][0]
    line, truncated, example = next(each for each in repairs if each[-1].pair == pair)
    is_enough = pair.actual is not pair.misread and Repairer(pair).repair(line, truncated) == example
    return Diagnosis(str(pair) if is_enough else "auto", example.text[:_PREVIEW].rstrip("\r"))
