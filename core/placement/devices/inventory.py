"""The devices that drivers publish, by the nodes that reach them, and which of them are taken.

For each set of `Criteria` in use, a `Match` keeps a count for each site, and looks again only at
the sites that have changed.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress, count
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
from core.placement.devices.allowances import ALLOWANCE, Allowances, Spent
from core.placement.devices.selectors import BUDGET, TOO_COSTLY, Selector, together
from core.placement.devices.sites import Looks, Offer, Reach, Site, as_mask
from core.placement.matching import nodes_matching
from core.placement.table import Row

Counts = NDArray[np.int64]

# What a match counts for each site. A site's stamp is new after each change there.
FREE, TOTAL, FAILED, UNSURE, STAMP = range(5)

_KEPT_MATCHES = 128
# The cost of a site that looks like one that has been read.
_ALIKE = 13
# Over an allowance, so that a namespace that is stopped at it has none left.
_MOST_AT_ONCE = ALLOWANCE * 9 // 8
# Of an expression, to compile and vet it.
_A_CHARACTER = 400
_LIST_OF_VALUES = Attribute()


class Criteria(NamedTuple):
    """What a request asks of each device."""

    expressions: tuple[str, ...]
    tolerations: tuple[DeviceToleration, ...]


class Finding(NamedTuple):
    """What some criteria make of a site."""

    # For each of its offers, whether it meets them, and `as_mask` of that.
    flags: bytes
    mask: int
    has_failed: bool
    # A request for `All` cannot be met where any device may have been left out.
    is_unsure: bool
    # Why a selector failed on a device there, or one that passed cannot be given out.
    fault: str


class Match:
    """The devices that meet some criteria. `Inventory.match` brings it up to date."""

    def __init__(
        self, selectors: Iterable[Selector], tolerations: tuple[DeviceToleration, ...]
    ) -> None:
        self.findings: dict[Site, Finding] = {}
        self.faults: dict[Site, str] = {}
        # The sites with any count, among those that are not one node's own.
        self.shared: dict[Site, None] = {}
        # It never shrinks, which errs on the safe side.
        self.drivers: set[str] = set()
        self.counts: Counts = np.zeros((STAMP + 1, 0), np.int64)
        self.unread: dict[Site, None] = {}
        self.stale: dict[Site, None] = {}
        # As by its selectors, when it last read devices.
        self.spent = self.overhead = 0
        self._selectors: list[Selector] = []
        for selector in selectors:
            self._selectors.append(selector)
            self._spend(selector.cost_of_reading)
        self.cost_of_compiling = self.spent
        self.reads = together(selector.reads for selector in self._selectors)
        self._tolerations = tolerations

    def offers_at(self, site: Site) -> Iterable[Offer]:
        return compress(site.offers, self.findings[site].flags)

    def widen(self, sites: int) -> None:
        if (known := self.counts.shape[1]) < sites:
            self.counts = np.array([widened(each, max(sites, known * 2)) for each in self.counts])

    def read(self, looks: Looks, most: float) -> None:
        """The sites that are new or have other devices: one of each look.

        Raises `Spent` once it has cost `most`. Its selectors remember how far they got.
        """
        sites, self.spent, self.overhead = list(self.unread), self.cost_of_compiling, 0
        seen = looks.of(sites, self.reads)
        samples = dict(zip(seen, sites, strict=True))
        found = [self._find(site, most) for site in samples.values()]
        places = list(map({look: place for place, look in enumerate(samples)}.__getitem__, seen))
        counts = np.array([(f.mask.bit_count(), f.has_failed, f.is_unsure) for f in found])
        self.counts[TOTAL : UNSURE + 1, [site.number for site in sites]] = counts[places].T
        self.findings.update(zip(sites, map(found.__getitem__, places), strict=True))
        for known in (self.faults, self.shared):
            for site in known.keys() & self.unread.keys():
                del known[site]
        if any(each.fault for each in found):
            self.faults |= {site: fault for site in sites if (fault := self.findings[site].fault)}
        for site in [site for site in sites if not isinstance(site.reach, str)]:
            if self.findings[site].mask or self.findings[site].is_unsure:
                self.shared[site] = None
        self.stale |= self.unread
        self.unread = {}

    def recount(self) -> None:
        """The sites at which devices were taken or given back."""
        sites, findings = self.stale, self.findings
        numbers = np.array([site.number for site in sites])
        self.counts[FREE][numbers] = [(s.free & findings[s].mask).bit_count() for s in sites]
        self.counts[STAMP][numbers] = [site.stamp for site in sites]
        self.stale = {}

    def _spend(self, cost: int) -> None:
        self.spent += cost
        if self.spent > BUDGET:
            raise InvalidInput(TOO_COSTLY)

    def _find(self, site: Site, most: float) -> Finding:
        flags, fault, failed, is_tainted = bytearray(len(site.offers)), "", False, False
        for place, offer in enumerate(site.offers):
            for selector in self._selectors:
                spent, overhead = selector.spent, selector.overhead
                answer = selector.accepts(offer.id[0], offer.device)
                self.overhead += selector.overhead - overhead
                self._spend(selector.spent - spent)
                if self.spent - self.cost_of_compiling + self.overhead > most:
                    raise Spent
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
                    flags[place] = True
                    self.drivers.add(offer.id[0])
        is_unsure = bool(fault) or is_tainted or None in site.pools.values()
        return Finding(bytes(flags), as_mask(bytes(flags)), failed, is_unsure, fault)


class Inventory(Index):
    """The class is also a topic: the news that a device has come free."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.offers: dict[DeviceId, Offer] = {}
        # More than once only in a trial, or if another scheduler has raced us.
        self.taken: Counter[DeviceId] = Counter()
        # They are right only after a `match`.
        self.looks = Looks()
        self._slices: dict[tuple[str, str], dict[str, SliceSpec]] = {}
        self._rules: dict[str, tuple[TaintSelector, Taint]] = {}
        self._sites_of: dict[tuple[str, str], list[Site]] = {}
        self._sites: dict[Reach, Site] = {}
        # Number 0 is for a node without a site. An empty site is kept for the next new one.
        self._numbered = [Site(0, "")]
        self._touched: dict[Site, None] = {}
        self._spare: list[Site] = []
        self._layout = 0
        self._stamps = count(1)
        self._matches: dict[Criteria, Match | str] = {}
        self._allowances = cluster.index(Allowances)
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

    def match(self, criteria: Criteria, payer: str = "") -> Match:
        """Raises `InvalidInput` for a selector that is beyond Corral, or for now beyond `payer`."""
        if self._touched:
            self._settle()
        match = self._matches.get(criteria)
        if match is None or (isinstance(match, Match) and match.unread):
            self._allowances.require(payer)
            match = self._read(criteria, match, payer)
        if self._matches.pop(criteria, None) is None and len(self._matches) >= _KEPT_MATCHES:
            del self._matches[next(iter(self._matches))]
        self._matches[criteria] = match
        if isinstance(match, str):
            raise InvalidInput(match)
        if match.stale:
            match.recount()
        return match

    def column(self, match: Match, which: int) -> Counts:
        """One of its counts for each row, over all the sites that the node reaches."""
        counts = match.counts[which]
        column: Counts = counts.take(self._own_sites())
        for site in match.shared:
            column += counts[site.number] * self.nodes_reaching(site)
        return column

    def sites_at(self, match: Match, row: Row) -> list[Site]:
        """Its own first."""
        own = [self._sites[row.name]] if row.name in self._sites else []
        return own + [site for site in match.shared if self.nodes_reaching(site)[row.index]]

    def sites_of(self, rows: NDArray[np.intp]) -> list[Site]:
        """Each one's own, which may be an empty one."""
        return list(map(self._numbered.__getitem__, self._own_sites()[rows].tolist()))

    def nodes_reaching(self, site: Site) -> Mask:
        table, reach = self.cluster.table, site.reach
        return nodes_matching(table, reach) if isinstance(reach, NodeSelector) else table.present

    def _read(self, criteria: Criteria, match: Match | None, payer: str) -> Match | str:
        """A string says why it cannot be done."""
        cost = 0

        def compiled(expression: str) -> Selector:
            nonlocal cost
            # One that is turned down has been parsed too.
            cost += len(expression) * _A_CHARACTER
            return self._selector(expression)

        try:
            if match is None:
                match = Match(map(compiled, criteria.expressions), criteria.tolerations)
                match.unread = dict.fromkeys(self._sites.values())
            match.widen(len(self._numbered))
            if match.unread:
                looks = self.looks
                cost += len(match.unread) * _ALIKE - looks.spent - match.cost_of_compiling
                try:
                    match.read(looks, _MOST_AT_ONCE if payer else math.inf)
                finally:
                    cost += looks.spent + match.spent + match.overhead
        except Spent:
            raise
        except InvalidInput as error:
            return str(error)
        finally:
            self._allowances.charge(payer, cost)
        return match

    def _settle(self) -> None:
        for site in self._touched:
            site.offers = [offer for pool in site.pools.values() for offer in pool or ()]
            site.free = as_mask([offer.id not in self.taken for offer in site.offers])
        self._touched.clear()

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
                self._numbered.append(Site(len(self._numbered), reach))
                self._spare.append(self._numbered[-1])
            site = self._sites[reach] = self._spare.pop()
            site.reach = reach
            self._layout += 1
        return self._sites[reach]

    def _touch(self, site: Site, *, is_unread: bool = False) -> None:
        site.stamp = next(self._stamps)
        self._touched[site] = None
        if is_unread:
            self.looks.forget(site)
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
