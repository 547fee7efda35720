"""A heap whose items can be moved and removed."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush, heapreplace, nsmallest
from itertools import count
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class Heap(Generic[_Item]):
    """Lowest key first. A moved item leaves a stale entry, dropped when met or outnumbering."""

    __slots__ = ("_entries", "_heap", "_serial")

    def __init__(self) -> None:
        self._heap: list[tuple[Any, int, _Item]] = []
        self._entries: dict[_Item, tuple[Any, int, _Item]] = {}
        self._serial = count()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, item: _Item) -> bool:
        return item in self._entries

    def __iter__(self) -> Iterator[_Item]:
        """In no particular order."""
        return iter(self._entries)

    def put(self, item: _Item, key: Any) -> None:
        old = self._entries.get(item)
        if old is None or old[0] != key:
            entry = self._entries[item] = (key, next(self._serial), item)
            if old and self._heap[0] is old:
                heapreplace(self._heap, entry)
            else:
                heappush(self._heap, entry)
                self._sweep()

    def discard(self, item: _Item) -> None:
        if self._entries.pop(item, None):
            self._sweep()

    def first(self) -> _Item:
        return self._top()[2]

    def first_key(self) -> Any:
        return self._top()[0]

    def lowest(self, number: int) -> list[_Item]:
        return [entry[2] for entry in nsmallest(number, self._entries.values())]

    def _top(self) -> tuple[Any, int, _Item]:
        heap = self._heap
        while self._entries.get(heap[0][2]) is not heap[0]:
            heappop(heap)
        return heap[0]

    def _sweep(self) -> None:
        if len(self._heap) > 2 * len(self._entries) + 8:
            self._heap = list(self._entries.values())
            heapify(self._heap)
