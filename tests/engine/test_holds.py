import pytest

from core.engine.daemons import HOLD_SECONDS
from core.model.actions import Bind, SayWhy
from core.placement.table import NodeTable
from tests.builders import container, metadata, node, pod, taint
from tests.placement.terms import REQUIRED, apart, near, term

NOT_READY = taint("node.kubernetes.io/not-ready")
ANYTHING = [{"operator": "Exists"}]


def daemon_set(name="net", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, **spec)["spec"]}
    meta = metadata(name, "default", uid=name)
    return {"kind": "DaemonSet", "metadata": meta, "spec": {"template": template}}


def daemon_pod(on, owner="net", **spec):
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    return pod(
        f"{owner}-{on}",
        meta={
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "DaemonSet", "uid": owner, "controller": True}
            ]
        },
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pin]}}},
        **spec,
    )


def backlog(count=6, **spec):
    return [pod(f"p{i}", cpu="1", **spec) for i in range(count)]


def test_a_rollout_does_not_visit_every_node_for_each_pod_that_lands(world, monkeypatch):
    hosts = [f"n{number}" for number in range(100)]
    world.add(daemon_set(cpu="1"), *map(node, hosts))
    world.settle()
    visits, row_at = [], NodeTable.row_at
    monkeypatch.setattr(NodeTable, "row_at", lambda *args: visits.append(1) or row_at(*args))
    world.add(*(daemon_pod(host, cpu="1") for host in hosts))
    assert len(world.bound()) == len(hosts)
    assert len(visits) < 5 * len(hosts)


def test_a_backlog_leaves_room_for_a_daemon_pod_that_does_not_exist_yet(world):
    world.add(daemon_set(cpu="1"), *backlog(tolerations=ANYTHING))
    world.add(node("a", taints=[NOT_READY]))
    assert len(world.bound()) == 3
    assert world.reason("p5") == "WaitingForTurn"
    world.add(daemon_pod("a", cpu="1", schedulerName="other", nodeName="a"))
    assert world.reason("p5") == "Unschedulable"
    assert len(world.bound()) == 4


def test_our_daemon_pod_goes_to_its_unready_node_ahead_of_higher_priorities(world):
    world.add(*backlog(tolerations=ANYTHING, priority=9), node("a", taints=[NOT_READY]))
    world.add(daemon_pod("a", cpu="1", tolerations=ANYTHING))
    world.settle()
    assert world.done(Bind)[0].pod.metadata.name == "net-a"


def test_a_hold_that_ends_quickly_rewrites_nobody(world):
    world.add(daemon_set(cpu="1"), *backlog())
    world.settle()
    world.add(node("a"))
    world.advance(5)
    assert {say.reason for say in world.done(SayWhy)} == {"Unschedulable"}
    world.advance(10)
    assert world.reason("p5") == "WaitingForTurn"


def test_a_pod_that_never_lands_loses_its_room(world):
    world.add(daemon_set(cpu="1"), node("a"), *backlog())
    world.advance(20)
    assert len(world.bound()) == 3
    world.advance(HOLD_SECONDS)
    assert len(world.bound()) == 4
    assert world.engine.wake_at is None


def test_a_node_that_was_slow_to_start_holds_the_room_again_when_ready(world):
    world.add(daemon_set(cpu="1"), node("a", taints=[NOT_READY]), *backlog())
    world.advance(20)
    world.advance(HOLD_SECONDS)
    world.patch("a", {"spec": {"taints": []}}, "Node")
    assert len(world.bound()) == 3


@pytest.mark.parametrize(
    "spec", [{"cpu": "5"}, {"cpu": "1", "nodeSelector": {"os": "other"}}, {"cpu": "1e99"}]
)
def test_nothing_is_held_where_a_daemon_does_not_belong_or_could_never_fit(world, spec):
    world.add(daemon_set(**spec), node("a"), *backlog())
    assert len(world.bound()) == 4


def test_deleting_the_daemon_set_frees_its_room(world):
    world.add(daemon_set(cpu="1"), node("a"), *backlog())
    world.settle()
    world.delete("net", "DaemonSet")
    assert len(world.bound()) == 4


def test_room_is_kept_while_a_daemon_pod_is_replaced(world):
    world.add(daemon_set(cpu="1"), node("a"), daemon_pod("a", cpu="1", nodeName="a"), *backlog())
    assert len(world.bound()) == 4
    world.delete("net-a")
    assert len(world.bound()) == 3
    world.add(daemon_pod("a", cpu="1"))
    assert world.node_of("net-a") == "a"


def test_the_real_pod_is_held_if_admission_made_it_larger(world):
    world.add(daemon_set(cpu="1"), node("a"))
    world.settle()
    world.add(daemon_pod("a", cpu="2", schedulerName="other"), *backlog())
    assert len(world.bound()) == 2


def test_a_daemons_host_port_is_held_too(world):
    listening = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
    world.add(daemon_set(containers=listening), node("a"), pod("p", containers=listening))
    assert world.reason("p") == "WaitingForTurn"


def test_two_daemons_that_do_not_fit_together_do_not_block_each_other(world):
    world.add(daemon_set("net", cpu="3"), daemon_set("log", cpu="3"), node("a"))
    world.add(daemon_pod("a", "log", cpu="3"))
    assert world.node_of("log-a") == "a"


def nominee(**fields):
    return pod(
        "nominee", schedulerName="other", priority=5, status={"nominatedNodeName": "a"}, **fields
    )


def test_a_nomination_keeps_out_equal_and_lower_priorities_until_it_is_dropped(world):
    world.add(node("a"), nominee(cpu="4"), pod("equal", cpu="1", priority=5))
    world.add(pod("higher", cpu="1", priority=6))
    assert world.bound() == {"higher": "a"}
    assert world.reason("equal") == "WaitingForTurn"
    world.patch("nominee", {"status": {"nominatedNodeName": None}})
    assert world.node_of("equal") == "a"


def test_a_nominated_pod_repels_but_does_not_attract(world):
    world.add(node("a"), nominee(labels={"app": "x"}))
    world.add(pod("far", affinity=apart(term(app="x"))), pod("near", affinity=near(term(app="x"))))
    assert (world.reason("far"), world.reason("near")) == ("WaitingForTurn", "Unschedulable")
