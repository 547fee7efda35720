"""The answer to `corral why`."""

from dataclasses import replace

from core.engine.questions.answers import Answer, Standing, answer_about
from core.model.actions import Action, Delete
from core.model.nodes import Node
from core.model.pods import Pod
from core.simulate.remedies import find_remedy
from core.simulate.snapshot import Snapshot
from core.simulate.stand_in import MOMENT_SECONDS, StandIn
from core.simulate.subjects import node_fault


def why(snapshot: Snapshot, cluster: StandIn, pod: Pod) -> Answer:
    """`cluster` is a fresh stand-in for the snapshot. It is used up."""
    inquiry = cluster.engine.inquiry()
    tracked = inquiry.pods[pod.metadata.uid]
    answer = answer_about(inquiry, tracked)
    if answer.standing is Standing.RUNNING and (fault := node_fault(pod, cluster.all(Node))):
        cost = " It counts against its quotas until Kubernetes deletes it." if answer.queue else ""
        return replace(answer, outlook=f"Its node is {fault}.{cost}", preemption=None)
    if not answer.is_waiting:
        return answer
    victims: list[str] = []

    def note(action: Action) -> None:
        if isinstance(action, Delete) and action.disruption and tracked.has_claim:
            victims.append(action.pod.metadata.key)

    def is_over() -> bool:
        return bool(tracked.node) or pod.metadata.uid not in inquiry.pods

    # Pods that go ahead of it may take what looks free, and a gang may have yet to gather.
    cluster.onlooker = note
    answer = replace(answer, place=inquiry.place_in_line(tracked))
    cluster.run(MOMENT_SECONDS, until=is_over)
    if not is_over():
        answer = answer_about(cluster.engine.inquiry(), tracked, as_stored=pod)
        answer = replace(answer, place=inquiry.place_in_line(tracked))
        cluster.run(cluster.horizon_seconds, until=is_over)
    if is_over():
        seconds = round(cluster.now - snapshot.taken)
        when = f"in about {seconds} s" if seconds else "as soon as the scheduler tries it"
        how = ", by preempting other pods" if victims else ""
        outlook = (
            f"It gets node {tracked.node} {when}{how}." if tracked.node else f"It fails {when}."
        )
        return replace(answer, outlook=outlook)
    remedy = find_remedy(snapshot, cluster, pod)
    return replace(answer, remedy=remedy.steps() if remedy else [])
