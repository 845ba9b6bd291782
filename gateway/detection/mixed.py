"""A file may have lines of UTF-8 among legacy ones, as when two programs append to it.

The charset that reads both kinds least badly suits neither. So such a file is named for its larger part.
"""

from itertools import filterfalse

from ..charsets import UTF_8, marked_by_bom
from ..charsets.ascii import is_valid_utf8
from .doubt import find_utf8_record
from .ranking import rank
from .records import split_records
from .utf8 import is_damaged_utf8, is_utf8_record
from .verdict import margin_of

#: So much of a file is searched for the two kinds of line.
_SEARCHED = 1 << 20
#: The margin, in nats, by which the valid lines must read better as UTF-8. `Müller` has twice that.
_BEYOND_CHANCE = 15.0


def larger_part(data: bytes, truncated: bool) -> bytes | None:
    """The lines of the commoner kind, or None unless the file is mixed."""
    truncated |= len(data) > _SEARCHED
    data = data[:_SEARCHED]
    if is_valid_utf8(data, truncated) or find_utf8_record(data, at_record_start=True)[0] == len(data):
        return None
    if marked_by_bom(data) or not rank(data, truncated=truncated)[0].charset.ascii_compatible:
        return None
    lines: dict[bool, list[bytes]] = {False: [], True: []}
    for record in filterfalse(bytes.isascii, split_records(data)):
        lines[is_utf8_record(record, truncated)].append(record)
    legacy, utf8 = b"".join(lines[False]), b"".join(lines[True])
    if not utf8 or is_damaged_utf8(legacy):
        return None
    # Some short lines of a double-byte charset are valid by chance.
    guesses = rank(utf8, opening=False)
    if guesses[0].charset is not UTF_8 or margin_of(guesses) < _BEYOND_CHANCE:
        return None
    return utf8 if len(lines[True]) > len(lines[False]) else legacy
