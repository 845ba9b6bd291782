"""Replaces a file all at once, so that nobody ever finds it half written.

    with replacing("sales.csv") as file:
        file.write(text)

The new content goes to a hidden file in the same folder, which is renamed only if the block succeeds.
"""

import filecmp
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ..system import copy_owner, signals_named


@contextmanager
def replacing(name: str, unless_same: bool = False) -> Iterator[BinaryIO]:
    """A symbolic link is followed, and stays a link."""
    path = os.path.realpath(name)
    with _unwinding_on_signals():
        with _blaming(name):
            descriptor, temporary = tempfile.mkstemp(prefix=".utf8-gateway-", dir=os.path.dirname(path))
        try:
            with _blaming(name, unless_named=True), open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            with _blaming(name):
                if not (unless_same and filecmp.cmp(path, temporary, shallow=False)):
                    _copy_permissions(path, temporary)
                    os.replace(temporary, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)


def _copy_permissions(old: str, new: str) -> None:
    if not os.path.exists(old):
        umask = os.umask(0)
        os.umask(umask)
        os.chmod(new, 0o666 & ~umask)
        return
    copy_owner(os.stat(old), new)
    shutil.copystat(old, new)  # This brings extended attributes, and so access lists, too.
    os.utime(new)


@contextmanager
def _blaming(name: str, unless_named: bool = False) -> Iterator[None]:
    """An error names the user's file. A failed write names none, and the hidden file would mean nothing."""
    try:
        yield
    except OSError as error:
        if not (unless_named and error.filename):
            error.filename = name
        raise


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these signals end the process on the spot, which would leave the hidden file behind."""
    fatal = [each for each in signals_named("SIGTERM", "SIGHUP") if signal.getsignal(each) is signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
