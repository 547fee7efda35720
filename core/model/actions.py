"""Orders that the engine gives."""

from dataclasses import dataclass

from core.model.objects import ApiObject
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


Action = Bind | SayWhy | Notify | Log
