"""Task-group gangs, whose pods are made by a controller or by their own first pod."""

import json
from collections import Counter

from tests.simulation.clock import Violation
from tests.simulation.store import is_terminating, name_of, node_of, notes_of
from tests.simulation.workloads.base import Workload, is_placeholder, is_running

_GROUP = "yunikorn.apache.org/task-group-name"
_GROUPS = "yunikorn.apache.org/task-groups"
_OPTIONS = "yunikorn.apache.org/schedulingPolicyParameters"
# The Bindings of one start land within this long, unless something gets in their way.
_START_SECONDS = 1
# A timeout would hide a gang that is stuck, so some have none within the run.
_NEVER = 100_000


def _by_group(pods):
    return Counter(notes_of(pod)[_GROUP] for pod in pods)


def _has_timed_out(pod):
    return pod["status"].get("reason") == "ResourceReservationTimeout"


class Gang(Workload):
    def __init__(self, cluster, name, **groups):
        """Each group is a pair of its minimum and the cores of one member."""
        super().__init__(cluster, name)
        random = self.random
        self.groups = groups
        self.minimums = Counter({group: size for group, (size, _) in groups.items()})
        self.is_hard = random.random() < 0.5
        self.timeout = random.choice((20, 40, _NEVER))
        self.seconds = random.choice((None, 5, 15))
        declared = [
            {"name": group, "minMember": size, "minResource": {"cpu": str(cpu)}}
            for group, (size, cpu) in groups.items()
        ]
        style = "Hard" if self.is_hard else "Soft"
        self._definition = {
            _GROUPS: json.dumps(declared),
            _OPTIONS: f"placeholderTimeoutInSeconds={self.timeout} gangSchedulingStyle={style}",
            "corral/disruption": random.choice(("single", "all")),
        }
        self._earliest_timeout = cluster.clock.now + self.timeout - 2  # Replicas' clocks differ.
        self._has_been_whole = False
        # A start that loses a member is no longer the scheduler's to complete.
        self._has_lost_a_member = False
        # So is one whose placeholder went before its Binding, unknown to the scheduler.
        self._gone = set()

    def create_member(self, group, *, declares, **fields):
        notes = {_GROUP: group} | (self._definition if declares else {})
        return self.create(annotations=notes, cpu=self.groups[group][1], **fields)

    def pod_changed(self, old, new):
        super().pod_changed(old, new)
        if new and _has_timed_out(new) and self.cluster.clock.now < self._earliest_timeout:
            raise Violation("gangs", f"{name_of(new)} was failed before its gang's timeout")
        if new and node_of(new) and not node_of(old):
            self._has_been_whole |= not self.minimums - _by_group(self._holders())
        elif old and (not new or is_terminating(new) or new["status"]["phase"] == "Failed"):
            self._has_lost_a_member |= not is_placeholder(old) or bool(node_of(old))
            self._gone.add(name_of(old))

    def check_binding(self, pod, oracle):
        clock = self.cluster.clock
        if self.is_hard or clock.now < self._earliest_timeout:
            clock.after(_START_SECONDS, self._check_start, oracle)

    def units(self):
        waiting = self.waiting()
        if any(map(node_of, self.live())):
            return [[pod] for pod in waiting]
        starters = [
            pod
            for group, size in self.minimums.items()
            for pod in [each for each in waiting if notes_of(each)[_GROUP] == group][:size]
        ]
        missing = (self.minimums - _by_group(starters)).elements()
        return (
            [starters + [self._sized(starters[0], group) for group in missing]] if starters else []
        )

    def complaints(self):
        if self.timeout == _NEVER and any(map(node_of, self.live())) and self.waiting():
            return
        if self.is_hard and self._is_partial:
            yield "gangs", f"{self.name} stays partial"
        spares = [pod for pod in self.live() if is_placeholder(pod)]
        missing = self.minimums - _by_group(self.members()) if self.waiting() else Counter()
        if _by_group(spares) - missing or any(map(node_of, spares)):
            yield "placeholders", f"{[name_of(pod) for pod in spares]} are left"

    @property
    def may_be_released(self):
        return self.is_hard and self.cluster.clock.now >= self._earliest_timeout

    @property
    def _is_partial(self):
        has_lost = self._has_lost_a_member or self._gone & self.store.gone_before_binding
        return bool(self._holders()) and not (self._has_been_whole or has_lost)

    def _holders(self):
        return [pod for pod in self.live() if node_of(pod)]

    def _check_start(self, oracle):
        if self._is_partial and oracle.is_undisturbed:
            raise Violation("gangs", f"{self.name} started in part, with nothing in its way")

    def _sized(self, pod, group):
        requests = {"cpu": str(self.groups[group][1])}
        return pod | {"spec": pod["spec"] | {"containers": [{"resources": {"requests": requests}}]}}


class JobGang(Gang):
    """Its pods may come slowly. They work only while all of them run."""

    def __init__(self, cluster, name):
        random = cluster.random
        super().__init__(cluster, name, workers=(random.randint(2, 4), random.randint(1, 2)))
        self._size = self.minimums.total() + (random.random() < 0.2)
        self._batch = random.choice((1, 9, 9))
        self._is_working = self._is_resting = False

    def reconcile(self):
        members = self.members()
        if any(map(_has_timed_out, self.pods.values())):
            self.cancel()
        elif len(members) < self._size and not self._is_resting:
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": self.name}
            meta = {"ownerReferences": [owner | {"controller": True}]}
            for _ in range(min(self._size - len(members), self._batch)):
                self.create_member("workers", declares=True, meta=meta)
            self._is_resting = True
            self.cluster.later(0, 4, self._go_on)
        elif self.seconds and not self._is_working and self._all_run():
            self._is_working = True
            self.cluster.later(1, self.seconds, self._finish)

    def _all_run(self):
        return sum(map(is_running, self.members())) >= self.minimums.total()

    def _go_on(self):
        self._is_resting = False
        self.touch()

    def _finish(self):
        self._is_working = False
        if self._all_run():
            for pod in self.members():
                self.succeed(pod)
            self.cancel()


class DriverGang(Gang):
    """As in Spark, the driver makes its executors once it runs: perhaps fewer than it declared."""

    def __init__(self, cluster, name):
        random = cluster.random
        executors = random.randint(1, 3), random.randint(1, 2)
        super().__init__(cluster, name, driver=(1, 1), executor=executors)
        self._wanted = executors[0] + random.choice((0, 0, 1, 0 if self.timeout == _NEVER else -1))
        self._driver = None
        self._is_working = False

    def reconcile(self):
        if self._driver is None:
            self._driver = self.create_member("driver", declares=True)
        driver = self.store.latest(self._driver)
        if driver not in self.members():
            self.cancel()
        elif is_running(driver):
            owner = {"apiVersion": "v1", "kind": "Pod", "name": name_of(driver), "controller": True}
            meta = {"ownerReferences": [owner | {"uid": driver["metadata"]["uid"]}]}
            for _ in range(self._wanted + 1 - len(self.members())):
                self.create_member("executor", declares=False, meta=meta)
            if self.seconds and not self._is_working:
                self._is_working = True
                self.cluster.later(1, self.seconds, self.succeed, driver)
