"""A pod's way through the binding of its claims. The tests play the volume controller."""

import random

import pytest

from core.model import keys
from core.model.actions import Bind, Patch, SayWhy
from core.model.events import PatchRejected
from tests.builders import (
    HOST,
    claim,
    mounts,
    node,
    pod,
    settings,
    storage_class,
    storage_object,
    volume,
)

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


@pytest.fixture
def world(world):
    world.add(node("a"), node("b"), node("c"), storage_class(), claim("data"))
    world.add(settings({"service.volumeBindTimeout": "1m"}))
    return world


def app(name="app", **fields):
    return pod(name, **{"cpu": "1", "volumes": mounts("data"), **fields})


def selected(world, name="data"):
    world.settle()
    return world.get(name, CLAIM)["metadata"].get("annotations", {}).get(keys.SELECTED_NODE)


def select(world, value):
    world.patch("data", {"metadata": {"annotations": {keys.SELECTED_NODE: value}}}, CLAIM)


def complete(world, name="data", to="made"):
    done = {"annotations": {keys.BIND_COMPLETED: "yes"}}
    world.patch(name, {"metadata": done, "spec": {"volumeName": to}}, CLAIM)


def provision(world, host):
    world.add(volume("made", on={HOST: [host]}, claimRef={"namespace": "default", "name": "data"}))
    complete(world)


def holders(world):
    world.settle()
    return {p.pod.metadata.name: host for host in "abc" for p in world.engine.pods_on(host)}


def test_a_prompt_volume_costs_one_write_besides_the_binding(world):
    world.add(app())
    assert (selected(world), world.node_of("app")) == ("a", None)
    provision(world, "a")
    assert world.node_of("app") == "a"
    world.advance(600)
    assert [len(world.done(kind)) for kind in (Patch, Bind, SayWhy)] == [1, 1, 0]


def test_a_waiting_pod_holds_its_room_and_says_why_while_others_pass(world):
    world.add(app(cpu="4"))
    world.advance(2)
    assert world.reason("app") == "WaitingForVolume"
    world.add(*(pod(f"other-{n}", cpu="4") for n in range(3)))
    assert world.bound() == {"other-0": "b", "other-1": "c"}


def line_up(world, count):
    for number in range(count):
        name = f"p{number}"
        world.add(claim(name), app(name, cpu="1m", volumes=mounts(name)))
    world.advance(0)


def serve(world, name):
    world.add(volume(f"for-{name}", claimRef={"namespace": "default", "name": name}))
    complete(world, name, f"for-{name}")


def test_a_line_that_moves_costs_no_conditions_but_an_overtaken_pod_says_why(world):
    line_up(world, 6)
    for name in ("p0", "p1", "p3", "p4", "p5"):
        serve(world, name)
        world.advance(2)
    assert len(world.bound()) == 5
    assert [say.pod.metadata.name for say in world.done(SayWhy)] == ["p2"]


def test_even_in_a_line_that_moves_a_pod_says_why_after_a_quarter_of_the_timeout(world):
    line_up(world, 20)
    for number in range(15):
        assert world.reason("p19") is None
        serve(world, f"p{number}")
        world.advance(1)
    world.advance(1)
    assert world.reason("p19") == "WaitingForVolume"


def test_a_claim_seen_bound_before_its_volume_is_waited_for(world):
    world.add(app())
    world.settle()
    complete(world)
    assert holders(world) == {"app": "a"}
    world.add(volume("made", on={HOST: ["a"]}))
    assert world.node_of("app") == "a"


@pytest.mark.parametrize("restarts", [False, True])
def test_each_timeout_moves_on_to_another_node_and_the_third_fails_the_pod(world, restarts):
    world.add(app())
    for host in "abc":
        assert selected(world) == host
        world.advance(59)
        if restarts:
            world.restart()
        assert holders(world) == {"app": host}
        world.advance(1)
        assert (selected(world), holders(world)) == (None, {})
        if restarts:
            world.restart()
        else:
            world.advance(2 if host == "b" else 1)
    status = world.get("app")["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "VolumeBindFailed")
    assert '"data"' in status["message"]
    assert {say.reason for say in world.done(SayWhy)} == {"WaitingForVolume"}


def test_zero_attempts_never_gives_up(world):
    world.patch("corral-config", {"data": {"service.volumeBindAttempts": "0"}}, "ConfigMap")
    world.add(app())
    for _ in range(20):
        world.advance(60)
    assert world.reason("app") == "WaitingForVolume"
    assert world.get("app")["metadata"]["annotations"][keys.VOLUME_ATTEMPTS] == "10"


@pytest.mark.parametrize("seconds_late", [0, 5])
def test_a_late_volume_is_used(world, seconds_late):
    world.add(app())
    world.advance(60)
    world.advance(seconds_late)
    provision(world, "a")
    world.advance(5)
    assert world.node_of("app") == "a"


def test_a_request_for_another_node_is_met_and_is_no_attempt(world):
    world.add(app())
    for host in "abca":
        assert selected(world) == host
        select(world, None)
        world.advance(30)
    assert keys.VOLUME_ATTEMPTS not in world.get("app")["metadata"]["annotations"]


def test_a_node_that_someone_else_selected_is_kept(world):
    select(world, "b")
    world.add(app())
    assert holders(world) == {"app": "b"}
    world.advance(60)
    assert (selected(world), world.done(Patch)) == ("b", [])


def test_pods_that_share_a_claim_share_one_write_and_move_on_together(world):
    world.add(app("one"))
    world.advance(30)
    world.add(app("two"))
    assert holders(world) == {"one": "a", "two": "a"}
    assert len(world.done(Patch)) == 1
    world.advance(30)
    world.advance(1)
    provision(world, selected(world))
    assert world.bound() == {"one": "b", "two": "b"}


def test_a_write_that_lost_a_race_is_made_again(world):
    world.add(app())
    assert any(isinstance(action, Patch) for action in world.engine.decide(world.now, 64))
    world.patch("data", {"metadata": {"labels": {"edited": "yes"}}}, CLAIM)
    assert selected(world) == "a"


def test_a_refused_write_gives_the_room_back_and_is_retried(world):
    world.add(app())
    (patch,) = (a for a in world.engine.decide(world.now, 64) if isinstance(a, Patch))
    world.engine.apply(PatchRejected(patch.target, "forbidden"))
    assert (world.reason("app"), holders(world)) == ("SchedulerError", {})
    world.advance(1)
    assert selected(world) == "b"


@pytest.mark.parametrize("while_down", [False, True])
def test_a_node_that_vanishes_does_not_strand_the_claim(world, while_down):
    world.add(app())
    world.advance(2)
    if while_down:
        del world.objects["Node", "", "a"]
        world.restart()
    else:
        world.delete("a", "Node")
    world.advance(1)
    assert selected(world) == "b"
    assert {say.reason for say in world.done(SayWhy)} == {"WaitingForVolume"}


@pytest.mark.parametrize(
    "vanish",
    [
        lambda world: world.delete("app"),
        lambda world: world.delete("data", CLAIM),
        lambda world: world.patch(
            "app", {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}
        ),
    ],
)
def test_room_is_given_back_when_the_pod_or_its_claim_goes(world, vanish):
    world.add(app())
    world.settle()
    vanish(world)
    assert holders(world) == {}
    world.advance(600)
    assert (world.done(Bind), len(world.done(Patch))) == ([], 1)


def test_a_node_cordoned_meanwhile_does_not_get_the_pod(world):
    world.add(app())
    world.settle()
    world.patch("a", {"spec": {"unschedulable": True}}, "Node")
    provision(world, "a")
    assert (world.node_of("app"), holders(world)) == (None, {})


@pytest.mark.parametrize("value", ["", "-1", "1e999", "\u00b2", "9" * 5000, "9999-12-31T23:59:59Z"])
def test_garbage_in_the_record_counts_for_nothing(world, value):
    names = (keys.VOLUME_ATTEMPTS, keys.VOLUME_DEADLINE, keys.VOLUME_NODES)
    world.add(app(annotations=dict.fromkeys(names, value)))
    world.advance(60)
    assert "attempt 1 of 3" in world.says("app")[1]


def test_a_volume_is_held_from_the_moment_it_is_chosen(world):
    world.add(storage_class("local", "kubernetes.io/no-provisioner"))
    world.add(volume("only", "local", on={HOST: ["b"]}), claim("x", "local"), claim("y", "local"))
    world.add(pod("one", volumes=mounts("x")), pod("two", volumes=mounts("y")))
    assert (holders(world), world.reason("two")) == ({"one": "b"}, "Unschedulable")
    assert (
        world.get("only", VOLUME)["spec"]["claimRef"]["uid"]
        == world.get("x", CLAIM)["metadata"]["uid"]
    )
    world.advance(2)
    world.restart()
    world.settle()
    complete(world, "x", "only")
    assert (world.bound(), len(world.done(Patch))) == ({"one": "b"}, 1)


def test_a_new_volume_costs_a_few_tries_however_many_pods_wait(world, monkeypatch):
    world.add(storage_class("local", "kubernetes.io/no-provisioner"), pod("plain"))
    for n in range(50):
        world.add(claim(f"c{n}", "local"), pod(f"p{n}", volumes=mounts(f"c{n}")))
    world.settle()
    tries, real = [], world.engine._turns.take
    monkeypatch.setattr(world.engine._turns, "take", lambda line: tries.append(line) or real(line))
    world.delete("plain")
    world.add(volume("elsewhere", "other"), claim("unrelated", "local"))
    assert (holders(world), tries) == ({}, [])
    world.add(volume("new", "local", on={HOST: ["c"]}))
    assert holders(world) == {"p0": "c"}
    assert len(tries) <= 3
    world.add(volume("own", "local", claimRef={"namespace": "default", "name": "c30"}))
    assert "p30" in holders(world)


@pytest.mark.parametrize("seed", range(25))
def test_after_any_history_every_pod_binds_once_volumes_come(world, seed):
    rng = random.Random(seed)
    world.patch("corral-config", {"data": {"service.volumeBindAttempts": "0"}}, "ConfigMap")
    limits = {"drivers": [{"name": "disks.example.com", "allocatable": {"count": 9}}]}
    world.add(*(storage_object("CSINode", host, spec=limits) for host in "abc"))
    makers = {
        "Node": (list("abc"), node),
        CLAIM: (["data", "x", "y"], claim),
        VOLUME: (["v1", "v2"], lambda name: volume(name, on={HOST: [rng.choice("abc")]})),
        "Pod": (list("pqrs"), lambda name: app(name, volumes=mounts(*rng.sample(claims, 2)))),
    }
    claims = makers[CLAIM][0]

    def present(kind):
        return [name for each, _, name in world.objects if each == kind]

    for _ in range(120):
        kind = rng.choice(list(makers))
        names, make = makers[kind]
        if (name := rng.choice(names)) not in present(kind):
            world.add(make(name))
        elif rng.random() < 0.3:
            world.delete(name, kind)
        elif name == "data":
            select(world, None)
        rng.choice([world.restart, world.settle, *[lambda: world.advance(20)] * 3, list])()
    for kind in ("Node", CLAIM):
        world.add(*(makers[kind][1](n) for n in makers[kind][0] if n not in present(kind)))
    for name in claims:
        world.add(volume(f"for-{name}", claimRef={"namespace": "default", "name": name}))
        complete(world, name, f"for-{name}")
    world.advance(30)
    assert sorted(world.bound()) == sorted(present("Pod"))
