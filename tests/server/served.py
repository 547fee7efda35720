"""The scheduler's HTTP side on loopback, in front of a `World`."""

import asyncio
import json
import threading
from types import SimpleNamespace

import urllib3
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from core.kube.errors import Unreachable
from core.kube.outbox import Outbox
from core.model.pods import Pod
from core.server.web.app import application
from tests.world import World

P = "/ws/v1/partition/default"


class Served:
    """While a request may be under way, change the world only through `call`."""

    def __init__(self):
        self.world = world = World()
        self.journal = world.engine.witness
        self.scheduler = SimpleNamespace(
            engine=world.engine,
            outbox=Outbox("test"),
            watches=[SimpleNamespace(kind=Pod, current=True)],
            synced=True,
            is_current=True,
            is_leader=True,
            is_stuck=False,
            audits=0,
            rebuilds=0,
        )
        # Stands in for the API server's reviews of tokens.
        self.review = lambda _: Unreachable("there is no API server")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self._runner = self.run(self._start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *_):
        self.run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def call(self, function, *args):
        async def on_the_loop():
            function(*args)
            self.world.settle()

        self.run(on_the_loop())

    def request(self, path, method="GET", **options):
        return urllib3.request(method, self.url + path, retries=False, timeout=60, **options)

    def get(self, path, status=200, **options):
        """The JSON of the answer, once the engine has come to rest."""
        if self.scheduler.is_leader:
            self.call(lambda: None)
        reply = self.request(path, **options)
        assert reply.status == status, reply.data
        return json.loads(reply.data)

    def samples(self):
        self.call(lambda: None)
        families = text_string_to_metric_families(self.request("/metrics").data.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The one sample that carries these labels, or None."""
        found = [s for s in self.samples() if s.name == name and labels.items() <= s.labels.items()]
        assert len(found) <= 1, found
        return found[0].value if found else None

    async def _start(self):
        async def ask(request):
            return self.review(request)

        app = application(self.scheduler, "127.0.0.1", ask)
        runner = web.AppRunner(app, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    async def _stop(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
