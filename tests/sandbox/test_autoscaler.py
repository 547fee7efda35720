import msgspec
import pytest

from core.model.pods import Pod
from core.sandbox.autoscaler import network_daemonset, nodes_to_buy
from tests.builders import node, pod, taint

NETWORK = network_daemonset() | {"metadata": {"uid": "network"}}
OF_NETWORK = {"ownerReferences": [{"kind": "DaemonSet", "uid": "network", "controller": True}]}


def waiting(count=1, reason="Unschedulable", cpu=1, **fields):
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    return [pod(f"p{number}", cpu=cpu, status=status, **fields) for number in range(count)]


def buy(pods, group=(), daemonsets=(), max_nodes=10, **template):
    pods = msgspec.convert(pods, list[Pod])
    return nodes_to_buy(node("auto", cpu=4, **template), max_nodes, group, pods, daemonsets)


def names(nodes):
    return [each["metadata"]["name"] for each in nodes]


def test_it_buys_just_enough_nodes_and_they_start_not_ready():
    bought = buy(waiting(9))
    assert names(bought) == ["auto-1", "auto-2", "auto-3"]
    assert bought[0]["spec"]["taints"][0]["key"] == "node.kubernetes.io/not-ready"


def test_it_does_not_buy_twice_for_the_same_pods():
    starting = buy(waiting(8))
    assert buy(waiting(8), starting) == []
    assert names(buy(waiting(9), starting)) == ["auto-3"]


def test_it_stops_at_the_maximum():
    assert len(buy(waiting(40), buy(waiting(4)), max_nodes=3)) == 2


def test_a_daemonset_counts_once_whether_or_not_its_pod_has_landed():
    group = buy(waiting(1))
    landed = pod("agent", cpu="250m", nodeName="auto-1", meta=OF_NETWORK)
    for there in ([], [landed]):
        assert buy([*there, *waiting(cpu="3750m")], group, [NETWORK]) == []
        assert len(buy([*there, *waiting(4)], group, [NETWORK])) == 1


@pytest.mark.parametrize(
    "pods",
    [
        [pod("untried", cpu=1)],
        waiting(reason="QuotaExceeded"),
        waiting(cpu=4),
        waiting(memory="1e100"),
        waiting(nodeSelector={"disk": "ssd"}),
        waiting(meta=OF_NETWORK),
    ],
)
def test_it_buys_nothing_for_a_pod_that_a_new_node_would_not_help(pods):
    assert buy(pods, daemonsets=[NETWORK]) == []
    assert len(buy([*pods, *waiting()], daemonsets=[NETWORK])) == 1


def test_a_tainted_group_grows_only_for_pods_that_tolerate_it():
    assert buy(waiting(), taints=[taint("gpu")]) == []
    assert len(buy(waiting(tolerations=[{"key": "gpu"}]), taints=[taint("gpu")])) == 1
