"""Finds the messages in a block, and the few fields of a message that bear on its charset.

    header = read_header(b"MSH|^~\\\\&|LAB||||||ADT^A01|42|P|2.5||||||8859/2\\rPID|1")
    header.label.charset        # ISO-8859-2

No character has a byte under 21, so segments can be found before the charset is known. Fields cannot: the
usual delimiters are also trail bytes in Shift_JIS, GBK, Big5 and ISO-2022-JP.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...charsets import CONTINUATIONS
from ...charsets.ascii import ESCAPE
from ...framing.converter import PIECE
from ...framing.framer import FramingError
from ...telemetry.stats import Reason
from .labels import Hl7Label, parse_label

# The index of each field, once MSH is split. MSH-1 is the separator itself, so MSH-2 has index 1.
_ENCODING_CHARACTERS = 1
_CONTROL_ID = 9
_CHARSET = 17
_SWITCHING = 19
#: Of a header's fields, this many after MSH-18's place may be the true MSH-18, pushed along by trail bytes.
_MAX_SHIFT = 32
_PIECES_IN_A_STEP = 16

_PUNCTUATION = rb"[!-/:-@\[-`{-~]"
#: MSH-1 and the start of MSH-2. They tell a header from a line of a report, such as `MSH-2: intact`.
DELIMITERS = rb"(?: \|\^[^\r\n]{2} | (?P<first>%s) (?: (?!(?P=first)) %s ){3} )" % (
    _PUNCTUATION,
    _PUNCTUATION,
)
#: A header that starts a segment, or follows a BOM. Looking back from a literal is the quick way.
MESSAGE_START = re.compile(
    rb"MSH (?: (?<![^\r\n\x0b]MSH) | (?<=\A\xef\xbb\xbfMSH) )" + DELIMITERS, re.VERBOSE
)
START_SIZE = len(b"MSH|^~\\")
#: A message's own header, of which less is asked, since one is due.
_MSH = re.compile(
    rb"""
    MSH (?: (?<![^\r\n\x0b]MSH) | (?<![!-~]MSH) (?=%s) )    # It starts a segment, or follows padding.
    (?P<separator>%s)
    [^\r\n\x0b]*+                                           # Segments end at CR, and in files often at LF.
    """
    % (DELIMITERS, _PUNCTUATION),
    re.VERBOSE,
)
#: From its second letter on: the header of a file or of a batch, or both, as the last segments.
_BATCH_HEADERS = re.compile(rb"HS(?<=[\r\n][FB]HS)[^\r\n]*+[\r\n]++(?:BHS[^\r\n]*+[\r\n]++)?\Z")
_MSA = re.compile(rb"MSA(?<=[\r\n]MSA)[^\r\n]*+")


class Header(NamedTuple):
    separator: bytes
    #: MSH-20 as it was sent, whether or not there is a label.
    switching: bytes
    label: Hl7Label | None
    #: The character around an escape sequence, which is nearly always a backslash.
    escape: bytes
    #: MSH-1 and MSH-2.
    delimiters: bytes


def split_block(block: bytes, start: int) -> Iterator[list[bytes]]:
    """Each message of the block, in small pieces. An empty list is a step that has found no end yet.

    The first piece of a message has its whole MSH. A batch's FHS and BHS have no label of their own, so they
    go with its first message.
    """
    message: list[bytes] = []
    while start < len(block):
        end = _end_of_piece(block, start)
        search_from = start + 1
        if not message and (header := _MSH.search(block, start, start + PIECE + 1)):
            if header.end() > end:
                raise FramingError("an HL7 message's header is over the limit of 4 KiB", Reason.LIMIT)
            search_from = header.end()
        following = MESSAGE_START.search(block, search_from, end + START_SIZE)
        end = end_of_message(block, search_from, following.start()) if following else end
        message.append(block[start:end])
        start = end
        if following or end == len(block):
            yield message
            message = []
        elif len(message) % _PIECES_IN_A_STEP == 0:
            yield []


def end_of_message(data: bytes | bytearray, start: int, next_header: int) -> int:
    """Where a message ends, after `start`. A batch's headers before the `next_header` go with that."""
    headers = _BATCH_HEADERS.search(data, max(start + 1, next_header - PIECE // 4), next_header)
    return headers.start() - 1 if headers else next_header


def _end_of_piece(block: bytes, start: int) -> int:
    """After a segment if there is one in reach, and never inside a UTF-8 character or an escape sequence."""
    end = start + PIECE
    if end >= len(block):
        return len(block)
    segment_end = max(block.rfind(b"\r", start, end), block.rfind(b"\n", start, end))
    if segment_end >= 0:
        return segment_end + 1
    for cut in range(end, end - 4, -1):
        if block[cut] not in CONTINUATIONS and ESCAPE not in block[cut - 2 : cut]:
            return cut
    return end


def read_header(opening: bytes) -> Header | None:
    """The header in the first piece of a message, in whatever charset that is."""
    match = _MSH.search(opening)
    if match is None:
        return None
    segment = match[0]
    separator = match["separator"]
    fields = segment.split(separator)
    encoding_characters = fields[_ENCODING_CHARACTERS]
    repetition = encoding_characters[1:2] or b"~"
    if not segment.isascii() or ESCAPE in segment:
        fields = _split_by_characters(segment, separator, repetition) or fields
    switching = _field(fields, _SWITCHING)
    label = parse_label(_field(fields, _CHARSET), repetition, switching)
    return Header(separator, switching, label, encoding_characters[2:3], separator + encoding_characters)


def _split_by_characters(segment: bytes, separator: bytes, repetition: bytes) -> list[bytes] | None:
    """The fields in the charset whose own MSH-18 names it, if trail bytes have pushed that field along."""
    tried = set()
    for candidate in segment.split(separator)[_CHARSET + 1 : _CHARSET + _MAX_SHIFT]:
        label = parse_label(candidate, repetition)
        if label is None or label.charset in tried:
            continue
        tried.add(label.charset)
        fields = label.charset.decode(without_jis_roman(segment)).encode().split(separator)
        named = parse_label(_field(fields, _CHARSET), repetition)
        if named and named.charset is label.charset:
            return fields
    return None


def without_jis_roman(data: bytes) -> bytes:
    """JIS Roman has ¥ and ‾ in the place of two delimiters, which HL7 goes on using as delimiters."""
    return data.replace(b"\x1b(J", b"\x1b(B")


def answered_id(opening: bytes, separator: bytes) -> bytes | None:
    """MSA-2, which is the control ID of the message that this one answers."""
    match = _MSA.search(opening)
    return _field(match[0].split(separator), 2) if match else None


def relabel(opening: bytes, label: Hl7Label | None) -> tuple[bytes, bytes | None]:
    """The start of a message, which is UTF-8 by now, with `label` if there is one; and its control ID."""
    match = _MSH.search(opening)
    if match is None:
        return opening, None
    separator = match["separator"]
    fields = match[0].split(separator)
    control_id = _field(fields, _CONTROL_ID)
    if label is None:
        return opening, control_id
    repetition = fields[_ENCODING_CHARACTERS][1:2]
    names = (repetition if repetition and repetition.isascii() else b"~").join(label.names)
    if _field(fields, _CHARSET) == names and _field(fields, _SWITCHING) == label.switching:
        return opening, control_id
    fields += [b""] * (_SWITCHING + 1 - len(fields))
    fields[_CHARSET] = names
    fields[_SWITCHING] = label.switching
    segment = separator.join(fields).rstrip(separator)
    return b"".join((opening[: match.start()], segment, opening[match.end() :])), control_id


def _field(fields: list[bytes], index: int) -> bytes:
    return fields[index] if index < len(fields) else b""
