"""Each rule of the scheduler, once, on a real API server."""

import pytest
import urllib3

from core.model import keys
from core.sandbox.waiting import wait_for
from tests.builders import ZONE, container, node, pod, taint

GPU = "nvidia.com/gpu"


class Pods:
    """The pods of one opted-in namespace."""

    def __init__(self, api, namespace):
        self.api = api
        self.namespace = namespace

    def add(self, name, **fields):
        return self.api.create(pod(name, namespace=self.namespace, **fields))

    def get(self, name):
        return self.api.get("Pod", name, self.namespace)

    def remove(self, name):
        self.api.delete("Pod", name, self.namespace, grace=0)

    def condition(self, name):
        conditions = self.get(name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), {})

    def node_of(self, name):
        """Waits for a kubelet's verdict, so the placement is a valid one."""
        wait_for(lambda: self.get(name)["status"]["phase"] != "Pending", f"{name} to start")
        stored = self.get(name)
        assert stored["status"]["phase"] == "Running", stored["status"]
        return stored["spec"]["nodeName"]

    def why_waiting(self, name, reason="Unschedulable", naming=""):
        said = wait_for(lambda: self.condition(name), f"{name} to be tried")
        assert (said["status"], said.get("reason")) == ("False", reason)
        assert naming in said["message"]


def add_node(cluster, given):
    """Nodes and pods come by separate watches, so wait until the scheduler has heard of it."""
    name = cluster.add_node(given)["metadata"]["name"]
    url = f"{cluster.scheduler.url}/ws/v1/partition/default/node/{name}"
    wait_for(lambda: urllib3.request("GET", url).status == 200, f"the scheduler to see {name}")


@pytest.fixture
def pods(cluster, namespace):
    return Pods(cluster.api, namespace())


@pytest.mark.parametrize(
    ("resource", "room", "asked"),
    [
        ("cpu", "3", "1500m"),
        ("memory", "3Gi", "1.5Gi"),
        ("ephemeral-storage", "10G", "5G"),
        ("hugepages-2Mi", "8Mi", "4Mi"),
        ("example.com/licence", "2", "1"),
    ],
)
def test_node_is_filled_exactly_with_any_resource(cluster, pods, resource, room, asked):
    add_node(cluster, node("a", extra={resource: room}))
    for name in ("one", "two"):
        pods.add(name, cpu="1m", extra={resource: asked})
        assert pods.node_of(name) == "a"
    pods.add("three", cpu="1m", extra={resource: asked})
    pods.why_waiting("three", naming=resource)


def test_waiting_pod_says_why_and_binds_once_a_slot_is_free(cluster, pods):
    add_node(cluster, node("a", pods=1))
    pods.add("first")
    pods.node_of("first")
    pods.add("second")
    pods.why_waiting("second", naming="pods")
    pods.remove("first")
    assert pods.node_of("second") == "a"
    assert pods.condition("second")["status"] == "True"


def test_waiting_pod_binds_once_a_node_that_fits_joins(cluster, pods):
    add_node(cluster, node("small", cpu=2))
    pods.add("p", cpu=6)
    pods.why_waiting("p", naming="cpu")
    add_node(cluster, node("large", cpu=8))
    assert pods.node_of("p") == "large"


def test_gpus_count_on_pods_that_ask_for_no_cpu_or_memory(cluster, pods):
    add_node(cluster, node("a", extra={GPU: 2}))
    for name in ("p1", "p2", "p3"):
        assert pods.add(name, extra={GPU: 1})["status"]["qosClass"] == "BestEffort"
    assert pods.node_of("p1") == pods.node_of("p2") == "a"
    pods.why_waiting("p3", naming=GPU)


def test_init_container_counts_with_the_sidecars_before_it(cluster, pods):
    add_node(cluster, node("a", cpu=3))
    init = [container("sidecar", cpu=2, restartPolicy="Always"), container("setup", cpu=1)]
    pods.add("p", cpu="100m", initContainers=init)
    assert pods.node_of("p") == "a"
    pods.add("crumb", cpu="1m")
    pods.why_waiting("crumb", naming="cpu")


def test_tainted_node_takes_only_pods_that_tolerate_it(cluster, pods):
    add_node(cluster, node("a", taints=[taint("team", value="ml")]))
    pods.add("tolerant", tolerations=[{"key": "team", "value": "ml"}])
    pods.add("plain")
    assert pods.node_of("tolerant") == "a"
    pods.why_waiting("plain", naming="taint")
    cluster.kubectl("taint", "node", "a", "team-")
    assert pods.node_of("plain") == "a"


def test_cordoned_node_takes_nothing_until_it_is_uncordoned(cluster, pods):
    add_node(cluster, node("a", unschedulable=True))
    pods.add("p")
    pods.why_waiting("p", naming="unschedulable")
    cluster.kubectl("uncordon", "a")
    assert pods.node_of("p") == "a"


def test_selector_and_required_affinity_must_both_hold(cluster, pods):
    add_node(cluster, node("a", labels={ZONE: "east", "disk": "hdd"}))
    add_node(cluster, node("b", labels={ZONE: "west", "disk": "ssd"}))
    east = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["east"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [east]}}
    pods.add("ssd", nodeSelector={"disk": "ssd"})
    pods.add("east", affinity={"nodeAffinity": required})
    pods.add("both", nodeSelector={"disk": "ssd"}, affinity={"nodeAffinity": required})
    assert (pods.node_of("ssd"), pods.node_of("east")) == ("b", "a")
    pods.why_waiting("both")
    cluster.api.patch("Node", "a", {"metadata": {"labels": {"disk": "ssd"}}})
    assert pods.node_of("both") == "a"


def test_host_port_is_given_once_per_node(cluster, pods):
    add_node(cluster, node("a"))
    add_node(cluster, node("b"))
    server = [container(ports=[{"containerPort": 80, "hostPort": 8080}])]
    for name in ("p1", "p2", "p3"):
        pods.add(name, containers=server)
    assert {pods.node_of("p1"), pods.node_of("p2")} == {"a", "b"}
    pods.why_waiting("p3", naming="port")


def test_gated_pod_is_left_alone_until_its_gate_is_lifted(cluster, pods):
    add_node(cluster, node("a"))
    created = pods.add("gated", schedulingGates=[{"name": "example.com/hold"}])
    pods.add("later")
    pods.node_of("later")
    assert pods.get("gated") == created
    cluster.api.patch("Pod", "gated", {"spec": {"schedulingGates": None}}, pods.namespace)
    assert pods.node_of("gated") == "a"


def test_higher_priority_goes_first_and_then_the_older(cluster, pods):
    urgent = f"{pods.namespace}-urgent"
    cluster.kubectl("create", "priorityclass", urgent, "--value=9", "--preemption-policy=Never")
    born = pods.add("older", cpu=1)["metadata"]["creationTimestamp"]

    def a_second_has_passed():
        probe = cluster.api.create(pod("probe", namespace=pods.namespace), dry_run=True)
        return probe["metadata"]["creationTimestamp"] > born

    wait_for(a_second_has_passed, "timestamps, which are in whole seconds, to differ")
    pods.add("newer", cpu=1)
    pods.add("urgent", cpu=1, priorityClassName=urgent)
    for name in ("older", "newer", "urgent"):
        pods.why_waiting(name)
    add_node(cluster, node("a", cpu=1))
    for name in ("urgent", "older", "newer"):
        assert pods.node_of(name) == "a"
        pods.remove(name)


def test_room_taken_by_another_schedulers_pod_is_not_given_out(cluster, pods, namespace):
    add_node(cluster, node("a", cpu=4))
    others = Pods(cluster.api, namespace(enabled=False))
    others.add("theirs", cpu=3, schedulerName="another")
    binding = {"metadata": {"name": "theirs"}, "target": {"kind": "Node", "name": "a"}}
    path = cluster.api.path("Pod", "theirs", others.namespace)
    cluster.api.request("POST", f"{path}/binding", binding)
    pods.add("ours", cpu=3)
    pods.why_waiting("ours", naming="cpu")
    others.remove("theirs")
    assert pods.node_of("ours") == "a"


def test_bound_pod_gets_one_scheduled_event_and_its_queue(cluster, pods):
    add_node(cluster, node("the-node"))
    uid = pods.add("p")["metadata"]["uid"]
    about = f"involvedObject.uid={uid},reason=Scheduled"
    [event] = wait_for(lambda: cluster.api.list("Event", fieldSelector=about), "the Event")
    assert event["type"] == "Normal"
    assert "the-node" in event["message"]
    assert pods.get("p")["metadata"]["annotations"][keys.BOUND_QUEUE] == f"root.{pods.namespace}"


@pytest.mark.parametrize("memory", ["7Ei", "1e100"])
def test_absurd_quantity_holds_up_only_its_own_pod(cluster, pods, memory):
    add_node(cluster, node("a"))
    pods.add("absurd", memory=memory)
    pods.add("sane", memory="1Gi")
    assert pods.node_of("sane") == "a"
    wait_for(lambda: "memory" in pods.condition("absurd").get("message", ""), "the cause")
    assert "nodeName" not in pods.get("absurd")["spec"]


def test_job_larger_than_the_cluster_runs_to_completion(cluster, pods):
    add_node(cluster, node("a", cpu=2))
    worker = container(cpu=1, command=["sleep", "0.2"])
    template = {"spec": {"restartPolicy": "Never", "containers": [worker]}}
    cluster.api.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "work", "namespace": pods.namespace},
            "spec": {"completions": 6, "parallelism": 6, "backoffLimit": 0, "template": template},
        }
    )
    wait_for(
        lambda: cluster.api.get("Job", "work", pods.namespace)["status"].get("completionTime"),
        "the Job to complete",
    )
    made = cluster.api.list("Pod", pods.namespace)
    outcomes = [(each["spec"]["schedulerName"], each["status"]["phase"]) for each in made]
    assert outcomes == [("corral", "Succeeded")] * 6
