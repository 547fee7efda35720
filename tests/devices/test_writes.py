"""The writes before a Binding, and what happens when something falls through."""

import pytest

from core.model import keys
from core.model.actions import Bind, Patch, Write
from core.model.events import BindRejected, PatchRejected
from tests.builders import claim, mounts, node, pod, storage_class
from tests.devices.objects import (
    DRIVER,
    consumers,
    device_claim,
    device_class,
    device_slice,
    devices_in,
    devices_of,
    gpus,
    submit,
    using,
)
from tests.gangs.jobs import gang, pass_time
from tests.preemption.scenes import crash_after


@pytest.fixture(autouse=True)
def one_gpu(world):
    world.add(device_class(), node("a"), device_slice("a", gpus(1)))


def orders(world):
    """The next Bindings and patches, which are not carried out."""
    return [each for each in world.engine.decide(world.now, 64) if isinstance(each, Bind | Patch)]


def allocation_in_flight(world, name):
    submit(world, name)
    world.carry_out(*orders(world))
    (patch,) = orders(world)
    assert patch.subresource == "status"
    return patch


def allocate(world, name):
    """As another scheduler would."""
    results = [{"request": "r0", "driver": DRIVER, "pool": "a", "device": "gpu-0"}]
    status = {"allocation": {"devices": {"results": results}}}
    world.add(device_claim(name) | {"status": status})


def test_a_pod_costs_two_writes_to_its_claim_and_is_bound_only_after_them(world):
    patch = allocation_in_flight(world, "p")
    assert orders(world) == []
    world.carry_out(patch)
    assert [type(each) for each in orders(world)] == [Bind]


def test_a_failed_bind_frees_the_claim_for_whoever_comes_next(world):
    world.binds_land = False
    submit(world, "p")
    submit(world, "q")
    world.settle()
    world.binds_land = True
    world.engine.apply(BindRejected(world.uid("p"), "denied"))
    assert world.bound() == {"q": "a"}
    assert world.get("p", "ResourceClaim")["status"] == {}


def test_a_failed_bind_takes_only_its_own_pod_off_a_shared_claim(world):
    world.add(device_claim("c"), pod("p", resourceClaims=using("c")))
    world.settle()
    world.binds_land = False
    world.add(pod("q", resourceClaims=using("c")))
    world.settle()
    world.engine.apply(BindRejected(world.uid("q"), "denied"))
    assert devices_of(world, "c") == ["a/gpu-0"]
    assert consumers(world.get("c", "ResourceClaim")) == ["p"]
    world.binds_land = True
    world.advance(1)
    assert world.node_of("q") == "a"


def test_a_pod_that_turns_out_to_be_bound_keeps_its_claim(world):
    world.binds_land = False
    submit(world, "p")
    world.settle()
    world.engine.apply(BindRejected(world.uid("p"), "already bound", is_bound=True))
    world.patch("a", {"spec": {"unschedulable": True}}, "Node")
    pass_time(world, 100)
    assert devices_of(world, "p") == ["a/gpu-0"]


def test_a_write_that_may_yet_land_keeps_its_devices_though_the_pod_is_gone(world):
    patch = allocation_in_flight(world, "p")
    world.delete("p")
    submit(world, "q")
    assert world.reason("q") == "Unschedulable"
    world.carry_out(patch)
    assert (devices_of(world, "p"), devices_of(world, "q")) == ([], ["a/gpu-0"])


def test_a_write_that_met_a_newer_version_is_made_again(world):
    allocation_in_flight(world, "p")
    world.patch("p", {"metadata": {"labels": {"edited": "yes"}}}, "ResourceClaim")
    assert world.node_of("p") == "a"


def test_a_refused_write_is_reported_and_tried_again(world):
    patch = allocation_in_flight(world, "p")
    world.engine.apply(PatchRejected(patch.target, "forbidden"))
    assert world.reason("p") == "SchedulerError"
    assert "forbidden" in world.says("p")[1]
    world.advance(30)
    assert world.node_of("p") == "a"


def test_a_pod_is_not_bound_with_a_device_that_another_scheduler_gave_out_meanwhile(world):
    patch = allocation_in_flight(world, "p")
    allocate(world, "theirs")
    world.carry_out(patch)
    assert "another claim has too" in world.says("p")[1]
    world.advance(5)
    assert (world.bound(), devices_of(world, "p")) == ({}, [])


@pytest.mark.parametrize("lost", [("a", "Node"), (f"a-{DRIVER}", "ResourceSlice")])
def test_a_pod_goes_elsewhere_if_its_node_or_device_goes_before_the_allocation(world, lost):
    submit(world, "p")
    (patch,) = orders(world)
    world.delete(*lost)
    world.add(node("b"), device_slice("b", gpus(1)))
    world.carry_out(patch)
    world.advance(1)
    assert (world.node_of("p"), devices_of(world, "p")) == ("b", ["b/gpu-0"])


@pytest.mark.parametrize("writes", [0, 1, 2])
@pytest.mark.parametrize("is_cordoned", [False, True])
def test_a_restart_finishes_the_work_or_moves_it_off_a_node_that_no_longer_suits(
    world, writes, is_cordoned
):
    submit(world, "p")
    assert crash_after(world, writes)
    world.add(node("b"), device_slice("b", gpus(2)))
    world.patch("a", {"spec": {"unschedulable": is_cordoned}}, "Node")
    where = "b" if is_cordoned else "a"
    assert (world.node_of("p"), devices_of(world, "p")) == (where, [f"{where}/gpu-0"])


def test_devices_are_held_but_not_written_while_a_volume_is_awaited(world):
    world.add(storage_class(), claim("data"))
    submit(world, pod("p", volumes=mounts("data")))
    submit(world, "q")
    assert (world.reason("q"), devices_of(world, "p")) == ("Unschedulable", [])
    world.delete("p")
    assert world.node_of("q") == "a"


def test_a_standby_writes_nothing_and_then_finishes_the_leaders_work(world):
    submit(world, "p")
    submit(world, "q")
    assert crash_after(world, 3)
    world.engine.set_dormant(dormant=True)
    assert devices_in(world.get("p", "ResourceClaim")) == ["a/gpu-0"]
    assert [each for _ in range(3) for each in world.advance(100) if isinstance(each, Write)] == []
    world.engine.set_dormant(dormant=False)
    assert (world.bound(), world.reason("q")) == ({"p": "a"}, "Unschedulable")


def test_a_pod_that_gets_no_turn_after_a_restart_gives_its_devices_back(world):
    for each in gang("job", 1):
        submit(world, each)
    assert crash_after(world, 2)
    world.patch("job-0", {"metadata": {"annotations": {keys.TASK_GROUPS: "["}}})
    world.restart()
    assert devices_of(world, "job-0") == ["a/gpu-0"]
    world.advance(60)
    assert devices_of(world, "job-0") == []
