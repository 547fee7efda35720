"""Amounts of resources, and what a pod asks for by Kubernetes' own formula."""

from collections.abc import Mapping

from core.model.errors import InvalidInput
from core.model.pods import Container, ContainerStatus, Pod, PodSpec, Requirements
from core.model.quantity import format_amount, parse_millis

# Millicores for `cpu`, whole units for the rest. A name that is absent is zero.
Amounts = Mapping[str, int]

# 4 EiB. Sums are kept as Python integers, and cut to this before they enter an int64 column.
MAX_AMOUNT = 2**62

_Millis = dict[str, int]
# As a ResourceQuota spells it.
_CLASS_SUFFIX = ".deviceclass.resource.k8s.io/devices"


def class_resource(device_class: str) -> str:
    """What claimed devices count as. Queues have amounts of it, and nodes do not."""
    return device_class + _CLASS_SUFFIX


def is_class_resource(name: str) -> bool:
    return name.endswith(_CLASS_SUFFIX)


def add_to(total: dict[str, int], amounts: Amounts, times: int = 1) -> None:
    """Add `amounts` to a running total, or take them off with `times=-1`. Zeros are dropped."""
    for name, amount in amounts.items():
        if value := total.get(name, 0) + amount * times:
            total[name] = value
        else:
            total.pop(name, None)


def describe(amounts: Amounts) -> str:
    return ", ".join(f"{name} {format_amount(name, n)}" for name, n in sorted(amounts.items()))


def amounts_of(quantities: Mapping[str, str]) -> dict[str, int]:
    """A resource list of the API in Corral's units. Zeros are kept."""
    return _rounded(_millis(quantities))


def request_of(pod: Pod) -> dict[str, int]:
    """The room a pod takes on a node, its `pods` slot included. Zeros are left out."""
    spec, status = pod.spec, pod.status
    statuses = {s.name: s for s in (*status.container_statuses, *status.init_container_statuses)}
    refused = bool(statuses) and any(
        c.type == "PodResizePending" and c.reason == "Infeasible" for c in status.conditions
    )

    def running(container: Container) -> _Millis:
        return _resized(container.resources, statuses.get(container.name), refused=refused)

    total: _Millis = {}
    for container in spec.containers:
        add_to(total, running(container))
    sidecars: _Millis = {}
    startup_peak: _Millis = {}
    for container in spec.init_containers:
        if container.is_sidecar:
            add_to(sidecars, running(container))
        else:
            during = _asked(container.resources)
            add_to(during, sidecars)
            _raise_to(startup_peak, during)
    add_to(total, sidecars)
    _raise_to(total, startup_peak)

    if spec.resources:
        whole_pod = ContainerStatus("", status.resources, status.allocated_resources)
        total |= _pod_level(spec, total, whole_pod, refused=refused)
    add_to(total, _millis(spec.overhead))
    return {name: n for name, n in _rounded(total).items() if n} | {"pods": 1}


def _pod_level(
    spec: PodSpec, containers: _Millis, status: ContainerStatus, *, refused: bool
) -> _Millis:
    assert spec.resources
    return {
        name: amount
        for name, amount in _resized(spec.resources, status, refused=refused).items()
        if name.startswith(("cpu", "memory", "hugepages-"))
        # In a template, a pod-level limit stands in only where no container asks.
        and (name in spec.resources.requests or name not in containers)
    }


def _resized(wanted: Requirements, status: ContainerStatus | None, *, refused: bool) -> _Millis:
    """While a resize is under way, the larger of the old and the new size is taken."""
    if status is None or status.resources is None:
        return _asked(wanted)
    size = {} if refused else _asked(wanted)
    _raise_to(size, _millis(status.resources.requests))
    _raise_to(size, _millis(status.allocated_resources))
    return size


def _asked(resources: Requirements) -> _Millis:
    # The API server copies a limit into a missing request on pods, but not on templates.
    return _millis(resources.limits | resources.requests)


def _raise_to(total: _Millis, other: _Millis) -> None:
    for name, amount in other.items():
        total[name] = max(amount, total.get(name, 0))


def _millis(quantities: Mapping[str, str]) -> _Millis:
    parsed = {}
    for name, text in quantities.items():
        try:
            parsed[name] = parse_millis(text)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from error
    return parsed


def _rounded(millis: _Millis) -> dict[str, int]:
    return {name: n if name == "cpu" else -(-n // 1000) for name, n in millis.items()}
