"""One application over time: its pods, its states and the most that it used."""

from dataclasses import dataclass, field

from core.engine.reports import ApplicationReport, report_application
from core.model.resources import Amounts
from core.model.tracked import TrackedPod
from core.model.users import User
from core.queues.applications import Application, State


@dataclass(slots=True)
class Placeholders:
    """Those that one task group has had."""

    request: Amounts
    count: int = 0
    replaced: int = 0
    timed_out: int = 0


@dataclass(slots=True, eq=False)
class Story:
    namespace: str
    name: str
    user: User
    submitted: float
    # None if no queue admits it.
    application: Application | None
    # Each with the node that the API server shows it on, if any.
    pods: dict[TrackedPod, str] = field(default_factory=dict)
    bound: int = 0
    # With Unix times. One that lives for ever keeps its first and its latest.
    states: list[tuple[float, State]] = field(default_factory=list)
    peak: dict[str, int] = field(default_factory=dict)
    started: float = 0
    finished: float = 0
    placeholders: dict[str, Placeholders] = field(default_factory=dict)
    # The pods that are yet to go after a gang's timeout, and whether nothing came after a hard one.
    doomed: set[TrackedPod] = field(default_factory=set)
    has_failed: bool = False

    @property
    def state(self) -> State:
        return self.states[-1][1]

    @property
    def next_state(self) -> State:
        if self.application is None:
            return State.REJECTED
        if self.has_failed and (self.doomed or not self.pods):
            return State.FAILING
        return State.RESUMING if self.doomed else self.application.state

    @property
    def queue(self) -> str:
        return self.application.queue.path if self.application else ""

    @property
    def report(self) -> ApplicationReport:
        if self.application:
            return report_application(self.application, self.state)
        message = next((pod.refusal.message for pod in self.pods if pod.refusal), "")
        return ApplicationReport(
            self.namespace, self.name, self.user, "", self.state, message=message
        )
