"""Applications, with their pods."""

from collections.abc import Iterable, Iterator

from aiohttp import web

from core.engine.questions.view import View
from core.model.errors import quoted
from core.model.tracked import TrackedPod
from core.placement.holds import Holds
from core.server.journal.stories import Placeholders, Story
from core.server.rest.asking import queue_of, view_of
from core.server.views.allocations import allocation, request
from core.server.views.spelling import PARTITION, Json, filled, nanoseconds, resources
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE, Work, batches

_STATUSES = ("new", "accepted", "running", "completing", "failing", "resuming")
_PODS_AT_ONCE = 2000


def by_state(desk: Desk, asked: web.Request) -> Iterator[object]:
    view = view_of(desk, asked)
    match asked.match_info["state"].lower():
        case "active":
            return listed(view, _with_status(_active(desk), asked))
        case "rejected":
            stories = desk.journal.stories.values()
            return listed(view, [each for each in stories if not each.application])
        case "completed":
            return listed(view, list(desk.journal.finished))
    raise web.HTTPBadRequest(text="the state must be active, rejected or completed")


def in_queue(desk: Desk, asked: web.Request) -> Iterator[object]:
    view = view_of(desk, asked)
    stories = _active(desk, queue_of(view, asked).path)
    if asked.match_info.get("state", "active").lower() != "active":
        raise web.HTTPBadRequest(text="within a queue, the state must be active")
    return listed(view, _with_status(stories, asked))


def one(desk: Desk, asked: web.Request) -> Work[Json]:
    """An id is unique only within its namespace."""
    view, name = view_of(desk, asked), asked.match_info["application"]
    queue = queue_of(view, asked).path if "queue" in asked.match_info else ""
    namespace = asked.query.get("namespace")
    found = [
        story
        for story in desk.journal.stories.values()
        if story.name == name and story.application and queue in ("", story.queue)
        if namespace in (None, story.namespace)
    ]
    if not found:
        raise web.HTTPNotFound(text=f"there is no active application {quoted(name)}")
    if len(namespaces := sorted({story.namespace for story in found})) > 1:
        raise web.HTTPConflict(
            text=f"{len(namespaces)} namespaces have an application {quoted(name)}; "
            f"choose one, as in ?namespace={namespaces[0]}"
        )
    return (yield from _in_full(view, found[0]))


def listed(view: View, stories: Iterable[Story]) -> Iterator[object]:
    for story in stories:
        yield (yield from _in_full(view, story))


def _active(desk: Desk, queue: str = "") -> list[Story]:
    stories = desk.journal.stories.values()
    return [s for s in stories if s.application and queue in ("", s.application.queue.path)]


def _with_status(stories: list[Story], asked: web.Request) -> list[Story]:
    if not (status := asked.query.get("status", "").lower()):
        return stories
    if status not in _STATUSES:
        raise web.HTTPBadRequest(text=f"the status must be one of {', '.join(_STATUSES)}")
    return [story for story in stories if story.state.lower() == status]


def _in_full(view: View, story: Story) -> Work[Json]:
    placed: list[TrackedPod] = []
    waiting: list[TrackedPod] = []
    holds, reservations, priorities = view.cluster.index(Holds), [], set()
    for some in batches(list(story.pods), _PODS_AT_ONCE):
        for pod in some:
            (placed if pod.node else waiting).append(pod)
            if not pod.node:
                priorities.add(pod.shape.spec.priority)
                if hold := holds.get(pod):
                    reservations.append(f"{hold.node}|{pod.pod.metadata.uid}")
        yield PAUSE
    report = story.report
    return {
        "applicationID": story.name,
        "namespace": story.namespace,
        "partition": PARTITION,
        "queueName": report.queue,
        "resourceHistory": {},
        **filled(
            usedResource=resources(report.used),
            maxUsedResource=resources(story.peak),
            pendingResource=resources(report.pending),
            submissionTime=nanoseconds((story.application or story).submitted),
            startTime=round(story.started * 1000),
            finishedTime=nanoseconds(story.finished),
            applicationState=report.state,
            user=story.user.name,
            groups=story.user.member_of,
            rejectedMessage=report.message,
            stateLog=[
                {"time": nanoseconds(time), "applicationState": state}
                for time, state in story.states
            ],
            placeholderData=[_placeholders(*each) for each in story.placeholders.items()],
            hasReserved=bool(reservations),
            reservations=reservations,
            maxRequestPriority=max(priorities, default=0),
            # By the time that a pod's turn comes, it may have left.
            allocations=placed and (allocation(pod) for pod in placed if pod.node),
            requests=waiting and (request(pod) for pod in waiting if pod in story.pods),
        ),
    }


def _placeholders(group: str, made: Placeholders) -> Json:
    return filled(
        taskGroupName=group,
        count=made.count,
        minResource=resources(made.request),
        replaced=made.replaced,
        timedout=made.timed_out,
    )
