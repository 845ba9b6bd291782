"""A thread for writes that may block, as those to a pipe or a disk do."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue


class Background(threading.Thread):
    """It does its `jobs` in order. As a daemon, it cannot keep the process from ending when one hangs."""

    def __init__(self, on_done: Callable[[], None]) -> None:
        """The event loop calls `on_done` after each job."""
        super().__init__(daemon=True)
        self._loop = asyncio.get_running_loop()
        self._on_done = on_done
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self) -> None:
        while job := self.jobs.get():
            job()
            del job  # It would keep its bytes in memory until the next one comes.
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._on_done)

    def finish(self, patience: float) -> None:
        """Wait for the jobs that it has been given, for so many seconds at most."""
        self.jobs.put(None)
        self.join(patience)
