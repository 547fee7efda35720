"""How many alike pods each node has devices for, so that a gang's hopeless tries are left out."""

from collections.abc import Sequence
from contextlib import suppress

from core.model.devices import DeviceClass, DeviceTaintRule, ResourceSlice
from core.model.errors import InvalidInput
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.devices.allocations import Allocations
from core.placement.devices.asks import UNLIMITED
from core.placement.devices.inventory import FREE, TOTAL, Counts, Inventory

# What could bring devices, other than a change on a node itself.
SUPPLY = (DeviceClass, DeviceTaintRule, ResourceSlice, Inventory)


def device_slots(
    cluster: Cluster, alike: Sequence[TrackedPod], *, emptied: bool = False
) -> Counts | int:
    """Never too few. It sets no limit unless each of the pods asks for the same, of its own."""
    pod = alike[0]
    if pod.devices and all(each.device_likeness == pod.device_likeness for each in alike):
        allocations = cluster.index(Allocations)
        with suppress(InvalidInput):
            return allocations.ask(allocations.open_claims(pod)).slots(TOTAL if emptied else FREE)
    return UNLIMITED
