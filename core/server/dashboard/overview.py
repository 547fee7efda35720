"""All that the page shows at once. It is asked for every few seconds, so it is kept small."""

from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest

from aiohttp import web

from core.engine.questions.view import View
from core.engine.reports import report_queue
from core.model.nodes import health_of
from core.server.views import nodes, queues
from core.server.views.spelling import Json
from core.server.views.waiting import Waiters, waiting_pods
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE, Work, batches

SHOWN_WAITERS = 100
_WAITERS_AT_ONCE = 500


def overview(desk: Desk, request: web.Request) -> Work[Json]:
    view, journal = desk.view(), desk.journal
    search = request.query.get("search", "").strip().lower()
    by_queue: Counter[str] = Counter()
    oldest: list[Waiters] = []
    matches = 0
    waiting = yield from waiting_pods(journal)
    for some in batches(waiting, _WAITERS_AT_ONCE):
        for each in some:
            by_queue[each.story.queue] += each.count
        found = [each for each in some if not search or search in _words(each)]
        matches += len(found)
        oldest = nsmallest(SHOWN_WAITERS, oldest + found, key=_age)
        yield PAUSE
    return {
        "now": journal.clock(),
        "isLeader": desk.scheduler.is_leader,
        "isCurrent": desk.scheduler.is_current,
        "warnings": view.keeper.warnings,
        "runningPods": journal.total.allocated - journal.total.released,
        "waitingPods": by_queue.total(),
        "waitingMatches": matches,
        "waiting": [_waiters(each) for each in oldest],
        "queues": _queues(view, by_queue),
        "nodes": _nodes(view),
    }


def _age(waiters: Waiters) -> tuple[float, str]:
    return waiters.pod.pod.metadata.created, waiters.story.name


def _words(waiters: Waiters) -> str:
    story = waiters.story
    name = f"{story.namespace}/{story.name}"
    return "\n".join((name, story.queue, story.user.name, waiters.reason)).lower()


def _waiters(waiters: Waiters) -> Json:
    story, meta = waiters.story, waiters.pod.pod.metadata
    return {
        "namespace": story.namespace,
        "name": story.name,
        "queue": story.queue,
        "user": story.user.name,
        "reason": waiters.reason,
        "pods": waiters.count,
        "since": meta.created,
        "uid": meta.uid,
    }


def _queues(view: View, waiting: Counter[str]) -> Iterator[Json]:
    """Each comes just ahead of those below it."""
    stack = [view.ledger.tree.root]
    while stack:
        queue = stack.pop()
        stack += (queue.children[path] for path in sorted(queue.children, reverse=True))
        report = report_queue(queue, alone=True)
        yield {
            "path": queue.path,
            "isDraining": queue.is_draining,
            "used": report.used,
            "guaranteed": report.terms.guaranteed,
            "max": queues.maximum(view, queue),
            "waiting": waiting[queue.path],
        }


def _nodes(view: View) -> Iterator[tuple[str, str, int, str]]:
    """Name, health, and the percentage and name of the resource that is fullest."""
    for node, row in nodes.present(view):
        percent, fullest = 0, ""
        for name, amount in row.used.items():
            if (room := row.allocatable.get(name)) and (part := -(-100 * amount // room)) > percent:
                percent, fullest = part, name
        yield row.name, health_of(node)[0], percent, fullest
