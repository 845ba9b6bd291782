"""lftp, through the gateway, against an FTP server whose file names are in GBK."""

import os
import subprocess
import sys

import pytest

from tests.loopback import PATIENCE
from tests.peers.programs import program, spawned
from tests.process import Gateway

FILES = {"销售报表.txt": b"sales", "客户/名单.csv": b"customers"}
SERVER = """
import sys
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer

class OldHandler(FTPHandler):
    encoding = "gbk"
    authorizer = DummyAuthorizer()
    proto_cmds = {name: cmd for name, cmd in FTPHandler.proto_cmds.items() if name not in ("FEAT", "OPTS")}

OldHandler.authorizer.add_anonymous(sys.argv[1])
server = FTPServer(("127.0.0.1", 0), OldHandler)
print(server.address[1], flush=True)
server.serve_forever()
"""


@pytest.fixture
def lftp(tmp_path):
    """Runs commands in a folder of its own, and returns what they print."""
    for name, content in FILES.items():
        (path := tmp_path / "served" / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    command = (sys.executable, "-X", "utf8", "-c", SERVER, tmp_path / "served")
    with (
        spawned(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
        Gateway("--upstream", int(server.stdout.readline()), "--upstream-charset", "gbk") as gateway,
    ):

        def run(commands):
            script = f"set net:max-retries 1; open ftp://127.0.0.1:{gateway.port}; {commands}"
            environment = os.environ | {"HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
            words = [program("lftp"), "-c", script]
            return subprocess.check_output(words, cwd=tmp_path, env=environment, timeout=PATIENCE)

        yield run


def test_a_name_that_is_typed_in_utf8_is_found(lftp):
    assert lftp("cat 客户/名单.csv") == b"customers"


@pytest.mark.parametrize(("setting", "codec"), [("", "gbk"), ("set ftp:charset gbk;", "utf-8")])
def test_a_mirror_fetches_every_file(lftp, tmp_path, setting, codec):
    lftp(f"{setting} mirror . copy")
    for name, content in FILES.items():
        assert (tmp_path / "copy" / os.fsdecode(name.encode(codec))).read_bytes() == content
