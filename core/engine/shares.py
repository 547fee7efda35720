"""Which pods may say `Unschedulable`, and so buy a node, when they compete for the rest of a quota.

Only as many say it as that rest covers; the others say `QuotaExceeded`. This limits who says it,
never who binds: all of them wake when a node has room.

Dealing afresh looks at every line, so it is left out while the last deal must still hold: no line
is short of its share under a quota that has gained room, and no quota is promised beyond its cap.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from core.engine.timers import Timers
from core.model.reasons import Refusal
from core.model.resources import add_to
from core.model.tracked import TrackedPod
from core.queues.accounts import APPLICATIONS, Account
from core.queues.applications import Application
from core.queues.order import Line

# A pod that no autoscaler has served by then goes behind the others.
YIELD_SECONDS = 15 * 60
# The shares are dealt once the engine has nothing to try, or after this long if it stays busy.
_LATEST_SECONDS = 1
# Dealing afresh among more lines than this would delay binds, so it always waits that long.
_FEW_CONTENDERS = 100


@dataclass(slots=True)
class _Contender:
    no_node: Refusal
    # Of the refusal that the pods beyond its share were told.
    gist: Hashable = None
    promised: dict[TrackedPod, None] = field(default_factory=dict)
    yielded: int = 0
    is_told: bool = False


class _Share(NamedTuple):
    pods: int
    # Unless that is the whole line: the account and resource that ran out, and how much of it
    # is promised to this line and those ahead.
    tightest: tuple[Account, str, int] | None


class Shares:
    def __init__(self, timers: Timers, tell: Callable[[TrackedPod, Refusal], None]) -> None:
        self._timers = timers
        self._tell = tell
        self._contenders: dict[Line, _Contender] = {}
        self._serial = count(1)
        # What has been dealt out of each account. It may be too high, which only hastens a deal.
        self._promised: dict[Account, dict[str, int]] = {}
        # The accounts that ran out, and the lines that have news since.
        self._spent: set[Account] = set()
        self._untold: dict[Line, None] = {}
        self._is_upset = False

    @property
    def is_stale(self) -> bool:
        """Whether to deal as soon as there is nothing to try."""
        is_put_off = self._is_upset and len(self._contenders) > _FEW_CONTENDERS
        return self in self._timers and not is_put_off

    def enter(self, line: Line, no_node: Refusal) -> None:
        """For a line that is within its quotas, and that a new node could help."""
        contender = self._contenders.setdefault(line, _Contender(no_node))
        contender.is_told &= no_node.says_the_same(contender.no_node)
        contender.no_node = no_node
        if line.newcomers or not contender.is_told:
            self._untold[line] = None
            self._deal_soon()

    def leave(self, line: Line) -> bool:
        """Says whether the line was in."""
        if self._contenders.pop(line, None) is None:
            return False
        self._timers.cancel(line)
        self._untold.pop(line, None)
        if not self._contenders or not self._spent.isdisjoint(line.application.accounts):
            self.go_stale()
        return True

    def pod_left(self, line: Line, pod: TrackedPod) -> None:
        if not line.pods:
            self.leave(line)
        elif (contender := self._contenders.get(line)) and pod in contender.promised:
            del contender.promised[pod]
            self._start_clock(line, contender)
            if not self._spent.isdisjoint(line.application.accounts):
                self.go_stale()

    def hear(self, topics: Iterable[Hashable]) -> None:
        if self._promised and not self._is_upset and any(map(self._upsets, topics)):
            self.go_stale()

    def go_stale(self) -> None:
        if self._contenders or self._promised:
            self._is_upset = True
            self._deal_soon()

    def deal(self) -> None:
        if not self._is_upset:
            shares = self._work_out(self._untold)
            self._is_upset = any(share.tightest for share in shares.values())
            if not self._is_upset:
                self._hand_out(shares)
        if self.is_stale:
            self._deal_afresh()

    def _deal_soon(self) -> None:
        if self not in self._timers:
            self._timers.after(_LATEST_SECONDS, self, self._deal_afresh)

    def _upsets(self, topic: Hashable) -> bool:
        match topic:
            case Account() if topic in self._promised:
                # An application whose last running pod ends needs a slot again.
                return topic in self._spent or APPLICATIONS in topic.caps
            case (Account() as account, _):
                return bool(account.short_of(self._promised.get(account, {})))
        return False

    def _deal_afresh(self) -> None:
        self._promised, self._is_upset = {}, False
        lines = (line for line, _ in sorted(self._contenders.items(), key=_turn))
        shares = self._work_out(lines)
        self._spent = {share.tightest[0] for share in shares.values() if share.tightest}
        self._hand_out(shares)

    def _work_out(self, lines: Iterable[Line]) -> dict[Line, _Share]:
        shares: dict[Line, _Share] = {}
        starting: set[Application] = set()
        for line in lines:
            application = line.application
            needs_slot = not application.used and application not in starting
            share = shares[line] = self._share_of(line, needs_slot=needs_slot)
            if share.pods:
                starting.add(application)
        return shares

    def _share_of(self, line: Line, *, needs_slot: bool) -> _Share:
        """How many of the line's pods the rests cover, which is then promised.

        A gang's starters count as one, so they get all or nothing.
        """
        request, pods, tightest = line.demand, 1 if line.whole else len(line.pods), None
        accounts = [account for account in line.application.accounts if account.caps]
        for account in accounts:
            promised = self._promised.setdefault(account, {})
            for name, left in account.rest().items():
                rest = max(left - promised.get(name, 0), 0)
                if name == APPLICATIONS and needs_slot and not rest and pods:
                    pods, tightest = 0, (account, name)
                elif name in request and rest // request[name] < pods:
                    pods, tightest = rest // request[name], (account, name)
        for account in accounts if pods else ():
            add_to(self._promised[account], request, pods)
            if needs_slot:
                add_to(self._promised[account], {APPLICATIONS: 1})
        if tightest is None:
            return _Share(len(line.pods), None)
        account, name = tightest
        return _Share(pods, (account, name, self._promised[account].get(name, 0)))

    def _hand_out(self, shares: dict[Line, _Share]) -> None:
        self._timers.cancel(self)
        for line, (pods, tightest) in shares.items():
            contender = self._contenders[line]
            gist = tightest and tightest[0].gist(tightest[1])
            if (pods, gist) != (len(contender.promised), contender.gist) or line in self._untold:
                self._announce(line, contender, _Share(pods, tightest))
        self._untold.clear()

    def _announce(self, line: Line, contender: _Contender, share: _Share) -> None:
        no_quota = contender.no_node
        if share.tightest:
            account, name, promised = share.tightest
            promised += account.promised.get(name, 0)
            asker = f"gang {line.whole.name}" if line.whole else "this pod"
            no_quota = account.refusal(name, line.demand.get(name, 1), promised, asker)
        before, gist = contender.promised, no_quota.gist if share.tightest else None
        if share.pods != len(before):
            contender.promised = dict.fromkeys(line.pods.lowest(share.pods))
        changed: Iterable[TrackedPod] = {**line.newcomers, **before, **contender.promised}
        if not contender.is_told or gist != contender.gist:
            changed = line.pods
        for pod in changed:
            self._tell(pod, contender.no_node if pod in contender.promised else no_quota)
        line.newcomers.clear()
        contender.gist, contender.is_told = gist, True
        if not share.pods:
            self._timers.cancel(line)
        elif line not in self._timers:
            self._start_clock(line, contender)

    def _start_clock(self, line: Line, contender: _Contender) -> None:
        self._timers.after(YIELD_SECONDS, line, partial(self._yield, line, contender))

    def _yield(self, line: Line, contender: _Contender) -> None:
        contender.yielded = next(self._serial)
        self._start_clock(line, contender)
        if not self._spent.isdisjoint(line.application.accounts):
            self.go_stale()


def _turn(item: tuple[Line, _Contender]) -> tuple[Any, ...]:
    line, contender = item
    return contender.yielded, -line.priority, line.application.submitted, line.pods.first_key()
