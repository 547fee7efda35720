"""The engine's witness in the scheduler. It runs on each pod's way, so it only counts and notes."""

import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from core.config.partition import Terms
from core.engine.witness import Lap, Witness
from core.model import keys
from core.model.nodes import Node, room_of
from core.model.placeholders import is_placeholder
from core.model.reasons import Reason
from core.model.tracked import TrackedPod
from core.model.users import user_of
from core.queues.applications import Application, State
from core.queues.tree import Queue, QueueTree
from core.server.journal.events import Change, Detail, Events, Subject
from core.server.journal.stories import Placeholders, Story
from core.server.journal.timing import WAITING_SECONDS, Histogram, Minutes, Stopwatch

NEVER_REFUSED = "None"
KEPT_FINISHED = 1000
_KEPT_STATES = 100


@dataclass(slots=True)
class Counts:
    """For the whole cluster, or for one queue while it exists."""

    # By the state that each is in, or ended in.
    applications: Counter[State] = field(default_factory=Counter)
    allocated: int = 0
    released: int = 0


class Journal(Witness):
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self.started = clock()
        self.events = Events()
        self.stopwatch = Stopwatch()
        # By the reason that the pod gave last.
        self.waits = {reason: Histogram(WAITING_SECONDS) for reason in (NEVER_REFUSED, *Reason)}
        self.total = Counts()
        self.by_queue: dict[str, Counts] = {}
        self.accepted = self.rejected = self.evictions = self.nodes_removed = 0
        self.minutes = Minutes(self.started, self._running)
        self.stories: dict[Hashable, Story] = {}
        self.finished: deque[Story] = deque(maxlen=KEPT_FINISHED)
        # How some pods are about to end.
        self._endings: dict[TrackedPod, Detail] = {}
        self._story_of: dict[TrackedPod, Story] = {}
        self._refused_for: dict[TrackedPod, str] = {}
        self._terms: dict[Queue, Terms] = {}

    def lap(self, ended: Lap) -> None:
        self.stopwatch.lap(ended)

    def pod_changed(self, pod: TrackedPod, application: Application | None) -> None:
        story = self._story_of.get(pod)
        if story and story.application is not application:
            self.pod_gone(pod)
            story = None
        if application is None and not _is_rejected(pod):
            self.pod_gone(pod)
            return
        node = pod.pod.spec.node_name
        if not node and (said := pod.pod.scheduled_condition) and said.reason in self.waits:
            self._refused_for[pod] = said.reason
        if story and story.pods[pod] == node:
            return
        now = self.clock()
        self.minutes.catch_up(now)
        if story is None:
            story = self._join(pod, application, now)
        else:
            waited = max(now - pod.pod.metadata.created, 0)
            self.waits[self._refused_for.pop(pod, NEVER_REFUSED)].add(waited)
        if node and application:
            self._allocate(pod, story, application, now)
        self._enter(story, story.next_state, now)

    def pod_gone(self, pod: TrackedPod) -> None:
        if (story := self._story_of.pop(pod, None)) is None:
            return
        now, node = self.clock(), story.pods.pop(pod)
        self.minutes.catch_up(now)
        self._refused_for.pop(pod, None)
        ending = self._endings.pop(pod, None)
        if story.application is None:
            if not story.pods:
                del self.stories[story.namespace, story.name, story.user]
                self.total.applications[State.REJECTED] -= 1
            return
        if node:
            story.bound -= 1
            for counts in self._counts_of(story):
                counts.released += 1
            self._note_pod(Subject.NODE, node, Change.REMOVE, Detail.NODE_ALLOCATION, pod)
        detail = Detail.ALLOCATION_CANCELLED if node else Detail.REQUEST_CANCELLED
        if pod in story.doomed:
            story.doomed.remove(pod)
            detail = Detail.ALLOCATION_TIMED_OUT if node else Detail.REQUEST_TIMED_OUT
        self._note_pod(Subject.APPLICATION, story.name, Change.REMOVE, ending or detail, pod)
        self._enter(story, story.next_state, now)

    def pod_evicted(self, pod: TrackedPod) -> None:
        self.evictions += 1
        if (story := self._story_of.get(pod)) and pod not in story.doomed:
            self._endings[pod] = Detail.ALLOCATION_PREEMPTED

    def placeholder_replaced(self, placeholder: TrackedPod) -> None:
        if story := self._story_of.get(placeholder):
            self._endings[placeholder] = Detail.ALLOCATION_REPLACED
            _placeholders_like(placeholder, story).replaced += 1

    def gang_timed_out(self, pods: list[TrackedPod], *, is_hard: bool) -> None:
        now = self.clock()
        self.minutes.catch_up(now)
        for pod in pods:
            is_spare = is_placeholder(pod.pod.metadata)
            if (is_hard or is_spare) and (story := self._story_of.get(pod)):
                story.doomed.add(pod)
                story.has_failed = is_hard
                if is_spare:
                    _placeholders_like(pod, story).timed_out += 1
                self._enter(story, story.next_state, now)

    def application_finished(self, application: Application) -> None:
        if (story := self.stories.pop(application, None)) is None:
            return
        story.finished = self.clock()
        self.minutes.catch_up(story.finished)
        self._enter(story, State.FAILED if story.has_failed else State.COMPLETED, story.finished)
        self.finished.append(story)
        self.events.add(
            Subject.QUEUE, story.queue, Change.REMOVE, Detail.QUEUE_APPLICATION, story.name
        )
        for queue in application.queue.lineage:
            if queue.parent and queue.path not in queue.parent.children:
                self._forget_queue(queue)

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        def note(node: Node, change: Change, detail: Detail, message: str = "") -> None:
            room = room_of(node)[0]
            self.events.add(Subject.NODE, node.metadata.name, change, detail, "", room, message)

        if old and new:
            if old.status.allocatable != new.status.allocatable:
                note(new, Change.SET, Detail.NODE_CAPACITY)
            if old.spec.unschedulable != new.spec.unschedulable:
                message = f"schedulable: {str(old.spec.unschedulable).lower()}"
                note(new, Change.SET, Detail.NODE_SCHEDULABLE, message)
        elif new:
            note(new, Change.ADD, Detail.NONE)
        elif old:
            self.nodes_removed += 1
            note(old, Change.REMOVE, Detail.NODE_REMOVED)

    def queues_configured(self, tree: QueueTree) -> None:
        for queue in [each for each in self._terms if tree.get(each.path) is not each]:
            self._forget_queue(queue)
        for queue in tree:
            self._note_queue(queue)

    def _running(self) -> tuple[int, int]:
        return self.total.applications[State.RUNNING], self.total.allocated - self.total.released

    def _counts_of(self, story: Story) -> tuple[Counts, ...]:
        in_queue = self.by_queue.get(story.queue)
        return (self.total, in_queue) if in_queue else (self.total,)

    def _join(self, pod: TrackedPod, application: Application | None, now: float) -> Story:
        meta = pod.pod.metadata
        user = application.user if application else user_of(meta)
        key = application or (meta.namespace, pod.application, user)
        if (story := self.stories.get(key)) is None:
            submitted = application.submitted if application else meta.created
            story = Story(meta.namespace, pod.application, user, submitted, application)
            self.stories[key] = story
            self._open(story, now)
        self._story_of[pod] = story
        story.pods[pod] = ""
        story.has_failed &= bool(story.doomed)
        if keys.TASK_GROUP_NAME in meta.annotations and is_placeholder(meta):
            _placeholders_like(pod, story).count += 1
        if application and not pod.pod.spec.node_name:
            self._note_pod(Subject.APPLICATION, story.name, Change.ADD, Detail.REQUEST, pod)
        return story

    def _open(self, story: Story, now: float) -> None:
        self.events.add(Subject.APPLICATION, story.name, Change.ADD, Detail.NEW)
        if story.application is None:
            self.rejected += 1
            return
        self.accepted += 1
        for queue in reversed(story.application.queue.lineage):
            self._note_queue(queue)
        self.events.add(
            Subject.QUEUE, story.queue, Change.ADD, Detail.QUEUE_APPLICATION, story.name
        )
        self._enter(story, State.ACCEPTED, now)

    def _allocate(
        self, pod: TrackedPod, story: Story, application: Application, now: float
    ) -> None:
        node = story.pods[pod] = pod.pod.spec.node_name
        story.bound += 1
        story.started = story.started or now
        peak = story.peak
        for name, amount in application.used.items():
            if amount > peak.get(name, 0):
                peak[name] = amount
        for counts in self._counts_of(story):
            counts.allocated += 1
        self._note_pod(Subject.APPLICATION, story.name, Change.ADD, Detail.ALLOCATION, pod)
        self._note_pod(Subject.NODE, node, Change.ADD, Detail.NODE_ALLOCATION, pod)

    def _enter(self, story: Story, state: State, now: float) -> None:
        before = story.state if story.states else None
        if state is before:
            return
        for counts in self._counts_of(story):
            counts.applications[state] += 1
            if before:
                counts.applications[before] -= 1
        story.states.append((now, state))
        if len(story.states) > _KEPT_STATES:
            del story.states[1]
        self.events.add(Subject.APPLICATION, story.name, Change.SET, Detail[state.name])

    def _note_pod(
        self, subject: Subject, name: str, change: Change, detail: Detail, pod: TrackedPod
    ) -> None:
        self.events.add(subject, name, change, detail, pod.pod.metadata.uid, pod.request)

    def _note_queue(self, queue: Queue) -> None:
        old, new, add = self._terms.get(queue), queue.terms, self.events.add
        self._terms[queue] = new
        if old is None:
            self.by_queue[queue.path] = Counts()
            add(Subject.QUEUE, queue.path, Change.ADD, _kind_of(queue))
            return
        if old.quota.max != new.quota.max:
            add(Subject.QUEUE, queue.path, Change.SET, Detail.QUEUE_MAX, "", new.quota.max)
        if old.guaranteed != new.guaranteed:
            add(Subject.QUEUE, queue.path, Change.SET, Detail.QUEUE_GUARANTEED, "", new.guaranteed)

    def _forget_queue(self, queue: Queue) -> None:
        if self._terms.pop(queue, None):
            del self.by_queue[queue.path]
            self.events.add(Subject.QUEUE, queue.path, Change.REMOVE, _kind_of(queue))


def _is_rejected(pod: TrackedPod) -> bool:
    return pod.refusal is not None and pod.refusal.reason is Reason.QUEUE_REJECTED


def _placeholders_like(pod: TrackedPod, story: Story) -> Placeholders:
    group = pod.pod.metadata.annotations[keys.TASK_GROUP_NAME]
    return story.placeholders.setdefault(group, Placeholders(pod.request))


def _kind_of(queue: Queue) -> Detail:
    return Detail.QUEUE_DYNAMIC if queue.is_dynamic else Detail.NONE
