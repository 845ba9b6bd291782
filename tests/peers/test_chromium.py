"""Chromium visits an old site direct and through the gateway. It must show, and send, the same each time.

One browser makes all the visits at once, each page in a frame. A page's script reports what it shows
by posting it to the site, so one comparison of what the sites received covers both directions.
"""

import base64
import hashlib
import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.peers.browser import Browser
from tests.peers.programs import spawned
from tests.peers.sites import Site
from tests.process import PATIENCE, ROOT, Gateway

NOTICE = "图书馆将于下周一开始延长开放时间，请同学们相互转告"
ROUTES = {"none": [], "auto": ["--upstream-charset", "auto"], "named": ["--upstream-charset", "gbk"]}
#: A browser sends Sec-Fetch fields to the first host, and not to the second.
LOCAL = "127.0.0.1"
REMOTE = "old.test"
VISITS = [*((route, LOCAL) for route in ROUTES), ("named", REMOTE)]

SCRIPT = 'var word = "保存";'.encode("gbk")
STYLE = 'p::after { content: "完成" }'.encode("gbk")
MARKED_SCRIPT = '\ufeffvar word = "保存";'.encode()
PICTURE = b"GIF89a\3\0\2\0\x80\0\0\xff\xd0\xe0\0\0\0,\0\0\0\0\3\0\2\0\0\2\2\x84\x5f\0;"
ARCHIVE = b"PK\3\4" + bytes(range(256))
#: In GBK, each of these is valid UTF-8 too.
LOOK_ALIKES = ["猫", "3楼"]
TABLE = f"姓名,备注\r\n张三,{NOTICE}\r\n"


def integrity(content):
    return "sha256-" + base64.b64encode(hashlib.sha256(content).digest()).decode()


def reporting(expression):
    report = f"fetch('/SEEN', {{method: 'POST', body: {expression}}})"
    return f"<script>addEventListener('load', async () => {report})</script>"


def form(attributes):
    fields = '<input name="姓名" value="张三 😀"><input type=hidden name=_charset_>'
    return f"<form {attributes}>{fields}</form><script>document.forms[0].submit()</script>".replace(
        "😀", "&#128512;"
    )


CLICK = "<script>document.links[0].click()</script>"
CODE = reporting("word + getComputedStyle(document.querySelector('p'), '::after').content")
#: Each ends by asking for /SEEN. OTHER is a second host, which the gateway does not serve.
CASES = {
    "text": reporting("document.querySelector('p').textContent"),
    "lines like utf-8": "\n<pre>\n"
    + "\n".join(LOOK_ALIKES)
    + "\n</pre>\n"
    + reporting("document.querySelector('pre').textContent"),
    "only lines like utf-8": "\n".join(LOOK_ALIKES) + "\n" + reporting("document.body.firstChild.data"),
    "get form": form("action=/SEEN"),
    "post form": form("action='/SEEN?q=中文' method=post"),
    "multipart form": form("action=/SEEN method=post enctype=multipart/form-data"),
    "plain form": form("action=/SEEN method=post enctype=text/plain"),
    "form in utf-8": form("action=/SEEN accept-charset=utf-8"),
    "form in nothing": form("action=/SEEN accept-charset=''"),
    "form in nonsense": form("action=/SEEN accept-charset=nonsense"),
    "form for another host": form("action=OTHER/SEEN"),
    "link": f"<a href='/SEEN?q=中文&amp;r=&#25991;#中'>下一页</a>{CLICK}",
    "link to another host": f"<a href='OTHER/SEEN?q=中文'>下一页</a>{CLICK}",
    "fetch": "<script>fetch('/SEEN?q=' + encodeURIComponent('中文'),"
    " {method: 'POST', body: new URLSearchParams({a: '张三'})})</script>",
    "refresh": "<meta http-equiv=refresh content='0; url=/SEEN?q=中文'>",
    "redirect": "<script>location = '/moved'</script>",
    "srcset": "<img srcset='/SEEN?q=中文 1x'>",
    "background": "<table background='/SEEN?q=中文'><td>表</table>",
    "picture in a style": "<div style='background: url(/SEEN?q=中文)'>图</div>",
    "picture in a style element": "<style>p { background: url('/SEEN?q=中文') }</style>",
    "code": f"<script src=/a.js></script><link rel=stylesheet href=/a.css>{CODE}",
    "code with integrity": f"<script src=/a.js integrity={integrity(SCRIPT)}></script>"
    f"<link rel=stylesheet href=/a.css integrity={integrity(STYLE)}>{CODE}",
    "utf-8 with integrity": f"<script src=/marked.js integrity={integrity(MARKED_SCRIPT)}></script>{CODE}",
    "code with no type": f"<script src=/untyped.js></script><link rel=stylesheet href=/untyped.css>{CODE}",
    "code from another host": f"<script src=OTHER/a.js></script><link rel=stylesheet href=OTHER/a.css>{CODE}",
    "mislabelled picture": "<img src=/picture>" + reporting("document.images[0].naturalWidth"),
    "mislabelled archive": reporting("await (await fetch('/archive')).arrayBuffer()"),
    # A frame from another site may have no width yet when it loads, and the words would then wrap.
    "visual hebrew": "<nobr><span>םולש</span> <span>םלוע</span></nobr>"
    + reporting("[...document.querySelectorAll('span')].map(word => word.offsetLeft)"),
}
#: These neither leave their page nor disturb each other, so they share one, which is quicker.
TOGETHER = ["mislabelled picture", "mislabelled archive", "text", "fetch", "srcset", "background", "code"]
TOGETHER += ["picture in a style", "picture in a style element", "lines like utf-8"]
PAGES = [TOGETHER, *([case] for case in CASES if case not in TOGETHER)]


def seen_path(case):
    return "/seen/" + case.replace(" ", "-")


def pages_of(other_url, download_name):
    text = {"Content-Type": "text/plain"}
    disposition = f'attachment; filename="{download_name}"'.encode("gbk").decode("latin-1")
    pages = {
        "/a.js": ({"Content-Type": "application/x-javascript"}, SCRIPT),
        "/a.css": ({"Content-Type": "text/css"}, STYLE),
        "/marked.js": ({"Content-Type": "text/javascript"}, MARKED_SCRIPT),
        "/untyped.js": ({}, SCRIPT),
        "/untyped.css": ({}, STYLE),
        "/picture": (text, PICTURE),
        "/archive": (text, ARCHIVE),
        "/moved": ({"Location": seen_path("redirect") + "?q=\xd6\xd0"}, b""),
        "/table": ({"Content-Type": "text/csv", "Content-Disposition": disposition}, TABLE.encode("gbk")),
    }
    for number, cases in enumerate(PAGES):
        markup = "".join(CASES[case].replace("/SEEN", seen_path(case)) for case in cases)
        markup = markup.replace("OTHER", other_url)
        if cases == ["visual hebrew"]:
            page = f"<!doctype html><meta charset=iso-8859-8><p>{markup}".encode("iso8859-8")
        elif cases == ["only lines like utf-8"]:
            page = f"<!doctype html><meta charset=gb2312>\n{markup}".encode("gbk")
        else:
            page = f"<!doctype html><meta charset=gb2312><p>{NOTICE}</p>{markup}".encode("gbk")
        pages[f"/{number}"] = ({"Content-Type": "text/html"}, page)
    return pages


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("chromium")


@pytest.fixture(scope="module")
def browser(folder):
    (folder / "profile" / "Default").mkdir(parents=True)
    preferences = {
        "download": {"default_directory": str(folder / "downloads")},
        "profile": {"default_content_setting_values": {"automatic_downloads": 1}},
    }
    (folder / "profile" / "Default" / "Preferences").write_text(json.dumps(preferences))
    with Browser(folder / "profile") as browser:
        yield browser


@pytest.fixture(scope="module")
def visits(browser, folder):
    """For each route and host, what the servers received in each case; and the folder of downloads."""
    sites = {}
    frames = []
    with ExitStack() as stack:
        for route, host in [("direct", LOCAL), *VISITS]:
            other = stack.enter_context(Site(pages_of("", "")))
            site = stack.enter_context(Site(pages_of(other.url, f"年度销售报告 {route}.csv")))
            port = site.server_port
            if route != "direct":
                port = stack.enter_context(Gateway("--upstream", port, *ROUTES[route])).port
            sites[route, host] = (site, other)
            paths = [*range(len(PAGES)), "table"] if host == LOCAL else range(len(PAGES))
            frames += [f"<iframe src=http://{host}:{port}/{path}></iframe>" for path in paths]
        index = stack.enter_context(Site({"/": ({"Content-Type": "text/html"}, "".join(frames).encode())}))
        browser.call("Page.navigate", url=index.url)

        elsewhere = [seen_path(case) for case, markup in CASES.items() if "OTHER/SEEN" in markup]
        at_home = [seen_path(case) for case in CASES if seen_path(case) not in elsewhere]
        received = {
            key: site.wait_for(at_home) | other.wait_for(elsewhere) for key, (site, other) in sites.items()
        }
        # No event tells when the browser has written a file.
        deadline = time.monotonic() + PATIENCE
        while len(list(folder.glob("downloads/*.csv"))) <= len(ROUTES) and time.monotonic() < deadline:
            time.sleep(0.05)
    return received, folder / "downloads"


@pytest.mark.parametrize(("route", "host"), VISITS)
def test_the_site_is_the_same_as_direct(visits, route, host):
    received, _ = visits
    direct = received["direct", LOCAL]
    differences = {
        path: (sent, direct[path]) for path, sent in received[route, host].items() if sent != direct[path]
    }
    assert differences == {}


def test_the_direct_visit_shows_and_sends_what_the_pages_mean(visits):
    direct = visits[0]["direct", LOCAL]
    assert direct[seen_path("text")][1].decode() == NOTICE
    assert direct[seen_path("code with integrity")][1].decode() == '保存"完成"'
    for case in ("lines like utf-8", "only lines like utf-8"):
        assert direct[seen_path(case)][1].decode().split() == LOOK_ALIKES
    assert direct[seen_path("mislabelled picture")][1] == b"3"
    assert direct[seen_path("link")][0] == "q=%D6%D0%CE%C4&r=%CE%C4"
    first, second = map(int, direct[seen_path("visual hebrew")][1].split(b","))
    assert first < second


@pytest.mark.parametrize("route", ROUTES)
def test_a_table_is_saved_under_its_name_and_with_a_bom(visits, route):
    _, downloads = visits
    assert (downloads / f"年度销售报告 {route}.csv").read_bytes().decode() == "\ufeff" + TABLE


@pytest.mark.parametrize(("route", "host"), [("direct", LOCAL), ("none", LOCAL), ("named", REMOTE)])
def test_the_demo_guest_book_stores_finds_and_shows_the_same_words(browser, route, host):
    def submit(field, word):
        browser.leave(
            f"const [f] = document.getElementsByName('{field}'); f.value = '{word}'; f.form.submit()"
        )
        return browser.texts("h2, li")

    def follow(link):
        browser.leave(f"[...document.links].find(each => each.text == '{link}').click()")
        return browser.texts("h2, li")

    def entries(*words):
        return [f"{word} {word.encode('gbk').hex(' ')}" for word in words]

    command = [sys.executable, ROOT / "docker/demo/old_site.py", 0]
    with spawned(*command, stdout=subprocess.PIPE) as site, ExitStack() as stack:
        port = int(site.stdout.readline().split()[-1])
        if route != "direct":
            port = stack.enter_context(Gateway("--upstream", port, *ROUTES[route])).port
        browser.open(f"http://{host}:{port}/")
        submit("message", "猫")
        assert submit("message", "3楼")[1:] == entries("第一条留言", "猫", "3楼")
        assert submit("q", "楼") == ["搜索 楼 c2 a5", *entries("3楼")]
        assert follow("猫") == ["搜索 猫 c3 a8", *entries("猫")]
        assert follow("留言") == ["搜索 留言 c1 f4 d1 d4", *entries("第一条留言")]
