"""Takes misread text back to its bytes and reads them again. Whether that is wise is decided elsewhere.

pieces = original_bytes("ÄÏ²ý", WESTERN)          # [b"\\xc4\\xcf\\xb2\\xfd"]
read_again(pieces, lookup("gbk"), truncated=False)  # ("南昌", 0)
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..charsets import CONTINUATIONS, UTF_8, Charset, Faults, SingleByte, lookup
from ..charsets.ascii import first_high
from ..charsets.search import ranges

#: What a decoder leaves in place of a byte that its charset lacks. Some leave `?` instead.
LOST = "\ufffd"
#: ISO 8859 reads 80-9F as these controls, and its labels are taken to mean Windows code pages.
CONTROLS = "".join(map(chr, range(0x80, 0xA0)))

#: Takes the place of a lost byte. In every double-byte charset it starts a character, and can end one.
STAND_IN = b"\xe0"
_QUESTION_MARK = re.compile(rb"\?")


def single_byte(label: str) -> SingleByte:
    page = lookup(label)
    assert isinstance(page, SingleByte)
    return page


#: The page behind most misreadings, since it is the default of so much software.
WESTERN = single_byte("windows-1252")
#: For `str.translate`: what that page has where ISO 8859-1 has controls.
CONTROLS_AS_WESTERN = {ord(control): WESTERN.table[ord(control)] for control in CONTROLS}


class Pair(NamedTuple):
    actual: Charset
    misread: Charset

    def __str__(self) -> str:
        return f"{self.actual.name}:{self.misread.name}"


class Repair(NamedTuple):
    text: str
    #: Of several misreadings, the one that happened last, and so was undone first.
    pair: Pair
    #: What is left over at the end of a line that was cut: the start of a misread character.
    unfinished: str = ""


def one_of(characters: Iterable[str], negated: bool = False) -> str:
    """A character class for a regex."""
    members = ranges(set(characters))
    return f"[{'^' * negated}{members}]" if members else r"[^\s\S]"


def is_windows(page: SingleByte) -> bool:
    return page.name.startswith("windows")


@cache
def high_bytes(page: SingleByte) -> dict[str, int]:
    """The byte behind each character outside ASCII that a misreading as `page` can leave."""
    # Mac Arabic has ASCII's punctuation a second time among its high bytes.
    own = {each: byte for byte, each in enumerate(page.table) if each != LOST and not each.isascii()}
    return {control: ord(control) for control in CONTROLS if is_windows(page)} | own


@cache
def foreign_to(page: SingleByte) -> re.Pattern[str]:
    """Matches a character that no misreading as `page` leaves."""
    return re.compile(one_of([*page.table, *high_bytes(page), LOST], negated=True))


@cache
def _to_latin1(page: SingleByte) -> dict[int, int]:
    return {ord(character): byte for character, byte in high_bytes(page).items()}


def original_bytes(text: str, misread: Charset) -> list[bytes] | None:
    """The bytes that were read as `text`, in pieces with a lost byte between. None if there are none."""
    if isinstance(misread, SingleByte):
        if foreign_to(misread).search(text):
            return None
        return [piece.encode("latin-1") for piece in text.translate(_to_latin1(misread)).split(LOST)]
    faults = Faults()
    pieces = [misread.encoder(faults).encode(piece, final=True) for piece in text.split(LOST)]
    return None if faults.unencodable else pieces


def read_again(pieces: list[bytes], actual: Charset, truncated: bool) -> tuple[str, int] | None:
    """The text, with U+FFFD for each character that lost a byte, or None if the bytes do not fit.

    If they are `truncated`, the number says how many at the end are only the start of a character.
    """
    data = STAND_IN.join(pieces)
    first = first_high(data)
    places = _places_of_loss(pieces, data, actual)
    faults = Faults()
    parts = []
    at = 0
    for place, next_place in pairwise([*places, len(data)]):
        if place < at:
            continue  # it is in the character that was just passed
        text, used = actual.scan(data[at:place], False, faults, 0)
        parts.append(text)
        at += used
        end = _end_of_damaged(actual, data, at, place)
        starts_with_question_mark = at == place and data[at] == ord("?")
        if starts_with_question_mark and _is_question(actual, data[at:next_place], end - at, truncated):
            parts.append("?")
            at += 1
        else:
            # The ASCII that begins a line never changes.
            parts.append("?" if place < first else LOST)
            at = end
    text, used = actual.scan(data[at:], not truncated, faults, 0)
    if faults.invalid:
        return None
    return "".join(parts) + text, len(data) - at - used


def _places_of_loss(pieces: list[bytes], data: bytes, actual: Charset) -> list[int]:
    """Where `data` has a stand-in, or a `?` that may have taken the place of part of a character."""
    places = [end - 1 for end in accumulate(len(piece) + 1 for piece in pieces[:-1])]
    if not isinstance(actual, SingleByte):
        marks = _QUESTION_MARK.finditer(data, max(first_high(data) - 1, 0))
        places.extend(mark.start() for mark in marks)
    return sorted(places)


def _is_question(charset: Charset, data: bytes, damaged: int, truncated: bool) -> bool:
    """Whether the `?` that begins `data` is itself, and not the start of a character of `damaged` bytes."""
    if not fits(charset, data[damaged:], truncated):
        return True
    # Shift_JIS reads many a second byte as a half-width kana, but those do not come singly.
    lone_kana_follows = _is_kana(charset, data[1:2]) and not _is_kana(charset, data[2:3])
    return fits(charset, data, truncated) and not lone_kana_follows


def _is_kana(charset: Charset, byte: bytes) -> bool:
    return not byte.isascii() and fits(charset, byte, truncated=False)


def fits(charset: Charset, data: bytes, truncated: bool) -> bool:
    """Whether `data` is valid in `charset`."""
    return not charset.count_faults(data, truncated)


def _end_of_damaged(charset: Charset, data: bytes, start: int, lost: int) -> int:
    """Where the character ends that begins at `start` and lacks the byte at `lost`."""
    end = lost + 1
    rest = data[end : end + 3]
    if charset is UTF_8:
        return end + len(rest) - len(rest.lstrip(CONTINUATIONS))
    character = data[start:lost] + STAND_IN
    for byte in rest:
        if charset.scan(character, False, Faults(), 0)[1]:
            break
        character += bytes([byte])
        end += 1
    # ASCII that cannot end a character is one of its own.
    text = charset.decode(character)
    return max(end - (len(text) - 1), lost + 1)
