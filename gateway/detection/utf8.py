"""Tells whether a record is UTF-8.

Validity alone does not tell. 目录 in GBK is `C4 BF C2 BC`, which is valid UTF-8 too, and there reads Ŀ¼.
So a short valid record is priced both ways. Margins are in nats.
"""

import math
import re
from functools import lru_cache

from ..charsets import CONTINUATIONS, UTF_8, Charset, MultiByte
from ..charsets.ascii import ASCII_BYTES, HIGH_BYTES, found_in, is_valid_utf8
from ..model import text_cost
from . import jumbles
from .doubt import find_utf8_record
from .guess import TEMPERATURE
from .priors import BY_NAME
from .ranking import rank
from .records import ENDS_AS_LINE_FEEDS, RECORD_ENDS, is_one_record, split_records
from .verdict import Verdict, margin_of

#: A record with this many valid characters outside ASCII is UTF-8, and the model is not asked.
SURELY_UTF8 = 8
#: UTF-8 with this many sound characters for each bad byte is damaged, and not in another charset.
SOUND_PER_FAULT = 8
#: What it counts against UTF-8 that a sender is known to use a single-byte charset.
SINGLE_BYTE_HABIT = 6.0
#: The same for a multi-byte charset. Of 682 common GBK characters that are valid UTF-8, 14 are then
#: misjudged when alone in a record, against 43 at 6 nats. At 12, short UTF-8 records begin to be lost.
MULTI_BYTE_HABIT = 9.0
#: Under a multi-byte label, some word must be this much better as UTF-8. A lone character that is valid in
#: both gains 14 at most, and `Müller` 31.
LABEL_HABIT = 15.0
#: The margin at which valid UTF-8 stops waiting for a later record to show that it is legacy text.
UTF8_MARGIN = 3.0
#: The same for a stranger's. Chinese names that are valid by chance, such as 郑平, lead by up to 4.5.
STRANGERS_MARGIN = 5.0
#: Valid UTF-8 from a stranger is read in another charset only if that wins by this margin.
LEGACY_MARGIN = 5.0
#: A word of GBK must also cost no more than this for each character. The margin alone would change Kazakh үй.
EVERYDAY_CHINESE = 9.5

GBK = BY_NAME["GBK"]
_REPLACEMENT = "\ufffd".encode()
_NEITHER_LEAD_NOR_END = (ASCII_BYTES + CONTINUATIONS).translate(None, RECORD_ENDS)
_BELOW_LONGER_LEADS = bytes(range(0xE0))
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_MAX_WORDS = 32
#: The start of a UTF-8 character at the end of a word, except as in `AMANHÃ CEDO`, `café` and `c'è`.
_CUT_LETTER = re.compile(
    rb"""
    (?: [\xc3-\xdf] (?! (?<= [A-Z]{2} . ) [ ] [A-Z]{2} )    # unless between words in capitals,
      | [\xe0-\xef] (?<= [^a-z '\r\n] . )                  # and not after a small letter or alone
      | [\xe0-\xef] [\x80-\xbf] | \xf0 [\x90-\xbf] [\x80-\xbf]?
    ) (?= [\0-?|\]}] )
    """,
    re.VERBOSE,
)
#: A sender repeats the few short lines that are valid by chance, such as 状态. Their margins are kept.
_SHORT_RECORD = 64
_CHINESE_WORD = re.compile("[\u4e00-\u9fff]{2,}")
#: A fault, or one character three times over. The filler ÿÿÿ is not 每每每.
_NO_WORD = re.compile("\ufffd|([\u4e00-\u9fff])\\1\\1")


def is_utf8_record(record: bytes, truncated: bool) -> bool:
    """Whether it is valid UTF-8, with at least one whole character outside ASCII."""
    is_valid = not record.isascii() and is_valid_utf8(record, truncated)
    return is_valid and not (truncated and is_lone_lead(record))


def is_lone_lead(data: bytes) -> bool:
    """Whether all that is not ASCII is the start of one UTF-8 character, at the very end."""
    if data[-1:].isascii() or not is_valid_utf8(data, truncated=True):
        return False
    return data.decode(errors="ignore").isascii()


def cut_letters(data: bytes) -> bytes:
    """The first bytes of characters that are cut at the ends of words, unless `data` has other faults.

    A column that counts bytes cuts `Mü` to `M` C3, which would read well as `MĂ`.
    """
    leads = bytes(start[0] for start in _CUT_LETTER.findall(data))
    return leads if leads and is_valid_utf8(_CUT_LETTER.sub(b" ", data)) else b""


def without_utf8_records(data: bytes, truncated: bool) -> bytes:
    """The records of `data` that are ASCII or cannot be UTF-8."""
    if is_one_record(data):
        return b"" if is_utf8_record(data, truncated) else data
    if find_utf8_record(data, at_record_start=True)[0] == len(data):
        return data
    return b"".join(record for record in split_records(data) if not is_utf8_record(record, truncated))


def is_surely_utf8(valid: bytes) -> bool:
    """Whether any one record is too long to be valid by chance, or has a U+FFFD from an earlier program.

    Many short ones can be valid, in a list of names. So can a run of one or two characters: 谢谢谢谢.
    """
    if _REPLACEMENT in valid.replace(2 * _REPLACEMENT, b""):  # Two are GBK's well-known 锟斤拷.
        return True
    leads = valid.translate(ENDS_AS_LINE_FEEDS, _NEITHER_LEAD_NOR_END)
    if max(map(len, leads.split(b"\n"))) < SURELY_UTF8:
        return False
    has_longer_characters = bool(leads.translate(None, _BELOW_LONGER_LEADS))
    return has_longer_characters or len(found_in(valid, HIGH_BYTES)) > 4


def is_damaged_utf8(data: bytes) -> bool:
    sound = data.decode(errors="ignore").encode()
    character_count = len(sound.translate(None, ASCII_BYTES + CONTINUATIONS))
    return character_count >= SOUND_PER_FAULT * (len(data) - len(sound))


def is_far_from_utf8(data: bytes) -> bool:
    """Whether several bytes are invalid, and those are most of the bytes outside ASCII."""
    invalid = len(data) - len(data.decode(errors="ignore").encode())
    return invalid >= 4 and 2 * invalid > len(data.translate(None, ASCII_BYTES))


def disproof(data: bytes, charset: Charset) -> bytes:
    """A character that keeps `data` from being UTF-8, and a space. It is empty if `data` is valid."""
    text = "" if is_valid_utf8(data, truncated=True) else charset.decode(data)
    characters = (charset.encode(f"{each} ") for each in text if not each.isascii())
    return next((each for each in characters if not is_valid_utf8(each)), b"")


def habit_of(charset: Charset) -> float:
    return MULTI_BYTE_HABIT if isinstance(charset, MultiByte) else SINGLE_BYTE_HABIT


def utf8_margin(valid: bytes, rivals: tuple[Charset, ...], truncated: bool) -> tuple[float, Charset]:
    """By how much `valid` reads better as UTF-8 than in the best of `rivals`, and which one that is."""
    return (_remembered_margin if len(valid) <= _SHORT_RECORD else _margin)(valid, rivals, truncated)


def _margin(valid: bytes, rivals: tuple[Charset, ...], truncated: bool) -> tuple[float, Charset]:
    legacy = () if is_surely_utf8(valid) else (rival for rival in rivals if rival is not UTF_8)
    fitting = [rival for rival in legacy if _decodes(valid, rival, truncated)]
    if not fitting:
        return math.inf, UTF_8
    guesses = rank(valid, (UTF_8, *fitting), truncated=truncated, opening=False)
    as_utf8, best_rival, *_ = sorted(guesses, key=lambda guess: guess.charset is not UTF_8)
    return best_rival.cost - as_utf8.cost, best_rival.charset


_remembered_margin = lru_cache(maxsize=1024)(_margin)


def best_word_margin(valid: bytes, rival: Charset, truncated: bool) -> float:
    """The most by which one word reads better as UTF-8. Markup would hide it, and lone characters add up."""
    if not _decodes(valid, rival, truncated):
        return math.inf
    words = [word for word in dict.fromkeys(_WORD.findall(valid)) if not word.isascii()][:_MAX_WORDS]
    margin = -math.inf
    for word in words:
        margin = max(margin, utf8_margin(word, (rival,), truncated and valid.endswith(word))[0])
        if margin >= LABEL_HABIT:
            break
    return margin


def judge_from_stranger(records: bytes, candidates: tuple[Charset, ...] | None, truncated: bool) -> Verdict:
    """Valid UTF-8 from a stranger stays, unless it is plainly a word of GBK, or a jumble that is a name.

    If it reads well in some legacy charset too, it waits for a later record to show which it is. If none
    comes, the verdict has the ranking's confidence, so that a choice against the ranking is reported.
    """
    guesses = rank(records, candidates, truncated=truncated, opening=False, prior={UTF_8: 0.0})
    best = guesses[0]
    as_utf8 = next((guess for guess in guesses if guess.charset is UTF_8), None)
    if as_utf8 is None or (best is as_utf8 and margin_of(guesses) >= STRANGERS_MARGIN):
        return Verdict(UTF_8, clear=True)
    if as_utf8.cost - best.cost >= LEGACY_MARGIN and jumbles.are_names(records, best.charset):
        return Verdict(best.charset, clear=False, confidence=min(best.confidence, jumbles.MOST_CONFIDENCE))
    as_gbk = next((guess for guess in guesses if guess.charset is GBK), as_utf8)
    if as_utf8.cost - as_gbk.cost >= LEGACY_MARGIN and reads_as_chinese_words(records):
        return Verdict(GBK, clear=False, confidence=as_gbk.confidence)
    return Verdict(UTF_8, clear=False, confidence=as_utf8.confidence)


def verdict_by_margin(margin: float, rival: Charset) -> Verdict:
    """The verdict on valid UTF-8 that is `margin` better as that than in `rival`, or worse if negative."""
    charset = UTF_8 if margin >= 0 else rival
    clear = abs(margin) >= UTF8_MARGIN
    return Verdict(charset, clear, 1.0 if clear else _chance(abs(margin)))


def doubt_by_memory(verdict: Verdict, records: bytes, usual: Charset, truncated: bool) -> Verdict:
    """A `verdict` for UTF-8, made unsure if the sender's `usual` charset explains the records better.

    Devices can share an address, so the text stays. But 陆 from a GBK device must not leave as ½ in silence.
    """
    margin = utf8_margin(records, (usual,), truncated)[0] - habit_of(usual)
    return verdict if margin >= 0 else Verdict(UTF_8, clear=False, confidence=_chance(margin))


def _chance(margin: float) -> float:
    """The chance of a reading that is `margin` ahead of its only rival. Unlike exp, tanh cannot overflow."""
    return (1 + math.tanh(margin / TEMPERATURE / 2)) / 2


def reads_as_chinese_words(valid: bytes) -> bool:
    """Whether the GBK reading of `valid` has everyday words of two or more characters."""
    text = GBK.decode(valid)
    words = list(dict.fromkeys(_CHINESE_WORD.findall(text)))
    if not words or _NO_WORD.search(text):
        return False
    return text_cost("\n".join(words)) <= EVERYDAY_CHINESE * sum(map(len, words))


def _decodes(data: bytes, charset: Charset, truncated: bool) -> bool:
    return charset.ascii_compatible and not charset.count_faults(data, truncated)


def reads_as_whole_text(data: bytes, candidates: tuple[Charset, ...] | None) -> bool:
    """Whether `data`, which may be UTF-8 that stops inside a character, is clearly better as legacy text."""
    guesses = rank(data, candidates, truncated=True, opening=False, prior={UTF_8: 0.0})
    as_utf8 = next((guess for guess in guesses if guess.charset is UTF_8), None)
    return as_utf8 is None or as_utf8.cost - guesses[0].cost >= UTF8_MARGIN
