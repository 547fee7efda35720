"""Pods without accelerators keep off the nodes that have some, while others have room.

Kinds are counted, so that a resource which every node offers does not hide those with GPUs.
"""

import numpy as np

from core.model.accelerators import accelerators_in
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.table import NodeTable


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if not cluster.sorting.packs_devices or pod.devices:
        return None
    lacking = cluster.table.memo(score, _kinds_lacking, cluster.table)
    return None if lacking is None or accelerators_in(pod.request) else lacking


def _kinds_lacking(table: NodeTable) -> Scores | None:
    lacking = np.zeros(table.size)
    for device in accelerators_in(table.capacity):
        lacking += table.allocatable(device) == 0
    return lacking if lacking[table.present].any() else None
