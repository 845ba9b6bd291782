"""Small packets: round trips, new connections, and the memory of a connection that is idle."""

from collections.abc import Iterator
from functools import partial

from . import loads, texts
from .loads import Message
from .measure import ROUNDS, Load, rates
from .proxies import Proxy, all_started, gateway, haproxy, node, started
from .tables import Table, ratio, whole

ROUND_TRIPS = 6400
#: Node's compiler takes some 2,500 connections to warm up, so the first round must have more than that.
CONNECTIONS = 3200
IDLE_CONNECTIONS = 2000
PAUSED_SENDERS = 200

_NAMED = ("--client-charset", "shift_jis")
_GATEWAYS = {
    "named": gateway(*_NAMED),
    "named, `--protocol text`": gateway(*_NAMED, "--protocol", "text"),
    "detected": gateway(),
    "detected, `--protocol text`": gateway("--protocol", "text"),
}


def _messages(count: int) -> list[Message]:
    """Lines of 100 bytes. A third of each at least is Japanese, so that its charset can be told."""
    pieces = texts.pieces("ja", "cp932", 99, 2 * count)
    lines = [f"{piece}\n" for piece in pieces if len(piece) <= 82]
    return [Message(line.encode("cp932"), line.encode()) for line in lines[:count]]


def _in_rounds(load: Load, messages: list[Message], count: int, is_encoded_back: bool) -> Load:
    """Each round takes the next `count` messages, and begins again with the first when they run out."""
    supply = messages * (ROUNDS * count // len(messages) + 1)
    batches = (supply[start : start + count] for start in range(0, len(supply), count))

    def one_round(proxy: Proxy) -> None:
        partial(load, messages=next(batches), is_encoded_back=is_encoded_back)(proxy)

    return one_round


def small() -> Iterator[Table]:
    messages = _messages(ROUND_TRIPS)
    untouched = [Message(message.sent, message.sent) for message in messages]
    launchers = [*_GATEWAYS.values(), node("shift_jis"), haproxy]
    supplies = [messages] * (len(launchers) - 1) + [untouched]
    # Under detection the way back stays UTF-8.
    encodes_back = [name.startswith("named") for name in _GATEWAYS] + [True, True]

    columns = []
    with all_started(*launchers) as proxies:
        for load, count in ((loads.connections, CONNECTIONS), (loads.round_trips, ROUND_TRIPS)):
            contenders = [
                (proxy, _in_rounds(load, supply, count, is_encoded_back))
                for proxy, supply, is_encoded_back in zip(proxies, supplies, encodes_back, strict=True)
            ]
            measured = rates(count, contenders)
            *_, node_rate, _ = measured
            columns.append([[whole(rate), ratio(rate / node_rate)] for rate in measured])

    rows = []
    names = [*(f"Gateway, {name}" for name in _GATEWAYS), "Node", "HAProxy"]
    for name, launcher, supply, connections, round_trips in zip(
        names, launchers, supplies, *columns, strict=True
    ):
        with started(launcher) as proxy:
            memory = loads.idle_memory(proxy, supply[:IDLE_CONNECTIONS])
        rows.append([name, *round_trips, *connections, f"{memory:.1f}"])
    headings = ["100 bytes of Shift_JIS, per CPU-second", "Round trips", "÷ Node"]
    yield Table([*headings, "New connections", "÷ Node", "KiB for an idle connection"], rows)


def paused() -> Iterator[Table]:
    """Tills that each send a record, and are then silent for longer than the hold."""
    messages = _messages(ROUND_TRIPS)
    load = partial(loads.round_trips, messages=messages, width=PAUSED_SENDERS, pause=0.3)
    with all_started(gateway(*_NAMED), gateway(), node("shift_jis")) as proxies:
        each_load = [partial(load, is_encoded_back=is_encoded) for is_encoded in (True, False, True)]
        measured = rates(ROUND_TRIPS, list(zip(proxies, each_load, strict=True)))
    names = ("Gateway, named", "Gateway, detected", "Node")
    rows = [
        [name, whole(rate), ratio(rate / measured[-1])] for name, rate in zip(names, measured, strict=True)
    ]
    yield Table(
        ["Senders that pause after each of 32 messages", "Round trips per CPU-second", "÷ Node"], rows
    )
