"""Judges datagrams. Each comes whole, so nothing waits, and one that is refused cuts no other."""

from ..charsets import UTF_8, Charset
from .controls import has_binary_byte
from .noise import NOISE, is_random
from .scanner import Scanner
from .watch import Watch
from .window import count_unchanged

#: Each number that is no length adds one to the doubt of its sender's, and a true one takes so many.
_FOR_TRUE, _MAX_DOUBT = 2, 8
#: These may frame or pad a text, and make it no suspect.
_AROUND_TEXT = b"\0\x02\x03\r\n"
_PRICED = 256
#: A sender is trusted once so many suspects in a row have been text, since pricing takes long.
_ENOUGH_TEXTS = 8


class NotText(Exception):
    """A datagram is not plain text, and conversion would change it. The message says what was seen."""


def stays_as_it_is(datagram: bytes, scanner: Scanner) -> bool:
    """Whether it is not plain text. Raises NotText if conversion would change it too."""
    sign = scanner.judge_whole(datagram)
    if sign and count_unchanged(datagram, scanner.charset or UTF_8) < len(datagram):
        raise NotText(sign.seen)
    return sign is not None


class Numbering:
    """What one sender's datagrams have shown of the number that they start with.

    A serial number or a time may be the length by chance, and stay so for an hour on end.
    """

    def __init__(self) -> None:
        self._doubt = self._last_true_size = 0

    def stays_as_it_is(self, datagram: bytes, scanner: Scanner) -> bool:
        """As the function of this name, but the number is no length if the sender's others have been none."""
        try:
            stays = stays_as_it_is(datagram, scanner)
        except NotText:
            if len(datagram) != self._last_true_size:  # A repeat says nothing new.
                self._last_true_size = len(datagram)
                self._doubt = max(self._doubt - _FOR_TRUE, -_MAX_DOUBT)
            if self._doubt <= 0:
                raise
            without_number = b"x" + datagram[1:]
            return stays_as_it_is(without_number, Scanner(Watch(), scanner.charset))
        if not stays:
            self._doubt = min(self._doubt + 1, _MAX_DOUBT)
        return stays


class NoiseCheck:
    """A short binary datagram, as of NTP or RTP, has too few controls for proof. One makes it a suspect."""

    def __init__(self) -> None:
        self._texts = 0

    def vet(self, datagram: bytes, named: Charset | None) -> None:
        """Raises NotText for a sender's datagram that reads as noise."""
        if self._texts >= _ENOUGH_TEXTS or datagram.isascii():
            return
        start = datagram[:_PRICED].strip(_AROUND_TEXT)
        if not has_binary_byte(start) or (named and not named.keeps_ascii):
            return
        self._texts += 1
        if is_random(start, named) and (named or not _reads_as_wide(datagram)):
            self._texts = 0
            raise NotText(NOISE.seen)


def _reads_as_wide(datagram: bytes) -> bool:
    """Controls are ordinary in UTF-16, UTF-32 and EBCDIC."""
    from ..detection.ranking import rank  # Most routes with a named charset never load the model.

    return not rank(datagram)[0].charset.keeps_ascii
