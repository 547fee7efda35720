"""The in-tree disk types that pods and volumes can name, and the CSI drivers that serve them."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import msgspec

from core.model.objects import Value


class Plugin(NamedTuple):
    name: str
    driver: str
    # The node label in which the driver publishes its zone, if migration rewrites zones to it.
    zone_label: str = ""


_EBS = Plugin("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone")
_GCE = Plugin("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone")
_AZURE = Plugin("kubernetes.io/azure-disk", "disk.csi.azure.com")
_CINDER = Plugin(
    "kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
)
_PORTWORX = Plugin("kubernetes.io/portworx-volume", "pxd.portworx.com")

DRIVER_OF_PLUGIN = {each.name: each.driver for each in (_EBS, _GCE, _AZURE, _CINDER, _PORTWORX)}


class NumberedDisk(Value, frozen=True):
    volume_id: str = msgspec.field(default="", name="volumeID")


class GceDisk(Value, frozen=True):
    pd_name: str = ""
    read_only: bool = False


class AzureDisk(Value, frozen=True):
    uri: str = msgspec.field(default="", name="diskURI")


class IscsiDisk(Value, frozen=True):
    iqn: str = ""
    read_only: bool = False


class RbdDisk(Value, frozen=True):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Disks(Value, frozen=True):
    """At most one is set."""

    aws_elastic_block_store: NumberedDisk | None = None
    azure_disk: AzureDisk | None = None
    cinder: NumberedDisk | None = None
    gce_persistent_disk: GceDisk | None = None
    iscsi: IscsiDisk | None = None
    portworx_volume: NumberedDisk | None = None
    rbd: RbdDisk | None = None

    def migrated(self, zone: str = "") -> tuple[Plugin, str] | None:
        """Its plugin and its handle under CSI. A GCE disk's name is unique only within a zone."""
        if ebs := self.aws_elastic_block_store:
            return _EBS, ebs.volume_id.rpartition("/")[2]
        if gce := self.gce_persistent_disk:
            return _GCE, f"projects/UNSPECIFIED/zones/{zone or 'UNSPECIFIED'}/disks/{gce.pd_name}"
        if self.azure_disk:
            return _AZURE, self.azure_disk.uri
        if self.cinder:
            return _CINDER, self.cinder.volume_id
        if self.portworx_volume:
            return _PORTWORX, self.portworx_volume.volume_id
        return None

    def locks(self) -> Iterator[tuple[Hashable, bool]]:
        """What an inline mount takes on its node, and whether other readers may share it."""
        if ebs := self.aws_elastic_block_store:
            yield ("ebs", ebs.volume_id), False
        if gce := self.gce_persistent_disk:
            yield ("gce", gce.pd_name), gce.read_only
        if iscsi := self.iscsi:
            yield ("iscsi", iscsi.iqn), iscsi.read_only
        if rbd := self.rbd:
            for monitor in rbd.monitors:
                yield ("rbd", monitor, rbd.pool, rbd.image), rbd.read_only
