"""Starts Chromium, and drives one tab through its DevTools pipe: JSON messages, each ended by a NUL."""

import json
import os
import select
import signal
import subprocess

from tests.peers.programs import program
from tests.process import PATIENCE

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-proxy-server --remote-debugging-pipe"
)
HOSTS = "MAP old.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
UNTIL = """new Promise(resolve => {
  const check = () => { const value = %s; if (value) resolve(value) };
  new MutationObserver(check).observe(document, {subtree: true, childList: true, characterData: true});
  check();
})"""
KEYS = {"Tab": {"windowsVirtualKeyCode": 9}, "Enter": {"windowsVirtualKeyCode": 13, "text": "\r"}}


class Browser:
    def __init__(self, profile):
        command = [program("chromium"), *FLAGS.split(), f"--user-data-dir={profile}"]
        command += [f"--host-resolver-rules={HOSTS}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads descriptor 3, and writes 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._unread = b""
        self._calls = 0
        self._session = {}
        self._events = []

    def __enter__(self):
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", flatten=True, **tab)
            self.call("Page.enable")
            self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive(params or method)).get("id") != self._calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self, awaited):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 2 * PATIENCE)[0], awaited
            data = self._process.stdout.read(1 << 20)
            assert data, "Chromium has gone"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._events.append(message.get("method"))
        return message

    def run(self, script):
        """The value of the script's last expression, awaited if it is a promise."""
        answer = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, expression):
        """Wait until a change to the page makes it true."""
        return self.run(UNTIL % expression)

    def leave(self, script):
        """Run a script that leads to another page, and wait for that page."""
        self._events.clear()
        self.run(f"void setTimeout(() => {{ {script} }})")
        while "Page.frameStoppedLoading" not in self._events:
            self._receive(script)

    def open(self, url, width=1200, height=700):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.leave(f"location = {json.dumps(url)}")

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, **KEYS[key])

    def text(self, selector="body"):
        return self.run(f"document.querySelector({json.dumps(selector)}).innerText")

    def texts(self, selector):
        return self.run(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)"
        )
