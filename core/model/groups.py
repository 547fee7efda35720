"""What is common to the objects that declare a gang on behalf of its pods."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from core.model.errors import InvalidInput
from core.model.gangs import MAX_GROUPS, MAX_MEMBERS, is_resource
from core.model.objects import ApiObject, Value
from core.model.resources import Amounts, amounts_of, is_class_resource

Quantities = dict[str, str | int | float]

# Volcano's own controller also writes what a ResourceQuota would count. Huge pages cannot be split.
_NOT_RESERVED = re.compile(r"hugepages-|pods$|count/|requests\.|limits\.")


@dataclass(frozen=True, slots=True)
class Declaration:
    minimum: int
    # Of that minimum, how many must be of each task.
    tasks: Mapping[str, int] = field(default_factory=dict)
    # What the gang needs in all, members that do not exist yet included.
    resources: Amounts = field(default_factory=dict)
    timeout_seconds: int = 0


class Group(ApiObject, frozen=True):
    # What messages call it.
    TITLE: ClassVar[str]

    # A struct cannot have `ABCMeta`, so only mypy enforces this.
    @abstractmethod
    def declaration(self) -> Declaration:
        """Raises `InvalidInput`, naming the field."""


class Condition(Value, frozen=True):
    type: str = ""
    message: str = ""


class Status(Value, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] | None = None


class PodGroup(Group, frozen=True):
    PLURAL = "podgroups"
    # The phase of one that may have pods, but has none on a node. Then where that is written.
    ADMITTED: ClassVar[str]
    STATUS_SUBRESOURCE: ClassVar[str]

    status: Status = Status()

    @property
    def queue(self) -> str:
        return ""


def declared(
    minimum: int, quantities: Quantities | None, tasks: Mapping[str, int], timeout_seconds: int = 0
) -> Declaration:
    if not 0 <= minimum <= MAX_MEMBERS:
        raise InvalidInput(f"minMember: {minimum} is not between 0 and {MAX_MEMBERS}")
    if len(tasks) > MAX_GROUPS:
        raise InvalidInput(f"minTaskMember: {len(tasks)} tasks are more than {MAX_GROUPS}")
    asked = {
        name: str(amount).strip()
        for name, amount in (quantities or {}).items()
        if is_resource(name) and not (_NOT_RESERVED.match(name) or is_class_resource(name))
    }
    try:
        resources = {name: amount for name, amount in amounts_of(asked).items() if amount}
    except InvalidInput as error:
        raise InvalidInput(f"minResources: {error}") from None
    return Declaration(minimum, tasks, resources, max(timeout_seconds, 0))
