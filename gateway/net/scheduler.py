"""Shares the event loop among the connections that have much work, so that the others hardly wait.

A cheap event is handled as it comes. So is a dear one, until dear work has had its share of this pass
of the loop. After that the scheduler `is_busy`, and dear work waits in a queue, which gets about half of
each pass. So the wait of a quiet neighbour, or of a probe, does not grow with the number of floods.

The queue is ordered by start-time fair queueing: each turn moves a task's next one back by what it cost. So
a task that has had little goes ahead of the floods.
"""

import asyncio
import heapq
from itertools import count
from time import monotonic
from typing import Protocol

#: How long a task may keep the loop at a time. The step that is under way is always finished.
TURN = 0.001
#: How much of a pass dear work gets before it has to queue. A dozen web pages take less, and are spared that.
SHARE = 0.005
#: The most of a pass that the queue gets, however long the rest of that pass has taken.
LONGEST_RUN = 0.02
#: Work that takes longer than this is dear.
CHEAP = 0.0001
#: How much earlier than its due a brief task starts, in virtual time.
HEAD_START = 4 * TURN
#: The most that one turn moves a task back. Steps are bounded, so a longer turn has met a pause of the
#: process, for garbage, the model or a CPU quota. Behind 300 others, 60 ms would make it wait for 30 s.
LONGEST_CHARGE = 3 * TURN


class Task(Protocol):
    #: How much the task has had, in virtual time.
    served_until: float

    def take_turn(self, now: float) -> None:
        """Work for about `TURN`, and call `Scheduler.enqueue` again if there is more to do."""


class Scheduler:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.is_busy = False
        #: The time that dear work has taken in this pass.
        self._spent = 0.0
        self._queue: list[tuple[float, int, Task]] = []
        self._arrivals = count()
        self._virtual_time = 0.0
        #: Since when the queue has waited for its next run.
        self._waiting_since = 0.0
        #: The task whose turn it is, and whether it has asked for another.
        self._running: Task | None = None
        self._wants_more = False

    def note_dear_work(self, seconds: float) -> None:
        """For work that was done outside the queue."""
        if not self._spent and not self.is_busy:
            self._loop.call_soon(self._forget_spent)
        self._spent += seconds
        if self._spent > SHARE:
            self._become_busy()

    def enqueue(self, task: Task, is_brief: bool = False) -> None:
        """Give `task` a turn later. It must not be waiting for one already.

        One that `is_brief`, such as the verdict on a small packet, goes ahead even of floods that are new.
        """
        if task is self._running:
            self._wants_more = True  # Its place depends on what this turn costs.
        else:
            start = max(self._virtual_time, task.served_until) - (HEAD_START if is_brief else 0.0)
            heapq.heappush(self._queue, (start, next(self._arrivals), task))
        self._become_busy()

    def _forget_spent(self) -> None:
        self._spent = 0.0

    def _become_busy(self) -> None:
        if not self.is_busy:
            self.is_busy = True
            # Unlike `call_soon`, a timer runs after the sockets' events of that pass.
            self._loop.call_later(0, self._run)
            self._waiting_since = monotonic()

    def _run(self) -> None:
        now = monotonic()
        # It gets as long as the other work has had, or a loop that is full of cheap events would starve it.
        deadline = now + min(max(now - self._waiting_since, TURN), LONGEST_RUN)
        try:
            while self._queue and now < deadline:
                now += self._give_turn(now)
        finally:
            self._running = None
            self._spent = 0.0
            self.is_busy = False
            if self._queue:
                self._become_busy()

    def _give_turn(self, now: float) -> float:
        """Returns how long it took."""
        start, _, task = heapq.heappop(self._queue)
        self._running = task
        self._wants_more = False
        task.take_turn(now)
        self._running = None
        taken = monotonic() - now
        cost = min(taken, LONGEST_CHARGE)
        task.served_until = max(start, task.served_until) + cost
        # Virtual time moves on even while only newcomers are served, or they could starve the rest.
        self._virtual_time = max(self._virtual_time + cost / (len(self._queue) + 1), start)
        if self._wants_more:
            self.enqueue(task)
        return taken
