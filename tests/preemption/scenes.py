"""Owners and borrowers of room, and what their controllers do."""

import copy
from datetime import UTC, datetime

from core.model import keys
from core.model.actions import Log, Notify
from core.model.topology import FOR_THE_GANG
from tests.builders import container, metadata
from tests.gangs.jobs import gang
from tests.queues.trees import member

GPU = "nvidia.com/gpu"


def queue(name, guaranteed=None, most=None, *, children=(), more="", **properties):
    """For `configure`. A bare number is cores. In a property, `_` stands for a dot."""
    bounds = {"guaranteed": guaranteed, "max": most}
    resources = {
        key: value if isinstance(value, dict) else {"vcore": value}
        for key, value in bounds.items()
        if value is not None
    }
    settings = {key.replace("_", "."): str(value) for key, value in properties.items()}
    below = ", ".join(f"{{{child}}}" for child in children)
    fields = f"name: {name}, resources: {resources}, properties: {settings}"
    return ", ".join(filter(None, (fields, below and f"queues: [{below}]", more)))


def run(world, *objects):
    """Each arrives after the one before has had its turn."""
    for each in objects:
        world.add(each)
        world.settle()


def loose(name, path, **fields):
    """A pod of no named application, and so never an originator."""
    return member(name, path, app="", **fields)


def fill(world, prefix, count, path, **fields):
    run(world, *(loose(f"{prefix}-{number}", path, **fields) for number in range(count)))


def annotated(pod, annotations):
    pod["metadata"]["annotations"] |= annotations
    return pod


def just_made(world):
    """The `meta` of a pod whose delay starts now. Any other is as old as need be."""
    return {"creationTimestamp": datetime.fromtimestamp(world.now, UTC).isoformat()}


def owned_by(kind, name, api_version="apps/v1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [owner]}


def job(name, size, path, **fields):
    return gang(name, size, path, meta=owned_by("Job", name, "batch/v1"), **fields)


def daemon_set(name, cpu="1"):
    template = {"spec": {"containers": [container(cpu=cpu)]}}
    meta = metadata(name, "default", uid=name)
    return {"kind": "DaemonSet", "metadata": meta, "spec": {"template": template}}


def daemon(name, on, path, **fields):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    meta = owned_by("DaemonSet", name) | fields.pop("meta", {})
    return loose(name, path, meta=meta, affinity={"nodeAffinity": required}, **fields)


def budget(name, labels, allowed):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": metadata(name, "default"),
        "spec": {"selector": {"matchLabels": labels}},
        "status": {"disruptionsAllowed": allowed},
    }


def labelled(pod, **labels):
    pod["metadata"]["labels"] |= labels
    return pod


def nominee(world, name):
    world.settle()
    return world.get(name).get("status", {}).get("nominatedNodeName")


def replacement(pod, name):
    """What a controller makes for a lost pod."""
    fresh = copy.deepcopy(pod)
    meta = fresh["metadata"]
    kept = ("namespace", "labels", "ownerReferences")
    notes = {
        key: value
        for key, value in meta["annotations"].items()
        if not key.startswith("corral/") or key in (keys.DISRUPTION, *FOR_THE_GANG)
    }
    fresh["metadata"] = {k: meta[k] for k in kept if k in meta} | {"name": name}
    fresh["metadata"]["annotations"] = notes
    fresh["spec"].pop("nodeName", None)
    fresh.pop("status", None)
    return fresh


def crash_after(world, writes):
    """Let that many writes land, lose the rest, and restart. Says no if there were not so many."""
    while (due := world.engine.wake_at) is not None and due <= world.now:
        for action in world.engine.decide(world.now, 1):
            if not isinstance(action, Notify | Log):
                if not writes:
                    world.restart()
                    return True
                writes -= 1
            world.carry_out(action)
    return False
