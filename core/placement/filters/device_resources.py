"""Extended resources that a device class stands behind. Corral does not make the claim for those.

Nodes that list the resource as allocatable serve it as ever. If only devices could, the pod must
not say `Unschedulable`, or an autoscaler would go on buying nodes that it cannot use.
"""

from collections.abc import Sequence

from core.model.devices import DeviceClass, ExactRequest
from core.model.errors import InvalidInput
from core.model.nodes import Node
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.devices.asks import criteria_of
from core.placement.devices.inventory import TOTAL, Inventory
from core.placement.devices.slots import SUPPLY
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto] | Refusal:
    for name, its_class in cluster.objects(DeviceClass).items():
        for resource in its_class.resource_names:
            if resource in pod.request and resource not in cluster.table.capacity:
                if _has_devices(cluster, name):
                    return _refusal(resource, name)
                # No node passes, and the coming of devices is news.
                nowhere = cluster.table.allocatable(resource) > 0
                return (Veto(f"Insufficient {resource}", nowhere, topics=SUPPLY),)
    return ()


def _has_devices(cluster: Cluster, class_name: str) -> bool:
    try:
        match = cluster.index(Inventory).match(criteria_of(cluster, ExactRequest("", class_name)))
    except InvalidInput:
        return True
    return bool(match.counts[TOTAL].any() or match.faults)


def _refusal(resource: str, class_name: str) -> Refusal:
    message = (
        f'No node lists {resource}, and only the devices of deviceclass "{class_name}" serve it. '
        "Corral does not implement extended resources that are backed by devices: ask for these "
        "with a claim, under spec.resourceClaims."
    )
    return Refusal(Reason.UNSUPPORTED, message, topics=frozenset((Node, *SUPPLY)))
