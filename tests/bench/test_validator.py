import random

import pytest

from tests.bench import objects
from tests.bench.validator import faults
from tests.builders import container, node, pod, taint


def on_a(name="p", **fields):
    return pod(name, nodeName="a", **fields)


def requiring(*expressions):
    terms = [
        {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
        for key, operator, values in expressions
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return on_a(affinity={"nodeAffinity": required})


def listening(name, **port):
    return on_a(name, containers=[container(ports=[{"hostPort": 80, **port}])])


def with_init(*init):
    return on_a(cpu="2", initContainers=list(init))


SIDECAR = container(cpu="2", restartPolicy="Always")
LABELLED = node("a", labels={"disk": "ssd", "rank": "5"})
TAINTED = node("a", taints=[taint("team", value="ml")])


@pytest.mark.parametrize(
    ("host", "pods", "complaint"),
    [
        (node("b"), [on_a()], "does not exist"),
        (node("a"), [on_a(cpu="2"), on_a("q", cpu="2001m")], "4 cpu"),
        (node("a"), [on_a(memory="17Gi")], "memory"),
        (node("a"), [on_a(extra={"nvidia.com/gpu": 1})], "0 nvidia.com/gpu"),
        (node("a", pods=1), [on_a(), on_a("q")], "1 pods"),
        (node("a"), [with_init(SIDECAR, container(cpu="3"))], "4 cpu"),
        (node("a"), [on_a(cpu="4", overhead={"cpu": "1m"})], "4 cpu"),
        (TAINTED, [on_a()], "tolerate team"),
        (TAINTED, [on_a(tolerations=[{"key": "team", "value": "web"}])], "tolerate team"),
        (node("a", unschedulable=True), [on_a()], "unschedulable"),
        (LABELLED, [on_a(nodeSelector={"disk": "hdd"})], "node selector"),
        (LABELLED, [requiring(("disk", "NotIn", ["ssd"]))], "node affinity"),
        (LABELLED, [requiring(("rank", "Gt", ["5"]))], "node affinity"),
        (node("a"), [listening("p"), listening("q", hostIP="127.0.0.1")], "host port 80/TCP"),
    ],
)
def test_a_bad_placement_is_named(host, pods, complaint):
    (fault,) = faults([host], pods)
    assert complaint in fault


@pytest.mark.parametrize(
    ("host", "pods"),
    [
        (node("a"), [on_a(cpu="2"), on_a("q", cpu="2000m"), pod("waiting", cpu="9")]),
        (node("a"), [on_a(cpu="4"), on_a("q", cpu="4", status={"phase": "Succeeded"})]),
        (node("a"), [with_init(container(cpu="3"), SIDECAR)]),
        (TAINTED, [on_a(tolerations=[{"operator": "Exists"}])]),
        (node("a", taints=[taint("team", "PreferNoSchedule")]), [on_a()]),
        (LABELLED, [requiring(("disk", "In", ["hdd"]), ("rank", "Lt", ["6"]))]),
        (node("a"), [listening("p"), listening("q", protocol="UDP")]),
    ],
)
def test_a_good_placement_passes(host, pods):
    assert faults([host], pods) == []


def test_a_seed_fixes_the_pods():
    first, again, other = (objects.pods(200, random.Random(seed)) for seed in (1, 1, 2))
    assert len(first) == 200
    assert first == again != other
