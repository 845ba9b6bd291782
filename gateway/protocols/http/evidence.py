"""Weighs what a text is said to be in against its bytes. The detector runs only if cheap tests disagree."""

from collections.abc import Callable

from ...charsets import ISO_2022_JP, UTF_8, Charset, Faults
from ...detection import is_valid_utf8, rank
from ...transcoder import Reading
from .declarations import Declaration

#: With this many bytes outside ASCII a verdict is final. Guesses are safe from about a quarter of it.
ENOUGH = 64
#: No legacy text is valid UTF-8 by chance for this many different characters.
_SURELY_UTF8 = 12
#: A text with one fault to this many good characters is damaged, not mislabelled.
_DAMAGED = 8
#: How much better, in nats, the detector must find a rival than a declaration, to overrule it.
_CLEARLY = 8.0
#: How much worse than the best a charset may be that the document or the route names, and still be taken.
_NEARLY = 6.0

_ASCII = bytes(range(0x80))
_JIS_ESCAPES = (b"\x1b$B", b"\x1b$@")


def high_bytes(data: bytes | bytearray) -> int:
    return len(data.translate(None, _ASCII))


def keeps_ascii(charset: Charset) -> bool:
    """Whether a text of printable ASCII means the same in it."""
    return charset.ascii_compatible or charset is ISO_2022_JP


def choose(
    sample: bytes,
    declared: Declaration | None,
    reading: Reading,
    *,
    cut: bool = False,
    opening: bool = False,
    second_opinion: Callable[[], Declaration | None] = lambda: None,
) -> Charset | None:
    """The charset of a text with no BOM, or None if nothing names one and the sample needs none.

    `cut` says that the sample may end inside a character, and `opening` that it starts the text.
    `second_opinion` gives the document's own declaration, in case the header's is wrong.
    """
    expected = declared.charset if declared else reading.charset
    doubted = declared is not None and declared.is_default
    if sample.isascii() and not (opening and b"\0" in sample):
        if expected and not keeps_ascii(expected):
            return rank(sample, (expected, UTF_8), cut=cut, opening=opening)[0].charset
        if (doubted or not expected) and any(escape in sample for escape in _JIS_ESCAPES):
            return ISO_2022_JP if ISO_2022_JP in (reading.candidates or (ISO_2022_JP,)) else expected
        if doubted:  # a form on a page of ASCII is answered in the charset of the site
            return other.charset if (other := second_opinion()) else reading.charset or expected
        return expected or (
            _detect(sample, reading, cut, opening) if opening and _has_controls(sample) else None
        )
    if not (opening and b"\0" in sample) and is_utf8(sample, expected, cut):
        return UTF_8
    if expected is None:
        return _detect(sample, reading, cut, opening)
    if declared is None or not (doubted or _breaks(sample, expected, cut)):
        return expected
    other = second_opinion()
    named = [charset for charset in (other and other.charset, reading.charset) if charset]
    return _overrule(sample, expected, named, reading, cut, opening)


def is_utf8(sample: bytes, rival: Charset | None, cut: bool = False, bias: float = 0.0) -> bool:
    """Whether a sample that is not all ASCII is UTF-8, and not `rival` (or, given none, anything else).

    Validity alone does not tell: 目录 in GBK is valid. `bias`, in nats, counts against UTF-8.
    """
    text = sample.decode(errors="ignore")
    if faults := len(sample) - len(text.encode()):
        good = len(text) - len(text.encode("ascii", "ignore"))
        if good >= _DAMAGED * faults:
            return True
        if not (cut and good and is_valid_utf8(sample, cut)):
            return False
    if rival is UTF_8 or len({*text[:512]}.difference(_ASCII.decode())) >= _SURELY_UTF8:
        return True
    if rival and rival.ascii_compatible and _faults(sample, rival, cut)[0]:
        return True
    candidates = (UTF_8, rival) if rival else None
    return rank(sample, candidates, cut=cut, opening=False, prior={UTF_8: bias})[0].charset is UTF_8


def _has_controls(sample: bytes) -> bool:
    return min(sample[:4], default=0x20) < 0x09


def _detect(sample: bytes, reading: Reading, cut: bool, opening: bool) -> Charset:
    return rank(sample, reading.candidates, cut=cut, opening=opening)[0].charset


def _faults(sample: bytes, charset: Charset, cut: bool) -> tuple[int, str]:
    faults = Faults()
    text = charset.scan(sample, not cut, faults, 0)[0]
    return faults.invalid, text


def _breaks(sample: bytes, charset: Charset, cut: bool) -> bool:
    return _faults(sample, charset, cut)[0] > 0


def _overrule(
    sample: bytes, declared: Charset, named: list[Charset], reading: Reading, cut: bool, opening: bool
) -> Charset:
    """The charset that explains the sample clearly better than the declared one, or else that one."""
    prior = dict.fromkeys((declared, *named), 0.0)
    candidates = reading.candidates and (*dict.fromkeys((*reading.candidates, *prior)),)
    guesses = rank(sample, candidates, cut=cut, opening=opening, prior=prior)
    costs = {guess.charset: guess.cost - guesses[0].cost for guess in guesses}
    close = [
        charset for charset in named if charset is not declared and costs.get(charset, _NEARLY) < _NEARLY
    ]
    for rival in (*close, guesses[0].charset):
        margin = costs.get(declared, float("inf")) - costs[rival]
        if margin > (0.0 if rival in close else _CLEARLY) and _fits(sample, rival, cut):
            return rival
    return declared


def _fits(sample: bytes, charset: Charset, cut: bool) -> bool:
    return _faults(sample, charset, cut)[0] * _DAMAGED * 2 <= high_bytes(sample)
