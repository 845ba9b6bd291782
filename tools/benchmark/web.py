"""HTTP beside nginx: pages of three shapes, fetched with fields that differ from request to request."""

import html
import selectors
import socket
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from email.utils import formatdate
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from . import texts, wire
from .loads import PATIENCE, accept, dial
from .measure import MB, rates, verify
from .proxies import Proxy, all_started, gateway, nginx
from .tables import Table, ratio, whole

PAGE_SIZE = 16 << 10
#: The different pages of each shape.
PAGES = 40
REQUESTS = 1000
CONNECTIONS = 16

_AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
]
_request_numbers = count()


class Edit(Enum):
    """What a proxy must do to a page, besides converting it."""

    NOTHING = auto()
    #: The meta tag says UTF-8. Forms and links ask for the old charset, which is what the site expects.
    LABEL_AND_FORMS = auto()


def _paragraphs(lines: list[str], edit: Edit) -> str:
    return "".join(f"<p>{line}</p>\n" for line in lines)


def _document(body: str, edit: Edit) -> str:
    charset = "windows-1251" if edit is Edit.NOTHING else "utf-8"
    head = f'<head><meta charset="{charset}"><title>Справка</title></head>'
    return f'<!DOCTYPE html>\n<html lang="ru">{head}<body>\n{body}</body></html>\n'


def _with_meta(lines: list[str], edit: Edit) -> str:
    return _document(_paragraphs(lines, edit), edit)


def _with_forms(lines: list[str], edit: Edit) -> str:
    """Each line has a link. One in four has a Russian word in its query, and one in twenty is a form."""
    asks_for_old_charset = edit is Edit.LABEL_AND_FORMS
    accept_charset = ' accept-charset="windows-1251"' if asks_for_old_charset else ""
    word = quote("поиск", encoding="cp1251") if asks_for_old_charset else "поиск"
    parts = []
    for number, line in enumerate(lines):
        if number % 20 == 0:
            fields = f'<label>{line}</label><input name="q{number}"><input type="submit" value="Найти">'
            parts.append(f'<form{accept_charset} action="/find" method="post">{fields}</form>\n')
        else:
            target = f"/find?q={word}" if number % 4 == 0 else f"/topic/{number}.html"
            parts.append(f'<div class="row"><a href="{target}">{number}</a> {line}</div>\n')
    return _document("".join(parts), edit)


Shape = Callable[[list[str], Edit], str]
SHAPES: dict[str, Shape] = {
    "Paragraphs, with no head": _paragraphs,
    "With a meta tag": _with_meta,
    "With a meta tag, forms and links": _with_forms,
}


class Page(NamedTuple):
    served: bytes
    due: bytes


def _lines_of_each_page(shape: Shape) -> Iterator[list[str]]:
    """No line is on two pages."""
    supply = [html.escape(line) for line in texts.prose("ru", "cp1251")]

    def size_with(count: int) -> int:
        return len(shape(supply[:count], Edit.NOTHING))

    for _ in range(PAGES):
        needed = bisect_left(range(1000), PAGE_SIZE, key=size_with)
        yield supply[:needed]
        del supply[:needed]


def _request(number: int) -> bytes:
    return (
        f"GET /page/{number % PAGES}?visit={number} HTTP/1.1\r\n"
        "Host: site.test\r\n"
        f"User-Agent: {_AGENTS[number % len(_AGENTS)]}\r\n"
        "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
        "Accept-Language: ru,en;q=0.5\r\n"
        f"Referer: http://site.test/page/{number - 1}\r\n"
        f"Cookie: session={number * 2654435761:x}\r\n\r\n"
    ).encode()


def _response(number: int, body: bytes) -> bytes:
    head = (
        "HTTP/1.1 200 OK\r\n"
        f"Date: {formatdate(usegmt=True)}\r\n"
        "Content-Type: text/html; charset=windows-1251\r\n"
        f'ETag: "{number:x}"\r\n'
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


class Browsing:
    """One round of requests over keep-alive connections. It plays the browsers and the site."""

    def __init__(self, proxy: Proxy, pages: list[Page]) -> None:
        self._proxy = proxy
        self._pages = pages
        self._sockets = ExitStack()
        self._selector = self._sockets.enter_context(selectors.DefaultSelector())
        self._received: dict[socket.socket, bytes] = {}
        #: The number of the request that each browser is waiting on.
        self._asked: dict[socket.socket, int] = {}
        self._unasked = REQUESTS

    def run(self) -> None:
        with self._sockets:
            self._selector.register(self._proxy.origin, selectors.EVENT_READ, self._on_connection)
            for _ in range(CONNECTIONS):
                self._ask(self._watch(dial(self._proxy), self._on_response))
            while self._asked:
                ready = self._selector.select(PATIENCE)
                verify(bool(ready), "the proxy does not answer")
                for key, _ in ready:
                    key.data(key.fileobj)

    def _watch(self, sock: socket.socket, handler: Callable[[socket.socket], None]) -> socket.socket:
        self._selector.register(self._sockets.enter_context(sock), selectors.EVENT_READ, handler)
        self._received[sock] = b""
        return sock

    def _ask(self, browser: socket.socket) -> None:
        self._unasked -= 1
        self._asked[browser] = next(_request_numbers)
        browser.sendall(_request(self._asked[browser]))

    def _on_connection(self, _: socket.socket) -> None:
        self._watch(accept(self._proxy), self._on_request)

    def _on_request(self, site: socket.socket) -> None:
        data = site.recv(1 << 16)
        if not data:
            self._selector.unregister(site)
            return
        self._received[site] += data
        if not self._received[site].endswith(b"\r\n\r\n"):
            return
        lines = self._received[site].split(b"\r\n")
        self._received[site] = b""
        number = int(lines[0].split()[1].partition(b"=")[2])
        verify(set(_request(number).split(b"\r\n")) <= set(lines), "a request has lost a field")
        site.sendall(_response(number, self._pages[number % PAGES].served))

    def _on_response(self, browser: socket.socket) -> None:
        data = browser.recv(1 << 17)
        verify(bool(data), "the proxy has closed a connection")
        self._received[browser] += data
        body = wire.http_body(self._received[browser])
        if body is None:
            return
        head = self._received[browser].partition(b"\r\n\r\n")[0]
        verify(head.startswith(b"HTTP/1.1 200") and b"charset=utf-8" in head, "a response's head is wrong")
        verify(body == self._pages[self._asked.pop(browser) % PAGES].due, "a page is wrong")
        self._received[browser] = b""
        if self._unasked:
            self._ask(browser)


def _browse(proxy: Proxy, pages: list[Page]) -> None:
    Browsing(proxy, pages).run()


def http() -> Iterator[Table]:
    rows = []
    edits = (Edit.NOTHING, Edit.LABEL_AND_FORMS, Edit.LABEL_AND_FORMS)
    with all_started(nginx, gateway("--upstream-charset", "windows-1251"), gateway()) as proxies:
        for name, shape in SHAPES.items():
            contents = list(_lines_of_each_page(shape))
            served = [shape(lines, Edit.NOTHING).encode("cp1251") for lines in contents]
            contenders = []
            for proxy, edit in zip(proxies, edits, strict=True):
                due = [shape(lines, edit).encode() for lines in contents]
                contenders.append((proxy, partial(_browse, pages=list(map(Page, served, due)))))
            theirs, named, unnamed = rates(REQUESTS, contenders)
            figures = [whole(named), ratio(named / theirs), whole(unnamed), ratio(unnamed / theirs)]
            rows.append([name, whole(theirs), *figures])
    title = "16 KiB pages in windows-1251, per CPU-second"
    yield Table([title, "nginx", "`--upstream-charset`", "÷ nginx", "No option", "÷ nginx"], rows)


def _form(lines: list[str], codec: str) -> bytes:
    return urlencode([(f"field{number}", line) for number, line in enumerate(lines)], encoding=codec).encode()


def _post(proxy: Proxy, posts: list[list[str]]) -> None:
    head = b"POST /save HTTP/1.1\r\nHost: site.test\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    with dial(proxy) as client, accept(proxy) as site:
        for lines in posts:
            body = _form(lines, "cp1251")
            client.sendall(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            received = b""
            while (converted := wire.http_body(received)) is None:
                received += site.recv(1 << 16)
            verify([value for _, value in parse_qsl(converted.decode())] == lines, "a form is wrong")
            site.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            verify(client.recv(1 << 16).startswith(b"HTTP/1.1 204"))


def forms() -> Iterator[Table]:
    """Forms that a legacy client posts. No peer converts them."""
    supply = [line[:60] for line in texts.prose("ru", "cp1251")]
    rows = []
    with all_started(
        gateway("--client-charset", "windows-1251"), gateway("--client-charset", "auto")
    ) as proxies:
        for fields, count_of_forms in ((5, 400), (500, 10)):
            posts = [supply[start : start + fields] for start in range(0, fields * count_of_forms, fields)]
            size = sum(len(_form(lines, "cp1251")) for lines in posts)
            measured = rates(count_of_forms, [(proxy, partial(_post, posts=posts)) for proxy in proxies])
            megabytes = [f"{rate * size / count_of_forms / MB:.1f}" for rate in measured]
            rows.append([f"{fields} fields", *map(whole, measured), *megabytes])
    yield Table(
        ["Forms in windows-1251, per CPU-second", "Named", "Detected", "MB, named", "MB, detected"], rows
    )
