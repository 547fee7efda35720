"""Why one pod waits, as the dashboard shows it: the part of `corral why` that needs no trial."""

from core.engine.engine import Engine
from core.engine.questions.answers import answer_about, said_by
from core.model.tracked import TrackedPod
from core.server.views.allocations import message_of
from core.server.views.spelling import Json


def explanation(pod: TrackedPod, engine: Engine | None) -> Json:
    """A message, then facts as pairs of a label and a value. A standby asks no engine."""
    answer = answer_about(engine.inquiry(), pod) if engine else said_by(pod.pod)
    facts = [("Pod", answer.pod), *answer.facts()]
    if answer.is_waiting:
        meta = pod.pod.metadata
        facts.append(("What would help", f"corral why -n {meta.namespace} {meta.name}"))
    # Such as a write that failed, or a volume that is being provisioned.
    is_held_up = answer.is_waiting and not answer.reason and pod.refusal
    return {"message": message_of(pod) if is_held_up else answer.message, "facts": facts}
