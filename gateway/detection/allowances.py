"""The price of a charset's reading, with allowances for what the model's tidy training text lacks.

>>> price("▄▀ ▄▀ ▄▀", b"") < model().price("▄▀ ▄▀ ▄▀")
True

The model takes a drawing, a row of no-break spaces or a fixed-width record for very bad prose, so that
any charset which makes letters of the same bytes would win. Each allowance rewrites the text as its
reader sees it, and charges for that. Costs are in nats. `docs/model.md` says how they were measured.
"""

import re

from ..charsets.ascii import first_high
from ..model.alphabet import GAP, UNITS
from ..model.prices import model

#: What no-break spaces that serve as layout cost, however many. At 9, a table cell with one reads as
#: IBM866's а.
BLANKS = 7
#: What each costs that was pasted into a cell with its text. It is DOS's á too, with which many a Czech
#: name ends. At 7, a sixth of such names are misread when alone, against a sixteenth without the allowance.
TRAILING_BLANK = 9
#: What ideographic spaces cost, however many, as in source code that was indented with an input method.
WIDE_BLANKS = 5
#: What it costs that a text has a drawing, and the same where it has a terminal's control sequences.
#: At 6 for the first, more short words are read as boxes. At 4 for the second, more rows of art are misread.
DRAWING = 10
DRAWING_ON_A_SCREEN = 2
#: What a stroke costs, which is a run of one symbol: about the logarithm of how many there are like it.
#: Corners and junctions cost more, since the model already knows those that meet.
PALETTE = {
    **dict.fromkeys(map(chr, range(0x2500, 0x256D)), 7),
    **dict.fromkeys([*map(chr, range(0x256D, 0x2600)), *"★☆⊙·∙‧．ˍ＿￣﹏～＼／｜︵︶"], 4),
    **dict.fromkeys([*map(chr, range(0x2580, 0x25A1)), *"─│═║━┃"], 2),
}
#: What Cyrillic letters cost that stand in a Latin word for the letters that they look like.
WRONG_KEYBOARD = 18
#: What it costs that a table has an unusual separator, chosen since its data never holds one. At 4, cp850's
#: `3ºB 4ºA` reads as a table. At 8, rows of numbers do not.
ODD_SEPARATOR = 6
#: What an instrument's symbol costs, as in `γ-GT`, `10kΩ` or `5㎎ ↑`. μ is priced as the micro sign.
LAB_SYMBOL = 6
#: What the model charges too little for each sign of a wrong charset. From 4 to 8 give the same results.
MISFIT = 6

_HIGH_LETTER = "À-ÖØ-öø-žΆ-\u06ff"
_LETTER = f"A-Za-z{_HIGH_LETTER}"
_BLANKS = re.compile(f"\xa0(?:[\xa0 ]*\xa0|(?<![{_LETTER}].)(?![{_LETTER}]))")
_TRAILING_BLANK = re.compile('\xa0(?<=[A-Za-z].)(?=[,;\t"\r\n])')
#: Millions, thousands, billions, or a rent for a week, a month or a year. It is priced as a sum.
_AMOUNT = re.compile(f"(?<![{_LETTER}])([£€])(?:[mMkK]|[bm]n|p(?:w|cm|a))(?![{_LETTER}]| [0-9])")
# A digit beside an ASCII letter costs the same in every reading. Starting at the digit is quickest.
_GLUED = re.compile(f"[0-9](?:(?P<before>(?=[{_HIGH_LETTER}][{_LETTER}]))|(?<=[{_LETTER}][{_HIGH_LETTER}].))")
_SYMBOL = f"[{''.join(PALETTE)}]"
# One or two symbols that touch a letter are more likely letters themselves, misread.
_DRAWN = re.compile(f"{_SYMBOL}(?:{_SYMBOL}{{2,}}|(?<![{_LETTER}].){_SYMBOL}?(?![{_LETTER}]))")
_STROKE = re.compile(r"(\S)\1*")
_LOOK_ALIKES = "аеорсухАВЕКМНОРСТХ"
_AS_LATIN = str.maketrans(_LOOK_ALIKES, "aeopcyxABEKMHOPCTX")
_BESIDE_LATIN = re.compile(f"[{_LOOK_ALIKES}](?<=[A-Za-z].)[{_LOOK_ALIKES}]*+(?![а-яА-Я])")
_LAB_SYMBOL = re.compile(
    rf"""
    [αβγΩμ℃Ⅰ-Ⅴ↑↓㎍-㏄]
    (?: (?<= [αβγ] ) (?<! [{_LETTER}] . ) (?= [12]? - [A-Z{GAP}] )  # the name of a test
      | (?<= [↑↓] )                                                 # a result's flag
      | (?<= [ \-A-Z] [Ⅰ-Ⅴ] ) (?! [a-z] )                           # a stage or a type
      | (?<= μ ) (?= [A-Za-z] ) | (?<= [0-9] [㎍-㎦㎷-㎿㏄] )        # a unit
      | (?<= [(\[] ℃ ) (?= [)\]] )                                  # a column's unit
      | (?<= [kM] Ω ) (?! [{_LETTER}] )                             # ohms, but not Big5's 72次 as 72Ω
    )
    """,
    re.VERBOSE,
)
#: A size such as 100х200, as it is typed on a Cyrillic keyboard. That is too usual to count as a wrong one.
_TIMES = re.compile("х(?<=[0-9].)(?=[0-9])")
_SEPARATOR = re.compile("[§¶¤¦¬þ]")
_FIELD = re.compile(
    rb"""
    ( [\x80-\xff] ) (?<! [\x80-\xff] . )    # a byte after ASCII
    [0-9A-Za-z] (?: (?! \1 ) . ){1,80}      # a field, longer than the second half of a character
    \1                                      # and the same byte again
    """,
    re.VERBOSE | re.DOTALL,
)
#: How many bytes are searched for a field, from the first outside ASCII.
_FIRST_ROWS = 256
_MISFIT = re.compile(
    r"""
    [\x80-\x9f\ue000-\uf8ff\ufffd”„¹³╔╚╒╘╠╞]
    (?: (?<! [”„¹³╔╚╒╘╠╞] )                             # an invalid or private character
      | (?<= [”„] ) (?= [A-Za-z] ) (?! [^“”]* [“”] )    # a quote that nothing closes, for DOS's ö and ä
      | (?<= [A-Za-z] [¹³] ) (?<! m³ ) (?= [a-z] )      # a raised digit inside a word, for Polish ą and ł
      | (?<= [╔╚╒╘╠╞] ) (?= ═++ (?! .* [─-╬] ) )        # a frame that nothing closes, for Russian ИНН and ФН
    )
    """,
    re.VERBOSE,
)


def misfit_cost(text: str) -> int:
    """What any charset but UTF-8 pays in addition. That has private characters by design, and damage."""
    return MISFIT * len(_MISFIT.findall(text))


def may_be_table(data: bytes) -> bool:
    """Whether some byte outside ASCII stands as a separator would, on both sides of a field."""
    start = first_high(data)
    return _FIELD.search(data, start, start + _FIRST_ROWS) is not None


def price(text: str, data: bytes, is_east_asian: bool = False) -> tuple[int, int]:
    """As `Model.price`, for a `text` that was read from `data` or from a sample of it."""
    cost = 0
    # DOS has its no-break space at FF, and runs of that, or of anything among NULs, are padding.
    if has_blanks := "\xa0" in text and b"\xa0" in data and b"\0" not in data[:-1]:
        text, count = _BLANKS.subn("", text)
        cost = BLANKS if count else 0
    text = _TIMES.sub("×", text)
    text = _GLUED.sub(lambda digit: f"{digit[0]} " if digit.lastgroup else f" {digit[0]}", text)

    best = _with_cost(text, cost)
    if drawn := _DRAWN.findall(text):
        to_begin = DRAWING_ON_A_SCREEN if b"\x1b[" in data else DRAWING
        to_draw = sum(map(PALETTE.__getitem__, _STROKE.findall(" ".join(drawn))))
        best = min(best, _with_cost(_DRAWN.sub(GAP, text), cost + to_begin + to_draw))
    if _BESIDE_LATIN.search(text):
        mended, count = _BESIDE_LATIN.subn(lambda found: found[0].translate(_AS_LATIN), text)
        best = min(best, _with_cost(mended, cost + count * WRONG_KEYBOARD))
    # In a Greek page, these have the bytes of the prefixes in Hebrew's ב-Google and לExcel.
    if is_east_asian and (symbols := _LAB_SYMBOL.findall(text)):
        mended = _LAB_SYMBOL.sub(lambda found: "µ" if found[0] == "μ" else GAP, text)
        best = min(best, _with_cost(mended, cost + LAB_SYMBOL * (len(symbols) - symbols.count("μ"))))
    if is_east_asian and "\u3000" in text:
        best = min(best, _with_cost(text.replace("\u3000", " "), cost + WIDE_BLANKS))
    if has_blanks and _TRAILING_BLANK.search(text):
        mended, count = _TRAILING_BLANK.subn("", text)
        best = min(best, _with_cost(mended, cost + count * TRAILING_BLANK))
    if ("£" in text or "€" in text) and _AMOUNT.search(text):
        best = min(best, _with_cost(_AMOUNT.sub(r"\g<1>1", text), cost))
    if _SEPARATOR.search(text) and may_be_table(data):
        best = min(best, _with_cost(_SEPARATOR.sub("|", text), cost + ODD_SEPARATOR))
    return best


def _with_cost(text: str, cost: int) -> tuple[int, int]:
    shared, lanes = model().price(text)
    return shared + cost * UNITS, lanes
