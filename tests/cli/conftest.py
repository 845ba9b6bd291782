import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from gateway.cli.main import main


class Done(NamedTuple):
    status: int
    output: bytes
    errors: str


@pytest.fixture
def convert(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in this process and in an empty folder. `data` becomes its last file, `in`."""
    monkeypatch.chdir(tmp_path)

    def run(arguments="", data=None):
        words = arguments.split()
        if data is not None:
            Path("in").write_bytes(data)
            words.append("in")
        monkeypatch.setattr(sys, "argv", ["utf8-gateway", "convert", *words])
        status = main()
        output, errors = capsysbinary.readouterr()
        return Done(status, output, errors.decode())

    return run
