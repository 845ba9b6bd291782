"""Check the options of `serve` and print the settings, without listening.

example:
  utf8-gateway check --config gateway.toml
"""

import argparse
import sys

from ..config.describe import as_toml
from ..server.proxy import cautions
from .options import add_every_flag
from .serve import load_settings

add_arguments = add_every_flag


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments).settings
    sys.stdout.buffer.write(f"{as_toml(settings)}\n".encode())
    for name, caution in cautions(settings):
        print(f"warning: route {name!r}: {caution}", file=sys.stderr)
    return 0
