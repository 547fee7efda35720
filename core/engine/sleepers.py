"""Refused lines, filed by what could help them, so that an event wakes no others.

Room on a node or under a quota is different from other news: thousands of lines may fit it, and
only the first gets it. So those lines become *hopeful*, and are woken one at a time in their turn
for as long as the room lasts.
"""

from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.model.multimap import Multimap
from core.model.resources import MAX_AMOUNT, Amounts
from core.placement.columns import Mask
from core.placement.table import NodeTable, Row
from core.queues.accounts import Account
from core.queues.order import Line, Order

# Up to this many rows, each is looked at. More count as one, with the most of every resource.
_FEW_ROWS = 32
# Waking this many lines costs less than finding whose turn it is.
_FEW_LINES = 8
# Room that has lasted this many turns is probably plenty, so all the other hopefuls wake at once.
_MOST_TURNS = 32


class _Gate(NamedTuple):
    """Resources that lines wait for: under an account's cap, or else on a node."""

    account: Account | None
    names: tuple[str, ...]


class _Filing(NamedTuple):
    gate: _Gate | None
    request: Amounts
    topics: frozenset[Hashable]
    cap: int = 0


class _Requests:
    """The requests of the lines at one gate, as one matrix."""

    def __init__(self, width: int) -> None:
        self.lines: list[Line] = []
        self._place: dict[Line, int] = {}
        # The last row is 1 for a hopeful line.
        self._matrix: NDArray[np.int64] = np.zeros((width + 1, 8), np.int64)

    def add(self, line: Line, request: Amounts) -> None:
        place = self._place[line] = len(self.lines)
        if place == self._matrix.shape[1]:
            self._matrix = np.hstack((self._matrix, self._matrix))
        self._matrix[:, place] = (*request.values(), 0)
        self.lines.append(line)

    def remove(self, line: Line) -> None:
        place, last = self._place.pop(line), self.lines.pop()
        if last is not line:
            self.lines[place], self._place[last] = last, place
            self._matrix[:, place] = self._matrix[:, len(self.lines)]

    def raise_hopes(self, rooms: list[list[int]]) -> None:
        self._matrix[-1, : len(self.lines)] |= self._within(rooms)

    def still_hopeful(self, rooms: list[list[int]]) -> list[Line]:
        hopes = self._matrix[-1, : len(self.lines)]
        hopes &= self._within(rooms)
        return list(map(self.lines.__getitem__, np.flatnonzero(hopes).tolist()))

    def end_hope(self, line: Line) -> None:
        self._matrix[-1, self._place[line]] = 0

    def _within(self, rooms: list[list[int]]) -> Mask:
        requests = self._matrix[:-1, : len(self.lines)]
        fits = np.zeros(len(self.lines), np.bool_)
        for room in rooms:
            fits |= (requests <= np.array(room)[:, None]).all(axis=0)
        return fits


class Sleepers:
    """A line stays filed until it is forgotten, awake or not, so a vain waking costs little."""

    def __init__(self, table: NodeTable, order: Order) -> None:
        self._table = table
        self._order = order
        self._filed: dict[Line, _Filing] = {}
        self._by_topic: Multimap[Hashable, Line] = Multimap()
        self._by_gate: dict[Account | None, dict[_Gate, _Requests]] = {}
        # Dicts serve as ordered sets. The rows have opened since every line was last asleep.
        self._hopeful: dict[_Gate, None] = {}
        self._opened: dict[Row, None] = {}
        self._turns = 0

    def __contains__(self, line: Line) -> bool:
        return line in self._filed

    @property
    def has_hopefuls(self) -> bool:
        return bool(self._hopeful)

    def file(self, line: Line, request: Amounts, topics: frozenset[Hashable]) -> None:
        """Wait for the topics, and for a node with room for the request unless it is empty."""
        self.forget(line)
        if request:
            filing = _Filing(_Gate(None, tuple(request)), request, topics)
        else:
            filing = _under_quota(line, topics) or _Filing(None, request, topics)
        self._filed[line] = filing
        if gate := filing.gate:
            gates = self._by_gate.setdefault(gate.account, {})
            if gate not in gates:
                gates[gate] = _Requests(len(gate.names))
            gates[gate].add(line, filing.request)
        for topic in filing.topics:
            self._by_topic.add(topic, line)

    def forget(self, line: Line) -> None:
        if (filing := self._filed.pop(line, None)) is None:
            return
        if gate := filing.gate:
            gates = self._by_gate[gate.account]
            gates[gate].remove(line)
            if not gates[gate].lines:
                del gates[gate]
                self._hopeful.pop(gate, None)
            if not gates:
                del self._by_gate[gate.account]
        for topic in filing.topics:
            self._by_topic.remove(topic, line)

    def wake(self, line: Line) -> None:
        self.forget(line)
        if not self._order.is_awake(line):
            self._order.wake(line)

    def is_still_capped(self, line: Line) -> bool:
        """Whether it waits under a quota that is as it was, so that no other setting can help."""
        filing = self._filed.get(line)
        if not filing or not filing.gate or not (account := filing.gate.account):
            return False
        cap = account.caps.get(filing.gate.names[0])
        return cap == filing.cap and account in line.application.accounts

    def hear(self, topics: Collection[Hashable]) -> None:
        if not self._filed:
            return
        for line in [line for topic in topics for line in self._by_topic.get(topic, ())]:
            self.wake(line)
        if not self._by_gate:
            return
        rows = [topic for topic in topics if isinstance(topic, Row) and topic.node]
        self._opened |= dict.fromkeys(rows)
        accounts = (topic for topic in topics if isinstance(topic, Account))
        for account in (None, *accounts) if rows else accounts:
            for gate, requests in self._by_gate.get(account, {}).items():
                requests.raise_hopes(self._rooms(gate, rows))
                self._hopeful[gate] = None

    def first(self) -> Line | None:
        """The line whose turn it is, among those that are worth trying."""
        while True:
            if self._hopeful:
                self._wake_hopefuls()
            line = self._order.first()
            if line is None:
                self._opened.clear()
                self._turns = 0
                return None
            if line not in self._filed or self._room_is_still_there(self._filed[line]):
                return line
            self._order.sleep(line)

    def _wake_hopefuls(self) -> None:
        self._turns += 1
        crowd: list[Line] = []
        for gate in list(self._hopeful):
            requests = self._by_gate[gate.account][gate]
            lines = requests.still_hopeful(self._rooms(gate, self._opened))
            if len(lines) > _FEW_LINES and self._turns <= _MOST_TURNS:
                crowd += lines
            else:
                del self._hopeful[gate]
                self._rouse(lines)
        if crowd:
            self._rouse([self._order.first_of(crowd)])
        else:
            self._turns = 0

    def _rouse(self, lines: Iterable[Line]) -> None:
        for line in lines:
            gate = self._filed[line].gate
            assert gate
            self._by_gate[gate.account][gate].end_hope(line)
            self._order.wake(line)

    def _rooms(self, gate: _Gate, rows: Collection[Row]) -> list[list[int]]:
        if gate.account:
            rest = gate.account.rest().get(gate.names[0], MAX_AMOUNT)
            return [[max(0, min(rest, MAX_AMOUNT))]]
        indexes = [row.index for row in rows]
        free = np.array([self._table.free(name)[indexes] for name in gate.names]).T
        rooms: list[list[int]] = free.tolist() if len(rows) <= _FEW_ROWS else [free.max(0).tolist()]
        return rooms

    def _room_is_still_there(self, filing: _Filing) -> bool:
        if filing.gate and filing.gate.account:
            return not filing.gate.account.short_of(filing.request)
        rows = self._opened
        return len(rows) > _FEW_ROWS or any(row.has_room_for(filing.request) for row in rows)


def _under_quota(line: Line, topics: frozenset[Hashable]) -> _Filing | None:
    """If it waits for an account that lacks room for its first pod, only that much room helps."""
    for account in line.application.accounts:
        if account in topics and not line.pods.first().has_claim:
            demand = line.application.demand(line.demand)
            if name := account.short_of(demand):
                request = {name: min(demand[name], MAX_AMOUNT)}
                gate = _Gate(account, (name,))
                return _Filing(gate, request, topics - {account}, account.caps[name])
    return None
