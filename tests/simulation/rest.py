"""What must be true of waiting pods once the cluster is at rest. Part of the oracle."""

from functools import cached_property

from tests.simulation.counting import (
    allocatable,
    payers_of,
    request_of,
    selects,
    slot_holders,
    usage,
)
from tests.simulation.quotas import SLOTS
from tests.simulation.store import condition_of, name_of, node_of, notes_of

_MOST_ROUNDS = 3


def _reason_of(pod):
    said = condition_of(pod, "PodScheduled")
    return said.get("reason") if said.get("status") == "False" else None


class Rest:
    def __init__(self, used, slot_holders, cluster, quotas, *, may_evict):
        """`may_evict` unless the scheduler has been denied an eviction, which it then forgoes."""
        self._used, self._quotas, self._may_evict = used, quotas, may_evict
        self._slot_holders = slot_holders
        self._workloads = cluster.workloads.values()
        self._nodes = cluster.store.all("nodes")

    def complaints(self, workload):
        for unit in workload.units():
            names = [name_of(pod) for pod in unit]
            if self._fits(workload, unit) and not self._waits_its_turn(workload, unit):
                yield "progress", f"{names} would fit, and waits"
            if self._is_owed_room(workload, unit[0]):
                yield "guarantees", f"{names} is within its guarantee, and evicts nobody"
        for pod in workload.waiting():
            reason, name = _reason_of(pod), name_of(pod)
            if reason in (None, "SchedulerError"):
                yield "reasons", f"{name} waits, and says {reason}"
            if reason == "Unschedulable" and not self._is_within_quota([pod]):
                yield "reasons", f"{name} asks for a node, and lacks quota"

    def _is_within_quota(self, unit):
        cores = sum(request_of(pod)["cpu"] for pod in unit)
        applications = self._slot_holders | slot_holders([unit[0] | {"spec": {"nodeName": "any"}}])
        if len(applications) > max(self._quotas.most(SLOTS, -1), len(self._slot_holders)):
            return False
        return all(
            self._used[queue, "cpu"] + cores <= self._quotas.most(queue, -1)
            for queue in payers_of(unit[0])
        )

    def _fits(self, workload, unit):
        return self._is_within_quota(unit) and self._packs(workload, unit, self._used)

    def _waits_its_turn(self, workload, unit):
        """Room may be held for others that have the quota and fit nowhere."""
        says_so = _reason_of(unit[0]) == "WaitingForTurn"
        return says_so and any(other is not workload for other in self._starving)

    @cached_property
    def _starving(self):
        return [
            each
            for each in self._workloads
            for unit in each.units()
            if self._is_within_quota(unit) and not self._packs(each, unit, self._used)
        ]

    def _is_owed_room(self, workload, pod):
        """The plainest case: it would fit but for lone pods of queues without a guarantee."""
        leaf, guarantees = workload.queue, self._quotas.guarantees
        rounds = (int(notes_of(each).get("corral/preemptions", 0)) for each in workload.waiting())
        if (
            not (self._may_evict and workload.IS_LOOSE and self._is_within_quota([pod]))
            or self._used[leaf, "cpu"] + request_of(pod)["cpu"] > guarantees.get(leaf, 0)
            or max(rounds) >= _MOST_ROUNDS
            or self._waits_its_turn(workload, [pod])
        ):
            return False
        borrowed = usage(
            (victim, node_of(victim))
            for other in self._workloads
            if other.IS_LOOSE and other.queue not in guarantees
            for victim in other.members()
            if node_of(victim) and victim["spec"]["priority"] <= pod["spec"]["priority"]
        )
        return self._packs(workload, [pod], self._used - borrowed)

    def _packs(self, workload, pods, used):
        if not pods:
            return True
        pod, *others = pods
        return any(
            self._takes(node, pod, used)
            and workload.allows(pod, node)
            and self._packs(workload, others, used + usage([(pod, name_of(node))]))
            for node in self._nodes
        )

    @staticmethod
    def _takes(node, pod, used):
        is_closed = node["spec"].get("unschedulable") or node["spec"].get("taints")
        return (
            (not is_closed or "tolerations" in pod["spec"])
            and selects(pod, node)
            and all(
                used[name_of(node), resource] + amount <= allocatable(node, resource)
                for resource, amount in request_of(pod).items()
            )
        )
