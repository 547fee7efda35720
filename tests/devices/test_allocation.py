"""Which devices a claim gets."""

import itertools
import random

import pytest

from core.model.devices import FINALIZER
from tests.builders import ZONE, node, pod
from tests.devices.objects import (
    DRIVER,
    GPUS,
    attribute,
    consumers,
    device,
    device_claim,
    device_class,
    device_slice,
    devices_of,
    free_claims,
    from_template,
    gpus,
    option,
    submit,
    using,
)
from tests.world import World

NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]
LARGE = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'


def machines(world, **devices):
    world.add(device_class())
    for name, own in devices.items():
        world.add(node(name), device_slice(name, own))


def allocation(world, name):
    world.settle()
    return world.get(name, "ResourceClaim")["status"]["allocation"]


def requests_met(world, name):
    return [each["request"] for each in allocation(world, name)["devices"]["results"]]


def test_a_claim_is_protected_allocated_and_reserved(world):
    machines(world, a=gpus(1), b=gpus(3))
    submit(world, "p", option(2))
    assert (world.node_of("p"), devices_of(world, "p")) == ("b", ["b/gpu-0", "b/gpu-1"])
    claim = world.get("p", "ResourceClaim")
    assert claim["metadata"]["finalizers"] == [FINALIZER]
    assert consumers(claim) == ["p"]
    (term,) = allocation(world, "p")["nodeSelector"]["nodeSelectorTerms"]
    assert [(each["key"], *each["values"]) for each in term["matchFields"]] == [
        ("metadata.name", "b")
    ]


def test_devices_are_given_out_again_only_once_their_claim_is_freed(world):
    machines(world, a=gpus(1))
    for name in ("first", "second"):
        submit(world, name)
    message = "0/1 nodes are available: 1 cannot allocate all claims."
    assert world.says("second") == ("Unschedulable", message)
    world.delete("first")
    assert world.node_of("second") is None
    free_claims(world)
    assert world.node_of("second") == "a"


def test_claims_fill_one_node_before_they_start_on_the_next(world):
    machines(world, a=gpus(4), b=gpus(4))
    for name in "pqrs":
        submit(world, name)
    assert len(set(world.bound().values())) == 1


def test_the_selectors_of_the_class_and_of_the_request_must_both_hold(world):
    small, old = device("small", memory="16Gi", new=True), device("old", new=False)
    machines(world, a=[small, old], b=[small, old, device("right", new=True)])
    world.add(device_class("new", attribute("new")))
    submit(world, "p", option(1, LARGE, class_name="new"))
    assert devices_of(world, "p") == ["b/right"]


def test_all_needs_every_matching_device_free_and_at_least_one(world):
    machines(world, a=gpus(3), b=[])
    submit(world, "one")
    submit(world, "all", option("All"))
    assert world.reason("all") == "Unschedulable"
    world.delete("one")
    free_claims(world)
    assert len(devices_of(world, "all")) == 3


def test_the_first_available_option_is_taken_on_whichever_node_has_it(world):
    machines(world, a=gpus(2, memory="16Gi"), b=[*gpus(8, memory="16Gi"), device("large")])
    for name in "pq":
        submit(world, name, [option(1, LARGE), option(2)])
    assert (devices_of(world, "p"), requests_met(world, "p")) == (["b/large"], ["r0/o0"])
    assert requests_met(world, "q") == ["r0/o1", "r0/o1"]


def test_an_earlier_request_leaves_the_device_that_a_later_one_needs(world):
    machines(world, a=[device("large"), device("small", memory="1Gi")])
    submit(world, "p", option(), option(1, LARGE))
    assert devices_of(world, "p") == ["a/small", "a/large"]


def test_a_matched_attribute_spans_requests_and_drivers(world):
    machines(world, a=[device("x", numa=0), device("y", numa=1), device("z")])
    nics = [device("nic", **{f"{DRIVER}/numa": 1})]
    world.add(device_class("nic", driver="nic.io"), device_slice("a", nics, driver="nic.io"))
    submit(world, "pair", option(2), constraints=NUMA)
    submit(world, "p", option(), option(class_name="nic"), constraints=NUMA)
    assert (devices_of(world, "pair"), devices_of(world, "p")) == ([], ["a/y", "a/nic"])


def test_a_device_on_the_network_serves_the_nodes_that_its_slice_selects(world):
    east = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}]}
    machines(world, a=[])
    world.add(node("b", labels={ZONE: "east"}), device_slice("fabric", gpus(1), nodeSelector=east))
    submit(world, "p")
    submit(world, "q")
    assert world.bound() == {"p": "b"}
    world.add(device_slice("cloud", gpus(1), allNodes=True))
    assert "nodeSelector" not in allocation(world, "q")
    assert world.node_of("q")


def test_only_a_whole_pool_of_the_newest_generation_counts(world):
    machines(world, a=gpus(1))
    world.add(device_slice("a", [device("x")], name="one", generation=2, slices=2))
    submit(world, "p")
    assert world.reason("p") == "Unschedulable"
    world.add(device_slice("a", [device("y")], name="two", generation=2, slices=2))
    assert devices_of(world, "p") == ["a/x"]


def test_pods_that_share_a_claim_share_its_devices_and_their_node(world):
    machines(world, a=gpus(1), b=gpus(1))
    world.add(device_claim("c"), *(pod(name, cpu="2", resourceClaims=using("c")) for name in "pqr"))
    assert world.bound() == {"p": "a", "q": "a"}
    assert consumers(world.get("c", "ResourceClaim")) == ["p", "q"]
    assert "1 resourceclaim not available on the node" in world.says("r")[1]


def test_a_claim_takes_no_more_than_256_pods(world):
    world.add(device_class(), node("a", pods=300), device_slice("a", gpus(1)), device_claim("c"))
    world.add(*(pod(f"p{number}", resourceClaims=using("c")) for number in range(257)))
    assert len(world.bound()) == 256
    assert "has 256 consumers" in world.says("p256")[1]
    world.delete("p0")
    free_claims(world)
    assert world.node_of("p256") == "a"


def test_admin_access_neither_needs_a_free_device_nor_takes_one(world):
    machines(world, a=gpus(2))
    submit(world, "first")
    submit(world, "monitor", option("All", adminAccess=True))
    submit(world, "second")
    assert [len(devices_of(world, name)) for name in ("first", "monitor", "second")] == [1, 2, 1]


def test_configuration_is_copied_from_the_class_and_then_the_claim(world):
    def config(number, **fields):
        return {"opaque": {"driver": DRIVER, "parameters": {"n": number}}, **fields}

    world.add(device_class(config=[config(1)]), node("a"), device_slice("a", gpus(1)))
    own = [config(2, requests=["r0/o0"]), config(3, requests=["r0"]), config(4)]
    submit(world, "p", [option(2), option(1)], config=own)
    copied = allocation(world, "p")["devices"]["config"]
    assert [(each["source"], each["opaque"]["parameters"]["n"]) for each in copied] == [
        ("FromClass", 1),
        ("FromClaim", 3),
        ("FromClaim", 4),
    ]


def test_a_pod_waits_for_its_claim_and_its_class_and_buys_no_node_meanwhile(world):
    world.add(node("a"), device_slice("a", gpus(1)), pod("p", resourceClaims=using("c")))
    assert world.says("p") is None
    world.advance(2)
    assert world.reason("p") == "WaitingForVolume"
    assert world.says("p")[1].startswith('resourceclaim "c" not found')
    world.add(device_claim("c"))
    assert 'deviceclass "gpu", which does not exist' in world.says("p")[1]
    world.add(device_class())
    assert world.node_of("p") == "a"


def test_a_template_must_have_given_a_claim_of_the_pods_own_or_none(world):
    machines(world, a=gpus(2))
    world.add(device_claim("other"), *(pod(name, resourceClaims=from_template()) for name in "pq"))
    world.advance(2)
    assert "yet to be made from its template" in world.says("p")[1]
    for name, made in (("p", {"resourceClaimName": "other"}), ("q", {})):
        world.patch(name, {"status": {"resourceClaimStatuses": [{"name": "gpu", **made}]}})
    assert "pod is not owner" in world.says("p")[1]
    assert world.bound() == {"q": "a"}


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("request_", "fields", "named"),
    [
        (option(1, "isURL('x')"), {}, "isURL"),
        (option(1, f"{attribute('missing')} == 1"), {}, "missing"),
        (option(allocationMode="Some"), {}, "allocationMode 'Some'"),
        (option(capacity={"requests": {"memory": "1Gi"}}), {}, "capacity"),
        (option(derivedAttributes=[{"name": "numa"}]), {}, "derivedAttributes"),
        (option(), {"constraints": [{"distinctAttribute": "a.io/b"}]}, "matchAttribute"),
        (option(), {"config": [{"opaque": {"parameters": nested(60)}}]}, "nested"),
    ],
)
def test_a_claim_beyond_corral_says_so_and_stops_no_other(world, request_, fields, named):
    machines(world, a=gpus(2))
    submit(world, "odd", request_, **fields)
    submit(world, "plain")
    assert world.reason("odd") == "Unsupported"
    assert named in world.says("odd")[1]
    assert world.bound() == {"plain": "a"}


@pytest.mark.parametrize(
    "fields",
    [
        {"attributes": {"lanes": {"ints": [1, 2]}}},
        {"nodeAllocatableResources": {"cpu": {}}},
        {"consumesCounters": [{"counterSet": "gpu"}]},
        {"bindingConditions": ["Attached"]},
        {"allowMultipleAllocations": True},
    ],
)
def test_a_device_beyond_corral_is_never_given_out(world, fields):
    machines(world, a=[device("odd", fields=fields)])
    submit(world, "p")
    assert world.reason("p") == "Unsupported"
    assert next(iter(fields)) in world.says("p")[1]
    world.add(node("b"), device_slice("b", gpus(1)))
    assert world.node_of("p") == "b"


def test_a_selector_that_fails_on_a_device_rules_out_its_node(world):
    machines(world, a=[device("x", fast=True), device("y")], b=gpus(4, fast=True))
    submit(world, "p", option(1, attribute("fast")))
    assert world.node_of("p") == "b"


def test_a_search_that_would_never_end_is_given_up(world):
    machines(world, a=gpus(20))
    submit(world, "p", *[[option()] * 8] * 21)
    assert "too many ways" in world.says("p")[1]


@pytest.mark.parametrize(("requests", "devices"), [(1, 16), (16, 1)])
def test_selectors_that_cost_too_much_together_are_refused(world, requests, devices):
    machines(world, a=[device(f"d{number}", number=number) for number in range(devices)])
    many = str(list(range(100)))
    tests = [" && ".join([f"{attribute('number')} != {-n}"] * 4) for n in range(1, 17)]
    slow = [f"{many}.all(a, {many}.exists(b, {each}))" for each in tests]
    submit(world, "p", *(option(1, each) for each in slow[:requests]))
    world.advance(20)
    assert "cost too much to run on all" in world.says("p")[1]


def test_a_container_cannot_ask_for_a_class_as_a_resource(world):
    world.add(node("a"), pod("p", extra={GPUS: 1}))
    assert world.reason("p") == "Unsupported"


def can_be_met(requests, devices, is_tied):
    """By trying everything. An option is a count or "All", and the colours that it accepts."""
    if not requests:
        return True
    for count, colours in requests[0]:
        suited = [each for each in devices if each["colour"] in colours]
        for chosen in itertools.combinations(suited, len(suited) if count == "All" else count):
            if chosen and all(each["is_free"] for each in chosen):
                numa = chosen[0]["numa"]
                rest = [
                    each | {"is_free": each["is_free"] and each not in chosen} for each in devices
                ]
                for each in rest if is_tied else ():
                    each["is_free"] &= each["numa"] == numa
                agrees = not is_tied or all(each["numa"] == numa for each in chosen)
                if agrees and can_be_met(requests[1:], rest, is_tied):
                    return True
    return False


@pytest.mark.parametrize("seed", range(40))
def test_a_node_is_allowed_exactly_when_some_choice_of_devices_meets_the_claim(seed):
    rng, world = random.Random(seed), World()
    own = {
        name: [
            {
                "name": f"d{n}",
                "colour": rng.choice("rgb"),
                "numa": rng.randrange(2),
                "is_free": True,
            }
            for n in range(rng.randrange(7))
        ]
        for name in "abcdef"
    }
    slices = {
        name: [device(each["name"], colour=each["colour"], numa=each["numa"]) for each in devices]
        for name, devices in own.items()
    }
    machines(world, **slices)
    requests = [
        [
            (rng.choice((1, 1, 1, 2, "All")), rng.sample("rgb", rng.randint(1, 3)))
            for _ in range(rng.randint(1, 2))
        ]
        for _ in range(rng.randint(1, 3))
    ]
    options = [[option(n, f"{attribute('colour')} in {c}") for n, c in each] for each in requests]
    is_tied = rng.random() < 0.4
    for name in "pqrstu":
        submit(world, name, *options, constraints=NUMA * is_tied)
        expected = {node for node in own if can_be_met(requests, own[node], is_tied)}
        assert world.engine.feasible(world.uid(name)) == expected
        taken = devices_of(world, name)
        assert bool(taken) == bool(expected)
        for where, _, which in (each.partition("/") for each in taken):
            assert own[where][int(which[1:])]["is_free"]
            own[where][int(which[1:])]["is_free"] = False
