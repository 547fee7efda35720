"""Things that each reach some nodes, as columns: free volumes, or capacity to make them.

There may be several for each of thousands of nodes, each with a selector of its own. So a term is
split into a *site*, the values that it wants for some label keys, and a *layout*: those keys and
its other requirements. There are few layouts. Under one layout a node is at one site, and the
best thing for every node comes from one pass over a shelf's columns.
"""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from core.model.nodes import Node
from core.model.selectors import Requirement
from core.placement.columns import MISSING, Column, Mask, widened
from core.placement.matching import nodes_labelled
from core.placement.storage.reach import Terms
from core.placement.table import NodeTable

Numbers = NDArray[np.int64]
NOTHING = 2**63 - 1

_Item = TypeVar("_Item")
_Site = tuple[str, ...]
_Layout = tuple[tuple[str, ...], tuple[Requirement, ...]]
_MOST_SITES = 64
_MOST_COLUMNS = 32


class Shelf(Generic[_Item]):
    """The things of one layout. Each has a slot for every site that it reaches."""

    def __init__(self, table: NodeTable, layout: _Layout) -> None:
        self.items: dict[int, _Item] = {}
        self.sizes: Numbers = np.zeros(0, np.int64)
        self.ranks: Numbers = np.zeros(0, np.int64)
        self._table = table
        self._keys, self._others = layout
        # Nodes at even places and slots at odd ones, so that both number their sites alike.
        self._sites: Column[_Site] = Column(0)
        self._columns: dict[str, tuple[Column[Any], Callable[[_Item], object]]] = {}
        self._spare: list[int] = []
        self._fit()
        for row in table.by_name.values():
            self.place(row.index, row.node)

    def place(self, row: int, node: Node | None) -> None:
        self._fit()
        labels = node.metadata.labels if node else {}
        has_site = node is not None and all(key in labels for key in self._keys)
        self._sites.put(2 * row, tuple(labels[key] for key in self._keys) if has_site else None)

    def add(self, item: _Item, site: _Site, size: int, rank: int) -> int:
        if not self._spare:
            old, slots = len(self.sizes), len(self.sizes) * 5 // 4 + 16
            self._spare = list(reversed(range(old, slots)))
            self.sizes, self.ranks = widened(self.sizes, slots), widened(self.ranks, slots)
            for column, _ in self._columns.values():
                column.ids = widened(column.ids, slots)
            self._fit()
        slot = self._spare.pop()
        self.items[slot], self.sizes[slot], self.ranks[slot] = item, size, rank
        self._sites.put(2 * slot + 1, site)
        for column, read in self._columns.values():
            column.put(slot, read(item))
        return slot

    def remove(self, slot: int) -> None:
        del self.items[slot]
        self._sites.put(2 * slot + 1, None)
        self._spare.append(slot)

    def column(self, name: str, read: Callable[[_Item], object]) -> Column[Any]:
        """Some property of each slot's thing. Built on first use, and kept up to date."""
        if name not in self._columns:
            if len(self._columns) >= _MOST_COLUMNS:
                self._columns.clear()
            column: Column[Any] = Column(len(self.sizes))
            for slot, item in self.items.items():
                column.put(slot, read(item))
            self._columns[name] = column, read
        return self._columns[name][0]

    def best(self, suitable: Mask, count: int = 1) -> Iterator[Numbers]:
        """For each node, the lowest rank of a suitable slot, or `NOTHING`; then the next lowest."""
        self._fit()
        ids, table = self._sites.ids, self._table
        of_nodes = ids[: 2 * table.size : 2]
        if self._others:
            of_nodes = of_nodes * nodes_labelled(table, self._others)
        sites, ranks = ids[1 : 2 * len(suitable) : 2][suitable], self.ranks[suitable]
        for left in reversed(range(count)):
            lowest = np.full(len(self._sites.values), NOTHING)
            np.minimum.at(lowest, sites, ranks)
            lowest[MISSING] = NOTHING
            yield lowest[of_nodes]
            if left:
                others = ranks != lowest[sites]
                sites, ranks = sites[others], ranks[others]

    def _fit(self) -> None:
        if len(self._sites.ids) < (places := 2 * max(self._table.size, len(self.sizes))):
            self._sites.ids = widened(self._sites.ids, places)


class Shelves(Generic[_Item]):
    """Named things, grouped by storage class."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._by_class: dict[str, dict[_Layout, Shelf[_Item]]] = {}
        self._slots: dict[str, tuple[str, list[tuple[_Layout, int]]]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._slots

    def of_class(self, class_name: str) -> list[Shelf[_Item]]:
        """Those with something on them. Empty ones are let go here, and not as they empty, since
        making one reads every node and an update takes a thing off only to put it back.
        """
        shelves = self._by_class.get(class_name, {})
        for layout in [layout for layout, shelf in shelves.items() if not shelf.items]:
            del shelves[layout]
        return list(shelves.values())

    def add(
        self, name: str, item: _Item, class_name: str, terms: Terms, *, size: int, rank: int
    ) -> None:
        shelves, slots = self._by_class.setdefault(class_name, {}), []
        for layout, site in dict.fromkeys(place for term in terms for place in _places(term)):
            if layout not in shelves:
                shelves[layout] = Shelf(self._table, layout)
            slots.append((layout, shelves[layout].add(item, site, size, rank)))
        self._slots[name] = class_name, slots

    def discard(self, name: str) -> None:
        class_name, slots = self._slots.pop(name, ("", []))
        for layout, slot in slots:
            self._by_class[class_name][layout].remove(slot)

    def node_changed(self, node: Node) -> None:
        row = self._table.by_name[node.metadata.name].index
        for shelves in self._by_class.values():
            for shelf in shelves.values():
                shelf.place(row, node)


def _places(term: tuple[Requirement, ...]) -> list[tuple[_Layout, _Site]]:
    listed = sorted((each for each in term if each.operator == "In"), key=lambda each: each.key)
    if prod(len(each.values) for each in listed) > _MOST_SITES:
        listed = []
    layout = tuple(each.key for each in listed), tuple(each for each in term if each not in listed)
    return [(layout, site) for site in product(*(each.values for each in listed))]
