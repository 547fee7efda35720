"""How long binding pauses when the leader goes: `python -m tests.bench.failover --help`."""

import asyncio
import os
import signal
import time
from datetime import datetime
from itertools import pairwise
from random import Random

import typer
import uvloop

from core.model import keys
from tests import builders
from tests.bench import objects, validator
from tests.bench.client import BenchError, Client, concurrently
from tests.bench.loading import LOAD_CONCURRENCY
from tests.bench.observer import observing
from tests.bench.plane import Restored, say

ARRIVALS_A_SECOND = 20
PATIENCE_SECONDS = 60
TARGETS = {
    signal.SIGTERM: ("after SIGTERM", 3),
    signal.SIGKILL: ("after the Lease expired, following kill -9", 2),
}


def main(nodes: int = 500, running: int = 5000, rounds: int = 3):
    """Stop and kill the leader in turn, while pods keep arriving."""
    with Restored() as box:
        box.install()
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            box.api.delete(kind, "")
        for name in objects.NAMESPACES:
            box.add_namespace(builders.namespace(name, labels={keys.ENABLED: "true"}))
        figures = uvloop.run(measure(box, nodes, running, rounds))
    for number, (title, target) in TARGETS.items():
        seconds = ", ".join(f"{each:.2f}" for each in figures[number])
        verdict = "met" if max(figures[number]) <= target else "MISSED"
        print(f"Seconds until binding resumed {title}: {seconds} (at most {target}: {verdict})")


async def measure(box, node_count, running, rounds):
    rng, figures = Random(0), {number: [] for number in TARGETS}
    nodes = objects.nodes(node_count, rng)
    async with Client(box.kubeconfig) as client, observing(client) as observer:
        await concurrently(client.create, [*nodes, *objects.pods(running, rng)], LOAD_CONCURRENCY)
        leader = await asyncio.to_thread(box.start_scheduler)
        await until(lambda: len(observer.bind_times) == running)
        for turn, number in enumerate([*TARGETS] * rounds):
            standby = await asyncio.to_thread(box.start_scheduler)
            pods = objects.pods(ARRIVALS_A_SECOND * PATIENCE_SECONDS, rng, f"turn-{turn}")
            arrivals = asyncio.create_task(trickle(client, pods))
            await asyncio.sleep(2 + 2 * rng.random())
            figures[number].append(await hand_over(box, leader, number, observer.bind_times))
            say(f"  {number.name}: {figures[number][-1]:.2f} s")
            arrivals.cancel()
            leader = standby
        if faults := validator.faults(nodes, await client.list("pods"), []):
            raise BenchError(f"{len(faults)} placement rules were broken, such as: {faults[0]}")
    return figures


async def hand_over(box, leader, number, bind_times):
    began = start = time.monotonic()
    os.kill(leader.pid, number)
    await until(lambda: not leader.running)
    if number == signal.SIGKILL:
        spec = box.api.get("Lease", keys.LEASE, keys.SYSTEM_NAMESPACE)["spec"]
        age = time.time() - datetime.fromisoformat(spec["renewTime"]).timestamp()
        start = time.monotonic() - age + spec["leaseDurationSeconds"]
    # Far more than the old leader can have had in flight. The pause is the longest gap among them.
    enough = len(bind_times) + 3 * ARRIVALS_A_SECOND
    await until(lambda: len(bind_times) >= enough)
    gaps = pairwise([began, *(at for at in bind_times if at > began)])
    return max(gaps, key=lambda gap: gap[1] - gap[0])[1] - start


async def trickle(client, pods):
    for pod in pods:
        await asyncio.gather(client.create(pod), asyncio.sleep(1 / ARRIVALS_A_SECOND))


async def until(is_true):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not is_true():  # noqa: ASYNC110 (processes and lists offer no event)
            await asyncio.sleep(0.02)


if __name__ == "__main__":
    typer.run(main)
