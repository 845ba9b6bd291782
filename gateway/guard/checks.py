"""Checks that are true of the record before them, and that conversion would make false.

    STX 张三 ETX 5A             if 5A is a sum, an XOR or a CRC of the record, this is not plain text
    STX 张三 ETX CR LF          plain text in a frame
    $GPTXT,01,张三*3F CR LF     the same question, in NMEA

One byte is a true check by chance now and then, and a damaged record has a false one. So each layout has
a tally over the connection's life. A true record that would change is refused while the tally is positive.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..patterns import Cue, lazy
from .checksums import byte_checks, crcs, long_sums, sum_check, xor_check
from .watch import Sign
from .window import MAX_FOLLOWED, REACH, Finding, Window

_SOH, STX, _DLE = 0x01, 0x02, b"\x10"
#: An address or a command of up to this size may stand between SOH and STX, and be checked too (ISO 1745).
_LONGEST_HEADING = 32
_ENDS_IN_A_CHECKSUM = "records that end in a checksum"
#: What a true check adds to a tally and what a false one takes. The tally stays within the limit of zero.
_FOR_TRUE, _FOR_FALSE, _LIMIT = 2, 1, 8
#: At its limit a tally needs only samples. Their gap is half the bytes since it got there, within these.
_MIN_GAP, _MAX_GAP = 1 << 9, 1 << 20
#: These follow a record in plain text, so a check that is made of them shows nothing.
_FOLLOWS_TEXT = b"\x00\x02\x04\x05\x06\n\r"
#: A CRC or a long sum in hex digits.
_LONGEST_CHECK = 4
#: Each check of one byte, as itself and then in hex digits.
_SPELLINGS = [(bytes([value]), b"%02X" % value, b"%02x" % value) for value in range(256)]
_DIGITS = b"0123456789:;<=>?ABCDEFabcdef"
_AS_HALVES = bytes.maketrans(b"ABCDEF", b":;<=>?")

#: Each way in which a record's check could be written, with the sign that it gives.
Checks: TypeAlias = dict[bytes, Sign]

SOME_CHECK = Sign(_ENDS_IN_A_CHECKSUM, may_be_wide=True)
_ASTM = Sign(_ENDS_IN_A_CHECKSUM, "--protocol astm carries them if they are ASTM", may_be_wide=True)
_ASTM_RECORD = lazy(rb"\x02[0-7][A-Z]\|")
_NMEA = Sign("NMEA sentences or the like, which end in a checksum")
#: Matches before an STX that is IRC's mark for bold. IRC's colours are ETX and digits, as a check is.
_PROSE = lazy(
    rb"""[\x20:\[(<] (?: (?: (?<=\x20): | \x02 )    # It opens a word, or follows " :" or such an STX,
         (?: [^\x00-\x1f] | [\x02\x0f\x16\x1d-\x1f] # with only text, styles and colours between them.
           | \x03 [0-9] [^\x00-\x1f]*+ (?: \x03 (?![0-9]) )? )* )? \Z""",
    re.VERBOSE,
)
_HEADING = lazy(rb"\x01[ -~]*\Z")


def is_in_prose(data: bytes, index: int) -> bool:
    """A heading may be padded with spaces, so then it is the SOH that must not open a word."""
    heading = _HEADING.search(data, max(index - _LONGEST_HEADING, 0), index)
    return _PROSE.search(data, max(index - REACH, 0), heading.start() if heading else index) is not None


def _checks_of_block(record: bytes, after: bytes) -> Checks:
    """`record` runs from SOH or STX to ETX or ETB. A check may cover both marks, the last, or neither.

    It may leave out a DLE before the last mark. Spellings that the bytes `after` it rule out are not made.
    """
    # Two line ends in a row are too unlikely a CRC to be worth the work.
    with_crcs = len(after) < 2 or bool(after[:2].strip(_FOLLOWS_TEXT))
    in_digits = after[:1] in _DIGITS
    spellings: list[bytes] = []
    text = record[1:-1].removesuffix(_DLE)
    for covered in {record, record[1:], record[1:-1], text, text + record[-1:]}:
        for value in byte_checks(covered):
            spellings += _SPELLINGS[value]
        values = crcs(covered) if with_crcs else ()
        for crc in values:
            spellings += (crc.to_bytes(2, "big"), crc.to_bytes(2, "little"))
        # As bytes, a long sum's high byte would too often be the line end that follows plain text.
        for value in values + long_sums(covered) if in_digits else ():
            spellings += (b"%04X" % value, b"%04x" % value)
    if in_digits:  # Pagers (TAP) have a sum of 12 bits, with 30 added to each four of them.
        spellings.append((b"%03X" % sum_check(record, 1 << 12)).translate(_AS_HALVES))
    checks = dict.fromkeys(spellings, _ASTM if _ASTM_RECORD.match(record) else SOME_CHECK)
    for name, check in (("sum", sum_check), ("xor", xor_check)):
        framing = f"delimited:{record[0]:02x}..{record[-1]:02x},check={name}"
        checks[bytes([check(record[1:])])] = Sign.of_records(_ENDS_IN_A_CHECKSUM, framing)
    return checks


def _checks_of_sentence(record: bytes, after: bytes) -> Checks:
    """`record` runs from `$` to `*`, and NMEA's check is an XOR of what lies between. Trackers sum it all."""
    return dict.fromkeys(_SPELLINGS[xor_check(record[1:-1])][1:] + _SPELLINGS[sum_check(record)][1:], _NMEA)


class Layout(NamedTuple):
    #: Finds the start of a record, or as much of one as the bytes end with.
    start: Cue
    #: Finds the byte that ends a record's text, and the `marks` are those that a check may follow.
    end: re.Pattern[bytes]
    marks: bytes
    checks: Callable[[bytes, bytes], Checks]


#: The first field of a sentence, at the start of a record: `$GPTXT,`, or a tracker's `$$A35,`.
_SENTENCE = rb"""
    \$ (?<! [^\0-\x1f] \$ )
    (?: (?: \$[A-z] | [A-Z] ) [A-Z0-9]{2,15} ,      # It is whole,
      | (?: \$[A-z]? )? [A-Z0-9]{0,16} \Z )         # or the bytes end inside it.
"""
_CONTROLS = bytes(range(0x20))
LAYOUTS = (
    Layout(Cue(STX, rb"\x02(?![\x02\x03\x17])"), lazy(rb"[\x02\x03\x17]"), b"\x03\x17", _checks_of_block),
    Layout(
        Cue(ord("$"), _SENTENCE, re.VERBOSE, after=_CONTROLS), lazy(rb"[*\r\n]"), b"*", _checks_of_sentence
    ),
)


class Tally:
    """The evidence that one direction's records of one layout have checks."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.points = 0
        #: The offset of a record that is not finished, and how far it is known to have no end.
        self.open_from: int | None = None
        self._searched = 0
        #: The offset from which to look for the next record, and that from which one must be judged.
        self._next = 0
        self._due = 0
        self._at_limit_since = 0
        #: A change in a record whose check was true, but was no proof at the time.
        self._harm: int | None = None

    def is_concerned(self, found: bytes) -> bool:
        """Whether a packet needs following. `found` lists the marks that it has."""
        return self.open_from is not None or self._layout.start.mark in found

    def follow(self, window: Window) -> Finding | None:
        data = window.data
        index = window.fresh if self.open_from is None else self.open_from - window.start
        self.open_from = None
        while start := self._layout.start.search(data, self._skip_ahead(window, index)):
            index = start.start()
            end = self._layout.end.search(data, max(index + 1, self._searched - window.start))
            mark = end.start() if end else len(data)
            self._searched = window.start + mark
            is_prose = self.points <= 0 and is_in_prose(data, index)
            if is_prose or mark - index > MAX_FOLLOWED:
                index += 1
            elif end is None:
                return self._leave_open(window, index, waits=True)
            elif (finding := self._judge(window, index, mark)) or self.open_from is not None:
                return finding
            else:
                index = mark
        return None

    def _skip_ahead(self, window: Window, index: int) -> int:
        """Where to look for the next record. It passes over those that `_judge` would not look at."""
        index = max(index, self._next - window.start)
        goal = self._due - window.start
        if goal <= index or self.points < 0:
            return max(index, goal)
        if (change := window.find_change(index, goal)) is not None:
            goal = change - window.start
        # The last end is sought and not the last start, since a sentence can have `$` inside it.
        return max(index, window.data.rfind(self._layout.marks[0], index, goal - _LONGEST_CHECK))

    def _leave_open(self, window: Window, start: int, waits: bool) -> Finding | None:
        self.open_from = window.start + start
        if waits and self.points >= 0:
            return window.suspect(window.find_change(start, len(window.data)))
        return None

    def _judge(self, window: Window, start: int, mark: int) -> Finding | None:
        """Count the record whose text ends at `mark`, or leave it open if its check may be unfinished."""
        data = window.data
        after = data[mark + 1 : mark + 1 + _LONGEST_CHECK]
        checks = {}
        if data[mark] in self._layout.marks:
            if not after and not window.is_over:
                return self._leave_open(window, start, waits=True)
            checks = self._layout.checks(data[start : mark + 1], after)
            if (heading := data.rfind(_SOH, max(start - _LONGEST_HEADING, 0), start)) >= 0:
                checks = self._layout.checks(data[heading : mark + 1], after) | checks
        # A letter or a digit that another follows is the start of a word, such as OK.
        sizes = (4, 3, 2) if len(after) > 1 and after[:2].isalnum() else (4, 3, 2, 1)
        check = next((after[:size] for size in sizes if after[:size] in checks), None)
        looks_plain = bool(after) and after[0] in _FOLLOWS_TEXT
        may_grow = len(after) < _LONGEST_CHECK and not window.is_over
        if check is None and may_grow and any(each.startswith(after) for each in checks):
            return self._leave_open(window, start, waits=not looks_plain)

        # An STX starts the next record, unless no text follows it.
        is_lone_stx = check == b"\x02" and after[1:2] in (b"", check)
        if len(after) == 1 and check and (is_lone_stx or check.isalnum()) and not window.at_rest:
            return self._leave_open(window, start, waits=True)

        end = mark + 1 + len(check or b"")
        change = window.find_change(start, end)
        if window.start + start < self._due and change is None:
            return None
        has_waited = self.points >= 0 and not (looks_plain and len(check or b"") > 1)
        if check is None:
            self._count(-_FOR_FALSE, window.start + end)
            return None
        if is_lone_stx or (check.strip(_FOLLOWS_TEXT) and check[0] != STX):
            self._count(_FOR_TRUE, window.start + end)
            self._next = window.start + end
        if self._harm is None:
            if has_waited and change is not None and self.points > 0:
                return window.prove(checks[check], change, end)
            self._harm = change
        if self._harm is not None and self.points > 0:
            return Finding(window.start + end, checks[check], self._harm)
        return None

    def _count(self, points: int, offset: int) -> None:
        before = self.points
        self.points = max(-_LIMIT, min(before + points, _LIMIT))
        if self.points != before:
            self._at_limit_since = offset
        if self.points == -_LIMIT:
            self._harm = None
        gap = min((offset - self._at_limit_since) // 2, _MAX_GAP)
        self._due = offset + gap if gap > _MIN_GAP else 0
