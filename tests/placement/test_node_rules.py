import pytest

from tests.builders import container, node, pod, taint
from tests.placement.terms import REQUIRED


def requiring(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def label(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_devices_are_counted_for_pods_that_ask_for_nothing_else(world):
    world.add(node("a", extra={"nvidia.com/gpu": 2}))
    world.add(*(pod(f"p{i}", extra={"nvidia.com/gpu": 1}) for i in range(3)))
    assert world.bound() == {"p0": "a", "p1": "a"}
    assert world.says("p2")[1] == "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."
    assert world.queue("root.default").used == {"nvidia.com/gpu": 2, "pods": 2}


def test_a_pod_fits_a_node_of_exactly_its_size(world):
    sidecar = container("s", cpu="2", restartPolicy="Always")
    world.add(node("a", cpu="3"))
    world.add(pod("p", cpu="100m", initContainers=[sidecar, container("i", cpu="1")]))
    assert world.bound() == {"p": "a"}


def test_an_overdrawn_node_takes_a_pod_that_asks_for_none_of_that(world):
    world.add(node("a", cpu="1"), pod("big", cpu="2", nodeName="a"), pod("p", memory="1Gi"))
    assert world.node_of("p") == "a"


def test_every_pod_takes_a_slot(world):
    world.add(node("a", pods=1), pod("first"), pod("second"))
    assert world.says("second")[1] == "0/1 nodes are available: 1 Too many pods."


def test_each_node_is_counted_under_the_first_filter_that_rules_it_out(world):
    pool = {"pool": "x"}
    world.add(
        node("cordoned", cpu="1", unschedulable=True),
        node("tainted", taints=[taint("gpu", value="yes")]),
        node("other"),
        node("small", cpu="1", memory="1Gi", labels=pool),
        pod("p", cpu="2", memory="2Gi", nodeSelector=pool),
    )
    assert world.says("p") == (
        "Unschedulable",
        "0/4 nodes are available: 1 Insufficient cpu, 1 Insufficient memory, "
        "1 node(s) didn't match Pod's node affinity/selector, "
        "1 node(s) had untolerated taint {gpu: yes}, 1 node(s) were unschedulable.",
    )


def test_a_message_stays_short_when_every_node_has_its_own_taint(world):
    world.add(*(node(f"n{i}", taints=[taint("k", value=str(i))]) for i in range(200)), pod("p"))
    assert "192 node(s) had other untolerated taints" in world.says("p")[1]


@pytest.mark.parametrize(
    ("toleration", "admitted"),
    [
        ({"key": "k", "value": "v"}, True),
        ({"key": "k", "value": "w"}, False),
        ({"key": "k"}, False),
        ({"key": "k", "operator": "Exists"}, True),
        ({"operator": "Exists"}, True),
        ({"operator": "Exists", "effect": "NoSchedule"}, False),
        ({"key": "other", "operator": "Exists"}, False),
    ],
)
def test_a_taint_needs_a_toleration(world, toleration, admitted):
    world.add(node("a", taints=[taint("k", "NoExecute", "v")]), pod("p", tolerations=[toleration]))
    assert bool(world.node_of("p")) is admitted


def test_a_cordon_counts_before_its_taint_arrives_and_can_be_tolerated(world):
    tolerant = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
    world.add(node("a", unschedulable=True), pod("plain"), pod("agent", tolerations=tolerant))
    assert world.bound() == {"agent": "a"}


@pytest.mark.parametrize(
    ("terms", "nodes"),
    [
        ([label("n", "In", "5", "x")], "bc"),
        ([label("n", "NotIn", "5")], "acde"),
        ([label("n", "In", "")], "e"),
        ([label("n", "Exists")], "bcde"),
        ([label("n", "DoesNotExist")], "a"),
        ([label("n", "Gt", "4")], "b"),
        ([label("n", "Gt", "5")], ""),
        ([label("n", "Lt", "2000")], "b"),
        ([label("n", "Gt", "x"), label("n", "In", "x")], "c"),
        ([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["d"]}]}], "d"),
        ([{}], ""),
        ([], ""),
    ],
)
def test_required_affinity_picks_out_nodes(world, terms, nodes):
    values = {"b": "5", "c": "x", "d": "1_000", "e": ""}
    world.add(node("a", pods=1), *(node(n, pods=1, labels={"n": v}) for n, v in values.items()))
    world.add(*(pod(f"p{i}", affinity=requiring(*terms)) for i in range(5)))
    assert sorted(world.bound().values()) == list(nodes)


def test_selector_and_affinity_must_both_hold(world):
    world.add(node("a", labels={"x": "1"}), node("b", labels={"y": "1"}))
    world.add(pod("p", nodeSelector={"x": "1"}, affinity=requiring(label("y", "Exists"))))
    assert world.reason("p") == "Unschedulable"
    world.patch("b", {"metadata": {"labels": {"x": "1"}}}, "Node")
    assert world.node_of("p") == "b"


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ({}, {}, True),
        ({}, {"protocol": "UDP"}, False),
        ({}, {"hostPort": 81}, False),
        ({}, {"hostIP": "127.0.0.2"}, True),
        ({"hostIP": "127.0.0.2"}, {"hostIP": "0.0.0.0"}, True),
        ({"hostIP": "127.0.0.2"}, {"hostIP": "127.0.0.3"}, False),
    ],
)
def test_host_ports_clash_until_one_pod_leaves(world, first, second, clash):
    world.add(node("a"))
    for name, port in (("first", first), ("second", second)):
        ports = [{"containerPort": 80, "hostPort": 80, **port}]
        world.add(pod(name, containers=[container(ports=ports)]))
    assert (world.node_of("second") is None) is clash
    world.delete("first")
    assert world.node_of("second") == "a"


def test_the_emptiest_node_wins_and_names_settle_ties(world):
    world.add(node("c"), node("b"), node("a"), pod("old", cpu="3", nodeName="a"))
    world.add(*(pod(f"p{i}", cpu="1") for i in range(3)))
    assert world.bound() == {"old": "a", "p0": "b", "p1": "c", "p2": "b"}


def test_pods_that_ask_for_nothing_are_still_spread(world):
    world.add(node("a"), node("b"), pod("p"), pod("q"))
    assert world.bound() == {"p": "a", "q": "b"}


def test_a_field_that_is_not_implemented_is_named_and_never_ignored(world):
    world.add(node("a"), pod("p", workloadRef={"name": "w"}))
    assert world.says("p") == ("Unsupported", "Corral does not implement spec.workloadRef.")


@pytest.mark.parametrize("cpu", ["1e30", "1e999999", "9223372036854775807"])
def test_an_absurd_request_is_named_and_stops_nobody_else(world, cpu):
    world.add(node("a"), pod("absurd", cpu=cpu), pod("forced", memory=cpu, nodeName="a"))
    world.add(pod("fine", cpu="1"))
    assert world.reason("absurd") == "Unsupported"
    assert "cpu" in world.says("absurd")[1]
    assert world.node_of("fine") == "a"


def test_an_absurd_node_takes_what_it_can(world):
    world.add(node("a", cpu="1e30", memory="1e999"), pod("p", cpu="1"), pod("q", memory="1"))
    assert world.bound() == {"p": "a"}
    assert any("Node a" in getattr(action, "message", "") for action in world.actions)
