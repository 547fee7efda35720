"""What each user and group runs, queue by queue, against its limits."""

from collections.abc import Iterator
from typing import Literal

from aiohttp import web

from core.config.partition import EVERYONE, Quota
from core.engine.questions.view import View
from core.model.errors import quoted
from core.model.resources import add_to
from core.queues.applications import Application
from core.queues.limits import charged_group
from core.queues.tree import Queue
from core.server.rest.asking import view_of
from core.server.views.spelling import Json, filled, resources
from core.server.web.answers import Streamed
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE, Work

Kind = Literal["user", "group"]


def everyone(kind: Kind, desk: Desk, request: web.Request) -> Iterator[object]:
    view = view_of(desk, request)
    running = yield from _running(view, kind)
    for name in sorted(running):
        yield (yield from _usage(view, kind, name, running[name]))


def one(kind: Kind, desk: Desk, request: web.Request) -> Work[Json]:
    view, name = view_of(desk, request), request.match_info["name"]
    running = yield from _running(view, kind)
    if name not in running:
        raise web.HTTPNotFound(text=f"nothing that runs is charged to a {kind} {quoted(name)}")
    return (yield from _usage(view, kind, name, running[name]))


def _running(view: View, kind: Kind) -> Work[dict[str, list[Application]]]:
    """As in YuniKorn, a group is charged only where it has a limit."""
    found: dict[str, list[Application]] = {}
    for each in list(view.ledger.applications.values()):
        name = each.user.name if kind == "user" else charged_group(each.queue, each.user)
        if name and each.used:
            found.setdefault(name, []).append(each)
        yield PAUSE
    return found


def _usage(view: View, kind: Kind, name: str, applications: list[Application]) -> Work[Json]:
    root = view.ledger.tree.root
    used: dict[Queue, dict[str, int]] = {root: {}}
    names: dict[Queue, list[str]] = {root: []}
    children: dict[Queue, list[Queue]] = {}
    groups = {}
    for each in applications:
        for queue in each.queue.lineage:
            if queue.parent and queue not in used:
                children.setdefault(queue.parent, []).append(queue)
            add_to(used.setdefault(queue, {}), each.used)
            names.setdefault(queue, []).append(each.key[1])
        if group := charged_group(each.queue, each.user):
            groups[each.key[1]] = group
        yield PAUSE

    def tree(queue: Queue) -> Json:
        limits = queue.config.user_limits if kind == "user" else queue.config.group_limits
        quota = limits.get(name) or (kind == "user" and limits.get(EVERYONE)) or Quota()
        below = sorted(children.get(queue, ()), key=lambda each: each.path)
        return {"queuePath": queue.path} | filled(
            resourceUsage=resources(used[queue]),
            runningApplications=names[queue],
            maxResources=resources(quota.max),
            maxApplications=quota.max_applications,
            children=below and (tree(each) for each in below),
        )

    if kind == "user":
        return {"userName": name, **filled(groups=groups), "queues": Streamed(tree(root))}
    return {"groupName": name, "applications": names[root], "queues": Streamed(tree(root))}
