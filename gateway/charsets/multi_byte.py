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

from .faults import Faults
from .search import SHORT, any_of
from .sequences import Grammar, Meanings, Sequenced
from .spelling import Speller, codec_speller
from .stored import from_hex, load_table

#: Each resumption copies the rest of the chunk into an exception. Past this many, the grammar is cheaper.
MAX_RESUMPTIONS = 24
#: To look for each of so many characters in a long text costs less than one regex for them all.
_FEW = 32
#: A codec that has no wrong mapping, for the commoner characters of one that has.
_EXACT_SUBSETS = {"gb18030": "gbk"}

#: A text and the number of bytes that it took, or None if it has a mistake that cannot be located.
_Decoded = tuple[str, int] | None


class MultiByte(Sequenced):
    """`codec` is CPython's nearest. So is `encode_codec`, where another is nearer for encoding."""

    def __init__(self, name: str, grammar: Grammar, codec: str, encode_codec: str = "") -> None:
        super().__init__(name, grammar)
        self.codec = codec
        self.encode_codec = encode_codec or codec

    @cached_property
    def _codecs(self) -> list["_CheckedCodec"]:
        """The C codecs to try, the cheapest first."""
        table = load_table(self.name)
        nearest = _CheckedCodec(self.codec, table["corrections"], _by_sequence(table["collisions"]))
        subset = _EXACT_SUBSETS.get(self.codec)
        return [_CheckedCodec(subset, {}, {}), nearest] if subset else [nearest]

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(_by_sequence(load_table(self.name)["decode"]), self._codecs[-1].unchecked)

    def _new_speller(self) -> Speller:
        return codec_speller(self.encode_codec, from_hex(load_table(self.name)["encode"]))

    def scan(self, data: bytes, final: bool, faults: Faults, position: int) -> tuple[str, int]:
        """Take turns between the C codec and the grammar."""
        decoded = self._codecs[0].decode(data)
        if decoded and decoded[1] == len(data):
            return decoded
        text = ""
        at = resumptions = 0
        while decoded and resumptions < MAX_RESUMPTIONS:
            text += decoded[0]
            at += decoded[1]
            rejected = self._grammar.match(data, at)
            if rejected is None or (not final and self._unfinished.fullmatch(data, at)):
                return text, at
            piece, used = super().scan(rejected[0], True, faults, position + at)
            text += piece
            at += used
            if faults.stopped:
                return text, at
            decoded = self._codecs[-1].decode(data[at:])
            resumptions += 1
        rest, used = super().scan(data[at:], final, faults, position + at)
        return text + rest, at + used

    def _overlay(self, meanings: Mapping[bytes, str]) -> None:
        super()._overlay(meanings)
        self._codecs = [codec.without(meanings) for codec in self._codecs]


class _CheckedCodec:
    """One of CPython's decoders, and what is known of its mistakes.

    `corrections` has characters that it may give wrongly, each with the right text, which is empty if only
    the grammar can tell. `collisions` has sequences for which it gives another's character.
    """

    def __init__(self, codec: str, corrections: dict[str, str], collisions: dict[bytes, str]) -> None:
        self._decode_whole = codecs.getdecoder(codec)
        self._new_decoder = codecs.getincrementaldecoder(codec)
        self._corrections = corrections
        self._collisions = collisions
        #: Each suspect character, with a byte that it is never given without. That is quicker to look for.
        self._clues = {wrong: wrong.encode(codec, "ignore")[-1:] for wrong in corrections}
        self._clues |= {wrong: sequence[-1:] for sequence, wrong in collisions.items()}
        self._suspects = any_of(self._clues)

    def without(self, sequences: Iterable[bytes]) -> "_CheckedCodec":
        """A copy that leaves a text to the grammar if it may hold one of `sequences`."""
        displaced = {text[-1] for text in map(self.unchecked, sequences) if text}
        codec = copy.copy(self)
        codec._corrections = self._corrections | dict.fromkeys(displaced, "")
        codec._clues = self._clues | dict.fromkeys(displaced, b"")
        codec._suspects = any_of(codec._clues)
        return codec

    def unchecked(self, sequence: bytes) -> str:
        try:
            return self._decode_whole(sequence)[0]
        except UnicodeDecodeError:
            return ""

    def decode(self, data: bytes) -> _Decoded:
        """Decode up to the first sequence that the codec rejects."""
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
        if self._clues and (used > SHORT or self._suspects.search(text)):
            return self._corrected(data, text, used)
        return text, used

    def _corrected(self, data: bytes, text: str, used: int) -> _Decoded:
        if used <= SHORT or len(self._clues) > _FEW:
            suspects = set(self._suspects.findall(text))
        else:
            suspects = {wrong for wrong, clue in self._clues.items() if clue in data and wrong in text}
        for sequence, character in self._collisions.items():
            if character in suspects and (at := data.find(sequence, 0, used)) >= 0:
                return self.decode(data[:at])
        for wrong in suspects.intersection(self._corrections):
            right = self._corrections[wrong]
            must_swap_two = right in suspects and right in self._corrections
            if not right or must_swap_two:
                return None
            text = text.replace(wrong, right)
        return text, used


def _by_sequence(texts: dict[str, str]) -> dict[bytes, str]:
    return {bytes.fromhex(sequence): text for sequence, text in texts.items()}


def _pairs(leads: bytes) -> Grammar:
    return b"[%s] ." % leads, b"[%s]" % leads


_DOUBLE_BYTE = _pairs(rb"\x81-\xfe")
#: Four bytes, or two.
_GB = (
    rb"[\x81-\xfe] (?: [0-9] [\x81-\xfe] [0-9] | [^0-9] )",
    rb"[\x81-\xfe] (?: [0-9] [\x81-\xfe]? )?",
)
#: JIS X 0212, or else half-width kana and JIS X 0208.
_EUC = (rb"\x8f [\xa1-\xfe] . | [\x8e\x8f\xa1-\xfe] .", rb"\x8f [\xa1-\xfe] | [\x8e\x8f\xa1-\xfe]")

EUC_JP = MultiByte("EUC-JP", _EUC, "euc_jp")
EUC_KR = MultiByte("EUC-KR", _DOUBLE_BYTE, "cp949")
MULTI_BYTE = (
    MultiByte("Shift_JIS", _pairs(rb"\x81-\x9f\xe0-\xfc"), "cp932"),
    EUC_JP,
    MultiByte("GBK", _GB, "gb18030", encode_codec="gbk"),
    MultiByte("gb18030", _GB, "gb18030"),
    MultiByte("Big5", _DOUBLE_BYTE, "big5hkscs", encode_codec="cp950"),
    MultiByte("Big5-HKSCS", _DOUBLE_BYTE, "big5hkscs"),
    EUC_KR,
    MultiByte("johab", _pairs(rb"\x84-\xd3\xd8-\xde\xe0-\xf9"), "johab"),
)
