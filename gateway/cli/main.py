"""Arguments in, exit code out: 2 for a wrong option or config, 1 for a failure at run time."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from .. import __version__
from ..config.sources import ConfigError
from ..config.values import suggestion
from ..telemetry.errors import ServiceError, cause_of
from .options import with_bare_repair
from .reading import tell

#: Each is a module with a docstring, whose first line is its summary, `add_arguments(parser)` and
#: `run(arguments)`. Only the one that is asked for is imported.
COMMANDS = ("serve", "convert", "detect", "check", "charsets")

_HELP = """usage: utf8-gateway [-h] [--version] COMMAND ...

A proxy that turns legacy charsets into UTF-8.

commands:
{commands}

examples:
  utf8-gateway serve                                    print what clients send to port 9000, as UTF-8
  utf8-gateway serve --upstream 8080 --client-charset shift_jis
  utf8-gateway convert --charset gbk old.txt > new.txt

`utf8-gateway COMMAND --help` describes a command."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}; see `{self.prog} --help`")


def _command(name: str) -> Any:
    return import_module(f".{name}", __package__)


def _run(name: str = "", *words: str) -> int:
    if name in COMMANDS:
        arguments = _parse(name, list(words))
        # The modules are here to stay, so no collection need look at them, not even the one at exit.
        gc.freeze()
        gc.enable()
        return int(_command(name).run(arguments))
    if name == "--version":
        print(f"utf8-gateway {__version__}")
    elif name in ("", "-h", "--help"):
        summaries = (f"  {each:10}{_command(each).__doc__}".splitlines()[0] for each in COMMANDS)
        print(_HELP.format(commands="\n".join(summaries)))
    else:
        hint = suggestion(name, [*COMMANDS, "--version", "--help"])
        raise ConfigError(f"unknown command {name!r}{hint or '; a command, such as serve, must come first'}")
    return 0 if name else 2


def _parse(name: str, words: list[str]) -> argparse.Namespace:
    parser = _Parser(f"utf8-gateway {name}", description=_command(name).__doc__, allow_abbrev=False)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    _command(name).add_arguments(parser)
    takes_files = name in ("convert", "detect")
    parser.usage = f"%(prog)s [OPTIONS]{' [FILE ...]' if takes_files else ''}"
    arguments, others = parser.parse_known_args(with_bare_repair(words))
    is_after_flags = False
    for word in others:
        if word == "--" and not is_after_flags:
            is_after_flags = True
        elif takes_files and (is_after_flags or word == "-" or not word.startswith("-")):
            arguments.files.append(word)  # argparse stops taking files at the first flag after one.
        else:
            flag = word.partition("=")[0]
            flags = (f"--{key.replace('_', '-')}" for key in vars(arguments) if key != "files")
            hint = suggestion(flag, flags) or f"; see `{parser.prog} --help`"
            raise ConfigError(f"{name} does not take {flag}{hint}")
    return arguments


def _prepare_standard_streams() -> None:
    # The next file to be opened would take the place of a closed stream. Its stand-in is open the wrong way,
    # so that to use it for data is an error. Only messages may vanish.
    for name, flags in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), "r" if name == "stdin" else "w"))
    # Under PYTHONUNBUFFERED, what is left of a short write, as on a full disk, would be dropped in silence.
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1, errors=sys.stdout.errors, closefd=False)
    # Reports quote decoded text, which the code page of a redirected stream on Windows could not hold.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def main() -> int:
    _prepare_standard_streams()
    try:
        try:
            return _run(*sys.argv[1:])
        finally:  # `--help` leaves by SystemExit.
            sys.stdout.flush()
    except (ConfigError, ServiceError) as error:
        tell(None, str(error))
        return 2 if isinstance(error, ConfigError) else 1
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again at exit, and complain
        if not isinstance(error, BrokenPipeError):
            tell(error.filename, cause_of(error))
        return 1
    except KeyboardInterrupt:
        return 130
