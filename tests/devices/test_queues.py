"""Claimed devices under quotas, in gangs and in preemption."""

import json

import pytest

from core.model.actions import Log, Patch
from core.model.pods import Pod
from core.simulate.snapshot import Snapshot, as_document, read_snapshot
from core.simulate.stand_in import StandIn
from tests.builders import node
from tests.devices.objects import (
    GPUS,
    device_claim,
    device_class,
    device_slice,
    devices_of,
    free_claims,
    gpus,
    option,
    submit,
    using,
)
from tests.devices.test_newer_fields import rule
from tests.gangs.jobs import gang, pass_time
from tests.preemption.scenes import annotated, loose, nominee, queue
from tests.queues.trees import configure, member, turns
from tests.world import decode


def machines(world, names, count=4, cpu="32"):
    world.add(device_class())
    for name in names:
        world.add(node(name, cpu=cpu), device_slice(name, gpus(count)))


def claim_each(world, prefix, pods, path, *requests, **fields):
    for number in range(pods):
        submit(world, loose(f"{prefix}-{number}", path, **fields), *requests)
    world.settle()


def used(world, path):
    return world.queue(path).used.get(GPUS, 0)


def test_claimed_devices_count_against_a_quota_by_class_across_a_restart(world):
    configure(world, queue("a", most={GPUS: 5}))
    machines(world, "xy")
    claim_each(world, "p", 3, "root.a", option(2))
    world.restart()
    message = f"root.a uses 4 of at most 5 {GPUS}, and this pod asks for 2."
    assert world.reason("p-2") == "QuotaExceeded"
    assert world.says("p-2")[1].endswith(message)
    world.delete("p-0")
    assert world.node_of("p-2")


@pytest.mark.parametrize(("most", "gets"), [(3, 0), (4, 4)])
def test_all_counts_as_the_most_that_any_node_could_give(world, most, gets):
    configure(world, queue("a", most={GPUS: most}))
    claim_each(world, "p", 1, "root.a", option("All"))
    machines(world, "x")
    assert len(devices_of(world, "p-0")) == used(world, "root.a") == gets


def test_options_count_as_the_largest_until_one_is_chosen(world):
    configure(world, queue("a", most={GPUS: 8}))
    machines(world, "x")
    claim_each(world, "p", 2, "root.a", [option(8), option(1)])
    assert (used(world, "root.a"), world.reason("p-1")) == (1, "QuotaExceeded")


def test_a_shared_claim_counts_once_for_as_long_as_any_of_its_pods_runs(world):
    configure(world, queue("a", most={GPUS: 2}))
    machines(world, "x")
    world.add(device_claim("c", option(2)))
    world.add(*(loose(name, "root.a", resourceClaims=using("c")) for name in "pqr"))
    assert (len(world.bound()), used(world, "root.a")) == (3, 2)
    world.delete("p")
    assert used(world, "root.a") == 2
    world.restart()
    assert used(world, "root.a") == 2


def test_sharing_a_claim_is_no_way_round_a_quota(world):
    configure(world, queue("a", most={GPUS: 1}))
    machines(world, "x")
    world.add(device_claim("c", option(2)), *gang("job", 2, "root.a", resourceClaims=using("c")))
    world.add(*(loose(name, "root.a", resourceClaims=using("c")) for name in "pq"))
    pass_time(world, 3600)
    assert world.bound() == {}


def test_fair_shares_are_measured_against_the_devices_in_the_class(world):
    configure(world, queue("a"), queue("b"))
    machines(world, "x", count=4, cpu="1000")
    for path in "ab":
        for number in range(4):
            submit(world, member(f"{path}-{number}", f"root.{path}"))
    assert sorted(name[0] for name in turns(world)) == ["a", "a", "b", "b"]


def test_a_gang_takes_no_device_until_every_member_has_its_own(world):
    configure(world, queue("a"))
    machines(world, "x")
    for each in gang("job", 3, "root.a"):
        submit(world, each, option(2))
    assert (world.bound(), world.done(Patch)) == ({}, [])
    world.add(node("y"), device_slice("y", gpus(2)))
    assert len({each for n in range(3) for each in devices_of(world, f"job-{n}")}) == 6
    assert len(world.bound()) == 3


def test_a_gang_pays_once_for_a_shared_claim_and_finds_a_node_for_all_its_members(world):
    configure(world, queue("a", most={GPUS: 2}))
    machines(world, "x", count=2, cpu="2")
    world.add(node("y"), device_slice("y", gpus(4)))
    world.add(device_claim("c", option(2)), *gang("job", 3, "root.a", resourceClaims=using("c")))
    assert list(world.bound().values()) == ["y"] * 3
    assert used(world, "root.a") == 2


def test_a_gang_finds_the_one_rack_among_many_that_has_its_devices(world):
    configure(world, queue("a"))
    world.add(device_class())
    for number in range(40):
        name, count = f"n{number}", 4 if number == 20 else 3
        machine = node(name, cpu=10 + number, labels={"rack": name})
        world.add(machine, device_slice(name, gpus(count)))
    for each in gang("job", 4, "root.a"):
        submit(world, annotated(each, {"corral/topology-required": "rack"}))
    assert list(world.bound().values()) == ["n20"] * 4


@pytest.fixture
def borrowed(world):
    """Queue b uses all eight devices, and four are a's by right."""
    configure(world, queue("a", {GPUS: 4}), queue("b", {GPUS: 4}))
    machines(world, "xy")
    world.add(*(loose(f"cpu-{number}", "root.b") for number in range(4)))
    claim_each(world, "b", 8, "root.b")
    assert not any(each.warning for each in world.done(Log))


def test_a_queue_takes_back_its_devices_from_only_the_pods_that_have_them(world, borrowed):
    claim_each(world, "a", 1, "root.a", option(2))
    assert [name[0] for name in world.victims()] == ["b", "b"]
    where = nominee(world, "a-0")
    claim_each(world, "late", 1, "root.b")
    pass_time(world, 30)
    assert (len(world.victims()), world.node_of("a-0")) == (2, None)
    free_claims(world)
    assert (world.node_of("a-0"), world.node_of("late-0")) == (where, None)


def test_devices_that_come_free_one_by_one_are_kept_for_the_pod_that_evicted(world, borrowed):
    world.pods_go_at_once = False
    claim_each(world, "a", 1, "root.a", option(2))
    claim_each(world, "late", 1, "root.b")
    for name in world.victims():
        world.delete(name)
        free_claims(world)
        assert world.node_of("late-0") is None
    assert world.node_of("a-0")


def test_nobody_is_evicted_for_a_device_that_is_about_to_be_freed(world, borrowed):
    world.delete("b-0")
    claim_each(world, "a", 1, "root.a")
    free_claims(world)
    assert (world.victims(), bool(world.node_of("a-0"))) == ([], True)


def test_a_gang_preempts_for_all_its_devices_and_leaves_the_victims_their_guarantee(
    world, borrowed
):
    for each in gang("job", 2, "root.a"):
        submit(world, each, option(2))
    claim_each(world, "more", 1, "root.a")
    assert len(world.victims()) == 4
    free_claims(world)
    assert (used(world, "root.a"), used(world, "root.b")) == (4, 4)
    assert world.node_of("job-0")


def test_a_queue_below_its_guarantee_of_devices_loses_none_for_being_above_in_cpu(world):
    configure(world, queue("a", {GPUS: 4}), queue("b", {GPUS: 8, "vcore": 1}))
    machines(world, "x")
    claim_each(world, "b", 4, "root.b")
    claim_each(world, "a", 1, "root.a")
    assert world.victims() == []


def test_a_snapshot_keeps_what_is_taken_and_no_parameters_and_plays_out_a_preemption(
    world, borrowed
):
    config = [{"opaque": {"driver": "d", "parameters": {"password": "hunter2"}}}]
    submit(world, loose("a-0", "root.a"), option(2), config=config)
    snapshot = Snapshot(world.now, list(map(decode, world.objects.values())))
    text = json.dumps(as_document(snapshot))
    assert "hunter2" not in text
    cluster = StandIn(read_snapshot(text, "corral"))
    cluster.run(120)
    assert cluster.all(Pod)["default/a-0"].spec.node_name
    assert len(cluster.all(Pod)) == len(world.pods()) - 2


def test_a_pod_without_devices_ends_without_waking_those_that_lack_only_devices(world):
    machines(world, "x", count=1)
    submit(world, "user")
    world.add(loose("plain", ""))
    submit(world, "waiter")
    assert world.reason("waiter") == "Unschedulable"
    tries = world.engine.witness.stopwatch.attempts.counts
    before = sum(tries)
    world.delete("plain")
    world.settle()
    assert sum(tries) == before
    world.delete("user")
    free_claims(world)
    assert world.node_of("waiter") == "x"


def test_a_claim_for_all_is_counted_again_when_a_rule_s_taint_goes(world):
    configure(world, queue("a", most={GPUS: 3}))
    machines(world, "x")
    world.add(rule(deviceSelector={}))
    claim_each(world, "p", 1, "root.a", option("All"))
    assert world.node_of("p-0") is None
    world.delete("rule", "DeviceTaintRule")
    assert (world.node_of("p-0"), world.reason("p-0")) == (None, "QuotaExceeded")
