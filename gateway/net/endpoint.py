"""One side of a connection: a socket, which the poller reads, and which is written straight from the loop.

asyncio's transports are not used. They cannot pass on a reset after the bytes before it, cannot
half-close TLS, and cost twice the CPU and three times the memory for each connection.

The two halves of a socket end apart. Its input ends when the peer closes, and its output when the owner
calls `finish`. The endpoint is done once both have ended, or after a failure, a `reset` or a `drop`:

    end.send(b"bye")    # What the kernel does not take waits here, and `end.blocked` is true meanwhile.
    end.finish()        # The peer reads "bye" and then the end of the stream. It can still reply.
"""

import errno
import socket
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

from ..budget import PROCESS as BUDGET
from ..protocols.relay import OTHER, UPSTREAM, Side
from ..system import AF_UNIX, has_sent_nearly_all, unacknowledged, unread
from ..telemetry.errors import cause_of
from .poller import LARGE_PACKET, Poller, read_from
from .sockets import check_for_error, finish_on_close, keep_alive

# Reads shrink while their bytes are slow to convert, as garbage is, so that neighbours wait little.
MIN_READ = LARGE_PACKET
FIRST_READ = 16 << 10
MAX_READ = 64 << 10
SLOW_READ = 0.002
#: The most for a read while memory is short. What is not read yet waits with its sender, and costs nothing.
FRUGAL_READ = 8 << 10
#: The first read of a client that may have to wait out an outage, with thousands of others.
WAITING_READ = 4 << 10
#: A write of less than this waits for the end of the poller's batch.
SMALL_WRITE = 48 << 10
#: How long a reset waits for a peer that takes none of the bytes before it.
RESET_PATIENCE = 10.0
#: How long it waits for the last of them, where the kernel does not say when they have arrived.
BLIND_WAIT = 0.5
#: The first and the longest pause between two looks at whether it has taken them.
FIRST_POLL = 0.001
LONGEST_POLL = 0.1
_AFTER_A_RESET = (errno.EPIPE, errno.ENOTCONN)


class Receiver(Protocol):
    def received(self, side: Side, data: bytes, now: float) -> None: ...


class Owner(Receiver, Protocol):
    """What an endpoint needs of its `Connection`."""

    poller: Poller
    #: When bytes last moved.
    active: float

    def note_cost(self, seconds: float) -> None: ...
    def ended(self, side: Side, error: str | None) -> None: ...
    def advance(self, now: float, first: Side = ...) -> None: ...


@dataclass(slots=True, eq=False, repr=False)
class Endpoint:
    """It calls `Owner.advance` after each event of its own, and within no call of the owner's but `catch_up`.

    It may be made before its dial has finished. Until `attach`, it keeps one step of output.
    """

    owner: Owner
    side: Side
    #: It takes no more for now, or, after a reset, for good.
    blocked: bool = False
    #: The owner wants input from it.
    reading: bool = False
    #: It holds no socket and has nothing to deliver.
    done: bool = False
    #: Why it failed. What is sent to it after that is thrown away.
    error: str | None = None
    #: How much of its input the owner seems to hold still. `holdings.py` keeps this.
    unused: int = 0
    #: What takes its input, while it has a socket and is not resetting. Other input is `discarded`.
    receiver: Receiver | None = None
    sock: socket.socket | None = None
    #: What the kernel has not taken yet. While there is any, it is `blocked` and the loop watches
    #: for room, or else it is due at the end of the batch.
    _unsent: bytes | memoryview = b""
    #: How much it has thrown away of what it was sent, and of what its peer sent.
    _dropped: int = 0
    discarded: int = 0
    read_size: int = FIRST_READ
    #: The peer has closed its half, or a read has failed.
    _input_over: bool = False
    #: The owner has called `finish`. The half-close follows the last unsent byte.
    _finished: bool = False
    _is_shut_down: bool = False
    #: The owner has called `reset`, and is told of no more input. The reset follows the last byte.
    _resetting: bool = False
    _is_kept_alive: bool = False
    _awaits_receipt: bool = False

    # What the owner calls.

    def attach(self, sock: socket.socket, receiver: Receiver | None = None) -> None:
        """Take a connected socket, and do what was asked for while there was none."""
        self.sock = sock
        if not self._resetting:
            self.receiver = receiver or self.owner
        if self.reading or self._resetting:
            self.owner.poller.add_reader(sock.fileno(), self)
        if self._unsent or self._finished:
            self.on_writable(tells_owner=False)
        if self._resetting:
            self._reset_once_delivered(None, 0.0, FIRST_POLL)

    def fail(self, error: str) -> None:
        self.error = error
        self.drop()
        if not self._resetting:
            self.owner.ended(self.side, error)

    def read(self, wanted: bool) -> None:
        """Start or stop reading. Not reading is what holds a fast sender back."""
        self.reading = wanted
        if self.sock is None or self._input_over or self._resetting:
            return
        if wanted:
            self.owner.poller.add_reader(self.sock.fileno(), self)
        else:
            self.owner.poller.remove_reader(self.sock.fileno())

    def catch_up(self) -> None:
        """Read now what the poller would read later. It is not for use during a batch."""
        if self.reading and self.receiver and not self._input_over:
            read_from([self])

    def send(self, data: bytes) -> None:
        """Take all of `data`. The owner sends no more while `blocked` is true."""
        if self.error or self.done:
            self._dropped += len(data)
            return
        if self._unsent:
            data = bytes(self._unsent) + data
        self._unsent = data
        due = self.owner.poller.due
        if self.sock is None:
            self.blocked = True
        elif due is not None and len(data) < SMALL_WRITE:
            due.append(self)
        elif not self.blocked:
            self.on_writable(tells_owner=False)

    def finish(self) -> None:
        """Half-close."""
        if self._finished:
            return
        self._finished = True
        due = self.owner.poller.due
        if due is not None and not self._input_over:
            due.append(self)
        elif self.sock and not self._unsent and not self.error:
            self._shut_down(self.sock)

    def reset(self) -> None:
        """Deliver what was sent, then end in a way that does not look complete."""
        if self._resetting:
            return
        self._resetting = True
        self.blocked = True
        self.receiver = None
        # A peer that is stuck in a write might never read, so its input is read and thrown away.
        if self.sock and not self._input_over:
            self.owner.poller.add_reader(self.sock.fileno(), self)
        self._reset_once_delivered(None, 0.0, FIRST_POLL)

    def drop(self, cleanly: bool = False) -> None:
        """End now: with a reset, or, if `cleanly` and nothing is left unsent, with an ordinary close."""
        if self._unsent and not self.blocked:  # It is due at the end of the batch.
            self.on_writable(tells_owner=False)
        sock = self.sock
        if not cleanly:
            self._dropped = self.in_flight()
            self.discarded = self.unread()
        if sock is not None:
            # Without `finish_on_close`, closing one of the gateway's sockets sends a reset.
            if cleanly and not self._unsent:
                finish_on_close(sock)
            if self.blocked:
                self.owner.poller.loop.remove_writer(sock.fileno())
            self.owner.poller.close(sock)
        self.sock = self.receiver = None
        self._unsent = b""
        self.done = True
        self.blocked = self._resetting

    def buffered(self) -> int:
        """How many bytes it keeps in the process's memory, besides any that it has reserved itself."""
        unsent = self._unsent
        # A view keeps the whole of its bytes in memory, the part that has been sent too.
        return memoryview(unsent.obj).nbytes if isinstance(unsent, memoryview) else len(unsent)

    def keep_alive(self) -> None:
        """The connection has lasted a while, so a peer that vanishes should be noticed."""
        if self.sock and not self._is_kept_alive:
            self._is_kept_alive = True
            keep_alive(self.sock)

    def undelivered(self) -> int | None:
        """How many bytes are on their way, if the peer is behind or has a half-closed connection."""
        can_stall = self._unsent or self._input_over or self._finished or self.error
        return self.in_flight() if can_stall else None

    def in_flight(self) -> int:
        """How many of the bytes that it was sent the peer has not acknowledged, or had not at its end."""
        with_the_kernel = (self.sock and unacknowledged(self.sock)) or 0
        # The kernel counts a half-close as one byte.
        return self._dropped + len(self._unsent) + max(with_the_kernel - self._is_shut_down, 0)

    def unread(self) -> int:
        """How many of the bytes that the peer has sent the owner has not been given."""
        return self.discarded + (unread(self.sock) if self.sock else 0)

    # Reading.

    def note_cost(self, size: int, seconds: float) -> None:
        """A packet was large, or took long to handle."""
        self.owner.note_cost(seconds)
        if size < MIN_READ:
            return
        if seconds > SLOW_READ:
            self.read_size = max(size // 2, MIN_READ)
        elif BUDGET.is_tight:
            self.read_size = FRUGAL_READ
        else:
            self.read_size = min(2 * self.read_size, MAX_READ)

    def on_end(self) -> None:
        """Its peer has closed, or else a read has met its `error`."""
        if self.sock is None:
            return
        self._input_over = True
        error = self.error  # If a write failed earlier, this is the time to say so.
        output_over = self._finished and not self._unsent and not self._resetting
        if error:
            self.drop()
        elif output_over:
            self.drop(cleanly=True)
        else:
            self.owner.poller.remove_reader(self.sock.fileno())
        if not self._resetting:
            self.owner.ended(self.side, error)
        self.owner.advance(monotonic(), OTHER[self.side])

    # Writing.

    def on_writable(self, tells_owner: bool = True) -> None:
        """Give the kernel as much as it takes of what is unsent."""
        sock = self.sock
        unsent = self._unsent
        if sock is None or not (unsent or self._finished):
            return
        was_blocked = self.blocked
        try:
            sent = sock.send(unsent) if unsent else 0
        except BlockingIOError:
            sent = 0
        except OSError as error:
            sent = len(unsent)
            self._dropped += sent
            self._unsent = b""
            self._write_failed(error)
        if self._input_over and self.side is UPSTREAM and not (self._finished or self._awaits_receipt):
            self._awaits_receipt = True
            self.owner.poller.loop.call_later(FIRST_POLL, self._look_for_receipt, FIRST_POLL)
        if sent < len(unsent):
            self._unsent = memoryview(unsent)[sent:]
            self.owner.poller.loop.add_writer(sock.fileno(), self.on_writable)
            self.blocked = True
        else:
            self._unsent = b""  # Even an empty view would keep the whole of its bytes in memory.
            if not (was_blocked or self._finished or self.error):
                return
            self._after_last_byte()
        if was_blocked and sent:
            self.owner.active = monotonic()
        if tells_owner and (self.blocked != was_blocked or self.error or self.done):
            self.owner.advance(monotonic())

    def _look_for_receipt(self, pause: float) -> None:
        """An upstream that has closed may have gone, and no event tells of its reset.

        Were that left for the next write to find, a log sender would lose that write too.
        """
        if self.sock and not self._resetting and self.has_been_reset():
            self._write_failed(BrokenPipeError(errno.EPIPE, ""))
            self.owner.advance(monotonic())
        self._awaits_receipt = self.sock is not None and not self._resetting and self.in_flight() > 0
        if self._awaits_receipt:
            self.owner.poller.loop.call_later(pause, self._look_for_receipt, min(2 * pause, LONGEST_POLL))

    def _after_last_byte(self) -> None:
        sock = self.sock  # A failure may have closed it already.
        if sock and self.blocked:
            self.owner.poller.loop.remove_writer(sock.fileno())
        self.blocked = self._resetting
        if sock and self._finished and not self.error:
            self._shut_down(sock)

    def _shut_down(self, sock: socket.socket) -> None:
        is_last = self._input_over and not self._resetting
        try:
            if is_last:
                check_for_error(sock)  # Closing it is the half-close.
            elif not self._is_shut_down:
                self._is_shut_down = True
                sock.shutdown(socket.SHUT_WR)
        except OSError as error:
            self._write_failed(error)
            return
        if is_last:
            self.drop(cleanly=True)

    def _write_failed(self, error: OSError) -> None:
        """What the peer sent before it failed is still read, and only then is the failure reported."""
        if error.errno in _AFTER_A_RESET:
            self.error = "connection reset by peer"
        else:
            self.error = cause_of(error)
        if self._input_over or self._resetting:
            self.fail(self.error)

    # Resetting.

    def _reset_once_delivered(self, left_before: int | None, last_progress: float, pause: float) -> None:
        """A reset discards what the kernel holds, and no event says when it holds nothing. So poll."""
        now = monotonic()
        left = self._still_deliverable()
        if left and self.sock is None:
            return  # Its dial is under way, and `attach` or `fail` goes on.
        if left != left_before or not last_progress:
            last_progress = now
        if left != 0 and now - last_progress < (RESET_PATIENCE if left else BLIND_WAIT):
            next_pause = min(2 * pause, LONGEST_POLL)
            self.owner.poller.loop.call_later(
                pause, self._reset_once_delivered, left, last_progress, next_pause
            )
            return
        self.drop()
        # The first look is taken within the owner's own call, which must not be re-entered.
        if pause > FIRST_POLL:
            self.owner.advance(now)

    def _still_deliverable(self) -> int | None:
        """How many bytes a reset now would destroy. None means few or none, where the kernel won't say."""
        sock = self.sock
        # What a Unix socket has taken is in its peer's queue already.
        if sock is None or sock.family == AF_UNIX:
            return len(self._unsent)
        if self.has_been_reset():
            return 0
        if unacknowledged(sock) is not None:
            return self.in_flight()
        if self._unsent or not has_sent_nearly_all(sock):
            return len(self._unsent) + 1
        return None

    def has_been_reset(self) -> bool:
        """No event says so once its input has ended."""
        sock = self.sock
        return bool(self.error or (sock and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)))
