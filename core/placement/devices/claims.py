"""A pod's device claims, looked up, and the faults in them that no choice of node could mend."""

from collections.abc import Hashable, Iterable

from core.model.devices import ClaimUse, Configuration, DeviceClass, ResourceClaim, ResourceSlice
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster

# Parameters are copied into the allocation, and encoding them recurses.
_DEEPEST_PARAMETERS = 50
# That is how a cluster looks that has claims only in an older API.
_NOT_SERVED = (
    f"not found in {ResourceClaim.API_VERSION}, which has no deviceclass either. "
    "Corral reads no older version of that API, so claims need Kubernetes 1.34 and a device driver"
)
_CONDITIONS = "another scheduler chose devices with bindingConditions, which Corral does not await"


def claims_of(cluster: Cluster, pod: TrackedPod) -> list[ResourceClaim] | Refusal:
    claims = []
    for use in pod.devices:
        claim = cluster.objects(ResourceClaim).get(use.key)
        if claim is None and not cluster.objects(DeviceClass):
            return waiting_for(use, _NOT_SERVED, DeviceClass)
        if fault := _fault(claim, use, pod):
            return waiting_for(use, fault)
        assert claim is not None
        if claim.status.allocation is None and (refusal := _unfit(cluster, use, claim)):
            return refusal
        allocation = claim.status.allocation
        if allocation and any(each.binding_conditions for each in allocation.devices.results):
            return unsupported(_CONDITIONS, (ResourceClaim, use.key))
        claims.append(claim)
    return claims


def waiting_for(use: ClaimUse, fault: str, *topics: Hashable) -> Refusal:
    name = f'resourceclaim "{use.key.partition("/")[2]}"'
    message = f"{name if use.key else f'The resourceclaim for {use.name}'} {fault}."
    waits_on = frozenset(((ResourceClaim, use.key), *topics))
    return Refusal(Reason.WAITING_FOR_VOLUME, message, topics=waits_on)


def unsupported(cause: object, *topics: Hashable) -> Refusal:
    """It names no claim, so that pods with claims alike can share it."""
    message = f"This pod's device claims cannot be allocated: {cause}."
    waits_on = frozenset((DeviceClass, ResourceSlice, *topics))
    return Refusal(Reason.UNSUPPORTED, message, topics=waits_on)


def _fault(claim: ResourceClaim | None, use: ClaimUse, pod: TrackedPod) -> str:
    if claim is None:
        return "not found" if use.key else "is yet to be made from its template"
    if claim.metadata.deletion_timestamp:
        return "is being deleted"
    if use.is_generated:
        owner = claim.metadata.controller
        if owner is None or owner.uid != pod.pod.metadata.uid:
            return "was not created for this pod (pod is not owner)"
    return ""


def _unfit(cluster: Cluster, use: ClaimUse, claim: ResourceClaim) -> Refusal | None:
    config = claim.spec.devices.config
    for request in claim.spec.devices.requests:
        for option in request.options.values():
            name = option.device_class_name
            if (its_class := cluster.objects(DeviceClass).get(name)) is None:
                fault = f'asks for deviceclass "{name}", which does not exist'
                return waiting_for(use, fault, (DeviceClass, name))
            config += its_class.spec.config
    if config and _is_too_deep(config):
        return unsupported(f"parameters are nested more than {_DEEPEST_PARAMETERS} deep")
    return None


def _is_too_deep(config: Iterable[Configuration]) -> bool:
    level = [each.opaque.parameters for each in config if each.opaque]
    for _ in range(_DEEPEST_PARAMETERS):
        nests = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nests for v in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return False
    return True
