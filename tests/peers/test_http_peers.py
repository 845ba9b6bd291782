"""Real HTTP programs on each side of the gateway: nginx as the old site; curl, urllib, Scrapy, Chromium."""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from tests.peers.programs import program
from tests.process import PATIENCE, Gateway

NOTICE = "图书馆将于下周一开始延长开放时间，请同学们相互转告"
PRICES = "name,city\nSchröder,Köln\n"
PICTURE = bytes(range(256)) * 64
#: By path. All are served in GBK, and only the form says so.
SITE = {
    "index.html": f'<html><title>通知</title><p>{NOTICE}</p><a href="next.html?q=中文">下一页</a></html>',
    "next.html": f"<html><title>下一页</title><p>{NOTICE}。</p></html>",
    "long.txt": (NOTICE + "\n") * 20_000,
    # The script reports what the browser shows, in ASCII, and submits the form as a click would.
    "form.html": f"""<html><head><meta charset="gb2312"></head><body><p id="notice">{NOTICE}</p>
        <form method="post" action="/app/post"><input name="name" value="张三">
        <input type="hidden" name="seen"></form><script>
        document.forms[0].seen.value = document.characterSet + escape(notice.textContent).replace(/%/g, "-");
        document.forms[0].submit();
        </script></body></html>""",
}
THANKS = (
    """<meta charset="gbk"><a href="/app/search?q=中文">谢谢</a><script>document.links[0].click()</script>"""
)

NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    types {{ text/html html; text/plain txt; image/png png; "text/csv; charset=ISO-8859-1" csv; }}
    gzip on;
    gzip_proxied any;
    gzip_types text/plain;
    server {{
        listen 127.0.0.1:{port};
        root www;
        add_header X-Accepted $http_accept_encoding;
        location /app/ {{ proxy_pass http://127.0.0.1:{app}; }}
        location /wiki/ {{ default_type text/plain; return 200 $request_uri; }}
    }}
}}
"""


class Application(BaseHTTPRequestHandler):
    """An old program behind nginx, which records what it is sent."""

    def do_POST(self):
        self.server.received.put(self.rfile.read(int(self.headers["Content-Length"])).decode("ascii"))
        self.answer(THANKS.encode("gbk"))

    def do_GET(self):
        self.server.received.put(self.path)
        self.answer(b"done")

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    nginx = program("nginx")
    (www := tmp_path / "www" / "folder").mkdir(parents=True)
    files = {name: text.encode("gbk") for name, text in SITE.items()}
    for name, data in (files | {"prices.csv": PRICES.encode("latin-1"), "picture.png": PICTURE}).items():
        (www.parent / name).write_bytes(data)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Application) as app,
        socket.socket() as sock,
    ):
        app.received = queue.Queue()
        threading.Thread(target=app.serve_forever, args=(0.01,), daemon=True).start()
        # This keeps the port for nginx. The gateway retries until nginx listens, so nothing else waits.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(("127.0.0.1", 0))
        port = sock.getsockname()[1]
        (tmp_path / "nginx.conf").write_text(NGINX_CONF.format(port=port, app=app.server_port))
        with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                yield SimpleNamespace(address=f"127.0.0.1:{port}", received=app.received)
            finally:
                server.kill()
                app.shutdown()


@pytest.fixture
def url(site):
    with Gateway("--upstream", site.address) as gateway:
        yield f"http://127.0.0.1:{gateway.port}"


def curl(*arguments):
    command = [program("curl"), "-q", "--silent", "--show-error", "--noproxy", "*", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def test_urllib_gets_a_latin1_table_as_utf8(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}/prices.csv", timeout=PATIENCE) as table:
        assert (table.headers.get_content_charset(), table.read().decode()) == ("utf-8", PRICES)


def test_a_raw_target_reaches_the_server_escaped(url):
    assert curl("--request-target", "/wiki/Gerhard_Schröder", url) == b"/wiki/Gerhard_Schr%C3%B6der"


@pytest.mark.parametrize("option", ["--http1.1", "--http1.0", "--compressed"])
def test_curl_gets_a_long_text_whole(url, option):
    assert curl(option, f"{url}/long.txt").decode() == SITE["long.txt"]


def test_the_site_does_compress_what_the_gateway_asks_for(site, url):
    offer = ["--header", "Accept-Encoding: br, gzip", "--dump-header", "-", "--output", os.devnull]
    fields = curl(*offer, f"{url}/long.txt")
    assert b"Content-Encoding: gzip" in curl(*offer, f"http://{site.address}/long.txt")
    assert b"X-Accepted: gzip\r\n" in fields
    assert b"Content-Encoding" not in fields


def test_curl_keeps_one_connection_for_text_and_binary(url):
    output = curl("--write-out", "[%{num_connects}]", f"{url}/prices.csv", f"{url}/picture.png")
    assert output == PRICES.encode() + b"[1]" + PICTURE + b"[0]"


def test_curl_revalidates_a_converted_page(url, tmp_path):
    tag = tmp_path / "tag"
    curl("--etag-save", tag, f"{url}/next.html")
    assert curl("--etag-compare", tag, "--write-out", "%{http_code}", f"{url}/next.html") == b"304"


def test_curl_gets_a_range_of_a_picture_and_the_whole_of_a_text(url):
    assert curl("--range", "250-259", f"{url}/picture.png") == PICTURE[250:260]
    for ranges in ("1-2", "1-2,5-6"):
        assert curl("--range", ranges, f"{url}/prices.csv").decode() == PRICES


def test_a_redirect_of_a_virtual_host_leads_back_to_the_gateway(site):
    with Gateway("--upstream", site.address, "--upstream-host", "old.example") as gateway:
        folder = f"http://127.0.0.1:{gateway.port}/folder"
        assert curl("--output", os.devnull, "--write-out", "%{redirect_url}", folder).decode() == folder + "/"


SPIDER = """
import scrapy

class Notices(scrapy.Spider):
    name = "notices"
    start_urls = ["{url}/index.html"]
    custom_settings = dict(TELNETCONSOLE_ENABLED=False, HTTPPROXY_ENABLED=False, LOG_LEVEL="ERROR")

    def parse(self, response):
        yield dict(url=response.url, text=response.css("p::text").get())
        yield from response.follow_all(css="a")
"""


@pytest.mark.skipif(find_spec("scrapy") is None, reason="Scrapy is not installed")
def test_scrapy_crawls_a_site_that_declares_no_charset(url, tmp_path):
    (tmp_path / "spider.py").write_text(SPIDER.format(url=url))
    command = [sys.executable, "-m", "scrapy", "runspider", "spider.py", "-O", "items.json"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=4 * PATIENCE)
    assert json.loads((tmp_path / "items.json").read_bytes()) == [
        {"url": f"{url}/index.html", "text": NOTICE},
        {"url": f"{url}/next.html?q=%D6%D0%CE%C4", "text": NOTICE + "。"},
    ]


@pytest.mark.parametrize("options", [[], ["--upstream-charset", "gbk"]], ids=["pinned", "encoded back"])
def test_chromium_shows_a_page_and_answers_it_in_gbk(site, options, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update no-proxy-server" + (" no-sandbox" if os.geteuid() == 0 else "")
    command = [program("chromium"), *(f"--{flag}" for flag in flags.split())]
    command += [
        f"--user-data-dir={tmp_path / 'profile'}",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with Gateway("--upstream", site.address, *options) as gateway:
        command.append(f"http://127.0.0.1:{gateway.port}/form.html")
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
            try:
                posted, followed = (site.received.get(timeout=4 * PATIENCE) for _ in range(2))
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
    shown = "UTF-8" + "".join(f"-u{ord(character):04X}" for character in NOTICE)
    assert (posted, followed) == (f"name=%D5%C5%C8%FD&seen={shown}", "/app/search?q=%D6%D0%CE%C4")
