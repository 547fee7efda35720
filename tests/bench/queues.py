"""What queues cost: a large tree, a backlog that quota blocks, and a reload under load."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise, product
from statistics import median

from core.model import keys
from tests import builders
from tests.bench import objects
from tests.bench.client import concurrently
from tests.bench.contenders import start_scheduler
from tests.bench.idle import until_explained
from tests.bench.latency import WARM_UP_PODS, time_arrivals
from tests.bench.loading import LOAD_CONCURRENCY
from tests.bench.objects import Scene
from tests.bench.observer import observing
from tests.bench.plane import check_placements
from tests.bench.report import CORRAL, Measure

# Children of a queue on each level below the root, which makes 1,000 leaves.
FAN_OUT = (5, 5, 5, 8)
USERS = 200
PODS_PER_APPLICATION = 2
# The queue whose quota is zero until the reload.
SHUT = "shut"


@dataclass
class BlockedScene(Scene):
    blocked: list = field(default_factory=list)


def tree_file(version=1):
    """Every queue has a guarantee and a maximum, and every user a limit. All grow with `version`.

    Nothing but the queue SHUT is too tight for the backlog, so rates compare with the plain one.
    """

    def amounts(cores):
        return {"vcore": cores * version, "memory": f"{4 * cores * version}Gi"}

    def level(depth, cores):
        each = cores // FAN_OUT[depth]
        return [
            {
                "name": f"q{number}",
                "resources": {"guaranteed": amounts(each), "max": amounts(4 * each)},
                **({"queues": level(depth + 1, each)} if depth + 1 < len(FAN_OUT) else {}),
            }
            for number in range(FAN_OUT[depth])
        ]

    shut = {"name": SHUT, "resources": {"max": {"pods": version - 1}}}
    limits = [
        {"users": [f"user-{number}"], "maxresources": amounts(1000 + number)}
        for number in range(USERS)
    ]
    return objects.queue_file([*level(0, 100_000), shut], limits=limits)


def large_tree(rng, scaled):
    leaves = list(product(*map(range, FAN_OUT)))
    rng.shuffle(leaves)
    count = scaled(5000) * PODS_PER_APPLICATION
    jobs = objects.jobs(count, rng, largest=PODS_PER_APPLICATION)
    for number, job in enumerate(jobs):
        path = ".".join(f"q{each}" for each in leaves[number % len(leaves)])
        submit(job, path, f"user-{rng.randrange(USERS)}")
    return Scene(
        objects.nodes(scaled(5000), rng),
        [pod for job in jobs for pod in job],
        settings=[tree_file()],
    )


def reloaded_tree(rng, scaled):
    """One more pod binds only under the new file, so a run cannot end before it applies."""
    scene = large_tree(rng, scaled)
    scene.pods += submit(objects.jobs(1, rng, prefix=SHUT)[0], SHUT, "user-0")
    return scene


def blocked_backlog(rng, scaled):
    jobs = objects.jobs(scaled(50_000), rng, prefix="blocked")
    nodes = objects.nodes(scaled(100), rng)
    arrivals = objects.pods(2 * (WARM_UP_PODS + scaled(250)), rng)
    for pod in arrivals:
        # Whatever the seed, all of them must fit their own queue's quota.
        objects.set_requests(pod, cpu="500m", memory="1Gi")
    return BlockedScene(
        nodes,
        arrivals=submit(arrivals, "q0.q0.q0.q0", "user-0"),
        settings=[tree_file()],
        blocked=[pod for job in jobs for pod in submit(job, SHUT, "user-1")],
    )


def submit(pods, queue, user):
    for pod in pods:
        pod["metadata"]["labels"][keys.QUEUE] = f"root.{queue}"
        pod["metadata"]["annotations"] = builders.run_by(user)
    return pods


@dataclass(frozen=True)
class Blocked:
    """Times half of the arrivals on the idle cluster, and half beside the blocked pods."""

    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (
        Measure("slowdown", "Median latency, as a multiple of the idle one", at_most=2),
        Measure("idle", "Median ms, creation to bind, while idle"),
        Measure("median", "Median ms beside the blocked pods"),
        Measure("worst", "Worst ms beside the blocked pods"),
    )

    async def trial(self, plane, contender):
        arrivals, blocked = plane.scene.arrivals, plane.scene.blocked
        half = len(arrivals) // 2
        async with observing(plane.client) as observer:
            process = start_scheduler(plane, contender)
            idle = await time_arrivals(plane, process, observer, arrivals[:half])
            await concurrently(plane.client.create, blocked, LOAD_CONCURRENCY)
            await until_explained(plane, process, len(blocked))
            beside = await time_arrivals(plane, process, observer, arrivals[half:])
            if len(observer.bind_times) > len(arrivals):
                raise process.failure("bound a pod over its quota")
        await check_placements(plane, contender, whole=False)
        return {
            "slowdown": median(beside) / median(idle),
            "idle": median(idle),
            "median": median(beside),
            "worst": max(beside),
        }


@dataclass(frozen=True)
class Reload:
    """Changes every quota, guarantee and limit once a third of the backlog is bound."""

    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (
        Measure("stall", "Longest ms between binds, from the reload on", under=200),
        Measure("before", "The same before the reload"),
    )

    async def trial(self, plane, contender):
        count, changed = len(plane.scene.pods), tree_file(version=2)
        meta = changed["metadata"]
        path = f"/api/v1/namespaces/{meta['namespace']}/configmaps/{meta['name']}"
        async with observing(plane.client) as observer:
            process = start_scheduler(plane, contender)
            await observer.wait(count // 3, process)
            earlier = len(observer.bind_times)
            await plane.client.send("PATCH", path, changed)
            await observer.wait(count, process)
        process.suspend()
        await check_placements(plane, contender)
        gaps_ms = [1000 * (later - sooner) for sooner, later in pairwise(observer.bind_times)]
        return {"stall": max(gaps_ms[earlier - 1 :]), "before": max(gaps_ms[: earlier - 1])}
