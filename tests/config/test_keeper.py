"""The last good settings, seen through the engine."""

import base64
import gzip
import random

import pytest

from core.model import keys
from core.model.actions import Log, Store
from tests.builders import node, pod, settings

STATE = keys.STATE_CONFIGMAP
CONFIGS = "yunikorn-configs"
BAD = {"queues.yaml": "partitions: [{queues: [{name: a, resources: {max: {vcore: lots}}}]}]"}


def capped(cpu, kind="max"):
    queue = f"{{name: default, submitacl: '*', resources: {{{kind}: {{vcore: {cpu}}}}}}}"
    return {"queues.yaml": f"partitions: [{{queues: [{queue}]}}]"}


def cap(world):
    queue = world.queue("root.default")
    return queue and queue.terms.quota.max["cpu"] // 1000


def cap_also_after_a_restart(world):
    before = cap(world)
    world.restart()
    assert cap(world) == before
    return before


def change(world, data, name="corral-config"):
    world.patch(name, {"data": data}, "ConfigMap")


def logged(world):
    world.settle()
    return "\n".join(each.message for each in world.done(Log))


@pytest.fixture
def running(world):
    world.add(node("a"), settings(capped(1)))
    world.settle()
    return world


def test_a_bad_file_leaves_the_last_good_one_in_force_and_the_log_names_both(running):
    change(running, BAD)
    assert cap_also_after_a_restart(running) == 1
    assert "queue root.a: resources: max: vcore: 'lots' is not a quantity" in logged(running)
    assert "settings in force: queues.yaml from corral-config (sha256 " in logged(running)
    change(running, capped(2))
    assert cap_also_after_a_restart(running) == 2


def test_one_bad_value_voids_the_whole_change(running):
    change(running, capped(2) | {"service.volumeBindTimeout": "soon"})
    assert cap_also_after_a_restart(running) == 1


def test_settings_outlive_their_configmap_until_it_is_created_again(running):
    change(running, {"service.schedulerNames": "batch"})
    running.delete("corral-config", "ConfigMap")
    assert cap_also_after_a_restart(running) == 1
    assert "ConfigMap corral-config is gone" in logged(running)
    running.add(pod("p", schedulerName="batch"))
    assert running.node_of("p") == "a"

    running.add(settings(capped(2)), pod("q", schedulerName="batch"))
    assert (cap(running), running.node_of("q")) == (2, None)


def test_deleting_a_configmap_does_not_reveal_what_it_overrode_but_an_edit_there_wins(running):
    running.add(settings(capped(5), CONFIGS))
    running.delete("corral-config", "ConfigMap")
    assert cap_also_after_a_restart(running) == 1
    change(running, capped(6), CONFIGS)
    assert cap_also_after_a_restart(running) == 6


@pytest.mark.parametrize("edit", [{"queues.yaml": None}, {"service.policyGroup": "absent"}])
def test_the_queue_file_outlives_its_key(running, edit):
    change(running, edit)
    assert cap_also_after_a_restart(running) == 1
    assert "an empty one resets" in logged(running)


@pytest.mark.parametrize("empty", ["", "\r\n", "# nothing\n"])
def test_an_explicitly_empty_file_resets(running, empty):
    change(running, {"queues.yaml": empty})
    running.delete("corral-config", "ConfigMap")
    assert cap_also_after_a_restart(running) is None
    running.add(pod("p", cpu=2))
    assert running.node_of("p") == "a"


def test_the_policy_group_names_the_file(running):
    change(running, {"service.policyGroup": "gpu", "gpu.yaml": capped(3)["queues.yaml"], **BAD})
    assert cap_also_after_a_restart(running) == 3


def test_a_bad_file_with_nothing_stored_starts_no_pod_even_in_a_running_application(running):
    member = {keys.APP_ID: "spark"}
    running.add(pod("driver", labels=member))
    change(running, BAD)
    running.settle()
    del running.objects["ConfigMap", "corral", STATE]
    running.restart()
    running.add(pod("executor", labels=member), pod("other"))
    assert running.reason("executor") == "QuotaExceeded"
    assert "no valid queue file is in force" in running.says("other")[1]
    assert ("ConfigMap", "corral", STATE) not in running.objects

    change(running, capped(1))
    assert set(running.bound()) == {"driver", "executor", "other"}


def test_a_first_start_on_another_bad_value_keeps_and_stores_the_good_ones(world):
    world.add(settings(capped(1) | {"service.volumeBindTimeout": "soon"}))
    world.settle()
    world.delete("corral-config", "ConfigMap")
    assert cap_also_after_a_restart(world) == 1


@pytest.mark.parametrize(
    "damage",
    [
        {"data": {"format": "2"}},
        {"binaryData": {"settings.json.gz": "AAAA"}},
        {"binaryData": {"settings.json.gz": base64.b64encode(gzip.compress(b"[1]")).decode()}},
    ],
)
def test_an_unreadable_record_is_not_taken_to_mean_no_quotas(running, damage):
    running.delete("corral-config", "ConfigMap")
    running.patch(STATE, damage, "ConfigMap")
    running.restart()
    running.add(pod("p"))
    assert running.reason("p") == "QueueRejected"
    assert f"cannot use ConfigMap {STATE}" in logged(running)
    running.add(settings(capped(2)))
    assert cap_also_after_a_restart(running) == 2


def test_a_deleted_record_is_stored_again_and_an_unchanged_one_is_not(running):
    running.delete(STATE, "ConfigMap")
    running.settle()
    change(running, {"unrelated": "x"})
    assert cap_also_after_a_restart(running) == 1
    assert len(running.done(Store)) == 2


def test_settings_too_large_to_store_do_not_come_into_force(running):
    noise = base64.b64encode(random.Random(1).randbytes(1_100_000)).decode()
    change(running, {"queues.yaml": f"{capped(2)['queues.yaml']} # {noise}"})
    assert cap_also_after_a_restart(running) == 1
    assert "too large to be kept" in logged(running)


def test_a_guarantee_beyond_the_cluster_is_warned_of_once_and_pods_still_run(world):
    world.add(node("a"), node("b"), settings(capped(6, "guaranteed")), pod("p", cpu=1))
    assert world.node_of("p") == "a"
    assert "guaranteed" not in logged(world)

    world.delete("b", "Node")
    world.add(node("c", cpu="1"), pod("q", cpu=1))
    assert world.node_of("q")
    assert logged(world).count("guaranteed 6 cpu, root.default the most, but the cluster has") == 1
