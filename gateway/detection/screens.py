"""Screens convert a stream at C speed, up to the first byte that needs a verdict.

The detector picks the screen from what it knows. A new stream has `ASCII_ONLY`, which stops at any byte
outside ASCII. A settled one has a screen for its charset, which stops only at an oddity.

    >>> ASCII_ONLY.convert(b"caf\\xe9", Lead(), final=False)
    (b'caf', 3, <Stop.DOUBT: 2>)

A screen keeps no position, so a caller is free to throw a result away.
"""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from ..charsets import UTF_8, Charset, Faults, Policy, SingleByte
from ..charsets.ascii import first_high
from . import doubt
from .audits import AuditSchedule
from .doubt import ODDITY_REACH, Cleared, Oddity
from .records import Lead

#: After this many false alarms, words in capitals are taken to be the sender's habit.
USUAL_CAPITALS = 24


class Stop(Enum):
    """Why a screen went no further."""

    #: It has used everything, or everything but half a character.
    EXHAUSTED = auto()
    #: The next byte needs a verdict.
    DOUBT = auto()
    #: The bytes that follow will show whether the next one needs a verdict.
    UNSURE = auto()


# Globals are quicker to reach than the members of an enum, and these are on the path of every packet.
EXHAUSTED, DOUBT, UNSURE = Stop
_CLOSE = Policy.CLOSE
#: For bytes that are trusted, and so are valid.
_NO_FAULTS = Faults()


#: The UTF-8 for the bytes that were used, how many those were, and why it stopped. It is a plain tuple
#: because a named one takes ten times as long to make.
Screened = tuple[bytes, int, Stop]


class Screen:
    """Passes ASCII, which means the same under any verdict."""

    __slots__ = ()

    #: The charset in which it reads bytes outside ASCII, if it reads any.
    charset: Charset | None = None
    #: When to audit what it has passed, if no label vouches for that.
    audits: AuditSchedule | None = None

    def convert(self, data: bytes, lead: Lead, final: bool) -> Screened:
        """Convert the start of `data`, which follows `lead`. `final` says that the text ends with it."""
        used = len(data) if data.isascii() else first_high(data)
        return data[:used], used, EXHAUSTED if used == len(data) else DOUBT


ASCII_ONLY = Screen()

#: Chinese characters and Hangul each spread over several.
_LARGE_SCRIPTS = (bytes(range(0xE3, 0xEA)), bytes(range(0xEA, 0xEE)))


class Utf8Screen(Screen):
    """Passes valid UTF-8, unless a record starts with a letter of an alphabet that is new to the stream.

    That is how a legacy record looks if its first bytes happen to be valid, as in GBK's 目录.
    """

    charset = UTF_8

    def __init__(self, new_leads: bytes) -> None:
        """A lead is the first byte of a character. Each stands for an alphabet, more or less."""
        for script in _LARGE_SCRIPTS:
            if script not in new_leads:
                new_leads = new_leads.translate(None, script)
        self._new_leads = new_leads
        self._known = bytes(range(256)).translate(None, new_leads)

    def knowing(self, text: bytes) -> "Utf8Screen":
        """The screen to which the alphabets of `text` are not new either."""
        return _shared_utf8_screen(self._new_leads.translate(None, text))

    def knows(self, leads: bytes) -> bool:
        return not leads.translate(None, self._known)

    def convert(self, data: bytes, lead: Lead, final: bool) -> Screened:
        try:
            used = codecs.utf_8_decode(data, "strict", final)[1]
            stop = EXHAUSTED
        except UnicodeDecodeError as error:
            used = error.start
            stop = DOUBT
        new_leads = data.translate(None, self._known)
        for byte in set(new_leads) if new_leads else ():
            at = data.find(byte, 0, used + 1)
            while at >= 0 and not (data[at - 1 : at] if at else lead.tail[-1:]).isascii():
                at = data.find(byte, at + 1, used + 1)
            if at >= 0:
                used, stop = at, DOUBT
        return data[:used], used, stop


_shared_utf8_screen = lru_cache(maxsize=256)(Utf8Screen)
NO_ALPHABET_KNOWN = Utf8Screen(bytes(range(0xC2, 0xF5)))


class LegacyScreen(Screen):
    """Decodes a legacy charset, up to a fault, a record that could be UTF-8, or an oddity not yet cleared."""

    __slots__ = ("_cleared", "audits", "charset")

    charset: Charset

    def __init__(self, charset: Charset, cleared: Cleared = (), audits: AuditSchedule | None = None) -> None:
        self.charset = charset
        self.audits = audits
        self._cleared = cleared

    def convert(self, data: bytes, lead: Lead, final: bool) -> Screened:
        if data.isascii() and lead.tail[-1:].isascii():
            return data, len(data), EXHAUSTED
        end, is_sure = doubt.find_utf8_record(data, lead.could_be_utf8)
        text, used, found_doubt = self._decode(data[:end], lead, final)
        if found_doubt or (end < len(data) and (is_sure or final)):
            return text.encode(), used, DOUBT
        return text.encode(), used, EXHAUSTED if end == len(data) else UNSURE

    def _decode(self, data: bytes, lead: Lead, final: bool) -> tuple[str, int, bool]:
        """The text, the number of bytes used, and whether the next byte is in doubt."""
        faults = Faults(_CLOSE)
        text, used = self.charset.scan(data, final, faults, 0)
        if faults.first_invalid:
            return text, faults.first_invalid.offset, True
        return text, used, False


class SingleByteScreen(LegacyScreen):
    """Also stops at a byte that is not `trusted`, at odd letter case, and at a change of script."""

    __slots__ = ("_capitals_are_usual", "_cases", "_watches_case")

    def __init__(self, charset: SingleByte, cleared: Cleared, audits: AuditSchedule, trusted: bytes) -> None:
        super().__init__(charset, cleared, audits)
        self._cases = doubt.case_table(charset, trusted)
        capital_count = sum(len(key) == doubt.CAPITALS_IN_A_ROW for key in cleared)
        self._capitals_are_usual = capital_count >= USUAL_CAPITALS
        # In a Latin charset, letters outside ASCII seldom touch, and a foreign text soon has an unseen byte.
        self._watches_case = not doubt.is_latin(charset)

    def oddities_in(self, data: bytes) -> Iterator[Oddity]:
        """The oddities in some records that have not been cleared yet."""
        cases = data.translate(self._cases)
        yield from doubt.find_odd_case(data, cases, self._capitals_are_usual, self._cleared)
        yield from doubt.find_glued(data, cases, self._cleared)

    def _decode(self, data: bytes, lead: Lead, final: bool) -> tuple[str, int, bool]:
        before = lead.tail[-ODDITY_REACH:]
        window = before + data
        cases = window.translate(self._cases)
        untrusted = cases.find(doubt.UNTRUSTED, len(before))
        end = len(window) if untrusted < 0 else untrusted
        if self._watches_case:
            oddities = doubt.find_odd_case(window, cases[:end], self._capitals_are_usual, self._cleared)
            end = _first_between(oddities, len(before), end)
            end = _first_between(doubt.find_glued(window, cases[:end], self._cleared), len(before), end)
        text, used = self.charset.scan(data[: end - len(before)], final, _NO_FAULTS, 0)
        return text, used, end < len(window)


def _first_between(oddities: Iterator[Oddity], start: int, end: int) -> int:
    """The offset of the first oddity from `start` on, or else `end`."""
    for offset, _ in oddities:
        if offset >= start:
            return offset
    return end


class MultiByteScreen(LegacyScreen):
    """Also stops at the characters that `rare` finds."""

    __slots__ = ("_rare",)

    def __init__(
        self, charset: Charset, cleared: Cleared, audits: AuditSchedule, rare: re.Pattern[str]
    ) -> None:
        super().__init__(charset, cleared, audits)
        self._rare = rare

    def oddities_in(self, data: bytes) -> Iterator[Oddity]:
        return doubt.find_rare_runs(self.charset.decode(data), self._rare, self._cleared)

    def _decode(self, data: bytes, lead: Lead, final: bool) -> tuple[str, int, bool]:
        text, used, found_fault = LegacyScreen._decode(self, data, lead, final)
        before = lead.tail[-1:].decode("ascii", "ignore")
        if not lead.could_be_utf8:  # The record has begun, and a run may have begun with it.
            before = self.charset.decode(lead.of_record(self.charset))[-ODDITY_REACH:]
        for offset, _ in doubt.find_rare_runs(before + text, self._rare, self._cleared):
            if offset >= len(before):
                size = self._size_of(offset - len(before), data[:used])
                return self.charset.decode(data[:size]), size, True
        return text, used, found_fault

    def _size_of(self, count: int, data: bytes) -> int:
        """How many bytes the first `count` characters of `data` take."""

        def count_characters(size: int) -> int:
            return len(self.charset.scan(data[:size], False, Faults(), 0)[0])

        return bisect_left(range(len(data) + 1), count, lo=min(count, len(data)), key=count_characters)
