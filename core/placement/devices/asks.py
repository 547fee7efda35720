"""What a pod's unallocated claims ask for together, and the nodes that could give it.

Counts settle most asks for every node at once. Where requests compete for the same devices, or
must agree in an attribute, a search settles all the nodes whose free devices are alike. A node is
looked at again only once its devices change.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from core.model.devices import MOST_DEVICES, DeviceClass, ExactRequest, ResourceClaim, applies_to
from core.model.errors import InvalidInput, quoted
from core.placement.cluster import Cluster
from core.placement.columns import Mask, widened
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
    Offer,
)
from core.placement.devices.search import Choice, Effort, Option, search
from core.placement.devices.selectors import BUDGET, TOO_COSTLY
from core.placement.table import Row

UNLIMITED = 2**32

# Steps of search for one pod: this many, and some more for each node.
_STEPS = 50_000
_STEPS_A_NODE = 10
_MOST_MATCHES = 16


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

    def __init__(self, cluster: Cluster, claims: Sequence[ResourceClaim]) -> None:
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
        every = [option for options in self.requests for option in options]
        self._criteria = dict.fromkeys(option.criteria for option in every)
        # One of the options that see the same devices, and the attributes that tell those apart.
        self._views = {(o.criteria, not o.count, o.is_admin): o for o in every}.values()
        self._matched = dict.fromkeys(tie[2] for option in every for tie in option.ties)
        if len(self._criteria) > _MOST_MATCHES:
            raise InvalidInput(f"they have more than {_MOST_MATCHES} different sets of selectors")
        if any(total > BUDGET for total in accumulate(match.spent for match in self._matches())):
            raise InvalidInput(TOO_COSTLY)

    def nodes(self) -> Mask:
        """The rows on which every request can be met now."""
        possible = self._enough(FREE)
        if not self._is_tied and len(self.requests) == 1:
            return possible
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

    def choose(self, row: Row, effort: Effort | None = None) -> list[Choice] | None:
        effort = effort or Effort(_STEPS + _STEPS_A_NODE * self._table.size)
        return search(self.requests, lambda option: self._usable(option, row), effort)

    def grab(self, row: Row) -> list[Choice]:
        """As much as there is of what it would take, for a pod that waits for the rest."""
        taken: set[Offer] = set()
        choices = []
        for option in (option for options in self.requests for option in options):
            free = [each for each in self._free(option, row) if each not in taken][: option.most]
            taken.update(free)
            choices.append(Choice(option, free))
        return choices

    def _matches(self) -> Iterator[Match]:
        return map(self._inventory.match, self._criteria)

    def _column(self, option: Option, which: int) -> Counts:
        which = TOTAL if which == FREE and option.is_admin else which
        return self._inventory.column(self._inventory.match(option.criteria), which)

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
        match = self._inventory.match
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
        effort = Effort(0 if self._is_too_hard else _STEPS + _STEPS_A_NODE * size)
        self._is_too_hard = True
        changed = np.flatnonzero(rows & (stamps != self._stamps))
        known: dict[Hashable, bool] = {}
        for row in map(self._table.row_at, changed.tolist()):
            pattern = self._pattern(row) if len(changed) > 1 else None
            if (verdict := known.get(pattern)) is None:
                verdict = known[pattern] = self.choose(row, effort) is not None
            self._verdicts[row.index] = verdict
        self._stamps[changed] = stamps[changed]
        self._is_too_hard = False

    def _pattern(self, row: Row) -> Hashable:
        """All that the search would see there."""
        numbers: dict[Offer, int] = {}
        seen = tuple(
            tuple([numbers.setdefault(each, len(numbers)) for each in self._usable(option, row)])
            for option in self._views
        )
        return seen, *[offer.attribute(name) for name in self._matched for offer in numbers]

    def _free(self, option: Option, row: Row) -> list[Offer]:
        inventory = self._inventory
        match, taken = inventory.match(option.criteria), inventory.taken
        return [
            offer
            for site in inventory.sites_at(match, row)
            for offer in match.offers.get(site, ())
            if option.is_admin or offer.id not in taken
        ]

    def _usable(self, option: Option, row: Row) -> list[Offer]:
        free = self._free(option, row)
        if not option.count:
            match = self._inventory.match(option.criteria)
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
