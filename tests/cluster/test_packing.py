"""Packing, once, on a real API server."""

from tests.builders import node
from tests.cluster.test_scheduling import GPU, Pods, add_node


def test_small_pods_and_plain_ones_leave_a_gpu_node_whole(cluster, namespace):
    pods = Pods(cluster.api, namespace())
    for name in ("a", "b"):
        add_node(cluster, node(name, cpu=16, extra={GPU: 4}))
    add_node(cluster, node("plain"))
    for name in ("p", "q"):
        pods.add(name, cpu=1, extra={GPU: 1})
    pods.add("web", cpu=1)
    assert [pods.node_of(name) for name in ("p", "q", "web")] == ["a", "a", "plain"]
    pods.add("whole", cpu=16, extra={GPU: 4})
    assert pods.node_of("whole") == "b"
