"""Which bytes a charset has for which text, apart from any stream.

Most text is spelt in bulk, by a function written in C. A table of exceptions overrules that function
where it is wrong or lacks a character. An exception may be a cluster: several code points that have
one spelling, as Ê and U+0304 have in Big5-HKSCS.

    speller = codec_speller("cp932", {"髙": b"\\xfb\\xfc"})
    speller.in_bulk("高")    # b"\\x8d\\x82"
    speller.in_bulk("髙")    # None, since an exception applies
    speller.spell("髙")      # b"\\xfb\\xfc"
"""

import codecs
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from .search import LAST_OF_BMP, SHORT, any_of, ranges

ASCII = bytes(range(128)).decode()
#: The most calls of `memchr` that are cheaper than a regex on a long text.
_FEW = 12

#: An encoding function as `codecs` has them. It raises UnicodeEncodeError, or returns bytes and a length.
Bulk = Callable[[str], tuple[bytes, int]]


class Speller:
    """`repertoire` lists the characters that `bulk` accepts. An empty exception forbids its character."""

    def __init__(
        self, bulk: Bulk, repertoire: Callable[[], Iterable[str]], exceptions: Mapping[str, bytes]
    ) -> None:
        self.bulk = bulk
        self.repertoire = repertoire
        self.exceptions = exceptions

        clusters = [text for text in exceptions if len(text) > 1]
        self._cluster_starts = {cluster[:end] for cluster in clusters for end in range(1, len(cluster))}

        # The bulk function cannot know that these characters are not for it, so they are looked for first.
        first_characters = {text[0] for text in exceptions}
        self._overruled = {c for c in first_characters if c in self._cluster_starts or self._try_bulk(c)}
        self._find_overruled = any_of(self._overruled).search
        self._ascii_is_itself = self._overruled.isdisjoint(ASCII) and self._try_bulk(ASCII) == ASCII.encode()

    def with_exceptions(self, exceptions: Mapping[str, bytes]) -> "Speller":
        return Speller(self.bulk, self.repertoire, {**self.exceptions, **exceptions})

    def in_bulk(self, text: str) -> bytes | None:
        """The bytes of `text`, or None if any of it needs `spell`."""
        if self._ascii_is_itself and text.isascii():
            return text.encode()
        if len(text) <= SHORT or len(self._overruled) > _FEW:
            if self._overruled and self._find_overruled(text):
                return None
        elif any(map(text.__contains__, self._overruled)):
            return None
        try:
            return self.bulk(text)[0]
        except UnicodeEncodeError:
            return None

    def spell(self, unit: str) -> bytes:
        """The bytes of one character or cluster. They are empty if the charset lacks it."""
        if unit in self.exceptions:
            return self.exceptions[unit]
        return self._try_bulk(unit)

    def unit_at(self, text: str, start: int, more_may_follow: bool) -> str:
        """The longest cluster at `start`, or else one character. It is empty if that depends on more text."""
        unit = text[start]
        candidate = unit
        while candidate in self._cluster_starts:
            end = start + len(candidate)
            if end == len(text):
                return "" if more_may_follow else unit
            candidate += text[end]
            if self.exceptions.get(candidate):
                unit = candidate
        return unit

    @cached_property
    def unusual(self) -> re.Pattern[str]:
        """Matches a run of characters that need `spell`. It takes up to 30 ms to build."""
        usual = {c for c in self.repertoire() if c <= LAST_OF_BMP} - self._overruled
        return re.compile(f"[^{ranges(usual)}]+")

    def _try_bulk(self, text: str) -> bytes:
        try:
            return self.bulk(text)[0]
        except UnicodeEncodeError:
            return b""


def codec_speller(codec: str, exceptions: Mapping[str, bytes]) -> Speller:
    """A speller on one of CPython's codecs."""

    def repertoire() -> str:
        basic_plane = "".join(map(chr, range(0x10000)))
        return basic_plane.encode(codec, "ignore").decode(codec)

    return Speller(codecs.getencoder(codec), repertoire, exceptions)


def table_speller(spellings: Mapping[str, bytes]) -> Speller:
    """A speller for a charset that CPython lacks."""
    by_code = {ord(text): data for text, data in spellings.items() if len(text) == 1}
    clusters = {text: data for text, data in spellings.items() if len(text) > 1}

    def bulk(text: str) -> tuple[bytes, int]:
        return codecs.charmap_encode(text, "strict", by_code)

    return Speller(bulk, lambda: map(chr, by_code), clusters)
