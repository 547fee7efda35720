"""Devices, their classes and the claims for them: `resource.k8s.io/v1`."""

from typing import Any, NamedTuple

import msgspec

from core.model.objects import ApiObject, Meta, Value
from core.model.pods import Pod, Present
from core.model.selectors import NodeSelector
from core.model.taints import Taint, Toleration

FINALIZER = "resource.kubernetes.io/delete-protection"
MOST_DEVICES = 32
MOST_CONSUMERS = 256

# Driver, pool and name.
DeviceId = tuple[str, str, str]


class _Dynamic(ApiObject, frozen=True):
    API_VERSION = "resource.k8s.io/v1"
    IS_OPTIONAL = True


class Expression(Value, frozen=True):
    expression: str = ""


class DeviceSelector(Value, frozen=True):
    cel: Expression = Expression()


class Opaque(Value, frozen=True):
    driver: str = ""
    parameters: Any = None


class Configuration(Value, frozen=True):
    source: str = ""
    requests: tuple[str, ...] = ()
    opaque: Opaque | None = None


class DeviceClassSpec(Value, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    config: tuple[Configuration, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(_Dynamic, frozen=True):
    PLURAL = "deviceclasses"

    spec: DeviceClassSpec = DeviceClassSpec()

    @property
    def resource_names(self) -> tuple[str, str]:
        """By which a container can ask for its devices without a claim. The first may be empty."""
        implicit = f"deviceclass.resource.kubernetes.io/{self.metadata.name}"
        return self.spec.extended_resource_name, implicit


class Attribute(Value, frozen=True):
    """Exactly one is set, or none for a list of values."""

    integer: int | None = msgspec.field(default=None, name="int")
    boolean: bool | None = msgspec.field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class Capacity(Value, frozen=True):
    value: str = "0"


class Device(Value, frozen=True):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    taints: tuple[Taint, ...] = ()
    consumes_counters: tuple[Present, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False
    node_allocatable_resources: Present | None = None
    # Its name in Kubernetes 1.36.
    node_allocatable_resource_mappings: Present | None = None


class Pool(Value, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Value, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    skip_node_operations: tuple[str, ...] = ()
    # The API server sends null for none.
    listed: tuple[Device, ...] | None = msgspec.field(default=None, name="devices")

    @property
    def devices(self) -> tuple[Device, ...]:
        return self.listed or ()


class ResourceSlice(_Dynamic, frozen=True):
    PLURAL = "resourceslices"

    spec: SliceSpec = SliceSpec()


class TaintSelector(Value, frozen=True):
    """An empty part matches any."""

    driver: str = ""
    pool: str = ""
    device: str = ""

    def covers_pool(self, driver: str, pool: str) -> bool:
        return self.driver in ("", driver) and self.pool in ("", pool)


class TaintRuleSpec(Value, frozen=True):
    # Without one, no device is tainted.
    device_selector: TaintSelector | None = None
    taint: Taint = Taint()


class DeviceTaintRule(_Dynamic, frozen=True):
    """Served from Kubernetes 1.37."""

    PLURAL = "devicetaintrules"

    spec: TaintRuleSpec = TaintRuleSpec()


class DeviceToleration(Toleration, frozen=True):
    """Whole, since an allocation repeats it for the controller that evicts."""

    toleration_seconds: int | None = None


class ExactRequest(Value, frozen=True):
    """Also one of the alternatives under `firstAvailable`, which have names."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: Present | None = None
    derived_attributes: tuple[Present, ...] = ()


class DeviceRequest(Value, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def options(self) -> dict[str, ExactRequest]:
        """In order of preference, each under the name that an allocation gives it."""
        if self.exactly:
            return {self.name: self.exactly}
        return {f"{self.name}/{each.name}": each for each in self.first_available}


class Constraint(Value, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class DeviceClaim(Value, frozen=True):
    # The API server sends null for none.
    listed: tuple[DeviceRequest, ...] | None = msgspec.field(default=None, name="requests")
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Configuration, ...] = ()

    @property
    def requests(self) -> tuple[DeviceRequest, ...]:
        return self.listed or ()


class ResourceClaimSpec(Value, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class Result(Value, frozen=True):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    # Only another scheduler writes these two.
    binding_conditions: tuple[str, ...] = ()
    share_id: str = msgspec.field(default="", name="shareID")


class Results(Value, frozen=True):
    results: tuple[Result, ...] = ()
    config: tuple[Configuration, ...] = ()


class Allocation(Value, frozen=True):
    devices: Results = Results()
    node_selector: NodeSelector | None = None

    @property
    def taken(self) -> list[DeviceId]:
        """Admin access keeps nobody from a device."""
        return [(r.driver, r.pool, r.device) for r in self.devices.results if not r.admin_access]


class Consumer(Value, frozen=True):
    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""


class ResourceClaimStatus(Value, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class GuardedMeta(Meta, frozen=True):
    finalizers: tuple[str, ...] = ()


class ResourceClaim(_Dynamic, frozen=True):
    PLURAL = "resourceclaims"

    metadata: GuardedMeta = GuardedMeta()
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()

    def is_reserved_for(self, pod: Pod) -> bool:
        return any(each.uid == pod.metadata.uid for each in self.status.reserved_for)


DEVICE_KINDS: tuple[type[ApiObject], ...] = (
    DeviceClass,
    DeviceTaintRule,
    ResourceSlice,
    ResourceClaim,
)


class ClaimUse(NamedTuple):
    """An entry of a pod's `resourceClaims`."""

    name: str
    # Empty until the claim has been generated from its template.
    key: str
    is_generated: bool


def claim_uses(pod: Pod) -> tuple[ClaimUse, ...]:
    """Each claim once. An entry for which the controller generated nothing is left out."""
    generated = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    uses: dict[str, ClaimUse] = {}
    for entry in pod.spec.resource_claims:
        if name := entry.resource_claim_name or generated.get(entry.name):
            key = f"{pod.metadata.namespace}/{name}"
            uses.setdefault(key, ClaimUse(entry.name, key, not entry.resource_claim_name))
        elif entry.name not in generated:
            uses[entry.name] = ClaimUse(entry.name, "", True)
    return tuple(uses.values())


def applies_to(names: tuple[str, ...], option: str) -> bool:
    """For the `requests` of a constraint or a configuration."""
    return not names or option in names or option.partition("/")[0] in names
