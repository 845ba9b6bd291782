"""The value of `--framing`.

    length:TYPE[,offset=N][,skip=N][,adjust=N]        length:u16be,adjust=-2
    delimited:[START..]END[,check=xor|sum]            delimited:02..03,check=xor
    fixed:W,W,...                                     fixed:4,10,6,2

`str()` of a spec gives the option back.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ..charsets import UTF_8
from ..stream.options import DecodeOptions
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
class FramingSpec(ABC):
    #: The option, in lower case and without spaces.
    text: str = field(default="", compare=False, kw_only=True)
    #: Whether the two sides are framed differently, so that the route must say which is the legacy one.
    needs_legacy_side: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.text

    @abstractmethod
    def new_framer(self, decoding: DecodeOptions, from_legacy_side: bool) -> Framer:
        """A framer for one direction. `decoding` is how a legacy side is read."""


@dataclass(frozen=True)
class LengthSpec(FramingSpec):
    width: int
    order: Order
    offset: int
    skip: int
    adjust: int

    def new_framer(self, decoding: DecodeOptions, from_legacy_side: bool) -> Framer:
        return LengthFramer(self.width, self.order, self.offset, self.skip, self.adjust)


@dataclass(frozen=True)
class DelimitedSpec(FramingSpec):
    start: bytes
    end: bytes
    check: Check | None

    def new_framer(self, decoding: DecodeOptions, from_legacy_side: bool) -> Framer:
        marks = (self.start, self.end, self.check)
        if self.end[0] <= ord(" "):
            return DelimitedFramer(*marks)
        if from_legacy_side:
            return PrintableEndFramer(*marks, decoding, None)
        return PrintableEndFramer(*marks, DecodeOptions(UTF_8), decoding.charset)


@dataclass(frozen=True)
class FixedSpec(FramingSpec):
    widths: tuple[int, ...]

    needs_legacy_side = True

    def new_framer(self, decoding: DecodeOptions, from_legacy_side: bool) -> Framer:
        size = sum(self.widths)
        return FixedBytesFramer(size) if from_legacy_side else FixedCharactersFramer(size)


def parse_framing(text: str) -> FramingSpec:
    """Raises ValueError with the cause."""
    text = re.sub(r"\s*([:,=])\s*", r"\1", text.lower().strip())
    kind, _, rest = text.partition(":")
    parse = {"length": _parse_length, "delimited": _parse_delimited, "fixed": _parse_fixed}.get(kind)
    if parse is None:
        raise ValueError("expected length:TYPE, delimited:END, delimited:START..END or fixed:WIDTH,WIDTH")
    first, *items = rest.split(",")
    return replace(parse(first, items), text=text)


def _parse_length(kind: str, items: list[str]) -> FramingSpec:
    if kind not in LENGTH_FIELDS:
        expected = "u8, u16be, u16le, u32be, u32le or decimal1 to decimal10"
        raise ValueError(f"{kind!r} is no type of length; expected {expected}")
    settings = _parse_settings(items, "offset", "skip", "adjust")
    return LengthSpec(
        *LENGTH_FIELDS[kind],
        offset=_parse_number("offset", settings.get("offset", "0"), least=0),
        skip=_parse_number("skip", settings.get("skip", "0"), least=0),
        adjust=_parse_number("adjust", settings.get("adjust", "0"), least=-MAX_RECORD),
    )


def _parse_delimited(marks: str, items: list[str]) -> FramingSpec:
    start, has_start, end = marks.rpartition("..")
    check = _parse_settings(items, "check").get("check")
    if check is not None and check not in CHECKS:
        raise ValueError(f"{check!r} is no kind of check; expected xor or sum")
    if check and not has_start:
        raise ValueError("a check needs a start mark, as in delimited:02..03,check=xor")
    return DelimitedSpec(_parse_mark(start) if has_start else b"", _parse_mark(end), CHECKS.get(check or ""))


def _parse_fixed(first: str, items: list[str]) -> FramingSpec:
    widths = tuple(_parse_number("a column's width", item, least=1) for item in (first, *items))
    if sum(widths) > MAX_RECORD:
        raise ValueError("the columns add up to more than the limit of 1 MiB")
    return FixedSpec(widths)


def _parse_settings(items: list[str], *names: str) -> dict[str, str]:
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
