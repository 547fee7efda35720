"""A pod's claims, looked up, and the faults in them that no choice of node could mend."""

from typing import NamedTuple

from core.model.objects import ApiObject
from core.model.reasons import Reason, Refusal
from core.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster


class Claims(NamedTuple):
    # By the claim's key.
    bound: dict[str, PersistentVolume]
    # Those that wait for their first consumer, smallest first.
    unbound: list[PersistentVolumeClaim]


def claims_of(cluster: Cluster, pod: TrackedPod) -> Claims | Refusal:
    found = Claims({}, [])
    for key, is_ephemeral in pod.claims.items():
        claim = cluster.objects(PersistentVolumeClaim).get(key)
        if fault := _fault(claim, pod, is_ephemeral):
            return waiting_for(key, fault)
        assert claim is not None
        if claim.is_bound:
            name = claim.spec.volume_name
            if (volume := cluster.objects(PersistentVolume).get(name)) is None:
                fault = f'is bound to non-existent persistentvolume "{name}"'
                return waiting_for(key, fault, (PersistentVolume, name))
            found.bound[key] = volume
            continue
        kind = cluster.objects(StorageClass).get(claim.class_name)
        if claim.spec.volume_name or kind is None or not kind.waits_for_consumer:
            fault = "is not bound yet: pod has unbound immediate PersistentVolumeClaims"
            if claim.class_name and kind is None and not claim.spec.volume_name:
                fault = "is not bound, and its storage class does not exist"
            return waiting_for(key, fault, (StorageClass, claim.class_name))
        found.unbound.append(claim)
    found.unbound.sort(key=lambda claim: claim.size_bytes)
    return found


def named(key: str) -> str:
    return f'persistentvolumeclaim "{key.partition("/")[2]}"'


def waiting_for(key: str, fault: str, *others: tuple[type[ApiObject], str]) -> Refusal:
    topics = frozenset(((PersistentVolumeClaim, key), *others))
    return Refusal(Reason.WAITING_FOR_VOLUME, f"{named(key)} {fault}.", topics=topics)


def _fault(claim: PersistentVolumeClaim | None, pod: TrackedPod, is_ephemeral: bool) -> str:
    if claim is None:
        return (
            "is yet to be made by the ephemeral volume controller" if is_ephemeral else "not found"
        )
    if claim.status.phase == "Lost":
        return f'is bound to non-existent persistentvolume "{claim.spec.volume_name}"'
    if claim.metadata.deletion_timestamp:
        return "is being deleted"
    if is_ephemeral:
        owner = claim.metadata.controller
        if owner is None or owner.uid != pod.pod.metadata.uid:
            return "was not created for this pod (pod is not owner)"
    return ""
