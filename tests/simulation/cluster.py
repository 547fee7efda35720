"""The rest of Kubernetes: nodes, their kubelets, and the garbage collectors."""

from itertools import count

from tests.builders import ZONE, node, pod
from tests.simulation.store import has_ended, is_terminating, name_of, node_of

APPLICATION = "yunikorn.apache.org/app-id"
QUEUE = "yunikorn.apache.org/queue"
PLACEHOLDER = "internal.yunikorn.apache.org/placeholder"
STRANGER = "stranger"
GPU = "nvidia.com/gpu"
ZONES = ("east", "west")


class Cluster:
    def __init__(self, clock, random, store):
        self.clock, self.random, self.store = clock, random, store
        # Whether faults are still being injected.
        self.is_stormy = True
        # How many things kubelets and controllers have yet to do.
        self.chores = 0
        # Each by its name, which is also the application id of its pods.
        self.workloads = {}
        self._serial = count()
        store.listeners["pods"].append(self._pod_changed)

    def later(self, least, most, call, *args):
        self.chores += 1
        self.clock.after(self.random.uniform(least, most), self._do, call, args)

    def add_node(self, **fields):
        random = self.random
        size = {"cpu": random.choice((4, 4, 6, 8)), "extra": {GPU: random.choice((0, 0, 2))}}
        fields = size | {"labels": {ZONE: random.choice(ZONES)}} | fields
        return self.store.create(node(f"node{next(self._serial)}", **fields))

    def add_stranger(self, host):
        """Another scheduler's pod, which takes a core if there is one."""
        if self._spare_cores(host) > 0:
            name = f"{STRANGER}{next(self._serial)}"
            return self.store.create(
                pod(name, cpu=1, schedulerName="other", nodeName=name_of(host))
            )
        return None

    def remove_node(self, json):
        """It may be back under its name before its pods have been collected."""
        self.store.remove(json)
        self.later(1, 10, self._collect_orphans, name_of(json))
        if self.random.random() < 0.5:
            self.later(0, 20, self.store.create, json)

    def workload_of(self, json):
        return self.workloads.get(json["metadata"].get("labels", {}).get(APPLICATION))

    def _do(self, call, args):
        self.chores -= 1
        call(*args)

    def _pod_changed(self, old, new):
        if new is None:
            self.later(0, 3, self._collect_dependants)
        elif is_terminating(new) and not is_terminating(old):
            grace = new["spec"].get("terminationGracePeriodSeconds", 30)
            self.later(grace / 2, grace, self.store.remove, new)
        elif node_of(new) and not (old and node_of(old)):
            self.later(0, 0.5, self._start, new)
        elif not old and new["metadata"].get("ownerReferences", [{}])[0].get("kind") == "Pod":
            self.later(0, 3, self._collect_dependants)

    def _start(self, json):
        host, json = self.store.get("nodes", node_of(json)), self.store.latest(json)
        if json and not host:
            self.later(1, 10, self.store.remove, json)
        elif json and json["status"]["phase"] == "Pending":
            refusal = {"phase": "Failed", "reason": "OutOfcpu"}
            status = refusal if self._spare_cores(host) < 0 else {"phase": "Running"}
            self.store.patch(json, {"status": status})

    def _spare_cores(self, host):
        here = (
            p for p in self.store.all("pods") if node_of(p) == name_of(host) and not has_ended(p)
        )
        taken = sum(int(p["spec"]["containers"][0]["resources"]["requests"]["cpu"]) for p in here)
        return int(host["status"]["allocatable"]["cpu"]) - taken

    def _collect_orphans(self, name):
        for each in self.store.all("pods"):
            if node_of(each) == name and not self.store.get("nodes", name):
                self.store.remove(each)
            elif node_of(each) == name:
                self._start(each)

    def _collect_dependants(self):
        for each in self.store.all("pods"):
            for owner in each["metadata"].get("ownerReferences", ()):
                if owner["kind"] == "Pod":
                    found = self.store.get("pods", owner["name"], each["metadata"]["namespace"])
                    if not found or found["metadata"]["uid"] != owner["uid"]:
                        self.store.delete(each)
