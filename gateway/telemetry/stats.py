"""What happened to the bytes that one side sent: the source of its log lines and metrics."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from ..charsets import Charset, Faults, Policy


class Reason(StrEnum):
    """Why a connection failed. These are the values of the `reason` label, so no peer chooses one."""

    CLIENT_RESET = "client_reset"
    UPSTREAM_RESET = "upstream_reset"
    UPSTREAM_CONNECT = "upstream_connect"
    INVALID = "invalid"  # --on-invalid close
    UNENCODABLE = "unencodable"  # --on-unencodable close
    PROTOCOL = "protocol"  # broken framing, or an opening that is not text
    LIMIT = "limit"
    TIMEOUT = "timeout"
    TLS = "tls"
    PROXY_HEADER = "proxy_header"
    SHUTDOWN = "shutdown"
    INTERNAL = "internal"


class Advice(Enum):
    """A warning that is logged once for each sender, under this message."""

    CHANGE = "charset changed"
    LABEL = "label overruled"
    KEPT_LABEL = "label not rewritten"
    REPLIES = "UTF-8 sent to a legacy side"


#: How the log and the metrics name each side, in the order of a connection's pair of `Stats`.
SENDERS = ("client", "upstream")
#: So that no stream floods the log, only this many of its notices are kept.
MAX_NOTICES = 8


@dataclass(slots=True, eq=False, repr=False)
class Stats(Faults):
    """The counts of one side, with the news that has yet to be reported."""

    received: int = 0
    repairs: int = 0
    tunnels: int = 0
    #: The charset in which the side was last read, named or detected.
    charset: Charset | None = None
    #: The confidence of the verdict that chose it, if detection did.
    confidence: float | None = None
    #: How often text has left on a verdict that may well be wrong.
    uncertain: int = 0
    #: Each charset that detection has chosen.
    detected: tuple[Charset, ...] = ()
    #: The verdicts that have yet to be reported: how many for each charset, and a new charset's confidence.
    verdicts: dict[Charset, tuple[int, float | None]] | None = None
    error: tuple[Reason, str] | None = None
    #: How many faults the connection has survived, and the latest of them.
    warnings: int = 0
    last_warning: str = ""
    #: What `inform` has been told, in order.
    notices: tuple[str, ...] = ()
    #: The advice that has yet to be reported, each with its details.
    advice: dict[Advice, str] | None = None
    #: What the counts were when they were last reported, if any had risen by then.
    reported: tuple[int, ...] = ()

    def start_datagram(self, size: int) -> None:
        """The counts run on, but a datagram has a verdict of its own, and a fault stops it alone."""
        self.received += size
        self.charset = None
        self.confidence = None
        self.first_invalid = None
        self.stopped = False

    def note_verdict(self, charset: Charset, confidence: float) -> None:
        verdicts = self.verdicts = self.verdicts or {}
        count, first_confidence = verdicts.get(charset, (0, None))
        if charset not in self.detected:
            self.detected += (charset,)
            first_confidence = confidence
        verdicts[charset] = (count + 1, first_confidence)
        self.charset = charset
        self.confidence = confidence
        self.news = True

    def note_uncertain(self) -> None:
        self.uncertain += 1
        self.news = True

    def note_repair(self) -> None:
        self.repairs += 1
        self.news = True

    def note_tunnel(self) -> None:
        """A forward proxy has opened a CONNECT tunnel, in which nothing is converted."""
        self.tunnels += 1
        self.news = True

    def inform(self, message: str) -> None:
        """Have `message` logged once, however often it is given. It must not quote the payload."""
        if message not in self.notices and len(self.notices) < MAX_NOTICES:
            self.notices += (message,)
            self.news = True

    def advise(self, advice: Advice, hint: str) -> None:
        self.advice = {advice: hint} | (self.advice or {})
        self.news = True

    def warn(self, message: str) -> None:
        """Record a fault that does not end the connection. `message` must not quote the payload."""
        self.warnings += 1
        self.last_warning = message
        self.news = True

    def fail(self, reason: Reason, cause: str) -> None:
        """Record the first failure. `cause` is logged, so it must not quote the payload."""
        if self.error is None:
            self.error = reason, cause
            self.news = True

    def stop(self, reason: Reason, cause: str) -> None:
        """Fail, and end the direction's output as a fault under the policy `close` would."""
        self.fail(reason, cause)
        self.stopped = True

    def stop_cause(self) -> tuple[Reason, str]:
        """Why the direction is `stopped`."""
        if self.invalid and self.on_invalid is Policy.CLOSE:
            return Reason.INVALID, "invalid bytes, under --on-invalid close"
        if self.unencodable and self.on_unencodable is Policy.CLOSE:
            return Reason.UNENCODABLE, "an unencodable character, under --on-unencodable close"
        assert self.error
        return self.error
