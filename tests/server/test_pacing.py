"""On a clock that moves only when an answer works or its pacer sleeps."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from core.model.actions import Bind
from core.server.web import pacing
from core.server.web.answers import as_json
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE, Pacer
from tests.builders import node, pod


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, worked=0.0)

    async def sleep(seconds):
        clock.now += seconds and max(seconds, 1e-6)
        await asyncio.sleep(0)

    def read():
        return clock.now

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=read, perf_counter=read))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
    return clock


async def answer(pacer, clock, steps):
    """Each step takes a tenth of a millisecond. Gives the most steps that one slice took."""

    def work():
        for _ in range(steps):
            clock.now += 0.0001
            clock.worked += 0.0001
            yield b"."

    parts, is_whole, pieces = [], False, work()
    while not is_whole:
        part, is_whole = await pacer.slice(pieces)
        parts.append(len(part))
    assert sum(parts) == steps
    return max(parts)


@pytest.mark.parametrize("clients", [1, 10])
@pytest.mark.parametrize(("is_busy", "share"), [(True, 0.03), (False, 1)])
def test_all_clients_share_a_few_percent_while_binds_wait(clock, clients, is_busy, share):
    async def ask():
        pacer = Pacer(lambda: is_busy, saves_seconds=0.5)
        return await asyncio.gather(*(answer(pacer, clock, 10_000) for _ in range(clients)))

    assert max(asyncio.run(ask())) <= 21
    assert clock.worked / (clock.now - 1000) == pytest.approx(share, rel=0.05)


def test_a_small_answer_now_and_then_does_not_wait(clock):
    asyncio.run(answer(Pacer(lambda: True, saves_seconds=0.5), clock, 100))
    assert clock.now - 1000 == pytest.approx(clock.worked)


def test_clients_are_held_back_until_the_last_bind_is_answered(served, world):
    desk, outbox = Desk(served.scheduler), served.scheduler.outbox
    world.add(node("n"), pod("p"))
    assert desk.is_busy()
    for action in world.engine.decide(world.now, 64):
        if isinstance(action, Bind):
            outbox.add(action, world.now)
    world.settle()
    ((delivery, _),) = outbox.take(0)
    assert desk.is_busy()
    outbox.settle(delivery, b"{}", 0)
    assert not desk.is_busy()


def test_generators_are_written_as_lists():
    def lazy(*items):
        yield from items

    value = {"a": lazy(), "b": lazy(PAUSE, 1, PAUSE, {"c": lazy('"'), "d": {}}, PAUSE)}
    assert json.loads(b"".join(as_json(value))) == {"a": [], "b": [1, {"c": ['"'], "d": {}}]}
