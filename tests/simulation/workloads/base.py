"""What every kind of work has: a controller for its pods, and rules of its own for the oracle."""

from abc import ABC, abstractmethod
from itertools import count

from tests.builders import pod, run_by
from tests.simulation.cluster import APPLICATION, PLACEHOLDER, QUEUE
from tests.simulation.quotas import BOB, LEAVES
from tests.simulation.store import has_ended, is_terminating, name_of, node_of, notes_of

PRIORITIES = {"": 0, "high": 100}


def is_placeholder(pod):
    return PLACEHOLDER in notes_of(pod)


def is_running(pod):
    return pod["status"]["phase"] == "Running" and not is_terminating(pod)


class Workload(ABC):
    # Whether any one of its pods may ask for evictions, or be evicted, without the others.
    IS_LOOSE = False
    # Whether the scheduler may now delete its pods, other than as victims.
    may_be_released = False

    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self.store, self.random = cluster.store, cluster.random
        self.queue = self.random.choice(LEAVES)
        self.user = self.random.choice(("ann", "ann", BOB))
        self.is_over = False
        # Those that are stored, by name. Placeholders are among them.
        self.pods = {}
        self._priority_class = self.random.choice(("", "", "", "high"))
        self._grace = self.random.choice((0, 2, 8))
        self._serial = count()
        self._is_due = False

    @classmethod  # noqa: B027 (most have nothing to set up)
    def install(cls, cluster):
        """Set up what all workloads of this kind share."""

    @abstractmethod
    def reconcile(self):
        """Called at the start, and soon after any change to its pods."""

    def allows(self, pod, node):
        """Whether a pod could use a node, apart from room, taints and its node selector."""
        return True

    def check_binding(self, pod, oracle):  # noqa: B027 (most have no rule of their own)
        """Raise `Violation` if the pod should not have got the node that it just has."""

    def units(self):
        """The lists of waiting pods that must not be left waiting if they fit together."""
        return [[pod] for pod in self.waiting()]

    def complaints(self):
        """Pairs of a rule and a detail, for what must not last once faults have stopped."""
        return ()

    def live(self):
        return [pod for pod in self.pods.values() if not has_ended(pod) and not is_terminating(pod)]

    def members(self):
        return [pod for pod in self.live() if not is_placeholder(pod)]

    def waiting(self):
        return [pod for pod in self.members() if not node_of(pod)]

    def create(self, name=None, *, annotations=None, **fields):
        json = pod(
            name or f"{self.name}-{next(self._serial)}",
            labels={APPLICATION: self.name, QUEUE: self.queue},
            annotations=run_by(self.user) | (annotations or {}),
            priorityClassName=self._priority_class,
            priority=PRIORITIES[self._priority_class],
            terminationGracePeriodSeconds=self._grace,
            **fields,
        )
        return self.store.create(json)

    def succeed(self, pod):
        if (pod := self.store.latest(pod)) and is_running(pod):
            self.store.patch(pod, {"status": {"phase": "Succeeded"}})

    def cancel(self):
        """Its user deletes it. Placeholders are left to the scheduler and the collector."""
        self.is_over = True
        for each in self.members():
            self.store.delete(each)

    def pod_changed(self, old, new):
        if new:
            self.pods[name_of(new)] = new
        else:
            del self.pods[name_of(old)]
        if (
            not old
            or not new
            or old["status"]["phase"] != new["status"]["phase"]
            or is_terminating(new)
        ):
            self.touch()

    def touch(self):
        if not self._is_due:
            self._is_due = True
            self.cluster.later(0, 1, self._reconcile)

    def _reconcile(self):
        self._is_due = False
        if not self.is_over:
            self.reconcile()
