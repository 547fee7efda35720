"""What the engine says about the cluster when asked."""

from dataclasses import dataclass

from core.model.nodes import Health, Node
from core.model.resources import Amounts
from core.model.taints import Taint


@dataclass(frozen=True, slots=True)
class NodeReport:
    node: Node
    health: Health
    health_taints: tuple[Taint, ...]
    allocatable: Amounts
    allocated: Amounts  # By Corral's pods.
    occupied: Amounts  # By every other scheduler's.
