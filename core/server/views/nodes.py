"""A node as JSON: YuniKorn's shape, plus its health and taints."""

from collections.abc import Iterable, Iterator

from core.engine.questions.view import View
from core.engine.reports import NodeReport, report_node
from core.model.nodes import Node
from core.model.resources import add_to
from core.model.taints import Taint
from core.placement.holds import Holds
from core.placement.table import Row
from core.server.views.allocations import allocation, foreign_allocation
from core.server.views.spelling import Json, filled, percentages, resources

_RACK = "/rack-default"


def present(view: View) -> Iterator[tuple[Node, Row]]:
    """By name. It is safe to pause between two."""
    rows = view.cluster.table.by_name
    for name in sorted(rows):
        if (row := rows.get(name)) and row.node:
            yield row.node, row


def is_schedulable(health_taints: Iterable[Taint]) -> bool:
    return all(taint.effect == "PreferNoSchedule" for taint in health_taints)


def summary(report: NodeReport) -> Json:
    """The node without its pods. As in YuniKorn, most empty fields are left out."""
    meta = report.node.metadata
    available = dict(report.allocatable)
    add_to(available, report.allocated, -1)
    add_to(available, report.occupied, -1)
    return {
        "nodeID": meta.name,
        **filled(
            hostName=meta.name,
            rackName=_RACK,
            attributes=meta.labels | {"si.io/hostname": meta.name, "si.io/rackname": _RACK},
            capacity=resources(report.allocatable),
            allocated=resources(report.allocated),
            occupied=resources(report.occupied),
            available=resources(dict.fromkeys(report.allocatable, 0) | available),
            utilized=percentages(report.allocated, report.allocatable),
        ),
        "schedulable": is_schedulable(report.health_taints),
        "isReserved": False,
        "health": report.health,
        "healthTaints": _taints(report.health_taints),
        "taints": _taints(report.node.taints),
    }


def in_full(view: View, node: Node, row: Row) -> Json:
    holds = view.cluster.index(Holds).by_node.get(row.name, {}).values()
    held_for = [hold.pod for hold in holds if hold.pod.queue and hold.pod.awaits]
    return summary(report_node(node, row)) | filled(
        allocations=[allocation(pod) for pod in row.pods if pod.queue],
        foreignAllocations=[foreign_allocation(pod) for pod in row.pods if not pod.queue],
        isReserved=bool(held_for),
        reservations=[f"{pod.application}|{pod.pod.metadata.uid}" for pod in held_for],
    )


def _taints(taints: Iterable[Taint]) -> list[Json]:
    return [filled(key=each.key, value=each.value, effect=each.effect) for each in taints]
