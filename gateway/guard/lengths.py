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
from collections.abc import Callable
from functools import cache, partial
from math import inf
from typing import Any, NamedTuple, TypeAlias

from ..detection.records import RECORD_ENDS
from ..patterns import lazy
from .watch import Sign
from .window import Finding, Window

#: This many frames in a row prove a format. One can end at something like a header by chance.
PROOF = 3
#: What a frame counts for in a table, where one number often leads to another.
IN_A_TABLE = 0.5
#: What it counts for if it has only digits in its last bytes. Among zero-padded numbers, every place looks
#: like the next header.
AMONG_DIGITS = 0.2
_TAIL = 8
#: A decimal length with fewer digits than this is too often true by chance to be proof alone.
TELLING_DIGITS = 3
#: The size of a binary length that can be told from a character of UTF-16.
LONG_LENGTH = 4
#: A table shows its second row within so many bytes.
WIDEST_ROW = 1 << 10
#: A larger number is an amount or an ID.
MAX_LENGTH = 1 << 26
#: A format is given up after so many frames in a row that say nothing. A heartbeat, which is one empty frame
#: sent again and again, may go on for ever.
MAX_IDLE_FRAMES = 16


class LengthFormat(NamedTuple):
    sign: Sign
    #: Matches a header, and its group is the length.
    header: re.Pattern[bytes]
    #: Matches the start of a header, at the end of the bytes.
    header_begun: re.Pattern[bytes]
    parse: Callable[[bytes], int]
    #: A frame's size is the header's, plus the length, plus this.
    extra: int = 0
    #: Matches at the end of a frame, and looks back for what must stand there.
    trailer: re.Pattern[bytes] | None = None
    #: Matches a first header, with the byte after it, that is far likelier to be text.
    textlike: re.Pattern[bytes] | None = None
    #: How many frames prove it. One does if no text has such a header.
    proof: int = PROOF
    #: The length is written in digits, so a row's number can look like it.
    is_in_digits: bool = True
    #: Text often opens so. No byte waits for its proof, and a length that comes again says nothing.
    is_unlikely: bool = False


#: Formats that have the same header.
Family: TypeAlias = list[LengthFormat]

_COUNTED = "records that start with their length"
_COUNTED_IN_BINARY = f"{_COUNTED}, as a binary number"
_COUNTED_IN_HEX = Sign(f"{_COUNTED}, in hex digits")
_from_hex = partial(int, base=16)
#: The size of each terminator that a length may leave out, and a pattern that looks back for it.
_TERMINATORS = ((1, lazy(rb"(?<=[\n\r\x00\x03])")), (2, lazy(rb"(?<=\r\n)")))


def _length_field(kind: str, header: bytes, begun: bytes, width: int, textlike: bytes = b"") -> Family:
    """The formats of a field: as it is, counting itself, and without a line end."""
    is_binary = kind.startswith("u")
    parse: Callable[[bytes], int] = _from_hex if kind == "hex" else int
    if is_binary:
        parse = partial(int.from_bytes, byteorder="little" if "le" in kind else "big")
    whole = lazy(header, re.DOTALL)
    start = lazy(rb"(?:%s)\Z" % begun, re.DOTALL)
    text = lazy(textlike, re.DOTALL) if textlike else None
    formats = []
    for extra, trailer in ((0, None), (-width, None), *_TERMINATORS):
        option = f"{kind},adjust={extra}" if extra else kind
        sign = Sign.of_records(_COUNTED_IN_BINARY if is_binary else _COUNTED, f"length:{option}")
        sign = _COUNTED_IN_HEX if kind == "hex" else sign
        formats.append(LengthFormat(sign, whole, start, parse, extra, trailer, text, PROOF, not is_binary))
    return formats


def _digits(kind: str, digit: bytes, width: int) -> Family:
    """A length in digits is zero-padded, or stands before a document.

    A number that a separator follows is a record's number or its date. So is 01Feb, though it is hex.
    """
    number = rb"%s{%d}" % (digit, width)
    textlike = rb"(?!%s[<{])[^0]|%s[\t\n\r ,./:;|-]|0[1-9](?i:feb|dec)" % (number, number)
    return _length_field(kind, rb"(%s)" % number, digit + b"*", width, textlike)


def _before_fields(width: int) -> Family:
    """A zero-padded length that counts the separator or the space after it, as in `0004|a|b`."""
    header = rb"([0-9]{%d})(?=[\t ,:;|])" % width
    formats = _length_field(f"decimal{width}", header, rb"[0-9]{0,%d}" % width, width, textlike=b"[^0]")
    return [each._replace(proof=PROOF + 1, is_unlikely=True) for each in formats]


def _any_number() -> Family:
    """A number of any width, with spaces around it or a separator after it, and then no other number."""
    number = rb"(?<![-+.,/:;|#\t 0-9]) {0,9}+(0{0,9}+[0-9]{0,5}+)(?> {1,9}|\r?\n|[\t#,:;|]|)"
    header = lazy(rb"(?= *[0-9])%s(?=[^-+.,/:;|#\s0-9])" % number)
    begun = lazy(number + rb"\r?\Z")
    usual = LengthFormat(Sign(_COUNTED), header, begun, int, proof=PROOF + 1, is_unlikely=True)
    return [usual, *(usual._replace(extra=extra, trailer=trailer) for extra, trailer in _TERMINATORS)]


def _between_stx_and_etx(width: int) -> Family:
    """Answers and line ends may stand between such frames. A length may also count ETX, itself and STX."""
    between = rb"[\x04-\x06\x15\r\n]{0,8}"
    header = lazy(rb"%s\x02([0-9]{%d})" % (between, width))
    begun = lazy(between + rb"(?:\x02[0-9]*)?\Z")
    formats = []
    for extra in (1, 0, 1 - width, -width, -1 - width) if width in (4, 5) else (1,):
        sign = Sign.of_records(_COUNTED, f"length:decimal{width},offset=1,adjust={extra}")
        usual = LengthFormat(sign, header, begun, int, extra, lazy(rb"(?<=\x03)"))
        formats.append(usual if extra == 1 else usual._replace(proof=PROOF + 1, is_unlikely=True))
    return formats


def _named(name: str, header: bytes, begun: bytes, trailer: bytes, extra: int, **traits: Any) -> Family:
    """A protocol whose header no text has, unless its `traits` say otherwise."""
    starts = (lazy(header), lazy(rb"(?:%s)\Z" % begun))
    usual = LengthFormat(Sign(name), *starts, int, extra, lazy(rb"(?<=%s)" % trailer), proof=1)
    return [usual._replace(**traits)]


#: The high byte of a length. Text has ESC, the separators and layout too, so a document must follow those.
_SMALL = rb"[\x00-\x10]"
_LARGE = rb"[\x11-\x1f]"
_LAYOUT = rb"[\t\n\r]"
_DOCUMENT = rb"(?=[<{])"
_NO_DOCUMENT = rb"(?!(?!\s\s)..%s)" % _DOCUMENT


@cache
def _long_formats() -> list[Family]:
    return [
        _length_field("u32be", rb"(\x00\x00..)", rb"\x00{0,2}|\x00\x00.", LONG_LENGTH),
        _length_field("u32le", rb"(.[\x00-\x7f]\x00\x00)", rb".?|.[\x00-\x7f]\x00?", LONG_LENGTH),
    ]


@cache
def _binary_formats() -> list[Family]:
    big_endian = (rb"(%s.|%s.%s)" % (_SMALL, _LARGE, _DOCUMENT), rb"%s?|%s.?" % (_SMALL, _LARGE))
    little_endian = (rb"(.%s|.%s%s)" % (_SMALL, _LARGE, _DOCUMENT), rb".?|." + _LARGE)
    typed = (rb"[\x01-\x7f](\x00\x00..)", rb"(?:[\x01-\x7f](?:\x00{0,2}|\x00\x00.))?")
    sia = (rb"\n[0-9A-F]{4}(0[0-9A-F]{3})(?=\x22)", rb"(?:\n[0-9A-F]{0,8})?", rb"\r", 1)
    return [
        *_long_formats(),
        _length_field("u16be", *big_endian, 2, textlike=_NO_DOCUMENT + _LAYOUT),
        _length_field("u16le", *little_endian, 2, textlike=_NO_DOCUMENT + b"." + _LAYOUT),
        _length_field("u32be,offset=1", *typed, 4),
        # SO, SI, NAK, ETB, SUB, ESC and the separators start text.
        _length_field("u8", rb"([\x0e-\x1f])", b"", 1, textlike=rb"[\x0e\x0f\x15\x17\x1a-\x1f]"),
        *map(_between_stx_and_etx, range(6, 1, -1)),
        _named(
            "SIA DC-09 alarms, which state their length and CRC", *sia, parse=_from_hex, is_in_digits=False
        ),
    ]


@cache
def _text_formats() -> list[Family]:
    fix = rb"8=FIXT?\.[0-9]\.[0-9]\x019=([0-9]{1,9})\x01"
    fix_begun = rb"(?:8(?:=[FIXT.0-9]{0,8}(?:\x01(?:9(?:=[0-9]{0,9})?)?)?)?)?"
    netstring = (rb"([0-9]{1,9}):", rb"[0-9]{0,9}", b",", 1)
    redis = (rb"\$([0-9]{1,9})\r\n", rb"(?:\$[0-9]{0,9}\r?)?", rb"\r\n", 2)
    return [
        # The widest comes first, since 000008 is also 000 and then 008.
        *(_digits(f"decimal{width}", b"[0-9]", width) for width in range(10, 2, -1)),
        *(_digits("hex", b"[0-9A-Fa-f]", width) for width in (8, 6, 4)),
        *map(_before_fields, (8, 6, 4)),
        _any_number(),
        _named("netstrings, which state their length", *netstring, proof=PROOF),
        _named("Redis's counted strings", *redis, proof=PROOF),
        _named("HJ 212 packets, which state their length", rb"##([0-9]{4})", rb"#?|##[0-9]*", rb"\r\n", 6),
        _named("FIX messages, which state their length and checksum", fix, fix_begun, rb"10=[0-9]{3}\x01", 7),
    ]


_TEXT_FORMAT_STARTS = b" #$0123456789"
#: An opening that no format above can have, nor any shape in `tails`. Most text is of this kind.
NO_LENGTH = lazy(rb"(?! *+(?:[0-9]|\Z))[^\x00-\x1f!#$%@>](?:[ -\xff][^\x00]|[\t\n\r\x11-\x1f][^\x00<{])")
#: What a first frame has if STX, VT, a form feed or the like began it, and not as half of a length.
_RECORD_MARKS = lazy(rb"[\x01-\x07\x0b\x0c\x0e\x0f]")
_LINE_END = lazy(rb"[\r\n]")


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
            if self.first_length and length_format.is_in_digits and length_format.proof > 1:
                self._may_be_a_table = self._may_be_a_table or self._shows_rows(window, first_line_end)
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

    def _weight_of_frame(self, window: Window) -> float:
        """What the frame that has just ended counts for."""
        start = max(self._text_start, self._next_header - _TAIL)
        tail = window.data[start - window.start : self._next_header - window.start]
        if self.format.is_in_digits and tail.isdigit():
            return AMONG_DIGITS
        return IN_A_TABLE if self._may_be_a_table else 1

    def _shows_rows(self, window: Window, first_line_end: float) -> bool:
        """Whether the current frame looks like part of a table whose rows start with a number."""
        data = window.data
        text = self._text_start - window.start
        # Its header is only the start of a row's number, as of a serial one.
        is_among_lines = first_line_end < self._text_start and not self._pauses_between_frames
        if is_among_lines and text >= 0 and data[text : text + 1].isdigit():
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
        is_only_a_number = self.format.sign is _COUNTED_IN_HEX and self.first_length.isdigit()
        # A row may start with its number, or with one control for a printer.
        is_in_rows = has_lines and (self.format.is_in_digits or len(self.first_length) == 1)
        is_in_rows |= self._may_be_a_table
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
    """The rule for a stream that starts so, unless no format fits. `only_long` is for UTF-16 and UTF-32."""
    chains: list[Chain] = []
    families = _binary_formats() + _text_formats() if opening[0] in _TEXT_FORMAT_STARTS else _binary_formats()
    for family in _long_formats() if only_long else families:
        first = family[0]
        if header := first.header.match(opening):
            fits = not (first.textlike and first.parse(header[1]) and first.textlike.match(opening))
            fits = fits or header.end() == len(opening)
        else:
            fits = first.header_begun.match(opening) is not None
        if fits:
            chains += map(Chain, family)
    return Lengths(chains) if chains else None
