"""Puts commands and colour escapes back where they stood, once the text around them has been converted.

Detection may hold text while commands arrive, and they wait with it. When the text comes out, it is
matched with its source, character by character, and that gives each command's place.

A telnet command can also arrive between the two bytes of a character. The gateway forwards the command
first, then the character. A colour escape in that place goes after the character, as terminals show it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ...charsets import UTF_8, Charset, Faults
from ...telemetry.stats import Stats

#: The bytes that show which charset some text was read in. One would not do, since any may give U+FFFD.
_LOOK_AHEAD = 64


class PendingCommand(NamedTuple):
    #: How many bytes of the held text came before it.
    offset: int
    data: bytes
    #: Whether it goes after a character that it interrupts.
    is_colour: bool


def insert_commands(commands: list[PendingCommand], source: bytes, text: bytes, stats: Stats) -> bytes:
    """`text`, which is the UTF-8 of `source`, with `commands` in it."""
    in_source = [0]
    in_text = [0]
    for read, written in _character_ends(source, text, stats):
        in_source.append(read)
        in_text.append(written)
        if read >= commands[-1].offset:
            break

    def place_of(command: PendingCommand) -> int:
        if command.is_colour:
            return in_text[min(bisect_left(in_source, command.offset), len(in_text) - 1)]
        return in_text[bisect_right(in_source, command.offset) - 1]

    pieces = []
    start = 0
    for command in sorted(commands, key=place_of):
        place = place_of(command)
        pieces += [text[start:place], command.data]
        start = place
    return b"".join(pieces) + text[start:]


def _character_ends(source: bytes, text: bytes, stats: Stats) -> Iterator[tuple[int, int]]:
    """Where each character ends in `source` and in `text`, for as far as the two can be matched."""

    def follow(charset: Charset, read: int, written: int) -> list[tuple[int, int]]:
        ends = []
        for end in range(read + 1, min(read + _LOOK_AHEAD, len(source)) + 1):
            characters, used = charset.scan(source[read:end], False, Faults(stats.on_invalid), 0)
            if not text.startswith(characters.encode(), written):
                break
            if used:
                read += used
                written += len(characters.encode())
                ends.append((read, written))
        return ends

    # Detection may change its charset at any character, so each turn follows the one that fits furthest.
    charsets = dict.fromkeys((stats.charset or UTF_8, *stats.detected, UTF_8))
    ends = [(0, 0)]
    while ends := max((follow(each, *ends[-1]) for each in charsets), key=lambda ends: ends[-1:]):
        yield from ends
