import itertools
from datetime import UTC, datetime

import msgspec
import pytest

from core.model.events import Deleted, Observed
from core.model.nodes import Node
from core.sandbox.kubelets.lifecycle import Kubelets
from core.sandbox.kubelets.pods import BoundPod
from tests.builders import container, node, pod, taint

START = 1_800_000_000


class World:
    """The kubelets, over a stand-in for the API server that echoes each write as an event."""

    def __init__(self):
        self.now = START
        self.nodes = {}
        self.pods = {}
        self.versions = itertools.count(1)
        self.kubelets = Kubelets(self.nodes.get)

    def add_node(self, given, *, seen=True):
        self.nodes[given["metadata"]["name"]] = decoded = msgspec.convert(given, Node)
        if seen:
            self.kubelets.apply(Observed(decoded))
            self.settle()

    def bind(self, name, **fields):
        self.pods[name] = pod(
            name, nodeName="a", meta={"uid": name}, status={"phase": "Pending"}, **fields
        )
        self.changed(name)
        self.settle()

    def delete(self, name, grace):
        ends = datetime.fromtimestamp(self.now + grace, UTC).isoformat()
        self.pods[name]["metadata"]["deletionTimestamp"] = ends
        self.changed(name)
        self.settle()

    def changed(self, name):
        self.pods[name]["metadata"]["resourceVersion"] = str(next(self.versions))
        self.kubelets.apply(Observed(msgspec.convert(self.pods[name], BoundPod)))

    def settle(self, seconds=0):
        self.now += seconds
        while writes := self.kubelets.step(self.now):
            for write in writes:
                name = write.path.split("/")[6]
                if write.method == "DELETE":
                    self.kubelets.apply(Deleted(msgspec.convert(self.pods.pop(name), BoundPod)))
                else:
                    self.pods[name]["status"] |= write.body["status"]
                    self.changed(name)

    def restart(self):
        self.kubelets = Kubelets(self.nodes.get)
        for each in self.nodes.values():
            self.kubelets.apply(Observed(each))
        for name in sorted(self.pods):
            self.kubelets.apply(Observed(msgspec.convert(self.pods[name], BoundPod)))
        self.settle()

    def state(self, name):
        status = self.pods[name]["status"]
        return status.get("reason", status["phase"])


@pytest.fixture
def world():
    world = World()
    world.add_node(node("a", labels={"disk": "ssd"}))
    return world


def runs(*command, **fields):
    return {"containers": [container(command=command, **fields)], "restartPolicy": "Never"}


def port(**fields):
    return {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80, **fields}])]}


def requires(*terms):
    required = {"nodeSelectorTerms": terms}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    }


@pytest.mark.parametrize(
    "command", [["sleep", "120"], ["/bin/sleep", "2m"], ["sh", "-c", "sleep 120.0\n"]]
)
def test_sleep_succeeds_when_its_time_is_up(world, command):
    world.bind("p", **runs(*command))
    assert world.kubelets.wake_at == START + 120
    world.settle(119)
    assert world.state("p") == "Running"
    world.settle(1)
    assert world.state("p") == "Succeeded"


@pytest.mark.parametrize(
    "spec",
    [
        runs("serve"),
        runs("sleep", "infinity"),
        runs("sh", "-c", "while true; do sleep 1; done"),
        runs("sleep", "1") | {"restartPolicy": "Always"},
    ],
)
def test_anything_else_runs_for_ever(world, spec):
    world.bind("p", **spec)
    world.settle(10**6)
    assert (world.state("p"), world.kubelets.wake_at) == ("Running", None)


def test_active_deadline_fails_a_pod(world):
    world.bind("p", **runs("sleep", "60"), activeDeadlineSeconds=5)
    world.settle(4)
    assert world.state("p") == "Running"
    world.settle(1)
    assert world.state("p") == "DeadlineExceeded"


def test_deleted_pod_holds_its_room_through_its_grace_period(world):
    world.bind("old", cpu=4)
    world.delete("old", grace=30)
    world.settle(29)
    world.bind("early", cpu=4)
    world.settle(1)
    world.bind("late", cpu=4)
    assert "old" not in world.pods
    assert (world.state("early"), world.state("late")) == ("OutOfcpu", "Running")


def test_pause_container_exits_as_soon_as_it_is_deleted(world):
    world.bind("p", containers=[container(image="example.test/pause:3.10")])
    world.delete("p", grace=30)
    assert world.pods == {}


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ({"cpu": 3}, {"cpu": 1}, "Running"),
        ({"cpu": 3}, {"cpu": "1001m"}, "OutOfcpu"),
        ({"memory": "16Gi"}, {"memory": 1}, "OutOfmemory"),
        ({}, {"extra": {"nvidia.com/gpu": 1}}, "OutOfnvidia.com/gpu"),
        ({}, {"cpu": "1e999"}, "UnexpectedAdmissionError"),
        (port(), port(hostIP="127.0.0.2"), "NodePorts"),
        (port(), port(protocol="UDP"), "Running"),
        (port(hostIP="127.0.0.1"), port(hostIP="127.0.0.2"), "Running"),
        ({}, {"nodeSelector": {"disk": "ssd"}}, "Running"),
        ({}, {"nodeSelector": {"disk": "hdd"}}, "NodeAffinity"),
        ({}, requires({}), "NodeAffinity"),
        (
            {},
            requires(
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
            ),
            "Running",
        ),
    ],
)
def test_pod_is_judged_against_those_bound_before_it(world, first, second, outcome):
    world.bind("z", **first)
    world.bind("y", **second)
    assert (world.state("z"), world.state("y")) == ("Running", outcome)


def test_only_no_execute_taints_refuse_a_pod(world):
    world.add_node(node("a", taints=[taint("soft"), taint("hard", "NoExecute")]))
    world.bind("plain")
    world.bind("tolerant", tolerations=[{"key": "hard", "operator": "Exists"}])
    assert (world.state("plain"), world.state("tolerant")) == ("TaintToleration", "Running")


def test_ended_pod_gives_back_its_room_and_ports(world):
    spec = runs("sleep", "1", cpu=4, ports=[{"containerPort": 80, "hostPort": 80}])
    world.bind("first", **spec)
    world.settle(1)
    world.bind("second", **spec)
    assert world.state("second") == "Running"


def test_pods_seen_before_their_node_wait_and_keep_their_order():
    world = World()
    world.bind("z")
    world.bind("y")
    assert world.state("z") == "Pending"
    world.add_node(node("a", pods=1))
    assert (world.state("z"), world.state("y")) == ("Running", "OutOfpods")


def test_node_watch_that_lags_causes_no_refusal(world):
    world.add_node(node("a", cpu=8), seen=False)
    world.bind("p", cpu=8)
    assert world.state("p") == "Running"


def test_restart_keeps_room_taken_and_clocks_running(world):
    world.bind("z", **runs("sleep", "10", cpu=4))
    world.settle(6)
    world.restart()
    world.bind("y", cpu=1)
    world.settle(4)
    assert (world.state("z"), world.state("y")) == ("Succeeded", "OutOfcpu")
