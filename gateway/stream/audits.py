"""When a settled stream shows the model a record that has already left.

Some changes of charset raise no sign of doubt. Hebrew read as windows-1251 is all small Cyrillic letters.
An audit finds those. It costs as much as three short records, so audits thin out as they keep agreeing.
"""

import re

from ..detection.records import RECORD_END

#: After each audit that agrees, the gap to the next grows by so many bytes and by an eighth, up to a limit.
GAP_STEP = 1 << 7
MAX_GAP = 1 << 16
#: Another program may speak after a silence, so that counts as this many bytes. A sender that pauses after
#: every record is still audited only once in 32.
PAUSE_SIZE = MAX_GAP // 32

_HIGH_BYTE = re.compile(rb"[\x80-\xff]")


class AuditSchedule:
    """The record to audit is the first that has a byte outside ASCII at or after the offset `due`."""

    __slots__ = ("_gap", "due", "in_record")

    def __init__(self, offset: int) -> None:
        self.due = offset
        self._gap = 0
        #: That record has begun to leave.
        self.in_record = False

    def find_end(self, data: bytes, offset: int) -> int | None:
        """Where in `data`, which starts at stream offset `offset`, the record to audit ends."""
        start = 0
        if not self.in_record:
            high = _HIGH_BYTE.search(data, max(self.due - offset, 0))
            if high is None:
                return None
            start = high.start()
        end = RECORD_END.search(data, start)
        return end.end() if end else None

    def note_passed(self, data: bytes, offset: int) -> None:
        if not data[max(self.due - offset, 0) :].isascii():
            self.in_record = True

    def note_pause(self) -> None:
        self.due -= PAUSE_SIZE

    def note_audit(self, offset: int, agrees: bool) -> None:
        """A record that ends at `offset` has been audited."""
        self._gap = min(self._gap + self._gap // 8 + GAP_STEP, MAX_GAP) if agrees else 0
        self.due = offset + self._gap
        self.in_record = False
