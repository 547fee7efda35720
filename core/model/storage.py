"""Claims, volumes and what the storage drivers publish, as far as scheduling reads them."""

import msgspec

from core.model import keys
from core.model.disks import Disks
from core.model.errors import InvalidInput
from core.model.objects import ApiObject, Value
from core.model.quantity import parse_millis
from core.model.selectors import LabelSelector, NodeSelector

_STORAGE_API = "storage.k8s.io/v1"
_MOST_BYTES = 2**63 - 1


def size_bytes(quantity: str) -> int:
    """Kubernetes stores sizes that no disk has, and cuts them to an int64 as this does."""
    try:
        return min(-(-parse_millis(quantity) // 1000), _MOST_BYTES)
    except InvalidInput:
        return _MOST_BYTES


class Phase(Value, frozen=True):
    phase: str = ""


class ClaimResources(Value, frozen=True):
    requests: dict[str, str] = {}


class ClaimSpec(Value, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: ClaimResources = ClaimResources()
    selector: LabelSelector | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class PersistentVolumeClaim(ApiObject, frozen=True):
    PLURAL = "persistentvolumeclaims"

    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and keys.BIND_COMPLETED in self.metadata.annotations

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(keys.BETA_STORAGE_CLASS, self.spec.storage_class_name)

    @property
    def size_bytes(self) -> int:
        return size_bytes(self.spec.resources.requests.get("storage", "0"))

    @property
    def selected_node(self) -> str | None:
        return self.metadata.annotations.get(keys.SELECTED_NODE)


class ClaimReference(Value, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class CsiSource(Value, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class VolumeAffinity(Value, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(Disks, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, str] = {}
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(ApiObject, frozen=True):
    PLURAL = "persistentvolumes"

    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(keys.BETA_STORAGE_CLASS, self.spec.storage_class_name)

    @property
    def size_bytes(self) -> int:
        return size_bytes(self.spec.capacity.get("storage", "0"))

    @property
    def is_free(self) -> bool:
        return (
            self.status.phase == "Available"
            and self.spec.claim_ref is None
            and self.metadata.deletion_timestamp is None
        )

    def is_reserved_for(self, claim: PersistentVolumeClaim) -> bool:
        ref, meta = self.spec.claim_ref, claim.metadata
        return ref is not None and ref.key == meta.key and ref.uid in ("", meta.uid)


class TopologyRequirement(Value, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Value, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(ApiObject, frozen=True):
    API_VERSION = _STORAGE_API
    PLURAL = "storageclasses"

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_consumer(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def can_provision(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")


class DriverSpec(Value, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(ApiObject, frozen=True):
    API_VERSION = _STORAGE_API
    PLURAL = "csidrivers"

    spec: DriverSpec = DriverSpec()


class CSIStorageCapacity(ApiObject, frozen=True):
    API_VERSION = _STORAGE_API
    PLURAL = "csistoragecapacities"

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str = ""
    maximum_volume_size: str = ""

    @property
    def largest_bytes(self) -> int:
        """The largest volume that can be made, or -1 if the driver does not say."""
        quantity = self.maximum_volume_size or self.capacity
        return size_bytes(quantity) if quantity else -1


class AttachLimit(Value, frozen=True):
    count: int | None = None


class NodeDriver(Value, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(Value, frozen=True):
    # The API server writes null for none.
    drivers: tuple[NodeDriver, ...] | None = None


class CSINode(ApiObject, frozen=True):
    API_VERSION = _STORAGE_API
    PLURAL = "csinodes"

    spec: CSINodeSpec = CSINodeSpec()

    @property
    def limits(self) -> dict[str, int]:
        drivers = self.spec.drivers or ()
        return {d.name: d.allocatable.count for d in drivers if d.allocatable.count is not None}

    @property
    def migrated_plugins(self) -> list[str]:
        return self.metadata.annotations.get(keys.MIGRATED_PLUGINS, "").split(",")


class AttachmentSource(Value, frozen=True):
    volume: str = msgspec.field(default="", name="persistentVolumeName")


class AttachmentSpec(Value, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(ApiObject, frozen=True):
    API_VERSION = _STORAGE_API
    PLURAL = "volumeattachments"

    spec: AttachmentSpec = AttachmentSpec()


STORAGE_KINDS: tuple[type[ApiObject], ...] = (
    StorageClass,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    VolumeAttachment,
)
