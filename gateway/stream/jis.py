"""ISO-2022-JP inside a detected stream. It is seven-bit, so only its escape sequences give it away."""

import re

from ..charsets import ISO_2022_JP, ISO_2022_JP_1, Charset
from ..telemetry.stats import Stats
from .named import SHORT_STEP, Named
from .stage import END, NO_HURRY, Urgency, Wrapper, drain

# A switch to a double-byte set, and the first byte of a character. A terminal's ESC ( B is no switch, and
# nor is a printer's ESC $ @ NUL, which sets a position.
_SWITCH = re.compile(rb"\x1b(?:(?P<whole>\$(?:[@B]|\(D)[!-~\x1b])|(?:\$\(?|(?P<bare>\$(?:[@B]|\(D)))?\Z)")
# Under the label ISO-2022-JP, a switch to any of its sets.
_LABELLED_SWITCH = re.compile(rb"\x1b(?:(?P<whole>\$[@B]|\$\(D|\([BJI])|(?:\$\(?|\()?\Z)")
_FOREIGN = re.compile(
    rb"""
      [\x80-\xff]                               # a byte that ISO-2022-JP never has
    | \x1b (?=[$(]|\Z)                          # or the designation of a set
      (?! \([BJI] | \$[@B] | \$\(D )            # that is not its own,
      (?P<unfinished> (?: \$\(? | \( )? \Z )?   # which may only be unfinished
    """,
    re.VERBOSE,
)
_LONGEST_ESCAPE = 5


def find_switch(data: bytes, end: int, labelled: bool, at_rest: bool = True) -> tuple[int, bool] | None:
    """Where `data[:end]` switches to ISO-2022-JP, and whether it surely does.

    If not, `data` ends too soon. `at_rest` says that the sender has paused or finished.
    """
    pattern = _LABELLED_SWITCH if labelled else _SWITCH
    match = pattern.search(data, 0, end + _LONGEST_ESCAPE)
    if match is None or match.start() >= end:
        return None
    return match.start(), match.lastgroup == "whole" or (at_rest and match.lastgroup == "bare")


class JisRun(Wrapper):
    """Decodes ISO-2022-JP up to the first byte that it cannot have. Then it is `over`."""

    over = False

    def __init__(self, stats: Stats, offset: int) -> None:
        super().__init__(Named(ISO_2022_JP_1.on_a_terminal, stats, offset=offset))

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        size = min(len(self._input), SHORT_STEP)  # The decoder goes from escape to escape in Python.
        self.more = size < len(self._input)
        self.over = urgency is END and not self.more
        foreign = _FOREIGN.search(self._input, 0, size + _LONGEST_ESCAPE)
        if foreign and foreign.start() < size:
            size = foreign.start()
            self.more = False
            self.over = urgency is END or foreign["unfinished"] is None
        text = drain(self.inner, self._input[:size], END if self.over else NO_HURRY)
        self._input = self._input[size:]
        return text

    @property
    def charset(self) -> Charset:
        return ISO_2022_JP
