"""Every charset, and the labels that name it.

    lookup("SJIS").name          # "Shift_JIS"
    suggest_label("shift-jiz")   # "shift_jis"

Labels resolve through a fixed table and never reach `codecs.lookup`, which also knows codecs that are
not text, and which caches every unknown name that a peer sends.
"""

import re

from .base import Charset
from .iso2022jp import JIS
from .multi_byte import MULTI_BYTE
from .sequences import EUC_TW
from .shifted import SHIFTED
from .single_byte import WINDOWS_1252, WINDOWS_1258, SingleByte
from .stored import load_table
from .unicode import UNICODE

_TABLE = load_table("labels")
#: Each name in the table that is not here is that of a plain single-byte page.
_SPECIAL = (*UNICODE, *MULTI_BYTE, *SHIFTED, *JIS, EUC_TW, WINDOWS_1252, WINDOWS_1258)
_PAGES = {name: SingleByte(name, row.get("codec"), row.get("ascii", True)) for name, row in _TABLE.items()}
_BY_NAME: dict[str, Charset] = _PAGES | {charset.name: charset for charset in _SPECIAL}


def _fold(label: str) -> str:
    return label.strip("\t\n\f\r ").lower().replace("_", "-")


#: Each charset with its labels, in the standard's order.
LABELS: dict[Charset, list[str]] = {_BY_NAME[name]: row["labels"] for name, row in _TABLE.items()}
CHARSETS = tuple(LABELS)

_BY_LABEL = {_fold(label): charset for charset, labels in LABELS.items() for label in labels}
_ON_THE_WEB = {_fold(label) for row in _TABLE.values() for label in row["labels"][: row.get("web", 0)]}
#: Some of HL7's names have spaces, which senders put in and leave out at will.
_SPACELESS = {label.replace(" ", ""): charset for label, charset in _BY_LABEL.items() if " " in label}


def lookup(label: str) -> Charset | None:
    """The charset that `label` names, whatever its letter case and its use of `-` or `_`."""
    if not label.isascii():
        return None
    folded = _fold(label)
    return _BY_LABEL.get(folded) or _SPACELESS.get(folded.replace(" ", ""))


def is_web_label(label: str) -> bool:
    """Whether the Encoding Standard has this label, so that a browser would know it."""
    return label.isascii() and _fold(label) in _ON_THE_WEB


def suggest_label(label: str) -> str | None:
    """The label that was surely meant by an unknown one, if there is such a label.

    A wrong suggestion would garble text, so only punctuation and one slip in the letters are forgiven,
    and only if that leads to a single charset.
    """
    typed = _letters_and_digits(label)
    known = [(spelling, charset) for charset, labels in LABELS.items() for spelling in labels]
    near = [pair for pair in known if _letters_and_digits(pair[0]) == typed]
    near = near or [pair for pair in known if _is_a_slip(typed, _letters_and_digits(pair[0]))]
    if len({charset for _, charset in near}) != 1:
        return None
    spellings = [spelling for spelling, _ in near]
    own_name = near[0][1].name.lower()
    return own_name if own_name in spellings else spellings[0]


def _letters_and_digits(label: str) -> str:
    bare = re.sub("[^a-z0-9]", "", label.lower().removeprefix("x-"))
    return re.sub("^win(?=[0-9])", "windows", bare)


def _is_a_slip(typed: str, meant: str) -> bool:
    """Whether one letter was changed, added, left out, or swapped with its neighbour.

    Other charsets are named by another number (cp931), first letter (iscii) or a suffix (big5e).
    """
    same_number = re.sub("[a-z]", "", typed) == re.sub("[a-z]", "", meant)
    if not same_number or typed[:1] != meant[:1] or typed.startswith(meant):
        return False
    while typed and typed[:1] == meant[:1]:
        typed = typed[1:]
        meant = meant[1:]
    changed = typed[1:] == meant[1:]
    added = typed[1:] == meant
    left_out = typed == meant[1:]
    swapped = typed[:2] == meant[:2][::-1] and typed[2:] == meant[2:]
    return changed or added or left_out or swapped
