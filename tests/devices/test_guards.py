"""What a tenant's claim or PodGroup must not be able to cause."""

import pytest

from core.model.devices import Device
from core.model.errors import InvalidInput
from core.model.groups import declared
from core.placement.devices.cel import Program
from tests.builders import node
from tests.devices.objects import (
    GPUS,
    device_claim,
    device_class,
    device_slice,
    gpus,
    option,
    using,
)
from tests.queues.trees import configure, member


@pytest.mark.parametrize("gap", ["", " \n", " // why\n"])
def test_a_selector_may_not_format_strings(gap):
    with pytest.raises(InvalidInput, match="format"):
        Program(rf"isQuantity('%s'.format{gap}([b'\xff']))")


@pytest.mark.parametrize(
    "expression",
    [
        "dyn(optional.none())",
        r"isQuantity(string(b'\xff'))",
        r"{'a': true}[string(b'\xff')]",
        r"b'q\xff'.isInteger()",
        r"b'v\xff'.major() == 1",
    ],
)
def test_a_selector_without_an_answer_says_why(expression):
    assert isinstance(Program(expression).run("driver", Device(name="gpu")), str)


def test_nobody_is_evicted_from_a_claim_that_the_asker_shares(world):
    configure(world, "name: a, resources: {guaranteed: {vcore: 4}}", "name: b")
    world.add(node("n"), device_class(), device_slice("n", gpus(2)))
    world.add(device_claim("both", option(2)), device_claim("more", option(1)))
    world.add(member("borrower", "root.b", resourceClaims=using("both")))
    assert world.node_of("borrower") == "n"
    world.add(member("owner", "root.a", resourceClaims=using("both", "more")))
    world.advance(60)
    assert (world.victims(), world.reason("owner")) == ([], "Unschedulable")


def test_placeholders_are_not_sized_by_claimed_devices():
    assert declared(2, {"cpu": "2", GPUS: "2"}, {}).resources == {"cpu": 2000}
