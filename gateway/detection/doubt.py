"""Oddities: cheap hints that a text is not in the charset in which it is being read.

The model takes microseconds for each byte, and a settled stream has nanoseconds. So the stream is
searched at C speed for things that sound text seldom has, and the model is asked only about those.

| Oddity                                             | Typical cause                        |
|--------------------------------------------------|--------------------------------------|
| A record that starts as valid UTF-8              | A second sender, or a newer program  |
| A small letter and then capitals, as in пРИВЕТ   | KOI8-R read as windows-1251          |
| A word in capitals, in a stream that has few     | The same, for a text in small letters|
| Three rare characters close together             | EUC-KR or Big5 read as GBK           |
| Another script after an ASCII letter, as in cafй | windows-1252 read as windows-1251    |

Every oddity ends at a byte that the content alone fixes, so no split of the input can move it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from ..charsets import Charset, MultiByte, SingleByte
from ..charsets.ascii import HIGH_BYTES
from ..model.prices import model
from .priors import BY_NAME, own_languages
from .records import RECORD_ENDS

#: The characters of a language that are not rare.
COMMONEST = 3000
VERY_COMMON = 1500
EVERYDAY_SYLLABLES = 300
#: The most bytes, or characters, before its last that an oddity depends on.
ODDITY_REACH = 7

#: The offset of an oddity's last byte or character, which is the one in doubt, and what it is made of.
Oddity = tuple[int, bytes | str]
#: Once the model has cleared an oddity, one that is made of the same raises no more doubt.
Cleared = Collection[bytes | str]

# A record that could be UTF-8. The search runs over a copy of the bytes' shapes, since a regex is several
# times faster on single bytes than on classes: LF for a record end, `a` for the rest of ASCII, `c` for a
# continuation, and for a first byte the size of its character.
_SHAPES = (
    bytes(0x0A if byte in RECORD_ENDS else ord("a") for byte in range(0x80))
    + b"c" * 64  # 80 to BF
    + b"--" + b"2" * 30  # C0 to DF
    + b"3" * 16  # E0 to EF
    + b"4" * 5 + b"-" * 11  # F0 to FF
)  # fmt: skip
#: With the ASCII after it, but not so much that a hold would overflow.
_CHARACTER = rb"(?: 2c | 3cc | 4ccc ) a{0,600}+"
_STARTS_AS_UTF8 = re.compile(
    rb"""
    \n a*+ (?=[234] (?![^c]))
    (?P<text>
        (?>(?:%(character)s){0,5})                # up to five characters, and then
        (?: [a\n]                                 # the record's end,
          | %(character)s                         # a sixth, whatever follows it,
          | (?P<unfinished> (?:2|3c?|4c?c?)? \Z ) )  # or the end of what has arrived
    )
    """
    % {b"character": _CHARACTER},
    re.VERBOSE,
)


def find_utf8_record(data: bytes, at_record_start: bool) -> tuple[int, bool]:
    """Where the first record that starts as UTF-8 leaves ASCII, or else the length of `data`.

    The second value is false if `data` ends too early to tell.
    """
    shapes = (b"\n" if at_record_start else b"a") + data.translate(_SHAPES)
    match = _STARTS_AS_UTF8.search(shapes)
    if match is None:
        return len(data), True
    return match.start("text") - 1, match["unfinished"] is None


# Letter case, in a copy that has `a` for an ASCII letter, `C` for another capital and `s` for other letters.
_ASCII_CASES = bytes(ord("a" if chr(byte).isalpha() else " ") for byte in range(0x80))
UNTRUSTED = b"?"
CAPITAL = ord("C")
CAPITALS_IN_A_ROW = 5
_AFTER_A_LETTER = rb"""
    (?<=[sa]C) (?: (?<=aC) (?P<glued>)          # a capital after an ASCII letter
                 | (?=(?P<odd>[^s]))            # a capital after a small letter
                 | (?=(?P<joined>s)) )          # the same, where it may only start a joined word
"""
_ODD_CASE = re.compile(rb"C (?: %s | C (?<!CCC) (?=(?P<capitals>CCC)) )" % _AFTER_A_LETTER, re.VERBOSE)
_ODD_CASE_AMONG_CAPITALS = re.compile(rb"C" + _AFTER_A_LETTER, re.VERBOSE)


@lru_cache(maxsize=256)
def case_table(charset: SingleByte, trusted: bytes) -> bytes:
    """A table for `bytes.translate` that gives each byte's letter case, or UNTRUSTED."""
    table = bytearray(_ASCII_CASES + UNTRUSTED * 128)
    for byte in trusted:
        character = charset.table[byte]
        if character.isupper():
            table[byte] = CAPITAL
        elif unicodedata.category(character)[0] in "LM":
            table[byte] = ord("s")
        elif character != "\ufffd":
            table[byte] = ord(" ")
    return bytes(table)


def find_odd_case(data: bytes, cases: bytes, capitals_are_usual: bool, cleared: Cleared) -> Iterator[Oddity]:
    """`cases` is `data` through a `case_table`."""
    pattern = _ODD_CASE_AMONG_CAPITALS if capitals_are_usual else _ODD_CASE
    for match in pattern.finditer(cases) if CAPITAL in cases else ():
        start, end = match.span(match.lastindex or 0)
        if match.lastgroup == "glued":
            key = data[end - 2 : end - 1]
        elif match.lastgroup == "joined":
            key = data[start - 1 : start]  # Joined words are common, so one false alarm clears a capital.
        else:
            key = data[end - (CAPITALS_IN_A_ROW if match.lastgroup == "capitals" else 3) : end]
        if key not in cleared:
            yield end - 1, key


def find_glued(data: bytes, cases: bytes, cleared: Cleared) -> Iterator[Oddity]:
    """Small letters that follow an ASCII letter. A false alarm clears that one, such as the s of `%sфайл`."""
    # There is seldom one, and a search from the end shows that in two thirds of the time.
    at, end = 0, cases.rfind(b"as") + 2
    while at := cases.find(b"as", at, end) + 1:
        if (key := data[at - 1 : at]) not in cleared:
            yield at, key


def _by_frequency(language: str) -> str:
    """The letters of a language that are East Asian, the commonest first."""
    costs = model().letter_costs(language)
    return "".join(sorted((each for each in costs if each >= "\u3040"), key=lambda each: (costs[each], each)))


@lru_cache(maxsize=32)
def rare_pattern(charset: Charset, languages: frozenset[str]) -> re.Pattern[str]:
    """Matches up to the first of three characters, at most two apart, that are rare in `languages`.

    One is enough after a small ASCII letter, as in the `M騙ico` that Shift_JIS makes of `México`.
    """
    # Korean read as GBK is all fairly common hanzi, so those that its everyday syllables give count as rare.
    misread_korean = set(charset.decode(BY_NAME["EUC-KR"].encode(_by_frequency("ko")[:EVERYDAY_SYLLABLES])))
    common: set[str] = set()
    for language in languages:
        letters = _by_frequency(language)
        common.update(letters[:VERY_COMMON])
        common.update(set(letters[:COMMONEST]) - misread_korean)
    # Below U+3040 and in the full-width forms are alphabets and punctuation, which any text may have.
    usual = "\0-\u303f\uff00-\uff60" + "".join(sorted(common))
    gap = f"[^{RECORD_ENDS.decode()}a-z]{{0,2}}?"
    # To skip the usual characters takes half as long as to search for a rare one.
    return re.compile(f"(?:[{usual}]*+.)+?(?:(?<=[a-z].)|(?={gap}[^{usual}]{gap}([^{usual}])))")


@lru_cache(maxsize=32)
def unjudged_pattern(judged: frozenset[str]) -> re.Pattern[str]:
    """Like `rare_pattern`, where any one character is rare that is neither ASCII nor among `judged`."""
    return re.compile(f"[\0-\x7f{''.join(judged)}]*+(.)")


def find_rare_runs(text: str, pattern: re.Pattern[str], cleared: Cleared) -> Iterator[Oddity]:
    at = 0
    while match := pattern.match(text, at):
        at = match.end()
        end = max(at, match.end(1))
        key = text[at - 1 : end]
        if key not in cleared:
            yield end - 1, key


@cache
def is_latin(charset: Charset) -> bool:
    if not isinstance(charset, SingleByte):
        return False
    letters = [character for character in charset.table[128:] if character.isalpha()]
    return 2 * sum(letter < "\u0250" for letter in letters) > len(letters)


_ACCENTS_IN_A_ROW = re.compile(rb"[\x80-\xff]{4}")
_INSIDE_AN_ASCII_WORD = re.compile(rb"[\xc0-\xff](?<=[a-z].)[a-z]")


def looks_misread(data: bytes, charset: Charset) -> bool:
    """Whether some records, which are valid in `charset`, have any oddity."""
    if isinstance(charset, MultiByte) and (languages := own_languages(charset)):
        main_language = min(languages, key=languages.__getitem__)
        return rare_pattern(charset, frozenset([main_language])).match(charset.decode(data)) is not None
    if not isinstance(charset, SingleByte):
        return False
    if is_latin(charset):
        return _ACCENTS_IN_A_ROW.search(data) is not None
    cases = data.translate(case_table(charset, HIGH_BYTES))
    has_odd_case = any(match.lastgroup in ("odd", "capitals") for match in _ODD_CASE.finditer(cases))
    return has_odd_case or _INSIDE_AN_ASCII_WORD.search(data) is not None
