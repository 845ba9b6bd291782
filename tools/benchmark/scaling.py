"""Whether time is linear and memory flat on input that is hard for a stream, and how workers share work."""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.stream.options import DecodeOptions
from gateway.stream.readers import to_utf8
from gateway.stream.stage import drain
from gateway.telemetry.stats import Stats

from . import loads, texts
from .loads import Message
from .measure import MB
from .proxies import Proxy, cpu_of, gateway, started
from .tables import Table

_NAMED = ("--client-charset", "shift_jis")


class Case(NamedTuple):
    name: str
    options: tuple[str, ...]
    size: str
    #: Puts so many times the size through a proxy.
    load: Callable[[Proxy, int], None]


def _japanese(size: int) -> tuple[bytes, bytes]:
    """As it is sent, and as it must arrive."""
    [text] = texts.pieces("ja", "cp932", size, 1)
    return text.encode("cp932"), text.encode()


def _endless_line(proxy: Proxy, times: int) -> None:
    loads.stream(proxy, *_japanese(MB // 10), count=100 * times)


def _one_byte_packets(proxy: Proxy, times: int) -> None:
    loads.trickle(proxy, *_japanese(1000 * times))


def _all_invalid(proxy: Proxy, times: int) -> None:
    garbage = bytes(random.Random(1).choices(b"\xa0\xfd\xfe\xff", k=MB // 10))
    loads.stream(proxy, garbage, "\ufffd".encode() * len(garbage), 2 * times)


def _random_bytes(proxy: Proxy, times: int) -> None:
    """Noise has no right reading, so the proxy must give what the same code gives in one call."""
    noise = b"text" + random.Random(1).randbytes(5000 * times)
    loads.stream(proxy, noise, drain(to_utf8(DecodeOptions(), Stats()), noise), 1)


CASES = [
    Case("A line with no end, named", _NAMED, "10 MB", _endless_line),
    Case("A line with no end, detected", (), "10 MB", _endless_line),
    Case("One-byte packets, named", _NAMED, "1 kB", _one_byte_packets),
    Case("One-byte packets, detected", (), "1 kB", _one_byte_packets),
    Case("All invalid, named", _NAMED, "0.2 MB", _all_invalid),
    Case("Random bytes, detected", ("--sender-memory", "off"), "5 kB", _random_bytes),
]


def scaling() -> Iterator[Table]:
    rows = []
    for case in CASES:
        costs = []
        growths = []
        for times in (1, 10):
            with started(gateway("--protocol", "text", *case.options)) as proxy:
                loads.stream(proxy, *_japanese(4000), count=1)
                cpu = proxy.cpu()
                peak = proxy.memory("VmHWM")
                case.load(proxy, times)
                costs.append(f"{proxy.cpu() - cpu:.2f}")
                growths.append(f"{(proxy.memory('VmHWM') - peak) / 1024:.1f}")
        rows.append([case.name, case.size, *costs, *growths])
    tenfold = "At ten times the size"
    yield Table(["Hard input", "Size", "CPU-seconds", tenfold, "Peak memory grew, MiB", tenfold], rows)


def workers() -> Iterator[Table]:
    message = Message(b"\xd6\xd0\n", "中\n".encode())
    with started(gateway("--client-charset", "gbk", "--workers", "2")) as proxy:
        loads.connections(proxy, [message] * 1600, is_encoded_back=True)
        before = {pid: cpu_of(pid) for pid in proxy.children}
        loads.connections(proxy, [message] * 8000, is_encoded_back=True)
        costs = [cpu_of(pid) - cpu for pid, cpu in before.items()]
    rows = [[f"Worker {number}", f"{cost / sum(costs):.0%}"] for number, cost in enumerate(costs, 1)]
    yield Table(["`--workers 2`, 8,000 connections", "Share of the CPU time"], rows)
