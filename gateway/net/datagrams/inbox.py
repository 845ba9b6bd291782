"""The datagrams that wait to be converted, and the order in which they are.

It is the order of arrival, until a sender has many waiting or sends one that takes many steps. Each
sender's own order always holds, but it has only a few places in the common queue, and a place buys a few
steps. So a sender of noise delays itself, and hardly anyone else.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from ...budget import PROCESS as BUDGET
from ...protocols.datagrams import DatagramReader, NotText, as_frame
from ...protocols.relay import CLIENT
from ...telemetry.errors import origin_of
from ...telemetry.metrics import Drop
from ...telemetry.reporter import Reporter
from ...telemetry.stats import Stats
from ..capture import Recording, stem_for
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
        self.reporter = Reporter()
        self.recording: Recording | None = None
        #: The conversion of its first datagram, while that is under way, and the output so far.
        self.steps: Iterator[bytes] | None = None
        self.pieces: list[bytes] = []


class Inbox:
    def __init__(self, runtime: RouteRuntime, outbox: Outbox) -> None:
        self._runtime = runtime
        self._outbox = outbox
        self._flows: dict[str, _Flow] = {}
        self._most_flows = MAX_IDLE_FLOWS
        #: The common queue. It is empty when every datagram has been converted.
        self.queue: deque[_Flow] = deque()
        self._memory = QueueMemory()

    def configure(self, runtime: RouteRuntime) -> None:
        """After a reload. What has not been converted yet follows the new options."""
        has_changed = runtime.senders is not self._runtime.senders
        # An observed datagram leaves as it arrives, and only its copy waits here.
        if self._runtime.route.observe and not runtime.route.observe:
            self.discard_all()
        elif runtime.route.observe and not self._runtime.route.observe:
            for flow in self._flows.values():
                for datagram in flow.datagrams:
                    self._outbox.add(datagram)
        self._runtime = runtime
        if has_changed or runtime.route.table:
            for flow in self._flows.values():
                flow.configure(runtime)

    def add(self, host: str, datagram: bytes) -> None:
        flow = self._flows.get(host) or self._new_flow(host)
        route = self._runtime.route
        if route.capture and datagram:
            if flow.recording is None:
                stem = stem_for(route.name, host)
                flow.recording = Recording(route.capture, stem, "client", self._runtime.counters)
            self._runtime.captures.add(flow.recording, as_frame(datagram, "count"))
        if route.observe:
            self._outbox.add(datagram)
        size = len(datagram) + OVERHEAD
        needed = size if flow.datagrams else size + FLOW_OVERHEAD
        has_had_its_share = flow.size > BUDGET.limit * SHARE_OF_MEMORY
        if has_had_its_share or not self._memory.take(needed):
            self._drop(Drop.MEMORY)
            return
        flow.datagrams.append(datagram)
        flow.size += size
        if flow.places < PLACES_FOR_EACH_SENDER:
            flow.places += 1
            self.queue.append(flow)

    def step(self, now: float) -> None:
        """Serve the first place in the queue."""
        flow = self.queue.popleft()
        try:
            self._convert(flow, now)
        except Exception as error:
            # A fault of ours must cost this datagram, visibly, and no other.
            self._runtime.log("error", "internal error", {"peer": flow.host, "at": origin_of(error)})
            self._drop(Drop.INTERNAL)
            flow.configure(self._runtime)
        if flow.steps is None:
            self._remove_first(flow)
        if len(flow.datagrams) >= flow.places:
            self.queue.append(flow)
        else:
            flow.places -= 1

    def discard_all(self) -> int:
        """Returns how many datagrams there were."""
        count = 0
        for flow in self._flows.values():
            while flow.datagrams:
                self._remove_first(flow)
                count += 1
        self._flows = {}
        self.queue.clear()
        return 0 if self._runtime.route.observe else count

    def _new_flow(self, host: str) -> _Flow:
        if len(self._flows) >= self._most_flows:
            self._flows = {flow.host: flow for flow in self.queue}
            self._most_flows = len(self._flows) + max(len(self._flows), MAX_IDLE_FLOWS)
        flow = self._flows[host] = _Flow(host, self._runtime)
        return flow

    def _remove_first(self, flow: _Flow) -> None:
        size = len(flow.datagrams.popleft()) + OVERHEAD
        flow.size -= size
        self._memory.give_back(size if flow.datagrams else size + FLOW_OVERHEAD)

    def _convert(self, flow: _Flow, now: float) -> None:
        """Take one step with the flow's first datagram. `flow.steps` is None once that is finished."""
        runtime = self._runtime
        stats = flow.stats
        is_dropped = False
        sender = runtime.senders.client(flow.host, now)
        if flow.steps is None:
            datagram = flow.datagrams[0]
            stats.start_datagram(len(datagram))
            sender.received += len(datagram)
            history = sender if runtime.route.sender_memory else None
            flow.steps = flow.reader.steps(datagram, stats, history)
        try:
            pieces = list(islice(flow.steps, STEPS_FOR_A_PLACE))
        except NotText as sign:
            upstream = runtime.route.first_upstream
            is_dropped = not (runtime.route.observe or (upstream and upstream.udp))
            fate = "is dropped" if is_dropped else "passes untouched"
            stats.warn(f"a datagram is not plain text, so it {fate}: {sign}; --protocol text converts it")
            flow.pieces = []
            pieces = [flow.datagrams[0]]
        flow.pieces += pieces
        if len(pieces) == STEPS_FOR_A_PLACE:
            return
        record = b"".join(flow.pieces)
        flow.steps = None
        flow.pieces = []

        if stats.news:
            flow.reporter.post(stats, CLIENT, sender, runtime.counters, runtime.log, flow.host)
        elif stats.charset is not sender.charset:
            sender.note_charset(stats)
        if is_dropped:
            self._drop(Drop.PROTOCOL)
        elif stats.stopped:
            self._drop(Drop.INVALID)
        elif not runtime.route.observe:
            self._outbox.add(record)

    def _drop(self, reason: Drop) -> None:
        if not self._runtime.route.observe:  # There it is only a copy.
            self._outbox.count_drops(reason)
