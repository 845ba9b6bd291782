"""Flags made from the declared options."""

import argparse
import os
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from ..config.settings import Option
from ..config.sources import ConfigError

#: What these flags mean with no value.
_BARE = {"repair": "auto", "observe": "on"}


class Once(argparse.Action):
    """By default the last of two flags would win, and the first would be lost without a word."""

    def __call__(self, _: object, arguments: argparse.Namespace, value: Any, flag: object = None) -> None:
        before = getattr(arguments, self.dest)
        if before is not None and self.dest == "senders":  # The status page's pins are pasted together.
            value = f"{before},{value}"
        elif before is not None:
            raise ConfigError(f"{self.option_strings[-1]} is given twice")
        setattr(arguments, self.dest, value)


def with_bare_repair(words: list[str]) -> list[str]:
    """In `--repair feed.txt` the flag is bare, and must not take the file for its value."""
    return [
        "--repair=auto" if word == "--repair" and _is_input(after) else word
        for word, after in pairwise([*words, ""])
    ]


def _is_input(word: str) -> bool:
    """Windows' shells leave wildcards to the program."""
    return word == "-" or "*" in word or "?" in word or (word != "auto" and os.path.exists(word))


def add_flags(parser: argparse.ArgumentParser, headings: dict[str, str], options: Iterable[Option]) -> None:
    """`headings` has the title of each group in the help, by the name of its first option."""
    for option in options:
        if option.name in headings:
            group = parser.add_argument_group(headings[option.name])
        group.add_argument(
            f"--{option.name}",
            action=Once,
            metavar=option.metavar,
            help=f"{option.help} (default: {option.default})" if option.default else option.help,
            nargs="?" if option.name in _BARE else None,
            const=_BARE.get(option.name),
        )
