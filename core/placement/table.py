"""The nodes, one row each, as columns that filters read whole.

A row belongs to a node's *name*: a pod can be seen before its node or outlive it, so the row
stays while either exists, or room is held there. Every column is `size` long, and `present` marks
the rows that have a node. Exact amounts are Python integers in the rows; the columns hold copies
cut to an int64.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from core.model.nodes import Node, room_of
from core.model.resources import MAX_AMOUNT, Amounts, add_to, is_class_resource
from core.model.taints import Taint
from core.model.tracked import TrackedPod
from core.placement.columns import Column, Mask, widened

_Result = TypeVar("_Result")
_Args = TypeVarTuple("_Args")
_MEMO_ENTRIES = 1024
_LABEL_COLUMNS = 256
# No node is short of claimed devices as an amount. Their own filter says where they can be had.
_PLENTY = 2**24


@dataclass(slots=True, eq=False)
class Row:
    index: int
    name: str
    node: Node | None = None
    allocatable: Amounts = field(default_factory=dict)
    used: dict[str, int] = field(default_factory=dict)
    # An ordered set, so that a run can be replayed.
    pods: dict[TrackedPod, None] = field(default_factory=dict)
    holds: int = 0

    def room(self, resource: str) -> int:
        return self.allocatable.get(resource) or _PLENTY * is_class_resource(resource)

    def free(self, resource: str) -> int:
        room = self.allocatable.get(resource) or self.room(resource)
        return room - self.used.get(resource, 0)

    def has_room_for(self, request: Amounts) -> bool:
        return all(self.free(name) >= amount for name, amount in request.items())


class NodeTable:
    def __init__(self) -> None:
        self.size = 0
        self.rows: list[Row | None] = []
        self.by_name: dict[str, Row] = {}
        # What all the nodes offer together.
        self.capacity: dict[str, int] = {}
        self.present: Mask = np.zeros(0, np.bool_)
        self.cordoned: Mask = np.zeros(0, np.bool_)
        self.taints: Column[tuple[Taint, ...]] = Column(0)
        self._allocatable: dict[str, NDArray[np.int64]] = {}
        self._free: dict[str, NDArray[np.int64]] = {}
        # For each resource, the amount last asked about and the rows that have it free.
        self._enough: dict[str, tuple[int, Mask]] = {}
        self._nothing: NDArray[np.int64] = np.zeros(0, np.int64)
        self._plenty = self._nothing
        self._labels: dict[str, Column[str]] = {}
        self._spare: list[int] = []
        self._memo: dict[Hashable, Any] = {}
        # Counts the changes of nodes.
        self.revision = 0

    def row_at(self, index: int) -> Row:
        row = self.rows[index]
        assert row is not None
        return row

    def row_for(self, name: str) -> Row:
        """The row of that name, made if need be."""
        row = self.by_name.get(name)
        if row is None:
            if not self._spare:
                self._grow()
            row = self.by_name[name] = Row(self._spare.pop(), name)
            self.rows[row.index] = row
        return row

    def free(self, resource: str) -> NDArray[np.int64]:
        column = self._free.get(resource)
        return self._unlisted(resource) if column is None else column

    def has_free(self, resource: str, amount: int) -> Mask:
        """Read it before the next charge or release, which may change it."""
        known = self._enough.get(resource)
        if known is None or known[0] != amount:
            if resource not in self._free:
                return self._unlisted(resource) >= amount
            known = self._enough[resource] = amount, self._free[resource] >= amount
        return known[1]

    def allocatable(self, resource: str) -> NDArray[np.int64]:
        column = self._allocatable.get(resource)
        return self._unlisted(resource) if column is None else column

    def label(self, key: str) -> Column[str]:
        """Built when a rule first asks for it, and kept up to date from then on."""
        column = self._labels.get(key)
        if column is None:
            column = Column(self.size)
            for row in self.by_name.values():
                if row.node and key in row.node.metadata.labels:
                    column.put(row.index, row.node.metadata.labels[key])
            if len(self._labels) >= _LABEL_COLUMNS:
                self._labels.clear()
            self._labels[key] = column
        return column

    def memo(self, key: Hashable, compute: Callable[[*_Args], _Result], *args: *_Args) -> _Result:
        """Remember what depends on the nodes alone. Any `set_node` makes every entry stale."""
        result: _Result
        try:
            result = self._memo[key]
        except KeyError:
            if len(self._memo) >= _MEMO_ENTRIES:
                self._memo.clear()
            result = self._memo[key] = compute(*args)
        return result

    def set_node(self, row: Row, node: Node | None) -> None:
        allocatable = room_of(node)[0] if node else {}
        add_to(self.capacity, row.allocatable, -1)
        add_to(self.capacity, allocatable)
        row.node, row.allocatable = node, allocatable
        self.present[row.index] = node is not None
        self.cordoned[row.index] = node is not None and node.spec.unschedulable
        self.taints.put(row.index, (node.spec.taints or None) if node else None)
        for key, column in self._labels.items():
            column.put(row.index, node.metadata.labels.get(key) if node else None)
        for name in allocatable.keys() - self._free.keys():
            self._allocatable[name] = np.zeros(self.size, np.int64)
            self._free[name] = np.zeros(self.size, np.int64)
        for name, amounts in self._allocatable.items():
            amounts[row.index] = min(allocatable.get(name, 0), MAX_AMOUNT)
        self._copy_free(row, self._free)
        self.revision += 1
        self._memo.clear()

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        if sign > 0:
            row.pods[pod] = None
        else:
            del row.pods[pod]
        add_to(row.used, pod.request, sign)
        self._copy_free(row, pod.request)

    def drop_if_unused(self, row: Row) -> None:
        if row.node is None and not row.pods and not row.holds:
            del self.by_name[row.name]
            self.rows[row.index] = None
            self._spare.append(row.index)

    def _unlisted(self, resource: str) -> NDArray[np.int64]:
        return self._plenty if is_class_resource(resource) else self._nothing

    def _copy_free(self, row: Row, names: Iterable[str]) -> None:
        for name in names:
            if (column := self._free.get(name)) is not None:
                if not 0 <= (free := row.free(name)) <= MAX_AMOUNT:
                    free = 0 if free < 0 else MAX_AMOUNT
                column[row.index] = free
                if known := self._enough.get(name):
                    known[1][row.index] = free >= known[0]

    def _grow(self) -> None:
        old, self.size = self.size, self.size + self.size // 8 + 16
        self.rows += [None] * (self.size - old)
        self._spare = list(reversed(range(old, self.size)))
        self.present = widened(self.present, self.size)
        self.cordoned = widened(self.cordoned, self.size)
        self._nothing = widened(self._nothing, self.size)
        self._plenty = self._nothing + _PLENTY
        self.taints.ids = widened(self.taints.ids, self.size)
        for column in self._labels.values():
            column.ids = widened(column.ids, self.size)
        for amounts in (self._allocatable, self._free):
            for name in amounts:
                amounts[name] = widened(amounts[name], self.size)
        self._enough.clear()
        self._memo.clear()
