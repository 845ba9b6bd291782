"""Everything that is known of a text before its first byte.

Prior(candidates=(utf_8, windows_1250))             # a list
Prior(label=Label(koi8_r, Trust.DECLARED))          # Content-Type: text/plain; charset=koi8-r
Prior(languages=("pl",), history=history)           # --language pl, and a sender seen before
"""

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from ..charsets import UTF_8, Charset, Unicode, lookup

if TYPE_CHECKING:
    from .history import SenderHistory


class Trust(Enum):
    """How far a label is believed. Under each of them, a record that is clearly UTF-8 is read as that."""

    #: Servers send it when nobody has told them anything. Any charset that reads clearly better wins.
    DEFAULT = auto()
    #: The message states it. It loses if the bytes are invalid in it, if the named charset reads clearly
    #: better, or on overwhelming evidence.
    DECLARED = auto()
    #: The operator has named it. No other legacy charset is considered.
    NAMED = auto()


def trust_in(charset: Charset, name: bytes) -> Trust:
    """`iso-8859-1`, `us-ascii` and HL7's `8859/1` mean windows-1252 too, and software comes with them."""
    is_default = charset.name == "windows-1252" and b"1252" not in name
    return Trust.DEFAULT if is_default else Trust.DECLARED


class Label(NamedTuple):
    charset: Charset
    trust: Trust = Trust.DECLARED
    #: The text itself has it, so the log should say if it is overruled. Otherwise it is only expected.
    is_stated: bool = True

    @staticmethod
    def parse(name: bytes) -> "Label | None":
        """The label that a peer gave, or None if it names no known charset."""
        charset = lookup(name.decode("latin-1"))
        return Label(charset, trust_in(charset, name)) if charset else None

    @staticmethod
    def found_in_ascii(name: bytes) -> "Label | None":
        """The same for a document's own label. If that could be read as ASCII, it is not UTF-16 or EBCDIC."""
        label = Label.parse(name)
        if label is None:
            return None
        if isinstance(label.charset, Unicode):
            return Label(UTF_8)
        return label if label.charset.keeps_ascii else None


class Prior(NamedTuple):
    #: What to detect among, or None for everything that `auto` considers.
    candidates: tuple[Charset, ...] | None = None
    #: The languages to expect.
    languages: tuple[str, ...] = ()
    label: Label | None = None
    #: Where to look first if the label turns out wrong: the route's charset, or a second declaration.
    fallbacks: tuple[Charset, ...] = ()
    history: "SenderHistory | None" = None
    #: The route's own charset, if it has one. A label that agrees with it is not checked.
    named: Charset | None = None
    #: The one of the fallbacks that is weighed whenever it reads a text otherwise than the label does.
    rival: Charset | None = None


class Scope(Enum):
    """How much of a stream one charset is expected to cover."""

    #: All of it, so the detector may settle.
    STREAM = auto()
    #: One message of a framed stream. The next may come from another sender.
    MESSAGE = auto()
    #: One record of plain text, as under `--detect line`.
    LINE = auto()


# Globals are quicker to reach than the members of an enum, and these are on the path of every verdict.
STREAM, MESSAGE, LINE = Scope
