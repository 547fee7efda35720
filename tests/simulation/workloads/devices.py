"""Pods with device claims, with Kubernetes' claim controller and a driver on every node."""

from collections import Counter
from functools import partial

from tests.devices.objects import (
    DRIVER,
    consumers,
    device_claim,
    device_class,
    device_slice,
    devices_in,
    from_template,
    generated_for,
    gpus,
    option,
    using,
)
from tests.simulation.clock import Violation
from tests.simulation.cluster import GPU
from tests.simulation.store import has_ended, name_of, node_of
from tests.simulation.workloads.plain import Plain

_CLAIMS, _SLICES = "resourceclaims", "resourceslices"
_FINALIZER = "resource.kubernetes.io/delete-protection"


class WithDevices(Plain):
    """Each pod has a claim of its own, or all share one."""

    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self._count, self._shares = self.random.randint(1, 2), self.random.random() < 0.3
        entries = using(name) if self._shares else from_template()
        self.fields = {"cpu": self.random.randint(1, 2), "resourceClaims": entries}
        if self._shares:
            cluster.later(0, 3, self.store.create, device_claim(name, option(self._count)))

    @classmethod
    def install(cls, cluster):
        store = cluster.store
        store.create(device_class())
        store.listeners["nodes"].append(partial(_node_changed, cluster))
        store.listeners[_CLAIMS].append(partial(_claim_changed, cluster))
        for node in store.all("nodes"):
            _publish(store, name_of(node))

    def pod_changed(self, old, new):
        super().pod_changed(old, new)
        if old is None and not self._shares:
            self.cluster.later(0, 3, self._generate, new)
        elif (new is None or has_ended(new)) and (claim := self._claim_of(new or old)):
            self.cluster.later(0, 2, _tidy, self.store, claim)

    def allows(self, pod, node):
        if own := devices_in(self._claim_of(pod) or {}):
            return all(each.startswith(f"{name_of(node)}/") for each in own)
        published = self.store.get(_SLICES, f"{name_of(node)}-{DRIVER}")
        names = {f"{name_of(node)}/{each['name']}" for each in published["spec"]["devices"]}
        return len(names - _taken(self.store).keys()) >= self._count

    def check_binding(self, pod, oracle):
        claim = self._claim_of(pod)
        if (
            not claim
            or name_of(pod) not in consumers(claim)
            or len(devices_in(claim)) != self._count
        ):
            raise Violation("devices", f"{name_of(pod)} got {node_of(pod)} before its devices")

    def complaints(self):
        for pod in self.waiting():
            if name_of(pod) in consumers(self._claim_of(pod) or {}):
                yield "devices", f"{name_of(pod)} waits, and keeps its claim"

    def _claim_of(self, pod):
        name = self.name if self._shares else f"for-{pod['metadata']['uid']}"
        return self.store.get(_CLAIMS, name, "default")

    def _generate(self, pod):
        if self.store.latest(pod):
            claim = device_claim(f"for-{pod['metadata']['uid']}", option(self._count))
            status = generated_for(pod, claim)
            self.store.create(claim)
            self.store.patch(pod, status)


def _taken(store):
    return Counter(each for claim in store.all(_CLAIMS) for each in devices_in(claim))


def _node_changed(cluster, old, new):
    if not (old and new):
        cluster.later(0, 2, _publish, cluster.store, name_of(new or old))


def _publish(store, name):
    node, stored = store.get("nodes", name), store.get(_SLICES, f"{name}-{DRIVER}")
    if node and not stored:
        store.create(device_slice(name, gpus(2 + int(node["status"]["allocatable"][GPU]) // 2)))
    elif stored and not node:
        store.remove(stored)


def _claim_changed(cluster, old, new):
    store = cluster.store
    if twice := [name for name, times in _taken(store).items() if times > 1]:
        raise Violation("devices", f"{twice} are given out twice")
    for gone in _users(old) - _users(new):
        if any(node_of(pod) for pod in _live_pods(store) if pod["metadata"]["uid"] == gone):
            raise Violation("devices", f"{name_of(old)} was taken from a pod that runs")
    if _users(new) - _users(old):
        cluster.later(0, 2, _tidy, store, new)


def _users(claim):
    return {each["uid"] for each in (claim or {}).get("status", {}).get("reservedFor", ())}


def _live_pods(store):
    return [pod for pod in store.all("pods") if not has_ended(pod)]


def _tidy(store, claim):
    if not (claim := store.latest(claim)):
        return
    live = {pod["metadata"]["uid"] for pod in _live_pods(store)}
    if any(owner["uid"] not in live for owner in claim["metadata"].get("ownerReferences", ())):
        store.remove(claim)
    elif _users(claim) - live:
        status = {"reservedFor": [c for c in claim["status"]["reservedFor"] if c["uid"] in live]}
        if not status["reservedFor"] and _FINALIZER in claim["metadata"].get("finalizers", ()):
            status["allocation"] = None
        store.patch(claim, {"status": status})
