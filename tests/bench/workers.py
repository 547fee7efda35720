"""Whether a second worker makes each review dearer. Reviews go straight to the webhook."""

import asyncio
import base64
import ssl
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass

import aiohttp
import msgspec
import psutil

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox.install import WEBHOOK
from core.sandbox.processes import free_port
from tests.bench.admission import workers_of
from tests.bench.client import BenchError, concurrently
from tests.bench.plane import cpu_seconds
from tests.bench.report import CORRAL, Measure
from tests.webhook.reviews import review

CONNECTIONS = 32
# The two servers take turns, so that drift in the machine favours neither.
ROUNDS = 3


@dataclass(frozen=True)
class Workers:
    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (
        Measure("growth", "CPU a review with two workers, as a multiple of one's", at_most=1.15),
        Measure("cpu_1", "CPU ms a review, one worker"),
        Measure("cpu_2", "CPU ms a review, two workers"),
        Measure("rate_1", "Reviews a second, one worker"),
        Measure("rate_2", "Reviews a second, two workers"),
        Measure("least", "% of the CPU that the less busy worker used"),
    )

    async def trial(self, plane, contender):
        box, pods = plane.box, plane.scene.arrivals
        reviews = [msgspec.json.encode(review(pod, pod["metadata"]["namespace"])) for pod in pods]
        box.install()
        async with AsyncExitStack() as sessions:
            one, two = Server(box, 1), Server(box, 2)
            for server in (one, two):
                await server.connect(sessions, reviews[0])
            for server in (one, two) * ROUNDS:
                await server.time(reviews)
        return {
            "growth": two.cpu_ms / one.cpu_ms,
            "cpu_1": one.cpu_ms,
            "cpu_2": two.cpu_ms,
            "rate_1": one.answered / one.seconds,
            "rate_2": two.answered / two.seconds,
            "least": 100 * min(two.cpu_of.values()) / two.cpu_of.total(),
        }


class Server:
    def __init__(self, box, workers):
        self.seconds = self.answered = 0
        self.cpu_of = Counter()
        self._webhook = box.start_webhook(free_port(), [f"--workers={workers}"])
        hooks = box.api.get("MutatingWebhookConfiguration", "corral")["webhooks"]
        authority = base64.b64decode(hooks[0]["clientConfig"]["caBundle"]).decode()
        self._trust = ssl.create_default_context(cadata=authority)
        self._session_of = {}

    @property
    def cpu_ms(self):
        return 1000 * self.cpu_of.total() / self.answered

    async def connect(self, sessions, body):
        """Give each worker as many connections. Left alone, the first to wake may take them all."""
        pids = await workers_of(self._webhook)
        for pid in pids:
            connector = aiohttp.TCPConnector(ssl=self._trust)
            session = aiohttp.ClientSession(connector=connector, raise_for_status=True)
            self._session_of[pid] = await sessions.enter_async_context(session)
            with ExitStack() as paused:
                for other in (psutil.Process(each) for each in pids if each != pid):
                    other.suspend()
                    paused.callback(other.resume)
                await self._ask(session, [body] * CONNECTIONS, CONNECTIONS // len(pids))

    async def time(self, reviews):
        left, width = iter(reviews), CONNECTIONS // len(self._session_of)
        before, began = {pid: cpu_seconds(pid) for pid in self._session_of}, time.monotonic()
        await asyncio.gather(*(self._ask(each, left, width) for each in self._session_of.values()))
        self.seconds += time.monotonic() - began
        self.answered += len(reviews)
        self.cpu_of.update({pid: cpu_seconds(pid) - earlier for pid, earlier in before.items()})

    async def _ask(self, session, reviews, width):
        async def post(body):
            async with session.post(
                f"{self._webhook.url}/mutate",
                data=body,
                headers={"Content-Type": "application/json"},
                server_hostname=f"{WEBHOOK}.{SYSTEM_NAMESPACE}.svc",
            ) as answer:
                response = msgspec.json.decode(await answer.read())["response"]
            if b"schedulerName" not in base64.b64decode(response.get("patch", "")):
                raise BenchError(f"the webhook did not patch a pod: {response}")

        await concurrently(post, reviews, width)
