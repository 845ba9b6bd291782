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

#: A Windows page, what a label of it has in it, and the charset that it then means. The first to fit wins.
_SUBSETS = (
    ("windows-1252", "ascii|ansi|646|367|ir.?6|^us$", SingleByte("US-ASCII", table=ASCII + HOLE * 0x80)),
    ("windows-1252", "^(?!.*1252)", SingleByte("ISO-8859-1", "iso8859_1")),
    ("windows-1254", "^(?!.*1254)", SingleByte("ISO-8859-9", "iso8859_9")),
    ("windows-874", "tis|166", SingleByte("TIS-620", "tis_620")),
    ("windows-874", "^(?!.*874)", SingleByte("ISO-8859-11", "iso8859_11")),
)


def for_writing(label: str, charset: Charset) -> Charset:
    """What is written under `label`, which is read as `charset`."""
    for page, pattern, subset in _SUBSETS:
        if page == charset.name and re.search(pattern, label.strip().lower()):
            return subset
    return charset
