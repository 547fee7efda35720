"""How many more volumes each CSI driver can attach to each node.

A node's count is its pods' distinct volumes, plus the VolumeAttachments that none of them
explains. What a claim stands for changes as it is bound, so its pods are then counted again.
Counts go by the node's name, since an attachment or a CSINode may be seen without its node.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from math import inf
from typing import TypeVar

import numpy as np

from core.model.disks import DRIVER_OF_PLUGIN
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.storage import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Scores
from core.placement.storage.reach import BETA_ZONE, ZONE
from core.placement.table import Row

# A driver, and its name for a volume.
Handle = tuple[str, Hashable]
Source = tuple[type[ApiObject], str]
_User = TrackedPod | VolumeAttachment
_Key = TypeVar("_Key")


def handles_of(cluster: Cluster, pod: TrackedPod) -> tuple[list[Handle], list[Source]]:
    """The volumes that a pod needs attached, and the objects that this was read from."""
    handles: list[Handle] = [
        (migrated[0].driver, migrated[1]) for each in pod.storage if (migrated := each.migrated())
    ]
    sources: list[Source] = []
    for key in pod.claims:
        sources.append((PersistentVolumeClaim, key))
        if (claim := cluster.objects(PersistentVolumeClaim).get(key)) is None:
            continue
        if name := claim.spec.volume_name:
            sources.append((PersistentVolume, name))
        if volume := cluster.objects(PersistentVolume).get(name):
            handles += _handle_of(volume)
            continue
        sources.append((StorageClass, claim.class_name))
        if kind := cluster.objects(StorageClass).get(claim.class_name):
            handles.append((DRIVER_OF_PLUGIN.get(kind.provisioner, kind.provisioner), (key,)))
    return list(dict.fromkeys(handles)), list(dict.fromkeys(sources))


def _handle_of(volume: PersistentVolume) -> Iterator[Handle]:
    labels = volume.metadata.labels
    if csi := volume.spec.csi:
        yield csi.driver, csi.volume_handle
    elif migrated := volume.spec.migrated(labels.get(BETA_ZONE) or labels.get(ZONE, "")):
        yield migrated[0].driver, migrated[1]


class Attachments(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # For each volume, how many pods use it on each node.
        self.mounted: dict[Handle, Counter[str]] = {}
        self._users: Counter[tuple[Handle, str]] = Counter()
        self._used: Counter[tuple[str, str]] = Counter()
        self._limits: dict[str, dict[str, int]] = {}
        self._spare: dict[str, Scores] = {}
        # By pod, or by the name of an attachment.
        self._counted: dict[Hashable, tuple[str, list[Handle], list[Source]]] = {}
        self._readers: dict[Source, dict[Hashable, _User]] = {}

    def spare(self, driver: str) -> Scores | None:
        """How many more volumes each row can take, or `None` if no node limits the driver."""
        if not self._limits.get(driver):
            return None
        size = self.cluster.table.size
        if driver not in self._spare or len(self._spare[driver]) != size:
            self._spare[driver] = np.full(size, inf)
            for node in self._limits[driver]:
                self._copy(driver, node)
        return self._spare[driver]

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if pod.storage and sign > 0:
            self._add(pod)
        elif pod.storage:
            self._remove(pod)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        subject = new or old
        assert subject is not None
        name = subject.metadata.key
        if isinstance(subject, VolumeAttachment):
            self._recount(name, new if isinstance(new, VolumeAttachment) else None)
        elif isinstance(subject, CSINode):
            self._set_limits(name, new.limits if isinstance(new, CSINode) else {})
        elif isinstance(subject, Node):
            for driver in self._spare:
                self._copy(driver, name)
        else:
            for key, user in list(self._readers.get((type(subject), name), {}).items()):
                self._recount(key, user)

    def _set_limits(self, node: str, limits: dict[str, int]) -> None:
        for driver in dict.fromkeys((*self._limits, *limits)):
            by_node = self._limits.setdefault(driver, {})
            before = by_node.pop(node, inf)
            if driver in limits:
                by_node[node] = limits[driver]
            self._copy(driver, node)
            if limits.get(driver, inf) > before:
                self._announce(node)

    def _recount(self, key: Hashable, user: _User | None) -> None:
        node, handles, _ = self._counted.get(key, ("", [], []))
        full = {driver: self._left(driver, node) for driver, _ in handles}
        if key in self._counted:
            self._remove(key)
        if user:
            self._add(user)
        if any(self._left(driver, node) > left for driver, left in full.items()):
            self._announce(node)

    def _add(self, user: _User) -> None:
        key: Hashable
        if isinstance(user, TrackedPod):
            key, node, (handles, sources) = user, user.node, handles_of(self.cluster, user)
        else:
            key, node, name = user.metadata.name, user.spec.node_name, user.spec.source.volume
            volume = self.cluster.objects(PersistentVolume).get(name)
            csi = volume and volume.spec.csi
            handles = [(user.spec.attacher, csi.volume_handle)] if csi else []
            sources = [(PersistentVolume, name)]
        self._counted[key] = node, handles, sources
        for source in sources:
            self._readers.setdefault(source, {})[key] = user
        self._tally(key, node, handles, +1)

    def _remove(self, key: Hashable) -> None:
        node, handles, sources = self._counted.pop(key)
        for source in sources:
            del self._readers[source][key]
            if not self._readers[source]:
                del self._readers[source]
        self._tally(key, node, handles, -1)

    def _tally(self, key: Hashable, node: str, handles: list[Handle], sign: int) -> None:
        for handle in handles:
            if isinstance(key, TrackedPod):
                _bump(self.mounted.setdefault(handle, Counter()), node, sign)
                if not self.mounted[handle]:
                    del self.mounted[handle]
            if _bump(self._users, (handle, node), sign):
                _bump(self._used, (handle[0], node), sign)
                self._copy(handle[0], node)

    def _left(self, driver: str, node: str) -> float:
        return self._limits.get(driver, {}).get(node, inf) - self._used[driver, node]

    def _copy(self, driver: str, node: str) -> None:
        column, row = self._spare.get(driver), self.cluster.table.by_name.get(node)
        if column is not None and row and row.index < len(column):
            column[row.index] = self._left(driver, node)

    def _announce(self, node: str) -> None:
        if row := self.cluster.table.by_name.get(node):
            self.cluster.news.append(row)


def _bump(counts: Counter[_Key], key: _Key, sign: int) -> bool:
    """Whether the key came or went."""
    counts[key] += sign
    if not counts[key]:
        del counts[key]
    return counts[key] == max(sign, 0)
