"""Many connections with random splits, stalls, half-closes and resets, played from both ends.

Each direction must arrive whole, or as a true prefix and then a reset, and may be cut only if something cut
it. A connection has a loopback address of its own, by which the upstream knows it from the PROXY header.
"""

import asyncio
import ipaddress
import socket
import struct
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle
from random import Random
from typing import NamedTuple

from ..benchmark import wire
from ..benchmark.proxies import HOST
from . import records, streams
from .soak import Options, Soak
from .streams import Flow, Flows

MAX_CONNECTIONS = 2_000_000
#: A connection has hung when nothing has arrived at either end for so many seconds. Its age says nothing: the
#: soak takes all of the CPU, and megabytes of telnet get a fair share of that, which can be 5 KB a second.
LONGEST_SILENCE = 30
_FIRST_ADDRESS = ipaddress.IPv4Address("127.1.0.0")
_ADDRESSES_FOR_A_ROUTE = 2000
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_PLAIN_CLOSE = struct.pack("ii", 0, 0)


class Route(NamedTuple):
    options: Options
    flows: Flows


ROUTES = {
    "shift_jis": Route({"client-charset": "shift_jis"}, streams.named("cp932")),
    "big5": Route({"client-charset": "big5"}, streams.named("big5")),
    "utf-16": Route({"client-charset": "utf-16le"}, streams.named("utf-16-le")),
    "detected": Route({"hold": 1.9}, streams.detected),
    "syslog": Route({"client-charset": "gbk"}, streams.syslog),
    "telnet": Route({"upstream-charset": "windows-1251"}, streams.telnet),
    "http": Route({"upstream-charset": "auto"}, streams.http),
    "length": Route(
        {"client-charset": "gbk", "framing": "length:u16be"}, records.framed(wire.with_length, "gbk")
    ),
    "check-byte": Route(
        {"client-charset": "windows-1251", "framing": "delimited:02..03,check=xor"},
        records.framed(wire.with_check_byte, "cp1251"),
    ),
    "fixed": Route({"client-charset": "shift_jis", "framing": f"fixed:{records.COLUMN},2"}, records.fixed),
    "hl7": Route({}, records.hl7),
    "astm": Route({"client-charset": "shift_jis"}, records.astm),
    "not-text": Route({"client-charset": "gbk"}, records.not_text),
}


@dataclass
class Story:
    """One connection."""

    address: str
    route: str
    dice: Random
    flows: tuple[Flow, Flow]
    #: The side that resets in mid-stream, if any.
    rude: int | None
    began: float = field(default_factory=time.monotonic)
    #: One for each end that is playing.
    deadlines: set[asyncio.Timeout] = field(default_factory=set)

    def note_arrival(self) -> None:
        for deadline in self.deadlines:
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + LONGEST_SILENCE)

    @asynccontextmanager
    async def unless_silent(self) -> AsyncIterator[None]:
        async with asyncio.timeout(LONGEST_SILENCE) as deadline:
            self.deadlines.add(deadline)
            try:
                yield
            finally:
                self.deadlines.remove(deadline)


class Player:
    """One end of a connection. It reads slowly while it writes in pieces."""

    def __init__(self, sock: socket.socket, story: Story, early: bytes) -> None:
        self._sock = sock
        self._story = story
        self._dice = story.dice
        self.received = bytearray(early)
        self._has_read = asyncio.Event()
        self._has_ended = False

    async def read(self) -> bool:
        """Returns whether the stream ended cleanly."""
        try:
            while data := await asyncio.get_running_loop().sock_recv(self._sock, 1 << 18):
                self.received += data
                self._story.note_arrival()
                self._has_read.set()
                if self._dice.random() < 0.02:
                    await asyncio.sleep(1)
        except ConnectionError:
            return False
        finally:
            self._has_ended = True
            self._has_read.set()
        return True

    async def write(self, flow: Flow, is_rude: bool) -> bool:
        """Then half-close. A rude side stops anywhere instead. Returns whether the socket took it all."""
        dice = self._dice
        end = dice.randint(flow.opening, len(flow.sent)) if is_rude else len(flow.sent)
        at = 0
        try:
            while at < end:
                await self._wait_for(flow.waits.get(at, 0))
                size = max(dice.choice([1, 2, 3, dice.randint(1, end // 2 + 1)]), flow.opening - at)
                stop = min(at + size, end, *(offset for offset in flow.waits if offset > at))
                await asyncio.get_running_loop().sock_sendall(self._sock, flow.sent[at:stop])
                at = stop
                await asyncio.sleep(dice.choice([0, 0.001, 0.01, 0.3]) if dice.random() < 0.99 else 3)
            if not is_rude:
                await self._wait_for(flow.waits.get(at, 0))
                self._sock.shutdown(socket.SHUT_WR)
        except OSError:
            return False
        return True

    async def _wait_for(self, size: float) -> None:
        while len(self.received) < size and not self._has_ended:
            self._has_read.clear()
            await self._has_read.wait()


class Connections:
    def __init__(self, soak: Soak, concurrency: int) -> None:
        self._soak = soak
        self._concurrency = concurrency
        self._stories: dict[str, Story] = {}
        # Each route's addresses come round again. New ones would fill its table of senders for an hour and a
        # half, and that growth would hide a leak.
        size = max(_ADDRESSES_FOR_A_ROUTE, 2 * concurrency)
        self._addresses = {
            route: cycle([str(_FIRST_ADDRESS + number * size + each) for each in range(size)])
            for number, route in enumerate(ROUTES)
        }
        self._servers: set[asyncio.Task[None]] = set()
        #: The seconds that the slowest connection took.
        self.longest = 0.0

    async def run(self) -> None:
        self._listen()
        await asyncio.gather(*(self._client() for _ in range(self._concurrency)))

    async def restart_upstream(self) -> None:
        proxy = self._soak.proxy
        address = proxy.origin.getsockname()
        asyncio.get_running_loop().remove_reader(proxy.origin)
        proxy.origin.close()
        await asyncio.sleep(0)  # A task must have begun, or it would not close its socket.
        for task in self._servers:
            task.cancel()
        await asyncio.sleep(1)
        proxy.origin = socket.create_server(address, backlog=4096)
        self._listen()

    async def _client(self) -> None:
        soak = self._soak
        while soak.time_left and soak.counts["connections"] < MAX_CONNECTIONS:
            soak.counts["connections"] += 1
            dice = Random(soak.counts["connections"])
            route = dice.choice(list(ROUTES))
            address = next(each for each in self._addresses[route] if each not in self._stories)
            story = Story(address, route, dice, ROUTES[route].flows(dice), dice.choice([0, 1, *[None] * 8]))
            self._stories[address] = story
            with socket.socket() as sock, suppress(ConnectionResetError, BrokenPipeError):
                sock.setblocking(False)
                sock.bind((address, 0))
                await asyncio.get_running_loop().sock_connect(sock, (HOST, soak.ports[route]))
                await self._play(sock, story, 0)
            del self._stories[address]
            self.longest = max(self.longest, time.monotonic() - story.began)

    def _listen(self) -> None:
        self._soak.proxy.origin.setblocking(False)
        asyncio.get_running_loop().add_reader(self._soak.proxy.origin, self._accept)

    def _accept(self) -> None:
        with suppress(BlockingIOError):
            while True:
                sock = self._soak.proxy.origin.accept()[0]
                sock.setblocking(False)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                task = asyncio.create_task(self._serve(sock))
                self._servers.add(task)
                task.add_done_callback(self._servers.discard)

    async def _serve(self, sock: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with sock, suppress(ConnectionError):
            header, _, early = (await loop.sock_recv(sock, 1 << 16)).partition(b"\r\n")
            story = self._stories.get(header.split()[2].decode()) if header else None
            if story is None:
                return
            # A web server says nothing before it has been asked.
            if story.route != "http" or early or await loop.sock_recv(sock, 999):
                await self._play(sock, story, 1, early)

    async def _play(self, sock: socket.socket, story: Story, side: int, early: bytes = b"") -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        player = Player(sock, story, early)
        reading = asyncio.create_task(player.read())
        try:
            async with story.unless_silent():
                wrote_all = await player.write(story.flows[side], is_rude=story.rude == side)
                if story.rude == side:
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                    return
                # A write that fails takes the reset with it, and the read then sees a plain end.
                is_clean = await reading and wrote_all
                self._judge(story, side, bytes(player.received), is_clean)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _PLAIN_CLOSE)
        except TimeoutError:
            self._soak.problems.append(f"{story.route}: side {side} hung")
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    def _judge(self, story: Story, side: int, received: bytes, is_clean: bool) -> None:
        soak = self._soak
        flow = story.flows[1 - side]
        due = flow.due
        if due is None:
            return
        if story.route == "http":
            head, _, received = received.partition(b"\r\n\r\n")
            if head.startswith(b"HTTP/1.1 502"):
                received = b""
                is_clean = False
        soak.counts["bytes"] += len(received)
        may_be_cut = story.rude is not None or soak.was_disturbed_since(story.began)
        who = f"{story.route}: side {side}"

        if not due.startswith(received):
            at = next(n for n in range(len(received)) if received[n : n + 1] != due[n : n + 1])
            soak.problems.append(f"{who} got {received[at : at + 20]!r} at {at}")
        elif is_clean and (received != due or flow.is_refused):
            soak.problems.append(f"{who} got a short stream that looked complete")
        elif is_clean:
            soak.counts["whole"] += 1
        elif flow.is_refused and received == due:
            soak.counts["refused"] += 1
        elif may_be_cut:
            soak.counts["cut"] += 1
        else:
            soak.problems.append(
                f"{who} was cut with no peer at fault; the log has: {soak.logged_about(story.address)}"
            )
