"""A dormant engine that has followed the cluster takes over as a restarted one would."""

import pytest

from core.model import keys
from core.model.actions import Create, SayWhy
from core.model.users import User, format_user
from tests.builders import node, pod
from tests.gangs.groups import PLUGINS, group_members, pod_group
from tests.gangs.jobs import pass_time, placeholders
from tests.gangs.test_random_workloads import History, LaggingWorld
from tests.queues.trees import configure, member
from tests.standby import WorldWithStandby


@pytest.fixture
def world():
    world = WorldWithStandby()
    yield world
    assert world.engine.audit() == world.standby.audit() == []


def test_a_gang_that_gave_up_its_placeholders_gets_none_from_the_next_leader(world):
    group = pod_group("x", 2, PLUGINS, cpu=9, scheduleTimeoutSeconds=60)
    world.add(node("a", cpu="1"), group, *group_members("x", 2, PLUGINS))
    pass_time(world, 70)
    assert (placeholders(world), len(world.done(Create))) == ({}, 7)
    world.restart()
    pass_time(world, 200)
    assert len(world.done(Create)) == 7


def test_a_rejection_is_forgotten_once_the_pod_has_a_queue(world):
    configure(world, "name: a")
    world.add(node("n", cpu="1"), member("p", "root.b", cpu=2))
    assert world.reason("p") == "QueueRejected"
    configure(world, "name: a", "name: b")
    assert world.reason("p") == "Unschedulable"
    assert world.standby.view().pods[world.uid("p")].refusal is None
    said = world.done(SayWhy)
    world.restart()
    world.settle()
    assert world.done(SayWhy) == said


@pytest.mark.parametrize(("queue", "user"), [("root.b", "ann"), ("root.a", "bob")])
def test_the_leader_s_record_beats_an_application_that_only_the_standby_remembers(queue, user):
    def bound(name, queue, user):
        record = {
            keys.BOUND_QUEUE: queue,
            keys.BOUND_APPLICATION: "x",
            keys.BOUND_USER: format_user(User(user)),
        }
        return pod(name, cpu="1", annotations=record, nodeName="n")

    world = WorldWithStandby()
    configure(world, "name: a", "name: b")
    world.add(node("n"), bound("first", "root.a", "ann"))
    world.settle()
    world.delete("first")
    world.add(bound("second", queue, user))
    (live,) = world.standby.view().ledger.applications.values()
    assert (live.queue.path, live.user.name) == (queue, user)
    assert world.standby.audit() == []


class LaggingWorldWithStandby(LaggingWorld, WorldWithStandby):
    pass


@pytest.mark.parametrize("seed", range(6))
def test_gangs_stay_whole_through_failovers_and_both_replicas_count_alike(seed):
    history = History(seed, is_mixed=True, world_type=LaggingWorldWithStandby)
    world = history.world
    history.play()
    assert world.standby.audit() == []
    assert world.standby.queues() == world.engine.queues()
