"""The admin server, one request to a connection.

Probes and metrics are open to all. The status page and its JSON list the senders' addresses, so they are
only for the networks in `--admin-allow`.
"""

import asyncio
import ipaddress
import json
import socket
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple, Protocol
from urllib.parse import parse_qsl, urlsplit

from ..config.settings import Settings
from ..config.values import Network
from ..net.sockets import finish_on_close, host_of
from . import status_page
from .status import Json

MAX_HEAD = 1 << 14
TIMEOUT = 5
#: Past this many, the oldest is dropped, so that silent clients cannot make a probe fail.
MAX_CLIENTS = 16


class Subject(Protocol):
    """What the admin server reports on."""

    settings: Settings

    def is_ready(self) -> bool: ...
    def metrics(self) -> str: ...
    async def status(self, wanted: str) -> Json: ...


class _Request(NamedTuple):
    #: It is empty if the request is not HTTP.
    method: str
    target: str
    #: The values of its Host fields.
    hosts: list[str]
    #: The client's IP address, or None on a Unix socket.
    client: str | None


class _Answer(NamedTuple):
    status: HTTPStatus
    body: str
    media_type: str = "text/plain; charset=utf-8"


class Admin:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._servers: list[asyncio.Server] = []
        self._clients: list[asyncio.StreamWriter] = []

    async def start(self, sockets: list[socket.socket]) -> None:
        for sock in sockets:
            finish_on_close(sock)
            self._servers.append(await asyncio.start_server(self._serve, sock=sock.dup(), limit=MAX_HEAD))

    def close(self) -> None:
        for server in self._servers:
            server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.append(writer)
        for oldest in self._clients[:-MAX_CLIENTS]:
            oldest.transport.abort()
        try:
            # Cancellation comes only at exit, where some Python versions would log it as an error.
            with suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
                async with asyncio.timeout(TIMEOUT):
                    request = await _read_request(reader, writer.get_extra_info("peername"))
                    writer.write(_response(await self._answer(request), request.method != "HEAD"))
                    writer.close()
                    await writer.wait_closed()
        finally:
            writer.transport.abort()
            self._clients.remove(writer)

    async def _answer(self, request: _Request) -> _Answer:
        path, _, query = request.target.partition("?")
        if not request.method:
            return _Answer(HTTPStatus.BAD_REQUEST, "not an HTTP request\n")
        if request.method not in ("GET", "HEAD"):
            return _Answer(HTTPStatus.METHOD_NOT_ALLOWED, "use GET\n")
        if path == "/healthz" or (path == "/readyz" and self._subject.is_ready()):
            return _Answer(HTTPStatus.OK, "ok\n")
        if path == "/readyz":
            return _Answer(HTTPStatus.SERVICE_UNAVAILABLE, "starting or draining\n")
        if path == "/metrics":
            return _Answer(HTTPStatus.OK, self._subject.metrics(), "text/plain; version=0.0.4; charset=utf-8")
        if path in ("/", "/status"):
            return await self._answer_with_status(request, path, dict(parse_qsl(query)))
        return _Answer(HTTPStatus.NOT_FOUND, "try /, /status, /healthz, /readyz or /metrics\n")

    async def _answer_with_status(self, request: _Request, path: str, query: dict[str, str]) -> _Answer:
        settings = self._subject.settings
        if not _is_allowed(request.client, settings.admin_allow):
            return _Answer(HTTPStatus.FORBIDDEN, f"{request.client} is not in --admin-allow\n")
        if not all(map(_is_address_or_localhost, request.hosts)):
            return _Answer(HTTPStatus.FORBIDDEN, "ask for this page by IP address, or as localhost\n")
        status = await self._subject.status(query.get("filter", ""))
        if path == "/status":
            return _Answer(HTTPStatus.OK, json.dumps(status) + "\n", "application/json")
        page = status_page.render(status, settings, query.get("filter", ""), query.get("route"))
        return _Answer(HTTPStatus.OK, page, "text/html; charset=utf-8")


async def _read_request(reader: asyncio.StreamReader, peer: object) -> _Request:
    words = (await reader.readuntil(b"\n")).decode("latin-1").split()
    hosts = []
    size = 0
    while line := (await reader.readuntil(b"\n")).decode("latin-1").strip():
        size += len(line)
        if size > MAX_HEAD:
            raise asyncio.LimitOverrunError("the head is too large", size)
        name, _, value = line.partition(":")
        if name.strip().lower() == "host":
            hosts.append(value.strip())
    if peer is None:
        raise ConnectionError("the client has gone")
    client = host_of(peer) if isinstance(peer, tuple) else None
    method, target, _ = words if len(words) == 3 else ("", "", "")
    return _Request(method, target, hosts, client)


def _response(answer: _Answer, with_body: bool) -> bytes:
    body = answer.body.encode(errors="replace")
    head = (
        f"HTTP/1.1 {answer.status.value} {answer.status.phrase}\r\n"
        f"Content-Type: {answer.media_type}\r\n"
        f"Content-Length: {len(body)}\r\n"
        f"Content-Security-Policy: {status_page.SECURITY_POLICY}\r\n"
        "X-Content-Type-Options: nosniff\r\n"
        "Cache-Control: no-store\r\n"
        "Allow: GET, HEAD\r\n"
        "Connection: close\r\n\r\n"
    ).encode()
    return head + body if with_body else head


def _is_allowed(client: str | None, networks: Sequence[Network] | None) -> bool:
    # On a Unix socket, the file's permissions say who is trusted.
    if client is None:
        return True
    address = ipaddress.ip_address(client)
    if networks is None:
        return address.is_loopback
    return any(address in network for network in networks)


def _is_address_or_localhost(host: str) -> bool:
    """Any site can point a name of its own at this server, and its scripts could then read the page."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name != "localhost":
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
