"""Taints and cordons. No filter reads node conditions: controllers turn those into taints."""

import numpy as np

from core.model.taints import CORDON, Taint, Toleration, tolerated
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.table import NodeTable
from core.placement.veto import Veto

# Past this many causes, the rest are counted together.
_NAMED_CAUSES = 8
_OTHER = "node(s) had other untolerated taints"


def check(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    table, tolerations = cluster.table, pod.shape.spec.tolerations
    return table.memo((check, tolerations), lambda: _vetoes(table, tolerations))


def repelling(taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    """The taints that keep a pod with these tolerations from being placed."""
    return [
        taint
        for taint in taints
        if taint.effect in ("NoSchedule", "NoExecute") and not tolerated(taint, tolerations)
    ]


def _vetoes(table: NodeTable, tolerations: tuple[Toleration, ...]) -> list[Veto]:
    ids_by_cause: dict[str, list[int]] = {}
    for number, taints in enumerate(table.taints.values):
        if found := repelling(taints or (), tolerations):
            cause = _cause(found)
            if cause not in ids_by_cause and len(ids_by_cause) >= _NAMED_CAUSES:
                cause = _OTHER
            ids_by_cause.setdefault(cause, []).append(number)
    return [
        Veto(cause, np.isin(table.taints.ids, ids, invert=True))
        for cause, ids in ids_by_cause.items()
    ]


def _cause(taints: list[Taint]) -> str:
    if CORDON in taints:
        return "node(s) were unschedulable"
    return f"node(s) had untolerated taint {{{taints[0].key}: {taints[0].value}}}"
