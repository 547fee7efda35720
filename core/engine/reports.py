"""What the engine says about the cluster when asked."""

from dataclasses import dataclass, field

from core.config.partition import Terms
from core.model.nodes import Health, Node, health_of
from core.model.resources import Amounts, add_to
from core.model.taints import Taint
from core.model.users import User
from core.placement.table import Row
from core.queues.accounts import APPLICATIONS, resources_in
from core.queues.applications import Application, State
from core.queues.tree import Queue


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


@dataclass(frozen=True, slots=True)
class QueueReport:
    path: str
    state: str
    is_parent: bool
    is_dynamic: bool
    terms: Terms
    used: Amounts
    pending: Amounts
    applications: int
    running_applications: int
    children: tuple["QueueReport", ...]


def report_queue(queue: Queue, *, alone: bool = False) -> QueueReport:
    children = [] if alone else sorted(queue.children)
    return QueueReport(
        queue.path,
        "Draining" if queue.is_draining else "Active",
        queue.config.is_parent,
        queue.is_dynamic,
        queue.terms,
        resources_in(queue.account.used),
        dict(queue.pending),
        queue.applications,
        queue.account.used.get(APPLICATIONS, 0),
        tuple(report_queue(queue.children[path]) for path in children),
    )


@dataclass(frozen=True, slots=True)
class ApplicationReport:
    namespace: str
    name: str
    user: User
    queue: str
    state: State
    used: Amounts = field(default_factory=dict)
    pending: Amounts = field(default_factory=dict)
    message: str = ""


def report_application(of: Application, state: State) -> ApplicationReport:
    return ApplicationReport(
        *of.key[:2], of.user, of.queue.path, state, dict(of.used), dict(of.pending)
    )
