"""Arguments in, exit code out: 2 for a wrong option or config, 1 for a failure at run time."""

import argparse
import gc
import io
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..config.sources import ConfigError
from ..config.values import suggestion
from ..telemetry.errors import ServiceError, cause_of
from ..telemetry.logs import printable

#: Each is a module with a docstring, whose first line is its summary, `add_arguments(parser)` and
#: `run(arguments)`. Only the one that is asked for is imported.
COMMANDS = ("serve", "convert", "detect", "check", "charsets")

_EXAMPLES = """examples:
  utf8-gateway serve                                    print what clients send to port 9000, as UTF-8
  utf8-gateway serve --upstream 8080 --client-charset shift_jis
  utf8-gateway convert --charset gbk old.txt > new.txt

`utf8-gateway COMMAND --help` describes a command."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}; see `{self.prog} --help`")


def _parse(words: list[str]) -> argparse.Namespace | None:
    parser = _Parser(
        "utf8-gateway",
        description="A proxy that turns legacy charsets into UTF-8.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"utf8-gateway {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        module = import_module(f".{name}", __package__)
        text = module.__doc__ or ""
        summary = text.partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=text, allow_abbrev=False)
        command.formatter_class = parser.formatter_class
        module.add_arguments(command)
    if not words:
        parser.print_help()
        return None
    if not words[0].startswith("-") and words[0] not in COMMANDS:
        hint = suggestion(words[0], COMMANDS) or "; see `utf8-gateway --help`"
        raise ConfigError(f"unknown command {words[0]!r}{hint}")
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        word = unknown[0].partition("=")[0]
        if arguments.command is None:
            hint = suggestion(word, ["--version", "--help"]) or "; a command, such as serve, must come first"
            raise ConfigError(f"unknown option {word}{hint}")
        flags = re.findall(r"--[a-z-]+", commands.choices[arguments.command].format_usage())
        raise ConfigError(f"{arguments.command} does not take {word}{suggestion(word, flags)}")
    return arguments


def main() -> int:
    # Reports quote decoded text, which the code page of a redirected stream on Windows could not hold.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        if (arguments := _parse(sys.argv[1:])) is None:
            return 2
        # The modules are here to stay, so no collection need look at them, not even the one at exit.
        gc.freeze()
        gc.enable()
        status: int = import_module(f".{arguments.command}", __package__).run(arguments)
        sys.stdout.flush()
        return status
    except ConfigError as error:
        return _fail(2, str(error))
    except ServiceError as error:
        return _fail(1, str(error))
    except OSError as error:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again at exit, and complain
        if isinstance(error, BrokenPipeError):
            return 1
        return _fail(1, f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error))
    except KeyboardInterrupt:
        return 130


def _fail(status: int, message: str) -> int:
    print(f"utf8-gateway: {printable(message)}", file=sys.stderr)
    return status
