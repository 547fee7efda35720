"""Pods with claims, with the volume controller and a provisioner that can fail."""

from functools import partial

from tests.builders import ZONE, claim, mounts, storage_class, volume
from tests.simulation.clock import Violation
from tests.simulation.cluster import ZONES
from tests.simulation.store import name_of, node_of, notes_of
from tests.simulation.workloads.gangs import JobGang
from tests.simulation.workloads.plain import Plain

_SELECTED = "volume.kubernetes.io/selected-node"
_CLAIMS, _VOLUMES = "persistentvolumeclaims", "persistentvolumes"


class _Mounting:
    """For workloads whose pods each mount one claim."""

    def allows(self, pod, node):
        zone = self._zone_of(self._claim_of(pod)) if "volumes" in pod["spec"] else None
        return zone in (None, node["metadata"]["labels"][ZONE])

    def check_binding(self, pod, oracle):
        if "volumes" in pod["spec"] and not self._claim_of(pod)["spec"].get("volumeName"):
            raise Violation("volumes", f"{name_of(pod)} got {node_of(pod)} before its volume")

    def _claim_of(self, pod):
        return self.store.get(_CLAIMS, pod["spec"]["volumes"][0]["name"], "default")

    def _zone_of(self, wanted):
        if offered := self.store.get(_VOLUMES, wanted["spec"].get("volumeName")):
            term = offered["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]
            return term["matchExpressions"][0]["values"][0]
        return None


class WithVolume(_Mounting, Plain):
    """Its pods share a claim, which may come after them."""

    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self.size = self.random.randint(1, 2)
        self.fields = {"cpu": self.fields["cpu"], "volumes": mounts(name)}
        cluster.later(0, 2, self.store.create, claim(name))

    @classmethod
    def install(cls, cluster):
        store = cluster.store
        store.create(storage_class())
        if cluster.random.random() < 0.5:
            store.create(volume("spare", on={ZONE: [cluster.random.choice(ZONES)]}))
        store.listeners[_CLAIMS].append(partial(_claim_changed, cluster))
        store.listeners[_VOLUMES].append(partial(_volume_changed, cluster))


class GangWithVolumes(_Mounting, JobGang):
    """Each member has a new claim, so a start takes as long as its slowest volume."""

    def create_member(self, group, **fields):
        name = f"{self.name}-data{next(self._serial)}"
        self.store.create(claim(name))
        return super().create_member(group, volumes=mounts(name), **fields)


def _claim_changed(cluster, old, new):
    node = notes_of(new).get(_SELECTED)
    if node and node != notes_of(old).get(_SELECTED):
        is_slow = cluster.is_stormy and cluster.random.random() < 0.3
        cluster.later(0, 25 if is_slow else 2, _provision, cluster, new, node)


def _provision(cluster, wanted, node_name):
    store = cluster.store
    wanted, node = store.latest(wanted), store.get("nodes", node_name)
    name = f"for-{name_of(wanted)}"
    if store.get(_VOLUMES, name) or wanted["spec"].get("volumeName"):
        return
    if node is None or (cluster.is_stormy and cluster.random.random() < 0.2):
        if notes_of(wanted).get(_SELECTED) == node_name:
            store.patch(wanted, {"metadata": {"annotations": {_SELECTED: None}}})
        return
    reference = {key: wanted["metadata"][key] for key in ("namespace", "name", "uid")}
    store.create(volume(name, on={ZONE: [node["metadata"]["labels"][ZONE]]}, claimRef=reference))


def _volume_changed(cluster, old, new):
    if new and "claimRef" in new["spec"] and not (old and "claimRef" in old["spec"]):
        cluster.later(0, 1, _complete, cluster.store, new)


def _complete(store, offered):
    """A second volume for one claim is deleted, as its reclaim policy would have it."""
    wanted = store.get(_CLAIMS, offered["spec"]["claimRef"]["name"], "default")
    if wanted["spec"].get("volumeName"):
        store.remove(offered)
        return
    store.patch(offered, {"status": {"phase": "Bound"}})
    done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    store.patch(wanted, {"metadata": done, "spec": {"volumeName": name_of(offered)}})
