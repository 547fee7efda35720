"""One namespace's claims take only so much of the scheduler's time. Work is counted, not timed."""

import pytest

from core.placement.cluster import Cluster
from core.placement.devices import asks, cel, selectors
from core.placement.devices.allowances import ALLOWANCE, REFILL_SECONDS, Allowances
from core.placement.devices.inventory import Inventory
from tests.builders import node, pod
from tests.devices.objects import (
    DRIVER,
    GPUS,
    attribute,
    device,
    device_class,
    device_slice,
    option,
    submit,
)
from tests.gangs.jobs import gang
from tests.preemption.scenes import loose, queue
from tests.queues.trees import configure

# Of `costly` selectors on `machines(world, 2)`, this many use up an allowance.
IN_AN_ALLOWANCE = 3


def machines(world, count):
    world.add(device_class())
    for name in (f"n{number}" for number in range(count)):
        own = [device(f"g{n}", model="a", numa=n // 4, uuid=f"{name}-{n}") for n in range(8)]
        world.add(node(name, cpu="64"), device_slice(name, own))
    world.settle()


def costly(number, count=1):
    """It is priced by its loops, which it never enters, so that the tests are quick."""
    many = str(list(range(100)))
    loops = f"{many}.all(a, {many}.all(b, a + b >= 0))"
    return option(count, f"{attribute('uuid')} != 'x{number}' || {loops}")


def waits_for_allowance(world, name):
    reason, message = world.says(name) or ("", "")
    return reason == "WaitingForTurn" and "used up its share of the scheduler's time" in message


@pytest.fixture
def runs(monkeypatch):
    """The program of each run on a device."""
    seen, run = [], cel.Program.run
    monkeypatch.setattr(cel.Program, "run", lambda *args: seen.append(args[0]) or run(*args))
    return seen


def costly_ones(runs):
    return len({each for each in runs if each.costs.of_a_run > 10_000})


@pytest.mark.parametrize("count", [1, "All"])
def test_a_namespace_past_its_allowance_waits_while_others_go_on(world, runs, count):
    machines(world, 2)
    for number in range(20):
        submit(world, f"p{number}", costly(number, count))
    submit(world, pod("other", namespace="b"), option(1, "1 < 2"), namespace="b")
    world.add(pod("plain"))
    assert {"other", "plain"} <= world.bound().keys()
    assert waits_for_allowance(world, "p19")
    assert costly_ones(runs) == IN_AN_ALLOWANCE


def test_its_pods_are_tried_again_until_all_have_run(world):
    machines(world, 2)
    for number in range(12):
        submit(world, f"p{number}", costly(number))
    assert len(world.bound()) == IN_AN_ALLOWANCE
    for _ in range(3):
        world.advance(world.engine.wake_at - world.now)
    assert len(world.bound()) == 12


def test_costly_pods_without_end_get_a_tenth_of_the_time(world, runs):
    machines(world, 2)
    for number in range(100):
        submit(world, f"p{number}", costly(number, 9))
        world.advance(1)
    assert IN_AN_ALLOWANCE < costly_ones(runs) <= IN_AN_ALLOWANCE * (1 + 100 / REFILL_SECONDS)


def test_a_restart_and_a_question_cost_one_allowance(world, runs):
    machines(world, 2)
    for number in range(20):
        submit(world, f"p{number}", costly(number, "All"))
    world.restart()
    runs.clear()
    assert "used up its share" in world.engine.explain(world.uid("p19")).message
    assert costly_ones(runs) == IN_AN_ALLOWANCE


def test_a_claim_for_all_is_counted_again_once_the_allowance_is_back(world):
    configure(world, queue("a", most={GPUS: 8}))
    machines(world, 2)
    for number in range(IN_AN_ALLOWANCE):
        submit(world, loose(f"p{number}", "root.a"), costly(number, "All"))
    submit(world, loose("last", "root.a"), option("All", "1 < 2"))
    for number in range(IN_AN_ALLOWANCE):
        world.delete(f"p{number}")
    assert waits_for_allowance(world, "last")
    world.advance(2 * REFILL_SECONDS)
    assert world.node_of("last")


def test_a_gang_is_worked_out_over_several_turns_and_starts_whole(world, runs):
    configure(world, queue("a"))
    machines(world, 2)
    for number, each in enumerate(gang("job", 8, "root.a")):
        submit(world, each, costly(number))
    for turn in (1, 2):
        assert (world.bound(), costly_ones(runs)) == ({}, turn * IN_AN_ALLOWANCE)
        assert waits_for_allowance(world, "job-0")
        world.advance(2 * REFILL_SECONDS)
    assert len(world.bound()) == 8


def test_a_slice_ends_once_a_namespace_has_used_up_its_allowance(world, runs):
    machines(world, 2)
    for number in range(4):
        for name in "ab":
            wanted = [costly(f"{name}{number}{n}") for n in range(2)]
            submit(world, pod(f"{name}{number}", namespace=name), *wanted, namespace=name)
    world.engine.decide(world.now, 64)
    assert IN_AN_ALLOWANCE <= costly_ones(runs) < 2 * IN_AN_ALLOWANCE


def test_a_selector_that_must_see_every_device_goes_on_where_it_was_stopped(
    world, runs, monkeypatch
):
    machines(world, 5)
    submit(world, "first")
    world.settle()
    monkeypatch.setattr(selectors, "_CALL", ALLOWANCE // 16)
    runs.clear()
    submit(world, "p", option(1, "size(device.attributes) > 0"))
    assert waits_for_allowance(world, "p")
    assert len(runs) == 18
    for _ in range(2):
        world.advance(2 * REFILL_SECONDS)
    assert (bool(world.node_of("p")), len(runs)) == (True, 40)


def test_searches_count_too(world, monkeypatch):
    searches, search = [], asks.search
    monkeypatch.setattr(asks, "search", lambda *args: searches.append(args) or search(*args))
    monkeypatch.setattr(asks, "_STEPS", 500)
    monkeypatch.setattr(asks, "_A_STEP", ALLOWANCE // 1000)
    machines(world, 1)
    for number in range(8):
        submit(world, f"p{number}", *[[option(), option()]] * 9, option(1 + number))
    assert waits_for_allowance(world, "p7")
    assert len(searches) == 2


def test_ordinary_selectors_on_a_large_cluster_never_wait(world, runs):
    machines(world, 5000)
    for number in range(150):
        tied = [{"matchAttribute": f"{DRIVER}/numa"}] * (number % 3 == 0)
        wanted = option(2, f"{attribute('model')} != 'x{number}'")
        submit(world, f"p{number}", wanted, constraints=tied)
    assert len(world.bound()) == 150
    assert len(runs) == 151


def test_an_attribute_is_read_once_in_whatever_combination(world):
    machines(world, 100)
    looks, costs = world.engine.view().cluster.index(Inventory).looks, []
    for number, names in enumerate((["model"], ["numa"], ["model", "numa"])):
        before = looks.spent
        submit(world, f"p{number}", option(1, *[f"has({attribute(each)})" for each in names]))
        assert world.node_of(f"p{number}")
        costs.append(looks.spent - before)
    assert costs[2] * 10 < costs[1]


def test_a_clock_that_steps_back_adds_no_debt():
    allowances = Cluster().index(Allowances)
    allowances.refill(5000)
    allowances.charge("a", 2 * ALLOWANCE)
    assert allowances.refill(1000) == []
    assert allowances.refill(allowances.next_due) == ["a"]
    assert allowances.next_due is None
