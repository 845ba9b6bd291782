"""What the connections of one route share. A reload makes a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any

from ..config.settings import Route
from ..protocols.observer import Findings
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from .capture import Captures
from .dial import ForwardDialler
from .poller import Poller
from .scheduler import Scheduler
from .senders import Senders
from .stdout import Stdout
from .upstream import Upstream


@dataclass(frozen=True, slots=True)
class RouteRuntime:
    route: Route
    #: The address that it listens on, with the port that it was given if it asked for any.
    bound: str
    poller: Poller
    scheduler: Scheduler
    log: Log
    counters: Counters
    senders: Senders
    tls: SSLContext | None
    #: The way to the route's upstream or to a forward proxy's sites, or else standard output.
    upstream: Upstream | ForwardDialler | Stdout
    findings: Findings
    captures: Captures
    #: Takes a connection that is over.
    release: Callable[[Any], None]
