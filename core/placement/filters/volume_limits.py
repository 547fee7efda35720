"""Attach limits. A driver to which the pod adds nothing on a node is not checked there."""

from collections.abc import Sequence

import numpy as np

from core.model.storage import CSINode
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.storage.attachments import Attachments, handles_of
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto]:
    if not pod.storage or not cluster.objects(CSINode):
        return ()
    table, attachments = cluster.table, cluster.index(Attachments)
    handles, sources = handles_of(cluster, pod)
    vetoes = []
    for driver in dict.fromkeys(driver for driver, _ in handles):
        if (spare := attachments.spare(driver)) is None:
            continue
        own = [handle for handle in handles if handle[0] == driver]
        if mounts := list(filter(None, map(attachments.mounted.get, own))):
            added = np.full(table.size, len(own))
            for nodes in mounts:
                added[[table.by_name[node].index for node in nodes]] -= 1
            allowed = (added <= spare) | (added == 0)
        else:
            allowed = spare >= len(own)
        vetoes.append(Veto("node(s) exceed max volume count", allowed, True, tuple(sources)))
    return vetoes
