"""Finds the declarations in a text. Once the text is in another charset, they must say so.

>>> declared_label(b"# coding: koi8-r\\n", IN_PLAIN_TEXT).charset
KOI8-R
>>> Relabeller([XML]).take(b'<?xml version="1.0" encoding="GBK"?><a/>', True, UTF_8, stops=False)
(b'<?xml version="1.0" encoding="utf-8"?><a/>', b'')
"""

import codecs
import re
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import TypeAlias

from ..charsets import UTF_8, Charset
from ..patterns import lazy
from .declarations import MAX_DECLARATION, XML, Declaration
from .prior import Label

#: The start and the end of some bytes of a text, and what is to stand for them. With None, they must wait.
Edit: TypeAlias = tuple[int, int, bytes | None]

#: A value in quoted-printable ends where a line starts, but for a fold or after a soft line break.
_AFTER_QUOTED = lazy(rb"(?<=[\r\n])(?<!=[\r\n])(?<!=\r\n)\S")
#: What conversion could change, and quoted-printable should not have: a character of UTF-8, or one byte.
_UNQUOTED = lazy(
    rb"[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3}|[\x1b\x80-\xff]"
)


@lru_cache(maxsize=64)  # A sender has few labels, and may repeat them on every line.
def restated(declaration: Declaration, text: bytes, charset: Charset | None) -> tuple[Label | None, bytes]:
    """What the text of a label says, and that text once it names `charset`, if there is one."""
    return declaration.read(text), declaration.write(text, charset) if charset else text


def declared_label(opening: bytes, declarations: Sequence[Declaration] = (XML,)) -> Label | None:
    """What the opening of a text of these kinds says by its first known label. A BOM outranks that."""
    relabeller = Relabeller(declarations, is_utf8=False)
    relabeller.take(opening, False, None, stops=True)
    return relabeller.under[0] or relabeller.label_of_raw_bytes


class Relabeller:
    """Rewrites the declarations in one text, which comes in pieces. Only an unfinished label waits."""

    def __init__(self, declarations: Sequence[Declaration], is_utf8: bool = True) -> None:
        """Unless the text `is_utf8`, it is yet to be read by its labels."""
        #: Those that may yet be found, each with the offset before which it must start.
        self._declarations = {each: each.reach for each in declarations}
        #: The text has a label that speaks for all of it, as a `coding:` comment does.
        self._is_one_file = False
        #: The label that the text is under from here on, and the charset that it was made to name.
        self.under: tuple[Label | None, Charset | None] = (None, UTF_8)
        #: The label of the first value in quoted-printable that has bytes outside ASCII.
        self.label_of_raw_bytes: Label | None = None
        self._is_utf8 = is_utf8
        #: The last of what it has taken, as that came, and the offset at which that starts.
        self._before = b""
        self._offset = 0
        #: The index in that from which labels are yet to be looked for.
        self._searched = 0
        #: The label of the value in quoted-printable that the text is in.
        self._quoted: Label | None = None

    @property
    def expects_labels(self) -> bool:
        """Whether the text is under a label, or has opened as one of the kinds that may yet have one."""
        return self.under[0] is not None or bool(self._possible(self._before, len(self._before)))

    def skip(self, data: bytes) -> bool:
        """Pass over `data` if it can have no label. Most texts that open with a comment have none."""
        return not self._declarations

    def take(self, data: bytes, final: bool, charset: Charset | None, stops: bool) -> tuple[bytes, bytes]:
        """Returns the start of `data` with its labels naming `charset`, and the rest, to be given again.

        If it `stops`, it goes no further than a label that changes what the text is `under`.
        """
        text = self._before + data
        copied = len(self._before)
        end = len(text)
        was_under = self.under
        pieces: list[bytes] = []
        if self._declarations:
            edits = self._edits(text, copied, final, charset)
        else:
            edits = self._edits_in_markup(text, end, final, charset)
        for start, stop, new in edits:
            if new is None:
                end = max(start, copied)
                break
            # The start of a long declaration may have left already, where that was sure not to change.
            pieces += (text[copied:start], new) if start >= copied else (new[copied - start :],)
            copied = stop
            if stops and self.under != was_under:
                end = stop
                break
        pieces.append(text[copied:end])
        forgotten = self._forget(text, end)
        self._before = text[forgotten:end]
        self._offset += forgotten
        self._searched -= forgotten
        return b"".join(pieces), text[end:]

    def _edits(self, text: bytes, at: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        """Those from `at` on, in order. Any may be the last to be asked for, so each is noted first."""
        self._is_utf8 |= not self._offset and text.startswith(UTF_8.bom) and bool(self._possible(text, 0))
        while True:
            if self._quoted:
                self._searched = at = yield from self._quote_value(text, at, final, self._quoted, charset)
            found = self._find(text, at)
            if found is None:
                break
            declaration, match = found
            start, at = match.span("label")
            yield from self._edits_in_markup(text, start, True, charset)
            if match.end() == len(text) and not final:
                yield start, at, None
                return
            self._searched = at
            self._declarations[declaration] = inf if declaration.recurs else 0
            label, new = restated(declaration, match["label"], charset)
            if label and declaration.is_quoted(match["label"]):
                self._quoted = label
            elif label:
                self._is_one_file = declaration.covers_the_file
                self._enter(label, charset)
            yield start, at, new
        yield from self._edits_in_markup(text, len(text), final, charset)

    def _edits_in_markup(self, text: bytes, end: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        """For a subclass that knows XML: its labels before `end`."""
        return iter(())

    def _enter(self, label: Label | None, charset: Charset | None) -> None:
        self.under = (Label(UTF_8) if self._is_utf8 else label, charset)

    def _find(self, text: bytes, start: int) -> tuple[Declaration, re.Match[bytes]] | None:
        """The first declaration whose label starts at `start` or later."""
        found = None
        earliest = len(text)
        first = 1 if self._offset else 0  # An anchor must not take what is kept for the start of the text.
        for declaration, reach in self._possible(text, start).items():
            for match in declaration.pattern.finditer(text, max(start - declaration.longest_lead, first)):
                if (at := match.start("label")) >= start:
                    if at < earliest and self._offset + at < reach:
                        found, earliest = (declaration, match), at
                    break
        return found

    def _possible(self, text: bytes, start: int) -> dict[Declaration, float]:
        """Those still within reach. Once the opening is forgotten, only those that fitted it are left."""
        return {
            each: reach
            for each, reach in self._declarations.items()
            if self._offset + start < reach and (self._offset or each.opening.match(text, 0, MAX_DECLARATION))
        }

    def _quote_value(
        self, text: bytes, start: int, final: bool, label: Label, charset: Charset | None
    ) -> Generator[Edit, None, int]:
        """A quoted value keeps its label, so its raw bytes are quoted too, which no conversion changes.

        Returns where the value ends.
        """
        after = _AFTER_QUOTED.search(text, start)
        end = whole = after.start() if after else len(text)
        if after:
            self._quoted = None
        elif self._is_utf8:  # Half a character cannot be quoted yet.
            whole = start + codecs.utf_8_decode(text[start:], "replace", final)[1]
        for raw in _UNQUOTED.finditer(text, start, whole):
            self.label_of_raw_bytes = self.label_of_raw_bytes or label
            character = raw[0].decode(errors="surrogateescape")
            if charset and (not self._is_utf8 or label.charset.speller.spell(character)):
                data = label.charset.encode(character) if self._is_utf8 else raw[0]
                yield *raw.span(), b"=" + data.hex("=").upper().encode()
        if whole < end:
            yield whole, end, None
        return end

    def _forget(self, text: bytes, end: int) -> int:
        """How much of `text[:end]` no later declaration could start in."""
        if self._offset + end < MAX_DECLARATION:
            return 0
        self._declarations = self._possible(text, end)
        return max(end - 1 - max((each.longest_lead for each in self._declarations), default=0), 0)
