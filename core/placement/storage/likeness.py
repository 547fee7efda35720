"""Which pods with storage would get the same answer, so that they can sleep and wake as one.

Without it, each new volume would wake every pod of a backlog that waits for one.
"""

import msgspec

from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.filters.volume_restrictions import Mounts
from core.placement.storage.claims import claims_of
from core.placement.storage.stock import Stock


def storage_likeness(cluster: Cluster, pod: TrackedPod) -> bytes | None:
    """What its claims ask for, if that is all there is to them.

    It holds until there is news of one of those claims.
    """
    claims = claims_of(cluster, pod)
    if isinstance(claims, Refusal) or len(claims.unbound) != len(pod.storage):
        return None
    stock = cluster.index(Stock)
    for claim in claims.unbound:
        if stock.selected_node(claim) is not None or stock.reserved_volume(claim):
            return None
        if claim.metadata.key in cluster.index(Mounts).users:
            return None
    return msgspec.msgpack.encode([(claim.class_name, claim.spec) for claim in claims.unbound])
