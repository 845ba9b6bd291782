"""Telnet (RFC 854): the text is converted, and the commands keep their bytes and their places."""

from dataclasses import replace

from ...transcoder import EncodeBack, Transcoder
from ..relay import OTHER, SIDES, Side, Signal, Step
from ..text import TextRelay, transcoders
from .stream import Stream

#: A peer that asks questions and reads no answers is not read past this backlog.
MAX_ANSWERS = 1 << 12


class TelnetRelay(TextRelay):
    __slots__ = ("_closed", "_streams")

    name = "telnet"

    def _open(self) -> list[Transcoder]:
        self._closed = [False, False]
        plan, tallies = self.plan, self.tallies
        texts = transcoders(plan, replace(plan.reading, ascii_based=True), tallies)
        self._streams = [Stream(texts[side], tallies[side], plan, side) for side in SIDES]
        if plan.legacy is not None and plan.reverse != "pass":
            back = OTHER[plan.legacy]
            self._streams[back].text = EncodeBack(self._streams[plan.legacy], tallies[back])
        return [*self._streams]

    def wants(self, side: Side) -> bool:
        return super().wants(side) and len(self._streams[side].negotiation.answers) < MAX_ANSWERS

    def shortcut(self, side: Side) -> None:
        """Any input may call for an answer."""

    def pull(self, side: Side, now: float) -> Step:
        if answers := self._streams[side].negotiation.take_answers():
            return b"" if self._closed[side] else answers
        step = super().pull(side, now)
        self._closed[side] |= step is Signal.CLOSE
        return step
