"""Weighs a label against the bytes under it. Weights and margins are in nats.

A label is usually true, so the model is asked only when a cheap check finds something odd. The label
then enters the ranking as a weight, and the charset that beats it must also read as real text, since
the model has a best guess even for junk.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from ..charsets import UTF_8, UTF_16BE, UTF_16LE, Charset, SingleByte, marked_by_bom
from ..charsets.ascii import ASCII_BYTES, ESCAPE, first_high, is_valid_utf8
from ..model import text_cost
from ..model.alphabet import UNITS
from ..model.prices import model
from .doubt import find_utf8_record, is_latin, looks_misread
from .guess import Guess
from .history import SenderHistory, Weights
from .jumbles import are_names
from .prior import Label, Prior, Trust
from .priors import own_languages
from .records import Lead
from .sample import sample
from .screens import LegacyScreen
from .usage import with_text, with_utf8
from .utf8 import SOUND_PER_FAULT, best_word_margin, is_far_from_utf8
from .verdict import CLEAR_MARGIN, Verdict, margin_of

#: The weight of a label, and of a fallback such as the named charset. So a default label yields to that when
#: it is 2 nats behind, and to any other at 8. True Latin-1 records first yield to a name at under 1.
LABEL_WEIGHT = 8.0
FALLBACK_WEIGHT = 6.0
#: This many bytes outside ASCII are ample evidence, for a label or against it.
AMPLE = 64
#: To beat a valid label, a charset must cost this much less for each byte of the evidence, and read as
#: prose. A language that the model lacks reads badly in every charset, and so keeps its label.
OVERWHELMING = 0.8
PROSE_COST = 4.5
#: In a Latin script most bytes are ASCII, and cost the same in any charset. There the gain is counted for
#: each of the other bytes. Albanian gains as much by being read as Lithuanian, so it must also be fluent.
OVERWHELMING_FOR_ACCENTS = 3.0
FLUENT_COST = 3.0
#: The most that a byte may cost in a charset that beats a doubtful label. Rare names cost 7.
TEXT_COST = 7.5
#: Among dozens of charsets, one will make something of a few damaged bytes. They must read as a word.
FEW_BYTES = 8
WORD_COST = 5.5
#: Letters are unusual if they cost this much more than those of a language do: for each, and in all.
UNUSUAL_FOR_EACH = 0.4
UNUSUAL_IN_ALL = 4.0
#: What a letter costs that the language does not have, and so does a symbol that is not common.
_STRANGE_COST = 12.0
#: KOI8-R and windows-1251 have each other's capitals for their small letters.
_CAPITAL_COST = 0.8
#: So many bytes of valid UTF-8 are searched for a sign that it is valid only by chance.
_FIRST_WORDS = 48
_BESIDE_ASCII_LETTER = re.compile(rb"[a-z][\xc0-\xff]")
#: A character of UTF-8, whole or not, that follows another or comes before an ellipsis.
_MAY_BE_CUT = re.compile(rb"[\xc2-\xf4] (?: (?<=[\x80-\xbf].) [\x80-\xbf]* | [\x80-\xbf]* \.\. )", re.VERBOSE)
#: An emoji as Java and Oracle may write it (CESU-8). It is damaged UTF-8, though GBK can read it.
_SURROGATE_PAIR = re.compile(rb"\xed[\xa0-\xaf][\x80-\xbf]\xed[\xb0-\xbf]")
_LONE_BYTE = re.compile(rb"[\x80-\xff](?<![\x80-\xff].)(?![\x80-\xff])")
#: A fault in decoded text that is not at the end of a word.
_FAULT_INSIDE = re.compile("\ufffd[^\0-\x7f]")
_COMMON_SYMBOLS = "\xa0\xad«»‘’‚“”„–—…•·°§©®™€£№×،؛؟"

#: The start of a text, as far as a stream would look at it before it trusts its label.
_AMPLE_START = re.compile(rb"(?s)(?>(?:[\x00-\x7f]*+[\x80-\xff]){0,%d}).{0,128}" % AMPLE)


def passes_unquestioned(prior: Prior, label: Label, data: bytes, truncated: bool) -> bool:
    """Whether `data`, which is not valid UTF-8, is read under its label without asking the model."""
    if _is_questioned(prior, label, data, is_whole=False) or label.charset.count_faults(data, truncated):
        return False
    return find_utf8_record(data, at_record_start=True)[0] == len(data)


def decode_if_plain(prior: Prior, text: bytes, history: SenderHistory | None = None) -> bytes | None:
    """A whole text as UTF-8, if each of its records would pass unquestioned.

    This saves going through them. Its sender's `history` learns the charset, as it would from a verdict.
    """
    label = prior.label
    if label is None or not label.charset.ascii_compatible or marked_by_bom(text) or ESCAPE in text:
        return None
    if text.isascii():
        return text
    history = None if prior.named else history
    if label.charset is UTF_8:
        if not is_valid_utf8(text) or rival_of_utf8(text, prior.fallbacks, truncated=False):
            return None
        if history:
            history.usage = with_utf8(history.usage)
        return text
    if _is_questioned(prior, label, text, is_whole=True):
        return None
    converted, used, _ = LegacyScreen(label.charset).convert(text, Lead(), final=True)
    if used < len(text):
        return None
    if history:
        start = first_high(text)
        history.usage = with_text(history.usage, label.charset, "", text[start : start + 4 * AMPLE])
    return converted


def rival_of_utf8(valid: bytes, rivals: tuple[Charset, ...], truncated: bool) -> Charset | None:
    """Which of `rivals` beats a label of UTF-8 over `valid` bytes. PHP gives that label to GBK's 未知."""
    if not rivals:
        return None
    # Only a word that is in no one alphabet shows the label to be false. Between quotes, the model would
    # rather read even ¥ as 楼.
    start = first_high(valid)
    first_words = valid[max(start - 1, 0) : start + _FIRST_WORDS]
    for rival in rivals:
        if are_names(first_words, rival) and best_word_margin(valid, rival, truncated) <= -LABEL_WEIGHT:
            return rival
    return None


def _is_questioned(prior: Prior, label: Label, data: bytes, is_whole: bool) -> bool:
    """Whether the model must be asked about valid text. One that `is_whole` is checked by its start."""
    rival = prior.rival
    if label.trust is Trust.DEFAULT:
        return True
    # A rival may still agree: GBK reads nearly all that is labelled GB 18030 as that does.
    if rival and rival is not label.charset and rival.decode(data) != label.charset.decode(data):
        return True
    if prior.named is label.charset:
        return False
    start = _AMPLE_START.match(data) if is_whole else None
    return _looks_wrong(start[0] if start else data, label.charset)


def _looks_wrong(data: bytes, charset: Charset) -> bool:
    """Whether text that is valid in `charset` is odd enough to ask the model about."""
    if not isinstance(charset, SingleByte) or not _letter_costs(charset):
        return looks_misread(data, charset)
    letters = data.translate(None, _neutral_bytes(charset))
    # A script other than Latin has few letters inside words of ASCII.
    if not is_latin(charset) and 4 * len(_BESIDE_ASCII_LETTER.findall(data)) > len(letters):
        return True
    for costs, usual in _letter_costs(charset):
        cost = sum(letters.translate(costs)) / UNITS
        if cost <= len(letters) * (usual + UNUSUAL_FOR_EACH) + UNUSUAL_IN_ALL:
            return False
    return True


@lru_cache(maxsize=64)
def _neutral_bytes(charset: SingleByte) -> bytes:
    """Those that say nothing of the language."""
    return ASCII_BYTES + bytes(byte for byte in range(0x80, 0x100) if charset.table[byte] in _COMMON_SYMBOLS)


@lru_cache(maxsize=64)
def _letter_costs(charset: SingleByte) -> list[tuple[bytes, float]]:
    """For each language of the charset: a table of what each byte costs, and what a letter usually does.

    Only letters outside ASCII count, so the chances are those among them.
    """
    tables = []
    spelled = {character.lower() for character in charset.table[0x80:]}
    for language in own_languages(charset):
        costs = model().letter_costs(language)
        chances = {letter: math.exp(-cost / UNITS) for letter, cost in costs.items() if letter in spelled}
        total = sum(chances.values())
        nats = {letter: -math.log(chance / total) for letter, chance in chances.items()}
        usual = sum(nats[letter] * chance / total for letter, chance in chances.items())
        table = bytearray()
        for character in charset.table:
            cost = nats.get(character.lower(), _STRANGE_COST) + _CAPITAL_COST * character.isupper()
            table.append(round(UNITS * cost))
        tables.append((bytes(table), usual))
    return tables


def weights_of(prior: Prior, label: Label, past: Weights) -> Weights:
    """Where the text's own `past` gives a charset more, it keeps that, or a sister would overtake it."""
    stated = dict.fromkeys(prior.fallbacks, FALLBACK_WEIGHT) | {label.charset: LABEL_WEIGHT}
    return past | {each: min(past.get(each, 0.0), -weight) for each, weight in stated.items()}


def weigh_label(
    prior: Prior, label: Label, data: bytes, truncated: bool, guesses: Sequence[Guess]
) -> Verdict:
    """The verdict on `data`, given a ranking that had `weights_of` the label in its prior."""
    best = guesses[0]
    high = data.translate(None, ASCII_BYTES)
    own = next((guess for guess in guesses if guess.charset is label.charset), None)
    is_valid = not label.charset.count_faults(data, truncated)
    is_believed = is_valid and label.trust is Trust.DECLARED
    is_clear = margin_of(guesses) >= CLEAR_MARGIN
    if own and own.reading == best.reading:
        return Verdict(label.charset, is_believed or is_clear, own.confidence, guesses)

    is_lossy = best.charset.count_faults(data, truncated) * 2 * SOUND_PER_FAULT > len(high)
    if is_lossy and is_clear:
        # Sites cut teasers inside a character. Any other fault may be the label's text around it.
        if best.charset is UTF_8:
            is_lossy = not is_valid_utf8(_MAY_BE_CUT.sub(b" ", data), truncated)
        else:
            is_lossy = bool(_FAULT_INSIDE.search(best.charset.decode(data)))
    if is_lossy:
        overruled = False
    elif is_believed and own and best.charset is prior.rival:
        overruled = own.cost + LABEL_WEIGHT - (best.cost + FALLBACK_WEIGHT) >= CLEAR_MARGIN
    elif is_believed:
        overruled = len(high) >= AMPLE and own is not None and _is_overwhelming(best, own, data)
    else:
        overruled = best.charset in prior.fallbacks or _reads_as_text(best, data, label)
    if overruled:
        return Verdict(best.charset, is_clear, best.confidence, guesses)
    if own and label.trust is Trust.DEFAULT:
        # It stands only for want of a better reading. That is a guess, which no repeated row makes clear.
        return Verdict(label.charset, len(high) >= AMPLE and len(set(high)) >= FEW_BYTES, own.confidence)
    # The rival reads better, though not clearly. So the label is a guess, which is reported.
    confidence = own.confidence if own and best.charset is prior.rival and not is_lossy else 1.0
    return Verdict(label.charset, len(high) >= AMPLE, confidence)


def _is_overwhelming(best: Guess, own: Guess, data: bytes) -> bool:
    """Whether `best` is so far ahead of the label's `own` reading that the label is plainly wrong."""
    gain = own.cost_per_byte - best.cost_per_byte
    evidence, _ = sample(data)
    share_outside_ascii = len(evidence.translate(None, ASCII_BYTES)) / len(evidence)
    # Among much ASCII, a language that the model lacks can gain nearly as much, so twice that is needed.
    needed = OVERWHELMING if share_outside_ascii >= 0.5 else 2 * OVERWHELMING
    if gain >= needed:
        return best.cost_per_byte <= PROSE_COST
    return gain >= OVERWHELMING_FOR_ACCENTS * share_outside_ascii and best.cost_per_byte <= FLUENT_COST


def _reads_as_text(guess: Guess, data: bytes, label: Label) -> bool:
    high = data.translate(None, ASCII_BYTES)
    kinds = set(high)
    may_be_damage = len(kinds) < FEW_BYTES
    if label.charset is UTF_8:
        if _SURROGATE_PAIR.search(data):
            return False
        may_be_damage &= not is_far_from_utf8(_LONE_BYTE.sub(b"", data))
    if may_be_damage and label.trust is Trust.DECLARED:
        return guess.confidence >= 0.9 and guess.cost_per_byte <= WORD_COST
    # The model expects no run of symbols, so it would rather read `£££` as ггг.
    is_runs = len(kinds) < FEW_BYTES and all(high.count(byte) > 2 for byte in kinds)
    is_ornament = is_runs and not label.charset.decode(high).strip(_COMMON_SYMBOLS)
    if is_ornament and label.is_stated and not is_latin(guess.charset):
        return False
    return guess.confidence > 0.5 and guess.cost_per_byte <= TEXT_COST


def check_wide_label(charset: Charset, opening: bytes, truncated: bool) -> Charset:
    """A label of UTF-16, UTF-32 or EBCDIC stands, unless the opening reads better as it is."""
    rivals = [charset]
    if charset is UTF_16LE:  # RFC 2781 §4.3 and the Encoding Standard disagree on what `utf-16` means.
        rivals.append(UTF_16BE)
    if b"\0" not in opening and is_valid_utf8(opening, truncated):
        rivals.append(UTF_8)
    if len(rivals) == 1:
        return charset
    return min(rivals, key=lambda rival: text_cost(rival.decode(opening[:128])))
