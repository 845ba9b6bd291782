"""A real telnet client on a pseudo-terminal, in front of an old server that the test plays."""

import asyncio
import os
import pty
import re

import pytest

from tests.loopback import PATIENCE, Network
from tests.peers.programs import program, spawned
from tests.process import Gateway

WILL_ECHO, WILL_SUPPRESS_GO_AHEAD, DO_WINDOW_SIZE = b"\xff\xfb\x01", b"\xff\xfb\x03", b"\xff\xfd\x1f"
COMMANDS = re.compile(rb"\xff(?:\xfa.*?\xff\xf0|[\xfb-\xfe].)", re.S)


async def shown(screen, text):
    loop, seen, readable = asyncio.get_running_loop(), b"", asyncio.Event()
    loop.add_reader(screen, readable.set)
    async with asyncio.timeout(PATIENCE):
        while text.encode() not in seen:
            await readable.wait()
            seen += os.read(screen, 4096)
            await asyncio.sleep(0)
            readable.clear()
    loop.remove_reader(screen)
    return seen.decode()


@pytest.mark.parametrize("detected", [False, True], ids=["named", "detected"])
@pytest.mark.parametrize(
    ("codec", "banner", "typed"),
    [
        ("big5", "歡迎光臨本站，請輸入您的代號與密碼，或以訪客身分參觀。", "許功蓋"),
        ("cp1251", "Добро пожаловать! Земля зовёт тебя, назови своё имя, путник.", "Яна идёт в поля"),
    ],
)
async def test_it_reads_from_and_types_to_an_old_server(codec, banner, typed, detected):
    options = ["auto", "--reverse", "encode"] if detected else [codec]
    screen, terminal = pty.openpty()
    with (
        Network() as network,
        Gateway("--upstream", network.upstream, "--upstream-charset", *options) as gateway,
        spawned(program("telnet"), "-8", "127.0.0.1", gateway.port, stdin=terminal, stdout=terminal),
    ):
        server = await network.accept()
        await server.send(WILL_ECHO + WILL_SUPPRESS_GO_AHEAD + DO_WINDOW_SIZE)
        heard = b""
        while b"\xff\xf0" not in heard:  # the end of the window size, its last answer
            heard += await server.receive()
        assert b"\xff\xfd\x01" in heard
        await server.send(f"{banner}\r\n{banner}\r\n> ".encode(codec).replace(b"\xff", b"\xff\xff"))
        assert (await shown(screen, "> ")).count(banner) == 2
        os.write(screen, f"{typed}.".encode())
        while not heard.endswith(b"."):
            heard += await server.receive()
        assert COMMANDS.sub(b"", heard) == f"{typed}.".encode(codec).replace(b"\xff", b"\xff\xff")
    os.close(screen)
    os.close(terminal)
