"""User and group limits. Each covers a queue's whole subtree, for one name at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from core.config.partition import EVERYONE, Quota
from core.model.users import User
from core.queues.accounts import Account
from core.queues.tree import Queue


class _Holder(NamedTuple):
    queue: Queue
    kind: Literal["User", "Group"]
    name: str

    @property
    def quota(self) -> Quota:
        config = self.queue.config
        limits = config.user_limits if self.kind == "User" else config.group_limits
        return limits.get(self.name) or limits[EVERYONE]


class Limits:
    """An account exists only while some application is charged to it."""

    def __init__(self) -> None:
        self._accounts: dict[_Holder, Account] = {}
        self._holders: dict[Account, _Holder] = {}
        self._applications: Counter[Account] = Counter()

    def open(self, queue: Queue, user: User) -> tuple[Account, ...]:
        accounts = []
        for holder in holders(queue, user):
            if (account := self._accounts.get(holder)) is None:
                title = f"{holder.kind} {holder.name!r} in queue {holder.queue.path}"
                account = self._accounts[holder] = Account(title, holder.quota)
                self._holders[account] = holder
            self._applications[account] += 1
            accounts.append(account)
        return tuple(accounts)

    def close(self, accounts: tuple[Account, ...]) -> None:
        for account in accounts:
            self._applications[account] -= 1
            if not self._applications[account]:
                del self._applications[account], self._accounts[self._holders.pop(account)]

    def renew_quotas(self) -> None:
        """Call it once every application has the accounts that the new file gives it."""
        for holder, account in self._accounts.items():
            account.set_quota(holder.quota)


def holders(leaf: Queue, user: User) -> Iterator[_Holder]:
    group = charged_group(leaf, user)
    for queue in leaf.lineage:
        if user.name in queue.config.user_limits or EVERYONE in queue.config.user_limits:
            yield _Holder(queue, "User", user.name)
        if group in queue.config.group_limits:
            yield _Holder(queue, "Group", group)


def charged_group(leaf: Queue, user: User) -> str:
    """Going up, the first group with a limit that the user is in. `*` comes last on a level."""
    for queue in leaf.lineage:
        for name in queue.config.group_limits:
            if name == EVERYONE or name in user.member_of:
                return name
    return ""
