"""Control bytes that show data to be binary. This is the one rule for streams, datagrams, bodies and files.

Text has controls too: line ends, colour codes, STX and ETX around a record, NUL as padding. So each control
scores by how seldom text uses it, and the proof is nine points within 64 bytes. Repeats score nothing.

    STX name NUL NUL ETX        3 points: text
    01 00 00 12 00 C8           4 points, and 6 for each of three pairs with NUL: binary

Terminal art draws with the pictures of controls, so after a colour code they prove nothing.
"""

from math import inf

from ..charsets.ascii import ESCAPE, found_in
from ..patterns import Cue, lazy
from .starts import TLS
from .watch import Sign
from .window import REACH, Finding, Window

BINARY = Sign("binary data, with control bytes that text does not have", is_binary=True, may_be_wide=True)
PROOF = 9
#: A colour code vouches for so many bytes, which is several screens.
ART_REACH = 1 << 16

#: The controls that score. TAB, LF, CR and ESC do not.
CONTROLS = bytes((*range(0x20), 0x7F)).translate(None, b"\t\n\r\x1b")
#: The binary data bytes of WHATWG's MIME Sniffing Standard.
BINARY_BYTES = CONTROLS.translate(None, b"\x0c\x7f")
#: SO, DLE, DC2, DC4, SYN, CAN, EM and DEL score 2, and the others 1.
RARE = b"\x0e\x10\x12\x14\x16\x18\x19\x7f"
#: These frame text, so padding may stand beside them.
_FRAMING = b"\x01\x02\x03\x04\x05\x06\x0b\x11\x13\x15\x17\x1c\x1d\x1e\x1f"
#: A small binary number is a control beside NUL. So is a mark that opens a record, if NUL follows it, and
#: twice so if it stands between two.
_NUMERIC = CONTROLS.translate(None, b"\0" + _FRAMING)
_OPENERS = b"\x01\x02\x0b"
_PAIR_POINTS = 6

_NOT_CONTROLS = bytes(range(256)).translate(None, CONTROLS)
_CONTROL = lazy(b"[%s]" % CONTROLS)
_PAIR = lazy(rb"(?=((?<!\r)\0[%s]|[%s]\0|\0[\x01\x02]\0))" % (_NUMERIC, _NUMERIC + _OPENERS))
#: A screen in one colour has codes that place the cursor and that clear it or a line, and these count too.
COLOUR = Cue(ESCAPE, rb"\x1b\[[0-9;]{0,24}[mHJK]")

_LATE_TLS = Sign("TLS that starts after the opening", may_be_wide=True)
_TRANSFER = Sign("a file transfer by XMODEM, YMODEM, ZMODEM or Kermit", is_binary=True, may_be_wide=True)
#: Headers that are proof wherever they stand: a TLS handshake with its version (RFC 8446 §5.1), tar's,
#: ZMODEM's first, and a first block's number with its complement or Kermit's usual parameters.
_HEADERS = (
    (Cue(0x16, rb"\x16\x03[\x00-\x04]"), _LATE_TLS),
    (Cue(0x00, rb"\x00ustar"), Sign.of_binary("a tar archive")),
    (Cue(0x18, rb"\*\*\x18B0[01]", place=2), _TRANSFER),
    (Cue(0x01, rb"\x01(?:\0(?=\xff)|(?<=[\x01\x02]\x01)(?=\xfe)|[!-~] [SI][ -~]{2} @-#)"), _TRANSFER),
)
_LONGEST_HEADER = 10


def points_of(controls: bytes) -> int:
    """For distinct controls, each taken alone."""
    return 2 * len(controls) - len(controls.translate(None, RARE))


def has_binary_byte(data: bytes) -> bool:
    """For data that nothing calls text, such as a body with no type, one such byte is enough."""
    return bool(found_in(data, BINARY_BYTES))


def find_binary(data: bytes, start: int = 0, only_pairs: bool = False) -> int | None:
    """The index after the first proof that ends in `data[start:]`.

    `only_pairs` is for cp437, in which every control is also a picture, and for a keyboard.
    """
    reach = max(start - REACH, 0)
    controls = found_in(data[reach:], CONTROLS)
    points = 0 if only_pairs else points_of(controls)
    if points < PROOF and not _has_pair(data, reach, controls):
        return None
    scores: dict[bytes, int] = {}
    for control in _CONTROL.finditer(data, start):
        end = control.end()
        # A repeat completes nothing, unless it is new as one of a pair.
        if data.find(data[max(end - 2, 0) : end], max(end - REACH, 0), end - 1) >= 0:
            continue
        near = data[max(end - REACH, 0) : end]
        controls = near.translate(None, _NOT_CONTROLS)
        if controls not in scores:
            scores[controls] = 0 if only_pairs else points_of(found_in(controls, CONTROLS))
        pairs = set(_PAIR.findall(near)) if 0 in controls else ()
        if scores[controls] + _PAIR_POINTS * len(pairs) >= PROOF:
            return end
    return None


def _has_pair(data: bytes, start: int, controls: bytes) -> bool:
    if 0 not in controls:
        return False
    pairs = [bytes((control, 0)) for control in controls if control in _NUMERIC + _OPENERS]
    pairs += [bytes((0, control)) for control in controls if control in _NUMERIC]
    return any(data.find(pair, start) >= 0 for pair in pairs)


class Controls:
    """The rule for one direction."""

    #: The offset at which the first colour code ends, and that up to which the last one vouches.
    art_from = inf
    art_until = 0

    def follow(self, window: Window, data: bytes, only_pairs: bool) -> list[Finding | None]:
        """`data` is the window's, with spaces for any controls that another rule has explained."""
        findings = [self._find_proof(window, data, only_pairs)]
        start = max(window.fresh - _LONGEST_HEADER, 0)
        for cue, sign in _HEADERS:
            if cue.mark in window.data and (match := cue.search(window.data, start)):
                is_opening = sign is _LATE_TLS and window.start + match.start() == 0
                findings.append(Finding(window.start + match.end(), TLS if is_opening else sign))
        return findings

    def _find_proof(self, window: Window, data: bytes, only_pairs: bool) -> Finding | None:
        at = window.fresh
        while at < len(data):
            if window.start + at < self.art_until:
                at = self._skip_art(window, at)
                continue
            colour = COLOUR.search(data, max(at - REACH, 0))
            end = colour.end() if colour else len(data)
            if proof := find_binary(data[:end], at, only_pairs):
                return Finding(window.start + proof, BINARY, window.find_change(max(proof - REACH, 0), proof))
            if colour:
                self.art_from = min(self.art_from, window.start + end)
                self.art_until = window.start + end + ART_REACH
            at = end
        return None

    def _skip_art(self, window: Window, at: int) -> int:
        """Go on to where the art ends. Only the last colour code before that place matters."""
        data = window.data
        end = min(self.art_until - window.start, len(data))
        escape = end
        while (escape := data.rfind(b"\x1b[", max(at - REACH, 0), escape)) >= 0:
            if colour := COLOUR.match(data, escape):
                self.art_until = window.start + colour.end() + ART_REACH
                break
        return end
