import asyncio

import pytest

from gateway.net import scheduler
from gateway.net.scheduler import LONGEST_RUN, SHARE, TURN, Scheduler


class World:
    """A scheduler under a clock that only its tasks move."""

    def __init__(self):
        self.now = 0.0
        self.turns = []
        self.scheduler = Scheduler()

    async def run_passes(self, count):
        for _ in range(count):
            await asyncio.sleep(0)


class Job:
    def __init__(self, world, name, turns, is_brief=False):
        self.world, self.name, self.turns_left = world, name, turns
        self.served_until = 0.0
        world.scheduler.enqueue(self, is_brief)

    def take_turn(self, now):
        self.world.now += 1.5 * TURN
        self.world.turns.append(self.name)
        self.turns_left -= 1
        if self.turns_left:
            self.world.scheduler.enqueue(self)


@pytest.fixture
async def world(monkeypatch):
    world = World()
    monkeypatch.setattr(scheduler, "monotonic", lambda: world.now)
    return world


@pytest.mark.parametrize("floods", [3, 300])
async def test_a_pass_takes_one_share_however_many_wait(world, floods):
    for number in range(floods):
        Job(world, number, 1000)
    await world.run_passes(20)
    assert 10 <= len(world.turns) <= 20


@pytest.mark.parametrize("passes_before", [0, 30, 330])
async def test_a_brief_job_goes_ahead_of_floods_new_or_old(world, passes_before):
    for number in range(50):
        Job(world, number, 10_000)
    await world.run_passes(passes_before)
    world.turns.clear()
    Job(world, "short", 1, is_brief=True)
    await world.run_passes(5)
    assert "short" in world.turns


async def test_no_long_job_starves(world):
    jobs = [Job(world, number, 20) for number in range(50)]
    await world.run_passes(110)
    assert set(world.turns) == set(range(50))
    assert max(job.turns_left for job in jobs) - min(job.turns_left for job in jobs) <= 1
    await world.run_passes(1000)
    assert (len(world.turns), world.scheduler.is_busy) == (1000, False)


async def test_dear_work_outside_the_queue_makes_it_busy_for_a_pass(world):
    world.scheduler.note_dear_work(SHARE / 2)
    assert not world.scheduler.is_busy
    world.scheduler.note_dear_work(SHARE)
    assert world.scheduler.is_busy
    await world.run_passes(3)
    assert not world.scheduler.is_busy


@pytest.mark.parametrize("cheap_work", [10 * TURN, 10 * LONGEST_RUN])
async def test_a_loop_that_is_full_of_cheap_events_leaves_the_queue_its_part(world, cheap_work):
    Job(world, "long", 10_000)
    for _ in range(20):
        world.now += cheap_work
        await world.run_passes(1)
    for_each_pass = 1.5 * TURN * len(world.turns) / 20
    assert for_each_pass == pytest.approx(min(cheap_work, LONGEST_RUN), rel=0.2)


async def test_a_pause_of_the_process_is_not_charged_to_the_job_that_met_it(world):
    class Unlucky(Job):
        def take_turn(self, now):
            self.world.now += 0.5 if self.turns_left == 2 else 0.0
            super().take_turn(now)

    for number in range(50):
        Job(world, number, 10_000)
    unlucky = Unlucky(world, "unlucky", 2)
    await world.run_passes(200)
    assert unlucky.turns_left == 0
