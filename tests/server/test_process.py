import asyncio
import gc
import time

import pytest

from core.engine.engine import Engine
from core.kube.credentials import Credentials
from core.kube.outbox import Outbox
from core.kube.transport import Transport
from core.kube.watch import Watch
from core.model.nodes import Node
from core.sandbox.processes import free_port
from core.server import process
from core.server.scheduler import Scheduler
from tests.builders import node
from tests.kube.stand_in import kubeconfig, listing, serving


@pytest.fixture
def credentials(tmp_path):
    """Of a cluster with one node, in which nothing ever happens."""

    def respond(request):
        items = [node("a")] if "/nodes" in request.path else []
        return None if "watch=" in request.path else (200, listing(*items))

    thresholds = gc.get_threshold()
    with serving(respond) as url:
        yield Credentials(kubeconfig(tmp_path, url))
    gc.unfreeze()
    gc.set_threshold(*thresholds)


def schedule(engine, credentials, transport_type=Transport):
    """Until the engine calls its `stop`."""

    async def run():
        async with transport_type(credentials) as transport:
            scheduler = Scheduler(engine, Outbox("test"), transport, [Watch(Node)])
            engine.stop = scheduler.stop
            await scheduler.run()

    asyncio.run(run())


@pytest.mark.parametrize("call", ["apply", "decide"])
def test_a_bug_in_the_engine_ends_the_process_with_its_traceback(
    call, credentials, monkeypatch, caplog
):
    monkeypatch.setattr(process, "start_logging", lambda: None)
    monkeypatch.setattr(Engine, "wake_at", 0.0)
    monkeypatch.setattr(Engine, call, lambda *_: 1 / 0)
    assert process.serve(credentials, "corral", "127.0.0.1", free_port()) == 1
    assert caplog.text.count("ZeroDivisionError") == 1


def test_the_engine_is_asked_when_its_timer_is_due_and_not_before(credentials):
    class Sleepy(Engine):
        wake_at = time.time() + 0.3

        def decide(self, now, budget):
            self.asked_at = now
            self.stop()
            return []

    schedule(engine := Sleepy(), credentials)
    assert engine.asked_at >= engine.wake_at


def test_a_watch_that_failed_is_given_time_to_catch_up_before_the_next_decision(credentials):
    class Eager(Engine):
        wake_at = None

        def decide(self, now, budget):
            self.asked_at = time.monotonic()
            self.stop()
            return []

    class Flaky(Transport):
        async def follow(self, watch, deliver, heard):
            engine.wake_at = 0.0
            for current in (False, True):
                watch.current = current
                engine.resumed_at = time.monotonic()
                heard()
                await asyncio.sleep(0.01)

    schedule(engine := Eager(), credentials, Flaky)
    assert engine.asked_at - engine.resumed_at >= 0.5
