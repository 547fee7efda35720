"""Which application each of our pods is in, and what each application and account has used."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from core.config.partition import DEFAULT_PARTITION, Partition
from core.model.reasons import Refusal
from core.model.resources import Amounts, add_to
from core.model.tracked import TrackedPod
from core.model.users import User
from core.queues.accounts import APPLICATIONS, Account
from core.queues.applications import Application, Key
from core.queues.limits import Limits
from core.queues.order import Order
from core.queues.tree import Queue, QueueTree


class Ledger:
    def __init__(self, capacity: Amounts, news: list[Hashable]) -> None:
        self.tree = QueueTree()
        self.order = Order(self.tree.root, capacity)
        self.partition = DEFAULT_PARTITION
        self.applications: dict[Key, Application] = {}
        self.application_of: dict[TrackedPod, Application] = {}
        self._limits = Limits()
        self._promises: dict[TrackedPod, tuple[Application, tuple[Account, ...], Amounts]] = {}
        # How many promises each application has, and where a slot is kept for one yet to run.
        self._promised_to: Counter[Application] = Counter()
        self._slots: dict[Application, tuple[Account, ...]] = {}
        self._news = news
        self.configure(self.partition)

    def configure(self, partition: Partition) -> None:
        """Every application keeps its queue, and every running pod stays charged."""
        before = {queue: _limited_in(queue) for queue in self.tree}
        self.partition = partition
        self.tree.configure(partition.queues)
        if changed := {queue for queue, names in before.items() if names != _limited_in(queue)}:
            for application in self.applications.values():
                if not changed.isdisjoint(application.queue.lineage):
                    self._reopen_accounts(application)
        self._limits.renew_quotas()

    def revise(self) -> bool:
        """Bring the order up to date with new terms. Says whether there were any."""
        revised, self.tree.revised = self.tree.revised, {}
        if revised:
            self.order.touch_revised(revised)
        return bool(revised)

    def open(self, key: Key, user: User, queue: Queue, submitted: float) -> Application:
        application = self.applications[key] = Application(key, user, queue, submitted)
        self._open_accounts(application)
        for each in queue.lineage:
            each.applications += 1
        return application

    def close(self, application: Application) -> None:
        del self.applications[application.key]
        self._limits.close(application.limits)
        for each in application.queue.lineage:
            each.applications -= 1
        self.tree.prune(application.queue)

    def count(self, pod: TrackedPod, sign: int) -> None:
        """Charge a pod (+1) or release it (-1). Another scheduler's is in no queue."""
        application = self.application_of.get(pod)
        if application is None:
            return
        was_running = bool(application.used)
        add_to(application.used, pod.request, sign)
        starts_or_ends = was_running != bool(application.used)
        change = {**pod.request, APPLICATIONS: 1} if starts_or_ends else pod.request
        for account in application.accounts:
            add_to(account.used, change, sign)
            if account.caps:
                self._news.append(account if sign < 0 else (account, +1))
        for queue in application.queue.lineage if pod.is_leaving else ():
            add_to(queue.account.leaving, pod.request, sign)
            self._news.append((queue.account, -1))
        if starts_or_ends and sign > 0:
            self._news.append(application)
        if starts_or_ends and application in self._promised_to:
            self._keep_slot(application)
        self.order.touch(application)

    def promise(self, pod: TrackedPod, *, wanted: bool) -> None:
        """Keep quota for a pod that has a claim on room, or stop."""
        if (promise := self._promises.pop(pod, None)) is not None:
            self._count_promise(*promise, -1)
        if wanted and (application := self.application_of.get(pod)):
            promise = self._promises[pod] = application, application.accounts, pod.request
            self._count_promise(*promise, +1)

    def has_slot(self, application: Application) -> bool:
        """Whether it already counts among the running applications, or is promised to."""
        return bool(application.used) or application in self._slots

    def over_quota(
        self, pod: TrackedPod, request: Amounts | None = None, asker: str = "this pod"
    ) -> Refusal | None:
        """`request` replaces the pod's own where it speaks for a gang."""
        if (application := self.application_of.get(pod)) is None:
            return None
        demand = application.demand(request or pod.request)
        for account in application.accounts:
            if account.caps and account.short_of(demand):
                kept = self._kept_from(pod, account, demand) if pod.has_claim else account.promised
                if name := account.short_of(demand, kept):
                    refusal = account.refusal(name, demand[name], kept.get(name, 0), asker)
                    # Once another of its pods runs, the application needs no further slot.
                    return replace(refusal, topics=frozenset((account, application)))
        return None

    def _kept_from(self, pod: TrackedPod, account: Account, demand: Amounts) -> Amounts:
        """What was promised before the pod's own claim, or enough of that to keep the pod out.

        Had it to leave later promises too, claims could wait for each other.
        """
        assert pod.awaits
        kept: dict[str, int] = {}
        for other, (_, accounts, request) in self._promises.items() if pod.awaits.serial else ():
            if account.short_of(demand, kept):
                break
            if other.awaits and other.awaits.serial < pod.awaits.serial and account in accounts:
                add_to(kept, request)
        return kept

    def _count_promise(
        self, application: Application, accounts: tuple[Account, ...], request: Amounts, sign: int
    ) -> None:
        self._keep(accounts, request, sign)
        self._promised_to[application] += sign
        if not self._promised_to[application]:
            del self._promised_to[application]
        self._keep_slot(application)

    def _keep_slot(self, application: Application) -> None:
        wanted = application in self._promised_to and not application.used
        if wanted and application not in self._slots:
            self._slots[application] = application.accounts
            self._keep(application.accounts, {APPLICATIONS: 1}, +1)
        elif not wanted and application in self._slots:
            self._keep(self._slots.pop(application), {APPLICATIONS: 1}, -1)

    def _keep(self, accounts: tuple[Account, ...], request: Amounts, sign: int) -> None:
        for account in accounts:
            add_to(account.promised, request, sign)
            if account.caps:
                self._news.append(account if sign < 0 else (account, +1))

    def _open_accounts(self, application: Application) -> None:
        application.limits = self._limits.open(application.queue, application.user)
        queues = (queue.account for queue in application.queue.lineage)
        application.accounts = (*queues, *application.limits)

    def _reopen_accounts(self, application: Application) -> None:
        before = application.limits
        self._open_accounts(application)
        self._limits.close(before)
        if application.used and application.limits != before:
            used = application.used | {APPLICATIONS: 1}
            for accounts, sign in ((before, -1), (application.limits, +1)):
                for account in accounts:
                    add_to(account.used, used, sign)
            self._news += before


def _limited_in(queue: Queue) -> tuple[set[str], list[str]]:
    """The order of groups decides which is charged."""
    return set(queue.config.user_limits), list(queue.config.group_limits)
