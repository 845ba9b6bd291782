"""A guest book that knows only GBK: its page is GBK, and it reads every form as GBK."""

import html
import signal
import sys
from collections import deque
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

ADDRESS = ("0.0.0.0", 8081)
MAX_FORM = 4096
PAGE = """<html>
<head><meta http-equiv="Content-Type" content="text/html; charset=gb2312"><title>留言板</title></head>
<body>
<h1>欢迎光临留言板</h1>
<p>This site knows only GBK. Your browser got this page as
<b><script>document.write(document.characterSet)</script></b>.</p>
<p>Leave a message, such as 你好. Beside it are the bytes that the site received.</p>
<form method="post" action="/"><input name="message"> <input type="submit" value="留言"></form>
<ul>
{entries}
</ul>
</body>
</html>
"""

messages: deque[bytes] = deque(["第一条留言".encode("gbk")], maxlen=20)


def entry(message: bytes) -> str:
    # A character that GBK lacks arrives as a reference, such as &#128578;.
    text = html.unescape(message.decode("gbk", "replace"))
    return f"<li>{html.escape(text)} <code>{message.hex(' ')}</code></li>"


class GuestBook(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/":
            return self.send_error(HTTPStatus.NOT_FOUND)
        page = PAGE.format(entries="\n".join(map(entry, list(messages)))).encode("gbk", "xmlcharrefreplace")
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_FORM:
            return self.send_error(HTTPStatus.BAD_REQUEST, f"A form needs a length of at most {MAX_FORM}")
        form = parse_qs(self.rfile.read(int(length)).decode("latin-1"), encoding="latin-1")
        for value in form.get("message", []):
            message = value.encode("latin-1")
            messages.append(message)
            print(f"stored {message.hex(' ')}, which in GBK is {message.decode('gbk', 'replace')!r}")
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", "/")
        self.send_header("Content-Length", "0")
        self.end_headers()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # PID 1 has no default action for it
    with ThreadingHTTPServer(ADDRESS, GuestBook) as server:
        server.serve_forever()
