"""A time limit for a peer, which does not blame it for a pause of this process.

A stopped process, a frozen container or a suspended machine wakes with its timers overdue and the peer's
answer unread. So the time is counted in ticks, each from the one before, and a pause of any length costs one.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

TICKS = 5


@asynccontextmanager
async def patience(seconds: float, may_go_on: Callable[[], bool] = lambda: False) -> AsyncIterator[None]:
    """As `asyncio.timeout`. For as long as it `may_go_on` at the end, it is given the same time again."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def tick(left: int) -> None:
        nonlocal timer
        if left:
            timer = loop.call_later(seconds / TICKS, tick, left - 1)
        elif may_go_on():
            timer = loop.call_later(seconds, tick, 0)
        else:
            limit.reschedule(0)

    async with asyncio.timeout(None) as limit:
        timer = loop.call_later(seconds / TICKS, tick, TICKS - 1)
        try:
            yield
        finally:
            timer.cancel()
