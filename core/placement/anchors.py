"""Finding the queries that a pod matches without trying them all."""

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

from core.model.multimap import Multimap
from core.model.queries import NAMESPACE, NamespaceLabels, Query
from core.model.selectors import matches

# A label and its value. Every pod that a query matches has one of the query's anchors.
Anchor = tuple[str, str]
ANYWHERE: Anchor = ("", "")

_Item = TypeVar("_Item", bound=Hashable)


def anchor_choices(query: Query) -> list[tuple[Anchor, ...]]:
    """Each choice would do on its own."""
    return [
        tuple((each.key, value) for value in dict.fromkeys(each.values))
        for each in query.requirements
        if each.operator == "In"
    ] or [(ANYWHERE,)]


class Anchored(Generic[_Item]):
    def __init__(self) -> None:
        self.anchors_of: dict[_Item, tuple[Anchor, ...]] = {}
        self._query_of: dict[_Item, Query] = {}
        self._at: Multimap[Anchor, _Item] = Multimap()
        # The facts last asked about, and the items whose requirements they meet.
        self._facts: Mapping[str, str] | None = None
        self._met: list[tuple[_Item, Query]] = []

    def add(self, item: _Item, query: Query) -> None:
        # A thousand jobs may share `app=spark`, so each goes under its least crowded label.
        anchors = min(anchor_choices(query), key=self._crowd)
        self.anchors_of[item], self._query_of[item], self._facts = anchors, query, None
        for anchor in anchors:
            self._at.add(anchor, item)

    def remove(self, item: _Item) -> None:
        del self._query_of[item]
        self._facts = None
        for anchor in self.anchors_of.pop(item):
            self._at.remove(anchor, item)

    def matching(self, facts: Mapping[str, str], labels_of: NamespaceLabels) -> list[_Item]:
        if facts != self._facts:
            self._facts = facts
            self._met = [
                (item, query)
                for anchor in (*facts.items(), ANYWHERE)
                for item in self._at.get(anchor, ())
                if matches((query := self._query_of[item]).requirements, facts)
            ]
        return [item for item, query in self._met if query.reaches(facts[NAMESPACE], labels_of)]

    def _crowd(self, anchors: tuple[Anchor, ...]) -> int:
        return sum(len(self._at.get(anchor, ())) for anchor in anchors)
