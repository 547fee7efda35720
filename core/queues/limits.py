"""User and group limits. Each covers a queue's whole subtree, for one name at a time."""

from collections import Counter
from collections.abc import Iterator

from core.config.partition import EVERYONE, Quota
from core.model.users import User
from core.queues.accounts import Account
from core.queues.tree import Queue


class Limits:
    """An account exists only while some application is charged to it."""

    def __init__(self) -> None:
        self._accounts: dict[str, Account] = {}
        self._users: Counter[Account] = Counter()

    def open(self, queue: Queue, user: User) -> tuple[Account, ...]:
        """An account that is open already keeps its usage, and takes its quota afresh."""
        accounts = []
        for title, quota in _limits_on(queue, user):
            if account := self._accounts.get(title):
                account.set_quota(quota)
            else:
                account = self._accounts[title] = Account(title, quota)
            self._users[account] += 1
            accounts.append(account)
        return tuple(accounts)

    def close(self, accounts: tuple[Account, ...]) -> None:
        for account in accounts:
            self._users[account] -= 1
            if not self._users[account]:
                del self._users[account], self._accounts[account.title]


def _limits_on(leaf: Queue, user: User) -> Iterator[tuple[str, Quota]]:
    group = _charged_group(leaf, user)
    for queue in leaf.lineage:
        users, groups = queue.config.user_limits, queue.config.group_limits
        if users and (quota := users.get(user.name) or users.get(EVERYONE)):
            yield f"User {user.name!r} in queue {queue.path}", quota
        if group in groups:
            yield f"Group {group!r} in queue {queue.path}", groups[group]


def _charged_group(leaf: Queue, user: User) -> str:
    """Going up, the first group with a limit that the user is in. `*` comes last on a level."""
    for queue in leaf.lineage:
        for name in queue.config.group_limits:
            if name == EVERYONE or name in user.member_of:
                return name
    return ""
