import asyncio
import socket
from functools import partial
from types import SimpleNamespace

from gateway.server.channel import Channel
from gateway.server.pool import Pool, _Worker
from gateway.server.proxy import Proxy
from gateway.server.worker import Report, Worker
from tests.loopback import until


async def test_each_question_gets_its_own_answer_though_a_later_one_is_quicker(monkeypatch):
    async def describe_routes(_, wanted):
        if wanted == "slow":
            await quick_is_answered.wait()
        quick_is_answered.set()
        return [wanted]

    quick_is_answered = asyncio.Event()
    monkeypatch.setattr(Proxy, "describe_routes", describe_routes)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        pool = Pool(lambda *_: None, 1)
        worker = pool._workers[0] = _Worker(ours, 0, lambda _: None)
        worker.report = Report(generation=1)
        monkeypatch.setattr(Worker, "_report", lambda _: None)
        working = asyncio.create_task(Worker(theirs).run())
        answers = await asyncio.gather(pool.describe_routes("slow"), pool.describe_routes("quick"))
        worker.channel.close()
        await working
    assert answers == [["slow"], ["quick"]]


async def test_both_ends_may_send_more_than_the_channel_holds_and_each_socket_stays_with_its_message():
    def note(heard, message, sockets):
        heard.append((message, [sock.getsockname() for sock in sockets]))
        for sock in sockets:
            sock.close()

    heard = [], []
    receivers = [SimpleNamespace(note=partial(note, each)) for each in heard]
    ends = [Channel(*end, lambda: None) for end in zip(socket.socketpair(), receivers, strict=True)]
    due = []
    for number in range(3):
        message = {"number": number, "text": "я\n" * 200_000}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            due.append((message, [listener.getsockname()] * number))
            for end in ends:
                end.call("note", message, [listener] * number)
    await until(lambda: len(heard[0]) == len(heard[1]) == 3)
    assert heard == (due, due)
    for end in ends:
        end.close()
