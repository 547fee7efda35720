"""Pods that use a field Corral does not implement. They are never bound by ignoring it."""

from collections.abc import Callable

from core.model.pods import PodSpec
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster

_FIELDS: dict[str, Callable[[PodSpec], object]] = {
    "spec.schedulingGroup": lambda spec: spec.scheduling_group,
    "spec.workloadRef": lambda spec: spec.workload_ref,
}


def check(cluster: Cluster, pod: TrackedPod) -> Refusal | tuple[()]:
    if flaw := pod.shape.flaw:
        return Refusal(Reason.UNSUPPORTED, f"Corral cannot count this pod's resources. {flaw}.")
    if used := [name for name, is_used in _FIELDS.items() if is_used(pod.pod.spec)]:
        return Refusal(Reason.UNSUPPORTED, f"Corral does not implement {', '.join(used)}.")
    return ()
