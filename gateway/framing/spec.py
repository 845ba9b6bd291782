"""The value of `--framing`.

    length:TYPE[,offset=N][,skip=N][,adjust=N]        length:u16be,adjust=-2
    delimited:[START..]END[,check=xor|sum]            delimited:02..03,check=xor
    fixed:W,W,...                                     fixed:4,10,6,2

`str()` of a spec gives the option back.
"""

import re
from dataclasses import dataclass, field

from .delimited import CHECKS, Check, DelimitedFramer, PrintableEndFramer
from .fixed import FixedBytesFramer, FixedCharactersFramer
from .framer import MAX_RECORD, Framer
from .length import LengthFramer, Order

#: The longest start or end mark, in bytes.
MAX_MARK = 16

#: The width and the byte order of each type of length.
LENGTH_FIELDS: dict[str, tuple[int, Order]] = {
    "u8": (1, "big"),
    "u16be": (2, "big"),
    "u16le": (2, "little"),
    "u32be": (4, "big"),
    "u32le": (4, "little"),
    **{f"decimal{width}": (width, None) for width in range(1, 11)},
}


@dataclass(frozen=True)
class FramingSpec:
    """It has one of `length`, `marks` and `widths`."""

    #: The option, in lower case and without spaces.
    text: str = field(default="", compare=False)
    #: It has no state, so it serves every connection.
    length: LengthFramer | None = None
    #: The start, the end and the check.
    marks: tuple[bytes, bytes, Check | None] | None = None
    widths: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.text

    @property
    def needs_legacy_side(self) -> bool:
        """Whether the two sides are framed differently, so that the route must name the legacy one."""
        return bool(self.widths)

    def new_framer(self, from_legacy_side: bool) -> Framer:
        """A framer for one direction."""
        if self.length:
            return self.length
        if self.marks is None:
            size = sum(self.widths)
            return FixedBytesFramer(size) if from_legacy_side else FixedCharactersFramer(size)
        start, end, check = self.marks
        return (DelimitedFramer if end[0] <= ord(" ") else PrintableEndFramer)(start, end, check)


def parse_framing(text: str) -> FramingSpec:
    """Raises ValueError with the cause."""
    text = re.sub(r"\s*([:,=])\s*", r"\1", text.lower().strip())
    kind, _, rest = text.partition(":")
    items = rest.split(",")
    if kind == "length":
        return FramingSpec(text, length=_parse_length(*items))
    if kind == "delimited":
        return FramingSpec(text, marks=_parse_marks(*items))
    if kind != "fixed":
        raise ValueError("expected length:TYPE, delimited:END, delimited:START..END or fixed:WIDTH,WIDTH")
    widths = tuple(_parse_number("a column's width", item, least=1) for item in items)
    if sum(widths) > MAX_RECORD:
        raise ValueError("the columns add up to more than the limit of 1 MiB")
    return FramingSpec(text, widths=widths)


def _parse_length(kind: str, *items: str) -> LengthFramer:
    if kind not in LENGTH_FIELDS:
        expected = "u8, u16be, u16le, u32be, u32le or decimal1 to decimal10"
        raise ValueError(f"{kind!r} is no type of length; expected {expected}")
    least = {"offset": 0, "skip": 0, "adjust": -MAX_RECORD}
    settings = _parse_settings(items, *least)
    numbers = {name: _parse_number(name, value, least[name]) for name, value in settings.items()}
    width, order = LENGTH_FIELDS[kind]
    return LengthFramer(width, order, **numbers)


def _parse_marks(marks: str, *items: str) -> tuple[bytes, bytes, Check | None]:
    start, has_start, end = marks.rpartition("..")
    check = _parse_settings(items, "check").get("check")
    if check is not None and check not in CHECKS:
        raise ValueError(f"{check!r} is no kind of check; expected xor or sum")
    if check and not has_start:
        raise ValueError("a check needs a start mark, as in delimited:02..03,check=xor")
    return _parse_mark(start) if has_start else b"", _parse_mark(end), CHECKS.get(check or "")


def _parse_settings(items: tuple[str, ...], *names: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    for item in items:
        name, _, value = item.partition("=")
        if name not in names:
            raise ValueError(f"{name!r} is not a setting of this framing, which has {', '.join(names)}")
        if name in settings:
            raise ValueError(f"{name} is given twice")
        settings[name] = value
    return settings


def _parse_number(what: str, text: str, least: int) -> int:
    if not re.fullmatch("[-+]?[0-9]{1,9}", text) or not least <= int(text) <= MAX_RECORD:
        raise ValueError(f"{what} must be a whole number from {least} to {MAX_RECORD}, not {text!r}")
    return int(text)


def _parse_mark(text: str) -> bytes:
    if not re.fullmatch(f"(?:[0-9a-f]{{2}}){{1,{MAX_MARK}}}", text):
        raise ValueError(f"{text!r} is not a mark; expected 1 to {MAX_MARK} bytes in hex, such as 03 or 0d0a")
    return bytes.fromhex(text)
