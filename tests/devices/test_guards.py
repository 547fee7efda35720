"""What a tenant's claim or PodGroup must not be able to cause."""

import pytest

from core.engine.preemption.search import Search
from core.model.devices import Device
from core.model.errors import InvalidInput
from core.model.groups import declared
from core.placement.devices import selectors
from core.placement.devices.allowances import ALLOWANCE, Allowances
from core.placement.devices.cel import Program
from tests.builders import node
from tests.devices.objects import (
    GPUS,
    device_claim,
    device_class,
    device_slice,
    gpus,
    option,
    submit,
    using,
)
from tests.queues.trees import configure, member


def bound_in_turn(first, step, times=12):
    """Each `v` is made of the one before."""
    return f"cel.bind(v, {first}, " + f"cel.bind(v, {step}, " * times + "v == v" + ")" * (times + 1)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("'%s'.format([1]) == ''", "format"),
        ("'%s'.format // why\n([1]) == ''", "format"),
        (r"isQuantity(string(b'\xff'))", "bytes"),
        ("timestamp(0).getHours('UTC') == 0", "timestamp"),
        ("google.protobuf.BoolValue{value: true}", "google.protobuf.BoolValue"),
        ("[1].map(v, __result__) == []", "__result__"),
        (".device.driver == ''", ".device"),
    ],
)
def test_a_selector_may_use_only_what_is_known_to_be_safe(expression, name):
    with pytest.raises(InvalidInput, match=f"uses '{name}', which Corral lacks"):
        Program(expression)


BOMBS = {
    "longer lists": bound_in_turn("[1]", "v + v + v + v + v + v"),
    "longer strings": bound_in_turn("device.driver", "v + v + v + v + v + v"),
    "deeper lists": bound_in_turn("1", "[v, v, v, v, v, v, v, v]"),
    "joined": bound_in_turn("'a'", "['', '', '', '', '', '', '', ''].join(v)"),
    "mapped": "[1]" + ".map(v, {'a': v, 'b': v, 'c': v})" * 24 + ".all(v, v == v)",
    "replaced": "'a'" + ".replace('a', 'aaaaaaaaaa')" * 12 + " == ''",
    "searched": f"'{'a' * 4000}'.split('').all(v, '{'a' * 4000}'.indexOf('{'a' * 2000}b') < 0)",
    "matched": f"'{'a' * 4000}'.split('').all(v, !v.matches('{'.{1000}' * 20}'))",
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_selector_that_could_exhaust_memory_or_time_is_never_run(name):
    with pytest.raises(InvalidInput, match="could cost too much"):
        Program(BOMBS[name])


@pytest.mark.parametrize("pattern", ["device.driver", r"r'\pL{999}'", r"'\x5cpL'", "'(?i)[a-€]'"])
def test_a_pattern_must_be_one_whose_cost_can_be_told(pattern):
    with pytest.raises(InvalidInput, match="literal in plain ASCII"):
        Program(f"'a'.matches({pattern})")


@pytest.mark.parametrize(
    "expression",
    ["dyn(optional.none())", "(quantity('1') + quantity('2')).isInteger()", "1.size(2) == 3"],
)
def test_a_selector_without_an_answer_says_why(expression):
    assert isinstance(Program(expression).run("driver", Device(name="gpu")), str)


def test_long_selectors_count_before_any_device_is_read(world):
    long = [f"{number} in [{'0,' * 5000}1]" for number in range(32)]
    world.add(node("a"), device_class())
    submit(world, "p", option(1, *long))
    assert "cost too much" in world.says("p")[1]


def test_remembered_answers_count_too(world, monkeypatch):
    monkeypatch.setattr(selectors, "LOOKUP", selectors.BUDGET // 100)
    world.add(node("a"), device_class(), device_slice("a", gpus(10)))
    submit(world, "plain")
    submit(world, "wordy", option(1, *["true"] * 10))
    assert world.node_of("plain") == "a"
    assert "cost too much" in world.says("wordy")[1]


def test_nobody_is_evicted_from_a_claim_that_the_asker_shares(world):
    configure(world, "name: a, resources: {guaranteed: {vcore: 4}}", "name: b")
    world.add(node("n"), device_class(), device_slice("n", gpus(2)))
    world.add(device_claim("both", option(2)), device_claim("more", option(1)))
    world.add(member("borrower", "root.b", resourceClaims=using("both")))
    assert world.node_of("borrower") == "n"
    world.add(member("owner", "root.a", resourceClaims=using("both", "more")))
    world.advance(60)
    assert (world.victims(), world.reason("owner")) == ([], "Unschedulable")


def test_a_search_for_victims_that_ran_out_of_allowance_evicts_nobody_yet(world, monkeypatch):
    configure(world, "name: a, resources: {guaranteed: {vcore: 4}}", "name: b")
    world.add(node("n"), device_class(), device_slice("n", gpus(1)))
    world.add(device_claim("lent", option(1)), device_claim("wanted", option(1)))
    world.add(member("borrower", "root.b", resourceClaims=using("lent")))
    assert world.node_of("borrower") == "n"
    run = Search.run

    def costly(search, pods):
        search._books.cluster.index(Allowances).charge("default", 2 * ALLOWANCE)
        return run(search, pods)

    with monkeypatch.context() as patch:
        patch.setattr(Search, "run", costly)
        world.add(member("owner", "root.a", resourceClaims=using("wanted")))
        world.advance(60)
        assert world.victims() == []
    world.advance(60)
    assert world.victims() == ["borrower"]


def test_placeholders_are_not_sized_by_claimed_devices():
    assert declared(2, {"cpu": "2", GPUS: "2"}, {}).resources == {"cpu": 2000}
