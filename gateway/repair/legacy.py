"""Judges whether all of a line is text of one legacy charset that was read as another.

    undo_legacy("Ïðèâåò, ìèð", LEGACY_PAGES, margin=16, truncated=False)[0].text    # "Привет, мир"

The line is taken back to its bytes under each page that fits, and the detector says what those are.
"""

import re
import unicodedata
from collections.abc import Iterator

from ..charsets import UTF_8, SingleByte
from ..detection.priors import own_languages
from ..detection.ranking import rank
from .misreading import LOST, STAND_IN, Pair, Repair, foreign_to, original_bytes, read_again
from .pages import Priors, likeliest, pages_for
from .plausibility import SAMPLE, cost, cost_as_ornament, cost_as_repair, cost_as_sound

#: A repair within the Latin script must cost no more than this for each character, and FAIR_BESIDES.
#: Otherwise it may only have made a language that the model lacks look more like one that it knows.
FAIR_LATIN = 2.6
FAIR_BESIDES = 10.0
#: Words that cost no more than this for each character, and the margin, are good text, and the detector,
#: which takes ten times as long, is not asked. Of misread lines, about 1 in 100 passes for good.
GOOD_LATIN = 2.0
GOOD_OTHER_SCRIPT = 3.8
#: The characters that show this in another script. In Latin, a misreading leaves many words as they were.
GLANCE = 32
#: What a word may cost beyond its spelling without accents, if one kind of character is all that changes.
ACCENT = 3.0
#: A Latin word that a repair makes this much dearer was sound. True repairs do so in 1 line of 15,000.
SPOILT = 12.0

_ESCAPED = re.compile(r'[^\x00-\x7f]\\[\\"]')
#: No charset has these inside a character, so a line and its repair have the same words between them.
_BETWEEN_WORDS = re.compile(r"[\x00-/:->]+")
_ASCII_LETTERS = re.compile("[A-Za-z].?[A-Za-z]")
_LATIN_LETTER = re.compile("[A-Za-zÀ-ÖØ-öø-ž]")
_WORD_OUTSIDE_ASCII = re.compile(
    r"""
    (?<! [A-Za-z] ) [A-Za-z]*+  # the ASCII letters that begin the word
    [^\x00-\x7f\ufffd]          # its first other character
    [^\x00-@\[-`{-~]*+          # the rest, up to ASCII that is no letter
    """,
    re.VERBOSE,
)


def undo_legacy(line: str, pages: Priors, margin: float, truncated: bool) -> list[Repair]:
    """The likeliest repair and its close rivals, or nothing if none gains more than `margin`."""
    fitting = [page for page in pages if not foreign_to(page).search(line)]
    if not fitting or _reads_well(line, margin):
        return []

    gains = {}
    for page, repair in _readings(line, fitting, truncated):
        priors = pages[page] + min(own_languages(repair.pair.actual).values())
        gains[repair] = _gain(*_samples(line, repair)) - priors
    best = max(gains, key=gains.__getitem__, default=None)
    if best is None or gains[best] <= margin:
        return []
    contenders = _under_the_likeliest_page(line, best, pages, truncated)
    if _spoils_a_word(line, contenders[0]):
        contenders.append(Repair(line, best.pair))  # The line as it stands is a rival.
    return contenders


def undo_named_legacy(line: str, pair: Pair, margin: float, truncated: bool) -> Repair | None:
    repair = _reread(line, pair, truncated)
    if repair is None:
        return None
    before, after = _samples(line, repair)
    gain = cost_as_sound(before) - cost_as_repair(after, before)
    return repair if gain > margin and not _spoils_a_word(line, repair) else None


def _readings(line: str, pages: list[SingleByte], truncated: bool) -> Iterator[tuple[SingleByte, Repair]]:
    """For each page, the line as the detector would read its bytes."""
    seen = []
    for page in pages:
        pieces = original_bytes(line, page)
        if not pieces or pieces in seen:
            continue
        seen.append(pieces)
        actual = rank(STAND_IN.join(pieces), truncated=truncated, opening=False)[0].charset
        if len(pieces) == 1 and actual.decode(pieces[0]) == line:
            return  # it is the best reading of its own bytes, and the pages that follow are less likely
        if actual is not UTF_8 and (repair := _reread(line, Pair(actual, page), truncated)):
            yield page, repair


def _under_the_likeliest_page(line: str, found: Repair, common: Priors, truncated: bool) -> list[Repair]:
    """A near relative of the page that was found may give the same charset's text with fewer mistakes."""
    actual = found.pair.actual
    repairs = {}
    priors = pages_for(line, common, actual)
    for page in sorted(priors, key=priors.__getitem__):
        repair = _reread(line, Pair(actual, page), truncated)
        if repair and repair.text not in repairs:
            repairs[repair.text] = (priors[page], repair)
    if len(repairs) == 1:
        return [found]
    return likeliest(
        (prior + cost_as_repair(_samples(line, repair)[1], line), repair)
        for prior, repair in repairs.values()
    )


def _spoils_a_word(line: str, repair: Repair) -> bool:
    """Whether only some of the line was misread, as in `Èâàíîâ;München`, which would become `Mьnchen`."""
    words = _BETWEEN_WORDS.split(line.removesuffix(repair.unfinished))
    return any(
        before != after and _ASCII_LETTERS.search(before) and cost(after) > cost(before) + SPOILT
        for before, after in zip(words, _BETWEEN_WORDS.split(repair.text), strict=False)
    )


def _words_outside_ascii(text: str) -> str:
    return " ".join(_WORD_OUTSIDE_ASCII.findall(text))


def _reads_well(line: str, margin: float) -> bool:
    words = _words_outside_ascii(line[:SAMPLE])
    glance = words[:GLANCE]
    if _LATIN_LETTER.search(glance):
        return cost(words) < GOOD_LATIN * len(words) + margin
    return cost(glance) < GOOD_OTHER_SCRIPT * len(glance) + margin


def _reread(line: str, pair: Pair, truncated: bool) -> Repair | None:
    """None if the bytes do not fit, or if the reading is the same or has nothing in it but losses."""
    pieces = original_bytes(line, pair.misread)
    if not pieces or not (reading := read_again(pieces, pair.actual, truncated)):
        return None
    text, left_over = reading
    if _ESCAPED.search(line) and text.count("\\") < line.count("\\"):
        return None  # a character would end in the first half of an escape, and so break the JSON around it

    count = len(pair.misread.decode(b"?".join(pieces)[-left_over:])) if left_over else 0
    unfinished = line[len(line) - count :]
    if text.replace(LOST, "").isascii() or text + unfinished == line:
        return None
    return Repair(text, pair, unfinished)


def _samples(line: str, repair: Repair) -> tuple[str, str]:
    """The same share of the line and of its repair."""
    line = line.removesuffix(repair.unfinished)
    return line[:SAMPLE], repair.text[: round(len(repair.text) * SAMPLE / len(line))]


def _gain(before: str, after: str) -> float:
    if _is_doubtful_latin(before, after) or _is_doubtful_spot(before, after):
        return 0.0
    return min(cost_as_sound(before), cost_as_ornament(before)) - cost_as_repair(after, before)


def _is_doubtful_latin(before: str, after: str) -> bool:
    """Whether only Latin letters change, and the words that come of it are still poor."""
    letters = filter(str.isalpha, set(before) ^ set(after))
    if not all(map(_LATIN_LETTER.match, letters)):
        return False
    words = _words_outside_ascii(after)
    return cost(words) > FAIR_LATIN * len(words) + FAIR_BESIDES


def _is_doubtful_spot(before: str, after: str) -> bool:
    """Whether the repair rests on one kind of character, and does not make a better word of it.

    Some pair of charsets turns any odd character into a letter, so that alone is no evidence. But a word
    that is really spelt with that letter costs little more than it would with the bare one.
    """
    changed = set(before) - set(after)
    if len(changed) > 1:
        return False
    if not all(map(str.isalpha, set(after) - set(before))):
        return True
    words = _words_outside_ascii(after)
    as_ascii = unicodedata.normalize("NFD", words).encode("ascii", "ignore").decode()
    return cost(words) > cost(as_ascii) + ACCENT
