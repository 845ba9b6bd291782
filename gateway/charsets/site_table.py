"""A site's own characters, laid over a charset. The table has the form of Unicode's mapping files.

names = with_table(lookup("shift_jis"), "0xF040 0x20BB7  # the 𠮷 of 𠮷田")
names.decode(b"\\xf0\\x40\\x93\\x63")    # "𠮷田"
"""

import re
import unicodedata

from .base import Charset
from .stored import HOLE

#: The most code points in one entry. On the way back, one fewer than this can wait for the rest.
MAX_CODE_POINTS = 16

_ENTRY = r"""(?ix)
    0x (?P<code> [0-9a-f]+ )                                # the bytes
    \s+ (?P<text> 0x[0-9a-f]+ (?: \s*\+\s* 0x[0-9a-f]+ )* )  # code points, joined by +
"""
#: How Unicode's files list bytes that have no character.
_NO_ENTRY = r"(?i)\s*0x[0-9a-f]+\s+#\s*(?:UNDEFINED|DBCS LEAD BYTE)\s*"


def with_table(charset: Charset, text: str) -> Charset:
    """A charset of the same name that has the entries of `text`, in both directions.

    Raises ValueError, with the line's number, for a line that cannot be right, and for an empty table.
    """
    if charset.name.startswith("UTF"):
        raise ValueError(f"a table cannot be laid over {charset.name}, which has every character already")
    entries = _read_entries(charset, text)
    if not entries:
        raise ValueError("the table has no entries; each is a line such as 0xF040 0x20BB7")
    changes = {code: meaning for code, meaning in entries.items() if meaning != charset.meaning(code)}
    variant = charset.variant(changes, _spellings(charset, entries, changes))
    variant.has_table = True
    return variant


def _read_entries(charset: Charset, text: str) -> dict[bytes, str]:
    entries: dict[bytes, str] = {}
    first_lines: dict[bytes, int] = {}
    for number, line in enumerate(re.split("\r\n|\r|\n", text), 1):
        # Unicode's own files end with DOS's end-of-file mark.
        content = line.partition("#")[0].replace("\x1a", "").strip()
        if not content or re.fullmatch(_NO_ENTRY, line):
            continue
        try:
            code, meaning = _read_entry(content)
            _check_entry(charset, code, meaning)
            if entries.setdefault(code, meaning) != meaning:
                raise ValueError(f"{_show(code)} has another meaning on line {first_lines[code]}")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        first_lines.setdefault(code, number)
    return entries


def _read_entry(content: str) -> tuple[bytes, str]:
    match = re.fullmatch(_ENTRY, content)
    if match is None:
        raise ValueError(f"expected bytes and code points, such as 0xF040 0x20BB7, not {content[:40]!r}")
    digits = match["code"]
    if len(digits) % 2 or len(digits) > 8:
        raise ValueError(f"0x{digits[:40]} is not one to four whole bytes")
    # Some files pad every code to four digits.
    code = bytes.fromhex(digits).lstrip(b"\0") or b"\0"
    return code, "".join(map(_read_character, match["text"].split("+")))


def _read_character(number: str) -> str:
    code_point = int(number, 16)
    if code_point > 0x10FFFF or chr(code_point) in (HOLE, "\ufffe", "\uffff"):
        raise ValueError(f"{number.strip()[:40]} is not a character")
    if 0xD800 <= code_point <= 0xDFFF:
        raise ValueError(f"{number.strip()} is half of a surrogate pair; give the whole code point")
    return chr(code_point)


def _check_entry(charset: Charset, code: bytes, meaning: str) -> None:
    standard = charset.meaning(code)
    if meaning == standard:
        return
    if standard is None:
        raise ValueError(f"{_show(code)} is not one whole character in {charset.name}")
    # Delimiters, markup and line ends are ASCII, and must not appear or vanish in conversion.
    if standard and standard.isascii():
        raise ValueError(f"{_show(code)} is ASCII's {standard!r}, which cannot be remapped")
    if meaning.isascii():
        raise ValueError(f"{_show(code)} cannot stand for {meaning[:40]!r}, since ASCII cannot be remapped")
    if len(meaning) > MAX_CODE_POINTS:
        raise ValueError(f"an entry may have {MAX_CODE_POINTS} code points at most")
    if len(meaning) > 1 and any(unicodedata.category(character) == "Cc" for character in meaning):
        raise ValueError("an entry of several code points cannot hold a control character")


def _spellings(charset: Charset, entries: dict[bytes, str], changes: dict[bytes, str]) -> dict[str, bytes]:
    """What the table changes on the way back."""
    speller = charset.speller
    taken = {charset.spelling(code) for code in changes}

    # Text that was written with bytes that now mean something else can no longer be written so.
    displaced = [charset.meaning(code) or "" for code in changes]
    texts = {*speller.repertoire(), *speller.exceptions, *displaced}
    spellings = {text: b"" for text in texts if speller.spell(text) in taken}

    # Of several lines for one text the first is used, unless the charset itself writes one of the others.
    choices: dict[str, list[bytes]] = {}
    for code, meaning in entries.items():
        choices.setdefault(meaning, []).append(charset.spelling(code))
    for meaning, listed in choices.items():
        usual = speller.spell(meaning)
        if usual in listed:
            spellings.pop(meaning, None)
        elif not meaning.isascii():
            spellings[meaning] = listed[0]
    return spellings


def _show(code: bytes) -> str:
    return f"0x{code.hex().upper()}"
