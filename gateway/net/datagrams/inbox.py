"""The datagrams that wait to be converted, and the order in which they are.

It is the order of arrival, until a sender has many waiting or sends one that takes many steps. Each
sender's own order always holds, but it has only a few places in the common queue, and a place buys a few
steps. So a sender of noise delays itself, and hardly anyone else.
"""

from collections import deque
from collections.abc import Iterator

from ...budget import PROCESS as BUDGET
from ...guard.datagrams import NotText
from ...protocols.datagrams import DatagramReader, as_frame
from ...protocols.relay import CLIENT
from ...telemetry.errors import origin_of
from ...telemetry.metrics import Drop
from ...telemetry.stats import Stats
from ..capture import Recording, stem_for
from ..journal import report
from ..runtime import RouteRuntime
from .outbox import OVERHEAD, Outbox, QueueMemory

PLACES_FOR_EACH_SENDER = 16
#: An ordinary datagram needs fewer steps than this.
STEPS_FOR_A_PLACE = 4
#: One sender's unconverted datagrams may take this part of `--memory-limit`.
SHARE_OF_MEMORY = 1 / 4
#: What Python spends on a flow. It counts towards the limit while the flow has datagrams waiting.
FLOW_OVERHEAD = 2048
#: Past this many flows, the idle ones are forgotten. Their next faults are then logged like first ones.
MAX_IDLE_FLOWS = 2048


class _Flow:
    """One sender's datagrams. Its stats run on from one to the next, so that it cannot flood the log."""

    def __init__(self, host: str, runtime: RouteRuntime) -> None:
        self.host = host
        self.datagrams: deque[bytes] = deque()
        self.size = 0
        #: How often it stands in the common queue.
        self.places = 0
        self.configure(runtime)

    def configure(self, runtime: RouteRuntime) -> None:
        route = runtime.route
        self.reader = DatagramReader(route.options_for(self.host), route.protocol != "text")
        self.stats = Stats(route.on_invalid, route.on_unencodable)
        self.recording: Recording | None = None
        #: The conversion of its first datagram, while that is under way.
        self.work: Iterator[bool] | None = None


class Inbox:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._flows: dict[str, _Flow] = {}
        self._most_flows = MAX_IDLE_FLOWS
        #: The common queue. It is empty when every datagram has been converted.
        self.queue: deque[_Flow] = deque()
        self._memory = QueueMemory()

    def follow_reload(self, before: RouteRuntime) -> None:
        """What has not been converted yet follows the new options."""
        runtime = self._outbox.runtime
        # An observed datagram leaves as it arrives, and only its copy waits here.
        if before.route.observe and not runtime.route.observe:
            self.discard_all()
        for flow in self._flows.values():
            if runtime.route.observe and not before.route.observe:
                for datagram in flow.datagrams:
                    self._outbox.add(datagram)
            if runtime.senders is not before.senders or runtime.route.table:
                flow.configure(runtime)

    def add(self, host: str, datagram: bytes) -> None:
        flow = self._flows.get(host) or self._new_flow(host)
        runtime = self._outbox.runtime
        route = runtime.route
        if route.capture and datagram:
            if flow.recording is None:
                stem = stem_for(route.name, host)
                flow.recording = Recording(route.capture, stem, "client", runtime.counters)
            runtime.captures.add(flow.recording, as_frame(datagram, "count"))
        if route.observe:
            self._outbox.add(datagram)
        size = len(datagram) + OVERHEAD
        needed = size if flow.datagrams else size + FLOW_OVERHEAD
        if flow.size > BUDGET.limit * SHARE_OF_MEMORY or not self._memory.take(needed):
            return self._drop(Drop.MEMORY)
        flow.datagrams.append(datagram)
        flow.size += size
        if flow.places < PLACES_FOR_EACH_SENDER:
            flow.places += 1
            self.queue.append(flow)

    def step(self, now: float) -> None:
        """Serve the first place in the queue."""
        flow = self.queue.popleft()
        work = flow.work or self._convert(flow, now)
        try:
            flow.work = work if next(work, False) else None
        except Exception as error:
            # A fault of ours must cost this datagram, visibly, and no other.
            self._outbox.runtime.log("error", "internal error", {"peer": flow.host, "at": origin_of(error)})
            self._drop(Drop.INTERNAL)
            flow.configure(self._outbox.runtime)
        if flow.work is None:
            size = len(flow.datagrams.popleft()) + OVERHEAD
            flow.size -= size
            self._memory.give_back(size if flow.datagrams else size + FLOW_OVERHEAD)
        if len(flow.datagrams) >= flow.places:
            self.queue.append(flow)
        else:
            flow.places -= 1

    def discard_all(self) -> int:
        """Returns how many datagrams that loses."""
        count = sum(len(flow.datagrams) for flow in self._flows.values())
        self._flows = {}
        self.queue.clear()
        self._memory.give_back(self._memory.size)
        return 0 if self._outbox.runtime.route.observe else count

    def _new_flow(self, host: str) -> _Flow:
        if len(self._flows) >= self._most_flows:
            self._flows = {flow.host: flow for flow in self.queue}
            self._most_flows = len(self._flows) + max(len(self._flows), MAX_IDLE_FLOWS)
        flow = self._flows[host] = _Flow(host, self._outbox.runtime)
        return flow

    def _convert(self, flow: _Flow, now: float) -> Iterator[bool]:
        """Pass on the flow's first datagram. It yields True whenever it needs another place."""
        runtime = self._outbox.runtime
        route = runtime.route
        stats = flow.stats
        datagram = flow.datagrams[0]
        stats.start_datagram(len(datagram))
        sender = runtime.senders.client(flow.host, now)
        sender.received += len(datagram)
        pieces = []
        is_dropped = False
        try:
            for piece in flow.reader.steps(datagram, stats, sender if route.sender_memory else None):
                pieces.append(piece)
                if len(pieces) % STEPS_FOR_A_PLACE == 0:
                    yield True
        except NotText as sign:
            is_dropped = not route.sends_datagrams
            dropping = "would be dropped" if route.observe else "is dropped"
            fate = dropping if is_dropped else "passes untouched"
            stats.warn(f"a datagram is not plain text, so it {fate}: {sign}; --protocol text converts it")
            pieces = [datagram]

        if stats.news:
            report(stats, CLIENT, sender, runtime, flow.host)
        elif stats.charset is not sender.charset:
            sender.note_charset(stats)
        if is_dropped or stats.stopped:
            self._drop(Drop.PROTOCOL if is_dropped else Drop.INVALID)
        elif not route.observe:
            self._outbox.add(b"".join(pieces))

    def _drop(self, reason: Drop) -> None:
        if not self._outbox.runtime.route.observe:  # There it is only a copy.
            self._outbox.count_drops(reason)
