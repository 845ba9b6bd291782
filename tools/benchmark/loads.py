"""The loads. Each plays both the clients and the upstream, and checks every byte that comes out."""

import re
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from .proxies import HOST, Proxy

PATIENCE = 30


def verify(correct: bool) -> None:
    if not correct:
        sys.exit("the proxy's output is wrong")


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


def trickle(proxy: Proxy, data: bytes, expected: bytes) -> None:
    """One byte to a packet, paced so that the proxy reads each alone."""
    with dial(proxy) as client, accept(proxy) as upstream, ThreadPoolExecutor() as threads:
        reader = threads.submit(expect, upstream, expected)
        for at in range(len(data)):
            client.send(data[at : at + 1])
            time.sleep(0.0001)
        client.shutdown(socket.SHUT_WR)
        reader.result()


def round_trips(proxy: Proxy, message: bytes, converted: bytes, count: int, width: int = 64) -> None:
    """`width` connections, each with one message under way, which the upstream echoes."""
    with ExitStack() as stack:
        links = [(stack.enter_context(dial(proxy)), stack.enter_context(accept(proxy))) for _ in range(width)]
        for _ in range(count // width):
            for client, _ in links:
                client.send(message)
            for _, upstream in links:
                expect(upstream, converted)
                upstream.send(converted)
            for client, _ in links:
                expect(client, message)


def connections(proxy: Proxy, message: bytes, converted: bytes, count: int, width: int = 16) -> None:
    """Each connection makes one round trip and closes. `width` are open at a time."""
    for _ in range(count // width):
        clients = [dial(proxy) for _ in range(width)]
        for client in clients:
            client.send(message)
        for _ in clients:
            with accept(proxy) as upstream:
                expect(upstream, converted)
                upstream.send(converted)
        for client in clients:
            with client:
                expect(client, message)
                verify(client.recv(1) == b"")


def idle_memory(proxy: Proxy, message: bytes, converted: bytes, count: int = 4000) -> float:
    """KiB of resident memory for each open connection that has carried one message."""
    stream(proxy, message, converted, 1)
    before = proxy.memory()
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(dial(proxy)).send(message)
            expect(stack.enter_context(accept(proxy)), converted)
        return (proxy.memory() - before) / count


def pages(proxy: Proxy, page: bytes, converted: bytes, count: int, width: int = 16) -> None:
    """Requests over `width` keep-alive connections, to an upstream that answers each with `page`."""
    request = b"GET /page HTTP/1.1\r\nHost: site.test\r\nUser-Agent: benchmark\r\nAccept: */*\r\n\r\n"
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=windows-1251\r\nContent-Length: %d\r\n\r\n"
    response, received, left = head % len(page) + page, dict[socket.socket, bytes](), count

    def on_connection(_: socket.socket) -> None:
        selector.register(stack.enter_context(accept(proxy)), selectors.EVENT_READ, on_request)

    def on_request(upstream: socket.socket) -> None:
        if upstream.recv(1 << 16):
            upstream.sendall(response)
        else:
            selector.unregister(upstream)

    def on_response(client: socket.socket) -> None:
        nonlocal left
        received[client] += client.recv(1 << 17)
        if (body := _body(received[client])) is not None:
            verify(body == converted)
            received[client], left = b"", left - 1
            if left >= width:
                client.send(request)

    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        selector.register(proxy.origin, selectors.EVENT_READ, on_connection)
        for _ in range(width):
            client = stack.enter_context(dial(proxy))
            selector.register(client, selectors.EVENT_READ, on_response)
            received[client] = b""
            client.send(request)
        while left:
            ready = selector.select(PATIENCE)
            verify(bool(ready))
            for key, _ in ready:
                handler: Callable[[object], None] = key.data
                handler(key.fileobj)


def _body(response: bytes) -> bytes | None:
    """None until the response is complete."""
    head, _, rest = response.partition(b"\r\n\r\n")
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        return rest if len(rest) == int(length[1]) else None
    if not rest.endswith(b"\r\n0\r\n\r\n"):
        return None
    body = b""
    while size := int(rest.partition(b"\r\n")[0], 16):
        rest = rest.partition(b"\r\n")[2]
        body, rest = body + rest[:size], rest[size + 2 :]
    return body
