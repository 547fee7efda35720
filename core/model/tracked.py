"""A pod as the engine keeps it: the stored object, and what has been decided about it."""

from contextlib import suppress
from dataclasses import dataclass, field

from core.model.errors import InvalidInput
from core.model.pods import Pod, Volume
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
    # Both are empty for another scheduler's pod, and the queue for one that none admits.
    queue: str = ""
    application: str = ""
    # What its condition should say, once it has been tried and refused.
    refusal: Refusal | None = None
    rejected_binds: int = 0
    # Where it was sent before and could not start. Any other node is preferred.
    tried_nodes: frozenset[str] = frozenset()
    # Annotations to be written along with its condition. `None` removes one.
    notes: dict[str, str | None] = field(default_factory=dict)
    # A pod's volumes never change. Each claim's key comes with whether it is ephemeral.
    storage: list[Volume] = field(init=False)
    claims: dict[str, bool] = field(init=False)

    def __post_init__(self) -> None:
        meta = self.pod.metadata
        self.storage = [volume for volume in self.pod.spec.volumes if volume.is_storage]
        self.claims = {}
        for volume in self.storage:
            if volume.ephemeral is not None:
                self.claims[f"{meta.key}-{volume.name}"] = True
            elif source := volume.persistent_volume_claim:
                self.claims.setdefault(f"{meta.namespace}/{source.claim_name}", False)

    @property
    def is_daemon(self) -> bool:
        """Whether a DaemonSet made it for one node, so that it has no other."""
        owner = self.pod.metadata.controller if self.shape.pinned_node else None
        return owner is not None and owner.is_daemon_set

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
