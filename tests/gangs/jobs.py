"""Pods of task-group gangs."""

import json

from core.model import keys
from core.model.actions import Notify
from tests.builders import metadata
from tests.queues.trees import member

HARD = "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"
SOFT = "placeholderTimeoutInSeconds=60"


def group(name, size, cpu="1", **fields):
    return {"name": name, "minMember": size, "minResource": {"cpu": cpu}, **fields}


def gang_member(name, task_group, groups=(), queue="", *, options="", whole=False, **fields):
    """Its application is its name up to a dash. With `groups`, it carries the definition."""
    pod = member(name, queue, **fields)
    words = {
        keys.TASK_GROUP_NAME: task_group,
        keys.TASK_GROUPS: json.dumps(groups) if groups else "",
        keys.GANG_OPTIONS: options,
        keys.DISRUPTION: "all" * whole,
    }
    pod["metadata"]["annotations"] |= {key: value for key, value in words.items() if value}
    return pod


def gang(app, size, queue="", *, present=None, cpu="1", **fields):
    """One group of equal pods, as a Job makes them."""
    groups = [group("workers", size, cpu)]
    return [
        gang_member(f"{app}-{number}", "workers", groups, queue, cpu=cpu, **fields)
        for number in range(size if present is None else present)
    ]


def placeholders(world):
    """Each one's name, with its node if it has one."""
    world.settle()
    return {
        pod["metadata"]["name"]: pod["spec"].get("nodeName")
        for pod in world.pods()
        if pod["metadata"].get("annotations", {}).get(keys.PLACEHOLDER) == "true"
    }


def driver(app, count, queue="", *, each="1", **fields):
    """As Spark's: it alone carries the definition, and its executors do not exist yet."""
    groups = [group("driver", 1), group("executor", count, each)]
    return gang_member(f"{app}-driver", "driver", groups, queue, **fields)


def executors(app, count, **fields):
    return [gang_member(f"{app}-{number}", "executor", **fields) for number in range(count)]


def of_job(name, **meta):
    """The metadata of a pod that a Job made."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [owner], **meta}


def job_object(name, parallelism, completions=None, **status):
    """The Job of `of_job`, for the engine."""
    return {
        "kind": "Job",
        "metadata": metadata(name, "default", uid=name),
        "spec": {"parallelism": parallelism, "completions": completions},
        "status": status,
    }


def running(world):
    """The real pods that have a node."""
    return sorted(world.bound().keys() - placeholders(world).keys())


def failed(world):
    world.settle()
    return {
        pod["metadata"]["name"]: pod["status"]["reason"]
        for pod in world.pods()
        if pod.get("status", {}).get("phase") == "Failed"
    }


def events(world, action):
    """The pod and the note of each Event that reports this step."""
    world.settle()
    return [(e.regarding.metadata.name, e.note) for e in world.done(Notify) if e.action == action]


def pass_time(world, seconds):
    """Stops at every timer on the way."""
    end = world.now + seconds
    world.settle()
    while (due := world.engine.wake_at) is not None and due < end:
        world.advance(due - world.now)
    world.advance(end - world.now)
