"""The admin server, one request to a connection.

Probes and metrics are open to all. The status page and its JSON list the senders' addresses, so they are
only for the networks in `--admin-allow`.
"""

import asyncio
import ipaddress
import json
import socket
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple, Protocol
from urllib.parse import parse_qsl, urlsplit

from ..config.settings import Settings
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


class _Answer(NamedTuple):
    status: HTTPStatus
    body: str
    media_type: str = "text/plain; charset=utf-8"


class Admin:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._clients: list[asyncio.StreamWriter] = []

    async def start(self, sock: socket.socket) -> asyncio.Server:
        finish_on_close(sock)
        return await asyncio.start_server(self._serve, sock=sock.dup(), limit=MAX_HEAD)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.append(writer)
        for oldest in self._clients[:-MAX_CLIENTS]:
            oldest.transport.abort()
        try:
            # Cancellation comes only at exit, where some Python versions would log it as an error.
            with suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
                async with asyncio.timeout(TIMEOUT):
                    method, target, hosts = await _read_request(reader)
                    refusal = self._refusal(writer.get_extra_info("peername"), hosts)
                    writer.write(_response(await self._answer(method, target, refusal), method != "HEAD"))
                    writer.close()
                    await writer.wait_closed()
        finally:
            writer.transport.abort()
            self._clients.remove(writer)

    def _refusal(self, peer: object, hosts: list[str]) -> str | None:
        """Why this client may not see the status. On a Unix socket, the file's permissions say who may."""
        if peer is None:
            raise ConnectionError("the client has gone")
        if isinstance(peer, tuple):
            client = ipaddress.ip_address(host_of(peer))
            networks = self._subject.settings.admin_allow
            if not (any(client in each for each in networks) if networks else client.is_loopback):
                return f"{client} is not in --admin-allow\n"
        if not all(map(_is_address_or_localhost, hosts)):
            return "ask for this page by IP address, or as localhost\n"
        return None

    async def _answer(self, method: str, target: str, refusal: str | None) -> _Answer:
        path, _, query = target.partition("?")
        if not method:
            return _Answer(HTTPStatus.BAD_REQUEST, "not an HTTP request\n")
        if method not in ("GET", "HEAD"):
            return _Answer(HTTPStatus.METHOD_NOT_ALLOWED, "use GET\n")
        if path == "/healthz" or (path == "/readyz" and self._subject.is_ready()):
            return _Answer(HTTPStatus.OK, "ok\n")
        if path == "/readyz":
            return _Answer(HTTPStatus.SERVICE_UNAVAILABLE, "starting or draining\n")
        if path == "/metrics":
            return _Answer(HTTPStatus.OK, self._subject.metrics(), "text/plain; version=0.0.4; charset=utf-8")
        if path not in ("/", "/status"):
            return _Answer(HTTPStatus.NOT_FOUND, "try /, /status, /healthz, /readyz or /metrics\n")
        if refusal:
            return _Answer(HTTPStatus.FORBIDDEN, refusal)
        fields = dict(parse_qsl(query))
        wanted = fields.get("filter", "")
        status = await self._subject.status(wanted)
        if path == "/status":
            return _Answer(HTTPStatus.OK, json.dumps(status) + "\n", "application/json")
        page = status_page.render(status, self._subject.settings, wanted, fields.get("route"))
        return _Answer(HTTPStatus.OK, page, "text/html; charset=utf-8")


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, str, list[str]]:
    """Its method, which is empty if it is not HTTP, its target, and the values of its Host fields."""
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
    return (words[0], words[1], hosts) if len(words) == 3 else ("", "", hosts)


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


def _is_address_or_localhost(host: str) -> bool:
    """Any site can point a name of its own at this server, and its scripts could then read the page."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name != "localhost":
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
