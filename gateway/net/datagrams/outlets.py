"""The ways out of an outbox: what they share, and those for stdout and for UDP."""

import asyncio
import errno
import ipaddress
import socket
from abc import ABC, abstractmethod
from time import monotonic

from ...protocols.datagrams import MAX_DATAGRAM, as_datagram, as_line, charset_of_output
from ...system import PORT_CLOSED
from ...telemetry.errors import cause_of
from ...telemetry.logs import gained_a_digit
from ...telemetry.metrics import Drop
from ...telemetry.stats import Reason
from ..sockets import check_for_error
from ..stdout import Stdout
from .outbox import Outbox

#: The most records that leave before others have a turn.
BATCH = 256
#: The pause before trying an upstream again.
RETRY = 0.25
#: How long another host has to refuse a datagram. Linux refuses only one a second, so this is longer.
REFUSAL_WAIT = 1.25
#: The backlog of an outage leaves in parts of this size, with this pause between them. Nothing slows a UDP
#: sender down, and a collector's socket holds only about 250 datagrams that it has not read.
BACKLOG_PART = 12
BACKLOG_PAUSE = 0.005
#: How often the name of a UDP upstream is resolved anew.
LOOKUP_INTERVAL = 30.0


class Outlet(ABC):
    def __init__(self, outbox: Outbox) -> None:
        self._loop = asyncio.get_running_loop()
        self._outbox = outbox
        #: Why records are not leaving, during an outage.
        self.failure: str | None = None
        self._next_flush: asyncio.TimerHandle | None = None

    @abstractmethod
    def flush(self) -> None:
        """Send some of what waits, if the upstream can take it, and see to it that the rest follows."""

    def close(self) -> None:
        """Send no more. What has not arrived stays in the outbox."""
        if self._next_flush:
            self._next_flush.cancel()
        self._outbox.put_back()

    def _flush_later(self, delay: float) -> None:
        if self._next_flush is None:
            self._next_flush = self._loop.call_later(delay, self._flush_now)

    def _flush_now(self) -> None:
        if self._next_flush:
            self._next_flush.cancel()
        self._next_flush = None
        self.flush()

    def _note_failure(self, reason: Reason, cause: str) -> None:
        """An outage is counted and logged once, however many attempts fail during it."""
        runtime = self._outbox.runtime
        if reason is Reason.UPSTREAM_CONNECT:
            self._note_down()
        if self.failure is None:
            runtime.counters.errors[reason] += 1
            fields = {"route": runtime.route.name, "error": cause}
            runtime.log("warning", "upstream failed; records wait", fields)
        self.failure = cause

    def _note_down(self) -> None:
        self._outbox.runtime.counters.last_dial = -monotonic()

    def _confirm(self, count: int) -> list[bytes]:
        """So many more records have arrived, which ends an outage. Returns them."""
        if count and self.failure:
            self.failure = None
            runtime = self._outbox.runtime
            runtime.counters.last_dial = monotonic()
            runtime.log("info", "upstream is back", {"route": runtime.route.name})
        return self._outbox.confirm(count)


class StdoutOutlet(Outlet):
    def __init__(self, outbox: Outbox, stdout: Stdout) -> None:
        super().__init__(outbox)
        self._stdout = stdout

    def flush(self) -> None:
        outbox = self._outbox
        count = 0
        while outbox.waiting and count < BATCH and not self._stdout.writer.full:
            self._stdout.write(self, as_line(outbox.take()))
            count += 1
        outbox.confirm(count)
        if outbox.waiting:
            self._flush_later(0 if count else RETRY / 10)


class UdpOutlet(Outlet):
    """Its socket is connected, so that it hears when the upstream's port is closed.

    Another host's refusal comes late, and does not say which datagram it is for. So during an outage one
    record at a time is sent on trial, and has arrived only if no refusal follows.
    """

    def __init__(self, outbox: Outbox) -> None:
        super().__init__(outbox)
        [self._address] = outbox.runtime.route.upstream or ()
        self._sock: socket.socket | None = None
        #: On loopback a refusal comes at once, so it is known which datagram to send again.
        self._is_local = False
        self._has_one_on_trial = False
        #: How many records may stay behind for now. Any more have come since, and set the pace themselves.
        self._backlog = len(outbox)
        self._resolver = self._loop.create_task(self._follow_the_name())

    def flush(self) -> None:
        sock = self._sock
        outbox = self._outbox
        if sock is None or self._next_flush or not outbox:
            return
        backlog = len(outbox) if self.failure else min(self._backlog, len(outbox))
        # A drain ends at its deadline, so the pace is then one that is done in half of the time left.
        parts_left = max((outbox.deadline - monotonic()) / BACKLOG_PAUSE / 2, 1)
        self._backlog = max(backlog - max(BACKLOG_PART, int(backlog / parts_left)), 0)
        if self._has_one_on_trial:
            self._has_one_on_trial = False
            delivered = 1
        elif self.failure and not self._is_local:
            delivered = 0
            if self._send_batch(sock, 1):
                self._has_one_on_trial = True
                return self._flush_later(REFUSAL_WAIT)
        else:
            delivered = self._send_batch(sock, min(len(outbox) - self._backlog, BATCH))
        for record in self._confirm(delivered):
            if len(record) > MAX_DATAGRAM:
                self._count_cut()
        outbox.put_back()
        if outbox.waiting:
            self._flush_later(0 if len(outbox) > self._backlog else BACKLOG_PAUSE)

    def close(self) -> None:
        super().close()
        self._resolver.cancel()
        self._replace_socket(None)

    def _send_batch(self, sock: socket.socket, most: int) -> int:
        """Returns how many records are done with."""
        outbox = self._outbox
        charset = charset_of_output(outbox.runtime.route.options)
        sent = 0
        try:
            while outbox.waiting and sent < most:
                sock.send(as_datagram(outbox.take(), charset))
                sent += 1
            if self._is_local:
                check_for_error(sock)
        except BlockingIOError:
            self._flush_later(0.001)
        except OSError as error:
            if error.errno == errno.EMSGSIZE:
                # Some systems carry less than UDP allows. Trying again would hold up the rest for ever.
                sent += 1
                outbox.count_drops(Drop.UPSTREAM)
            elif isinstance(error, PORT_CLOSED) and self._is_local and sent:
                sent -= 1
                self._pause(error)
            else:
                self._on_error(error)
        return sent

    def _on_readable(self, sock: socket.socket) -> None:
        try:
            sock.recv(MAX_DATAGRAM)  # Datagrams go one way, so an answer is thrown away.
        except BlockingIOError:
            pass
        except OSError as error:
            self._on_error(error)

    def _on_error(self, error: OSError) -> None:
        if self._has_one_on_trial:
            self._has_one_on_trial = False
            self._outbox.put_back()
        elif isinstance(error, PORT_CLOSED):  # It is for some earlier datagram, which has left the outbox.
            self._outbox.count_drops(Drop.UPSTREAM)
        self._pause(error)

    def _pause(self, error: OSError) -> None:
        self._note_failure(Reason.UPSTREAM_CONNECT, f"cannot send to {self._address}: {cause_of(error)}")
        self._flush_later(RETRY if self._is_local else REFUSAL_WAIT)

    def _count_cut(self) -> None:
        runtime = self._outbox.runtime
        runtime.counters.errors[Reason.LIMIT] += 1
        count = runtime.counters.errors[Reason.LIMIT]
        if gained_a_digit(count):
            fields = {"route": runtime.route.name, "count": count, "limit": MAX_DATAGRAM}
            runtime.log("warning", "a record was cut to fit a datagram", fields)

    async def _follow_the_name(self) -> None:
        while True:
            try:
                await self._connect()
            except OSError as error:
                self._pause(error)
            self.flush()
            await asyncio.sleep(LOOKUP_INTERVAL if self._sock else 4 * RETRY)

    async def _connect(self) -> None:
        found = await self._loop.getaddrinfo(self._address.host, self._address.port, type=socket.SOCK_DGRAM)
        # Nothing says which of a name's addresses has a collector, and IPv4 is the likelier.
        family, *_, name = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if self._sock and self._sock.getpeername() in [entry[-1] for entry in found]:
            return
        sock = socket.socket(family, socket.SOCK_DGRAM)
        try:
            sock.setblocking(False)
            sock.connect(name)
        except OSError:
            sock.close()
            raise
        self._is_local = ipaddress.ip_address(name[0]).is_loopback
        self._replace_socket(sock)

    def _replace_socket(self, sock: socket.socket | None) -> None:
        if self._sock:
            self._loop.remove_reader(self._sock.fileno())
            self._sock.close()
        self._sock = sock
        if sock:
            self._loop.add_reader(sock.fileno(), self._on_readable, sock)
