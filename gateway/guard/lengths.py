"""Lengths that are true of the text they frame, and that conversion would make false.

Many texts start with something that could be a length. So each format is only supposed at first, and is
followed from frame to frame for as long as the stream fits it. Three frames in a row prove it. So does one
that ends where the sender pauses or closes, unless its length is as common in text as a row's number is:

    0004张三                a true length
    0006张三 CR LF          perhaps a row of a table, so it takes three
    0012 张三，欢迎光临     a number, and then text

So much text opens like that last one that nothing waits for it. It takes four frames of different lengths.
"""

import re
from math import inf

from ..detection.records import RECORD_ENDS
from ..patterns import lazy
from .length_formats import COUNTED_IN_HEX, LONG_LENGTH, PROOF, LengthFormat, families_for
from .watch import Sign
from .window import Finding, Window

#: What a frame counts for in a table, where one number often leads to another.
IN_A_TABLE = 0.5
#: What it counts for if it has only digits in its last bytes. Among zero-padded numbers, every place looks
#: like the next header.
AMONG_DIGITS = 0.2
_TAIL = 8
#: A decimal length with fewer digits than this is too often true by chance to be proof alone.
TELLING_DIGITS = 3
#: A table shows its second row within so many bytes.
WIDEST_ROW = 1 << 10
#: A larger number is an amount or an ID.
MAX_LENGTH = 1 << 26
#: A format is given up after so many frames in a row that say nothing. A heartbeat, which is one empty frame
#: sent again and again, may go on for ever.
MAX_IDLE_FRAMES = 16
#: What a first frame has if STX, VT, a form feed or the like began it, and not as half of a length.
_RECORD_MARKS = lazy(rb"[\x01-\x07\x0b\x0c\x0e\x0f]")
_LINE_END = lazy(rb"[\r\n]")
#: `0148|` is not the length 014, and `1` with NULs to fill its field is not the length 49.
_SERIAL_NUMBER = lazy(rb"\x02?(?:[0-9]{4}|[0-9]{6})[\t,;|]")
_PADDED_NUMBER = lazy(rb"[0-9][0-9\x00]\x00{4}")
_UNITS = lazy(rb"[0-9]{1,2}(?=[^0-9])")


class Chain:
    """The supposition that a stream is frames of one format, from its first byte on."""

    def __init__(self, length_format: LengthFormat) -> None:
        self.format = length_format
        #: Once the supposition has failed: the offset up to which the stream did fit.
        self.fitted_until = inf
        #: The offset of the next header, and the frames that are known to have ended where they said.
        self._next_header = 0
        self.frames = 0.0
        self._idle_frames = 0
        self._last_header = b""
        #: The frame before that header is not empty, and has yet to be counted.
        self._is_uncounted = False
        #: The length in the first header of a frame that is not empty, as it was written.
        self.first_length = b""
        #: The offset of the current frame's text.
        self._text_start = 0
        self._lengths_seen: set[int] = set()
        #: Then each frame counts for less, and a length that comes again for nothing: it may be a column.
        self._may_be_a_table = False
        #: The first length may be only a part of a field, so that one frame is no proof.
        self._may_be_a_field = False
        #: The number of one or two digits that followed the last header.
        self._last_units = inf
        #: That header may only be a record's opening mark, with a letter beside it.
        self._may_be_marked_text = False
        #: A sender of lines pauses after each, and sooner or later one ends where a frame would.
        self._pauses_after_lines = False
        #: It has paused at a frame's end, and not merely because that frame's text ends a line.
        self._pauses_between_frames = False

    def follow(self, window: Window, change: int | None, first_line_end: float) -> Finding | None:
        """`change` and `first_line_end` are the offsets of the stream's first of each."""
        length_format = self.format
        data = window.data
        while self.fitted_until == inf:
            index = self._next_header - window.start
            mark = self._may_be_marked_text and _RECORD_MARKS.search(data, max(2 - window.start, 0), index)
            if mark:
                self.fitted_until = window.start + mark.start()
                break
            if not window.start and self.first_length:
                self._may_be_a_field = self._is_part_of_a_number(data)
            if self.first_length and length_format.is_in_digits and length_format.proof > 1:
                self._discount_rows(window, first_line_end)
            if index > len(data):
                self._pauses_after_lines |= window.at_rest and data[-1] in RECORD_ENDS
                return window.suspect(change)
            trailer = length_format.trailer if self._next_header else None
            if trailer and not trailer.match(data, index):
                break

            header = length_format.header.match(data, index)
            if self._is_uncounted and (trailer or header):
                self._is_uncounted = False
                self.frames += self._weight_of_frame(window)
                if self.frames >= length_format.proof:
                    end = header.end() if header and not trailer else index
                    return window.prove(length_format.sign, change, end)

            if header is None and not length_format.header_begun.match(data, index):
                break
            # A first header is judged together with the byte after it.
            if header is None or (header.end() == len(data) and not self.first_length):
                return self._judge_end(window, change, index, first_line_end < self._next_header)
            if not self._enter_frame(data, header):
                break
        self.fitted_until = min(self.fitted_until, self._next_header)
        return None

    def _is_part_of_a_number(self, opening: bytes) -> bool:
        """Whether the first length may be only a part of the field that opens the stream."""
        if self.format.is_in_digits:
            return len(self.first_length) % 2 == 1 and _SERIAL_NUMBER.match(opening) is not None
        return _PADDED_NUMBER.match(opening) is not None

    def _weight_of_frame(self, window: Window) -> float:
        """What the frame that has just ended counts for."""
        start = max(self._text_start, self._next_header - _TAIL)
        tail = window.data[start - window.start : self._next_header - window.start]
        if self.format.is_in_digits and tail.isdigit():
            return AMONG_DIGITS
        return IN_A_TABLE if self._may_be_a_table else 1

    def _discount_rows(self, window: Window, first_line_end: float) -> None:
        """Let the current frame count for less, or for nothing, if its header may be a row's number."""
        self._may_be_a_table = self._may_be_a_table or self._shows_rows(window, first_line_end)
        text = self._text_start - window.start
        if text >= 0 and len(self._lengths_seen) == 1 and (digits := _UNITS.match(window.data, text)):
            # The header may be only the start of a serial number, as 026 is of 0260 and 0261.
            units = int(digits[0])
            if units == self._last_units + 1 and first_line_end < self._text_start:
                self._is_uncounted = False
            self._last_units = units

    def _shows_rows(self, window: Window, first_line_end: float) -> bool:
        """Whether the current frame looks like part of a table whose rows start with a number."""
        data = window.data
        text = self._text_start - window.start
        # Its header is only the start of a row's number, as of a serial one.
        is_among_lines = first_line_end < self._text_start and not self._pauses_between_frames
        may_go_on = text >= 0 and not self._last_header.endswith(b" ")
        if is_among_lines and may_go_on and data[text : text + 1].isdigit():
            return True
        # Or another row starts inside it, after a line end or at a distance that divides the frames.
        start = max(text, 0)
        end = min(self._next_header, WIDEST_ROW, window.end) - window.start
        textlike = self.format.textlike
        for line_end in _LINE_END.finditer(data, start, max(end, 0)):
            header = self.format.header.match(data, line_end.end(), end)
            if header and header.end() < end and not (textlike and textlike.match(data, line_end.end())):
                return True
        while start < end and (at := data.find(self.first_length, start, end)) >= 0:
            if self._next_header % (window.start + at) == 0:
                return True
            start = at + 1
        return False

    def _judge_end(self, window: Window, change: int | None, index: int, has_lines: bool) -> Finding | None:
        """The bytes so far end at `index`, where a header is due, or inside that header."""
        frames = self.frames + self._is_uncounted
        if not frames or index < len(window.data) or change is None:
            return window.suspect(change)
        if not window.at_rest:
            # Even if no byte can wait any more, a pause here has to be noticed.
            return window.suspect(change) or Finding(window.end)
        self._pauses_between_frames |= bool(self.format.trailer) or window.data[-1] not in RECORD_ENDS
        has_few_digits = self.format.is_in_digits and len(self.first_length) < TELLING_DIGITS
        is_only_a_number = self.format.sign is COUNTED_IN_HEX and self.first_length.isdigit()
        # A row may start with its number, or with one control for a printer.
        is_in_rows = has_lines and (self.format.is_in_digits or len(self.first_length) == 1)
        is_in_rows |= self._may_be_a_table or self._may_be_a_field
        is_after_a_line = self._pauses_after_lines and not window.is_over
        if (is_in_rows or has_few_digits or is_only_a_number or is_after_a_line) and frames < PROOF:
            return None
        return window.prove(self.format.sign, change, index)

    def _enter_frame(self, data: bytes, header: re.Match[bytes]) -> bool:
        """Returns whether the stream still fits."""
        length_format = self.format
        stated = length_format.parse(header[1])
        length = stated + length_format.extra
        has_text = stated > 0 and length > 0
        is_first = not self.first_length and has_text
        if is_first:
            if length_format.textlike and length_format.textlike.match(data, header.start()):
                return False
            self.first_length = header[1]
        is_short_opening = is_first and not self._next_header and len(header[0]) == 2
        self._may_be_marked_text = is_short_opening and _RECORD_MARKS.search(header[0]) is not None
        self._text_start = self._next_header + len(header[0])
        self._next_header = self._text_start + length
        may_be_a_column = self._may_be_a_table or length_format.is_unlikely
        self._is_uncounted = has_text and not (may_be_a_column and length in self._lengths_seen)
        if self._is_uncounted:
            self._lengths_seen.add(length)
            self._idle_frames = 0
        elif not has_text and header[0] == self._last_header:
            leap = _size_of_repeats(data, header.start(), len(header[0]) + length)
            self._text_start += leap
            self._next_header += leap
        else:
            self._idle_frames += 1
        self._last_header = header[0]
        return 0 <= length <= MAX_LENGTH and self._idle_frames <= MAX_IDLE_FRAMES


def _size_of_repeats(data: bytes, start: int, size: int) -> int:
    """How far to leap over copies of the frame at `start`. Half a run goes at once, but never its end."""
    frame = data[start : start + size]
    count = (len(data) - start) // size
    while count > 2 and not data.startswith(frame * count, start):
        count //= 2
    return max(count - 2, 0) * size


class Lengths:
    """The rule for one direction: a chain for each format that the stream still fits."""

    def __init__(self, chains: list[Chain]) -> None:
        self.chains = chains
        self._first_line_end = inf

    @property
    def may_be_long(self) -> bool:
        """Whether the stream fits a length of `LONG_LENGTH` bytes, or has yet to show one."""
        return any(len(chain.first_length) in (0, LONG_LENGTH) for chain in self.chains)

    def likeliest(self, offset: int) -> Sign | None:
        """The sign of the format that has fitted the most frames, if any still fitted at `offset`."""
        likely = (chain for chain in self.chains if not chain.format.is_unlikely)
        likely = (chain for chain in likely if chain.frames or not chain.format.is_loose)
        begun = [chain for chain in likely if chain.first_length and chain.fitted_until >= offset]
        return max(begun, key=lambda chain: chain.frames).format.sign if begun else None

    def forget_broken(self) -> bool:
        """Returns whether any format is left."""
        self.chains = [chain for chain in self.chains if chain.fitted_until == inf]
        return bool(self.chains)

    def follow(self, window: Window, change: int | None) -> list[Finding | None]:
        if self._first_line_end == inf and (line_end := _LINE_END.search(window.data, window.fresh)):
            self._first_line_end = window.start + line_end.start()
        findings = []
        for chain in self.chains:
            if not chain.format.is_unlikely:
                findings.append(chain.follow(window, change, self._first_line_end))
            elif proof := chain.follow(window, None, self._first_line_end):
                findings.append(proof._replace(harm=change))
        return findings


def lengths_for(opening: bytes, only_long: bool) -> Lengths | None:
    """The rule for a stream that starts so, unless no format fits."""
    chains: list[Chain] = []
    for family in families_for(opening, only_long):
        first = family[0]
        if header := first.header.match(opening):
            fits = not (first.textlike and first.parse(header[1]) and first.textlike.match(opening))
            fits = fits or header.end() == len(opening)
        else:
            fits = first.header_begun.match(opening) is not None
        if fits:
            chains += map(Chain, family)
    return Lengths(chains) if chains else None
