"""The loads. Each plays both the clients and the upstream, and checks or returns all the output."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from .measure import verify
from .proxies import HOST, Proxy, datagram_socket

PATIENCE = 30


class Message(NamedTuple):
    sent: bytes
    #: What the upstream must get.
    due: bytes
    #: The route only observes, so the upstream gets `sent`. It still answers with `due`.
    is_observed: bool = False

    @property
    def arrives(self) -> bytes:
        return self.sent if self.is_observed else self.due


def dial(proxy: Proxy) -> socket.socket:
    sock = socket.create_connection((HOST, proxy.port), PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def accept(proxy: Proxy) -> socket.socket:
    sock = proxy.origin.accept()[0]
    sock.settimeout(PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def expect(sock: socket.socket, expected: bytes) -> None:
    at = 0
    while at < len(expected):
        data = sock.recv(min(len(expected) - at, 1 << 20))
        verify(bool(data) and expected.startswith(data, at))
        at += len(data)


def stream(proxy: Proxy, block: bytes, expected: bytes, count: int) -> None:
    """One connection that carries `block` so many times."""

    def send() -> None:
        for _ in range(count):
            client.sendall(block)
        client.shutdown(socket.SHUT_WR)

    with dial(proxy) as client:
        threading.Thread(target=send, daemon=True).start()
        with accept(proxy) as upstream:
            for _ in range(count):
                expect(upstream, expected)
            verify(upstream.recv(1) == b"")


def carry(proxy: Proxy, data: bytes) -> bytes:
    """What the upstream gets from one connection that carries `data`."""

    def send() -> None:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)

    with dial(proxy) as client:
        threading.Thread(target=send, daemon=True).start()
        with accept(proxy) as upstream:
            return b"".join(iter(lambda: upstream.recv(1 << 20), b""))


def trickle(proxy: Proxy, data: bytes, expected: bytes) -> None:
    """One byte to a packet, paced so that the proxy reads each alone."""
    with dial(proxy) as client, accept(proxy) as upstream, ThreadPoolExecutor() as threads:
        reader = threads.submit(expect, upstream, expected)
        for at in range(len(data)):
            client.send(data[at : at + 1])
            time.sleep(0.0001)
        client.shutdown(socket.SHUT_WR)
        reader.result()


def round_trips(
    proxy: Proxy, messages: list[Message], is_encoded_back: bool, width: int = 64, pause: float = 0.0
) -> None:
    """`width` connections, each with one message under way, which the upstream echoes."""
    with ExitStack() as stack:
        links = [(stack.enter_context(dial(proxy)), stack.enter_context(accept(proxy))) for _ in range(width)]
        for start in range(0, len(messages), width):
            batch = list(zip(links, messages[start : start + width], strict=False))
            for (client, _), message in batch:
                client.sendall(message.sent)
            for (_, upstream), message in batch:
                expect(upstream, message.arrives)
                upstream.sendall(message.due)
            for (client, _), message in batch:
                expect(client, message.sent if is_encoded_back else message.due)
            if pause:
                time.sleep(pause)


def connections(proxy: Proxy, messages: list[Message], is_encoded_back: bool, width: int = 16) -> None:
    """Each message has a connection of its own, which makes one round trip and closes."""
    for start in range(0, len(messages), width):
        batch = messages[start : start + width]
        clients = [dial(proxy) for _ in batch]
        for client, message in zip(clients, batch, strict=True):
            client.sendall(message.sent)
        # The proxy may dial in another order, so the upstream takes any message that is still due.
        due = list(batch)
        for _ in batch:
            with accept(proxy) as upstream, upstream.makefile("rb") as reader:
                line = reader.readline()
                found = [message for message in due if message.arrives == line]
                verify(bool(found))
                due.remove(found[0])
                upstream.sendall(found[0].due)
        for client, message in zip(clients, batch, strict=True):
            with client:
                expect(client, message.sent if is_encoded_back else message.due)
                verify(client.recv(1) == b"")


def idle_memory(proxy: Proxy, messages: list[Message]) -> float:
    """KiB of resident memory for each open connection that has carried one message."""
    stream(proxy, messages[0].sent, messages[0].due, count=1)
    before = proxy.memory()
    with ExitStack() as stack:
        for message in messages:
            stack.enter_context(dial(proxy)).sendall(message.sent)
            expect(stack.enter_context(accept(proxy)), message.due)
        return (proxy.memory() - before) / len(messages)


def datagrams(proxy: Proxy, records: list[bytes], width: int = 32) -> list[bytes]:
    """What the upstream gets. Only `width` are under way at a time, so that the kernel drops none."""
    received = []
    with datagram_socket() as client:
        client.connect((HOST, proxy.port))
        for start in range(0, len(records), width):
            batch = records[start : start + width]
            for record in batch:
                client.send(record)
            received += [proxy.origin.recv(1 << 16) for _ in batch]
    return received
