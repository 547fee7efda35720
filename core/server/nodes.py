"""A node as JSON: YuniKorn's shape, plus its health and taints."""

from collections.abc import Iterable

from core.engine.engine import Engine
from core.engine.reports import NodeReport
from core.model import keys
from core.model.pods import Pod
from core.model.resources import Amounts, add_to
from core.model.taints import Taint
from core.server.spelling import Json, filled, resources

_RACK = "/rack-default"


def summary(report: NodeReport) -> Json:
    """The node without its pods. As in YuniKorn, most empty fields are left out."""
    meta = report.node.metadata
    available = dict(report.allocatable)
    add_to(available, report.allocated, -1)
    add_to(available, report.occupied, -1)
    utilized = {
        name: 100 * amount // report.allocatable[name]
        for name, amount in report.allocated.items()
        if report.allocatable.get(name)
    }
    return {
        "nodeID": meta.name,
        **filled(
            hostName=meta.name,
            rackName=_RACK,
            attributes=meta.labels | {"si.io/hostname": meta.name, "si.io/rackname": _RACK},
            capacity=resources(report.allocatable),
            allocated=resources(report.allocated),
            occupied=resources(report.occupied),
            available=resources(dict.fromkeys(report.allocatable, 0) | available),
            utilized=resources(utilized),
        ),
        "schedulable": all(taint.effect == "PreferNoSchedule" for taint in report.health_taints),
        "isReserved": False,
        "health": report.health,
        "healthTaints": _taints(report.health_taints),
        "taints": _taints(report.node.taints),
    }


def in_full(report: NodeReport, engine: Engine) -> Json:
    name = report.node.metadata.name
    ours, foreign = [], []
    for tenant in engine.pods_on(name):
        pod = tenant.pod
        allocation = _allocation(pod, tenant.request, name)
        if tenant.queue:
            ours.append(allocation | {"applicationId": tenant.application})
        else:
            static = keys.MIRROR in pod.metadata.annotations
            allocation["allocationTags"]["foreign"] = "static" if static else "default"
            foreign.append(allocation | filled(preemptable=not static))
    return summary(report) | filled(allocations=ours, foreignAllocations=foreign)


def _allocation(pod: Pod, request: Amounts, node: str) -> Json:
    meta = pod.metadata
    created = int(meta.creation_timestamp.timestamp()) if meta.creation_timestamp else 0
    return {
        "allocationKey": meta.uid,
        "allocationTags": {
            "kubernetes.io/meta/namespace": meta.namespace,
            "kubernetes.io/meta/podName": meta.name,
            "creationTime": str(created),
            **{f"kubernetes.io/label/{key}": value for key, value in meta.labels.items()},
        },
        "allocationTime": created * 10**9,
        "resource": resources(request),
        "priority": str(pod.spec.priority),
        "nodeId": node,
    }


def _taints(taints: Iterable[Taint]) -> list[Json]:
    return [filled(key=each.key, value=each.value, effect=each.effect) for each in taints]
