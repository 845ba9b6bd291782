"""Runs the gateway as users do, in a process of its own, and waits on its log."""

import compileall
import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from unittest import mock

from gateway.cli.main import main

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-S", "-m", "gateway"]  # -S leaves only the standard library
PATIENCE = 15
#: For a test that is not about detection. The model would more than double the start-up of each process.
NAMED = ("--client-charset", "gbk")

# Under PYTHONDONTWRITEBYTECODE each process would compile the package anew, which doubles its start-up.
compileall.compile_dir(ROOT / "gateway", quiet=2)


def run(*arguments, stdin=b"", env=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, cwd=ROOT, env=os.environ | (env or {}), timeout=60
    )


def run_here(*arguments, env=None):
    """As `run`, but in the test's own process, where the modules and the model are loaded already.

    It is not for a command that reads standard input, or that gets as far as serving.
    """
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    argv = ["utf8-gateway", *map(str, arguments)]
    with (
        mock.patch.multiple(sys, argv=argv, stdout=stdout, stderr=stderr),
        mock.patch.dict(os.environ, env or {}),
    ):
        status = main()
    return subprocess.CompletedProcess(argv, status, stdout.buffer.getvalue(), stderr.buffer.getvalue())


class Gateway:
    """`serve` with these arguments, as a context manager. Unless they say otherwise, it picks its `port`."""

    def __init__(self, *arguments, env=None, stdout=subprocess.DEVNULL, **options):
        arguments = [*map(str, arguments)]
        if "--listen" not in arguments and "--config" not in arguments:
            arguments += ["--listen", "0"]
        self.records = []
        self._logged = threading.Condition()
        self.process = subprocess.Popen(
            [*COMMAND, "serve", "--log-format", "json", *arguments],
            cwd=ROOT,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            start_new_session=True,
            **options,
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def __enter__(self):
        try:
            self.port = port_of(self.logged("listening"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join(PATIENCE)
        self.process.stderr.close()
        assert not [record for record in self.records if record["message"] in ("internal error", "not JSON")]

    def logged(self, message, count=1, **fields):
        """Wait for the `count`th record with this message and these fields."""

        def matching():
            return [r for r in self.records if (fields | {"message": message}).items() <= r.items()]

        with self._logged:
            assert self._logged.wait_for(lambda: len(matching()) >= count, PATIENCE), (
                message,
                self.records[-9:],
            )
            return matching()[count - 1]

    def log_has_ended(self):
        """Wait until no process holds the log open."""
        self._reader.join(PATIENCE)
        return not self._reader.is_alive()

    def _read_log(self):
        for line in self.process.stderr:
            if not line.endswith(b"\n"):  # SIGKILL has cut it.
                break
            try:
                record = json.loads(line)
            except ValueError:
                record = {"message": "not JSON", "line": line}
            with self._logged:
                self.records.append(record)
                self._logged.notify_all()


def port_of(record):
    return None if record["listen"].startswith("unix:") else int(record["listen"].rpartition(":")[2])
