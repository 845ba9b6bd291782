"""Picks the few hundred bytes of an input that can tell ASCII-compatible charsets apart.

>>> sample(b"door 3 of 12: T\\xfcr offen")
Sample(evidence=b'\\x1f2: T\\xfcr \\x1f', hints=['door', 'of', 'offen'])
"""

import codecs
import re
from typing import NamedTuple

from ..charsets.ascii import ASCII_BYTES, LOWEST_TRAIL, first_high
from ..model.alphabet import GAP
from ..model.prices import PIECE

#: How far the search for evidence goes beyond the first byte outside ASCII.
MAX_SEARCH = 1 << 19

_GAP = GAP.encode()
_NOT_LETTERS = bytes(range(0x40))
#: An input of this size is used whole.
_SHORT = 200
#: Of a longer one, so many places with high bytes are taken, unless fewer hold enough high bytes.
_WINDOWS = 10
_ENOUGH_HIGH_BYTES = 96
#: The most that is taken at each, from its first high byte.
_WINDOW = 48
#: And then places for so many of the byte values that those lack.
_RARITIES = 14
_HINT_WORDS = 8

_EVIDENCE = re.compile(
    rb"""
    (
      [^A-Za-z\x80-\xff]{0,3}+        # the three characters on which the word's shape depends
      (?:
        [A-Za-z]{0,24}+ [\x80-\xff]++
        [0-@\[-`{-~]?+                # this may be the second half of a character
        [A-Za-z]{0,24}+
        [^A-Za-z\x80-\xff]{0,3}+      # the three characters whose shape depends on the word
      )+
    )
    """,
    re.VERBOSE,
)
#: A repeated character of one or two bytes, which drawings are full of and prose seldom has.
STROKE = re.compile(
    rb"""
    ( [\x80-\xff] )
    (?: (?<! [A-Za-z\x80-\xff] . ) ( [@-\xff]?? ) \1 \2  # twice, where a word would begin
      | ( [@-\xff]?? ) \1 \3 \1 \3 )                     # or three times anywhere
    """,
    re.VERBOSE,
)
# ECMA-48 §5.4. The m that ends a colour is no part of the next word.
_CONTROL_SEQUENCE = re.compile(rb"\x1b\[[0-?]{0,32}+[@-~]")
# How long a run is says nothing, but the model would charge for every letter of 啊啊啊啊啊啊 or ААААААААА.
# This matches all but the end of one. It takes two bytes at a time, and so cuts no character in half.
_MOST_OF_A_RUN = re.compile(rb"([\x80-\xff][@-\xff])(?=\1{2})")
_ASCII_WORD = re.compile("[a-z]{1,24}")
# A piece may start at a byte that is never inside a character.
_SAFE_START = re.compile(rb"[^%c-\xff]" % LOWEST_TRAIL)
_WHOLE_WORDS = re.compile(b".*" + _SAFE_START.pattern, re.DOTALL)


class Sample(NamedTuple):
    #: The words that hold bytes outside ASCII, with GAP between pieces. A GAP may cut a character short.
    evidence: bytes
    #: Some of the other words, which hint at the language.
    hints: list[str]


def sample(data: bytes) -> Sample:
    excerpt = data if len(data) <= _SHORT else _excerpt(data)
    # One piece may run on over several rows, so repeated rows go first.
    excerpt = b"\n".join(_without_repeats(excerpt.split(b"\n")))
    # Splitting on a group gives ASCII and evidence in turn, with ASCII, perhaps empty, at both ends.
    parts = _EVIDENCE.split(_MOST_OF_A_RUN.sub(b"", _CONTROL_SEQUENCE.sub(b"", excerpt)))
    evidence = _GAP.join(_without_repeats(parts[1::2]))
    if parts[0]:
        evidence = _GAP + evidence
    if len(evidence) >= PIECE or parts[-1]:
        evidence = evidence[: PIECE - 1] + _GAP
    rest = b" ".join(parts[::2]).lower().decode("latin-1")
    return Sample(evidence, _ASCII_WORD.findall(rest)[:_HINT_WORDS])


def _without_repeats(pieces: list[bytes]) -> list[bytes]:
    """A table repeats a symbol or a name in each row, and that is one piece of evidence, not a hundred.

    The last piece stays last, because it may end inside a character.
    """
    if len(pieces) < 2:
        return pieces
    last = pieces[-1]
    by_words: dict[bytes, bytes] = {}
    for piece in pieces:
        by_words.setdefault(piece.translate(None, _NOT_LETTERS), piece)
    del by_words[last.translate(None, _NOT_LETTERS)]
    return [*by_words.values(), last]


def _excerpt(data: bytes) -> bytes:
    """The first places with high bytes, and then a place for each byte value that those lack."""
    start = max(0, first_high(data) - 64)
    searched = data[start : start + MAX_SEARCH]
    end = _window_end(searched, first_high(searched))
    excerpt = searched[:end]
    for _ in range(_WINDOWS - 1):
        at = end + first_high(searched[end:])
        if at >= len(searched) or len(excerpt.translate(None, ASCII_BYTES)) >= _ENOUGH_HIGH_BYTES:
            break
        window_end = _window_end(searched, at)
        excerpt += _GAP + searched[at - 32 : window_end] if at - 32 > end else searched[end:window_end]
        end = window_end
    if start + min(end, MAX_SEARCH) >= len(data):
        return excerpt
    return _with_rarities(excerpt, searched, end) + _GAP


def _window_end(data: bytes, start: int) -> int:
    """A window ends between words if it can. In a table, a word that it cut would stand for all the rows."""
    limit = start + _WINDOW
    whole_words = _WHOLE_WORDS.match(data, start, limit) if limit < len(data) else None
    return whole_words.end() if whole_words else limit


def _with_rarities(excerpt: bytes, data: bytes, start: int) -> bytes:
    """Sister charsets differ in a few bytes, and a long text may use one of them only once."""
    unseen = data[start:].translate(None, ASCII_BYTES + excerpt)
    # The lower values go first. They are punctuation, in which sisters differ more often than in letters.
    for byte in sorted(set(unseen[:4096]))[:_RARITIES]:
        at = data.index(byte, start)
        safe_start = _SAFE_START.search(data, max(start, at - 20), at)
        if safe_start and byte not in excerpt:
            excerpt += _GAP + data[safe_start.start() : at + 10]
    return excerpt


def could_be_utf8(data: bytes, truncated: bool) -> bool:
    """Whether at least half of the characters outside ASCII are sound as UTF-8."""
    text, _ = codecs.utf_8_decode(data, "replace", not truncated)
    fault_count = text.count("\ufffd")
    sound_count = len(text) - len(text.encode("ascii", "ignore")) - fault_count
    return fault_count <= sound_count
