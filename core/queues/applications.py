"""An application: the pods of one namespace that share an id, and so a queue and a user."""

from dataclasses import dataclass, field
from enum import StrEnum

from core.model.resources import Amounts
from core.model.users import User
from core.queues.accounts import APPLICATIONS, Account
from core.queues.tree import Queue


class State(StrEnum):
    ACCEPTED = "Accepted"  # None of its pods has had a node yet.
    RUNNING = "Running"
    COMPLETING = "Completing"  # It has no pods, but more may come.
    COMPLETED = "Completed"
    REJECTED = "Rejected"
    # After a gang's timeout. Only the scheduler's journal remembers one.
    RESUMING = "Resuming"
    FAILING = "Failing"
    FAILED = "Failed"


# The namespace and the id. Under a generated id, also the user and the queue.
Key = tuple[str, str] | tuple[str, str, User, str]


@dataclass(slots=True, eq=False)
class Application:
    key: Key
    user: User
    queue: Queue
    submitted: float
    # Every account that its pods are charged to, and those of them that are a user's or group's.
    accounts: tuple[Account, ...] = ()
    limits: tuple[Account, ...] = ()
    used: dict[str, int] = field(default_factory=dict)
    pending: dict[str, int] = field(default_factory=dict)
    pods: int = 0
    has_run: bool = False
    originator: str = ""  # The UID of its first pod.

    @property
    def state(self) -> State:
        if not self.pods:
            return State.COMPLETING
        return State.RUNNING if self.has_run else State.ACCEPTED

    @property
    def is_limited(self) -> bool:
        return any(account.caps for account in self.accounts)

    def demand(self, request: Amounts) -> Amounts:
        """What one more pod takes: an application counts as running while any pod has a node."""
        return request if self.used else {**request, APPLICATIONS: 1}
