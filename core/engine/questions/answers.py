"""What there is to say about one pod, in the words of `corral why` and the dashboard."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from core.engine.questions.exposure import Exposure
from core.engine.questions.inquiry import Inquiry
from core.engine.questions.misses import Miss
from core.model.pods import Pod
from core.model.quantity import format_amount
from core.model.resources import Amounts, describe
from core.model.tracked import TrackedPod
from core.model.users import user_of


class Standing(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"  # It has a node.
    GATED = "Gated"
    LEAVING = "Leaving"
    FOREIGN = "Foreign"  # It waits for another scheduler.
    ENDED = "Ended"


@dataclass(frozen=True, slots=True)
class Answer:
    pod: str
    standing: Standing
    message: str
    reason: str = ""
    application: str = ""
    queue: str = ""
    user: str = ""
    node: str = ""
    request: Amounts = field(default_factory=dict)
    ruled_out: dict[str, int] = field(default_factory=dict)
    nearest_misses: list[Miss] = field(default_factory=list)
    missing_members: dict[str, int] = field(default_factory=dict)
    preemption: Exposure | None = None
    # What its condition says, where that gives another reason.
    condition: str = ""
    # These take a pass over all pods, or trials.
    place: tuple[int, int] | None = None
    outlook: str = ""
    remedy: list[str] | None = None

    @property
    def is_waiting(self) -> bool:
        return self.standing is Standing.WAITING

    def facts(self) -> list[tuple[str, str]]:
        """Each is a label and a value. A label repeats for a list."""
        asked = {name: amount for name, amount in self.request.items() if name != "pods"}
        facts = [
            ("Application", self.application),
            ("Queue", self.queue),
            ("User", self.user),
            ("Node", self.node),
            ("Asks for", describe(asked)),
            *(("Ruled out", f"{count} {cause}") for cause, count in self.ruled_out.items()),
            *(("Nearest", self._miss(each)) for each in self.nearest_misses),
            *(("Missing", f"{n} of group {name}") for name, n in self.missing_members.items()),
            ("Condition", self.condition),
            ("In line", "{} of {} in its queue".format(*self.place) if self.place else ""),
            ("Outlook", self.outlook),
        ]
        if exposure := self.preemption:
            verdict = "Yes, " if exposure.is_preemptible else "No: "
            facts.append(("Preemptible", f"{verdict}{exposure.why}."))
        if self.remedy:
            steps = ", and ".join(self.remedy)
            facts.append(("To run it", f"{steps[0].upper()}{steps[1:]}. A trial confirms it."))
        elif self.remedy is not None:
            facts.append(("To run it", "No change of quotas, nodes or requests was found to help."))
        return [fact for fact in facts if fact[1]]

    @staticmethod
    def _miss(miss: Miss) -> str:
        free = (f"has {format_amount(name, n)} {name} free" for name, n in miss.free.items())
        causes = (cause.removeprefix("node(s) ").replace("were", "was") for cause in miss.causes)
        return f"{miss.node} {', '.join((*free, *causes))}"


def said_by(pod: Pod) -> Answer:
    """As much as the stored pod tells."""
    spec, said = pod.spec, pod.scheduled_condition
    standing, message, reason = Standing.WAITING, "No scheduler has tried it yet.", ""
    if pod.has_ended:
        standing, message = Standing.ENDED, f"It has ended, with the phase {pod.status.phase}."
    elif pod.metadata.deletion_timestamp:
        standing, message = Standing.LEAVING, "It is being deleted."
    elif spec.node_name:
        standing, message = Standing.RUNNING, f"It has node {spec.node_name}."
    elif spec.scheduling_gates:
        standing, message = (
            Standing.GATED,
            "It is not tried until its scheduling gates are removed.",
        )
    elif said and said.status == "False":
        message, reason = said.message, said.reason
    return Answer(pod.metadata.key, standing, message, reason, node=spec.node_name)


def answer_about(inquiry: Inquiry, pod: TrackedPod, as_stored: Pod | None = None) -> Answer:
    """It takes about as long as trying the pod once, and changes nothing."""
    stored = said_by(as_stored or pod.pod)
    application = inquiry.books.ledger.application_of.get(pod)
    user = application.user if application else user_of(pod.pod.metadata)
    answer = replace(stored, application=pod.application, queue=pod.queue, request=pod.request)
    answer = replace(answer, user=user.name if pod.application else "")
    if stored.standing is Standing.RUNNING:
        return replace(answer, preemption=inquiry.exposure(pod))
    if not stored.is_waiting:
        return answer
    condition = f"{stored.reason}: {stored.message}" if stored.reason else ""
    if not inquiry.membership.is_ours(pod):
        name = pod.pod.spec.scheduler_name or "default-scheduler"
        message = f"It waits for the scheduler {name}, and not for Corral."
        return replace(answer, standing=Standing.FOREIGN, message=message, condition=condition)
    if pod.is_leaving:
        return replace(answer, standing=Standing.LEAVING, reason="", message="Corral is ending it.")
    if not pod.queue and not pod.refusal:
        return replace(answer, reason="", message="Its namespace has not been seen yet.")
    obstacle = inquiry.obstacle(pod)
    if isinstance(obstacle, str):
        message = f"It fits node {obstacle}, and is within its quotas."
        return replace(answer, reason="", message=message, condition=condition)
    refusal = obstacle.refusal
    return replace(
        answer,
        reason=refusal.reason.value,
        message=refusal.message,
        ruled_out=dict(refusal.counts),
        nearest_misses=obstacle.misses,
        missing_members=dict(obstacle.missing),
        condition="" if stored.reason == refusal.reason else condition,
    )
