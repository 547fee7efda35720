"""Taints and cordons. No filter reads node conditions: controllers turn those into taints."""

import numpy as np

from core.model.taints import CORDON, Toleration, repelling, tolerated
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.table import NodeTable
from core.placement.veto import Veto

# Past this many causes, the rest are counted together.
_NAMED_CAUSES = 8
_OTHER = "node(s) had other untolerated taints"


def check_cordon(cluster: Cluster, pod: TrackedPod) -> tuple[Veto, ...]:
    """The field counts whether or not the controller has added its taint yet."""
    table, tolerations = cluster.table, pod.shape.spec.tolerations

    def vetoes() -> tuple[Veto, ...]:
        if tolerated(CORDON, tolerations) or not table.cordoned.any():
            return ()
        return (Veto("node(s) were unschedulable", ~table.cordoned),)

    return table.memo((check_cordon, tolerations), vetoes)


def check(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    table, tolerations = cluster.table, pod.shape.spec.tolerations
    return table.memo((check, tolerations), lambda: _vetoes(table, tolerations))


def _vetoes(table: NodeTable, tolerations: tuple[Toleration, ...]) -> list[Veto]:
    ids_by_cause: dict[str, list[int]] = {}
    for number, taints in enumerate(table.taints.values):
        if found := repelling(taints or (), tolerations):
            cause = f"node(s) had untolerated taint {{{found[0].key}: {found[0].value}}}"
            if cause not in ids_by_cause and len(ids_by_cause) >= _NAMED_CAUSES:
                cause = _OTHER
            ids_by_cause.setdefault(cause, []).append(number)
    return [
        Veto(cause, np.isin(table.taints.ids, ids, invert=True))
        for cause, ids in ids_by_cause.items()
    ]
