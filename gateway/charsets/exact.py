"""The charsets whose labels are read as a Windows page, but which a file is written in as themselves.

    for_writing("latin1", lookup("latin1")).encode("5 €")    # b"5 ?"

Senders put Windows text under these labels, so it is right to read them widely. But whoever asks for one in
writing has a receiver that may take nothing more.
"""

import re

from .base import Charset
from .single_byte import SingleByte
from .spelling import ASCII
from .stored import HOLE

_US_ASCII = SingleByte("US-ASCII", table=ASCII + HOLE * 0x80)
#: For each Windows page, in order: what a label has in it, and the charset that it then means.
_SUBSETS = {
    "windows-1252": (
        ("ascii|ansi|646|367|ir.?6|^us$", _US_ASCII),
        ("^(?!.*1252)", SingleByte("ISO-8859-1", "iso8859_1")),
    ),
    "windows-1254": (("^(?!.*1254)", SingleByte("ISO-8859-9", "iso8859_9")),),
    "windows-874": (
        ("tis|166", SingleByte("TIS-620", "tis_620")),
        ("^(?!.*874)", SingleByte("ISO-8859-11", "iso8859_11")),
    ),
}


def for_writing(label: str, charset: Charset) -> Charset:
    """What is written under `label`, which is read as `charset`."""
    subsets = _SUBSETS.get(charset.name, ())
    return next((subset for pattern, subset in subsets if re.search(pattern, label.strip().lower())), charset)
