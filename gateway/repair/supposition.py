"""Weighs the supposition that a line, or some of it, is UTF-8 that was read as one single-byte page.

    supposition = Supposition("thé et cafÃ©", WESTERN, prior=0, truncated=False)
    supposition.repair.text    # "thé et café"
    supposition.gain           # how much likelier that is than the line, in nats

A run is a row of adjacent sequences, and a stray is any other character outside ASCII. With no strays,
the line is judged whole. Otherwise each run must earn its own repair.
"""

import re
from functools import cached_property

from ..charsets import UTF_8, SingleByte
from ..model.alphabet import UNITS, UNKNOWN_LETTER
from .misread_utf8 import Run, sequences
from .misreading import CONTROLS, CONTROLS_AS_WESTERN, LOST, WESTERN, Pair, Repair
from .plausibility import SAMPLE, cost, cost_as_ornament, cost_as_repair, cost_as_sound, reads_as_text
from .spots import all_look_meant, belongs

# What each further supposition costs, in nats.
#: That only part of a line was misread.
PART_OF_LINE = 2.0
#: That each run in such a line was.
EACH_RUN = 2.0
#: That a run ends inside a word whose next letter is sound and is not ASCII.
TOUCHING = 8.0
#: That a space stands for A0.
SPACE = 3.0
#: That it has also swallowed a true space after a capital, which seldom ends a word.
AFTER_CAPITAL = 5.0
#: That U+FFFD is a byte of a sequence.
LOSS = 2.0
#: The same of `?`. The model saves as much when two letters become one.
DOUBTFUL_LOSS = 8.0
#: That a line's only letter outside ASCII is Cyrillic, Hebrew or Arabic.
LONE_LETTER = 5.0

# What speaks for a misreading, beyond the price of the result.
#: The result is wholly misread UTF-8 again, and so no likelier text as yet.
ANOTHER_LAYER = 20.0
#: Each kind of sequence after the second, where they account for all of a line. Chance seldom does that,
#: and it speaks for text in a language that the model lacks.
EACH_KIND = 4.0
#: A run begins a word with Â or Ã. The model takes those for initials, which they hardly ever are.
TELLTALE = 5.0

#: The characters on each side of a run by which it is judged.
AROUND = 20
#: The runs of a line that are priced, and four more for each that gains. This bounds the time on garbage.
MAX_PRICED = 24

_TELLTALE = re.compile(r"(?<!\w)[ÂÃ](?![‘’“”?])")  # unless the letter itself is spoken of
_ALPHABETIC = re.compile("[\u0400-\u06ff]")
#: Chinese and Japanese have no spaces between words, though the model would often like one.
_UNSPACED = re.compile("[\u3000-\u9fff]{2}")
#: How nearly all mojibake starts that has only one spot, as windows-1252 shows it.
_COMMONEST_LEAD = re.compile(
    """
      [ÂÃ]                # a character of Latin-1
    | [âð]                # punctuation, a symbol or an emoji
    | (?<= [a-z] ) [Ä-Ï]  # another Latin or Greek letter, which puts a capital inside a word
    """,
    re.VERBOSE,
)
#: How the rest of it mostly starts. Ornaments are seldom drawn with these letters, and never with controls.
_NO_ORNAMENT = re.compile(
    f"""{_COMMONEST_LEAD.pattern}
    | [ÄÅËÎÏÐÑãï]
    | . [{CONTROLS}]
    """,
    re.VERBOSE,
)


class Supposition:
    """A page whose `prior` is no cost is expected. If it is `named`, one spot is evidence enough."""

    def __init__(
        self, line: str, page: SingleByte, prior: float, truncated: bool, named: bool = False
    ) -> None:
        self._page = page
        self._prior = prior
        self._expected = prior <= 0
        self._named = named
        self._line, self._unfinished = sequences(page).split_unfinished(line) if truncated else (line, "")
        self.runs = sequences(page).runs(self._line)
        self.strays = _count_strays(self._line, self.runs) if self.runs else 0

    @cached_property
    def repair(self) -> Repair:
        runs = self._chosen[0] if self.strays else self._spaced_runs
        return Repair(_applied(self._line, runs), Pair(UTF_8, self._page), self._unfinished)

    @cached_property
    def gain(self) -> float:
        if self.strays:
            runs, gain = self._chosen
        else:
            runs = self._spaced_runs
            gain = self._gain_of_all(runs)
        if gain > 0 and self._may_be_chance(runs):
            return 0.0
        return gain - self._prior

    def cost_of_result(self) -> float:
        """A measure by which pages that each account for all of the line can be compared."""
        text = self.repair.text[:SAMPLE]
        price = cost_as_repair(self._with_controls_mended(text), self._line)
        return self._prior + price - ANOTHER_LAYER * self._is_another_layer(text)

    def may_be_an_unknown_language(self) -> bool:
        """Whether the expected page gives Latin letters that the model lacks, such as Esperanto's ŝ.

        The model would prefer any other page that gives a letter which it knows.
        """
        letters = {character for run in self.runs for character in run.text if character <= "\u02ff"}
        return self._expected and any(
            each.isalpha() and cost(each) > UNKNOWN_LETTER / UNITS for each in letters
        )

    def _may_be_chance(self, runs: list[Run]) -> bool:
        """Whether the runs could be an accident of sound text, however well they read."""
        text = self.repair.text
        mostly_strays = self.strays > sum(run.end - run.start for run in runs)
        if mostly_strays and not reads_as_text(text[:SAMPLE]):
            return True  # the rest is no text either, and such bytes make a few sequences by chance

        if self._named or self._is_another_layer(text):
            return False

        if all_look_meant(self._line, [run.start for run in runs]):
            return True
        kinds = {character for run in runs for character in run.text} - {" "}
        is_one_spot = len(kinds) == 1 and not self._is_usual(_COMMONEST_LEAD)
        return is_one_spot and not belongs(text, runs[0].start)

    def _is_usual(self, lead: re.Pattern[str]) -> bool:
        """Whether the page is expected, and the runs are many or one of them starts with `lead`."""
        line_is_known_to_be_damaged = self._prior < 0
        if self._named or line_is_known_to_be_damaged:
            return True
        if not self._expected:
            return False
        many = sum(len(run.text) for run in self.runs) > 2
        return many or any(lead.match(self._line, run.start) for run in self.runs)

    def _garbled(self, run: Run) -> str:
        return self._line[run.start : run.end]

    @cached_property
    def _spaced_runs(self) -> list[Run]:
        return _with_spaces(self._line, self.runs)

    def _gain_of_all(self, runs: list[Run]) -> float:
        sampled = [run for run in runs if run.start < runs[0].start + SAMPLE]
        end = sampled[-1].end + SAMPLE if len(sampled) == len(runs) else runs[len(sampled)].start
        before = self._line[:end]
        after = _applied(self._line, sampled, 0, end)

        # A chance look-alike that is repeated is no more evidence than it is once.
        decoded = "".join(run.text for run in sampled)
        kinds = set(decoded)
        share = len(kinds) / len(decoded)
        coincidence = EACH_KIND * max(len(kinds - {LOST}) - 2, 0)
        doubts = sum(map(self._damage, sampled))
        if self._is_another_layer(after):
            return (cost(before) - cost(after) - doubts) * share + ANOTHER_LAYER
        if len(kinds) == 1 and _ALPHABETIC.match(decoded):
            doubts += LONE_LETTER
        doubts -= max(map(self._telltale, sampled))
        return self._gain(before, after, doubts, share) + coincidence

    @cached_property
    def _chosen(self) -> tuple[list[Run], float]:
        """The runs that are the better for being decoded, and what they gain together."""
        runs = _with_spaces(self._line, list(filter(self._may_stand_among_sound_text, self.runs)))
        chosen = []
        gains: dict[str, float] = {}
        priced = 0
        for index, run in enumerate(runs):
            if run.text in gains and self._is_clean(run):
                chosen.append(run)
                continue
            priced += 1
            if priced > MAX_PRICED + 4 * len(gains):
                break
            gain = self._gain_of_run(run, *_surroundings(self._line, runs, index))
            if gain > 0:
                chosen.append(run)
                gains[run.text] = gain
        return chosen, sum(gains.values()) - PART_OF_LINE

    def _may_stand_among_sound_text(self, run: Run) -> bool:
        if not self._expected:
            # Sound Ukrainian, Arabic and Thai are full of short runs, inside words or ending in a space.
            return self._is_clean(run)
        # So are capitals in a language whose words end in Â or Î.
        return not (self._garbled(run)[1:] == " " and self._line[run.start - 1 : run.start].isupper())

    def _gain_of_run(self, run: Run, before: str, after: str) -> float:
        doubts = EACH_RUN + self._damage(run) + TOUCHING * self._count_touching(run) - self._telltale(run)
        return self._gain(before + self._garbled(run) + after, before + run.text + after, doubts)

    def _gain(self, before: str, after: str, doubts: float, share: float = 1.0) -> float:
        repaired = cost_as_repair(self._with_controls_mended(after), before) + doubts
        gain = (cost_as_sound(before) - repaired) * share
        if gain <= 0 or self._is_usual(_NO_ORNAMENT):
            return gain
        return min(gain, cost_as_ornament(before) - repaired)

    def _with_controls_mended(self, text: str) -> str:
        """A control that comes out of windows-1252 is mended next, so it is not held against the result."""
        return text.translate(CONTROLS_AS_WESTERN) if self._page is WESTERN else text

    def _is_another_layer(self, text: str) -> bool:
        return _is_all_sequences(text, self._page) or _is_all_sequences(text, WESTERN)

    def _is_clean(self, run: Run) -> bool:
        return not self._damage(run) and not self._count_touching(run)

    def _telltale(self, run: Run) -> float:
        return TELLTALE if self._page is WESTERN and _TELLTALE.match(self._line, run.start) else 0.0

    def _count_touching(self, run: Run) -> int:
        neighbours = self._line[max(run.start - 1, 0) : run.start]
        if not run.spaced:
            neighbours += self._line[run.end : run.end + 1]
        return sum(character.isalpha() and not character.isascii() for character in neighbours)

    def _damage(self, run: Run) -> float:
        garbled = self._garbled(run)
        return SPACE * garbled.count(" ") + DOUBTFUL_LOSS * garbled.count("?") + LOSS * garbled.count(LOST)


def _is_all_sequences(line: str, page: SingleByte) -> bool:
    runs = sequences(page).runs(line)
    undamaged = [run for run in runs if {" ", "?"}.isdisjoint(line[run.start : run.end])]
    return bool(undamaged) and not _count_strays(line, undamaged)


def _count_strays(line: str, runs: list[Run]) -> int:
    """A character that is lost could be of any page, so it is no stray."""
    starts = [0, *(run.end for run in runs)]
    ends = [*(run.start for run in runs), len(line)]
    rest = "".join(line[start:end] for start, end in zip(starts, ends, strict=True))
    return len(rest) - len(rest.encode("ascii", "ignore")) - rest.count(LOST)


def _with_spaces(line: str, runs: list[Run]) -> list[Run]:
    """Gives a space back to each run that ends a word: whatever made A0 a space may have merged two."""
    runs = runs.copy()
    ends_word: dict[str, bool] = {}
    doubtful = [index for index, run in enumerate(runs) if run.spaced and run.end < len(line)]
    for count, index in enumerate(doubtful):
        run = runs[index]
        letter = run.text[-1]
        if count < MAX_PRICED:  # after those, a letter does what it last did
            before, after = _surroundings(line, runs, index)
            ends_word[letter] = _wants_a_space((before + run.text)[-AROUND:], after)
        if ends_word.get(letter):
            runs[index] = run._replace(text=run.text + " ")
    return runs


def _wants_a_space(before: str, after: str) -> bool:
    if _UNSPACED.match(before[-1] + after):
        return False
    bias = AFTER_CAPITAL * before[-1].isupper() if after[:1].isalpha() else -SPACE
    return cost(f"{before} {after}") + bias < cost(before + after)


def _surroundings(line: str, runs: list[Run], index: int) -> tuple[str, str]:
    """What stands before and after a run, with the next two on each side decoded."""
    run = runs[index]
    start = runs[index - 3].end if index > 2 else 0
    end = runs[index + 3].start if index + 3 < len(runs) else len(line)
    before = _applied(line, runs[max(index - 2, 0) : index], start, run.start)
    after = _applied(line, runs[index + 1 : index + 3], run.end, end)
    return before[-AROUND:], after[:AROUND]


def _applied(line: str, runs: list[Run], start: int = 0, end: int | None = None) -> str:
    """`line[start:end]`, with `runs`, which lie within that, decoded."""
    parts = []
    for run in runs:
        parts.append(line[start : run.start])
        parts.append(run.text)
        start = run.end
    return "".join(parts) + line[start:end]
