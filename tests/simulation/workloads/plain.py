"""Alike pods that run for a while or for ever, and are made again when they are lost."""

from tests.builders import ZONE
from tests.simulation.cluster import GPU, ZONES
from tests.simulation.workloads.base import Workload, is_running


class Plain(Workload):
    IS_LOOSE = True

    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        random = self.random
        self.size = random.randint(1, 4)
        self.fields = {"cpu": random.choice((1, 1, 2, 3, 4))}
        if random.random() < 0.2:
            self.fields["extra"] = {GPU: 1}
        if random.random() < 0.2:
            self.fields["nodeSelector"] = {ZONE: random.choice(ZONES)}
        self._seconds = random.choice((None, None, 5, 15))
        self._finished = set()

    def reconcile(self):
        """Names are used again, as a StatefulSet's are."""
        for name in (f"{self.name}-{number}" for number in range(self.size)):
            if name not in self.pods and name not in self._finished:
                self.create(name, **self.fields)
            elif name in self.pods and self.pods[name]["status"]["phase"] == "Failed":
                self.store.delete(self.pods[name])

    def pod_changed(self, old, new):
        super().pod_changed(old, new)
        if new and new["status"]["phase"] == "Succeeded":
            self._finished.add(new["metadata"]["name"])
        elif new and self._seconds and is_running(new) and not is_running(old):
            self.cluster.later(1, self._seconds, self.succeed, new)
