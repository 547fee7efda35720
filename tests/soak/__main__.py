"""`python -m tests.soak --help`"""

import asyncio
import os
import time
from dataclasses import dataclass
from itertools import pairwise

import psutil
import typer
import uvloop

from tests.bench.client import BenchError, Client, concurrently
from tests.bench.plane import Restored, cpu_seconds, say
from tests.cluster.surfaces import metric
from tests.soak import waves

WINDOWS = 10
TOLERANCE = 0.1
# A wave takes 2 s at the least, since its placeholders wait that long.
WAVES_AT_ONCE = 8
CREATIONS_AT_ONCE = 8
PATIENCE_SECONDS = 300
# These spare the API server work that is not the scheduler's.
FLAGS = (
    "--enable-priority-and-fairness=false",
    "--disable-admission-plugins=ServiceAccount,LimitRanger,ResourceQuota,PodSecurity,"
    "DefaultTolerationSeconds,ValidatingAdmissionPolicy",
)
TERSE = "application/vnd.kubernetes.protobuf"
GO_ENVIRONMENT = {"GOGC": "600"}


@dataclass
class Sample:
    pods: int
    seconds: float
    cpu_seconds: float
    # The API server's. It does the same work throughout, so it shows how fast the machine is.
    reference_seconds: float
    memory_bytes: int


def main(pods: int = 200_000):
    """Put PODS through the real API server and scheduler, and compare the end with the start."""
    os.environ.update(GO_ENVIRONMENT)
    with Restored(flags=FLAGS) as box:
        box.install()
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            box.api.delete(kind, "")
        samples = uvloop.run(churn(box, max(1, pods // waves.PODS // WINDOWS)))
        audits, drifts = (metric(box, f"corral_{n}_total") for n in ("audits", "audit_drifts"))
        binds = metric(box, "corral_binds_total")
    windows = [figures(*pair) for pair in pairwise(samples)]
    print(f"{binds:,.0f} binds; {audits:.0f} audits, of which {drifts:.0f} found drift")
    # Memory is read at the first window's end, and speed in the window that follows it.
    start, end = windows[1] | {"MiB": windows[0]["MiB"]}, windows[-1]
    changes = {name: end[name] / start[name] - 1 for name in end}
    losses = {name: changes[name] for name in ("MiB", "µs of CPU a pod")}
    losses["pods a second"] = -changes["pods a second"]
    for name, loss in losses.items():
        verdict = "met" if loss <= TOLERANCE else "MISSED"
        print(f"{name}: {start[name]:.0f}, then {end[name]:.0f} ({changes[name]:+.1%}: {verdict})")
    raise typer.Exit(bool(drifts) or max(losses.values()) > TOLERANCE)


def figures(before, after):
    pods = after.pods - before.pods
    return {
        "MiB": after.memory_bytes / 2**20,
        "pods a second": pods / (after.seconds - before.seconds),
        "µs of CPU a pod": 1e6 * (after.cpu_seconds - before.cpu_seconds) / pods,
        "µs in the API server": 1e6 * (after.reference_seconds - before.reference_seconds) / pods,
    }


async def churn(box, waves_a_window):
    samples, room = [], asyncio.Semaphore(WAVES_AT_ONCE)
    async with Client(box.kubeconfig, accept=TERSE) as writer, Client(box.kubeconfig) as reader:
        await concurrently(writer.create, waves.scene(), CREATIONS_AT_ONCE)
        await asyncio.to_thread(box.start_scheduler)
        async with asyncio.TaskGroup() as tasks:
            samples.append(sample(box, 0))
            for number in range(1, waves_a_window * WINDOWS + 1):
                await room.acquire()
                wave = waves.wave(number)
                paths = await writer.create(wave.namespace), await writer.create(wave.node)
                await concurrently(writer.create, wave.pods, CREATIONS_AT_ONCE)
                leaving = tasks.create_task(see_off(box, reader, writer, wave, *paths))
                leaving.add_done_callback(lambda _: room.release())
                if number % waves_a_window == 0:
                    samples.append(sample(box, number * waves.PODS))
                    shown = (f"{n:,.0f} {name}" for name, n in figures(*samples[-2:]).items())
                    say(f"{samples[-1].pods:>9,} pods: {', '.join(shown)}")
    return samples


def sample(box, pods):
    spent = cpu_seconds(box.scheduler.pid), cpu_seconds(box.api_server.pid)
    memory = psutil.Process(box.scheduler.pid).memory_info().rss
    return Sample(pods, time.monotonic(), *spent, memory)


async def see_off(box, reader, writer, wave, namespace, node):
    waiting = {"fieldSelector": "spec.nodeName=", "labelSelector": f"!{waves.HOPELESS}"}
    deadline = time.monotonic() + PATIENCE_SECONDS
    while left := (await reader.get(f"{namespace}/pods", **waiting))["items"]:
        box.scheduler.check()
        if time.monotonic() > deadline:
            raise BenchError(f"{left[0]['metadata']['name']} got no node: {left[0]['status']}")
        await asyncio.sleep(0.5)
    # The scheduler may replace a placeholder while the others go.
    while (await reader.get(f"{namespace}/pods", limit=1))["items"]:
        await writer.send("DELETE", f"{namespace}/pods", {"gracePeriodSeconds": 0})
    await writer.send("DELETE", node)
    await writer.send("DELETE", namespace)
    # As the namespace controller would.
    await writer.send("PUT", f"{namespace}/finalize", wave.namespace)


if __name__ == "__main__":
    typer.run(main)
