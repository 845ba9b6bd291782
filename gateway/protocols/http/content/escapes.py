"""How a browser spells what cannot stand as it is, in a link's query or in a form: `%D6` and `&#8364;`."""

from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters, digits

from ....charsets import Faults

#: These never need an escape (RFC 3986 §2.3).
_UNRESERVED = (ascii_letters + digits + "-._~").encode()


def _reference(character: str) -> str:
    return f"&#{ord(character)};"


class CharacterReferences(Faults):
    """Writes `&#N;` for a character that a charset lacks, as a browser does. `stats` gets the count."""

    def __init__(self, stats: Faults | None = None, spell: Callable[[str], str] = _reference) -> None:
        """`spell` is for a format with an escape of its own."""
        super().__init__()
        self._stats = stats or Faults()
        self._spell = spell

    def for_unencodable(self, character: str) -> str | None:
        self.stopped = self._stats.for_unencodable(character) is None
        return None if self.stopped else self._spell(character)


@lru_cache(maxsize=256)
def escaper(bare: bytes, space: bytes = b"%20") -> Callable[[bytes], bytes]:
    """What percent-escapes all bytes but the unreserved and the `bare` ones.

    It writes three bytes for each, a column at a time, and then deletes the padding. That is all done in C,
    and is several times as quick as `quote_from_bytes`.
    """
    spellings = [b"%%%02X" % byte for byte in range(256)]
    spellings[ord(" ")] = space.ljust(3, b"\0")
    for byte in _UNRESERVED + bare.replace(b"\0", b""):
        spellings[byte] = bytes((byte, 0, 0))
    table = b"".join(spellings)
    first, second, third = table[0::3], table[1::3], table[2::3]

    def escape(data: bytes) -> bytes:
        padded = bytearray(3 * len(data))
        padded[0::3] = data.translate(first)
        padded[1::3] = data.translate(second)
        padded[2::3] = data.translate(third)
        return bytes(padded).translate(None, b"\0")

    return escape
