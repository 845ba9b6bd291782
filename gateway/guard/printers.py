"""Print jobs in ESC/POS, ESC/P, Star's line mode and PCL, and labels. Most are text, but not these:

ESC $ C8 00                         a position, whose C8 is a number
GS ( k 08 00 1P0 текст              counted data, such as a picture or the text of a QR code
ESC t 11 текст ESC t 02 façade      text in two code pages, of which one charset can read only one
"""

import re

from ..charsets.ascii import ESCAPE
from ..patterns import Cue, lazy
from .controls import COLOUR
from .watch import Sign
from .window import Finding, Window

_GS = 0x1D
#: A job may open with a reset, a code page, a line spacing, or PJL's exit from any language. A label opens
#: with its size in TSPL, and with an empty buffer, a code page or its width in EPL.
JOB_OPENING = lazy(rb"\x1b(?:[@E3+]|\x1d?t|%-12345X)|[\r\n]{0,4}(?:SIZE [0-9]|N\r?\n|I8,|q[0-9]{3})")
#: Libraries send none of those unless they are told to. So a job also shows, wherever it stands, by a command
#: that neither a terminal's escapes nor IRC's mark for italics can pass for. Most have a small number.
_COMMANDS = (
    Cue(
        ESCAPE,
        rb"\x1b(?:[!a][\0-\x02]|[Rt][\0-\x08\x0e-\x1a]|t[!-5]|b[ -~][\x01-\x04][\x01-\x08]"
        rb"|[!3][\x80-\xff]|\$[\x80-\xff][\0-\x02])",
    ),
    Cue(_GS, rb"\x1d(?:[!BHVbfw][\0-\x06]|\([Lk](?s:.)[\0-\x08]|v0\0|yS[0-2][\0-\x08])"),
)

_NUMBERS = Sign("print commands, as in ESC/POS or PCL, whose numbers are not text", may_be_wide=True)
STATUS = Sign("a printer's status, whose flags are not text")
_PAGES = Sign("a print job that switches between code pages with ESC t", may_be_wide=True)
#: A command is followed for this many bytes.
LONGEST_COMMAND = 1 << 10
#: A command, up to the first byte of its parameters or its counted data that is outside ASCII.
_NUMBER = lazy(
    rb"(?:\x1b[ !+3JQWdt]|\x1c[!p]|\x1d[!ah]|\x1dV[AB]|(?:\x1b[$\\]|\x1cS|\x1d[$LPW\\]).??|\x1bp..??"
    rb"|\x1bW.[\0-\x02].{0,5}?|\x10\x14.{0,2}?|\x1d\(.|\x1bb..."
    rb"|(?:\x1b\*(?![a-z])|\x1b\*b[0-9]+W|\x1b&p[0-9]+X|\x1d(?:\*|v0|y[DS]|[(8]L|\(k...P)"
    rb"|\nBITMAP [0-9, ]{9}|\nGW[0-9,]{7})"
    rb"[^\x1b\x1d\x80-\xff]{0,1000}+)(?=[\x80-\xff])",
    re.DOTALL,
)
#: The commands that set a style, feed, cut, open the drawer or ask for status, as far as they have come.
#: A dot-matrix printer turns wide and narrow print on and off with SO, DC4, SI and DC2.
_SETTING = lazy(
    rb"\x1b(?:W.[\0-\x02].{0,6}|[ !+\-3EGJMRTVWadkrtx{].?|[$\\ci].{0,2}|p.{0,3}|D[^\0\n]{0,32}\0?)"
    rb"|\x1c(?:[!\-CW].?|[Sp].{0,2}|[&.])|\x10(?:[\x04\x05].?|\x14.{0,3}|\Z)|[\x0e\x0f\x12\x14]"
    rb"|\x1d(?:V[AB]?.?|[!BHIabfhrtw].?|k.{0,2}|[$LPW\\].{0,2}|\(k.{0,2})?",
    re.DOTALL,
)
#: After ESC, GS begins a command of Star's.
_STATUS_REQUEST = lazy(rb"\x10\x04[\x01-\x04]|(?<!\x1b)\x1d(?:[Ir][\x01-\x03]|a[\x01-\x0f])")
_PAGE_OR_TEXT = lazy(rb"\x1b\x1d?t(.)|[\x80-\xff][^\x1b]*+", re.DOTALL)


def find_command(window: Window) -> int | None:
    """The index of the first one's last byte. An earlier colour code shows that they are for a terminal."""
    data = window.data
    if ESCAPE not in data and _GS not in data:
        return None
    commands = filter(None, (cue.search(data, max(window.fresh - 4, 0)) for cue in _COMMANDS))
    ends = (command.end() - 1 for command in commands if not COLOUR.search(data[: command.start()], 0))
    return min(ends, default=None)


def blank_settings(data: bytes) -> bytes:
    """Put spaces for a receipt's ordinary commands, whose small numbers would pass for binary data."""
    return _SETTING.sub(lambda command: b" " * len(command[0]), data)


class PrintJob:
    """The rule for a direction that has shown itself to be one."""

    def __init__(self) -> None:
        #: The page that was chosen last, and the one in which the first text outside ASCII came.
        self._page = b""
        self._page_of_text = b""
        self._first_text: int | None = None
        #: The printer's answers are bytes of flags, which would pass for lengths or binary data.
        self.has_asked_for_status = False

    def follow(self, window: Window) -> list[Finding | None]:
        self.has_asked_for_status |= _STATUS_REQUEST.search(window.data, max(window.fresh - 2, 0)) is not None
        command = _NUMBER.search(window.data, max(window.fresh - LONGEST_COMMAND, 0))
        findings = [self._find_second_page(window)]
        if command:  # It has left already, if only a later command has shown that this is a job.
            end = command.end() + 1
            findings.append(window.prove(_NUMBERS, window.find_change(end - 1, end), end))
        return findings

    def _find_second_page(self, window: Window) -> Finding | None:
        for match in _PAGE_OR_TEXT.finditer(window.data, max(window.fresh - 3, 0)):
            offset = window.start + match.start()
            if match[1]:
                self._page = match[1]
            elif self._first_text is None or not self._page_of_text:
                self._first_text = offset
                self._page_of_text = self._page
            elif self._page != self._page_of_text:
                return Finding(offset, _PAGES, harm=self._first_text)
        return None
