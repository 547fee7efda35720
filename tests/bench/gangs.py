"""What gangs cost: whole ones, a slow Job, a driver with placeholders, and ones that wait."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from core.model import keys
from tests import builders
from tests.bench import objects, ruled
from tests.bench.backlog import Backlog, while_alive
from tests.bench.client import BenchError, concurrently
from tests.bench.contenders import start_scheduler
from tests.bench.loading import LOAD_CONCURRENCY
from tests.bench.objects import Scene
from tests.bench.observer import first_change, observing
from tests.bench.plane import check_placements, settle
from tests.bench.queues import submit
from tests.bench.report import CEILING, CORRAL, Measure

SIZE = 20
GANGS_A_QUEUE = 10
POOL = {"pool": "scarce"}
NO_PLACEHOLDER = Measure("placeholders", "Placeholders", at_most=0)


def whole_gangs(rng, scaled):
    return Scene(objects.nodes(scaled(5000), rng), _gangs(scaled(500), rng))


def ruled_gangs(rng, scaled):
    """Members shun each other's hosts. Each queue's quota ends halfway through its last gang."""
    quota = {"pods": GANGS_A_QUEUE * SIZE + SIZE // 2, "vcore": 500, "memory": "1Ti"}
    queues = [{"name": f"q{number}", "resources": {"max": quota}} for number in range(scaled(50))]
    pods = []
    for number, queue in enumerate(queues * (GANGS_A_QUEUE + 1)):
        job = objects.job(f"gang-{number:04}", SIZE, rng)
        ruled.anti_affinity(job, rng)
        pods += declare(submit(job, queue["name"], f"user-{number % 20}"))
    limits = [{"users": ["*"], "maxresources": {"vcore": 2000}}]
    return Scene(
        objects.nodes(max(scaled(5000), 2 * SIZE), rng),
        pods,
        settings=[objects.queue_file(queues, limits=limits)],
        hopeless=len(queues) * SIZE,
    )


def slow_job(rng, scaled):
    pod = declare(objects.job("train", scaled(500), rng))[0]
    meta = pod["metadata"]
    template = {"labels": {keys.APP_ID: "train"}, "annotations": meta["annotations"]}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": builders.metadata("train", meta["namespace"]),
        "spec": {
            "parallelism": scaled(500),
            "template": {"metadata": template, "spec": pod["spec"]},
        },
    }
    return Scene(objects.nodes(scaled(100), rng), arrivals=[job], controllers="job-controller")


def driver(rng, scaled):
    first, *executors = declare(objects.job("spark", 1 + scaled(500), rng))
    (group,) = json.loads(first["metadata"]["annotations"][keys.TASK_GROUPS])
    groups = [group | {"name": "driver", "minMember": 1}, group | {"minMember": len(executors)}]
    first["metadata"]["annotations"] = _marks("driver", groups)
    for pod in executors:
        del pod["metadata"]["annotations"][keys.TASK_GROUPS]
    return Scene(objects.nodes(scaled(5000), rng), [first], executors, ceiling="gang")


def waiting_gangs(rng, scaled):
    """The gangs come first, and would fit their pool if the pods that run there ended."""
    pool = [builders.node(f"scarce-{n}", cpu="16", labels=POOL) for n in range(SIZE + 5)]
    running, gangs = objects.job("running", SIZE, rng), _gangs(scaled(500), rng, cpu="10")
    for pod, node in zip(running, pool, strict=False):
        objects.set_requests(pod, cpu="10")
        pod["spec"]["nodeName"] = node["metadata"]["name"]
    for pod in gangs:
        pod["spec"]["nodeSelector"] = POOL
    pods = [*running, *gangs, *objects.pods(scaled(10_000), rng)]
    return Scene(objects.nodes(scaled(5000), rng) + pool, pods, hopeless=len(gangs))


def _gangs(count, rng, **amounts):
    jobs = [objects.job(f"gang-{number:04}", SIZE, rng) for number in range(count)]
    return [pod for job in jobs for pod in declare(job, **amounts)]


def declare(job, **amounts):
    for pod in job:
        objects.set_requests(pod, **amounts)
        size = pod["spec"]["containers"][0]["resources"]["requests"]
        group = {"name": "workers", "minMember": len(job), "minResource": size}
        if affinity := pod["spec"].get("affinity"):
            group["affinity"] = affinity
        pod["metadata"].setdefault("annotations", {}).update(_marks("workers", [group]))
    return job


def _marks(name, groups):
    return {keys.TASK_GROUP_NAME: name, keys.TASK_GROUPS: json.dumps(groups)}


class WholeGangs(Backlog):
    @property
    def measures(self):
        return (*super().measures, NO_PLACEHOLDER)

    async def trial(self, plane, contender):
        figures = await super().trial(plane, contender)
        return figures | {"placeholders": await plane.pods_created()}


class RuledGangs(WholeGangs):
    async def check(self, plane, contender, figures):
        pods = await super().check(plane, contender, figures)
        labels = [pod["metadata"]["labels"] for pod in pods if "nodeName" in pod["spec"]]
        for key, wanted in ((keys.APP_ID, SIZE), (keys.QUEUE, GANGS_A_QUEUE * SIZE)):
            for name, count in Counter(each[key] for each in labels).items():
                if count != wanted:
                    raise BenchError(f"{name} has {count} pods bound, and should have {wanted}")
        return pods


@dataclass(frozen=True)
class SlowJob:
    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (NO_PLACEHOLDER,)

    async def trial(self, plane, contender):
        (job,) = plane.scene.arrivals
        count = job["spec"]["parallelism"]
        async with observing(plane.client) as observer:
            process = start_scheduler(plane, contender)
            await settle(plane.box)
            await plane.client.create(job)
            await observer.wait(count, process)
        await check_placements(plane, contender)
        return {"placeholders": await plane.pods_created() - count}


@dataclass(frozen=True)
class Driver:
    """Timed from the first placeholder, which leaves out the wait for further members."""

    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL, CEILING)
    measures = (Measure("rate", "Executors a second", CEILING, at_least=0.8, or_ceiling=True),)

    async def trial(self, plane, contender):
        executors = plane.scene.arrivals
        async with observing(plane.client) as observer:
            async with first_change(plane.client, "/api/v1/pods") as changed:
                process = start_scheduler(plane, contender)
                first = await while_alive(changed, process)
            await observer.wait(len(executors) + 1, process)
            await concurrently(plane.client.create, executors, LOAD_CONCURRENCY)
            last = await observer.wait(2 * len(executors) + 1, process)
        process.suspend()
        if len(await plane.client.list("pods")) != len(executors) + 1:
            raise process.failure("left placeholders behind")
        await check_placements(plane, contender)
        return {"rate": len(executors) / (last - first)}
