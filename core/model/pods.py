"""Pods, as far as scheduling reads them."""

import msgspec

from core.model.disks import Disks
from core.model.objects import ApiObject, Value
from core.model.selectors import LabelSelector, NodeSelector, NodeSelectorTerm
from core.model.taints import Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Requirements(Value, frozen=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}


class Port(Value, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = ""


class RestartRule(Value, frozen=True):
    action: str = ""


class Mount(Value, frozen=True):
    bind_mount_options: tuple[str, ...] = ()


class Container(Value, frozen=True):
    name: str = ""
    resources: Requirements = Requirements()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """For an init container: whether it keeps running beside the others."""
        return self.restart_policy == "Always"


class NodePreference(Value, frozen=True):
    weight: int = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: tuple[NodePreference, ...] = msgspec.field(default=(), name=_PREFERRED)


class PodAffinityTerm(Value, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class PodPreference(Value, frozen=True):
    weight: int = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Value, frozen=True):
    required: tuple[PodAffinityTerm, ...] = msgspec.field(default=(), name=_REQUIRED)
    preferred: tuple[PodPreference, ...] = msgspec.field(default=(), name=_PREFERRED)


class Affinity(Value, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Value, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Present(Value, frozen=True):
    """A part of the spec that matters only for being there."""


class Named(Value, frozen=True):
    name: str = ""


class DeviceClaimName(Value, frozen=True):
    """One without a claim's name has a template."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class DeviceClaimStatus(Value, frozen=True):
    """One without a claim's name needs no claim."""

    name: str = ""
    resource_claim_name: str = ""


class ClaimSource(Value, frozen=True):
    claim_name: str = ""


class Volume(Disks, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None

    @property
    def is_storage(self) -> bool:
        """False for config maps, secrets and the like, which any node can mount."""
        return self != Volume(name=self.name)


class PodSpec(Value, frozen=True):
    scheduler_name: str = ""
    node_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    image_pull_secrets: tuple[Named, ...] = ()
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements | None = None
    overhead: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    host_network: bool = False
    host_users: bool = True
    volumes: tuple[Volume, ...] = ()
    scheduling_gates: tuple[Present, ...] = ()
    resource_claims: tuple[DeviceClaimName, ...] = ()
    scheduling_group: Present | None = None
    workload_ref: Present | None = None


class Condition(Value, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class ContainerStatus(Value, frozen=True):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: dict[str, str] = {}


class PodStatus(Value, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Requirements | None = None
    allocated_resources: dict[str, str] = {}
    nominated_node_name: str = ""
    resource_claim_statuses: tuple[DeviceClaimStatus, ...] = ()


class Pod(ApiObject, frozen=True):
    PLURAL = "pods"

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_ready_to_place(self) -> bool:
        return not self.spec.scheduling_gates and not self.metadata.deletion_timestamp

    @property
    def disruption(self) -> str:
        """The message of its `DisruptionTarget` condition, while that holds."""
        marks = (c for c in self.status.conditions if c.type == "DisruptionTarget")
        return next((c.message for c in marks if c.status == "True"), "")

    @property
    def scheduled_condition(self) -> Condition | None:
        return next((c for c in self.status.conditions if c.type == "PodScheduled"), None)
