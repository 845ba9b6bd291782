"""FTP's control connection. It is guarded text, with two differences.

Listings go on a second connection, which the gateway does not see, so a client has their file names in the
server's charset. A command that is in that charset already therefore passes as it is. For a GBK server:

    RETR 报表.txt in UTF-8      is encoded
    RETR 报表.txt in GBK        passes

And once the server has accepted `OPTS UTF8 ON`, both sides are taken to read UTF-8.
"""

import unicodedata
from collections.abc import Sequence

from ..charsets import UTF_8, SingleByte
from ..charsets.ascii import ESCAPE, is_valid_utf8
from ..detection.utf8 import habit_of, utf8_margin
from ..patterns import lazy
from ..stream.encoding import EncodeBack
from ..stream.guarded import TextStream
from ..stream.stage import ABORT, END, NO_HURRY, Stage, Urgency, Wrapper, drain
from ..telemetry.stats import Stats
from .relay import CLIENT, UPSTREAM, Client, RouteOptions, Side
from .text import TextRelay

#: A longer command is passed on in pieces.
MAX_COMMAND = 1 << 13

#: Telnet's IAC IP, which a client sends before ABOR (RFC 959 §4.1.3).
_INTERRUPT = b"\xff\xf4"
_ASKS_FOR_UTF8 = lazy(rb"(?i)OPTS UTF-?8(?: ON)?\s*\Z")
#: These are answered with the code of a greeting (RFC 7151 §3, RFC 959 §5.4).
_ASKS_FOR_A_GREETING = lazy(rb"(?i)(?:HOST|REIN)\s")
#: RFC 959 §4.2: a reply's last line has its code and a space, and a first line of several has a hyphen.
_REPLY = lazy(rb"([1-5][0-9][0-9])([ -])")


class _Commands(Wrapper):
    def __init__(self, inner: Stage, replies: "_Replies", is_server_legacy: bool) -> None:
        super().__init__(inner)
        self._is_server_legacy = is_server_legacy
        self._replies = replies

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        line, end, _ = self._input[:MAX_COMMAND].partition(b"\n")
        if not end and len(line) < MAX_COMMAND and urgency < ABORT:
            self.more = False
            return b""
        line += end
        self._input = self._input[len(line) :]
        self.more = bool(self._input)
        self._replies.expect_answer_to(line)
        if self._is_server_legacy:
            is_plain = line.isascii() and ESCAPE not in line  # ISO-2022-JP has seven bits.
            passes = self._replies.is_utf8 or not (is_plain or self._is_utf8(line))
        else:
            passes = line.startswith(_INTERRUPT) or self._is_utf8(line)
        output = line if passes else drain(self.inner, line, END if end else urgency)
        self.held = self.inner.held
        return output

    def _is_utf8(self, line: bytes) -> bool:
        charset = self.inner.legacy_charset
        if charset is None or charset is UTF_8 or line.isascii() or not is_valid_utf8(line):
            return False
        if isinstance(charset, SingleByte) and not unicodedata.is_normalized("NFC", line.decode()):
            return True  # A letter and its accent, though the model knows only the two composed.
        # A short name in GBK can be valid UTF-8 too, and 陆 is a likelier name on its server than ½.
        # Some clients ask for UTF-8 and go on without it, so that only ends the benefit of the doubt.
        habit = 0 if self._replies.is_utf8 else habit_of(charset)
        return utf8_margin(line, (charset,), truncated=False)[0] >= habit


class _Replies(Wrapper):
    """They come in the order of their commands, so counting both finds the one that answers OPTS."""

    def __init__(self, inner: Stage, stats: Stats) -> None:
        super().__init__(inner)
        self._stats = stats
        self.is_utf8 = False
        self._commands = self._answered = 0
        #: The numbers of the commands that have asked for UTF-8, and for another greeting.
        self._request: int | None = None
        self._greeting: int | None = None
        #: The first bytes of the current line, and the code of a reply of several lines that is under way.
        self._line_start = b""
        self._code = b""

    def expect_answer_to(self, command: bytes) -> None:
        self._commands += command.endswith(b"\n")
        if _ASKS_FOR_UTF8.match(command):
            self._request = self._commands
        elif _ASKS_FOR_A_GREETING.match(command):
            self._greeting = self._commands

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        size = self._count_legacy_bytes(data)
        output = drain(self.inner, data[:size], END) if self.is_utf8 else self.inner.feed(data, urgency)
        if self.is_utf8:
            self._stats.inform("the FTP server has accepted OPTS UTF8 ON, so its side is no longer converted")
        self.more = self.inner.more
        self.held = self.inner.held
        return output + data[size:]

    def _count_legacy_bytes(self, data: bytes) -> int:
        """Follow the replies, up to the end of one that accepts UTF-8."""
        at = 0
        while at < len(data) and not self.is_utf8:
            self._line_start = (self._line_start + data[at : at + 4])[:4]
            at = data.find(b"\n", at) + 1
            if not at:
                return len(data)
            reply = _REPLY.match(self._line_start)
            self._line_start = b""
            if reply is None or self._code not in (b"", reply[1]):
                continue
            self._code = reply[1] if reply[2] == b"-" else b""
            is_unasked = reply[1] == b"220" and self._greeting != self._answered + 1
            # A code of 1xx promises another reply.
            if not (self._code or is_unasked or reply[1].startswith(b"1")):
                self._answered += 1
                self.is_utf8 = self._answered == self._request and reply[1].startswith(b"2")
        return at


class FtpRelay(TextRelay):
    name = "ftp"
    is_guarded = True

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return False

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        return True  # A session keeps what it has agreed.

    def open_streams(self) -> Sequence[TextStream]:
        commands, replies = super().open_streams()
        self.watch.protocols = ()
        replies.stage = answers = _Replies(replies.stage, self.stats[UPSTREAM])
        if isinstance(commands.stage, EncodeBack):
            # macOS spells the accents of a file name apart, and a whole command can wait for them.
            target = self.options.decoding.fixed_charset or replies
            commands.stage = EncodeBack(target, self.stats[CLIENT], compose=True)
        commands.stage = _Commands(commands.stage, answers, self.options.legacy is UPSTREAM)
        return commands, replies
