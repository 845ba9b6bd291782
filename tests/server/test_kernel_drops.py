from gateway.server import kernel_drops


async def test_the_count_stays_with_a_route_that_is_renamed_or_moves(monkeypatch):
    def counts():
        return {name: count for (_, name, _), count in drops.samples().items()}

    in_kernel = {"first": 3, "second": 4, "third": 5}
    monkeypatch.setattr(kernel_drops, "dropped_by_kernel", in_kernel.get)
    drops = kernel_drops.KernelDrops(lambda *_: None)
    drops.watch({"first": "old"})
    drops.watch({"first": "new", "second": "other"})
    assert counts() == {"new": 3, "other": 4}
    drops.watch({"first": "other", "second": "new"})
    assert counts() == {"other": 3, "new": 4}
    drops.watch({"third": "new"})
    assert counts() == {"other": 3, "new": 9}
    drops.watch({"third": "other"})
    assert counts() == {"other": 12}
    drops.watch({})
