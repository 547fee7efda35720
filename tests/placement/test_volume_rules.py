import random

import pytest

from core.engine.books import Books, Trial
from core.model import keys
from core.model.shapes import Shapes
from core.model.tracked import TrackedPod
from core.placement.choice import feasible_nodes
from tests.builders import (
    HOST,
    ZONE,
    claim,
    mounts,
    node,
    pod,
    storage_class,
    storage_object,
    volume,
)
from tests.world import decode

DRIVER = "disks.example.com"
STATIC = "kubernetes.io/no-provisioner"


@pytest.fixture
def world(world):
    world.add(node("a", labels={ZONE: "east"}), node("b", labels={ZONE: "west"}), node("c"))
    return world


def bound(name, modes=("ReadWriteOnce",), **fields):
    done = {keys.BIND_COMPLETED: "yes"}
    return (
        claim(name, annotations=done, volumeName=name, accessModes=list(modes)),
        volume(name, claimRef={"namespace": "default", "name": name}, **fields),
    )


def feasible(world, volumes):
    world.add(pod("probe", volumes=volumes))
    found = world.engine.feasible(world.uid("probe"))
    world.delete("probe")
    return "".join(sorted(found))


def limit(host, count, driver=DRIVER):
    drivers = [{"name": driver, "allocatable": {"count": count}}]
    return storage_object("CSINode", host, spec={"drivers": drivers})


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([], "not found"),
        ([claim("data")], "storage class does not exist"),
        ([claim("data"), storage_class(volumeBindingMode="Immediate")], "unbound immediate"),
        (bound("data")[:1], "non-existent persistentvolume"),
    ],
)
def test_a_claim_that_no_node_can_mend_is_waited_for(world, objects, words):
    world.add(*objects, pod("app", volumes=mounts("data")))
    reason, message = world.says("app")
    assert (reason, words in message) == ("WaitingForVolume", True)
    world.add(*bound("data"))
    assert world.node_of("app")


def test_an_ephemeral_claim_must_belong_to_its_pod(world):
    world.add(*bound("app-tmp"), pod("app", volumes=[{"name": "tmp", "ephemeral": {}}]))
    assert "not owner" in world.says("app")[1]
    owner = {"uid": world.uid("app"), "controller": True}
    world.patch("app-tmp", {"metadata": {"ownerReferences": [owner]}}, "PersistentVolumeClaim")
    assert world.node_of("app")


@pytest.mark.parametrize(
    ("fields", "nodes"),
    [
        ({"on": {ZONE: ["west"]}}, "b"),
        ({"labels": {ZONE: "west__north"}}, "bc"),
        ({"labels": {"failure-domain.beta.kubernetes.io/zone": "east"}}, "ac"),
    ],
)
def test_a_bound_volume_keeps_its_pod_near(world, fields, nodes):
    world.add(*bound("data", **fields))
    assert feasible(world, mounts("data")) == nodes


def test_a_migrated_disk_goes_by_its_drivers_zone_label(world):
    world.add(*bound("data", on={ZONE: ["east"]}, csi=None, awsElasticBlockStore={"volumeID": "v"}))
    world.add(node("d", labels={"topology.ebs.csi.aws.com/zone": "east"}), limit("d", 1))
    assert feasible(world, mounts("data")) == "a"
    migrated = {"annotations": {keys.MIGRATED_PLUGINS: "kubernetes.io/aws-ebs"}}
    world.patch("d", {"metadata": migrated}, "CSINode")
    assert feasible(world, mounts("data")) == "ad"


@pytest.mark.parametrize(
    ("kind", "disk", "nodes"),
    [
        ("awsElasticBlockStore", {"volumeID": "v", "readOnly": True}, "bc"),
        ("gcePersistentDisk", {"pdName": "v", "readOnly": True}, "abc"),
        ("iscsi", {"iqn": "v"}, "bc"),
        ("rbd", {"monitors": ["m"], "image": "v"}, "bc"),
    ],
)
def test_an_inline_disk_is_shared_only_between_readers(world, kind, disk, nodes):
    volumes = [{"name": "disk", kind: disk}]
    world.add(pod("first", nodeName="a", volumes=volumes))
    assert feasible(world, volumes) == nodes


def test_a_read_write_once_pod_claim_has_one_user_at_a_time(world):
    world.add(*bound("data", ["ReadWriteOncePod"]))
    world.add(pod("one", volumes=mounts("data")), pod("two", volumes=mounts("data")))
    assert "3 node(s) unavailable due to" in world.says("two")[1]
    world.delete("one")
    assert world.node_of("two")


def test_attach_limits_count_distinct_volumes_and_stray_attachments(world):
    world.add(*bound("x"), *bound("y"), *bound("z"), limit("a", 1), limit("b", 1), limit("c", 0))
    world.add(pod("first", nodeName="a", volumes=mounts("x")))
    stray = {"attacher": DRIVER, "nodeName": "b", "source": {"persistentVolumeName": "z"}}
    world.add(storage_object("VolumeAttachment", "stray", spec=stray))
    assert feasible(world, mounts("x")) == "a"
    world.add(pod("second", volumes=mounts("y")))
    assert "3 node(s) exceed max volume count" in world.says("second")[1]
    world.delete("stray", "VolumeAttachment")
    assert world.node_of("second") == "b"


def test_provisioning_needs_an_allowed_topology_and_capacity(world):
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ["east", "west"]}]}]
    world.add(storage_class(allowedTopologies=zones), claim("data", size="5Gi"))
    assert feasible(world, mounts("data")) == "ab"
    world.add(storage_object("CSIDriver", DRIVER, spec={"storageCapacity": True}))
    west = {"storageClassName": "fast", "nodeTopology": {"matchLabels": {ZONE: "west"}}}
    world.add(storage_object("CSIStorageCapacity", "west", "csi", capacity="4Gi", **west))
    world.add(pod("app", volumes=mounts("data")))
    assert "2 node(s) did not have enough free storage" in world.says("app")[1]
    world.patch("west", {"maximumVolumeSize": "5Gi"}, "CSIStorageCapacity")
    world.settle()
    assert len(world.engine.pods_on("b")) == 1


@pytest.mark.parametrize("seed", range(30))
def test_matching_agrees_with_a_search_node_by_node(world, seed):
    rng, volumes = random.Random(seed), {}
    zones = {"a": "east", "b": "west", "c": None}
    world.add(storage_class(provisioner=STATIC))
    claims = [(size, rng.random() < 0.3) for size in sorted(rng.sample(range(1, 9), 3))]
    for size, picky in claims:
        selector = {"matchLabels": {"ssd": "True"}} if picky else None
        world.add(claim(f"c{size}", size=f"{size}Gi", selector=selector))
    for size in rng.sample(range(1, 30), 20):
        hosts, zone = rng.sample("abcd", rng.randint(1, 2)), rng.choice(["east", "west"])
        on = rng.choice([{HOST: hosts}] * 4 + [{ZONE: [zone]}, {HOST: hosts, ZONE: [zone]}, {}])
        volumes[size] = on, rng.random() < 0.5
        world.add(
            volume(f"v{size}", size=f"{size}Gi", on=on, labels={"ssd": str(volumes[size][1])})
        )
        if rng.random() < 0.3:
            world.delete(f"v{(gone := rng.choice(list(volumes)))}", "PersistentVolume")
            del volumes[gone]
        if rng.random() < 0.3:
            zones[host := rng.choice("abcd")] = zone
            world.add(node(host, labels={ZONE: zone}))
        expected = ""
        for host, zone in sorted(zones.items()):
            labels = {HOST: host, ZONE: zone}
            left = [s for s, (on, _) in volumes.items() if all(labels[k] in on[k] for k in on)]
            for wanted, picky in claims:
                if not (fit := [s for s in left if s >= wanted and volumes[s][1] >= picky]):
                    break
                left.remove(min(fit))
            else:
                expected += host
        assert feasible(world, mounts(*(f"c{size}" for size, _ in claims))) == expected


def test_a_trial_takes_a_volume_and_gives_it_back():
    books = Books()
    given = node("a"), storage_class(provisioner=STATIC), volume("v"), claim("x"), claim("y")
    for each in map(decode, given):
        books.cluster.put(type(each), each.metadata.key, each)
    pods = [decode(pod(name, volumes=mounts(name))) for name in "xy"]
    one, two = (TrackedPod(each, Shapes().of(each), {"pods": 1}, queue="root") for each in pods)
    with Trial(books) as trial:
        trial.charge(one, "a")
        assert "didn't find available" in feasible_nodes(books.cluster, two).message
    assert feasible_nodes(books.cluster, two).any()
