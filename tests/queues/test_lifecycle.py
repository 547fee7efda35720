"""Applications and queues as they come and go, through new files and restarts."""

import gc

import pytest

from core.model import keys
from core.model.tracked import TrackedPod
from core.queues.accounts import Account
from core.queues.applications import Application
from core.queues.order import Line
from core.queues.tree import Queue
from tests.builders import node
from tests.queues.trees import configure, member, members, queue_of, states, turns

CREATING = "placementrules: [{name: provided, create: true}]"


@pytest.fixture(autouse=True)
def roomy(world):
    world.add(node("n", cpu="100"))


def test_an_application_is_accepted_then_runs_then_completes(world):
    world.add(member("job-0", cpu="999"))
    assert states(world) == [("job", "Accepted")]
    world.add(member("job-1"))
    assert states(world) == [("job", "Running")]
    world.delete("job-0")
    world.patch("job-1", {"status": {"phase": "Failed"}})
    world.advance(29)
    assert states(world) == [("job", "Completing")]
    world.advance(1)
    assert states(world) == [("job", "Completed")]


@pytest.mark.parametrize(("seconds", "queue"), [(29, "root.a"), (30, "root.b")])
def test_an_id_keeps_its_queue_until_its_application_has_completed(world, seconds, queue):
    configure(world, "name: a", "name: b")
    world.add(member("job-0", "a"))
    world.settle()
    world.delete("job-0")
    world.advance(seconds)
    world.add(member("job-1", "b"))
    world.advance(60)
    assert queue_of(world, "job-1") == queue
    assert states(world)[-1] == ("job", "Running")


def test_a_dynamic_queue_and_its_parents_go_with_their_last_application(world):
    configure(world, partition=CREATING)
    world.add(member("job", "root.x.y"))
    assert world.queue("root.x.y").is_dynamic
    world.delete("job")
    world.advance(30)
    assert world.queue("root").children == ()


def test_a_dynamic_queue_that_the_file_names_becomes_configured(world):
    configure(world, partition=CREATING)
    world.add(member("job-0", "x"))
    world.settle()
    configure(world, "name: x, resources: {max: {vcore: 1}}", partition=CREATING)
    world.add(member("job-1", "x"))
    assert world.reason("job-1") == "QuotaExceeded"
    world.delete("job-0")
    world.delete("job-1")
    world.advance(30)
    assert not world.queue("root.x").is_dynamic


def drop_a_busy_queue(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}", "name: b")
    world.add(member("old-0", "a"))
    world.settle()
    configure(world, "name: b")


def test_a_dropped_queue_drains_under_its_quota_and_then_goes(world):
    drop_a_busy_queue(world)
    world.add(member("old-1", "a"), member("old-2", "a"), member("new", "a"))
    assert turns(world) == ["old-0", "old-1"]
    assert world.queue("root.a").state == "Draining"
    assert "root.a is draining" in world.says("new")[1]
    for number in range(3):
        world.delete(f"old-{number}")
    world.advance(30)
    assert world.queue("root.a") is None
    assert "root.a does not exist" in world.says("new")[1]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_draining_queue_is_active_again_once_restored(world, restarts):
    drop_a_busy_queue(world)
    world.add(member("new", "a"))
    if restarts:
        world.restart()
    assert (world.queue("root.a").state, world.reason("new")) == ("Draining", "QueueRejected")
    configure(world, "name: a")
    assert (world.queue("root.a").state, world.queue("root.a").used["pods"]) == ("Active", 2)


def test_a_leaf_that_becomes_a_parent_keeps_serving_and_counting_its_applications(world):
    configure(world, "name: a")
    world.add(member("old-0", "a"))
    world.settle()
    configure(world, "name: a, resources: {max: {vcore: 3}}, queues: [{name: b}]")
    world.add(*members("new", 2, "root.a.b"), member("old-1", "a"), member("late", "a"))
    assert turns(world) == ["old-0", "old-1", "new-0"]
    assert "is a parent queue" in world.says("late")[1]


def test_a_quota_cut_leaves_running_pods_charged_and_stops_new_ones(world):
    configure(world, "name: a")
    world.add(*members("job", 3, "a"))
    world.settle()
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    world.add(member("new", "a"))
    world.delete("job-0")
    assert "uses 2 of at most 2 cpu" in world.says("new")[1]
    world.delete("job-1")
    assert world.node_of("new")


def test_a_restart_keeps_running_pods_in_their_queue_and_under_their_user(world):
    limited = "name: a, limits: [{users: [ann], maxresources: {vcore: 1}}]"
    configure(world, "name: a", "name: b")
    world.add(member("job-driver", "a"), member("job-worker", user="robot"))
    world.settle()
    world.delete("job-driver")
    configure(world, limited, "name: b", partition="placementrules: [{name: fixed, value: b}]")
    world.add(member("job-late", user="robot"))
    world.settle()
    world.restart()
    assert "User 'ann' in queue root.a uses 1" in world.says("job-late")[1]


def test_a_dynamic_queue_rebuilt_from_a_pod_that_names_none_still_takes_new_work(world):
    configure(world, partition=CREATING)
    world.add(member("job-driver", "root.x.y"), member("job-worker"))
    world.settle()
    world.delete("job-driver")
    world.restart()
    world.add(member("new", "root.x.y"))
    assert queue_of(world, "new") == "root.x.y"
    assert world.queue("root.x.y").state == "Active"


def test_a_running_pod_that_no_rule_admits_is_kept_in_a_queue_without_quota(world):
    configure(world, root="childtemplate: {resources: {max: {vcore: 1}}}")
    world.add(member("job-0", nodeName="n"), member("job-1"))
    assert queue_of(world, "job-1") == "root.@recovery@"
    assert world.queue("root.@recovery@").used["pods"] == 2


def test_a_running_pod_seen_ahead_of_its_namespace_still_gets_that_queue_and_quota(world):
    team = {"kind": "Namespace", "metadata": {"name": "team"}}
    world.objects["Namespace", "", "team"] = team
    world.add(member("job", namespace="team", nodeName="n"))
    assert world.queue("root.team").used["pods"] == 1
    team["metadata"]["annotations"] = {keys.NAMESPACE_MAX_CPU: "1"}
    world.add(team)
    assert world.queue("root.team").terms.quota.max == {"cpu": 1000}


def test_a_record_counts_only_on_a_pod_that_has_a_node(world):
    configure(world, "name: a, submitacl: bob", root="")
    forged = member("job", "a")
    forged["metadata"]["annotations"] |= {
        keys.BOUND_QUEUE: "root.a",
        keys.BOUND_USER: '{"user": "bob"}',
    }
    world.add(forged)
    assert world.reason("job") == "QueueRejected"


@pytest.mark.parametrize("text", ["", "root", "root..a", "0001-01-01T00:00:00+14:00", "{"])
def test_a_garbled_record_does_no_harm(world, text):
    garbled = member("job-0", nodeName="n")
    record = (keys.BOUND_QUEUE, keys.BOUND_APPLICATION, keys.BOUND_USER, keys.BOUND_SUBMITTED)
    garbled["metadata"]["annotations"] |= dict.fromkeys(record, text)
    world.add(garbled, member("job-1"))
    assert world.queue("root.default").used["pods"] == 2


def test_finished_work_leaves_nothing_behind_but_the_latest_stories(world, monkeypatch):
    def alive():
        gc.collect()
        kinds = (Account, Application, Line, Queue, TrackedPod)
        return sum(type(each) in kinds for each in gc.get_objects())

    limits = "limits: [{users: ['*'], maxresources: {vcore: 200}}]"
    configure(world, root=f"submitacl: '*', {limits}", partition=CREATING)
    monkeypatch.setattr("core.server.journal.journal.KEPT_FINISHED", 5)
    world.restart()
    before, count = alive(), 205
    for number in range(count):
        # They run, fit no node, and are over quota in turn. Every other one is rejected.
        asking = {"user": f"user{number}", "cpu": ("1", "150", "250")[number % 3]}
        world.add(member(f"job{number}", f"root.p{number}.leaf", **asking), member(f"no{number}"))
        world.settle()
        world.delete(f"job{number}", namespace="default")
        world.delete(f"no{number}", namespace="default")
        world.now += 1
    world.advance(30)
    assert [name for name, _ in states(world)] == [f"job{n}" for n in range(200, count)]
    assert world.engine.wake_at is None
    # A heap may keep a few stale entries.
    assert alive() < before + 100
