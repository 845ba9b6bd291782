"""What the two directions of one connection know in common.

A `Link` lasts as long as the client's connection. An `Exchange` lasts for one request and its
response, and its `Terms` are what the request's fields said about both.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from ...budget import Reservation
from ...charsets import UTF_8, Charset
from ...detection.history import SenderHistory
from ...telemetry.stats import Stats
from ..relay import CLIENT, DIAL_THE_ROUTE, UPSTREAM, Client, Dial, RouteOptions, Side, Signal
from ..sites import Site
from .exchange.tags import suffix_for
from .state import State
from .wire.heads import Answer, HttpError, Inbox, RequestHead

_Result = TypeVar("_Result")
#: Straight-line code that stops after each step for one side. `Step`, in `protocols/relay.py`, says what
#: each kind of step means.
Steps: TypeAlias = Generator[bytes | Signal | Dial | float | None, None, _Result]

_IDEMPOTENT_METHODS = frozenset((b"GET", b"HEAD", b"OPTIONS", b"TRACE", b"PUT", b"DELETE"))


@dataclass(slots=True)
class Terms:
    """What a request's fields said, before they were edited for the upstream. Exchanges may share them."""

    #: The host that the client asked for.
    host: bytes | None = None
    #: The way to that host.
    dial: Dial = DIAL_THE_ROUTE
    #: If-None-Match, as the client sent it.
    asked_tags: bytes = b""
    has_body: bool = False
    offers_upgrade: bool = False
    #: Whether a text response is to be converted.
    converts: bool = False


_NOT_READ_YET = Terms()


class Exchange:
    """One request and its response. `Link.state` says how far each has got."""

    def __init__(self, head: RequestHead) -> None:
        self.head = head
        self.terms = _NOT_READ_YET
        #: Whether each side's connection may carry another exchange (RFC 9112 §9.3).
        self.keep_client = False
        self.keep_upstream = False
        #: The gateway's answer to a request that is not forwarded.
        self.own_answer: Answer | None = None

    def is_repeatable(self) -> bool:
        """Whether the request is only a head, and its method allows sending it twice (RFC 9110 §9.2.2)."""
        return self.head.method in _IDEMPOTENT_METHODS and not self.terms.has_body


class Link:
    __slots__ = (
        "_tag_suffix",
        "body_reservation",
        "client",
        "dialled",
        "exchange",
        "form_reservation",
        "has_upstream",
        "inboxes",
        "is_connected",
        "now",
        "old_upstream",
        "options",
        "precedent",
        "reused",
        "state",
        "stats",
        "unreachable",
        "winding_down",
    )

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        self.options = options
        self.stats = stats
        self.client = client
        #: The time of the pull that is under way.
        self.now = 0.0
        self.inboxes = (Inbox(CLIENT), Inbox(UPSTREAM))
        #: Memory for a converted request body.
        self.body_reservation = Reservation(is_optional=True)
        #: Memory for the form values that are yet to be converted.
        self.form_reservation = Reservation()
        self.state = State()
        self.exchange: Exchange | None = None
        #: The last exchange, if a request with the same fields can be forwarded on the same terms.
        self.precedent: Exchange | None = None
        self.winding_down = False
        #: There is an upstream connection, or a dial for one. `Relay.start` asks for the first.
        self.has_upstream = options.forward_proxy is None
        #: The latest dial, and whether it has succeeded. A relay that took over is not told of the first.
        self.dialled = DIAL_THE_ROUTE
        self.is_connected = False
        #: The upstream connection has carried a response.
        self.reused = False
        #: Why the first dial failed, if a request was waiting for it.
        self.unreachable: str | None = None
        #: The upstream has answered in HTTP/1.0, so it may not know chunks.
        self.old_upstream = False
        self._tag_suffix = b""

    @property
    def tag_suffix(self) -> bytes:
        """What the entity tag of a converted body gains."""
        if not self._tag_suffix:
            self._tag_suffix = suffix_for(self.options)
        return self._tag_suffix

    def site_of(self, exchange: Exchange) -> Site:
        options = self.options
        return options.sites.recall(exchange.terms.host or b"", self.now, options.sender_memory)

    def history_of(self, sender: Side, site: Site | None) -> SenderHistory | None:
        """The route's memory knows one upstream, and a forward proxy has many."""
        if site and self.options.forward_proxy:
            return site.history
        return self.client.histories[sender]

    def target_for(self, sender: Side) -> Charset | None:
        """The charset that the sender's text bodies are to leave in, or None if they stay as they are."""
        options = self.options
        if options.legacy is None or options.legacy is sender:
            return UTF_8
        if options.reverse == "encode" and options.decoding.charset is not UTF_8:
            return options.decoding.charset
        return None

    def give_back(self) -> None:
        """Return the memory that was taken from the process's budget."""
        self.body_reservation.resize(0)
        self.form_reservation.resize(0)

    def dial(self, dial: Dial) -> Dial:
        """The step that opens an upstream connection. The caller must yield it."""
        self.has_upstream = True
        self.dialled = dial
        self.is_connected = False
        return dial

    def hang_up(self) -> Signal:
        """The step that drops the upstream connection. The caller must yield it."""
        self.inboxes[UPSTREAM].clear()
        self.has_upstream = False
        self.reused = False
        return Signal.HANG_UP

    def upstream_is_stale(self) -> bool:
        """Whether it has closed, or spoken, with no request outstanding (RFC 9112 §9.2)."""
        inbox = self.inboxes[UPSTREAM]
        if inbox.data:
            inbox.skip_blank_lines()
        if self.options.is_observed and inbox.data:  # It had the client's pipelined requests all at once.
            return False
        return inbox.ended or bool(inbox.data)

    def check_policies(self, sender: Side) -> None:
        """Raise HttpError if the sender's text had a fault whose policy is `close`."""
        stats = self.stats[sender]
        if stats.stopped:
            reason, cause = stats.stop_cause()
            raise HttpError.of(sender, cause, reason)
