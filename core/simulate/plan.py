"""What a change would do: the engine is run with it and without it, and the two ends compared."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from core.engine.preemption.victims import Budgets, can_ever_go
from core.model.actions import Action, Delete
from core.model.applications import is_generated
from core.model.errors import InvalidInput
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.model.users import User
from core.simulate.changes import add_nodes, drain
from core.simulate.proposal import Proposal, submit
from core.simulate.snapshot import Snapshot
from core.simulate.stand_in import StandIn
from core.simulate.subjects import owners_of


class Effect(StrEnum):
    STOP = "stop"
    REFUSE = "refuse"
    WAIT = "wait"
    RESTART = "restart"  # On another node, as its controller's new pod.
    MOVE = "move"
    START = "start"
    STAY = "stay"  # Without the change it would be preempted.


@dataclass(frozen=True, slots=True)
class Change:
    proposal: Proposal = field(default_factory=Proposal)
    user: User | None = None  # Who submits the workloads.
    new_nodes: int = 0
    like: str = ""
    drained: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Outcome:
    namespace: str
    application: str
    effect: Effect
    queue: str
    # Such as `job/train`, where the application's id is generated and so covers a whole namespace.
    workload: str
    detail: str
    reason: Reason | None = None  # Of the first pod that waits.
    # By name, each with the node that it ends up on, if any.
    pods: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plan:
    seconds: float
    outcomes: list[Outcome]
    notes: list[str]


class _Known(NamedTuple):
    """A pod as it was at first. The engine forgets its application once it has gone."""

    namespace: str
    name: str
    application: str
    queue: str
    node: str
    workload: str = ""


class _Run:
    def __init__(self, snapshot: Snapshot) -> None:
        self.cluster = StandIn(snapshot)
        self.pods = self.cluster.engine.inquiry().pods
        self.endings: dict[str, str] = {}
        self.cluster.onlooker = self._note

    def _note(self, action: Action) -> None:
        if isinstance(action, Delete):
            self.endings[action.pod.metadata.uid] = action.disruption


class _Outcomes:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str, Effect, str, str], Outcome] = {}

    def add(self, pod: _Known, effect: Effect, queue: str, detail: str = "") -> Outcome:
        key = (pod.namespace, pod.application, effect, queue, pod.workload)
        return self.found.get(key) or self.found.setdefault(key, Outcome(*key, detail))


def plan(snapshot: Snapshot, change: Change) -> Plan:
    before, after, outcomes = _Run(snapshot), _Run(snapshot), _Outcomes()
    known = {uid: _known(pod) for uid, pod in after.pods.items() if _counts(pod)}
    before.cluster.warm_up()
    after.cluster.warm_up()
    change.proposal.configure(after.cluster)
    notes = [*change.proposal.notes, *_budgets_broken(after.cluster, change.drained)]
    if change.new_nodes:
        add_nodes(after.cluster, change.like, change.new_nodes)
    heirs = drain(after.cluster, change.drained)
    new = _submit_all(after, change, outcomes, notes)
    if change.proposal.objects or change.proposal.queue_file is not None:
        _compare_rules(before, after, known, outcomes)

    seconds = max(before.cluster.horizon_seconds, after.cluster.horizon_seconds)
    before.cluster.run(seconds)
    after.cluster.run(seconds)
    for uid, pod in (known | new).items():
        old = before.pods.get(uid) if uid in known else None
        now = after.pods.get(heirs.get(uid, uid))
        effect: Effect | None
        if uid in heirs and (old or now):
            effect, detail = _after_a_drain(pod, now)
        elif now is None:
            effect = Effect.STOP if old or uid in new else None
            detail = after.endings.get(uid) or "It times out while it waits."
        else:
            effect, detail = _effect(pod, old, now)
        if effect:
            queue = now.queue if now else pod.queue
            outcome = outcomes.add(pod, effect, queue, detail)
            outcome.pods[pod.name] = now.node if now else ""
            if now and not now.node:
                outcome.reason = outcome.reason or _reason(now)
    order = list(Effect)
    found = sorted(outcomes.found.values(), key=lambda o: (order.index(o.effect), o.namespace))
    return Plan(seconds, found, notes)


def _counts(pod: TrackedPod) -> bool:
    return not pod.is_leaving and not is_placeholder(pod.pod.metadata)


def _known(pod: TrackedPod) -> _Known:
    meta = pod.pod.metadata
    name = pod.application or (meta.controller or meta).name
    owners = map("/".join, owners_of(meta, {}) if pod.application and is_generated(meta) else ())
    return _Known(meta.namespace, meta.name, name, pod.queue, pod.node, ["", *owners][-1])


def _effect(pod: _Known, old: TrackedPod | None, now: TrackedPod) -> tuple[Effect | None, str]:
    if now.node:
        if old and old.node:
            return None, ""
        return Effect.STAY if pod.node else Effect.START, ""
    if old and not old.node and _reason(old) is _reason(now):
        return None, ""
    return _waiting(now)


def _reason(pod: TrackedPod) -> Reason | None:
    return pod.refusal.reason if pod.refusal else None


def _waiting(pod: TrackedPod) -> tuple[Effect, str]:
    effect = Effect.REFUSE if _reason(pod) is Reason.QUEUE_REJECTED else Effect.WAIT
    if pod.refusal:
        return effect, pod.refusal.message
    return effect, "It has a scheduling gate." if pod.application else "Corral does not place it."


def _after_a_drain(pod: _Known, heir: TrackedPod | None) -> tuple[Effect, str]:
    if heir is None:
        rest = "no controller replaces it" if pod.queue else "Corral does not place it"
        return Effect.STOP, f"Its node is drained, and {rest}."
    if heir.node:
        return Effect.RESTART, ""
    return Effect.STOP, f"Its node is drained, and its replacement waits. {_waiting(heir)[1]}"


def _submit_all(
    run: _Run, change: Change, outcomes: _Outcomes, notes: list[str]
) -> dict[str, _Known]:
    new: dict[str, _Known] = {}
    for workload in change.proposal.workloads:
        title = f"{workload.kind} {workload.name}"
        try:
            uids = [pod.metadata.uid for pod in submit(run.cluster, workload, change.user)]
        except InvalidInput as error:
            whole = _Known(workload.namespace, "", workload.name, "", "")
            refused = outcomes.add(whole, Effect.REFUSE, "", f"At admission: {error}.")
            refused.pods |= {pod.metadata.name: "" for pod in workload.pods}
            continue
        membership = run.cluster.engine.inquiry().membership
        if not uids:
            notes.append(f"{title} is suspended, or has no pods")
        elif not membership.is_ours(run.pods[uids[0]]):
            notes.append(
                f"{title} goes to another scheduler: namespace {workload.namespace} is not opted "
                "in, and its pods do not name Corral"
            )
        else:
            new |= {uid: _known(run.pods[uid]) for uid in uids}
    return new


def _compare_rules(before: _Run, after: _Run, known: dict[str, _Known], found: _Outcomes) -> None:
    """An application keeps its queue, so new placement rules show only on its next run."""
    old, new = (run.cluster.engine.inquiry().membership for run in (before, after))
    samples = {pod._replace(name="", node=""): uid for uid, pod in known.items()}
    for uid in samples.values():
        if (pod := known[uid]).queue and uid in after.pods:
            was, will = old.next_queue(before.pods[uid]), new.next_queue(after.pods[uid])
            if isinstance(will, Refusal) and not isinstance(was, Refusal):
                detail = f"It carries on, but its next run is refused. {will.message}"
                found.add(pod, Effect.REFUSE, pod.queue, detail)
            elif isinstance(will, str) and will not in (was, pod.queue):
                detail = f"It carries on in {pod.queue}, and its next run goes to {will}."
                found.add(pod, Effect.MOVE, will, detail)


def _budgets_broken(cluster: StandIn, nodes: list[str]) -> list[str]:
    budgets = cluster.engine.inquiry().books.cluster.index(Budgets)
    taken, allowed = Counter[str](), dict[str, int]()
    for node in nodes:
        for pod in filter(can_ever_go, cluster.engine.pods_on(node)):
            allowed |= (covering := budgets.covering(pod))
            taken.update(covering.keys())
    return [
        f"the drain evicts {count} pod(s) of the disruption budget {key}, which now allows "
        f"{allowed[key]}, so kubectl will wait for it"
        for key, count in taken.items()
        if count > allowed[key]
    ]
