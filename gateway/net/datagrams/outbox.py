"""The converted records that have not reached the upstream yet, and the count of those that never will."""

from collections import deque
from collections.abc import Callable
from math import inf

from ...budget import PROCESS as BUDGET
from ...budget import Reservation
from ...telemetry.metrics import Drop
from ..runtime import RouteRuntime

#: What Python spends on a queued record, besides its bytes.
OVERHEAD = 64


class QueueMemory:
    """A queue's part of the budget. It is a holder, so that other routes' messages can make it give way."""

    def __init__(self, drop_newest: Callable[[], bool] = lambda: False) -> None:
        """`drop_newest` returns whether there was anything to drop."""
        self._drop_newest = drop_newest
        self._reservation = Reservation(is_optional=True)
        self.size = 0

    def evict(self) -> None:
        if not self._drop_newest():  # What is left is about to leave. If it grows, it is counted again.
            BUDGET.close_account(self)
            self._reservation = Reservation(is_optional=True)

    def take(self, size: int) -> bool:
        BUDGET.current = self
        if not self._reservation.resize(self.size + size):
            return False
        self.size += size
        return True

    def give_back(self, size: int) -> None:
        self.size -= size
        if BUDGET.held_by(self):
            self._reservation.resize(self.size)
        if not self.size:
            BUDGET.close_account(self)


class Outbox:
    """A record is waiting, then in flight, and then either delivered or waiting again."""

    def __init__(self, runtime: RouteRuntime) -> None:
        #: A reload replaces it.
        self.runtime = runtime
        #: When a drain gives up what is left.
        self.deadline = inf
        self.waiting: deque[bytes] = deque()
        self._in_flight: deque[bytes] = deque()
        self._memory = QueueMemory(self._drop_newest)

    def __len__(self) -> int:
        return len(self.waiting) + len(self._in_flight)

    def add(self, record: bytes) -> None:
        if self._memory.take(len(record) + OVERHEAD):
            self.waiting.append(record)
        else:
            self.count_drops(Drop.MEMORY)

    def take(self) -> bytes:
        """The oldest waiting record, which is in flight from now on."""
        record = self.waiting.popleft()
        self._in_flight.append(record)
        return record

    def confirm(self, count: int) -> list[bytes]:
        """The oldest `count` of the records in flight have arrived. Returns them."""
        records = [self._in_flight.popleft() for _ in range(count)]
        self._memory.give_back(sum(map(len, records)) + count * OVERHEAD)
        return records

    def put_back(self) -> None:
        """The records in flight have not arrived, so they go first next time."""
        self.waiting.extendleft(reversed(self._in_flight))
        self._in_flight.clear()

    def discard_all(self) -> int:
        """Returns how many records there were."""
        while self.waiting:
            self.take()
        return len(self.confirm(len(self)))

    def _drop_newest(self) -> bool:
        if not self.waiting:
            return False
        self._memory.give_back(len(self.waiting.pop()) + OVERHEAD)
        self.count_drops(Drop.MEMORY)
        return True

    def count_drops(self, reason: Drop, count: int = 1) -> None:
        self.runtime.counters.count_drops(self.runtime.log, reason, count)
