import pytest

from core.model import keys
from tests.builders import namespace, node
from tests.queues.trees import configure, member, queue_of, states

QUEUES = ("name: a", "name: ann", "name: p, queues: [{name: b}]")


@pytest.fixture(autouse=True)
def roomy(world):
    world.add(node("n", cpu="100"))


def placed(world, rules, *, queues=QUEUES, **pod):
    """The queue that a pod gets, or else what it says."""
    configure(world, *queues, partition=f"placementrules: [{rules}]")
    world.add(member("job", **pod))
    return queue_of(world, "job") or ": ".join(world.says("job"))


def test_without_a_file_each_namespace_is_a_queue_whatever_the_pod_asks(world):
    world.add(member("job", "root.other", namespace="team"))
    assert queue_of(world, "job") == "root.team"


@pytest.mark.parametrize(
    ("rules", "pod", "queue"),
    [
        ("", {"queue": "a"}, "root.a"),
        ("", {"queue": "Root.P.B"}, "root.p.b"),
        ("{name: provided, create: true}", {"queue": "x.y"}, "root.x_dot_y"),
        ("{name: provided, create: true}", {"queue": "root.x.y"}, "root.x.y"),
        ("{name: provided, parent: {name: fixed, value: p}}", {"queue": "b"}, "root.p.b"),
        ("{name: provided, parent: {name: fixed, value: p}}", {"queue": "root.a"}, "root.a"),
        ("{name: user}", {}, "root.ann"),
        ("{name: user, create: true}", {"user": "root.A"}, "root.root_dot_a"),
        ("{name: fixed, value: p.B}", {}, "root.p.b"),
        ("{name: fixed, value: root.a}", {"queue": "ann"}, "root.a"),
        ("{name: tag, value: Namespace}", {"namespace": "a"}, "root.a"),
        (
            "{name: user, create: true, parent: {name: tag, value: namespace, create: true}}",
            {"namespace": "team"},
            "root.team.ann",
        ),
    ],
)
def test_each_rule_yields_its_queue(world, rules, pod, queue):
    assert placed(world, rules, **pod) == queue


@pytest.mark.parametrize(
    ("rule", "queue"),
    [
        ("{name: provided}", ""),
        ("{name: provided}", "missing"),
        ("{name: provided}", "p"),
        ("{name: provided, create: true}", "root.@recovery@"),
        ("{name: provided, create: true}", "root.@recovery@.x"),
        ("{name: tag, value: namespace.parentqueue, create: true}", ""),
        ("{name: provided, create: true, parent: {name: tag, value: namespace}}", "x"),
    ],
)
def test_a_rule_that_does_not_match_passes_to_the_next(world, rule, queue):
    assert placed(world, f"{rule}, {{name: user}}", queue=queue) == "root.ann"


@pytest.mark.parametrize(
    ("rule", "queue", "why"),
    [
        ("{name: provided, create: true}", "a b", "not a valid queue name"),
        ("{name: provided, create: true}", "root." + "x." * 40 + "x", "not a valid queue name"),
        ("{name: provided, create: true}", "root.a.x", "root.a is a leaf"),
        ("{name: provided, parent: {name: user}}", "x", "root.ann, which is a leaf"),
    ],
)
def test_a_queue_that_cannot_exist_rejects_at_once(world, rule, queue, why):
    said = placed(world, f"{rule}, {{name: user}}", queue=queue)
    assert said.startswith("QueueRejected") and why in said


@pytest.mark.parametrize(
    ("rule_filter", "user", "passes"),
    [
        ("users: [ann, bob]", "ann", True),
        ("users: [ann, bob]", "cat", False),
        ("groups: [dev]", "cat", True),
        ("type: Deny, groups: [dev]", "cat", False),
        ("type: deny, users: [ann]", "cat", True),
        ("users: ['^a.*']", "ann", True),
        ("users: ['^a.*']", "dan", False),
        ("type: allow", "ann", True),
        ("type: deny", "ann", False),
    ],
)
def test_a_filter_decides_whom_a_rule_is_for(world, rule_filter, user, passes):
    rules = f"{{name: fixed, value: a, filter: {{{rule_filter}}}}}, {{name: fixed, value: p.b}}"
    assert placed(world, rules, user=user, groups=["dev"]) == ("root.a" if passes else "root.p.b")


def test_a_namespace_can_name_the_parent_queue(world):
    world.add(namespace("team", annotations={keys.PARENT_QUEUE: "root.p"}))
    parent = "{name: tag, value: namespace.parentqueue}"
    rule = f"{{name: tag, value: namespace, create: true, parent: {parent}}}"
    assert placed(world, rule, namespace="team") == "root.p.team"


def test_the_queue_called_default_takes_what_no_rule_places(world):
    assert placed(world, "", queues=["name: default"], queue="missing") == "root.default"


@pytest.mark.parametrize(
    ("parent", "leaf", "is_admitted"),
    [
        ("", "", False),
        ("", "submitacl: ann", True),
        ("", "submitacl: bob", False),
        ("", "submitacl: ' dev'", True),
        ("", "submitacl: dev", False),
        ("", "adminacl: 'bob dev'", True),
        ("submitacl: ann", "submitacl: bob", True),
        ("adminacl: '*'", "", True),
    ],
)
def test_an_acl_on_the_queue_or_an_ancestor_admits(world, parent, leaf, is_admitted):
    configure(world, f"name: p, queues: [{{name: a, {leaf}}}], {parent}", root="")
    world.add(member("job", "root.p.a", groups=["dev"]))
    assert world.reason("job") == (None if is_admitted else "QueueRejected")


def test_a_new_queue_needs_access_to_its_nearest_ancestor(world):
    rules = "placementrules: [{name: provided, create: true}]"
    configure(world, "name: p, parent: true, submitacl: ann", root="", partition=rules)
    world.add(member("x", "root.p.x"), member("y", "root.y"), member("z", "root.p.z", user="bob"))
    assert set(world.bound()) == {"x"}
    assert world.queue("root.p.z") is None


def test_a_rejected_pod_says_why_and_runs_once_the_file_admits_it(world):
    configure(world, "name: a, submitacl: bob", root="")
    world.add(member("job", "a"))
    assert world.says("job") == (
        "QueueRejected",
        "No queue admits user 'ann' (rule provided: no ACL lets this user submit to root.a).",
    )
    assert states(world) == [("job", "Rejected")]
    configure(world, "name: b", root="")
    assert "root.a does not exist" in world.says("job")[1]
    configure(world, "name: a, submitacl: ann", root="")
    assert queue_of(world, "job") == "root.a"
    assert states(world) == [("job", "Running")]


def test_a_rejected_pod_runs_once_another_makes_its_queue(world):
    rules = "{name: provided, create: true, filter: {users: [bob]}}, {name: provided}"
    configure(world, partition=f"placementrules: [{rules}]")
    world.add(member("guest", "x"))
    assert world.reason("guest") == "QueueRejected"
    world.add(member("host", "x", user="bob"))
    assert queue_of(world, "guest") == "root.x"


def test_a_pod_inherits_the_queue_and_user_of_its_application_in_its_own_namespace_only(world):
    configure(world, "name: a, submitacl: ann", root="")
    world.add(member("job-early", user="robot"))
    assert world.reason("job-early") == "QueueRejected"
    world.add(member("job-driver", "a"), member("job-late", "b", user="robot"))
    world.add(member("job-alien", "a", user="robot", namespace="other"))
    assert set(world.bound()) == {"job-early", "job-driver", "job-late"}
    assert '"ann"' in world.get("job-late")["metadata"]["annotations"][keys.BOUND_USER]


def test_pods_with_a_generated_id_are_each_placed_and_checked_alone(world):
    configure(world, "name: a, submitacl: ann", "name: b, submitacl: '*'", root="")
    world.add(member("x", "a", app=""), member("y", "b", app=""))
    world.add(member("z", "a", app="", user="bob"))
    world.add(member("sly", "a", app="yunikorn-default-autogen", user="bob"))
    assert [queue_of(world, name) for name in ("x", "y")] == ["root.a", "root.b"]
    assert [world.reason(name) for name in ("z", "sly")] == ["QueueRejected"] * 2
