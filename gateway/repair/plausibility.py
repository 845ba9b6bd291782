"""The model's price of a text, as evidence for or against a repair. All costs are in nats.

    cost("NESCAFÉ®") > cost_as_sound("NESCAFÉ®")    # any word may be followed by ®

The model was trained to tell charsets apart, on tidy text. It overprices sound text that is merely
playful, and underprices letters that it knows nothing of. Both errors would favour a wrong repair, so
the text that arrived is priced leniently, and its repair strictly.
"""

import math
import re
import unicodedata

from ..model.alphabet import GAP, SCRIPT_OF
from ..model.prices import model, text_cost
from .homoglyphs import unmasked
from .misreading import CONTROLS, LOST

#: The characters of a line by which a repair of all of it is judged.
SAMPLE = 320
#: A character that is lost costs about as much as one that is there.
LOST_CHARACTER = 4.0
#: What a mark at the end of a word or by itself costs at most.
TRAILING_MARK = 8.0
#: What a Greek letter that serves as a symbol costs at most.
GREEK_SYMBOL = 5.0
#: What it costs that a letter is typed for the one that it looks like, for each kind of letter.
HOMOGLYPH = 4.0
#: What a repair pays, once, for bringing in letters or controls that no modelled language uses.
STRANGE_LETTERS = 10.0
#: What an ornament costs to begin.
ORNAMENT = 10.0
#: What each character of an ornament costs, when it is drawn by lot.
BY_LOT = 5.5
#: What an ornament pays for each place where it joins a word. A Latin letter may be of a language that
#: the model lacks, and Cyrillic letters that look Latin are typed for them, so those join for nothing.
JOINT = 6.0

NOT_ASCII = re.compile(r"[^\x00-\x7f]")
#: An ornament is drawn with what single-byte pages have. The East Asian scripts are always language.
_DRAWABLE = re.compile(r"[^\x00-\x7f\u3040-\ud7ff\ufffd]")
_TERMINAL_CONTROL = re.compile(
    r"""
    (?: \x1b \[                               # CSI, as an escape
      | (?<! [^\x00-\x7f] ) \x9b (?= [0-9] )  # or as a C1 control, where that is no misread byte
    )
    [0-9;]* [A-Za-z]
    """,
    re.VERBOSE,
)
_LETTER_SPACED = re.compile(
    r"""
    \b (?= (?: [^\W\d] [ ]+ ){0,3} [A-Za-z] \b )  # with an ASCII letter, so it is no mere list of accents
    [^\W\d] (?: [ ]+ [^\W\d] \b ){2,}           # three or more letters, each by itself
    """,
    re.VERBOSE,
)
_FIRST_SPACE = re.compile("(?<! ) ")
_LIGATURE = re.compile("[ﬀ-ﬆ]")
_NOT_LATIN = r"[^\x00-\x7fÀ-ÖØ-öø-žаеорсух\u3040-\ud7ff\ufffd]"
_JOINTS = re.compile(
    f"""
      (?<= [A-Za-z]{{2}} ) {_NOT_LATIN}               # after a word
    | (?<= {_NOT_LATIN} ) [A-Za-z]{{2}}               # before one
    | (?<= [A-Za-z] ) {_NOT_LATIN}{{2,3}} (?= [a-z] )  # inside a short one
    """,
    re.VERBOSE,
)
_TRAILING_MARKS = re.compile(
    r"""
    (?<! [^\w\s] )  # after a word or a space
    […“”‘’«»‹›†‡™®©°¹²³•·–—΄€\xad\u2600-\u27bf\U0001f300-\U0001faff]{1,3}+
    (?! \w )
    """,
    re.VERBOSE,
)
_GREEK_SYMBOL = re.compile(
    r"""
    [α-ωΓΔΘΛΞΠΣΦΨΩ]
    (?<! [\u0370-\u03ff] . ) (?! [\u0370-\u03ff] )  # with no Greek on either side
    """,
    re.VERBOSE,
)


def cost(text: str) -> float:
    """What a terminal takes for a command is no text, and how spaces and letters are set is no matter."""
    spelt = _TERMINAL_CONTROL.sub("", text).replace(LOST, GAP).replace("\xa0", " ")
    spelt = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), spelt)
    spelt = _LETTER_SPACED.sub(lambda found: _FIRST_SPACE.sub("", found[0]), spelt)
    spelt = unicodedata.normalize("NFC", spelt)
    return text_cost(spelt) + LOST_CHARACTER * text.count(LOST) + text.count("\xa0")


def cost_as_sound(text: str) -> float:
    """The cost of a text that arrived, given that some of its letters may be typed for their twins."""
    as_typed = _cost_with_marks(text)
    as_meant = unmasked(text)
    if as_meant == text:
        return as_typed
    swapped = {typed for typed, meant in zip(text, as_meant, strict=True) if typed != meant}
    return min(as_typed, _cost_with_marks(as_meant) + HOMOGLYPH * len(swapped))


def cost_as_ornament(text: str) -> float:
    """The cost of a text whose characters outside ASCII are no language: an emoticon, a rule, a list."""
    drawn = _DRAWABLE.findall(text)
    kinds = len(set(drawn))
    each_afresh = len(drawn) * BY_LOT
    from_a_palette = kinds * BY_LOT + len(drawn) * math.log(kinds or 1)
    joints = JOINT * len(_JOINTS.findall(text))
    rest = cost(_DRAWABLE.sub(GAP, text))
    return ORNAMENT + min(each_afresh, from_a_palette) + joints + rest


def cost_as_repair(text: str, original: str) -> float:
    brought_in = set(unicodedata.normalize("NFC", text)) - set(original)
    return _cost_with_marks(text) + STRANGE_LETTERS * any(map(is_strange, brought_in))


def reads_as_text(text: str) -> bool:
    """Whether the characters outside ASCII are more like language than like an ornament."""
    return cost_as_sound(text) <= cost_as_ornament(text)


def _cost_with_marks(text: str) -> float:
    """Any word may be followed by a quote, a ™ or a footnote, and any formula may have a β."""
    bare, symbols = _GREEK_SYMBOL.subn(GAP, _TRAILING_MARKS.sub("", text))
    allowances = TRAILING_MARK * (len(text) - len(bare)) + GREEK_SYMBOL * symbols
    if not allowances:
        return cost(text)
    return min(cost(text), cost(bare) + allowances)


def is_strange(character: str) -> bool:
    if character > "\uffff" or _LIGATURE.match(character):
        return False
    category = unicodedata.category(character)
    is_unassigned_or_private = category in ("Cn", "Co")
    is_modifier = "\u02b0" <= character <= "\u02ff"
    if character in CONTROLS or is_unassigned_or_private or is_modifier:
        return True
    is_letter = category[0] in "LM" and character not in "µºª\ufe0f"
    return is_letter and model().class_of(character) not in SCRIPT_OF
