"""What a route knows of each sender: the history that detection uses, and the counts for the status page.

    sender = senders.client("192.0.2.7", now)
    Client("192.0.2.7", histories=senders.histories("192.0.2.7", sender, now))

A full table takes under 20 MiB. That is why a sender is one object with few fields, whose values are
shared with other senders wherever they can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import AnyStr

from ..charsets import Charset, MultiByte, SingleByte
from ..config.settings import Route
from ..detection.guess import Guess
from ..detection.history import SenderHistory
from ..detection.priors import AUTO, own_languages
from ..detection.usage import Usage, with_text
from ..detection.verdict import CONFIDENT
from ..protocols.relay import UPSTREAM
from ..stream.options import DecodeOptions
from ..telemetry.stats import Stats

MAX_SENDERS = 1 << 16
#: A full table drops this many at once. Keeping it in order instead would take half as much memory again.
DROPPED_AT_ONCE = MAX_SENDERS // 16
#: The worst first.
STATES = TROUBLE, DOUBT, FINE = "trouble", "doubt", "fine"


@dataclass(slots=True, eq=False, repr=False)
class Sender(SenderHistory):
    charset: Charset | None = None
    #: None unless detection chose the charset. Unlike a float, a small integer takes no memory.
    confidence_percent: int | None = None
    #: Bytes from its datagrams and from those of its connections that are over.
    received: int = 0
    invalid: int = 0
    unencodable: int = 0
    uncertain: int = 0
    undelivered: int = 0
    last_error: str | None = None
    #: It has had an error that was more than a reset.
    has_failed: bool = False
    #: On the monotonic clock.
    last_seen: float = 0.0
    _earlier_usage: Usage | None = None

    def learn(self, unaided: Sequence[Guess]) -> None:
        SenderHistory.learn(self, unaided)  # A dataclass with slots cannot use a bare `super()`.
        # The histories of well-known senders of one charset are all alike.
        self._packed = _shared(self._packed)
        self._verdicts = _shared(self._verdicts)

    def forget_history(self) -> None:
        self._earlier_usage = self.whole_usage
        SenderHistory.__init__(self)

    def inherit(self, former: "Sender") -> None:
        """After a reload: a pin must still fit what `former` has seen, since its connection is open."""
        self._earlier_usage = former.whole_usage

    def without_counts(self) -> "Sender":
        """What it has shown of its charset. Its faults were counted under options that are gone."""
        return Sender(
            _packed=self._packed,
            _silent_for=self._silent_for,
            _verdicts=self._verdicts,
            usage=self.usage,
            charset=self.charset,
            confidence_percent=self.confidence_percent,
            last_seen=self.last_seen,
        )

    def outlasts(self, old: DecodeOptions, new: DecodeOptions) -> bool:
        """Whether its history still holds. A new hint may be there to mend a misreading, so it must agree."""
        usage = self.usage
        if usage is None or new.charset:
            return False
        if (old.languages, old.candidates) == (new.languages, new.candidates):
            return True
        costs = own_languages(usage.charset)
        language = usage.language
        if isinstance(usage.charset, MultiByte):
            language = min(costs, key=costs.__getitem__, default="")
        # Short texts show no language. Theirs may be any that suits the charset, unless the list has gained
        # a charset that might have read them otherwise.
        if not language and _gains_a_page(old.candidates, new.candidates):
            return False
        possible = {language} if language else set(costs)
        is_expected = not new.languages or not possible.isdisjoint(new.languages)
        return is_expected and usage.charset in (new.candidates or (usage.charset,))

    @property
    def whole_usage(self) -> Usage | None:
        """With what detection has forgotten. A pin is for good, so it has to fit all that has been seen."""
        earlier, recent = self._earlier_usage, self.usage
        if earlier is None or recent is None:
            return recent or earlier
        if recent.is_mixed:
            return recent
        return with_text(earlier, recent.charset, recent.language, recent.high_bytes)

    def note_charset(self, stats: Stats) -> None:
        """Take the charset in which a stream of this sender's was last read."""
        if stats.charset is None or not stats.received:
            return
        self.charset = stats.charset
        self.confidence_percent = None if stats.confidence is None else int(100 * stats.confidence)

    def note_error(self, cause: str, is_reset: bool = False) -> None:
        """Many devices end each connection with a reset, so that is no failure and must not hide one."""
        if not (is_reset and self.has_failed):
            self.last_error = _shared(cause)
            self.has_failed = not is_reset

    @property
    def state(self) -> str:
        if self.invalid or self.unencodable or self.has_failed:
            return TROUBLE
        is_unsure = self.confidence_percent is not None and self.confidence_percent < 100 * CONFIDENT
        return DOUBT if self.uncertain or is_unsure else FINE


@lru_cache(maxsize=16)  # A reload asks this for each sender.
def _gains_a_page(old: tuple[Charset, ...] | None, new: tuple[Charset, ...] | None) -> bool:
    """Whether the new candidates have a single-byte charset that the old ones lack."""
    return any(isinstance(each, SingleByte) for each in set(new or AUTO).difference(old or AUTO))


@lru_cache(maxsize=256)
def _shared(value: AnyStr) -> AnyStr:
    """One copy of a value that many senders have."""
    return value


class Senders:
    """The senders of one route in one process."""

    def __init__(self, route: Route) -> None:
        #: By IP address. The clients of a Unix socket have none, and are counted together under None.
        self.clients: dict[str | None, Sender] = {}
        self.upstream = Sender()
        self._memory = route.sender_memory
        # A forward proxy's upstream is another site each time.
        self._remembers_upstream = bool(self._memory and route.upstream)

    def after_reload(self, old: Route, new: Route) -> "Senders":
        """For the route as a reload has changed it. A device that only polls must still get its replies."""
        senders = Senders(new)
        if new.legacy_side is not UPSTREAM:
            for host, sender in self.clients.items():
                if sender.outlasts(old.options_for(host).decoding, new.options_for(host).decoding):
                    senders.clients[host] = sender.without_counts()
        if new.upstream == old.upstream and self.upstream.outlasts(
            old.options.decoding, new.options.decoding
        ):
            senders.upstream = self.upstream.without_counts()
        return senders

    def client(self, host: str | None, now: float) -> Sender:
        """The sender at `host`, which is being heard from."""
        sender = self.clients.get(host)
        if sender is None:
            if len(self.clients) >= MAX_SENDERS:
                self._drop_least_recently_seen()
            sender = self.clients[host] = Sender()
        elif now - sender.last_seen > self._memory:
            sender.forget_history()
        sender.last_seen = now
        return sender

    def histories(self, host: str | None, client: Sender, now: float) -> tuple[Sender | None, Sender | None]:
        """What detection may use and add to, for a new stream of the client's and for its upstream."""
        of_client = client if self._memory and host else None
        if not self._remembers_upstream:
            return of_client, None
        if now - self.upstream.last_seen > self._memory:
            self.upstream.forget_history()
            self.upstream.last_seen = now
        return of_client, self.upstream

    def _drop_least_recently_seen(self) -> None:
        clients = self.clients
        kept = sorted(clients, key=lambda host: clients[host].last_seen)[DROPPED_AT_ONCE:]
        # A dictionary that has had many keys deleted would soon double in size. A new one does not.
        self.clients = {host: clients[host] for host in kept}
