"""Volumes beside Kubernetes' own volume controller and the simulated provisioner."""

import pytest

from core.model import keys
from core.sandbox import provisioner
from core.sandbox.waiting import wait_for
from tests.builders import HOST, claim, mounts, node, pod, settings, storage_class, volume


class Scene:
    """Three nodes and a namespace, whose name the cluster-wide objects take too."""

    def __init__(self, cluster, name):
        self.api, self.name = cluster.api, name

    def start(self, **parameters):
        self.api.create(provisioner.storage_class(self.name, **parameters))
        self.submit("app")

    def submit(self, name):
        self.api.create(claim(name, self.name, namespace=self.name))
        self.api.create(pod(name, namespace=self.name, volumes=mounts(name)))

    def pod(self, name="app"):
        return self.api.get("Pod", name, self.name)

    def claim(self, name="app"):
        return self.api.get("PersistentVolumeClaim", name, self.name)

    def note(self, key):
        return self.pod()["metadata"].get("annotations", {}).get(key)

    def ends_up(self, phase, name="app"):
        wait_for(lambda: self.pod(name)["status"]["phase"] == phase, f"{name} to be {phase}")
        return self.pod(name)


@pytest.fixture
def scene(cluster, namespace):
    for name in "abc":
        cluster.add_node(node(name))
    cluster.start_provisioner()
    return Scene(cluster, namespace())


def time_out_after(scene, timeout, attempts):
    given = {"service.volumeBindTimeout": timeout, "service.volumeBindAttempts": str(attempts)}
    scene.api.create(settings(given))


def test_an_ephemeral_claim_is_provisioned_where_its_pod_runs(scene):
    scene.api.create(provisioner.storage_class(scene.name))
    template = {"spec": claim("", scene.name)["spec"]}
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
    scene.api.create(pod("app", namespace=scene.name, volumes=[scratch]))
    where = scene.ends_up("Running")["spec"]["nodeName"]
    assert scene.claim("app-scratch")["metadata"]["annotations"][keys.SELECTED_NODE] == where


def test_each_pod_gets_a_local_volume_of_its_own(scene):
    scene.api.create(storage_class(scene.name, "kubernetes.io/no-provisioner"))
    for host in "bc":
        scene.api.create(volume(f"{scene.name}-{host}", scene.name, on={HOST: [host]}))
    for name in ("one", "two"):
        scene.submit(name)
    for name in ("one", "two"):
        where = scene.ends_up("Running", name)["spec"]["nodeName"]
        assert scene.claim(name)["spec"]["volumeName"] == f"{scene.name}-{where}"


def test_a_provisioner_that_asks_for_another_node_gets_one(scene):
    scene.start(behavior="reschedule", nodes="a,b")
    assert scene.ends_up("Running")["spec"]["nodeName"] == "c"


def test_a_stalled_claim_is_tried_on_another_node(scene):
    time_out_after(scene, "2s", 0)
    scene.start(behavior="stall", nodes="a")
    assert scene.ends_up("Running")["spec"]["nodeName"] != "a"
    assert int(scene.note(keys.VOLUME_ATTEMPTS)) >= 1


def test_a_pod_fails_after_its_attempts_though_the_scheduler_is_killed(scene, cluster):
    time_out_after(scene, "2s", 2)
    scene.start(behavior="stall")
    wait_for(lambda: scene.note(keys.VOLUME_ATTEMPTS), "the first timeout")
    cluster.scheduler.kill()
    cluster.start_scheduler()
    status = scene.ends_up("Failed")["status"]
    assert status["reason"] == "VolumeBindFailed"
    assert 'persistentvolumeclaim "app" on b (attempt 2 of 2)' in status["message"]
    wait_for(
        lambda: keys.SELECTED_NODE not in scene.claim()["metadata"]["annotations"],
        "the claim to be freed",
    )
