"""Gives the memory of closed connections back to the system.

After a crowd of large buffers the process would stay at its largest, and the holes would count against a
container's limit.
"""

from ..budget import PROCESS as BUDGET
from ..system import trim_heap

#: Trimming takes about a millisecond, so it waits until this share of `--memory-limit` has been freed.
SHARE = 1 / 16


def trim_if_due() -> None:
    if BUDGET.abandoned > SHARE * BUDGET.limit:
        BUDGET.abandoned = 0
        trim_heap()
