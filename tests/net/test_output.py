import errno
import os

from gateway.net import output
from tests.loopback import until


class FullDisk:
    """It takes ten bytes, and more only once it is given room."""

    def __init__(self):
        self.room, self.refusals, self.content = 10, 0, b""

    def fileno(self):
        return 2

    def write(self, data):
        taken = bytes(data[: self.room - len(self.content)])
        if not taken:
            self.refusals += 1
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.content += taken
        return len(taken)


async def test_the_log_goes_on_where_it_stopped_once_a_full_disk_has_room(monkeypatch):
    disk = FullDisk()
    monkeypatch.setattr(output, "open", lambda *_, **__: disk, raising=False)
    monkeypatch.setattr(output, "RETRY", 0.001)
    monkeypatch.setattr(output, "MAX_BACKLOG", 1)
    logger = output.Logger("text", "info")
    logger.log("info", "kept", {})
    await until(lambda: disk.refusals)
    logger.log("info", "dropped", {})
    await until(lambda: logger._dropped)
    disk.room = 1000
    await until(lambda: disk.content.count(b"\n") == 2)
    logger.close()
    assert [line.split(b" ", 1)[1] for line in disk.content.splitlines()] == [
        b"INFO kept",
        b"ERROR log lines dropped while stderr was blocked count=1",
    ]
