"""Which charset a sender uses, as opposed to what its last text meant. Replies and pins go by this.

`Müller` is the same in a dozen charsets. So it is read with confidence, and still says little of its charset:

    usage = with_text(None, WINDOWS_1254, "tr", "Müller".encode("cp1250"))    # the commonest is windows-1252
    usage = with_text(usage, WINDOWS_1250, "pl", "Łódź".encode("cp1250"))     # windows-1250, and not mixed
"""

import math
import re
from functools import lru_cache
from itertools import compress
from operator import eq
from typing import NamedTuple

from ..charsets import UTF_8, Charset, MultiByte, SingleByte, lookup
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in
from ..charsets.base import SUPERSETS
from .priors import AUTO, STRAY_LANGUAGE, own_languages

#: With fewer bytes outside ASCII, a text's language is a guess. `Müller` is taken for Turkish.
SHOWS_LANGUAGE = 8
#: Faults and private characters say nothing of which it is, and `?` is what a loss is written as.
_SAYS_NOTHING = re.compile("[?\ufffd\ue000-\uf8ff]")
#: So many bytes of a text are searched for characters that need the second.
_CHECKED = 4 << 10


class Usage(NamedTuple):
    charset: Charset
    #: The language of its last text that was long enough to show one, or nothing.
    language: str
    #: For a single-byte charset, each byte outside ASCII that the sender has used.
    high_bytes: bytes
    #: It has used another charset too, as devices that share an address do.
    is_mixed: bool

    @property
    def speaks_for_ascii(self) -> bool:
        """Whether a later text of plain ASCII can be taken to be in this charset. It cannot be in UTF-16."""
        return self.charset.keeps_ascii and not self.is_mixed

    @property
    def certainty(self) -> float:
        """The chance that it is this charset, and not a sister that would have given the same text."""

        def chance(charset: Charset) -> float:
            costs = own_languages(charset)
            if self.language:
                return math.exp(-costs.get(self.language, STRAY_LANGUAGE))
            return math.exp(-min(costs.values(), default=STRAY_LANGUAGE))

        alike = {self.charset, *sisters(self.charset, self.high_bytes)}
        return chance(self.charset) / sum(map(chance, alike))


#: Senders of one language soon have the same usage, and then share one object.
_usage = lru_cache(maxsize=256)(Usage)


def with_text(usage: Usage | None, charset: Charset, language: str, text: bytes) -> Usage:
    """What is known of a sender once `text` has been read in `charset` with confidence."""
    superset = SUPERSETS.get(charset.name)
    if superset and ((usage and usage.charset.name == superset) or _needs_superset(charset, text[:_CHECKED])):
        charset = lookup(superset) or charset
    if usage and SUPERSETS.get(usage.charset.name) == charset.name:
        usage = usage._replace(charset=charset)
    high = text.translate(None, ASCII_BYTES) if isinstance(charset, SingleByte) else b""
    language = language if len(high) >= SHOWS_LANGUAGE else ""
    if usage is None:
        return _usage(charset, language, found_in(high, HIGH_BYTES), False)
    if charset is not usage.charset and are_alike(charset, usage.charset, high):
        charset = usage.charset
        language = ""
    language = language or usage.language
    if charset is usage.charset and language == usage.language and not high.translate(None, usage.high_bytes):
        return usage
    # A text that tells two sisters apart shows no second charset.
    if charset is usage.charset or are_alike(charset, usage.charset, usage.high_bytes):
        return _usage(charset, language, found_in(usage.high_bytes + high, HIGH_BYTES), usage.is_mixed)
    return _usage(charset, language, found_in(high, HIGH_BYTES), True)


def _needs_superset(charset: Charset, text: bytes) -> bool:
    """Whether `text` has characters that `charset` reads and cannot write."""
    assert isinstance(charset, MultiByte)
    # Asking the codec that writes it is quick, and settles nearly every text.
    if "\ufffd" not in text.decode(charset.encode_codec, "replace"):
        return False
    characters = _SAYS_NOTHING.sub("", charset.decode(text))
    return b"?" in charset.encode(characters)


def with_utf8(usage: Usage | None) -> Usage:
    """The same for text in UTF-8, which takes nothing from what is known of another charset."""
    charset, language, high_bytes, is_mixed = usage or (UTF_8, "", b"", False)
    return _usage(charset, language, high_bytes, is_mixed or charset is not UTF_8)


@lru_cache(maxsize=256)
def commonest(usage: Usage, candidates: tuple[Charset, ...] | None, languages: tuple[str, ...]) -> Charset:
    """Of the charsets that read all that the sender has sent alike.

    Those come first that are made for the expected `languages`, or else for the one that it has shown.
    """
    allowed = _by_preference(candidates, languages or (usage.language,))
    return next((each for each in allowed if are_alike(each, usage.charset, usage.high_bytes)), usage.charset)


@lru_cache(maxsize=64)
def _by_preference(candidates: tuple[Charset, ...] | None, languages: tuple[str, ...]) -> list[Charset]:
    allowed = (each for each in AUTO if each in (candidates or (each,)))
    return sorted(allowed, key=lambda each: own_languages(each).keys().isdisjoint(languages))


def are_alike(one: Charset, other: Charset, high_bytes: bytes) -> bool:
    """Whether both are single-byte charsets, and read ASCII and these bytes in the same way."""
    if not (isinstance(one, SingleByte) and isinstance(other, SingleByte)):
        return False
    return one.keeps_ascii == other.keeps_ascii and one.decode(high_bytes) == other.decode(high_bytes)


def sisters(charset: Charset, high_bytes: bytes) -> list[Charset]:
    """The charsets of `auto` that `are_alike` with `charset` in these bytes."""
    return [each for each, alike in _agreements(charset) if not high_bytes.translate(None, alike)]


@lru_cache(maxsize=128)
def _agreements(charset: Charset) -> list[tuple[Charset, bytes]]:
    """Each charset that can be its sister, with the bytes that both read alike."""
    if not isinstance(charset, SingleByte):
        return []
    others = (
        each for each in AUTO if isinstance(each, SingleByte) and each.keeps_ascii == charset.keeps_ascii
    )
    return [(each, bytes(compress(range(256), map(eq, each.table, charset.table)))) for each in others]
