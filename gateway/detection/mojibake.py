"""A line in, its repair out: finds the misreading, if any, whose undoing the model finds far likelier.

Costs and margins are in nats. They were set on text that the model was not trained on, as
`docs/repair.md` describes: each is the least that leaves the sound lines there alone, and a little more.
"""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from ..charsets import UTF_8, Charset, SingleByte, lookup
from .alphabet import GAP
from .misread_utf8 import Run, sequences
from .misreading import CONTROLS, LOST, Pair, foreign_to, original_bytes, read_again, with_stand_ins
from .model import model, text_cost
from .plain import plain_line, run_of
from .priors import own_languages
from .scorer import load, rank


def _page(label: str) -> SingleByte:
    page = lookup(label)
    assert isinstance(page, SingleByte)
    return page


#: The pages that text is misread as, each with the cost of supposing so. Only UTF-8 is sought in the last two.
PAGES = {
    _page(label): cost
    for label, cost in {
        "windows-1252": 0,
        "windows-1251": 2,
        "windows-1250": 3,
        **dict.fromkeys(["windows-1253", "windows-1254", "windows-1255", "windows-1256"], 4),
        **dict.fromkeys(["windows-1257", "windows-1258", "windows-874"], 4),
        "macintosh": 3,
        "cp437": 4,
    }.items()
}
_WINDOWS = [page for page in PAGES if page.name.startswith("windows")]
_WESTERN = _WINDOWS[0]

#: How much likelier a repair must be than its input: for misread UTF-8, and for misread legacy text.
UTF8_MARGIN, LEGACY_MARGIN = 12.0, 18.0
#: The margin for a further misreading of UTF-8 in a line that has shown one.
FURTHER_MARGIN = 5.0
#: The margin for a pair that the user named.
NAMED_MARGIN = 0.0
#: What it costs to suppose that only part of a line was misread, and then each run of sequences in it.
PART_OF_LINE, EACH_RUN = 4.0, 3.0
#: What it costs to suppose that a run ends inside a word whose next letter is sound and is not ASCII.
TOUCHING = 8.0
#: What it costs to suppose that a space or a `?` stands for a byte.
DOUBTFUL = 3.0
#: A character that is lost costs about as much as one that is there.
LOST_CHARACTER = 4.0
#: Ornaments and emoticons are no language, so the model overprices them. No line costs more than this,
#: plus the cost of drawing its characters outside ASCII by lot.
ORNAMENT = 25.0

#: Misreadings on top of one another. A line that seems to have more is left alone.
MAX_LAYERS = 8
#: The characters before the first that is not ASCII which count as evidence.
LEAD = 32
#: The characters of a line by which a repair of all of it is judged, and those around a run.
SAMPLE, AROUND = 320, 12
#: The pages that are priced for one layer of UTF-8: those that account for most of the line.
MAX_RIVALS = 4

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_TERMINAL_CONTROL = re.compile(r"(?:\x1b\[|(?<![^\x00-\x7f])\x9b(?=[0-9]))[0-9;]*[A-Za-z]")
_CONTROL = re.compile(f"[{CONTROLS}]")
_AS_WESTERN = {ord(control): _WESTERN.table[ord(control)] for control in CONTROLS}


class Repair(NamedTuple):
    text: str
    #: The misreading that happened last, and so was undone first.
    pair: Pair
    #: What is left over at the end of a line that was cut: the start of a misread character.
    unfinished: str = ""


class Repairer:
    """Undoes `pair`, or with None whatever misreading it finds. It keeps no state between lines."""

    def __init__(self, pair: Pair | None) -> None:
        self._pair = pair
        if pair is None:
            load()
            for page in PAGES:
                sequences(page)
                foreign_to(page)
            self._sound = run_of(plain_line(PAGES))
        else:
            model()
            self._sound = run_of(_not_for(pair))

    def suspects(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each line that `mend` might change, without its line feed."""
        at = 0
        while (match := self._sound.match(text, at)) and (start := match.end()) < len(text):
            end = text.find("\n", start) % (len(text) + 1)
            yield start, end
            at = end + 1

    def mend(self, line: str, cut: bool = False) -> Repair | None:
        """The repair of one line, which needs no further repair. `cut` says that the line may go on."""
        if not (first := _NOT_ASCII.search(line)):
            return None
        skipped = max(first.start() - LEAD, 0)
        text, steps = line[skipped:], list[Repair]()
        while any(self.suspects(text)):
            step = _undo_named(text, self._pair, cut) if self._pair else _undo_any(text, cut, bool(steps))
            if step is None:
                break
            if len(steps) == MAX_LAYERS:
                return None
            steps.append(step)
            text = step.text
        if not steps or text == line[skipped:]:
            return None
        return Repair(line[:skipped] + text, steps[0].pair, "".join(step.unfinished for step in steps[::-1]))


@cache
def repairer(option: tuple[Charset, Charset] | Literal["auto"]) -> Repairer:
    return Repairer(None if option == "auto" else Pair(*option))


def _not_for(pair: Pair) -> str:
    """A regex for a line that the pair cannot change."""
    return r"[\x00-\x09\x0b-\x7f]*+(?:\n|\Z)"


def _cost(text: str) -> float:
    return text_cost(_TERMINAL_CONTROL.sub("", text).replace(LOST, GAP)) + LOST_CHARACTER * text.count(LOST)


def _undo_named(line: str, pair: Pair, cut: bool) -> Repair | None:
    if pair.actual is UTF_8 and isinstance(pair.misread, SingleByte):
        waiting = sequences(pair.misread).unfinished(line) if cut else 0
        body = line[: len(line) - waiting]
        runs = sequences(pair.misread).runs(body)
        if not runs or _strays(body, runs):
            return None
        gain, text = _weigh_whole(body, runs)
        return Repair(text, pair, line[len(body) :]) if gain > NAMED_MARGIN else None
    pieces = original_bytes(line, pair.misread)
    repair = pieces and _as_legacy(line, pieces, pair, cut)
    if repair and _gain_of_legacy(line, repair) > NAMED_MARGIN:
        return repair
    return None


def _undo_any(line: str, cut: bool, further: bool) -> Repair | None:
    as_utf8 = _undo_utf8(line, cut, FURTHER_MARGIN if further else UTF8_MARGIN)
    as_legacy = _undo_legacy(line, cut)
    if as_utf8 and as_legacy:
        # One layer of several may still look worse than a legacy reading, so compare the last.
        text = as_utf8.text
        for _ in range(MAX_LAYERS):
            if not (deeper := _undo_utf8(text, cut, FURTHER_MARGIN)):
                break
            text = deeper.text
        return as_utf8 if _cost(text) < _cost(as_legacy.text) + LEGACY_MARGIN - UTF8_MARGIN else as_legacy
    return as_utf8 or as_legacy or _undo_controls(line)


def _undo_utf8(line: str, cut: bool, margin: float) -> Repair | None:
    rivals = []
    for page in PAGES:
        waiting = sequences(page).unfinished(line) if cut else 0
        body = line[: len(line) - waiting]
        if runs := sequences(page).runs(body):
            rivals.append((_strays(body, runs), PAGES[page], page, body, runs))
    rivals.sort(key=lambda rival: rival[:2])
    best, seen = None, []
    for strays, prior, page, body, runs in rivals:
        if runs in seen or len(seen) == MAX_RIVALS or (best and strays > rivals[0][0]):
            continue
        seen.append(runs)
        gain, text = _weigh_part(body, runs) if strays else _weigh_whole(body, runs)
        if gain - prior > margin:
            margin, best = gain - prior, Repair(text, Pair(UTF_8, page), line[len(body) :])
    return best


def _strays(line: str, runs: list[Run]) -> int:
    """How many characters that are not ASCII stand outside the runs. One that is lost could be of any."""
    starts, ends = [0, *(run.end for run in runs)], [*(run.start for run in runs), len(line)]
    rest = "".join(line[start:end] for start, end in zip(starts, ends, strict=True))
    return len(rest) - len(rest.encode("ascii", "ignore")) - rest.count(LOST)


def _applied(line: str, runs: list[Run], start: int, end: int) -> str:
    """`line[start:end]`, with `runs`, which lie within that, decoded."""
    parts = []
    for run in runs:
        parts += line[start : run.start], run.text
        start = run.end
    return "".join(parts) + line[start:end]


def _surroundings(line: str, runs: list[Run], index: int) -> tuple[str, str]:
    """What stands before and after a run, with its neighbours decoded."""
    run, before, after = runs[index], runs[max(index - 3, 0) : index], runs[index + 1 : index + 4]
    start = max((before or [run])[0].start - AROUND, runs[index - 4].end if index > 3 else 0)
    end = min(
        (after or [run])[-1].end + AROUND, runs[index + 4].start if index + 4 < len(runs) else len(line)
    )
    return _applied(line, before, start, run.start)[-AROUND:], _applied(line, after, run.end, end)[:AROUND]


def _with_spaces(line: str, runs: list[Run]) -> list[Run]:
    """Gives a space back to each run that ends a word: whatever made A0 a space may have merged two."""
    runs = runs.copy()
    for index, run in enumerate(runs):
        if run.spaced and run.end < len(line):
            before, after = _surroundings(line, runs, index)
            word = (before + run.text)[-AROUND:]
            if _cost(f"{word} {after}") + 1 < _cost(word + after):
                runs[index] = run._replace(text=run.text + " ")
    return runs


def _weigh_whole(line: str, runs: list[Run]) -> tuple[float, str]:
    """The gain of decoding all the runs, and the line that results."""
    runs = _with_spaces(line, runs)
    sampled = [run for run in runs if run.start < SAMPLE]
    end = max(sampled[-1].end, SAMPLE) if sampled else 0
    gain = _cost(line[:end]) - _cost(_applied(line, sampled, 0, end))
    return gain - DOUBTFUL * sum(run.doubtful for run in sampled), _applied(line, runs, 0, len(line))


def _weigh_part(line: str, runs: list[Run]) -> tuple[float, str]:
    """The gain of decoding those runs that are the better for it, and the line that results."""
    runs = _with_spaces(line, runs)
    chosen, gains = [], {}
    for index, run in enumerate(runs):
        before, after = _surroundings(line, runs, index)
        garbled = line[run.start : run.end]
        gain = _cost(before + garbled + after) - _cost(before + run.text + after)
        edges = before[-1:] + after[:1] * (not run.spaced)
        gain -= (
            EACH_RUN
            + DOUBTFUL * run.doubtful
            + TOUCHING * sum(c.isalpha() and not c.isascii() for c in edges)
        )
        if gain > 0:
            chosen.append(run)
            gains[garbled] = gain  # a chance look-alike that is repeated is no more evidence
    return sum(gains.values()) - PART_OF_LINE, _applied(line, chosen, 0, len(line))


def _undo_legacy(line: str, cut: bool) -> Repair | None:
    best, margin, seen = None, LEGACY_MARGIN, []
    for page in _WINDOWS:
        if not (pieces := original_bytes(line, page)) or pieces in seen:
            continue
        seen.append(pieces)
        for guess in rank(with_stand_ins(pieces), cut=cut, opening=False)[: 1 if len(pieces) == 1 else 3]:
            if guess.charset is UTF_8:
                continue
            if repair := _as_legacy(line, pieces, Pair(guess.charset, page), cut):
                prior = PAGES[page] + min(own_languages(guess.charset).values())
                gain = _gain_of_legacy(line, repair, ornament=True) - prior
                if gain > margin:
                    best, margin = repair, gain
    return best


def _as_legacy(line: str, pieces: list[bytes], pair: Pair, cut: bool) -> Repair | None:
    if not (reading := read_again(pieces, pair.actual, cut)):
        return None
    text, waiting = reading
    if text.replace(LOST, "").isascii():
        return None
    rest = pair.misread.decode(with_stand_ins(pieces)[-waiting:]) if waiting else ""
    unfinished = line[len(line) - len(rest) :]
    return None if text + unfinished == line else Repair(text, pair, unfinished)


def _gain_of_legacy(line: str, repair: Repair, ornament: bool = False) -> float:
    share = min(SAMPLE / len(line), 1.0)
    before, after = (
        text[: round(share * len(text))] for text in (line.removesuffix(repair.unfinished), repair.text)
    )
    cost = _cost(before)
    return (min(cost, _cost_as_ornament(before)) if ornament else cost) - _cost(after)


def _cost_as_ornament(text: str) -> float:
    drawn = _NOT_ASCII.findall(text)
    kinds, each = len(set(drawn)), math.log(128)
    by_lot = min(len(drawn) * each, kinds * each + len(drawn) * math.log(kinds or 1))
    return ORNAMENT + by_lot + _cost(_NOT_ASCII.sub(GAP, text))


def _undo_controls(line: str) -> Repair | None:
    """Windows punctuation that was read as ISO 8859-1, in a line that may hold sound text of any script."""
    if not _CONTROL.search(line):
        return None
    text = line.translate(_AS_WESTERN)
    if _cost(line) - _cost(text) > UTF8_MARGIN:
        return Repair(text, Pair(_WESTERN, _WESTERN))
    return None
