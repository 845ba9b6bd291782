import asyncio
import errno
import os
import signal
import threading

import pytest

from gateway.budget import PROCESS as BUDGET
from gateway.net import capture
from gateway.net.capture import Captures, Recording, spelt, stem_for
from gateway.telemetry.metrics import Counters
from tests.loopback import Network, running, until
from tests.net.test_attendant import passes
from tests.net.test_datagram_routes import post
from tests.process import PATIENCE, Gateway


@pytest.fixture(autouse=True)
def _quick_writes(monkeypatch):
    monkeypatch.setattr(capture, "DELAY", 0)
    monkeypatch.setattr(capture, "LAST_WRITES", 0.2)


@pytest.fixture
def stalled_disk(monkeypatch):
    """Nothing is written until the event is set."""
    is_working = threading.Event()
    write = Recording.write
    monkeypatch.setattr(Recording, "write", lambda *arguments: is_working.wait() and write(*arguments))
    yield is_working
    is_working.set()


def parts(folder, side="client"):
    return [path.read_bytes() for path in sorted(folder.glob(f"*.{side}"))]


async def test_each_side_has_a_private_file_of_the_bytes_as_they_were_sent(tmp_path):
    async with running(name="../con.1", client_charset="gbk", capture=tmp_path) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"\xd6\xd0\n", "中\n".encode())
        await passes(upstream, client, "文\n".encode(), b"\xce\xc4\n")
        await until(lambda: parts(tmp_path, "upstream") == ["文\n".encode()])
        assert parts(tmp_path) == [b"\xd6\xd0\n"]
        for name in os.listdir(tmp_path):
            assert name.startswith("con-1_") and f"_127.0.0.1-{client.sock.getsockname()[1]}_0001." in name
            assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


async def test_a_senders_datagrams_share_a_file_of_counted_frames(tmp_path):
    async with running(listen="udp://0", capture=tmp_path) as gateway:
        post(gateway.name, b"one\n", b"")
        post(gateway.name, b"three")
        await until(lambda: parts(tmp_path) == [b"4 one\n5 three"])
        assert gateway.metric("capture_dropped_bytes_total") == 0


async def test_a_reload_starts_and_stops_the_capture_of_an_open_connection(tmp_path):
    async with running() as gateway:
        client, upstream = await gateway.link()
        for line, folder in ((b"before\n", tmp_path), (b"during\n", None), (b"after\n", None)):
            await passes(client, upstream, line)
            gateway.reload(capture=folder)
    assert parts(tmp_path) == [b"during\n"]


async def test_the_oldest_parts_go_and_no_other_file(tmp_path):
    earlier = tmp_path / f"{spelt(stem_for('old', 'peer'))}_0001.client"
    for path in (earlier, tmp_path / "notes.client"):
        path.write_bytes(b"old")
        os.utime(path, (1, 1))
    limit = 1 << 18
    captures = Captures(lambda *_: None)
    captures.configure([str(tmp_path), f"{tmp_path}/."], limit)
    recording = Recording(str(tmp_path), stem_for("new", "peer"), "upstream", Counters("new"))
    packets = [b"%07d\n" % number * 512 for number in range(200)]
    for packet in packets:
        captures.add(recording, packet)
    captures.close()
    kept = b"".join(parts(tmp_path, "upstream"))
    assert b"".join(packets).endswith(kept) and 0.75 * limit < len(kept) <= limit
    assert [path.name for path in tmp_path.glob("*.client")] == ["notes.client"]


@pytest.mark.parametrize(("route", "start"), [("касса 1", "касса-1_"), ("倉庫" * 99, "倉庫" * 10 + "倉_")])
async def test_a_route_keeps_its_name_in_any_script_and_its_parts_are_still_deleted(tmp_path, route, start):
    old = tmp_path / f"{spelt(stem_for(route, 'peer'))}_0001.client"
    assert old.name.startswith(start)
    old.write_bytes(bytes(1 << 18))
    captures = Captures(lambda *_: None)
    captures.configure([str(tmp_path)], 1 << 18)
    await until(lambda: not old.exists())
    captures.close()


@pytest.mark.parametrize(("workers", "looks_again"), [(1, False), (2, True)])
async def test_a_folder_with_room_is_listed_again_only_if_others_write_there(
    tmp_path, monkeypatch, workers, looks_again
):
    looks = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: looks.append(folder) or scandir(folder))
    captures = Captures(lambda *_: None)
    captures.configure([str(tmp_path)], 64 * capture.BLOCK, workers)
    for _ in range(50):
        captures.add(Recording(str(tmp_path), stem_for("new", "peer"), "client", Counters("new")), b"x")
    await until(lambda: len(os.listdir(tmp_path)) == 50)
    captures.close()
    assert (len(looks) > 1) == looks_again


async def test_a_slow_disk_stalls_no_traffic_and_a_gap_starts_a_new_part(tmp_path, stalled_disk, monkeypatch):
    monkeypatch.setattr(capture, "MAX_WAITING", 1)
    async with running(capture=tmp_path) as gateway:
        client, upstream = await gateway.link()
        await passes(client, upstream, b"kept\n")
        await until(lambda: BUDGET.used)
        await passes(client, upstream, b"missed\n")
        assert (await gateway.logged("a capture has a gap"))["error"] == "the disk is too slow"
        stalled_disk.set()
        await until(lambda: not BUDGET.used)
        await passes(client, upstream, b"kept too\n")
        await until(lambda: parts(tmp_path) == [b"kept\n", b"kept too\n"])
        assert gateway.metric("capture_dropped_bytes_total") == len(b"missed\n")


async def test_a_full_disk_is_counted_and_is_not_littered_with_empty_files(tmp_path, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    async with running(capture=tmp_path) as gateway:
        monkeypatch.setattr(capture.os, "write", write)
        assert await gateway.carry(b"missed\n") == b"missed\n"
        await until(lambda: gateway.metric("capture_dropped_bytes_total") == 7)
        monkeypatch.undo()
        assert not os.listdir(tmp_path)


async def test_what_a_cut_leaves_unread_is_counted(tmp_path):
    sent = b"<13>Mar  4 05:06:07 till pos: up\n" * 2000
    async with running(Network(listening=False), capture=tmp_path, connect_timeout=0.1) as gateway:
        await gateway.network.dial(gateway.name).send(sent)
        await gateway.logged("connection ended")
    kept = b"".join(parts(tmp_path))
    assert sent.startswith(kept) and len(kept) + gateway.metric("capture_dropped_bytes_total") == len(sent)
    if kept != sent:  # How much is read before the cut depends on timing.
        assert (await gateway.logged("a capture has a gap"))["error"] == "its connection was cut"


async def test_a_disk_that_hangs_does_not_hold_up_the_end_and_the_log_says_so(tmp_path, stalled_disk):
    async with running(capture=tmp_path) as gateway:
        await gateway.carry(b"missed\n")
    assert gateway.metric("capture_dropped_bytes_total") == 7
    assert (await gateway.logged("captures are incomplete"))["gaps"] == 1
    assert all(thread.daemon for thread in threading.enumerate() if "_run" in thread.name)


async def test_a_batch_leaves_the_memory_account_with_the_connection_that_filled_it(tmp_path):
    captures = Captures(lambda *_: None)
    captures.configure([str(tmp_path)], 1 << 30)
    BUDGET.current = holder = object()
    captures.add(
        Recording(str(tmp_path), stem_for("any", ""), "client", Counters("any")), bytes(capture.BATCH)
    )
    assert BUDGET.current is holder and not BUDGET.held_by(holder)
    captures.close()


async def test_workers_write_their_last_bytes_before_they_stop(tmp_path):
    lines = [b"line %d\n" % number for number in range(8)]
    with (
        Network() as network,
        Gateway("--upstream", network.upstream, "--workers", 2, "--capture", tmp_path) as gateway,
    ):
        for line in lines:
            await network.carry(gateway.port, line)
        gateway.process.send_signal(signal.SIGTERM)
        assert await asyncio.to_thread(gateway.process.wait, PATIENCE) == 0
    assert sorted(parts(tmp_path)) == lines
