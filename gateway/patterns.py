"""Regexes that cost nothing until they are used, and a quick search for those that start with a rare byte."""

import re
from collections.abc import Container
from functools import cached_property
from typing import cast

#: Trying a match at one place costs as much as a regex's own search through so many bytes.
_BYTES_FOR_A_TRY = 256


class _Uncompiled:
    def __init__(self, pattern: bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    @cached_property
    def compiled(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern, self._flags)

    def __getattr__(self, name: str) -> object:
        """Runs once for each method, since afterwards the instance has it."""
        method = getattr(self.compiled, name)
        setattr(self, name, method)
        return method


_ALL: list[_Uncompiled] = []


def lazy(pattern: bytes, flags: int = 0) -> re.Pattern[bytes]:
    """`re.compile`, put off until the first use. Compiling them all would double a command's start-up."""
    _ALL.append(_Uncompiled(pattern, flags))
    return cast(re.Pattern[bytes], _ALL[-1])


def compile_all() -> None:
    """For a server, whose clients should not wait for it."""
    while _ALL:
        _ALL.pop().compiled  # noqa: B018


class Cue:
    """A pattern that has the byte `mark` at a fixed place. A byte is found 14 times as quickly."""

    def __init__(
        self, mark: int, pattern: bytes, flags: int = 0, place: int = 0, after: Container[int] = range(256)
    ) -> None:
        """`after` has the bytes that can stand before the mark. To test one is quicker than a match."""
        self.mark = mark
        self._after = after
        self._place = place
        self._pattern = lazy(pattern, flags)

    def match(self, data: bytes, start: int) -> re.Match[bytes] | None:
        return self._pattern.match(data, start)

    def search(self, data: bytes, start: int = 0) -> re.Match[bytes] | None:
        """It leaps from mark to mark, unless they turn out to be common."""
        tries = (len(data) - start) // _BYTES_FOR_A_TRY
        mark, place, after = self.mark, self._place, self._after
        at = data.find(mark, start + place)
        for _ in range(tries):
            if at < 0:
                return None
            if (not at or data[at - 1] in after) and (match := self._pattern.match(data, at - place)):
                return match
            at = data.find(mark, at + 1)
        return self._pattern.search(data, at - place) if at >= 0 else None
