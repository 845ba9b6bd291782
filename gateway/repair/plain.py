"""Regexes for lines that repair can pass over without asking the model.

    re.match(plain_line(PAGES), "un café\\n")    # a match
    re.match(plain_line(PAGES), "cafÃ©\\n")      # None

The model takes microseconds a character, and repair has some 40 ns a byte. So it is shown only lines
that break a habit which nearly all sound text keeps. Breaking one changes nothing by itself: this is
no verdict, and a mistake here costs either time or a missed repair.

A plain line takes its letters from the alphabet of one language, and has capitals, symbols and a few
special letters only where they belong.
"""

from collections.abc import Collection
from string import ascii_letters, ascii_lowercase

from ..charsets import UTF_8, MultiByte, SingleByte
from ..detection.doubt import is_latin
from ..model.alphabet import LATIN, SCRIPT_OF
from ..model.prices import model
from .misread_utf8 import sequences
from .misreading import CONTROLS, LOST, Pair, foreign_to, high_bytes, is_windows, one_of

#: A letter is of a language's alphabet if it costs less than this there, in nats.
ALPHABET_LIMIT = 10.5

_LF = "\n"
_END = r"(?:\n|\Z)"
_NOT_LETTERS = [each for each in map(chr, range(128)) if not each.isalpha() and each != _LF]
# Marks that may touch a word: at its start, at its end, or on both sides.
_OPENING = "«»„“”‘¿¡£€§µ"
_CLOSING = "«»“”‘…®™°²³ºª،؛؟"
_JOINING = "’–—\xa0·´\xad\u200c\u200e\u200f׳״־ฯ"
_CONSONANT = "[БВГДЖЗКЛМНПРСТФХЦЧШЩ]"
# Letters that mojibake is full of, each with a condition that holds after it in nearly all sound text.
_PLACES = {
    "â": r"(?=[^?])(?![^\x00-\x7f\u0300-\u0323çşţ])",
    "þ": "(?=[aeiouyáéíóúýæöjrv])",
    "йЙ": f"(?<!{_CONSONANT}.)(?<!{_CONSONANT.lower()}.)",
    "ъЪ": r"(?=\w)",
    "ςךםןףץة": r"(?![^\W\d])",
    "ัิีึืุู็": "(?<=[ก-ฮ].)",
    "่้๊๋์": "(?<=[ก-ฮัิีึืุู].)",
    "เแโใไ": "(?=[ก-ฮ])",
}


def plain_line(pages: Collection[SingleByte]) -> str:
    """Matches a plain line with its line feed, where misreadings as `pages` are looked for."""
    suspect = {character for page in pages for character in high_bytes(page)}
    letters = {character for character in suspect if model().class_of(character) in SCRIPT_OF}
    return f"(?={_one_alphabet(letters)}){_usual_places(pages, suspect, letters)}{_END}"


def line_beyond(pair: Pair) -> str:
    """Matches a line, with its line feed, that `pair` would not change or plainly does not fit."""
    actual, page = pair
    if not isinstance(page, SingleByte):
        return rf"[\x00-\x09\x0b-\x7f]*+{_END}"
    own = high_bytes(page)
    if actual is UTF_8:
        rest = one_of([*own, "\n"], negated=True)
        stray = f"{rest}*+(?>(?:(?:{sequences(page).pattern}){rest}*+)*)[^\\n]"
        return f"(?:{rest}*+|{stray}.*+){_END}"
    changed = [c for c, byte in own.items() if actual.decode(bytes([byte])) != c]
    nothing_would_change = f"{one_of([*changed, _LF], negated=True)}*+{_END}"
    has_a_foreign_character = f".*?{foreign_to(page).pattern}.*+{_END}"
    choices = [nothing_would_change, has_a_foreign_character]
    if is_latin(page) and not (isinstance(actual, SingleByte) and is_latin(actual)):
        # A plain line with an accent inside an ASCII word is Latin text, not another script misread.
        accented = one_of(filter(str.islower, own))
        choices.append(f"(?=.*?{accented}(?:(?<=[A-Za-z].)|[a-z]{{2}})){plain_line([page])}")
    if isinstance(actual, MultiByte):
        # A byte that starts a character, with nothing that could end one after it. A lost byte, or
        # the start of a three-byte character in EUC-JP, ends the search.
        lead = one_of(c for c, byte in own.items() if actual.decode(bytes([byte])) == LOST and byte != 0x8F)
        single = one_of([LOST, "?", "\n", page.table[0x8F]], negated=True)
        pairs = f"(?>(?:(?!{lead}){single}|{lead}[^\\x00-/])*)"
        choices.append(f"{pairs}{lead}(?=[\\x00-/]).*+{_END}")
    return "|".join(choices)


def _one_alphabet(letters: set[str]) -> str:
    """Matches a line whose `letters` all belong to the alphabet of one language."""
    alphabets = []
    for lane in range(len(model().languages)):
        usual = model().alphabet(lane, ALPHABET_LIMIT)
        alphabets.append(frozenset(letter for letter in letters if letter.lower()[0] in usual))
    widest = [a for a in dict.fromkeys(alphabets) if a and not any(a < other for other in alphabets)]
    choices = (f"{one_of(a)}{one_of([*letters - a, _LF], negated=True)}*+{_END}" for a in widest)
    return f"{one_of([*letters, _LF], negated=True)}*+(?:{_END}|{'|'.join(choices)})"


def _usual_places(pages: Collection[SingleByte], suspect: set[str], letters: set[str]) -> str:
    """Matches as much of a line as has its `suspect` characters only where sound text has them."""
    latin = {letter for letter in letters if SCRIPT_OF[model().class_of(letter)] == LATIN}
    other = letters - latin
    small = {letter for letter in letters if not letter.isupper()}
    ordinary = letters - set("".join(_PLACES))
    symbols = suspect - letters - set(CONTROLS)
    odd_symbol = one_of(symbols - set(_OPENING + _CLOSING + _JOINING))
    letter = one_of([*letters, *ascii_letters])
    after_small = f"(?<!{one_of([*small, *ascii_lowercase])}{one_of(letters - small)})"
    two_symbols = one_of(symbols - {"\xa0"}) + one_of(symbols)
    continuations = {c for page in pages for c, byte in high_bytes(page).items() if byte < 0xC0}
    leads = {c for page in pages for c, byte in high_bytes(page).items() if 0xC2 <= byte <= 0xF3}
    drawn = symbols - {c for page in pages if is_windows(page) for c in high_bytes(page)}

    # A word of another script runs on, with what lies between such words, and touches an ASCII
    # letter only if it is too long to be a few misread accents.
    start = f"(?:(?<![A-Za-z].)|(?={one_of(other)}{{3}}))"
    run = f"{one_of([*other & small & ordinary, *_NOT_LETTERS])}*+"
    run += f"(?![A-Za-z](?<={one_of(other)}.)(?<!{one_of(other)}{{4}}.))"
    # A capital with a symbol after it is how most misread UTF-8 looks. In `ZMÄšNA` and `Èšara` that is š.
    capital = f"{after_small}(?!{one_of([*symbols, 'š'])})(?<![ÂÃÅÐ](?=[ ?]))(?<!Г(?=[Ёёіїєјљњ]))"
    tokens = [
        # A few small accented letters, with no row of symbols after them.
        f"{one_of(latin & small & ordinary)}{{1,4}}+(?!{one_of(latin)}|[–—°]{one_of(latin)}|{two_symbols})",
        # Small letters of another script.
        f"{one_of(other & small & ordinary)}{start}{run}",
        # An accented capital.
        f"{one_of(latin - small)}{capital}(?!{one_of(latin)}{{3}})",
        # A capital of another script, and the small letters after it.
        f"{one_of(other & ordinary - small)}(?<![A-Za-z].){capital}(?<!{_CONSONANT}{{4}}){run}",
        # The letters that have places of their own.
        *(
            one_of(group) + place + after_small + (run if set(group) <= other else "")
            for group, place in _PLACES.items()
        ),
        # Marks that may touch a word.
        f"{one_of(_JOINING)}(?!{odd_symbol}|[°¢£]{one_of(suspect)})",
        f"{one_of(_OPENING)}(?<!{letter}.)(?!{odd_symbol})",
        f"{one_of(_CLOSING)}(?!{letter}|{odd_symbol})",
        # A combining accent on a letter.
        f"[\u0300-\u0323](?<={letter}.)(?!{one_of(symbols)}|{one_of(latin)})",
        # Degrees of temperature.
        f"°(?<!{letter}.)(?=[CFС])",
        # Any symbol by itself.
        f"{one_of(symbols)}(?<!{letter}.)(?!{letter}|{one_of(suspect)})",
        # Box drawing and mathematics, unless two of them make a UTF-8 sequence.
        f"{one_of(drawn)}(?<!{one_of(letters)}.)(?!(?<={one_of(leads)}){one_of(continuations)})",
    ]
    free = one_of([*suspect, LOST, "\n"], negated=True)
    return f"{free}*+(?>(?:(?:{'|'.join(tokens)}){free}*+)*)"
