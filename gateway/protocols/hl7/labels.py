"""HL7's names for charsets: MSH-18 (table 0211), and MSH-20 (table 0356), which says how they switch.

parse_label(b"~ISO IR87", b"~", b"ISO 2022-1994").charset       # ISO-2022-JP-1
label_for(lookup("iso-8859-2")).names                           # (b"8859/2",)
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ...charsets import ISO_2022_JP, ISO_2022_JP_1, JIS_X_0201, UTF_8, Charset, lookup
from ...charsets.iso2022jp import Iso2022Jp
from ...detection.declarations import HL7_NAMES
from ...detection.prior import Trust, trust_in
from ..narrowing import narrowed

#: A longer MSH-18 or MSH-20 is no label. This bounds what is cached and remembered.
MAX_LABEL = 96

_ISO_2022 = b"ISO 2022-1994"
#: These say nothing of the bytes above 7F, though the gateway's own table has them as windows-1252.
_ASCII = re.compile(r"|us|.*ascii|iso-?ir-?6|ansi.*|.*646.*|.*367")
#: Names of table 0211 that are no labels of the gateway's, or that mean something else here.
_OWN_NAMES = {"isoir14": JIS_X_0201, "jisx0202": ISO_2022_JP_1, "jas2020": ISO_2022_JP_1, "unicode": UTF_8}
#: The Windows page for the same languages as each part of ISO 8859.
_WINDOWS_SISTERS = {
    "ISO-8859-2": "windows-1250",
    "ISO-8859-4": "windows-1257",
    "ISO-8859-5": "windows-1251",
    "ISO-8859-6": "windows-1256",
    "ISO-8859-7": "windows-1253",
    "ISO-8859-8": "windows-1255",
    "ISO-8859-8-I": "windows-1255",
    "ISO-8859-13": "windows-1257",
    "ISO-8859-15": "windows-1252",
}


class Hl7Label(NamedTuple):
    #: What text under this label is read as.
    charset: Charset
    #: The repetitions of MSH-18.
    names: tuple[bytes, ...]
    #: MSH-20.
    switching: bytes = b""

    @property
    def trust(self) -> Trust:
        return trust_in(self.charset, self.names[0])

    def for_writing(self) -> Charset:
        """A label is read as its usual superset, but only what it promises is written under it."""
        names = _fold(b" ".join(self.names))
        charset = self.charset
        if charset is ISO_2022_JP_1 and "159" not in names and "jp-1" not in names:
            charset = ISO_2022_JP
        is_iso_8859 = charset.name in ("windows-1252", "windows-1254") and "125" not in names
        return narrowed(charset, is_iso_8859)


UTF_8_LABEL = Hl7Label(UTF_8, (HL7_NAMES["UTF-8"],))


def parse_label(field: bytes, repetition: bytes, switching: bytes = b"") -> Hl7Label | None:
    """The label of these MSH-18 and MSH-20, or None if it is empty, ASCII or unknown."""
    if not field or len(field) > MAX_LABEL or len(switching) > MAX_LABEL:
        return None
    return _parse_label(field, repetition, switching)


@lru_cache(maxsize=256)
def _parse_label(field: bytes, repetition: bytes, switching: bytes) -> Hl7Label | None:
    names = tuple(field.split(repetition))
    charsets = [charset for charset in map(_charset_named, names) if charset]
    if not charsets or not (field + switching).isascii():
        return None
    # The first repetition is the default, and escape sequences switch to the others.
    is_japanese = ISO_2022_JP_1 in charsets and charsets[0] is not UTF_8
    return Hl7Label(ISO_2022_JP_1 if is_japanese else charsets[0], names, switching)


@lru_cache(maxsize=64)
def label_for(charset: Charset) -> Hl7Label:
    """The label of a route's charset. MSH-18 is empty where HL7 has no name for it."""
    names = tuple(HL7_NAMES.get(charset.name, b"").split(b"~"))
    return Hl7Label(charset, names, _ISO_2022 if isinstance(charset, Iso2022Jp) else b"")


def windows_sister(charset: Charset) -> Charset | None:
    """What a Windows program is likely to have sent, if it says `charset` and that is not true."""
    name = _WINDOWS_SISTERS.get(charset.name)
    return lookup(name) if name else None


def _charset_named(name: bytes) -> Charset | None:
    folded = _fold(name)
    if _ASCII.fullmatch(folded):
        return None
    charset = _OWN_NAMES.get(folded) or lookup(folded)
    if charset is None and folded.startswith("unicode"):
        charset = lookup(folded.removeprefix("unicode"))
    # A label that could be read as ASCII is wrong if it names UTF-16 or EBCDIC.
    return charset if charset and charset.decode(b"MSH") == "MSH" else None


def _fold(name: bytes) -> str:
    return name.decode("latin-1").lower().replace(" ", "").replace("_", "-")
