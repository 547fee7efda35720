"""The devices that drivers publish, by the nodes that reach them, and which of them are taken.

Devices that the same nodes reach form a *site*: one node's own, or those of one node selector. For
each set of `Criteria` in use, a `Match` keeps a count for each site, and looks again only at the
sites that have changed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.model.devices import (
    Attribute,
    Device,
    DeviceId,
    DeviceTaintRule,
    DeviceToleration,
    ResourceSlice,
    SliceSpec,
    TaintSelector,
)
from core.model.errors import InvalidInput
from core.model.objects import ApiObject
from core.model.selectors import NodeSelector
from core.model.taints import Taint, repelling
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask, widened
from core.placement.devices.selectors import BUDGET, LOOKUP, TOO_COSTLY, Selector
from core.placement.matching import nodes_matching
from core.placement.table import Row

Counts = NDArray[np.int64]
# A node's name, a selector, or `None` for every node.
Reach = str | NodeSelector | None

# What a match counts for each site. A site's stamp is new after each change there.
FREE, TOTAL, FAILED, UNSURE, STAMP = range(5)

_KEPT_MATCHES = 128
# About a millisecond of selectors, which counts as trying one pod.
_COST_OF_A_POD = 2**15
_LIST_OF_VALUES = Attribute()


class Criteria(NamedTuple):
    """What a request asks of each device."""

    expressions: tuple[str, ...]
    tolerations: tuple[DeviceToleration, ...]


@dataclass(slots=True, eq=False)
class Site:
    number: int
    reach: Reach
    # By driver and pool. A pool that is not all there is `None`.
    pools: dict[tuple[str, str], list["Offer"] | None] = field(default_factory=dict)
    stamp: int = 0


@dataclass(slots=True, eq=False)
class Offer:
    id: DeviceId
    device: Device
    site: Site
    # Its own, and those of the rules that select it.
    taints: tuple[Taint, ...]
    # The field for which Corral cannot give it out.
    flaw: str

    def attribute(self, qualified: str) -> Attribute | None:
        domain, _, name = qualified.partition("/")
        known = self.device.attributes
        return known.get(qualified) or (known.get(name) if domain == self.id[0] else None)


class Match:
    """The devices that meet some criteria. `Inventory.match` brings it up to date."""

    def __init__(
        self, selectors: Iterable[Selector], tolerations: tuple[DeviceToleration, ...]
    ) -> None:
        self.offers: dict[Site, list[Offer]] = {}
        # Why a selector failed on a device there, or one that passed cannot be given out.
        self.faults: dict[Site, str] = {}
        # The sites with any count, among those that are not one node's own.
        self.shared: dict[Site, None] = {}
        # It never shrinks, which errs on the safe side.
        self.drivers: set[str] = set()
        self.counts: Counts = np.zeros((STAMP + 1, 0), np.int64)
        self.unread: dict[Site, None] = {}
        self.stale: dict[Site, None] = {}
        # On its selectors, when it last read devices.
        self.spent = 0
        self._selectors: list[Selector] = []
        for selector in selectors:
            self._selectors.append(selector)
            self._spend(selector.cost_of_reading)
        self._spent_at_first = self.spent
        self._tolerations = tolerations

    def refresh(self, sites: int, taken: Counter[DeviceId]) -> None:
        if (known := self.counts.shape[1]) < sites:
            self.counts = np.array([widened(each, max(sites, known * 2)) for each in self.counts])
        if self.unread:
            self.spent = self._spent_at_first
            for site in self.unread:
                self._read(site)
            self.stale |= self.unread
            self.unread = {}
        for site in self.stale:
            free = sum(offer.id not in taken for offer in self.offers.get(site, ()))
            self.counts[FREE, site.number], self.counts[STAMP, site.number] = free, site.stamp
        self.stale.clear()

    def _spend(self, cost: int) -> None:
        self.spent += cost
        if self.spent > BUDGET:
            raise InvalidInput(TOO_COSTLY)

    def _read(self, site: Site) -> None:
        offers, fault, failed, is_tainted, lookups = [], "", False, False, 0
        for offer in (offer for pool in site.pools.values() for offer in pool or ()):
            for selector in self._selectors:
                lookups += 1
                before, answer = selector.spent, selector.accepts(offer.id[0], offer.device)
                if selector.spent != before:
                    self._spend(selector.spent - before)
                if isinstance(answer, str):
                    fault, failed = f"a selector fails on a device: {answer}", True
                if answer is not True:
                    break
            else:
                if offer.taints and repelling(offer.taints, self._tolerations):
                    is_tainted = True
                elif offer.flaw:
                    fault = fault or f"Corral does not implement devices with {offer.flaw}"
                else:
                    offers.append(offer)
                    self.drivers.add(offer.id[0])
        self._spend(lookups * LOOKUP)
        # A request for `All` cannot be met where any device may have been left out.
        is_unsure = bool(fault) or is_tainted or None in site.pools.values()
        self.counts[TOTAL : UNSURE + 1, site.number] = len(offers), failed, is_unsure
        for known in (self.offers, self.faults, self.shared):
            known.pop(site, None)
        if offers:
            self.offers[site] = offers
        if fault:
            self.faults[site] = fault
        if (offers or is_unsure) and not isinstance(site.reach, str):
            self.shared[site] = None


class Inventory(Index):
    """The class is also a topic: the news that a device has come free."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.offers: dict[DeviceId, Offer] = {}
        # More than once only in a trial, or if another scheduler has raced us.
        self.taken: Counter[DeviceId] = Counter()
        self._slices: dict[tuple[str, str], dict[str, SliceSpec]] = {}
        self._rules: dict[str, tuple[TaintSelector, Taint]] = {}
        self._sites_of: dict[tuple[str, str], list[Site]] = {}
        self._sites: dict[Reach, Site] = {}
        # Number 0 is for a node without a site. An empty site is kept for the next new one.
        self._size = 1
        self._spare: list[Site] = []
        self._layout = 0
        self._stamps = count(1)
        self._matches: dict[Criteria, Match | str] = {}
        self._selector = lru_cache(_KEPT_MATCHES)(Selector)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(subject := new or old, DeviceTaintRule):
            self._rule_changed(subject, exists=new is not None)
        if isinstance(old, ResourceSlice):
            del self._slices[old.spec.driver, old.spec.pool.name][old.metadata.name]
        if isinstance(new, ResourceSlice):
            pool = self._slices.setdefault((new.spec.driver, new.spec.pool.name), {})
            pool[new.metadata.name] = new.spec
        specs = (each.spec for each in (old, new) if isinstance(each, ResourceSlice))
        for key in dict.fromkeys((spec.driver, spec.pool.name) for spec in specs):
            self._withdraw(key)
            self._publish(key)

    def take(self, devices: Iterable[DeviceId], sign: int) -> None:
        """Or give them back, with -1."""
        sites: dict[Site, None] = {}
        for device in devices:
            self.taken[device] += sign
            if not self.taken[device]:
                del self.taken[device]
            if offer := self.offers.get(device):
                sites[offer.site] = None
        for site in sites:
            self._touch(site)
            if sign < 0:
                self.cluster.news.append(Inventory)
                if isinstance(site.reach, str) and site.reach in self.cluster.table.by_name:
                    self.cluster.news.append(self.cluster.table.by_name[site.reach])

    def match(self, criteria: Criteria) -> Match:
        """Raises `InvalidInput` for a selector that is beyond Corral."""
        match = self._matches.pop(criteria, None)
        is_work = match is None or (isinstance(match, Match) and bool(match.unread))
        try:
            if match is None:
                if len(self._matches) >= _KEPT_MATCHES:
                    del self._matches[next(iter(self._matches))]
                match = Match(map(self._selector, criteria.expressions), criteria.tolerations)
                match.unread = dict.fromkeys(self._sites.values())
            if isinstance(match, Match):
                match.refresh(self._size, self.taken)
        except InvalidInput as error:
            match = str(error)
        self._matches[criteria] = match
        if is_work:
            spent = match.spent if isinstance(match, Match) else BUDGET
            self.cluster.toil += spent // _COST_OF_A_POD
        if isinstance(match, str):
            raise InvalidInput(match)
        return match

    def column(self, match: Match, which: int) -> Counts:
        """One of its counts for each row, over all the sites that the node reaches."""
        counts = match.counts[which]
        column: Counts = counts.take(self._own_sites())
        for site in match.shared:
            column += counts[site.number] * self._nodes_reaching(site)
        return column

    def sites_at(self, match: Match, row: Row) -> list[Site]:
        """Its own first."""
        own = [self._sites[row.name]] if row.name in self._sites else []
        return own + [site for site in match.shared if self._nodes_reaching(site)[row.index]]

    def _nodes_reaching(self, site: Site) -> Mask:
        table, reach = self.cluster.table, site.reach
        return nodes_matching(table, reach) if isinstance(reach, NodeSelector) else table.present

    def _own_sites(self) -> NDArray[np.intp]:
        table = self.cluster.table

        def compute() -> NDArray[np.intp]:
            sites = (row and self._sites.get(row.name) for row in table.rows)
            return np.array([site.number if site else 0 for site in sites], np.intp)

        return table.memo((Inventory, self._layout), compute)

    def _rule_changed(self, rule: DeviceTaintRule, *, exists: bool) -> None:
        name, spec = rule.metadata.name, rule.spec
        before = self._rules.pop(name, None)
        if exists and spec.device_selector:
            self._rules[name] = spec.device_selector, spec.taint
        if (after := self._rules.get(name)) != before:
            selectors = [each[0] for each in (before, after) if each]
            for key in [k for k in self._slices if any(s.covers_pool(*k) for s in selectors)]:
                self._withdraw(key)
                self._publish(key)

    def _withdraw(self, key: tuple[str, str]) -> None:
        for site in self._sites_of.pop(key, ()):
            for offer in site.pools.pop(key) or ():
                del self.offers[offer.id]
            self._touch(site, is_unread=True)
            if not site.pools:
                self._spare.append(self._sites.pop(site.reach))
                self._layout += 1

    def _publish(self, key: tuple[str, str]) -> None:
        """Only a pool's newest generation counts, and only once all its slices are there."""
        if not self._slices[key]:
            del self._slices[key]
            return
        newest = max(spec.pool.generation for spec in self._slices[key].values())
        specs = [s for _, s in sorted(self._slices[key].items()) if s.pool.generation == newest]
        names = [device.name for spec in specs for device in spec.devices]
        is_whole = len(specs) == specs[0].pool.resource_slice_count
        is_whole &= len(names) == len(set(names))
        rules = [(s.device, taint) for s, taint in self._rules.values() if s.covers_pool(*key)]
        for spec in specs:
            site = self._site(spec.node_name or spec.node_selector)
            if key not in site.pools:
                site.pools[key] = [] if is_whole else None
                self._sites_of.setdefault(key, []).append(site)
                self._touch(site, is_unread=True)
            if (offers := site.pools[key]) is not None:
                for device in spec.devices:
                    taints = (*device.taints, *[t for on, t in rules if on in ("", device.name)])
                    offer = Offer((*key, device.name), device, site, taints, _flaw(spec, device))
                    offers.append(offer)
                    self.offers[offer.id] = offer

    def _site(self, reach: Reach) -> Site:
        if reach not in self._sites:
            if not self._spare:
                self._spare.append(Site(self._size, reach))
                self._size += 1
            site = self._sites[reach] = self._spare.pop()
            site.reach = reach
            self._layout += 1
        return self._sites[reach]

    def _touch(self, site: Site, *, is_unread: bool = False) -> None:
        site.stamp = next(self._stamps)
        for match in self._matches.values():
            if isinstance(match, Match):
                (match.unread if is_unread else match.stale)[site] = None


def _flaw(spec: SliceSpec, device: Device) -> str:
    if not (spec.node_name or spec.node_selector or spec.all_nodes):
        return "perDeviceNodeSelection"
    if device.consumes_counters:
        return "consumesCounters"
    if device.binding_conditions or device.binds_to_node:
        return "bindingConditions or bindsToNode"
    if device.allow_multiple_allocations:
        return "allowMultipleAllocations"
    if device.node_allocatable_resources or device.node_allocatable_resource_mappings:
        return "nodeAllocatableResources"
    if spec.skip_node_operations:
        return "skipNodeOperations"
    return "attributes that are lists" if _LIST_OF_VALUES in device.attributes.values() else ""
