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
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from ..system import copy_owner, signals_named

_HIDDEN = ".utf8-gateway-"


@contextmanager
def replacing(name: str, unless_same: bool = False) -> Iterator[BinaryIO]:
    """A symbolic link is followed, and stays a link."""
    path = os.path.realpath(name)
    with ExitStack() as undo:
        # By default these signals end the process on the spot, which would leave the hidden file behind.
        for each in signals_named("SIGTERM", "SIGHUP"):
            if signal.getsignal(each) is signal.SIG_DFL:
                signal.signal(each, lambda number, frame: sys.exit(128 + number))
                undo.callback(signal.signal, each, signal.SIG_DFL)
        temporary = ""
        try:
            descriptor, temporary = tempfile.mkstemp(prefix=_HIDDEN, dir=os.path.dirname(path))
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            if not (unless_same and filecmp.cmp(path, temporary, shallow=False)):
                _copy_permissions(path, temporary)
                os.replace(temporary, path)
        except OSError as error:
            # A failed write names no file, and the hidden one would mean nothing to the user.
            if error.filename in (None, path) or _HIDDEN in str(error.filename):
                error.filename = name
            raise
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
