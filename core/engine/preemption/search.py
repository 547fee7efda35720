"""Finding nodes for askers by taking pods away in a trial: for all of the askers, or for none.

Pods that are already leaving count as gone, so no room is paid for twice.
"""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.engine.books import Books, Trial
from core.engine.choosing import choose_node, fits_beside
from core.engine.gangs.aims import Aims
from core.engine.gangs.gang import Gang
from core.engine.gangs.kinds import hardest_first
from core.engine.preemption.laws import Scope
from core.engine.preemption.residents import likeliest, prospects, stuck_under
from core.engine.preemption.survey import Cost, Survey
from core.engine.preemption.tolls import Loss, Toll, cost_of
from core.engine.preemption.victims import awaited_until
from core.model.resources import Amounts, add_to, is_class_resource
from core.model.tracked import Awaited, Purpose, TrackedPod
from core.placement.choice import curable_nodes
from core.placement.columns import Mask
from core.placement.devices.allocations import Allocations
from core.placement.holds import Hold, Holds
from core.placement.table import Row
from core.queues.accounts import Account

# For one asker: the nodes compared, and those tried in vain before it gives up for now.
_COMPARED = 32
_TRIED = 500
_QUOTA_CANDIDATES = 2000
# Topology domains are compared until plans for so many askers have been made.
_PLANNED = 512
_DOMAINS_COMPARED = 8


@dataclass(frozen=True, slots=True)
class Plan:
    nodes: dict[TrackedPod, str]
    losses: list[Loss]


def is_going(pod: TrackedPod, now: float) -> bool:
    return now < awaited_until(pod)


class Search:
    """`surveys` may be shared by searches with one scope, while little else changes."""

    def __init__(
        self,
        books: Books,
        scope: Scope,
        gangs: Mapping[TrackedPod, Gang],
        now: float,
        surveys: dict[Hashable, Survey] | None = None,
    ) -> None:
        self._books = books
        self._table = books.cluster.table
        self._holds = books.cluster.index(Holds)
        self._scope = scope
        self._now = now
        self._surveys = {} if surveys is None else surveys
        self._trial = Trial(books)
        self._toll = Toll(books, self._trial, scope, gangs)
        self._askers: dict[str, list[TrackedPod]] = {}
        # Each cap over the askers, less what stuck pods use of it.
        self._caps: list[tuple[Account, str, int]] = []

    def run(self, askers: Sequence[TrackedPod], within: Mask | None = None) -> Plan | None:
        """It leaves the books as they were."""
        before = [pod.awaits for pod in askers]
        self._toll.kept_claims = {use.key for pod in askers for use in pod.devices}
        cluster, has_devices = self._books.cluster, any(pod.devices for pod in askers)
        with cluster.index(Allocations).foreseeing() if has_devices else nullcontext(), self._trial:
            for pod in askers:
                self._trial.lift(pod)
                # Holds treat it as what it is about to become.
                pod.awaits = Awaited("", Purpose.CLAIM if self._scope.evicts else Purpose.RESERVED)
            is_close = any(pod.pod_set for pod in askers)
            plan = (self._plan_close if is_close else self._plan)(askers, within)
        for pod, awaits in zip(askers, before, strict=True):
            pod.awaits = awaits
        return plan

    def _plan_close(self, askers: Sequence[TrackedPod], within: Mask | None) -> Plan | None:
        """In the topology domain that costs least."""
        aims = Aims(self._books, askers, within, prospects(self._books, self._scope, self._now))
        mark, plans = self._trial.mark(), []
        for tries in aims.rounds():
            for aim in tries:
                self._askers, self._caps, self._surveys = {}, [], {}
                with aims.taking(aim):
                    plan = self._plan(askers, within)
                self._trial.undo(mark)
                self._toll.rewind([])
                plans += [plan] if plan else []
                if len(plans) >= min(_DOMAINS_COMPARED, _PLANNED / len(askers)):
                    break
            if plans:
                break
        return min(plans, key=lambda each: cost_of(each.losses), default=None)

    def _plan(self, askers: Sequence[TrackedPod], within: Mask | None) -> Plan | None:
        names = {name for pod in askers for name in pod.request}
        for queue in self._books.ledger.application_of[askers[0]].queue.lineage:
            if self._scope.evicts and (capped := sorted(names & queue.account.caps.keys())):
                account, stuck = queue.account, stuck_under(self._books, queue, self._now)
                self._caps += [(account, n, account.caps[n] - stuck.get(n, 0)) for n in capped]
        for pod in hardest_first(self._books.cluster, askers) if len(askers) > 1 else askers:
            if isinstance(node := choose_node(self._books, pod, within), str):
                self._seat(pod, node)
            elif not self._make_room(pod, within):
                return None
        if short := self._quota_shortfall():
            candidates = likeliest(self._books, self._scope, short, _QUOTA_CANDIDATES)
            if not self._toll.take_until(candidates, self._quota_shortfall):
                return None
        if self._scope.evicts and len(self._toll.losses) > 1:
            for node in {node: None for loss in self._toll.losses for node in loss.pods.values()}:
                self._let_go(self._table.by_name.get(node))
            self._toll.reprieve(self._toll.losses, self._is_unneeded)
        # A later victim may be the very pod that an earlier asker has to be near.
        if self._toll.losses and not all(map(self._still_fits, filter(_has_ties, askers))):
            return None
        return Plan({pod: pod.node for pod in askers}, self._toll.losses)

    def _make_room(self, pod: TrackedPod, within: Mask | None) -> bool:
        survey = self._survey(pod, within)
        mark, losses = self._trial.mark(), list(self._toll.losses)
        found: dict[int, Cost] = {}
        for _ in range(_TRIED):
            if len(found) >= _COMPARED or not survey.could_beat(found.values()):
                break
            row = self._table.rows[index := survey.pop()]
            if row and row.node and index not in found:
                if self._clear(pod, row):
                    cost = cost_of(self._toll.losses[len(losses) :])
                    is_best = all(cost < other for other in found.values())
                    found[index] = cost
                    if is_best and not survey.could_beat((cost,)):
                        self._put_back(survey, found, index)
                        return True
                    self._askers[row.name].pop()
                self._trial.undo(mark)
                self._toll.rewind(losses)
        if not found:
            return False
        winner = min(found, key=found.__getitem__)
        self._put_back(survey, found, winner)
        return self._clear(pod, self._table.row_at(winner))

    def _survey(self, pod: TrackedPod, within: Mask | None) -> Survey:
        """Pods of one kind share one, if their volumes allow the same nodes."""
        cluster = self._books.cluster
        reach = curable_nodes(cluster, pod) if pod.storage else None
        key = pod.kind, None if reach is None else np.packbits(reach).tobytes()
        if pod.may_share_devices or key not in self._surveys:
            nodes = curable_nodes(cluster, pod) if reach is None else reach
            if within is not None:
                nodes &= within
            self._surveys[key] = Survey(self._books, self._scope, pod, nodes, self._now)
        return self._surveys[key]

    def _put_back(self, survey: Survey, costs: dict[int, Cost], winner: int) -> None:
        for index, cost in costs.items():
            if index != winner:
                survey.push(index, cost)
        # What is left over on the winner may serve the next asker for nothing.
        for each in self._surveys.values():
            each.push(winner, (0, 0, 0))

    def _clear(self, pod: TrackedPod, row: Row) -> bool:
        """Seat the pod on that node, at the cost of as few others as it takes."""
        self._let_go(row)
        holds, first = self._holds.against(pod, row.name), len(self._toll.losses)
        fits = partial(fits_beside, self._books, pod, row, holds)
        shortfall = partial(_shortfall, row, pod.request, holds)
        candidates = list(filter(self._can_spare_devices, row.pods) if pod.devices else row.pods)
        if not self._toll.take_until(candidates, shortfall, fits):
            return False
        if len(taken := self._toll.losses[first:]) > 1:
            self._toll.reprieve(taken, lambda _: not shortfall() and fits())
        self._seat(pod, row.name)
        return True

    def _can_spare_devices(self, pod: TrackedPod) -> bool:
        """No shortfall names claimed devices, so their guarantees are kept here."""
        application = self._books.ledger.application_of.get(pod)
        names = filter(is_class_resource, pod.request)
        return application is None or all(
            self._scope.has_spare(application.queue, n) for n in names
        )

    def _let_go(self, row: Row | None) -> None:
        for pod in [pod for pod in row.pods if is_going(pod, self._now)] if row else ():
            self._trial.release(pod)

    def _seat(self, pod: TrackedPod, node: str) -> None:
        self._trial.charge(pod, node)
        self._askers.setdefault(node, []).append(pod)

    def _quota_shortfall(self) -> Amounts:
        """With the askers charged. The scope keeps every victim under the queues that are short."""
        short: dict[str, int] = {}
        for account, name, cap in self._caps:
            if (over := account.expected(name) - cap) > 0:
                short[name] = max(short.get(name, 0), over)
        return short

    def _is_unneeded(self, spared: Loss) -> bool:
        """Whether every asker fits now that those pods are back, if need be on another node."""
        if self._quota_shortfall():
            return False
        mark, nodes = self._trial.mark(), dict.fromkeys(spared.pods.values())
        moved: list[tuple[TrackedPod, str]] = []
        for pod in [pod for node in nodes for pod in self._askers.get(node, ())]:
            if not self._still_fits(pod):
                moved.append((pod, pod.node))
                self._trial.release(pod)
                if not isinstance(node := choose_node(self._books, pod), str):
                    self._trial.undo(mark)
                    return False
                self._trial.charge(pod, node)
        repels = any(pod.shape.terms.apart for pod in spared.pods)
        askers = (pod for pods in self._askers.values() for pod in pods)
        if not all(self._still_fits(pod) for pod in askers if repels or _has_ties(pod)):
            self._trial.undo(mark)
            return False
        for pod, node in moved:
            self._askers[node].remove(pod)
            self._askers.setdefault(pod.node, []).append(pod)
        return True

    def _still_fits(self, pod: TrackedPod) -> bool:
        row = self._table.by_name[pod.node]
        holds = self._holds.against(pod, row.name)
        with Trial(self._books) as trial:
            trial.release(pod)
            return not _shortfall(row, pod.request, holds) and fits_beside(
                self._books, pod, row, holds
            )


def _has_ties(pod: TrackedPod) -> bool:
    shape = pod.shape
    return bool(shape.terms.near or shape.terms.apart or shape.spec.topology_spread_constraints)


def _shortfall(row: Row, request: Amounts, holds: list[Hold]) -> Amounts:
    wanted = dict(request)
    for hold in holds:
        add_to(wanted, hold.pod.request)
    return {name: n for name in request if (n := wanted[name] - row.free(name)) > 0}
