"""How much of the scheduler's time each namespace's device claims may take.

Costs are in the units of `vetting`. Work is paid for once it is done, and what it found is kept, so
a pod that has to wait goes on from there. A namespace that has spent its allowance is refused more
such work until all of it is back, so that its new pods cannot starve those that wait.
"""

from core.model.errors import InvalidInput
from core.model.reasons import Reason, Refusal
from core.placement.cluster import Cluster, Index

# About a second's work, and a tenth of the clock.
ALLOWANCE = 2**25
REFILL_SECONDS = 10
# About a millisecond. Any pod may take that long, so a piece of work this small is free.
_SMALL = 2**15


class Spent(InvalidInput):
    """Unlike other faults in a claim it passes, so it must not be remembered."""


class Allowances(Index):
    """With a namespace, the class is also a topic: the news that its allowance is back."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # Serves as an ordered set.
        self.spent: dict[str, None] = {}
        self._debts: dict[str, float] = {}
        self._now = 0.0

    @property
    def next_due(self) -> float | None:
        least = min((self._debts[namespace] for namespace in self.spent), default=None)
        return least and self._now + least / ALLOWANCE * REFILL_SECONDS

    def require(self, namespace: str) -> None:
        if namespace in self.spent:
            raise Spent

    def charge(self, namespace: str, cost: int) -> None:
        """With no namespace it is work for a device class, which only an administrator writes."""
        if namespace and cost > _SMALL:
            debt = self._debts[namespace] = self._debts.get(namespace, 0) + cost - _SMALL
            if debt >= ALLOWANCE:
                self.spent[namespace] = None

    def refill(self, now: float) -> list[str]:
        """Gives the namespaces that may go on again."""
        seconds, self._now = max(now - self._now, 0), now
        if not self._debts:
            return []
        paid = seconds / REFILL_SECONDS * ALLOWANCE
        self._debts = {k: debt - paid for k, debt in self._debts.items() if debt - paid > _SMALL}
        back = [namespace for namespace in self.spent if namespace not in self._debts]
        for namespace in back:
            del self.spent[namespace]
            self.cluster.news.append((Allowances, namespace))
        return back


def told_to_wait(namespace: str) -> Refusal:
    message = (
        "The device claims of this namespace have used up its share of the scheduler's time, with "
        "selectors or combinations of requests that are costly to evaluate. It will be tried again."
    )
    return Refusal(Reason.WAITING_FOR_TURN, message, topics=frozenset(((Allowances, namespace),)))
