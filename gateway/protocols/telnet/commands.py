"""Puts commands and colour escapes back where they stood, once the text around them has been converted.

Detection may hold text while commands arrive, and they wait with it. When the text comes out, decoding
its source again up to each command gives that command's place.

A telnet command can also arrive between the two bytes of a character. The gateway forwards the command
first, then the character. A colour escape in that place goes after the character, as terminals show it.
"""

from typing import NamedTuple

from ...charsets import UTF_8, Charset, Decoder, Faults, Policy
from ...detection.records import split_records


class PendingCommand(NamedTuple):
    #: How many bytes of the held text came before it.
    offset: int
    data: bytes
    #: Whether it goes after a character that it interrupts.
    is_colour: bool


def insert_commands(
    commands: list[PendingCommand], source: bytes, text: bytes, charset: Charset | None, policy: Policy
) -> bytes:
    """`text`, which is the UTF-8 of `source`, with `commands` in it.

    If their places are lost, they go at the end of their record.
    """
    places: list[int] = []
    records = list(zip(split_records(source), split_records(text), strict=False))
    if not (charset and charset.ascii_compatible and sum(len(old) for old, _ in records) == len(source)):
        records = [(source, text)]
    start = end = size = 0
    # Each record may have been read in another charset.
    for old, new in records:
        start, end = end, end + len(old)
        within = [each for each in commands[len(places) :] if each.offset <= end]
        places += [size + place for place in _places_in(old, start, new, within, charset or UTF_8, policy)]
        size += len(new)

    pieces = []
    start = 0
    for place, command in sorted(zip(places, commands, strict=True), key=lambda placed: placed[0]):
        pieces += [text[start:place], command.data]
        start = place
    return b"".join(pieces) + text[start:]


def _places_in(
    source: bytes, start: int, text: bytes, commands: list[PendingCommand], charset: Charset, policy: Policy
) -> list[int]:
    """`start` is the offset of `source` in the held text."""
    for candidate in (charset, UTF_8) if commands else ():
        if text.startswith(candidate.decoder(Faults(policy)).to_utf8(source)):
            moved = [each._replace(offset=each.offset - start) for each in commands]
            return _places(moved, source, candidate.decoder(Faults(policy)))
    return [len(text)] * len(commands)


def _places(commands: list[PendingCommand], source: bytes, decoder: Decoder) -> list[int]:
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
