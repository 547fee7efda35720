"""Which path gives which answer."""

import time
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from core.server.rest import applications, config, events, health, partition, usage
from core.server.views.spelling import PARTITION
from core.server.web.answers import as_json, send
from core.server.web.desk import Desk

_V1 = "/ws/v1"
_P = _V1 + "/partition/{partition}"
_QUEUE = _P + "/queue/{queue}"
_DUMP = "/debug/fullstatedump"


def routes(desk: Desk) -> list[web.RouteDef]:
    json, worked = desk.json_route, desk.worked_route
    gets: dict[str, Handler] = {
        _V1 + "/clusters": json(partition.clusters),
        _V1 + "/config": partial(config.in_force, desk),
        _V1 + "/partitions": json(partition.partitions),
        _P + "/placementrules": json(partition.placement_rules),
        _P + "/queues": json(partition.queue_tree),
        _QUEUE: json(partition.queue),
        _QUEUE + "/applications": json(applications.in_queue),
        _QUEUE + "/applications/{state}": json(applications.in_queue),
        _QUEUE + "/application/{application}": worked(applications.one),
        _P + "/applications/{state}": json(applications.by_state),
        _P + "/application/{application}": worked(applications.one),
        _P + "/nodes": json(partition.all_nodes),
        _P + "/node/{node}": json(partition.node),
        _P + "/usage/users": json(partial(usage.everyone, "user")),
        _P + "/usage/user/{name}": worked(partial(usage.one, "user")),
        _P + "/usage/groups": json(partial(usage.everyone, "group")),
        _P + "/usage/group/{name}": worked(partial(usage.one, "group")),
        _V1 + "/history/apps": json(partial(partition.history, "totalApplications")),
        _V1 + "/history/containers": json(partial(partition.history, "totalContainers")),
        _V1 + "/scheduler/healthcheck": worked(health.check),
        _V1 + "/scheduler/node-utilizations": worked(partition.node_utilizations),
        _V1 + "/events/batch": json(events.batch),
        _V1 + "/events/stream": events.Streams(desk).serve,
        _V1 + "/fullstatedump": _moved,
        _DUMP: partial(_dump, desk),
    }
    return [
        *(web.get(path, handler, allow_head=False) for path, handler in gets.items()),
        web.post(_V1 + "/validate-conf", partial(config.validate, desk)),
    ]


async def _moved(_: web.Request) -> web.Response:
    raise web.HTTPMovedPermanently(_DUMP)


async def _dump(desk: Desk, request: web.Request) -> web.StreamResponse:
    settings = await config.settings(desk)
    nodes = {"partitionName": PARTITION, "nodesInfo": partition.all_nodes(desk, request)}
    rules = {"partition": PARTITION, "rules": partition.placement_rules(desk, request)}
    stories = [*desk.journal.stories.values(), *desk.journal.finished]
    state = {
        "timestamp": time.time_ns(),
        "partitions": partition.partitions(desk, request),
        "applications": applications.listed(desk.view(), stories),
        "appHistory": partition.history("totalApplications", desk, request),
        "nodes": (each for each in [nodes]),
        "clusterInfo": partition.clusters(desk, request),
        "containerHistory": partition.history("totalContainers", desk, request),
        "queues": (each for each in [partition.queue_tree(desk, request)]),
        "logLevel": "info",
        "config": settings,
        "placementRules": [rules],
    }
    return await send(request, desk.pacer, as_json(state))
