"""Placeholders: when they are made, what they look like, and how they give way."""

import pytest

from core.model import keys
from core.model.actions import Bind, Create, Delete
from core.model.events import BindRejected, DeleteRejected
from tests.builders import claim, mounts, node, settings, storage_class, taint
from tests.gangs.jobs import (
    HARD,
    driver,
    events,
    executors,
    failed,
    gang,
    gang_member,
    group,
    pass_time,
    placeholders,
    running,
)
from tests.queues.trees import configure, member


def start(world, *objects):
    world.add(*objects)
    pass_time(world, 2)


def hold_back(world, kind):
    """Leaves actions of that kind in flight. Call what it returns to let them land."""
    held, carry_out = [], world._carry_out
    world._carry_out = lambda each: held.append(each) if isinstance(each, kind) else carry_out(each)

    def release():
        world._carry_out = carry_out
        for action in held:
            carry_out(action)

    return release


def test_placeholders_stand_in_for_executors_and_give_them_their_room(world):
    world.add(node("a", cpu="4"), driver("spark", 3))
    world.advance(1.9)
    assert world.bound() == placeholders(world) == {}
    world.advance(0.1)
    assert list(placeholders(world).values()) == ["a"] * 3
    assert world.done(Bind)[-1].pod.metadata.name == "spark-driver"

    world.add(member("rival", priority=100), *executors("spark", 3))
    assert running(world) == ["spark-0", "spark-1", "spark-2", "spark-driver"]
    assert placeholders(world) == {}


def test_only_missing_members_get_one_and_it_asks_for_a_node_too(world):
    start(world, node("a", cpu="2"), *gang("job", 5, present=3))
    assert len(placeholders(world)) == 2
    assert {world.reason(pod["metadata"]["name"]) for pod in world.pods()} == {"Unschedulable"}


def test_a_member_that_comes_late_displaces_a_waiting_placeholder(world):
    *early, late = gang("job", 3, present=2)
    start(world, node("a", cpu="2"), *early)
    start(world, late)
    assert len(placeholders(world)) == 1
    assert len(world.done(Create)) == 2


def test_a_large_gang_gets_each_placeholder_once(world):
    start(world, node("a", cpu="300", pods=300), driver("spark", 250))
    assert len(world.bound()) == 251
    assert len(world.done(Create)) == 250


def test_a_placeholder_has_its_owner_s_class_and_its_group_s_place(world):
    place = {"nodeSelector": {"pool": "x"}, "tolerations": [{"key": "k", "operator": "Exists"}]}
    forged = {"labels": {"team": "a", "queue": "root.b"}, "annotations": {"corral/queue": "root.b"}}
    groups = [group("driver", 1), group("executor", 1, **place, **forged)]
    world.add({"kind": "PriorityClass", "metadata": {"name": "low"}, "value": -100})
    low = {"priorityClassName": "low", "priority": -100, "preemptionPolicy": "Never"}
    start(world, gang_member("spark-driver", "driver", groups, **low))
    (order,) = world.done(Create)
    meta, spec = order.pod["metadata"], order.pod["spec"]
    assert spec["priorityClassName"] == "low"
    assert spec.keys().isdisjoint(("priority", "preemptionPolicy"))
    assert place.items() <= spec.items()
    assert meta["labels"] == {"team": "a", keys.APP_ID: "spark"}
    assert "corral/queue" not in meta["annotations"]
    (owner,) = meta["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (world.uid("spark-driver"), True)


def test_none_is_made_until_the_gang_is_within_quota(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    start(world, node("a"), member("other", "root.a"), driver("spark", 1, "root.a"))
    pass_time(world, 2000)
    assert world.reason("spark-driver") == "QuotaExceeded"
    assert world.done(Create) == []
    world.delete("other")
    assert running(world) == ["spark-driver"]


@pytest.mark.parametrize("limit", ["resources: {max: {vcore: 2}}", "maxapplications: 1"])
def test_drivers_that_arrive_together_run_one_whole_application_at_a_time(world, limit):
    configure(world, f"name: a, {limit}")
    start(world, node("a", cpu="16"), *(driver(app, 1, "root.a", options=HARD) for app in "xyz"))
    for turn, app in enumerate("xyz", 1):
        assert running(world) == [f"{app}-driver"]
        assert len(world.done(Create)) == turn
        world.add(*executors(app, 1))
        pass_time(world, 3600)
        assert running(world) == [f"{app}-0", f"{app}-driver"]
        world.delete(f"{app}-0")
        world.delete(f"{app}-driver")
    assert failed(world) == {}


def test_the_room_is_not_lost_between_the_placeholder_and_the_real_pod(world):
    start(world, node("a", cpu="2"), driver("spark", 1))
    release = hold_back(world, Delete)
    world.add(member("rival", priority=100), *executors("spark", 1))
    assert running(world) == ["spark-driver"]
    release()
    assert running(world) == ["spark-0", "spark-driver"]


def test_nor_is_the_quota(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    start(world, node("a", cpu="8"), driver("spark", 1, "root.a"))
    world.add(member("rival", "root.a", priority=100), *executors("spark", 1))
    assert running(world) == ["spark-0", "spark-driver"]


def test_a_placeholder_that_cannot_be_deleted_is_reported_and_tried_again(world):
    start(world, node("a", cpu="2"), driver("spark", 1))
    hold_back(world, Delete)
    world.add(*executors("spark", 1))
    (name,) = placeholders(world)
    world.engine.apply(DeleteRejected(world.uid(name), "denied"))
    assert world.reason("spark-0") == "SchedulerError"
    del world._carry_out
    pass_time(world, 20)
    assert running(world) == ["spark-0", "spark-driver"]


@pytest.mark.parametrize("during_the_swap", [False, True])
def test_a_real_pod_goes_elsewhere_if_its_placeholder_s_node_is_tainted(world, during_the_swap):
    start(world, node("a", cpu="2"), driver("spark", 1))
    release = hold_back(world, Delete)
    world.add(node("b"), *executors("spark", 1))
    if during_the_swap:
        world.settle()
    world.patch("a", {"spec": {"taints": [taint("karpenter.sh/disrupted")]}}, "Node")
    release()
    assert world.bound() == {"spark-driver": "a", "spark-0": "b"}


def test_larger_real_pods_bind_are_charged_their_size_and_are_reported(world):
    start(world, node("a", cpu="16"), driver("spark", 2, options=HARD))
    world.add(*executors("spark", 2, memory="2Gi"))
    assert running(world) == ["spark-0", "spark-1", "spark-driver"]
    assert placeholders(world) == {}
    assert world.queue("root").used["memory"] == 4 * 2**30
    note = "This pod asks for memory 2Gi, but task group executor declares memory 0."
    assert events(world, "TaskGroupMismatch") == [("spark-0", note)]


@pytest.mark.parametrize(("cores", "quota"), [(5, 100), (100, 5)])
def test_a_larger_real_pod_is_not_kept_out_by_its_own_placeholders(world, cores, quota):
    configure(world, f"name: a, resources: {{max: {{vcore: {quota}}}}}")
    start(world, node("a", cpu=cores), driver("spark", 4, "root.a"))
    world.add(member("rival", "root.a"), *executors("spark", 1, cpu="3"))
    assert running(world) == ["spark-0", "spark-driver"]
    assert len(placeholders(world)) == 1


def test_a_real_pod_leaves_its_placeholder_standing_until_its_claim_exists(world):
    start(world, storage_class(), node("a", cpu="2"), driver("spark", 1))
    world.add(member("rival", priority=100), *executors("spark", 1, volumes=mounts("scratch")))
    assert (world.reason("spark-0"), len(placeholders(world))) == ("WaitingForVolume", 1)
    world.add(claim("scratch"))
    assert placeholders(world) == {}
    assert {pod.pod.metadata.name for pod in world.engine.pods_on("a")} == {
        "spark-driver",
        "spark-0",
    }


def test_a_real_pod_that_fits_nowhere_costs_no_placeholder(world):
    start(world, node("a"), driver("spark", 2))
    world.add(*executors("spark", 1, cpu="9"))
    assert world.reason("spark-0") == "Unschedulable"
    assert len(placeholders(world)) == 2


def test_a_refused_placeholder_is_reported_on_the_owner_and_nothing_runs(world):
    world.creation_refusal = "exceeded quota: pods"
    start(world, node("a"), driver("spark", 2))
    assert world.says("spark-driver") == (
        "WaitingForGang",
        "Gang spark needs 3 pods at once, and lacks 2 of executor. "
        "A placeholder was refused: exceeded quota: pods",
    )
    assert events(world, "PlaceholderCreateFailed") == [("spark-driver", "exceeded quota: pods")]
    pass_time(world, 600)
    assert world.bound() == {}
    assert len(world.done(Create)) <= 20

    world.creation_refusal = ""
    pass_time(world, 120)
    assert len(world.bound()) == 3


def test_a_gang_whose_placeholders_are_refused_holds_up_no_other(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    world.creation_refusal = "denied"
    start(world, node("a"), driver("x", 1, "root.a"), driver("y", 1, "root.a"))
    assert [name for name, _ in events(world, "PlaceholderCreateFailed")] == [
        "x-driver",
        "y-driver",
    ]


def test_a_placeholder_that_never_shows_is_ordered_again_and_a_late_one_goes(world):
    release = hold_back(world, Create)
    start(world, node("a"), driver("spark", 1))
    del world._carry_out
    pass_time(world, 61)
    assert len(world.bound()) == 2
    release()
    assert len(placeholders(world)) == 1


def test_one_that_is_deleted_before_the_start_is_made_again(world):
    start(world, node("a", cpu="1"), driver("spark", 1))
    (first,) = placeholders(world)
    world.delete(first)
    world.add(node("b", cpu="1"))
    assert world.bound() == {}
    pass_time(world, 2)
    assert len(world.bound()) == 2


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("cores", [1, 4])
def test_deleting_the_members_leaves_nothing_behind(world, cores, is_stopped):
    start(world, node("a", cpu=cores), *gang("job", 4, present=3))
    assert len(placeholders(world)) == 1
    for name in ("job-0", "job-1", "job-2"):
        assert "finalizers" not in world.get(name)["metadata"]
        world.delete(name)
    if is_stopped:
        world.restart()
    assert placeholders(world) == {}
    assert world.queue("root").used == world.queue("root").pending == {}
    pass_time(world, 60)
    assert world.engine.wake_at is None


def test_a_driver_that_ends_before_its_executors_exist_frees_their_room(world):
    start(world, node("a"), driver("spark", 3))
    world.patch("spark-driver", {"status": {"phase": "Succeeded"}})
    assert placeholders(world) == {}


def test_placeholders_run_the_configured_image_as_the_configured_user(world):
    chosen = {"service.placeholderImage": "mirror/pause:1", "service.placeholderRunAsUser": "7"}
    start(world, settings(chosen), driver("spark", 1))
    spec = world.done(Create)[0].pod["spec"]
    assert spec["containers"][0]["image"] == "mirror/pause:1"
    assert spec["securityContext"]["runAsUser"] == 7


def yunikorn_s(name, task_group, on=None):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "spark-driver", "uid": "d"}
    meta = {"ownerReferences": [owner | {"controller": False}]}
    pod = gang_member(name, task_group, app="spark", meta=meta, schedulerName="yunikorn")
    pod["metadata"]["annotations"][keys.PLACEHOLDER] = "true"
    pod["spec"] |= {"nodeName": on} if on else {}
    return pod


@pytest.mark.parametrize("nodes", ["aaa", "aa-", "a--", "-a-", "---"])
def test_yunikorn_s_placeholders_are_adopted_with_no_room_to_spare(world, nodes):
    world.add(node("a", cpu="3"), driver("spark", 2, options=HARD))
    for number, (name, on) in enumerate(zip(("driver", *["executor"] * 2), nodes, strict=True)):
        world.add(yunikorn_s(f"tg-{number}", name, on.strip("-")))
    assert running(world) == ["spark-driver"]
    assert placeholders(world) == {"tg-1": "a", "tg-2": "a"}
    world.add(*executors("spark", 2))
    assert len(running(world)) == 3
    assert world.done(Create) == []


def test_a_gang_that_yunikorn_started_is_left_running(world):
    world.add(node("a", cpu="2"), driver("spark", 2, options=HARD, nodeName="a"))
    world.add(*executors("spark", 2))
    pass_time(world, 2000)
    assert running(world) == ["spark-0", "spark-driver"]
    assert (failed(world), world.done(Create)) == ({}, [])


def test_a_placeholder_whose_binding_fails_during_its_swap_leaves_its_room_to_the_real_pod(world):
    world.add(node("a", cpu="2"))
    world.binds_land = False
    start(world, driver("spark", 1))
    (spare,) = placeholders(world)
    world.binds_land = True
    release = hold_back(world, Delete)
    world.add(member("rival", priority=9), *executors("spark", 1))
    world.settle()
    world.engine.apply(BindRejected(world.uid(spare), "the pod is gone"))
    world.settle()
    release()
    assert world.node_of("spark-0") == "a"
    assert placeholders(world) == {}


def test_executors_go_first_when_a_placeholder_was_deleted_just_as_its_gang_started(world):
    world.add(node("a", cpu="3"))
    world.binds_land = False
    start(world, driver("spark", 2))
    lost, _ = placeholders(world)
    world.delete(lost)
    world.binds_land = True
    for bind in world.done(Bind):
        world._carry_out(bind)
    world.add(member("rival", priority=9), *executors("spark", 2))
    assert (world.node_of("spark-0"), world.node_of("spark-1")) == ("a", "a")
