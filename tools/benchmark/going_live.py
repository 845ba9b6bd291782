"""What `--observe` and `--capture` cost, beside the same route when it only converts."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import loads, wire
from .loads import Message
from .measure import MB, Load, rates
from .proxies import Launcher, Proxy, all_started, gateway
from .small import CONNECTIONS, ROUND_TRIPS, _messages
from .tables import Table, ratio, whole

BULK_BLOCKS = 40
SYSLOG_BLOCKS = 2
#: A capture is written a moment after its traffic, and that work counts too.
WRITE_DELAY = 0.4

_NAMED = ("--client-charset", "shift_jis")
_SYSLOG_HEADER = b"<14>1 2026-03-04T05:06:07Z till pos - - - "


def _capturing(port: int, upstream: int, folder: Path) -> list[str]:
    return gateway(*_NAMED, "--capture", str(folder / "capture"))(port, upstream, folder)


def _stream(messages: list[Message], wrap: Callable[[bytes], bytes], count: int) -> Load:
    sent = b"".join(wrap(message.sent) for message in messages)
    due = b"".join(wrap(message.arrives) for message in messages)
    return partial(loads.stream, block=sent, expected=due, count=count)


def _loads(messages: list[Message]) -> dict[str, tuple[float, Load]]:
    """Each with the amount of work that it stands for."""
    is_encoded = not messages[0].is_observed
    size = sum(len(message.sent) for message in messages)
    return {
        "Round trips": (
            len(messages),
            partial(loads.round_trips, messages=messages, is_encoded_back=is_encoded),
        ),
        "New connections": (
            CONNECTIONS,
            partial(loads.connections, messages=messages[:CONNECTIONS], is_encoded_back=is_encoded),
        ),
        "Bulk, in MB": (BULK_BLOCKS * size / MB, _stream(messages, bytes, BULK_BLOCKS)),
        "Syslog messages": (
            SYSLOG_BLOCKS * len(messages),
            _stream(messages, lambda text: wire.octet_counted(_SYSLOG_HEADER + text), SYSLOG_BLOCKS),
        ),
    }


def _until_written(load: Load, proxy: Proxy) -> None:
    load(proxy)
    time.sleep(WRITE_DELAY)


def going_live() -> Iterator[Table]:
    messages = _messages(ROUND_TRIPS)
    converted = _loads(messages)
    untouched = _loads([message._replace(is_observed=True) for message in messages])
    launchers: list[Launcher] = [gateway(*_NAMED), gateway(*_NAMED, "--observe"), _capturing]
    rows = []
    with all_started(*launchers) as proxies:
        for name, (work, load) in converted.items():
            each_load = [load, untouched[name][1], partial(_until_written, load)]
            converting, *others = rates(work, list(zip(proxies, each_load, strict=True)))
            cells = [cell for rate in others for cell in (whole(rate), ratio(rate / converting))]
            rows.append([name, whole(converting), *cells])
    headings = ["Going live with Shift_JIS, per CPU-second", "Converting"]
    yield Table([*headings, "Observing", "÷ converting", "Capturing", "÷ converting"], rows)
