"""Services. Pods behind the same one are spread out by default."""

from core.model.objects import ApiObject, Value


class ServiceSpec(Value, frozen=True):
    selector: dict[str, str] = {}


class Service(ApiObject, frozen=True):
    PLURAL = "services"

    spec: ServiceSpec = ServiceSpec()
