"""Which claim has which devices: as stored, or as chosen for a pod that is charged.

Charging an unbound pod *holds* devices for its unallocated claims, and releasing the last pod of a
claim lets go, so a trial needs no more than that. Releasing every bound pod of an allocated claim
frees its devices too, as if they had ended. When a pod really ends, `forget` takes that back: only
the stored claim says when its devices may be given out again.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from core.model.devices import (
    Allocation,
    Configuration,
    DeviceClass,
    DeviceId,
    ResourceClaim,
    Result,
    Results,
    applies_to,
)
from core.model.errors import InvalidInput
from core.model.objects import ApiObject
from core.model.reasons import Refusal
from core.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index
from core.placement.devices.allowances import Spent
from core.placement.devices.asks import Ask, likeness
from core.placement.devices.claims import claims_of
from core.placement.devices.inventory import Inventory
from core.placement.devices.search import Choice
from core.placement.table import Row

_KEPT_ASKS = 256


@dataclass(slots=True, eq=False)
class Hold:
    allocation: Allocation
    # Otherwise it only keeps others from the free part of what its pod waits for.
    is_whole: bool
    # It outlasts its pods, since it is being written.
    is_pinned: bool = False


class Allocations(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.inventory = cluster.index(Inventory)
        # All by the claim's key.
        self.holds: dict[str, Hold] = {}
        self.charged: dict[str, dict[TrackedPod, None]] = {}
        # Claims whose last pod has ended, with its node. Their controller is about to free them.
        self._draining: dict[str, str] = {}
        self._taken: dict[str, list[DeviceId]] = {}
        self._claims = cluster.objects(ResourceClaim)
        # The UIDs of bound pods that are released.
        self._away: set[str] = set()
        self._foresees = False
        self._asks: dict[Hashable, Ask | str] = {}

    def of(self, claim: ResourceClaim) -> Allocation | None:
        hold = self.holds.get(claim.metadata.key)
        return hold.allocation if hold else claim.status.allocation

    def ask(self, claims: Sequence[ResourceClaim]) -> Ask:
        """Raises `InvalidInput` for claims that are beyond Corral."""
        key, payer = likeness(claims), claims[0].metadata.namespace if claims else ""
        if (ask := self._asks.get(key)) is None:
            try:
                ask = Ask(self.cluster, claims, payer)
            except Spent:
                raise
            except InvalidInput as error:
                ask = str(error)
            if len(self._asks) >= _KEPT_ASKS:
                del self._asks[next(iter(self._asks))]
            self._asks[key] = ask
        if isinstance(ask, str):
            raise InvalidInput(ask)
        ask.payer = payer
        return ask

    def open_claims(self, pod: TrackedPod) -> list[ResourceClaim]:
        """Those that it would need devices for."""
        claims = claims_of(self.cluster, pod)
        return [] if isinstance(claims, Refusal) else [c for c in claims if self.of(c) is None]

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if not pod.devices:
            return
        keys = [use.key for use in pod.devices if use.key]
        if sign > 0:
            self._away.discard(pod.pod.metadata.uid)
            for key in keys:
                self.charged.setdefault(key, {})[pod] = None
            if not pod.pod.spec.node_name and (claims := self.open_claims(pod)):
                with suppress(InvalidInput):
                    self._hold(claims, row)
        else:
            if pod.pod.spec.node_name:
                self._away.add(pod.pod.metadata.uid)
            for key in keys:
                del self.charged[key][pod]
                if not self.charged[key]:
                    del self.charged[key]
        for key in keys:
            self._recount(key)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(subject := new or old, ResourceClaim):
            key = subject.metadata.key
            if new is None or subject.status.allocation:
                self.holds.pop(key, None)
            if new is None or subject.status.allocation is None:
                self._draining.pop(key, None)
            self._recount(key)
        elif isinstance(subject, DeviceClass):
            self._asks.clear()

    def forget(self, pod: TrackedPod, node: str) -> list[str]:
        """A pod that was released has really gone. Gives the claims that now drain."""
        self._away.discard(pod.pod.metadata.uid)
        drained = []
        for _, key, _ in pod.devices:
            self._recount(key)
            claim = self._claims.get(key)
            if node and claim and claim.is_reserved_for(pod.pod) and key not in self.charged:
                self._draining[key] = node
                drained.append(key)
        return drained

    def stop_awaiting(self, key: str) -> None:
        self._draining.pop(key, None)

    def draining_nodes(self) -> set[str]:
        return {node for key, node in self._draining.items() if key not in self.charged}

    def is_on_offer(self, hold: Hold) -> bool:
        return hold.is_whole and all(
            each in self.inventory.offers for each in hold.allocation.taken
        )

    def pin(self, key: str, *, wanted: bool) -> None:
        if (hold := self.holds.get(key)) and hold.is_pinned != wanted:
            hold.is_pinned = wanted
            self._recount(key)

    def is_contested(self, allocation: Allocation) -> bool:
        """A device that is given out in shares is meant to be in several claims."""
        shared = {(r.driver, r.pool, r.device) for r in allocation.devices.results if r.share_id}
        return any(self.inventory.taken[each] > 1 for each in set(allocation.taken) - shared)

    @contextmanager
    def foreseeing(self) -> Iterator[None]:
        """Meanwhile the devices of draining claims count as free. It wakes nobody."""
        news = len(self.cluster.news)
        try:
            self._foresee(True)
            yield
        finally:
            self._foresee(False)
            del self.cluster.news[news:]

    def _foresee(self, foresees: bool) -> None:
        self._foresees = foresees
        for key in self._draining:
            self._recount(key)

    def _hold(self, claims: list[ResourceClaim], row: Row) -> None:
        ask = self.ask(claims)
        found = ask.choose(row)
        choices = ask.grab(row) if found is None else found
        for number, claim in enumerate(claims):
            own = [choice for choice in choices if choice.option.claim == number]
            devices = Results(tuple(_results(own)), tuple(self._config(claim, own)))
            allocation = Allocation(devices, _node_selector(own))
            self.holds[claim.metadata.key] = Hold(allocation, found is not None)

    def _config(self, claim: ResourceClaim, choices: list[Choice]) -> Iterator[Configuration]:
        """The classes' first, so that the claim's own have the last word."""
        by_class: dict[str, list[str]] = {}
        for option, _ in choices:
            by_class.setdefault(option.class_name, []).append(option.name)
        for name, requests in by_class.items():
            for each in self.cluster.objects(DeviceClass)[name].spec.config:
                yield Configuration("FromClass", tuple(requests), each.opaque)
        for each in claim.spec.devices.config:
            if not choices or any(applies_to(each.requests, option.name) for option, _ in choices):
                yield Configuration("FromClaim", each.requests, each.opaque)

    def _recount(self, key: str) -> None:
        claim, is_used = self._claims.get(key), key in self.charged
        if (hold := self.holds.get(key)) and not is_used and not hold.is_pinned:
            del self.holds[key]
            self.cluster.news.append((ResourceClaim, key))
        allocation = self.of(claim) if claim and (is_used or not self._is_lifted(claim)) else None
        taken, before = allocation.taken if allocation else [], self._taken.pop(key, [])
        if taken:
            self._taken[key] = taken
        if taken != before:
            self.inventory.take(before, -1)
            self.inventory.take(taken, +1)

    def _is_lifted(self, claim: ResourceClaim) -> bool:
        if self._foresees and claim.metadata.key in self._draining:
            return True
        consumers = claim.status.reserved_for
        return bool(consumers) and all(each.uid in self._away for each in consumers)


def _results(choices: list[Choice]) -> Iterator[Result]:
    for option, offers in choices:
        for offer in offers:
            yield Result(option.name, *offer.id, option.is_admin, option.criteria.tolerations)


def _node_selector(choices: list[Choice]) -> NodeSelector | None:
    """The nodes that reach every device. A slice's selector has exactly one term."""
    labels: dict[Requirement, None] = {}
    fields: dict[Requirement, None] = {}
    for reach in (offer.site.reach for choice in choices for offer in choice.offers):
        if isinstance(reach, str):
            named = Requirement("metadata.name", "In", (reach,))
            return NodeSelector((NodeSelectorTerm(match_fields=(named,)),))
        for term in reach.node_selector_terms if reach else ():
            labels |= dict.fromkeys(term.match_expressions)
            fields |= dict.fromkeys(term.match_fields)
    term = NodeSelectorTerm(tuple(labels), tuple(fields))
    return NodeSelector((term,)) if labels or fields else None
