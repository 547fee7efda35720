"""What a kubelet tells the API server about a pod."""

from dataclasses import dataclass
from datetime import UTC, datetime

from core.sandbox.api import Json
from core.sandbox.kubelets.admission import Refusal
from core.sandbox.kubelets.pods import BoundPod

_KILLED = 137


@dataclass(frozen=True, slots=True)
class Write:
    method: str
    path: str
    body: Json


def running(pod: BoundPod, started_at: float) -> Write:
    when = _timestamp(started_at)
    status = {
        "phase": "Running",
        "startTime": when,
        "conditions": _conditions(when, Initialized=True, ContainersReady=True, Ready=True),
        "containerStatuses": _containers(pod, {"running": {"startedAt": when}}),
    }
    return _status(pod, status)


def succeeded(pod: BoundPod, now: float) -> Write:
    return _status(pod, _ended(pod, now, "Succeeded", {"exitCode": 0, "reason": "Completed"}))


def killed(pod: BoundPod, now: float) -> Write:
    return _status(pod, _killed(pod, now))


def past_deadline(pod: BoundPod, now: float) -> Write:
    why = {"reason": "DeadlineExceeded", "message": "Pod ran past its activeDeadlineSeconds"}
    return _status(pod, _killed(pod, now) | why)


def refused(pod: BoundPod, refusal: Refusal) -> Write:
    message = f"Pod was rejected: {refusal.message}"
    return _status(pod, {"phase": "Failed", "reason": refusal.reason, "message": message})


def removed(pod: BoundPod) -> Write:
    meta = pod.metadata
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta.uid}}
    return Write("DELETE", pod.path(meta.namespace, meta.name), options)


def _killed(pod: BoundPod, now: float) -> Json:
    return _ended(pod, now, "Failed", {"exitCode": _KILLED, "reason": "Error"})


def _ended(pod: BoundPod, now: float, phase: str, how: Json) -> Json:
    when = _timestamp(now)
    return {
        "phase": phase,
        "conditions": _conditions(when, ContainersReady=False, Ready=False),
        "containerStatuses": _containers(pod, {"terminated": how | {"finishedAt": when}}),
    }


def _status(pod: BoundPod, status: Json) -> Write:
    """The version makes it conditional, so that it never revives a pod that has just ended."""
    meta = pod.metadata
    body = {"metadata": {"resourceVersion": meta.resource_version}, "status": status}
    return Write("PATCH", f"{pod.path(meta.namespace, meta.name)}/status", body)


def _conditions(when: str, **statuses: bool) -> list[Json]:
    return [
        {"type": name, "status": str(status), "lastTransitionTime": when}
        for name, status in statuses.items()
    ]


def _containers(pod: BoundPod, state: Json) -> list[Json]:
    up = "running" in state
    return [
        {"name": each.name, "image": each.image, "ready": up, "started": up, "state": state}
        for each in pod.spec.containers
    ]


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
