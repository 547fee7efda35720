import random

import pytest

from core.engine.books import Trial
from core.model.accelerators import is_accelerator
from tests.builders import ZONE, node, pod
from tests.packing.policies import queue_file
from tests.placement.terms import preferring

GPU = "nvidia.com/gpu"
REPLICA = {"ownerReferences": [{"kind": "ReplicaSet", "uid": "rs", "controller": True}]}
GATED = {"schedulingGates": [{"name": "later"}]}


def machine(name, gpus=8, cpu=64, memory="256Gi", device=GPU, **fields):
    return node(name, cpu=cpu, memory=memory, extra={device: gpus}, **fields)


def worker(name, gpus=1, cpu=1, device=GPU, **fields):
    return pod(name, cpu=cpu, extra={device: gpus} if gpus else None, **fields)


@pytest.mark.parametrize("device", [GPU, "amd.com/gpu", "google.com/tpu", "example.com/widget"])
def test_small_pods_share_a_node_so_that_another_stays_whole(world, device):
    world.add(machine("a", device=device), machine("b", device=device))
    world.add(*(worker(f"p{i}", device=device) for i in range(8)))
    assert set(world.bound().values()) == {"a"}
    world.add(worker("large", 8, device=device))
    assert world.node_of("large") == "b"


@pytest.mark.parametrize(("policy", "weights"), [("fair", None), ("", {"vcore": 2})])
def test_a_node_sort_policy_turns_packing_off_until_it_is_removed(world, policy, weights):
    world.add(machine("a"), machine("b"), node("plain", cpu=1))
    world.add(queue_file(policy, weights), worker("p"), worker("q"), pod("r", cpu="100m"))
    assert world.bound() == {"p": "a", "q": "b", "r": "plain"}
    world.add(pod("s", cpu="100m"))
    assert world.node_of("s") == "a"
    world.add(queue_file(), pod("t", cpu="100m"))
    assert world.node_of("t") == "plain"


@pytest.mark.parametrize("heavy", [{"cpu": 14}, {"memory": "60Gi"}])
def test_a_heavy_pod_avoids_the_node_whose_other_devices_it_would_strand(world, heavy):
    world.add(machine("lean", 2, cpu=16, memory="64Gi"), machine("rich", 4))
    world.add(*(worker(f"later{i}", cpu=4, memory="16Gi", **GATED) for i in range(9)))
    world.add(worker("heavy", **heavy))
    assert world.node_of("heavy") == "rich"


def test_the_mix_follows_the_pods_that_exist(world):
    world.add(machine("four", 4), machine("five", 5), worker("quad", 4, **GATED), worker("p"))
    assert world.node_of("p") == "five"
    world.delete("p")
    world.patch("quad", {"status": {"phase": "Failed"}})
    world.add(worker("q"))
    assert world.node_of("q") == "four"


@pytest.mark.parametrize(("singles", "chosen"), [(6, "nine"), (7, "nine"), (60, "eight")])
def test_a_pod_weighs_in_the_mix_by_its_devices(world, singles, chosen):
    """One pod of eight has the say over a few single ones, which need the CPU on `nine`."""
    world.add(machine("eight", 8, cpu=200), machine("nine", 9, cpu=86))
    world.add(worker("whole", 8, cpu=8, **GATED))
    world.add(*(worker(f"s{i}", cpu=10, **GATED) for i in range(singles)))
    world.add(worker("p", cpu=30))
    assert world.node_of("p") == chosen


def test_pods_that_no_node_could_hold_steer_nothing(world):
    world.add(machine("lean", 2, cpu=16), machine("rich", 4, cpu=999))
    world.add(*(worker(f"huge{i}", cpu=10**6) for i in range(5)), worker("p", cpu=4))
    assert world.node_of("p") == "lean"


def test_pods_without_devices_keep_off_device_nodes_while_others_have_room(world):
    world.add(machine("gpus"), node("plain", cpu=2))
    world.add(*(pod(name, cpu=1, meta=REPLICA) for name in "pqr"))
    assert world.bound() == {"p": "plain", "q": "plain", "r": "gpus"}


def test_a_resource_that_every_node_offers_does_not_hide_the_gpus(world):
    token = {"example.com/token": 9}
    world.add(node("gpus", cpu=64, extra=token | {GPU: 8}), node("plain", extra=token))
    world.add(pod("busy", cpu=1, nodeName="plain"), pod("p", cpu=1))
    assert world.node_of("p") == "plain"


def test_a_pod_without_devices_takes_the_cpu_that_no_device_needs(world):
    world.add(machine("lean", 8, cpu=64), machine("rich", 2, cpu=60))
    world.add(worker("first", cpu=8, nodeName="rich"), pod("p", cpu=30))
    assert world.node_of("p") == "rich"


def test_replicas_are_still_spread_when_every_node_has_devices(world):
    world.add(machine("a"), machine("b"), worker("first", nodeName="a"))
    world.add(pod("p", meta=REPLICA), pod("q", meta=REPLICA))
    assert {world.node_of("p"), world.node_of("q")} == {"a", "b"}


def test_a_pods_own_preference_comes_before_packing(world):
    world.add(machine("a"), machine("b", labels={ZONE: "x"}), node("plain"))
    there = {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}
    wish = preferring("nodeAffinity", there, weight=1)
    world.add(worker("first", nodeName="a"), worker("p", affinity=wish), pod("q", affinity=wish))
    assert (world.node_of("p"), world.node_of("q")) == ("b", "b")


def test_the_largest_amounts_are_ranked_too(world):
    world.add(machine("a", 2**62, memory=2**62), machine("b", 2**62, memory=2**62))
    world.add(worker("p", 2**61, memory=2**61), worker("q", 2**62), worker("r", cpu=0))
    assert world.bound() == {"p": "a", "q": "b", "r": "a"}


@pytest.mark.parametrize(
    "resource",
    [
        *("cpu", "hugepages-2Mi", "kubernetes.io/batch-cpu", "vpc.amazonaws.com/pod-eni"),
        *("devices.kubevirt.io/kvm", "rdma/hca", "intel.com/sriov_netdevice", "github.com/fuse"),
    ],
)
def test_plumbing_is_no_accelerator(resource):
    assert not is_accelerator(resource)


@pytest.mark.parametrize("seed", range(6))
def test_neither_history_nor_a_trial_changes_a_choice(world, seed):
    """After any churn, the running engine answers as one that has just started."""
    rng, devices = random.Random(seed), (GPU, GPU, "amd.com/gpu")

    def any_machine(name):
        return machine(name, rng.choice((0, 2, 8)), rng.randint(8, 96), device=rng.choice(devices))

    def any_worker(name, **fields):
        sizes = rng.choice((0, 1, 1, 2, 4)), f"{rng.randint(1, 20_000)}m", rng.choice(devices)
        return worker(name, *sizes, memory=f"{rng.randint(1, 64)}Gi", **fields)

    def answers():
        return [world.engine.explain(world.uid(f"probe{i}")) for i in range(8)]

    world.add(*(any_worker(f"probe{i}", **GATED) for i in range(8)))
    for step in range(200):
        name, draw = f"n{rng.randrange(40)}", rng.random()
        if draw < 0.3:
            world.add(any_machine(name))
        elif draw < 0.35 and ("Node", "", name) in world.objects:
            world.delete(name, "Node")
        elif draw < 0.5 and (bound := world.bound()):
            world.delete(rng.choice(list(bound)))
        else:
            world.add(any_worker(f"p{step}"))
        world.settle()
        if step % 50 == 49:
            before = answers()
            with Trial(world.engine._books) as trial:
                for each in world.engine.pods_on(rng.choice(list(world.bound().values()))):
                    trial.release(each)
                answers()
            assert answers() == before
            world.objects = dict(rng.sample(list(world.objects.items()), len(world.objects)))
            world.restart()
            assert answers() == before
    assert any(isinstance(answer, str) for answer in answers())
