"""Which pods may say `Unschedulable`, and so buy a node, when they compete for the rest of a quota.

Only as many say it as that rest covers; the others say `QuotaExceeded`. This limits who says it,
never who binds: all of them wake when a node has room.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from core.engine.timers import Timers
from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.queues.accounts import APPLICATIONS, Account
from core.queues.applications import Application
from core.queues.order import Line

# A pod that no autoscaler has served by then goes behind the others.
YIELD_SECONDS = 15 * 60
# The shares are dealt once the engine has nothing to try, or after this long if it stays busy.
_LATEST_SECONDS = 1
# A deal among more lines than this takes long enough to delay binds, so it always waits that long.
_FEW_CONTENDERS = 100


@dataclass(slots=True)
class _Contender:
    no_node: Refusal
    no_quota: Refusal | None = None
    promised: dict[TrackedPod, None] = field(default_factory=dict)
    yielded: int = 0
    is_told: bool = False


class Shares:
    def __init__(self, timers: Timers, tell: Callable[[TrackedPod, Refusal], None]) -> None:
        self._timers = timers
        self._tell = tell
        self._contenders: dict[Line, _Contender] = {}
        self._topics: set[Hashable] = set()
        self._serial = count(1)

    @property
    def is_stale(self) -> bool:
        """Whether to deal as soon as there is nothing to try."""
        return self in self._timers and len(self._contenders) <= _FEW_CONTENDERS

    def enter(self, line: Line, no_node: Refusal) -> None:
        """For a line that is within its quotas, and that a new node could help."""
        contender = self._contenders.setdefault(line, _Contender(no_node))
        contender.is_told &= no_node.says_the_same(contender.no_node)
        contender.no_node = no_node
        if line.newcomers or not contender.is_told:
            self.go_stale()

    def leave(self, line: Line) -> bool:
        """Says whether the line was in."""
        if self._contenders.pop(line, None) is None:
            return False
        self._timers.cancel(line)
        self.go_stale()
        return True

    def pod_left(self, line: Line, pod: TrackedPod) -> None:
        if not line.pods:
            self.leave(line)
        elif (contender := self._contenders.get(line)) and pod in contender.promised:
            del contender.promised[pod]
            self._timers.cancel(line)
            self.go_stale()

    def hear(self, topics: Iterable[Hashable]) -> None:
        if self._topics and not self._topics.isdisjoint(topics):
            self.go_stale()

    def deal(self) -> None:
        self._timers.cancel(self)
        rests: dict[Account, dict[str, int]] = {}
        starting: set[Application] = set()
        for line, contender in sorted(self._contenders.items(), key=_turn):
            application = line.application
            needs_slot = not application.used and application not in starting
            share, no_quota = _take_share(line, rests, needs_slot=needs_slot)
            if share:
                starting.add(application)
            self._announce(line, contender, share, no_quota)
        self._topics = {topic for account in rests for topic in (account, (account, +1))}

    def _announce(
        self, line: Line, contender: _Contender, share: int, no_quota: Refusal | None
    ) -> None:
        before = contender.promised
        if share != len(before):
            contender.promised = dict.fromkeys(line.pods.lowest(share))
        changed: Iterable[TrackedPod] = {**line.newcomers, **before, **contender.promised}
        if not contender.is_told or (no_quota and not no_quota.says_the_same(contender.no_quota)):
            changed = line.pods
        for pod in changed:
            self._tell(
                pod, no_quota if no_quota and pod not in contender.promised else contender.no_node
            )
        line.newcomers.clear()
        contender.no_quota, contender.is_told = no_quota, True
        if not share:
            self._timers.cancel(line)
        elif line not in self._timers:
            self._timers.after(YIELD_SECONDS, line, partial(self._yield, contender))

    def _yield(self, contender: _Contender) -> None:
        contender.yielded = next(self._serial)
        self.go_stale()

    def go_stale(self) -> None:
        if (self._contenders or self._topics) and self not in self._timers:
            self._timers.after(_LATEST_SECONDS, self, self.deal)


def _turn(item: tuple[Line, _Contender]) -> tuple[Any, ...]:
    line, contender = item
    return contender.yielded, -line.priority, line.application.submitted, line.pods.first_key()


def _take_share(
    line: Line, rests: dict[Account, dict[str, int]], *, needs_slot: bool
) -> tuple[int, Refusal | None]:
    """How many of the line's pods the rests cover, which is taken off them, and why no more."""
    request, share = line.pods.first().request, len(line.pods)
    accounts = [account for account in line.application.accounts if account.caps]
    tightest = None
    for account in accounts:
        if account not in rests:
            rests[account] = account.rest()
        for name, rest in rests[account].items():
            if name == APPLICATIONS and needs_slot and rest < 1 and share:
                share, tightest = 0, (account, name)
            elif name in request and max(rest, 0) // request[name] < share:
                share, tightest = max(rest, 0) // request[name], (account, name)
    taken = {name: amount * share for name, amount in request.items()}
    taken[APPLICATIONS] = needs_slot and share > 0
    for account in accounts:
        for name in account.caps:
            rests[account][name] -= taken.get(name, 0)
    if tightest is None:
        return share, None
    account, name = tightest
    return share, account.refusal(
        name, request.get(name, 1), account.rest()[name] - rests[account][name]
    )
