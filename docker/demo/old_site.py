"""A guest book that knows only GBK: its page is GBK, and it reads every form and link as GBK.

python3 old_site.py [[HOST:]PORT]    # 0.0.0.0:8081 by default. A port alone is on 127.0.0.1.
"""

import html
import signal
import sys
from collections import deque
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

ADDRESS = "0.0.0.0:8081"
MAX_FORM = 4096
PAGE = """<html>
<head><meta http-equiv="Content-Type" content="text/html; charset=gb2312"><title>留言板</title></head>
<body>
<h1>欢迎光临留言板</h1>
<p>This site knows only GBK. Your browser got this page as
<b><script>document.write(document.characterSet)</script></b>.</p>
<p>Leave a message, such as 你好. Beside it are the bytes that the site received.</p>
<form method="post" action="/"><input name="message"> <input type="submit" value="留言"></form>
<form action="/search"><input name="q" value="{query}"> <input type="submit" value="搜索"></form>
<p><a href="/">全部留言</a> | <a href="/search?q=留言">留言</a> | <a href="/search?q=%C3%A8">猫</a></p>
<h2>{heading}</h2>
<ul>
{entries}
</ul>
</body>
</html>
"""

messages: deque[bytes] = deque(["第一条留言".encode("gbk")], maxlen=20)


def values(form: str, name: str) -> list[bytes]:
    return [value.encode("latin-1") for value in parse_qs(form, encoding="latin-1").get(name, [])]


def text(value: bytes) -> str:
    # A character that GBK lacks arrives as a reference, such as &#128578;.
    return html.escape(html.unescape(value.decode("gbk", "replace")))


def with_bytes(value: bytes) -> str:
    return f"{text(value)} <code>{value.hex(' ')}</code>"


class GuestBook(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path, _, form = self.path.partition("?")
        if path not in ("/", "/search"):
            return self.send_error(HTTPStatus.NOT_FOUND)
        query = b"".join(values(form, "q"))
        page = PAGE.format(
            query=text(query),
            heading=f"搜索 {with_bytes(query)}" if query else "全部留言",
            entries="\n".join(f"<li>{with_bytes(m)}</li>" for m in list(messages) if text(query) in text(m)),
        ).encode("gbk", "xmlcharrefreplace")
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_FORM:
            return self.send_error(HTTPStatus.BAD_REQUEST, f"A form needs a length of at most {MAX_FORM}")
        for message in values(self.rfile.read(int(length)).decode("latin-1"), "message"):
            messages.append(message)
            print(f"stored {message.hex(' ')}, which in GBK is {message.decode('gbk', 'replace')!r}")
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", "/")
        self.send_header("Content-Length", "0")
        self.end_headers()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # PID 1 has no default action for it
    host, _, port = (sys.argv[1] if len(sys.argv) > 1 else ADDRESS).rpartition(":")
    if not port.isdecimal():
        sys.exit("usage: old_site.py [[HOST:]PORT]")
    with ThreadingHTTPServer((host or "127.0.0.1", int(port)), GuestBook) as server:
        print(f"listening on port {server.server_port}", flush=True)
        server.serve_forever()
