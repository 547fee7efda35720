"""Gangs whose members all exist: they start whole, and cost no placeholder."""

import itertools
from random import Random

import pytest

from core.model import keys
from core.model.actions import Bind, Create, SayWhy
from tests.builders import (
    HOST,
    ZONE,
    claim,
    mounts,
    node,
    settings,
    storage_class,
    taint,
    volume,
)
from tests.gangs.jobs import (
    gang,
    gang_member,
    group,
    job_object,
    of_job,
    pass_time,
    placeholders,
    running,
)
from tests.queues.trees import configure, member
from tests.world import World

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def unequal(*sizes):
    groups = [group(f"g{n}", 1, str(cpu)) for n, cpu in enumerate(sizes)]
    return [gang_member(f"job-{n}", f"g{n}", groups, cpu=cpu) for n, cpu in enumerate(sizes)]


def relation(kind, key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {keys.APP_ID: "job"}}}
    return {kind: {REQUIRED: [term]}}


def test_a_gang_takes_no_room_until_every_member_fits_and_all_ask_for_a_node(world):
    world.add(node("a", cpu="4"), *gang("train", 2, cpu="4"))
    assert world.bound() == {}
    why = "Gang train needs 2 pods at once. The nodes have room for 1 of the 2 pods like train-0."
    assert {world.says(f"train-{n}") for n in range(2)} == {("Unschedulable", why)}

    world.add(node("b", cpu="4"))
    assert len(world.bound()) == 2
    pass_time(world, 2000)
    assert world.done(Create) == []
    assert world.engine.wake_at is None


def test_members_that_trickle_in_cost_no_placeholder(world):
    world.add(node("a", cpu="10"))
    for pod in gang("job", 10):
        assert world.bound() == {}
        world.add(pod)
        pass_time(world, 1.9)
    assert len(world.bound()) == 10
    assert world.done(Create) == []


def test_a_gang_that_is_whole_within_three_seconds_costs_only_its_bindings(world):
    first, second = gang("job", 2)
    world.add(node("a"), first)
    world.advance(1)
    world.add(second)
    assert len(world.bound()) == 2
    assert world.done(SayWhy) == []


def test_a_node_tainted_before_the_last_member_arrives_is_not_used(world):
    first, second = gang("job", 2, cpu="2")
    world.add(node("a"), node("b"), first)
    world.settle()
    world.patch("a", {"spec": {"taints": [taint("karpenter.sh/disrupted")]}}, "Node")
    world.add(second)
    assert world.bound() == {"job-0": "b", "job-1": "b"}


def test_two_gangs_that_each_need_most_of_the_cluster_take_turns(world):
    world.add(node("a", cpu="4"))
    for pair in zip(gang("x", 3), gang("y", 3), strict=True):
        world.add(*pair)
        world.settle()
    assert running(world) == ["x-0", "x-1", "x-2"]
    for name in running(world):
        world.delete(name)
    assert running(world) == ["y-0", "y-1", "y-2"]


@pytest.mark.parametrize("policy", ["fifo", "fair"])
def test_a_gang_over_quota_buys_no_node_in_any_queue(world, policy):
    terms = f"name: a, properties: {{application.sort.policy: {policy}}}"
    configure(world, f"{terms}, resources: {{max: {{vcore: 3}}}}")
    world.add(node("a", cpu="8"), member("other", "root.a"))
    world.settle()
    world.add(*gang("job", 3, "root.a"))
    why = "Queue root.a uses 1 of at most 3 cpu, and gang job asks for 3."
    assert {world.says(f"job-{n}") for n in range(3)} == {("QuotaExceeded", why)}
    world.delete("other")
    assert len(world.bound()) == 3


def test_of_two_gangs_within_one_quota_only_the_first_buys_nodes(world):
    configure(world, "name: a, resources: {max: {vcore: 3}}")
    world.add(*gang("x", 2, "root.a"), *gang("y", 2, "root.a"))
    reasons = [world.reason(name) for name in ("x-0", "x-1", "y-0", "y-1")]
    assert reasons == ["Unschedulable"] * 2 + ["QuotaExceeded"] * 2


def test_members_beyond_the_minimum_follow_singly(world):
    world.add(node("a", cpu="3"), *gang("job", 2, present=5))
    assert running(world) == ["job-0", "job-1", "job-2"]
    assert world.reason("job-3") == "Unschedulable"


def test_a_gang_below_its_minimum_goes_ahead_of_its_equals_only(world):
    world.add(node("a", cpu="2"), member("old", nodeSelector={"open": "yes"}), *gang("job", 2))
    assert running(world) == ["job-0", "job-1"]
    world.patch("a", {"metadata": {"labels": {"open": "yes"}}}, "Node")
    *_, second, third = gang("job", 2, present=4)
    world.delete("job-0")
    world.add(second)
    assert running(world) == ["job-1", "job-2"]

    world.delete("job-1")
    world.add(third, member("urgent", priority=1))
    assert running(world) == ["job-2", "urgent"]
    pass_time(world, 60)
    assert world.done(Create) == []


def test_a_gang_that_has_lost_every_member_starts_whole_again(world):
    pods = gang("job", 2, present=4)
    world.add(node("a", cpu="2"), *pods)
    assert running(world) == ["job-0", "job-1"]
    world.delete("job-0")
    world.delete("job-1")
    world.add(member("urgent", priority=1))
    assert running(world) == ["urgent"]


@pytest.mark.parametrize("restarts", [False, True])
def test_the_last_wave_of_a_job_starts_whole_without_placeholders(world, restarts):
    pods = gang("job", 3, present=5, meta=of_job("job"))
    world.add(node("a", cpu="3"), *pods[:3])
    for name in running(world):
        world.delete(name)
    world.add(member("other", cpu="2"))
    world.settle()
    world.add(job_object("job", 3, 5, succeeded=3), *pods[3:])
    if restarts:
        world.restart()
    pass_time(world, 10)
    assert running(world) == ["other"]
    world.delete("other")
    assert running(world) == ["job-3", "job-4"]
    assert world.done(Create) == []


@pytest.mark.parametrize(
    ("completions", "status"), [(3, {"failed": 3}), (3, {}), (5, {"succeeded": 1, "failed": 2})]
)
def test_replacements_for_failed_or_deleted_members_are_no_last_wave(world, completions, status):
    pods = gang("job", 3, present=4, meta=of_job("job"))
    world.add(node("a", cpu="3"), job_object("job", 3, completions, **status), *pods[:3])
    # The watch drops a pod that has ended, and does not say how.
    for name in running(world):
        world.delete(name)
    world.add(pods[3])
    pass_time(world, 10)
    assert len(placeholders(world)) == 2


@pytest.mark.parametrize("unique", ["false", "true"])
def test_jobs_that_name_no_application_are_each_a_gang(world, unique):
    world.add(settings({"admissionController.filtering.generateUniqueAppId": unique}))
    world.add(node("a", cpu="4"))
    groups = [group("workers", 3)]
    for name in ("x-0", "y-0", "x-1", "y-1"):
        world.add(gang_member(name, "workers", groups, app="", meta=of_job(name[0])))
    assert world.bound() == {}
    pass_time(world, 2)
    world.restart()
    assert running(world) == ["x-0", "x-1"]
    assert sorted(placeholders(world).values(), key=str) == [None, "a"]


def test_a_group_of_no_members_holds_nothing_up(world):
    groups = [group("head", 1), group("workers", 0)]
    world.add(node("a"), gang_member("ray-head", "head", groups))
    assert running(world) == ["ray-head"]


def test_a_group_name_without_a_definition_is_no_gang(world):
    world.add(node("a"), gang_member("job-0", "workers"))
    assert running(world) == ["job-0"]


def test_an_invalid_definition_that_got_past_admission_waits_until_it_is_mended(world):
    world.add(node("a"), gang_member("job-0", "workers", [group("workers", -1)]))
    reason, message = world.says("job-0")
    assert reason == "WaitingForGang"
    assert "minMember" in message
    (mended,) = gang("job", 1)
    world.patch("job-0", {"metadata": mended["metadata"]})
    assert running(world) == ["job-0"]


def test_turning_gangs_off_lets_members_go_singly_and_drops_placeholders(world):
    world.add(node("a", cpu="2"), *gang("job", 3, present=2))
    pass_time(world, 5)
    assert len(placeholders(world)) == 1
    world.add(settings({"service.disableGangScheduling": "true"}))
    assert running(world) == ["job-0", "job-1"]
    assert placeholders(world) == {}


def test_asking_why_changes_nothing_and_agrees_with_the_pod(world):
    world.add(node("a", cpu="2"), *gang("job", 3))
    said = world.says("job-1")
    refusal = world.engine.explain(world.uid("job-1"))
    assert (refusal.reason, refusal.message) == said
    world.add(node("b"))
    assert world.engine.explain(world.uid("job-1")) in ("a", "b")
    assert world.done(Bind) == []


@pytest.mark.parametrize("sizes", sorted(set(itertools.permutations((1, 2, 2, 3)))))
def test_unequal_members_fit_in_whatever_order_they_come(world, sizes):
    world.add(node("a", cpu="4"), node("b", cpu="4"), *unequal(*sizes))
    assert len(world.bound()) == 4


@pytest.mark.parametrize("seed", range(60))
def test_members_cut_from_the_nodes_fit_back_exactly(seed):
    random, world, sizes = Random(seed), World(), []
    for name in "abc":
        pieces = [random.randint(1, 7) for _ in range(random.randint(1, 3))]
        world.add(node(name, cpu=sum(pieces)))
        sizes += pieces
    random.shuffle(sizes)
    world.add(*unequal(*sizes))
    assert len(world.bound()) == len(sizes)
    assert world.engine.audit() == []


def test_members_that_must_be_apart_need_a_node_each(world):
    apart = relation("podAntiAffinity", HOST)
    world.add(node("a"), node("b"), *gang("job", 3, affinity=apart))
    assert world.bound() == {}
    world.add(node("c"))
    assert sorted(world.bound().values()) == ["a", "b", "c"]


def test_members_that_must_share_a_zone_find_the_one_with_room(world):
    world.add(node("a", cpu="8", pods=2, labels={ZONE: "small"}))
    world.add(*(node(name, cpu="2", labels={ZONE: "large"}) for name in "bc"))
    world.add(*gang("job", 4, affinity=relation("podAffinity", ZONE)))
    assert sorted(world.bound().values()) == ["b", "b", "c", "c"]


def with_claims(*names, **fields):
    groups = [group("workers", len(names))]
    return [
        gang_member(f"job-{number}", "workers", groups, volumes=mounts(name), **fields)
        for number, name in enumerate(names)
    ]


def chosen_volumes(world):
    world.settle()
    volumes = {key[2]: json for key, json in world.objects.items() if key[0] == "PersistentVolume"}
    return {ref["name"]: n for n, v in volumes.items() if (ref := v["spec"].get("claimRef"))}


def test_two_starters_never_count_on_one_volume(world):
    world.add(storage_class(provisioner="kubernetes.io/no-provisioner"), claim("x"), claim("y"))
    world.add(node("a"), volume("one"), *with_claims("x", "y"))
    assert chosen_volumes(world) == {}
    assert world.reason("job-0") == "Unschedulable"
    assert world.engine.pods_on("a") == []
    world.add(volume("two"))
    assert sorted(chosen_volumes(world).values()) == ["one", "two"]


@pytest.mark.parametrize("order", [("x", "y"), ("y", "x")])
def test_a_member_leaves_the_only_node_that_another_s_volume_allows(world, order):
    world.add(storage_class(provisioner="kubernetes.io/no-provisioner"))
    world.add(node("a", cpu="1"), node("b", cpu="1"), claim("x"), claim("y", size="5Gi"))
    world.add(volume("big", size="5Gi", on={HOST: ["a"]}), volume("small", on={HOST: ["b"]}))
    world.add(*with_claims(*order))
    assert chosen_volumes(world) == {"x": "small", "y": "big"}


def test_room_elsewhere_wakes_a_gang_whose_tied_member_was_crowded_out(world):
    world.add(storage_class(provisioner="kubernetes.io/no-provisioner"), claim("x"))
    world.add(node("a", cpu="2"), node("b", cpu="2"), volume("v", on={HOST: ["a"]}))
    world.add(member("other", cpu="2", nodeName="b"))
    groups = [group("big", 1, "2"), group("tied", 1)]
    world.add(gang_member("job-0", "big", groups, cpu="2"))
    world.add(gang_member("job-1", "tied", groups, volumes=mounts("x")))
    assert chosen_volumes(world) == {}
    world.delete("other")
    assert chosen_volumes(world) == {"x": "v"}


def test_a_missing_claim_holds_back_the_whole_gang(world):
    world.add(storage_class(), node("a"), claim("x"), *with_claims("x", "y"))
    assert world.reason("job-0") == "WaitingForVolume"
    assert world.engine.pods_on("a") == []
    world.add(claim("y"))
    world.settle()
    assert len(world.engine.pods_on("a")) == 2


def test_a_gang_that_lacks_room_is_not_rewritten_as_a_little_comes_and_goes(world):
    world.add(node("a", cpu="3"), *gang("job", 3))
    world.add(member("other", cpu="3", nodeName="a"))
    assert world.reason("job-0") == "Unschedulable"
    world.add(member("smaller", cpu="2", nodeName="a"))
    world.delete("other")
    world.settle()
    world.add(member("last", cpu="1", nodeName="a"), node("tiny", cpu="1m"))
    world.settle()
    assert len({each.message for each in world.done(SayWhy)}) == 1
