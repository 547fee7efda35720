"""Room: every resource that the pod asks for, against what each node has left."""

from functools import partial

from core.model.resources import Amounts
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask
from core.placement.table import NodeTable
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> list[Veto]:
    table = cluster.table
    curable = partial(big_enough, table, pod.request)
    return [
        Veto(_shortage(name), table.has_free(name, amount), curable)
        for name, amount in pod.request.items()
    ]


def _shortage(resource: str) -> str:
    return "Too many pods" if resource == "pods" else f"Insufficient {resource}"


def big_enough(table: NodeTable, request: Amounts) -> Mask:
    """The nodes that could hold the request if they were empty."""
    mask = table.present.copy()
    for name, amount in request.items():
        mask &= table.allocatable(name) >= amount
    return mask
