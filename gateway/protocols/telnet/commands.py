"""Puts commands and colour escapes back where they stood, once the text around them has been converted.

Detection may hold text while commands arrive, and they wait with it. When the text comes out, decoding
its source again up to each command gives that command's place.

A telnet command can also arrive between the two bytes of a character. The gateway forwards the command
first, then the character. A colour escape in that place goes after the character, as terminals show it.
"""

from typing import NamedTuple

from ...charsets import UTF_8, Decoder, Faults
from ...detection.records import split_records
from ...telemetry.stats import Stats


class PendingCommand(NamedTuple):
    #: How many bytes of the held text came before it.
    offset: int
    data: bytes
    #: Whether it goes after a character that it interrupts.
    is_colour: bool


def insert_commands(commands: list[PendingCommand], source: bytes, text: bytes, stats: Stats) -> bytes:
    """`text`, which is the UTF-8 of `source`, with `commands` in it.

    If their places are lost, they go at the end of their record.
    """
    records = list(zip(split_records(source), split_records(text), strict=False))
    is_wide = stats.charset is not None and not stats.charset.keeps_ascii
    if is_wide or sum(len(old) for old, _ in records) < len(source):
        records = [(source, text)]
    places: list[int] = []
    start = size = 0
    # Each record may have been read in another charset.
    for old, new in records:
        due = [each for each in commands[len(places) :] if each.offset <= start + len(old)]
        if within := [each._replace(offset=each.offset - start) for each in due]:
            places += [size + place for place in _places(within, old, new, stats)]
        start += len(old)
        size += len(new)

    pieces = []
    start = 0
    for place, command in sorted(zip(places, commands, strict=True), key=lambda placed: placed[0]):
        pieces += [text[start:place], command.data]
        start = place
    return b"".join(pieces) + text[start:]


def _places(commands: list[PendingCommand], source: bytes, text: bytes, stats: Stats) -> list[int]:
    for charset in (stats.charset or UTF_8, *stats.detected, UTF_8):
        if text.startswith(charset.decoder(Faults(stats.on_invalid)).to_utf8(source)):
            break
    else:
        return [len(text)] * len(commands)
    decoder = charset.decoder(Faults(stats.on_invalid))
    places = []
    read = size = 0
    for command in commands:
        size += len(decoder.to_utf8(source[read : command.offset]))
        read = command.offset
        place = size
        if command.is_colour and decoder.pending:
            place += _size_of_character(decoder, source[read : read + 3])
        places.append(place)
    return places


def _size_of_character(decoder: Decoder, following: bytes) -> int:
    """The size in UTF-8 of the character that `decoder` has begun, and that `following` ends."""
    trial = decoder.charset.decoder(Faults(decoder.faults.on_invalid))
    trial.to_utf8(decoder.pending)
    for byte in following:
        if text := trial.to_utf8(bytes([byte])):
            return len(text)
    return 0
