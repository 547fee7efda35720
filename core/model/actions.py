"""Orders that the engine gives."""

from dataclasses import dataclass, field
from typing import Any

from core.model.objects import ApiObject, ConfigMap
from core.model.pods import Pod
from core.model.reasons import Reason


@dataclass(frozen=True, slots=True)
class Bind:
    """Bind a pod. Its room is already taken, until `BindRejected` says otherwise."""

    pod: Pod
    node: str
    annotations: dict[str, str]


@dataclass(frozen=True, slots=True)
class SayWhy:
    """Set `PodScheduled=False` on exactly this version of a pod, and warn with an Event.

    A later order for the same pod replaces this one. If the pod has changed the write is dropped:
    the engine sees the new version and orders it again if it is still needed.
    """

    pod: Pod
    reason: Reason
    message: str
    # Set in the same write. `None` removes one.
    annotations: dict[str, str | None] = field(default_factory=dict)
    # Likewise `nominatedNodeName`. An empty string clears it, and `None` leaves it alone.
    nominee: str | None = None


@dataclass(frozen=True, slots=True)
class Patch:
    """Change exactly this version of an object, by a merge patch: a strategic one for a pod.

    A later order for the same object replaces this one. The watch tells of a write that lands, and
    of an object that had changed or gone. `PatchRejected` tells of any other end.
    """

    target: ApiObject
    changes: dict[str, Any]
    subresource: str = ""


def failure(pod: Pod, reason: str, message: str, annotations: dict[str, str | None]) -> Patch:
    """Gives a pod that has no node the phase `Failed`."""
    why = {"reason": reason, "message": message}
    condition = {"type": "PodScheduled", "status": "False", **why}
    changes = {
        "metadata": {"annotations": dict(annotations)},
        "status": {"phase": "Failed", "conditions": [condition], **why},
    }
    return Patch(pod, changes, "status")


@dataclass(frozen=True, slots=True)
class Create:
    """Create a pod. The watch tells of one that lands, and `CreateRejected` of a refusal."""

    pod: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.pod['metadata']['namespace']}/{self.pod['metadata']['name']}"


@dataclass(frozen=True, slots=True)
class Mark:
    """Give a pod `DisruptionTarget`, with that message. `DeleteRejected` tells of a refusal."""

    pod: Pod
    disruption: str


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete a pod, with its own grace period. `DeleteRejected` tells of a refusal."""

    pod: Pod
    # For a victim: the message of the `DisruptionTarget` condition that it gets first.
    disruption: str = ""


@dataclass(frozen=True, slots=True)
class Store:
    """Make one of Corral's own ConfigMaps hold this, whether or not it exists. It is retried."""

    configmap: ConfigMap


@dataclass(frozen=True, slots=True)
class Notify:
    """Record a Kubernetes Event, when there is capacity to spare."""

    regarding: ApiObject
    reason: str
    action: str
    note: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Log:
    """Tell the operator."""

    message: str
    warning: bool = False


Write = Bind | Patch | Create | Mark | Delete | SayWhy | Store | Notify
Action = Write | Log
