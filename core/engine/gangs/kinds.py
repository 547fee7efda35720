"""A gang's members by kind, with how many of each the nodes could take. The hardest go first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.model.resources import Amounts
from core.model.tracked import TrackedPod, by_kind
from core.placement.choice import curable_nodes, suitable_nodes
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.devices.slots import device_slots
from core.placement.filters import volume_binding, volume_zone
from core.placement.table import NodeTable

_VOLUME_FILTERS = (volume_binding.check, volume_zone.check)


@dataclass(frozen=True, slots=True)
class Kind:
    """The members that share a shape and a pod set."""

    pods: list[TrackedPod]
    suitable: Mask
    # How many of them the suitable nodes have room for, reckoning with resources and devices alone.
    slots: int

    @property
    def has_relations(self) -> bool:
        """Whether anything but room and the node itself decides where they fit."""
        return have_relations(self.pods)


def have_relations(alike: list[TrackedPod]) -> bool:
    shape = alike[0].shape
    terms, spread = shape.terms, shape.spec.topology_spread_constraints
    storage = any(pod.storage or pod.devices for pod in alike)
    return bool(terms.near or terms.apart or spread or shape.host_ports or storage)


def hardest_first(cluster: Cluster, pods: Sequence[TrackedPod]) -> list[TrackedPod]:
    return [pod for kind in kinds_of(cluster, pods) for pod in kind.pods]


def kinds_of(cluster: Cluster, pods: Sequence[TrackedPod]) -> list[Kind]:
    """Those with the fewest slots come first, and those that want company last."""
    kinds = []
    for alike in by_kind(pods):
        shape, suitable = alike[0].shape, suitable_nodes(cluster, alike[0])
        slots = 0 if shape.flaw else slots_for(cluster, alike, suitable)
        kinds.append(Kind(alike, suitable, slots))
    return sorted(kinds, key=hardness)


def hardness(kind: Kind) -> tuple[bool, int]:
    return bool(kind.pods[0].shape.terms.near), kind.slots


def split_by_volumes(cluster: Cluster, kind: Kind) -> Iterator[Kind]:
    """Pods of one shape differ in the nodes that their volumes allow."""
    by_nodes: dict[bytes, list[TrackedPod]] = {}
    for pod in kind.pods:
        allowed = curable_nodes(cluster, pod, _VOLUME_FILTERS) if pod.storage else kind.suitable
        by_nodes.setdefault((allowed & kind.suitable).tobytes(), []).append(pod)
    for nodes, pods in by_nodes.items():
        suitable = np.frombuffer(nodes, np.bool_)
        yield Kind(pods, suitable, slots_for(cluster, pods, suitable))


def slots_for(
    cluster: Cluster, alike: list[TrackedPod], among: Mask, *, emptied: bool = False
) -> int:
    most = device_slots(cluster, alike, emptied=emptied)
    return room_for(cluster.table, alike[0].shape.request, among, emptied=emptied, most=most)


def room_for(
    table: NodeTable,
    request: Amounts,
    among: Mask,
    *,
    emptied: bool = False,
    most: NDArray[np.int64] | int = 2**32,
) -> int:
    room = table.allocatable if emptied else table.free
    each = np.minimum.reduce([room(name) // min(n, 2**62) for name, n in request.items()])
    return int(np.minimum(each, most)[among].sum())
