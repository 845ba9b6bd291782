"""Checks that stand inside a record, as the last thing before its end.

    STX 张三 5A ETX             a till, a lab instrument or an SMS centre
    @00MS张三5A* CR             a PLC, an alarm panel or a tracker

Text so often ends in two digits that no byte waits for these, and the proof is a streak of records that are
true to one recipe. Makers differ in what they cover and in the value that they start from. That moves a sum
or an XOR by the same amount in each record, so any such amount is a recipe too, and takes one record more.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..patterns import Cue, lazy
from .checks import SOME_CHECK, STX, is_in_prose
from .checksums import byte_checks, crcs, long_sums
from .window import MAX_FOLLOWED, Finding, Window

#: So many different checks in a row prove a recipe, if the first record is among them. Later it is one more.
_LONG, _SHORT, _WEAK = 1, 2, 3


class Shape(NamedTuple):
    #: These find a record's first byte and its end.
    start: re.Pattern[bytes] | Cue
    end: re.Pattern[bytes]
    #: The rule gives up after so many records with none of the usual checks, or at one of this size.
    patience: int = _WEAK
    longest: int = 1 << 10


#: It is looked for anywhere, and the others only in a stream that opens as `CHECKED_OPENING` says.
BLOCK = Shape(Cue(STX, rb"\x02"), lazy(rb"[\x03\x17]|(?=\x02)"), 8, MAX_FOLLOWED)
SHAPES = {
    "line": Shape(lazy(rb"[^\r\n]"), lazy(rb"[\r\n]|(?<=\*..)<")),
    "escape": Shape(lazy(rb"\x1b"), lazy(rb"\x1b\\"), 8),
    "syn": Shape(lazy(rb"\x16"), lazy(rb"\x17")),
}
CHECKED_OPENING = lazy(
    rb"""
      (?P<line> (?! [^\r\n<]*+ (?<![*0-?A-Fa-f]) [\r\n] )           # The first line may end in a check,
                (?: [!#$%@>]{1,2} [0-9A-Z]                          # and opens with a mark
                  | [0-9]{1,11} [A-Za-z\r] | [0-9]{12} | 99[012] ) ) # or a code. SIP2's status is 99.
    | (?P<escape> [\x05\x10\x18]{0,8} \x1bP )                       # A fiscal printer may be polled first.
    | (?P<syn> \x16 [0-9] )
    """,
    re.VERBOSE,
)
#: What opens a record, and may be left out of its check. Wialon's trackers put the type between two `#`.
_MARK = lazy(rb"\x1bP|#[A-Z]{1,2}#|[^0-9A-Za-z]?")
#: Some devices write each half of a byte with 30 added to it.
_FROM_HALVES = bytes.maketrans(b":;<=>?", b"ABCDEF")
_HEX = b"0123456789ABCDEF"


class Recipe(NamedTuple):
    #: How many different checks prove it.
    proof: int
    #: Whatever tells it from other recipes.
    steps: tuple[object, ...]
    is_usual: bool = True


def _recipes(record: bytes) -> Iterator[tuple[Recipe, int]]:
    """Each recipe that `record` is true to, with what has to differ for another record to count.

    A counter that stands twice in a record moves both places alike. So for a weak recipe, that is only the
    check's high half.
    """
    # A name that stands twice cancels itself in an XOR.
    if record[0] == STX and record[-2:] not in record[:-2]:
        for kind, value in enumerate(byte_checks(record[:-1]) + byte_checks(record[1:-1])):
            if value == record[-1]:
                yield Recipe(_WEAK, ("byte", kind)), value >> 4

    record = record.rstrip(b"\r\n").removesuffix(b"*")
    mark = _MARK.match(record)
    assert mark
    text, digits = record[:-2], record[-2:].upper().translate(_FROM_HALVES)
    if len(text) <= mark.end() or digits.strip(_HEX):
        return
    check = int(digits, 16)
    xor, total, negated = byte_checks(text)
    for kind, shift in enumerate((check ^ xor, check - total, check - negated)):
        yield Recipe(_WEAK, ("shifted", kind, shift % 256), is_usual=False), check >> 4
    # Italy's fiscal printers write the last two decimal digits of the sum.
    if digits == b"%02d" % (long_sums(text[mark.end() :])[0] % 100):
        yield Recipe(_WEAK, ("decimal",)), check >> 4
    for steps, value in _usual_checks(text, mark.end(), byte_checks):
        if value == check:
            yield Recipe(_SHORT, ("short", steps)), check

    text, digits = record[:-4], record[-4:].upper()
    if len(text) > mark.end() and not digits.strip(_HEX):
        check = int(digits, 16)
        # The sum of a short record is small, and so is a scale's reading.
        proof = _SHORT if digits.isdigit() and check < 0x100 else _LONG
        for steps, value in _usual_checks(text, mark.end(), lambda data: crcs(data) + long_sums(data)):
            if value == check:
                yield Recipe(proof, ("long", steps)), check


def _usual_checks(
    text: bytes, mark: int, checks: Callable[[bytes], tuple[int, ...]]
) -> Iterator[tuple[tuple[int, ...], int]]:
    """A check may leave out the `mark` bytes that open the text, and a `#` or a `*` that closes it."""
    for skipped in {0, mark}:
        for cut in {0, text.endswith((b"#", b"*"))}:
            for kind, value in enumerate(checks(text[skipped : len(text) - cut])):
                yield (bool(skipped), cut, kind), value


class Tails:
    """The rule for one direction's records of one shape."""

    def __init__(self, shape: Shape, offset: int) -> None:
        self.shape = shape
        self.patience = shape.patience
        #: The offset from which to look for a record, and how far that one is known to have no end.
        self.next = self._searched = offset
        #: The recipes that the last record was true to, with what each streak has seen.
        self._streaks: dict[Recipe, set[int]] = {}
        #: What a streak starts with. The first record counts twice.
        self._head_start = {-1}
        self._first_change: int | None = None
        #: The last record, if it was true to a usual recipe.
        self._last_true: bytes | None = None

    def follow(self, window: Window) -> Finding | None:
        data = window.data
        while self.patience and (start := self.shape.start.search(data, max(self.next - window.start, 0))):
            index = start.start()
            self.next = window.start + index
            if self.shape is BLOCK and is_in_prose(data, index):
                self.patience -= 1
                self.next += 1
                continue
            limit = index + self.shape.longest
            # An end can be two bytes long.
            end = self.shape.end.search(data, max(index + 1, self._searched - window.start - 1), limit)
            if end is None:
                self._searched = window.end
                if len(data) >= limit:
                    self.patience = 0
                return None
            self.next = self._searched = window.start + end.end()
            if self._first_change is None:
                self._first_change = window.find_change(index, end.start())
            if self._is_proof(data[index : end.start()]):
                return Finding(window.start + max(end.end(), end.start() + 1), SOME_CHECK, self._first_change)
        self.next = window.end
        return None

    def _is_proof(self, record: bytes) -> bool:
        if record == self._last_true:  # A heartbeat may be true for ever, and says nothing new.
            return False
        recipes = dict(_recipes(record))
        self._last_true = record if any(recipe.is_usual for recipe in recipes) else None
        if self._last_true is None:
            self.patience -= 1
        if self.shape is SHAPES["line"] and self._head_start and not recipes:
            self.patience = 0
        if recipes or self.shape is BLOCK:  # Other devices leave the check off some commands.
            self._streaks = {
                each: self._streaks.get(each, self._head_start) | {recipes[each]} for each in recipes
            }
            self._head_start = set()
        return any(len(seen) > recipe.proof for recipe, seen in self._streaks.items())
