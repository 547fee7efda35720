"""Deadlines, partial starts, and restarts in the middle of either."""

import pytest

from core.model.actions import Bind, Create
from core.model.events import BindDelayed, BindRejected, Observed
from tests.builders import claim, mounts, node, storage_class
from tests.gangs.jobs import (
    HARD,
    SOFT,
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
from tests.world import decode

TIMED_OUT = "ResourceReservationTimeout"
ONE_SECOND = {"creationTimestamp": "2023-01-01T00:00:00Z"}


def deny_binding(world, name, event=BindRejected):
    """Until `del world._carry_out`."""
    carry_out = world._carry_out

    def deny(action):
        if isinstance(action, Bind) and action.pod.metadata.name == name:
            world.engine.apply(event(action.pod.metadata.uid, "denied"))
        else:
            carry_out(action)

    world._carry_out = deny


def test_a_hard_gang_fails_at_its_timeout(world):
    world.add(node("a", cpu="2"), *gang("job", 3, present=2, options=HARD))
    pass_time(world, 61)
    assert (failed(world), len(placeholders(world))) == ({}, 1)
    pass_time(world, 1)
    assert failed(world) == {"job-0": TIMED_OUT, "job-1": TIMED_OUT}
    assert placeholders(world) == world.bound() == {}


def test_a_soft_gang_goes_on_singly_and_says_so(world):
    world.add(node("a", cpu="2"), driver("spark", 3, options=SOFT))
    pass_time(world, 62)
    assert (running(world), placeholders(world)) == (["spark-driver"], {})
    note = "Gang spark did not start within 60 s, so its pods are now placed one by one."
    assert events(world, "GangSchedulingFailed") == [("spark-driver", note)]
    world.restart()
    world.add(*executors("spark", 3))
    pass_time(world, 10)
    assert running(world) == ["spark-0", "spark-driver"]
    assert len(world.done(Create)) == 3


def test_the_clock_starts_only_once_a_member_would_fit(world):
    world.add(*gang("job", 2, options=HARD))
    pass_time(world, 3600)
    world.add(node("a", cpu="1"))
    pass_time(world, 59)
    assert failed(world) == {}
    pass_time(world, 1)
    assert len(failed(world)) == 2


def test_a_gang_does_not_time_out_for_want_of_quota(world):
    configure(world, "name: a, resources: {max: {vcore: 4}}")
    world.add(node("a", cpu="3"), *gang("job", 2, "root.a", cpu="2", options=HARD))
    world.settle()
    world.add(member("other", "root.a"))
    pass_time(world, 3600)
    world.restart()
    pass_time(world, 3600)
    assert (failed(world), world.reason("job-0")) == ({}, "QuotaExceeded")
    world.delete("other")
    pass_time(world, 59)
    assert failed(world) == {}
    pass_time(world, 1)
    assert len(failed(world)) == 2


def test_unused_placeholders_go_at_the_timeout_and_a_hard_gang_runs_on(world):
    world.add(node("a"), driver("spark", 3, options=HARD))
    pass_time(world, 30)
    world.add(*executors("spark", 1))
    world.restart()
    pass_time(world, 31)
    assert len(placeholders(world)) == 2
    pass_time(world, 1)
    assert (running(world), placeholders(world)) == (["spark-0", "spark-driver"], {})
    assert len(events(world, "PlaceholderTimeOut")) == 1


@pytest.mark.parametrize("first_goes", [False, True])
def test_a_restart_does_not_reset_the_clock(world, first_goes):
    # A Job's pods have random names, so the one that came first is not the first in a list.
    pods = gang("job", 2, present=3, options=HARD, meta=ONE_SECOND)
    world.add(node("a", cpu="1"))
    world.settle()
    world.add(*reversed(pods))
    pass_time(world, 40)
    if first_goes:
        world.delete("job-2")
        world.settle()
    world.restart()
    pass_time(world, 19)
    assert failed(world) == {}
    pass_time(world, 1)
    assert {"job-0", "job-1"} <= failed(world).keys()


def test_a_standby_takes_over_a_deadline_that_it_saw_being_written(world):
    world.add(node("a", cpu="1"), *gang("job", 2, options=HARD))
    leader = world.engine
    world.restart()
    standby = world.engine
    standby.set_dormant(dormant=True)
    standby.decide(world.now, 0)
    world.engine = leader
    pass_time(world, 40)
    for pod in world.pods():
        standby.apply(Observed(decode(pod)))
    standby.set_dormant(dormant=False)
    world.engine = standby
    pass_time(world, 20)
    assert len(failed(world)) == 2


def test_a_gang_whose_time_ran_out_while_the_scheduler_was_down_gets_one_try(world):
    world.add(node("a", cpu="1"), *gang("job", 2, options=HARD))
    world.settle()
    world.now += 3600
    world.add(node("b"))
    world.restart()
    assert len(world.bound()) == 2


@pytest.mark.parametrize("restarts", [False, True])
def test_a_second_wave_does_not_inherit_the_deadline_of_the_first(world, restarts):
    pods = gang("job", 2, present=4, options=HARD, meta=ONE_SECOND)
    world.add(node("a", cpu="1"))
    world.settle()
    world.add(*reversed(pods))
    world.settle()
    world.add(node("b", cpu="1"))
    assert running(world) == ["job-0", "job-1"]
    pass_time(world, 3600)
    for gone in (("job-0",), ("job-1",), ("b", "Node")):
        world.delete(*gone)
    if restarts:
        world.restart()
    pass_time(world, 59)
    assert (failed(world), running(world)) == ({}, [])


@pytest.mark.parametrize("restarts", [False, True])
def test_a_partial_start_is_completed_ahead_of_all_other_work(world, restarts):
    deny_binding(world, "job-1")
    world.add(node("a", cpu="2"), *gang("job", 2, options=HARD))
    assert running(world) == ["job-0"]
    world.add(member("urgent", priority=100))
    assert running(world) == ["job-0"]
    del world._carry_out
    if restarts:
        world.now += 3600
        world.restart()
    pass_time(world, 10)
    assert running(world) == ["job-0", "job-1"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("event", [BindRejected, BindDelayed])
def test_a_hard_start_that_stays_partial_is_released(world, event, restarts):
    deny_binding(world, "job-1", event)
    world.add(node("a", cpu="2"), *gang("job", 2, options=HARD))
    pass_time(world, 30)
    if restarts:
        world.restart()
    pass_time(world, 29)
    assert running(world) == ["job-0"]
    pass_time(world, 12)
    assert running(world) == []
    assert world.queue("root").used == {}
    assert (world.victims(), events(world, "Preempting")) == ([], [])
    assert "job-0" in dict(events(world, "Releasing"))


def test_a_soft_start_that_stays_partial_drops_only_its_placeholders(world):
    deny_binding(world, "job-1")
    world.add(node("a"), *gang("job", 3, present=2, options=SOFT))
    pass_time(world, 75)
    assert (running(world), placeholders(world), failed(world)) == (["job-0"], {}, {})
    assert len(events(world, "GangSchedulingFailed")) == 1


def test_a_hard_start_outlasts_a_slow_volume_but_not_one_that_falls_through(world):
    first, second = gang("job", 2, options=HARD)
    second["spec"]["volumes"] = mounts("data")
    world.add(storage_class(), claim("data"), node("a"), first, second)
    pass_time(world, 100)
    assert (running(world), failed(world)) == (["job-0"], {})
    world.delete("data", "PersistentVolumeClaim")
    assert (running(world), failed(world)) == ([], {"job-1": TIMED_OUT})


def test_a_binding_that_is_merely_slow_is_no_partial_start(world):
    world.binds_land = False
    world.add(node("a"), *gang("job", 2, options=HARD))
    pass_time(world, 600)
    assert events(world, "GangSchedulingFailed") == []


@pytest.mark.parametrize("one_has_ended", [False, True])
def test_a_restart_does_not_take_a_later_member_for_part_of_the_start(world, one_has_ended):
    groups = [group("workers", 2)]
    late, *early = (
        gang_member(f"job-{name}", "workers", groups, options=HARD, meta=ONE_SECOND)
        for name in "abc"
    )
    world.add(node("a", cpu="2"), *early)
    world.settle()
    world.add(late)
    pass_time(world, 3600)
    if one_has_ended:
        world.patch("a", {"spec": {"unschedulable": True}}, "Node")
        world.delete("job-b")
    world.restart()
    pass_time(world, 3600)
    assert "job-c" in running(world)
    assert failed(world) == {}


class Killed(Exception):
    pass


@pytest.mark.parametrize("cores", [4, 2])
@pytest.mark.parametrize("step", range(20))
def test_a_crash_at_any_write_leaks_nothing_and_loses_no_room(world, step, cores):
    carry_out = world._carry_out

    def crash(action):
        if len(world.actions) == step + 1:
            raise Killed
        carry_out(action)

    def live(seconds):
        try:
            pass_time(world, seconds)
        except Killed:
            world.restart()
            pass_time(world, seconds)

    world._carry_out = crash
    world.add(node("a", cpu=cores), driver("spark", 3, options=HARD))
    live(10)
    if cores == 4:
        assert len(world.bound()) == 4
        world.add(member("rival", priority=100), *executors("spark", 3))
    live(70)
    assert placeholders(world) == {}
    if cores == 4:
        assert running(world) == ["spark-0", "spark-1", "spark-2", "spark-driver"]
    else:
        assert (running(world), failed(world)) == ([], {"spark-driver": TIMED_OUT})
