"""The table of ways in which a record may state its length. `lengths.py` follows a stream through them."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from ..patterns import lazy
from .watch import Sign

#: This many frames in a row prove a format. One can end at something like a header by chance.
PROOF = 3
#: The size of a binary length that can be told from a character of UTF-16.
LONG_LENGTH = 4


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
    #: Much binary data has such a header by chance, so it explains nothing until a frame has been true.
    is_loose: bool = False


#: Formats that have the same header.
Family: TypeAlias = list[LengthFormat]

_COUNTED = "records that start with their length"
_COUNTED_IN_BINARY = f"{_COUNTED}, as a binary number"
_CHECKED = Sign(f"{_COUNTED_IN_BINARY}, and may end in a check", may_be_wide=True)
COUNTED_IN_HEX = Sign(f"{_COUNTED}, in hex digits")
_OCTET_COUNTS = Sign(_COUNTED, "--protocol syslog carries them if one space follows it")
_from_hex = partial(int, base=16)
#: The size of each terminator that a length may leave out, and a pattern that looks back for it.
_TERMINATORS = ((1, lazy(rb"(?<=[\n\r\x00\x03])")), (2, lazy(rb"(?<=\r\n)")))


def _length_field(kind: str, header: bytes, begun: bytes, width: int, textlike: bytes = b"") -> Family:
    """The formats of a field: it may count itself, and may leave out a line end or, if binary, a check."""
    is_binary = kind.startswith("u")
    parse: Callable[[bytes], int] = _from_hex if kind == "hex" else int
    if is_binary:
        parse = partial(int.from_bytes, byteorder="little" if "le" in kind else "big")
    whole = lazy(header, re.DOTALL)
    start = lazy(rb"(?:%s)\Z" % begun, re.DOTALL)
    text = lazy(textlike, re.DOTALL) if textlike else None
    formats = []
    # A binary length that counts itself is that of the whole frame. So is one of an odd width, since 015
    # is too often the start of a row's 0150.
    ends = [(size - width, trailer) for size, trailer in _TERMINATORS if not (is_binary or width % 2)]
    for extra, trailer in ((0, None), (-width, None), *_TERMINATORS, *ends):
        option = f"{kind},adjust={extra}" if extra else kind
        sign = Sign.of_records(_COUNTED_IN_BINARY if is_binary else _COUNTED, f"length:{option}")
        sign = COUNTED_IN_HEX if kind == "hex" else sign
        formats.append(LengthFormat(sign, whole, start, parse, extra, trailer, text, PROOF, not is_binary))
    if is_binary and width > 1:
        # NUL after the header is padding, or more of a wider length.
        padded = lazy(rb"%s\x00|%s" % (header, textlike or b"(?!)"), re.DOTALL)
        checked = formats[0]._replace(sign=_CHECKED, textlike=padded, is_loose=True)
        formats += [checked._replace(extra=size) for size in (1, 2)]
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
    begun = lazy(number + rb"\r?\Z")
    header = lazy(rb"(?= *[0-9])%s(?=[^-+.,/:;|#\s0-9])" % number)
    usual = LengthFormat(_OCTET_COUNTS, header, begun, int, proof=PROOF + 1, is_unlikely=True)
    return [usual, *(usual._replace(extra=extra, trailer=trailer) for extra, trailer in _TERMINATORS)]


def _before_a_document() -> Family:
    """A number and `#` or a line end, before XML or JSON. With other separators it is a status or an ID."""
    formats = _any_number()
    header = lazy(formats[0].header.pattern + rb"(?<=[#\n])" + _DOCUMENT)
    return [
        each._replace(sign=Sign(_COUNTED), header=header, proof=PROOF, is_unlikely=False) for each in formats
    ]


def _before_a_timestamp() -> Family:
    """Syslog's octet count with no priority. Its header is plain enough to follow a digit or a full stop."""
    timestamp = rb"[A-Z][a-z]{2} [ 0-3][0-9] |[0-9]{4}-[01][0-9]-"
    header = lazy(rb"([1-9][0-9]{1,5}) (?=%s)" % timestamp)
    begun = lazy(rb"[0-9]{0,6}(?: (?:[A-Z][a-z]{0,2}(?: [ 0-9]{0,2})?|[-0-9]{0,7}))?\Z")
    return [LengthFormat(_OCTET_COUNTS, header, begun, int)]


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


def _after_a_heading(offset: int, order: str) -> Family:
    """Two bytes of length after a sync word or a message's type. A longer heading has a control third.

    With any other opening, a first key or a short word would have to wait, and a padded name would fit.
    """
    heading = b"." * offset if offset < 3 else b".." + _TINY + b"." * (offset - 3)
    length, half = (_TINY + b".", _TINY) if order == "be" else (b"." + _TINY, b".")
    begun = rb".?|%s(?:..%s?|%s(?:%s)?)" % (_HEADING, _TINY, heading, half)
    # Text has a record's mark or a key, a short field, NUL, and then padding or the next field.
    # A first length over 255 would take any separator for its high byte.
    field = rb"[\x01-\x08][\x00-\x08\s\w,./:;|@-]{%d}" % (offset - (order == "be"))
    next_field = rb".[\x00-\x04\t\n\r -\xff]" if order == "be" else b""
    textlike = rb".{%d}[^\x00]|%s%s" % (offset + (order == "le"), field, next_field)
    kind, header = f"u16{order},offset={offset}", rb"%s%s(%s)" % (_HEADING, heading, length)
    return [each._replace(is_loose=True) for each in _length_field(kind, header, begun, offset + 2, textlike)]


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
#: After a heading, only the controls below TAB count as a high byte.
_TINY = rb"[\x00-\x08]"
_SYNC_WORD = rb"\xaa\x55|\x55\xaa|\xa5\x5a|\x5a\xa5|\xeb\x90"
_HEADING = rb"(?=[\x01-\x08]|%s)" % _SYNC_WORD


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
        *(_after_a_heading(offset, order) for offset in (1, 2, 3, 4) for order in ("be", "le")),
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
        _before_a_document(),
        _before_a_timestamp(),
        _any_number(),
        _named("netstrings, which state their length", *netstring, proof=PROOF),
        _named("Redis's counted strings", *redis, proof=PROOF),
        _named("HJ 212 packets, which state their length", rb"##([0-9]{4})", rb"#?|##[0-9]*", rb"\r\n", 6),
        _named("FIX messages, which state their length and checksum", fix, fix_begun, rb"10=[0-9]{3}\x01", 7),
    ]


def families_for(opening: bytes, only_long: bool) -> list[Family]:
    """Those that a stream which starts so may have. `only_long` is for UTF-16 and UTF-32."""
    if only_long:
        return _long_formats()
    return _binary_formats() + _text_formats() if opening[0] in b" #$0123456789" else _binary_formats()


#: An opening that no format above can have, nor any shape in `tails`. Most text is of this kind.
NO_LENGTH = lazy(
    rb"(?! *+(?:[0-9]|\Z)|%s)[^\x00-\x1f!#$%%@>](?:[ -\xff][^\x00]|[\t\n\r\x11-\x1f][^\x00<{])" % _SYNC_WORD
)
