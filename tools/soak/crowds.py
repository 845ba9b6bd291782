"""Two crowds that come again and again while the rest goes on: noise, and messages that never end.

The probes must answer meanwhile, `--memory-limit` must hold, and the memory must return afterwards.
"""

import asyncio
import codecs
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial
from random import Random
from typing import NamedTuple

from ..benchmark.proxies import HOST
from .soak import PATIENCE, Options, Soak

#: MiB for each worker. The unfinished messages come to twice as much.
MEMORY_LIMIT = 64
NOISY_CLIENTS = 200
NOISE_SIZE = 1500
UNFINISHED_MESSAGES = 1000
MESSAGE_SIZE = 260_000
#: For so many seconds a message stays unfinished.
_LINGER = 5
#: MiB by which a worker's size may move with the other traffic.
_SLACK = 12
#: The seconds that an orchestrator's probe may be expected to wait.
_PROBE_TIMEOUT = 3


class Memory(NamedTuple):
    """MiB of the first worker, around one crowd."""

    before: int
    peak: int
    after: int


class Crowds:
    def __init__(self) -> None:
        self._sinks = {name: socket.create_server((HOST, 0), backlog=4096) for name in ("noise", "hoard")}
        self.memory: list[Memory] = []
        self.slowest_probe = 0.0

    @property
    def routes(self) -> dict[str, Options]:
        """Under `--protocol text` noise is not refused, and each line of it needs a verdict."""
        return {
            "noise": {"upstream": self._sinks["noise"].getsockname()[1], "protocol": "text"},
            "hoard": {"upstream": self._sinks["hoard"].getsockname()[1], "protocol": "syslog"},
        }

    async def run(self, soak: Soak) -> None:
        self._soak = soak
        servers = [
            await asyncio.start_server(partial(self._drain, name), sock=sock, backlog=4096)
            for name, sock in self._sinks.items()
        ]
        rest = min(soak.seconds / 6, 45)
        while soak.time_left > 2 * rest:
            await asyncio.sleep(rest)
            await self._watch("noise", NOISY_CLIENTS, self._make_noise)
            limits_before = await soak.metric("errors_total", 'route="hoard",reason="limit"')
            self.memory.append(await self._watch("hoard", UNFINISHED_MESSAGES, self._hoard))
            if await soak.metric("errors_total", 'route="hoard",reason="limit"') == limits_before:
                soak.problems.append("no unfinished message was cut at the memory limit")
        for server in servers:
            server.close()

    async def _watch(self, name: str, count: int, client: Callable[[int], Awaitable[None]]) -> Memory:
        soak = self._soak
        soak.counts[f"{name} crowds"] += 1
        before = soak.memory()
        peak = before
        crowd = asyncio.create_task(self._come_and_go(name, count, client))
        while not crowd.done():
            asked = time.monotonic()
            await soak.ask_admin("/healthz")
            self.slowest_probe = max(self.slowest_probe, time.monotonic() - asked)
            peak = max(peak, soak.memory())
            await asyncio.sleep(0.1)
        await crowd
        memory = Memory(before, peak, soak.memory())
        if memory.peak > before + 1.1 * MEMORY_LIMIT + _SLACK:
            soak.problems.append(f"{name}: memory passed its limit: {memory}")
        # The first noise fills the model's caches, which are bounded and are kept.
        is_warming_up = name == "noise" and soak.counts["noise crowds"] == 1
        if memory.after > before + _SLACK and not is_warming_up:
            soak.problems.append(f"{name}: memory did not return: {memory}")
        if self.slowest_probe > _PROBE_TIMEOUT:
            soak.problems.append(f"a probe waited for more than {_PROBE_TIMEOUT} s")
        return memory

    async def _come_and_go(self, name: str, count: int, client: Callable[[int], Awaitable[None]]) -> None:
        """The gateway may still be working on what the crowd sent, so the watch lasts a little longer."""
        await asyncio.gather(*(self._patiently(name, client(number)) for number in range(count)))
        await asyncio.sleep(_LINGER)

    async def _patiently(self, name: str, client: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(client, PATIENCE)
        except TimeoutError:
            self._soak.problems.append(f"{name}: a client hung")
        except ConnectionError:
            pass  # It was cut at the limit, or its worker was killed.

    async def _make_noise(self, number: int) -> None:
        reader, writer = await asyncio.open_connection(HOST, self._soak.ports["noise"])
        with closing(writer):
            writer.write(Random(number).randbytes(NOISE_SIZE))
            writer.write_eof()
            await reader.read()

    async def _hoard(self, _: int) -> None:
        reader, writer = await asyncio.open_connection(HOST, self._soak.ports["hoard"])
        with closing(writer):
            writer.write(b"%d <14>" % (2 * MESSAGE_SIZE) + b"\xd6\xd0" * (MESSAGE_SIZE // 2))
            await writer.drain()
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.read(), _LINGER)
            writer.transport.abort()

    async def _drain(self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The crowds' upstream. Even noise must arrive as UTF-8."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        with closing(writer), suppress(ConnectionError):
            try:
                while data := await reader.read(1 << 16):
                    decoder.decode(data)
                    if name == "hoard":
                        self._soak.problems.append("a part of an unfinished message was delivered")
            except UnicodeDecodeError:
                self._soak.problems.append(f"{name}: the output is not UTF-8")
