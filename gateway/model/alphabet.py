"""How the model sees text, in training and in use: as words, and as a shape.

The words of `Tür 3: 21°C` are `tür` and `c`. Its shape has one class for each character, `Aaa 0. 00dA`,
and so carries what words leave out: letter case, changes of script, and where symbols stand.
"""

import re
from functools import cache

#: Costs are negative log probabilities, kept as whole numbers of these to a nat.
UNITS = 4
#: The cost of a letter that a language has never shown.
UNKNOWN_LETTER = 17 * UNITS
#: The longest n-grams, of letters and of classes.
LETTER_ORDER = 5
SHAPE_ORDER = 4
#: A longer run of letters is priced in pieces.
MAX_WORD = 24

#: Stands for ASCII text that was left out of a sample. It has a letter's shape and is no word.
GAP = "\x1f"

#: Stands for any language of the Latin alphabet that the model lacks. It is "undetermined" in ISO 639-2.
OTHER_LANGUAGE = "und"

LATIN = "a"
_MARKS = "\u0300-\u0323²³"
#: The modelled scripts, by the class of their lower-case or caseless letters.
SCRIPTS = {
    LATIN: "a-zß-öø-ž\u01a1\u01b0\u01ce-\u01dc\u0219\u021b\u1e00-\u1eff",
    "b": "\u0430-\u04ff",
    "g": "\u0390\u03ac-\u03ce",
    "h": "\u05b0-\u05bd\u05bf\u05c1\u05c2\u05d0-\u05f2",
    "r": "\u0621-\u0652\u0671-\u06d3",
    "t": "\u0e01-\u0e2e\u0e30-\u0e3a\u0e40-\u0e4e",
    "z": "\u3005\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe\u3400-\u9fff\uf900-\ufaff",
    "k": "\u3131-\u3163\uac00-\ud7a3",
    "j": "\uff66-\uff9f",
}
#: The class of combining marks and of the powers in m² and m³. They belong to a Latin word and have no shape.
MARK = "m"
#: The classes of what the model knows nothing more about: an unassigned or invalid character, a control,
#: a rare symbol, a letter of another script, and an emoji.
FAULT = "!"
CONTROL = "^"
RARE = "?"
OTHER_LETTER = "o"
PICTURE = "e"
UNCOMMON = FAULT + CONTROL + RARE + OTHER_LETTER + PICTURE
#: The script of each class of letter.
SCRIPT_OF = {name: name for name in SCRIPTS} | {"A": "a", "B": "b", "G": "g"}

#: A unit of measure with a sign outside ASCII. Its letters are no word of any language, so they cost
#: UNIT_COST, the choice of one unit among those that are usual.
UNIT = re.compile(
    r"""
    (?<! [^\W\d_] )   # it does not end a word
    (?: µ (?: m[²³] | [gLlmsSAFVWHJNTM] | mol | Sv | Gy | Pa | Ci | IU | kat | bar | rad | sec | Ah )
      | ° (?: [CFK] | Bx | dH )
      | [Øø] (?= [ ]? [0-9] )   # a diameter
    )
    (?! [^\W\d_²³] )  # and it does not start one
    """,
    re.VERBOSE,
)
#: At this cost `µL`, in all the pages that have it, is about as likely as Big5's 無 for the same bytes.
UNIT_COST = round(6.25 * UNITS)


@cache
def word_pattern() -> re.Pattern[str]:
    """Matches a word of lower-case text. Compiling its wide ranges takes too long to do on import."""
    scripts = SCRIPTS | {LATIN: SCRIPTS[LATIN] + _MARKS}
    return re.compile("|".join(f"[{letters}]{{1,{MAX_WORD}}}" for letters in scripts.values()))


def words(text: str) -> list[str]:
    # Alone among letters, İ has a lower case of two characters.
    return word_pattern().findall(text.replace("İ", "i").lower())


def shape_context(context: str, following: str) -> str:
    """`context`, marked by whether the class `following` goes on with its last word.

    The letter model has already priced where words end, so the shape model takes that as given.
    """
    script = SCRIPT_OF.get(context[-1])
    word_goes_on = script is not None and script == SCRIPT_OF.get(following)
    return ("+" if word_goes_on else "-") + context


def shorter_context(context: str) -> str:
    """A marked context without its first class. After the last class the mark goes too."""
    if len(context) <= 2:
        return ""
    return context[0] + context[2:]
