"""A pod with device claims goes where its first options can be met, and then packs tightly."""

from contextlib import suppress

from core.model.errors import InvalidInput
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.columns import Mask, Scores
from core.placement.devices.allocations import Allocations


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if not pod.devices:
        return None
    allocations = cluster.index(Allocations)
    with suppress(InvalidInput):
        if claims := allocations.open_claims(pod):
            passed, free = allocations.ask(claims).ranks()
            cost = passed * (free.max() + 1.0) + free * cluster.sorting.packs_devices
            scores: Scores = cost.max() - cost
            return scores
    return None
