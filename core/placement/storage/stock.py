"""Volumes for claims that wait for their first consumer: which are free, and which are held.

Charging an unbound pod *holds* a volume or a node for each of its unbound claims, and releasing
the pod lets go, so a trial needs no more than that. Pods that share a claim share its hold.
Nothing here is written to the cluster.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.reasons import Refusal
from core.model.storage import PersistentVolume, PersistentVolumeClaim
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.matching import meeting
from core.placement.storage.claims import claims_of
from core.placement.storage.reach import nodes_meeting, terms_of
from core.placement.storage.shelves import NOTHING, Numbers, Shelf, Shelves
from core.placement.table import Row

# A volume's rank is its size in KiB, and under that a number that tells it from the others.
_NUMBER_BITS = 21
_MOST_KIB = 2**41


@dataclass(slots=True, eq=False)
class Hold:
    claim: str
    # An existing volume, or else the node for which one is to be provisioned.
    volume: str
    node: str
    pods: dict[TrackedPod, None] = field(default_factory=dict)
    # How far it has been written: against which version, and whether the watch has shown it.
    written_against: str = ""
    seen: bool = False


def stock_topic(class_name: str) -> Hashable:
    return Stock, class_name


class Stock(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # By the claim's key.
        self.holds: dict[str, Hold] = {}
        self.holds_of: dict[TrackedPod, list[Hold]] = {}
        # Pods whose choice has been written. Charged again, they get back the same holds.
        self._committed: dict[TrackedPod, list[Hold]] = {}
        self._held_volumes: set[str] = set()
        self._reserved: dict[str, dict[str, PersistentVolume]] = {}
        self._free: Shelves[PersistentVolume] = Shelves(cluster.table)
        self._numbers: dict[str, int] = {}
        self._names: list[str] = []
        self._spare_numbers: list[int] = []
        # A charge asks what its filter just did. Any change to an object or a hold makes it stale.
        self._last_match: tuple[object, list[Numbers | None]] | None = None

    def selected_node(self, claim: PersistentVolumeClaim) -> str | None:
        hold = self.holds.get(claim.metadata.key)
        return hold.node if hold and hold.node else claim.selected_node

    def reserved_volume(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """The volume that is held for the claim or names it. No other may be matched to it."""
        if hold := self.holds.get(claim.metadata.key):
            return self.cluster.objects(PersistentVolume).get(hold.volume)
        for volume in self._reserved.get(claim.metadata.key, {}).values():
            if (
                volume.is_reserved_for(claim)
                and volume.class_name == claim.class_name
                and volume.size_bytes >= claim.size_bytes
                and _kind(volume) == _kind(claim)
                and not volume.metadata.deletion_timestamp
            ):
                return volume
        return None

    def match(self, claims: list[PersistentVolumeClaim]) -> list[Numbers | None]:
        """For each claim in turn, the rank of the volume that it would get on each node.

        That is the smallest one that the claims before it leave. `None` is for no volume anywhere.
        """
        question = claims, self.cluster.table.size
        if self._last_match is None or self._last_match[0] != question:
            self._last_match = question, list(self._match(claims))
        return self._last_match[1]

    def _match(self, claims: list[PersistentVolumeClaim]) -> Iterator[Numbers | None]:
        taken: dict[str, list[Numbers]] = {}
        for claim in claims:
            best = None
            if self.selected_node(claim) is not None:
                pass
            elif volume := self.reserved_volume(claim):
                rank = self._numbers[volume.metadata.name]
                best = np.where(nodes_meeting(self.cluster.table, terms_of(volume)), rank, NOTHING)
            else:
                earlier = taken.setdefault(claim.class_name, [])
                for shelf in self._free.of_class(claim.class_name):
                    for ranks in shelf.best(_suitable(shelf, claim), len(earlier) + 1):
                        for gone in earlier:
                            ranks[ranks == gone] = NOTHING
                        best = ranks if best is None else np.minimum(best, ranks)
                if best is not None:
                    earlier.append(best)
            yield best

    def commit(self, pod: TrackedPod) -> list[Hold]:
        """Fix a charged pod's holds until `let_go`, since they are about to be written."""
        holds = self._committed[pod] = self.holds_of[pod]
        return holds

    def let_go(self, pod: TrackedPod) -> None:
        self._committed.pop(pod, None)
        self._drop_holds(pod)

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if not pod.claims:
            return
        if sign < 0:
            self._drop_holds(pod)
        elif pod.queue and not pod.pod.spec.node_name:
            for hold in self._committed.get(pod) or self._choose(pod, row):
                self.holds_of.setdefault(pod, []).append(self._take(hold, pod))

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        self._last_match = None
        if isinstance(new, Node):
            self._free.node_changed(new)
        if isinstance(old, PersistentVolume):
            self._free.discard(old.metadata.name)
            if ref := old.spec.claim_ref:
                del self._reserved[ref.key][old.metadata.name]
                if not self._reserved[ref.key]:
                    del self._reserved[ref.key]
                self.cluster.news.append((PersistentVolumeClaim, ref.key))
            if new is None:
                self._spare_numbers.append(self._numbers.pop(old.metadata.name))
        if isinstance(new, PersistentVolume):
            if old is None:
                self._number(new.metadata.name)
            if ref := new.spec.claim_ref:
                self._reserved.setdefault(ref.key, {})[new.metadata.name] = new
                self.cluster.news.append((PersistentVolumeClaim, ref.key))
            self._offer(new)

    def _choose(self, pod: TrackedPod, row: Row) -> list[Hold]:
        claims = claims_of(self.cluster, pod)
        if isinstance(claims, Refusal):
            return []
        return [
            Hold(claim.metadata.key, "", row.name)
            if ranks is None or (rank := int(ranks[row.index])) == NOTHING
            else Hold(claim.metadata.key, self._names[rank % 2**_NUMBER_BITS], "")
            for claim, ranks in zip(claims.unbound, self.match(claims.unbound), strict=True)
        ]

    def _take(self, wanted: Hold, pod: TrackedPod) -> Hold:
        self._last_match = None
        hold = self.holds.setdefault(wanted.claim, wanted)
        hold.pods[pod] = None
        if hold.volume:
            self._held_volumes.add(hold.volume)
            self._free.discard(hold.volume)
        return hold

    def _drop_holds(self, pod: TrackedPod) -> None:
        for hold in self.holds_of.pop(pod, ()):
            self._last_match = None
            del hold.pods[pod]
            if not hold.pods:
                del self.holds[hold.claim]
                self.cluster.news.append((PersistentVolumeClaim, hold.claim))
                self._held_volumes.discard(hold.volume)
                if volume := self.cluster.objects(PersistentVolume).get(hold.volume):
                    self._offer(volume)

    def _offer(self, volume: PersistentVolume) -> None:
        name = volume.metadata.name
        if volume.is_free and name not in self._held_volumes and name not in self._free:
            size = volume.size_bytes
            rank = min(size >> 10, _MOST_KIB) << _NUMBER_BITS | self._numbers[name]
            self._free.add(name, volume, volume.class_name, terms_of(volume), size=size, rank=rank)
            self.cluster.news.append(stock_topic(volume.class_name))

    def _number(self, name: str) -> None:
        if not self._spare_numbers:
            self._spare_numbers.append(len(self._names))
            self._names.append("")
        number = self._numbers[name] = self._spare_numbers.pop()
        self._names[number] = name


def _kind(each: PersistentVolume | PersistentVolumeClaim) -> tuple[str, str]:
    return each.spec.volume_mode, each.spec.volume_attributes_class_name


def _suitable(shelf: Shelf[PersistentVolume], claim: PersistentVolumeClaim) -> Mask:
    kind, modes = _kind(claim), set(claim.spec.access_modes)
    traits = shelf.column("", lambda volume: (_kind(volume), volume.spec.access_modes))
    mask = traits.where(lambda has: has is not None and has[0] == kind and modes.issubset(has[1]))
    mask &= shelf.sizes >= claim.size_bytes
    for wanted in claim.spec.selector.requirements if claim.spec.selector else ():
        mask &= meeting(shelf.column(wanted.key, partial(_label, wanted.key)), wanted)
    return mask


def _label(key: str, volume: PersistentVolume) -> str | None:
    return volume.metadata.labels.get(key)
