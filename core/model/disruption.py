"""The objects that make a pod a worse victim: disruption budgets and priority classes."""

from core.model.objects import ApiObject, Value
from core.model.selectors import LabelSelector


class PriorityClass(ApiObject, frozen=True):
    API_VERSION = "scheduling.k8s.io/v1"
    PLURAL = "priorityclasses"

    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class BudgetSpec(Value, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Value, frozen=True):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}


class PodDisruptionBudget(ApiObject, frozen=True):
    API_VERSION = "policy/v1"
    PLURAL = "poddisruptionbudgets"

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
