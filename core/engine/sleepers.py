"""Refused lines, filed by what could help them, so that an event wakes no others."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from core.model.resources import Amounts
from core.placement.table import NodeTable, Row
from core.queues.order import Line


class _Requests:
    """The requests of lines that ask for the same resources, as one matrix."""

    def __init__(self, width: int) -> None:
        self.lines: list[Line] = []
        self._place: dict[Line, int] = {}
        self._matrix: NDArray[np.int64] = np.zeros((width, 8), np.int64)

    def add(self, line: Line, request: Amounts) -> None:
        place = self._place[line] = len(self.lines)
        if place == self._matrix.shape[1]:
            self._matrix = np.hstack((self._matrix, self._matrix))
        self._matrix[:, place] = tuple(request.values())
        self.lines.append(line)

    def remove(self, line: Line) -> None:
        place, last = self._place.pop(line), self.lines.pop()
        if last is not line:
            self.lines[place], self._place[last] = last, place
            self._matrix[:, place] = self._matrix[:, len(self.lines)]

    def within(self, room: list[int]) -> list[Line]:
        fits = (self._matrix[:, : len(self.lines)] <= np.array(room)[:, None]).all(axis=0)
        return [self.lines[place] for place in np.flatnonzero(fits).tolist()]


class Sleepers:
    """A line stays filed until it is forgotten, awake or not, so a vain waking costs little."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._by_request: dict[tuple[str, ...], _Requests] = {}
        self._by_topic: dict[Hashable, dict[Line, None]] = {}
        self._filed: dict[Line, tuple[tuple[str, ...], frozenset[Hashable]]] = {}

    def __contains__(self, line: Line) -> bool:
        return line in self._filed

    def file(self, line: Line, request: Amounts, topics: frozenset[Hashable]) -> None:
        """Wait for the topics, and for a node with room for the request unless it is empty."""
        self.forget(line)
        names = tuple(request)
        self._filed[line] = (names, topics)
        if names:
            if names not in self._by_request:
                self._by_request[names] = _Requests(len(names))
            self._by_request[names].add(line, request)
        for topic in topics:
            self._by_topic.setdefault(topic, {})[line] = None

    def forget(self, line: Line) -> None:
        names, topics = self._filed.pop(line, ((), ()))
        if names:
            self._by_request[names].remove(line)
            if not self._by_request[names].lines:
                del self._by_request[names]
        for topic in topics:
            del self._by_topic[topic][line]
            if not self._by_topic[topic]:
                del self._by_topic[topic]

    def waiting_for(self, topics: Iterable[Hashable]) -> list[Line]:
        return [line for topic in topics for line in self._by_topic.get(topic, ())]

    def fitting(self, rows: Iterable[Row]) -> list[Line]:
        """Every line that fits on one of the rows, and perhaps some more."""
        indexes = [row.index for row in rows]
        if not indexes:
            return []
        return [
            line
            for names, requests in self._by_request.items()
            for line in requests.within([self._table.free(n)[indexes].max() for n in names])
        ]
