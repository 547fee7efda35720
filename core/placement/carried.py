"""The affinity terms that pods on nodes carry, since they bear on pods that have none."""

from core.model.queries import Term, facts_of
from core.model.tracked import TrackedPod
from core.placement.anchors import Anchored
from core.placement.cluster import Cluster, Index
from core.placement.table import Row
from core.placement.tally import Tally


class CarriedTerms(Index):
    """A term is also its own topic: the news that a pod carrying it has gone."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._carriers: dict[Term, Tally] = {}
        self._terms: Anchored[Term] = Anchored()

    def about(self, pod: TrackedPod) -> list[tuple[Term, Tally]]:
        """Each term that matches the pod, with the number of its carriers on each node."""
        if not self._carriers:
            return []
        terms = self._terms.matching(facts_of(pod.pod.metadata), self.cluster.namespace_labels)
        return [(term, self._carriers[term]) for term in terms]

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        for term in pod.shape.terms.carried:
            tally = self._carriers.get(term)
            if tally is None:
                tally = self._carriers[term] = Tally()
                self._terms.add(term, term.query)
            tally.add(row.index, sign)
            if sign < 0:
                self.cluster.news.append(term)
            if not tally:
                del self._carriers[term]
                self._terms.remove(term)
