"""kube-scheduler's spreading of replicas and of the pods behind a Service, unasked.

It is skipped when nodes are packed, and for pods that ask for devices, where spreading strands
what is left on each node.
"""

from core.model.accelerators import accelerators_in
from core.model.multimap import Multimap
from core.model.objects import ApiObject
from core.model.pods import SpreadConstraint
from core.model.queries import CONTROLLER, facts_of, peers_in
from core.model.selectors import equalities
from core.model.services import Service
from core.model.tracked import TrackedPod
from core.placement.anchors import Anchored
from core.placement.cluster import Cluster, Index
from core.placement.columns import Mask, Scores
from core.placement.scores.spread import evenness

_DEFAULTS = (
    SpreadConstraint("kubernetes.io/hostname", 3),
    SpreadConstraint("topology.kubernetes.io/zone", 5),
)
_REPLICATING = ("ReplicaSet", "ReplicationController", "StatefulSet")


class _Services(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._keys: Anchored[str] = Anchored()
        self._in_namespace: Multimap[str, str] = Multimap()

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(old, Service) and old.metadata.key in self._keys.anchors_of:
            self._keys.remove(old.metadata.key)
            self._in_namespace.remove(old.metadata.namespace, old.metadata.key)
        if isinstance(new, Service) and new.spec.selector:
            query = peers_in(new.metadata.namespace, equalities(new.spec.selector))
            self._keys.add(new.metadata.key, query)
            self._in_namespace.add(new.metadata.namespace, new.metadata.key)

    def labels_selected(self, pod: TrackedPod) -> dict[str, str]:
        if pod.shape.namespace not in self._in_namespace:
            return {}
        facts, services = facts_of(pod.pod.metadata), self.cluster.objects(Service)
        return {
            label: value
            for key in self._keys.matching(facts, self.cluster.namespace_labels)
            for label, value in services[key].spec.selector.items()
        }


def score(cluster: Cluster, pod: TrackedPod, candidates: Mask) -> Scores | None:
    if cluster.sorting.policy == "binpacking" or pod.shape.spec.topology_spread_constraints:
        return None
    shared = cluster.index(_Services).labels_selected(pod)
    # The same controller stands in for that controller's selector, which saves three watches.
    if (controller := pod.pod.metadata.controller) and controller.kind in _REPLICATING:
        shared[CONTROLLER] = controller.uid
    if not shared or accelerators_in(pod.request) or pod.shape.spec.resource_claims:
        return None
    peers = peers_in(pod.shape.namespace, equalities(shared))
    wanted = [(constraint, peers) for constraint in _DEFAULTS]
    return evenness(cluster, pod, candidates, wanted, cluster.table.present)
