"""Nodes, and their health as read from taints."""

from enum import StrEnum

from core.model.errors import InvalidInput
from core.model.objects import ApiObject, Value
from core.model.resources import amounts_of
from core.model.taints import CORDON, Taint


class NodeSpec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Value, frozen=True):
    allocatable: dict[str, str] = {}
    declared_features: tuple[str, ...] = ()


class Node(ApiObject, frozen=True):
    PLURAL = "nodes"

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def taints(self) -> tuple[Taint, ...]:
        """Its taints, with the one that a cordon earns even if the controller is yet to add it."""
        taints = self.spec.taints
        return (*taints, CORDON) if self.spec.unschedulable and CORDON not in taints else taints

    def places_like(self, other: "Node") -> bool:
        """Whether the two versions take the same pods. Most updates are only heartbeats."""
        return (
            self.spec == other.spec
            and self.status == other.status
            and self.metadata.labels == other.metadata.labels
        )


def room_of(node: Node) -> tuple[dict[str, int], list[str]]:
    """What a node offers, and what is wrong with each resource that had to be left out."""
    room: dict[str, int] = {}
    flaws = []
    for name, text in node.status.allocatable.items():
        try:
            room |= amounts_of({name: text})
        except InvalidInput as error:
            flaws.append(str(error))
    return room, flaws


class Health(StrEnum):
    """A report for people, worst first. Only taints and tolerations decide placement."""

    UNAVAILABLE = "unavailable"
    CORDONED = "cordoned"
    DEGRADED = "degraded"
    HEALTHY = "healthy"


_HEALTH_BY_TAINT = {
    "node.kubernetes.io/not-ready": Health.UNAVAILABLE,
    "node.kubernetes.io/unreachable": Health.UNAVAILABLE,
    "node.kubernetes.io/network-unavailable": Health.UNAVAILABLE,
    "node.kubernetes.io/out-of-service": Health.UNAVAILABLE,
    CORDON.key: Health.CORDONED,
    "ToBeDeletedByClusterAutoscaler": Health.CORDONED,
    "karpenter.sh/disrupted": Health.CORDONED,
    "karpenter.sh/disruption": Health.CORDONED,
    "node.kubernetes.io/memory-pressure": Health.DEGRADED,
    "node.kubernetes.io/disk-pressure": Health.DEGRADED,
    "node.kubernetes.io/pid-pressure": Health.DEGRADED,
}


def health_of(node: Node) -> tuple[Health, tuple[Taint, ...]]:
    """The node's health, and the taints behind it."""
    for health in Health:
        if causes := tuple(t for t in node.taints if _HEALTH_BY_TAINT.get(t.key) is health):
            return health, causes
    return Health.HEALTHY, ()
