"""Calendars and vCards fold their lines by bytes, and so may part a character (RFC 5545 §3.1).

    SUMMARY: D6 CR LF SP D0    ->    SUMMARY: D6 D0

Readers join the lines before they decode them, and so must the gateway. The charset is not known yet, so
from the first byte that is not UTF-8, every fold that could be inside a character is taken out.
"""

from ..charsets import UTF_8
from ..charsets.ascii import is_valid_utf8
from ..detection.declarations import VCARD
from ..guard.window import count_unchanged
from ..patterns import lazy
from .stage import ABORT, NO_HURRY, Stage, Urgency

#: The second byte of four in gb18030 is a digit.
_LEAD = rb"[\x80-\xff][0-9]?"
_INSIDE = lazy(rb"(%s)%s" % (_LEAD, VCARD.FOLD.pattern))
_UNFINISHED = lazy(rb"%s\r?\n?\Z" % _LEAD)
_FOLDS_ANYWHERE = lazy(rb"\n(?i:VERSION):[234]\.0")
#: In these versions a fold belongs only at a space, which is part of the value.
_FOLDS_AT_SPACES = lazy(rb"\n(?i:VERSION):(?:1\.0|2\.1)")


def may_fold_characters(opening: bytes) -> bool:
    if not VCARD.opening.match(opening):
        return False
    if _FOLDS_ANYWHERE.search(opening) and not _FOLDS_AT_SPACES.search(opening):
        return True
    is_broken = not is_valid_utf8(opening, truncated=True)
    return is_broken and is_valid_utf8(_INSIDE.sub(rb"\1", opening), truncated=True)


class Unfolding(Stage):
    _is_utf8 = True
    #: What may be the start of a character, with the start of a fold.
    _input = b""

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        data, sound = self._input + data, b""
        if self._is_utf8:
            size = count_unchanged(data, UTF_8)
            sound, data = data[:size], data[size:]
            self._is_utf8 = is_valid_utf8(data, truncated=True)
        unfinished = _UNFINISHED.search(data, max(len(data) - 4, 0))
        end = 0 if self._is_utf8 else unfinished.start() if unfinished else len(data)
        end = len(data) if urgency >= ABORT else end
        self._input = data[end:]
        return sound + _INSIDE.sub(rb"\1", data[:end])
