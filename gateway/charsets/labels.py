"""Every charset, and the labels that name it.

Labels resolve through a fixed table and never reach `codecs.lookup`, which also knows codecs that are
not text, and which caches every unknown name that a peer sends.
"""

from .base import Charset, load_table
from .iso2022jp import ISO_2022_JP
from .multi_byte import MULTI_BYTE
from .single_byte import SingleByte, Vietnamese
from .unicode import UNICODE

_TABLE = load_table("labels")
_NOT_PLAIN_PAGES = {c.name: c for c in (*UNICODE, *MULTI_BYTE, ISO_2022_JP, Vietnamese("windows-1258"))}

#: Each charset with its labels, in the standard's order.
LABELS: dict[Charset, list[str]] = {
    _NOT_PLAIN_PAGES.get(name) or SingleByte(name, row.get("codec"), row.get("ascii", True)): row["labels"]
    for name, row in _TABLE.items()
}
CHARSETS = tuple(LABELS)


def _fold(label: str) -> str:
    return label.strip("\t\n\f\r ").lower().replace("_", "-")


_BY_LABEL = {_fold(label): charset for charset, labels in LABELS.items() for label in labels}
_ON_THE_WEB = {_fold(label) for row in _TABLE.values() for label in row["labels"][: row.get("web", 0)]}


def lookup(label: str) -> Charset | None:
    """The charset that `label` names, whatever its letter case and its use of `-` or `_`."""
    return _BY_LABEL.get(_fold(label)) if label.isascii() else None


def is_web_label(label: str) -> bool:
    """Whether the Encoding Standard has this label, so that a browser would know it."""
    return label.isascii() and _fold(label) in _ON_THE_WEB
