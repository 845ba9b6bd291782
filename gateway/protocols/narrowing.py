"""Charsets that refuse to write some of their characters, for protocols in which those would do harm.

    narrowed(lookup("iso-2022-jp")).encode("¥100")    # b"?100"

ISO-2022-JP writes ¥ and ‾ as the bytes of backslash and tilde. HL7 and ASTM use those as delimiters, so a
price would break the field that it stands in.
"""

from functools import lru_cache

from ..charsets import Charset, SingleByte
from ..charsets.iso2022jp import Iso2022Jp

_JIS_ROMAN_LETTERS = "¥‾"
#: Where the Windows pages have letters and signs, and ISO 8859 has none.
_WINDOWS_ONLY = slice(0x80, 0xA0)


@lru_cache(maxsize=64)
def narrowed(charset: Charset, as_iso_8859: bool = False) -> Charset:
    """`charset`, never writing a delimiter for another character, nor `as_iso_8859` a byte from 80 to 9F."""
    if isinstance(charset, Iso2022Jp):
        forbidden = _JIS_ROMAN_LETTERS
    elif as_iso_8859 and isinstance(charset, SingleByte):
        forbidden = charset.table[_WINDOWS_ONLY]
    else:
        return charset
    return charset.variant(meanings={}, spellings=dict.fromkeys(forbidden, b""))
