import asyncio
import gc
import logging
import time

import pytest

from core.engine.engine import Engine
from core.kube.credentials import Credentials
from core.kube.outbox import Outbox
from core.kube.transport import Transport
from core.sandbox.processes import free_port
from core.server import process, sources
from core.server.logs import OneLine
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

    async def run(engine):
        async with Transport(credentials) as transport:
            scheduler = Scheduler(engine, Outbox("test"), transport, sources.watches("corral"))
            engine.stop = scheduler.stop
            await scheduler.run()

    asyncio.run(run(engine := Sleepy()))
    assert engine.asked_at >= engine.wake_at


def test_a_message_cannot_start_a_line_or_drive_a_terminal():
    record = logging.makeLogRecord({"msg": 'a\nlevel=error \x1b[2J"', "levelname": "INFO"})
    assert OneLine().format(record).endswith(r' level=info msg="a\nlevel=error \u001b[2J\""')
