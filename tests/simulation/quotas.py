"""The operator's queue file, in all its editions.

root ── team ── a, b
     ├─ c
     └─ system, for DaemonSets
"""

import json
import re
from math import inf

from tests.builders import queue_file, settings

LEAVES = ("root.team.a", "root.team.b", "root.c")
SYSTEM = "root.system"
# In an edition these stand beside the queues: a user's cores, and the applications in root.c.
BOB, SLOTS = "bob", "applications"
_EDITION = re.compile(r"# edition (\d+)")


def lineage(leaf):
    return ("root.team", leaf) if leaf.startswith("root.team.") else (leaf,)


def edition_of(text):
    found = _EDITION.match(text)
    return int(found[1]) if found else 0


class Quotas:
    def __init__(self, random, store):
        # The most cores that each queue may use, in each edition.
        self.editions = []
        self._random, self._store = random, store
        self._cuts_evict = random.random() < 0.3
        store.create(settings({"service.volumeBindTimeout": "15s"}))
        self.change()

    def most(self, queue, since):
        return max(edition.get(queue, inf) for edition in self.editions[since:])

    def change(self, *, without=None):
        random = self._random
        maxima = {leaf: random.randint(3, 10) for leaf in LEAVES if random.random() < 0.5}
        if random.random() < 0.4:
            maxima["root.team"] = random.randint(10, 12)
        if random.random() < 0.3:
            maxima[BOB] = random.randint(2, 6)
        if random.random() < 0.3 and without != LEAVES[2]:
            maxima[SLOTS] = random.randint(1, 2)
        maxima.pop(without, None)
        guarantees = {
            leaf: min(random.randint(3, 5), maxima.get(leaf, 5))
            for leaf in LEAVES
            if random.random() < 0.55
        }
        self._publish(maxima, guarantees, without)

    def restore(self):
        """Put the last good file back with every queue, if need be."""
        if self._is_lacking:
            self._publish(*self._last, None)

    def lift(self):
        self._publish({}, {}, None)

    def spoil(self):
        """A scheduler that has missed some editions may then fall back on any earlier one."""
        queues, self._is_lacking = self.editions[0], True
        self.editions.append({queue: self.most(queue, 0) for queue in queues})
        if self._random.random() < 0.5:
            self._write(f"# edition {len(self.editions) - 1}\npartitions: [{{")
        elif stored := self._store.get("configmaps", "yunikorn-configs", "corral"):
            self._store.remove(stored)

    def _publish(self, maxima, guarantees, without):
        def queue(path, *children):
            bounds = {"max": maxima.get(path), "guaranteed": guarantees.get(path)}
            return {
                "name": path.rpartition(".")[2],
                "resources": {key: {"vcore": cores} for key, cores in bounds.items() if cores},
                "queues": [queue(child) for child in children if child != without],
            }

        self.guarantees, self._is_lacking = guarantees, bool(without)
        self._last = maxima, guarantees
        top = [queue("root.team", *LEAVES[:2]), queue(SYSTEM), *queue("root", LEAVES[2])["queues"]]
        delays = {"preemption.delay": "3s", "quota.preemption.delay": "5s"}
        for each in (*top, *top[0]["queues"]):
            is_capped = "max" in each["resources"]
            each["properties"] = delays if is_capped else {"preemption.delay": "3s"}
        if SLOTS in maxima:
            top[-1]["maxapplications"] = maxima[SLOTS]
        limits = [{"users": [BOB], "maxresources": {"vcore": maxima[BOB]}}] if BOB in maxima else []
        partition = {
            "name": "default",
            "preemption": {"quotapreemptionenabled": self._cuts_evict},
            "queues": [{"name": "root", "submitacl": "*", "limits": limits, "queues": top}],
        }
        self._write(f"# edition {len(self.editions)}\n{json.dumps({'partitions': [partition]})}")
        self.editions.append(maxima)

    def _write(self, text):
        if stored := self._store.get("configmaps", "yunikorn-configs", "corral"):
            self._store.patch(stored, {"data": {"queues.yaml": text}})
        else:
            self._store.create(queue_file(text))
