"""What the connections of one route share. A reload makes new ones; open connections keep theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any

from ..config.settings import Route
from ..config.values import Address
from ..protocols.relay import Dial
from ..telemetry.logs import Log
from ..telemetry.metrics import Counters
from .dial import Dialler, ForwardDialler
from .poller import Poller
from .scheduler import Scheduler
from .senders import Senders
from .stdout import Stdout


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
    upstream: Dialler | ForwardDialler | Stdout
    #: Takes a connection that is over.
    release: Callable[[Any], None]

    def upstream_for(self, dial: Dial) -> Dialler | Stdout:
        if isinstance(self.upstream, ForwardDialler):
            return self.upstream.for_target(dial)
        if dial.address is None:
            return self.upstream
        host, port = dial.address
        return Dialler(self.route, Address(host, port), context=None)
