"""How fast pods are created through a webhook, many at a time."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox.install import webhook_is_reached
from core.sandbox.processes import LOOPBACK
from tests.bench.client import BenchError, concurrently
from tests.bench.contenders import PYTHON
from tests.bench.plane import QUIET_CORES, cpu_seconds, peak_mib, say, settle, until_idle
from tests.bench.report import CORRAL, FIXED, Measure

CONCURRENCY = 100


@dataclass(frozen=True)
class Admission:
    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL, FIXED)
    measures = (
        Measure("rate", "Creations a second", FIXED, at_least=0.9),
        Measure("failures", "Failed or unpatched pods", at_most=0),
        Measure("cpu", "Webhook CPU ms a pod", FIXED),
        Measure("memory", "Peak resident MiB"),
    )

    async def trial(self, plane, contender):
        box, pods = plane.box, plane.scene.arrivals
        box.install()
        webhook = box.start_webhook()
        if contender == FIXED:
            webhook = await _replace_with_fixed(box, webhook)
        else:
            plane.start_profiler(webhook.pid)
        await settle(box)
        workers = await workers_of(webhook)
        say(f"  worker pids {', '.join(map(str, workers))}")
        errors = []

        async def create(pod):
            try:
                await plane.client.create(pod)
            except BenchError as error:
                errors.append(error)

        cpu, started = sum(map(cpu_seconds, workers)), time.monotonic()
        await concurrently(create, pods, CONCURRENCY)
        seconds, cpu = time.monotonic() - started, sum(map(cpu_seconds, workers)) - cpu
        if errors:
            say(f"  {len(errors)} creations failed, such as: {errors[0]}")
        stored = await plane.client.list("pods")
        patched = sum(pod["spec"]["schedulerName"] == "corral" for pod in stored)
        return {
            "rate": patched / seconds,
            "failures": len(pods) - patched,
            "cpu": 1000 * cpu / len(pods),
            "memory": peak_mib(webhook.pid),
        }


async def _replace_with_fixed(box, corral):
    """Serve the fixed patch with Corral's port, certificate and number of workers."""
    count = len(await workers_of(corral))
    corral.stop()
    secret = box.api.get("Secret", "corral-webhook-certs", SYSTEM_NAMESPACE)
    for name in ("tls.crt", "tls.key"):
        (box.dir / name).write_bytes(base64.b64decode(secret["data"][name]))
    flags = ["--worker-class=gevent", f"--workers={count}", "--keep-alive=120"]
    flags += [f"--bind={LOOPBACK}:{box.webhook_port}", "--certfile=tls.crt", "--keyfile=tls.key"]
    flags += ["--no-control-socket"]
    fixed = box.spawn(FIXED, [*PYTHON, "-m", "gunicorn", *flags, "tests.bench.fixed_webhook:app"])
    fixed.wait_until(lambda: webhook_is_reached(box.api))
    return fixed


async def workers_of(webhook):
    """The pids of a gunicorn's workers, once all have booted."""
    master = psutil.Process(webhook.pid)

    def pids():
        return [child.pid for child in master.children() if child.exe() == master.exe()]

    await until_idle(lambda: sum(map(cpu_seconds, [master.pid, *pids()])), QUIET_CORES)
    return pids()
