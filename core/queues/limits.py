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
        accounts = tuple(
            self._accounts.get(title) or self._accounts.setdefault(title, Account(title, quota))
            for title, quota in _limits_on(queue, user)
        )
        for account in accounts:
            self._users[account] += 1
        return accounts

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
