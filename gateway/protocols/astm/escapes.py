"""Bytes in hex (ASTM E1394). They are written as in HL7, but with the last of the header's delimiters.

M&XFC&ller    ->    M&XC3BC&ller

They may be an instrument's data too, so they are never what a charset is guessed from.
"""

import re
from collections.abc import Iterator

from ...charsets import UTF_8
from ...framing.converter import PIECE
from ...framing.text import RecordReader, RecordWriter
from ..hl7.escapes import sequences_for
from .frames import SHORT_TEXT

#: Escapes that touch, since a character may span two, and the start of one more.
_OPEN_END = rb"(?:%(e)sX[0-9A-Fa-f]++%(e)s)*(?:%(e)s(?:X[0-9A-Fa-f]*+)?)?\Z"


def split_open_end(text: bytes, escape: bytes) -> tuple[bytes, bytes]:
    """Part the text of a frame that ends in ETB from the end that has to wait for the next frame."""
    start = max(len(text) - SHORT_TEXT, 0)
    match = escape in text[start:] and re.search(_OPEN_END % {b"e": re.escape(escape)}, text[start:])
    return (text[: start + match.start()], match[0]) if match else (text, b"")


def respelt(text: bytes, escape: bytes, converter: RecordReader | RecordWriter) -> Iterator[bytes]:
    """`text` has been through `converter`, but for its escapes."""
    sequences = sequences_for(escape)
    pieces = [text[at : at + PIECE] for at in range(0, len(text), PIECE)]
    source = converter.reply_charset if isinstance(converter, RecordReader) else UTF_8
    target = converter.target()
    if source and target and source is not target:
        yield from sequences.converted(pieces, source, target, converter.stats)
        return
    if source is None and (yield from sequences.find_text(pieces)):
        converter.stats.warn("an ASTM hex escape is not converted, since its sender's charset is not known")
    yield text
