"""Shift_JIS, EUC-JP, GBK, gb18030, Big5, EUC-KR and Johab.

CPython's C codecs are fast, but they differ from the Encoding Standard in some mappings and lose
alignment after an error. So the C codec decodes up to the first sequence that it rejects, the
standard's grammar takes that one sequence, and the C codec resumes. The mappings that differ are in
a generated table.

    EUC_JP.decode(b"\\xad\\xa1\\xa4\\xa2")    # "①あ", though CPython's codec lacks ①
"""

import codecs
import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

from .faults import Faults
from .search import SHORT, Finder, any_of, finder
from .sequences import Meanings, Sequenced
from .spelling import Speller, codec_speller
from .stored import from_hex, load_table

#: Each resumption copies the rest of the chunk into an exception. Past this many, the grammar is cheaper.
MAX_RESUMPTIONS = 24


class MultiByte(Sequenced):
    """`codec` and `encode_codec` are CPython's nearest. `exact_codec` is a subset with no wrong mapping."""

    def __init__(
        self,
        name: str,
        sequence: bytes,
        unfinished: bytes,
        codec: str,
        encode_codec: str = "",
        exact_codec: str = "",
    ) -> None:
        super().__init__(name, sequence, unfinished)
        self.codec = codec
        self._encode_codec = encode_codec or codec
        self._exact_codec = exact_codec

    @cached_property
    def _codecs(self) -> list["_CheckedCodec"]:
        """The C codecs to try, the cheapest first."""
        table = load_table(self.name)
        collisions = {bytes.fromhex(sequence): text for sequence, text in table["collisions"].items()}
        nearest = _CheckedCodec(self.codec, table["corrections"], collisions)
        if self._exact_codec:
            return [_CheckedCodec(self._exact_codec, {}, {}), nearest]
        return [nearest]

    @cached_property
    def _meanings(self) -> Meanings:
        listed = load_table(self.name)["decode"]
        differing = {bytes.fromhex(sequence): text for sequence, text in listed.items()}
        return Meanings(differing, self._codecs[-1].unchecked)

    def _new_speller(self) -> Speller:
        return codec_speller(self._encode_codec, from_hex(load_table(self.name)["encode"]))

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        decoded = self._codecs[0].decode(data)
        if decoded and decoded[1] == len(data):
            return decoded
        return self._scan_onwards(data, decoded, final, faults, position)

    def _scan_onwards(
        self, data: bytes, decoded: tuple[str, int] | None, final: bool, faults: Faults, position: int
    ) -> tuple[str, int]:
        """Take turns between the grammar and the C codec, whose first result is `decoded`."""
        pieces = []
        at = 0
        for _ in range(MAX_RESUMPTIONS):
            if decoded is None:
                break
            pieces.append(decoded[0])
            at += decoded[1]
            rejected = self._grammar.match(data, at)
            if rejected is None:
                return "".join(pieces), at
            is_last = rejected.end() == len(data)
            text, used = self._decode_sequences([rejected[0]], is_last, final, faults, position + at)
            pieces.append(text)
            at += used
            if is_last or faults.stopped:
                return "".join(pieces), at
            decoded = self._codecs[-1].decode(data[at:])
        text, used = super().scan(data[at:], final, faults, position + at)
        return "".join(pieces) + text, at + used

    def with_meanings(self, meanings: Mapping[bytes, str]) -> Self:
        charset = super().with_meanings(meanings)
        charset._codecs = [codec.without(meanings) for codec in self._codecs]
        return charset


class _CheckedCodec:
    """One of CPython's decoders, and what is known of its mistakes.

    `corrections` has characters that only one sequence yields, each with the right text, which is empty
    if the sequence is invalid. `collisions` has sequences for which it gives another's character.
    """

    def __init__(self, codec: str, corrections: dict[str, str], collisions: dict[bytes, str]) -> None:
        self._decode_whole = codecs.getdecoder(codec)
        self._new_decoder = codecs.getincrementaldecoder(codec)
        self._corrections = corrections
        self._collisions = collisions
        self._last_bytes = {wrong: wrong.encode(codec, "ignore")[-1:] for wrong in corrections}
        suspects = [*corrections, *collisions.values()]
        self._find_suspect = any_of(suspects).search if suspects else None
        #: What the codec gives for the sequences that a site's table has taken over.
        self._displaced: set[str] = set()
        self._find_displaced: Finder | None = None

    def without(self, sequences: Iterable[bytes]) -> "_CheckedCodec":
        """A copy that leaves a text to the grammar if it may hold one of `sequences`."""
        codec = copy.copy(self)
        codec._displaced = self._displaced | {self.unchecked(sequence)[-1:] for sequence in sequences} - {""}
        codec._find_displaced = finder(codec._displaced)
        return codec

    def unchecked(self, sequence: bytes) -> str:
        try:
            return self._decode_whole(sequence)[0]
        except UnicodeDecodeError:
            return ""

    def decode(self, data: bytes) -> tuple[str, int] | None:
        """The text up to the first sequence that the codec rejects, and the number of bytes that it took.

        The result is None if the text has a mistake that cannot be located.
        """
        try:
            if len(data) <= SHORT:
                text, used = self._decode_whole(data)
            else:
                # A long packet often ends inside a character, which only this decoder takes calmly.
                decoder = self._new_decoder()
                text = decoder.decode(data)
                used = len(data) - len(decoder.getstate()[0])
        except UnicodeDecodeError as error:
            text, used = self._decode_whole(data[: error.start])
        if self._find_displaced and self._find_displaced(text):
            return None
        if self._find_suspect and (used > SHORT or self._find_suspect(text)):
            return self._corrected(data, text, used)
        return text, used

    def _corrected(self, data: bytes, text: str, used: int) -> tuple[str, int] | None:
        for sequence, character in self._collisions.items():
            if character in text:
                at = data.find(sequence, 0, used)
                if at >= 0:
                    return self.decode(data[:at])
        # A search for a byte is several times quicker than one for a character, so it goes first.
        suspects = (wrong for wrong, last_byte in self._last_bytes.items() if last_byte in data)
        found = {wrong: self._corrections[wrong] for wrong in suspects if wrong in text}
        for wrong, right in found.items():
            accepted_an_invalid_byte = not right
            must_swap_two = right in found
            if accepted_an_invalid_byte or must_swap_two:
                return None
            text = text.replace(wrong, right)
        return text, used


def _pairs(name: str, leads: bytes, codec: str, encode_codec: str = "") -> MultiByte:
    return MultiByte(name, b"[%s] ." % leads, b"[%s]" % leads, codec, encode_codec)


def _gb(name: str, encode_codec: str) -> MultiByte:
    sequence = rb"""
        [\x81-\xfe] [0-9] [\x81-\xfe] [0-9]  # four bytes
      | [\x81-\xfe] [^0-9]                   # two bytes
    """
    unfinished = rb"[\x81-\xfe] (?: [0-9] [\x81-\xfe]? )?"
    return MultiByte(name, sequence, unfinished, "gb18030", encode_codec, exact_codec="gbk")


EUC_JP = MultiByte(
    "EUC-JP",
    sequence=rb"""
        \x8f [\xa1-\xfe] .     # JIS X 0212
      | [\x8e\x8f\xa1-\xfe] .  # half-width kana, or JIS X 0208
    """,
    unfinished=rb"\x8f [\xa1-\xfe] | [\x8e\x8f\xa1-\xfe]",
    codec="euc_jp",
)
EUC_KR = _pairs("EUC-KR", rb"\x81-\xfe", "cp949")
MULTI_BYTE = (
    _pairs("Shift_JIS", rb"\x81-\x9f\xe0-\xfc", "cp932"),
    EUC_JP,
    _gb("GBK", "gbk"),
    _gb("gb18030", "gb18030"),
    _pairs("Big5", rb"\x81-\xfe", "big5hkscs", "cp950"),
    _pairs("Big5-HKSCS", rb"\x81-\xfe", "big5hkscs"),
    EUC_KR,
    _pairs("johab", rb"\x84-\xd3\xd8-\xde\xe0-\xf9", "johab"),
)
