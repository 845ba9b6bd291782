"""Convert files, or standard input, to UTF-8 or back.

Without --charset, the charset of each file is detected. A file may be of any size, and a binary file is
refused. An output file is replaced only once it is complete.

examples:
  utf8-gateway convert old.txt -o new.txt
  utf8-gateway convert --charset shift_jis --in-place sales/*.csv
  utf8-gateway convert --bom export.csv -o for-excel.csv
  utf8-gateway convert --to gbk --on-unencodable close prices.txt -o prices-gbk.txt
  utf8-gateway convert --config gateway.toml --route bank capture.bin
  tail -f mixed.log | utf8-gateway convert --detect line
"""

import argparse
import errno
import os
import stat
import sys
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import BinaryIO

from ..charsets import marked_by_bom
from ..config.sources import ConfigError
from ..stream.stage import STEP
from ..telemetry.errors import cause_of
from .conversion import Conversion, Plan, Refused
from .opening import FittedConversion
from .options import Once, add_flags
from .plans import OPTIONS, plan_from
from .reading import Source, input_names, open_input, shown_name, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the input (default: standard input)")
    output = parser.add_argument_group("output (default: standard output)").add_mutually_exclusive_group()
    output.add_argument("-o", "--output", action=Once, metavar="FILE", help="write to this file")
    output.add_argument("--in-place", action="store_true", help="replace each file with its conversion")
    parser.add_argument("--bom", action="store_true", help="start with a byte order mark, as Excel needs")
    add_flags(parser, {"charset": "conversion"}, OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    plan = plan_from(arguments)
    names = input_names(arguments.files)
    # glibc maps each block over 128 KiB afresh, until it has seen a larger one freed. The page faults of
    # that would be a tenth of the time for a large file.
    bytes(1 << 22)
    if arguments.in_place:
        return _convert_each_in_place(plan, names)
    output_name = "-" if arguments.output is None else arguments.output
    _check_is_no_input(output_name, names)
    try:
        with _open_output(output_name) as output:
            for index, name in enumerate(names):
                _convert(plan, name, output, b"" if index else plan.bom)
                plan = plan._replace(adds_declaration=False)  # The next file may be a part of this document.
    except Refused as refused:
        tell(name, *refused.args)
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
    from .writing import replacing  # Its imports would add a fifth to the start-up of every conversion.

    return replacing(name)


def _check_is_no_input(output_name: str, names: list[str]) -> None:
    output = 1 if output_name == "-" else output_name
    for name in names:
        with suppress(OSError):
            if os.path.isfile(output) and os.path.samefile(0 if name == "-" else name, output):
                raise ConfigError(f"{shown_name(name)} is both input and output; --in-place replaces a file")


def _convert_each_in_place(plan: Plan, names: list[str]) -> int:
    """A file that fails is left as it was, and the others are still converted."""
    if "-" in names:
        raise ConfigError("--in-place needs files, and cannot replace standard input")
    status = 0
    # A file that is named twice, or through a link as well, must not be converted twice.
    for name in {os.path.realpath(name): name for name in names}.values():
        try:
            _convert_in_place(plan, name)
        except Refused as refused:
            tell(name, *refused.args)
            status = 1
        except OSError as error:
            tell(name, cause_of(error))
            status = 1
    return status


def _convert_in_place(plan: Plan, name: str) -> None:
    from .contradictions import check_detected, check_named  # Otherwise a named charset needs no model.
    from .writing import replacing

    before = os.stat(name)
    if not stat.S_ISREG(before.st_mode):
        raise Refused("is not a regular file")
    check_named(name, plan)
    with open(name, "rb") as file:
        # It stays in its charset, and what reads it may need the mark, as Excel does.
        if (marked := marked_by_bom(file.read(STEP))) and marked is plan.target:
            plan = plan._replace(bom=marked.bom)
    with replacing(name, unless_same=True) as output:
        check_detected(name, _convert(plan, name, output, plan.bom))
        after = os.stat(name)
        if any(getattr(before, key) != getattr(after, key) for key in ("st_ino", "st_size", "st_mtime_ns")):
            raise Refused("another program changed it meanwhile, so it is left as it is")


def _convert(plan: Plan, name: str, output: BinaryIO, bom: bytes) -> Conversion:
    fitted = FittedConversion(plan, name)
    title = shown_name(name) if sys.stderr.isatty() and not output.isatty() else ""
    with open_input(name, buffering=0) as file, closing(Source(file, title)) as source:
        # The BOM waits for the first bytes, since a file that is refused must leave nothing.
        opening = source.read_opening(plan.options.decoding.hold)
        output.write(bom + fitted.convert(opening, source.now, source.has_ended).removeprefix(plan.bom))
        while not (source.has_ended or fitted.conversion.stopped):
            if source.size is None:  # Someone may be watching what a pipe brings.
                output.flush()
            data = source.read(fitted.conversion.deadline)
            output.write(fitted.convert(data, source.now, source.has_ended))
    output.flush()
    tell(name, *fitted.conversion.problems())
    if fitted.conversion.stopped:
        raise Refused
    return fitted.conversion
