import asyncio
import socket

from gateway.server.pool import Pool, _Worker
from gateway.server.proxy import Proxy
from gateway.server.worker import Worker


async def test_each_question_gets_its_own_answer_though_a_later_one_is_quicker(monkeypatch):
    async def describe_routes(_, wanted):
        await asyncio.sleep(0.05 if wanted == "slow" else 0)
        return [wanted]

    monkeypatch.setattr(Proxy, "describe_routes", describe_routes)
    monkeypatch.setattr("os.kill", lambda *_: None)  # The worker has no process of its own.
    ours, theirs = socket.socketpair()
    with ours, theirs:
        pool = Pool(lambda *_: None, 1)
        pool._workers[0] = _Worker(0, ours, 0, generation=1)
        monkeypatch.setattr(Worker, "_report", lambda _: None)
        working = asyncio.create_task(Worker(theirs).run())
        asyncio.get_running_loop().add_reader(ours, pool._listen, pool._workers[0])
        answers = await asyncio.gather(pool.describe_routes("slow"), pool.describe_routes("quick"))
        asyncio.get_running_loop().remove_reader(ours)
        ours.shutdown(socket.SHUT_WR)
        await working
    assert answers == [["slow"], ["quick"]]
