"""One value a node, kept as small integers so that a whole cluster compares in one step."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]
Ids = NDArray[np.intp]

_Value = TypeVar("_Value", bound=Hashable)
_Number = TypeVar("_Number", bound=np.generic)

MISSING = 0


def widened(column: NDArray[_Number], size: int) -> NDArray[_Number]:
    return np.pad(column, (0, size - len(column)))


class Column(Generic[_Value]):
    """`ids[row]` stands for the row's value, or is `MISSING`. An id no row uses is given anew."""

    def __init__(self, size: int) -> None:
        self.ids: Ids = np.zeros(size, np.intp)
        self.values: list[_Value | None] = [None]
        self._id_of: dict[_Value, int] = {}
        self._uses = [0]
        self._spare: list[int] = []

    def put(self, row: int, value: _Value | None) -> None:
        old = int(self.ids[row])
        if (previous := self.values[old]) == value:
            return
        if previous is not None:
            self._uses[old] -= 1
            if not self._uses[old]:
                del self._id_of[previous]
                self.values[old] = None
                self._spare.append(old)
        self.ids[row] = MISSING if value is None else self._use(value)

    def among(self, values: Iterable[_Value]) -> Mask:
        wanted = np.zeros(len(self.values), np.bool_)
        wanted[[self._id_of[value] for value in values if value in self._id_of]] = True
        return wanted[self.ids]

    def where(self, test: Callable[[_Value | None], bool]) -> Mask:
        """Calls `test` once for each distinct value."""
        return np.array([test(value) for value in self.values], np.bool_)[self.ids]

    def _use(self, value: _Value) -> int:
        if value not in self._id_of:
            if not self._spare:
                self._spare.append(len(self.values))
                self.values.append(None)
                self._uses.append(0)
            self._id_of[value] = self._spare.pop()
            self.values[self._id_of[value]] = value
        self._uses[self._id_of[value]] += 1
        return self._id_of[value]


def share_of_top(raw: Scores, candidates: Mask) -> Scores:
    """Scaled so that the highest among the candidates is 100. None of those may be negative."""
    top = (raw * candidates).max()
    scaled: Scores = raw * (100 / top if top else 0.0)
    return scaled
