import pytest

from core.model import keys
from core.model.actions import SayWhy
from tests.builders import namespace, node, pod
from tests.queues.trees import configure, member, members, turns

GPU = "nvidia.com/gpu"


@pytest.fixture(autouse=True)
def roomy(world):
    world.add(node("n", cpu="100", memory="100Gi", extra={GPU: 8}))


def test_a_pod_over_quota_says_so_with_the_numbers_and_binds_once_there_is_room(world):
    configure(world, "name: a, resources: {max: {vcore: 2500m}}")
    world.add(*members("job", 3, "a"))
    assert world.says("job-2") == (
        "QuotaExceeded",
        "Queue root.a uses 2 of at most 2500m cpu, and this pod asks for 1.",
    )
    assert world.queue("root.a").pending == {"cpu": 1000, "pods": 1}
    world.delete("job-0")
    assert world.node_of("job-2") == "n"


def test_a_parent_caps_its_children_together(world):
    configure(world, "name: p, resources: {max: {vcore: 3}}, queues: [{name: a}, {name: b}]")
    world.add(*members("x", 2, "root.p.a"), *members("y", 2, "root.p.b"))
    assert len(world.bound()) == 3
    assert "Queue root.p uses 3" in world.says("y-1")[1]
    world.delete("x-0")
    assert world.node_of("y-1")


def test_a_resource_left_out_is_unlimited_and_a_zero_forbids_it(world):
    configure(world, f"name: a, resources: {{max: {{{GPU}: 0}}}}")
    world.add(member("big", "a", cpu="90"), member("device", "a", extra={GPU: 1}))
    assert turns(world) == ["big"]
    assert world.reason("device") == "QuotaExceeded"


def test_a_pod_over_quota_blocks_nobody_behind_it(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    world.add(member("big", "a", cpu="3"), member("small", "a"))
    assert turns(world) == ["small"]


def test_the_size_of_the_cluster_is_no_quota(world):
    configure(world, "name: a")
    world.add(member("huge", "a", cpu="1000"))
    assert world.reason("huge") == "Unschedulable"


def test_a_request_beyond_64_bits_is_just_over_quota(world):
    configure(world, "name: a, resources: {max: {memory: 1Gi}}")
    vast = [{"name": name, "resources": {"requests": {"memory": "7Ei"}}} for name in "ab"]
    world.add(member("vast", "a", containers=vast), member("small", "a", memory="1Gi"))
    assert turns(world) == ["small"]
    world.delete("small")
    assert world.reason("vast") == "QuotaExceeded"


def test_the_message_follows_the_resource_that_is_short(world):
    configure(world, "name: a, resources: {max: {vcore: 1, memory: 1Gi}}")
    world.add(member("busy", "a"), member("fat", "a", cpu=None, memory="1Gi"))
    world.add(member("both", "a", memory="1Gi"))
    first, other = ("busy", "memory") if " cpu" in world.says("both")[1] else ("fat", "cpu")
    world.delete(first)
    assert f" {other}," in world.says("both")[1]


def test_pods_over_quota_are_not_rewritten_while_usage_moves(world):
    configure(world, "name: a, resources: {max: {vcore: 2}}")
    world.add(*(member(f"p{number}", "a") for number in range(30)))
    for number in range(10):
        world.settle()
        world.delete(f"p{number}")
    assert turns(world) == [f"p{number}" for number in range(12)]
    assert len(world.done(SayWhy)) == 28
    assert world.advance(3600) == []


def test_pods_of_other_schedulers_use_no_quota(world):
    configure(world, "name: a, resources: {max: {vcore: 1}}")
    world.add(member("theirs", "a", schedulerName="other", nodeName="n"), member("ours", "a"))
    assert turns(world) == ["ours"]


def test_a_pod_that_already_has_a_node_is_charged_even_beyond_quota(world):
    configure(world, "name: a, resources: {max: {vcore: 1}}")
    world.add(member("there", "a", cpu="5", nodeName="n"), member("new", "a"))
    assert "uses 5 of at most 1 cpu" in world.says("new")[1]


def test_an_application_count_delays_new_applications_but_not_a_running_ones_pods(world):
    configure(world, "name: a, maxapplications: 1")
    world.add(member("one-0", "a"), *members("two", 2, "a"), member("one-1", "a"))
    assert turns(world) == ["one-0", "one-1"]
    assert world.says("two-0") == (
        "QuotaExceeded",
        "Queue root.a runs 1 of at most 1 applications.",
    )
    world.delete("one-0")
    assert not world.node_of("two-0")
    world.delete("one-1")
    assert set(world.bound()) == {"two-0", "two-1"}


def test_every_pod_of_an_application_follows_the_one_that_takes_its_slot(world):
    configure(world, "name: a, maxapplications: 1")
    world.add(member("one", "a"), member("two-0", "a"), member("two-1", "a", cpu="2"))
    world.add(*(member(f"later{number}", "a") for number in range(20)))
    world.settle()
    world.delete("one")
    assert set(world.bound()) == {"two-0", "two-1"}


def test_an_application_count_holds_on_every_level(world):
    leaves = "{name: a, maxapplications: 2}, {name: b, maxapplications: 2}"
    configure(world, f"name: p, maxapplications: 2, queues: [{leaves}]")
    world.add(member("x", "root.p.a"), member("y", "root.p.b"), member("z", "root.p.b"))
    assert "Queue root.p runs 2" in world.says("z")[1]
    assert world.queue("root.p").running_applications == 2


def limit(kind, names, cores):
    return f"{{{kind}: [{names}], maxresources: {{vcore: {cores}}}}}"


def used_by(world):
    return {each.name: each.report.used.get("pods", 0) for each in world.stories()}


def test_a_named_user_replaces_the_wildcard_which_gives_each_other_user_their_own(world):
    limits = f"{limit('users', 'ann, bob', 3)}, {limit('users', repr('*'), 1)}"
    configure(world, f"name: a, limits: [{limits}]")
    for user in ("ann", "bob", "cat", "dan"):
        world.add(*members(user, 4, "a", user=user))
    assert used_by(world) == {"ann": 3, "bob": 3, "cat": 1, "dan": 1}
    assert world.says("cat-1") == (
        "QuotaExceeded",
        "User 'cat' in queue root.a uses 1 of at most 1 cpu, and this pod asks for 1.",
    )


def test_a_limit_covers_the_whole_subtree(world):
    configure(world, "name: a", "name: b", partition=f"limits: [{limit('users', 'ann', 1)}]")
    world.add(member("x", "a"), member("y", "b"))
    assert turns(world) == ["x"]
    world.delete("x")
    assert world.node_of("y")


def test_a_user_can_be_limited_to_a_number_of_applications(world):
    configure(world, "name: a, limits: [{users: ['*'], maxapplications: 1}]")
    world.add(member("x", "a"), member("y", "a"), member("z", "a", user="bob"))
    assert turns(world) == ["x", "z"]


def test_a_group_shares_one_allowance_and_so_does_the_wildcard(world):
    limits = f"{limit('groups', 'dev', 3)}, {limit('groups', repr('*'), 1)}"
    configure(world, f"name: a, limits: [{limits}]")
    for user, group in (("ann", "dev"), ("bob", "dev"), ("cat", "ops"), ("dan", "art")):
        world.add(*members(user, 2, "a", user=user, groups=[group]))
    assert used_by(world) == {"ann": 2, "bob": 1, "cat": 1, "dan": 0}


def test_only_the_first_group_from_the_leaf_up_is_charged(world):
    leaf = f"{{name: a, limits: [{limit('groups', 'dev', 3)}, {limit('groups', 'ops', 2)}]}}"
    configure(world, f"name: p, limits: [{limit('groups', 'all', 1)}], queues: [{leaf}]")
    world.add(*members("job", 4, "root.p.a", groups=["all", "ops", "dev"]))
    assert "Group 'dev' in queue root.p.a uses 3" in world.says("job-3")[1]


def test_swapping_two_groups_in_the_file_moves_the_charge(world):
    dev, ops = limit("groups", "dev", 1), limit("groups", "ops", 2)
    configure(world, f"name: a, limits: [{dev}, {ops}]")
    world.add(*members("job", 3, "a", groups=["ops", "dev"]))
    assert len(world.bound()) == 1
    configure(world, f"name: a, limits: [{ops}, {dev}]")
    assert "Group 'ops' in queue root.a uses 2" in world.says("job-2")[1]


def test_a_group_has_room_again_once_a_new_file_charges_its_pod_to_another(world):
    dev, ops = limit("groups", "dev", 1), limit("groups", "ops", 1)
    configure(world, f"name: a, limits: [{dev}]")
    world.add(member("both", "a", groups=["ops", "dev"]), member("dev", "a", groups=["dev"]))
    assert world.reason("dev") == "QuotaExceeded"
    configure(world, f"name: a, limits: [{ops}, {dev}]")
    assert world.node_of("dev")


def test_user_and_group_limits_must_both_hold(world):
    configure(world, f"name: a, limits: [{limit('users', 'ann', 1)}, {limit('groups', 'dev', 3)}]")
    for user in ("ann", "bob"):
        world.add(*members(user, 3, "a", user=user, groups=["dev"]))
    assert used_by(world) == {"ann": 1, "bob": 2}


def test_a_limit_that_is_added_raised_and_removed_counts_what_already_runs(world):
    configure(world, "name: a")
    world.add(*members("job", 2, "a"))
    world.settle()
    configure(world, f"name: a, limits: [{limit('users', 'ann', 1)}]")
    world.add(*members("more", 3, "a"))
    assert "uses 2 of at most 1 cpu" in world.says("more-0")[1]
    configure(world, f"name: a, limits: [{limit('users', 'ann', 3)}]")
    assert "uses 3 of at most 3 cpu" in world.says("more-1")[1]
    configure(world, "name: a")
    assert len(world.bound()) == 5


BY_NAMESPACE = "placementrules: [{name: tag, value: namespace, create: true}]"


def templated(world, cores):
    template = f"childtemplate: {{resources: {{max: {{vcore: {cores}}}}}}}"
    configure(world, "name: fixed", root=f"submitacl: '*', {template}", partition=BY_NAMESPACE)


def test_a_template_caps_each_dynamic_leaf_but_no_configured_one_and_applies_live(world):
    templated(world, 1)
    for name in ("one", "two", "fixed"):
        world.add(*members(name, 3, namespace=name))
    assert used_by(world) == {"one": 1, "two": 1, "fixed": 3}
    templated(world, 2)
    assert used_by(world) == {"one": 2, "two": 2, "fixed": 3}


def test_a_template_is_handed_down_through_dynamic_parents(world):
    rule = "{name: user, create: true, parent: {name: tag, value: namespace, create: true}}"
    root = "submitacl: '*', childtemplate: {maxapplications: 1}"
    configure(world, root=root, partition=f"placementrules: [{rule}]")
    world.add(member("x"), member("y"), member("z", user="bob"))
    assert turns(world) == ["x", "z"]
    assert "Queue root.default.ann runs 1" in world.says("y")[1]


@pytest.mark.parametrize(
    "annotations",
    [
        {keys.NAMESPACE_QUOTA: '{"cpu": "2"}'},
        {keys.NAMESPACE_MAX_CPU: "2"},
        {keys.NAMESPACE_MAX_APPS: "2"},
    ],
)
def test_a_namespace_caps_its_dynamic_queue(world, annotations):
    world.add(namespace("team", annotations=annotations))
    world.add(*(member(name, namespace="team") for name in "xyz"))
    assert turns(world) == ["x", "y"]


def annotate(world, name, quota):
    world.patch(name, {"metadata": {"annotations": {keys.NAMESPACE_QUOTA: quota}}}, "Namespace")


def test_a_namespace_quota_replaces_the_template_and_applies_live(world):
    templated(world, 1)
    world.add(*members("job", 4, namespace="team"))
    assert len(world.bound()) == 1
    annotate(world, "team", '{"cpu": "3"}')
    assert len(world.bound()) == 3
    annotate(world, "team", None)
    assert "uses 3 of at most 1 cpu" in world.says("job-3")[1]


def test_a_namespace_does_not_cap_a_configured_queue(world):
    templated(world, 1)
    world.add(namespace("fixed", annotations={keys.NAMESPACE_QUOTA: '{"cpu": "1"}'}))
    world.add(*members("job", 2, namespace="fixed"))
    assert len(world.bound()) == 2


def test_a_broken_namespace_quota_rejects_new_applications_and_lifts_no_cap(world):
    world.add(namespace("team", annotations={keys.NAMESPACE_QUOTA: '{"cpu": "1"}'}))
    world.add(*members("old", 2, namespace="team"))
    world.settle()
    annotate(world, "team", '{"cpu": "lots"}')
    world.add(member("new", namespace="team"))
    reason, message = world.says("new")
    assert (reason, "lots" in message) == ("QueueRejected", True)
    assert world.reason("old-1") == "QuotaExceeded"
    annotate(world, "team", '{"cpu": "3"}')
    assert len(world.bound()) == 3


def test_a_pod_waits_until_its_namespace_and_so_its_quota_is_seen(world):
    team = namespace("team", annotations={keys.NAMESPACE_QUOTA: '{"cpu": "1"}'})
    world.objects["Namespace", "", "team"] = team
    world.add(pod("x", namespace="team", cpu="1"), pod("y", namespace="team", cpu="1"))
    assert world.settle() == []
    world.add(team)
    assert turns(world) == ["x"]
