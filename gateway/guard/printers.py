"""Print jobs in ESC/POS, ESC/P and PCL. A receipt in one code page is text, but these three are not.

ESC $ C8 00                         a position, whose C8 is a number
GS ( k 08 00 1P0 текст              counted data, such as a picture or the text of a QR code
ESC t 11 текст ESC t 02 façade      text in two code pages, of which one charset can read only one
"""

import re

from ..patterns import lazy
from .watch import Sign
from .window import Finding, Window

#: A job opens with a reset, with the choice of a code page, or with PJL's exit from any language.
OPENINGS = (b"\x1b@", b"\x1bE", b"\x1bt", b"\x1b%-12345X")

_NUMBERS = Sign("printer commands in ESC/POS or PCL, whose numbers are not text")
_PAGES = Sign("a print job that switches between code pages with ESC t")
#: A command is followed for this many bytes.
LONGEST_COMMAND = 1 << 10
#: A command, up to the first byte of its parameters or its counted data that is outside ASCII.
_NUMBER = lazy(
    rb"(?:\x1b[ !3Jdt]|\x1d[!h]|\x1dV[AB]|(?:\x1b[$\\]|\x1d[$LW\\]).??|\x1bp..??|\x1d\(."
    rb"|(?:\x1b\*(?![a-z])|\x1b\*b[0-9]+W|\x1b&p[0-9]+X|\x1d(?:\*|v0|[(8]L|\(k...P))"
    rb"[^\x1b\x1d\x80-\xff]{0,1000}+)(?=[\x80-\xff])",
    re.DOTALL,
)
#: The commands that set a style, feed, cut or open the drawer, as far as they have come. GS begins many.
#: A dot-matrix printer turns wide and narrow print on and off with SO, DC4, SI and DC2.
_SETTING = lazy(
    rb"\x1b(?:[ !\-3EGJMRVWadkrtx{].?|[$\\c].{0,2}|p.{0,3})|\x1c[!\-CW].?|[\x0e\x0f\x12\x14]"
    rb"|\x1d(?:V[AB]?.?|[!BHbfhw].?|[$LW\\].{0,2}|\(k.{0,2})?",
    re.DOTALL,
)
_PAGE_OR_TEXT = lazy(rb"\x1bt(.)|[\x80-\xff][^\x1b]*+", re.DOTALL)


def blank_settings(data: bytes) -> bytes:
    """Put spaces for a receipt's ordinary commands, whose small numbers would pass for binary data."""
    return _SETTING.sub(lambda command: b" " * len(command[0]), data)


class PrintJob:
    """The rule for a direction that has opened as one."""

    def __init__(self) -> None:
        #: The page that was chosen last, and the one in which the first text outside ASCII came.
        self._page = b""
        self._page_of_text = b""
        self._first_text: int | None = None

    def follow(self, window: Window) -> list[Finding | None]:
        command = _NUMBER.search(window.data, max(window.fresh - LONGEST_COMMAND, 0))
        number = Finding(window.start + command.end(), _NUMBERS) if command else None
        return [number, self._find_second_page(window)]

    def _find_second_page(self, window: Window) -> Finding | None:
        for match in _PAGE_OR_TEXT.finditer(window.data, max(window.fresh - 2, 0)):
            offset = window.start + match.start()
            if match[1]:
                self._page = match[1]
            elif self._first_text is None or not self._page_of_text:
                self._first_text = offset
                self._page_of_text = self._page
            elif self._page != self._page_of_text:
                return Finding(offset, _PAGES, harm=self._first_text)
        return None
