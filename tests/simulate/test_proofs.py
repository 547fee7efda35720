"""On seeded clusters, an answer is what the engine that was asked about then really does."""

import copy
import json
import random
import re
from datetime import UTC, datetime

import pytest

from core.model import keys
from core.model.actions import Bind, Create, Delete, SayWhy
from core.simulate.snapshot import as_document, read_snapshot
from core.simulate.stand_in import StandIn
from tests.builders import HOST, node, queue_file, taint
from tests.gangs.jobs import gang
from tests.placement.terms import apart, term
from tests.queues.trees import member
from tests.simulate.asking import ask_plan, ask_why, snapshot_of
from tests.world import World

SEEDS = range(40)


def random_queues(rng):
    leaves = {}
    for name in "abc":
        most = rng.choice([3, 5, 9])
        resources = {"max": {"vcore": most}, "guaranteed": {"vcore": rng.choice([0, 0, 2])}}
        leaves[name] = {"name": name, "resources": resources}
        if rng.random() < 0.3:
            leaves[name]["maxapplications"] = 2
        if rng.random() < 0.3:
            leaves[name]["limits"] = [{"users": ["ann"], "maxresources": {"vcore": 2}}]
    team = {"name": "team", "resources": {"max": {"vcore": 10}}}
    team["queues"] = [leaves["a"], leaves["b"]]
    root = {"name": "root", "submitacl": "*", "queues": [team, leaves["c"]]}
    return {"partitions": [{"name": "default", "queues": [root]}]}


def random_work(rng, name):
    queue = rng.choice(["root.team.a", "root.team.b", "root.c"])
    fields = {"cpu": rng.choice("1123"), "user": rng.choice(["ann", "bob"])}
    if rng.random() < 0.2:
        return gang(name, 3, queue, present=rng.choice([1, 3, 4]), **fields)
    fields["nodeSelector"] = rng.choice([{}, {}, {"pool": "x"}])
    fields["affinity"] = rng.choice([{}, {}, apart(term(HOST, **{keys.APP_ID: name}))])
    fields["priority"] = rng.choice([0, 0, 1])
    return [member(f"{name}-{number}", queue, **fields) for number in range(rng.randint(1, 3))]


def submit(world, pods):
    for each in copy.deepcopy(pods):
        each["metadata"]["creationTimestamp"] = datetime.fromtimestamp(world.now, UTC).isoformat()
        world.add(each)


def live(world, seconds):
    for _ in range(int(seconds)):
        world.advance(1)


def random_world(seed):
    rng, world = random.Random(seed), World()
    queues = random_queues(rng)
    world.add(queue_file(json.dumps(queues)))
    for number in range(rng.randint(2, 4)):
        taints = [taint("spot")] * (rng.random() < 0.15)
        fields = {"labels": {"pool": rng.choice("xy")}, "unschedulable": rng.random() < 0.15}
        world.add(node(f"n{number}", cpu=rng.choice("246"), taints=taints, **fields))
    for number in range(8):
        submit(world, random_work(rng, f"app{number}"))
        live(world, rng.choice([1, 5]))
    live(world, rng.choice([4, 100]))
    return rng, world, queues


def waiting(world):
    names = (each["metadata"]["name"] for each in world.pods() if not each["spec"].get("nodeName"))
    return [name for name in names if name.startswith("app")]


def add_nodes(world, count, like, cpu=None):
    for number in range(1, int(count) + 1):
        new = copy.deepcopy(world.get(like, "Node"))
        name = f"{like}-new-{number}"
        new["metadata"] = {"name": name, "labels": new["metadata"]["labels"] | {HOST: name}}
        new["spec"]["unschedulable"] = False
        new["status"]["allocatable"] |= {"cpu": cpu} if cpu else {}
        world.add(new)


def follow(world, queues, name, steps):
    """As a person would, from the words alone."""
    for step in steps:
        if found := re.fullmatch(r"raise the (.+) queue root\.(\S+) from \S+ to (\S+)", step):
            queue = queues["partitions"][0]["queues"][0]
            for level in found[2].split("."):
                (queue,) = (each for each in queue["queues"] if each["name"] == level)
            if found[1] == "max applications of":
                queue["maxapplications"] = found[3]
            elif found[1] == "max cpu of":
                queue["resources"]["max"]["vcore"] = found[3]
            else:
                assert found[1] == "cpu limit of user 'ann' in"
                queue["limits"][0]["maxresources"]["vcore"] = found[3]
        elif found := re.fullmatch(r"add (\d+) nodes? like (\S+)(?: but with cpu (\S+))?", step):
            add_nodes(world, *found.groups())
        elif found := re.fullmatch(r"uncordon node (\S+)", step):
            world.patch(found[1], {"spec": {"unschedulable": False}}, "Node")
        else:
            submit_again(world, name, step)
    world.add(queue_file(json.dumps(queues)))


def submit_again(world, name, step):
    old = world.get(name)
    meta = {key: old["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    spec = old["spec"]
    for edit in step.removeprefix("submit the pod again ").split(" and "):
        if edit == "with a toleration for spot:NoSchedule":
            spec["tolerations"] = [{"key": "spot", "operator": "Exists"}]
        elif edit == "without the node selector pool=x":
            spec["nodeSelector"] = {}
        else:
            cpu = re.fullmatch(r"asking for cpu (\S+) in all", edit)[1]
            spec["containers"][0]["resources"]["requests"]["cpu"] = cpu
    world.delete(name)
    submit(world, [{"kind": "Pod", "metadata": meta, "spec": spec}])


def has_run(world, name):
    return any(each.pod.metadata.name == name for each in world.done(Bind))


def check_why(seed):
    """Gives the remedy that was followed."""
    rng, world, queues = random_world(seed)
    if not (names := waiting(world)):
        return None
    answer = ask_why(world, name := rng.choice(names))
    follow(world, queues, name, answer.remedy or ())
    live(world, 100)
    assert has_run(world, name) == bool(answer.remedy or answer.outlook), (seed, answer)
    return answer.remedy


def test_following_the_remedy_makes_the_pod_run():
    remedies = list(filter(None, map(check_why, SEEDS)))
    assert len(remedies) > 0.75 * len(SEEDS)
    assert {step.split()[0] for steps in remedies for step in steps} >= {"raise", "add", "uncordon"}


def test_a_trial_holds_no_room_for_a_pod_that_the_scheduler_has_yet_to_try():
    assert check_why(291)


def check_plan(seed):
    """Gives the number of pods that start or stop, or None if a reservation made a difference."""
    rng, world, _ = random_world(seed)
    _, untouched, _ = random_world(seed)
    queues, work = queue_file(json.dumps(random_queues(rng))), random_work(rng, "appnew")
    files, count = [queues] * (rng.random() < 0.7) + work, rng.randrange(3)
    before = world.bound()
    found = ask_plan(world, *files, new_nodes=count, like="n0")

    world.add(*files[: -len(work)])
    add_nodes(world, count, "n0")
    submit(world, work)
    for each in (world, untouched):
        live(each, found.seconds)
    with_it, without = (
        {name: on for name, on in each.bound().items() if name.startswith("app")}
        for each in (world, untouched)
    )

    def planned(*effects):
        chosen = (each for each in found.outcomes if each.effect in effects)
        return {name: on for each in chosen for name, on in each.pods.items()}

    started = {name: on for name, on in with_it.items() if name not in without}
    stopped = (without.keys() & before.keys()) - with_it.keys()
    if (planned("start", "stay"), planned("stop").keys() & before.keys()) == (started, stopped):
        return len(started) + len(stopped)
    # Only the engine that made a reservation knows of it, and when it last tried for one.
    is_held = any(each.reason == "WaitingForTurn" for each in world.done(SayWhy))
    assert is_held or any("held for another" in each.detail for each in found.outcomes), seed
    return None


def test_a_plan_is_what_then_happens():
    counts = list(map(check_plan, SEEDS))
    assert counts.count(None) <= 2
    assert sum(filter(None, counts)) > len(SEEDS) / 2


@pytest.mark.parametrize("seed", range(15))
def test_a_saved_snapshot_gives_the_same_decisions(seed):
    def decisions(snapshot):
        cluster, made = StandIn(snapshot), []
        cluster.onlooker = made.append
        cluster.run(1000)
        return [
            each.key if isinstance(each, Create) else (each.pod.metadata.uid, *_gist(each))
            for each in made
            if isinstance(each, Bind | Create | Delete | SayWhy)
        ]

    rng, world, _ = random_world(seed)
    submit(world, [each for name in "xyz" for each in random_work(rng, name)])
    add_nodes(world, 1, "n0")
    taken = snapshot_of(world)
    loaded = read_snapshot(json.dumps(as_document(taken)), "corral")
    assert decisions(loaded) == decisions(taken) != []


def _gist(action):
    return (getattr(action, field, None) for field in ("node", "message", "disruption"))
