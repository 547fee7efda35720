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


def by_domain(table: NodeTable, key: str, tally: Tally, within: Mask | None = None) -> Scores:
    """Totals for each domain over the nodes `within`, indexed by the ids of `table.label(key)`."""
    column, (rows, counts) = table.label(key), tally.entries(table.size)
    if within is not None:
        counts = counts * within[rows]
    totals = np.bincount(column.ids[rows], counts, len(column.values))
    totals[MISSING] = 0
    return totals.astype(np.float64, copy=False)


def domains_of(table: NodeTable, key: str, nodes: Mask) -> Mask:
    """Which domains have any of these nodes, indexed likewise."""
    column = table.label(key)
    found = np.zeros(len(column.values), np.bool_)
    found[column.ids[nodes]] = True
    found[MISSING] = False
    return found


def in_domain(table: NodeTable, key: str, tally: Tally, within: Mask | None = None) -> Scores:
    """For each node, the total of its domain, counting only the nodes `within`."""
    if not tally:
        return np.zeros(table.size)
    return by_domain(table, key, tally, within).take(table.label(key).ids)
