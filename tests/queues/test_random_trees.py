"""Seeded trees, and histories of pods, nodes, new files and restarts in any order."""

import copy
import random
from collections import Counter

import pytest
import yaml

from core.config.queue_file import parse_queue_file
from core.engine import sleepers
from core.model import keys
from core.model.actions import Bind
from core.model.errors import InvalidInput
from tests.builders import node, queue_file
from tests.queues.recount import Recount, application_of, cores_of, flattened, lineage
from tests.queues.trees import member, members, turns
from tests.world import World

USERS = {"ann": ["dev"], "bob": ["dev", "ops"], "cat": ["art"]}


def random_shape(rng, name="root", depth=0):
    count = rng.choice([1, 2, 3] if depth == 0 else [0, 0, 2] if depth < 3 else [0])
    children = [random_shape(rng, f"q{number}", depth + 1) for number in range(count)]
    return {"name": name, "queues": children}


def leaves_of(root):
    return [path for path, queue in flattened(root) if not queue["queues"]]


def file_of(root):
    return yaml.safe_dump({"partitions": [{"name": "default", "queues": [root]}]})


def random_terms(rng):
    def limit(kind, name):
        amount = {"maxresources": {"vcore": rng.randint(2, 8)}}
        return {kind: [name], **(amount if rng.random() < 0.7 else {"maxapplications": 2})}

    limited = rng.choice([[], [], ["ann"], ["*"], ["bob", "*"]])
    groups = rng.choice([[], [], [], ["dev", "ops"], ["ops", "dev"], ["ops", "*"]])
    caps = {"vcore": rng.randint(0, 20), "pods": rng.randint(1, 12)}
    return {
        "resources": {"max": {name: cap for name, cap in caps.items() if rng.random() < 0.35}},
        "maxapplications": rng.choice([0, 0, 1, 3]),
        "limits": [limit("users", n) for n in limited] + [limit("groups", n) for n in groups],
        "properties": {
            "application.sort.policy": rng.choice(["fifo", "fair"]),
            "application.sort.priority": rng.choice(["enabled", "disabled"]),
            "priority.policy": rng.choice(["default", "default", "fence"]),
            "priority.offset": rng.choice([0, 0, 1]),
        },
    }


class Checked(World):
    """Holds every Binding against a recount, at the moment that it is ordered."""

    def __init__(self, seed):
        super().__init__()
        self.rng = rng = random.Random(seed)
        self.root = random_shape(rng) | {"submitacl": "*"}
        homes = [(rng.choice(leaves_of(self.root)), rng.choice(list(USERS))) for _ in range(12)]
        self.homes = {f"app{number}": home for number, home in enumerate(homes)}
        self.change_terms(8)

    def change_terms(self, count):
        """Gives some queues new terms, wherever that leaves the file valid."""
        for _ in range(count):
            root = copy.deepcopy(self.root)
            self.rng.choice([queue for _, queue in flattened(root)]).update(random_terms(self.rng))
            root.pop("resources", None)
            try:
                parse_queue_file(file_of(root))
            except InvalidInput:
                continue
            self.root = root
        self.add(queue_file(file_of(self.root)))

    def submit(self, serial):
        app = self.rng.choice(list(self.homes))
        queue, user = self.homes[app]
        asking = {"cpu": self.rng.choice("1123"), "priority": self.rng.choice([0, 0, 1])}
        self.add(member(f"{app}-{serial}", queue, user=user, groups=USERS[user], **asking))

    def stored(self, kind):
        return [json for key, json in self.objects.items() if key[0] == kind]

    def pods(self, *, bound):
        return [each for each in self.stored("Pod") if ("nodeName" in each["spec"]) == bound]

    def recount(self):
        return Recount(self.root, self.pods(bound=True))

    def _carry_out(self, action):
        if isinstance(action, Bind):
            pod = self.get(action.pod.metadata.name)
            assert self.recount().has_quota_for(pod), f"{pod['metadata']['name']} exceeds a limit"
        super()._carry_out(action)


def name_of(json):
    return json["metadata"]["name"]


def take_a_step(world, step):
    rng = world.rng
    roll, nodes, pods = rng.random(), world.stored("Node"), world.stored("Pod")
    if roll < 0.52:
        world.submit(step)
    elif roll < 0.57:
        world.add(node(f"n{step}", cpu=rng.choice("124")))
    elif roll < 0.59 and nodes:
        world.delete(name_of(rng.choice(nodes)), "Node")
    elif roll < 0.63:
        world.change_terms(2)
    elif roll < 0.65:
        world.restart()
    elif roll < 0.69:
        world.now += rng.choice([1, 40, 1000])
    elif pods:
        running = world.pods(bound=True)
        world.delete(name_of(rng.choice(running if running and roll < 0.9 else pods)))


def play(seed, check=lambda world: None):
    world = Checked(seed)
    for step in range(200):
        take_a_step(world, step)
        if world.rng.random() < 0.5:
            world.settle()
            check(world)
    return world


def books_equal_a_recount(world):
    assert world.engine.audit() == []
    used = world.recount().used
    pending = Counter(path for pod in world.pods(bound=False) for path in lineage(pod))
    reports = [world.engine.queues()]
    for report in reports:
        reports += report.children
        kept = report.used.get("cpu", 0) // 1000, report.running_applications
        assert kept == (used[report.path]["vcore"], used[report.path]["apps"])
        assert report.pending.get("pods", 0) == pending[report.path]


def no_pod_waits_while_it_fits_and_has_quota(world):
    free = {name_of(n): int(n["status"]["allocatable"]["cpu"]) for n in world.stored("Node")}
    for pod in world.pods(bound=True):
        if pod["spec"]["nodeName"] in free:
            free[pod["spec"]["nodeName"]] -= cores_of(pod)
    recount = world.recount()
    for pod in world.pods(bound=False):
        fits = cores_of(pod) <= max(free.values(), default=0)
        if world.reason(name_of(pod)) == "WaitingForTurn":
            assert max(map(cores_of, world.pods(bound=False))) > cores_of(pod)
            continue
        assert not (fits and recount.has_quota_for(pod)), f"{name_of(pod)} waits for nothing"


def exactly_those_that_quota_covers_ask_for_nodes(world):
    recount, others = world.recount(), []
    for pod in world.pods(bound=False):
        (said,) = pod["status"]["conditions"]
        if said["reason"] == "Unschedulable":
            assert recount.has_quota_for(pod), f"{name_of(pod)} buys a node that it cannot use"
            recount.charge(pod)
        elif said["reason"] != "WaitingForTurn":
            assert said["reason"] == "QuotaExceeded"
            others.append(pod)
    assert [name_of(pod) for pod in others if recount.has_quota_for(pod)] == []


@pytest.mark.parametrize("seed", range(20))
def test_limits_books_and_reasons_hold_through_any_history(seed, monkeypatch):
    def check(world):
        books_equal_a_recount(world)
        no_pod_waits_while_it_fits_and_has_quota(world)
        exactly_those_that_quota_covers_ask_for_nodes(world)

    # So that a few lines wake the way that thousands do.
    monkeypatch.setattr(sleepers, "_FEW_LINES", seed % 2)
    assert play(seed, check).done(Bind)


@pytest.mark.parametrize("seed", range(6))
def test_waking_lines_one_at_a_time_binds_just_as_waking_them_all_would(seed, monkeypatch):
    monkeypatch.setattr(sleepers, "_FEW_LINES", 0)
    one_at_a_time = play(seed).done(Bind)
    monkeypatch.setattr(sleepers, "_FEW_LINES", 1000)
    assert play(seed).done(Bind) == one_at_a_time


@pytest.mark.parametrize("seed", range(10))
def test_the_order_is_the_same_after_a_restart(seed):
    def order(*, restarts):
        world = Checked(seed)
        world.add(node("small", cpu="12"))
        for serial in range(60):
            world.submit(serial)
            world.settle()
        # Each application keeps one running pod, which carries its age.
        latest = {application_of(pod): pod for pod in world.pods(bound=True)}
        for pod in world.pods(bound=True):
            if pod is not latest[application_of(pod)]:
                world.delete(name_of(pod))
        if restarts:
            world.objects = dict(world.rng.sample(list(world.objects.items()), len(world.objects)))
            world.restart()
        world.add(node("large", cpu="200"))
        return turns(world)

    assert order(restarts=True) == order(restarts=False)


@pytest.mark.parametrize("seed", range(6))
def test_shares_converge_to_the_ratio_of_the_guarantees(seed, world):
    rng = random.Random(seed)
    root = random_shape(rng) | {"submitacl": "*"}
    owed = {leaf: rng.randint(1, 4) for leaf in leaves_of(root)}
    for path, queue in list(flattened(root))[1:]:
        cores = sum(n for leaf, n in owed.items() if f"{leaf}.".startswith(f"{path}."))
        queue["resources"] = {"guaranteed": {"vcore": cores}}
    root["properties"] = {"preemption.policy": "disabled"}
    size = 3 * sum(owed.values())
    world.add(queue_file(file_of(root)), node("n", cpu=size, pods=10_000))
    # The first to come borrows the whole cluster, and everyone always wants more.
    for number, leaf in enumerate(rng.sample(list(owed), len(owed))):
        world.add(*members(f"app{number}", 13 if number else size + 13, leaf))
        world.settle()
    for serial in range(size):
        ended = world.get(turns(world)[serial], namespace="default")
        world.delete(name_of(ended), namespace="default")
        queue = ended["metadata"]["labels"][keys.QUEUE]
        world.add(member(f"{application_of(ended)}-again{serial}", queue))
    assert {leaf: world.queue(leaf).used["pods"] for leaf in owed} == {
        leaf: 3 * cores for leaf, cores in owed.items()
    }
