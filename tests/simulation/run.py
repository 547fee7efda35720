"""One seed's run.

1. The storm: work arrives while faults strike. Each seed draws its own few kinds of fault, since
   with all of them at once little would get far enough to go wrong.
2. The calm: faults stop, and the cluster must come to a rest of which the oracle has no complaint.
3. Plenty: with room and quota for all, every pod must run.
"""

import logging
from collections import Counter
from itertools import count
from math import inf
from random import Random

from tests.builders import ZONE, metadata, namespace
from tests.simulation.api import Api
from tests.simulation.clock import Clock, Violation
from tests.simulation.cluster import GPU, ZONES, Cluster
from tests.simulation.faults import FAULTS
from tests.simulation.network import MISHAPS, Network
from tests.simulation.oracle import Oracle
from tests.simulation.quotas import Quotas
from tests.simulation.replica import Replica
from tests.simulation.store import Store
from tests.simulation.workloads import KINDS
from tests.simulation.workloads.base import PRIORITIES

STORM_SECONDS = 55
# Longer than a dead watch goes unnoticed, and than room is held for a DaemonSet.
_PATIENCE_SECONDS = 400
_LONGEST_SECONDS = 2000
_LOOK_SECONDS = 3


def play(seed, history=None, faults=FAULTS):
    """Gives counts of what happened, or raises. Given a list, it writes the history there."""
    logging.disable()
    try:
        return Run(seed, history).play(faults)
    finally:
        logging.disable(logging.NOTSET)


class Run:
    def __init__(self, seed, history):
        self.counts = Counter()
        self.random = Random(seed)
        self.clock = Clock(history)
        self.store = Store(self.clock)
        self.network = Network(self.clock, self.random, Api(self.store), self.counts)
        self.cluster = Cluster(self.clock, self.random, self.store)
        self.quotas = Quotas(self.random, self.store)
        self.oracle = Oracle(self.cluster, self.quotas, self.network, self.counts)
        self.replicas = []
        self._serial = count()
        # Faults that wait for the scheduler's next move, since that is when they hurt.
        self._ambushes = []
        self.network.api.auditors.append(self._spring_ambush)
        self.store.listeners["pods"].insert(0, self._pod_changed)

    @property
    def leader(self):
        return next((each for each in reversed(self.replicas) if each.lease.is_held), None)

    def target(self):
        """A replica for a fault to strike, most often the leader."""
        return self.random.choice((self.leader, self.leader, *self.replicas))

    def play(self, faults):
        self._furnish()
        self._storm(faults)
        self._calm()
        self._plenty()
        self.counts["seconds"] = round(self.clock.now)
        self.counts["handovers"] = self.store.all("leases")[0]["spec"].get("leaseTransitions", 0)
        return self.counts

    def _furnish(self):
        random, store = self.random, self.store
        store.create(namespace("default"))
        for name, value in PRIORITIES.items():
            if name:
                store.create({"kind": "PriorityClass", "metadata": metadata(name), "value": value})
        for _ in range(random.randint(2, 3)):
            node = self.cluster.add_node()
            if random.random() < 0.3:
                self.cluster.add_stranger(node)
        for kind in KINDS:
            kind.install(self.cluster)
        self.network.api.page_size = random.choice((3, 500, 500))
        self._start_replica()
        self.clock.after(random.uniform(0, 5), self._start_replica)

    def _storm(self, faults):
        random, clock = self.random, self.clock
        for kind in random.choices(list(KINDS), list(KINDS.values()), k=random.randint(5, 9)):
            clock.at(random.triangular(0, STORM_SECONDS, 0), self._submit, kind)
        for fault in random.choices(random.choices(faults, k=5), k=random.randint(2, 12)):
            plan = random.choice((self._strike, self._ambushes.append))
            clock.at(random.uniform(1, STORM_SECONDS), plan, fault)
        clock.run(1)
        self.network.mishaps = random.sample(MISHAPS, random.randint(1, 4))
        self.network.risk = random.choice((0, 0.05, 0.2, 0.4))
        self.network.basic_risk = random.choice((0, 0, 0.02, 0.1))
        while clock.now < STORM_SECONDS:
            clock.run(random.uniform(1, 15))
            self._check_books()

    def _calm(self):
        """Standbys are let go once one leads, since their polling is most of a run's cost."""
        self.clock.note("the faults stop")
        self.cluster.is_stormy = False
        self.network.risk = self.network.basic_risk = 0
        for replica in self.replicas:
            replica.writes_left = inf
        if self.random.random() < 0.95:
            for stream in [each for each in self.network.streams if each.is_dead]:
                stream.cut()
        self.quotas.restore()
        self._come_to_rest()

    def _plenty(self):
        self.clock.note("there is room and quota for all")
        self.quotas.lift()
        for zone in ZONES:
            self.cluster.add_node(cpu=100, extra={GPU: 100}, labels={ZONE: zone})
        self._come_to_rest()

    def _come_to_rest(self):
        clock, began = self.clock, self.clock.now
        while True:
            clock.run(_LOOK_SECONDS)
            self._dismiss_standbys()
            quiet_seconds = clock.now - max(self.store.changed_at, began)
            if clock.now > began + _LONGEST_SECONDS:
                raise Violation("progress", "the cluster never comes to rest")
            if self.cluster.chores or quiet_seconds < _LOOK_SECONDS:
                continue
            leader = self.leader if self.leader and self.leader.pilot.synced else None
            complaint = next(self.oracle.complaints(leader), None)
            self._check_books()
            if complaint is None:
                return
            if quiet_seconds > _PATIENCE_SECONDS:
                raise Violation(*complaint)
            clock.run(quiet_seconds / 3)

    def _dismiss_standbys(self):
        if (leader := self.leader) and leader.lease.may_write(self.clock.now):
            for replica in list(self.replicas):
                if replica is not leader:
                    replica.terminate()

    def _check_books(self):
        for replica in self.replicas:
            if replica.pilot and replica.pilot.synced:
                self.oracle.check_books(replica)
                replica.wake()

    def _submit(self, kind):
        name = f"{kind.__name__.lower()}{len(self.cluster.workloads)}"
        self.cluster.workloads[name] = workload = kind(self.cluster, name)
        workload.reconcile()

    def _strike(self, fault):
        if struck := fault(self):
            self.clock.note("FAULT", fault.__name__, struck)
            self.counts[fault.__name__.replace("_", " ")] += 1

    def _spring_ambush(self, _sender, _method, address, *_):
        is_due = self._ambushes and self.cluster.is_stormy and address.plural != "leases"
        if is_due and self.random.random() < 0.3:
            self.clock.after(0, self._strike, self._ambushes.pop())

    def _pod_changed(self, old, new):
        if workload := self.cluster.workload_of(new or old):
            workload.pod_changed(old, new)

    def _start_replica(self):
        if self.cluster.is_stormy or not self.replicas:
            name = f"scheduler{next(self._serial)}"
            self.clock.note(name, "starts")
            replica = Replica(name, self.network, heard=self.oracle.heard, exited=self._exited)
            self.replicas.append(replica)

    def _exited(self, replica):
        self.replicas.remove(replica)
        self.clock.after(self.random.uniform(1, 10), self._start_replica)
