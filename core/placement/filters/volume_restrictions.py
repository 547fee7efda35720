"""Storage that cannot be shared: inline disks on one node, `ReadWriteOncePod` claims anywhere."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from core.model.storage import PersistentVolumeClaim
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.table import Row
from core.placement.tally import Tally
from core.placement.veto import Veto

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class Mounts(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # By a claim's key, or by a disk's lock and whether it is only read.
        self.users: dict[Hashable, Tally] = {}

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if not pod.storage:
            return
        locks = [lock for volume in pod.storage for lock in volume.locks()]
        for key in (*pod.claims, *locks):
            self.users.setdefault(key, Tally()).add(row.index, sign)
            if not self.users[key]:
                del self.users[key]
                if key in pod.claims:
                    self.cluster.news.append((PersistentVolumeClaim, key))


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto]:
    if not pod.storage:
        return ()
    size, vetoes = cluster.table.size, []
    for volume in pod.storage:
        for disk, read_only in volume.locks():
            for rival in (False,) if read_only else (False, True):
                if users := cluster.index(Mounts).users.get((disk, rival)):
                    allowed = users.column(size) == 0
                    vetoes.append(Veto("node(s) had no available disk", allowed, curable=True))
    for key in pod.claims:
        claim = cluster.objects(PersistentVolumeClaim).get(key)
        if claim is None or "ReadWriteOncePod" not in claim.spec.access_modes:
            continue
        if users := cluster.index(Mounts).users.get(key):
            topics = ((PersistentVolumeClaim, key),)
            nowhere = np.zeros(size, np.bool_)
            vetoes.append(Veto(_IN_USE, nowhere, partial(_hosts, users, size), topics))
    return vetoes


def _hosts(users: Tally, size: int) -> Mask:
    return users.column(size) > 0
