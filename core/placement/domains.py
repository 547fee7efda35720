"""Topology domains: the nodes that share a value of one label. A node without it is in none."""

from collections.abc import Iterable

import numpy as np

from core.placement.columns import MISSING, Mask, Scores
from core.placement.table import NodeTable
from core.placement.tally import Tally


def having(table: NodeTable, keys: Iterable[str]) -> Mask:
    """The nodes that have all these labels."""
    wanted = tuple(keys)

    def compute() -> Mask:
        mask = table.present.copy()
        for key in wanted:
            mask &= table.label(key).ids != MISSING
        return mask

    return table.memo((having, wanted), compute)


def by_domain(table: NodeTable, key: str, by_node: Scores | Mask) -> Scores:
    """Totals for each domain, indexed by the ids of `table.label(key)`."""
    column = table.label(key)
    totals = np.bincount(column.ids, by_node, len(column.values)).astype(np.float64, copy=False)
    totals[MISSING] = 0
    return totals


def in_domain(table: NodeTable, key: str, tally: Tally, within: Mask | None = None) -> Scores:
    """For each node, the total of its domain, counting only the nodes `within`."""
    if not tally:
        return np.zeros(table.size)
    counts = tally.column(table.size)
    totals = by_domain(table, key, counts if within is None else counts * within)
    return totals.take(table.label(key).ids)
