"""One run: the load, the faults one after another, and then the checks."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from core.sandbox import install
from tests.bench.client import Client
from tests.bench.plane import say
from tests.chaos.load import Load, set_scene
from tests.chaos.referee import Referee, conditions
from tests.chaos.rig import PATIENCE_SECONDS, rigged

# Each is a bug in Corral, or a pod that should never have been bound.
BAD_LOG_LINES = {
    "kubelets": ("^refused ",),
    install.SCHEDULER: ("Traceback", "rebuilding the books"),
    install.WEBHOOK: ("Traceback",),
}


@dataclass
class Outcome:
    findings: list
    counts: dict
    peaks: dict
    finished: Counter
    exits: Counter


def run(box, namespace, faults, seed):
    """`box` has Corral installed, and controllers and kubelets running."""
    logged = {each: each.log.stat().st_size for each in box.processes}
    box.start_provisioner()
    with rigged(box) as rig:
        limits = set_scene(box, namespace)
        referee = Referee(namespace, limits)
        finished = asyncio.run(_shake(rig, referee, namespace, faults, seed))
        findings = [*sorted(referee.findings), *_leftovers(rig, namespace)]
    findings += [
        f"{process.log.name} says: {line}"
        for process in box.processes
        for line in process.log.read_bytes()[logged.get(process, 0) :].decode().splitlines()
        if any(re.search(bad, line) for bad in BAD_LOG_LINES.get(process.name, ()))
    ]
    counts = {fact: len(uids) for fact, uids in referee.seen.items()}
    counts["leaders killed as they sent a write"] = rig.busy_kills
    counts["times the referee listed pods"] = referee.lists
    peaks = {name: (referee.peaks[name], most) for name, most in limits.items()}
    return Outcome(findings, counts, peaks, finished, rig.exits)


async def _shake(rig, referee, namespace, faults, seed):
    async with Client(rig.box.kubeconfig) as client, asyncio.TaskGroup() as tasks:
        load = Load(client, referee, namespace, Random(seed))
        following, working = map(tasks.create_task, (referee.follow(client), load.run()))
        dice = Random(seed)
        for number, fault in enumerate(faults, 1):
            await asyncio.to_thread(fault, rig, dice)
            await asyncio.to_thread(rig.leader)
            name, bound = getattr(fault, "func", fault).__name__, len(referee.seen["pods bound"])
            say(f"{number}/{len(faults)} {name}: {bound} bound, {len(referee.findings)} findings")
        load.is_open = False
        await asyncio.wait([working], timeout=PATIENCE_SECONDS)
        referee.findings |= {f"{name} did not finish" for name in load.unfinished}
        following.cancel()
        working.cancel()
    return load.finished


def _leftovers(rig, namespace):
    for pod in rig.box.api.list("Pod", namespace):
        said = conditions(pod).get("PodScheduled", {})
        state = pod["spec"].get("nodeName") or f"{said.get('reason')}: {said.get('message')}"
        yield f"the pod {pod['metadata']['name']} is left, {pod['status']['phase']}, {state}"
