"""What `corral why` says."""

import pytest

from core.engine.questions.answers import answer_about
from core.model import keys
from tests.builders import HOST, ZONE, mounts, namespace, node, pod, queue_file, taint
from tests.gangs.jobs import gang, gang_member, group
from tests.placement.terms import apart, term
from tests.queues.trees import configure, member, members
from tests.simulate.asking import ask_why, owned_by


def capped(name, cores, rest=""):
    return f"name: {name}, resources: {{max: {{vcore: {cores}}}}}, {rest}"


def test_a_quota_is_named_with_its_numbers_and_raised_for_those_ahead_too(world):
    configure(world, capped("team", 2, "queues: [{name: a}]"))
    world.add(node("n", cpu=16), *members("job", 5, "root.team.a"))
    answer = ask_why(world, "job-3")
    assert answer.message == "Queue root.team uses 2 of at most 2 cpu, and this pod asks for 1."
    assert (answer.queue, answer.user, answer.place) == ("root.team.a", "ann", (2, 3))
    assert answer.remedy == ["raise the max cpu of queue root.team from 2 to 4"]


def test_a_remedy_covers_each_quota_and_the_node_that_is_then_lacking(world):
    limit = "limits: [{users: ['*'], maxresources: {vcore: 2}, maxapplications: 1}]"
    configure(world, capped("a", 2, limit))
    world.add(node("n", cpu=2), member("x", "a", cpu=2), member("y", "a", cpu=2))
    assert ask_why(world, "y").remedy == [
        "raise the max cpu of queue root.a from 2 to 4",
        "raise the cpu limit of user '*' in queue root.a from 2 to 4",
        "raise the applications limit of user '*' in queue root.a from 1 to 2",
        "add 1 node like n",
    ]


def test_a_dynamic_queues_quota_is_raised_where_it_is_written(world):
    rule = "placementrules: [{name: tag, value: namespace, create: true}]"
    template = "submitacl: '*', childtemplate: {resources: {max: {vcore: 1}}}"
    configure(world, root=template, partition=rule)
    world.add(namespace("own", annotations={keys.NAMESPACE_QUOTA: '{"cpu": "1"}'}), node("n"))
    world.add(member("x", cpu=2), member("y", cpu=2, namespace="own"))
    assert ask_why(world, "x").remedy == [
        "raise the max cpu in the childtemplate of queue root from 1 to 2"
    ]
    assert ask_why(world, "y").remedy == [
        "raise the cpu quota in the annotations of namespace own from 1 to 2"
    ]


def test_nodes_are_counted_by_cause_and_the_nearest_come_first(world):
    world.add(node("far", taints=[taint("spot")]), node("near"), node("small", cpu=1))
    world.add(pod("there", cpu=2, nodeName="near"), pod("p", cpu=3))
    answer = ask_why(world, "p")
    assert answer.ruled_out == {"Insufficient cpu": 2, "node(s) had untolerated taint {spot: }": 1}
    assert [value for label, value in answer.facts() if label == "Nearest"] == [
        "near has 2 cpu free",
        "small has 1 cpu free",
        "far had untolerated taint {spot: }",
    ]
    assert answer.remedy == ["add 1 node like near"]


@pytest.mark.parametrize(
    ("its_node", "fields", "remedy"),
    [
        (node("n", unschedulable=True), {}, "uncordon node n"),
        (node("n", taints=[taint("spot")]), {}, "with a toleration for spot:NoSchedule"),
        (node("n"), {"nodeSelector": {"disk": "ssd"}}, "without the node selector disk=ssd"),
        (node("n"), {"cpu": 6}, "asking for cpu 4 in all"),
    ],
)
def test_where_no_more_nodes_are_needed_or_none_would_help(world, its_node, fields, remedy):
    world.add(its_node, pod("p", **{"cpu": 1} | fields))
    (step,) = ask_why(world, "p").remedy
    assert step.endswith(remedy)


def test_a_device_that_no_node_has_calls_for_a_new_kind_of_node(world):
    world.add(node("n"), pod("p", cpu=1, extra={"nvidia.com/gpu": "2"}))
    assert ask_why(world, "p").remedy == ["add 1 node like n but with nvidia.com/gpu 2"]


def test_a_gang_of_members_too_large_gets_nodes_that_fit_them_beside_the_daemons(world):
    daemon = pod("d", cpu=1, nodeName="n", meta=owned_by("DaemonSet", "d", "apps/v1"))
    world.add(node("n"), daemon, *gang("g", 3, cpu="6"))
    assert ask_why(world, "g-0").remedy == ["add 3 nodes like n but with cpu 7"]


def test_a_pod_that_is_cut_down_gets_only_the_quota_that_it_then_needs(world):
    configure(world, capped("a", 3))
    world.add(node("n"), member("p", "a", cpu=20))
    assert ask_why(world, "p").remedy == [
        "submit the pod again asking for cpu 4 in all",
        "raise the max cpu of queue root.a from 3 to 4",
    ]


def test_a_selector_that_the_webhook_would_put_back_is_no_remedy(world):
    pool = {keys.NODE_SELECTOR: "pool=a"}
    world.add(namespace("default", labels={keys.ENABLED: "true"}, annotations=pool))
    world.add(node("n"), pod("p", nodeSelector={"pool": "a"}))
    assert ask_why(world, "p").remedy == []


def test_a_node_whose_copy_would_not_help_is_passed_over(world):
    world.add(node("a", labels={ZONE: "1"}), node("b", cpu=8, labels={ZONE: "2"}))
    world.add(pod("x", labels={"app": "x"}, nodeName="a"), pod("full", cpu=8, nodeName="b"))
    world.add(pod("p", cpu=1, affinity=apart(term(ZONE, app="x"))))
    assert ask_why(world, "p").remedy == ["add 1 node like b"]


def test_a_new_node_comes_with_its_daemons(world):
    daemon = pod("d", cpu=1, nodeName="n", meta=owned_by("DaemonSet", "d", "apps/v1"))
    world.add(node("n"), daemon, *members("job", 7))
    assert ask_why(world, "job-6").remedy == ["add 2 nodes like n"]


def test_a_rejected_pod_is_pointed_to_a_queue_that_admits_it(world):
    configure(world, "name: a, submitacl: bob", "name: b, submitacl: ann", root="")
    world.add(node("n"), member("p", "a"))
    answer = ask_why(world, "p")
    assert (answer.reason, answer.place) == ("QueueRejected", None)
    assert answer.remedy == [f"submit the pod again with the label {keys.QUEUE}=root.b"]


def test_a_missing_claim_has_no_remedy(world):
    world.add(node("n"), pod("p", volumes=mounts("data")))
    answer = ask_why(world, "p")
    assert (answer.reason, answer.remedy) == ("WaitingForVolume", [])


def test_without_a_valid_queue_file_there_is_no_quota_to_raise(world):
    running = member("job-0", nodeName="n")
    world.add(queue_file("["), node("n"), running, member("job-1"))
    answer = ask_why(world, "job-1")
    assert (answer.reason, answer.remedy) == ("QuotaExceeded", [])


def test_a_gang_gets_the_nodes_for_all_its_members_and_names_those_missing(world):
    groups = [group("driver", 1), group("executors", 5, "2")]
    world.add(node("n"), gang_member("spark-driver", "driver", groups))
    answer = ask_why(world, "spark-driver")
    assert answer.missing_members == {"executors": 5}
    assert (answer.reason, answer.remedy) == ("Unschedulable", ["add 2 nodes like n"])


def test_a_member_beyond_the_minimum_is_told_what_holds_the_gang_up(world):
    configure(world, capped("a", 2))
    world.add(node("n"), *gang("g", 3, "a", present=4))
    answer = ask_why(world, "g-3")
    assert answer.message.endswith("gang g asks for 3.")
    assert answer.remedy == ["raise the max cpu of queue root.a from 2 to 4"]


def test_a_pod_that_will_preempt_needs_no_change(world):
    configure(world, "name: a, resources: {guaranteed: {vcore: 2}}", "name: b")
    world.add(node("n"), *members("old", 4, "b"))
    world.settle()
    world.add(member("p", "a", meta={"creationTimestamp": "2027-01-15T07:59:50Z"}))
    answer = ask_why(world, "p")
    assert answer.outlook == "It gets node n in about 20 s, by preempting other pods."
    assert answer.remedy is None


def test_room_that_the_scheduler_holds_is_held_in_the_answer_too(world):
    world.add(node("n"), member("old", cpu=2), member("big", cpu=4))
    world.advance(5)
    world.add(member("small"))
    assert world.reason("small") == "WaitingForTurn"
    assert ask_why(world, "small").reason == "WaitingForTurn"


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ("", "{vcore: 1}", (True, "by a pod in root.b, which is below its guarantee")),
        ("", "{}", (False, "no queue that could take its room is below a guarantee")),
        ("resources: {guaranteed: {vcore: 1}}", "{vcore: 1}", (False, "root.a needs it")),
        ("properties: {preemption.policy: disabled}", "{vcore: 1}", (False, "is off for root.a")),
    ],
)
def test_a_running_pod_says_whether_it_can_be_preempted(world, own, other, expected):
    configure(world, f"name: a, {own}", f"name: b, resources: {{guaranteed: {other}}}")
    world.add(node("n"), member("p", "a"))
    answer = ask_why(world, "p")
    assert (answer.standing, answer.node, answer.queue) == ("Running", "n", "root.a")
    assert answer.preemption.is_preemptible == expected[0]
    assert expected[1] in answer.preemption.why


@pytest.mark.parametrize(
    ("fields", "standing"),
    [({"schedulingGates": [{"name": "x"}]}, "Gated"), ({"schedulerName": "other"}, "Foreign")],
)
def test_a_pod_that_corral_does_not_try(world, fields, standing):
    world.add(node("n"), pod("p", **fields))
    assert ask_why(world, "p").standing == standing


def test_asking_a_live_engine_changes_nothing(world):
    configure(world, "name: a", "name: b, resources: {guaranteed: {vcore: 1}}")
    world.add(node("n"), member("x", "a"), *gang("g", 5, "a"))
    world.add(member("y", "a", nodeSelector={HOST: "m"}))
    world.settle()
    inquiry, due = world.engine.inquiry(), world.engine.wake_at
    assert all(answer_about(inquiry, each).facts() for each in inquiry.pods.values())
    assert (world.engine.wake_at, world.settle()) == (due, [])
