"""How bad a victim each pod is: its owner's wishes, its role, and its disruption budgets."""

from collections.abc import Mapping
from math import inf

from core.model import keys
from core.model.disruption import PodDisruptionBudget, PriorityClass
from core.model.objects import ApiObject
from core.model.selectors import matches
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster, Index

# Ranks. The lowest goes first, and opting out adds to any of the others.
NEEDED_BY_GANG = 1
ORIGINATOR = 2
OPTED_OUT = 3

# A pod that outstays its grace period by this much is stuck, and nobody waits for its room.
STUCK_SECONDS = 60


def can_ever_go(pod: TrackedPod) -> bool:
    """A DaemonSet's pod and a static pod would only come straight back."""
    meta = pod.pod.metadata
    owner = meta.controller
    return keys.MIRROR not in meta.annotations and not (owner and owner.is_daemon_set)


def awaited_until(pod: TrackedPod) -> float:
    """The Unix time up to which its room counts as coming free."""
    if not pod.is_leaving:
        return -inf
    due = pod.pod.metadata.deletion_timestamp
    return due.timestamp() + STUCK_SECONDS if due else inf


def base_rank(cluster: Cluster, pod: TrackedPod) -> int:
    """Its rank, leaving its gang aside."""
    wish = _wish(pod.pod)
    if wish not in ("true", "false"):
        its_class = cluster.objects(PriorityClass).get(pod.shape.spec.priority_class_name)
        wish = _wish(its_class) if its_class else ""
    return OPTED_OUT * (wish == "false") + ORIGINATOR * pod.is_originator


def _wish(subject: ApiObject) -> str:
    return subject.metadata.annotations.get(keys.ALLOW_PREEMPTION, "").strip().lower()


class Budgets(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._by_namespace: dict[str, dict[str, PodDisruptionBudget]] = {}
        # The UIDs of our victims since each budget's status was last written.
        self._spent: dict[str, set[str]] = {}

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(subject := new or old, PodDisruptionBudget):
            meta = subject.metadata
            budgets = self._by_namespace.setdefault(meta.namespace, {})
            budgets[meta.key] = subject
            self._spent.pop(meta.key, None)
            if new is None:
                del budgets[meta.key]
            if not budgets:
                del self._by_namespace[meta.namespace]

    def spend(self, victim: TrackedPod) -> None:
        for key in self.covering(victim):
            self._spent.setdefault(key, set()).add(victim.pod.metadata.uid)

    def refund(self, victim: TrackedPod) -> None:
        for key in self.covering(victim).keys() & self._spent.keys():
            self._spent[key].discard(victim.pod.metadata.uid)

    def covering(self, pod: TrackedPod) -> Mapping[str, int]:
        """The disruptions that each budget of the pod still allows."""
        meta = pod.pod.metadata
        return {
            key: budget.status.disruptions_allowed - len(self._spent.get(key, ()))
            for key, budget in self._by_namespace.get(meta.namespace, {}).items()
            if (selector := budget.spec.selector) is not None
            and matches(selector.requirements, meta.labels)
            and meta.name not in budget.status.disrupted_pods
        }
