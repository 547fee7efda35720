"""Usage against a quota: a queue's, or one user's or group's within a queue."""

from core.config.partition import Quota
from core.model.quantity import format_amount
from core.model.reasons import Reason, Refusal
from core.model.resources import Amounts

# Stands among resources for the count of running applications. No resource has such a name.
APPLICATIONS = "/applications"


class Account:
    """It is also a topic: the news that it has more left. `(account, +1)` says it has less,
    and `(account, -1)` that a pod that was leaving has gone.
    """

    __slots__ = ("caps", "leaving", "promised", "title", "used")

    def __init__(self, title: str, quota: Quota) -> None:
        self.title = title
        self.used: dict[str, int] = {}
        # The part of a queue's usage that is on its way out, and what is kept for pods to come.
        self.leaving: dict[str, int] = {}
        self.promised: dict[str, int] = {}
        self.set_quota(quota)

    def set_quota(self, quota: Quota) -> None:
        self.caps = dict(quota.max)
        if quota.max_applications:
            self.caps[APPLICATIONS] = quota.max_applications

    def staying(self, name: str) -> int:
        return self.used.get(name, 0) - self.leaving.get(name, 0)

    def expected(self, name: str) -> int:
        """The usage once every eviction under way has had its effect."""
        return self.staying(name) + self.promised.get(name, 0)

    def rest(self) -> dict[str, int]:
        used, promised = self.used, self.promised
        return {
            name: n - used.get(name, 0) - promised.get(name, 0) for name, n in self.caps.items()
        }

    def short_of(self, demand: Amounts, kept: Amounts | None = None) -> str:
        """A resource that the demand would take over its cap, or an empty string.

        `kept` is the part of what is promised that the asker must leave. By default that is all.
        """
        kept = self.promised if kept is None else kept
        for name, cap in self.caps.items():
            if name in demand and self.used.get(name, 0) + kept.get(name, 0) + demand[name] > cap:
                return name
        return ""

    def gist(self, name: str) -> tuple[str, str, int]:
        return self.title, name, self.caps[name]

    def refusal(self, name: str, asked: int, promised: int = 0, asker: str = "this pod") -> Refusal:
        """`promised` is what pods ahead of this one will use once they get nodes."""
        used, cap, asks, ahead = (
            format_amount(name, amount)
            for amount in (self.used.get(name, 0), self.caps[name], asked, promised)
        )
        if name == APPLICATIONS:
            message = f"{self.title} runs {used} of at most {cap} applications"
            ending = f", and {ahead} more wait for nodes" if promised else ""
        else:
            message = f"{self.title} uses {used} of at most {cap} {name}"
            ending = f", pods that wait for nodes need {ahead} more" if promised else ""
            ending += f", and {asker} asks for {asks}"
        return Refusal(Reason.QUOTA_EXCEEDED, f"{message}{ending}.", gist=self.gist(name))


def resources_in(used: Amounts) -> dict[str, int]:
    return {name: amount for name, amount in used.items() if name != APPLICATIONS}
