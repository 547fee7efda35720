"""Putting questions to a snapshot of a `World`."""

import json

from core.model.pods import Pod
from core.simulate.plan import Change, plan
from core.simulate.proposal import Proposal
from core.simulate.snapshot import Snapshot
from core.simulate.stand_in import StandIn
from core.simulate.why import why
from tests.world import decode


def snapshot_of(world):
    return Snapshot(world.now, [decode(each) for each in world.objects.values()])


def ask_why(world, name):
    world.settle()
    snapshot = snapshot_of(world)
    cluster = StandIn(snapshot)
    (pod,) = (each for each in cluster.all(Pod).values() if each.metadata.name == name)
    answer = why(snapshot, cluster, pod)
    assert cluster.engine.audit() == []
    return answer


def proposal_of(*files):
    proposal = Proposal()
    for each in files:
        proposal.read(each if isinstance(each, str) else json.dumps(each), lambda: "default")
    return proposal


def ask_plan(world, *files, **change):
    world.settle()
    return plan(snapshot_of(world), Change(proposal_of(*files), **change))


def effects(found):
    return {(each.application, each.effect.value): len(each.pods) for each in found.outcomes}


def job(name, template, parallelism=1, **spec):
    """`template` is a pod."""
    meta = {key: template["metadata"].get(key, {}) for key in ("labels", "annotations")}
    pod = {"metadata": meta, "spec": template["spec"] | {"restartPolicy": "Never"}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": template["metadata"]["namespace"]},
        "spec": {"parallelism": parallelism, "template": pod, **spec},
    }


def owned_by(kind, name, api_version="batch/v1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [owner]}
