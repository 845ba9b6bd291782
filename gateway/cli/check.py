"""Check the options of `serve` and print the settings, without listening.

example:
  utf8-gateway check --config gateway.toml
"""

import argparse
import sys

from ..config.conflicts import cautions
from ..config.describe import as_toml
from . import serve

add_arguments = serve.add_arguments


def run(arguments: argparse.Namespace) -> int:
    settings = serve.load_settings(arguments).settings
    sys.stdout.buffer.write(f"{as_toml(settings)}\n".encode())
    for name, caution in cautions(settings):
        print(f"warning: route {name!r}: {caution}", file=sys.stderr)
    return 0
