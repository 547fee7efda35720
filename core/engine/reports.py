"""What the engine says about the cluster when asked."""

from dataclasses import dataclass

from core.model.nodes import Health, Node, health_of
from core.model.resources import Amounts, add_to
from core.model.taints import Taint
from core.placement.table import Row


@dataclass(frozen=True, slots=True)
class NodeReport:
    node: Node
    health: Health
    health_taints: tuple[Taint, ...]
    allocatable: Amounts
    allocated: Amounts  # By Corral's pods.
    occupied: Amounts  # By every other scheduler's.


def report_node(node: Node, row: Row) -> NodeReport:
    allocated: dict[str, int] = {}
    occupied: dict[str, int] = {}
    for pod in row.pods:
        add_to(allocated if pod.queue else occupied, pod.request)
    return NodeReport(node, *health_of(node), row.allocatable, allocated, occupied)
