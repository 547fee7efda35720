"""What a namespace's LimitRanges make of a new pod's containers, as far as scheduling goes."""

from collections.abc import Iterable

from msgspec.structs import replace

from core.model.errors import InvalidInput
from core.model.objects import ApiObject, Value
from core.model.pods import Container, Pod, Requirements
from core.model.resources import amounts_of


class Limit(Value, frozen=True):
    type: str = ""
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    default: dict[str, str] = {}
    default_request: dict[str, str] = {}


class Spec(Value, frozen=True):
    limits: tuple[Limit, ...] | None = None


class LimitRange(ApiObject, frozen=True):
    PLURAL = "limitranges"

    spec: Spec = Spec()


def within_ranges(pod: Pod, ranges: Iterable[LimitRange]) -> Pod:
    """With their defaults. Raises `InvalidInput` for a container outside their bounds."""
    rules = [rule for each in ranges for rule in each.spec.limits or () if rule.type == "Container"]

    def admitted(container: Container) -> Container:
        # Before any admission, the API server copies a limit into a missing request.
        limits = container.resources.limits
        requests = limits | container.resources.requests
        for rule in rules:
            # A stored rule has these filled in from one another, and one in a file does not.
            limits = rule.max | rule.default | limits
            requests = rule.min | rule.max | rule.default | rule.default_request | requests
        container = replace(container, resources=Requirements(requests, limits))
        for rule in rules:
            _check(container, rule)
        return container

    if not rules:
        return pod
    main, init = (tuple(map(admitted, c)) for c in (pod.spec.containers, pod.spec.init_containers))
    return replace(pod, spec=replace(pod.spec, containers=main, init_containers=init))


def _check(container: Container, rule: Limit) -> None:
    least, most = amounts_of(rule.min), amounts_of(rule.max)
    for asked in (container.resources.requests, container.resources.limits):
        for name, amount in amounts_of(asked).items():
            if amount < least.get(name, amount):
                bound = f"at least {rule.min[name]}"
            elif amount > most.get(name, amount):
                bound = f"at most {rule.max[name]}"
            else:
                continue
            raise InvalidInput(f"a LimitRange allows {bound} {name} a container, not {asked[name]}")
