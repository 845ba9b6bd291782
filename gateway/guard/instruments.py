"""Blocks in a session with an instrument (SCPI). Each states its length, and most hold samples.

    DISP:TEXT "Lot #215 текст"      a string, which is text
    MMEM:DATA "a.txt",#15текст      a block: one digit of length, which says five bytes

Text has such numbers too, so they count only once the client has opened with a command of SCPI.
"""

from ..patterns import Cue, lazy
from .watch import Sign
from .window import REACH, Finding, Window

#: A common command such as `*IDN?`, or a command or query of one of the usual subsystems.
SCPI_OPENING = lazy(
    rb"\*(?i:IDN|RST|CLS|OPC|OPT|ES[ER]|STB|WAI)[?;\s]|:?(?:CALC|CURV|DATA|DISP|FORM|HCOP|INIT|MMEM|SENS|SOUR"
    rb"|SYST|TRAC|WAV)[A-Za-z]*[0-9]?(?::[A-Z]{3}|\?)"
)
_BLOCK = Sign("SCPI blocks, which state their length")
_LENGTHS = b"|".join(b"%d[0-9]{%d}" % (digits, digits) for digits in range(10))
_HEADER = Cue(ord("#"), rb"#(?<![^\n ,;]#)(?:%s)" % _LENGTHS)
_LONGEST_HEADER = len(b"#9000000001")


def find_block(window: Window) -> Finding | None:
    data = window.data
    index = max(window.fresh - _LONGEST_HEADER, 0)
    while header := _HEADER.search(data, index):
        line = data[max(header.end() - REACH, 0) : header.start()].rpartition(b"\n")[2]
        if header.end() > window.fresh and line.count(b'"') % 2 == 0:
            return Finding(window.start + header.end(), _BLOCK)
        index = header.end()
    return None
