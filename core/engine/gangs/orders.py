"""Creating a gang's placeholders: a few at a time, and none for a while after a refusal.

A gang is charged only at its start. Until its placeholders are all there, its demand is *booked*,
so that gangs which the same rest of a quota cannot all cover do not all make theirs.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from core.engine.gangs.declared import queue_wanted
from core.engine.gangs.gang import Gang
from core.engine.gangs.timeouts import report
from core.engine.removals import Removals
from core.engine.timers import backoff_seconds
from core.engine.workbench import Workbench
from core.model import keys
from core.model.actions import Create
from core.model.placeholders import Pause, placeholder, placeholder_name
from core.model.resources import Amounts, add_to
from core.model.tracked import Party, TrackedPod
from core.model.users import format_user
from core.queues.accounts import Account

# So many may be on their way at once, so that a large gang keeps no Binding waiting.
_WINDOW = 96
# One that has not come back through the watch by then was lost. A late one is surplus, and goes.
_LOST_SECONDS = 60
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 120


@dataclass(slots=True)
class _Order:
    booked: dict[Account, Amounts]
    # The group of each placeholder that has been asked for and not yet seen, by its key.
    awaited: dict[str, str] = field(default_factory=dict)
    failure: str = ""
    failures: int = 0
    is_paused: bool = False


class Orders:
    """It is also a topic: the news that less is booked."""

    def __init__(self, bench: Workbench, removals: Removals, touch: Callable[[Gang], None]) -> None:
        self._bench = bench
        self._removals = removals
        self._touch = touch
        self._orders: dict[Gang, _Order] = {}
        self._gang_awaiting: dict[str, Gang] = {}
        self._booked: dict[Account, dict[str, int]] = {}
        self._serial = count()

    def __contains__(self, gang: Gang) -> bool:
        return gang in self._orders

    def failure(self, gang: Gang) -> str:
        return self._orders[gang].failure if gang in self._orders else ""

    def crowd_out(self, party: Party) -> bool:
        """Whether what is booked leaves too little of some quota for these starters."""
        return any(
            account.short_of({name: n + booked.get(name, 0) for name, n in demand.items()})
            for account, demand in self._demands(party).items()
            if (booked := self._booked.get(account))
        )

    def begin(self, gang: Gang, missing: Counter[str], party: Party) -> None:
        order = self._orders[gang] = _Order(self._demands(party))
        for account, demand in order.booked.items():
            add_to(self._booked.setdefault(account, {}), demand)
        note = f"Creating {missing.total()} placeholder(s) for gang {gang.name}."
        report(self._bench, gang, "CreatingPlaceholders", note)
        self.top_up(gang, missing)

    def top_up(self, gang: Gang, missing: Counter[str]) -> None:
        if (order := self._orders.get(gang)) is None:
            return
        if order.is_paused:
            # Half a set would use up the ResourceQuota that another gang needs for a whole one.
            for spare in [spare for spare in gang.spares() if not spare.node]:
                self._removals.delete(spare)
            return
        wanted = (missing - Counter(order.awaited.values())).elements()
        for _, group in zip(range(_WINDOW - len(order.awaited)), wanted, strict=False):
            self._create(gang, order, group)

    def arrived(self, gang: Gang, pod: TrackedPod) -> None:
        if self._gang_awaiting.get(key := pod.pod.metadata.key) is gang:
            del self._gang_awaiting[key], self._orders[gang].awaited[key]

    def rejected(self, key: str, cause: str) -> None:
        if (gang := self._gang_awaiting.get(key)) is None:
            return
        order = self._orders[gang]
        self._give_up(order)
        seconds = backoff_seconds(order.failures, _LONGEST_RETRY_SECONDS, _FIRST_RETRY_SECONDS)
        order.failure, order.failures, order.is_paused = cause, order.failures + 1, True
        self._bench.timers.after(seconds, (self, gang), partial(self._resume, gang))
        report(self._bench, gang, "PlaceholderCreateFailed", cause, warning=True)
        self._bench.books.cluster.news.append(gang)
        self._touch(gang)

    def stop(self, gang: Gang) -> None:
        if order := self._orders.pop(gang, None):
            self._give_up(order)
            self._bench.timers.cancel((self, gang))

    def _resume(self, gang: Gang) -> None:
        self._orders[gang].is_paused = False
        self._give_up(self._orders[gang])
        self._touch(gang)

    def _give_up(self, order: _Order) -> None:
        for key in order.awaited:
            del self._gang_awaiting[key]
        order.awaited.clear()
        while order.booked:
            account, demand = order.booked.popitem()
            add_to(self._booked[account], demand, -1)
            if not self._booked[account]:
                del self._booked[account]
            self._bench.books.cluster.news.append(self)

    def _demands(self, party: Party) -> dict[Account, Amounts]:
        application = self._bench.books.ledger.application_of[party.members[-1]]
        demand = application.demand(party.demand)
        return {account: demand for account in application.accounts if account.caps}

    def _create(self, gang: Gang, order: _Order, group: str) -> None:
        originator, settings = gang.originator, self._bench.settings
        assert gang.spec
        assert originator
        meta = originator.pod.metadata
        salt = f"{meta.uid} {self._bench.timers.now} {next(self._serial)}"
        name = placeholder_name(gang.name, group, salt)
        marks = {
            keys.APP_ID: originator.application,
            keys.QUEUE: queue_wanted(self._bench.books.cluster, meta),
            keys.USER_INFO: format_user(self._bench.books.ledger.application_of[originator].user),
            keys.GANG_OF: gang.key[1],
        }
        pause = Pause(
            settings.placeholder_image,
            settings.placeholder_user,
            settings.placeholder_group,
            settings.placeholder_fs_group,
        )
        pod = placeholder(name, gang.spec.groups[group], originator.pod, pause, marks)
        self._bench.actions.append(action := Create(pod))
        order.awaited[action.key], self._gang_awaiting[action.key] = group, gang
        self._bench.timers.after(_LOST_SECONDS, (self, gang), partial(self._resume, gang))
