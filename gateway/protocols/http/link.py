"""What the two directions of one connection know in common.

A `Link` lasts as long as the client's connection. An `Exchange` lasts for one request and its response.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from ...budget import Reservation
from ...charsets import UTF_8, Charset
from ...detection.history import SenderHistory
from ...telemetry.stats import Stats
from ..relay import CLIENT, DIAL_THE_ROUTE, UPSTREAM, Client, Dial, RouteOptions, Side, Signal
from ..sites import Site
from .state import State
from .wire.framing import Body
from .wire.heads import Answer, HttpError, Inbox, RequestHead

_Result = TypeVar("_Result")
#: Straight-line code that stops after each step for one side. `Step`, in `protocols/relay.py`, says what
#: each kind of step means.
Steps: TypeAlias = Generator[bytes | Signal | Dial | float | None, None, _Result]

_IDEMPOTENT_METHODS = frozenset((b"GET", b"HEAD", b"OPTIONS", b"TRACE", b"PUT", b"DELETE"))


@dataclass(slots=True)
class Exchange:
    """One request and its response. `Link.state` says how far each has got."""

    head: RequestHead
    #: The host that the client asked for, and the way to it.
    host: bytes | None = None
    dial: Dial = DIAL_THE_ROUTE
    #: The request's body, unless it has none or an empty one.
    body: Body | None = None
    #: If-None-Match, as the client sent it.
    asked_tags: bytes = b""
    #: The client has asked for a response as it is, which would otherwise be converted if it is text.
    wants_original: bool = False
    #: The charset that a text response is to leave in, or None if it stays as it is.
    target: Charset | None = None
    #: Whether each side's connection may carry another exchange (RFC 9112 §9.3).
    keep_client: bool = False
    keep_upstream: bool = False
    #: The response began before the request had ended, so the upstream may not have read it all.
    is_answered_early: bool = False
    #: The gateway's answer to a request that is not forwarded.
    own_answer: Answer | None = None

    def is_repeatable(self) -> bool:
        """Whether the request is only a head, and its method allows sending it twice (RFC 9110 §9.2.2)."""
        return self.head.method in _IDEMPOTENT_METHODS and self.body is None


@dataclass(slots=True)
class Link:
    options: RouteOptions
    stats: tuple[Stats, Stats]
    client: Client
    #: What the entity tag of a converted body gains.
    tag_suffix: bytes
    #: The dial of the upstream connection, if there is one. `Relay.start` asks for the first.
    dialled: Dial | None
    #: Whether that dial has succeeded. A relay that took over is not told of the first.
    is_connected: bool = False
    #: The upstream connection has carried a response.
    reused: bool = False
    #: Why the first dial failed, if a request was waiting for it.
    unreachable: str | None = None
    #: The upstream has answered in HTTP/1.0, so it may not know chunks.
    old_upstream: bool = False
    winding_down: bool = False
    #: The time of the pull that is under way.
    now: float = 0.0
    exchange: Exchange | None = None
    state: State = field(default_factory=State)
    inboxes: tuple[Inbox, Inbox] = field(default_factory=lambda: (Inbox(CLIENT), Inbox(UPSTREAM)))
    #: Memory for a converted request body, and for the form values that are yet to be converted.
    body_reservation: Reservation = field(default_factory=lambda: Reservation(is_optional=True))
    form_reservation: Reservation = field(default_factory=Reservation)

    def site_of(self, exchange: Exchange) -> Site | None:
        """What is known of a site only helps to guess its charset, so it is not kept if that is named."""
        if self.options.decoding.charset and not self.options.forward_proxy:
            return None
        return self.options.sites.recall(exchange.host or b"", self.now, self.options.sender_memory)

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

    def hang_up(self) -> Signal:
        """The step that drops the upstream connection. The caller must yield it."""
        self.inboxes[UPSTREAM].clear()
        self.dialled = None
        self.is_connected = False
        self.reused = False
        return Signal.HANG_UP

    def upstream_is_stale(self) -> bool:
        """Whether it has closed, or spoken, with no request outstanding (RFC 9112 §9.2)."""
        inbox = self.inboxes[UPSTREAM]
        if inbox.data and inbox.skip_blank_lines():
            return not self.options.is_observed  # Then it had the client's pipelined requests all at once.
        return inbox.ended

    def check_policies(self, sender: Side) -> None:
        """Raise HttpError if the sender's text had a fault whose policy is `close`."""
        stats = self.stats[sender]
        if stats.stopped:
            reason, cause = stats.stop_cause()
            raise HttpError.of(sender, cause, reason)
