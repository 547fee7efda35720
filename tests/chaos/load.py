"""The work: tenants that each submit something, wait until it has finished, and start again."""

import asyncio
import json
from collections import Counter
from itertools import count

from core.model import keys
from core.sandbox import provisioner
from tests import builders
from tests.bench.client import BenchError
from tests.chaos.referee import OUTAGES, is_placeholder
from tests.cluster.test_queues import put_in_force
from tests.gangs.jobs import group
from tests.preemption.scenes import queue

NODES, CORES = 6, 4
# Guaranteed, and at most. Spark's bare pods would not come back, so that queue never borrows.
QUEUES = {"batch": (2, 4), "gangs": (4, 8), "spark": (6, 6), "owner": (8, 8), "borrower": (0, 16)}
POLL_SECONDS = 0.3


def set_scene(box, name):
    """Gives the most cores that each node and queue may hold."""
    box.add_namespace(builders.namespace(name, labels={keys.ENABLED: "true"}))
    box.api.create(provisioner.storage_class(name))
    nodes = [f"node-{number}" for number in range(NODES)]
    for node in nodes:
        box.add_node(builders.node(node, cpu=CORES))
    queues = [
        queue(leaf, share or None, most, preemption_delay="1s")
        for leaf, (share, most) in QUEUES.items()
    ]
    put_in_force(box, *queues)
    return dict.fromkeys(nodes, CORES) | {f"root.{leaf}": q[1] for leaf, q in QUEUES.items()}


class Load:
    def __init__(self, client, referee, namespace, dice):
        self.is_open = True
        self.finished = Counter()
        self.unfinished = set()
        self._client, self._referee, self._namespace, self._dice = client, referee, namespace, dice
        self._serial = count()

    async def run(self):
        """Until all that was submitted while `is_open` has finished."""
        tenants = [self.batch, self.volumes, self.gang, self.spark, self.borrower] * 2
        await asyncio.gather(*map(self._repeat, (*tenants, self.owner)))

    async def batch(self, name):
        await self._job(name, "batch", self._dice.randint(2, 4))

    async def volumes(self, name):
        template = {"spec": builders.claim("", self._namespace)["spec"]}
        scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
        await self._job(name, "batch", self._dice.randint(1, 2), volumes=[scratch])

    async def gang(self, name):
        size = self._dice.randint(2, 6)
        notes = _gang("all", group("all", size)) | {keys.DISRUPTION: "all"}
        await self._job(name, "gangs", size, notes=notes)

    async def borrower(self, name):
        """It runs for ever, so the owner can only preempt it. It is then called off."""
        path = await self._create(self._job_object(name, "borrower", 4, cpu=2, seconds=10**6))
        await self._until(lambda: not self.is_open or self._has_lost_a_pod(name))
        await self._remove(path, name)

    async def owner(self, name):
        await self._job(name, "owner", 2, cpu=CORES)

    async def spark(self, name):
        """The driver asks for executors once it runs, and some placeholders may go unused."""
        reserved = self._dice.randint(2, 4)
        notes = _gang("driver", group("driver", 1), group("executor", reserved))
        driver = await self._create(self._pod(f"{name}-driver", name, notes, 10**6))
        await self._until(lambda: self._count(name, "Running"))
        executors = self._dice.randint(reserved - 1, reserved)
        for number in range(executors):
            notes = {keys.TASK_GROUP_NAME: "executor"}
            await self._create(self._pod(f"{name}-{number}", name, notes, self._seconds()))
        await self._until(lambda: self._count(name, "Succeeded") == executors)
        # The driver ends and stays, so that the garbage collector cannot do Corral's job.
        await self._send("PATCH", driver, {"spec": {"activeDeadlineSeconds": 1}})
        await self._until(lambda: not any(map(is_placeholder, self._referee.of(name))))
        await self._remove(f"{driver.rpartition('/')[0]}?labelSelector={keys.APP_ID}={name}", name)

    async def _repeat(self, tenant):
        while self.is_open:
            name = f"{tenant.__name__}-{next(self._serial)}"
            self.unfinished.add(name)
            await tenant(name)
            self.unfinished.remove(name)
            self.finished[tenant.__name__] += 1

    async def _job(self, name, leaf, size, **fields):
        job = self._job_object(name, leaf, size, seconds=self._seconds(), **fields)
        path = await self._create(job)
        await self._until(lambda: self._count(name, "Succeeded") or self._count(name, "Failed"))
        while True:
            status = json.loads(await self._send("GET", path))["status"]
            ends = {each["type"] for each in status.get("conditions", ())}
            if ends & {"Complete", "Failed"}:
                break
            await asyncio.sleep(POLL_SECONDS)
        if "Failed" in ends:
            self._referee.findings.add(f"the Job {name} failed: {status}")
        await self._remove(path, name)

    def _job_object(self, name, leaf, size, **fields):
        """One failure fails it, unless that is a preemption."""
        rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        spec = {"parallelism": size, "completions": size, "backoffLimit": 0}
        # Otherwise each victim doubles the Job's back-off, and six cost it over five minutes.
        spec |= {"completionMode": "Indexed", "backoffLimitPerIndex": 0}
        spec |= {"podFailurePolicy": {"rules": [rule]}, "template": _template(name, leaf, **fields)}
        meta = builders.metadata(name, self._namespace)
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec}

    def _pod(self, name, application, notes, seconds):
        pod = _template(application, "spark", notes=notes, seconds=seconds)
        pod["metadata"] |= builders.metadata(name, self._namespace)
        return {"apiVersion": "v1", "kind": "Pod", **pod}

    def _seconds(self):
        return round(self._dice.uniform(0.2, 2), 1)

    def _count(self, name, phase):
        pods = self._referee.of(name)
        return sum(pod["status"]["phase"] == phase and not is_placeholder(pod) for pod in pods)

    def _has_lost_a_pod(self, name):
        return any("deletionTimestamp" in pod["metadata"] for pod in self._referee.of(name))

    async def _create(self, obj):
        root = "/apis/batch/v1" if obj["kind"] == "Job" else "/api/v1"
        path = f"{root}/namespaces/{self._namespace}/{obj['kind'].lower()}s"
        await self._send("POST", path, obj, done="HTTP 409")
        return f"{path}/{obj['metadata']['name']}"

    async def _remove(self, path, name):
        await self._send("DELETE", path, {"propagationPolicy": "Background"}, done="HTTP 404")
        await self._until(lambda: not self._referee.of(name))

    async def _send(self, method, path, body=None, done=None):
        """Keeps trying through an outage. `done` is what a repeat of a success is told."""
        while True:
            try:
                return await self._client.send(method, path, body)
            except OUTAGES as error:
                if isinstance(error, BenchError) and done and done in str(error):
                    return None
                if "HTTP 400" in str(error) or "HTTP 422" in str(error):
                    raise
            await asyncio.sleep(POLL_SECONDS)

    async def _until(self, is_true):
        while not is_true():  # noqa: ASYNC110 (the referee offers no event)
            await asyncio.sleep(POLL_SECONDS / 3)


def _gang(mine, *groups):
    return {keys.TASK_GROUP_NAME: mine, keys.TASK_GROUPS: json.dumps(groups)}


def _template(application, leaf, *, seconds, cpu=1, notes=None, **spec):
    """It names no scheduler, so only the webhook can bring it to Corral."""
    labels = {keys.QUEUE: f"root.{leaf}", keys.APP_ID: application}
    containers = [builders.container(cpu=cpu, command=["sleep", str(seconds)])]
    spec |= {"containers": containers, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
    return {"metadata": {"labels": labels, "annotations": notes or {}}, "spec": spec}
