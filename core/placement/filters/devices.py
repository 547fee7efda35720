"""Device claims: an allocated one must reach the node, and the others must find devices there."""

from collections.abc import Sequence

from core.model.devices import MOST_CONSUMERS, ClaimUse, ResourceClaim
from core.model.errors import InvalidInput
from core.model.nodes import Node
from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster
from core.placement.devices.allocations import Allocations
from core.placement.devices.allowances import Spent, told_to_wait
from core.placement.devices.claims import claims_of, unsupported, waiting_for
from core.placement.devices.slots import SUPPLY
from core.placement.matching import nodes_matching
from core.placement.veto import Veto


def check(cluster: Cluster, pod: TrackedPod) -> Sequence[Veto] | Refusal:
    if not pod.devices:
        return ()
    claims = claims_of(cluster, pod)
    if isinstance(claims, Refusal):
        return claims
    allocations = cluster.index(Allocations)
    topics = tuple((ResourceClaim, use.key) for use in pod.devices)
    vetoes, wanted = [], []
    for use, claim in zip(pod.devices, claims, strict=True):
        if (allocation := allocations.of(claim)) is None:
            wanted.append(claim)
        elif refusal := _too_many(allocations, use, claim, pod):
            return refusal
        elif allocation.node_selector:
            reached = nodes_matching(cluster.table, allocation.node_selector)
            vetoes.append(Veto("resourceclaim not available on the node", reached, topics=topics))
    if not wanted:
        return vetoes
    try:
        ask = allocations.ask(wanted)
        allowed = ask.nodes()
        if (fault := ask.fault()) and not ask.nodes_if_emptied().any():
            return unsupported(fault, Node)
    except Spent:
        return told_to_wait(pod.pod.metadata.namespace)
    except InvalidInput as error:
        return unsupported(error)
    news = (*topics, *SUPPLY)
    return [*vetoes, Veto("cannot allocate all claims", allowed, ask.nodes_if_emptied, news)]


def _too_many(
    allocations: Allocations, use: ClaimUse, claim: ResourceClaim, pod: TrackedPod
) -> Refusal | None:
    reserved, charged = claim.status.reserved_for, allocations.charged.get(use.key, ())
    if len(reserved) + len(charged) < MOST_CONSUMERS:
        return None
    uids = {each.uid for each in reserved} | {each.pod.metadata.uid for each in charged}
    if len(uids) < MOST_CONSUMERS or pod.pod.metadata.uid in uids:
        return None
    return waiting_for(use, f"has {MOST_CONSUMERS} consumers, which is the most that it can have")
