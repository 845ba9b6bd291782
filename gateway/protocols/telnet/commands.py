"""Puts commands and colour escapes back where they stood, once the text around them has been converted.

Detection may hold text while commands arrive, and they wait with it. When the text comes out, it is
matched with its source, character by character, and that gives each command's place.

A telnet command can also arrive between the two bytes of a character. The gateway forwards the command
first, then the character. A colour escape in that place goes after the character, as terminals show it.
"""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from ...charsets import UTF_8, Charset, Faults, Policy
from ...telemetry.stats import Stats

_LONGEST_CHARACTER = 4


class PendingCommand(NamedTuple):
    #: How many bytes of the held text came before it.
    offset: int
    data: bytes
    #: Whether it goes after a character that it interrupts.
    is_colour: bool


def insert_commands(commands: list[PendingCommand], source: bytes, text: bytes, stats: Stats) -> bytes:
    """`text`, which is the UTF-8 of `source`, with `commands` in it."""
    in_source, in_text = _character_bounds(source[: commands[-1].offset + _LONGEST_CHARACTER], text, stats)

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


def _character_bounds(source: bytes, text: bytes, stats: Stats) -> tuple[list[int], list[int]]:
    """The offsets between characters, in `source` and in `text`, for as far as the two can be matched."""
    in_source = [0]
    in_text = [0]
    latest = stats.charset or UTF_8
    while in_source[-1] < len(source):
        ahead = source[in_source[-1] : in_source[-1] + _LONGEST_CHARACTER]
        # Detection may change its charset at any character.
        for charset in (latest, *stats.detected, UTF_8):
            character, size = _first_character(ahead, charset, stats.on_invalid)
            if character and text.startswith(character, in_text[-1]):
                break
        else:
            break
        latest = charset
        in_source.append(in_source[-1] + size)
        in_text.append(in_text[-1] + len(character))
    return in_source, in_text


def _first_character(data: bytes, charset: Charset, on_invalid: Policy) -> tuple[bytes, int]:
    """Its UTF-8, and how many bytes of `data` it takes."""
    for size in range(1, len(data) + 1):
        character, used = charset.scan(data[:size], False, Faults(on_invalid), 0)
        if used:
            return character.encode(), used
    return b"", 0
