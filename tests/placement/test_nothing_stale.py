"""Whatever an engine remembers through a seeded history, it answers as a new one would."""

from collections import Counter
from random import Random

import pytest

from core.engine.engine import Engine
from core.model.events import Observed
from core.model.reasons import Refusal
from tests.builders import HOST, container, namespace, node, pod, queue_file, taint
from tests.placement.terms import apart, near, preferring, spread, term
from tests.world import World

SPACES = "one", "two"
NODES = [f"n{number}" for number in range(20)]
GPU = "example.com/gpu"
SORTING = """
partitions:
  - name: default
    nodesortpolicy: {type: %s, resourceweights: {vcore: %d, memory: 1}}
    queues: [{name: root, submitacl: "*"}]
    placementrules: [{name: tag, value: namespace, create: true}]
"""


class History(World):
    """Its engine is dormant, so a pod waits until the history binds it."""

    def __init__(self, seed):
        super().__init__()
        self.rng, self.seen = Random(seed), {}
        self.engine.set_dormant(dormant=True)
        for name in SPACES:
            self.label_namespace(name)
        for name in NODES[:14]:
            self.put_node(name)
        jobs = [random_job(self.rng) for _ in range(3)]
        # These count the same pods, over other nodes.
        self.jobs = jobs + [job | {"nodeSelector": {"pool": "x"}} for job in jobs]

    def _announce(self, change):
        super()._announce(change)
        key = type(change.object), change.object.metadata.key
        self.seen.pop(key, None)
        if isinstance(change, Observed):
            self.seen[key] = change

    def afresh(self):
        engine = Engine()
        for change in self.seen.values():
            engine.apply(change)
        return engine

    def names(self, kind):
        return [name for each, _, name in self.objects if each == kind]

    def label_namespace(self, name):
        self.add(namespace(name, labels={"tier": self.rng.choice("xy")}))

    def put_node(self, name):
        rng = self.rng
        labels = {key: rng.choice("xyz") for key in ("zone", "pool") if rng.random() < 0.9}
        taints = [taint("spot", rng.choice(["NoSchedule", "PreferNoSchedule"]))]
        self.add(
            node(
                name,
                cpu=rng.choice(["2", "8", "16"]),
                extra={GPU: rng.choice([0, 0, 2])},
                labels=labels,
                taints=taints * (rng.random() < 0.2),
                unschedulable=rng.random() < 0.1,
            )
        )

    def disturb(self, step):
        rng, pods = self.rng, self.names("Pod")
        match rng.randrange(14):
            case 0 | 1 | 2:
                self.put_node(rng.choice(NODES))
            case 3 if nodes := self.names("Node"):
                self.delete(rng.choice(nodes), "Node")
            case 4:
                self.label_namespace(rng.choice(SPACES))
            case 5:
                policy = rng.choice(["fair", "binpacking"]), rng.choice([1, 9])
                self.add(queue_file(SORTING % policy))
            case 6 | 12 | 13:
                # On a node that may not exist, whose row then comes and goes with the pod.
                name = rng.choice(NODES) if rng.random() < 0.7 else f"gone{step}"
                self.add(pod(f"other{step}", nodeName=name, **rng.choice(self.jobs)))
            case 7:
                status = {"nominatedNodeName": rng.choice(NODES)}
                self.add(pod(f"nominee{step}", status=status, **rng.choice(self.jobs)))
            case 8 if pods:
                self.patch(rng.choice(pods), {"metadata": {"labels": {"app": rng.choice("ab")}}})
            case 9 if pods:
                leaving = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
                self.patch(rng.choice(pods), {"metadata": leaving})
            case _ if pods:
                self.delete(rng.choice(pods))


def random_job(rng):
    def some_term():
        tier = {"namespaceSelector": {"matchLabels": {"tier": "x"}}}
        return term(rng.choice([HOST, "zone"]), rng.choice([None, tier]), app=rng.choice("ab"))

    in_pool = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["y"]}]}
    affinities = [
        {},
        near(some_term()),
        apart(some_term()),
        preferring("podAffinity", some_term()),
        preferring("podAntiAffinity", some_term()),
        preferring("nodeAffinity", in_pool),
    ]
    app = rng.choice("ab")
    when = {"whenUnsatisfiable": rng.choice(["DoNotSchedule", "ScheduleAnyway"])}
    spreads = [spread(rng.choice([HOST, "zone", "zone"]), when, app=app)]
    owner = {"kind": "ReplicaSet", "name": app, "uid": app, "controller": True}
    gpus = {GPU: 1} if rng.random() < 0.15 else None
    return {
        "namespace": rng.choice(SPACES),
        "labels": {"app": app},
        "meta": {"ownerReferences": [owner] * (rng.random() < 0.5)},
        "containers": [container(cpu=rng.choice(["500m", "1", "2"]), extra=gpus)],
        "affinity": rng.choice(affinities),
        "topologySpreadConstraints": spreads * (rng.random() < 0.8),
        "tolerations": [{"operator": "Exists"}] * (rng.random() < 0.3),
    }


def answers(engine, uid):
    choice = engine.explain(uid)
    return engine.feasible(uid), choice.message if isinstance(choice, Refusal) else choice


def play(seed, steps):
    """Siblings mostly follow one another, as in a backlog, since that is when caches are hit."""
    history, outcomes = History(seed), Counter()
    rng, job = history.rng, history.jobs[0]
    for step in range(steps):
        if rng.random() < 0.3:
            job = rng.choice(history.jobs)
        history.add(pod(name := f"p{step}", **job))
        uid = history.uid(name)
        feasible, choice = answers(history.engine, uid)
        assert (feasible, choice) == answers(history.afresh(), uid), f"step {step}"
        outcomes[choice in feasible] += 1
        if choice in feasible:
            history.patch(name, {"spec": {"nodeName": choice}})
        else:
            history.delete(name)
        while rng.random() < 0.45:
            history.disturb(f"{step}-{rng.getrandbits(32)}")
    assert history.engine.audit() == []
    return outcomes


@pytest.mark.parametrize("seed", range(8))
def test_an_old_engine_allows_and_chooses_the_same_nodes_as_a_new_one(seed):
    assert play(seed, 100)[True]


def test_a_peer_on_a_node_outside_the_pool_is_never_added_to_a_kept_total(world):
    for name, zone, pool in ("a", "1", "x"), ("b", "2", "x"), ("outside", "1", "y"):
        world.add(node(name, labels={"zone": zone, "pool": pool}))
    peer = {"labels": {"app": "a"}}
    world.add(*(pod(name, nodeName=name, **peer) for name in "ab"))
    rule = [spread("zone", app="a")]
    world.add(pod("next", nodeSelector={"pool": "x"}, topologySpreadConstraints=rule, **peer))
    assert world.engine.feasible(world.uid("next")) == {"a", "b"}
    world.add(pod("stray", nodeName="outside", **peer))
    assert world.engine.feasible(world.uid("next")) == {"a", "b"}
