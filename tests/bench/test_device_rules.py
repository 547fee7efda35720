import pytest

from tests.bench.devices import SELECTORS
from tests.bench.validator import faults
from tests.builders import node
from tests.devices.objects import DRIVER, device, device_class, device_slice, option, submit


@pytest.fixture
def placed(world):
    own = [device(f"gpu-{n}", model="H100" if n < 5 else "L40S", numa=n // 4) for n in range(6)]
    world.add(device_class(), node("a"), device_slice("a", own))
    tied = [{"matchAttribute": f"{DRIVER}/numa"}]
    submit(world, "p", option(2, next(iter(SELECTORS))), constraints=tied)
    submit(world, "q", option(2), constraints=tied)
    assert len(world.bound()) == 2
    assert faults_in(world) == []
    return world.get("p", "ResourceClaim")["status"]


def faults_in(world):
    return faults([world.get("a", "Node")], world.pods(), world.objects.values())


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"device": "gpu-5"}, "selector refuses"),
        ({"device": "gpu-4"}, "two NUMA nodes"),
        ({"device": "gpu-1"}, "given out 2 times"),
        ({"pool": "b"}, "is not for a"),
    ],
)
def test_a_wrong_device_is_named(world, placed, wrong, said):
    placed["allocation"]["devices"]["results"][0].update(wrong)
    assert any(said in fault for fault in faults_in(world))


def test_a_claim_that_is_not_reserved_is_named(world, placed):
    del placed["reservedFor"]
    assert faults_in(world) == ["the claim of default/p is not reserved for it"]
