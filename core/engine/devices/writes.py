"""The writes that allocate a claim, reserve it for pods, and take either back.

Each is guarded by the version that it was decided on, and a claim gets one write a version. Until a
newer version shows, that write may yet land, so the devices that it names stay taken.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from msgspec import to_builtins

from core.engine.workbench import Workbench
from core.model.actions import Patch
from core.model.devices import FINALIZER, Consumer, ResourceClaim
from core.model.tracked import TrackedPod
from core.placement.devices.allocations import Allocations

# A write that was refused may have been sent before and got no answer. By then that cannot land.
DOUBT_SECONDS = 20


class ClaimWrites:
    def __init__(self, bench: Workbench, advance: Callable[[str], None]) -> None:
        self._bench = bench
        self._cluster = bench.books.cluster
        self._claims = self._cluster.objects(ResourceClaim)
        self._advance = advance
        # By the claim's key: the version written against, and the UIDs to take off it.
        self._written: dict[str, str] = {}
        self._unwanted: dict[str, set[str]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._written or key in self._unwanted

    def is_under_way(self, claim: ResourceClaim) -> bool:
        return self._written.get(claim.metadata.key) == claim.metadata.resource_version

    def undo(self, key: str, pod: TrackedPod) -> None:
        """The next `pursue` takes the pod off the claim, and frees a claim that has no other."""
        self._unwanted.setdefault(key, set()).add(pod.pod.metadata.uid)

    def keep(self, key: str, pod: TrackedPod) -> None:
        if (uids := self._unwanted.get(key)) is not None:
            uids.discard(pod.pod.metadata.uid)
            if not uids:
                del self._unwanted[key]

    def pursue(self, key: str, pods: Collection[TrackedPod]) -> None:
        """Order the claim's next write, given the pods that wait for it."""
        claim = self._claims.get(key)
        if claim and self.is_under_way(claim):
            return
        self._written.pop(key, None)
        self._bench.timers.cancel((self, key))
        if claim and (patch := self._next(claim, pods)):
            self._written[key] = claim.metadata.resource_version
            self._bench.actions.append(patch)
        else:
            self._unwanted.pop(key, None)
        self._cluster.index(Allocations).pin(key, wanted=bool(pods))

    def rejected(self, claim: ResourceClaim) -> float:
        """Gives the seconds until the claim can be written again."""
        seconds = DOUBT_SECONDS if claim.status.allocation or _is_protected(claim) else 0
        key = claim.metadata.key
        self._bench.timers.after(seconds, (self, key), partial(self._write_again, key))
        return seconds

    def _write_again(self, key: str) -> None:
        del self._written[key]
        self._advance(key)

    def _next(self, claim: ResourceClaim, pods: Collection[TrackedPod]) -> Patch | None:
        key, stored = claim.metadata.key, claim.status
        allocations, unwanted = self._cluster.index(Allocations), self._unwanted.get(key, ())
        consumers = {each.uid: each for each in stored.reserved_for if each.uid not in unwanted}
        for meta in (pod.pod.metadata for pod in pods):
            consumers.setdefault(meta.uid, Consumer("", "pods", meta.name, meta.uid))
        reserved = tuple(consumers.values())
        status: dict[str, Any] = {"reservedFor": to_builtins(reserved) or None}
        if stored.allocation is None:
            if not pods:
                return None
            if not _is_protected(claim):
                finalizers = [*claim.metadata.finalizers, FINALIZER]
                return Patch(claim, {"metadata": {"finalizers": finalizers}})
            status["allocation"] = to_builtins(allocations.holds[key].allocation)
        elif unwanted and not reserved and key not in allocations.charged:
            status |= {"allocation": None, "devices": None}
        elif reserved == stored.reserved_for:
            return None
        return Patch(claim, {"status": status}, "status")


def _is_protected(claim: ResourceClaim) -> bool:
    return FINALIZER in claim.metadata.finalizers
