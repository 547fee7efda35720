import json
import re
from importlib.resources import files

from tests.builders import node, taint
from tests.queues.trees import configure, member, members

S = "yunikorn_scheduler_"


def test_yunikorn_s_metrics_follow_pods_applications_and_nodes(served, world):
    configure(world, "name: a-b, maxapplications: 4, resources: {max: {vcore: 2}}")
    world.add(node("a"), node("b", unschedulable=True), *members("job", 4, "root.a-b"))
    world.add(member("lost-0", "root.none"))
    world.settle()
    world.delete("job-0")
    metric, queue = served.metric, {"queue": "root.a-b"}
    assert metric(S + "container_allocation_attempt_total", state="allocated") == 3
    assert metric(S + "container_allocation_attempt_total", state="released") == 1
    assert metric(S + "application_submission_total", result="rejected") == 1
    assert metric(S + "application_total", state="running") == 1
    assert metric(S + "node", state="active") == metric(S + "node", state="draining") == 1
    assert metric(S + "vcore_node_usage_total", range="(40%,50%]") == 1
    assert metric(S + "scheduling_latency_milliseconds_count") >= 3
    assert metric("yunikorn_queue_app", **queue, state="running") == 1
    assert metric("yunikorn_queue_resource", **queue, state="pending", resource="vcore") == 1000
    assert metric("yunikorn_queue_resource", **queue, state="maxRunningApps") == 4
    assert b'yunikorn_root_a_b_queue_container{state="released"} 1.0' in (
        served.request("/ws/v1/metrics").data
    )


def test_a_wait_is_counted_under_its_reason_while_it_lasts_and_once_it_ends(served, world):
    world.add(member("job-0", meta={"creationTimestamp": "2027-01-15T08:00:00Z"}))
    world.advance(100)
    reason = {"reason": "Unschedulable"}
    assert served.metric("corral_queue_pods_waiting", queue="root.default", **reason) == 1
    assert served.metric("corral_longest_wait_seconds", **reason) == 100
    world.add(node("a"))
    assert served.metric("corral_pods_waiting", **reason) == 0
    assert served.metric("corral_pod_wait_seconds_sum", **reason) == 100
    assert served.metric("corral_pod_wait_seconds_bucket", le="60", **reason) == 0
    assert served.metric("corral_pod_wait_seconds_bucket", le="300", **reason) == 1


def test_a_queue_s_series_go_with_it(served, world):
    world.add(node("a"), member("job-0", namespace="brief"))
    assert any("root.brief" in sample.labels.values() for sample in served.samples())
    world.delete("job-0")
    world.advance(31)
    assert "brief" not in str(served.samples())
    assert served.metric(S + "application_total", state="completed") == 1


def test_odd_names_neither_break_the_format_nor_repeat_a_series(served, world):
    odd = 'a"b\\c\nd'
    configure(world, "name: a-b", "name: a_b")
    world.add(node(odd, extra={"x.io/y": 1, "x-io/y": 1}), member("p-0", "a-b"), member("q", "a_b"))
    assert served.metric("corral_node_health", node=odd) == 1
    series = [(each.name, *sorted(each.labels.items())) for each in served.samples()]
    assert len(series) == len(set(series))


def test_the_grafana_dashboard_reads_only_metrics_and_labels_that_exist(served, world):
    sick = node("a", taints=[taint("node.kubernetes.io/disk-pressure")])
    world.add(sick, node("b", cpu="1"), *members("job", 2))
    samples = served.samples()
    board = json.loads((files("manifests") / "grafana/corral.json").read_text())
    queries = " ".join(each["expr"] for panel in board["panels"] for each in panel["targets"])
    names = set(re.findall(r"\b(?:corral|yunikorn)_\w+", queries))
    labels = set(re.findall(r"(\w+)(?:=~?|!=)\"", queries))
    assert len(names) > 10
    assert names <= {each.name for each in samples}
    assert labels <= {"job", *(label for each in samples for label in each.labels)}
