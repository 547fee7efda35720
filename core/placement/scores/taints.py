"""`PreferNoSchedule` taints: the fewer that a pod does not tolerate, the better."""

import numpy as np

from core.model.taints import Toleration, tolerated
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores, share_of_top
from core.placement.table import NodeTable


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    table, tolerations = cluster.table, pod.shape.spec.tolerations
    counts = table.memo((score, tolerations), _untolerated, table, tolerations)
    return None if counts is None else 100 - share_of_top(counts, candidates)


def _untolerated(table: NodeTable, tolerations: tuple[Toleration, ...]) -> Scores | None:
    counts = [
        sum(t.effect == "PreferNoSchedule" and not tolerated(t, tolerations) for t in taints or ())
        for taints in table.taints.values
    ]
    return np.array(counts, np.float64)[table.taints.ids] if any(counts) else None
