"""The telnet options that the gateway answers itself, and hides from the other side.

Relaying CHARSET (RFC 2066) would have the ends agree on a charset that the gateway then converts
again. Compression (MCCP) would hide the text.
"""

from ...charsets import UTF_8, Charset, lookup
from ..relay import CLIENT, RouteOptions, Side

# Commands (RFC 854, and RFC 885 for EOR).
IAC = 255
DONT = 254
DO = 253
WONT = 252
WILL = 251
SB = 250
GA = 249
SE = 240
EOR = 239

# Options. Compression has one for each of its three versions.
CHARSET = 42
COMPRESSION = (85, 86, 87)

# The first byte of a CHARSET subnegotiation (RFC 2066).
REQUEST = b"\x01"
ACCEPTED = b"\x02"
REJECTED = b"\x03"
TTABLE_IS = b"\x04"
TTABLE_REJECTED = b"\x05"
#: A request may start with this and one byte for a version, to say that it would take a translation table.
_TTABLE = b"[TTABLE]"

_ASCII_LABELS = (b"us-ascii", b"ascii", b"ansi_x3.4-1968")
#: Offers beyond this many are not considered.
MAX_OFFERS = 256


class Negotiation:
    """With one side. Only a change of state is acknowledged, so no exchange can loop (RFC 854)."""

    def __init__(self, options: RouteOptions, side: Side) -> None:
        self.side = side
        self.answers = bytearray()
        self._named = options.decoding.charset if options.legacy is side else UTF_8
        self._offerable = options.decoding.candidates
        #: What is switched on: each a verb, WILL or DO, and an option.
        self._enabled: set[tuple[int, int]] = set()
        self._requested: Charset | None = None

    @staticmethod
    def is_local(command: bytes) -> bool:
        return len(command) > 2 and (command[2] == CHARSET or command[2] in COMPRESSION)

    def answer(self, command: bytes) -> Charset | None:
        """Takes a command that `is_local`. Returns the charset, if it settles one."""
        verb, option = command[1:3]
        if verb != SB:
            self._answer_verb(verb, option)
        elif option == CHARSET:
            return self._answer_charset(command[3:4], command[4:-2])
        return None

    def _answer_verb(self, verb: int, option: int) -> None:
        # WILL and WONT are about the peer's end of an option, and DO and DONT about the gateway's.
        switch_on, yes, no = (WILL, DO, DONT) if verb in (WILL, WONT) else (DO, WILL, WONT)
        is_wanted = verb == switch_on
        if is_wanted == ((switch_on, option) in self._enabled):
            return
        if is_wanted and option == CHARSET:
            self._enabled.add((switch_on, option))
            self.answers += bytes([IAC, yes, option])
            if verb == DO:
                self._requested = self._named or UTF_8
                self._say(REQUEST + b";" + self._requested.name.encode())
        else:
            self._enabled.discard((switch_on, option))
            self.answers += bytes([IAC, no, option])

    def _answer_charset(self, code: bytes, body: bytes) -> Charset | None:
        if code == REQUEST:
            return self._choose(body[len(_TTABLE) + 1 :] if body.startswith(_TTABLE) else body)
        if code == TTABLE_IS:
            self._say(TTABLE_REJECTED)
        requested = self._requested
        self._requested = None
        is_agreed = code == ACCEPTED and self._look_up(body) in (requested, None)
        return requested if is_agreed else None

    def _choose(self, offers: bytes) -> Charset | None:
        """`offers` begins with the byte that separates its names."""
        suitable = {}
        for name in offers.split(offers[:1] or b";", MAX_OFFERS + 1)[1 : MAX_OFFERS + 1]:
            charset = self._look_up(name)
            if charset and self._suits(charset):
                suitable[name] = charset
        # UTF-8 is best, and plain ASCII is worst.
        names = sorted(
            suitable, key=lambda name: (suitable[name] is not UTF_8, name.lower() in _ASCII_LABELS)
        )
        # When two requests cross, the server's stands (§2), and to the client the gateway is the server.
        if not names or (self.side is CLIENT and self._requested not in (None, suitable[names[0]])):
            self._say(REJECTED)
            return None
        self._requested = None
        self._say(ACCEPTED + names[0])
        return suitable[names[0]]

    def _look_up(self, name: bytes) -> Charset | None:
        charset = lookup(name.decode("latin-1"))
        return charset and charset.as_named(self._named)

    def _suits(self, charset: Charset) -> bool:
        if self._named:
            return charset is self._named
        if charset is UTF_8:
            return True
        return charset in self._offerable if self._offerable else charset.ascii_compatible

    def _say(self, body: bytes) -> None:
        self.answers += bytes([IAC, SB, CHARSET]) + body + bytes([IAC, SE])
