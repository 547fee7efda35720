"""Pods of which no two may share a node."""

from tests.builders import HOST
from tests.simulation.cluster import APPLICATION
from tests.simulation.store import has_ended, name_of, node_of
from tests.simulation.workloads.plain import Plain


class Apart(Plain):
    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self.size = min(self.size, 3)
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {APPLICATION: name}}}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        self.fields["affinity"] = {"podAntiAffinity": required}

    def allows(self, pod, node):
        others = (each for name, each in self.pods.items() if name != name_of(pod))
        return not any(node_of(each) == name_of(node) and not has_ended(each) for each in others)
