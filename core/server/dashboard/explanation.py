"""Why one pod waits, as the dashboard shows it."""

from core.engine.engine import Engine
from core.model.resources import describe
from core.model.tracked import TrackedPod
from core.server.allocations import message_of, reason_of
from core.server.spelling import Json


def explanation(engine: Engine, pod: TrackedPod, *, is_leader: bool) -> Json:
    """A message, then facts as pairs of a label and a value."""
    request = {name: n for name, n in pod.request.items() if name != "pods"}
    facts = [("Pod", pod.pod.metadata.key), ("Asks for", describe(request) or "nothing")]
    # A standby knows nothing of the room that the leader holds.
    answer = engine.explain(pod.pod.metadata.uid) if is_leader else ""
    if not isinstance(answer, str):
        facts += [(f"{n} of the nodes", cause) for cause, n in answer.counts]
        return {"message": answer.message, "facts": facts}
    if pod.pod.spec.node_name:
        message = f"It has the node {pod.node} now."
    elif reason_of(pod):
        message = message_of(pod)
    elif answer:
        message = f"It fits {answer}, and waits only for its turn."
    else:
        message = "The leader has not tried it yet."
    return {"message": message, "facts": facts}
