"""The *wide* charsets, UTF-16, UTF-32 and EBCDIC: their signs, and how they are weighed against the others.

They share no ASCII with those. So not even ASCII may pass until the opening of a text has ruled them out,
and whole texts are compared, not only the words outside ASCII.

>>> unlike_ascii(b"login: "), unlike_ascii("hi".encode("utf-16-le"))
(False, True)
"""

import codecs
import math
import re
import string
from collections.abc import Sequence
from functools import cache, lru_cache

from ..charsets import UTF_16BE, UTF_16LE, UTF_32BE, UTF_32LE, Charset, Faults, SingleByte
from ..charsets.ascii import is_valid_utf8
from ..model.alphabet import MARK, SCRIPT_OF, UNCOMMON
from ..model.prices import PIECE, model, text_cost
from .guess import Guess, Query, cost_of
from .pricing import price_in
from .priors import AUTO
from .sample import MAX_SEARCH, Sample

#: The bytes by which an opening is judged.
OPENING = 4
#: The bytes by which these charsets are priced.
HEAD = 128
#: What a random byte costs, in nats. Text costs less.
NOISE = math.log(256)
#: What a short text may cost beyond that, in nats, for its charset and its language.
ALLOWANCE = 20
#: With this lead, in nats, the text is surely EBCDIC, and only the page is in question.
SURELY_EBCDIC = 20

# Not tab, line ends, form feed, bell, backspace or escape, which plain text and terminals use.
CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
#: `OK` NUL NUL is also 䭏 in UTF-32, but far more often it is a padded record, unless a wide LF follows.
_PADDED_ASCII = re.compile(rb"[\x02 -~][ -~]+\x00")
_SHORT_LINE = re.compile(rb"[\x07-\r\x1b -\x7f]{1,2}[\r\n]")
#: A receipt's first command, or two in a row. As UTF-16 they are rare letters, such as Balinese ones.
_PRINT_COMMANDS = re.compile(rb"\x1b(?:[!\-@]|..[\x1b\x1d])", re.DOTALL)
_WIDE_LINE_FEED = re.compile(rb"\n\x00|\x00\n")
#: A run of one unit, which is four bytes so that UTF-32 stays in step. Runs are looked for in so many bytes.
_RUN = re.compile(rb"(....)\1+", re.DOTALL)
_WITH_RUNS = 4 * HEAD
_EBCDIC_SPACE = 0x40
# The letters, digits, line ends and commonest marks, which all of the Latin pages have in the same places.
_EBCDIC_TEXT = (string.ascii_letters + string.digits + "_ .,:/=\r\n\x85-").encode("cp037")
#: A letter that costs fewer nats than this in some language is an everyday one: one in 160,000 letters.
_EVERYDAY_LETTER = 12
#: In nats. A needless hold costs a moment, and a missed one the whole stream.
_BENEFIT_OF_DOUBT = 4
#: The same where the ASCII is a whole line, whose sender may be waiting for an answer. At 2, `Y` and LF wait.
_BENEFIT_AGAINST_A_LINE = 1
#: A text of this many characters can be judged by the model, however rare they are. A clear verdict on so
#: many bytes, if they are not all ASCII, has weighed the wide charsets too.
_LONG_ENOUGH = 16
#: A clear verdict for a wide charset needs a whole line, or this many bytes.
_LONG_ENOUGH_IF_WIDE = 64
_UTF_16_DECODERS = (codecs.utf_16_le_decode, codecs.utf_16_be_decode)


def unlike_ascii(opening: bytes) -> bool | None:
    """Whether a stream's first bytes could be UTF-16, UTF-32 or EBCDIC. None means that more are needed."""
    opening = opening[:OPENING]
    if (line := _SHORT_LINE.match(opening)) and not _may_start_utf16(line[0]):
        return False  # A whole short record, such as `ok` and CR, should not wait for a fourth byte.
    if not opening.isascii() or CONTROL.search(opening):
        is_too_short = len(opening) < OPENING and opening.startswith(b"\x1b")
        return None if is_too_short else not _PRINT_COMMANDS.match(opening)
    if len(opening) < OPENING:
        return None
    return _reads_better_as_utf16(opening)


@lru_cache(maxsize=1024)
def _may_start_utf16(line: bytes) -> bool:
    """Whether a line of two or three bytes reads as well in UTF-16. 不 is `N` and CR in UTF-16BE.

    A third byte that ends a line starts no common character in UTF-16BE, but 上 and 不 in UTF-16LE.
    """
    letter = line[:2].decode("utf-16-be" if len(line) == 2 else "utf-16-le")
    if letter < "\u3040" or letter not in _everyday():  # Kana are the first of the East Asian letters.
        return False
    return text_cost(letter + line[2:].decode()) < text_cost(line.decode()) + _BENEFIT_AGAINST_A_LINE


@lru_cache(maxsize=1024)
def _reads_better_as_utf16(opening: bytes) -> bool:
    """あい is `B0D0` in UTF-16LE."""
    if not _reads_as_east_asian(opening):
        return False
    wide = min(text_cost(decode(opening)[0]) for decode in _UTF_16_DECODERS)
    return wide < text_cost(opening.decode()) + _BENEFIT_OF_DOUBT


@cache
def _everyday() -> frozenset[str]:
    """The letters that some language uses often, and the symbols that the model knows."""
    lanes = range(len(model().languages))
    letters = "".join(set().union(*(model().alphabet(lane, _EVERYDAY_LETTER) for lane in lanes)))
    # A character's class stands at the offset of its code point.
    not_symbols = re.escape(UNCOMMON + MARK + "".join(SCRIPT_OF))
    symbols = [chr(found.start()) for found in re.finditer(f"[^{not_symbols}]", model().classes)]
    return frozenset([*letters, *letters.upper(), "İ", *symbols])


def _reads_as_east_asian(data: bytes) -> bool:
    """Whether it starts like East Asian text in UTF-16, which has no NULs and may look like anything."""
    start = data[: min(16, len(data) // 2 * 2)]
    is_everyday = _everyday().__contains__
    for decode in _UTF_16_DECODERS:
        text, _ = decode(start, "replace", True)
        everyday_count = sum(map(is_everyday, text))
        if text and everyday_count >= 0.75 * len(text) and max(text) > "\u2000":
            return True
    return False


def _wide_readings(head: bytes, truncated: bool, is_utf8: bool) -> list[Charset]:
    """The forms of UTF-16 and UTF-32 in which `head` is text.

    Valid UTF-8 is given up only for a pattern of NULs or controls, however well it reads otherwise.
    """
    if _PADDED_ASCII.match(head) and head.isascii() and b"\0\n" not in head:
        return []
    if not CONTROL.search(head) and (is_utf8 or not _reads_as_east_asian(head)):
        return []
    readings: list[Charset] = []
    for charset in (UTF_16LE, UTF_16BE, UTF_32LE, UTF_32BE):
        text, _ = charset.scan(head, not truncated, Faults(), 0)
        if not text or len(_NOT_TEXT.findall(text)) > len(text) // 8:
            continue
        if is_utf8:
            fits = _is_pattern(head, text)
        else:
            fits = len(text) >= _LONG_ENOUGH or _count_rare(text) <= len(text) // 2
        if fits:
            readings.append(charset)
    return readings


def _is_pattern(head: bytes, text: str) -> bool:
    """Messages framed by STX and ETX or ended by NUL have controls too, but make no everyday `text`."""
    if 3 * head.count(0) > len(head) and len(head) >= OPENING:  # Latin text in UTF-16, or any in UTF-32
        return max(text) < "\U00020000"
    # One character and a line end may as well be two letters, a line end and a NUL.
    if max(map(len, text.split("\n"))) < 2:
        return False
    has_few_controls = len(CONTROL.findall(head)) < max(2, len(text) // 2)
    if has_few_controls and "\n" not in text:
        return False
    return _count_rare(text) <= len(text) // 6


def _count_rare(text: str) -> int:
    return sum(character not in _everyday() and not character.isascii() for character in text)


def is_true_record_end(held: bytes, charset: Charset) -> bool:
    """Whether an opening, judged to be in `charset`, can be taken to end in a record end.

    In a wide charset, such a byte is more often half a character.
    """
    if not charset.ascii_compatible:
        # The NULs complete a little-endian line feed. A line of one character or none may be a binary
        # length and the byte 0A, with which MySQL and Protocol Buffers begin.
        ends_a_line = held.endswith(b"\n") and "\n" in charset.decode(held + b"\0\0\0")[2:]
        return ends_a_line or len(held) >= _LONG_ENOUGH_IF_WIDE
    if len(held) >= _LONG_ENOUGH and not held.isascii():
        return True
    if len(held) % 2 and CONTROL.search(held) and _wide_readings(held + b"\0", True, is_utf8=True):
        return False
    # A first line of one character or none makes no pattern, so the second line must show it.
    if len(held) < 2 * OPENING and _WIDE_LINE_FEED.search(held, 0, OPENING):
        return False
    if (len(held) < OPENING and held.isascii()) or _reads_as_east_asian(held):
        return False
    whole_units = held[: len(held) // OPENING * OPENING]
    return held.endswith(b"\n") or not _wide_readings(whole_units, True, is_utf8=held.isascii())


def _could_be_ebcdic(head: bytes) -> bool:
    """Its space is 0x40 and its line ends are 0x15 and 0x25; ASCII's are controls that it does not use."""
    if b" " in head or b"\n" in head or head.isascii():
        return False
    # One character of another charset is often a digit or two in EBCDIC, which would then hold for good.
    if len(head) <= 2 and min(head) >= 0x80:
        return False
    unusual_count = len(head.translate(None, _EBCDIC_TEXT))
    return _EBCDIC_SPACE in head or unusual_count <= len(head) / 4


def _is_ebcdic(charset: Charset) -> bool:
    return isinstance(charset, SingleByte) and charset.table[_EBCDIC_SPACE] == " "


def suits_wide(charset: Charset, data: bytes, truncated: bool) -> bool:
    """Whether `charset` is wide, and `data` is valid in it and not in UTF-8."""
    return not (
        charset.keeps_ascii or is_valid_utf8(data, truncated) or charset.count_faults(data, truncated)
    )


@cache
def with_other_pages(charset: Charset) -> Sequence[Charset]:
    """Most EBCDIC is the same in all the Latin pages, so one text says little of the page of the next."""
    return tuple(filter(_is_ebcdic, AUTO)) if _is_ebcdic(charset) else (charset,)


def add_wide(
    compatible: list[Guess], data: bytes, query: Query, expected: Sequence[Charset] = ()
) -> list[Guess]:
    """`compatible`, and the other charsets that fit the data or are `expected`, with costs on one scale."""
    # An indent or a rule says little, but the model would charge for each character. Read in another width or
    # byte order it has fewer or cheaper ones.
    data = _RUN.sub(rb"\1", data[:_WITH_RUNS]) + data[_WITH_RUNS : _WITH_RUNS + MAX_SEARCH]
    head = data[:HEAD]
    query = Query(query.candidates, query.truncated or len(data) > HEAD, {}, query.languages)
    rivals = [*_rivals(head, query), *expected]
    if not rivals:
        return compatible
    best = min(compatible, key=cost_of)
    whole, *others = price_in([best.charset, *rivals], Sample(head, []), head, query)
    if not query.candidates:  # junk at the start of a stream must not decide how all that follows is read
        others = [guess for guess in others if guess.cost < NOISE * len(head) + ALLOWANCE]
    if others and len(data) > HEAD:
        rival = min(others, key=cost_of)
        if _is_ebcdic(rival.charset) and rival.cost < whole.cost - SURELY_EBCDIC:
            return price_in(list(filter(_is_ebcdic, rivals)), Sample(_with_rare_bytes(data), []), head, query)
    return [guess.dearer_by(whole.cost - best.cost) for guess in compatible] + others


def _rivals(head: bytes, query: Query) -> list[Charset]:
    is_utf8 = is_valid_utf8(head, query.truncated)
    if query.candidates and not is_utf8:
        return [charset for charset in query.candidates if not charset.ascii_compatible]
    rivals = _wide_readings(head, query.truncated, is_utf8)
    if query.candidates:
        return [charset for charset in rivals if charset in query.candidates]
    if not is_utf8 and _could_be_ebcdic(head):
        rivals += filter(_is_ebcdic, AUTO)
    return rivals


def _with_rare_bytes(data: bytes) -> bytes:
    """The head of EBCDIC text, and a place for each byte value that it lacks: the pages differ in few."""
    excerpt = data[:HEAD]
    searched = data[:MAX_SEARCH]
    while len(excerpt) < PIECE - 16:
        unseen = searched.translate(None, excerpt)
        if not unseen:
            break
        at = searched.index(unseen[0])
        excerpt += b"\x40" + searched[at - 6 : at + 7]  # 40 is the space
    return excerpt
