"""A pod as the engine keeps it: the stored object, and what has been decided about it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

from core.model.devices import ClaimUse, claim_uses
from core.model.objects import Meta
from core.model.pods import Pod, Volume
from core.model.reasons import Refusal
from core.model.resources import Amounts
from core.model.shapes import Shape
from core.model.topology import PodSet

_NO_CLAIMS: Mapping[str, bool] = {}


class Purpose(Enum):
    """Why room is held for a pod."""

    NOMINATED = auto()  # Someone other than Corral has nominated it.
    DAEMON = auto()
    RESERVED = auto()  # Smaller pods would starve it.
    CLAIM = auto()  # It has evicted pods for it, or its gang has started without it.
    SWAP = auto()  # Its placeholder has just left.


@dataclass(frozen=True, slots=True, eq=False)
class Awaited:
    node: str
    purpose: Purpose
    # Its place among all reservations, or among all claims that evictions pay for.
    serial: int = 0


class Precedence(Enum):
    ORDINARY = auto()
    AHEAD = auto()  # Of other work of its priority.
    URGENT = auto()  # Ahead of every queue.


@dataclass(frozen=True, slots=True, eq=False)
class Party:
    """Pods of a gang that stand in line apart from all others."""

    name: str
    precedence: Precedence = Precedence.ORDINARY
    # If there are any, they get nodes all at once. The demand includes members yet to be made.
    members: tuple["TrackedPod", ...] = ()
    demand: Amounts = field(default_factory=dict)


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
    # It is being deleted, or that has been ordered. A spared pod is one that we may not delete.
    is_leaving: bool = False
    is_spared: bool = False
    # Whether it was the first of an application that has a name of its own.
    is_originator: bool = False
    party: Party | None = None
    pod_set: PodSet | None = None
    # The placeholder whose going it waits for.
    replaces: "TrackedPod | None" = None
    awaits: Awaited | None = None
    # What its `nominatedNodeName` should be, once Corral has nominated it.
    nominee: str | None = None
    # Unix times.
    refused_at: float = inf
    preempts_after: float = 0
    reserves_after: float = 0
    # A pod's volumes never change. Each claim's key comes with whether it is ephemeral.
    storage: Sequence[Volume] = ()
    claims: Mapping[str, bool] = field(init=False)
    # Its device claims, their part of its request, and what it shares with pods that ask the same.
    devices: tuple[ClaimUse, ...] = ()
    claimed: Amounts | None = None
    device_likeness: Hashable = None

    def __post_init__(self) -> None:
        if self.pod.spec.resource_claims:
            self.devices = claim_uses(self.pod)
        self.claims = _NO_CLAIMS
        for volume in self.pod.spec.volumes:
            if volume.is_storage:
                self.storage = [each for each in self.pod.spec.volumes if each.is_storage]
                self.claims = _claims_of(self.pod.metadata, self.storage)
                break

    @property
    def kind(self) -> Hashable:
        """Pods of one kind fit the same nodes, their labels, volumes and device claims aside."""
        return self.shape if self.pod_set is None else (self.shape, self.pod_set)

    @property
    def may_share_devices(self) -> bool:
        return not all(use.is_generated for use in self.devices)

    @property
    def is_daemon(self) -> bool:
        """Whether a DaemonSet made it for one node, so that it has no other."""
        owner = self.pod.metadata.controller if self.shape.pinned_node else None
        return owner is not None and owner.is_daemon_set

    @property
    def has_claim(self) -> bool:
        """Whether the room that it awaits is its own, and the quota to go with it."""
        return self.awaits is not None and self.awaits.purpose is not Purpose.RESERVED

    @property
    def awaited_node(self) -> str:
        if self.awaits:
            return self.awaits.node
        return self.pod.status.nominated_node_name if self.nominee is None else ""

    @property
    def precedence(self) -> Precedence:
        if self.is_daemon or (self.has_claim and not (self.party and self.party.members)):
            return Precedence.URGENT
        return self.party.precedence if self.party else Precedence.ORDINARY

    @property
    def is_ours_to_place(self) -> bool:
        return bool(self.application) and self.pod.is_ready_to_place and not self.is_leaving

    @property
    def is_binding(self) -> bool:
        return bool(self.node) and not self.pod.spec.node_name


def _claims_of(pod: Meta, volumes: Iterable[Volume]) -> dict[str, bool]:
    claims = {}
    for volume in volumes:
        if volume.ephemeral is not None:
            claims[f"{pod.key}-{volume.name}"] = True
        elif source := volume.persistent_volume_claim:
            claims.setdefault(f"{pod.namespace}/{source.claim_name}", False)
    return claims


def by_kind(pods: Iterable[TrackedPod]) -> list[list[TrackedPod]]:
    kinds: dict[Hashable, list[TrackedPod]] = {}
    for pod in pods:
        kinds.setdefault(pod.kind, []).append(pod)
    return list(kinds.values())


def current_request(pod: Pod, shape: Shape, claimed: Amounts | None = None) -> Amounts:
    """The shape's own request, unless a resize or claimed devices make this pod's differ."""
    request = shape.request_given(pod.status)
    return {**request, **claimed} if claimed else request
