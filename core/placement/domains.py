"""Topology domains: the nodes that share a value of one label. A node without it is in none."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from core.placement.columns import MISSING, Mask, Scores
from core.placement.table import NodeTable
from core.placement.tally import Tally

_KEPT_TOTALS = 32


@dataclass(slots=True)
class _Totals:
    by_domain: Scores
    within: Mask | None
    changes: int  # Those of the tally that it takes in.


def having(table: NodeTable, keys: Iterable[str]) -> Mask:
    """The nodes that have all these labels."""
    wanted = tuple(keys)
    return table.memo((having, wanted), _having, table, wanted)


def _having(table: NodeTable, keys: tuple[str, ...]) -> Mask:
    mask = table.present.copy()
    for key in keys:
        mask &= table.label(key).ids != MISSING
    return mask


def by_domain(table: NodeTable, key: str, tally: Tally, within: Mask | None = None) -> Scores:
    """Totals for each domain over the nodes `within`, indexed by the ids of `table.label(key)`.

    Siblings come one after another, so the latest totals are kept, and patched for the pod that
    has come or gone since. Read them at once, and write neither to them nor to `within`.
    """
    column = table.label(key)
    kept: dict[Hashable, _Totals] = table.memo(by_domain, dict)
    known = kept.get((column, tally))
    if known is None or known.within is not within or tally.changes - known.changes > 1:
        if len(kept) >= _KEPT_TOTALS:
            kept.clear()
        rows, counts = tally.entries(table.size)
        if within is not None:
            counts = counts * within[rows]
        totals = np.bincount(column.ids[rows], counts, len(column.values))
        totals[MISSING] = 0
        known = _Totals(totals.astype(np.float64, copy=False), within, tally.changes)
        kept[column, tally] = known
    elif known.changes < tally.changes:
        known.changes, (row, amount) = tally.changes, tally.latest
        if (domain := column.ids.item(row)) != MISSING and (within is None or within[row]):
            known.by_domain[domain] += amount
    return known.by_domain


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


def away_from(table: NodeTable, key: str, tally: Tally) -> Mask:
    """The nodes in whose domain it counts nothing."""
    away: Mask = (by_domain(table, key, tally) == 0).take(table.label(key).ids)
    return away
