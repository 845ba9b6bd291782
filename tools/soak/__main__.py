"""A soak on loopback: many connections with random splits, stalls, half-closes and resets, while the
upstream restarts, the gateway reloads and a worker is killed.

    python3 -m tools.soak [--seconds 600] [--concurrency 1000]

Each direction of each connection must arrive whole, or as a true prefix and then a reset, and may be cut
only if something cut it. Counters must not fall, and descriptors and memory must stay flat. Linux only.
"""

import argparse
import asyncio
import http.client
import ipaddress
import json
import os
import re
import resource
import signal
import socket
import struct
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from random import Random

from ..benchmark.proxies import HOST, Proxy, free_port, memory_of, started
from .streams import ROUTES, Flow

MAX_CONNECTIONS = 2_000_000
PATIENCE = 90
RESET = struct.pack("ii", 1, 0)


@dataclass
class Story:
    """One connection, which its own loopback address identifies through the PROXY header."""

    route: str
    dice: Random
    flows: tuple[Flow, Flow]
    #: The side that resets in mid-stream, if any.
    rude: int | None
    began: float = field(default_factory=time.monotonic)


class Soak:
    def __init__(self, proxy: Proxy, ports: dict[str, int], admin: int) -> None:
        self.proxy, self.ports, self.admin = proxy, ports, admin
        self.stories: dict[str, Story] = {}
        self.servers: set[asyncio.Task[None]] = set()
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        #: When a fault that may cut any connection last ended.
        self.disturbed = 0.0

    async def client(self, until: float) -> None:
        while time.monotonic() < until and self.counts["connections"] < MAX_CONNECTIONS:
            self.counts["connections"] += 1
            dice, address = (
                Random(n := self.counts["connections"]),
                str(ipaddress.IPv4Address("127.1.0.0") + n),
            )
            route = dice.choice(list(ROUTES))
            story = self.stories[address] = Story(
                route, dice, ROUTES[route].flows(dice), dice.choice([0, 1, *[None] * 8])
            )
            with socket.socket() as sock, suppress(ConnectionResetError):
                sock.setblocking(False)
                sock.bind((address, 0))
                await asyncio.get_running_loop().sock_connect(sock, (HOST, self.ports[route]))
                await self.play(sock, story, 0)
            del self.stories[address]

    def listen(self) -> None:
        self.proxy.origin.setblocking(False)
        asyncio.get_running_loop().add_reader(self.proxy.origin, self.accept)

    def accept(self) -> None:
        with suppress(BlockingIOError):
            while True:
                sock = self.proxy.origin.accept()[0]
                sock.setblocking(False)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET)
                self.servers.add(task := asyncio.create_task(self.serve(sock)))
                task.add_done_callback(self.servers.discard)

    async def serve(self, sock: socket.socket) -> None:
        with sock, suppress(ConnectionError):
            header, _, early = (await asyncio.get_running_loop().sock_recv(sock, 1 << 16)).partition(b"\r\n")
            if header and (story := self.stories.get(header.split()[2].decode())):
                if story.route == "http" and not (
                    early or await asyncio.get_running_loop().sock_recv(sock, 999)
                ):
                    return
                await self.play(sock, story, 1, early)

    async def play(self, sock: socket.socket, story: Story, side: int, early: bytes = b"") -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        received = bytearray(early)
        reading = asyncio.create_task(read_slowly(sock, received, story.dice))
        try:
            async with asyncio.timeout(PATIENCE):
                wrote_all = await write_in_pieces(sock, story.flows[side], story.dice, story.rude == side)
                if story.rude == side:
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET)
                    return
                # A write that fails takes the reset with it, and the read then sees a plain end.
                clean = await reading and wrote_all
                self.judge(story, side, bytes(received), clean)
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
        except TimeoutError:
            self.problems.append(f"{story.route}: side {side} hung")
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    def judge(self, story: Story, side: int, received: bytes, clean: bool) -> None:
        if (due := story.flows[1 - side].due) is None:
            return
        if story.route == "http":
            head, _, received = received.partition(b"\r\n\r\n")
            received, clean = (b"", False) if head.startswith(b"HTTP/1.1 502") else (received, clean)
        self.counts["bytes"] += len(received)
        self.counts["whole" if clean else "cut"] += 1
        if not due.startswith(received):
            at = next(n for n in range(len(received)) if received[n : n + 1] != due[n : n + 1])
            self.problems.append(f"{story.route}: side {side} got {received[at : at + 20]!r} at {at}")
        elif clean and received != due:
            self.problems.append(f"{story.route}: side {side} got a short stream that looked complete")
        elif not clean and story.rude is None and story.began > self.disturbed:
            self.problems.append(f"{story.route}: side {side} was cut for no reason")

    async def make_trouble(self, until: float, interval: float) -> None:
        name, seen = self.proxy.origin.getsockname(), 0
        for trouble in cycle(["reloads", "upstream restarts", "reloads", "killed workers"]):
            await asyncio.sleep(interval)
            if time.monotonic() > until:
                break
            self.counts[trouble] += 1
            if trouble == "reloads":
                os.kill(self.proxy.pid, signal.SIGHUP)
                continue
            self.disturbed = float("inf")
            if trouble == "killed workers":
                os.kill(self.proxy.children[-1], signal.SIGKILL)  # the other lives on, to show any leak
            else:
                asyncio.get_running_loop().remove_reader(self.proxy.origin)
                self.proxy.origin.close()
                await asyncio.sleep(0)  # a task must have begun, or it would not close its socket
                for task in self.servers:
                    task.cancel()
                await asyncio.sleep(1)
                self.proxy.origin = socket.create_server(name, backlog=4096)
                self.listen()
            await asyncio.sleep(0.2)
            self.disturbed, before, seen = time.monotonic(), seen, self.metric("connections_total")
            if seen < before:
                self.problems.append("a counter fell")

    def metric(self, name: str) -> int:
        with closing(http.client.HTTPConnection(HOST, self.admin, timeout=10)) as admin:
            admin.request("GET", "/metrics")
            page = admin.getresponse().read().decode()
        return sum(map(int, re.findall(rf"^utf8_gateway_{name}{{.*}} (\d+)$", page, re.M)))

    def descriptors(self) -> list[int]:
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in (self.proxy.pid, *self.proxy.children)]

    async def run(self, seconds: float, concurrency: int) -> None:
        self.listen()
        await asyncio.sleep(3)  # for the workers to start
        idle, until, memory = self.descriptors(), time.monotonic() + seconds, []
        trouble = asyncio.create_task(self.make_trouble(until, min(seconds / 9, 15)))
        clients = asyncio.gather(*(self.client(until) for _ in range(concurrency)))
        for _ in range(10):
            await asyncio.sleep(seconds / 10)
            memory.append([memory_of(pid) // 1024 for pid in (self.proxy.pid, self.proxy.children[0])])
            print(f"{dict(self.counts)}; MiB of supervisor and first worker: {memory[-1]}", flush=True)
        await clients
        await asyncio.sleep(3)
        trouble.cancel()
        print(f"descriptors before {idle}, after {self.descriptors()}")
        if self.descriptors() != idle or self.metric("connections_active"):
            self.problems.append("descriptors or connections were left behind")
        if any(last > 1.1 * middle + 2 for middle, last in zip(memory[4], memory[-1], strict=True)):
            self.problems.append("memory grew in the second half")


async def write_in_pieces(sock: socket.socket, flow: Flow, dice: Random, rude: bool) -> bool:
    """Then half-close, unless `rude`: that stops anywhere. Returns whether the socket took it all."""
    end, at = dice.randint(flow.opening, len(flow.sent)) if rude else len(flow.sent), 0
    try:
        while at < end:
            size = max(dice.choice([1, 2, 3, dice.randint(1, end // 2 + 1)]), flow.opening - at)
            await asyncio.get_running_loop().sock_sendall(sock, flow.sent[at : min(at + size, end)])
            at += size
            await asyncio.sleep(dice.choice([0, 0.001, 0.01, 0.3]) if dice.random() < 0.99 else 3)
        if not rude:
            sock.shutdown(socket.SHUT_WR)
    except OSError:
        return False
    return True


async def read_slowly(sock: socket.socket, received: bytearray, dice: Random) -> bool:
    """Returns whether the stream ended cleanly."""
    try:
        while data := await asyncio.get_running_loop().sock_recv(sock, 1 << 18):
            received += data
            if dice.random() < 0.02:
                await asyncio.sleep(1)
    except ConnectionError:
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--concurrency", type=int, default=1000)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ports, admin = {name: free_port() for name in ROUTES}, free_port()

    def launcher(port: int, upstream: int, folder: Path) -> list[str]:
        ports["http"] = port
        lines = [f"admin = {admin}", "workers = 2"]
        for name, route in ROUTES.items():
            options = {"name": name, "listen": ports[name], "upstream": upstream, "send-proxy": "v1"}
            lines += [
                "[[route]]",
                *(f"{key} = {json.dumps(v)}" for key, v in (options | route.options).items()),
            ]
        (folder / "soak.toml").write_text("\n".join(lines))
        return [sys.executable, "-m", "gateway", "serve", "--config", str(folder / "soak.toml")]

    with started(launcher) as proxy:
        soak = Soak(proxy, ports, admin)
        asyncio.run(soak.run(arguments.seconds, arguments.concurrency))
        soak.problems += re.findall(".*(?:internal error|Traceback).*", proxy.log.read_text())
    print(dict(soak.counts))
    print(
        "\n".join(f"{count} x {problem}" for problem, count in Counter(soak.problems).items())
        or "nothing was lost"
    )
    return bool(soak.problems)


if __name__ == "__main__":
    sys.exit(main())
