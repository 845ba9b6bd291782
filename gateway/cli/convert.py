"""Convert files, or standard input, to UTF-8 or back.

It streams, so a file may be of any size, and each file is read on its own. A binary file is refused.
A file that is written is replaced all at once, or not at all.

examples:
  utf8-gateway convert old.txt -o new.txt
  utf8-gateway convert --charset shift_jis --in-place sales/*.csv
  utf8-gateway convert --to gbk --on-unencodable close prices.txt -o prices-gbk.txt
  utf8-gateway convert --config gateway.toml --route bank capture.bin
  tail -f mixed.log | utf8-gateway convert --detect line
"""

import argparse
import errno
import os
import stat
import sys
from contextlib import AbstractContextManager, closing, nullcontext
from typing import BinaryIO

from ..charsets import UTF_8
from ..charsets.ascii import is_valid_utf8
from ..config.sources import ConfigError
from ..telemetry.errors import cause_of
from ..telemetry.logs import printable
from .conversion import Conversion, Plan, refusal
from .options import add_flags
from .plans import OPTIONS, plan_from
from .reading import Progress, Source, open_input, shown_name
from .rehearsal import for_document, rehearse
from .writing import replacing


class _Failed(Exception):
    """A file could not be converted, and the user has been told why."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="- or none for standard input")
    output = parser.add_argument_group("output (default: standard output)").add_mutually_exclusive_group()
    output.add_argument("-o", "--output", action="append", metavar="FILE", help="write to this file")
    output.add_argument("--in-place", action="store_true", help="replace each file, and keep its mode")
    add_flags(parser, "conversion", OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    plan = plan_from(arguments)
    names = arguments.files or ["-"]
    if arguments.in_place:
        return _convert_each_in_place(plan, names)
    output_name, *others = arguments.output or ["-"]
    if others:
        raise ConfigError("--output is given twice")
    _check_is_no_input(output_name, names)
    try:
        with _open_output(output_name) as output:
            for name in names:
                _convert(plan, name, output)
    except _Failed:
        return 1
    return 0


def _open_output(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-":
        return nullcontext(sys.stdout.buffer)
    # A device or a pipe cannot be replaced. Nor may /dev/stdout be, even where it leads to a regular file.
    is_descriptor = os.path.abspath(name).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_descriptor or name.endswith("/") or (os.path.exists(name) and not os.path.isfile(name)):
        return open(name, "ab")
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    return replacing(name)


def _check_is_no_input(output_name: str, names: list[str]) -> None:
    output = _identity(1 if output_name == "-" else output_name)
    for name in names:
        if output and _identity(0 if name == "-" else name) == output:
            raise ConfigError(f"{shown_name(name)} is both input and output; --in-place replaces a file")


def _identity(file: str | int) -> tuple[int, int] | None:
    """What all the names of one regular file have in common. Anything else has none."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _convert_each_in_place(plan: Plan, names: list[str]) -> int:
    """A file that fails is left as it was, and the others are still converted."""
    if "-" in names:
        raise ConfigError("--in-place needs files, and cannot replace standard input")
    status = 0
    # A file that is named twice, or through a link as well, must not be converted twice.
    for name in {os.path.realpath(name): name for name in names}.values():
        try:
            _convert_in_place(plan, name)
        except (_Failed, OSError) as error:
            if isinstance(error, OSError):
                _tell(name, cause_of(error))
            status = 1
    return status


def _convert_in_place(plan: Plan, name: str) -> None:
    before = os.stat(name)
    if not stat.S_ISREG(before.st_mode):
        raise _fail(name, "is not a regular file")
    with replacing(name) as output:
        _convert(plan, name, output, is_in_place=True)
        after = os.stat(name)
        if any(getattr(before, key) != getattr(after, key) for key in ("st_ino", "st_size", "st_mtime_ns")):
            raise _fail(name, "another program changed it meanwhile, so it is left as it is")


def _convert(plan: Plan, name: str, output: BinaryIO, is_in_place: bool = False) -> None:
    with open_input(name) as file:
        source = Source(file)
        opening = source.read_opening(plan.options.decoding.hold)
        rehearsal = rehearse(for_document(plan, name, opening), opening, source.has_ended)
        if rehearsal.sign:
            raise _fail(name, refusal(rehearsal.sign, rehearsal.offset))
        if is_in_place and _is_converted_already(plan, opening):
            raise _fail(name, "is UTF-8 already, so it is left as it is; --protocol text converts it again")
        progress = Progress(shown_name(name), source, sys.stderr.isatty() and not output.isatty())
        with closing(Conversion(rehearsal.plan)) as conversion:
            try:
                _copy(opening, source, conversion, output, progress)
            finally:
                progress.erase()
            for problem in conversion.problems():
                _tell(name, problem)
            if conversion.stopped:
                raise _Failed


def _copy(data: bytes, source: Source, conversion: Conversion, output: BinaryIO, progress: Progress) -> None:
    while True:
        output.write(conversion.convert(data, source.now))
        if source.has_ended or conversion.stopped:
            break
        if source.size is None:  # Someone may be watching what a pipe brings.
            output.flush()
        progress.update()
        data = source.read(conversion.deadline)
    output.write(conversion.end(source.now))
    output.flush()


def _is_converted_already(plan: Plan, opening: bytes) -> bool:
    """A command that is run a second time would garble the files that it converted the first time."""
    named = plan.reading and plan.reading.decoding.fixed_charset
    if not named or plan.relay_name == "text" or opening.isascii():
        return False
    from ..detection.ranking import rank  # Otherwise a named charset needs no model.

    return (
        is_valid_utf8(opening, truncated=True)
        and rank(opening, (UTF_8, named), truncated=True)[0].charset is UTF_8
    )


def _tell(name: str, message: str) -> None:
    print(f"utf8-gateway: {shown_name(name)}: {printable(message)}", file=sys.stderr)


def _fail(name: str, message: str) -> _Failed:
    _tell(name, message)
    return _Failed()
