"""The library's functions for whole texts, and its incremental decoder.

    decode(b"\\xe8\\xe4\\xe8", language="ru")    # "иди"
    encode("①", "shift_jis")                  # b"\\x87\\x40"

They put Python's conventions, such as its Unicode errors, on the proxy's own core. Detection takes several
times as long to import as the charsets do, so it is imported only where it is used.
"""

import codecs
import io
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from .charsets import UTF_8, Charset, Faults, Policy, Unicode, lookup
from .charsets.exact import for_writing
from .charsets.unicode import BOMS
from .stream.options import DecodeOptions
from .stream.readers import to_utf8
from .stream.stage import END, FLUSH, NO_HURRY, Urgency, drain
from .telemetry.stats import Stats

Bytes: TypeAlias = bytes | bytearray | memoryview
Errors: TypeAlias = Literal["strict", "replace", "escape", "translit"]
#: One tag, tags with commas between, or a collection of tags.
Languages: TypeAlias = str | Iterable[str] | None

_POLICIES = {"strict": Policy.CLOSE} | {name: Policy(name) for name in ("replace", "escape", "translit")}
#: Python's nearest codec, where it has none of the charset's name, or that one lacks what senders use.
_CODECS = {
    "Shift_JIS": "cp932",
    "ISO-2022-JP": "iso2022_jp_ext",
    "ISO-2022-JP-1": "iso2022_jp_ext",
    "GBK": "gb18030",
    "Big5": "cp950",
    "EUC-KR": "cp949",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac_cyrillic",
    "cp1047": "cp037",
}
#: `getstate` gives this flag for a state that it cannot put into words.
_UNSAVED = 1


class Guess(NamedTuple):
    """A charset that could explain some bytes."""

    #: Its name, which `decode` accepts.
    charset: str
    #: The chance, from 0 to 1, that it gives the right text. Charsets that give the same text share it.
    confidence: float

    @property
    def codec(self) -> str:
        """The nearest of Python's own codecs, for a function that takes an `encoding`."""
        return _CODECS.get(self.charset) or codecs.lookup(self.charset).name


def decode(
    data: Bytes, charset: str = "auto", *, language: Languages = None, errors: Errors = "strict"
) -> str:
    """The text of `data`, in the charset that a label names, or in one that is detected.

    `charset` may also be labels with commas between, to detect among. Raises LookupError for an unknown
    label, and under `strict` UnicodeDecodeError for invalid bytes.
    """
    if type(data) is not bytes:
        data = bytes(memoryview(data))
    named = _named(charset)
    faults: Faults
    if named and language is None and not (isinstance(named, Unicode) and data.startswith(BOMS)):
        faults = Faults(policy_for(errors))
        text = named.scan(data, True, faults, 0)[0]
    else:
        faults = Stats(policy_for(errors))
        decoding = decode_options(charset, language).for_document()
        text = drain(to_utf8(decoding, faults), data).decode()
    if faults.stopped and (fault := faults.first_invalid):
        end = fault.offset + len(fault.data)
        raise UnicodeDecodeError(fault.charset, data, fault.offset, end, "invalid sequence")
    return text


def encode(text: str, charset: str, *, errors: Errors = "strict") -> bytes:
    """The bytes of `text`. A letter and its marks are composed where only that form can be encoded.

    Raises LookupError for an unknown label, and under `strict` UnicodeEncodeError for a character that
    the charset lacks.
    """
    if not isinstance(text, str):
        raise TypeError(f"encode() takes a str, not {type(text).__name__}")
    named, bom = target_of(charset)
    start = 1 if text.startswith("\ufeff") and drops_bom(named, bom) else 0
    stats = DetailedStats(on_unencodable=policy_for(errors))
    data = named.encoder(stats, compose=True).encode(text[start:], final=True)
    if stats.stopped:
        start += _find_unencodable(text[start:], named, stats.first_unencodable)
        raise UnicodeEncodeError(named.name, text, start, start + 1, "the charset lacks it")
    return bom + data


def detect(data: Bytes, *, language: Languages = None) -> list[Guess]:
    """The charsets that could explain `data`, the likeliest first. The list is never empty."""
    from .detection.mixed import larger_part
    from .detection.ranking import rank

    whole = bytes(memoryview(data))
    guesses = rank(larger_part(whole, truncated=False) or whole, languages=_languages(language))
    return [Guess(guess.charset.name, guess.confidence) for guess in guesses]


class Decoder(codecs.IncrementalDecoder):
    """Decodes a stream in pieces. The text is the same wherever the pieces end.

    While it detects, it holds up to 4 KiB for want of evidence. It has no clock, so call `flush` when the
    sender has gone quiet. After `final`, or `reset`, it starts on a new stream. After an error it raises
    that error again until it is reset.
    """

    def __init__(
        self, charset: str = "auto", *, language: Languages = None, errors: Errors = "strict"
    ) -> None:
        super().__init__(errors)
        self._decoding = decode_options(charset, language)
        #: It has had `final`, and keeps its `charset` only until the next stream starts.
        self._is_over = False
        self.reset()

    @property
    def charset(self) -> str | None:
        """The name of the charset of the latest text, or None while only ASCII has been detected."""
        return self._stats.charset.name if self._stats.charset else None

    def decode(self, input: Bytes, final: bool = False) -> str:  # type: ignore[override]
        if self._is_over:
            self.reset()
        text = self._convert(bytes(memoryview(input)), END if final else NO_HURRY)
        self._is_over = final
        return text

    def flush(self) -> str:
        """The text that is held for want of evidence, read by the best guess. Half a character waits on."""
        return self._convert(b"", FLUSH)

    def reset(self) -> None:
        self._stats = DetailedStats(policy_for(self.errors))
        self._stage = to_utf8(self._decoding, self._stats)
        self._is_over = False

    def getstate(self) -> tuple[bytes, int]:
        """`io.TextIOWrapper` asks before every read, so only `setstate` refuses what cannot be saved."""
        charset = self._decoding.fixed_charset
        if charset is None or charset.stateful:
            return b"", _UNSAVED if self._stats.received else 0
        pending = self._stage.unread()
        self._stage.feed(pending)
        return pending, 0

    def setstate(self, state: tuple[bytes, int]) -> None:
        if state[1] == _UNSAVED:
            raise io.UnsupportedOperation("what detection, a BOM or a shift has chosen cannot be restored")
        self.reset()
        self._stage.feed(state[0])

    def _convert(self, data: bytes, urgency: Urgency) -> str:
        self._stats.on_invalid = policy_for(self.errors)  # `codecs` lets a caller change it at any time.
        if not self._stats.stopped:  # Only the first fault stops it, so one that was replaced must go.
            self._stats.first_invalid = None
        self._stats.received += len(data)
        text = drain(self._stage, data, urgency)
        self._stats.raise_if_stopped()
        return text.decode()


# The library's arguments, in the core's terms.


def policy_for(errors: str) -> Policy:
    try:
        return _POLICIES[errors]
    except KeyError:
        # `bytes.decode` raises this too for a handler that it does not know.
        raise LookupError(f"errors must be strict, replace, escape or translit, not {errors!r}") from None


def decode_options(charset: str, language: Languages) -> DecodeOptions:
    charsets = _charsets(charset)
    if len(charsets) == 1:
        return DecodeOptions(charset=charsets[0], languages=_languages(language))
    return DecodeOptions(candidates=charsets or None, languages=_languages(language))


@lru_cache(maxsize=256)
def target_of(label: str) -> tuple[Charset, bytes]:
    """The charset to write, and the BOM to start with, if any."""
    charsets = _charsets(label)
    if len(charsets) != 1:
        raise LookupError(f"text is encoded into one charset, and {label!r} does not name one")
    asks_for_bom = label.strip().lower().replace("_", "-") == "utf-8-sig"
    return for_writing(label, charsets[0]), UTF_8.bom if asks_for_bom else b""


def drops_bom(target: Charset, bom: bytes) -> bool:
    """A text's leading BOM would be a second one after `bom`, or mean nothing in a legacy charset."""
    return bool(bom) or not target.speller.spell("\ufeff")


@lru_cache(maxsize=256)
def _named(label: str) -> Charset | None:
    if not isinstance(label, str):
        raise TypeError(f"a charset is named by a str, not by {type(label).__name__}")
    return lookup(label)


def _charsets(text: str) -> tuple[Charset, ...]:
    """One charset, those of a list, or none for `auto`. Only a list or a mistake needs the import."""
    if (named := _named(text)) or text == "auto":
        return (named,) if named else ()
    from .config.values import charsets

    try:
        return charsets(text)
    except ValueError as error:
        raise LookupError(str(error)) from None


def _languages(language: Languages) -> tuple[str, ...]:
    from .detection.languages import parse_languages

    tags = language if isinstance(language, str) else ",".join(language or ())
    return parse_languages(tags) if tags else ()


# The core's faults, in Python's terms.


class DetailedStats(Stats):
    """Also keeps the first unencodable character. The proxy's own do not, since they are logged."""

    first_unencodable = ""

    def for_unencodable(self, character: str) -> str | None:
        self.first_unencodable = self.first_unencodable or character
        return super().for_unencodable(character)

    def raise_if_stopped(self, target: str = "") -> None:
        """A stream's earlier text is gone, so the error's object is the fault alone."""
        if self.stopped and (fault := self.first_invalid):
            reason = f"invalid sequence at offset {fault.offset} of the stream"
            raise UnicodeDecodeError(fault.charset, fault.data, 0, len(fault.data), reason)
        if self.stopped:
            raise UnicodeEncodeError(target, self.first_unencodable, 0, 1, "the charset lacks it")


def _find_unencodable(text: str, charset: Charset, character: str) -> int:
    """The index of the `character` that stopped an encoder. An earlier one may have been composed away."""

    def stops_before(end: int) -> bool:
        # An encoder waits with the last character until it has seen the next.
        faults = Faults(on_unencodable=Policy.CLOSE)
        charset.encoder(faults, compose=True).encode(text[: end + 1])
        return faults.stopped

    end = bisect_left(range(len(text)), True, key=stops_before)
    return max(text.rfind(character, 0, end), 0)
