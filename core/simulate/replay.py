"""Running a trace on a snapshot's nodes and settings, and keeping score by queue."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec.structs import replace

from core.engine.preemption.victims import can_ever_go
from core.engine.reservations import LAPSE_SECONDS
from core.model import keys
from core.model.actions import Action, Bind, Delete
from core.model.disruption import PriorityClass
from core.model.errors import InvalidInput
from core.model.objects import ApiObject, Meta, Namespace
from core.model.pods import Container, Pod, PodSpec, Requirements
from core.model.resources import Amounts
from core.model.shapes import Shape
from core.model.taints import Toleration
from core.model.tracked import TrackedPod
from core.model.users import User
from core.simulate.admission import admitted, afresh
from core.simulate.proposal import Proposal
from core.simulate.snapshot import Snapshot, opted_in
from core.simulate.stand_in import StandIn
from core.simulate.trace import Arrival

REJECTED = "(rejected)"
_NO_TIMEOUT = "placeholderTimeoutInSeconds=999999999"


@dataclass(slots=True)
class Score:
    """One queue's."""

    pods: int = 0
    # For each pod that ran to its end, all the seconds that it spent without a node.
    waits: list[float] = field(default_factory=list)
    evictions: int = 0
    # Each amount times the seconds for which it was held.
    held: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(frozen=True, slots=True)
class Result:
    seconds: float
    capacity: Amounts
    scores: dict[str, Score]
    # The start, the end and the request of each stay on a node, and the same of each wait.
    stays: list[tuple[float, float, Amounts]]
    waits: list[tuple[float, float]]
    # Why pods never ran: a count by reason, and one message for each.
    stuck: dict[str, tuple[int, str]]


@dataclass(slots=True)
class _Task:
    """One pod of the trace, through all its evictions."""

    pod: Pod
    duration: float
    since: float
    waited: float = 0
    queue: str = ""


def replay(
    snapshot: Snapshot,
    proposal: Proposal,
    arrivals: list[Arrival],
    progress: Callable[[int], object] = lambda _: None,
) -> Result:
    """`progress` is told of the pods that have ended. Of the snapshot's, only fixtures stay."""
    objects = list(filter(_stays, snapshot.objects))
    cluster = StandIn(Snapshot(snapshot.taken, objects))
    proposal.configure(cluster)
    return _Replay(cluster, progress).run(arrivals)


def _stays(stored: ApiObject) -> bool:
    """A default PriorityClass would override the trace's priorities of zero."""
    if isinstance(stored, Pod):
        pod = TrackedPod(stored, Shape("", PodSpec()), {})
        return bool(stored.spec.node_name) and not can_ever_go(pod)
    return not (isinstance(stored, PriorityClass) and stored.global_default)


class _Replay:
    def __init__(self, cluster: StandIn, progress: Callable[[int], object]) -> None:
        self._cluster = cluster
        self._progress = progress
        self._start = self._end = cluster.now
        self._inquiry = cluster.engine.inquiry()
        self._tasks: dict[str, _Task] = {}
        self._scores: dict[str, Score] = {}
        self._stays: list[tuple[float, float, Amounts]] = []
        self._waits: list[tuple[float, float]] = []
        cluster.onlooker = self._see

    def run(self, arrivals: list[Arrival]) -> Result:
        cluster = self._cluster
        for serial, each in enumerate(arrivals, 1):
            cluster.at(self._start + each.arrival, partial(self._arrive, each, serial))
        # A timer of the engine's may yet start a pod after the last has come and gone.
        patience = cluster.horizon_seconds + LAPSE_SECONDS
        while cluster.next_on_agenda is not None:
            cluster.run(cluster.next_on_agenda - cluster.now)
            if cluster.next_on_agenda is None and self._tasks:
                cluster.run(patience, until=lambda: cluster.next_on_agenda is not None)
        stuck: dict[str, tuple[int, str]] = {}
        for uid, task in self._tasks.items():
            pod = self._inquiry.pods[uid]
            self._score(task, pod)
            self._waits.append((task.since - self._start, self._end - self._start))
            if refusal := pod.refusal:
                count, message = stuck.get(refusal.reason, (0, refusal.message))
                stuck[refusal.reason.value] = count + 1, message
        capacity = self._inquiry.books.cluster.table.capacity
        seconds = self._end - self._start
        return Result(seconds, capacity, self._scores, self._stays, self._waits, stuck)

    def _arrive(self, arrival: Arrival, serial: int) -> None:
        cluster, name = self._cluster, arrival.namespace
        namespace = cluster.all(Namespace).get(name) or cluster.create(opted_in(name))
        user = User(arrival.user, arrival.groups or None) if arrival.user else None
        settings = self._inquiry.membership.settings
        try:
            pod = _pod(arrival, serial, settings.scheduler_names[0])
            pod = admitted(pod, namespace.metadata, settings, user)
        except InvalidInput as error:
            raise InvalidInput(f"row {arrival.row}: {error}") from None
        for number in range(arrival.pods):
            meta = replace(pod.metadata, name=f"pod-{serial:06}-{number:06}")
            self._submit(_Task(replace(pod, metadata=meta), arrival.duration, cluster.now))
        self._end = cluster.now

    def _submit(self, task: _Task) -> None:
        task.pod = self._cluster.create(afresh(task.pod))
        self._tasks[task.pod.metadata.uid] = task

    def _see(self, action: Action) -> None:
        if not isinstance(action, Bind | Delete):
            return
        uid, now = action.pod.metadata.uid, self._cluster.now
        if (task := self._tasks.get(uid)) is None:
            return
        if isinstance(action, Bind):
            self._score(task, self._inquiry.pods[uid])
            self._end_wait(task)
            self._cluster.at(now + task.duration, partial(self._finish, uid))
            return
        # As a Job's controller would, it is replaced by a pod that starts from the beginning.
        if action.pod.spec.node_name:
            self._end_stay(uid).evictions += 1
        else:
            self._end_wait(self._tasks.pop(uid))
        self._cluster.at(now, partial(self._submit, task))

    def _finish(self, uid: str) -> None:
        if task := self._tasks.get(uid):
            self._end_stay(uid).waits.append(task.waited)
            self._cluster.delete(task.pod)
            self._progress(1)

    def _score(self, task: _Task, pod: TrackedPod) -> None:
        if not task.queue:
            task.queue = pod.queue or REJECTED
            self._scores.setdefault(task.queue, Score()).pods += 1

    def _end_wait(self, task: _Task) -> None:
        if (now := self._cluster.now) > task.since:
            self._waits.append((task.since - self._start, now - self._start))
        task.waited, task.since = task.waited + now - task.since, now

    def _end_stay(self, uid: str) -> Score:
        task, request = self._tasks.pop(uid), self._inquiry.pods[uid].request
        score, self._end = self._scores[task.queue], self._cluster.now
        self._stays.append((task.since - self._start, self._end - self._start, request))
        for name, amount in request.items():
            score.held[name] += amount * (self._end - task.since)
        task.since = self._end
        return score


def _pod(arrival: Arrival, serial: int, scheduler: str) -> Pod:
    annotations = {keys.APP_ID: arrival.name or f"app-{serial:06}", keys.QUEUE: arrival.queue}
    # As Kubernetes' ExtendedResourceToleration plugin does.
    devices = (name for name, text in arrival.request.items() if "/" in name and text.strip("0."))
    tolerations = tuple(Toleration(name, "Exists", effect="NoSchedule") for name in devices)
    if arrival.gang:
        group = {"name": "all", "minMember": arrival.pods, "minResource": arrival.request}
        annotations[keys.TASK_GROUPS] = msgspec.json.encode([group]).decode()
        annotations |= {keys.TASK_GROUP_NAME: "all", keys.DISRUPTION: "all"}
        annotations[keys.APP_ID] += f"-{serial}"
        annotations[keys.GANG_OPTIONS] = _NO_TIMEOUT
    spec = PodSpec(
        scheduler_name=scheduler,
        priority=arrival.priority,
        containers=(Container(resources=Requirements(arrival.request)),),
        tolerations=tolerations,
    )
    return Pod(Meta(namespace=arrival.namespace, annotations=annotations), spec)
