"""A soak on loopback: every protocol at once, with two crowds, while the upstream restarts, the gateway
reloads, workers are killed, and log collectors fail over or are all down.

    python3 -m tools.soak                    # ten minutes
    python3 -m tools.soak --seconds 90 --concurrency 300

Nothing may arrive wrong, hang or vanish. Counters must not fall, and descriptors and memory must stay flat.
It prints a Markdown table, and exits with 1 if there was a problem. It needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

from ..benchmark.proxies import GATEWAY, HOST, Proxy, free_port, raise_descriptor_limit, started
from ..benchmark.tables import Table, whole
from . import connections, crawlers
from .connections import Connections
from .crawlers import Crawlers
from .crowds import MEMORY_LIMIT, Crowds
from .datagrams import Datagrams
from .outages import Outages, waiting_crowd
from .soak import Options, Soak
from .trouble import make_trouble

#: The seconds in which the workers have started, or have closed what was left.
SETTLING = 4


class Run:
    def __init__(self, seconds: float, concurrency: int) -> None:
        self._seconds = seconds
        self._concurrency = concurrency
        self._datagrams = Datagrams()
        self._crowds = Crowds()
        self._outages = Outages()
        self._ports: dict[str, int] = {}
        self._admin = free_port()

    def command(self, port: int, upstream: int, folder: Path) -> list[str]:
        """Writes the gateway's config file. The last route gets the port that the launcher waits for."""
        to_the_players: Options = {"upstream": upstream, "send-proxy": "v1"}
        routes = {name: to_the_players | route.options for name, route in connections.ROUTES.items()}
        routes |= self._datagrams.routes | self._outages.routes | self._crowds.routes | crawlers.ROUTES
        lines = [f"admin = {self._admin}", "workers = 2", f"memory-limit = {MEMORY_LIMIT}"]
        for name, options in routes.items():
            self._ports[name] = port if name == list(routes)[-1] else free_port()
            scheme = "udp://" if name in self._datagrams.routes else ""
            keys = {"name": name, "listen": f"{scheme}{HOST}:{self._ports[name]}", **options}
            lines += ["[[route]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        (folder / "soak.toml").write_text("\n".join(lines))
        return [*GATEWAY, "serve", "--config", str(folder / "soak.toml")]

    async def against(self, proxy: Proxy) -> tuple[Table, list[str]]:
        await asyncio.sleep(SETTLING)
        idle = _descriptors(proxy)
        soak = Soak(proxy, self._ports, self._admin, self._seconds)
        players = Connections(soak, self._concurrency)
        await asyncio.gather(
            players.run(),
            Crawlers(soak).run(self._concurrency // 20 + 1),
            self._datagrams.run(soak),
            self._outages.run(soak),
            self._crowds.run(soak),
            make_trouble(soak, players),
            _show_progress(soak),
        )
        await asyncio.sleep(SETTLING)

        # Each process may have dialled the datagrams' TCP collector since, and keeps that connection.
        left_behind = sum(
            max(now - before - 1, 0) for before, now in zip(idle, _descriptors(proxy), strict=True)
        )
        if left_behind or await soak.metric("connections_active") or await soak.metric("buffered_bytes"):
            soak.problems.append("descriptors, connections or buffers were left behind")
        at_rest = [memory.before for memory in self._crowds.memory]
        if at_rest and at_rest[-1] > 1.1 * at_rest[len(at_rest) // 2] + 2:
            soak.problems.append(f"memory grew in the second half: {at_rest}")
        soak.problems += re.findall(".*(?:internal error|Traceback).*", proxy.log.read_text())
        return self._table(soak, players.longest, left_behind), soak.problems

    def _table(self, soak: Soak, longest_connection: float, left_behind: int) -> Table:
        def counts(*names: str) -> str:
            return ", ".join(whole(soak.counts[name]) for name in names)

        memory = self._crowds.memory
        around_crowd = "MiB of the first worker before, during and after the {} crowd"
        rows = {
            "Seconds, and connections at a time": f"{whole(self._seconds)}, {whole(self._concurrency)}",
            "Connections": counts("connections"),
            "The slowest of them, in seconds": whole(longest_connection),
            "GB checked": f"{soak.counts['bytes'] / 1e9:.1f}",
            "Reloads, upstream restarts, killed workers": counts(
                "reloads", "upstream restarts", "killed workers"
            ),
            "Directions that arrived whole": counts("whole"),
            "Directions that were cut, and ended in a reset or a 502": counts("cut"),
            "Directions that were not text, and were refused": counts("refused"),
            "Pages through the forward proxy": counts("pages"),
            "Datagrams sent": counts("datagrams"),
            "Datagrams that did not arrive": counts("missing datagrams"),
            "The slowest datagram, in ms": whole(1000 * self._datagrams.longest_wait),
            "Outages of one collector, and of both": counts("failovers", "outages"),
            "One-way records sent": counts("records"),
            "Of those, counted as lost, and gone with a killed worker": counts(
                "counted records", "killed records"
            ),
            "The slowest one-way record, in seconds": whole(self._outages.longest_wait),
            "Crowds of noise, and of unfinished messages": counts("noise crowds", "hoard crowds"),
            "The slowest `/healthz` during a crowd, in ms": whole(1000 * self._crowds.slowest_probe),
            around_crowd.format("first"): ", ".join(map(str, memory[0])),
            around_crowd.format("last"): ", ".join(map(str, memory[-1])),
            "MiB before each crowd": ", ".join(str(each.before) for each in memory),
            "Descriptors left behind": whole(left_behind),
            "Problems": whole(len(soak.problems)),
        }
        return Table(["Soak", ""], [list(row) for row in rows.items()])


def _descriptors(proxy: Proxy) -> list[int]:
    return [len(os.listdir(f"/proc/{pid}/fd")) for pid in (proxy.pid, *proxy.children)]


async def _show_progress(soak: Soak) -> None:
    while soak.time_left:
        await asyncio.sleep(min(soak.seconds / 10, soak.time_left))
        progress = f"{soak.counts['connections']:,} connections, {len(soak.problems)} problems"
        print(f"{soak.time_left:.0f} s left: {progress}, first worker {soak.memory()} MiB", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=600, help="30 at least (default: 600)")
    parser.add_argument("--concurrency", type=int, default=1000, help="connections at a time (default: 1000)")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="also replace the table in this page")
    arguments = parser.parse_args()
    if arguments.seconds < 30:
        parser.error("--seconds must be 30 or more, or there is no time for every fault")
    raise_descriptor_limit()

    run = Run(arguments.seconds, arguments.concurrency)
    with started(run.command) as proxy:
        table, problems = asyncio.run(run.against(proxy))
    rows, more_problems = asyncio.run(waiting_crowd())
    table.rows[-1:] = [*rows, ["Problems", whole(len(problems + more_problems))]]
    problems += more_problems
    print(table)
    if arguments.write:
        table.write_into(arguments.write)
    for problem, count in Counter(problems).items():
        print(f"{count} x {problem}")
    if not problems:
        print("nothing was lost")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
