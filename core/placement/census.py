"""How many pods on each node match a query. Pods with the same query share one count."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from itertools import chain, islice

from core.model.multimap import Multimap
from core.model.nodes import Node
from core.model.objects import ApiObject, Namespace
from core.model.queries import Query, fact_of, facts_of
from core.model.tracked import TrackedPod
from core.placement.anchors import ANYWHERE, Anchor, Anchored, anchor_choices
from core.placement.cluster import Cluster, Index
from core.placement.table import Row
from core.placement.tally import Tally

_KEPT_QUERIES = 4096
# Beyond this many, those that match no pod are let go. Most belong to Jobs that have ended.
_FEW_QUERIES = 256

_Pods = dict[TrackedPod, None]


class Census(Index):
    """Counts are patched as pods come and go. One that is dropped is made again when asked for."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._tallies: OrderedDict[Query, Tally] = OrderedDict()
        self._queries: Anchored[Query] = Anchored()
        # Pods by label and value, for the labels that some query has used.
        self._labelled: dict[str, Multimap[str, TrackedPod]] = {}

    def tally(self, query: Query) -> Tally:
        tally = self._tallies.get(query)
        if tally is None:
            self._make_room()
            tally = self._tallies[query] = self._recount(query)
            self._queries.add(query, query)
        self._tallies.move_to_end(query)
        return tally

    def topics(self, query: Query, *signs: int) -> tuple[Hashable, ...]:
        """The news that a matching pod may have come (+1) or gone (-1), or domains have changed."""
        if query not in self._tallies:
            self.tally(query)
        moves = [(anchor, sign) for anchor in self._queries.anchors_of[query] for sign in signs]
        return (Node, *moves, Namespace) if query.scopes else (Node, *moves)

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if not self._labelled and not self._tallies:
            return
        facts, news = facts_of(pod.pod.metadata), self.cluster.news
        news.append((ANYWHERE, sign))
        for key, value in facts.items():
            if (by_value := self._labelled.get(key)) is None:
                continue
            news.append(((key, value), sign))
            if sign > 0:
                by_value.add(value, pod)
            else:
                by_value.remove(value, pod)
        for query in self._queries.matching(facts, self.cluster.namespace_labels):
            if not _skips(query, pod):
                self._tallies[query].add(row.index, sign)

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        if isinstance(old or new, Namespace):
            for query in [query for query in self._tallies if query.scopes]:
                self._drop(query)

    def _make_room(self) -> None:
        for query in list(islice(self._tallies, 2)):
            size = len(self._tallies)
            if size >= (_KEPT_QUERIES if self._tallies[query] else _FEW_QUERIES):
                self._drop(query)
            else:
                self._tallies.move_to_end(query)

    def _drop(self, query: Query) -> None:
        del self._tallies[query]
        self._queries.remove(query)

    def _recount(self, query: Query) -> Tally:
        tally, rows = Tally(), self.cluster.table.by_name
        choices = ([self._pods_at(anchor) for anchor in each] for each in anchor_choices(query))
        for pod in chain.from_iterable(min(choices, key=lambda pods: sum(map(len, pods)))):
            facts = facts_of(pod.pod.metadata)
            if not _skips(query, pod) and query.matches(facts, self.cluster.namespace_labels):
                tally.add(rows[pod.node].index, +1)
        return tally

    def _pods_at(self, anchor: Anchor) -> _Pods:
        if anchor == ANYWHERE:
            return dict.fromkeys(self._all_pods())
        key, value = anchor
        if key not in self._labelled:
            by_value = self._labelled[key] = Multimap()
            for pod in self._all_pods():
                if (found := fact_of(pod.pod.metadata, key)) is not None:
                    by_value.add(found, pod)
        return self._labelled[key].get(value, {})

    def _all_pods(self) -> Iterable[TrackedPod]:
        return chain.from_iterable(row.pods for row in self.cluster.table.by_name.values())


def _skips(query: Query, pod: TrackedPod) -> bool:
    return query.skips_terminating and pod.pod.metadata.deletion_timestamp is not None
