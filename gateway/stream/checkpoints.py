"""The places at which held bytes are judged.

They are fixed by the content and never by where packets end, so any split gives the same verdicts: the
end of each record, and in a record with no end, 128 bytes and each doubling of that.
"""

from ..charsets import UTF_8
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from ..detection.labelled import AMPLE
from ..detection.legacy import VARIED
from ..detection.records import ENDS_AS_LINE_FEEDS
from ..detection.verdict import Verdict
from .stage import MAX_HELD

FIRST_SIZE = 128
#: A text that may be EBCDIC also has records that end in its NL.
_OPENING_ENDS_AS_LINE_FEEDS = ENDS_AS_LINE_FEEDS.replace(b"\x15", b"\n")


class Checkpoints:
    """The progress of one hold. Sizes count from the first held byte."""

    #: The caller needs the charset itself, and a few bytes that read right in it do not show that.
    needs_variety = False
    #: The caller would rather wait out a pause than go on without it.
    is_patient = False

    def __init__(self, is_opening: bool) -> None:
        #: The held bytes start the text, and may be UTF-16, UTF-32 or EBCDIC.
        self.is_opening = is_opening
        self.rewind()

    def rewind(self) -> None:
        """Go back to the first held byte."""
        #: The last checkpoint.
        self.reached = 0
        self.at_record_end = False
        #: The unclear verdict at that checkpoint, if there was one and it covered whole records.
        self.verdict: Verdict | None = None
        #: The verdict there is to be reached again, once the text that follows has been surveyed.
        self.awaits_survey = False
        self._searched = 0
        #: The bytes outside ASCII so far, and how many those and all the bytes were at the last verdict.
        self._high_bytes = 0
        self._judged_high_bytes = -1
        self._judged_size = 0

    def advance(self, held: bytes, window: int, whole_records: bool) -> bool:
        """Move to the next checkpoint in `held`. Returns False if that has not arrived yet.

        With `whole_records`, only a record's end and the end of the `window` are checkpoints.
        """
        size = window if whole_records else min(max(FIRST_SIZE, 1 << self.reached.bit_length()), window)
        ends = _OPENING_ENDS_AS_LINE_FEEDS if self.is_opening else ENDS_AS_LINE_FEEDS
        # In a larger window, going record by record would be slow.
        stops_at_ends = self.reached < MAX_HELD and not self.needs_variety
        if stops_at_ends and (past_end := held[self._searched : size].translate(ends).find(0x0A) + 1):
            size = self._searched + past_end
        if size > len(held):
            self._searched = len(held)
            return False
        self._high_bytes += len(held[self.reached : size].translate(None, ASCII_BYTES))
        self.reached = self._searched = size
        self.at_record_end = ends[held[size - 1]] == 0x0A
        self.verdict = None
        return True

    def has_new_evidence(self) -> bool:
        """Whether the evidence has grown by a quarter since this last said so.

        That keeps a hold's time linear. An opening in UTF-16 may have no byte outside ASCII, so there all
        bytes are evidence, and each of its first records may decide.
        """
        has_grown = self.is_opening and (
            self.reached <= FIRST_SIZE or 4 * self.reached > 5 * self._judged_size
        )
        if not has_grown and 4 * self._high_bytes <= 5 * self._judged_high_bytes:
            return False
        self._judged_high_bytes = self._high_bytes
        self._judged_size = self.reached
        return True

    def has_variety(self, held: bytes, verdict: Verdict, is_labelled: bool) -> bool:
        """Whether `held` is varied enough for a hold that `needs_variety`."""
        high = held.translate(None, ASCII_BYTES)
        if verdict.charset is UTF_8 or is_labelled:
            return len(high) >= AMPLE
        return len(found_in(high, HIGH_BYTES)) >= VARIED
