"""Runs real programs as peers. Under CI a missing one is a failure, and elsewhere a skip."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("REQUIRE_PEERS") else pytest.skip)(f"{name} is not installed")
    return path


@contextmanager
def spawned(*command, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
