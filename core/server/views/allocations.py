"""A pod as JSON. To YuniKorn it is a request until it has a node, and then an allocation."""

from core.model import keys
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason
from core.model.tracked import TrackedPod
from core.server.views.spelling import Json, filled, nanoseconds, resources

_REASONS = frozenset(Reason)


def allocation(pod: TrackedPod) -> Json:
    shown = _ours(pod)
    shown["allocationTime"] = shown["requestTime"]
    shown["nodeId"] = pod.node
    return shown


def foreign_allocation(pod: TrackedPod) -> Json:
    meta, shown = pod.pod.metadata, _any(pod)
    is_static = keys.MIRROR in meta.annotations
    shown["allocationTags"]["foreign"] = "static" if is_static else "default"
    return shown | filled(
        allocationTime=nanoseconds(meta.created), nodeId=pod.node, preemptable=not is_static
    )


def request(pod: TrackedPod) -> Json:
    reason = reason_of(pod)
    return _ours(pod) | filled(
        requiredNodeId=pod.shape.pinned_node,
        schedulingAttempted=bool(reason),
        triggeredPreemption=keys.PREEMPTIONS in pod.pod.metadata.annotations,
        triggeredScaleUp=reason == Reason.UNSCHEDULABLE,
        allocationLog=reason and [{"message": _logged(pod, reason), "count": 1}],
    )


def reason_of(pod: TrackedPod) -> str:
    """Empty unless it has been refused. A standby tries no pod, and goes by the leader's word."""
    said = pod.refusal or pod.pod.scheduled_condition
    return said.reason if said and said.reason in _REASONS else ""


def message_of(pod: TrackedPod) -> str:
    said = pod.refusal or pod.pod.scheduled_condition
    return said.message if said else ""


def _logged(pod: TrackedPod, reason: str) -> str:
    """Clients look for YuniKorn's words."""
    message = message_of(pod)
    if reason != Reason.QUOTA_EXCEEDED:
        return message
    whose = "user" if message.startswith(("User", "Group")) else "queue"
    return f"Not enough {whose} quota: {message}"


def _ours(pod: TrackedPod) -> Json:
    meta, shown = pod.pod.metadata, _any(pod)
    shown["requestTime"] = nanoseconds(meta.created)
    shown["applicationId"] = pod.application
    if pod.is_originator:
        shown["originator"] = True
    if group := meta.annotations.get(keys.TASK_GROUP_NAME):
        shown |= filled(taskGroupName=group, placeholder=is_placeholder(meta))
    if pinned := pod.shape.pinned_node:
        shown["allocationTags"]["yunikorn.apache.org/requiredNode"] = pinned
    return shown


def _any(pod: TrackedPod) -> Json:
    meta = pod.pod.metadata
    tags = {f"kubernetes.io/label/{key}": value for key, value in meta.labels.items()}
    tags["kubernetes.io/meta/namespace"] = meta.namespace
    tags["kubernetes.io/meta/podName"] = meta.name
    tags["creationTime"] = str(int(meta.created))
    return {
        "allocationKey": meta.uid,
        "allocationTags": tags,
        "resource": resources(pod.request),
        "priority": str(pod.pod.spec.priority),
    }
