"""The interface between a protocol and the sockets.

A relay sees both directions of one connection, and has no I/O and no clock. What a packet gives at once comes
straight back. All else is pulled out, a bounded step at a time, so that an inflated body, a locally made
answer and a slow reader all meet the same backpressure. The driver, `net/connection.py`, calls it like this:

    relay.start()                              -> Dial(), so the driver connects to the upstream
    relay.receive(CLIENT, b"\\xd6\\xd0", now)    -> "中".encode(), which the driver sends
    relay.more                                 -> False, so there is nothing to pull
    relay.ended(CLIENT, None, now)
    relay.pull(UPSTREAM, now)                  -> Signal.CLOSE, in the end
    relay.pull(UPSTREAM, now)                  -> None, so the driver waits for input
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from ..charsets import UTF_8, Policy
from ..charsets.ascii import is_valid_utf8
from ..stream.options import DecodeOptions
from ..telemetry.stats import Advice, Stats
from .sites import Sites

if TYPE_CHECKING:
    from ..detection.history import SenderHistory
    from ..framing.spec import FramingSpec
    from .http.allow_list import AllowList


#: A side is an index into pairs. An `IntEnum` would make each such lookup five times slower.
Side: TypeAlias = Literal[0, 1]
CLIENT: Side = 0
UPSTREAM: Side = 1
SIDES = (CLIENT, UPSTREAM)
#: `OTHER[side]` is the opposite side.
OTHER = (UPSTREAM, CLIENT)


class Signal(Enum):
    #: No more bytes for this side: half-close it. Its input is still read, to its end.
    CLOSE = auto()
    #: The stream was cut short: reset this side, once it has what was pulled before. Nothing more is
    #: pulled for it, and no more of its input or its end is reported.
    RESET = auto()
    #: For the upstream only: drop this connection now, in whatever state it is. Nothing more is
    #: reported from it. The relay must ask for a `Dial` before it has more bytes for the upstream.
    HANG_UP = auto()


@dataclass(frozen=True, slots=True)
class Dial:
    """A step for the upstream side, while it has no connection: make one.

    Bytes may follow at once, and they wait for the connection. The outcome is reported to
    `Relay.connected` or to `Relay.ended`.
    """

    #: A host and a port, or None for the route's own upstream.
    address: tuple[str, int] | None = None
    #: Whether to speak TLS to that address, and verify that it is the host.
    tls: bool = False
    #: Whether it is for a CONNECT, which a forward proxy allows to fewer ports.
    is_tunnel: bool = False


DIAL_THE_ROUTE = Dial()

#: A step that did some work and has nothing to send. The driver asks both sides again, though it may
#: let other connections have a turn first.
NO_OUTPUT = b""

#: What `Relay.pull` can tell the driver to do for one side:
#:
#:     bytes     Send these.
#:     Signal    End this side in that way.
#:     Dial      Connect to an upstream.
#:     Relay     Use this relay from now on.
#:     float     Wait for input, but ask again at this time.
#:     None      Wait for input.
Step: TypeAlias = "bytes | Signal | Dial | Relay | float | None"

#: The options that a relay's stages are built from.
_OF_CHARSETS = ("legacy", "decoding", "encode_back", "detect", "reverse")


@dataclass(frozen=True, slots=True)
class RouteOptions:
    """What a route does to the bytes of its connections."""

    #: The side that was given a charset option, or None if both sides are detected.
    legacy: Side | None = None
    #: How to read the legacy side, or both.
    decoding: DecodeOptions = DecodeOptions()  # noqa: RUF009 - frozen
    #: Whether text for the legacy side is encoded into its charset.
    encode_back: bool = False
    #: `--detect`, if it was given, for the protocols whose default is not `stream`.
    detect: Literal["stream", "line"] | None = None
    #: `--reverse`, if it was given, for the protocols that can agree on a charset later.
    reverse: Literal["encode", "pass"] | None = None
    on_invalid: Policy = Policy.REPLACE
    on_unencodable: Policy = Policy.REPLACE
    #: What becomes of a stream that is not text.
    on_unsupported: Literal["refuse", "pass"] = "refuse"
    framing: "FramingSpec | None" = None
    #: The host of `--upstream`, or None where the text goes to standard output, a file or any site.
    upstream: str | None = "127.0.0.1"
    #: The sides that cannot be reset, so that a stream which is cut short would look whole to them.
    without_reset: tuple[Side, ...] = ()
    #: The text is a file, which unlike a connection can wait to see whether a mark follows a letter.
    is_file: bool = False
    #: The relay sees only a copy of the traffic, so it cannot ask either side for anything.
    is_observed: bool = False
    upstream_host: str | None = None
    upstream_ports: tuple[str, ...] = ()
    forward_proxy: "AllowList | None" = None
    #: Further media types that are text, in lower case.
    text_types: tuple[str, ...] = ()
    #: The host of `--listen`.
    listen_host: str = "127.0.0.1"
    #: `--sender-memory`, and the web sites that are remembered for so long.
    sender_memory: float = 3600.0
    sites: Sites = field(default_factory=Sites, compare=False, repr=False)

    def with_charsets_of(self, other: "RouteOptions") -> "RouteOptions":
        """What a reload can change of a connection that is open."""
        names = (*_OF_CHARSETS, "is_observed", "on_invalid", "on_unencodable", "on_unsupported")
        return replace(self, **{name: getattr(other, name) for name in names})

    def converts_like(self, other: "RouteOptions") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in _OF_CHARSETS)


class Client(NamedTuple):
    #: The client's IP address, or None on a Unix socket.
    host: str | None = None
    #: Whether it came over TLS.
    secure: bool = False
    #: What is remembered of the client and of its upstream, where the route keeps such memory.
    histories: "tuple[SenderHistory | None, SenderHistory | None]" = (None, None)
    #: Gives the gateway's IP address as the client dialled it. It is seldom needed, and takes a system call.
    dialled_host: Callable[[], str | None] = lambda: None


class Relay(ABC):
    """The protocol of one client's connection.

    The connection is over when each side is done: reset, hung up on, never dialled, or both closed
    and ended.
    """

    __slots__ = ("client", "more", "options", "stats", "watches_replies")

    name: str
    #: All that it gives out is whole records, however they end.
    gives_whole_records = False

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        self.options = options
        #: By the side that sent the bytes.
        self.stats = stats
        self.client = client
        #: At first, after `receive`, and after a CLOSE: the driver should call `pull` and `wants`.
        self.more = True
        #: The route has no word on replies, so they stay UTF-8 even for a side that cannot read that.
        self.watches_replies = not (options.reverse or options.encode_back) and options.upstream is not None

    def note_output(self, side: Side, data: bytes) -> None:
        """If it `watches_replies`: advise, if `data` is UTF-8 for a side that was read as legacy."""
        stats = self.stats[side]
        if stats.charset is None or stats.charset is UTF_8 or data.isascii() or not is_valid_utf8(data, True):
            return
        self.watches_replies = False
        history = self.client.histories[side]
        if history is None or Advice.REPLIES not in history.advised:
            option = "--reverse encode" if side is CLIENT else "--reverse encode with --upstream-charset auto"
            stats.advise(Advice.REPLIES, f"it sends {stats.charset.name}; {option} answers it in that")
            self.more = True

    def start(self) -> Dial | None:
        """The dial to make as soon as the client has connected, or None to make none yet.

        The default suits any protocol in which the server may speak first. A relay that takes over
        from another is not asked, since it inherits the other's upstream.
        """
        return DIAL_THE_ROUTE

    def take_over(self, sender: Side) -> None:  # noqa: B027 - most relays are given their protocol's first byte
        """It follows another relay, which found that `sender` has begun this protocol."""

    def connected(self, now: float) -> None:  # noqa: B027 - most relays need not wait for their dial
        """The latest dial has succeeded, TLS handshake and all. One that fails is reported to `ended`."""

    def receive(self, side: Side, data: bytes, now: float) -> bytes:
        """Take up to 64 KiB from `side`, and return what one bounded step makes of it for the other side."""
        self.keep(side, data, now)
        return b""

    @abstractmethod
    def keep(self, side: Side, data: bytes, now: float) -> None:
        """The same, but all the work is left to `pull`: the other side is blocked, or it is not our turn."""

    @abstractmethod
    def ended(self, side: Side, error: str | None, now: float) -> None:
        """No more will come from `side`: it closed, or it failed (a reset, a refused dial) with `error`.

        A side that closed may fail later, when a write to it does. What is pulled for a side that
        has failed is thrown away.
        """

    @abstractmethod
    def pull(self, side: Side, now: float) -> Step:
        """The next step for `side`, after a few milliseconds of work at most.

        It is asked whenever `side` can take bytes. After input, an end or a timer, the sides are
        asked in turn until both say to wait.
        """

    @abstractmethod
    def wants(self, side: Side) -> bool:
        """Whether to go on reading from `side`. It is asked after the pulls."""

    def gives_way_at(self) -> float | None:
        """From when on this connection may be closed to free its slot for a new client, if it may be."""
        return None

    def give_way(self, now: float) -> None:  # noqa: B027 - only a relay that has offered to is asked
        """A new client needs the slot: end the connection, both sides of it, in the next pulls."""

    def wind_down(self) -> None:  # noqa: B027 - most relays only say when they are at rest
        """The process is draining: end the connection at the next point where nothing would be cut."""

    def is_at_rest(self) -> bool:
        """Whether the protocol shows that nothing is under way, so that a close would cut nothing."""
        return False

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        """Whether the client expects no answer, so that what it sends may wait out an outage."""
        return False

    @property
    def log_sender(self) -> Side:
        """The side whose messages get no answer, if there is one. A drain closes towards it first."""
        return CLIENT

    def count_records(self, data: bytes) -> int:
        """How many more records the client has finished. `data` is its next packet, or is empty."""
        return 0

    def pending(self, side: Side) -> int:
        """How many of the bytes that `side` has sent it has given nothing for."""
        return 0

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        """Take a reload's options, as `speaker` ends so long a `silence`. Returns False to be asked again."""
        return True

    def adopt(self, options: RouteOptions, client: Client) -> None:
        """The part of `reconfigure` that is the same for every relay which can take them."""
        for stats in self.stats:
            if options.on_invalid is not stats.on_invalid:
                stats.first_invalid = None  # Under `close`, it is the first that stops the stream.
            stats.on_invalid = options.on_invalid
            stats.on_unencodable = options.on_unencodable
            if not options.converts_like(self.options):
                stats.confidence = None
        self.watches_replies &= not (options.reverse or options.encode_back)
        self.options = options
        self.client = client

    def shed(self) -> bool:
        """Memory is short: give up what the connection can do without. Returns whether there was any."""
        return False

    def closed(self) -> None:  # noqa: B027 - most relays hold nothing that is shared
        """The connection is over, however it ended: give back what was taken from a shared budget."""
