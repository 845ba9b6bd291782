"""The XML declaration, which names its document's charset and must go on being true of it.

    >>> relabel(b'<?xml version="1.0" encoding="GBK"?><a/>', UTF_8)
    b'<?xml version="1.0" encoding="utf-8"?><a/>'

A declaration with no `encoding` names nothing, and stays as it is.
"""

import re

from ..charsets import UTF_8, Charset, lookup
from ..patterns import lazy
from .prior import Label

#: A declaration is looked for within this many bytes.
MAX_DECLARATION = 1024

_ENCODING = lazy(
    rb"""
    \s*+                        # XML allows no space here, but templates leave some and parsers skip it
    <\?xml \s [^>]*?
    encoding \s*+ = \s*+ ["'] (?P<label>[^"'>]*+) ["']
    """,
    re.VERBOSE,
)


def declared_label(opening: bytes) -> Label | None:
    """The label in the declaration with which a document starts, if there is one and it is known."""
    match = _ENCODING.match(opening, 0, MAX_DECLARATION)
    return Label.found_in_ascii(match["label"]) if match else None


def relabel(document: bytes, charset: Charset) -> bytes:
    """A document, or its start, with its declaration naming `charset`. It must still agree with ASCII."""
    match = _ENCODING.match(document, 0, MAX_DECLARATION)
    if match is None:
        return document
    named = lookup(match["label"].decode("latin-1"))
    if named and named.name == charset.name:
        return document
    name = b"utf-8" if charset is UTF_8 else charset.name.encode()
    return document[: match.start("label")] + name + document[match.end("label") :]
