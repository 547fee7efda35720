"""Scenes in which every pod has a claim of its own, from a CSI driver with attach limits."""

from core.sandbox.provisioner import PROVISIONER, storage_class
from tests.bench import objects
from tests.bench.objects import ZONES, Scene
from tests.bench.ruled import NODES, TIMED_PODS
from tests.builders import ZONE, metadata

CLASS = "zonal"
SIZE = {"storage": "10Gi"}
MODES = ["ReadWriteOnce"]
VOLUMES_PER_NODE = 25


def waiting_claims(rng, scaled):
    scene = _scene(rng, scaled)
    scene.storage += map(_give_claim, scene.pods)
    scene.controllers, scene.ceiling = "persistentvolume-binder-controller", "provision"
    return scene


def bound_claims(rng, scaled):
    return give_bound_claims(_scene(rng, scaled), rng)


def give_bound_claims(scene, rng):
    """The volume of a pod that has a node is in that node's zone."""
    zones = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in scene.nodes}
    for pod in scene.pods:
        claim = _give_claim(pod)
        volume = _volume(claim, zones.get(pod["spec"].get("nodeName")) or rng.choice(ZONES))
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        claim["spec"]["volumeName"] = volume["metadata"]["name"]
        claim["status"] = {"phase": "Bound", "accessModes": MODES, "capacity": SIZE}
        scene.storage += claim, volume
    return scene


def _scene(rng, scaled):
    nodes = objects.nodes(scaled(NODES), rng)
    pods = objects.pods(scaled(TIMED_PODS), rng)
    return Scene(nodes, pods, storage=driver_on(nodes))


def driver_on(nodes):
    return [storage_class(CLASS, topologyKey=ZONE), *map(_csi_node, nodes)]


def _csi_node(node):
    name = node["metadata"]["name"]
    limit = {"count": VOLUMES_PER_NODE}
    driver = {"name": PROVISIONER, "nodeID": name, "topologyKeys": [ZONE], "allocatable": limit}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": metadata(name),
        "spec": {"drivers": [driver]},
    }


def _give_claim(pod):
    """The claim has the pod's name, which is how the ceiling pairs them."""
    name, spec = pod["metadata"]["name"], pod["spec"]
    spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata(name, pod["metadata"]["namespace"]),
        "spec": {"accessModes": MODES, "storageClassName": CLASS, "resources": {"requests": SIZE}},
    }


def _volume(claim, zone):
    name = f"volume-{claim['metadata']['name']}"
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": metadata(name),
        "spec": {
            "accessModes": MODES,
            "capacity": SIZE,
            "storageClassName": CLASS,
            "claimRef": dict(claim["metadata"]),
            "csi": {"driver": PROVISIONER, "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        },
        "status": {"phase": "Bound"},
    }
