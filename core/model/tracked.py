"""A pod as the engine keeps it: the stored object, and what has been decided about it."""

from contextlib import suppress
from dataclasses import dataclass

from core.model.errors import InvalidInput
from core.model.pods import Pod
from core.model.reasons import Refusal
from core.model.resources import Amounts, request_of
from core.model.shapes import Shape


@dataclass(slots=True, eq=False)
class TrackedPod:
    """Nothing that the books count may change while it is charged: release it first."""

    pod: Pod
    shape: Shape
    request: Amounts
    # Where it is charged. Set ahead of `pod.spec.node_name` while our Binding is on its way.
    node: str = ""
    # Both are empty for another scheduler's pod.
    queue: str = ""
    application: str = ""
    # What its condition should say, once it has been tried and refused.
    refusal: Refusal | None = None
    rejected_binds: int = 0
    # Where it was sent before and could not start. Any other node is preferred.
    tried_nodes: frozenset[str] = frozenset()

    @property
    def is_daemon(self) -> bool:
        """Whether a DaemonSet made it for one node, so that it has no other."""
        owner = self.pod.metadata.controller if self.shape.pinned_node else None
        return owner is not None and owner.kind == "DaemonSet"

    @property
    def is_binding(self) -> bool:
        return bool(self.node) and not self.pod.spec.node_name


def current_request(pod: Pod, shape: Shape) -> Amounts:
    """The shape's own request, unless a resize makes this pod's differ."""
    status = pod.status
    if status.container_statuses or status.init_container_statuses:
        with suppress(InvalidInput):
            if (request := request_of(pod)) != shape.request:
                return request
    return shape.request
