"""List the charsets and their names.

A name may be written in either case, and with `-` or `_`.
"""

import argparse
import shlex

from ..charsets import LABELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> int:
    for charset, labels in LABELS.items():
        print(f"{charset.name:<16}{shlex.join(labels)}")
    return 0
