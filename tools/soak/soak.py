"""What the parts of the soak share: the gateway under test, the counts, and the list of problems."""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..benchmark.proxies import HOST, Proxy, memory_of

#: What takes longer than this many seconds has hung.
PATIENCE = 90
_EXPLAINED_PROBLEMS = 10

#: A route's keys in the config file.
Options = dict[str, str | float | list[str]]


class Soak:
    def __init__(self, proxy: Proxy, ports: dict[str, int], admin: int, seconds: float) -> None:
        self.proxy = proxy
        #: By the name of the route.
        self.ports = ports
        self._admin = admin
        self.seconds = seconds
        self._until = time.monotonic() + seconds
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        #: When a fault that may cut any connection last ended.
        self._disturbed = 0.0
        #: When each worker was killed.
        self.kills: list[float] = []

    @property
    def time_left(self) -> float:
        return max(self._until - time.monotonic(), 0)

    @contextmanager
    def disturbance(self) -> Iterator[None]:
        self._disturbed = math.inf
        yield
        self._disturbed = time.monotonic()

    def was_disturbed_since(self, began: float) -> bool:
        return began <= self._disturbed

    def logged_about(self, address: str) -> list[str]:
        """The log is long, so it is searched for the first few problems alone."""
        if len(self.problems) > _EXPLAINED_PROBLEMS:
            return []
        peer = re.compile(rf"{re.escape(address)}\b")
        return [line for line in self.proxy.log.read_text().splitlines() if peer.search(line)]

    def memory(self) -> int:
        """MiB of the first worker. It is never killed, so it shows any leak."""
        return memory_of(self.proxy.children[0]) // 1024

    async def ask_admin(self, path: str) -> str:
        async with asyncio.timeout(PATIENCE):
            reader, writer = await asyncio.open_connection(HOST, self._admin)
            writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            response = (await reader.read()).decode()
            writer.close()
        if response.split()[1:2] != ["200"]:
            self.problems.append(f"{path} did not answer 200")
        return response

    async def metric(self, name: str, labels: str = "") -> int:
        """The sum of the series whose labels contain `labels`."""
        series = rf"(?m)^utf8_gateway_{name}(?=.*{re.escape(labels)})(?:{{.*}})? (\d+)$"
        return sum(map(int, re.findall(series, await self.ask_admin("/metrics"))))
