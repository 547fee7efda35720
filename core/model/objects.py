"""What every Kubernetes object has in common.

The structs in this package mirror the API's JSON but name only the fields that Corral reads, so
decoding skips the rest (`managedFields` included). They are never encoded back into a write,
which would drop what they leave out.
"""

from datetime import datetime
from typing import ClassVar

import msgspec


class Value(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """An immutable piece of API JSON. It holds no cycles, so the collector need not visit it."""


class OwnerReference(Value, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False

    @property
    def is_daemon_set(self) -> bool:
        """Other API groups have kinds of this name, and anyone may claim one as an owner."""
        return self.kind == "DaemonSet" and self.api_version == "apps/v1"


class Meta(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def key(self) -> str:
        """`namespace/name`, or the bare name of a cluster-wide object."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def created(self) -> float:
        """In Unix seconds."""
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class ApiObject(Value, frozen=True):
    """A stored object. Each subclass says where the API serves it."""

    API_VERSION: ClassVar[str] = "v1"
    PLURAL: ClassVar[str]
    # Whether some clusters do not serve it. They count as having none.
    IS_OPTIONAL: ClassVar[bool] = False

    metadata: Meta = Meta()

    @classmethod
    def path(cls, namespace: str = "", name: str = "") -> str:
        """The URL path of the collection, or of one object in it."""
        root = "apis" if "/" in cls.API_VERSION else "api"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{root}/{cls.API_VERSION}{scope}/{cls.PLURAL}" + (f"/{name}" if name else "")


class Namespace(ApiObject, frozen=True):
    PLURAL = "namespaces"


class ConfigMap(ApiObject, frozen=True):
    PLURAL = "configmaps"

    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}


class Secret(ApiObject, frozen=True):
    PLURAL = "secrets"

    data: dict[str, bytes] = {}
