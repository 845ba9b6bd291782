"""Run the tests in .venv, which is made and filled on the first run. Arguments go to pytest.

    python3 tools/test.py
    python3 tools/test.py tests/charsets --hypothesis-profile fuzz

`--install GROUP...` only installs those dependency groups of pyproject.toml. VENV names another folder.
"""

import os
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - this is for the Python that is too old
    sys.exit("utf8-gateway needs Python 3.11 or later")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / os.environ.get("VENV", ".venv")
PYTHON = VENV / "bin/python"


def install(group: str) -> None:
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"][group]
    receipt = VENV / f"installed-{group}.txt"
    if receipt.exists() and receipt.read_text().split("\n") == requirements:
        return
    if not (VENV / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *requirements], check=True)
    receipt.write_text("\n".join(requirements))


def main(arguments: list[str]) -> int:
    only_install = arguments[:1] == ["--install"]
    try:
        for group in arguments[1:] if only_install else ["test"]:
            install(group)
    except subprocess.CalledProcessError as error:
        return error.returncode  # venv or pip has said why
    return 0 if only_install else subprocess.run([PYTHON, "-m", "pytest", *arguments], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
