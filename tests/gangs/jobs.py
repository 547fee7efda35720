"""Pods of task-group gangs."""

import json

from core.model import keys
from tests.queues.trees import member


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
