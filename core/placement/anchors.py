"""Finding the queries that a pod matches without trying them all."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, TypeVar

from core.model.queries import Query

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
        self._at: dict[Anchor, dict[_Item, None]] = {}

    def add(self, item: _Item, query: Query) -> None:
        # A thousand jobs may share `app=spark`, so each goes under its least crowded label.
        anchors = min(anchor_choices(query), key=self._crowd)
        self.anchors_of[item] = anchors
        for anchor in anchors:
            self._at.setdefault(anchor, {})[item] = None

    def remove(self, item: _Item) -> None:
        for anchor in self.anchors_of.pop(item):
            del self._at[anchor][item]
            if not self._at[anchor]:
                del self._at[anchor]

    def candidates(self, facts: Mapping[str, str]) -> Iterator[_Item]:
        """Each item whose query may match, once."""
        for anchor in (*facts.items(), ANYWHERE):
            if anchor in self._at:
                yield from self._at[anchor]

    def _crowd(self, anchors: tuple[Anchor, ...]) -> int:
        return sum(len(self._at.get(anchor, ())) for anchor in anchors)
