"""When a settled stream shows the model a record that has already left.

Some changes of charset raise no sign of doubt. Hebrew read as windows-1251 is all small Cyrillic letters.
An audit finds those. It costs as much as three short records, so audits thin out as they keep agreeing.
"""

from dataclasses import dataclass

from ..charsets.ascii import first_high
from .records import RECORD_END, Lead, last_record_start

#: After each audit that agrees, the gap to the next grows by so many bytes and by an eighth, up to a limit.
GAP_STEP = 1 << 7
MAX_GAP = 1 << 16
#: Another program may speak after a silence, so that counts as this many bytes. A sender that pauses after
#: every record is still audited only once in 32.
PAUSE_SIZE = MAX_GAP // 32


@dataclass(slots=True)
class AuditSchedule:
    """The record to audit is the first that has legacy text and ends after `due_in` more bytes."""

    due_in: int = 0
    _gap: int = 0

    def find_end(self, data: bytes, lead: Lead) -> int | None:
        """Where that record ends in `data`, which follows `lead`."""
        start = last_record_start(data[: max(self.due_in, 0)])
        if start or lead.could_be_utf8:
            start += first_high(data[start:])
        end = RECORD_END.search(data, start)
        return end.end() if end else None

    def note_audit(self, agrees: bool) -> None:
        self.due_in = self._gap = min(self._gap + self._gap // 8 + GAP_STEP, MAX_GAP) if agrees else 0
