"""The one ceiling on a process's buffered bytes, `--memory-limit`, and who holds how much of it.

    reservation = Reservation()
    if not reservation.resize(len(buffer)):
        ...                                 # Stream the buffer if that is possible, or else give up.
    reservation.resize(0)

A large buffer is refused once about three quarters of the limit are in use. The rest is a reserve for
what cannot be refused, or should not be: output that a socket has not taken, small messages, and messages
much smaller than what another connection holds. When that is used up too, the largest holders are cut.
"""

from typing import Protocol

DEFAULT_LIMIT = 256 << 20
#: A buffer of up to this size is never refused, so that large messages cannot starve small ones.
SMALL = 64 << 10


class Holder(Protocol):
    """A connection, as the budget sees it."""

    def evict(self) -> None:
        """End now, and call `Budget.close_account`."""


class Account:
    """What one holder has taken, in all."""

    def __init__(self, holder: Holder) -> None:
        #: None once the account is closed.
        self.holder: Holder | None = holder
        self.size = 0
        self.peak = 0


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = 0
        #: What large buffers may still take. It is negative while the reserve is in use.
        self.free = 0
        self._reserve = 0
        #: What closed connections held, since their memory was last given back to the system.
        self.abandoned = 0
        #: The connection whose relay is running. A reservation that begins to grow belongs to it.
        self.current: Holder | None = None
        self._accounts: dict[Holder, Account] = {}
        #: The sizes of the accounts that are not empty, kept apart so that the largest is found at C speed.
        self._sizes: dict[Account, int] = {}
        self.set_limit(limit)

    @property
    def used(self) -> int:
        return self.limit - self._reserve - self.free

    @property
    def is_tight(self) -> bool:
        """Whether more than about half is in use."""
        return 2 * self.free < self.limit

    def set_limit(self, limit: int) -> None:
        used = self.used
        self.limit = limit
        self._reserve = limit // 4
        self.free = limit - self._reserve - used

    def held_by(self, holder: Holder) -> int:
        account = self._accounts.get(holder)
        return account.size if account else 0

    def grants(self, more: int, size: int, is_optional: bool) -> bool:
        """Whether a buffer may grow by `more` bytes, to `size`."""
        # Any buffer may reach a little way into the reserve, as a small one would.
        if more <= self.free + SMALL or size <= SMALL:
            return True
        # One that is nearly the largest would be the next to be cut, so it is refused at once.
        return not is_optional and 2 * size <= max(self._sizes.values(), default=0)

    def account_of(self, holder: Holder) -> Account:
        if holder not in self._accounts:
            self._accounts[holder] = Account(holder)
        return self._accounts[holder]

    def charge(self, account: Account | None, more: int) -> None:
        """Count `more` bytes, or fewer if it is negative, whatever is free."""
        if account is None:
            self.free -= more
        elif account.holder is not None:
            self.free -= more
            account.size += more
            account.peak = max(account.peak, account.size)
            if account.size:
                self._sizes[account] = account.size
            else:
                self._sizes.pop(account, None)

    def close_account(self, holder: Holder) -> None:
        """Take back all that a connection held, so that no forgotten reservation can leak."""
        if self.current is holder:
            self.current = None
        account = self._accounts.pop(holder, None)
        if account:
            self.abandoned += account.peak
            self.charge(account, -account.size)
            account.holder = None

    def enforce(self) -> None:
        """Cut the largest holders until the limit holds again. No relay may be running."""
        while self.used > self.limit and self._sizes:
            holder = max(self._sizes, key=self._sizes.__getitem__).holder
            assert holder is not None
            holder.evict()


PROCESS = Budget(DEFAULT_LIMIT)


class Reservation:
    """One buffer's part of the process's budget."""

    def __init__(self, *, is_optional: bool = False) -> None:
        """A buffer `is_optional` if its owner can do without it. No other holder is cut for its sake."""
        self._is_optional = is_optional
        self._account: Account | None = None
        self._size = 0

    def resize(self, size: int, passing: int = 0) -> bool:
        """Make the reservation cover `size` bytes, unless the budget cannot.

        So many of them are only `passing` through, as a whole message is. They are no reason to refuse.
        """
        more = size - self._size
        if not more:
            return True
        if more > 0 and not PROCESS.grants(more, size - passing, self._is_optional):
            return False
        if not self._size:
            holder = PROCESS.current
            self._account = None if holder is None else PROCESS.account_of(holder)
        PROCESS.charge(self._account, more)
        self._size = size
        return True
