"""The cluster as a whole: its one partition, with that partition's queues, nodes and rules."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from aiohttp import web

from core.config.partition import ROOT, Names, Rule
from core.model.errors import quoted
from core.queues.accounts import resources_in
from core.queues.applications import State
from core.queues.tree import RECOVERY
from core.server.rest.asking import queue_of, view_of
from core.server.views import nodes, queues
from core.server.views.fullness import bands
from core.server.views.spelling import (
    PARTITION,
    Json,
    filled,
    nanoseconds,
    percentages,
    resource_name,
    resources,
)
from core.server.web.desk import Desk
from core.server.web.pacing import Work

_CLUSTER_ID = "mycluster"
_INACTIVE = (State.COMPLETED, State.FAILED, State.REJECTED)


def clusters(desk: Desk, _: web.Request) -> list[Json]:
    return [
        {
            "startTime": nanoseconds(desk.journal.started),
            "rmBuildInformation": [_build()],
            "partition": PARTITION,
            "clusterName": "kubernetes",
        }
    ]


def partitions(desk: Desk, _: web.Request) -> list[Json]:
    view, total = desk.view(), desk.journal.total
    partition, capacity = view.ledger.partition, view.cluster.table.capacity
    used = resources_in(view.ledger.tree.root.account.used)
    states = {state: n for state, n in total.applications.items() if n and state not in _INACTIVE}
    return [
        {
            "clusterId": _CLUSTER_ID,
            "name": PARTITION,
            "capacity": filled(
                capacity=resources(capacity),
                usedCapacity=resources(used),
                utilization=percentages(used, capacity),
            ),
            "nodeSortingPolicy": {
                "type": partition.node_sorting.policy or "fair",
                "resourceWeights": {
                    resource_name(name): weight
                    for name, weight in partition.node_sorting.weights.items()
                },
            },
            "preemptionEnabled": partition.preemption,
            "quotaPreemptionEnabled": partition.quota_preemption,
            "applications": {**states, "total": sum(states.values())},
            "state": "Active",
            "lastStateTransitionTime": nanoseconds(desk.journal.started),
            **filled(
                totalNodes=int(view.cluster.table.present.sum()),
                totalContainers=total.allocated - total.released,
            ),
        }
    ]


def placement_rules(desk: Desk, request: web.Request) -> list[Json]:
    rules = view_of(desk, request).ledger.partition.rules
    return [*map(_rule, rules), {"name": "recovery", "parameters": {"queue": RECOVERY}}]


def queue_tree(desk: Desk, request: web.Request) -> Json:
    view = view_of(desk, request)
    return queues.in_full(view, view.ledger.tree.root, subtree=True) | {"partition": PARTITION}


def queue(desk: Desk, request: web.Request) -> Json:
    view = view_of(desk, request)
    return queues.in_full(view, queue_of(view, request), subtree="subtree" in request.query)


def all_nodes(desk: Desk, request: web.Request) -> Iterator[Json]:
    view = view_of(desk, request)
    return (nodes.in_full(view, *each) for each in nodes.present(view))


def node(desk: Desk, request: web.Request) -> Json:
    view, name = view_of(desk, request), request.match_info["node"]
    if (row := view.cluster.table.by_name.get(name)) and row.node:
        return nodes.in_full(view, row.node, row)
    raise web.HTTPNotFound(text=f"there is no node {quoted(name)}")


def node_utilizations(desk: Desk, _: web.Request) -> Work[list[Json]]:
    utilizations = [
        {
            "type": resource_name(resource),
            "utilization": [
                {"bucketName": f"{10 * tenth}-{10 * tenth + 10}%"}
                | filled(numOfNodes=len(names), nodeNames=names)
                for tenth, names in enumerate(tenths)
            ],
        }
        for resource, tenths in (yield from bands(desk.view())).items()
    ]
    return [{"clusterId": _CLUSTER_ID, "partition": PARTITION, **filled(utilizations=utilizations)}]


def history(field: str, desk: Desk, _: web.Request) -> list[Json]:
    which = ("totalApplications", "totalContainers").index(field)
    return [
        {"timestamp": nanoseconds(minute), field: str(totals[which])}
        for minute, totals in desk.journal.minutes.until(desk.journal.clock())
    ]


@cache
def _build() -> Json:
    return {"rmId": _CLUSTER_ID, "buildVersion": version("corral"), "arch": platform.machine()}


def _rule(rule: Rule) -> Json:
    parameters = {"create": str(rule.create).lower()}
    if rule.name == "tag":
        parameters["tagName"] = rule.value
    elif rule.name == "fixed":
        is_qualified = rule.value.partition(".")[0] == ROOT
        parameters |= {"queue": rule.value, "qualified": str(is_qualified).lower()}
    users, groups = rule.filter.users or Names(), rule.filter.groups or Names()
    names = filled(
        userList=sorted(users.listed),
        groupList=sorted(groups.listed),
        userExp=users.pattern,
        groupExp=groups.pattern,
    )
    kind = "deny" if rule.filter.denies else "allow"
    return {"name": rule.name, "parameters": parameters} | filled(
        filter=(names or rule.filter.denies) and {"type": kind, **names},
        parentRule=rule.parent and _rule(rule.parent),
    )
