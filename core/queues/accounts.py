"""Usage against a quota: a queue's, or one user's or group's within a queue."""

from collections.abc import Hashable

from core.config.partition import Quota
from core.model.quantity import format_amount
from core.model.reasons import Reason, Refusal
from core.model.resources import Amounts

# Stands among resources for the count of running applications. No resource has such a name.
APPLICATIONS = "/applications"


class Account:
    """It is also a topic: the news that it has more left. `(account, +1)` says it has less."""

    __slots__ = ("caps", "title", "used")

    def __init__(self, title: str, quota: Quota) -> None:
        self.title = title
        self.used: dict[str, int] = {}
        self.set_quota(quota)

    def set_quota(self, quota: Quota) -> None:
        self.caps = dict(quota.max)
        if quota.max_applications:
            self.caps[APPLICATIONS] = quota.max_applications

    def rest(self) -> dict[str, int]:
        return {name: cap - self.used.get(name, 0) for name, cap in self.caps.items()}

    def short_of(self, demand: Amounts) -> str:
        """A resource that the demand would take over its cap, or an empty string."""
        for name, cap in self.caps.items():
            if name in demand and self.used.get(name, 0) + demand[name] > cap:
                return name
        return ""

    def gist(self, name: str) -> Hashable:
        """The part of a refusal that stays while usage moves."""
        return self.title, name, self.caps[name]

    def refusal(self, name: str, asked: int, promised: int = 0) -> Refusal:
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
            ending += f", and this pod asks for {asks}"
        return Refusal(Reason.QUOTA_EXCEEDED, f"{message}{ending}.", gist=self.gist(name))


def resources_in(used: Amounts) -> dict[str, int]:
    return {name: amount for name, amount in used.items() if name != APPLICATIONS}
