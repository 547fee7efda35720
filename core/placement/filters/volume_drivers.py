"""CSI drivers that ask, with `preventPodSchedulingIfMissing`, to keep pods to their own nodes."""

from collections.abc import Sequence

from core.model.objects import ApiObject
from core.model.storage import CSIDriver, CSINode
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask
from core.placement.matching import nodes_named
from core.placement.storage.attachments import handles_of
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto]:
    if not pod.storage:
        return ()
    drivers = cluster.objects(CSIDriver).items()
    insisting = [name for name, each in drivers if each.spec.prevent_pod_scheduling_if_missing]
    if not insisting:
        return ()
    handles, sources = handles_of(cluster, pod)
    return [
        Veto(
            f"node(s) lacked the CSI driver {name}",
            cluster.index(_Installations).nodes_with(name),
            topics=(CSINode, (CSIDriver, name), *sources),
        )
        for name in dict.fromkeys(driver for driver, _ in handles)
        if name in insisting
    ]


class _Installations(Index):
    # Counts the changes of CSINodes.
    _revision = 0

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        self._revision += isinstance(new or old, CSINode)

    def nodes_with(self, driver: str) -> Mask:
        table, nodes = self.cluster.table, self.cluster.objects(CSINode).items()
        names = (name for name, node in nodes for d in node.spec.drivers or () if d.name == driver)
        return table.memo((self, driver, self._revision), lambda: nodes_named(table, names))
