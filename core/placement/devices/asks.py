"""What a pod's unallocated claims ask for together, and the nodes that could give it.

Counts settle most asks for every node at once. Where requests compete for the same devices, or
must agree in an attribute, a search settles all the nodes whose free devices are alike. A node is
looked at again only once its devices change.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from core.model.devices import MOST_DEVICES, DeviceClass, ExactRequest, ResourceClaim, applies_to
from core.model.errors import InvalidInput, quoted
from core.placement.cluster import Cluster
from core.placement.columns import Mask, widened
from core.placement.devices.allowances import Allowances
from core.placement.devices.inventory import (
    FAILED,
    FREE,
    STAMP,
    TOTAL,
    UNSURE,
    Counts,
    Criteria,
    Inventory,
    Match,
)
from core.placement.devices.search import Choice, Effort, Option, search
from core.placement.devices.selectors import BUDGET, TOO_COSTLY, together
from core.placement.devices.sites import Offer
from core.placement.table import Row

UNLIMITED = 2**32

# Steps of search for one pod: this many, and some more for each node.
_STEPS = 50_000
_STEPS_A_NODE = 10
_MOST_MATCHES = 16
_KEPT_VERDICTS = 1024
# What a namespace pays for a step, an option's counts, a row that has changed and a device seen.
_A_STEP = 220
_AN_OPTION = 1500
_A_ROW = 7
_A_DEVICE = 50


def likeness(claims: Sequence[ResourceClaim]) -> Hashable:
    return tuple((each.spec.devices.requests, each.spec.devices.constraints) for each in claims)


def criteria_of(cluster: Cluster, request: ExactRequest) -> Criteria:
    """Its class's selectors first, which guard its own against devices of another sort."""
    if (its_class := cluster.objects(DeviceClass).get(request.device_class_name)) is None:
        raise InvalidInput(f"there is no deviceclass {quoted(request.device_class_name)}")
    selectors = *its_class.spec.selectors, *request.selectors
    return Criteria(tuple(each.cel.expression for each in selectors), request.tolerations)


class Ask:
    """Whatever is beyond Corral raises `InvalidInput`."""

    def __init__(self, cluster: Cluster, claims: Sequence[ResourceClaim], payer: str) -> None:
        # The namespace that pays for its work. Others with claims alike take it over.
        self.payer = payer
        self._allowances = cluster.index(Allowances)
        self._table = cluster.table
        self._inventory = cluster.index(Inventory)
        # The options of each request.
        self.requests = [
            options
            for number, claim in enumerate(claims)
            for options in _requests(cluster, number, claim)
        ]
        self._most = most = [max(option.most for option in options) for options in self.requests]
        self._is_tied = any(option.ties for options in self.requests for option in options) or (
            len(most) > 1 and sum(most) > MOST_DEVICES
        )
        # What the search last said of each row, and the row's stamp then.
        self._verdicts: Mask = np.zeros(0, np.bool_)
        self._stamps: Counts = np.zeros(0, np.int64)
        self._is_too_hard = False
        # By `_states`, which hold all that a verdict rests on, so none goes stale.
        self._known: dict[Hashable, bool] = {}
        every = [option for options in self.requests for option in options]
        self._cost_of_counts = len(every) * _AN_OPTION
        self._criteria = dict.fromkeys(option.criteria for option in every)
        # One of the options that see the same devices, and the attributes that tell those apart.
        self._views = {(o.criteria, not o.count, o.is_admin): o for o in every}.values()
        self._matched = dict.fromkeys(tie[2] for option in every for tie in option.ties)
        self._reads = together((name, name.partition("/")[2]) for name in self._matched)
        if len(self._criteria) > _MOST_MATCHES:
            raise InvalidInput(f"they have more than {_MOST_MATCHES} different sets of selectors")
        if any(total > BUDGET for total in accumulate(match.spent for match in self._matches())):
            raise InvalidInput(TOO_COSTLY)

    def nodes(self) -> Mask:
        """The rows on which every request can be met now."""
        if not self._is_tied and len(self.requests) == 1:
            return self._enough(FREE)
        self._allowances.require(self.payer)
        self._allowances.charge(self.payer, self._cost_of_counts)
        possible = self._enough(FREE)
        doubtful = possible if self._is_tied else possible & ~self._plenty()
        if doubtful.any():
            self._search_changed(doubtful)
            return possible & (~doubtful | self._verdicts)
        return possible

    def nodes_if_emptied(self) -> Mask:
        return self._enough(TOTAL)

    def slots(self, which: int) -> Counts:
        """How often each row could meet it, each request taken alone."""
        slots = np.full(self._table.size, UNLIMITED)
        for options in self.requests:
            if not any(option.is_admin for option in options):
                times = (
                    self._column(each, which) // each.count
                    if each.count
                    else self._serves(each, which)
                    for each in options
                )
                slots = np.minimum(slots, sum(times))
        return slots

    def most_on_a_node(self) -> dict[str, int]:
        """The devices that each option for `All` could get, by its name."""
        most = {
            criteria: int(self._inventory.column(self._match(criteria), TOTAL).max(initial=1))
            for criteria in self._criteria
        }
        return {o.name: most[o.criteria] for each in self.requests for o in each if not o.count}

    def fault(self) -> str:
        """Why some device that it might have had was passed over."""
        return next((fault for match in self._matches() for fault in match.faults.values()), "")

    def ranks(self) -> tuple[Counts, Counts]:
        """For each row: the options that have to be passed over, and the free devices there."""
        passed, free = np.zeros((2, self._table.size), np.int64)
        for options in self.requests:
            is_open = self._table.present
            for option in options[:-1]:
                is_open = is_open & ~self._serves(option, FREE)
                passed += is_open
            for option in options:
                free += self._column(option, FREE)
        return passed, free

    def choose(self, row: Row) -> list[Choice] | None:
        with self._effort(_STEPS + _STEPS_A_NODE * self._table.size) as effort:
            return self._search(row, effort)

    def grab(self, row: Row) -> list[Choice]:
        """As much as there is of what it would take, for a pod that waits for the rest."""
        taken: set[Offer] = set()
        choices = []
        for option in (option for options in self.requests for option in options):
            free = [each for each in self._free(option, row) if each not in taken][: option.most]
            taken.update(free)
            choices.append(Choice(option, free))
        return choices

    def _match(self, criteria: Criteria) -> Match:
        return self._inventory.match(criteria, self.payer)

    def _matches(self) -> Iterator[Match]:
        return map(self._match, self._criteria)

    def _column(self, option: Option, which: int) -> Counts:
        which = TOTAL if which == FREE and option.is_admin else which
        return self._inventory.column(self._match(option.criteria), which)

    def _serves(self, option: Option, which: int) -> Mask:
        have = self._column(option, which)
        if option.count:
            return (have >= option.count) & (option.count <= MOST_DEVICES)
        is_all: Mask = (have == self._column(option, TOTAL)) & (self._column(option, UNSURE) == 0)
        return is_all & (have > 0) & (have <= MOST_DEVICES)

    def _enough(self, which: int) -> Mask:
        """Each request taken alone. A selector that fails rules out the node."""
        mask = self._table.present.copy()
        for options in self.requests:
            mask &= reduce(np.logical_or, (self._serves(option, which) for option in options))
        for match in self._matches():
            if match.faults:
                mask &= self._inventory.column(match, FAILED) == 0
        return mask

    def _plenty(self) -> Mask:
        """The rows on which each request can be met whatever the others take."""
        match = self._match
        drivers = [set().union(*(match(o.criteria).drivers for o in r)) for r in self.requests]
        mask = self._table.present.copy()
        for options, own in zip(self.requests, drivers, strict=True):
            rivals = [n for n, others in zip(self._most, drivers, strict=True) if own & others]
            if len(rivals) > 1:
                enough = (self._column(option, FREE) >= sum(rivals) for option in options)
                mask &= reduce(np.logical_or, enough)
        return mask

    def _search_changed(self, rows: Mask) -> None:
        size = self._table.size
        if len(self._stamps) < size:
            self._stamps, self._verdicts = (
                widened(self._stamps, size),
                widened(self._verdicts, size),
            )
        stamps = reduce(np.add, (self._inventory.column(each, STAMP) for each in self._matches()))
        changed = np.flatnonzero(rows & (stamps != self._stamps))
        if len(changed):
            with self._effort(0 if self._is_too_hard else _STEPS + _STEPS_A_NODE * size) as effort:
                self._is_too_hard = True
                self._verdicts[changed] = self._judge(changed, effort)
            self._stamps[changed] = stamps[changed]
        self._is_too_hard = False

    def _judge(self, rows: NDArray[np.intp], effort: Effort) -> list[bool]:
        if len(self._known) > _KEPT_VERDICTS:
            self._known.clear()
        known, states = self._known, self._states(rows, effort)
        by_pattern: dict[Hashable, bool] = {}
        for state, index in dict(zip(states, rows.tolist(), strict=True)).items():
            if state not in known:
                row = self._table.row_at(index)
                pattern = self._pattern(row, effort) if len(rows) > 1 else None
                if pattern not in by_pattern:
                    by_pattern[pattern] = self._search(row, effort) is not None
                known[state] = by_pattern[pattern]
        return list(map(known.__getitem__, states))

    def _states(self, rows: NDArray[np.intp], effort: Effort) -> list[Hashable]:
        """Quicker to tell than patterns, but rows of one pattern may be in different states."""
        inventory, matches = self._inventory, list(self._matches())
        sites, looks = inventory.sites_of(rows), inventory.looks
        before = looks.spent
        columns: list[Iterable[Hashable]] = [
            looks.of(sites, self._reads),
            [site.free for site in sites],
            *[map(match.findings.get, sites) for match in matches],
        ]
        for site in {site: None for match in matches for site in match.shared}:
            columns.append((inventory.nodes_reaching(site)[rows] * site.stamp).tolist())
        effort.other_cost += looks.spent - before + len(rows) * len(columns) * _A_ROW
        return list(zip(*columns, strict=True))

    @contextmanager
    def _effort(self, steps: int) -> Iterator[Effort]:
        effort = Effort(steps)
        try:
            yield effort
        finally:
            cost = (steps - effort.steps) * _A_STEP + effort.other_cost
            self._allowances.charge(self.payer, cost)

    def _search(self, row: Row, effort: Effort) -> list[Choice] | None:
        return search(self.requests, lambda option: self._usable(option, row), effort)

    def _pattern(self, row: Row, effort: Effort) -> Hashable:
        """All that the search would see there."""
        numbers: dict[Offer, int] = {}
        seen = tuple(
            tuple([numbers.setdefault(each, len(numbers)) for each in self._usable(option, row)])
            for option in self._views
        )
        effort.other_cost += (sum(map(len, seen)) + len(seen)) * _A_DEVICE
        return seen, *[offer.attribute(name) for name in self._matched for offer in numbers]

    def _free(self, option: Option, row: Row) -> list[Offer]:
        inventory = self._inventory
        match, taken = self._match(option.criteria), inventory.taken
        return [
            offer
            for site in inventory.sites_at(match, row)
            for offer in match.offers_at(site)
            if option.is_admin or offer.id not in taken
        ]

    def _usable(self, option: Option, row: Row) -> list[Offer]:
        free = self._free(option, row)
        if not option.count:
            match = self._match(option.criteria)
            sites = [site.number for site in self._inventory.sites_at(match, row)]
            if match.counts[UNSURE, sites].any() or match.counts[TOTAL, sites].sum() > len(free):
                return []
        return free


def _requests(cluster: Cluster, number: int, claim: ResourceClaim) -> Iterator[list[Option]]:
    wanted = claim.spec.devices
    if not all(each.match_attribute for each in wanted.constraints):
        raise InvalidInput("Corral does not implement constraints other than matchAttribute")
    for request in wanted.requests:
        options = []
        for name, each in request.options.items():
            mode = each.allocation_mode
            if mode not in ("All", "ExactCount"):
                raise InvalidInput(f"Corral does not implement allocationMode {quoted(mode)}")
            if each.capacity or each.derived_attributes:
                field = "capacity" if each.capacity else "derivedAttributes"
                raise InvalidInput(f"Corral does not implement a request's {field}")
            option = Option(
                claim=number,
                name=name,
                class_name=each.device_class_name,
                criteria=criteria_of(cluster, each),
                count=0 if mode == "All" else max(each.count, 1),
                is_admin=each.admin_access,
                ties=tuple(
                    (number, place, constraint.match_attribute)
                    for place, constraint in enumerate(wanted.constraints)
                    if applies_to(constraint.requests, name)
                ),
            )
            options.append(option)
        if not options:
            raise InvalidInput("Corral implements only requests with exactly or firstAvailable")
        yield options
