"""Counts towards `--memory-limit` what a connection holds besides its relay's reservations.

That is output which a socket has not taken, and input which the relay has taken but has not used yet:
a packet that waits for a slow reader or for its turn, or the start of an HTTP head. The first is known
exactly. The second is estimated from what has gone in and come out, so that no relay needs to count it.
"""

from ..budget import PROCESS as BUDGET
from ..budget import Holder
from ..system import trim_heap
from .endpoint import MAX_READ, Endpoint

#: This much is part of the cost of any connection, which the limit on connections bounds.
UNCOUNTED = 4 << 10
#: A relay keeps no more of one side's input than this without a reservation.
MAX_UNRESERVED = 2 * MAX_READ
#: A byte of output stands for this much input at most, as when UTF-32 becomes ASCII. Assuming the most
#: keeps a connection that has delivered everything from ever seeming to hold something.
MAX_SHRINKAGE = 4
#: Trimming takes about a millisecond, so it waits until this share of `--memory-limit` has been freed.
TRIMMED_SHARE = 1 / 16


def note_flow(sender: Endpoint, size: int, output: int) -> None:
    """The relay has taken `size` more of a sender's bytes, and has made `output` more bytes of them."""
    unused = sender.unused + size - MAX_SHRINKAGE * output
    sender.unused = 0 if unused < 0 else min(unused, MAX_UNRESERVED)


def recount(holder: Holder, ends: list[Endpoint], charged: int) -> int:
    """Bring the holder's account up to date. `charged` is what the last call returned."""
    unused = sum(end.unused for end in ends)
    reserved = BUDGET.held_by(holder) - charged
    size = max(unused - reserved, 0) if unused > UNCOUNTED else 0
    size += sum(end.buffered() for end in ends if end.blocked)
    if size != charged:
        BUDGET.charge(BUDGET.account_of(holder), size - charged)
    return size


def trim_heap_if_due() -> None:
    """Give the memory of closed connections back to the system.

    After a crowd of large buffers the process would stay at its largest, and the holes would count against a
    container's limit.
    """
    if BUDGET.abandoned > TRIMMED_SHARE * BUDGET.limit:
        BUDGET.abandoned = 0
        trim_heap()
