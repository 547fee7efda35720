"""A DaemonSet whose pods name Corral."""

from tests.builders import container, metadata
from tests.simulation.quotas import SYSTEM
from tests.simulation.store import has_ended, name_of
from tests.simulation.workloads.base import Workload

_TOLERATIONS = [{"operator": "Exists"}]


class Daemons(Workload):
    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self.queue, self.user = SYSTEM, "ann"
        template = {"spec": {"containers": [container(cpu=1)], "tolerations": _TOLERATIONS}}
        self._stored = self.store.create(
            {
                "kind": "DaemonSet",
                "metadata": metadata(name, "default"),
                "spec": {"template": template},
            }
        )
        self.store.listeners["nodes"].append(lambda *_: self.touch())

    def reconcile(self):
        nodes = [name_of(node) for node in self.store.all("nodes")]
        for pod in list(self.pods.values()):
            if has_ended(pod) or _target(pod) not in nodes:
                self.store.delete(pod)
        served = {_target(pod) for pod in self.pods.values()}
        for node in nodes:
            if node not in served:
                self._create_for(node)

    def allows(self, pod, node):
        return _target(pod) == name_of(node)

    def cancel(self):
        self.store.remove(self._stored)
        super().cancel()

    def _create_for(self, node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": self.name}
        owner |= {"uid": self._stored["metadata"]["uid"], "controller": True}
        self.create(
            f"{self.name}-{node}-{next(self._serial)}",
            cpu=1,
            tolerations=_TOLERATIONS,
            affinity={"nodeAffinity": required},
            meta={"ownerReferences": [owner]},
        )


def _target(pod):
    return name_of(pod).split("-")[1]
