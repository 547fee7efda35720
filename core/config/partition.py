"""What `queues.yaml` means once it is validated: plain values with all inheritance resolved.

Resources go by their Kubernetes names (`cpu`, in millicores). Queue names are in lower case.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from core.config.patterns import compiled
from core.model.resources import Amounts
from core.model.users import User

ROOT = "root"
EVERYONE = "*"

# Unlike in `Amounts`, a name that is absent has no limit, and zero forbids it.
Caps = Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Acl:
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def admits(self, user: User) -> bool:
        return not (
            self.users.isdisjoint((EVERYONE, user.name))
            and self.groups.isdisjoint((EVERYONE, *user.member_of))
        )


@dataclass(frozen=True, slots=True)
class Quota:
    max: Caps = field(default_factory=dict)
    max_applications: int = 0  # Zero is no limit.


@dataclass(frozen=True, slots=True)
class Properties:
    sort_policy: Literal["fifo", "fair"] = "fifo"
    sorts_by_priority: bool = True
    is_priority_fence: bool = False
    priority_offset: int = 0
    preemption_policy: Literal["default", "fence", "disabled"] = "default"
    preemption_delay_seconds: float = 30
    quota_preemption_delay_seconds: float = 0  # Zero is off.
    # As written, unknown keys included.
    text: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Terms:
    """What a queue is owed and allowed. A child template is one of these too."""

    guaranteed: Amounts = field(default_factory=dict)
    quota: Quota = Quota()
    properties: Properties = Properties()


@dataclass(frozen=True, slots=True)
class QueueConfig:
    is_parent: bool = False
    terms: Terms = Terms()
    # For dynamic leaves below it: its own, or else the nearest ancestor's.
    template: Terms = Terms()
    # `submitacl` and `adminacl` together. An ancestor's admits too, and is not folded in.
    acl: Acl = Acl()
    # By name or `*`, in the order of the file.
    user_limits: Mapping[str, Quota] = field(default_factory=dict)
    group_limits: Mapping[str, Quota] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Names:
    """Users or groups: those listed, or those in whose name a regular expression is found."""

    listed: frozenset[str] = frozenset()
    pattern: str = ""

    def include(self, name: str) -> bool:
        return bool(compiled(self.pattern).search(name)) if self.pattern else name in self.listed


@dataclass(frozen=True, slots=True)
class RuleFilter:
    """With neither list, it matches everyone."""

    denies: bool = False
    users: Names | None = None
    groups: Names | None = None

    def passes(self, user: User) -> bool:
        matches = (
            not (self.users or self.groups)
            or (self.users and self.users.include(user.name))
            or (self.groups and any(map(self.groups.include, user.member_of)))
        )
        return bool(matches) != self.denies


@dataclass(frozen=True, slots=True)
class Rule:
    name: Literal["provided", "user", "fixed", "tag"]
    value: str = ""  # In lower case.
    create: bool = False
    parent: "Rule | None" = None
    filter: RuleFilter = RuleFilter()


@dataclass(frozen=True, slots=True)
class NodeSorting:
    # Empty if the file sets none, which acts as `fair` once devices are packed.
    policy: Literal["", "fair", "binpacking"] = ""
    weights: Mapping[str, float] = field(default_factory=lambda: {"cpu": 1.0, "memory": 1.0})

    @property
    def packs_devices(self) -> bool:
        return not self.policy


@dataclass(frozen=True, slots=True)
class Partition:
    # By full path, each parent ahead of its children.
    queues: Mapping[str, QueueConfig]
    # Empty only in `CLOSED_PARTITION`: a file without rules gets one `provided`.
    rules: tuple[Rule, ...]
    node_sorting: NodeSorting = NodeSorting()
    preemption: bool = True
    quota_preemption: bool = False


DEFAULT_PARTITION = Partition(
    {ROOT: QueueConfig(is_parent=True, acl=Acl(frozenset({EVERYONE})))},
    (Rule("tag", "namespace", create=True),),
)

# In force while there is no valid queue file. No rule admits a new application, and the root's
# quota keeps pods from joining one that already runs.
CLOSED_PARTITION = Partition({ROOT: QueueConfig(True, Terms(quota=Quota({"pods": 0})))}, ())
