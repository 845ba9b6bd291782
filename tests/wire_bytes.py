"""Strategies for bytes and text in a given charset."""

from functools import cache

from hypothesis import strategies as st

from gateway.charsets import CHARSETS, Faults, SingleByte, Unicode, lookup

#: Every charset that has code of its own, and one single-byte page of each kind.
OF_EACH_KIND = [
    *(charset for charset in CHARSETS if not isinstance(charset, SingleByte)),
    *map(lookup, ["cp1251", "cp1252", "cp1253", "cp1258", "cp864", "mac-arabic", "cp1047", "cp290", "cp875"]),
]

# Bytes at the edges of the charsets' ranges, and sequences on which CPython and the standard differ.
_EDGES = [
    bytes([b])
    for b in b"\0\n\x0e\x0f\x15\x1b $(09@ABIJ\\~\x7f\x80\x81\x84\x8e\x8f\x90\xa0\xa1\xad\xbf\xc2\xd8\xdc\xdf"
]
_EDGES += [bytes([b]) for b in b"\xe0\xe3\xed\xef\xf0\xf4\xfc\xfd\xfe\xff"]
_ODDITIES = (
    "8fa2b7 a241 a242 a1fe a8bc 8135f437 8130 90308130 ada1 a1c1 8862 a3a0 a6d9 3dd800de efbbbf efbfbd"
)
_ESCAPES = [b"\x1b$B", b"\x1b(B", b"\x1b(J", b"\x1b(I", b"\x1b$@", b"\x1b$(D", b"\x1b$)C", b"F|", b"\x0eEW"]

awkward_bytes = st.lists(
    st.sampled_from(_EDGES)
    | st.sampled_from([*map(bytes.fromhex, _ODDITIES.split()), *_ESCAPES])
    | st.binary(max_size=4),
    max_size=30,
).map(b"".join)


def encode_character(charset, character):
    """The bytes for one character as a whole text, or None if the charset lacks it."""
    return charset.encode(character) if charset.speller.spell(character) else None


@cache
def repertoire(charset):
    """Characters that survive the charset: all of a single-byte page's, and a sample of the others'."""
    if isinstance(charset, SingleByte):
        return sorted(set(charset.table) - {"\ufffd"})
    sample = [*map(chr, range(0x20, 0x100)), "\n", *map(chr, range(0x100, 0xD800, 7)), *"①髙～ｱﾞ€😀"]
    if isinstance(charset, Unicode):
        return sample
    spellings = {c: encode_character(charset, c) for c in sample}
    return [c for c, data in spellings.items() if data and charset.decode(data) == c]


@cache
def text_in(charset, min_size=0):
    characters = repertoire(charset)
    return st.lists(st.integers(0, len(characters) - 1).map(characters.__getitem__), min_size=min_size).map(
        "".join
    )


@cache
def mostly_valid(charset):
    return st.lists(text_in(charset).map(charset.encode) | awkward_bytes, max_size=5).map(b"".join)


def encode_pieces(charset, pieces, faults=None, compose=False):
    faults = faults or Faults()
    encoder = charset.encoder(faults, compose)
    output = b""
    for piece in pieces:
        output += b"" if faults.stopped else encoder.encode(piece)
    return output + encoder.encode("", final=True)


def decode_pieces(charset, pieces, faults=None):
    decoder = charset.decoder(faults or Faults())
    return b"".join(map(decoder.to_utf8, pieces)) + decoder.to_utf8(b"", final=True)
