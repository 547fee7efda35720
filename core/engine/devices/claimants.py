"""What a pod's device claims add to its request, and which waiting pods' claims are alike.

An allocated claim counts what it has. Until then it counts the most that it could get, so no
allocation takes a queue over its quota. A shared claim counts once, for one pod that has a node.
While none has, each would pay, but only one of each gang, since those start together.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import suppress

from core.engine.books import Books
from core.engine.membership import arrival_order
from core.model.devices import (
    MOST_DEVICES,
    DeviceClass,
    ExactRequest,
    ResourceClaim,
    claim_uses,
)
from core.model.errors import InvalidInput
from core.model.objects import ApiObject
from core.model.reasons import Refusal
from core.model.resources import Amounts, add_to, class_resource
from core.model.tracked import TrackedPod
from core.placement.devices.allocations import Allocations
from core.placement.devices.asks import criteria_of, likeness
from core.placement.devices.claims import claims_of
from core.placement.devices.inventory import TOTAL, Inventory
from core.placement.devices.slots import SUPPLY


class Claimants:
    def __init__(self, books: Books, gangs: Mapping[TrackedPod, Hashable]) -> None:
        self._books = books
        self._cluster = books.cluster
        self._claims = books.cluster.objects(ResourceClaim)
        self._gangs = gangs
        # All by the claim's key. Dicts serve as ordered sets.
        self._users: dict[str, dict[TrackedPod, None]] = {}
        self._payers: dict[str, list[TrackedPod]] = {}
        self._stale: dict[str, None] = {}
        # Unallocated claims for `All`, whose count follows the nodes and their devices.
        self._elastic: dict[str, None] = {}
        self._classes: dict[str, None] = {}
        self._has_new_devices = False
        self._revision = 0

    @property
    def is_stale(self) -> bool:
        return bool(self._stale) or (bool(self._classes or self._elastic) and self._has_new_supply)

    @property
    def _has_new_supply(self) -> bool:
        return self._has_new_devices or self._revision != self._cluster.table.revision

    def file(self, pod: TrackedPod, *, is_ours: bool) -> None:
        """For a pod that is neither charged nor in line."""
        self._cluster.index(Allocations)
        uses = claim_uses(pod.pod)
        if uses != pod.devices or not is_ours:
            self.forget(pod)
        pod.devices, pod.claimed = uses, None
        if is_ours:
            for use in uses:
                if use.key:
                    self._users.setdefault(use.key, {})[pod] = None
            pod.claimed, pod.device_likeness = self._claimed(pod), self._likeness(pod)
            self._stale |= {use.key: None for use in uses if len(self._users.get(use.key, ())) > 1}

    def touch(self, pod: TrackedPod) -> None:
        """It has got a node or lost it, or may have become one of its gang's starters."""
        self._stale |= {use.key: None for use in pod.devices}

    def forget(self, pod: TrackedPod) -> None:
        for use in pod.devices:
            if pod in (users := self._users.get(use.key, {})):
                del users[pod]
                self._stale[use.key] = None

    def changed(self, kind: type[ApiObject], key: str) -> None:
        if kind is ResourceClaim and key in self._users:
            self._stale[key] = None
        self._has_new_devices |= kind in SUPPLY

    def recount(self, namespace: str) -> None:
        """Its allowance is back. Without one, a claim for `All` counts the most that any can."""
        self._stale |= {key: None for key in self._elastic if key.startswith(f"{namespace}/")}

    def review(self) -> list[TrackedPod]:
        """The pods that must be filed again."""
        if self._has_new_supply:
            self._has_new_devices, self._revision = False, self._cluster.table.revision
            self._stale |= self._elastic
            self._measure_classes()
        stale, self._stale = self._stale, {}
        for key in stale:
            self._elastic.pop(key, None)
            self._choose_payers(key)
        outdated = []
        for pod in {pod: None for key in stale for pod in self._users.get(key, ())}:
            alike = self._likeness(pod)
            if pod.node:
                pod.device_likeness = alike
            if (pod.claimed, pod.device_likeness) != (self._claimed(pod), alike):
                outdated.append(pod)
        return outdated

    def _choose_payers(self, key: str) -> None:
        users, before = self._users.get(key, {}), self._payers.pop(key, [])
        if not users:
            self._users.pop(key, None)
            return
        oldest = sorted(users, key=lambda pod: arrival_order(pod.pod)) if len(users) > 1 else users
        placed = (pod for pod in (*before, *oldest) if pod.node and pod in users)
        if payer := next(placed, None):
            self._payers[key] = [payer]
            return
        by_gang: dict[Hashable, TrackedPod] = {}
        for pod in oldest:
            is_starter = pod.party and pod.party.members
            by_gang.setdefault(self._gangs.get(pod, pod) if is_starter else pod, pod)
        if len(by_gang) < len(users):
            self._payers[key] = list(by_gang.values())

    def _claimed(self, pod: TrackedPod) -> Amounts:
        total: dict[str, int] = {}
        for use in pod.devices:
            if (claim := self._claims.get(use.key)) and pod in self._payers.get(use.key, (pod,)):
                add_to(total, self._devices_by_class(claim))
        for name in total.keys() - self._classes.keys():
            if name in self._cluster.objects(DeviceClass):
                self._classes[name], self._has_new_devices = None, True
        return {class_resource(name): total[name] for name in sorted(total)}

    def _devices_by_class(self, claim: ResourceClaim) -> Counter[str]:
        requests = claim.spec.devices.requests
        if allocation := claim.status.allocation:
            options = {name: each for r in requests for name, each in r.options.items()}
            asked = (options.get(result.request) for result in allocation.devices.results)
            return Counter(o.device_class_name for o in asked if o and not o.admin_access)
        total: Counter[str] = Counter()
        sizes = self._sizes_of_all(claim)
        for request in requests:
            most: Counter[str] = Counter()
            for key, option in request.options.items():
                if not option.admin_access:
                    name, count = option.device_class_name, sizes.get(key) or self._count(option)
                    most[name] = max(most[name], min(count, MOST_DEVICES))
            total.update(most)
        return total

    def _sizes_of_all(self, claim: ResourceClaim) -> dict[str, int]:
        options = (each for r in claim.spec.devices.requests for each in r.options.values())
        if any(each.allocation_mode == "All" and not each.admin_access for each in options):
            self._elastic[claim.metadata.key] = None
            with suppress(InvalidInput):
                return self._cluster.index(Allocations).ask([claim]).most_on_a_node()
        return {}

    def _count(self, option: ExactRequest) -> int:
        if option.allocation_mode != "All":
            return max(option.count, 1)
        return MOST_DEVICES if option.device_class_name in self._cluster.objects(DeviceClass) else 1

    def _likeness(self, pod: TrackedPod) -> Hashable:
        claims = claims_of(self._cluster, pod)
        if isinstance(claims, Refusal):
            return pod, claims.message
        allocations = self._cluster.index(Allocations)
        is_alone = all(use.is_generated and len(self._users[use.key]) == 1 for use in pod.devices)
        return likeness(claims) if is_alone and not any(map(allocations.of, claims)) else pod

    def _measure_classes(self) -> None:
        """Fair shares are measured against what the cluster has."""
        inventory, capacity = self._cluster.index(Inventory), self._cluster.table.capacity
        before = capacity.copy()
        for name in list(self._classes):
            capacity.pop(class_resource(name), None)
            if name not in self._cluster.objects(DeviceClass):
                del self._classes[name]
                continue
            with suppress(InvalidInput):
                match = inventory.match(criteria_of(self._cluster, ExactRequest("", name)))
                add_to(capacity, {class_resource(name): int(match.counts[TOTAL].sum())})
        if capacity != before:
            self._books.ledger.order.touch_queues()
