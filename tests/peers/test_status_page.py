"""The status page in Chromium, as an operator uses it. `refresh()` is the page's own, and saves the wait."""

import os
import signal
import socket
import struct
import subprocess
import time
import tomllib
from contextlib import contextmanager

import pytest

from tests.peers.browser import Browser
from tests.peers.programs import free_port
from tests.process import PATIENCE, Gateway, port_of, run

JAPANESE = "hunter2 本日の注文は倉庫から発送しました\n".encode("shift_jis")
CHINESE = "hunter2 图书馆将于下周一开始延长开放时间\n".encode("gbk")
SENDERS = "tbody th"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@contextmanager
def serving(*arguments):
    with Gateway("--admin", 0, *arguments) as gateway:
        gateway.url = f"http://{gateway.logged('admin listening')['listen']}/"
        gateway.sent = 0
        yield gateway


def connect(gateway, source):
    return socket.create_connection(("127.0.0.1", gateway.port), PATIENCE, (source, 0))


def send(gateway, source, data):
    with connect(gateway, source) as client:
        client.sendall(data)
    gateway.sent += 1
    gateway.logged("connection ended", gateway.sent)


def send_datagram(port, source, data):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind((source, 0))
        sock.sendto(data, ("127.0.0.1", port))


def refresh_until(browser, text):
    """For what no log line announces. Each round waits for the gateway's answer."""
    deadline = time.monotonic() + PATIENCE
    while text not in browser.text():
        assert time.monotonic() < deadline, browser.text()
        browser.run("refresh()")


def type_filter(browser, text):
    browser.run("filter.focus(); filter.select()")
    browser.call("Input.insertText", text=text)


def is_in_view(browser, element):
    return browser.run(f"""{{
        const box = {element}.getBoundingClientRect();
        box.height && box.top >= 0 && box.bottom <= innerHeight && box.left >= 0 && box.right <= innerWidth
    }}""")


def test_an_outage_shows_its_cause_and_who_lost_data_and_then_ends(browser):
    port = free_port()
    with serving("--upstream", port, "--connect-timeout", 0.05) as gateway:
        send(gateway, "127.2.0.1", b"amount=12\n")
        browser.open(gateway.url)
        assert "connection refused" in browser.text(".outage b")
        assert "Start the upstream" in browser.text(".outage")
        assert "lost 10 B" in browser.text("tr.trouble") and "sent again" in browser.text("section ul")
        assert browser.texts(SENDERS) == ["127.2.0.1"]

        with socket.create_server(("127.0.0.1", port)) as upstream, connect(gateway, "127.2.0.2") as client:
            client.sendall(b"amount=13\n")
            with upstream.accept()[0] as accepted:
                accepted.sendall(b"ok\n")
                assert client.recv(9) == b"ok\n"
                browser.run("refresh()")
        assert browser.texts(".outage") == []
        assert browser.texts("tr.fine th") == ["127.2.0.2", f"127.0.0.1:{port} upstream"]
        assert browser.texts(".totals > *") == ["1 in trouble", "2 senders", "1 open"]


def test_an_outage_of_a_datagram_route_shows_how_many_records_wait(browser):
    with serving("--listen", "udp://0", "--upstream", free_port()) as gateway:
        for _ in range(3):
            send_datagram(gateway.port, "127.2.0.1", b"<13>link down")
        browser.open(gateway.url)
        refresh_until(browser, "Waiting: 3 records")
        assert browser.texts(".totals > *") == ["upstream down", "3 waiting", "1 sender"]


def test_the_empty_pages_command_works_and_a_reset_is_no_trouble(browser):
    with serving() as gateway:
        browser.open(gateway.url)
        subprocess.run(["bash", "-c", browser.text(".empty pre")], check=True)
        gateway.logged("connection ended")
        with connect(gateway, "127.2.0.1") as client:
            client.sendall(JAPANESE)
            gateway.logged("charset detected", 2)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        gateway.logged("connection ended", 2)
        # This one refresh is left to the page's timer.
        browser.until("document.querySelector('tbody')?.innerText.includes('reset')")
        assert "127.0.0.1=windows-1251" in browser.text("tbody tr")
        assert browser.texts(".totals > *") == ["2 senders"]
        browser.open(gateway.url, width=1060)  # The narrowest that has columns.
        assert browser.run("document.querySelector('td:nth-child(6)').offsetWidth") > 150


def test_a_refresh_keeps_scroll_focus_and_selection_on_a_narrow_screen_until_the_gateway_stops(browser):
    def place():
        return browser.run("[document.activeElement.ariaLabel, `${getSelection()}`.trim(), scrollY > 0]")

    with serving() as gateway:
        for number in range(1, 9):
            send(gateway, f"127.2.0.{number}", JAPANESE)
        browser.open(gateway.url, width=390, height=400)
        for _ in range(1 + 8):
            browser.press("Tab")
        browser.press("Enter")
        chosen = ["Copy the pin of 127.2.0.8", "--senders 127.2.0.8=shift_jis", True]
        assert place() == chosen and browser.run("document.activeElement.innerText") == "Copied"
        assert is_in_view(browser, "document.activeElement")
        top = browser.run("scrollY")
        send(gateway, "127.2.0.1", JAPANESE)
        browser.run("refresh()")
        assert place() == chosen and browser.run("scrollY") == top

        send(gateway, "127.2.0.8", JAPANESE * 30 + b"\xff" + JAPANESE)
        browser.run("refresh()")
        assert browser.texts(SENDERS)[:2] == ["127.2.0.8", "127.2.0.1"]
        assert place()[:2] == chosen[:2]
        assert browser.run("document.documentElement.scrollWidth") <= 390

        browser.run("scrollTo(0, 1e6)")
    browser.run("refresh()")
    assert "does not answer" in browser.text("#notices") and is_in_view(browser, "notices")
    assert "now" not in browser.texts("time") and place() == chosen


def test_a_lost_worker_a_silent_one_and_a_drain_each_have_a_notice(browser):
    with serving("--workers", 2) as gateway:
        first, second = (gateway.logged("worker ready", count)["pid"] for count in (1, 2))
        browser.open(gateway.url)
        assert browser.text("#notices") == ""
        os.kill(first, signal.SIGKILL)
        gateway.logged("worker ready", 3)
        os.kill(second, signal.SIGSTOP)
        gateway.process.terminate()
        gateway.logged("draining")
        browser.run("refresh()")
        notices = browser.text("#notices")
        assert "draining" in notices and "of 2 workers answered" in notices and "1 worker died" in notices


def test_pins_and_the_suggestion_work_when_pasted_and_no_name_becomes_markup(browser, tmp_path):
    name = '</pre><img src=x onerror="document.title=1"> \'#%&'
    route = f"[[route]]\nname = '''{name}'''\nlisten = 0\n"
    config = tmp_path / "gateway.toml"
    config.write_text(route + "observe = true\n")
    with serving("--config", config) as gateway:
        send(gateway, "127.2.0.1", JAPANESE)
        browser.open(gateway.url)
        assert "observing" in browser.text(".totals")
        browser.run("document.querySelector('details button').click()")
        send(gateway, "127.2.0.2", CHINESE)
        browser.run("refresh()")
        suggestion = browser.run("`${getSelection()}`")
        pins = browser.texts("td code")
        browser.open(gateway.url + '?filter="><img src=x>')
        assert browser.text("h2") == name and browser.run("filter.value") == '"><img src=x>'
        assert browser.texts("img") == []
    assert "hunter2" not in suggestion + "".join(pins)
    for text in (suggestion, route + "\n".join(pins)):
        config.write_text(text)
        [checked] = tomllib.loads(run("check", "--config", config).stdout.decode())["route"]
        assert checked["senders"] == {"127.2.0.1": "Shift_JIS", "127.2.0.2": "GBK"}
        assert checked["name"] == name and "observe" not in checked


def test_a_crowd_leaves_an_overview_and_the_filter_finds_anyone(browser, tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text('[[route]]\nname = "crowd"\nlisten = "udp://0"\n[[route]]\nname = "few"\nlisten = 0\n')
    crowd = [f"127.3.{number // 200}.{number % 200 + 1}" for number in range(2100)]
    with serving("--config", config) as gateway:
        crowds_port, gateway.port = gateway.port, port_of(gateway.logged("listening", 2))
        send(gateway, "127.2.0.1", b"\xe8\n")
        browser.open(gateway.url)
        for count, source in enumerate(crowd, 1):
            send_datagram(crowds_port, source, b"up")
            if count % 300 == 0:  # No more fit in the least receive buffer.
                refresh_until(browser, f"{count:,} senders")
        assert browser.texts(".overview .totals") == ["2,100 senders", "1 in doubt1 sender"]
        assert browser.run("document.getElementById('route-few').offsetTop") < 1200
        send_datagram(crowds_port, crowd[5], b"up again")
        refresh_until(browser, "10 B")
        assert browser.texts(SENDERS) == [*crowd[:20], "127.2.0.1"]

        for wanted, found in (("doubt", ["127.2.0.1"]), ("trouble", []), (crowd[-1], crowd[-1:])):
            type_filter(browser, wanted)
            browser.until(f"document.querySelector('.empty')?.innerText == 'No match for “{wanted}”.'")
            assert browser.texts(SENDERS) == found
        browser.open(gateway.url + "healthz")
        browser.leave("history.back()")
        assert (browser.run("filter.value"), browser.texts(SENDERS)) == (crowd[-1], crowd[-1:])

        browser.open(gateway.url + "?filter=127.3.4.")
        browser.leave("document.querySelector('.more a').click()")
        assert browser.texts(SENDERS) == crowd[800:1000]
