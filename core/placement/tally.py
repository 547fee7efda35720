"""A count for each node."""

import numpy as np
from numpy.typing import NDArray

from core.placement.columns import Scores


class Tally:
    """Kept sparse, since there is one for every port or selector in use and most are small."""

    __slots__ = ("_dense", "by_row", "changes", "latest")

    # From this many nodes on, a column is kept and patched instead of being built for each pod.
    _KEPT_FROM = 64
    # Listing a row costs about as much as adding up this many in a column.
    _LISTING_COST = 16

    def __init__(self) -> None:
        self.by_row: dict[int, int] = {}
        # How often it has changed, and the row and amount of the latest change.
        self.changes = 0
        self.latest = 0, 0
        self._dense: Scores | None = None

    def __bool__(self) -> bool:
        return bool(self.by_row)

    def add(self, index: int, amount: int) -> None:
        self.changes += 1
        self.latest = index, amount
        if total := self.by_row.get(index, 0) + amount:
            self.by_row[index] = total
        else:
            self.by_row.pop(index, None)
        if self._dense is not None:
            if index < len(self._dense) and self.by_row:
                self._dense[index] = total
            else:
                self._dense = None

    def entries(self, size: int) -> tuple[NDArray[np.intp] | slice, Scores]:
        """Rows that take in all those with a count, and the count of each."""
        if (count := len(self.by_row)) * self._LISTING_COST > size:
            return slice(None), self.column(size)
        rows = np.fromiter(self.by_row, np.intp, count)
        return rows, np.fromiter(self.by_row.values(), np.float64, count)

    def column(self, size: int) -> Scores:
        """The counts of all rows. It may be shared, so do not write to it."""
        if self._dense is not None and len(self._dense) == size:
            return self._dense
        dense = np.zeros(size)
        dense[list(self.by_row)] = list(self.by_row.values())
        self._dense = dense if len(self.by_row) >= self._KEPT_FROM else None
        return dense
